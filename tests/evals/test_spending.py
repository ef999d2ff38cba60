"""Tokens, money and limits, through real SDKs and the scripted model."""

import threading

import anthropic
import openai
import pytest

from pinfold.core.errors import BadInput
from pinfold.evals import Case, Judge, Outcome, Price, Variant, evaluate
from pinfold.model import Failure, Reply, ScriptedModel, Usage

CASES = [Case(f"c{n}", input={"question": f'"é" q{n}'}, reference="yes") for n in (1, 2, 11, 12)]
PRICES = {"small": Price(1, 10, cache_read=0.5), "big": {"input": 100, "output": 0}}
YES = Reply("yes", usage=Usage(input=1000, output=100, cache_read=400))
PASS = Reply('{"reason": "Right.", "verdict": "pass"}', usage=Usage(input=10, output=1))


def asking(model):
    client = openai.OpenAI(base_url=model.url, api_key="unused", max_retries=0)

    def ask(prompt, name="small"):
        messages = [{"role": "user", "content": prompt}]
        return (
            client.chat.completions.create(model=name, messages=messages).choices[0].message.content
        )

    return ask


def test_the_ledger_gives_each_case_its_calls_and_the_run_its_cost(scripted_model):
    scripted_model.when("Rubric").reply(PASS)
    scripted_model.when().reply(YES)
    ask = asking(scripted_model)
    ask("before the eval")
    claude = anthropic.Anthropic()
    together = threading.Barrier(4, timeout=60)

    def task(case):
        together.wait()
        ask("A prompt that quotes no case.")
        answer = ask(case.input["question"])
        together.wait()
        return Outcome(output=answer, input_tokens=2000)  # must not count twice

    def ask_judge(prompt):
        messages = [{"role": "user", "content": prompt}]
        return claude.messages.create(model="big", max_tokens=9, messages=messages).content[0].text

    scorers = {"right": Judge("It is right.", ask_judge)}
    report = evaluate(CASES, task, scorers=scorers, prices=PRICES, concurrency=4)
    for case, result in zip(CASES, report.cases, strict=True):
        asked, judged = result.attempts[0].calls
        assert (asked.prompt, asked.reply) == (f"user: {case.input['question']}", "yes")
        assert judged.model == "big"
        assert case.input["question"].split()[1] + '"' in judged.prompt
    assert len(report.variants[""].other_calls) == 4
    assert (report.cost.input_tokens, report.cost.output_tokens) == (8040, 804)
    assert report.cost.money == pytest.approx((8 * (600 + 200 + 1000) + 4 * 1000) / 1e6)
    assert report.run.source == "replayed"


def test_each_variant_has_its_own_bill_and_a_missing_price_is_no_zero(scripted_model):
    scripted_model.when().reply(YES)
    ask = asking(scripted_model)
    variants = {"a": lambda case: ask("hi"), "b": lambda case: ask("hi", "unpriced")}
    report = evaluate(CASES, variants, prices=PRICES)
    assert [len(result.attempts[0].calls) for result in report.cases] == [1] * 8
    assert report.variants["a"].cost.money == pytest.approx(4 * 1800 / 1e6)
    assert (report.variants["b"].cost.money, report.cost.money) == (None, None)


def test_a_judge_whose_provider_fails_passes_nothing(scripted_model):
    scripted_model.when().reply(Failure(500))
    scorers = {"right": Judge("It is right.", asking(scripted_model))}
    report = evaluate(CASES, lambda case: "yes", scorers=scorers, check=False)
    assert report.stages["right"].errors == 4


