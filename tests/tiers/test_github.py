"""Fetching, against a stand-in for `gh api --include` that answers from a table."""

import json
import sys
import time
from datetime import date

import pytest

from pinfold.core.errors import Missing
from pinfold.tiers import measure_velocity
from pinfold.tiers.velocity.github import failed_tests

GH = """
import json, os, sys
flags, path = sys.argv[2:-1], sys.argv[-1].removeprefix("repos/{owner}/{repo}/")
if "--allow-escape-sequences" in flags and os.environ.get("OLD_GH"):
    sys.exit("unknown flag: --allow-escape-sequences")
with open("asked", "a+") as file:
    file.seek(0)
    times = file.read().split().count(path)
    print(path, file=file)
answers = json.load(open("answers.json")).get(path, [[404, {}, {"message": "Not Found"}]])
status, headers, body = answers[min(times, len(answers) - 1)]
print(f"HTTP/2.0 {status} Status")
print("".join(f"{name}: {value}\\r\\n" for name, value in {"Server": "x", **headers}.items()), end="\\r\\n")
if "\\x1b" in body and "--allow-escape-sequences" not in flags and not os.environ.get("OLD_GH"):
    sys.exit("the response contains terminal escape sequences")
print(body if isinstance(body, str) else json.dumps(body))
sys.exit(f"gh: {body['message']} (HTTP {status})" if status > 299 else 0)
"""  # noqa: E501
PAGE = "per_page=100&page="
PULLS = f"pulls?state=closed&sort=updated&direction=desc&{PAGE}"
MORE = {"Link": '<https://api.github.invalid/next>; rel="next"'}


def at(day):
    return f"2026-03-{day:02}T00:00:00Z"


def ok(body, headers=None):
    return [[200, headers or {}, body]]


def pull(number, branch, opened, closed, merged=True):
    return {
        "id": 1000 + number,
        "number": number,
        "title": "a change",
        "head": {"ref": branch, "repo": {"id": 1}},
        "base": {"ref": "main", "repo": {"id": 1}},
        "created_at": at(opened),
        "updated_at": at(closed),
        "closed_at": at(closed),
        "merged_at": at(closed) if merged else None,
    }


def commit(sha, *parents, day=3):
    author = {"author": {"date": at(day)}}
    return {"sha": sha, "commit": author, "parents": [{"sha": parent} for parent in parents]}


def run(id, conclusion, attempt=1, event="push", repository=1):
    state = {"conclusion": conclusion, "run_attempt": attempt, "created_at": at(11), "name": "CI"}
    return {"id": id, "event": event, "head_repository": {"id": repository}, **state}


def runs(branch, since, until, page=1):
    span = f"{at(since)}..{at(until)}".replace(":", "%3A")
    return f"actions/runs?branch={branch}&created={span}&{PAGE}{page}"


def listed(*found, total=None):
    return {"total_count": total or len(found), "workflow_runs": found}


ANSWERS = {
    f"{PULLS}1": ok([pull(3, "a&b", 10, 12)], MORE),
    f"{PULLS}2": ok(
        [pull(3, "a&b", 10, 12), pull(2, "a&b", 4, 6, False), pull(1, "z", 1, 1)], MORE
    ),
    f"pulls/3/commits?{PAGE}1": ok([commit("a", "m1"), commit("b", "a", "m2")], MORE),
    f"pulls/3/commits?{PAGE}2": ok([commit("c", "a"), commit("d", "b", "c")]),
    runs("a%26b", 6, 12): ok(
        listed(run(7, "success", 2), run(8, "failure", event="schedule")), MORE
    ),
    runs("a%26b", 6, 12, 2): ok(listed(run(9, "failure", repository=2), run(10, "success"))),
    "actions/runs/7/attempts/1": ok(run(7, "failure")),
    f"actions/runs/7/attempts/1/jobs?{PAGE}1": ok(
        {"jobs": [{"id": 70, "conclusion": "failure"}, {"id": 71, "conclusion": "success"}]}
    ),
    "actions/jobs/70/logs": ok(
        f"{at(11)} \x1b[31mFAILED\x1b[0m t.py::\x1b[1mtest_x\x1b[0m - no\r\n"
    ),
}


