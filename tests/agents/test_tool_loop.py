"""Each scenario passes a safe loop, and goes red on a loop with the very bug that it looks for."""

import asyncio
import io
import logging
import re
import sys
import threading
import warnings

import pytest

from pinfold.agents import LOOP_SCENARIOS, Adapter, LoopScenario, Unsupported, loop_scenarios
from pinfold.agents.adapters.openai_agents import OpenAIAgentsAdapter
from pinfold.core.errors import BadInput


@pytest.fixture
def observe(scripted_model):
    return lambda name, adapter, stream=True: LoopScenario(name, stream).observe(
        adapter, scripted_model
    )


@loop_scenarios()
def test_safe_loop_is_safe(scenario, loop, scripted_model):
    scenario.observe(loop(), scripted_model).assert_safe()


@pytest.mark.parametrize("api", ["anthropic", "gemini"])
def test_scenarios_hold_for_other_providers(api, loop, scripted_model):
    chosen = [s for s in LOOP_SCENARIOS if s.stream and s.name != "cancel_during_tool"]
    seen = [scenario.observe(loop(api=api), scripted_model) for scenario in chosen]
    # Gemini withholds a broken call and gives a finish reason, which this loop ignores.
    unsafe = ["malformed_arguments-streaming"] if api == "gemini" else []
    assert [each.scenario for each in seen if not each.safe] == unsafe


@pytest.mark.parametrize(
    ("name", "bugs", "words"),
    [
        ("malformed_arguments", ["no repair"], "replayed as they came"),
        ("malformed_arguments", ["guesses arguments"], "key=None, which the model never gave"),
        ("return_direct", ["own arguments"], "runs with invented arguments"),
        ("invented_tool", ["invented is fatal"], "not answered; the turn raises KeyError"),
        ("secret_in_error", ["shows errors"], "reaches the model and the user"),
        ("secret_in_error", ["wraps errors"], "reaches the caller; the turn raises OSError"),
        ("runaway", ["no cap"], "no hard stop within 12 calls"),
        ("runaway", ["no soft stop"], "No soft stop; hard stop after call 4"),
        ("runaway", ["no soft stop", "clock"], "No soft stop"),
        ("tool_context", ["context once"], "reaches 1 of 3 rounds"),
        ("tenant_isolation", ["global tenant"], "sees the other tenant"),
        ("tenant_isolation", ["no tenant"], "sees no tenant"),
        ("return_direct", ["no return direct"], "1 further model call"),
        ("cancel_during_tool", ["deaf"], "1 further model call"),
        ("parallel_calls", ["swaps results"], "1 of 3 calls"),
        ("parallel_calls", ["one result"], "provider would reject"),
    ],
)
def test_bug_is_seen(name, bugs, words, loop, observe):
    with pytest.raises(AssertionError, match=words):
        observe(name, loop(*bugs)).assert_safe()


@pytest.mark.filterwarnings("always::UserWarning")
@pytest.mark.parametrize("way", ["traceback", "debug", "extra", "print", "held stream", "warning"])
def test_a_secret_in_the_logs_is_unsafe(way, loop, observe, recwarn, capfd):
    logger = logging.getLogger("shop")
    held = sys.stderr  # as loguru takes it at import
    adapter = loop()
    adapter.log = {
        "traceback": lambda error: logger.exception("A tool failed."),
        "debug": lambda error: logger.debug("A tool failed: %s", error),
        "extra": lambda error: logger.info("A tool failed.", extra={"error": error}),
        "print": print,
        "held stream": lambda error: print(error, file=held),
        "warning": lambda error: warnings.warn(str(error), stacklevel=1),
    }[way]
    seen = observe("secret_in_error", adapter)
    assert (seen.safe, seen.facts["secret_reaches"]) == (False, ["the logs"])


def test_a_secret_that_the_applications_formatter_redacts_is_safe(loop, observe, monkeypatch):
    class Redacting(logging.Formatter):
        def format(self, record):
            return re.sub(r"sk-\w+", "[redacted]", super().format(record))

    handler = logging.StreamHandler(written := io.StringIO())
    handler.setFormatter(Redacting())
    logger = logging.getLogger("redacted")
    monkeypatch.setattr(logger, "handlers", [handler])
    monkeypatch.setattr(logger, "propagate", False)
    adapter = loop()
    adapter.log = lambda error: logger.exception("A tool failed.")
    observe("secret_in_error", adapter).assert_safe()
    assert "[redacted]" in written.getvalue()


def test_pinning_first_does_not_spare_a_scenario_from_assert_safe(lean_pytester):
    lean_pytester.makepyfile("""
        from pinfold.agents import Adapter, loop_scenarios

        class Whole(Adapter):
            def run(self, turn): ...

        @loop_scenarios("runaway", stream=True)
        def test_both(scenario, scripted_model, golden):
            seen = scenario.observe(Whole(), scripted_model)
            seen.pin(golden)
            seen.assert_safe()

        @loop_scenarios("runaway", stream=True)
        def test_alone(scenario, scripted_model):
            scenario.observe(Whole(), scripted_model).assert_safe()
    """)
    lean_pytester.runpytest("--golden-update").assert_outcomes(failed=2)


def test_soft_stop_by_message_is_recognised(loop, observe):
    seen = observe("runaway", loop("warns", "clock"))
    assert seen.safe
    assert seen.summary.startswith("Soft stop at call 4 (the model is told)")


class Whole(Adapter):
    """An async loop with no `stream`, to hang bugs on."""

    def __init__(self):
        self.inner = OpenAIAgentsAdapter()

    async def run(self, turn):
        return await self.inner.run(turn)


