"""Stop a call to a real provider before its first packet, the name look-up included.

The environment leads most clients to the scripted model. The guard is for the others, such as one
whose address is spelled out in the code. It judges this process and its Python children.

All through the run it stops the providers' hosts, the addresses in the base-URL variables, and
proxies, which hide where a call goes. While a test uses the scripted model it stops all HTTPS that
would leave the machine, since an application may spell out the address of any gateway.
"""

import os
import re
import socket
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any, Protocol
from urllib.parse import urlsplit

from pinfold.core import connections
from pinfold.core.errors import BadInput, CheckFailed
from pinfold.core.secrets import peek_environment
from pinfold.model.catalog import HOST_PATTERN
from pinfold.model.environment import ALL_URLS

_PROVIDERS = re.compile(HOST_PATTERN)
_LOOPBACK = re.compile(r"(.+\.)?localhost|127(\.\d+){3}|::1?|0\.0\.0\.0|")
_PROXIES = [f"{kind}_proxy" for kind in ("https", "http", "all")]
_WATCHED = {*ALL_URLS, "OPENAI_PROXY", "ANTHROPIC_PROXY", *_PROXIES, *map(str.upper, _PROXIES)}
_HTTPS = 443

Address = tuple[str, int | None]


class _Owner(Protocol):
    closed: bool


_allowed: list[tuple[_Owner, Address]] = []
_thread = threading.local()


@contextmanager
def exempt() -> Iterator[None]:
    """For the thread that forwards a call on purpose."""
    _thread.exempt = True
    try:
        yield
    finally:
        _thread.exempt = False


def allow(owner: _Owner, hosts: Sequence[str]) -> None:
    for host in hosts:
        if not (isinstance(host, str) and (address := _parse(host, None))):
            raise BadInput(f'allow() takes hosts such as "example.com:443", not {host!r}.')
        _allowed.append((owner, address))


def _name(host: str | bytes | None) -> str:
    name = os.fsdecode(host or "").lower().rstrip(".")
    return "localhost" if _LOOPBACK.fullmatch(name) else name


def _number(port: object) -> int | None:
    if port == "https":
        return _HTTPS
    return int(str(port)) if str(port).isdigit() else None


def _parse(url: str, usual_port: int | None) -> Address | None:
    with suppress(ValueError):
        parts = urlsplit(url if "//" in url else f"//{url}")
        if parts.hostname:
            port = parts.port or {"https": _HTTPS, "http": 80}.get(parts.scheme, usual_port)
            return _name(parts.hostname), port
    return None


def _addresses(variables: Mapping[str, str]) -> dict[Address, str]:
    names = sorted(_WATCHED & variables.keys())
    return {address: name for name in names if (address := _parse(variables[name], 80))}


class Guard:
    def __init__(self, report: Callable[[str], None]) -> None:
        self.own_port = 0
        self._report = report
        self._always = _addresses(peek_environment())
        self._real: Mapping[str, str] | None = None  # set while a test uses the scripted model
        self._opened: list[tuple[int, socket.AddressFamily, Address]] | None = None  # while lifted
        connections.watch(self._see)

    def also_watch(self, variables: Mapping[str, str]) -> None:
        self._always |= _addresses(variables)

    def tighten(self, real: Mapping[str, str]) -> None:
        """`real` is what the base-URL variables said before they were changed."""
        self._real = real
        self._opened = None

    def lift(self) -> None:
        self._opened = []

    def reset(self) -> None:
        # A pooled connection needs no look-up, so a later test could call the provider through it.
        for descriptor, family, address in self._opened or ():
            with suppress(OSError), socket.fromfd(descriptor, family, socket.SOCK_STREAM) as copy:
                if copy.getpeername()[:2] == address:
                    copy.shutdown(socket.SHUT_RDWR)
        self._real = self._opened = None

    def close(self) -> None:
        connections.watchers.remove(self._see)

    def _see(self, host: str | bytes | None, port: Any, client: socket.socket | None) -> None:
        if getattr(_thread, "exempt", False):
            return
        if self._opened is not None and client is not None:
            watched_ports = {watched for _, watched in self._always}
            if port == _HTTPS or port in watched_ports:
                self._opened.append((client.fileno(), client.family, (str(host), port)))
        if problem := self.judge(host, port, is_look_up=client is None):
            if client is not None:
                client.close()  # its owner cleans up only after an OSError
            raise CheckFailed(problem, code="real_call")  # no OSError, which SDKs would retry

    def judge(self, host: str | bytes | None, port: object, is_look_up: bool) -> str:
        """Why this address is forbidden, or nothing. A forbidden one is reported too."""
        name = _name(host)
        number = _number(port)
        if self._opened is not None or (name, number) == ("localhost", self.own_port):
            return ""
        why = self._reason(name, number, is_look_up)
        if not why:
            return ""
        where = f"{name}:{number}" if number else name
        problem = (
            f"Stopped a connection to {where} ({why}), so nothing was sent.\n"
            "A client keeps the real URL if the code spells it out, or if it was created in a test "
            "without `scripted_model`. Let it read the URL from the environment, or give it "
            "`base_url=scripted_model.url`.\n"
            f'If this is no model call: scripted_model.allow("{where}"). A test without '
            "`scripted_model` that means to call a provider takes @pytest.mark.live."
        )
        self._report(problem)
        return problem

    def _reason(self, host: str, port: int | None, is_look_up: bool) -> str:
        allowed = {address for owner, address in _allowed if not owner.closed}
        if allowed & {(host, port), (host, None)}:
            return ""
        watched = self._always | _addresses(self._real or {})
        if variable := watched.get((host, port)):
            return f"the address in {variable}"
        if _PROVIDERS.fullmatch(host):
            return "a model provider"
        leaves = self._real is not None and port == _HTTPS and host != "localhost"
        # Where a name is allowed, a bare address may be what that name stands for.
        if leaves and (is_look_up or not allowed):
            return "HTTPS that would leave this machine"
        return ""
