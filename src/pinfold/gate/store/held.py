"""Parts of the record that a warm parent has decoded ahead of time.

A name is written over only by the run that chose it, so they cannot be out of date for another.
Each is handed out once, since whoever gets it may change it.
"""

from collections.abc import Sequence
from typing import Any, TypeVar

from pinfold.core.git import Workspace
from pinfold.gate import model
from pinfold.gate.model import Kind
from pinfold.gate.store.database import Store, outline_id
from pinfold.gate.store.records import Details, FileRecord, Lasting, Links

T = TypeVar("T")

_held: dict[bytes, Any] = {}


def load(project: str) -> None:
    from pinfold.gate.source.outline import Outline

    workspace = Workspace(project)
    store = Store(workspace, writable=False)
    rows = [row for row in store.rows() if row.worktree == model.storable(workspace.root)]
    if state := rows and store.state(rows[0].id):
        modules = (one for fact, one in state.values.items() if fact.startswith(Kind.MODULE))
        for ids, shape in (
            ([state.details], Details),
            ([state.links], Links),
            ([state.lasting], Lasting),
            ([entry.blob for entry in state.files.values()], FileRecord),
            (list(map(outline_id, modules)), Outline),
        ):
            found = zip(ids, store.get_all(ids, shape), strict=True)
            _held.update({id: one for id, one in found if one is not None})
    store.close()


def take(store: Store, ids: Sequence[bytes], shape: type[T]) -> list[T | None]:
    """As `store.get_all`."""
    found = [_held.pop(id, None) for id in ids]
    rest = [id for id, one in zip(ids, found, strict=True) if one is None]
    read = iter(store.get_all(rest, shape) if rest else ())
    return [next(read) if one is None else one for one in found]
