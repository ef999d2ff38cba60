import random
from collections import Counter

import pytest

from pinfold.core.errors import BadInput
from pinfold.rules import Finding, assert_ratchet, ratchet

BASELINE = "known.txt"


@pytest.fixture
def update(tree, monkeypatch):
    def run(findings):
        with monkeypatch.context() as patch:
            patch.setattr(ratchet, "updating", [True])
            assert_ratchet(findings, BASELINE, root=tree.root)

    return run


def test_moving_lines_changes_nothing(tree, update):
    update(["a.py:3:1: E1  bad", "a.py:9: redefined from line 3", Finding("b.py", 4, "x\ny")])
    moved = [f"{tree.root}/a.py:30:5: E1 bad", "./a.py:1: redefined from line 30", "b.py(7,1): x y"]
    assert_ratchet(moved, BASELINE, root=tree.root)
    assert_ratchet("\n".join(moved) + "\n\n", BASELINE, root=tree.root)


def test_new_and_fixed_findings_both_fail_with_their_place(update, failure):
    update(["a.py:1: old", "a.py:2: twice", "port:80 is open"])
    now = ["b.py:7: old", "a.py:2: twice", "a.py:5: twice", "port:81 is open"]
    assert failure(assert_ratchet, now, BASELINE, reason="Why.") == [
        "3 findings not in known.txt. Why.",
        "port:81 is open",
        "a.py:2: twice  (2 alike; the baseline has 1)",
        "a.py:5: twice  (2 alike; the baseline has 1)",
        "b.py:7: old",
        "Fixed, but still in the baseline. To drop them, run pytest --ratchet-update",
        "known.txt:2: a.py: old",
        "known.txt:4: port:80 is open",
    ]


def test_updating_only_ever_shrinks(tree, update):
    texts = ["a", "b", "# c", "<<<<<<< d", "é\u2028x", "\udcff", "e\\"]
    for seed in range(40):
        draw = random.Random(seed)
        before, after = (draw.choices(texts, k=draw.randrange(8)) for _ in range(2))
        (tree.root / BASELINE).unlink(missing_ok=True)
        update(before)
        if Counter(after) - Counter(before):
            with pytest.raises(AssertionError, match="never adds"):
                update(after)
        else:
            update(after)
        assert_ratchet((Counter(before) & Counter(after)).elements(), BASELINE, root=tree.root)


def test_a_baseline_as_people_save_it(tree, update, failure):
    tree.write({BASELINE: b"\xef\xbb\xbf  b.py: y \r\n\r\n# until the rewrite\r\na.py: x"})
    assert_ratchet(["a.py:1: x", "b.py:1: y"], BASELINE, root=tree.root)
    update(["a.py:1: x"])
    assert (tree.root / BASELINE).read_text() == "\n# until the rewrite\na.py: x"
    for text, message in (("# pinfold ratchet v2", "newer"), ("<<<<<<< HEAD", "merge conflict")):
        tree.write({BASELINE: text})
        assert message in failure(assert_ratchet, [], BASELINE, error=BadInput)[0]


def test_the_flag_starts_a_missing_baseline_but_not_in_ci(lean_pytester, monkeypatch):
    lean_pytester.makepyprojecttoml("")
    lean_pytester.makepyfile("""
        from pinfold.rules import assert_ratchet
        def test_it():
            assert_ratchet(["a.py:1: x"], "known.txt")
    """)
    with monkeypatch.context() as patch:
        patch.setenv("CI", "1")
        assert lean_pytester.runpytest("--ratchet-update").ret == pytest.ExitCode.USAGE_ERROR
    lean_pytester.runpytest().stdout.fnmatch_lines(["*known.txt does not exist*--ratchet-update"])
    lean_pytester.runpytest("--ratchet-update").assert_outcomes(passed=1)
    lean_pytester.runpytest().assert_outcomes(passed=1)
    (lean_pytester.path / "known.txt").write_text("a.py: x\nb.py: fixed\n")
    lean_pytester.runpytest().assert_outcomes(failed=1)


def test_a_project_may_have_an_option_of_the_same_name(lean_pytester):
    lean_pytester.makeconftest("def pytest_addoption(parser): parser.addoption('--ratchet-update')")
    lean_pytester.makepyfile("def test_it(request): assert request.config.option.ratchet_update")
    lean_pytester.runpytest("--ratchet-update=x").assert_outcomes(passed=1)
