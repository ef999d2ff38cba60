import json

import pytest

from pinfold.core.errors import PinfoldError
from pinfold.features.drift import Call, Played, compare
from pinfold.features.drift_report import conclude
from pinfold.model import Failure, ScriptedModel

STEPS = """
import json, os, urllib.request
from pinfold.features import given, then

@then("the model says yes to {word}")
def _(case, scripted_model):
    scripted_model.load("ask@v1")
    scripted_model.when("case-ruled").reply("yes")
    body = json.dumps({"model": "m", "messages": [{"role": "user", "content": case}]}).encode()
    headers = {"content-type": "application/json", "authorization": "Bearer dummy"}
    request = urllib.request.Request(f"{scripted_model.url}/v1/chat/completions", body, headers)
    with urllib.request.urlopen(request) as response:
        assert json.load(response)["choices"][0]["message"]["content"] == "yes"
"""
# The recorded reply and the live one, by the verdict that they should get.
CASES = {
    "steady": ("yes", "yes"),
    "drift": ("yes", "[b]no[/b]\x1b[2J"),
    "failing_in_both": ("no", "no"),
    "replay_only": ("no", "yes"),
    "outage": ("yes", Failure.overloaded()),
}


def test_drift_is_told_apart_from_other_failures(project):
    scenarios = {name: f"case-{name}" for name in CASES} | {"no_model": "case-ruled"}
    feature = "".join(
        f"Scenario: {n}\nThen the model says yes to {c}\n" for n, c in scenarios.items()
    )
    project.write(
        {
            "pyproject.toml": '[tool.pytest.ini_options]\naddopts = "-x"\n[tool.pinfold.features]',
            "features/a.feature": f"Feature: A\n{feature}@skip\nScenario: not_run\nGiven nothing",
            "features/steps.py": STEPS,
        }
    )
    with ScriptedModel() as provider:
        for name, (recorded, live) in CASES.items():
            cassette = json.dumps({"calls": [{"reply": recorded}]})
            project.write({f"cassettes/ask@v1/case-{name}.json": cassette})
            provider.when(f"case-{name}").once(live)
        done = project.pinfold("features", "drift", "--json", env=provider.env)
    answer = json.loads(done.stdout)
    assert (done.returncode, answer["error"]["code"]) == (1, "drift")
    found = {one["test"].partition("::")[2]: one for one in answer["data"]["scenarios"]}
    assert {name: one["verdict"] for name, one in found.items()} == {
        name: name for name in [*scenarios, "not_run"]
    }
    [replies] = found["drift"]["replies"]
    assert (replies["recorded"], replies["live"]) == CASES["drift"]
    assert "features/a.feature:4: drift" in done.stderr
    assert any("yes" in line and "│ [b]no[/b]" in line for line in done.stderr.splitlines())
    assert "\x1b" not in done.stderr


def played(outcome, *lost, live=True):
    return Played("t", "a:1", outcome, "", [Call("same", "", "", live, one) for one in lost])


@pytest.mark.parametrize(
    ("live", "verdict", "exit_code"),
    [
        (played("passed", False), "steady", 0),
        (played("passed", True, False), "steady", 0),
        (played("failed", True, False), "drift", 1),  # the retry was answered
        (played("failed", False, True), "outage", 75),
        (played("passed", True), "outage", 75),  # the application swallowed the error
        (played("failed"), "unrelated", 1),
        (played("passed", False, live=False), "no_model", 1),  # so nothing was compared
        (None, "not_run", 1),
    ],
)
def test_only_a_live_answer_can_clear_a_scenario(live, verdict, exit_code):
    compared = compare(played("passed", False, live=False), live)
    assert compared.verdict == verdict
    if exit_code:
        with pytest.raises(PinfoldError) as raised:
            conclude([compared])
        assert raised.value.exit_code == exit_code
    else:
        assert conclude([compared])["counts"] == {"steady": 1}
