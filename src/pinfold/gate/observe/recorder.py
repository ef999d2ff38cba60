"""The tracer of a pytest process, with the spool in which its children report."""

import builtins
import marshal
import os
from contextlib import suppress

from pinfold.gate.observe import hooks
from pinfold.gate.observe.chance import follow_uuids
from pinfold.gate.observe.libraries import Libraries
from pinfold.gate.observe.opens import Opens
from pinfold.gate.observe.spawns import VARIABLE
from pinfold.gate.observe.spool import make_spool, remove_spool
from pinfold.gate.observe.tracer import Tracer
from pinfold.gate.observe.watchers import Watchers
from pinfold.gate.territory import Territory


class Recorder:
    """Starts at once: the sooner, the fewer project modules were imported unseen."""

    def __init__(
        self, territory: Territory, spool: str | None = None, *, watch_files: bool = True
    ) -> None:
        self._outer = hooks.current()
        if self._outer:  # we are under test ourselves, and two tracers would blind each other
            self._outer.tracer.widen("it runs a gate of its own")
            hooks.stop(self._outer)
        self._outer_spool = os.environ.get(VARIABLE)
        self.spool = spool or make_spool()
        with suppress(OSError), open(os.path.join(self.spool, "roots"), "wb") as file:
            marshal.dump((territory.roots, territory.began), file)
        os.environ[VARIABLE] = self.spool
        self.tracer = Tracer(territory)
        self.watchers = Watchers(self.tracer, self.spool)
        self.watchers.loading.libraries = self._libraries = Libraries(self.tracer)
        self.variables = self._libraries.variables  # these two as they were before any test code
        self.builtins = dict(vars(builtins))
        self.watchers.loading.adopt_loaded()
        hooks.follow_standard_library()
        follow_uuids()
        if watch_files:
            self.watchers.opens = Opens(self.tracer)
            self.tracer.on_settle.append(self.watchers.opens.settle)
        hooks.start(self.watchers)

    def set_variables(self, variables: dict[str, str]) -> None:
        """Take on what the gate has set since it forked us, such as its share of the cores."""
        os.environ.update(variables)
        self._libraries.expect(variables)
        self.forget_opened()

    def wait_for_the_plan(self) -> None:
        if self.watchers.opens:
            self.watchers.opens.is_planning = True

    def share_the_tree(self) -> None:
        if self.watchers.opens:
            self.watchers.opens.has_siblings = True

    def forget_opened(self) -> None:
        """The gate has been reading the tree meanwhile."""
        if self.watchers.opens:
            self.watchers.opens.forget()

    def leave_children_alone(self) -> None:
        """For xdist's controller, whose workers record by themselves."""
        os.environ.pop(VARIABLE, None)
        if self.watchers.opens:
            self.watchers.opens.available = False

    def stop(self) -> None:
        hooks.stop(self.watchers)
        self.leave_children_alone()
        if self._outer_spool:
            os.environ[VARIABLE] = self._outer_spool
        remove_spool(self.spool)
