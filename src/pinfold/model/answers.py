"""Where one scripted model finds its answers: its rules and cassettes, then its parent's."""

import threading
from collections import Counter
from collections.abc import Mapping
from typing import TYPE_CHECKING

from pinfold.model.calls import Mode, Request
from pinfold.model.loops import Loops
from pinfold.model.replies import Failure, Reply
from pinfold.model.script import Rule, Script, Unexpected

if TYPE_CHECKING:
    from pinfold.model.cassette_sets import CassetteSet, Match


class Answers:
    """The test's thread adds to this while the server's threads read it, hence the lock."""

    def __init__(self, parent: "Answers | None") -> None:
        self.script = Script()
        self.embeddings: Script | None = None
        self.cassette_sets: dict[str, CassetteSet] = {}  # by prompt version
        self.loops = Loops()
        self.lock: threading.RLock = parent.lock if parent else threading.RLock()
        self._played: Counter[object] = Counter()
        self._chain: list[Answers] = [self, *parent._chain] if parent else [self]

    def rule_for(self, request: Request) -> Rule | None:
        for script in self._scripts(request):
            with self.lock:
                rule = script.take(request)
            if rule:
                return rule
        return None

    def sets_for(self, request: Request) -> "list[CassetteSet]":
        by_version: dict[str, CassetteSet] = {}
        with self.lock:
            for answers in reversed(self._chain):
                by_version |= answers.cassette_sets
        sets = list(by_version.values())
        if request.api == "embeddings":
            sets = [loaded for loaded in sets if loaded.embeddings]
        if not sets:
            return []
        from pinfold.model.cassette_sets import candidates_for

        return candidates_for(sets, request)

    def replay(
        self, request: Request, sets: "list[CassetteSet]", test: str, secrets: Mapping[str, str]
    ) -> "Match":
        from pinfold.model.cassette_sets import replay

        try:
            with self.lock:
                return replay(sets, request, test, self._played, secrets)
        except Unexpected as miss:
            if any(answers.script.rules for answers in self._chain):
                raise Unexpected(f"{miss}\n{self._nearest(request)}") from None
            raise

    def by_default(self, request: Request, mode: Mode) -> Reply | Failure:
        for script in self._scripts(request):
            if script.default:
                return script.default.respond(request)
        if request.api == "embeddings":
            from pinfold.model.vectors import usual

            return usual(request)
        from pinfold.model.prompts import show

        hint = "\nTo record it, load() a prompt version first." if mode == "record" else ""
        raise Unexpected(
            f"Unexpected call to the model.\n{show(request)}\n{self._nearest(request)}{hint}"
        )

    def _scripts(self, request: Request) -> list[Script]:
        if request.api == "embeddings":
            return [answers.embeddings for answers in self._chain if answers.embeddings]
        return [answers.script for answers in self._chain]

    def _nearest(self, request: Request) -> str:
        from pinfold.model.prompts import nearest

        rules = [rule for answers in reversed(self._chain) for rule in answers.script.rules]
        return nearest(request, rules)
