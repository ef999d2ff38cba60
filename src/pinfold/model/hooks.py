"""The scripted model inside pytest. Registered only in a run that uses it."""

from collections.abc import Iterator

import pytest

from pinfold.model import environment
from pinfold.model.scripted import ScriptedModel, summarise


class ModelRun:
    def __init__(self, config: pytest.Config) -> None:
        self.root = ScriptedModel()
        self.test: ScriptedModel | None = None
        config.add_cleanup(self.root.close)

    def script(self) -> Iterator[ScriptedModel]:
        undo = environment.apply(environment.changes(self.root.url))
        self.test = model = ScriptedModel(parent=self.root)
        yield model
        model.close()
        environment.apply(undo)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_makereport(self, call: pytest.CallInfo[None]) -> None:
        if self.test and call.when != "setup":
            problems = self.test.take_problems()
            if problems and call.excinfo:
                call.excinfo.value.add_note(summarise(problems))
            elif problems:
                try:
                    pytest.fail(summarise(problems), pytrace=False)
                except pytest.fail.Exception:
                    call.excinfo = pytest.ExceptionInfo.from_current()
