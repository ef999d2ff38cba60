"""How a turn ended, in the words that all scenarios share."""

from pinfold.agents.driver import TurnRun
from pinfold.agents.stage import ANSWER, Stage


def ending(run: TurnRun) -> str:
    if run.error is not None:
        return f"raises {type(run.error).__name__}"
    if ANSWER in run.text:
        return "ends with the model's answer"
    return "ends with a message of its own" if run.text.strip() else "ends silently"


def answered(run: TurnRun) -> bool:
    return run.error is None and ANSWER in run.text


def counts(stage: Stage) -> dict[str, int]:
    return {"model_calls": len(stage.requests), "tool_runs": len(stage.tool_runs)}
