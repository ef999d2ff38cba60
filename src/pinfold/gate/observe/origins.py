"""Whose code is this? The answer decides whether what it does is a dependency."""

import os
import sys
from _thread import get_ident
from enum import Enum
from opcode import opmap
from types import CodeType, FrameType

from pinfold.gate import frameworks, model
from pinfold.gate.model import LAMBDA, TOP_LEVEL, Cell, Kind
from pinfold.gate.purity import is_pure
from pinfold.gate.territory import Territory


class Origin(Enum):
    PROJECT = "the project's own source"
    GENERATED = "code without a source file, such as a template's"
    LIBRARY = "an installed package"
    STANDARD = "the standard library"
    RUNNER = "pytest and its like: what these read, they read for themselves"


PROJECT = Origin.PROJECT
GENERATED = Origin.GENERATED
LIBRARY = Origin.LIBRARY
STANDARD = Origin.STANDARD
RUNNER = Origin.RUNNER

# As `id`, which raises an audit event and so costs several times as much.
identity = object.__hash__

FROZEN = "<frozen importlib._bootstrap>"
_STANDARD = os.path.dirname(os.__file__) + os.sep
_GATE = os.path.dirname(os.path.dirname(__file__)) + os.sep
_RECORDER = (f"{_GATE}observe{os.sep}", f"{_GATE}territory.py", f"{_GATE}model.py")
_PINFOLD = os.path.dirname(_GATE[:-1]) + os.sep
_RUNNERS = frozenset(
    ("_pytest", "pluggy", "xdist", "execnet", "coverage", "pytest_cov", "hypothesis", "debugpy")
)
# These parts of pytest act for the test that calls them.
_ERRANDS = tuple(f"_pytest/{one}.py" for one in ("_py/path", "legacypath", "pytester", "outcomes"))
_ATTRIBUTE_SHIFT = 1 if sys.version_info >= (3, 12) else 0  # the lowest bit became a flag
_OPTIMIZED = 1  # a flag that the code of modules and class bodies lacks
# Library code that mentions one of these looks at more of an object than running it shows.
REFLECTIVE = frozenset(("__doc__", "__annotations__", "__defaults__", "__subclasses__", "dir"))
_OF_FRAMEWORKS = (*model.LISTING_ROUTES, model.ADMIN_SITES, "urlpatterns")
# pytest's functions that run what a test is made of: its decorators, a doctest, a condition.
_CALLING_TESTS = ("pytest_pyfunc_call", "runtest", "evaluate_condition")
_SHOWS_LINE_NUMBERS = "LogCaptureFixture.text"
_INTERPRETERS = frozenset(("_interpreters", "_xxsubinterpreters"))


