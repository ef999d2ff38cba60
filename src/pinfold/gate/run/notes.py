"""Enter what the recorder has learnt about the program as a whole."""

from pinfold.gate import model
from pinfold.gate.model import Cell, Kind
from pinfold.gate.observe.tracer import Note
from pinfold.gate.purity import package_of
from pinfold.gate.run.inputs import Inputs
from pinfold.gate.run.messages import Batch
from pinfold.gate.store.ledger import Ledger


class Notes:
    def __init__(self, ledger: Ledger, inputs: Inputs) -> None:
        self._details = ledger.details
        self._inputs = inputs

    def take(self, batch: Batch) -> None:
        for kind, first, second in batch.notes:
            self._note(Note(kind), first, second)
        details = self._details
        if batch.shared:
            details.shared = sorted(self._inputs.admit(batch.shared).union(details.shared))
        if batch.hooks:
            details.hooks = sorted(self._inputs.admit(batch.hooks).union(details.hooks))
        if batch.binaries:
            details.binaries |= batch.binaries

    def _note(self, kind: Note, first: str, second: str) -> None:
        details = self._details
        match kind:
            case Note.SIGHTED:
                self._inputs.sighted(first, second)
            case Note.RETIMED:
                self._inputs.world.retimed.add(first)
            case Note.OWN_FILE:
                self._inputs.own_files.add(first)
            case Note.COPIER:
                _add(details.copiers, first)
            case Note.LOADED:
                details.libraries[first] = second or details.libraries.get(first, "")
            case Note.NAMED:
                self._inputs.admit({Kind.MODULE.of(first)})
                _add(details.modules[first].names, second)
            case Note.CALLER:
                _add(details.callers.setdefault(first, []), second)
                if second.startswith((Kind.LIBRARY, Kind.OBJECTS)):  # then it is in no footprint
                    self._inputs.admit({first})
            case Note.UNSEEN:
                _add(details.unseen, first)
            case Note.REGISTRY:
                _add(details.registries, first)
            case Note.KEPT:
                _add(details.kept.setdefault(first, []), package_of(second))
            case Note.USES:
                _add(details.used_by.setdefault(package_of(first), []), package_of(second))
            case Note.SEARCHED:
                _add(details.searched.setdefault(first, []), second)
            case Note.LOADS:
                self._loads(first, second.split())

    def _loads(self, cell: Cell, names: list[str]) -> None:
        path, name = model.place(cell)
        function = self._inputs.outline(path).functions.get(name)
        if function and (extra := set(names).difference(function.loads)):
            self._details.loads[cell] = sorted(extra.union(self._details.loads.get(cell, ())))


def _add(known: list[str], entry: str) -> None:
    if entry not in known:
        known.append(entry)
