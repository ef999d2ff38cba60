"""From a survey to settings. Pure. Each test that pytest runs today lands in exactly one tier."""

import ast
import re
import shlex
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Any, NamedTuple

from pinfold.init.survey import Found, Survey


class Kind(NamedTuple):
    proves: str
    words: str  # the folder and marker names that mean it
    heavy: bool = False
    enabled: bool = False  # in the gate, even if the project's -m leaves it out


_KINDS = {
    "live": Kind("the real outside services still agree", "live network external online remote"),
    "independent": Kind("the requirements, written without the code", "independent"),
    "contract": Kind("the promises made to other systems", "contract contracts"),
    "integration": Kind("the parts work together", "integration functional", True, True),
    "e2e": Kind("each workflow from end to end", "e2e end_to_end acceptance", True, True),
    "faults": Kind("injected faults are caught", "faults chaos", True, True),
    "evals": Kind("the quality of the model's answers", "evals eval", True),
    "slow": Kind("what takes too long for every run", "slow performance benchmarks", True),
}
_PAID = ("live", "evals")  # these can cost money, so the gate, the hook and CI leave them out
_LIVE_MARKERS = re.compile(r"(real|live)_\w+|\w+_live|(requires|needs)_(api_key|network|internet)")
_ALWAYS = ("architecture", "conventions", "meta", "metadata")
_TEST_FOLDERS = ("test", "tests", "testing")


class _Tiers:
    """The tiers proposed so far."""

    def __init__(self, own_expression: str, gate_expression: str) -> None:
        self.tables: dict[str, dict[str, Any]] = {}
        self.kinds: dict[str, str] = {}
        self._usual = own_expression, gate_expression  # under pytest, and under the gate

    def add(
        self, name: str, kind: str, paths: list[str], pool: list[Found], *conditions: str
    ) -> None:
        """A tier for the tests of `pool` that meet the conditions, if there are any."""
        selects = _all_of(conditions)
        members = [test for test in pool if _holds(selects, test.markers)]
        if not members:
            return
        while name in self.tables:
            name += "-more"
        as_usual = all(
            _holds(selects, test.markers) == _holds(expression, test.markers)
            for test in pool
            for expression in self._usual
        )
        by_marker = not _holds(selects, ())
        arguments = paths
        if by_marker or not as_usual:
            arguments = [*paths, "-m", selects or "live or not live"]
        known = _KINDS.get(kind, Kind("each piece on its own", ""))
        self.kinds[name] = kind
        self.tables[name] = {
            "pytest": shlex.join(arguments),
            "proves": known.proves,
            "needs": ["postgres"] if any(test.postgres for test in members) else None,
            "heavy": known.heavy or None,
            "gate": False if kind in _PAID else None,
        }

    def of_kind(self, *kinds: str) -> list[str]:
        return [name for name, kind in self.kinds.items() if kind in kinds]


@dataclass
class _Layout:
    """What a project's folders and markers say about its tests."""

    folders: dict[str, str]  # the kind of each folder that becomes a tier
    markers: dict[str, str]  # the kind of each marker that becomes a tier
    paid_folders: list[str]
    paid_markers: list[str]
    eval_files: list[str]  # with evals that can cost money, outside those folders and markers
    tests: list[Found]  # all that are not in `eval_files`
    testpaths: list[str]
    expression: str  # the gate's -m


def propose_settings(found: Survey) -> dict[str, Any]:
    """The tables `tiers`, `profiles` and `gate`."""
    layout = _read_layout(found)
    tiers = _Tiers(found.expression, layout.expression)
    _add_main_tiers(tiers, layout)
    in_eval_files = [test for test in found.tests if test.file in layout.eval_files]
    tiers.add("evals", "evals", layout.eval_files, in_eval_files)
    _add_paid_marker_tiers(tiers, layout)
    for name in tiers.of_kind("faults"):
        tiers.tables[name]["after"] = tiers.of_kind("integration", "e2e")

    always = {
        str(folder) for test in layout.tests for folder in _near_top(test, found.testpaths, _ALWAYS)
    }
    left_out = tiers.of_kind(*_PAID, "slow")
    changed_expression = layout.expression if layout.expression != found.expression else None
    return {
        "gate": {"always": sorted(always), "marker_expression": changed_expression},
        "tiers": tiers.tables,
        "profiles": {"pr": [name for name in tiers.tables if name not in left_out]},
    }


