"""What is known of particular libraries, one concern to a file.

An adapter only narrows or speeds up what is already safe without it, and stands down for a version
that it does not know. `PINFOLD_ADAPTERS=off` turns off those that are listed here.

To the general rules a table of routes, a cache of templates and a module of settings are each one
cell, which nearly every test reads. An adapter splits that cell by the question that a test asks.
"""

import os
from collections.abc import Callable
from types import FrameType, ModuleType

TYPE_CHECKING = False  # a child process does without
if TYPE_CHECKING:
    from typing import Any

    from pinfold.gate.frameworks.routes import Table

SWITCH = "PINFOLD_ADAPTERS"
IS_ON = os.environ.get(SWITCH) != "off"

# By a library's module: the adapter's function that gets it, as soon as it has been imported.
_ADAPTERS = {
    "django.conf": "django_settings.adapt",
    "django.utils.module_loading": "django_imports.adapt",
    "django.urls.resolvers": "django_urls.adapt_resolvers",
    "django.urls.base": "django_urls.adapt_reverse",
    "django.core.checks.urls": "django_urls.adapt_checks",
    "django.test.testcases": "django_memos.adapt_test_cases",
    "django.db.models.options": "django_memos.adapt_options",
    "django.template.base": "django_templates.adapt_base",
    "django.template.defaulttags": "django_templates.adapt_tags",
    "django.template.loaders.cached": "django_templates.adapt_loader",
    "django.core.cache.backends.locmem": "django_cache.adapt",
    "jinja2.environment": "jinja.adapt",
    "starlette.routing": "starlette.adapt",
    "fastapi.routing": "starlette.adapt_fastapi",
    "fastapi.applications": "starlette.adapt_application",
    "flask.app": "flask.adapt_application",
    "flask.blueprints": "flask.adapt_blueprints",
}
# The major versions whose source the adapters were checked against.
_VERSIONS = {"django": "5 6", "jinja2": "3", "starlette": "0 1", "fastapi": "0", "flask": "2 3"}

# Adapters fill these.
object_tables: "dict[int, Callable[[Any], Table | None]]" = {}  # by the identity of a class
module_tables: "list[Callable[[dict[str, Any]], Table | None]]" = []  # given a module's globals
# By a library's module: the globals that it takes from a module which it imports. Any later use of
# that module is observed. A result of None stands for all of them, kept for any test.
takers: "dict[str, Callable[[FrameType, str], tuple[str, ...] | None]]" = {}
routing_files: set[str] = set()  # these go through routes only to answer a question
template_files: set[str] = set()  # these ask an object only for the names in a template
hidden: dict[int, tuple[str, ...]] = {}  # by a class's identity: attributes that are followed apart
# Each reads a library's state for `observe.process`, given a way to digest a value.
probes: "list[Callable[[Callable[[object], str]], dict[str, dict[str, object]]]]" = []
probed: set[int] = set()  # the identities of the classes whose singletons those cover


def imported(module: ModuleType) -> None:
    name = module.__dict__.get("__name__")
    if name in _ADAPTERS and IS_ON and _is_known(module):
        file, _, function = _ADAPTERS[name].partition(".")
        adapter = __import__(f"{__name__}.{file}", fromlist=[function])
        getattr(adapter, function)(module)


def _is_known(module: ModuleType) -> bool:
    package = module.__name__.partition(".")[0]
    site, is_installed, _ = str(module.__file__).rpartition(f"-packages{os.sep}{package}{os.sep}")
    if not is_installed:
        return False  # the library itself is under test
    installed = os.listdir(f"{site}-packages")
    known = tuple(f"{package}-{major}." for major in _VERSIONS[package].split())
    return any(name.lower().startswith(known) for name in installed)
