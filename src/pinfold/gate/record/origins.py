"""Whose code is this? The answer decides whether what it does is a dependency."""

import os
from _thread import get_ident
from types import CodeType, FrameType

from pinfold.gate import facts
from pinfold.gate.territory import Territory

PROJECT, GENERATED, LIBRARY, STANDARD, RUNNER = range(5)

FROZEN = "<frozen importlib._bootstrap>"
_STANDARD = os.path.dirname(os.__file__) + os.sep
_GATE = os.path.dirname(os.path.dirname(__file__)) + os.sep
_RECORDER = (f"{_GATE}record{os.sep}", f"{_GATE}territory.py")
_PINFOLD = os.path.dirname(_GATE[:-1]) + os.sep
# What these read, they read for themselves.
_RUNNERS = frozenset(
    ("_pytest", "pluggy", "xdist", "execnet", "coverage", "pytest_cov", "hypothesis", "debugpy")
)
# These parts of pytest act for the test that calls them.
_ERRANDS = tuple(f"_pytest/{one}.py" for one in ("_py/path", "legacypath", "pytester", "outcomes"))
_OPTIMIZED = 1  # a flag that the code of modules and class bodies lacks


class Origins:
    def __init__(self, territory: Territory) -> None:
        self._territory = territory
        self.aside: list[int] = []  # threads that are doing a part's own bookkeeping
        self._files: dict[str, tuple[int, str]] = {}
        self._namesakes: dict[str, list[int]] = {}  # by file: their first lines
        self._facts: dict[tuple[str, str], tuple[str, ...]] = {}

    def of(self, filename: str) -> tuple[int, str]:
        """The kind of code, with the project's name for the file or the library's package."""
        try:
            return self._files[filename]
        except KeyError:
            return self._files.setdefault(filename, self._classify(filename))

    def _classify(self, filename: str) -> tuple[int, str]:
        if filename.startswith(_RECORDER):
            return RUNNER, ""
        if filename.startswith("<"):
            return (STANDARD if filename.startswith("<frozen ") else GENERATED), ""
        name = self._territory.name(filename)
        if name is not None:
            return (PROJECT if name.endswith(".py") else GENERATED), name
        _, installed, inside = filename.replace(os.sep, "/").rpartition("-packages/")
        if filename.startswith(_PINFOLD):
            return (RUNNER if filename.startswith(_GATE) else LIBRARY), "pinfold"
        if inside in _ERRANDS or (not installed and filename.startswith(_STANDARD)):
            return STANDARD, ""
        if not installed:
            return GENERATED, ""  # no outline covers it either
        package = inside.partition("/")[0]
        return (RUNNER if package in _RUNNERS else LIBRARY), package

    def adopt(self, filename: str, name: str) -> None:
        """Bytecode that was copied with a tree still carries the old tree's file name."""
        self._files[filename] = PROJECT, name

    def relocate(self, filename: str, installed: str) -> None:
        """A library's file was copied out of `site-packages`, where it was `installed`."""
        self._files[filename] = self.of(f"/site-packages/{installed}")

    def tell_apart(self, namesakes: list[CodeType]) -> None:
        """These are all the functions called `_` at the top of one module."""
        if namesakes:
            lines = sorted(code.co_firstlineno for code in namesakes)
            self._namesakes[namesakes[0].co_filename] = lines

    def _namesake(self, code: CodeType) -> str:
        lines = self._namesakes[code.co_filename]
        rank = sum(line <= code.co_firstlineno for line in lines)
        return facts.namesake(unit_of(code.co_qualname), rank, len(lines))

    def facts_of(self, code: CodeType) -> tuple[str, ...]:
        """What it means that `code` ran."""
        key = code.co_filename, code.co_qualname
        if key[0] in self._namesakes and (key[1] == "_" or key[1].startswith("_.<locals>.<")):
            key = key[0], self._namesake(code)
        try:
            return self._facts[key]
        except KeyError:
            kind, name = self.of(code.co_filename)
        if kind == GENERATED:
            strings = code.co_consts if "getattr" in code.co_names else ()
            spelled = (one for one in strings if type(one) is str and one.isidentifier())
            return *(facts.NAME + one for one in code.co_names), *map(facts.member, spelled)
        found: tuple[str, ...] = ()
        if kind == PROJECT and code.co_flags & _OPTIMIZED:
            found = facts.ran(name, unit_of(key[1])), facts.MODULE + name
        elif kind == PROJECT:
            return found  # a class body may share its name with a function
        return self._facts.setdefault(key, found)

    def mark(self, code: CodeType, fact: str) -> None:
        """From now on, running this library code means `fact`."""
        self._facts[code.co_filename, code.co_qualname] = (fact,)

    def function_at(self, frame: FrameType | None) -> tuple[str, ...]:
        """The fact of the nearest project function on this stack, if there is one."""
        while frame:
            if self.of(frame.f_code.co_filename)[0] == PROJECT:
                return self.facts_of(frame.f_code)[:1]
            frame = frame.f_back
        return ()

    def blame(self, frame: FrameType | None) -> tuple[int, FrameType | None]:
        """The nearest caller outside the standard library, and its kind."""
        if self.aside and get_ident() in self.aside:
            return RUNNER, frame
        while frame:
            kind = self.of(frame.f_code.co_filename)[0]
            if kind != STANDARD:
                return kind, frame
            frame = frame.f_back
        return LIBRARY, None  # a pool's thread, working for a caller that we cannot see


def unit_of(qualname: str) -> str:
    """The function of the outline that holds this code. Lambdas belong to what surrounds them."""
    if "<" not in qualname:
        return qualname
    parts = [part for part in qualname.split(".") if not part.startswith("<generic ")]
    while parts and parts[-1].startswith("<"):
        if "<locals>" not in parts:
            return "<lambda>"
        last = len(parts) - parts[::-1].index("<locals>") - 1
        parts = parts[:last]
    return ".".join(parts) or "<lambda>"
