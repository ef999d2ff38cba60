"""Rewrite the table in docs/agents.md from what the installed frameworks do.

python benchmarks/agents_table.py
"""

import re
from importlib.metadata import version
from pathlib import Path

from pinfold.agents import LOOP_SCENARIOS, METERING_SCENARIOS, Rows
from pinfold.agents.adapters.langchain import LangChainAdapter
from pinfold.agents.adapters.openai_agents import OpenAIAgentsAdapter
from pinfold.agents.adapters.pydantic_ai import PydanticAIAdapter
from pinfold.model import ScriptedModel

PAGE = Path(__file__).parent.parent / "docs" / "agents.md"
TABLE = re.compile(r"(?<=<!-- frameworks -->\n).*?(?=<!-- /frameworks -->)", re.DOTALL)
FRAMEWORKS = {
    "openai-agents": OpenAIAgentsAdapter,
    "pydantic-ai-slim": PydanticAIAdapter,
    "langchain": LangChainAdapter,
}


def observe_loop(adapter, model):
    return {scenario: scenario.observe(adapter, model) for scenario in LOOP_SCENARIOS}


def observe_metering(adapter, model):
    meters = [Rows("usage", lambda: adapter.usage)]
    return {scenario: scenario.observe(adapter, model, meters) for scenario in METERING_SCENARIOS}


def observe(adapter):
    with ScriptedModel() as model:
        return observe_loop(adapter, model) | observe_metering(adapter, model)


def cell(observations, name):
    said = {
        scenario.stream: ("**Unsafe.** " if seen.problems else "") + seen.summary
        for scenario, seen in observations.items()
        if scenario.name == name
    }
    if len(set(said.values())) == 1:
        return said[True]
    return f"*Whole:* {said[False]} *Streaming:* {said[True]}"


def table(columns):
    """`columns` maps each framework's package to its observations."""
    titles = [f"{package} {version(package)}" for package in columns]
    titles[-1] += f", langgraph {version('langgraph')}"
    rows = [["Scenario", *titles], ["---"] * (len(titles) + 1)]
    for name in dict.fromkeys(each.name for each in (*LOOP_SCENARIOS, *METERING_SCENARIOS)):
        rows.append([f"`{name}`", *(cell(column, name) for column in columns.values())])
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)


if __name__ == "__main__":
    text = table({package: observe(adapter()) for package, adapter in FRAMEWORKS.items()})
    PAGE.write_text(TABLE.sub(lambda _: text, PAGE.read_text()))
    print(text)
