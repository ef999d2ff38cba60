"""`pytest --pinfold-gate`: plan and keep the record inside a pytest that has started."""

import os
from collections.abc import Generator
from functools import partial

import pytest

from pinfold.core.errors import BadInput, PinfoldError
from pinfold.gate.observe.recorder import Recorder
from pinfold.gate.run.keeper import Keeper
from pinfold.gate.run.launch import Launcher
from pinfold.gate.run.plan import Plan
from pinfold.gate.run.request import GateRequest, Setting
from pinfold.gate.run.result import conclude
from pinfold.gate.run.session.link import Link
from pinfold.gate.run.summary import closing, opening
from pinfold.gate.run.waves import Wave, follow_up


def inline_link(config: pytest.Config) -> Link:
    try:
        request = GateRequest(arguments=list(config.invocation_params.args))
        plan = Plan(Setting(request, stay=True))
    except PinfoldError as error:
        raise pytest.UsageError(f"pinfold: {error}") from None
    keeper = Keeper(plan)
    link = Link(Recorder(plan.setting.territory), plan.orders, keeper.receive, plan.answer)
    config.pluginmanager.register(inline := _Inline(plan, keeper, link))
    config.add_cleanup(inline.abandon)
    return link


class _Inline:
    def __init__(self, plan: Plan, keeper: Keeper, link: Link) -> None:
        self.plan, self.keeper, self.link = plan, keeper, link
        self.open = True

    def pytest_report_header(self) -> list[str]:
        return opening(self.plan)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> Generator[None]:
        yield
        self.open = False
        self.link.close(int(session.exitstatus))
        with Launcher(self.plan.setting, None) as launcher:
            again = partial(self._run_again, launcher) if hasattr(os, "fork") else None
            keeper, stopped = follow_up(self.plan, (self.keeper, None), again)
        result, error = conclude(self.plan, keeper, stopped)
        lines = closing(result, opening(self.plan))
        if self.keeper.lacking and not error:
            session.exitstatus = pytest.ExitCode.OK  # they have passed with their company
        if session.exitstatus in (pytest.ExitCode.OK, pytest.ExitCode.NO_TESTS_COLLECTED):
            # pytest's own codes hold, except where they would misstate the gate's verdict.
            if not error:
                session.exitstatus = pytest.ExitCode.OK
            elif error.code != "no_tests" and not session.config.option.collectonly:
                session.exitstatus = pytest.ExitCode.TESTS_FAILED
                lines.append(f"pinfold: {error}")
        elif isinstance(error, BadInput):
            lines.append(f"pinfold: {error}")
        if terminal := session.config.pluginmanager.get_plugin("terminalreporter"):
            for line in lines:
                terminal.write_line(line)

    def _run_again(self, launcher: Launcher) -> Wave:
        """In a new process, which must not inherit what the tests have done to this one."""
        setting = self.plan.setting
        os.environ.clear()
        os.environ.update(setting.world.environ)
        return launcher.run(self.plan, setting.arguments.words, fresh=True)

    def abandon(self) -> None:
        if self.open:  # pytest ended before its session began
            self.link.recorder.stop()
