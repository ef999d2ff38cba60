"""The scripted model's options and fixtures."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from pinfold.model import ScriptedModel
    from pinfold.model.hooks import ModelRun


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.getgroup("pinfold").addoption(
        "--model-mode", dest="model_mode", choices=("replay", "record", "live"), default="replay"
    )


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
    yield from _run(request.config).script()
