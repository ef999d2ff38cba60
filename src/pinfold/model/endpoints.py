"""Where a forwarded call goes, and with which credentials.

Invariant: a key from the environment is sent only to the address of the provider that it is for.
Each dummy key names its variable, so the server can tell whose key a client meant to send.
"""

import re
from collections.abc import Mapping
from importlib import import_module
from typing import NamedTuple
from urllib.parse import parse_qsl, urlencode, urlsplit

from pinfold.core.secrets import find_secrets, scrub
from pinfold.model.calls import Request
from pinfold.model.catalog import ANTHROPIC, GEMINI, OPENAI, PROVIDERS, Provider
from pinfold.model.environment import DUMMY_KEY, dummy_key
from pinfold.model.script import Unexpected

_KEY_HEADERS = ("authorization", "x-api-key", "api-key", "x-goog-api-key")
_AWS_REGION = r"Credential=[^/]+/\d+/([\w-]+)/"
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
    secrets: dict[str, str]

    @property
    def host(self) -> str:
        return urlsplit(self.url).netloc

    def scrub(self, text: str) -> str:
        return scrub(text, self.secrets)


def endpoint(
    request: Request,
    target: str,
    real: Mapping[str, str],
    providers: Mapping[str, Provider] = PROVIDERS,
) -> Endpoint:
    """`real` is the environment as it was before the SDKs were pointed at the scripted model."""
    if "origin" in request.headers:  # any web page can post to loopback
        raise Unexpected("A call from a web page is not forwarded.")
    provider = _provider_of(request, providers)
    # A signed call says which region its client was given.
    if scope := re.search(_AWS_REGION, request.headers.get("authorization", "")):
        real = {**real, "AWS_REGION": scope[1]}
    base = _checked_address(provider, real)
    headers = {name: value for name, value in request.headers.items() if name not in _NOT_FORWARDED}
    query = parse_qsl(target.partition("?")[2])
    keys = _keys_in(headers, query)
    variable = _key_variable(provider, keys, real, providers)
    signed = headers.get("authorization", "").startswith("AWS4-")
    if variable:
        key = real[variable].strip()
        _replace_key(headers, provider, variable, key)
        query = [(name, value) for name, value in query if name != "key"]
        keys.append(key)  # to be scrubbed, even if its variable's name does not look secret
    elif provider.keys and _only_dummies(keys) and not (signed or _first_set(provider.urls, real)):
        raise Unexpected(f"Set {provider.keys[0]} to call {base}.")
    url = _join(base, provider, request.path)
    if query:
        url += f"?{urlencode(query)}"
    if signed and not variable:
        headers = _signed_again(url, headers, request.raw)
    secrets = dict.fromkeys(keys, "key") | request.headers.secret_words() | find_secrets(real)
    return Endpoint(url, headers, secrets)


def _checked_address(provider: Provider, real: Mapping[str, str]) -> str:
    base = _address(provider, real)
    if not base:
        raise Unexpected(f"Set {provider.urls[0]}, so that this call can be forwarded.")
    if not re.match(r"https?://[^/@]+(/|$)", base):
        source = _first_set(provider.urls, real) or f"The address of {provider.name}"
        raise Unexpected(f"{source} must be an http or https URL, without a user or password.")
    return base


def _keys_in(headers: dict[str, str], query: list[tuple[str, str]]) -> list[str]:
    """The keys that the client sent."""
    keys = [headers[name].removeprefix("Bearer ") for name in _KEY_HEADERS if name in headers]
    return keys + [value for name, value in query if name == "key"]


def _only_dummies(keys: list[str]) -> bool:
    return all(DUMMY_KEY in key for key in keys)


def _replace_key(headers: dict[str, str], provider: Provider, variable: str, key: str) -> None:
    for name in _KEY_HEADERS:
        headers.pop(name, None)
    header = "authorization" if variable.endswith("_TOKEN") else provider.header
    headers[header] = f"Bearer {key}" if header == "authorization" else key


