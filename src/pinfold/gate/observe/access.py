"""Files, folders and environment variables that code reads."""

import os
from os import fsdecode, lstat, sep
from os.path import split
from stat import S_ISLNK
from types import FrameType

from pinfold.gate import model
from pinfold.gate.model import Cell, Kind
from pinfold.gate.observe.origins import GENERATED, LIBRARY, PROJECT, RUNNER, STANDARD, Origin
from pinfold.gate.observe.tracer import Note, Scope, Tracer
from pinfold.gate.purity import package_of
from pinfold.gate.territory import absolute, is_litter, kind_of
from pinfold.gate.volatile import is_volatile

_readlink = os.readlink
_SYSTEM = ("/etc/", "/usr/", "/lib/", "/System/", "/Library/")
# These open and probe source files to show or locate code, not to use it.
_SOURCE_FINDERS = ("linecache.py", "inspect.py", "traceback.py", "<frozen linecache>")
_PACKAGE_SCANNERS = (f"importlib{sep}metadata{sep}__init__.py", f"pkg_resources{sep}__init__.py")
# These read a file anew for each request.
_SERVING_FILES = (
    "django.views.static",
    "django.contrib.staticfiles.finders",
    "django.http.response",
)
# Callers of `stat` that ask only what kind of thing is there.
_KIND_ONLY = frozenset(
    (
        *("exists", "lexists", "isfile", "isdir", "islink", "ismount", "samefile", "_samefile"),
        *("is_file", "is_dir", "is_symlink", "realpath", "_joinrealpath", "resolve"),
        *("_access_check", "select_exists", "_rmtree_safe_fd", "_rmtree_safe_fd_step", "rmtree"),
    )
)


