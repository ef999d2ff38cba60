"""What each of the interpreter's events means for a footprint."""

import gc
import os
from _thread import get_ident
from collections.abc import Callable
from opcode import opmap
from os import fsdecode, getpid
from types import CodeType, FrameType, FunctionType, ModuleType
from typing import Any

from pinfold.gate import frameworks, model
from pinfold.gate.model import Kind
from pinfold.gate.observe.access import Access
from pinfold.gate.observe.child import ChildTracer
from pinfold.gate.observe.loading import Loading, namespace
from pinfold.gate.observe.origins import LIBRARY, PROJECT, RUNNER, STANDARD, identity
from pinfold.gate.observe.spawns import EXPECTED, Child, Children, spawning
from pinfold.gate.observe.tracer import Note, Tracer
from pinfold.gate.purity import is_pure, package_of
from pinfold.gate.territory import absolute

TYPE_CHECKING = False  # a child process does without
if TYPE_CHECKING:
    from pinfold.gate.observe.opens import Opens

_IMPORT_NAME = opmap["IMPORT_NAME"]


class Watchers:
    """Each `on_` method takes the frame that caused the event, then the event's arguments."""

    def __init__(self, tracer: Tracer, spool: str) -> None:
        self.tracer = tracer
        self.access = Access(tracer)
        self.loading = Loading(tracer)
        self.children = Children(tracer, spool)
        self.opens: Opens | None = None  # in pytest itself
        self.pid = getpid()
        self.irrelevant_imports: set[tuple[str, int]] = set()  # by name and the importer's globals

    def _explain(self, path: object) -> None:
        if self.opens and isinstance(path, (str, bytes, os.PathLike)):
            self.opens.by_python(absolute(fsdecode(path)))

    def on_open(self, frame: FrameType, path: object, mode: object, flags: int) -> None:
        self._explain(path)
        self.access.opened(path, mode, flags, frame)

    def on_list(self, frame: FrameType, path: object) -> None:
        self._explain("." if path is None else path)
        self.access.touch(Kind.LISTED, "." if path is None else path, frame)

    def on_scan(self, frame: FrameType, path: object) -> None:
        self._explain("." if path is None else path)
        name = self.access.touch(Kind.LISTED, "." if path is None else path, frame)
        if name is not None and self.tracer.origins.of(frame.f_code.co_filename)[0] is not STANDARD:
            self.tracer.scope.scanned.add(name)

    def on_use(self, frame: FrameType, path: object, *rest: object) -> None:
        if not frame.f_code.co_name.startswith("_rmtree"):  # its paths start at a descriptor
            self.access.touch(Kind.PROBED, path, frame)

    def on_move(self, frame: FrameType, source: object, target: object, *rest: object) -> None:
        self.access.touch(Kind.READ, source, frame)
        self.access.made(target, frame)

    def on_retime(self, frame: FrameType, path: object, *rest: object) -> None:
        if (name := self.access.touch(Kind.PROBED, path, frame)) is not None:
            self.tracer.note(Note.RETIMED, name)

    def on_native_read(self, frame: FrameType, path: Any) -> None:
        name = fsdecode(path) if path else ":memory:"
        if name.startswith("file:"):
            from urllib.parse import unquote, urlsplit

            name = unquote(urlsplit(name).path)
        if name != ":memory:":
            self.access.database(name, frame)

    def on_exec(self, frame: FrameType, code: object) -> None:
        if type(code) is CodeType:
            self.loading.executing(code)

    def on_attribute(self, frame: FrameType, thing: Any, name: str) -> None:
        """Whoever takes a function's code may do with it what running would: numba compiles it."""
        if name != "__code__" or type(thing) is not FunctionType:
            return
        origins = self.tracer.origins
        reader, package = origins.of(frame.f_code.co_filename)
        if reader not in (PROJECT, LIBRARY) and package != "dis":
            return
        code = next(part for part in gc.get_referents(thing) if type(part) is CodeType)
        if origins.of(code.co_filename)[0] is PROJECT and package != "pinfold":
            for function in origins.cells_of(code)[:1]:
                self.tracer.add(function)
                if reader is LIBRARY and not is_pure(package):
                    self.tracer.note(Note.UNSEEN, function)

    def on_interpreter(self, frame: FrameType) -> None:
        self.tracer.widen("it starts another interpreter", frame)

    def on_heap(self, frame: FrameType, *arguments: object) -> None:
        gc.unfreeze()  # see `garbage`: frozen objects would not be listed

    def on_hook(self, frame: FrameType, *arguments: object) -> None:
        """Python reports nothing of what runs inside a trace function or an audit hook."""
        if self.tracer.origins.of(frame.f_code.co_filename)[0] == PROJECT:
            self.tracer.widen("it hooks into the interpreter", frame)

    def on_connect(self, frame: FrameType, *arguments: object) -> None:
        self.tracer.scope.cells.add(model.CONNECTED)

    def on_depends(self, frame: FrameType, path: str) -> None:
        kind, name = self.tracer.origins.of(os.fspath(path))
        if kind == PROJECT:
            self.tracer.add(Kind.MODULE.of(name), Kind.ALL_OF.of(name))

    def on_aside(self, frame: FrameType, begins: bool) -> None:
        threads = self.tracer.origins.aside
        (threads.append if begins else threads.remove)(get_ident())

    def on_unbounded(self, frame: FrameType, cause: str) -> None:
        self.tracer.widen(cause, frame)

    def on_popen(self, frame: FrameType, program: Any, words: Any, cwd: Any, env: Any) -> None:
        self.children.announce()
        if program is None:  # as on Windows, where `words` is one line that only the child splits
            self.tracer.widen("it starts a process that the gate cannot identify", frame)
            return
        child, name = spawning(self.tracer, program, words, cwd, env, frame)
        if child is Child.PYTHON:
            self.on_fork(frame)
        elif child is Child.OPAQUE:
            self._opaque_child(name, frame)

    def _opaque_child(self, name: str, frame: FrameType) -> None:
        self.tracer.add(model.ANY_PACKAGE)
        self.children.any = True  # what it starts may be Python, and may outlive the test
        if self.opens and self.opens.available and name != "git":
            self.opens.child_starts()
        else:
            self.tracer.widen(f"it starts {name}", frame)

    def on_os_exec(self, frame: FrameType, program: Any, words: Any, env: Any) -> None:
        if frame.f_code.co_name != "_posix_spawn":  # subprocess has announced this one
            self.on_popen(frame, program, words, None, env)

    def on_system(self, frame: FrameType, *arguments: object) -> None:
        self.children.announce()
        self._opaque_child("a shell", frame)

    def on_fork(self, frame: FrameType) -> None:
        """A Python process is coming. Unless it reports, the scope depends on everything."""
        if isinstance(self.tracer, ChildTracer):
            self.tracer.tell(EXPECTED)
        else:
            self.children.expect()

    def on_source(self, frame: FrameType, thing: Any) -> None:
        """`inspect` serves source from a cache, so opening the file is no sign of it."""
        import inspect

        origin, caller = self.tracer.origins.blame(frame)
        if origin != RUNNER and caller and frame.f_code.co_name != "getframeinfo":
            if caller.f_code.co_filename in frameworks.routing_files:
                return  # FastAPI takes an endpoint's line, for its error messages
            try:
                self.access.touch(Kind.READ, inspect.getfile(thing), caller)
            except (TypeError, OSError):
                return  # `inspect` is about to say so itself

    def on_probe(self, frame: FrameType, path: object, metadata: bool) -> None:
        self.access.probed(path, frame, metadata=metadata)

    def on_variable(self, frame: FrameType, name: str | bytes) -> None:
        if isinstance(name, (str, bytes)):
            self.access.variable(fsdecode(name), frame)

    def on_environ(self, frame: FrameType, names: list[str]) -> None:
        self.access.environ(names, frame)

    def on_import(self, frame: FrameType, name: str, space: Any, wanted: Any, level: int) -> None:
        key = name, identity(space)
        if level:
            package = (space.get("__package__") or "").rsplit(".", level - 1)[0]
            name = f"{package}.{name}" if name else package
        if frame.f_code.co_name == "_call_with_frames_removed":
            return  # importlib fetches a parent package
        spelled = frame.f_code.co_code[frame.f_lasti] == _IMPORT_NAME
        importer = self.tracer.origins.of(frame.f_code.co_filename)[0]
        if spelled and importer in (LIBRARY, STANDARD, RUNNER) and not self.loading.cells_for(name):
            self.irrelevant_imports.add(key)  # the bulk of all imports
            if level or importer is STANDARD:
                return
        self.loading.imported(name, wanted or (), frame, spelled=spelled)

    def on_run(self, frame: FrameType, module: ModuleType) -> None:
        importing = getattr(namespace(module).get("__spec__"), "_initializing", False)
        if not importing or (frame.f_back and frame.f_back.f_code.co_name == "_load"):
            self.loading.handed(module, frame)

    def on_search(self, frame: FrameType, name: str, folders: Any) -> None:
        self.loading.searching(name, folders)

    def on_look_for(self, frame: FrameType, name: str) -> None:
        """`find_spec` tells whether a package is there, without importing it."""
        self.loading.library_wanted(name.partition(".")[0], frame, spelled=False)

    def on_metadata(self, frame: FrameType, name: str | None) -> None:
        """With no name, the caller goes through all that is installed."""
        tracer = self.tracer
        origin, caller = tracer.origins.blame(frame)
        package = tracer.origins.of(caller.f_code.co_filename)[1] if caller else ""
        if name:
            cell = Kind.PACKAGE.of(model.distribution(name))
        else:
            cell = model.ENTRY_POINTS if origin is LIBRARY else model.ANY_PACKAGE
        if origin is LIBRARY and package:
            tracer.note(Note.CALLER, cell, Kind.LIBRARY.of(package_of(package)))
        elif origin is not RUNNER:
            tracer.use(caller, cell)


