"""Which code ran, on Python 3.11, which has no `sys.monitoring`."""

import gc
import sys
from collections import Counter
from collections.abc import Callable, Iterable
from operator import call
from types import CodeType, FrameType
from typing import Any

from pinfold.gate.observe.calls import Calls, CodeName, Listener, name_of_code
from pinfold.gate.observe.origins import GENERATED, LIBRARY, PROJECT, RUNNER, Origins, identity


class Profiling(Calls):
    """cProfile's C core, one for each thread. It cannot tell as it goes, so children pay for a
    Python profile function instead."""

    def __init__(self, origins: Origins, listener: Listener | None) -> None:
        super().__init__(origins, listener)
        self._profilers: list[tuple[Any, Any]] = []  # each with its thread
        self._in_threads: Any = None
        self._under_way: list[CodeType] = []  # at the last drain, from the innermost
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
            if thread is here:
                self._link_to_calls_under_way(stats)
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
        between = self._between(stats)
        for entry in (one for one, kind in pairs if kind == PROJECT):
            for callee in self._led_to(entry.calls or (), between):
                self._link(callee, entry.code)
        if from_the_top:
            called = {identity(callee.code) for one in stats for callee in one.calls or ()}
            self._led_to([one for one in stats if identity(one.code) not in called], between)

    def _link_to_calls_under_way(self, stats: list[Any]) -> None:
        """A drain makes the profiler forget the stack. A call that has no caller in `stats` was
        made by one of the functions that were on it."""
        origin_of = self.origins.of
        stack, self._under_way = self._under_way, self._stack()
        if not stack:
            return
        unexplained = Counter({identity(entry.code): entry.callcount for entry in stats})
        for callee in (callee for entry in stats for callee in entry.calls or ()):
            unexplained[identity(callee.code)] -= callee.callcount
        orphans = [entry for entry in stats if unexplained[identity(entry.code)] > 0]
        callers = [code for code in stack if origin_of(code.co_filename)[0] is PROJECT]
        others = [code for code in stack if origin_of(code.co_filename)[0] is not PROJECT]
        for callee in self._led_to(orphans, self._between(stats), others):
            for caller in callers:
                self._link(callee, caller)

    def _stack(self) -> list[CodeType]:
        """The project's functions that are running, and the libraries' that they have called."""
        stack: list[CodeType] = []
        outermost = 0
        frame: FrameType | None = sys._getframe()
        while frame:
            origin = self.origins.of(frame.f_code.co_filename)[0]
            if origin is PROJECT or self.origins.may_keep(frame.f_code):
                stack.append(frame.f_code)
            if origin is PROJECT:
                outermost = len(stack)
            frame = frame.f_back
        return stack[:outermost]

    def _between(self, stats: list[Any]) -> dict[CodeName, Any]:
        origin_of = self.origins.of
        return {
            name_of_code(entry.code): entry
            for entry in stats
            if origin_of(entry.code.co_filename)[0] not in (PROJECT, RUNNER)
        }

    def _led_to(
        self, calls: Iterable[Any], between: dict[CodeName, Any], beneath: Iterable[CodeType] = ()
    ) -> list[CodeType]:
        """Where `calls` end, past the code `between`. Notes the shortest detour to each."""
        queue: list[tuple[Any, list[CodeType]]] = [(one, list(beneath)) for one in calls]
        ends, passed = [], set()
        for callee, path in queue:
            if (name := name_of_code(code := callee.code)) not in between:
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
