"""The variables that point SDKs at the scripted model."""

import os
import sys
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from importlib import import_module
from typing import NamedTuple

from pinfold.core import connections
from pinfold.core.recording import bookkeeping
from pinfold.core.secrets import peek_environment
from pinfold.model.catalog import ANTHROPIC, COMMON, GEMINI, OPENAI, PROVIDERS, RARE, Provider

DUMMY_KEY = "pinfold-dummy-key"

URLS = tuple(name for provider in COMMON for name in provider.urls)
KEYS = tuple(name for provider in COMMON for name in provider.keys if "_TOKEN" not in name)
AWS_KEYS = ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY")
_AWS_SOURCES = (
    "AWS_ACCESS_KEY",
    "AWS_PROFILE",
    "AWS_CONTAINER",
    "AWS_WEB_",
    "AWS_SHARED",
    "AWS_CONFIG",
)
ALL_URLS = tuple(name for provider in PROVIDERS.values() for name in provider.urls)
_RARE_VARIABLES = {name: provider for provider in RARE for name in (*provider.urls, *provider.keys)}
# Where one of these is set, it holds a credential or leads a client past the base URL.
REMOVED = (
    "ANTHROPIC_AUTH_TOKEN",
    "ANTHROPIC_FOUNDRY_RESOURCE",
    "ANTHROPIC_PROXY",
    "AWS_BEARER_TOKEN_BEDROCK",  # botocore sends it over HTTPS only
    "AZURE_OPENAI_AD_TOKEN",
    "GOOGLE_GENAI_USE_ENTERPRISE",
    "GOOGLE_GENAI_USE_VERTEXAI",
    "LANGSMITH_GATEWAY",
    "OPENAI_ADMIN_KEY",
    "OPENAI_PROXY",
    "OPENAI_WEBSOCKET_BASE_URL",
)


class _Change(NamedTuple):
    """Of one variable. None is unset."""

    before: str | None
    after: str | None


Changes = Mapping[str, _Change]


def dummy_key(variable: str) -> str:
    """It names its variable, so that a forwarded call gets the key that its client meant."""
    return DUMMY_KEY if variable in OPENAI.keys else f"{DUMMY_KEY}-{variable.lower()}"


def base_url(url: str, provider: Provider) -> str:
    if provider is OPENAI:
        return f"{url}/v1"
    return url if provider in (ANTHROPIC, GEMINI) else f"{url}/to/{provider.name}"


def _pointing(url: str, provider: Provider) -> dict[str, str]:
    keys = {name: dummy_key(name) for name in provider.keys}
    return dict.fromkeys(provider.urls, base_url(url, provider)) | keys


@cache
def _fixed(url: str) -> dict[str, str | None]:
    wanted: dict[str, str | None] = {}
    for provider in COMMON:
        wanted |= _pointing(url, provider)
    return wanted | {
        **dict.fromkeys(REMOVED),
        "GEMINI_API_BASE": f"{url}/v1beta",  # litellm adds no version of its own
        "OPENAI_AGENTS_DISABLE_TRACING": "true",  # traces go to OpenAI whatever the base URL
        # Else litellm downloads these two tables.
        "LITELLM_LOCAL_MODEL_COST_MAP": "True",
        "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
    }


def changes(url: str, also: Mapping[str, str] | None = None) -> dict[str, str | None]:
    """What makes a process talk to the server at `url`. None removes a variable.

    `also` holds variables that the application will set for itself, from a `.env` file.
    """
    present = {**(also or {}), **peek_environment()}
    direct = present.get("no_proxy") or present.get("NO_PROXY") or ""
    if direct != "*" and "127.0.0.1" not in direct.split(","):
        direct = f"{direct},127.0.0.1".lstrip(",")
    wanted = _fixed(url) | {"no_proxy": direct, "NO_PROXY": direct}
    for name in _RARE_VARIABLES.keys() & present.keys():
        wanted |= _pointing(url, _RARE_VARIABLES[name])
    if not _has_aws_credentials(present):  # those that exist may be meant for S3, and stay
        wanted |= {name: dummy_key(name) for name in AWS_KEYS}
    return wanted


