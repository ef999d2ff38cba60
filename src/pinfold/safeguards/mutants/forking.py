"""Try mutants of a function's body without starting pytest again.

pytest collects once and then waits. For each request it forks, and the child gives the function
its mutated code and runs the tests. That equals a fresh run only if the function has not run yet
and nothing has rewritten it, so in every other case the request is refused.
"""

import cProfile
import gc
import os
import threading
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from inspect import CO_OPTIMIZED
from multiprocessing.connection import Connection
from pathlib import Path
from types import CodeType, FunctionType
from typing import Any

import pytest

Swap = list[tuple[FunctionType, CodeType]]


class Forker:
    watcher: Any

    def __init__(self, descriptor: int) -> None:
        os.set_inheritable(descriptor, False)
        self._channel = Connection(descriptor)
        self._profile = cProfile.Profile(builtins=False)
        self._profile.enable()
        self._ran: set[tuple[str, str, int]] = set()
        self._live: dict[str, list[FunctionType]] = {}
        self._items: dict[str, int] = {}
        self._originals: dict[str, list[CodeType]] = {}

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        self._profile.disable()
        if session.testsfailed or threading.active_count() > 1:  # threads do not survive a fork
            return True
        self._ran = _called(self._profile)
        for candidate in gc.get_objects():
            if type(candidate) is FunctionType:
                self._live.setdefault(candidate.__code__.co_filename, []).append(candidate)
        for path in self.watcher.orders["targets"]:
            self._originals[path] = _functions_in(path)
        self._items = {item.nodeid: at for at, item in enumerate(session.items)}
        for item in session.items:
            item.location  # noqa: B018  # cached now, or every child would work it out
        gc.freeze()  # or each child's collector would copy every page
        self._channel.send("ready")
        while request := self._receive():
            self._serve(session, *request)
        return True

    def _receive(self) -> Any:
        try:
            return self._channel.recv()
        except EOFError:
            return None

    def _serve(
        self,
        session: pytest.Session,
        path: str | None,
        tests: list[str] | None,
        first: list[str],
        survey: bool,
    ) -> None:
        items = self._items
        swap = self._swap(path) if path else []
        if swap is None or not items.keys() >= set(tests or ()):
            self._channel.send(None)
            return
        if (child := os.fork()) == 0:
            try:
                os.setsid()
                self._channel.send(os.getpid())
                self._channel.close()
                for function, code in swap:
                    function.__code__ = code
                self.watcher.orders["mutated"] = [path]
                every = range(len(session.items))
                order = every if tests is None else sorted(map(items.__getitem__, tests))
                places = dict.fromkeys([*map(items.__getitem__, first), *order])
                self._run(session, [session.items[at] for at in places], survey)
            finally:
                os._exit(0)
        self._channel.send(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))

    def _swap(self, path: str) -> Swap | None:
        old, new = self._originals[path], _functions_in(path)
        differing = [pair for pair in zip(old, new, strict=False) if pair[0] != pair[1]]
        if len(old) != len(new) or len(differing) != 1:
            return None
        [(before, after)] = differing
        if _key(before) in self._ran or before.co_freevars != after.co_freevars:
            return None
        if (path, "<module>", 1) not in self._ran and path not in self._live:
            return []  # not imported yet, so the child will read the mutated file
        functions = [
            function for function in self._live.get(path, ()) if function.__code__ == before
        ]
        return [(function, after) for function in functions] or None

    def _run(self, session: pytest.Session, items: list[pytest.Item], survey: bool) -> None:
        config: Any = session.config
        with ExitStack() as cleanups:  # those of this child: the parent still needs its own
            config.add_cleanup = cleanups.callback
            for item, following in zip(items, [*items[1:], None], strict=False):
                vars(item)["repr_failure"] = _briefly  # nobody reads the source listing
                with self._surveying(item) if survey else nullcontext():
                    config.hook.pytest_runtest_protocol(item=item, nextitem=following)
                if self.watcher.failed:
                    break
            session._setupstate.teardown_exact(None)
        self.watcher.send("finished")

    @contextmanager
    def _surveying(self, item: pytest.Item) -> Iterator[None]:
        with cProfile.Profile(builtins=False) as profile:
            yield
        for file, name in {key[:2] for key in _called(profile) if key[0] in self._originals}:
            self.watcher.send("called", file, name, item.nodeid)


def _briefly(excinfo: pytest.ExceptionInfo[BaseException], style: object = None) -> str:
    return excinfo.exconly().partition("\n")[0]


def _called(profile: cProfile.Profile) -> set[tuple[str, str, int]]:
    return {_key(entry.code) for entry in profile.getstats() if isinstance(entry.code, CodeType)}


def _key(code: CodeType) -> tuple[str, str, int]:
    return code.co_filename, code.co_qualname, code.co_firstlineno


def _functions_in(path: str) -> list[CodeType]:
    """The outermost functions and methods. Their code includes that of the ones inside."""

    def within(code: CodeType) -> Iterator[CodeType]:
        for inner in code.co_consts:
            if isinstance(inner, CodeType):
                yield from [inner] if inner.co_flags & CO_OPTIMIZED else within(inner)

    with warnings.catch_warnings(action="ignore"):
        return list(within(compile(Path(path).read_bytes(), path, "exec", dont_inherit=True)))