AUDITED: dict[str, Callable[..., None]] = {
    "open": Watchers.on_open,
    "exec": Watchers.on_exec,
    "subprocess.Popen": Watchers.on_popen,
    "pinfold.depends": Watchers.on_depends,
    "pinfold.aside": Watchers.on_aside,
    "pinfold.unbounded": Watchers.on_unbounded,
    "os.listdir": Watchers.on_list,
    "os.scandir": Watchers.on_scan,
    **dict.fromkeys(("os.chdir", "os.remove", "os.rmdir", "os.mkdir"), Watchers.on_use),
    **dict.fromkeys(("os.utime", "os.chmod"), Watchers.on_retime),
    **dict.fromkeys(("os.rename", "os.link"), Watchers.on_move),
    **dict.fromkeys(("sqlite3.connect", "ctypes.dlopen"), Watchers.on_native_read),
    "object.__getattr__": Watchers.on_attribute,
    "cpython.PyInterpreterState_New": Watchers.on_interpreter,
    **dict.fromkeys(("socket.connect", "socket.getaddrinfo"), Watchers.on_connect),
    **dict.fromkeys(("socket.gethostbyname", "socket.sendto"), Watchers.on_connect),
    **dict.fromkeys(("gc.get_objects", "gc.get_referrers"), Watchers.on_heap),
    **dict.fromkeys(("sys.settrace", "sys.setprofile", "sys.addaudithook"), Watchers.on_hook),
    "sys.monitoring.register_callback": Watchers.on_hook,
    **dict.fromkeys(("os.exec", "os.posix_spawn"), Watchers.on_os_exec),
    **dict.fromkeys(("os.system", "os.spawn", "os.startfile"), Watchers.on_system),
    **dict.fromkeys(("os.fork", "os.forkpty"), Watchers.on_fork),
}
