"""The catalogue of tool-loop scenarios."""

from collections.abc import Callable, Sequence

from pinfold.agents.adapter import Adapter
from pinfold.agents.loop import faults, routing, stops
from pinfold.agents.observation import Observation
from pinfold.agents.stage import Case, Test, parametrize
from pinfold.model import ScriptedModel

__tracebackhide__ = True

_WATCHES = {
    watch.__name__: watch
    for watch in (
        faults.malformed_arguments,
        faults.invented_tool,
        faults.secret_in_error,
        stops.runaway,
        routing.tool_context,
        routing.tenant_isolation,
        stops.return_direct,
        stops.cancel_during_tool,
        routing.parallel_calls,
    )
}


class LoopScenario(Case):
    def observe(self, adapter: Adapter, model: ScriptedModel) -> Observation:
        """Play this scenario through the adapter. The observation alone checks nothing."""
        return self._observe(adapter, model, _WATCHES[self.name])


LOOP_SCENARIOS = tuple(LoopScenario(name, stream) for name in _WATCHES for stream in (False, True))


def loop_scenarios(
    *names: str, without: Sequence[str] = (), stream: bool | None = None
) -> Callable[[Test], Test]:
    """Makes one test for each `scenario`: all of them, streaming and not, unless narrowed."""
    return parametrize(LOOP_SCENARIOS, names, without, stream)
