import enum
import itertools
import json
import random
import sys
from html.parser import HTMLParser
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from pinfold.core.errors import BadInput
from pinfold.evals import Case, Outcome, evaluate, load_report
from pinfold.evals.scoring import wilson


def cases(*answers, category="plain", **more):
    """Cases that expect `yes`, and whose input is what `echo` will answer."""
    return [
        Case(f"{category}{n}", category, answer, {"verdict": "yes"}, {"verdict": ["maybe"]}, **more)
        for n, answer in enumerate(answers)
    ]


def echo(case):
    answer = case.input() if callable(case.input) else case.input
    return answer if isinstance(answer, Outcome) else Outcome({"verdict": answer})


def test_one_critical_failure_blocks_whatever_the_aggregate():
    bad = Outcome({"verdict": "yes"}, critical=["cited a retracted source"])
    report = evaluate(cases(*["yes"] * 99, bad), echo, thresholds=0)
    assert report.stages["verdict"].exact == 100
    assert not report
    with pytest.raises(AssertionError, match="CRITICAL plain99: cited a retracted source"):
        report.assert_passed()
    for file in report.files.values():
        text = Path(file).read_text()
        assert text.index("cited a retracted source") < text.rindex("verdict")
    text = Path(report.files["md"]).read_text()
    assert text.index("Critical failures") < text.index("Stages")


@pytest.mark.parametrize("answer", ["no", " No\n", Outcome(None, "a string"), Outcome({}, True)])
def test_a_critical_failure_counts_however_it_is_given(answer):
    dataset = cases("yes", answer, critical={"verdict": ["no"]})
    assert len(evaluate(dataset, echo, thresholds=0).critical) == 1


def test_each_stage_is_counted_by_grade_category_and_label():
    dataset = cases("yes", "yes", "maybe") + cases("no", lambda: 1 / 0, category="negation")
    dataset.append(Case("two", "plain", "yes", {"verdict": "yes", "plan": "search"}))
    report = evaluate(dataset, echo, thresholds={"verdict": 4 / 6, "plan": 0})
    report.assert_passed()
    stage = report.stages["verdict"]
    assert (stage.total, stage.exact, stage.acceptable, stage.wrong, stage.errors) == (
        6,
        3,
        1,
        1,
        1,
    )
    assert {name: one.passed for name, one in stage.categories.items()} == {
        "negation": 0,
        "plain": 4,
    }
    assert stage.confusion == {"yes": {"yes": 3, "maybe": 1, "no": 1, "(crashed)": 1}}
    assert report.stages["plan"].confusion == {"search": {"(no label)": 1}}
    assert not evaluate(dataset, echo, thresholds={"verdict": 0.67, "plan": 0})
    assert not evaluate(dataset, echo, thresholds={"verdict": 0})  # `plan` must then be perfect
    assert [one.id for one in evaluate(dataset, echo, stages=["plan"]).cases] == ["two"]


@pytest.mark.parametrize("crash", [sys.exit, pytest.skip, lambda: object()])
def test_an_eval_in_which_nothing_ran_fails_at_any_threshold(crash):
    assert evaluate(cases(crash), echo, thresholds=0).reasons == ["no case ran to its end"]
    assert "must return an Outcome" in str(evaluate(cases("yes"), lambda case: {"verdict": "yes"}))


def test_labels_are_compared_as_text():
    colour = enum.Enum("colour", {"RED": "red"})
    pairs = [("true", True), ("3", 3.0), ("red", colour.RED), (["a", "b"], {"b", "a"}), (1, True)]
    dataset = [Case(str(n), "x", got, {"verdict": want}) for n, (want, got) in enumerate(pairs)]
    assert [one.status for one in evaluate(dataset, echo).cases] == ["exact"] * 4 + ["wrong"]


def test_the_interval_is_wilsons():
    assert wilson(0, 20) == (0, 0.1611)
    chance = random.Random(1)
    for _ in range(200):  # by definition, the rate is 1.96 standard errors from each end
        total = chance.randrange(2, 60)
        passed = chance.randrange(1, total)
        for end in wilson(passed, total):
            error = (end * (1 - end) / total) ** 0.5
            assert abs(passed / total - end) / error == pytest.approx(1.96, abs=0.03)


