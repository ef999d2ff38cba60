"""Which code ran? One interface, with a core for Python 3.11 and one for later versions."""

import gc
import sys
from collections.abc import Callable, Iterable
from operator import call
from types import CodeType, FrameType
from typing import Any

from pinfold.gate.observe.origins import GENERATED, LIBRARY, PROJECT, RUNNER, Origins, identity

Listener = Callable[[CodeType], None]
Edge = tuple[CodeType, CodeType]  # a callee, and the nearest project code that led to it
_Name = tuple[str, str, int]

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


class _Profiler(Calls):
    """cProfile's C core, one for each thread. It cannot tell as it goes, so children pay for a
    Python profile function instead."""

    def __init__(self, origins: Origins, listener: Listener | None) -> None:
        super().__init__(origins, listener)
        self._profilers: list[tuple[Any, Any]] = []  # each with its thread
        self._in_threads: Any = None
        if listener:
            self.stream(listener)
        else:
            import threading

            self._threading = threading
            threading.setprofile(self._start_thread)
            self._start_thread()

    def _start_thread(self, *event: object) -> Any:
        from _lsprof import Profiler

        profiler = Profiler(builtins=False)  # type: ignore[call-arg,unused-ignore]
        self._profilers.append((self._threading.current_thread(), profiler))
        profiler.enable(builtins=False)
        return profiler

    def drain(self) -> list[CodeType] | None:
        if self.listener:
            return []
        here = self._threading.current_thread()
        blind = self._threading.getprofile() != self._start_thread
        seen, current = [], sys.getprofile()
        own: Any = next((one for _, one in self._profilers if one is current), None)
        for entry in self._profilers[:]:
            thread, profiler = entry
            if thread is here:
                blind |= sys.getprofile() is not profiler
                if sys.getprofile() in (profiler, None):
                    profiler.disable()  # counts the calls that have not returned yet
                    profiler.enable(builtins=False)
            elif own and not thread.is_alive():
                self._profilers.remove(entry)
                # Disabling a profiler, or freeing an enabled one, turns off this thread's.
                profiler.disable()
                own.enable(builtins=False)
            stats = _take_stats(profiler)
            seen += self._for_the_tests(stats)
            self._link_all(stats, from_the_top=thread is not here)
        self.known.update(zip(map(identity, seen), seen, strict=True))
        return None if blind else seen

    def divert(self) -> Callable[[], list[CodeType]]:
        current = sys.getprofile()
        own: Any = next((one for _, one in self._profilers if one is current), None)
        if not own:
            return list
        spare = type(own)(builtins=False)

        def take() -> list[CodeType]:
            spare.disable()
            own.enable(builtins=False)  # as deep in the stack as when it was last on
            self._link_all(stats := _take_stats(spare))
            return [one.code for one in stats]

        spare.enable(builtins=False)
        return take

    def _for_the_tests(self, stats: list[Any]) -> list[CodeType]:
        """Without the code of others that only pytest has called, itself or through Python's."""
        origin_of = self.origins.of
        origins = [origin_of(entry.code.co_filename)[0] for entry in stats]
        entries = {identity(entry.code): entry for entry in stats}
        called = {identity(callee.code) for entry in stats for callee in entry.calls or ()}
        queue = [
            entry
            for entry, origin in zip(stats, origins, strict=True)
            if origin in (PROJECT, LIBRARY)
            or entry.code.co_name == "<module>"
            or (origin is not RUNNER and identity(entry.code) not in called)
            or origin_of(entry.code.co_filename)[1] == "unittest"
        ]
        met = {identity(entry.code) for entry in queue}
        for entry in queue:
            if origin_of(entry.code.co_filename)[0] is not RUNNER:
                fresh = {identity(callee.code) for callee in entry.calls or ()} - met
                met |= fresh
                queue += [entries[key] for key in fresh if key in entries]
        return [entry.code for entry in queue]

    def _link_all(self, stats: list[Any], *, from_the_top: bool = False) -> None:
        """`from_the_top`: also of the calls that no project code led to."""
        kinds = [self.origins.of(one.code.co_filename)[0] for one in stats]
        if PROJECT not in kinds:
            return
        pairs = list(zip(stats, kinds, strict=True))
        between = {_name(one.code): one for one, kind in pairs if kind not in (PROJECT, RUNNER)}
        for entry in (one for one, kind in pairs if kind == PROJECT):
            for callee in self._led_to(entry.calls or (), between):
                self._link(callee, entry.code)
        if from_the_top:
            called = {identity(callee.code) for one in stats for callee in one.calls or ()}
            self._led_to([one for one in stats if identity(one.code) not in called], between)

    def _led_to(self, calls: Iterable[Any], between: dict[_Name, Any]) -> list[CodeType]:
        """Where `calls` end, past the code `between`. Notes the shortest detour to each."""
        queue: list[tuple[Any, list[CodeType]]] = [(one, []) for one in calls]
        ends, passed = [], set()
        for callee, path in queue:
            if (name := _name(code := callee.code)) not in between:
                ends.append(code)
                if path and self.origins.of(code.co_filename)[0] == PROJECT:
                    self._detour(code, path)
            elif name not in passed:
                passed.add(name)
                kind, package = self.origins.of(code.co_filename)
                path = path if kind is GENERATED or package == "pinfold" else [code, *path]
                queue += [(one, path) for one in between[name].calls or ()]
        return ends

    def stream(self, listener: Listener) -> None:
        def profile(frame: FrameType, event: str, argument: object) -> None:
            if event == "call":
                listener(frame.f_code)

        self.listener = listener
        self._in_threads = profile
        self.threads_possible()
        sys.setprofile(profile)

    def threads_possible(self) -> None:
        # A child does not import it: a test may check that its program does without.
        if self.listener and hasattr(threading := sys.modules.get("threading"), "setprofile"):
            threading.setprofile(self._in_threads)  # type: ignore[union-attr]

    def stop(self) -> None:
        if threading := sys.modules.get("threading"):
            threading.setprofile(None)
        for _, profiler in self._profilers:
            profiler.disable()
        sys.setprofile(None)


def _take_stats(profiler: Any) -> list[Any]:
    """No Python code may run meanwhile, not even a finalizer: each call that the profiler sees
    reorders the tree that `getstats` is walking, and entries are then skipped."""
    resume = gc.enable if gc.isenabled() else gc.disable
    steps: tuple[Callable[[], Any], ...] = (gc.disable, profiler.getstats, profiler.clear, resume)
    _, stats, _, _ = map(call, steps)  # one C call, so that no other thread gets a turn
    return list(stats)


def _edge(callee: CodeType, caller: CodeType) -> tuple[object, ...]:
    return _name(callee) + _name(caller)


def _name(code: CodeType) -> _Name:
    return code.co_filename, code.co_qualname, code.co_firstlineno


def start_calls(origins: Origins, listener: Listener | None = None) -> Calls:
    if sys.version_info >= (3, 12):
        return _Monitor(origins, listener)
    return _Profiler(origins, listener)
