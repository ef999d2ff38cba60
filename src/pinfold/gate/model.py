"""The words that every part of the gate shares.

A *cell* is something with a value: a function's code, a global, a file, a variable. A *scope* is
something that runs: an import, a collector, a fixture, a test. A scope's *footprint* is the set of
cells that it was seen to use. `select` works out what else it may have read through those.

A run hashes millions of cells, so each is packed into one string. Make it with `Kind.of`, and take
it apart with the functions below. Paths start at the work tree's root, at `@name/` in another
editable install, or at `/` anywhere else.
"""

from enum import StrEnum
from zlib import crc32

Cell = str
Address = tuple[str, str]  # a file, and a test's name in it


class Kind(StrEnum):
    # Inputs. Their values can be had without running the project.
    MODULE = "mod:"  # path. The module was imported.
    READ = "read:"  # path
    LISTED = "list:"  # path
    PROBED = "probe:"  # path
    CONFIG = "config:"  # path. pytest's own part of a settings file.
    MARKERS = "markers:"  # path. The markers that it registers, which CONFIG leaves out.
    VARIABLE = "env:"  # name
    ENVIRON = "environ:"  # Every variable but the volatile ones.
    PROGRAM = "bin:"  # a name on PATH, or a path outside the project
    NAMES = "names:"  # Which files the tree has, whatever is in them.
    DATA = "data:"  # Every file of the tree but Python's, where it cannot be seen which are opened.
    C_VARIABLES = "c-env:"  # As ENVIRON, but read by whichever compiled code has their names.
    INSTALLED = "installed:"  # The version of each distribution.
    SHARED_LIBRARIES = "ld:"  # The files in the folders of LD_LIBRARY_PATH.
    TREE = "tree:"  # the cause, for people. The whole tree, the index and HEAD.

    # Parts of a function, each with the subject path::name.
    RAN = "ran:"  # Its code. A module's top level is the function `<module>`.
    LINES = "lines:"  # Where it stands in its file.
    DEFAULTS = "defaults:"
    SIGNATURE = "signature:"  # Its annotations.
    DOC = "doc:"

    # Values that only an import can tell.
    GLOBAL = "global:"  # path::name
    CLASS = "class:"  # path::class. Its bases. Whoever has the class or an instance reads this.
    MEMBER = "member:"  # path::class.name
    FIXTURE = "fixture:"  # node::name. The value of a fixture that outlives a test.
    PROCESS = "process:"  # a piece of the process's state; see `Piece`
    LIBRARY = "lib:"  # package. What it keeps for itself.
    ROUTE = "route:"  # path::name::words. Whoever has asked all of the words can have met it.

    # Ways to reach other cells.
    FUNCTION = "function:"  # path::name. The function was at hand, called or not.
    NAMESPACE = "namespace:"  # path. The module object was at hand.
    FOUND = "found:"  # path. The module was fetched by a name that may have come from data.
    ALL_OF = "all:"  # path. The module was handed to code that may use any of its names.
    COLLECTED = "collected:"  # path. pytest looked in the module for tests, marks and fixtures.
    OBJECTS = "objects:"  # package. The project's code had one of its objects at hand.
    IMPORT = "imp:"  # a module name that led outside the project, or nowhere
    PACKAGE = "dist:"  # a distribution whose metadata was asked for
    NAME = "name:"  # see `word`. Code without an outline asked for it: a template, a library.
    THROUGH = "through:"  # package::function. Library code that may keep what the project gave it.
    BEHIND = "behind:"  # path::name. A result of the function, kept by somebody who called it.
    ASKED = "asked:"  # see `word`. A word in a request's path, or a route's name in a reversal.

    # These only steer the gate.
    COPIED = "copied:"  # see `word`. A table of routes was put into another, which can fail.
    CONNECTED = "net:"  # A connection was attempted.
    ENDS_THE_SESSION = "last:"  # The project's code tore a session's fixture down after this test.
    LATE_FIXTURE = "late:"  # A fixture was requested by name while the test ran.

    def of(self, *parts: str) -> Cell:
        return self + "::".join(parts)


class Piece(StrEnum):
    """The subjects of `Kind.PROCESS`. Some are followed by a name."""

    FOLDER = "the current folder"
    IMPORT_PATH = "sys.path"
    VARIABLE = "variable"
    STUB = "sys.modules"
    BUILTIN = "builtins"
    SETTING = "state of"  # a library
    GENERATOR = "the random generator of"  # a library
    CACHED = "the entry of Django's cache"  # by the hash of its key
    HOOKS = "pytest's hooks"
    OPTIONS = "pytest's configuration"

    def of(self, *name: str) -> Cell:
        return Kind.PROCESS.of(self, *name)


INPUTS = (
    *(Kind.MODULE, Kind.READ, Kind.LISTED, Kind.PROBED, Kind.CONFIG),
    *(Kind.VARIABLE, Kind.ENVIRON, Kind.PROGRAM, Kind.NAMES, Kind.TREE),
    *(Kind.DATA, Kind.C_VARIABLES, Kind.MARKERS, Kind.INSTALLED, Kind.SHARED_LIBRARIES),
)
ENVIRON = Kind.ENVIRON.of()
NAMES = Kind.NAMES.of()
DATA = Kind.DATA.of()
C_VARIABLES = Kind.C_VARIABLES.of()
CONNECTED = Kind.CONNECTED.of()
LATE_FIXTURE = Kind.LATE_FIXTURE.of()
ENDS_THE_SESSION = Kind.ENDS_THE_SESSION.of()
INSTALLED = Kind.INSTALLED.of()
SHARED_LIBRARIES = Kind.SHARED_LIBRARIES.of()
ANY_PACKAGE = Kind.PACKAGE.of("*")
ENTRY_POINTS = Kind.PACKAGE.of("*entry points")

