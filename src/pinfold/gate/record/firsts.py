"""What runs only the first time may have left something behind for the tests that follow.

A call is *suspect* if it was made in the first test that ran its caller, and has not been made
since. Each later test that runs the caller is taken to be served with its result. No syntax is
needed for this, so it also sees a library that calls the project back once, as a pool does for a
new connection. A branch that the first test merely happened to take costs few tests, since the
suspicion ends when the next one takes it.
"""

from collections.abc import Iterable
from itertools import pairwise
from types import CodeType

from pinfold.gate import facts

# A suspect's subject is the function that gave the result and, for the keeper to judge, its caller.
Step = str | int  # the fact of a project function, or the identity of a library's code


class Firsts:
    def __init__(self) -> None:
        self._suspects: dict[Step, dict[Step, set[str]]] = {}  # by caller and callee
        self._calls: list[tuple[Step, Step, str]] = []  # that are new in this test
        self._known: set[Step] = set()  # from earlier tests
        self._watched: dict[int, CodeType] = {}
        self._passed: set[int] = set()  # the watched code that this test has run

    def called(self, callee: str, caller: str) -> None:
        if caller not in self._known and _may_serve(callee):
            self._calls.append((caller, callee, f"{facts.subject(callee)}\0{caller}"))

    def called_back(self, callee: str, path: list[CodeType]) -> list[CodeType]:
        """`path` leads from `callee` outwards through a library. Returns the code to watch."""
        if not _may_serve(callee):
            return []
        fresh = [code for code in path if id(code) not in self._watched]
        self._watched.update((id(code), code) for code in fresh)
        self._passed.update(map(id, path))
        for inner, outer in pairwise(map(id, path)):
            if outer not in self._known:
                self._calls.append((outer, inner, facts.subject(callee)))
        return fresh

    def ran(self, codes: Iterable[CodeType]) -> None:
        if self._watched:
            self._passed |= self._watched.keys() & map(id, codes)

    def end_test(self, found: set[str]) -> set[str]:
        """The facts that the test has beyond `found`."""
        ran: set[Step] = {*found, *self._passed}
        served: set[str] = set()
        for caller in self._suspects.keys() & ran:
            callees = self._suspects[caller]
            for again in callees.keys() & ran:
                del callees[again]
            served.update(*callees.values())
        for caller, callee, subject in self._calls:
            callees = self._suspects.setdefault(caller, {})
            callees.setdefault(callee, set()).add(facts.SERVED + subject)
            served.add(facts.SERVING + subject)
        self._known |= ran
        self._calls, self._passed = [], set()
        return served


def _may_serve(function: str) -> bool:
    """What a test defines for itself is made anew by the next."""
    return not facts.function_of(function)[1].startswith(("test", "Test"))
