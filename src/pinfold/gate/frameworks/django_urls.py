"""Django's URLs, which DRF's routers also make. The table is that of `ROOT_URLCONF`, flattened."""

import sys
from collections.abc import Iterator
from types import FrameType, ModuleType
from typing import Any

from pinfold.gate import frameworks, model
from pinfold.gate.frameworks import django_memos, django_settings, routes
from pinfold.gate.frameworks.routes import VARIABLE, Route, Table
from pinfold.gate.frameworks.tapping import argument, before
from pinfold.gate.model import Kind
from pinfold.gate.observe.loading import namespace
from pinfold.gate.observe.origins import PROJECT
from pinfold.gate.observe.watchers import Watchers

_TAKEN = ("urlpatterns", "app_name")
_RESOLVERS = "django.urls.resolvers"
Arguments = tuple[Any, ...]
Options = dict[str, Any]


def adapt_resolvers(module: Any) -> None:
    before(module, "get_resolver", _choosing_a_table)
    before(module.URLResolver, "resolve", _resolving)
    before(module.URLResolver, "_reverse_with_prefix", _reversing_in_a_table)
    before(module.URLResolver, "resolve_error_handler", _handling_an_error)
    before(module.URLResolver, "check", _checking)
    django_memos.adapt_resolvers(module)
    frameworks.module_tables.append(_table_of)
    frameworks.routing_files.add(module.__file__)
    for importer in (_RESOLVERS, "django.urls.conf"):
        frameworks.takers[importer] = lambda frame, path: _TAKEN


def adapt_reverse(module: Any) -> None:
    before(module, "reverse", _reversing)
    frameworks.routing_files.add(module.__file__)


def adapt_checks(module: Any) -> None:
    before(module, "_load_all_namespaces", _checking)
    frameworks.routing_files.add(module.__file__)


def _checking(watchers: Watchers, frame: FrameType, given: Arguments, named: Options) -> None:
    """Every management command checks the URLs. All that it learns is whether one is at fault."""
    watchers.tracer.use(frame, model.asked(model.ROUTE_CHECKS))


def _choosing_a_table(
    watchers: Watchers, frame: FrameType, given: Arguments, named: Options
) -> None:
    """Only the project's own root is split. Whoever uses another reads every list of URLs."""
    name = argument(given, named, 0, "urlconf") or django_settings.quietly("ROOT_URLCONF")
    space = namespace(sys.modules.get(name)) if type(name) is str else {}
    if not _is_root(space):
        watchers.tracer.use(frame, *map(model.asking_for, _TAKEN))


def _resolving(watchers: Watchers, frame: FrameType, given: Arguments, named: Options) -> None:
    if frame.f_code.co_name != "resolve" or frame.f_globals.get("__name__") != _RESOLVERS:
        watchers.tracer.use(frame, *routes.requested(str(argument(given, named, 1, "path"))))


def _reversing(watchers: Watchers, frame: FrameType, given: Arguments, named: Options) -> None:
    """This one also hears of a namespace that does not exist yet."""
    if type(name := argument(given, named, 0, "viewname")) is str:
        watchers.tracer.use(frame, *routes.reversed_name(name))


def _reversing_in_a_table(
    watchers: Watchers, frame: FrameType, given: Arguments, named: Options
) -> None:
    view = argument(given, named, 1, "lookup_view")
    if isinstance(view, str):
        watchers.tracer.use(frame, *routes.reversed_name(view))
    else:
        watchers.tracer.use(frame, model.asking_for("reverse_dict"))


def _handling_an_error(
    watchers: Watchers, frame: FrameType, given: Arguments, named: Options
) -> None:
    file = namespace(_contents_of(given[0])).get("__file__")
    origin, path = watchers.tracer.origins.of(str(file))
    if origin is PROJECT:
        status = argument(given, named, 1, "view_type")
        watchers.tracer.use(frame, Kind.GLOBAL.of(path, f"handler{status}"))


