"""Files and folders of the project that C code or a child process opens, as inotify tells.

It does not tell who opened them. What this process's Python code opened is known from its audit
events, and the rest is put down to the scope that is running, which can only select more.
"""

import os
import struct
import sys
from collections.abc import Iterator
from contextlib import suppress
from os import close, fsdecode, fsencode, listdir, read, scandir, sep

from pinfold.gate import model
from pinfold.gate.model import Cell, Kind
from pinfold.gate.observe.tracer import Tracer
from pinfold.gate.territory import is_litter

_OPENED, _CREATED, _OVERFLOW, _IS_FOLDER = 0x20, 0x100, 0x4000, 0x40000000
_EVENT = struct.Struct("iIII")  # the watch, what happened, a cookie, the length of the name
_MOST_FOLDERS = 20_000
_QUEUE = 2_000  # of Python's own opens, after which the kernel's queue is emptied
_INSTALLED = frozenset(("node_modules", "site-packages", "dist-packages"))
_ENVIRONMENT = frozenset(("pyvenv.cfg", "conda-meta"))
_BYTECODE = "__pycache__"
_open = open


class Opens:
    """`available` is false on other systems than Linux, and when a limit of the system is hit."""

    def __init__(self, tracer: Tracer) -> None:
        self.tracer = tracer
        self._descriptor = -1
        self._folders: dict[int, str] = {}  # by watch
        self._watched: set[str] = set()
        self._by_python: set[str] = set()
        self._count = 0
        self._before_child: set[int] | None = None  # our children before another was started
        self._children: set[int] = set()  # those that are not Python, while they live
        self._read_by_children: set[Cell] = set()
        self._watches_bytecode = False
        self.is_planning = False  # the gate is still reading the tree
        self.has_siblings = False  # other workers list the same folders, as they import
        self.available = sys.platform == "linux" and self._start()

    def _start(self) -> bool:
        import ctypes

        self._libc = ctypes.CDLL(None)
        self._descriptor = self._libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)
        folders = [folder for root in self.tracer.territory.roots for folder in _folders_in(root)]
        fits = self._descriptor >= 0 and len(folders) <= _MOST_FOLDERS
        if fits and all(map(self._watch, folders)):
            return True
        self.stop()
        return False

    def _watch(self, folder: str) -> bool:
        events = _OPENED | _CREATED
        watch: int = self._libc.inotify_add_watch(self._descriptor, fsencode(folder), events)
        self._folders[watch] = folder
        self._watched.add(folder)
        return watch >= 0

    def stop(self) -> None:
        self.available = False
        with suppress(OSError):
            close(self._descriptor)
        self._descriptor = -1

    def by_python(self, path: str) -> None:
        self._count += 1
        if self._count > _QUEUE:
            self.settle()
        self._by_python.add(path)

    def child_starts(self) -> None:
        """A program that does not report for itself. It may look for any file without opening."""
        if self._before_child is None:
            self._before_child = _our_children()
        if not self._watches_bytecode:  # Python beneath it may read nothing else of a module
            self._watches_bytecode = True
            for folder in list(self._folders.values()):
                self._watch(f"{folder}{sep}{_BYTECODE}")

    def forget(self) -> None:
        """What was opened so far was the gate's own planning."""
        self.is_planning = False
        if self.available:
            with suppress(OSError):
                list(self._events())

    def settle(self) -> None:
        """Credit the current scope."""
        self._count = 0
        if self.is_planning or not self.available:
            return
        by_python, self._by_python = self._by_python, set()
        has_child = self._before_child is not None or bool(self._children)
        try:
            opened = self._opened() - by_python
        except OSError:
            self.tracer.widen("too many files were opened to tell which")
            return
        if not self.tracer.scope.running:
            for database in self.tracer.databases:
                # With its journals, and the folder, which SQLite opens to make those last.
                opened = {path for path in opened if not path.startswith(database)}
                opened.discard(database.rpartition(sep)[0])
        found = {cell for path in opened for cell in self._cells(path, has_child)}
        if has_child:
            found = self._with_children(found)
        elif self.has_siblings and all(cell.startswith(Kind.LISTED) for cell in found):
            return
        self.tracer.scope.cells |= found

    def _events(self) -> Iterator[tuple[int, str, str]]:
        """Each with the folder, and the name within it."""
        with suppress(BlockingIOError):
            while data := read(self._descriptor, 2**16):
                start = 0
                while start < len(data):
                    watch, event, _, length = _EVENT.unpack_from(data, start)
                    start += _EVENT.size + length
                    name = fsdecode(data[start - length : start].rstrip(b"\0"))
                    yield event, self._folders.get(watch, ""), name

    def _opened(self) -> set[str]:
        opened, made = set(), set()
        for event, folder, name in list(self._events()):
            path = f"{folder}{sep}{name}" if name else folder
            if event & _OVERFLOW:
                raise OSError
            if event & _CREATED:
                made.add(path)
                if name == _BYTECODE and self._watches_bytecode:
                    self._watch(path)
            elif event & _OPENED and not (name and event & _IS_FOLDER):
                opened.add(path)
        self.tracer.scope.written |= made
        return opened - self.tracer.scope.written

    def _cells(self, path: str, has_child: bool) -> Iterator[Cell]:
        folder, _, last = path.rpartition(sep)
        if folder.endswith(_BYTECODE):
            path = f"{folder.removesuffix(_BYTECODE)}{last.partition('.')[0]}.py"
        name = self.tracer.territory.name(path)
        if name is None or is_litter(name):
            return
        if ".git" in name.split("/"):
            if has_child:  # git compares files by their sizes and times
                yield Kind.TREE.of("it starts git")
        elif path in self._watched:
            yield self.tracer.sight(Kind.LISTED, model.storable(name))
            if has_child:  # it may have looked at sizes and times too, as `make` does
                yield from map(Kind.READ.of, self._files_in(path))
        elif has_child or not (name.endswith(".py") or last in model.SETTINGS_FILES):
            # The gate reads those for its outlines, and each of xdist's workers as it starts.
            yield Kind.READ.of(model.storable(name))

    def _files_in(self, folder: str) -> list[str]:
        with suppress(OSError), scandir(folder) as entries:
            paths = [entry.path for entry in entries if not entry.is_dir()]
            inputs = (path for path in paths if path not in self.tracer.scope.written)
            names = filter(None, map(self.tracer.territory.name, inputs))
            return [model.storable(name) for name in names if not is_litter(name)]
        return []

    def _with_children(self, found: set[Cell]) -> set[Cell]:
        """A child that lives on may keep what it has read, and serve any later test with it."""
        found |= self._read_by_children | {model.NAMES, model.ENVIRON}
        living = _our_children()
        if self._before_child is not None:
            self._children |= living - self._before_child
            self._before_child = None
        self._children &= living
        self._read_by_children = found if self._children else set()
        return found


def _folders_in(root: str) -> Iterator[str]:
    queue = [root]
    for folder in queue:
        with suppress(OSError), scandir(folder) as listing:
            entries = [] if folder.endswith(f"{sep}.git") else list(listing)
            if folder != root and any(entry.name in _ENVIRONMENT for entry in entries):
                continue
            yield folder
            if len(queue) > _MOST_FOLDERS:
                continue
            for entry in entries:
                is_ours = entry.is_dir(follow_symlinks=False) and entry.name not in _INSTALLED
                if is_ours and not is_litter(entry.name):
                    queue.append(entry.path)


def _our_children() -> set[int]:
    """Those that are still running."""
    living = set()
    for thread in listdir("/proc/self/task"):
        with suppress(OSError), _open(f"/proc/self/task/{thread}/children", "rb") as children:
            for pid in map(int, children.read().split()):
                with suppress(OSError), _open(f"/proc/{pid}/stat", "rb") as status:
                    if not status.read().rpartition(b") ")[2].startswith(b"Z"):
                        living.add(pid)
    return living
