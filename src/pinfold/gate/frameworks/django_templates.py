"""Django's templates. A test depends on those that it asks for or renders, on each place where
they were looked for, and on the libraries of tags that they load."""

import os
from types import FrameType
from typing import Any

from pinfold.gate import frameworks, model
from pinfold.gate.frameworks.tapping import Cache, argument, before
from pinfold.gate.model import Kind
from pinfold.gate.observe.loading import namespace
from pinfold.gate.observe.watchers import Watchers

_templates = Cache()


def adapt_loader(module: Any) -> None:
    _templates.follow(module.Loader, "get_template", _name_asked_for)


def _name_asked_for(given: Any, named: Any) -> object:
    return argument(given, named, 1, "template_name")


def adapt_base(module: Any) -> None:
    before(module.Template, "render", _rendering)
    frameworks.template_files.add(module.__file__)
    before(module.Parser, "add_library", _adding_tags)
    for importer in ("django.template.library", "django.template.backends.django"):
        frameworks.takers[importer] = lambda frame, path: ()


def adapt_tags(module: Any) -> None:
    before(module, "load_from_library", _picking_tags)


def _rendering(watchers: Watchers, frame: FrameType, given: Any, named: Any) -> None:
    """Somebody may have kept the template, and so never asks the loader again."""
    origin = vars(given[0]).get("origin")
    _templates.use(getattr(origin, "template_name", None), frame)
    file = str(getattr(origin, "name", ""))
    if not os.path.isabs(file) or watchers.tracer.territory.name(file) is None:
        watchers.tracer.add(model.asking_for("dir"))  # no file of the project has its names


def _adding_tags(watchers: Watchers, frame: FrameType, given: Any, named: Any) -> None:
    _use_library(watchers, frame, argument(given, named, 1, "lib"))


def _picking_tags(watchers: Watchers, frame: FrameType, given: Any, named: Any) -> None:
    _use_library(watchers, frame, argument(given, named, 0, "library"))


def _use_library(watchers: Watchers, frame: FrameType, library: object) -> None:
    for path, module in list(watchers.loading.modules.items()):
        if namespace(module()).get("register") is library:
            watchers.tracer.use(frame, Kind.GLOBAL.of(path, "register"))
