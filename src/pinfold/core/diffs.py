"""Show how two texts differ, in time that grows with their length and no faster.

Lines that occur once on each side anchor the comparison (patience diff). Between anchors, Myers'
algorithm finds the shortest edit, a bounded number of edits at a time. So the diff is always
right, and only for long stretches of repeated lines may it be longer than the shortest one.

difflib is too slow on the repetitive text that goldens hold. For 8,000 lines of JSON with one
field changed in each record, it takes 1 s where this takes 15 ms.
"""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Sequence

import msgspec

_CONTEXT = 3
_MARGIN = _CONTEXT + 2  # lines kept on either side of the first and last differing character
_ANCHOR_ROUNDS = 4
_EDITS_AT_ONCE = 24

_Match = tuple[int, int, int]  # where in the old lines, where in the new, and how many
_Change = tuple[int, int, int, int]  # old[a:b] became new[c:d]


class _Path(msgspec.Struct, gc=False):
    """A series of edits and matches that leads to line `x` of the old text and `y` of the new."""

    x: int
    y: int
    match: _Match | None  # the equal stretch with which it ends
    earlier: "_Path | None"


def diff(
    expected: str | None, actual: str, *, names: tuple[str, str] = ("expected", "actual")
) -> str:
    """A unified line diff: `-` is expected and `+` is actual. None has no lines at all."""
    if expected == actual:
        return ""
    if expected is None:
        skipped = 0
        old: list[str] = []
        new = actual.split("\n")
    else:
        skipped, old, new = _middle(expected, actual)
    lines = [f"--- {names[0]}", f"+++ {names[1]}"]
    for hunk in _hunks(old, new):
        before = min(_CONTEXT, hunk[0][0])
        after = min(_CONTEXT, len(old) - hunk[-1][1])
        at, end = hunk[0][0] - before, hunk[-1][1] + after
        was = _span(skipped + at, skipped + end)
        lines.append(
            f"@@ -{was} +{_span(skipped + hunk[0][2] - before, skipped + hunk[-1][3] + after)} @@"
        )
        for a, b, c, d in hunk:
            lines += [" " + line for line in old[at:a]]
            lines += ["-" + line for line in old[a:b]]
            lines += ["+" + line for line in new[c:d]]
            at = b
        lines += [" " + line for line in old[at:end]]
    return "\n".join(lines)


def _middle(expected: str, actual: str) -> tuple[int, list[str], list[str]]:
    """Splits only the lines that can show in the diff. Also says how many come before them."""
    start = _shared(expected, actual, 0, 0)
    end = len(expected) - _shared(expected[start:][::-1], actual[start:][::-1], 0, 0) - 1
    for _ in range(_MARGIN):
        start = max(0, expected.rfind("\n", 0, start))
        end = found if (found := expected.find("\n", end + 1)) >= 0 else len(expected)
    start += start > 0
    old, new = expected[start:end], actual[start : len(actual) - len(expected) + end]
    return expected.count("\n", 0, start), old.split("\n"), new.split("\n")


def _span(start: int, end: int) -> str:
    return str(end) if end - start == 1 else f"{start + (end > start)},{end - start}"


def _hunks(old: list[str], new: list[str]) -> list[list[_Change]]:
    hunks: list[list[_Change]] = []
    i = j = 0
    matches = [match for match in _matches(old, new, 0, 0, _ANCHOR_ROUNDS) if match[2]]
    for a, c, size in [*matches, (len(old), len(new), 0)]:
        if a > i or c > j:
            if not hunks or i - hunks[-1][-1][1] > 2 * _CONTEXT:
                hunks.append([])
            hunks[-1].append((i, a, j, c))
        i, j = a + size, c + size
    return hunks


def _matches(old: list[str], new: list[str], i: int, j: int, rounds: int) -> Iterator[_Match]:
    """The equal stretches, in order, of two slices that start at lines `i` and `j`."""
    tail = _shared(old[::-1], new[::-1], 0, 0)
    tail = min(tail, min(len(old), len(new)) - _shared(old, new, 0, 0))
    old, new = old[: len(old) - tail], new[: len(new) - tail]
    last = i + len(old), j + len(new), tail
    # A line that the other side lacks is surely an edit, and most diffs consist of such lines.
    in_old, in_new = set(old), set(new)
    x = y = 0
    while True:
        size = _shared(old, new, x, y)
        yield i + x, j + y, size
        x, y = stuck = x + size, y + size
        while x < len(old) and old[x] not in in_new:
            x += 1
        while y < len(new) and new[y] not in in_old:
            y += 1
        if (x, y) == stuck:
            break
    if x < len(old) and y < len(new):
        yield from _searched(old[x:], new[y:], i + x, j + y, rounds)
    yield last