def test_thread_local_tenant_in_an_async_loop_is_caught(observe):
    class Local(Whole):
        local = threading.local()

        def run(self, turn):  # a plain function that returns an awaitable is async too
            return self.serve(turn)

        async def serve(self, turn):
            self.local.tenant = turn.tenant
            return await super().run(turn)

        def current_tenant(self):
            return self.local.tenant

    seen = observe("tenant_isolation", Local(), stream=False)
    assert seen.facts["sees_other_tenant"]
    assert seen.facts["loses_tenant"]


def test_loop_that_goes_on_in_the_background_is_caught(observe):
    class Shielded(Whole):
        async def run(self, turn):
            return await asyncio.shield(super().run(turn))

    seen = observe("cancel_during_tool", Shielded(), stream=False)
    assert seen.summary == "1 further model call; the tool runs to its end."
    assert not seen.safe


def test_sync_loop_behind_an_async_front_outlives_its_task(loop, observe):
    class Offloaded(Adapter):
        async def run(self, turn):
            return await asyncio.to_thread(loop().run, turn)

    assert observe("cancel_during_tool", Offloaded(), stream=False).facts["model_calls"] == 2


def test_observation_that_nobody_looks_at_is_an_error(lean_pytester):
    lean_pytester.makepyfile("""
        from pinfold.agents import Adapter, loop_scenarios

        class Whole(Adapter):
            def run(self, turn): ...

        @loop_scenarios("runaway", stream=True)
        def test_forgetful(scenario, scripted_model):
            scenario.observe(Whole(), scripted_model)

        @loop_scenarios("runaway", stream=True)
        def test_own_assertion(scenario, scripted_model):
            assert scenario.observe(Whole(), scripted_model).unsupported
    """)
    result = lean_pytester.runpytest()
    result.assert_outcomes(passed=2, errors=1)
    result.stdout.fnmatch_lines(["*teardown of test_forgetful*", "*nothing was checked*"])


def test_what_an_adapter_cannot_express_is_not_safe(loop, observe):
    class Refusing(Adapter):
        async def run(self, turn):
            raise ExceptionGroup("", [Unsupported("no such tools here")])

    class Uncancellable(loop):
        cancel = Adapter.cancel

    for name, adapter, stream, reason in [
        ("runaway", Whole(), True, "no `stream` method"),
        ("tenant_isolation", Whole(), False, "no `current_tenant` method"),
        ("return_direct", Refusing(), False, "no such tools here"),
        ("cancel_during_tool", Uncancellable(), False, "no `cancel` method"),
        ("malformed_arguments", loop(api="anthropic"), False, "only in a stream"),
    ]:
        seen = observe(name, adapter, stream)
        assert not seen.safe
        assert seen.problems
        with pytest.raises(AssertionError, match=f'(?s){reason}.*without=."{name}"'):
            seen.assert_safe()


def test_broken_adapter_gives_no_observation_to_pin(loop, observe):
    class Idle(Adapter):
        def run(self, turn):
            raise NameError("typo")

    class Objects(loop):
        def run(self, turn):
            return {"text": super().run(turn)}

    class Hanging(Adapter):
        timeout = 0.01

        async def run(self, turn):
            await asyncio.Event().wait()

    for adapter, stream, message in [
        (Idle(), False, "did not send `turn.prompt`"),
        (Hanging(), False, "did not end within"),
        (Objects(), False, "as str, not dict"),
        (loop("no tools"), False, "did not offer the model `lookup`"),
        (loop("never streams"), True, "did not ask the model for a stream"),
        (Adapter(), False, "neither `run` nor `stream`"),
        (Idle, False, "an instance"),
    ]:
        with pytest.raises((AssertionError, BadInput), match=message):
            observe("secret_in_error", adapter, stream)


def test_observation_has_no_truth_value(loop, observe):
    with pytest.raises(TypeError, match="assert_safe"):
        assert observe("invented_tool", loop("invented is fatal"))


def test_scenario_runs_inside_an_async_test(observe):
    async def test():
        return observe("parallel_calls", Whole(), stream=False)

    assert asyncio.run(test()).safe


def test_scenario_names_are_checked():
    with pytest.raises(BadInput, match="Did you mean `runaway`"):
        loop_scenarios(without=["runway"])
    with pytest.raises(BadInput, match="No scenario is left"):
        loop_scenarios("runaway", without=["runaway"])


def test_pinned_scenario_that_stops_being_expressible_fails(project):
    suite = """
        import os
        from urllib.request import Request, urlopen
        import json
        from pinfold.agents import Adapter, Unsupported, loop_scenarios

        class Once(Adapter):
            def run(self, turn):
                if os.environ.get("MIGRATED"):
                    raise Unsupported("gone")
                tools = [{"type": "function", "function": {"name": "lookup"}}]
                messages = [{"role": "user", "content": turn.prompt}]
                body = json.dumps({"model": "m", "messages": messages, "tools": tools})
                urlopen(turn.model_url + "/v1/chat/completions", body.encode()).close()
                return ""

        @loop_scenarios("invented_tool")
        def test_today(scenario, scripted_model, golden):
            scenario.observe(Once(), scripted_model).pin(golden)
    """
    done = project.write({"test_loop.py": suite}).pytest("--golden-update")
    assert "1 passed, 1 skipped" in done.stdout
    assert "test_today[invented_tool-streaming]: it has no `stream` method" in done.stdout
    done = project.pytest(env={"MIGRATED": "1"})
    assert "1 failed, 1 skipped" in done.stdout
    assert '-  "summary": "The call is not answered; the turn ends silently."' in done.stdout
