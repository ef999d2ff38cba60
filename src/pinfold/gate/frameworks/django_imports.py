"""What Django takes from the modules that it imports. By the general rule it keeps them whole."""

from types import FrameType
from typing import Any

from pinfold.gate import frameworks, model
from pinfold.gate.frameworks.tapping import argument, before
from pinfold.gate.model import Kind
from pinfold.gate.observe import hooks
from pinfold.gate.observe.tracer import Note
from pinfold.gate.observe.watchers import Watchers


def adapt(module: Any) -> None:
    before(module, "cached_import", _importing_by_name)
    frameworks.takers[module.__name__] = _by_name
    frameworks.takers["django.apps.config"] = _of_an_application
    # These two import again whenever they need to, and so are seen each time.
    frameworks.takers["django.core.management"] = lambda frame, path: ("Command",)
    frameworks.takers["django.db.migrations.loader"] = lambda frame, path: ("Migration",)


def _by_name(frame: FrameType, path: str) -> tuple[str, ...]:
    """`autodiscover` takes nothing. It imports for the sake of the calls that the module makes."""
    watchers = hooks.current()
    if watchers and frame.f_code.co_name == "cached_import":
        _keep(watchers, path, frame.f_locals["class_name"])
    return ()


def _of_an_application(frame: FrameType, path: str) -> tuple[str, ...] | None:
    """Models are filed by their metaclass. `apps.py` is searched for its classes."""
    return () if frame.f_code.co_name == "import_models" else None


def _importing_by_name(watchers: Watchers, frame: FrameType, given: Any, named: Any) -> None:
    """As for "app.middleware.Timing". No import is made if the module is already there."""
    name = argument(given, named, 1, "class_name")
    for cell in watchers.loading.cells_for(argument(given, named, 0, "module_path")):
        if cell.startswith(Kind.MODULE):
            _keep(watchers, model.subject(cell), name)


def _keep(watchers: Watchers, path: str, name: str) -> None:
    watchers.tracer.note(Note.CALLER, Kind.GLOBAL.of(path, name), Kind.LIBRARY.of("django"))
