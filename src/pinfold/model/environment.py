"""The variables that point SDKs at the scripted model."""

import os
import sys
from collections.abc import Mapping
from functools import cache

DUMMY_KEY = "pinfold-dummy-key"

# In each SDK's order of precedence. The second name of a line is LangChain's.
OPENAI_URLS = ("OPENAI_BASE_URL", "OPENAI_API_BASE")
ANTHROPIC_URLS = ("ANTHROPIC_BASE_URL", "ANTHROPIC_API_URL")
GEMINI_URLS = ("GOOGLE_GEMINI_BASE_URL",)
URLS = (
    *OPENAI_URLS,
    *ANTHROPIC_URLS,
    *GEMINI_URLS,
    "GOOGLE_VERTEX_BASE_URL",
    "AZURE_OPENAI_ENDPOINT",
)
KEYS = (
    "OPENAI_API_KEY",
    "ANTHROPIC_API_KEY",
    "GOOGLE_API_KEY",
    "GEMINI_API_KEY",
    "AZURE_OPENAI_API_KEY",
)
# Where one of these is set, it holds a credential or leads a client past the base URL.
REMOVED = (
    "ANTHROPIC_AUTH_TOKEN",
    "ANTHROPIC_PROXY",
    "GOOGLE_GENAI_USE_ENTERPRISE",
    "GOOGLE_GENAI_USE_VERTEXAI",
    "LANGSMITH_GATEWAY",
    "OPENAI_ADMIN_KEY",
    "OPENAI_PROXY",
    "OPENAI_WEBSOCKET_BASE_URL",
)

# For each variable that was changed: its value before, and after.
Changes = Mapping[str, tuple[str | None, str | None]]


@cache
def _fixed(url: str) -> dict[str, str | None]:
    return {
        **dict.fromkeys(REMOVED),
        **dict.fromkeys(URLS, url),
        **dict.fromkeys(OPENAI_URLS, f"{url}/v1"),
        **dict.fromkeys(KEYS, DUMMY_KEY),
        "OPENAI_AGENTS_DISABLE_TRACING": "true",  # traces go to OpenAI whatever the base URL
    }


def changes(url: str) -> dict[str, str | None]:
    """What makes a process talk to the server at `url`. None removes a variable."""
    direct = os.environ.get("no_proxy") or os.environ.get("NO_PROXY") or ""
    if direct != "*" and "127.0.0.1" not in direct.split(","):
        direct = f"{direct},127.0.0.1".lstrip(",")
    return _fixed(url) | {"no_proxy": direct, "NO_PROXY": direct}


def variables(url: str) -> dict[str, str]:
    return {name: value for name, value in changes(url).items() if value is not None}


class Redirect:
    """Points this process's environment at the server, and back.

    Fixtures set these variables too, in between. So each `point` that finds something to change
    is a layer, and a layer undoes only the values that are still its own.
    """

    def __init__(self) -> None:
        self.real: dict[str, str] = {}  # what the variables would say without us
        self._wanted: Mapping[str, str | None] = {}
        self._layers: list[Changes] = []
        self._owed: Changes = {}  # a fixture of wider scope will one day put our value back

    def point(self, url: str) -> bool:
        """True if this laid a layer over the first, for the caller to `lift`."""
        if not self._layers:
            self._wanted = changes(url)
            _stop_agents_tracing()
        made = {}
        for name, value in self._wanted.items():
            if (before := os.environ.get(name)) != value:
                made[name] = before, value
                _set(name, value)
        if made or not self._layers:
            self._layers.append(made)
            self._note_real()
        return bool(made) and len(self._layers) > 1

    def lift(self) -> None:
        if self._layers:  # none after Ctrl-C, if the run was cleaned up before the test
            self._owed = {**_undo(self._layers.pop()), **self._owed}
            self._note_real()

    def restore(self) -> None:
        while self._layers:
            self.lift()
        self._owed = _undo(self._owed)

    def _note_real(self) -> None:
        if self._layers:  # else it stands, for a long-lived client's call between tests
            self.real.clear()
        for layer in self._layers:
            self.real |= {name: before for name, (before, _) in layer.items() if before}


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
            left[name] = before, after
    return left


def _set(name: str, value: str | None) -> None:
    if value is None:
        os.environ.pop(name, None)
    else:
        os.environ[name] = value
