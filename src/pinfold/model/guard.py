"""Stop a call to a real provider before its first packet, the name look-up included.

A client made at import keeps the real URL and key, whatever the environment says later. An audit
hook sees every look-up and connection in this process, and patches nobody.

All through the run it stops the providers' hosts, the addresses in the base-URL variables, and
proxies, which hide where a call goes. While a test uses the scripted model it stops all HTTPS that
would leave the machine, since an application may spell out the address of any gateway.
"""

import os
import re
import socket
import sys
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any, Protocol
from urllib.parse import urlsplit

from pinfold.core.errors import BadInput, CheckFailed
from pinfold.model.environment import URLS

_PROVIDERS = re.compile(
    r"(.+\.)?(api\.openai\.com|api\.anthropic\.com|(openai|services\.ai)\.azure\.com"
    r"|(generativelanguage|(.+-)?aiplatform)\.googleapis\.com|bedrock-[\w-]+\..+\.(amazonaws\.com|api\.aws)"
    r"|openrouter\.ai|api\.(groq|deepseek|cohere)\.com|api\.(mistral|x|fireworks|together|perplexity)\.ai"
    r"|api\.together\.xyz|gateway\.smith\.langchain\.com)"
)
_LOOPBACK = re.compile(r"(.+\.)?localhost|127(\.\d+){3}|::1?|0\.0\.0\.0|")
_PROXIES = [f"{kind}_proxy" for kind in ("https", "http", "all")]
_WATCHED = (*URLS, "OPENAI_PROXY", "ANTHROPIC_PROXY", *_PROXIES, *map(str.upper, _PROXIES))
_EVENTS = frozenset({"socket.getaddrinfo", "socket.gethostbyname", "socket.connect"})
_HTTPS = 443

Address = tuple[str, int | None]


class _Owner(Protocol):
    closed: bool


_guards: list["Guard"] = []
_allowed: list[tuple[_Owner, Address]] = []
_thread = threading.local()
_hooked = False


def _audit(event: str, arguments: tuple[Any, ...]) -> None:
    if event in _EVENTS and _guards and not getattr(_thread, "exempt", False):
        if event != "socket.connect":
            _guards[-1].look_up(*arguments[:2])
        elif arguments[0].family in (socket.AF_INET, socket.AF_INET6):
            _guards[-1].connect(*arguments)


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


def _parse(url: str, usual_port: int | None) -> Address | None:
    with suppress(ValueError):
        parts = urlsplit(url if "//" in url else f"//{url}")
        if parts.hostname:
            port = parts.port or {"https": _HTTPS, "http": 80}.get(parts.scheme, usual_port)
            return _name(parts.hostname), port
    return None


def _addresses(variables: Mapping[str, str]) -> dict[Address, str]:
    found = ((_parse(url, 80), name) for name in _WATCHED if (url := variables.get(name)))
    return {address: name for address, name in found if address}


class Guard:
    def __init__(self, report: Callable[[str], None]) -> None:
        global _hooked
        self.own_port = 0
        self._report = report
        self._always = _addresses(os.environ)
        self._real: Mapping[str, str] | None = None  # set while a test uses the scripted model
        self._opened: list[tuple[int, socket.AddressFamily, Any]] | None = None  # while lifted
        _guards.append(self)
        if not _hooked:
            _hooked = True
            sys.addaudithook(_audit)

    def tighten(self, real: Mapping[str, str]) -> None:
        """`real` is what the base-URL variables said before they were changed."""
        self._real, self._opened = real, None

    def lift(self) -> None:
        self._opened = []

    def reset(self) -> None:
        # A pooled connection needs no look-up, so a later test could call the provider through it.
        for descriptor, family, address in self._opened or ():
            with suppress(OSError), socket.fromfd(descriptor, family, socket.SOCK_STREAM) as copy:
                if copy.getpeername()[:2] == address[:2]:
                    copy.shutdown(socket.SHUT_RDWR)
        self._real = self._opened = None

    def close(self) -> None:
        _guards.remove(self)

    def look_up(self, host: str | bytes | None, port: int | str | None = None) -> None:
        if self._opened is None and (name := _name(host)) != "localhost":
            self._check(name, int(port) if port and str(port).isdigit() else None, named=True)

    def connect(self, client: socket.socket, address: Any) -> None:
        name, port = _name(address[0]), address[1]
        if self._opened is not None:
            if port == _HTTPS or port in {watched for _, watched in self._always}:
                self._opened.append((client.fileno(), client.family, address))
        elif (name, port) != ("localhost", self.own_port):
            try:
                self._check(name, port, named=False)
            except CheckFailed:
                client.close()  # its owner cleans up only after an OSError
                raise

    def _check(self, host: str, port: int | None, *, named: bool) -> None:
        allowed = {address for owner, address in _allowed if not owner.closed}
        if allowed & {(host, port), (host, None)}:
            return
        watched = self._always | _addresses(self._real or {})
        if variable := watched.get((host, port)):
            why = f"the address in {variable}"
        elif _PROVIDERS.fullmatch(host):
            why = "a model provider"
        # Where a name is allowed, a bare address may be what that name stands for.
        elif (
            self._real is not None
            and port == _HTTPS
            and host != "localhost"
            and (named or not allowed)
        ):
            why = "HTTPS that would leave this machine"
        else:
            return
        where = f"{host}:{port}" if port else host
        problem = (
            f"Stopped a connection to {where} ({why}), so nothing was sent.\n"
            "A client that was created at import, or in a test without `scripted_model`, keeps the "
            "real URL and key. Create it in a fixture or at first use, or give it "
            "`base_url=scripted_model.url`.\n"
            f'If this is no model call: scripted_model.allow("{where}"). A test without '
            "`scripted_model` that means to call a provider takes @pytest.mark.live."
        )
        self._report(problem)
        raise CheckFailed(problem, code="real_call")  # no OSError, which SDKs would retry
