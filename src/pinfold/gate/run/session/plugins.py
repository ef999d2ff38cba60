"""The project's own pytest plugins, conftest files among them."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import pytest

from pinfold.gate.imports.tree import folder_of
from pinfold.gate.model import Cell, Piece
from pinfold.gate.observe.loading import namespace
from pinfold.gate.observe.origins import PROJECT
from pinfold.gate.observe.values import Walker
from pinfold.gate.run.session import private
from pinfold.gate.run.session.link import Link

# pytest calls these for every test, wherever the conftest file is.
_FOR_ALL_TESTS = ("pytest_runtest_protocol", "pytest_runtestloop")
_SETTINGS = ("filterwarnings", "usefixtures")  # that a hook may add to, and that act on tests


class Hook(NamedTuple):
    path: str
    folder: str  # whose tests it applies to
    name: str  # with all that decides when it is called
    function: Any


def project_plugins(config: pytest.Config, link: Link) -> Iterator[tuple[str, str | None]]:
    """The path of each that is a module, with its folder if it is a conftest file."""
    for plugin in config.pluginmanager.get_plugins():
        file = namespace(plugin).get("__file__")
        origin, path = link.tracer.origins.of(file) if type(file) is str else (None, "")
        if origin is PROJECT:
            yield path, folder_of(path) if path.rpartition("/")[2] == "conftest.py" else None


def project_hooks(config: pytest.Config, link: Link) -> list[Hook]:
    folders = dict(project_plugins(config, link))
    hooks = []
    for name, caller in vars(config.pluginmanager.hook).items():
        for hook in caller.get_hookimpls():
            file = namespace(hook.plugin).get("__file__")
            code = getattr(hook.function, "__code__", None)
            origin, path = link.tracer.origins.of(str(file or (code and code.co_filename)))
            if origin is PROJECT:
                folder = "" if name in _FOR_ALL_TESTS else folders.get(path) or ""
                options = sorted(option for option, value in hook.opts.items() if value)
                hooks.append(Hook(path, folder, f"{path} {name} {options}", hook.function))
    return sorted(hooks, key=lambda hook: hook.name)


def hook_values(config: pytest.Config, link: Link, walker: Walker) -> dict[Cell, str]:
    """Which hooks there are, and whatever they may have put into pytest's configuration."""
    hooks = project_hooks(config, link)
    ran = link.tracer.session.codes
    own = [code for code in ran if link.tracer.origins.of(code.co_filename)[0] is PROJECT]
    names = {
        name for code in own for name in (*code.co_names, *code.co_consts) if type(name) is str
    }
    settings: list[object] = [config.getini(name) for name in _SETTINGS]
    for space in (vars(config), vars(config.option), private.settings_read(config)):
        settings += [(name, space[name]) for name in sorted(names & space.keys() - {"option"})]
    if "stash" in names:
        stored = private.stashed(config)
        settings += [value for value in stored if not type(value).__module__.startswith("_pytest")]
    functions = [(hook.name, hook.function) for hook in hooks]
    return {
        Piece.HOOKS.of(): walker.digest(walker.look(functions)),
        Piece.OPTIONS.of(): walker.digest(walker.look(settings)),
    }
