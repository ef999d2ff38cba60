import json
from datetime import date
from html.parser import HTMLParser

import msgspec
import pytest

from pinfold.core.errors import BadInput
from pinfold.tiers import velocity_text
from pinfold.tiers.velocity.history import Entry, History, read_history
from pinfold.tiers.velocity.report import build_report

HOSTILE = "</title><script>alert(1)</script>\x1b[2J"


def at(day, hour=0):
    return f"2026-03-{day:02}T{hour:02}:00:00Z"


def pull(number, opened, merged, branch=None, **more):
    times = {"created_at": opened, "merged_at": merged}
    return {
        "number": number,
        "title": "a change",
        "branch": branch or f"b{number}",
        **times,
        **more,
    }


def ci(id, when, conclusion, **more):
    return {"id": id, "created_at": when, "conclusion": conclusion, **more}


def entry(branch, when, scope="targeted", **more):
    usual = {"version": 1, "run": when, "command": "gate", "result": "passed", "ran": []}
    return usual | {"branch": branch, "at": when, "scope": scope, **more}


def report(pulls, log=(), **options):
    history = msgspec.convert({"version": 1, "pulls": pulls}, History)
    return build_report(history, msgspec.convert(log, list[Entry]), **options)


def test_row_joins_ci_with_the_local_log():
    runs = [
        ci(1, at(2, 3), "failure", workflow="tests"),
        ci(1, at(2, 3), "success", workflow="tests", attempt=2),
        ci(2, at(2, 4), "cancelled", workflow="docs"),
        ci(3, at(2, 4), "skipped", workflow="tests"),
    ]
    log = [
        entry("fix", at(1), "full", tier="unit"),
        entry("fix", at(1), "full", tier="integration"),  # the same command
        entry("fix", at(2, 1)),
        entry("fix", at(2, 2)),
        entry("other", at(2, 2)),
        entry("fix", at(8)),  # the name's next use
    ]
    pulls = [
        pull(2, at(9), at(9, 6), "fix"),
        pull(1, at(2), at(3, 12), "fix", runs=runs, merges_from_main=2),
    ]
    first, second = report([*pulls, pull(3, at(2), None)], log).pulls
    assert msgspec.structs.astuple(first)[4:] == (3, 1, 2, 1, 2, 36)
    assert msgspec.structs.astuple(second)[4:] == (None, None, None, 0, 1, 6)
    assert report(pulls, workflows=["docs"]).pulls[0].ci_runs == 1
    assert report(pulls, log, since=date(2026, 3, 5)).pulls == [second]


def test_missing_data_is_left_out_of_weekly_medians():
    found = report(
        [
            pull(1, at(2), at(2, 1), merges_from_main=4),
            pull(2, at(2), at(3)),
            pull(3, at(2), "2026-03-09T01:00:00+02:00", merges_from_main=1),  # still Sunday in UTC
            pull(4, at(2), at(9), "main", base="main"),  # from a fork
        ],
        [entry("main", at(1))],
    )
    first, second = found.weeks
    assert (first.start, first.pulls, first.known["merges_from_main"]) == (date(2026, 3, 2), 3, 2)
    assert (first.median["merges_from_main"], first.median["hours_to_merge"]) == (2.5, 24)
    assert [name for name, value in second.median.items() if value is not None] == [
        "hours_to_merge"
    ]
    assert found.misses is None
    assert "2026-03-09 1 n/a n/a n/a n/a n/a 168" in " ".join(velocity_text(found).split())


@pytest.mark.parametrize(
    ("conclusion", "log", "answer"),
    [
        ("failure", True, "Yes: failed CI runs per pull request rose from 0 to 1; full local runs per pull request fell from 1 to 0; median hours to merge fell from 48 to 2."),  # noqa: E501
        ("success", True, "No: failed CI runs per pull request stayed at 0; full"),
        ("failure", False, "Cannot tell: failed CI runs per pull request rose from 0 to 1; full local runs per pull request are not known before or after;"),  # noqa: E501
    ],
    ids=["yes", "no", "unknown"],
)  # fmt: skip
def test_split_answers_the_question(conclusion, log, answer):
    pulls = [
        pull(1, at(2), at(4), runs=[ci(1, at(2), "success")]),
        pull(2, at(10), at(10, 2), runs=[ci(2, at(10), conclusion)]),
    ]
    entries = [entry("b1", at(1), "full"), entry("b2", at(9))] if log else []
    assert report(pulls, entries, split=date(2026, 3, 10)).split.answer.startswith(answer)