def _searched(old: list[str], new: list[str], i: int, j: int, rounds: int) -> Iterator[_Match]:
    anchors = _anchors(old, new) if rounds else []
    if not anchors:
        yield from ((i + a, j + c, size) for a, c, size in _shortest_edits(old, new))
        return
    x = y = 0
    for a, c in anchors:
        if a < x or c < y:  # inside the stretch that the last anchor began
            continue
        if a > x and c > y:
            yield from _matches(old[x:a], new[y:c], i + x, j + y, rounds - 1)
        size = _shared(old, new, a, c)
        yield i + a, j + c, size
        x, y = a + size, c + size
    yield from _matches(old[x:], new[y:], i + x, j + y, rounds - 1)


def _shared(old: Sequence[str], new: Sequence[str], i: int, j: int) -> int:
    """How many items are equal from `i` and `j` on. Compares slices, which is quick."""
    most = min(len(old) - i, len(new) - j)
    count, step = 0, 1
    while step and count < most:
        end = min(count + step, most)
        if old[i + count : i + end] == new[j + count : j + end]:
            count, step = end, step * 2
        else:
            most, step = end - 1, (end - count) // 2
    return count


def _anchors(old: list[str], new: list[str]) -> list[tuple[int, int]]:
    """The longest series of lines that occur once on each side, in the same order on both."""
    in_old, in_new = Counter(old), Counter(new)
    where = {line: at for at, line in enumerate(new) if in_new[line] == 1}
    pairs = [
        (at, where[line]) for at, line in enumerate(old) if line in where and in_old[line] == 1
    ]
    ends: list[int] = []  # for each length, the lowest place in `new` at which a series ends
    lengths = []
    for _, at in pairs:
        length = len(ends) if not ends or at > ends[-1] else bisect_left(ends, at)
        ends[length : length + 1] = [at]
        lengths.append(length)
    series = []
    wanted = len(ends) - 1
    for pair, length in zip(reversed(pairs), reversed(lengths), strict=True):
        if length == wanted:
            series.append(pair)
            wanted -= 1
    return series[::-1]


def _shortest_edits(old: list[str], new: list[str]) -> Iterator[_Match]:
    x = y = 0
    while x < len(old) and y < len(new):
        size = _shared(old, new, x, y)
        yield x, y, size
        best = _furthest_path(old, new, _Path(x + size, y + size, None, None))
        x, y = best.x, best.y
        matches = []
        path: _Path | None = best
        while path:
            if path.match:
                matches.append(path.match)
            path = path.earlier
        yield from reversed(matches)


def _furthest_path(old: list[str], new: list[str], start: _Path) -> _Path:
    """How far `_EDITS_AT_ONCE` edits can get from `start`."""
    paths = [start]
    for _ in range(_EDITS_AT_ONCE):
        if any(path.x == len(old) and path.y == len(new) for path in paths):
            break
        paths = _after_one_edit(old, new, paths)
    # Of the paths that got furthest, the one that leaves both sides equally much to do.
    slack = len(old) - len(new)
    return max(paths, key=lambda path: (path.x + path.y, -abs(path.x - path.y - slack)))


def _after_one_edit(old: list[str], new: list[str], paths: list[_Path]) -> list[_Path]:
    """Delete or insert a line, then follow equal lines. Keeps the best path on each diagonal."""
    furthest: dict[int, tuple[int, _Path]] = {}  # by diagonal: the new `x`, and from where
    for path in paths:
        for x, y in ((path.x + 1, path.y), (path.x, path.y + 1)):
            if x <= len(old) and y <= len(new) and x > furthest.get(x - y, (-1,))[0]:
                furthest[x - y] = x, path
    moved = []
    for diagonal, (x, earlier) in furthest.items():
        y = x - diagonal
        if x < len(old) and y < len(new) and old[x] == new[y]:
            size = _shared(old, new, x, y)
            moved.append(_Path(x + size, y + size, (x, y, size), earlier))
        else:
            moved.append(_Path(x, y, None, earlier))
    return moved
