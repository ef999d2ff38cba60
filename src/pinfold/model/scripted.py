"""The object that a test scripts and then questions."""

import os
import re
import sys
import threading
from collections.abc import Sequence
from contextlib import nullcontext
from types import TracebackType
from typing import Literal, Self, get_args

from pinfold.core.errors import BadInput, CheckFailed, suggest
from pinfold.core.secrets import peek_environment, scrub
from pinfold.core.settings import StrPath
from pinfold.model import environment
from pinfold.model.answers import Answers
from pinfold.model.calls import Ledger, Mode, Request
from pinfold.model.catalog import Provider
from pinfold.model.native import real_disk
from pinfold.model.replies import Failure, Reply
from pinfold.model.script import Answer, Condition, Rule, Script
from pinfold.model.server import Server


class When:
    """The calls that meet one condition. Its methods chain: `.once(error).reply(answer)`."""

    def __init__(self, lock: "threading.RLock", script: Script, condition: Condition) -> None:
        self._lock = lock
        self._script = script
        self._condition = condition

    def expect(self, *answers: Answer | str) -> Self:
        """Ordered expectations that only such a call can meet."""
        return self._add("expect", answers)

    def once(self, *answers: Answer | str) -> Self:
        """Each answers one call, ahead of the standing rules, and must be used."""
        return self._add("once", answers)

    def reply(self, answer: Answer | str) -> Self:
        """A standing rule: it answers any number of calls, or none."""
        return self._add("reply", (answer,))

    def _add(
        self,
        kind: Literal["expect", "once", "reply"],
        answers: tuple[Answer | str, ...],
        depth: int = 2,
    ) -> Self:
        caller = sys._getframe(depth)
        place = f"{caller.f_code.co_filename}:{caller.f_lineno}"
        if not answers:
            raise BadInput(f"{kind}() needs at least one Reply.")
        for given in answers:
            answer = Reply(given) if isinstance(given, str) else given
            if not (isinstance(answer, Reply | Failure) or callable(answer)):
                raise BadInput(
                    f"{kind}() takes a Reply, a Failure, text or a function, not {given!r}."
                )
            with self._lock:
                self._script.add(Rule(kind, self._condition, answer, place))
        return self


