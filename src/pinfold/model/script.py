"""Choose the rule that answers a request. No I/O and no locks.

Three kinds of rule are tried in order: the next expectation, rules that fire once, standing rules.
"""

from collections import deque
from collections.abc import Callable, Iterator
from typing import Literal

import msgspec

from pinfold.model.calls import Request
from pinfold.model.markers import Markers, holds
from pinfold.model.replies import Failure, Reply

Answer = Reply | Failure | Callable[[Request], Reply | Failure | str]
Condition = str | Callable[[Request], object] | None


def meets(request: Request, condition: Condition) -> bool:
    if isinstance(condition, str):
        return holds(request.text, condition)
    return condition is None or bool(condition(request))


class Unexpected(Exception):
    """The script has no answer to a call."""


class Rule(msgspec.Struct, eq=False):
    kind: Literal["expect", "once", "reply"]
    condition: Condition
    answer: Answer
    place: str
    number: int = 0
    used: bool = False

    def matches(self, request: Request) -> bool:
        return meets(request, self.condition)

    def respond(self, request: Request) -> Reply | Failure:
        answer = self.answer(request) if callable(self.answer) else self.answer
        if not isinstance(answer, Reply | Failure | str):
            raise Unexpected(f"{self} returned {answer!r}, not a Reply, a Failure or text.")
        return Reply(answer) if isinstance(answer, str) else answer

    def __str__(self) -> str:
        when = "" if self.condition is None else f"when({_brief(self.condition)})."
        return f"{when}{self.kind}({_brief(self.answer)})  at {self.place}"


def _brief(value: object) -> str:
    text = getattr(value, "__name__", None) or repr(value)
    return text if len(text) <= 160 else f"{text[:160]}..."


class _Table:
    """Rules of one kind. The first declared wins, except that a longer marker beats its part."""

    def __init__(self) -> None:
        self.markers = Markers()
        self.marked: dict[str, deque[Rule]] = {}
        self.others: list[Rule] = []

    def add(self, rule: Rule) -> None:
        if not isinstance(rule.condition, str):
            self.others.append(rule)
        elif rule.kind == "once" and rule.condition in self.marked:
            self.marked[rule.condition].append(rule)
        else:
            self.markers.add(rule.condition)
            self.marked[rule.condition] = deque([rule])

    def take(self, request: Request) -> Rule | None:
        found = self.markers.find(request.text) if self.marked else ()
        best = next((self.marked[marker][0] for marker in found if self.marked[marker]), None)
        for rule in self.others:
            if best and best.number < rule.number:
                break
            if rule.matches(request):
                best = rule
                break
        if best and best.kind == "once":
            if isinstance(best.condition, str):
                self.marked[best.condition].remove(best)
            else:
                self.others.remove(best)
        return best


class Script:
    def __init__(self) -> None:
        self.rules: list[Rule] = []
        self._expected: deque[Rule] = deque()
        self._once = _Table()
        self._standing = _Table()
        # The standing rule without a condition yields to every other, and to cassettes.
        self.default: Rule | None = None

    def add(self, rule: Rule) -> None:
        rule.number = len(self.rules)
        self.rules.append(rule)
        if rule.kind == "expect":
            self._expected.append(rule)
        elif rule.kind == "once":
            self._once.add(rule)
        elif rule.condition is None:
            self.default = rule
        else:
            self._standing.add(rule)

    def take(self, request: Request) -> Rule | None:
        """The rule for this request, now used up if it fires only once."""
        if self._expected and self._expected[0].matches(request):
            rule: Rule | None = self._expected.popleft()
        else:
            rule = self._once.take(request) or self._standing.take(request)
        if rule:
            rule.used = True
        return rule

    def unused(self) -> Iterator[Rule]:
        return (rule for rule in self.rules if rule.kind != "reply" and not rule.used)
