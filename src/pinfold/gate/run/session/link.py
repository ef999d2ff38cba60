"""One pytest process's line to the keeper of the record."""

from collections.abc import Callable
from os import getpid

import pytest

from pinfold.gate import model
from pinfold.gate.model import Cell, Kind
from pinfold.gate.observe.process import loaded_binaries
from pinfold.gate.observe.recorder import Recorder
from pinfold.gate.observe.tracer import Note
from pinfold.gate.purity import is_pure, package_of
from pinfold.gate.run.messages import Answer, Batch, Orders

_OPEN_FILES_IN_C = ("sqlite3", "ssl", "ctypes", "dbm")  # of the standard library


class Link:
    """`hear` waits for the keeper's answer to a batch that asks for one."""

    def __init__(
        self,
        recorder: Recorder,
        orders: Orders,
        send: Callable[[Batch], None],
        hear: Callable[[], Answer] = Answer,
    ) -> None:
        self.recorder = recorder
        self.orders = orders
        self.send = send
        self.hear = hear
        self.tracer = recorder.tracer
        self.batch = Batch()
        self.collector_paused = False  # Python's garbage collector, until the tests begin
        self.strayed = False  # a module came from another checkout
        self._shared: set[Cell] = set()  # these two have been sent
        self._hooks: set[Cell] = set()
        self._sees_files = bool(recorder.watchers.opens and recorder.watchers.opens.available)

    def name(self, path: object) -> str:
        inside = self.tracer.territory.name(str(path))
        return model.storable(str(path) if inside is None else inside)

    def flush(self) -> None:
        if getpid() != self.recorder.watchers.pid:  # a test has forked, and this is the copy
            return
        tracer, batch, self.batch = self.tracer, self.batch, Batch()
        batch.notes, tracer.notes = tracer.notes, []
        batch.imports, tracer.imports = tracer.imports, []
        self.strayed |= any(path.startswith(self.orders.foreign) for path, _, _ in batch.imports)
        if len(tracer.shared) > len(self._shared):
            batch.shared = tracer.shared - self._shared
            self._shared |= batch.shared
        if len(tracer.session.cells) > len(self._hooks):
            batch.hooks = tracer.session.cells - self._hooks
            self._hooks |= batch.hooks
        self.send(batch)

    def ask(self) -> Answer:
        """Send the snapshot, and wait to hear what differs."""
        self.batch.asks = True
        self.flush()
        answer = self.hear()
        self.recorder.forget_opened()
        return answer

    def close(self, exit_code: int | None) -> None:
        tracer = self.tracer
        self.recorder.watchers.children.collect()
        tracer.settle()
        tracer.imports += [(path, tracer.session.cells, False) for path in tracer.session.executed]
        self.batch.exit_code = exit_code
        self.batch.binaries = loaded_binaries()
        if not self._sees_files:
            self._suspect_compiled_code()
        self.flush()
        self.recorder.stop()

    def _suspect_compiled_code(self) -> None:
        """Nothing tells which files it opens, so its users depend on all but Python's."""
        for path, name in self.batch.binaries.items():
            package = package_of(name)
            is_installed = "/" in path and package and not is_pure(package)
            if is_installed or package in _OPEN_FILES_IN_C:
                self.tracer.note(Note.CALLER, model.DATA, Kind.LIBRARY.of(package))


LINK = pytest.StashKey[Link]()