class ScriptedModel:
    """A script, and the record of the calls that it answered.

    `with ScriptedModel() as model:` runs a server of its own, and verifies at the end. With a
    `parent`, this script takes over the parent's server until it closes, and falls back on the
    parent's rules.
    """

    def __init__(
        self,
        *,
        port: int = 0,
        mode: Mode = "replay",
        max_calls: int = 100,
        parent: "ScriptedModel | None" = None,
    ) -> None:
        if mode not in get_args(Mode):
            raise BadInput(f"Unknown mode {mode!r}. {suggest(str(mode), get_args(Mode))}")
        self.requests: list[Request] = []
        self.ledger = Ledger()
        self.closed = False
        # What a call for the list of models is told.
        self.model_names: list[str] = list(parent.model_names) if parent else ["scripted-model"]
        self._answers: Answers = Answers(parent._answers if parent else None)
        self._near: str | None = None  # the folder from which cassettes are sought
        self._problems: list[str] = []
        self._excused: set[Rule] = set()
        self._chain: list[ScriptedModel] = [self, *parent._chain] if parent else [self]
        self._server: Server = parent._server if parent else Server(self, port)
        if parent:
            self._server.models.append(self)
        elif mode != "replay":
            from pinfold.model.tally import Tally

            self._server.forward(mode, Tally(max_calls), peek_environment())

    @property
    def mode(self) -> Mode:
        return self._server.mode

    @property
    def url(self) -> str:
        """The base URL for every SDK. OpenAI's works with or without `/v1`."""
        return self._server.url

    @property
    def env(self) -> dict[str, str]:
        """Base URLs and dummy keys, for a child process that does not inherit the environment."""
        return environment.variables(self.url)

    def provider(self, name: str, url: str | None = None, key: str | None = None) -> str:
        """The base URL for a client of another provider, such as "openrouter".

        For one that pinfold does not know, `url` is its real address and `key` the name of the
        variable that holds its key. Both are used only to forward calls.
        """
        providers = self._server.providers
        if url is not None:
            if not re.fullmatch(r"[\w-]+", name) or name in ("openai", "anthropic", "gemini"):
                raise BadInput(f'A provider needs a name of its own, such as "acme", not {name!r}.')
            if key is not None and not re.fullmatch(r"[A-Z_][A-Z0-9_]*", key):
                raise BadInput("`key` is the name of a variable, such as ACME_API_KEY.")
            providers[name] = Provider(name, (), (key,) if key else (), url)
        elif name not in providers:
            raise BadInput(f"Unknown provider {name!r}: give its `url`. {suggest(name, providers)}")
        return environment.base_url(self.url, providers[name])

    def expect(self, *answers: Answer | str) -> None:
        """The next calls get these answers, in order, and each must be used."""
        When(self._answers.lock, self._answers.script, None)._add("expect", answers)

    def when(self, condition: Condition = None) -> When:
        """The calls that hold a marker, or that a predicate accepts. Without either: any call."""
        _check_condition(condition)
        return When(self._answers.lock, self._answers.script, condition)

    @property
    def embeddings(self) -> When:
        """Calls for embeddings need no rule and use none of the others. Script them here."""
        self._answers.embeddings = self._answers.embeddings or Script()
        return When(self._answers.lock, self._answers.embeddings, None)

    def load(
        self,
        *versions: str,
        when: Condition = None,
        marker: str | None = None,
        mask: Sequence[str] = (),
        ignore: Sequence[str] = (),
        embeddings: bool = False,
        folder: StrPath | None = None,
    ) -> None:
        """Answer from the cassettes of these prompt versions, or record them.

        `when` picks out the calls that belong to them. `marker` is a regular expression that finds
        a call's case, and each of `mask` one for a part of the prompt that may vary. `ignore`
        names the settings that may. With `embeddings`, those are recorded and replayed too.
        """
        from pinfold.model.cassette_sets import LoadOptions, load_set, locate

        if not versions:
            raise BadInput('load() needs a prompt version, such as "plan@v1".')
        _check_condition(when)
        near = self._near or os.path.dirname(os.path.abspath(sys._getframe(1).f_code.co_filename))
        for version in versions:
            path = locate(version, folder, near, self._server.top)
            # pyfakefs hides the project's files, but a test may have faked the cassettes too.
            with nullcontext() if os.path.isdir(path) else real_disk():
                path = locate(version, folder, near, self._server.top)
                options = LoadOptions.checked(when, marker, mask, ignore, embeddings)
                cassette_set = load_set(path, self.mode, options)
            with self._answers.lock:
                self._answers.cassette_sets[version] = cassette_set

    def allow(self, *hosts: str) -> None:
        """Let this process reach these hosts (`name` or `name:port`) until this script closes."""
        from pinfold.model import guard

        guard.allow(self, hosts)

    def report(self, problem: str) -> None:
        """Add a reason to fail the test."""
        problem = scrub(problem, self._server.secrets())
        with self._answers.lock:
            still_open = next((model for model in self._chain if not model.closed), self)
            still_open._problems.append(problem)

    def take_problems(self, *, unused: bool = True) -> list[str]:
        """Remove and return the reasons to fail so far, for a test that provokes them."""
        with self._answers.lock:
            problems = self._problems
            self._problems = []
            if not unused:
                return problems
            for script in filter(None, (self._answers.script, self._answers.embeddings)):
                left = [rule for rule in script.unused() if rule not in self._excused]
                self._excused.update(left)
                problems += [scrub(f"Never used: {rule}") for rule in left]
        return problems

    def verify(self) -> None:
        """Raise if a call was unexpected or rejected, or a rule that must be used was not."""
        if problems := self.take_problems():
            raise CheckFailed(summarise(problems), code="unexpected_call")

    def close(self) -> None:
        if not self.closed:
            self.closed = True
            if len(self._chain) == 1:
                self._server.close()
            else:
                self._server.models.remove(self)

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: object, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self.close()
        if error is None:
            self.verify()
        elif problems := self.take_problems(unused=False):
            error.add_note(summarise(problems))

    def __repr__(self) -> str:
        return f"<ScriptedModel at {self.url}, {len(self.requests)} requests>"


def _check_condition(condition: object) -> None:
    marker = isinstance(condition, str) and condition.strip()
    if not (marker or condition is None or callable(condition)):
        raise BadInput(f"`when` takes a marker or a function of the request, not {condition!r}.")


def summarise(problems: list[str]) -> str:
    distinct = list(dict.fromkeys(problems))
    shown = distinct[:5]
    if len(problems) > len(shown):
        shown.append(f"... and {len(problems) - len(shown)} more.")
    return "\n\n".join(shown)
