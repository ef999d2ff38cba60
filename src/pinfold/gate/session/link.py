"""One pytest process's line to the keeper of the record."""

from collections.abc import Callable
from os import getpid

import pytest

from pinfold.gate import facts
from pinfold.gate.messages import Batch, Orders
from pinfold.gate.record.recorder import Recorder


class Link:
    def __init__(self, recorder: Recorder, orders: Orders, send: Callable[[Batch], None]) -> None:
        self.recorder, self.orders, self.send = recorder, orders, send
        self.tracer = recorder.tracer
        self.batch = Batch()
        self.collector_paused = False  # Python's garbage collector, until the tests begin
        self.failed_imports: set[str] = set()
        self.strayed = False  # a module came from another checkout
        self._shared: set[str] = set()

    def name(self, path: object) -> str:
        inside = self.tracer.territory.name(str(path))
        return facts.storable(str(path) if inside is None else inside)

    def import_failed(self) -> bool:
        """Has a module that the gate is waiting to see imported failed to?"""
        self.failed_imports.update(path for path, _, failed in self.tracer.imports if failed)
        return not self.failed_imports.isdisjoint(self.orders.unproven)

    def flush(self) -> None:
        if getpid() != self.recorder.watchers.pid:  # a test has forked, and this is the copy
            return
        tracer, batch, self.batch = self.tracer, self.batch, Batch()
        self.import_failed()
        batch.notes, tracer.notes = tracer.notes, []
        batch.imports, tracer.imports = tracer.imports, []
        self.strayed |= any(path.startswith(self.orders.foreign) for path, _, _ in batch.imports)
        if len(tracer.session.facts) > len(self._shared):
            batch.session = tracer.session.facts - self._shared
            self._shared |= batch.session
        self.send(batch)

    def close(self, exit_code: int | None) -> None:
        self.recorder.watchers.children.collect()
        self.tracer.settle()
        self.tracer.imports += [
            (one, self.tracer.session.facts, False) for one in self.tracer.session.executed
        ]
        self.batch.exit_code = exit_code
        self.flush()
        self.recorder.stop()


LINK = pytest.StashKey[Link]()
