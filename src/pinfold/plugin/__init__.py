"""pytest's entry point. PYTEST_DONT_REWRITE

Each module here holds one part's options, markers and fixtures, and imports that part only at
first use. A fixture is declared as `pinfold_<name>`, and answers to `<name>` too unless the
project or another plugin has taken that.
"""

import os
from importlib import import_module
from types import ModuleType
from typing import Any

import pytest

_PARTS = [
    import_module(f"{__name__}.{name[:-3]}")
    for name in sorted(os.listdir(os.path.dirname(__file__)))
    if name.endswith(".py") and name[0] != "_"
]


def pytest_addhooks(pluginmanager: pytest.PytestPluginManager) -> None:
    for part in _PARTS:
        pluginmanager.register(part)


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
