"""Scripted replies test the pipeline. With `--model-mode=live`, the same cases test a model."""

from pathlib import Path

import openai
from evidence.model import NAME, Model

from pinfold.evals import Outcome, evaluate, load_cases

HERE = Path(__file__).parent


def options(scripted_model):
    model = "scripted replies" if scripted_model.mode == "replay" else NAME
    return {"model": model, "reports": HERE / "reports", "concurrency": 4, "timeout": 120}


def test_pipeline(api, scripted_model):
    def task(case):
        question = api.ask(case.input["question"], case.input["doi"])
        if question["status"] == "failed":
            raise RuntimeError(question["error"])
        claim = next(iter(question["claims"]), {})
        verified = any(found["verified"] for found in question["claims"])
        stages = {
            "plan": "{endpoint} in {species}".format(**question["plan"])
            if question["plan"]
            else "none",
            "extraction": "rejected" if claim.get("objections") else claim.get("kind", "none"),
            "verdict": claim.get("verdict") or "none",
        }
        unfounded = verified and case.expected["verdict"] != "supported"
        return Outcome(
            stages,
            critical=["verified a claim that the source does not support"] if unfounded else [],
            output=claim.get("quote"),
        )

    evaluate(
        load_cases(HERE / "cases"),
        task,
        name="pipeline",
        thresholds={"plan": 0.8, "extraction": 0.8, "verdict": 0.8},
        prompts=api.http.get("/about").json()["prompts"],
        **options(scripted_model),
    )


def test_verifier_alone(scripted_model):
    scripted_model.load("verify@v1")
    with openai.OpenAI() as client:
        evaluate(
            load_cases(HERE / "focused/verdicts.csv"),
            lambda case: Outcome({"verdict": Model(client).verify(**case.input)}),
            name="verifier",
            prompts=["verify@v1"],
            repeats=2,
            **options(scripted_model),
        )
