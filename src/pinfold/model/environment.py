"""The variables that point SDKs at the scripted model."""

import os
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


def apply(wanted: Mapping[str, str | None]) -> Changes:
    made = {}
    for name, value in wanted.items():
        if (before := os.environ.get(name)) != value:
            made[name] = before, value
            _set(name, value)
    return made


def restore(made: Changes) -> Changes:
    """Undo the changes, and return those that somebody else has changed again since."""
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
