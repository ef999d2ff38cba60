"""Jinja's templates. A test depends on those that it asks for or renders, and on each place where
they were looked for."""

from types import FrameType
from typing import Any

from pinfold.gate.frameworks.tapping import Cache, argument, before
from pinfold.gate.observe.watchers import Watchers

_templates = Cache()


def adapt(module: Any) -> None:
    _templates.follow(module.Environment, "_load_template", _name_asked_for)
    # A file of macros runs its top level once, and with it the imports of further templates.
    for method in ("_get_default_module", "_get_default_module_async"):
        _templates.follow(module.Template, method, _own_name)
    before(module.Template, "new_context", _rendering)


def _name_asked_for(given: Any, named: Any) -> object:
    return argument(given, named, 1, "name")


def _own_name(given: Any, named: Any) -> object:
    return vars(given[0]).get("name")


def _rendering(watchers: Watchers, frame: FrameType, given: Any, named: Any) -> None:
    """Somebody may have kept the template, and so never asks the loader again."""
    _templates.use(_own_name(given, named), frame)
