import html
import io
import json
import os
import re
import shutil
import subprocess
import sys
from contextlib import redirect_stdout
from datetime import UTC, datetime
from html.parser import HTMLParser
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from pinfold.evals import Case, Outcome, Score, evaluate, load_report

STORED = Path(__file__).parent / "stored"
NASTY = "</script></pre><img src=x> ![a](http://b) | `c` \\| **d** <!-- {{ 7 }}"


def test_no_report_overwrites_another_when_the_clock_stands_still(monkeypatch):
    class Frozen(datetime):
        @classmethod
        def now(cls, zone):
            return datetime(2030, 1, 1, tzinfo=UTC)

    monkeypatch.setattr("pinfold.evals.evaluation.datetime", Frozen)
    for answer in "ab":
        evaluate([Case("1", input=answer, reference=answer)], lambda case: case.input)
    inputs = {load_report(path).cases[0].input for path in Path("evals/reports").glob("*.json")}
    assert inputs == {"a", "b"}


def test_text_stays_text_and_secrets_stay_out_of_every_file(monkeypatch):
    monkeypatch.setenv("SOME_API_KEY", "hunter2hunter2")
    said = f"{NASTY}\n# e \x1b[2J \ud800 hunter2hunter2 pg://u:pw0@h"
    at_the_cut = "x" * 19_993 + "hunter2hunter2"
    report = evaluate(
        [Case("a", "<img>", said, {"verdict": "hunter2hunter2"}, reference=at_the_cut)],
        {"<img>": lambda case: Outcome({"verdict": said}, [said], output=at_the_cut)},
        scorers={"<a>": lambda case, output: Score(False, said)},
        name="../<img>",
        check=False,
    )
    report.save_baseline("baseline.json")
    assert Path(report.files["html"]).parent == Path("evals/reports").resolve()
    texts = {kind: Path(file).read_text() for kind, file in report.files.items()}
    for page in (texts["html"], MarkdownIt().enable("table").render(texts["md"])):
        tags = set()
        words = []
        parser = HTMLParser()
        parser.handle_starttag = lambda tag, attributes, tags=tags: tags.add(tag)
        parser.handle_data = words.append
        parser.feed(page)
        assert not tags & {"img", "a", "code"}
        assert NASTY in "".join(words)
    for text in (*texts.values(), Path("baseline.json").read_text(), str(report)):
        assert not re.search("hunter2|pw0", text)
    assert "\x1b" not in str(report)


def test_the_summary_can_be_printed_in_any_encoding(monkeypatch):
    monkeypatch.delattr("pinfold.evals.evaluation.print")
    with redirect_stdout(io.TextIOWrapper(io.BytesIO(), "ascii")) as console:
        evaluate([Case("a", input="caf\xe9", reference="yes")], lambda case: "no", check=False)
    console.seek(0)
    assert r"a (caf\xe9): answer is no" in console.read()


def test_the_trend_has_a_point_for_each_complete_report_of_any_format():
    Path("evals/reports").mkdir(parents=True)
    shutil.copy(STORED / "report.v1.json", "evals/reports/stored.20200101T000000000000Z.json")
    Path("evals/reports/stored.20200102T000000000000Z.json").write_text("damaged")
    cases = [Case("a", expected={"verdict": "yes"})]
    evaluate(cases, lambda case: "no", name="stored", check=False)
    evaluate(cases, lambda case: "no", name="stored!", check=False)  # another eval
    page = Path(evaluate(cases, lambda case: "yes", name="stored").files["html"]).read_text()
    assert re.findall(r"<title>[^<]*: (\d/\d) =", page) == ["3/4", "0/1", "1/1"]


# Runs in the page: it works the controls as a reader would, and leaves what it saw in the title.
READER = """<script>
const rows = () => [...document.querySelectorAll("#cases tr.case")];
const seen = {first: rows()[0].cells[0].textContent, drawn: rows().length};
rows()[0].querySelector("button").click();
seen.opened = [...document.querySelectorAll(".opened :is(pre, p)")].map(part => part.textContent);
document.getElementById("more").click();
seen.more = rows().length;
const search = document.getElementById("words");
search.value = "QUESTION 17";
search.dispatchEvent(new Event("input", {bubbles: true}));
seen.found = document.getElementById("count").textContent;
seen.images = document.images.length;
document.title = JSON.stringify(seen);
</script>"""


@pytest.mark.skipif(sys.version_info < (3, 13), reason="the page is the same on every Python")
@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on PATH")
def test_the_page_works_in_a_browser(tmp_path):
    cases = [Case(f"c{n}", input=f"question {n}", reference="Paris") for n in range(250)]
    cases.append(Case("last", input=NASTY, reference="Rome"))
    report = evaluate(
        cases,
        {"a": lambda case: "Paris", "b": lambda case: case.reference},
        scorers={"right": lambda case, output: Score(output == case.reference, NASTY)},
        check=False,
    )
    page = tmp_path / "read.html"
    page.write_text(Path(report.files["html"]).read_text() + READER)
    flags = "--headless --disable-gpu --no-first-run --disable-background-networking --dump-dom"
    flags += " --disable-component-update --disable-sync"
    if os.geteuid() == 0:
        flags += " --no-sandbox"
    command = ["chromium", *flags.split(), f"--user-data-dir={tmp_path}/profile", page.as_uri()]
    shown = subprocess.run(command, capture_output=True, text=True, timeout=120).stdout
    seen = json.loads(html.unescape(re.search("<title>(.*?)</title>", shown)[1]))
    assert seen == {
        "first": "last",
        "drawn": 100,
        "opened": [
            NASTY,
            "Rome",
            "Paris",
            f"right: fail — {NASTY}",
            "Rome",
            f"right: pass — {NASTY}",
        ],
        "more": 200,
        "found": "11 of 251",
        "images": 0,
    }
