import pytest
from agents import tracing
from agents.tracing.provider import DefaultTraceProvider
from agents.tracing.traces import NoOpTrace

from pinfold.model.environment import Redirect


@pytest.fixture
def traced_before(monkeypatch):
    """A provider that exports nothing, and has already read that tracing is on."""
    monkeypatch.delenv("OPENAI_AGENTS_DISABLE_TRACING", raising=False)
    before = tracing.get_trace_provider()
    tracing.set_trace_provider(DefaultTraceProvider())
    assert not isinstance(tracing.trace("earlier"), NoOpTrace)
    yield
    tracing.set_trace_provider(before)


def test_openai_agents_stops_tracing_even_after_an_earlier_trace(traced_before):
    redirect = Redirect()
    redirect.point("http://127.0.0.1:1")
    try:
        assert isinstance(tracing.trace("later"), NoOpTrace)
    finally:
        redirect.restore()
