"""Steps that would never run, text that would run unfilled, and tags that other plugins know."""

import random

import pytest

from pinfold.features.findings import check_scenarios
from pinfold.features.parsing import Unparsable, parse_feature

REST = "\nScenario: kept\nGiven z\n"
STEPS = "from pinfold.features import step\nstep('{}')(lambda text: None)\n"


def parse(text):
    return parse_feature(f"Feature: A\n{text}", "a.feature")


@pytest.mark.parametrize(
    ("text", "line"),
    [
        ("Senario: a\nGiven x\nThen y", 2),
        ("Backgound:\nGiven x.", 2),
        ("Scenario 1: a\n* x", 2),
        ("Szenario: a\ngiven x", 2),
        ("Test case: a\nThen y", 3),
        ("Some words.\n\nGiven x.\nAnd y.", 4),
        ("Rule: r\nSenario: a\nWhen x", 3),
        ("Scenario: s\nGiven <a>\nExamples:\n|a|\n|1|\nExamples:\nSenario: t\nThen y", 8),
        ("Scenario Outline: o\nGiven <a>\nExamples:\n|a|", 2),
    ],
)
def test_steps_that_no_scenario_would_run_are_an_error_at_their_line(text, line):
    with pytest.raises(Unparsable, match=rf"^a\.feature:{line}: "):
        parse(text + REST)


def test_no_slip_in_a_title_loses_a_step():
    chance = random.Random(23)
    for _ in range(300):
        title = list(chance.choice(["Scenario:", "Background:", "Scenario Outline:", "Example:"]))
        for _ in range(chance.randint(1, 3)):
            title[chance.randrange(len(title))] = chance.choice(["", " ", *"aenrsS"])
        first_step = chance.choice(["Given", "When", "Then"])
        try:
            feature = parse(f"{''.join(title)} a\n{first_step} needle{REST}")
        except Unparsable:
            continue
        assert any(step.text == "needle" for s in feature.scenarios for step in s.steps), title


@pytest.mark.parametrize(
    "prose",
    [
        "When a user leaves, we keep\nthe basket for a week.",
        "Notes:\n* one\n* two\nAnd more to come",
        "Scenarios:\n* paying\n* leaving",
        "As a buyer\nI want a basket\nSo that I can pay once",
    ],
)
def test_a_description_stays_a_description(prose):
    assert len(parse(prose + REST).scenarios) == 1


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ('Scenario Outline: o\nThen "<secert>"\nExamples:\n|secret|\n|1|', 3, "mean `secret`"),
        ("Scenario: o\nThen x\n|<b>|\nExamples:\n|a|\n|1|", 4, "`<b>` is no column"),
        ('Scenario: o\nThen x\n"""\n\n<b c>\n"""\nExamples:\n|a|\n|1|', 6, "`<b c>` is no column"),
        (
            "Scenario: o\nThen <a>\nExamples:\n|a|\n|1|\nExamples:\n|b|\n|2|",
            3,
            "`<a>` is no column",
        ),
        ("Scenario: o\nThen <a>\nExamples:\n|a|a|\n|1|2|", 5, "Two columns"),
        ("Background:\nGiven <a>\nScenario: o\nThen <a>\nExamples:\n|a|\n|1|", 3, "background"),
        ("Scenario Outline: o\nThen <a>", 2, "no example rows"),
    ],
)
def test_what_would_run_unfilled_is_a_finding(text, line, words):
    [finding] = [found for found in check_scenarios([parse(text)]) if found.kind == "unfilled"]
    assert finding.line == line
    assert words in str(finding)


def test_an_unfilled_scenario_fails_though_its_steps_would_pass(suite):
    feature = "Feature: A\nScenario Outline: o\nThen <b>\nExamples:\n|a|\n|1|\n"
    feature += "Scenario Outline: p\nThen x"
    result = suite({"features/a.feature": feature, "features/steps.py": STEPS}).runpytest()
    result.assert_outcomes(failed=2)
    result.stdout.fnmatch_lines(
        ["features/a.feature:3: `<b>` is no*", "features/a.feature:7: `p`*"]
    )


def test_markup_is_no_placeholder_and_a_cell_is_filled_once():
    step = "<a> <n> <p>x</p><br> 1 < 2 > 0 <ann@example.com>"
    [scenario] = parse(f"Scenario Outline: o\nThen {step}\nExamples:\n|a|n|\n|<n>|\\\\1|").scenarios
    assert scenario.steps[0].text == step.replace("<a> <n>", "<n> \\1")
    assert scenario.problems == ()


@pytest.mark.parametrize("tag", ["team:billing", "timeout", "skipif", "parametrize", "decision"])
def test_any_tag_selects_its_scenario_and_does_nothing_else(suite, tag):
    feature = f"Feature: A\n@{tag}\nScenario: tagged\nGiven x\nScenario: plain\nGiven x\n"
    pytester = suite({"features/a.feature": feature, "features/steps.py": STEPS})
    result = pytester.runpytest("-p", "pytest_timeout", "--strict-markers", "-m", tag)
    result.assert_outcomes(passed=1, deselected=1)
