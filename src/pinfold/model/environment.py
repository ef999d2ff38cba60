"""The variables that point SDKs at the scripted model."""

import os
from collections.abc import Mapping

DUMMY_KEY = "pinfold-dummy-key"

OPENAI_URLS = ("OPENAI_BASE_URL", "OPENAI_API_BASE")
ANTHROPIC_URLS = ("ANTHROPIC_BASE_URL", "ANTHROPIC_API_URL", "ANTHROPIC_API_BASE")
GEMINI_URLS = ("GOOGLE_GEMINI_BASE_URL", "GEMINI_API_BASE")
OTHER_URLS = ("GOOGLE_VERTEX_BASE_URL", "AZURE_OPENAI_ENDPOINT")
URLS = (*OPENAI_URLS, *ANTHROPIC_URLS, *GEMINI_URLS, *OTHER_URLS)

# Where one of these is set, it holds a credential or leads a client past the base URL.
_REMOVED = (
    "ANTHROPIC_AUTH_TOKEN",
    "ANTHROPIC_PROXY",
    "GEMINI_API_KEY",
    "GOOGLE_GENAI_USE_ENTERPRISE",
    "GOOGLE_GENAI_USE_VERTEXAI",
    "OPENAI_ADMIN_KEY",
    "OPENAI_PROXY",
)

Changes = Mapping[str, str | None]


def variables(url: str) -> dict[str, str]:
    """What a process needs in order to talk to the server at `url`."""
    found = dict.fromkeys(URLS, url) | dict.fromkeys(OPENAI_URLS, f"{url}/v1")
    keys = (
        "OPENAI_API_KEY",
        "ANTHROPIC_API_KEY",
        "GOOGLE_API_KEY",
        "GEMINI_API_KEY",
        "AZURE_OPENAI_API_KEY",
    )
    found |= dict.fromkeys(keys, DUMMY_KEY)
    found["OPENAI_AGENTS_DISABLE_TRACING"] = "true"  # traces go to OpenAI whatever the base URL
    direct = os.environ.get("no_proxy") or os.environ.get("NO_PROXY") or ""
    if direct != "*" and "127.0.0.1" not in direct.split(","):
        direct = f"{direct},127.0.0.1".lstrip(",")
    return found | {"no_proxy": direct, "NO_PROXY": direct}


def changes(url: str) -> Changes:
    return dict.fromkeys(_REMOVED) | variables(url)


def apply(wanted: Changes) -> Changes:
    """Change this process's environment, and return the changes that restore it."""
    before = {name: os.environ.get(name) for name in wanted}
    for name, value in wanted.items():
        if value is not None:
            os.environ[name] = value
        elif before[name] is not None:
            del os.environ[name]
    return before
