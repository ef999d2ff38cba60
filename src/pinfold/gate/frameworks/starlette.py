"""The routers of Starlette and FastAPI."""

import sys
from types import FrameType
from typing import Any

from pinfold.gate import frameworks, model
from pinfold.gate.frameworks import including, routes
from pinfold.gate.frameworks.routes import VARIABLE, Route, Table
from pinfold.gate.frameworks.tapping import argument, before, is_tapped
from pinfold.gate.observe.origins import identity
from pinfold.gate.observe.watchers import Watchers

# The list of routes, and what FastAPI works out from it.
_ABOUT_ROUTES = dict.fromkeys(("routes", "_routes_version", "_child_router_indices"))
_OBSERVED = ("app", "url_path_for", "include_router")  # a subclass may have its own
_OURS = ("starlette.routing", "fastapi.routing")


def adapt(module: Any) -> None:
    before(module.Router, "__init__", including.making)
    before(module.Router, "app", _serving)
    before(module.Router, "url_path_for", _reversing)
    frameworks.object_tables[identity(module.Router)] = _table_of
    frameworks.routing_files.add(module.__file__)


def adapt_fastapi(module: Any) -> None:
    if "app" in vars(module.APIRouter):
        before(module.APIRouter, "app", _serving)
    before(module.APIRouter, "include_router", _including)
    frameworks.routing_files.add(module.__file__)


def adapt_application(module: Any) -> None:
    # Whoever reads the schema lists the routes, whether or not it has been made before.
    frameworks.hidden[identity(module.FastAPI)] = ("openapi_schema", "_openapi_routes_version")


def _including(watchers: Watchers, frame: FrameType, given: Any, named: Any) -> None:
    router = argument(given, named, 1, "router")
    including.included(watchers, frame, router, named.get("prefix"), vars(router).get("prefix", ""))


def _serving(watchers: Watchers, frame: FrameType, given: Any, named: Any) -> None:
    path = argument(given, named, 1, "scope").get("path")
    if path is not None:  # else the application starts or stops
        entered = model.asked(including.key_of(given[0]))
        watchers.tracer.use(frame, entered, *routes.requested(path), *including.entered_by(path))


def _reversing(watchers: Watchers, frame: FrameType, given: Any, named: Any) -> None:
    name = argument(given, named, 1, "name")
    for part in name.split(":"):  # a mount's name, and that of a route within it
        watchers.tracer.use(frame, *routes.reversed_name(part))


def _table_of(router: Any) -> Table | None:
    entries = vars(router).get("routes")
    methods = (getattr(type(router), name, None) for name in _OBSERVED)
    is_observed = all(map(is_tapped, filter(None, methods)))
    if type(entries) is not list or not is_observed:
        return None
    key = including.key_of(router)
    return Table(list(map(_route, entries)), _ABOUT_ROUTES, key, parts=list(entries))


def _route(entry: Any) -> Route:
    fields = getattr(entry, "__dict__", {})
    name = fields.get("name")
    label = name if type(name) is str else ""
    is_usual = all(
        getattr(getattr(type(entry), method, None), "__module__", "") in _OURS
        for method in ("matches", "url_path_for")
    )
    path = fields.get("path")
    if not is_usual or type(path) is not str:
        return Route(label, _included_under(entry) if is_usual else VARIABLE, None, None, entry)
    pattern = routes.from_placeholders(path)
    if not pattern.startswith("/"):
        pattern = VARIABLE + pattern
    if isinstance(entry, sys.modules["starlette.routing"].Mount):
        return Route(label, f"{pattern}/{VARIABLE}", None, None, entry)
    address = (path, name, fields.get("param_convertors"), fields.get("methods"))
    return Route(label, pattern, [label], address, entry, fields.get("endpoint"))


def _included_under(entry: Any) -> str:
    """FastAPI keeps an included router whole. That router's own table has its routes."""
    context = getattr(entry, "include_context", None)
    if context is None:
        return VARIABLE
    router = context.included_router
    pattern = routes.from_placeholders(context.prefix + router.prefix)
    ends = (getattr(route, "path", "").removeprefix(router.prefix) for route in router.routes)
    goes_on_within_a_word = any(end[:1] not in ("", "/") for end in ends)
    return pattern + VARIABLE if goes_on_within_a_word else f"{pattern}/{VARIABLE}"