class Access:
    def __init__(self, tracer: Tracer) -> None:
        self.tracer = tracer
        self._real: dict[str, str] = {}
        self._makers: dict[str, set[Cell]] = {}  # by file: the footprint of the test that wrote it

    def opened(self, path: object, mode: object, flags: int, frame: FrameType) -> None:
        if frame.f_code.co_name.startswith("_rmtree"):
            return  # its paths start at a descriptor
        if flags & (os.O_TRUNC | os.O_EXCL) and flags & (os.O_WRONLY | os.O_RDWR):
            self.made(path, frame)
        elif flags & os.O_WRONLY:
            self.touch(Kind.PROBED, path, frame)
            self._wrote(path, frame)
        elif (name := self.touch(Kind.READ, path, frame)) is not None:
            if flags & os.O_RDWR:
                self.may_write(name)
            # Events omit `dir_fd`, so we lose sight of what is opened through this descriptor.
            place = self.tracer.territory.path(name)
            if mode is None and kind_of(place).startswith("folder"):
                self.tracer.widen(f"the folder {name or '.'} was opened as a descriptor", frame)

    def database(self, path: str, frame: FrameType) -> None:
        """SQLite opens the file, and its journal, from C."""
        tracer = self.tracer
        name = tracer.territory.name(path)
        library = self._importing(frame) if tracer.library_imports else ""
        if library and name is not None and name == model.storable(name):
            # A task queue opens its own as it is imported. Only its users can get at that.
            tracer.databases.add(absolute(path))
            for cell in (Kind.READ.of(name), Kind.READ.of(f"{name}-wal")):
                tracer.note(Note.CALLER, cell, Kind.OBJECTS.of(package_of(library)))
        else:
            name = self.touch(Kind.READ, path, frame)
            self.touch(Kind.READ, f"{path}-wal", frame)
        if name is not None:
            self.may_write(name)

    def may_write(self, name: str) -> None:
        if not self.tracer.scope.running:
            self.tracer.note(Note.OWN_FILE, name)

    def made(self, path: object, frame: FrameType) -> None:
        """A file or folder is being created, which needs only the folder above it."""
        if isinstance(path, (str, bytes, os.PathLike)):
            full = absolute(fsdecode(path))
            if self.tracer.territory.name(full) is not None:
                self.touch(Kind.PROBED, split(full)[0], frame)
                self.tracer.scope.written.add(full)
            self._wrote(full, frame)

    def _wrote(self, path: object, frame: FrameType) -> None:
        scope = self.tracer.scope
        if scope.running and isinstance(path, (str, bytes, os.PathLike)):
            full = absolute(fsdecode(path))
            if self.tracer.origins.blame(frame)[0] is not RUNNER and not full.startswith("/dev/"):
                self._makers[full] = scope.cells

    def probed(self, path: object, frame: FrameType, *, metadata: bool) -> None:
        """`metadata`: the caller gets the size and times too, which follow the content."""
        if metadata and frame.f_code.co_name not in _KIND_ONLY:
            caller = frame.f_back
            if frame.f_code.co_name == "lstat" and caller:
                caller = caller.f_back
            metadata = not (caller and caller.f_code.co_name in _KIND_ONLY)
        else:
            metadata = False
        self.touch(Kind.READ if metadata else Kind.PROBED, path, frame)

    def touch(self, kind: Kind, path: object, frame: FrameType) -> str | None:
        """Record that `frame` reads, lists or probes `path`. Returns its name, if recorded."""
        tracer = self.tracer
        origin, caller = tracer.origins.blame(frame)
        if origin is RUNNER or not isinstance(path, (str, bytes, os.PathLike)):
            return None
        if _is_machinery(frame, caller):
            return None
        full = absolute(fsdecode(path))
        if full in self._makers:
            self._inherit(self._makers[full], tracer.scope)
        name = tracer.territory.name(full)
        if name is None and kind is not Kind.PROBED and "-packages" not in full:
            name = self._outside(full, kind, origin)
        if name is None or is_litter(name) or full in tracer.scope.written:
            return None
        if name != model.storable(name):
            tracer.widen(f"the name of {name} is not valid Unicode")
            return None
        cell = kind.of(name) if kind is Kind.READ else tracer.sight(kind, name)
        if kind is Kind.READ:
            tracer.sight(Kind.PROBED, name)
        tracer.use(caller, cell)
        is_followed = any(full.endswith(asked) for asked, _ in tracer.answering)  # by an adapter
        if origin is LIBRARY and tracer.scope.running and not is_followed:
            self._may_be_kept(cell, caller)
        return name

    def _inherit(self, maker: set[Cell], reader: Scope) -> None:
        """A file that one test wrote and another reads carries all that the first depended on."""
        if reader.running and maker is not reader.cells:
            reader.cells |= maker

    def _outside(self, full: str, kind: Kind, origin: Origin) -> str | None:
        """A link may lead back into the project, and a file beside it may be an input."""
        territory = self.tracer.territory
        if (name := territory.name(self._resolve(full))) is not None:
            return name
        # What a library reads to set itself up describes the machine.
        is_system = self.tracer.library_imports or full.startswith(_SYSTEM)
        if kind is Kind.READ and (origin is PROJECT or not is_system):
            return territory.outside_input(full)
        return None

    def _resolve(self, full: str, hops: int = 40) -> str:
        folder, last = split(full)
        if not last:
            return full
        if folder not in self._real:
            self._real[folder] = self._resolve(folder, hops)
        full = f"{self._real[folder].rstrip(sep)}{sep}{last}"
        try:
            if hops and S_ISLNK(lstat(full).st_mode):
                target = _readlink(full)
                base = "" if target.startswith(sep) else f"{self._real[folder]}{sep}"
                return self._resolve(absolute(base + target), hops - 1)
        except (OSError, ValueError):
            pass
        return full

    def _may_be_kept(self, cell: Cell, frame: FrameType | None) -> None:
        """A template engine reads a file once. Later tests that pass through the same library
        functions may be served from its cache."""
        tracer = self.tracer
        if frame and frame.f_globals.get("__name__", "").startswith(_SERVING_FILES):
            return
        while frame:
            origin = tracer.origins.of(frame.f_code.co_filename)[0]
            if origin in (PROJECT, RUNNER):
                return
            if tracer.origins.may_keep(frame.f_code):
                tracer.note(Note.CALLER, cell, tracer.through(frame.f_code))
            frame = frame.f_back

    def variable(self, name: str, frame: FrameType) -> None:
        tracer = self.tracer
        if name in tracer.scope.unread:  # `dict(os.environ)` lists the names, then reads each
            tracer.scope.unread.discard(name)
            return
        origin, caller = tracer.origins.blame(frame)
        if origin == RUNNER:
            return
        if name == "PATH" and (asker := _path_searcher(frame)):
            if command := asker.f_locals.get("cmd"):
                tracer.add(Kind.PROGRAM.of(model.storable(fsdecode(command))))
            return
        is_of_the_locale = name.startswith(("LANG", "LC_"))
        if is_of_the_locale and (library := tracer.library_imports and self._importing(frame)):
            tracer.note(Note.CALLER, Kind.VARIABLE.of(name), Kind.LIBRARY.of(package_of(library)))
            return
        # Plugins and libraries ask for the terminal's size or `CI` while they set themselves up.
        setting_up = tracer.library_imports or not tracer.scope.running
        if origin in (PROJECT, GENERATED) or not (setting_up and is_volatile(name)):
            tracer.use(caller, Kind.VARIABLE.of(model.storable(name)))

    def environ(self, names: list[str], frame: FrameType) -> None:
        tracer = self.tracer
        origin, caller = tracer.origins.blame(frame)
        if origin != RUNNER:
            tracer.scope.unread = set(names)
            if copier := tracer.library_imports and self._importing(frame):
                tracer.note(Note.COPIER, package_of(copier))
            else:
                tracer.use(caller, model.ENVIRON)

    def _importing(self, frame: FrameType | None) -> str:
        """The library whose import is under way. Only its users can get at what it keeps."""
        while frame and frame.f_code.co_name != model.TOP_LEVEL:
            frame = frame.f_back
        origin, package = self.tracer.origins.of(frame.f_code.co_filename if frame else "<>")
        return package if origin in (LIBRARY, STANDARD) else ""


def _is_machinery(frame: FrameType | None, caller: FrameType | None) -> bool:
    """Is the standard library importing, or showing source, rather than reading for `caller`?"""
    if frame and frame.f_code.co_filename.startswith("<frozen importlib"):
        asker = frame.f_back  # `pkgutil.get_data` is the one errand that passes through here
        return not asker or asker.f_code.co_filename.startswith("<frozen ")
    while frame and frame is not caller:
        filename = frame.f_code.co_filename
        if filename.endswith(_SOURCE_FINDERS):
            return not (frame.f_back is caller and frame.f_code.co_name.startswith("getline"))
        if filename.endswith(_PACKAGE_SCANNERS):
            return frame.f_code.co_name != "read_text"
        frame = frame.f_back
    return False


def _path_searcher(frame: FrameType | None) -> FrameType | None:
    """Those who search PATH depend on what they find there, not on how it is spelled."""
    for _ in range(3):
        if not frame:
            break
        if frame.f_code.co_name in ("which", "get_exec_path") and (
            frame.f_globals.get("__name__") in ("shutil", "os")
        ):
            return frame
        frame = frame.f_back
    return None
