"""The object that a test scripts and then questions."""

import sys
import threading
from types import TracebackType
from typing import Literal, Self

from pinfold.core.errors import BadInput, CheckFailed
from pinfold.model import environment
from pinfold.model.calls import Ledger, Request
from pinfold.model.replies import Failure, Reply
from pinfold.model.script import Answer, Condition, Rule, Script
from pinfold.model.server import Server, Unexpected


class When:
    """The calls that meet one condition. Its methods chain: `.once(error).reply(answer)`."""

    def __init__(self, model: "ScriptedModel", script: Script, condition: Condition) -> None:
        self._model, self._script, self._condition = model, script, condition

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
            with self._model._lock:
                self._script.add(Rule(kind, self._condition, answer, place))
        return self


class ScriptedModel:
    """A script, and the record of the calls that it answered.

    `with ScriptedModel() as model:` runs a server of its own, and verifies at the end. With a
    `parent`, this script takes over the parent's server until it closes, and falls back on the
    parent's rules.
    """

    def __init__(self, *, port: int = 0, parent: "ScriptedModel | None" = None) -> None:
        self.requests: list[Request] = []
        self.ledger = Ledger()
        self.closed = False
        self._script = Script()
        self._embeddings: Script | None = None
        self._problems: list[str] = []
        self._excused: set[Rule] = set()
        self._chain: list[ScriptedModel] = [self, *parent._chain] if parent else [self]
        self._lock: threading.RLock = parent._lock if parent else threading.RLock()
        self._server: Server = parent._server if parent else Server(self, port)
        if parent:
            self._server.models.append(self)

    @property
    def url(self) -> str:
        """The base URL for every SDK. OpenAI's works with or without `/v1`."""
        return self._server.url

    @property
    def env(self) -> dict[str, str]:
        """Base URLs and dummy keys, for a child process that does not inherit the environment."""
        return environment.variables(self.url)

    def expect(self, *answers: Answer | str) -> None:
        """The next calls get these answers, in order, and each must be used."""
        When(self, self._script, None)._add("expect", answers)

    def when(self, condition: Condition = None) -> When:
        """The calls that hold a marker, or that a predicate accepts. Without either: any call."""
        if not (
            condition is None
            or callable(condition)
            or (isinstance(condition, str) and condition.strip())
        ):
            raise BadInput(
                f"when() takes a marker or a function of the request, not {condition!r}."
            )
        return When(self, self._script, condition)

    @property
    def embeddings(self) -> When:
        """Calls for embeddings need no rule and use none of the others. Script failures here."""
        self._embeddings = self._embeddings or Script()
        return When(self, self._embeddings, None)

    def report(self, problem: str) -> None:
        """Add a reason to fail the test."""
        with self._lock:
            next((one for one in self._chain if not one.closed), self)._problems.append(problem)

    def take_problems(self, *, unused: bool = True) -> list[str]:
        """Remove and return the reasons to fail so far, for a test that provokes them."""
        with self._lock:
            problems, self._problems = self._problems, []
            for script in filter(None, (self._script, self._embeddings) if unused else ()):
                left = [rule for rule in script.unused() if rule not in self._excused]
                self._excused.update(left)
                problems += [f"Never used: {rule}" for rule in left]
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

    def _choose(self, request: Request) -> Reply | Failure:
        embedding = request.api == "embeddings"
        scripts = [s for one in self._chain if (s := one._embeddings if embedding else one._script)]
        with self._lock:
            rule = next(filter(None, (script.take(request) for script in scripts)), None)
        rule = rule or next(filter(None, (script.default for script in scripts)), None)
        if rule is None:
            if embedding:
                from pinfold.model.providers.embeddings import usual

                return usual(request)
            from pinfold.model.prompts import nearest, show

            rules = [rule for script in reversed(scripts) for rule in script.rules]
            raise Unexpected(
                f"Unexpected call to the model.\n{show(request)}\n{nearest(request, rules)}"
            )
        answer = rule.answer(request) if callable(rule.answer) else rule.answer
        if not isinstance(answer, Reply | Failure | str):
            raise Unexpected(f"{rule} returned {answer!r}, not a Reply, a Failure or text.")
        return Reply(answer) if isinstance(answer, str) else answer


def summarise(problems: list[str]) -> str:
    distinct = list(dict.fromkeys(problems))
    shown = distinct[:5]
    if len(problems) > len(shown):
        shown.append(f"... and {len(problems) - len(shown)} more.")
    return "\n\n".join(shown)