def test_miss_is_a_test_that_the_last_gate_before_the_push_left_out():
    failed = ["a.py::ran", "a.py::left_out", "big.py::any", "a.py"]
    runs = [ci(9, at(2, 5), "failure", failed_tests=failed)]
    pulls = [pull(number, at(2), at(3), runs=runs) for number in (1, 2, 3)]
    log = [
        entry("b1", at(2, 1), "full"),
        entry("b1", at(2, 4), ran=["a.py::ran", "big.py"]),
        entry("b1", at(2, 6), ran=failed),  # after the push
        entry("b2", at(2, 4), "full"),
        entry("b3", at(2, 4), result="incomplete"),
    ]
    found = report(pulls, log)
    assert [(miss.test, miss.pull, miss.ci_run) for miss in found.misses] == [
        ("a.py::left_out", 1, 9)
    ]
    assert found.notes[0].startswith("1 of 3 failed CI runs could not be compared")


def test_command_gives_table_data_and_a_page_in_which_text_stays_text(project):
    def escalated(day, *files):
        causes = [{"file": file, "reason": "settings changed"} for file in files]
        return json.dumps(entry(HOSTILE, at(day), "full", escalations=causes))

    log = [escalated(1, "uv.lock", HOSTILE), '{"torn', '{"version": 2}', escalated(2, "uv.lock")]
    pulls = [pull(1, at(2), at(3), HOSTILE, title=HOSTILE), pull(2, at(2), at(20))]
    project.write(
        {
            ".pinfold/runs.jsonl": "\n".join(log),
            "saved.json": json.dumps({"version": 1, "pulls": pulls, "notes": [HOSTILE]}),
        }
    )
    done = project.pinfold(
        "velocity", "--github=saved.json", "--split=2026-03-10", "--html=page.html", "--json"
    )
    data = json.loads(done.stdout)["data"]
    assert [(row["title"], row["full_runs"]) for row in data["pulls"]] == [
        (HOSTILE, 2),
        ("a change", None),
    ]
    assert [(one["file"], one["runs"]) for one in data["escalations"]] == [
        ("uv.lock", 2),
        (HOSTILE, 1),
    ]
    assert "Lines of the run log that could not be read: 2." in data["notes"]
    assert "Weekly medians" in done.stderr and "\x1b" not in done.stderr

    tags, texts, page = [], [], HTMLParser()
    page.handle_starttag = lambda tag, attributes: tags.extend([tag, *dict(attributes)])
    page.handle_data = texts.append
    page.feed((project.root / "page.html").read_text())
    assert tags.count("svg") == 6
    assert not {"script", "src", "href", "link"} & set(tags)
    assert any(text.startswith("</title><script>") for text in texts)


@pytest.mark.parametrize(
    ("content", "said"),
    [
        ("[]", "Expected `object`, got `array`"),
        ("{", "what `pinfold velocity --save` writes"),
        ("[" * 100_000, "what `pinfold velocity --save` writes"),
        ({"version": 2, "pulls": []}, "version"),
        ([pull(1, at(2), at(3), rnus=[])], r"pulls\[0\]: unknown key `rnus`. Did you mean `runs`"),
        ([pull(1, "2026-03-02T00:00:00", at(3))], "created_at.*timezone"),
        ([pull(1, at(3), at(2))], "merged before it was opened"),
        ([pull(1, at(2), at(3))] * 2, "listed twice"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_bad_saved_file_is_refused_with_the_cause(tmp_path, content, said):
    content = {"version": 1, "pulls": content} if isinstance(content, list) else content
    (tmp_path / "f").write_text(content if isinstance(content, str) else json.dumps(content))
    with pytest.raises(BadInput, match=said):
        read_history(tmp_path / "f")
