"""The three real frameworks: the published table is what they do, and they export nothing."""

import runpy
from pathlib import Path

import agents
import pydantic_ai
import pytest
from langchain_core.tracers.langchain import wait_for_all_tracers
from langsmith import Client, tracing_context
from opentelemetry.trace import NoOpTracer, TracerProvider

from pinfold.agents import LoopScenario, MeteringScenario

TABLE = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "agents_table.py"))
FRAMEWORKS = TABLE["FRAMEWORKS"]


def test_published_table_is_what_the_frameworks_do():
    columns = {package: TABLE["observe"](adapter()) for package, adapter in FRAMEWORKS.items()}
    published = TABLE["TABLE"].search(TABLE["PAGE"].read_text())[0]
    assert TABLE["table"](columns) == published, "run: python benchmarks/agents_table.py"
    assert not [seen for column in columns.values() for seen in column.values() if seen.unsupported]

    aborted = columns["openai-agents"][MeteringScenario("cancelled_mid_stream", True)]
    assert aborted.facts["meters"]["usage"][0]["input"] == 0
    assert (
        "ends silently" in columns["langchain"][LoopScenario("malformed_arguments", False)].summary
    )


@pytest.fixture
def play(scripted_model):
    def play(package):
        for stream in (False, True):
            adapter = FRAMEWORKS[package]()
            LoopScenario("return_direct", stream).observe(adapter, scripted_model).assert_safe()

    return play


def test_openai_agents_makes_no_trace(play):
    from agents.tracing.provider import DefaultTraceProvider

    started = []

    class Processor:
        on_trace_start = on_span_start = started.append
        on_trace_end = on_span_end = staticmethod(id)

    provider, before = DefaultTraceProvider(), agents.tracing.get_trace_provider()
    provider.set_processors([Processor()])
    provider.set_disabled(False)
    agents.set_trace_provider(provider)
    try:
        play("openai-agents")
        assert started == []
        with agents.trace("control"):
            assert started
    finally:
        agents.set_trace_provider(before)


def test_langchain_sends_nothing_to_langsmith(play, fake_mcp_server):
    from langchain_core.runnables import RunnableLambda

    collector = fake_mcp_server()  # any server that records its requests
    client = Client(api_url=collector.url, api_key="k", auto_batch_tracing=False, info={})
    with tracing_context(enabled=True, client=client):
        play("langchain")
        wait_for_all_tracers()
        assert collector.requests == []
        RunnableLambda(str).invoke("control")
        assert collector.requests


def test_pydantic_ai_makes_no_span(play):
    spans = []

    class Recording(NoOpTracer, TracerProvider):
        def get_tracer(self, *arguments, **options):
            return self

        def start_span(self, name, *arguments, **options):
            spans.append(name)
            return super().start_span(name)

    settings = pydantic_ai.InstrumentationSettings(tracer_provider=Recording())
    pydantic_ai.Agent.instrument_all(settings)
    try:
        play("pydantic-ai-slim")
        assert spans == []
        pydantic_ai.Agent("test").run_sync("control")
        assert spans
    finally:
        pydantic_ai.Agent.instrument_all(False)
