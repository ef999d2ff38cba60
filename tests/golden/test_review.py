import json
import shutil

import pytest
from click.testing import CliRunner

from pinfold.cli.review import command
from pinfold.core.errors import BadInput

TESTS = """
    def test_a(golden): golden.text("a", "new a")
    def test_b(golden): golden.text("b", "new b \\x1b[2J")
    def test_c(golden): golden.text("c", "new c")
"""


@pytest.fixture
def failed(suite):
    suite.write({"test_it.py": TESTS, "golden/a.txt": b"old a\n", "golden/b.txt": b"old b\n"})
    suite.run().assert_outcomes(failed=3)
    return suite


def review(*arguments, typed=""):
    done = CliRunner().invoke(
        command, arguments, input=typed, standalone_mode=False, catch_exceptions=False, color=True
    )
    return done.return_value, done.output


def pending():
    return [entry["path"] for entry in review()[0]["pending"]]


def test_accept_reject_and_skip(failed):
    _, output = review(typed="a\nwhat\nr\ns\n")
    assert "-old a" in output and "+new a" in output and "\x1b[2J" not in output
    assert failed.goldens() == {"a.txt": b"new a\n", "b.txt": b"old b\n"}
    assert pending() == ["golden/c.txt"]
    failed.run().assert_outcomes(passed=1, failed=2)


def test_the_end_of_input_accepts_nothing(failed):
    review(typed="")
    assert pending() == ["golden/a.txt", "golden/b.txt", "golden/c.txt"]


def test_flags_answer_for_the_paths_given(failed):
    review("--accept", "golden/c.txt")
    assert failed.goldens()["c.txt"] == b"new c\n"
    assert review("--reject", "golden")[0]["rejected"] == ["golden/a.txt", "golden/b.txt"]
    assert failed.goldens()["a.txt"] == b"old a\n"


def test_a_diff_goes_when_its_test_passes_or_its_golden_is_edited(failed):
    failed.write({"test_it.py": TESTS.replace("new a", "old a"), "golden/b.txt": b"by hand\n"})
    failed.run("-k", "test_a").assert_outcomes(passed=1)
    assert review()[0]["stale"] == ["golden/c.txt"]
    failed.write({"test_it.py": TESTS})
    assert pending() == ["golden/c.txt"]


def test_an_unused_golden_is_deleted_only_when_asked(failed):
    failed.write({"golden/d.txt": b"", "golden/e.txt": b"", "golden/f.txt": b""})
    failed.run("--golden-update")
    review("--accept")
    assert len(failed.goldens()) == 6
    review(typed="d\nk\n")
    assert review("--delete-unused")[0]["deleted"] == ["golden/f.txt"]
    assert set(failed.goldens()) == {"a.txt", "b.txt", "c.txt", "e.txt"}


def test_json_lists_them_per_worktree_from_any_folder(project, make_project):
    project.write({"tests/test_it.py": TESTS, "tests/golden/a.txt": "old a\n"}).commit()
    assert project.pytest("-k", "test_a").returncode == 1
    assert project.git("status", "--porcelain") == ""
    assert project.json("review", cwd="tests", input="a\n")["data"]["pending"] == [
        {
            "path": "tests/golden/a.txt",
            "status": "changed",
            "test": "tests/test_it.py::test_a",
            "diff": "--- golden\n+++ actual\n@@ -1 +1 @@\n-old a\n+new a",
        }
    ]
    other = make_project("other")
    shutil.rmtree(other.root)
    project.git("worktree", "add", "-q", other.root)
    assert other.json("review")["data"]["pending"] == []
    assert project.json("review", "nowhere")["error"]["exit_code"] == 2


def test_a_diff_from_other_code_is_never_accepted(project, monkeypatch):
    test = "def test_it(golden): golden.text('v', open('version.csv').read())"
    project.write({"test_it.py": test, "version.csv": "1\n", "golden/v.txt": "1\n"}).commit()
    project.git("switch", "-qc", "experiment")
    assert project.write({"version.csv": "999\n"}).pytest().returncode == 1
    project.commit().git("switch", "-q", "main")
    monkeypatch.chdir(project.root)
    monkeypatch.delenv("CI", raising=False)
    assert review("--accept")[0]["stale"] == ["golden/v.txt"]
    assert review(typed="a\n")[0]["accepted"] == []
    assert (project.root / "golden/v.txt").read_text() == "1\n"

    project.git("switch", "-q", "experiment")  # the same content, though committed since
    project.write({"helper.py": ""})
    assert review("--accept")[0]["stale"] == ["golden/v.txt"]
    (project.root / "helper.py").rename(project.root / "run.log")
    assert review("--accept")[0]["accepted"] == ["golden/v.txt"]


def test_a_diff_that_the_first_version_left_opens_as_stale(failed):
    for path in failed.path.glob(".pinfold/pending-goldens/*.json"):
        entry = json.loads(path.read_text())
        del entry["sources"]
        path.write_text(json.dumps(entry | {"version": 1}))
    assert len(review("--accept")[0]["stale"]) == 3
    assert len(review("--reject")[0]["rejected"]) == 3


@pytest.mark.parametrize(
    ("flags", "typed"), [(["--accept"], ""), (["--delete-unused"], ""), ([], "a\n")]
)
def test_nothing_is_accepted_in_ci(failed, monkeypatch, flags, typed):
    monkeypatch.setenv("CI", "true")
    with pytest.raises(BadInput, match="refused because CI is set"):
        review(*flags, typed=typed)
    assert failed.goldens()["a.txt"] == b"old a\n"


@pytest.mark.parametrize("value", ["false", "0", "False", ""])
def test_ci_that_is_switched_off_is_no_ci(failed, monkeypatch, value):
    monkeypatch.setenv("CI", value)
    assert review("--accept", "golden/a.txt")[0]["accepted"] == ["golden/a.txt"]
    failed.run("--golden-update", "--ratchet-update").assert_outcomes(passed=3)