def _has_aws_credentials(variables: Mapping[str, str]) -> bool:
    if variables.get("AWS_ACCESS_KEY_ID", "").startswith(DUMMY_KEY):
        return False
    if any(name.startswith(_AWS_SOURCES) for name in variables):
        return True
    with bookkeeping():
        return os.path.isdir(os.path.expanduser("~/.aws"))


def read_dotenv(root: str) -> dict[str, str]:
    """What `load_dotenv()` would set, had our own variables not been there before it."""
    path = os.path.join(root, ".env")
    if not os.path.isfile(path):
        return {}
    try:
        dotenv = import_module("dotenv")
        values = dotenv.dotenv_values(path)
    except (ImportError, OSError, UnicodeDecodeError):
        return {}  # then the application cannot read it either
    return {name: value for name, value in values.items() if value}


def variables(url: str) -> dict[str, str]:
    return {name: value for name, value in changes(url).items() if value is not None}


class Redirect:
    """Points this process's environment at the server, and back.

    Fixtures set these variables too, in between. So each `point` that finds something to change
    is a layer, and a layer undoes only the values that are still its own.
    """

    def __init__(self, dotenv: Mapping[str, str] | None = None) -> None:
        self.dotenv = dotenv or {}
        self.real = dict(self.dotenv)  # what the variables would say without us
        self._wanted: Mapping[str, str | None] = {}
        self._layers: list[Changes] = []
        # A fixture of wider scope has overwritten these, and will put our value back when it ends.
        self._undo_later: Changes = {}

    def point(self, url: str) -> bool:
        """True if this laid a layer over the first, for the caller to `lift`."""
        if not self._layers:
            self._wanted = changes(url, self.dotenv)
            connections.handed_down[:] = [connections.GUARD_VARIABLE, *self._wanted]
            _stop_agents_tracing()
        made = {}
        for name, value in self._wanted.items():
            if (before := os.environ.get(name)) != value:
                made[name] = _Change(before, value)
                _set(name, value)
        if made or not self._layers:
            self._layers.append(made)
            self._note_real()
        return bool(made) and len(self._layers) > 1

    def lift(self) -> None:
        if self._layers:  # none after Ctrl-C, if the run was cleaned up before the test
            self._undo_later = {**_undo(self._layers.pop()), **self._undo_later}
            self._note_real()

    def restore(self) -> None:
        while self._layers:
            self.lift()
        self._undo_later = _undo(self._undo_later)
        connections.handed_down[:] = [connections.GUARD_VARIABLE]

    def keep_dummies(self, names: Collection[str]) -> None:
        """Where one of these keys was missing, leave its dummy even after `restore`."""
        if self._layers:
            layer = self._layers[0]
            filled = {name for name in names if name in layer and layer[name].before is None}
            self._layers[0] = {name: layer[name] for name in layer.keys() - filled}

    @contextmanager
    def for_live_test(self) -> Iterator[None]:
        """The variables as the application would have them without us."""
        made = {}
        for name in self._wanted:
            before = os.environ.get(name)
            if before is None or before.startswith(DUMMY_KEY):
                made[name] = _Change(before, self.dotenv.get(name))
                _set(name, self.dotenv.get(name))
        try:
            yield
        finally:
            _undo(made)

    def _note_real(self) -> None:
        if self._layers:  # else it stands, for a long-lived client's call between tests
            self.real.clear()
            self.real |= self.dotenv
        for layer in self._layers:
            for name, (before, _) in layer.items():
                if before and not before.startswith(DUMMY_KEY):
                    self.real[name] = before


def _stop_agents_tracing() -> None:
    """openai-agents reads its variable once, so after an earlier trace it has to be told."""
    if stop := getattr(sys.modules.get("agents.tracing"), "set_tracing_disabled", None):
        stop(True)


def _undo(made: Changes) -> Changes:
    """Returns the changes that somebody else has changed again since."""
    left = {}
    for name, (before, after) in made.items():
        if os.environ.get(name) == after:
            _set(name, before)
        else:
            left[name] = _Change(before, after)
    return left


def _set(name: str, value: str | None) -> None:
    if value is None:
        os.environ.pop(name, None)
    else:
        os.environ[name] = value