def test_a_spending_limit_stops_cleanly_and_resumes(scripted_model):
    scripted_model.when().reply(YES)
    ask = asking(scripted_model)

    def task(case):
        answer = ask("hi")
        assert case.id != "c1" or len(scripted_model.ledger) > 1, "crashes only the first time"
        return answer

    options = {"prices": PRICES, "spend_limit": 0.005, "thresholds": 0, "check": False}
    stopped = evaluate(CASES, task, **options)
    assert stopped.reasons == [
        "1 attempt(s) were not made: it spent 0.0054, and its limit is 0.005"
    ]
    assert (stopped.passed, stopped.stages["answer"].total) == (False, 3)
    with pytest.raises(BadInput, match="incomplete"):
        stopped.save_baseline("baseline.json")
    resumed = evaluate(CASES, task, resume=True, **options)
    assert (resumed.passed, resumed.run.resumed, len(scripted_model.ledger)) == (True, 3, 4)
    assert (resumed.stages["answer"].errors, resumed.cost.input_tokens) == (1, 4000)


def test_a_limit_that_cannot_be_kept_stops_the_eval():
    cases = [Case(str(n), reference="yes") for n in range(9)]
    options = {"prices": PRICES, "spend_limit": 1, "check": False}
    unpriced = Variant(lambda case: Outcome(output="yes", input_tokens=1), model="other")
    report = evaluate(cases, {"a": unpriced}, **options)
    assert "8 attempt(s) were not made" in str(report)
    assert "`prices` lacks the model `other`" in str(report)
    assert "no tokens were seen" in str(evaluate(cases, lambda case: "yes", **options))


def test_the_cap_on_live_calls_spoils_no_score_and_can_be_resumed(monkeypatch):
    def run(max_calls):
        with ScriptedModel(mode="live", max_calls=max_calls) as model:
            ask = asking(model)

            def task(case):
                try:
                    return ask(case.input["question"])
                except openai.APIError:
                    return "a fallback that hides the error"

            scorers = {"right": Judge("It is right.", ask)}
            report = evaluate(
                CASES, task, scorers=scorers, scripted_model=model, resume=True, check=False
            )
            model.take_problems()
        return report

    with ScriptedModel() as provider:
        provider.when("Rubric").reply(PASS)
        provider.when().reply(YES)
        monkeypatch.setenv("OPENAI_BASE_URL", provider.url)
        monkeypatch.setenv("OPENAI_API_KEY", "not-a-real-key")
        stopped = run(max_calls=5)
        assert "INCOMPLETE: 2 attempt(s) were not made" in str(stopped)
        assert "--model-max-calls" in str(stopped)
        assert (stopped.stages["right"].passed, stopped.stages["right"].total) == (2, 2)
        resumed = run(max_calls=4)
    assert (resumed.passed, resumed.run.resumed, resumed.run.source) == (True, 2, "live")
    assert resumed.cost.input_tokens == provider.ledger.total.input


def test_a_live_call_without_tokens_stops_an_eval_that_has_a_limit(monkeypatch):
    with ScriptedModel() as provider:
        provider.when().reply("yes")
        monkeypatch.setenv("OPENAI_BASE_URL", provider.url)
        monkeypatch.setenv("OPENAI_API_KEY", "not-a-real-key")
        with ScriptedModel(mode="live") as model:
            ask = asking(model)
            options = {"prices": PRICES, "spend_limit": 1, "scripted_model": model, "check": False}
            report = evaluate(CASES, lambda case: ask("hi"), **options)
    assert report.run.not_run == 3
    assert "`small` reported no tokens" in report.run.stopped


def test_the_late_call_of_a_case_that_timed_out_is_not_given_to_the_next(scripted_model):
    scripted_model.when().reply(YES)
    ask = asking(scripted_model)
    ask("The first call is slow, and must not be timed.")
    next_began = threading.Event()
    asked_late = threading.Event()

    def task(case):
        if case.id == "c1":
            next_began.wait()
            ask(case.input["question"])
            asked_late.set()
        next_began.set()
        asked_late.wait()
        return "yes"

    report = evaluate(CASES[:2], task, timeout=0.2, check=False)
    assert asked_late.wait(60)
    assert report.cases[0].attempts[0].timed_out
    assert report.cases[1].attempts[0].calls == []
