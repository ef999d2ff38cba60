"""Child processes: decide what each depends on, and read what the Python ones report."""

import marshal
import os
import sys
from io import BytesIO
from itertools import product
from os import X_OK, access, fsdecode, getcwd, kill, listdir, sep
from os.path import basename, join
from types import FrameType
from typing import Any

from pinfold.gate import facts
from pinfold.gate.record.origins import RUNNER
from pinfold.gate.record.tracer import READER, Scope, Tracer
from pinfold.gate.territory import absolute

VARIABLE = "PINFOLD_TRACE"  # the spool: a folder in which each Python child keeps a journal
EXPECTED, STARTED, FACT = "expected", "started", "fact"  # journal entries besides notes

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


def spawning(
    tracer: Tracer, program: Any, arguments: Any, cwd: Any, env: Any, frame: FrameType
) -> bool:
    """Record what a new process depends on. True if it is Python, and will report by itself."""
    if tracer.origins.blame(frame)[0] == RUNNER:
        return False
    words = [fsdecode(one) for one in ([arguments] if isinstance(arguments, str) else arguments)]
    folder = absolute(fsdecode(cwd)) if cwd else getcwd()
    variables = getattr(os.environ, "_data", {}) if env is None or env is os.environ else env
    variables = {fsdecode(name): fsdecode(value) for name, value in variables.items()}
    command = fsdecode(program or words[0])
    path = _find(command, folder, variables.get("PATH", os.defpath))
    own = tracer.territory.name(path) if path else None
    if own is not None:
        tracer.use(frame, facts.READ + own, tracer.sight(facts.PROBED, own))
    elif not (path or command).startswith(sys.prefix + sep) or sep not in command:
        named = command if sep not in command else path or command
        tracer.use(frame, facts.PROGRAM + facts.storable(named))
    if not path:
        return False  # it will not start
    with _open(path, "rb") as file:
        head = file.read(512)
    name = basename(path)
    if name.startswith("python") or (head.startswith(b"#!") and b"python" in head.split(b"\n")[0]):
        return True
    outside = all(
        tracer.territory.root not in word and tracer.territory.name(join(folder, word)) is None
        for word in (".", *words[1:], *(variables.get(one, ".") for one in ("GIT_DIR", "PGDATA")))
        if "\0" not in word
    )
    inert = name in _INERT or words[1:] == ["--version"] or tracer.library_imports
    if own is None and (inert or (outside and head[:4] in _COMPILED and name not in _LAUNCHERS)):
        if env is None and not inert:
            tracer.use(frame, facts.ENVIRON)
    else:
        tracer.widen(f"it starts {own or name}", frame)
    return False


def _find(command: str, cwd: str, search: str) -> str | None:
    folders = [""] if sep in command else search.split(os.pathsep)
    paths = (absolute(join(cwd, folder, command)) for folder in folders)
    return next((path for path in paths if access(path, X_OK)), None)


class _Journal:
    def __init__(self, name: str, owner: Scope | None, starters: set[str]) -> None:
        self.pid = name.partition("-")[0]
        self.owner = owner  # the fixture that started the child, if one did
        self.starters = starters  # the functions that may have, and may keep what it gave them
        self.parent: _Journal | None = None  # which may keep that too
        self.offset = 0
        self.facts: set[str] = set()


class Children:
    """A child reports each fact once, so whoever uses it depends on all that it has done so far."""

    def __init__(self, tracer: Tracer, spool: str) -> None:
        self.tracer = tracer
        self.spool = spool
        self.any = False
        self.started = 0
        self._awaited = 0  # Python children that were started and have not been heard from
        self._starters: set[str] = set()  # since the last `collect`
        self._living: dict[str, _Journal] = {}

    def expect(self, frame: FrameType) -> None:
        self._awaited += 1
        self.started += 1
        if self.tracer.scope.running:
            found = self.tracer.origins.function_at(frame)
            # A test has no later caller to serve.
            names = (facts.subject(one) for one in found if "::test_" not in one)
            self._starters.update(facts.STARTER + name for name in names)

    def disown(self, fixture: Scope) -> None:
        """A child that outlives its fixture may serve any test."""
        for journal in self._living.values():
            if journal.owner is fixture:
                journal.owner = None

    def collect(self, fixture: Scope | None = None) -> None:
        """Credit the current scope, at its end. New children belong to `fixture`, if given."""
        if not self.any:
            return
        starters, self._starters = self._starters, set()
        try:
            for name in set(listdir(self.spool)) - {"roots"} - self._living.keys():
                self._living[name] = _Journal(name, fixture, starters)
            ended = [name for name, one in self._living.items() if not _is_alive(int(one.pid))]
            news = [(one, self._read(name, one)) for name, one in self._living.items()]
            for journal, fresh in news:
                self._hear(journal, fresh)
            for journal, fresh in news:
                scope = journal.owner or self.tracer.scope
                # At the session's end, the tests that it may have served have the rest already.
                scope.facts |= fresh if scope is self.tracer.session else journal.facts
            for name in ended:
                del self._living[name]
                os.unlink(join(self.spool, name))
        except OSError:  # a child that cannot write removes its journal
            self._living.clear()
            self._widen("a child process lost its journal", starters)
        if self._awaited > 0:
            self._widen("it starts a Python process that the gate cannot follow", starters)
        self._awaited = 0

    def _widen(self, cause: str, starters: set[str]) -> None:
        self.tracer.widen(cause)
        for starter in starters:
            self.tracer.note(READER, facts.TREE + cause, starter)

    def _hear(self, journal: _Journal | None, fresh: set[str]) -> None:
        while journal and (fresh := fresh - journal.facts):
            journal.facts |= fresh
            for fact, starter in product(fresh, journal.starters):
                self.tracer.note(READER, fact, starter)
            journal = journal.parent

    def _read(self, name: str, journal: _Journal) -> set[str]:
        """The facts that were added since the last reading."""
        with _open(join(self.spool, name), "rb") as file:
            file.seek(journal.offset)
            entries = BytesIO(file.read())
        start, fresh = journal.offset, set[str]()
        while True:
            try:
                kind, first, second = marshal.load(entries)
            except (EOFError, ValueError, TypeError):
                return fresh  # the rest is still being written
            journal.offset = start + entries.tell()
            if kind == FACT:
                fresh.add(first)
            elif kind == EXPECTED:
                self._awaited += 1
            elif kind == STARTED:
                self._awaited -= 1
                parents = (one for one in self._living.values() if one.pid == first)
                journal.parent = next(parents, None)
            else:
                self.tracer.note(kind, first, second)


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
