"""The routes of Flask's applications and blueprints."""

import sys
from types import FrameType, FunctionType
from typing import Any

from pinfold.gate import frameworks
from pinfold.gate.frameworks import including, routes
from pinfold.gate.frameworks.routes import VARIABLE, Route, Table
from pinfold.gate.frameworks.tapping import argument, before, is_tapped
from pinfold.gate.observe.origins import identity
from pinfold.gate.observe.watchers import Watchers

_OF_RULES = ("_matcher", "_rules_by_endpoint", "_remap", "_remap_lock")  # in werkzeug's `Map`
_DERIVED = ("map", "_build", "_build_unknown", "_parts", "_trace")  # in its `Rule`
_ROUTING = (
    *("flask.app", "flask.scaffold", "flask.sansio.app", "flask.sansio.scaffold"),
    "werkzeug.routing.map",
)
_DEFERRED_RULE = "Blueprint.add_url_rule.<locals>.<lambda>"


def adapt_application(module: Any) -> None:
    routing: Any = sys.modules["werkzeug.routing"]
    before(routing.MapAdapter, "match", _matching)
    before(routing.MapAdapter, "build", _building)
    frameworks.object_tables[identity(module.Flask)] = _table_of_application
    # A weak proxy, which no walk can see through. It leads only back to the application.
    frameworks.hidden[identity(module.Flask.json_provider_class)] = ("_app",)
    for name in _ROUTING:
        if name in sys.modules:
            frameworks.routing_files.add(str(sys.modules[name].__file__))


def adapt_blueprints(module: Any) -> None:
    base = next(cls for cls in module.Blueprint.__mro__ if "register" in vars(cls))
    before(base, "__init__", including.making)
    before(base, "register", _registering)
    frameworks.object_tables[identity(base)] = _table_of_blueprint
    frameworks.routing_files.add(str(sys.modules[base.__module__].__file__))


def _registering(watchers: Watchers, frame: FrameType, given: Any, named: Any) -> None:
    blueprint = given[0]
    prefix = argument(given, named, 2, "options").get("url_prefix")
    if prefix is None:
        prefix = blueprint.url_prefix
    including.included(watchers, frame, blueprint, prefix, blueprint.name)


def _matching(watchers: Watchers, frame: FrameType, given: Any, named: Any) -> None:
    path = argument(given, named, 1, "path_info") or given[0].path_info or ""
    watchers.tracer.use(frame, *routes.requested(path), *including.entered_by(path))


def _building(watchers: Watchers, frame: FrameType, given: Any, named: Any) -> None:
    endpoint = str(argument(given, named, 1, "endpoint"))
    watchers.tracer.use(frame, *routes.reversed_name(endpoint))


def _table_of_application(application: Any) -> Table | None:
    urls, views = (vars(application).get(name) for name in ("url_map", "view_functions"))
    if type(urls) is not sys.modules["werkzeug.routing"].Map or type(views) is not dict:
        return None
    found = []
    parts: list[object] = [*views.values()]
    for endpoint, rules in urls._rules_by_endpoint.items():
        # A request for one rule may be redirected to another of its endpoint.
        address = [_without(vars(rule), _DERIVED) for rule in rules]
        view = views.get(endpoint)
        for rule in rules:
            is_usual = type(rule) is sys.modules["werkzeug.routing"].Rule
            pattern = routes.from_placeholders(rule.rule) if is_usual else VARIABLE
            target = (type(rule), address, view)
            found.append(Route(str(endpoint), pattern, [str(endpoint)], address, target, view))
        parts += rules
    rest = {"url_map": _without(vars(urls), _OF_RULES), "view_functions": None}
    return Table(found, dict(rest), has_whole_paths=True, parts=parts)


def _table_of_blueprint(blueprint: Any) -> Table | None:
    deferred = vars(blueprint).get("deferred_functions")
    if type(deferred) is not list or not is_tapped(type(blueprint).register):
        return None
    rules = [function for function in deferred if _adds_a_rule(function)]
    rest = {"deferred_functions": [function for function in deferred if function not in rules]}
    found = list(map(_deferred_route, rules))
    return Table(found, dict(rest), including.key_of(blueprint), parts=rules)


def _adds_a_rule(function: Any) -> bool:
    return type(function) is FunctionType and function.__qualname__ == _DEFERRED_RULE


def _deferred_route(function: Any) -> Route:
    names = function.__code__.co_freevars
    given = {
        name: cell.cell_contents for name, cell in zip(names, function.__closure__, strict=True)
    }
    view = given.pop("view_func")
    name = str(given["endpoint"] or getattr(view, "__name__", ""))
    pattern = routes.from_placeholders("/" + given["rule"].lstrip("/"))
    return Route(name, pattern, [name], given, (given, view), view)


def _without(attributes: dict[str, object], names: tuple[str, ...]) -> dict[str, object]:
    return {name: value for name, value in attributes.items() if name not in names}
