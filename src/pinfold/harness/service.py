"""The application's server, as a real process that a test can stop, kill and restart."""

import functools
import os
import re
import shlex
import shutil
import socket
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Self

from pinfold.core import processes
from pinfold.core.errors import Invalid, Misuse
from pinfold.core.guard import guard
from pinfold.core.settings import StrPath
from pinfold.harness import ports
from pinfold.harness.polling import eventually
from pinfold.harness.sandbox import (
    MARK,
    Sandbox,
    Variables,
    Word,
    clip,
    describe_status,
    words,
)

__tracebackhide__ = True

_open: list["Service"] = []
_in_this_test: dict["Service", int] = {}  # with where its log stood when the test began


class Service:
    """A server on a free loopback port. Use it in a `with` block, in a fixture of any scope.

    `{port}`, `{host}`, `{url}` and `{folder}` are filled in in `command` and `env`, and `PORT` is
    set. It is ready once the port accepts connections and `ready` holds: a path that answers 2xx,
    a compiled pattern found in the log, or a function of the service that returns something true.
    """

    def __init__(
        self,
        command: str | Sequence[Word],
        *,
        ready: "str | re.Pattern[str] | Callable[[Service], object] | None" = None,
        env: Variables | None = None,
        inherit: Iterable[str] = (),
        cwd: StrPath | None = None,
        timeout: float = 60,
        root: StrPath | None = None,
        python_path: Iterable[StrPath] = (),
    ) -> None:
        if isinstance(ready, str) and not ready.startswith("/"):
            raise Invalid(
                f"ready={ready!r} is not a path such as '/health'. "
                "To wait for a line in the log, pass re.compile(…)."
            )
        self._command = words(command)
        self._ready = ready
        self._timeout = timeout
        self._temporary = root is None
        root = root or tempfile.mkdtemp(prefix="pinfold-service-")
        self._sandbox = Sandbox(root, env, inherit, python_path)
        self.folder = self._sandbox.folder
        self.home = self._sandbox.home
        self.env = self._sandbox.env
        """Change it to restart the service with other settings."""
        self._cwd = Path(cwd).absolute() if cwd else self.folder
        self.host = ports.HOST
        self.port, self._reservation = ports.reserve()
        self.url = f"http://{self.host}:{self.port}"
        self._log_path = self._sandbox.root / "service.log"
        self._log_path.touch()
        self._last_log: bytes | None = None  # once closed, when the file may be gone
        self._process: processes.Child | None = None
        self._guard: ExitStack | None = None  # from a start until all of it has been ended
        self._environment: dict[str, str] = {}
        self._accounted_for = True
        _open.append(self)
        _in_this_test[self] = 0

    def __enter__(self) -> Self:
        try:
            return self if self.running else self.start()
        except BaseException:
            self.close()
            raise

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        self._accounted_for |= error is not None  # one failure is enough
        self.close()

    @property
    def running(self) -> bool:
        if self._process and self._process.poll() is not None:
            self._end(grace=0)  # its children, while its id cannot yet mean another process
        return self._guard is not None

    @property
    def pid(self) -> int:
        return self._started().pid

    @property
    def log(self) -> str:
        """Both streams, of every start so far."""
        return self._log_from(0)

    def start(self) -> Self:
        """Start on the same port and in the same folder as before, and wait until ready."""
        if self._last_log is not None or self.running:
            raise Misuse(f"The service is {'already running' if self.running else 'closed'}.")
        if not ports.is_free(self.port):
            raise self._failure(f"cannot start: another process holds port {self.port}")
        defaults = {"PORT": "{port}", "PYTHONUNBUFFERED": "1"}
        own = {name: self._fill(value) for name, value in (defaults | self.env).items() if value}
        self._environment = self._sandbox.environment(own)
        since = self._log_path.stat().st_size
        self._spawn()
        try:
            self._wait_until_ready(since)
        except BaseException:
            self.kill()
            raise
        self._accounted_for = False
        return self

    def stop(self, *, grace: float = 10) -> int:
        """SIGTERM, and SIGKILL after `grace` seconds. Returns the exit status."""
        process = self._started()
        if self.running and grace:
            family = processes.tree(process.pid, self._sandbox.census.older)
            process.terminate()  # alone, so that it can wind its workers down in its own order
            if not processes.wait(process, grace):
                grace = 0
            processes.end(family, grace=grace)
        self._end(grace)
        self._accounted_for = True
        return process.returncode

    def kill(self) -> int:
        """SIGKILL to the whole tree, as in a crash: nothing gets to clean up."""
        return self.stop(grace=0)

    def restart(self) -> Self:
        self.stop()
        return self.start()

    def wait(self, *, timeout: float = 30) -> int:
        """Wait for the service to exit by itself. Returns the exit status."""
        if not processes.wait(self._started(), timeout):
            raise self._failure(f"is still running after {timeout:g} s")
        return self.stop()

    def close(self) -> None:
        """Stop for good. Fails if the service had crashed and the test never noticed."""
        if self not in _open:
            return
        unnoticed = not self._accounted_for and not self.running
        try:
            status = self.stop() if self._process else 0
        finally:
            self._end(grace=0)
            _open.remove(self)
            self._reservation.close()
            self._last_log = self._log_path.read_bytes()
            if self._temporary:
                shutil.rmtree(self._sandbox.root, ignore_errors=True)
        if unnoticed and status:
            problem = f"crashed with {describe_status(status)} (if that is meant, call `wait()`)"
            raise self._failure(problem)

    def _started(self) -> processes.Child:
        if self._process is None:
            raise Misuse("The service was never started. Use `with`, or call `start()`.")
        return self._process

    def _fill(self, word: Word) -> str:
        known = "|".join(("port", "host", "url", "folder"))  # other braces stay, as in JSON
        return re.sub(rf"\{{({known})\}}", lambda name: str(getattr(self, name[1])), str(word))

    def _spawn(self) -> None:
        with open(self._log_path, "ab") as log:
            try:
                self._process = processes.start(
                    [self._fill(word) for word in self._command],
                    cwd=self._cwd,
                    env=self._environment,
                    stdout=log,
                    stderr=log,
                )
            except OSError as error:
                raise self._failure(f"cannot start: {error}") from None
        own = self._sandbox.environment({"PYTHONPATH": os.pathsep.join(sys.path), MARK: None})
        self._guard = ExitStack()
        watch = self._guard.enter_context(guard(mark=f"{MARK}={self._sandbox.mark}", env=own))
        watch(self._process.pid)

    def _end(self, grace: float) -> None:
        if self._guard:
            processes.end_tree(self.pid, grace=grace, but=self._sandbox.census.older)
            self._sandbox.sweep(grace=grace)
            self._started().wait()
            self._guard.close()
            self._guard = None

    def _wait_until_ready(self, since: int) -> None:
        deadline = time.monotonic() + self._timeout
        while True:
            try:
                self._probe(since, max(0.1, deadline - time.monotonic()))
                return
            except Exception as error:
                reason = f"{type(error).__name__}: {error}"
                if isinstance(error, TypeError) or isinstance(error.__cause__, NameError):
                    raise  # a mistake in `ready` itself
            if not self.running:
                status = describe_status(self._started().returncode)
                raise self._failure(f"ended with {status} before it was ready")
            if time.monotonic() > deadline:
                raise self._failure(f"was not ready after {self._timeout:g} s ({reason})")
            time.sleep(0.01)

    def _probe(self, since: int, timeout: float) -> None:
        from http.client import HTTPConnection  # unlike urllib, it follows no proxy or redirect

        if isinstance(self._ready, str):
            with closing(HTTPConnection(self.host, self.port, timeout=timeout)) as connection:
                connection.request("GET", self._ready)
                with connection.getresponse() as response:
                    if response.status // 100 != 2:
                        raise AssertionError(f"GET {self._ready} answered {response.status}")
            return
        socket.create_connection((self.host, self.port), timeout).close()
        if isinstance(self._ready, re.Pattern):
            if not self._ready.search(self._log_from(since)):
                raise AssertionError(f"the log has no match for {self._ready.pattern!r}")
        elif self._ready:
            eventually(functools.partial(self._ready, self), timeout=0)

    def _log_from(self, offset: int) -> str:
        if self._last_log is not None:
            return self._last_log[offset:].decode(errors="replace")
        with open(self._log_path, "rb") as log:
            log.seek(offset)
            return log.read().decode(errors="replace")

    def _shown(self, text: str) -> str:
        return clip(self._sandbox.redact(text, self._environment))

    def _failure(self, problem: str) -> AssertionError:
        command = shlex.join(map(self._fill, self._command))
        lines = [f"The service {problem}.", f"command: {command}", f"folder:  {self._cwd}"]
        return AssertionError(self._shown("\n".join([*lines, "log:", self.log or "(empty)"])))


def begin_test() -> None:
    _in_this_test.clear()
    _in_this_test.update({service: service._log_path.stat().st_size for service in _open})


def log_sections() -> list[tuple[str, str]]:
    """What each service logged during this test, as sections of pytest's report."""
    sections = []
    for service, offset in _in_this_test.items():
        ended = service._process and service._process.returncode
        state = f", ended with {describe_status(ended)}" if ended else ""
        # A service that died in an earlier test left its last words before the offset.
        log = service._log_from(offset) or (service.log if ended else "")
        title = f"Captured log of the service at {service.url}{state}"
        sections.append((title, service._shown(log) or "(nothing during this test)"))
    return sections
