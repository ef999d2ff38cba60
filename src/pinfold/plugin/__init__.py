"""pytest's entry point. PYTEST_DONT_REWRITE

Each module here holds one part's options, markers and fixtures, and imports that part only at
first use. A fixture is declared as `pinfold_<name>`, and answers to `<name>` too unless the
project or another plugin has taken that. Likewise, a module's `OPTIONS` are declared only where
their names are free.
"""

import os
import sys
from collections.abc import Generator
from importlib import import_module
from types import ModuleType
from typing import Any

import pytest

# pytest would rewrite every module of ours for assertions that we do not use, and would do it at
# each start wherever it cannot cache bytecode.
for _finder in sys.meta_path:
    getattr(_finder, "_must_rewrite", set()).discard("pinfold")

_PARTS = [
    import_module(f"{__name__}.{name[:-3]}")
    for name in sorted(os.listdir(os.path.dirname(__file__)))
    if name.endswith(".py") and name[0] != "_"
]


def pytest_addhooks(pluginmanager: pytest.PytestPluginManager) -> None:
    for part in _PARTS:
        pluginmanager.register(part)


def pytest_addoption(parser: pytest.Parser, pluginmanager: pytest.PytestPluginManager) -> None:
    if pluginmanager._conftest_plugins:  # loaded by a conftest, too late for the hook below
        _declare_free_options(parser)


@pytest.hookimpl(wrapper=True)
def pytest_load_initial_conftests(parser: pytest.Parser) -> Generator[None]:
    # As late as can be: a plugin or conftest that declared the same option after us would crash.
    try:
        return (yield)
    finally:
        _declare_free_options(parser)


def _declare_free_options(parser: pytest.Parser) -> None:
    groups = [parser._anonymous, *parser._groups]
    taken = {name for group in groups for option in group.options for name in option.names()}
    for part in _PARTS:
        for name, attributes in getattr(part, "OPTIONS", {}).items():
            if name not in taken:
                parser.getgroup("pinfold").addoption(name, **attributes)


@pytest.hookimpl(trylast=True)
def pytest_sessionstart(session: pytest.Session) -> None:
    # By now every plugin's fixtures are known, and those of conftest files override ours anyway.
    defined = session._fixturemanager.getfixturedefs
    aliases = ModuleType("pinfold.plugin.aliases")
    for part in _PARTS:
        for declared in vars(part):
            name = declared.removeprefix("pinfold_")
            ours = defined(declared, session) if name != declared else None
            if ours and not defined(name, session):
                setattr(aliases, name, _alias(name, ours[0]))
    session.config.pluginmanager.register(aliases)


def _alias(name: str, declared: pytest.FixtureDef[Any]) -> object:
    def alias(request: pytest.FixtureRequest) -> object:
        return request.getfixturevalue(declared.argname)

    alias.__doc__ = declared.func.__doc__
    return pytest.fixture(alias, name=name, scope=declared.scope)