def _read_layout(found: Survey) -> _Layout:
    folders = _tier_folders(found.tests, found.testpaths)
    markers = {marker: kind for marker in _markers(found.tests) if (kind := _marker_kind(marker))}
    paid_folders = [folder for folder, kind in folders.items() if kind in _PAID]
    paid_markers = [marker for marker, kind in markers.items() if kind in _PAID]
    enabled = [marker for marker, kind in markers.items() if _KINDS[kind].enabled]
    eval_files = _stray_eval_files(found.tests, paid_folders, paid_markers)
    return _Layout(
        folders=folders,
        markers=markers,
        paid_folders=paid_folders,
        paid_markers=paid_markers,
        eval_files=eval_files,
        tests=[test for test in found.tests if test.file not in eval_files],
        testpaths=found.testpaths,
        expression=_enabling(found.expression, enabled, paid_markers),
    )


def _add_main_tiers(tiers: _Tiers, layout: _Layout) -> None:
    """`unit`, then a tier for each folder, then one for each marker that costs no money."""
    loose = [test for test in layout.tests if not _within(test.file, layout.folders)]
    free_markers = layout.markers.keys() - layout.paid_markers
    own_tier = [marker for marker in _markers(loose) if marker in free_markers]
    rest = _rest(loose, [*layout.folders, *layout.eval_files], layout.testpaths)
    tiers.add("unit", "unit", rest, loose, layout.expression, *_none_of(own_tier))
    for folder, kind in layout.folders.items():
        pool = [test for test in layout.tests if _within(test.file, [folder])]
        ignored = _ignoring(file for file in layout.eval_files if _within(file, [folder]))
        tiers.add(kind, kind, [folder, *ignored], pool, "" if kind in _PAID else layout.expression)
    for position, marker in enumerate(own_tier):
        taken = _none_of([*own_tier[:position], *layout.paid_markers])
        tiers.add(marker, layout.markers[marker], rest, loose, marker, *taken)


def _add_paid_marker_tiers(tiers: _Tiers, layout: _Layout) -> None:
    pool = [test for test in layout.tests if not _within(test.file, layout.paid_folders)]
    ignored = _ignoring([*layout.paid_folders, *layout.eval_files])
    claimed: list[str] = []
    for kind in _PAID:
        markers = [marker for marker in layout.paid_markers if layout.markers[marker] == kind]
        if markers:
            tiers.add(kind, kind, ignored, pool, " or ".join(markers), *_none_of(claimed))
            claimed += markers


def _stray_eval_files(tests: list[Found], folders: list[str], markers: list[str]) -> list[str]:
    """Files with evals that can cost money, which no folder or marker keeps out of the gate."""
    files = {
        test.file
        for test in tests
        if test.paid_eval and test.markers.isdisjoint(markers) and not _within(test.file, folders)
    }
    return sorted(files)


def _rest(loose: list[Found], taken: list[str], testpaths: list[str]) -> list[str]:
    """pytest's arguments for the tests outside the `taken` folders and files."""
    roots = _roots(loose, taken, testpaths)
    if roots and roots[0].endswith("/unit"):
        return [roots[0], *_ignoring(path for path in taken if _within(path, roots[:1]))]
    return [*roots, *_ignoring(taken)]


def _ignoring(paths: Iterable[str]) -> list[str]:
    return [f"--ignore={path}" for path in paths]


def _word(name: str) -> str:
    return re.sub(r"^tests?_|_tests?$", "", name.lower().replace("-", "_"))


