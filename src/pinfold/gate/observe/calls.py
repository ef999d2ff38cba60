"""Which code ran? The interface, and its core on `sys.monitoring`. See also `profiling`."""

import sys
from collections.abc import Callable
from types import CodeType, FrameType
from typing import Any

from pinfold.gate.observe.origins import GENERATED, PROJECT, RUNNER, Origins, identity

Listener = Callable[[CodeType], None]
Edge = tuple[CodeType, CodeType]  # a callee, and the nearest project code that led to it
CodeName = tuple[str, str, int]

_getframe = sys._getframe


class Calls:
    """Collects code that starts or resumes, in any thread. A `listener` hears of it at once."""

    def __init__(self, origins: Origins, listener: Listener | None) -> None:
        self.origins, self.listener = origins, listener
        self.edges: list[Edge] = []  # each is added once; the reader empties the list
        self.detours: list[tuple[CodeType, list[CodeType]]] = []  # likewise; see `_detour`
        self.in_a_test = False
        self.known: dict[int, CodeType] = {}  # all code that has run, by its identity
        self._known_edges: set[tuple[object, ...]] = set()

    def _link(self, callee: CodeType, caller: CodeType) -> None:
        if (key := _edge(callee, caller)) not in self._known_edges:
            self._known_edges.add(key)
            self.edges.append((callee, caller))

    def _detour(self, callee: CodeType, path: list[CodeType]) -> None:
        """Libraries called the project back through `path`, which starts at the innermost."""
        if (key := (identity(callee), identity(path[0]), len(path))) not in self._known_edges:
            self._known_edges.add(key)
            self.detours.append((callee, path))

    def watch(self, code: CodeType) -> None:
        """`code` has come to mean something. A core may see other code too."""

    def threads_possible(self) -> None:
        """`threading` has been imported."""

    def drain(self) -> list[CodeType] | None:
        """What ran since the last call, or None if another tool blinded us."""
        raise NotImplementedError

    def divert(self) -> Callable[[], list[CodeType]]:
        """Until the result is called, what runs goes to it and not to `drain`."""
        raise NotImplementedError

    def is_called(self, callee: CodeType, caller: CodeType) -> bool:
        return _edge(callee, caller) in self._known_edges

    def stream(self, listener: Listener) -> None:
        """In a forked child: start afresh, and tell `listener` from now on."""
        raise NotImplementedError

    def stop(self) -> None:
        raise NotImplementedError


if sys.version_info >= (3, 12):
    _EVENTS = sys.monitoring.events
    _ENTRIES = _EVENTS.PY_START | _EVENTS.PY_RESUME
    _DISABLE = sys.monitoring.DISABLE
    _set_local_events = sys.monitoring.set_local_events

    class _Monitor(Calls):
        """Two tools. The scout hears of any code once in the life of the process. Code that means
        something to a footprint is then handed to the other, which hears of it once until `drain`
        re-arms it. So pytest and libraries run at full speed."""

        def __init__(self, origins: Origins, listener: Listener | None) -> None:
            super().__init__(origins, listener)
            self._seen: list[CodeType] = []
            self._thrown: list[CodeType] = []
            self._walked: set[tuple[int, int]] = set()
            # Hypothesis wants 3; 0, 1, 2 and 5 are meant for debuggers, coverage and the like.
            free = [tool for tool in (4, 5, 3, 2, 0, 1) if sys.monitoring.get_tool(tool) is None]
            self._tool, self._scout = free[:2]
            for tool in free[:2]:
                sys.monitoring.use_tool_id(tool, "pinfold")
            self._listen(self._entered, self._scouted, self._throwing)
            sys.monitoring.set_events(self._tool, _EVENTS.PY_THROW)
            sys.monitoring.set_events(self._scout, _ENTRIES)
            sys.monitoring.restart_events()  # an earlier recorder may have had these numbers

        def _listen(self, entered: Any, scouted: Any, throwing: Any) -> None:
            for event in (_EVENTS.PY_START, _EVENTS.PY_RESUME):
                sys.monitoring.register_callback(self._tool, event, entered)
                sys.monitoring.register_callback(self._scout, event, scouted)
            sys.monitoring.register_callback(self._tool, _EVENTS.PY_THROW, throwing)

        def _scouted(self, code: CodeType, offset: int) -> object:
            self.known[identity(code)] = code
            if not self.origins.cells_of(code):
                return _DISABLE
            return self._saw(code, _getframe(1).f_back)

        def _entered(self, code: CodeType, offset: int) -> object:
            return self._saw(code, _getframe(1).f_back)

        def _saw(self, code: CodeType, frame: FrameType | None) -> object:
            is_ours = self.origins.of(code.co_filename)[0] is PROJECT
            if not is_ours and self.in_a_test and self.origins.runs_for_pytest(code, frame):
                return None  # the test may yet run it too
            self._seen.append(code)
            if self.listener:
                self.listener(code)
            elif is_ours:
                self._find_caller(code, frame)
            return _DISABLE

        def _find_caller(self, code: CodeType, frame: FrameType | None) -> None:
            origin_of = self.origins.of
            path = []
            while frame:
                caller = frame.f_code
                origin, package = origin_of(caller.co_filename)
                if origin is RUNNER:
                    return
                if origin is PROJECT:
                    if (pair := (identity(code), identity(caller))) not in self._walked:
                        self._walked.add(pair)
                        self._link(code, caller)
                    break
                if origin is not GENERATED and package != "pinfold":
                    path.append(caller)
                frame = frame.f_back
            if path:
                self._detour(code, path)

        def _throwing(self, code: CodeType, offset: int, error: BaseException) -> None:
            if self.listener:
                self.listener(code)
            elif not self._thrown or self._thrown[-1] is not code:
                self._thrown.append(code)

        def watch(self, code: CodeType) -> None:
            self._seen.append(code)  # it is running now, and `drain` will arm it

        def drain(self) -> list[CodeType] | None:
            seen, self._seen = self._seen, []
            thrown, self._thrown = self._thrown, []
            if sys.monitoring.get_tool(self._tool) != "pinfold":
                return None
            self._arm(seen)
            return seen + thrown

        def _arm(self, seen: list[CodeType]) -> None:
            # One by one, since `restart_events` would wake the scout and other tools too.
            for code in seen:
                _set_local_events(self._tool, code, 0)
                _set_local_events(self._tool, code, _ENTRIES)

        def divert(self) -> Callable[[], list[CodeType]]:
            seen, thrown = self._seen, self._thrown
            known, known_thrown = len(seen), len(thrown)

            def take() -> list[CodeType]:
                ran = seen[known:] + thrown[known_thrown:]
                if seen is self._seen:
                    self._arm(seen[known:])
                    del seen[known:], thrown[known_thrown:]
                return ran

            return take

        def stream(self, listener: Listener) -> None:
            self.drain()
            self.listener = listener

        def stop(self) -> None:
            self._listen(None, None, None)
            for tool in (self._tool, self._scout):
                sys.monitoring.set_events(tool, 0)
                sys.monitoring.free_tool_id(tool)


def _edge(callee: CodeType, caller: CodeType) -> tuple[object, ...]:
    return name_of_code(callee) + name_of_code(caller)


def name_of_code(code: CodeType) -> CodeName:
    return code.co_filename, code.co_qualname, code.co_firstlineno


def start_calls(origins: Origins, listener: Listener | None = None) -> Calls:
    if sys.version_info >= (3, 12):
        return _Monitor(origins, listener)
    from pinfold.gate.observe.profiling import Profiling

    return Profiling(origins, listener)
