"""`pytest --pinfold-gate`: plan and keep the record inside a pytest that has started."""

from collections.abc import Generator

import pytest

from pinfold.core.errors import BadInput, PinfoldError
from pinfold.gate.keeper import Keeper
from pinfold.gate.plan import Plan
from pinfold.gate.record.recorder import Recorder
from pinfold.gate.request import GateRequest, Setting
from pinfold.gate.result import conclude
from pinfold.gate.session.link import Link
from pinfold.gate.summary import closing, opening


def inline_link(config: pytest.Config) -> Link:
    try:
        request = GateRequest(arguments=list(config.invocation_params.args))
        plan = Plan(Setting(request, stay=True))
    except PinfoldError as error:
        raise pytest.UsageError(f"pinfold: {error}") from None
    keeper = Keeper(plan)
    # Listed before recording starts, or the keeper's call of git would count as the tests' own.
    _ = plan.setting.world.files
    link = Link(Recorder(plan.setting.territory), plan.orders, keeper.receive)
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
        result, error = conclude(self.plan, self.keeper)
        lines = closing(result)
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

    def abandon(self) -> None:
        if self.open:  # pytest ended before its session began
            self.link.recorder.stop()