class Origins:
    def __init__(self, territory: Territory) -> None:
        self._territory = territory
        self.aside: list[int] = []  # threads that are doing a part's own bookkeeping
        # The names whose use by a library is recorded.
        self._telling = {*REFLECTIVE, *_OF_FRAMEWORKS, *model.ASKING_THE_LOCALE}
        self.files: dict[str, tuple[Origin, str]] = {}
        self._modules: dict[str, CodeType] = {}  # by file, until its functions are numbered
        self._starts: dict[str, dict[str, list[int]]] = {}  # by file and function name
        self._cells: dict[int, tuple[Cell, ...]] = {}  # by the identity of a code object
        self._alive: list[CodeType] = []  # so that no identity is used twice

    def of(self, filename: str) -> tuple[Origin, str]:
        """The origin, with the project's name for the file or the library's package."""
        try:
            return self.files[filename]
        except KeyError:
            return self.files.setdefault(filename, self._classify(filename))

    def _classify(self, filename: str) -> tuple[Origin, str]:
        if filename.startswith(_RECORDER):
            return RUNNER, ""
        if filename.startswith("<frozen "):
            return STANDARD, filename[len("<frozen ") : -1].partition(".")[0]
        if filename.startswith("<"):
            return GENERATED, ""
        name = self._territory.name(filename)
        if name is not None:
            return (PROJECT if name.endswith(".py") else GENERATED), name
        _, installed, inside = filename.replace(os.sep, "/").rpartition("-packages/")
        if filename.startswith(_PINFOLD):
            return (RUNNER if filename.startswith(_GATE) else LIBRARY), "pinfold"
        if inside in _ERRANDS:
            return STANDARD, "pytest"
        if not installed and filename.startswith(_STANDARD):
            return STANDARD, filename[len(_STANDARD) :].partition(os.sep)[0].removesuffix(".py")
        if not installed:
            outside = self._territory.outside_input(filename) or ""
            return (PROJECT if outside.endswith(".py") else GENERATED), outside
        package = inside.partition("/")[0].partition(".")[0]
        return (RUNNER if package in _RUNNERS else LIBRARY), package

    def adopt(self, filename: str, name: str) -> None:
        """Bytecode that was copied with a tree still carries the old tree's file name."""
        self.files[filename] = PROJECT, name

    def relocate(self, filename: str, installed: str) -> None:
        """A library's file was copied out of `site-packages`, where it was `installed`."""
        self.files[filename] = self.of(f"/site-packages/{installed}")

    def module_begins(self, code: CodeType) -> None:
        """Only the whole module shows which of its functions share a name."""
        if code.co_filename not in self._starts:
            self._modules.setdefault(code.co_filename, code)

    def _name_of(self, code: CodeType) -> str:
        """What the outline calls the function that holds this code."""
        filename = code.co_filename
        if module := self._modules.pop(filename, None):
            self._starts[filename] = _starts_in(module)
        name = _unit_of(code.co_qualname)
        lines = self._starts.get(filename, {}).get(name, [])
        above = [line for line in lines if line <= code.co_firstlineno]
        return model.numbered(name, above[-1], lines) if above else name

    def cells_of(self, code: CodeType) -> tuple[Cell, ...]:
        """What it means that `code` ran. For the project's code, the first is its function."""
        try:
            return self._cells[identity(code)]
        except KeyError:
            self._alive.append(code)
            cells = self._meaning(code)
            if _starts_an_interpreter(code):  # no event tells of that, nor of what runs in there
                cells += (Kind.TREE.of("it starts another interpreter"), model.ENVIRON)
            return self._cells.setdefault(identity(code), cells)

    def _meaning(self, code: CodeType) -> tuple[Cell, ...]:
        origin, name = self.of(code.co_filename)
        if origin is PROJECT:
            if code.co_flags & _OPTIMIZED or code.co_name == TOP_LEVEL:
                return Kind.RAN.of(name, self._name_of(code)), Kind.MODULE.of(name)
            return ()  # a class body belongs to what surrounds it
        if origin is GENERATED:
            if code.co_qualname.startswith("__create_fn__") or code.co_names == ("_tuple_new",):
                return ()  # a dataclass's or a named tuple's, which touch only their own fields
            strings = code.co_consts if "getattr" in code.co_names else ()
            spelled = [text for text in strings if type(text) is str and text.isidentifier()]
            return tuple(map(model.asking_for, (*code.co_names, *spelled)))
        if origin is RUNNER:
            shows = code.co_qualname == _SHOWS_LINE_NUMBERS
            return (model.asking_for(model.LOGGED_LINES),) if shows else ()
        if not code.co_flags & _OPTIMIZED:
            return ()
        texts = [text for text in code.co_consts if type(text) is str and text != "dir"]
        names = set(self._telling.intersection((*code.co_names, *texts)))
        if origin is STANDARD:
            names.difference_update(_OF_FRAMEWORKS)
        elif code.co_filename in frameworks.routing_files:
            names.difference_update(model.LISTING_ROUTES, ["urlpatterns"])
        if "dir" in names and code.co_filename in frameworks.template_files:
            names = names - {"dir"} | {model.IN_A_TEMPLATE}
        if "__doc__" in names:
            by_python = origin is STANDARD and (name == "unittest" or _assigns(code, "__doc__"))
            if by_python or _only_copies(code, "__doc__"):
                names.discard("__doc__")  # whoever reads the copy is seen in turn
        return tuple(map(model.asking_for, names))

    def runs_for_pytest(self, code: CodeType, frame: FrameType | None) -> bool:
        """Was this code, which is not the project's, called for pytest's or a plugin's own sake?"""
        by_library, known = False, self.files.get
        while frame:
            filename = frame.f_code.co_filename
            origin, package = known(filename) or self.of(filename)
            if origin is PROJECT:
                return False
            if origin is RUNNER:
                calls_a_test = package == "hypothesis" or frame.f_code.co_name in _CALLING_TESTS
                may_keep = by_library and self.cells_of(code)[-1].startswith(Kind.THROUGH)
                return not (may_keep or calls_a_test)
            by_library |= origin is LIBRARY
            frame = frame.f_back
        return False

    def record_uses(self, names: list[str], known: list[CodeType]) -> list[CodeType]:
        """From now on, library code that has one of the names means so. Returns such code among
        the `known`."""
        self._telling.update(names)
        using = [code for code in known if not set(names).isdisjoint(code.co_names)]
        for code in using:
            self._cells[identity(code)] = (*self._meaning(code), *self.cells_of(code))
        return [code for code in using if self.of(code.co_filename)[0] is LIBRARY]

    def may_keep(self, code: CodeType) -> bool:
        """May this library code keep what a call gives it, where no walk of values will see it?"""
        origin, package = self.of(code.co_filename)
        return not is_pure(package) if origin is LIBRARY else package == "abc"

    def through(self, code: CodeType) -> Cell:
        """From now on, running this library code means the cell that is returned."""
        package = self.of(code.co_filename)[1]
        file = code.co_filename.rpartition(os.sep)[2]
        cell = Kind.THROUGH.of(package, model.storable(f"{file} {code.co_qualname}"))
        if cell not in (known := self.cells_of(code)):
            self._cells[identity(code)] = (*known, cell)
        return cell

    def blame(self, frame: FrameType | None) -> tuple[Origin, FrameType | None]:
        """The nearest caller outside the standard library, and its origin."""
        if self.aside and get_ident() in self.aside:
            return RUNNER, frame
        while frame:
            origin = self.of(frame.f_code.co_filename)[0]
            if origin is not STANDARD:
                return origin, frame
            frame = frame.f_back
        return LIBRARY, None  # a pool's thread, working for a caller that we cannot see

    def function_at(self, frame: FrameType | None) -> tuple[Cell, ...]:
        """The cell of the nearest project function on this stack, if there is one."""
        while frame:
            if self.of(frame.f_code.co_filename)[0] is PROJECT:
                return self.cells_of(frame.f_code)[:1]
            frame = frame.f_back
        return ()


