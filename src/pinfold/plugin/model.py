"""The scripted model's options, marker and fixtures. PYTEST_DONT_REWRITE"""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import pytest

from pinfold.core.errors import BadInput

if TYPE_CHECKING:
    from pinfold.model import ScriptedModel
    from pinfold.model.hooks import ModelRun

OPTIONS: dict[str, dict[str, Any]] = {
    "--model-mode": {
        "dest": "model_mode",
        "choices": ("replay", "record", "live"),
        "default": "replay",
        "help": "replay cassettes (default), record them from the provider, or go live to it.",
    },
    "--model-max-calls": {
        "dest": "model_max_calls",
        "type": int,
        "default": 100,
        "metavar": "N",
        "help": "The most calls that a record or live run may send to providers (default 100).",
    },
}
_FIXTURES = frozenset(
    f"{prefix}scripted_model{scope}"
    for prefix in ("", "pinfold_")
    for scope in ("", "_module", "_session")
)


def _option(config: pytest.Config, name: str) -> Any:
    """An option of this name that is somebody else's must never switch paid calls on."""
    ours = any(name in option.names() for option in config._parser.getgroup("pinfold").options)
    return config.getoption(name) if ours else OPTIONS[name]["default"]


def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    """Before any of the project is imported: most applications make their client at import."""
    from pinfold.core.recording import bookkeeping
    from pinfold.core.settings import find_settings
    from pinfold.plugin._model_usage import project_uses_model

    with bookkeeping():
        try:
            has_settings = "model" in find_settings(early_config.rootpath)[1]
        except BadInput:
            has_settings = False  # the part that needs the settings will say what is wrong
        guard = None
        if has_settings:
            from pinfold.model.hooks import guard_setting

            guard = guard_setting(early_config)
        if guard is None:
            guard = project_uses_model(early_config)
        if guard:
            _run(early_config).guard_whole_run()


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "live: this test may call a real model provider")
    if (mode := _option(config, "--model-mode")) != "replay":
        _run(config).forward(mode, _option(config, "--model-max-calls"))


@pytest.hookimpl(tryfirst=True)  # before -k, -m or the gate deselect anything
def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    if users := {item for item in items if _uses_model(item)}:
        _run(config).expect_users(users)


def _uses_model(item: pytest.Item) -> bool:
    """False where the project has a fixture of its own by that name."""
    for name in _FIXTURES.intersection(getattr(item, "fixturenames", ())):
        known = getattr(getattr(item, "_fixtureinfo", None), "name2fixturedefs", {})
        for definition in reversed(known.get(name, ())):
            if definition.func.__module__.startswith("pinfold.plugin"):
                return True
            if name not in definition.argnames:
                break
    return False


def _run(config: pytest.Config) -> "ModelRun":
    run: ModelRun | None = config.pluginmanager.get_plugin("pinfold-model")
    if run is None:
        from pinfold.model import hooks

        run = hooks.ModelRun(config)
        config.pluginmanager.register(run, "pinfold-model")
    return run


@pytest.fixture
def pinfold_scripted_model(request: pytest.FixtureRequest) -> Iterator["ScriptedModel"]:
    """A model on loopback that answers from this test's script, with every SDK pointed at it."""
    yield from _run(request.config).script(request)


@pytest.fixture(scope="module")
def pinfold_scripted_model_module(
    request: pytest.FixtureRequest, pinfold_scripted_model_session: object
) -> Iterator["ScriptedModel"]:
    """Standing rules and cassettes, loaded once for the tests of a module that use this fixture."""
    yield from _run(request.config).script(request)


@pytest.fixture(scope="session")
def pinfold_scripted_model_session(request: pytest.FixtureRequest) -> Iterator["ScriptedModel"]:
    """Standing rules and cassettes, loaded once for all the tests that use this fixture."""
    yield from _run(request.config).script(request)