@pytest.fixture
def github(project, monkeypatch):
    gate = {"version": 1, "at": at(10), "run": "r", "command": "gate", "branch": "a&b", "ran": []}
    log = json.dumps(gate | {"scope": "targeted", "result": "passed"})
    project.write({"bin/gh": f"#!{sys.executable} -S{GH}", ".pinfold/runs.jsonl": log})
    (project.root / "bin/gh").chmod(0o755)
    monkeypatch.setenv("PATH", str(project.root / "bin"))
    monkeypatch.chdir(project.root)

    def ask(changes=None, **options):
        project.write({"answers.json": json.dumps(ANSWERS | (changes or {})), "asked": ""})
        report = measure_velocity(since=date(2026, 3, 2), **options)
        return report, (project.root / "asked").read_text().split()

    return ask


def figures(report):
    return [
        (one.number, one.ci_runs, one.failed_ci_runs, one.merges_from_main) for one in report.pulls
    ]


@pytest.mark.parametrize("old", ["", "yes"])
def test_pages_reruns_forks_and_logs(github, monkeypatch, old):
    monkeypatch.setenv("OLD_GH", old)
    report, asked = github(save="saved.json")
    assert (figures(report), report.notes) == ([(3, 3, 1, 1)], [])
    assert [miss.test for miss in report.misses] == ["t.py::test_x"]
    assert asked == list(ANSWERS)
    assert github(github="saved.json") == (report, [])


def test_rate_limit_leaves_data_missing_and_the_next_call_carries_on(github):
    spent = {"X-Ratelimit-Remaining": "0", "X-Ratelimit-Reset": str(int(time.time()) + 1800)}
    refusal = [[403, spent, {"message": "API rate limit exceeded"}]]
    report, asked = github({"actions/runs/7/attempts/1": refusal})
    assert figures(report) == [(3, None, None, 1)]
    assert "rate limit was reached; ask again after" in report.notes[0]
    assert asked.count("actions/runs/7/attempts/1") == 1
    assert figures(github()[0]) == [(3, 3, 1, 1)]
    assert github()[1] == [f"{PULLS}1", f"{PULLS}2"]


@pytest.mark.parametrize("refusal", [[429, {"Retry-After": "0"}], [502, {}]])
def test_brief_refusal_is_tried_again(github, refusal):
    path = f"{PULLS}1"
    report, _ = github({path: [[*refusal, {"message": "later"}], *ANSWERS[path]]})
    assert figures(report) == [(3, 3, 1, 1)]


@pytest.mark.parametrize(
    ("changes", "expected", "note"),
    [
        ({runs("a%26b", 6, 12): ok(listed())}, (3, None, None, 1), "expired"),
        ({runs("a%26b", 6, 12): ok(listed(total=1001))}, (3, None, None, 1), "at most 1,000"),
        ({f"pulls/3/commits?{PAGE}2": ok([commit("c")] * 248)}, (3, 3, 1, None), "at most 250"),
        ({"actions/jobs/70/logs": [[410, {}, {"message": "Gone"}]]}, (3, 3, 1, 1), "HTTP 410"),
    ],
)
def test_what_github_does_not_list_is_missing(github, changes, expected, note):
    report, _ = github(changes)
    assert figures(report) == [expected]
    assert note in report.notes[0]


def test_no_github_is_an_error_with_a_way_out(github, monkeypatch):
    with pytest.raises(Missing, match=r"Bad credentials.*gh auth status"):
        github({f"{PULLS}1": [[401, {}, {"message": "Bad credentials"}]]})
    monkeypatch.setenv("PATH", "")
    with pytest.raises(Missing, match=r"gh is not on PATH.*--github FILE"):
        github()


def test_failed_tests_are_read_from_pytests_summary():
    tests = ["t.py::a", "t.py::B::c[x - y]", "t.py::d[a b]", "broken.py", "t.py::e[1 - 2]"]
    log = "FAILED {} - assert [1] - 2\nFAILED {} - [no] - no\nERROR {}\nERROR {} - x\nFAILED {}\n"
    noise = "FAILED   unit  1.0s  1 failed\nERROR app.db - connection lost\nERROR: no.py\n"
    assert failed_tests(log.format(*tests) + noise) == tests