def _starts_an_interpreter(code: CodeType) -> bool:
    names = code.co_names
    is_function = bool(code.co_flags & _OPTIMIZED)
    return "create" in names and is_function and not _INTERPRETERS.isdisjoint(names)


def _assigns(code: CodeType, attribute: str) -> bool:
    if attribute not in code.co_names or (index := code.co_names.index(attribute)) > 255:
        return False
    instructions = zip(code.co_code[::2], code.co_code[1::2], strict=True)
    return (opmap["STORE_ATTR"], index) in instructions


def _only_copies(code: CodeType, attribute: str) -> bool:
    """Is each use of the attribute of the form `copy.attribute = original.attribute`?"""
    if attribute in code.co_consts or len(code.co_names) > 127:  # then an index needs two bytes
        return False
    index = code.co_names.index(attribute)
    load = opmap["LOAD_ATTR"], index << _ATTRIBUTE_SHIFT
    store = opmap["STORE_ATTR"], index
    pairs = zip(code.co_code[::2], code.co_code[1::2], strict=True)
    instructions = [pair for pair in pairs if pair[0] != opmap["CACHE"]]
    loads = [number for number, pair in enumerate(instructions) if pair == load]
    return bool(loads) and all(instructions[number + 2 : number + 3] == [store] for number in loads)


def _unit_of(qualname: str) -> str:
    """Lambdas and comprehensions belong to the function that surrounds them."""
    if "<" not in qualname:
        return qualname
    parts = [part for part in qualname.split(".") if not part.startswith("<generic ")]
    while parts and parts[-1].startswith("<") and "<locals>" in parts:
        parts = parts[: len(parts) - parts[::-1].index("<locals>") - 1]
    if not parts or parts[-1].startswith("<") or "<generic " in qualname.rpartition(".")[2]:
        return LAMBDA if LAMBDA in qualname else TOP_LEVEL
    return ".".join(parts)


def _starts_in(module: CodeType) -> dict[str, list[int]]:
    """The first lines of the functions of each name."""
    starts: dict[str, set[int]] = {}
    queue = [module]
    for code in queue:
        queue += [inner for inner in code.co_consts if type(inner) is CodeType]
        if code.co_flags & _OPTIMIZED:
            name = _unit_of(code.co_qualname)
            if name.rpartition(".")[2] == code.co_name:
                starts.setdefault(name, set()).add(code.co_firstlineno)
    return {name: sorted(lines) for name, lines in starts.items()}
