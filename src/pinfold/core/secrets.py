"""Find secrets in text and take them out, for cassettes, reports and messages alike.

A secret is the value of a variable whose name looks secret, the password of a URL, a bearer token,
or a word in the shape of a well-known key.
"""

import os
import re
from collections.abc import Callable, Mapping

SHORTEST = 8  # a shorter value would be found in innocent text
# Patterns are compiled, and modules imported, at first use: `pinfold serve` must start quickly.
_SECRET_NAME = r"(?i)SECRET|PASSW|CREDENTIAL|(KEYS?|TOKEN|PASS|_PWD|AUTH|COOKIE|DSN|_PAT)(_|$)"
_NO_SECRET_NAME = r"(?i)(_SOCK|_KEY_PREFIX)$"
_URL_PASSWORD = r"://[^/\s:@]*:(?P<password>[^/\s\"]+)@"
_SHAPES = (
    _URL_PASSWORD
    + r"|\b[Bb]earer (?P<token>(?=[\w.~+/-]{16}|[\w.~+/-]*\d)[\w.~+/-]{7,}[\w~+/-]=*)"
    + r"|\b(?P<key>sk-[\w-]{16,}|AIza[\w-]{30,}|gh[pousr]_\w{30,}|[sr]k_live_\w{16,})"
)


def is_secret(name: str, value: str) -> bool:
    return _has_secret_name(name) or bool(re.search(_URL_PASSWORD, value))


def _has_secret_name(name: str) -> bool:
    return bool(re.search(_SECRET_NAME, name)) and not re.search(_NO_SECRET_NAME, name)


def peek_environment() -> dict[str, str]:
    """The environment, unseen by the gate: reading os.environ makes a test depend on all of it."""
    backing = os.environ._data.copy()  # type: ignore[attr-defined]
    return {os.fsdecode(name): os.fsdecode(value) for name, value in backing.items()}


def find_secrets(variables: Mapping[str, str]) -> dict[str, str]:
    """The secret values among `variables`, each with the name of its variable."""
    from urllib.parse import unquote

    found = {}
    for name, value in sorted(variables.items()):
        if url := re.search(_URL_PASSWORD, value):
            password = unquote(url["password"])
            if not password.isalpha():  # "postgres" is a word of many prompts too
                found[password] = "password"
        elif _has_secret_name(name):
            found[value.strip()] = name
    return found


def scrub(
    text: str,
    secrets: Mapping[str, str] | None = None,
    label: Callable[[str], str] = "<secret {}>".format,
) -> str:
    """`text` with a label in place of each secret.

    `secrets` maps values to names, and defaults to those of the environment. `label` is given
    that name, or "password", "token" or "key" for a secret that is known by its shape.
    """
    if secrets is None:
        secrets = find_secrets(peek_environment())
    names = {
        spelling: name
        for value, name in secrets.items()
        if len(value) >= SHORTEST
        for spelling in _spellings(value)
        if spelling in text
    }
    if names:
        longest_first = sorted(names, key=len, reverse=True)
        pattern = "|".join(map(re.escape, longest_first))
        text = re.sub(pattern, lambda match: label(names[match[0]]), text)

    def hide(match: re.Match[str]) -> str:
        kind = str(match.lastgroup)
        start, end = match.span(kind)
        return text[match.start() : start] + label(kind) + text[end : match.end()]

    return re.sub(_SHAPES, hide, text)


def _spellings(value: str) -> set[str]:
    """As it is, inside JSON, inside a URL, and line by line for a key that gets indented."""
    import json
    from urllib.parse import quote

    encodable = value.encode(errors="replace")
    spellings = {value, json.dumps(value)[1:-1], quote(encodable), quote(encodable, safe="")}
    spellings.add(json.dumps(value, ensure_ascii=False)[1:-1])
    spellings.update(line for line in value.splitlines() if len(line) >= 2 * SHORTEST)
    return spellings