TOP_LEVEL = "<module>"
LAMBDA = "<lambda>"
ANNOTATE = "__annotate__"  # since Python 3.14, the function that evaluates annotations
# As names that code may ask for: the line of any frame, of a function, or of a call that logs.
FRAME_LINES, FIRST_LINES, LOGGED_LINES = "f_lineno", "co_firstlineno", "caplog.text"
# Code that has one of these names can list a table of routes, and so reads all of it.
LISTING_ROUTES = (
    *("routes", "url_map", "iter_rules", "view_functions", "deferred_functions"),
    *("url_patterns", "reverse_dict", "namespace_dict", "app_dict"),
)
IN_A_TEMPLATE = " template"  # as a name: any that one of the project's templates has
ASKING_THE_LOCALE = ("setlocale", "getlocale", "getdefaultlocale")
ADMIN_SITES = "_registry"  # the table in which Django files admin classes
REWRITTEN = "assert:"  # before a library's name: pytest rewrites the assertions of this module

# In pytest's order of precedence.
SETTINGS_FILES = (
    *("pytest.toml", ".pytest.toml", "pytest.ini", ".pytest.ini"),
    *("pyproject.toml", "tox.ini", "setup.cfg"),
)

# What tools leave in a work tree. No test is taken to depend on these.
LITTER = frozenset(
    (
        *("__pycache__", ".pytest_cache", ".hypothesis", ".mypy_cache", ".ruff_cache"),
        *(".pinfold", ".benchmarks", ".DS_Store", ".tox", ".nox", ".coverage", ".testmondata"),
    )
)

_KINDS = {kind.value: kind for kind in Kind}


def kind(cell: Cell) -> Kind:
    return _KINDS[cell[: cell.index(":") + 1]]


def subject(cell: Cell) -> str:
    return cell.partition(":")[2]


def place(cell: Cell) -> tuple[str, str]:
    """The path and the name of a cell that has both."""
    path, _, name = subject(cell).partition("::")
    return path, name


def word(text: str) -> int:
    """A name that code may ask for. A string may be a secret, so only a hash is kept."""
    return crc32(text.encode(errors="replace"))


def asking_for(name: str) -> Cell:
    return Kind.NAME.of(f"{word(name):x}")


def asked(text: str) -> Cell:
    return Kind.ASKED.of(f"{word(text):x}")


ANY_REQUEST = asked(" request")
ANY_REVERSAL = asked(" reversal")
ROUTE_CHECKS = " checks"  # the word of a framework's own look for faulty routes
OF_ALL_ROUTES = (ANY_REQUEST, ANY_REVERSAL, asked(ROUTE_CHECKS))


def route(path: str, name: str, words: set[Cell]) -> Cell:
    return Kind.ROUTE.of(path, storable(name), " ".join(sorted(map(subject, words))))


def words_of(route: Cell) -> list[Cell]:
    return [Kind.ASKED.of(digits) for digits in route.rpartition("::")[2].split()]


def numbered(name: str, line: int, lines: list[int]) -> str:
    """Functions of one name go by their order; `lines` are where they start. With the count in the
    name, a recorder and an outline that count differently find no match instead of a wrong one."""
    if len(lines) < 2:
        return name
    return f"{name}#{lines.index(line) + 1}/{len(lines)}"


def distribution(name: str) -> str:
    """As its folder in `site-packages` has it."""
    return name.lower().replace("-", "_").replace(".", "_")


def storable(text: str) -> str:
    """File names and test ids may hold surrogates, which UTF-8 cannot store."""
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()


_WORDING = {
    Kind.CONFIG: "pytest's settings in {subject}",
    Kind.MARKERS: "the markers in {subject}",
    Kind.PACKAGE: "a look at the installed packages",
    Kind.VARIABLE: "${subject}",
    Kind.ENVIRON: "the environment variables",
    Kind.PROGRAM: "the program {subject}",
    Kind.NAMES: "the names of the project's files",
    Kind.DATA: "the files that C code may have opened",
    Kind.TREE: "the whole tree, because {subject}",
    Kind.RAN: "{path}: {name}()",
    Kind.FUNCTION: "{path}: {name}()",
    Kind.BEHIND: "{path}: {name}()",
    Kind.LINES: "{path}: the line numbers of {name}()",
    Kind.DEFAULTS: "{path}: the defaults of {name}()",
    Kind.SIGNATURE: "{path}: the annotations of {name}()",
    Kind.DOC: "{path}: the docstring of {name}()",
    Kind.GLOBAL: "{path}: {name}",
    Kind.MEMBER: "{path}: {name}",
    Kind.CLASS: "{path}: class {name}",
    Kind.PROCESS: "{path} {name}",
    Kind.LIBRARY: "what {subject} keeps",
    Kind.OBJECTS: "what {subject} keeps",
    Kind.THROUGH: "what {path} keeps",
    Kind.IMPORT: "import {subject}",
    Kind.NAME: "a template or a library that asks for the name",
    Kind.ASKED: "a request",
}


def describe(cell: Cell) -> str:
    """A cell, in words."""
    path, name = place(cell)
    if kind(cell) is Kind.LISTED:
        return f"the listing of {subject(cell) or '.'}/"
    if kind(cell) is Kind.FIXTURE:
        return f"the fixture {cell.rpartition('::')[2]}"
    if kind(cell) is Kind.ROUTE:
        return f"{path}: the route {name.rpartition('::')[0]}".strip()
    if name == TOP_LEVEL:
        return f"{path}: its top level"
    wording = _WORDING.get(kind(cell), "{subject}")
    return wording.format(subject=subject(cell), path=path, name=name.partition("#")[0]).strip()
