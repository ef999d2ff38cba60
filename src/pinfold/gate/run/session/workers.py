"""Under xdist, orders travel in `workerinput` and news in reports, so no disk is shared."""

import os
from collections.abc import Generator
from pathlib import Path
from typing import Any

import msgspec
import pytest

from pinfold.core.git import Workspace
from pinfold.gate.environment import Installation
from pinfold.gate.model import Kind
from pinfold.gate.observe.recorder import Recorder
from pinfold.gate.run.messages import Batch, Orders, decode_batch, encode
from pinfold.gate.run.session.link import Link
from pinfold.gate.territory import Territory
from pinfold.gate.world import World

_KEY = "pinfold_gate"
_COPIED = ("pytest", "_pytest")


def worker_link() -> Link:
    """Tracing starts before the orders can be read. Nothing is sent until they are."""
    territory, here = Installation(Workspace()).territory, Path.cwd()
    # xdist copies pytest into a remote worker's folder, where it would pass for project code.
    copied = Path(pytest.__file__).parent.parent == here
    copies = [one for name in _COPIED if copied for one in (here / name).rglob("*.py")]
    recorder = Recorder(_WithoutPytest(territory.roots, here) if copied else territory)
    recorder.share_the_tree()
    for one in copies:
        recorder.tracer.origins.relocate(str(one), one.relative_to(here).as_posix())
    return Link(recorder, Orders(), lambda batch: None)


class _WithoutPytest(Territory):
    def __init__(self, roots: dict[str, str], folder: Path) -> None:
        super().__init__(roots)
        self._places[:0] = [(f"{folder / name}{os.sep}", None) for name in _COPIED]

    def outside_input(self, path: str) -> str | None:
        return None  # it would be a file of the worker's machine, and mean nothing on the record's


class Controller:
    def __init__(self, link: Link) -> None:
        self.link = link
        link.recorder.leave_children_alone()

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        node.workerinput[_KEY] = encode((self.link.orders, self.link.tracer.territory.root))

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self._forward(vars(report).pop(_KEY, ()))

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        self._forward(getattr(node, "workeroutput", {}).pop(_KEY, ()))

    def _forward(self, batches: list[bytes]) -> None:
        if batches:
            self.link.flush()
        for batch in batches:
            self.link.send(decode_batch(batch))


class Worker:
    def __init__(self, config: Any, link: Link) -> None:
        self.config, self.link = config, link
        self._outbox: list[bytes] = []
        given = config.workerinput[_KEY]
        link.orders, root = msgspec.msgpack.decode(given, type=tuple[Orders, str])
        link.send = self._post
        territory = link.tracer.territory
        # In another folder, the controller must learn whether our files are the same as its own.
        self._world = World(Workspace(), territory, {}) if territory.root != root else None
        self._digested: set[str] = set()

    def _post(self, batch: Batch) -> None:
        if self._world:
            used = batch.shared.union(
                batch.hooks,
                *(one.cells for one in batch.ran),
                *(one.cells for one in (batch.collection.files if batch.collection else ())),
                *(found for _, found, _ in batch.imports),
                *batch.fixtures.values(),
            )
            fresh = {
                one for one in used - self._digested if one.startswith((Kind.MODULE, Kind.READ))
            }
            batch.digests = {fact: self._world.look(fact, b"") for fact in fresh}
            self._digested |= used
        self._outbox.append(encode(batch))

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if self._outbox:
            vars(report)[_KEY], self._outbox = self._outbox, []

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_sessionfinish(self) -> Generator[None]:
        try:
            return (yield)
        finally:
            self.link.close(None)
            self.config.workeroutput[_KEY] = self._outbox
