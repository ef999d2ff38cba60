"""Where a forwarded call goes, and with which credentials."""

import re
from collections.abc import Mapping
from typing import NamedTuple
from urllib.parse import parse_qsl, urlencode, urlsplit

from pinfold.model import environment
from pinfold.model.calls import Request
from pinfold.model.environment import DUMMY_KEY
from pinfold.model.script import Unexpected


class _Provider(NamedTuple):
    urls: tuple[str, ...]
    usual_url: str
    tail: str  # a pattern for the part of the path that follows the base URL
    keys: Mapping[str, tuple[str, str]]  # variable: header and prefix, by precedence


_BEARER = "authorization", "Bearer "
_OPENAI = _Provider(
    environment.OPENAI_URLS,
    "https://api.openai.com/v1",
    r"/(chat/completions|responses|embeddings)$",
    {"OPENAI_API_KEY": _BEARER},
)
_PROVIDERS = {
    "anthropic": _Provider(
        environment.ANTHROPIC_URLS,
        "https://api.anthropic.com",
        r"/v1/messages$",
        {"ANTHROPIC_API_KEY": ("x-api-key", ""), "ANTHROPIC_AUTH_TOKEN": _BEARER},
    ),
    "gemini": _Provider(
        environment.GEMINI_URLS,
        "https://generativelanguage.googleapis.com",
        r"/v1\w*/(models|tunedModels)/[^/]+$",
        dict.fromkeys(("GOOGLE_API_KEY", "GEMINI_API_KEY"), ("x-goog-api-key", "")),
    ),
}
_NOT_FORWARDED = (
    "host",
    "connection",
    "content-length",
    "transfer-encoding",
    "accept-encoding",
    "expect",
    "x-pinfold-prompt",
)


class Endpoint(NamedTuple):
    url: str
    headers: dict[str, str]
    secrets: list[str]

    @property
    def host(self) -> str:
        return urlsplit(self.url).netloc.rpartition("@")[2]

    def scrub(self, text: str) -> str:
        """The dummy key takes a secret's place, as it will in a replay."""
        for secret in self.secrets:
            text = text.replace(secret, DUMMY_KEY)
        return text


def endpoint(request: Request, target: str, real: Mapping[str, str]) -> Endpoint:
    """`real` is the environment as it was before the SDKs were pointed at the scripted model."""
    provider = _PROVIDERS.get(request.api, _OPENAI)
    tail = re.search(provider.tail, request.path)
    if not tail or "api-key" in request.headers or request.path.startswith("/openai/"):
        raise Unexpected(f"Calls to Azure and Vertex AI cannot be forwarded: {request.path}")
    if "origin" in request.headers:  # any web page can post to loopback
        raise Unexpected("A call from a web page is not forwarded.")
    variable = next((name for name in provider.urls if real.get(name)), None)
    base = real[variable].strip() if variable else provider.usual_url
    if not re.match(r"https?://[^/@]+(/|$)", base):
        raise Unexpected(f"{variable} must be an http or https URL, without a user or password.")
    headers = {name: value for name, value in request.headers.items() if name not in _NOT_FORWARDED}
    query = parse_qsl(target.partition("?")[2])
    given = [
        *request.headers.secrets().values(),
        *(value for name, value in query if name == "key"),
    ]
    if key := next((name for name in provider.keys if real.get(name)), None):
        for header, _ in provider.keys.values():
            headers.pop(header, None)
        header, prefix = provider.keys[key]
        headers[header] = prefix + real[key].strip()
        query = [pair for pair in query if pair[0] != "key"]
    elif not variable and (not given or any(DUMMY_KEY in value for value in given)):
        raise Unexpected(f"Set {next(iter(provider.keys))} to call {provider.usual_url}.")
    given += [real.get(name, "") for name in (*environment.KEYS, "ANTHROPIC_AUTH_TOKEN")]
    # Shorter words are placeholders or cookies' names, and may be ordinary words of a prompt.
    words = {word for value in given for word in re.findall(r"[^\s;=,\"]{12,}", value)}
    words |= {value for value in given if len(value) >= 8 and DUMMY_KEY not in value}
    url = base.rstrip("/") + tail[0] + (f"?{urlencode(query)}" if query else "")
    return Endpoint(url, headers, sorted(words - {DUMMY_KEY}, key=len, reverse=True))