def _kind(name: str) -> str | None:
    return next(
        (kind for kind, known in _KINDS.items() if _word(name) in known.words.split()), None
    )


def _marker_kind(marker: str) -> str | None:
    return "live" if _LIVE_MARKERS.fullmatch(marker) else _kind(marker)


def _markers(tests: Iterable[Found]) -> list[str]:
    return sorted({marker for test in tests for marker in test.markers})


def _near_top(test: Found, testpaths: list[str], words: Collection[str]) -> list[PurePosixPath]:
    """Deeper folders mirror the source: `tests/app/metadata` is no folder of metadata tests."""
    return [
        folder
        for folder in PurePosixPath(test.file).parents
        if _word(folder.name) in words
        and (folder.parent.name in ("", *_TEST_FOLDERS) or str(folder.parent) in testpaths)
    ]


def _tier_folders(tests: list[Found], testpaths: list[str]) -> dict[str, str]:
    # `tests/network` is as likely to mirror a package; taking it out of the gate needs more.
    words = {word for kind in _KINDS.values() for word in kind.words.split()}
    words -= set(_KINDS["live"].words.split()) - {"live"}
    folders = {found[-1] for test in tests if (found := _near_top(test, testpaths, words))}
    return {str(folder): _kind(folder.name) or "" for folder in sorted(folders)}


def _roots(loose: list[Found], folders: Collection[str], testpaths: list[str]) -> list[str]:
    """Paths for the tests outside `folders`; with none, pytest goes by its own settings."""
    for root in ("tests/unit", "test/unit", *(() if testpaths else _TEST_FOLDERS)):
        if all(_within(test.file, [root]) for test in loose):
            return [root]
    # --ignore does not apply to a folder that is itself one of the testpaths.
    if any(_within(path, folders) for path in testpaths):
        return [path for path in testpaths if not _within(path, folders)]
    return []


def _within(file: str, folders: Iterable[str]) -> bool:
    return any(PurePosixPath(file).is_relative_to(folder) for folder in folders)


def _enabling(own: str, enabled: list[str], live: list[str]) -> str:
    """The project's -m, changed to let `enabled` markers in and to keep `live` ones out."""
    barred = [marker for marker in enabled if not _holds(own, {marker})]
    names = list(dict.fromkeys(re.findall(r"\b(?!(?:not|and|or)\b)\w+", own)))
    if not barred:
        let_in = [
            marker
            for marker in live
            if any(_holds(own, {marker, other}) for other in (marker, *names))
        ]
        return _all_of([own, *_none_of(let_in)])
    if not _holds(own, ()) or any(_holds(own, {name}) for name in names):
        return _all_of([" or ".join([own, *barred]), *_none_of(live)])
    still = [name for name in dict.fromkeys([*names, *live]) if name not in barred]
    return _all_of(_none_of(still)) or f"{barred[0]} or not {barred[0]}"


def _none_of(markers: Iterable[str]) -> list[str]:
    return [f"not {marker}" for marker in markers]


def _all_of(conditions: Iterable[str]) -> str:
    given = list(filter(None, conditions))
    if len(given) == 1:
        return given[0]
    terms = [
        [f"({condition})"] if re.search(r" or |\(", condition) else condition.split(" and ")
        for condition in given
    ]
    return " and ".join(dict.fromkeys(term for group in terms for term in group))


def _holds(expression: str, markers: Collection[str]) -> bool:
    def value(node: ast.expr) -> bool:
        match node:
            case ast.BoolOp(ast.And(), values):
                return all(map(value, values))
            case ast.BoolOp(_, values):
                return any(map(value, values))
            case ast.UnaryOp(ast.Not(), operand):
                return not value(operand)
            case ast.Name(name) | ast.Call(ast.Name(name)):
                return name in markers
        return False

    try:
        return not expression or value(ast.parse(expression.strip(), mode="eval").body)
    except SyntaxError:
        return True