def _is_root(space: dict[str, Any]) -> bool:
    name = space.get("__name__")
    is_listed = type(space.get("urlpatterns")) in (list, tuple)
    return is_listed and name == django_settings.as_written("ROOT_URLCONF")


def _table_of(space: dict[str, Any]) -> Table | None:
    if not _is_root(space):
        return None
    found = list(_flattened(space["urlpatterns"], "/", ()))
    answers: dict[str, object] = {model.ROUTE_CHECKS: list(_faults(space["urlpatterns"]))}
    return Table(found, {"urlpatterns": None}, has_whole_paths=True, answers=answers)


def _faults(entries: Any) -> Iterator[object]:
    """All that Django's checks could object to. A plain `path` that is in order adds nothing."""
    resolvers = sys.modules[_RESOLVERS]
    for entry in entries:
        if type(entry) is resolvers.URLPattern and _is_literal(entry.pattern):
            yield from (message.id for message in entry.check())
            continue
        inner = _patterns_of(entry)
        if type(entry) is resolvers.URLResolver and type(inner) in (list, tuple):
            yield _definition(entry.pattern), entry.namespace
            yield from _faults(inner)
        else:
            yield entry


def _is_literal(pattern: Any) -> bool:
    """So checking it runs none of the project's code, and loads no translation."""
    text = vars(pattern).get("_route", vars(pattern).get("_regex"))
    return type(pattern).__module__ == _RESOLVERS and type(text) is str


def _flattened(entries: Any, prefix: str, above: tuple[object, ...]) -> Iterator[Route]:
    """`above` has all that the includes on the way add to a request or a reversal."""
    resolvers = sys.modules[_RESOLVERS]
    for entry in entries:
        if type(entry) is resolvers.URLPattern:
            address = (above, _definition(entry.pattern), entry.name, entry.default_args)
            pattern = prefix + _pattern(entry.pattern, is_end=True)
            names = [entry.name] if isinstance(entry.name, str) else []
            yield Route("".join(names), pattern, names, address, (address, entry.callback))
            continue
        inner = _contents_of(entry) if type(entry) is resolvers.URLResolver else None
        if isinstance(inner, ModuleType):
            inner = namespace(inner).get("urlpatterns")
        if type(inner) in (list, tuple):
            own = _definition(entry.pattern), entry.default_kwargs, entry.namespace, entry.app_name
            pattern = prefix + _pattern(entry.pattern, is_end=False)
            yield from _flattened(inner, pattern, (above, own))
        else:
            # Of a class that we do not know: it may answer anything, from any module's list.
            yield Route("", prefix + VARIABLE, None, None, (above, entry, _lists_within(entry)))


def _lists_within(entry: object) -> object:
    inner = _patterns_of(entry)
    return [(part, _lists_within(part)) for part in inner] if type(inner) in (list, tuple) else None


def _patterns_of(resolver: object) -> Any:
    """What a resolver leads to: a module's `urlpatterns`, or the list that it was given."""
    contents = _contents_of(resolver)
    return namespace(contents).get("urlpatterns", contents)


def _contents_of(resolver: object) -> Any:
    contents = getattr(resolver, "__dict__", {}).get("urlconf_name")
    return sys.modules.get(contents) if type(contents) is str else contents


def _definition(pattern: object) -> object:
    """Without the compiled expressions, which come as they are needed."""
    attributes = vars(pattern).items()
    return type(pattern), [item for item in attributes if item[0] not in ("regex", "_regex_dict")]


def _pattern(pattern: Any, *, is_end: bool) -> str:
    resolvers = sys.modules[_RESOLVERS]
    if type(pattern) is resolvers.RoutePattern and type(pattern._route) is str:
        return routes.from_placeholders(pattern._route)
    if type(pattern) is resolvers.RegexPattern and type(pattern._regex) is str:
        return routes.from_regex(pattern._regex, is_end=is_end)
    return VARIABLE  # it is translated, or a language's prefix
