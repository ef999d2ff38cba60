import difflib
import random
import re
import sys

import pytest

from pinfold.core.diffs import diff


def patched(old, changes):
    """Applies a unified diff, checking its context and its line numbers."""
    source, result, at = old.split("\n"), [], 0
    for line in changes.split("\n")[2:]:
        if header := re.fullmatch(r"@@ -(\d+)(?:,\d+)? \+(\d+)(?:,\d+)? @@", line):
            result += source[at : int(header[1]) - 1]
            at = int(header[1]) - 1
            assert len(result) == int(header[2]) - 1
            continue
        if line[0] != "+":
            assert source[at] == line[1:]
            at += 1
        if line[0] != "-":
            result.append(line[1:])
    return "\n".join(result + source[at:])


def edits(changes):
    return [line for line in changes.split("\n")[2:] if line[0] in "+-"]


def test_equal_texts_have_no_diff():
    assert diff("a\nb", "a\nb") == ""


def test_it_is_a_unified_diff():
    old = [f"line {n}" for n in range(40)]
    new = ["first", *old[:10], "changed", *old[11:17], *old[18:30], *old[31:]]
    expected = difflib.unified_diff(old, new, "golden", "actual", lineterm="")
    assert diff("\n".join(old), "\n".join(new), names=("golden", "actual")) == "\n".join(expected)


@pytest.mark.parametrize("alphabet", [2, 5, 1000])
def test_applying_the_diff_gives_the_actual_text(alphabet):
    rng = random.Random(alphabet)
    for _ in range(200):
        old = [str(rng.randrange(alphabet)) for _ in range(rng.randrange(120))]
        new = list(old)
        for _ in range(rng.choice([1, 3, 40])):
            at = rng.randrange(len(new) + 1)
            moved = rng.sample(old, min(len(old), rng.randrange(4)))
            new[at : at + rng.randrange(4)] = moved + ["new"] * rng.randrange(2)
        old, new = ("\n".join(side).replace("0", "") for side in (old, new))  # empty lines too
        assert patched(old, diff(old, new)) == new


def test_few_changes_among_repeated_lines_stay_few():
    old = ["{", "  0,", "  1", "},"] * 5000
    new = list(old)
    for at in (19001, 9001, 101):
        new[at] = "  7,"
    assert edits(diff("\n".join(old), "\n".join(new))) == ["-  0,", "+  7,"] * 3


def test_a_record_put_among_similar_ones_shifts_no_other():
    def text(ids):
        return "".join(f"{{\n  id: {n}\n  same\n}}\n" for n in ids)

    changes = edits(diff(text(range(500)), text([1000, *range(250), 1001, *range(250, 500)])))
    assert [line[0] for line in changes] == ["+"] * 8


SHAPES = {
    "every other line": lambda n, rng: (range(n), [k if k % 2 else -k - 1 for k in range(n)]),
    "two symbols": lambda n, rng: (rng.choices("ab", k=n), rng.choices("ab", k=n)),
    "reversed": lambda n, rng: (range(n), range(n)[::-1]),
    "shuffled": lambda n, rng: (range(n), rng.sample(range(n), n)),
    "one anchor a round": lambda n, rng: ([x for k in range(n) for x in (k + 1, k)], range(n)),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_work_grows_with_the_size_and_no_faster(shape):
    def lines_run(size):
        old, new = ("\n".join(map(str, side)) for side in SHAPES[shape](size, random.Random(1)))
        count, earlier = 0, sys.gettrace()

        def trace(*_):
            nonlocal count
            count += 1
            return trace

        sys.settrace(trace)
        try:
            changes = diff(old, new)
        finally:
            sys.settrace(earlier)
        assert patched(old, changes) == new
        return count

    assert lines_run(1200) < 9 * lines_run(200)
