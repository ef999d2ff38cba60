"""Import the step modules, and decide which definitions a feature file sees."""

import inspect
import os
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

import pytest
from _pytest.pathlib import ImportPathMismatchError, import_path

from pinfold.features.matching import StepTable
from pinfold.features.settings import Settings
from pinfold.features.steps import DEFINITIONS, Definition


class StepLibrary:
    """A conftest's steps serve its own folder, and those of other modules serve every feature."""

    def __init__(self, config: pytest.Config, settings: Settings) -> None:
        self._config = config
        self._settings = settings
        self._modules: list[ModuleType] | None = None
        self._folders: list[str] = []
        self._given_fixtures: set[pytest.Collector] = set()
        self._tables: dict[Path, tuple[StepTable, list[str]]] = {}

    def for_feature(self, feature: pytest.Collector) -> tuple[StepTable, list[str]]:
        """The steps, and the Python files in which a new definition would change them."""
        if self._modules is None:
            files, self._folders = self._settings.step_files(self._config.getini("python_files"))
            loaded = {vars(module).get("__file__"): module for module in _loaded_modules()}
            self._modules = [loaded.get(str(file)) or self._import(file) for file in files]
        for folder in self._folders:  # listed once, but a new module there concerns every feature
            sys.audit("os.scandir", folder)
        self._share_fixtures(feature, self._modules)
        folder_path = feature.path.parent
        if folder_path not in self._tables:
            self._tables[folder_path] = self._table(folder_path, self._modules)
        return self._tables[folder_path]

    def _table(self, folder: Path, own: list[ModuleType]) -> tuple[StepTable, list[str]]:
        plugins = self._config.pluginmanager.get_plugins()
        plugin_modules = [plugin for plugin in plugins if isinstance(plugin, ModuleType)]
        definitions: dict[object, Definition] = {}
        files = set()
        for module in dict.fromkeys(own + plugin_modules + _loaded_modules()):
            file = vars(module).get("__file__") or ""
            found = vars(module).get(DEFINITIONS, ())
            if os.path.basename(file) == "conftest.py":
                if not folder.is_relative_to(os.path.dirname(file)):
                    continue
            elif not found and module not in own:
                continue
            files.add(file)
            for number, definition in enumerate(found):
                # A file that was imported under two names counts once.
                definitions.setdefault((os.path.realpath(definition.file), number), definition)
        ordered = sorted(
            definitions.values(), key=lambda definition: (definition.file, definition.line)
        )
        return StepTable(ordered, self._settings.shown), sorted(files - {""})

    def _import(self, file: Path) -> ModuleType:
        parts = file.with_suffix("").parts[1:]
        parts = parts[:-1] if parts[-1] == "__init__" else parts
        # Which of these names the module gets depends on the import mode and on its packages.
        names = (".".join(parts[start:]) for start in range(len(parts)))
        pytest.register_assert_rewrite(*(name for name in names if name not in sys.modules))
        options = {
            "root": self._config.rootpath,
            "consider_namespace_packages": self._config.getini("consider_namespace_packages"),
        }
        try:
            return import_path(file, mode=self._config.getoption("importmode"), **options)
        except ImportPathMismatchError:  # a steps.py in each of two folders
            return import_path(file, mode="importlib", **options)

    def _share_fixtures(self, feature: pytest.Collector, modules: list[ModuleType]) -> None:
        """Fixtures of step modules serve the features' folder, as if its conftest held them."""
        home = self._settings.home_of(feature.path)
        node: Any = next((node for node in feature.listchain()[1:] if node.path == home), None)
        if node is None or home == self._config.rootpath:
            node = feature.session
        if node in self._given_fixtures:
            return
        self._given_fixtures.add(node)
        manager: Any = feature.session._fixturemanager
        for module in modules:
            if self._config.pluginmanager.is_registered(module):
                continue
            holder = ModuleType(module.__name__)  # pytest reads each object only once
            vars(holder).update(vars(module))
            if "holder" in inspect.signature(manager.parsefactories).parameters:
                manager.parsefactories(holder=holder, node=node)
            else:  # before pytest 9.1
                manager.parsefactories(holder, node.nodeid)


def _loaded_modules() -> list[ModuleType]:
    # An exact type: a subclass may be a lazy module, which looking at it would load.
    return [module for module in list(sys.modules.values()) if type(module) is ModuleType]
