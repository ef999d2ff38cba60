"""Two prompts, side by side, scored by a judge. The cassettes hold a real model's answers."""

from functools import partial
from pathlib import Path

import openai
import pytest
from evidence.explain import explain
from evidence.model import NAME

from pinfold.evals import Judge, Variant, at_most, check_judge, evaluate, load_cases

HERE = Path(__file__).parent
RUBRIC = "The output reaches the same conclusion as the reference answer: yes, no, or not known."


@pytest.fixture
def client(scripted_model):
    scripted_model.load("explain@v1", "explain@v2", "judge@v1")
    with openai.OpenAI() as client:
        yield client


@pytest.fixture
def judge(client):
    def ask(prompt):
        schema = {"name": "verdict", "strict": True, "schema": Judge.SCHEMA}
        completion = client.chat.completions.create(
            model=NAME,
            temperature=0,
            max_tokens=200,
            response_format={"type": "json_schema", "json_schema": schema},
            extra_headers={"X-Pinfold-Prompt": "judge@v1"},
            messages=[{"role": "user", "content": prompt}],
        )
        return completion.choices[0].message.content

    return Judge(RUBRIC, ask)


@pytest.fixture
def options(scripted_model):
    model = "recorded replies" if scripted_model.mode == "replay" else NAME
    return {"model": model, "reports": HERE / "reports"}


def test_the_judge_agrees_with_known_verdicts(judge, options):
    cases = load_cases(HERE / "prompts/judged.csv")
    check_judge(judge, cases, name="judge", thresholds=0.75, **options)


def test_two_prompts(client, judge, options):
    def answer(version, case):
        return explain(client, version, **case.input)

    evaluate(
        load_cases(HERE / "prompts/questions.csv", input=["question", "abstract"]),
        {
            "explain@v1": Variant(partial(answer, "explain@v1"), check=False),
            "explain@v2": partial(answer, "explain@v2"),
        },
        name="prompts",
        scorers={"right": judge, "short": at_most(30, lambda case, text: len(text.split()))},
        thresholds={"right": 0.5, "short": 0.75},
        **options,
    )
