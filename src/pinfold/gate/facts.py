"""A footprint is a set of facts. A fact is a string: one of these prefixes, then its subject.

Paths start at the work tree's root, or at `@name/` in another editable install.
"""

from zlib import crc32

# Matched against what a change to Python code reaches.
RAN = "ran:"  # path::qualified name. The function ran.
MODULE = "mod:"  # path. The module was imported; its value is the file's digest.
ALL_OF = "all:"  # path. The module was handed to code that may use any of its names.
PEEKED = "peek:"  # path. A function imported it by name; its outline may tell what it took.
SYMBOL = "sym:"  # path::name. pytest made a test of this name.
NAME = "name:"  # a bare name in code that has no file: a doctest, a template, `eval`.
MEMBER = "name:."  # see `member`. A string in such code may name a method: `{{ user.title }}`.
FIXTURES = "fix:"  # path. pytest took fixtures, marks and set-up functions from the module.
PLUGIN = "plug:"  # path. pytest took hooks from the module.
IMPORT = "imp:"  # a module name that led outside the project, or nowhere.
HELD = "held:"  # node::name. A wide fixture, which may hold what its functions made.
SERVED = "served:"  # as RAN. The function ran for an earlier test, and its result may have stayed.
SERVING = "serving:"  # as RAN. This is that earlier test. See `record.firsts` for both.
LIBRARY = "lib:"  # package. Its code ran that once read a project file, and may have cached it.

# Have a value, which is compared with the one on record.
READ = "read:"  # path
LISTED = "list:"  # path
PROBED = "probe:"  # path
UNSEEN = "unseen:"  # path. The code names this file, so C code may have read it.
CONFIG = "config:"  # path. pytest's own part of a settings file.
VARIABLE = "env:"  # name
ENVIRON = "environ:"  # every variable but the volatile ones
PROGRAM = "bin:"  # a name on PATH, or a path outside the project
TREE = "tree:"  # the cause, for people. The whole tree, the index and HEAD.

# Stand among the functions behind a fact; each has the subject of a RAN fact.
STARTER = "starter:"  # it started the child process in which this happened
FINALIZER = "finalizer:"  # the garbage collector called it, and this ran

# Only steer the gate.
CONNECTED = "net:"  # a connection was attempted
LATE_FIXTURE = "late:"  # a fixture was requested by name while the test ran
REWRITTEN = "assert:"  # among libraries: pytest rewrites the assertions of this module

VALUED = (MODULE, READ, LISTED, PROBED, UNSEEN, CONFIG, VARIABLE, ENVIRON, PROGRAM, TREE)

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


def subject(fact: str) -> str:
    return fact.partition(":")[2]


def ran(path: str, qualname: str) -> str:
    return f"{RAN}{path}::{qualname}"


def member(name: str) -> str:
    """A string may be a secret, so only a hash is kept."""
    return f"{MEMBER}{crc32(name.encode()):x}"


def namesake(qualname: str, rank: int, count: int) -> str:
    """A module's functions called `_`, such as steps, go by their order. With the count in the
    name, a recorder and an outline that count differently find no match instead of a wrong one."""
    return f"_#{rank}/{count}" if qualname == "_" and count > 1 else qualname


def function_of(fact: str) -> tuple[str, str]:
    path, _, qualname = subject(fact).rpartition("::")
    return path, qualname


def storable(text: str) -> str:
    """File names and test ids may hold surrogates, which UTF-8 cannot store."""
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()


def describe(fact: str) -> str:
    """A changed fact, in words."""
    name = subject(fact)
    return {
        LISTED: f"the listing of {name or '.'}/",
        CONFIG: f"pytest's settings in {name}",
        VARIABLE: f"${name}",
        ENVIRON: "the environment variables",
        PROGRAM: f"the program {name}",
        TREE: f"the whole tree, because {name}",
    }.get(fact.removesuffix(name), name)
