"""Child processes: decide what each depends on, and read what the Python ones report."""

import marshal
import os
import sys
from enum import Enum
from io import BytesIO
from os import X_OK, access, fsdecode, getcwd, kill, listdir, sep
from os.path import basename, isfile, join
from types import FrameType
from typing import Any

from pinfold.gate import model
from pinfold.gate.model import Cell, Kind
from pinfold.gate.observe.origins import RUNNER
from pinfold.gate.observe.tracer import Note, Scope, Tracer
from pinfold.gate.territory import absolute

if sys.platform != "win32":
    _was_imported = "resource" in sys.modules
    from resource import RUSAGE_CHILDREN, getrusage

    if not _was_imported:
        del sys.modules["resource"]  # a project may well have a package of that name

VARIABLE = "PINFOLD_TRACE"  # the spool: a folder in which each Python child keeps a journal
EXPECTED, STARTED, CELL = -1, -2, -3  # journal entries besides notes

_open = open
_COMPILED = (b"\x7fELF", b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe", b"MZ\x90\x00")
# Compiled, but made to run code that they find elsewhere.
_LAUNCHERS = frozenset(
    (
        *("sh", "bash", "dash", "zsh", "ksh", "fish", "cmd.exe", "env", "xargs", "timeout", "nice"),
        *("nohup", "setsid", "sudo", "su", "runuser", "node", "perl", "ruby", "make", "uv", "uvx"),
    )
)
# Describe the machine, wherever they are started.
_INERT = frozenset(("uname", "ldconfig", "lscpu", "sysctl", "sw_vers", "lsb_release", "hostname"))


class Child(Enum):
    KNOWN = "what it depends on has been recorded"
    PYTHON = "it will report by itself"
    OPAQUE = "it may use any file"


def spawning(
    tracer: Tracer, program: Any, arguments: Any, cwd: Any, env: Any, frame: FrameType
) -> tuple[Child, str]:
    """Record what a new process is known to depend on. Returns its kind, and its name."""
    if tracer.origins.blame(frame)[0] == RUNNER:
        return Child.KNOWN, ""
    words = [fsdecode(one) for one in ([arguments] if isinstance(arguments, str) else arguments)]
    folder = absolute(fsdecode(cwd)) if cwd else getcwd()
    variables = getattr(os.environ, "_data", {}) if env is None or env is os.environ else env
    variables = {fsdecode(name): fsdecode(value) for name, value in variables.items()}
    command = fsdecode(program or words[0])
    path = _find(command, folder, variables.get("PATH", os.defpath))
    own = tracer.territory.name(path) if path else None
    if own is not None:
        tracer.use(frame, Kind.READ.of(own), tracer.sight(Kind.PROBED, own))
    elif not (path or command).startswith(sys.prefix + sep) or sep not in command:
        named = command if sep not in command else path or command
        tracer.use(frame, Kind.PROGRAM.of(model.storable(named)))
    if path and (path.startswith(sys.prefix + sep) or basename(path).startswith("python")):
        tracer.add(model.ANY_PACKAGE)
    if not path:
        return Child.KNOWN, command  # it will not start
    with _open(path, "rb") as file:
        head = file.read(512)
    name = basename(path)
    if name.startswith("python") or (head.startswith(b"#!") and b"python" in head.split(b"\n")[0]):
        return Child.PYTHON, name
    outside = all(
        tracer.territory.root not in word and tracer.territory.name(join(folder, word)) is None
        for word in (".", *words[1:], *(variables.get(one, ".") for one in ("GIT_DIR", "PGDATA")))
        if "\0" not in word
    )
    inert = name in _INERT or words[1:] == ["--version"] or tracer.library_imports
    if own is None and (inert or (outside and head[:4] in _COMPILED and name not in _LAUNCHERS)):
        if env is None and not inert:
            tracer.use(frame, model.ENVIRON)
        return Child.KNOWN, name
    # It may only look at the sizes of the files that it is given, or they may lie outside.
    given = {absolute(join(folder, word)) for word in words[1:] if "\0" not in word}
    for full in filter(isfile, given - tracer.scope.written):
        if known := tracer.territory.name(full) or tracer.territory.outside_input(full):
            tracer.use(frame, Kind.READ.of(model.storable(known)))
    return Child.OPAQUE, own or name


def _find(command: str, cwd: str, search: str) -> str | None:
    folders = [""] if sep in command else search.split(os.pathsep)
    paths = (absolute(join(cwd, folder, command)) for folder in folders)
    return next((path for path in paths if access(path, X_OK)), None)


class _Journal:
    def __init__(self, name: str, owner: Scope | None) -> None:
        self.pid = name.partition("-")[0]
        self.owner = owner  # the fixture that started the child, if one did
        self.parent: _Journal | None = None  # which may keep what this child gave it
        self.offset = 0
        self.cells: set[Cell] = set()


class Children:
    """A child reports each cell once, so whoever uses it depends on all that it has done so far."""

    def __init__(self, tracer: Tracer, spool: str) -> None:
        self.tracer = tracer
        self.spool = spool
        self.any = False
        self.started = 0
        self._awaited = 0  # Python children that were started and have not been heard from
        self._living: dict[str, _Journal] = {}
        self._announced = False  # an audit event has told of a child since the last `collect`
        self._reaped = _reaped()

    def announce(self) -> None:
        self._announced = True

    def expect(self) -> None:
        self.any = self._announced = True
        self._awaited += 1
        self.started += 1

    def disown(self, fixture: Scope) -> None:
        """A child that outlives its fixture may serve any test."""
        for journal in self._living.values():
            if journal.owner is fixture:
                journal.owner = None

    def collect(self, fixture: Scope | None = None) -> None:
        """Credit the current scope, at its end. New children belong to `fixture`, if given."""
        self._notice_unannounced()
        if not self.any:
            return
        try:
            for name in set(listdir(self.spool)) - {"roots"} - self._living.keys():
                self._living[name] = _Journal(name, fixture)
            ended = [name for name, child in self._living.items() if not _is_alive(int(child.pid))]
            news = [(journal, self._read(name, journal)) for name, journal in self._living.items()]
            for journal, fresh in news:
                self._hear(journal, fresh)
            for journal, fresh in news:
                scope = journal.owner or self.tracer.scope
                # At the session's end, the tests that it may have served have the rest already.
                scope.cells |= fresh if scope is self.tracer.session else journal.cells
                self.tracer.scope.cells |= fresh  # it may have got at the child some other way
            for name in ended:
                del self._living[name]
                os.unlink(join(self.spool, name))
        except OSError:  # a child that cannot write removes its journal
            self._living.clear()
            self.tracer.widen("a child process lost its journal")
        if self._awaited > 0:
            self.tracer.widen("it starts a Python process that the gate cannot follow")
        self._awaited = 0

    def _notice_unannounced(self) -> None:
        """C code starts processes without an audit event. The system still counts their work."""
        before, self._reaped = self._reaped, _reaped()
        if self._reaped == before:
            return
        if not (self._announced or self._living):
            self.any = True
            if self.tracer.scope.running:
                self.tracer.widen("C code starts a process for it")
        self._announced = False

    def _hear(self, journal: _Journal | None, fresh: set[Cell]) -> None:
        while journal and (fresh := fresh - journal.cells):
            journal.cells |= fresh
            journal = journal.parent

    def _read(self, name: str, journal: _Journal) -> set[Cell]:
        """The cells that were added since the last reading."""
        with _open(join(self.spool, name), "rb") as file:
            file.seek(journal.offset)
            entries = BytesIO(file.read())
        start, fresh = journal.offset, set[Cell]()
        while True:
            try:
                kind, first, second = marshal.load(entries)
            except (EOFError, ValueError, TypeError):
                return fresh  # the rest is still being written
            journal.offset = start + entries.tell()
            if kind == CELL:
                fresh.add(first)
            elif kind == EXPECTED:
                self._awaited += 1
            elif kind == STARTED:
                self._awaited -= 1
                parents = (one for one in self._living.values() if one.pid == first)
                journal.parent = next(parents, None)
            else:
                self.tracer.note(Note(kind), first, second)


def _reaped() -> int:
    """A number that grows with each child that has ended and been waited for."""
    if sys.platform == "win32":
        return 0
    return getrusage(RUSAGE_CHILDREN).ru_minflt


def _is_alive(pid: int) -> bool:
    if sys.platform == "win32":
        return True  # there, signal 0 is no question
    try:
        kill(pid, 0)
    except ProcessLookupError:
        return False
    except PermissionError:
        pass
    return True
