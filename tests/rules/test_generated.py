import pytest

from pinfold.rules import assert_generated

UPPER = "tr a-z A-Z < spec.txt > out/a.txt"


@pytest.fixture(autouse=True)
def _files(tree):
    tree.write({"spec.txt": "one\ntwo\n", "out/a.txt": b"ONE\r\nTWO\r\n"})


def snapshot(tree):
    return {path: path.stat().st_mtime_ns for path in tree.root.rglob("*")}


def test_a_stale_file_shows_the_diff_and_the_command_and_stays(tree, failure):
    assert_generated("out", UPPER, root=tree.root)
    tree.write({"spec.txt": "one\nthree\n"})
    before = snapshot(tree)
    lines = failure(assert_generated, "out/a.txt", f"{UPPER}; rm spec.txt", inputs="spec.txt")
    assert lines[0] == "out/a.txt:2 is out of date:"
    assert {"-TWO", "+THREE"} < set(lines) and lines[-1] == f"{UPPER}; rm spec.txt"
    assert snapshot(tree) == before


def test_missing_left_over_and_binary_files(tree, failure):
    tree.write({"out/old.txt": "", "out/c.bin": b"\0\r\n"})
    command = rf"{UPPER}; touch out/b.txt; printf '\0\n' > out/c.bin"
    assert failure(assert_generated, "out/*", command)[:3] == [
        "out/b.txt is missing.",
        "out/c.bin is out of date (binary: 3 bytes, now 2).",
        "out/old.txt is no longer generated. Delete it.",
    ]


@pytest.mark.parametrize(
    ("command", "message"),
    [("true", "made no file"), (f"false; {UPPER}", "exited with 1"), ("sleep 300", "ran for over")],
)
def test_a_generator_that_does_not_work_is_no_pass(failure, command, message):
    timeout = 0.2 if "sleep" in command else 60
    assert message in failure(assert_generated, "out", command, timeout=timeout)[0]


def test_an_edit_in_place_starts_from_the_committed_file(tree, failure):
    command = ["sort", "-o", "spec.txt", "spec.txt"]
    assert_generated("spec.txt", command, in_place=True, root=tree.root)
    tree.write({"spec.txt": "b\na\n"})
    assert "out of date" in failure(assert_generated, "spec.txt", command, in_place=True)[0]


def test_an_installed_generator_and_links_write_into_the_copy(tree, failure, monkeypatch):
    generator = "import pathlib; (pathlib.Path(__file__).parents[1] / 'link/a.txt').write_text('x')"
    tree.write({"src/generate.py": generator})
    (tree.root / "link").symlink_to(tree.root / "out")
    monkeypatch.syspath_prepend(tree.root / "src")
    before = snapshot(tree)
    assert "+x" in failure(assert_generated, "out", "python -m generate")
    assert snapshot(tree) == before


def test_a_write_to_the_real_output_is_undone(tree, failure):
    assert "put back" in failure(assert_generated, "out", f"echo x > {tree.root}/out/a.txt")[0]
    assert (tree.root / "out/a.txt").read_bytes() == b"ONE\r\nTWO\r\n"


def test_a_function_can_stand_in_for_the_command(tree, failure):
    assert_generated("out/a.txt", "make docs", render=lambda: "ONE\nTWO\n", root=tree.root)
    lines = failure(assert_generated, "out/a.txt", "make docs", render=lambda: "ONE\nTWO")
    assert (lines[0], lines[-1]) == ("out/a.txt:3 is out of date:", "make docs")