def _signed_again(url: str, headers: dict[str, str], body: bytes) -> dict[str, str]:
    """AWS's signature covers the address, so the client's is no good for the real one."""
    _, _, region, service, *_ = headers["authorization"].split("/")
    credentials = import_module("botocore.session").get_session().get_credentials()
    if credentials is None or credentials.access_key.startswith(DUMMY_KEY):
        raise Unexpected("Set AWS's credentials or AWS_BEARER_TOKEN_BEDROCK to call Bedrock.")
    signature = ("authorization", "x-amz-date", "x-amz-security-token")
    unsigned = {name: value for name, value in headers.items() if name not in signature}
    call = import_module("botocore.awsrequest").AWSRequest("POST", url, unsigned, body)
    import_module("botocore.auth").SigV4Auth(credentials, service, region).add_auth(call)
    return dict(call.headers)


def _provider_of(request: Request, providers: Mapping[str, Provider]) -> Provider:
    if request.provider:
        if request.provider not in providers:
            raise Unexpected(f"No provider is named {request.provider!r}.")
        return providers[request.provider]
    if request.path.startswith("/openai/"):
        return providers["azure"]
    if request.path.startswith("/model/"):
        return providers["bedrock"]
    if request.wire.startswith("ollama") or request.path == "/api/tags":
        return providers["ollama"]
    if request.api == "anthropic" or "anthropic-version" in request.headers:
        return ANTHROPIC
    if request.api == "gemini" or ":" in request.path or "x-goog-api-key" in request.headers:
        return GEMINI
    return OPENAI


def _first_set(names: tuple[str, ...], real: Mapping[str, str]) -> str | None:
    return next((name for name in names if real.get(name)), None)


def _address(provider: Provider, real: Mapping[str, str]) -> str:
    if variable := _first_set(provider.urls, real):
        address = real[variable].strip()
        if variable == "OLLAMA_HOST" and "://" not in address:
            return f"http://{address}" if ":" in address else f"http://{address}:11434"
        return address
    region = real.get("AWS_REGION") or real.get("AWS_DEFAULT_REGION")
    if provider.name == "bedrock" and region:
        return f"https://bedrock-runtime.{region}.amazonaws.com"
    return provider.usual_url


def _key_variable(
    provider: Provider, given: list[str], real: Mapping[str, str], providers: Mapping[str, Provider]
) -> str | None:
    """The variable whose key goes with the call. None leaves the client's own credentials."""
    owners = [
        (owner, variable)
        for owner in providers.values()
        for variable in owner.keys
        if dummy_key(variable) in given or real.get(variable) in given
    ]
    own_key = _first_set(provider.keys, real)
    for owner, variable in owners:
        if owner is provider:
            return variable if real.get(variable) else own_key
    if not owners:
        return own_key
    owner, variable = owners[0]
    if own_key and provider is not OPENAI:
        return own_key  # OpenAI's SDK falls back on OpenAI's key, whatever its base URL
    address = _address(provider, real)
    owners_address = _address(owner, real).rstrip("/")
    if real.get(variable) and owners_address and f"{address}/".startswith(f"{owners_address}/"):
        return variable  # such as Gemini, through its OpenAI-compatible address
    if not provider.keys and _only_dummies(given):
        return None  # a server that needs no key
    raise Unexpected(
        f"This call has the key in {variable}, but would go to {urlsplit(address).netloc}. "
        f'Give its client base_url=scripted_model.provider("{owner.name}").'
    )


def _join(base: str, provider: Provider, path: str) -> str:
    base = base.rstrip("/")
    path = re.sub(r"^/to/[^/]+", "", path)
    if provider is OPENAI:
        return base + path.removeprefix("/v1")
    if provider is GEMINI and re.match(r"/v1\w*/", path):
        base = re.sub(r"/v1\w*$", "", base)  # litellm's variable includes the version
    return base + path