def test_repeats_expose_unstable_cases_and_score_the_worst():
    report = evaluate(cases("yes", itertools.cycle(["yes", "no", "yes"]).__next__), echo, repeats=3)
    assert report.unstable == ["plain1"]
    assert (report.stages["verdict"].passed, report.stages["verdict"].total) == (1, 2)
    assert "2 x yes, 1 x no" in Path(report.files["md"]).read_text()


def test_a_report_is_compared_with_the_last_or_a_named_one():
    first = evaluate(cases("yes", "no", "yes", "yes", "yes"), echo)
    second = evaluate(cases("no", "yes", "maybe", Outcome({"verdict": "yes"}, ["leak"])), echo)
    flips = second.comparison
    assert [(one.case, one.stage) for one in flips.regressed] == [
        ("plain0", "verdict"),
        ("plain3", None),
    ]
    assert [one.case for one in flips.fixed + flips.changed] == ["plain1", "plain2"]
    assert flips.removed == ["plain4"]
    third = evaluate(cases("no"), echo, baseline=first.files["json"])
    assert len(third.comparison.regressed) == 1
    assert load_report(second.files["json"]).comparison == flips


def test_the_report_says_what_ran_and_what_it_cost(project, monkeypatch):
    monkeypatch.chdir(project.write({"app.py": ""}).commit().root)
    metered = Outcome({"verdict": "yes"}, input_tokens=100, output_tokens=7)
    report = evaluate(cases(metered, metered, "yes"), echo, model="m1", prompts={"plan": "v2"})
    stored = json.loads(Path(report.files["json"]).read_text())
    assert Path(report.files["json"]).parent == project.root / "evals/reports"
    assert stored["schema"] == "pinfold.eval.v1"
    assert stored["run"]["commit"] == project.git("rev-parse", "HEAD").strip()
    assert (report.run.model, report.run.prompts, report.run.dirty) == ("m1", ["plan@v2"], False)
    assert "200 in, 14 out (reported by 2 of 3" in Path(report.files["md"]).read_text()
    project.write({"app.py": "edited = True"})
    later = evaluate(cases("yes"), echo)
    assert later.run.dirty
    assert later.cost.input_tokens is None


def test_model_output_stays_text_and_secrets_stay_out(monkeypatch):
    monkeypatch.setenv("SOME_API_KEY", "hunter2hunter2")
    nasty = "</pre><img src=x> ![a](http://b) | `c` \\| **d**\n# e \x1b[2J \ud800"
    outcome = Outcome({"verdict": nasty}, [nasty], output=f"{nasty} hunter2hunter2 pg://u:pw0@h")
    report = evaluate(cases(outcome, category="<img>"), echo, name="../<img>")
    assert Path(report.files["html"]).parent == Path("evals/reports").resolve()
    texts = {kind: Path(file).read_text() for kind, file in report.files.items()}
    for page in (texts["html"], MarkdownIt().enable("table").render(texts["md"])):
        parser, tags, words = HTMLParser(), set(), []
        parser.handle_starttag = lambda tag, attributes, tags=tags: tags.add(tag)
        parser.handle_data = words.append
        parser.feed(page)
        assert not tags & {"img", "a", "code"}
        assert nasty.partition("\n")[0] in "".join(words)
    assert not any("hunter2" in text or "pw0" in text for text in texts.values())
    assert "\x1b" not in str(report)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"thresholds": {"verdct": 1}}, "Did you mean `verdict`"),
        ({"thresholds": 90}, "from 0 to 1"),
        ({"thresholds": float("nan")}, "from 0 to 1"),
        ({"treshold": 1}, "Did you mean `thresholds`"),
        ({"repeats": 0}, "from 1 up"),
        ({"timeout": 0}, "above 0"),
        ({"baseline": "pyproject.toml"}, "not an eval report"),
        ({"reports": "pyproject.toml"}, "Cannot write"),
    ],
)
def test_bad_options_are_refused_before_anything_is_paid(options, message):
    with pytest.raises(BadInput, match=message):
        evaluate(cases("yes"), echo, **options)
    with pytest.raises(BadInput, match="no cases"):
        evaluate([], echo)


def test_pytest_shows_the_scores_of_a_passing_eval(lean_pytester):
    lean_pytester.makepyfile(
        test_quality="""
        from pinfold.evals import *
        def test_it(): evaluate([Case("a", "b", 1, {"v": 1})], lambda c: Outcome({"v": 1}))
        """
    )
    lines = ["*= evals =*", "eval quality::it: PASSED", "  v: 1/1 = 100% *"]
    lean_pytester.runpytest().stdout.fnmatch_lines(lines)
