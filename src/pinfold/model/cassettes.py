"""Cassette files: `<folder>/<prompt version>/<case>.yaml`, each with the calls of one case."""

import os
import re
from collections.abc import Sequence
from hashlib import sha256
from typing import Any

import msgspec

from pinfold.core.errors import BadInput, Invalid, suggest
from pinfold.core.files import read_text, write_atomically
from pinfold.model import documents
from pinfold.model.providers import RECORDED_FORMATS
from pinfold.model.replies import Reply

_ENDINGS = (".yaml", ".yml", ".json")
FORMAT = 2  # adds `api`, `settings` and `wire`, so a file of format 1 reads as it is


class Wire(msgspec.Struct, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    """The answer as the provider sent it: a JSON `body`, or `events` with one on each line."""

    reply_digest: str  # of the `reply` that was made from it
    only_here: str | None = None  # what that reply cannot express
    body: str | None = None
    events: str | None = None

    def __post_init__(self) -> None:
        if (self.body is None) == (self.events is None):
            raise Invalid("Give either `body` or `events`.")
        try:
            self.documents()
        except msgspec.DecodeError as error:
            raise Invalid(f"Not a JSON object: {error}.") from None

    def documents(self) -> list[dict[str, Any]]:
        if self.body is not None:
            return [msgspec.json.decode(self.body, type=dict)]
        return msgspec.json.Decoder(dict).decode_lines(self.events or "")


class Call(msgspec.Struct, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    """`test` says who recorded it, and so whose next recording replaces it.

    Without `api`, as in format 1, the model and the settings are not matched.
    """

    test: str | None = None
    api: str | None = None
    model: str | None = None
    settings: dict[str, Any] = {}
    prompt: str | None = None
    reply: Reply | str
    wire: Wire | None = None

    def __post_init__(self) -> None:
        if self.api is not None and self.api not in RECORDED_FORMATS:
            raise Invalid(f"Unknown `api` {self.api!r}. {suggest(self.api, RECORDED_FORMATS)}")
        if self.api is None and (self.settings or self.wire):
            raise Invalid("A call with `settings` or `wire` needs its `api`.")

    @property
    def is_embedding(self) -> bool:
        return (self.api or "").endswith("embeddings")


class Cassette(msgspec.Struct, kw_only=True, forbid_unknown_fields=True):
    format: int = FORMAT
    case: str | None = None
    calls: list[Call]

    def __post_init__(self) -> None:
        if not self.calls:
            raise Invalid("`calls` is empty.")
        if len({call.prompt is None for call in self.calls}) > 1:
            raise Invalid("Give every call a `prompt`, or none.")
        if self.case is not None and not self.case.strip():
            raise Invalid("`case` is empty.")

    @property
    def pinned(self) -> bool:
        """Whether it answers only the prompts that it holds, or any prompt with its case."""
        return self.calls[0].prompt is not None


# Spares the parsing only. Each load reads the file, so that the gate sees who depends on it.
_parsed: dict[str, tuple[str, Cassette]] = {}


def read(path: str) -> Cassette:
    text = read_text(path, limit=documents.SIZE_LIMIT)
    if path not in _parsed or _parsed[path][0] != text:
        cassette = documents.parse(text, path, Cassette, FORMAT)
        if cassette.case is None and not cassette.pinned:
            cassette.case = os.path.splitext(os.path.basename(path))[0]
        _parsed[path] = text, cassette
    return _parsed[path][1]


def read_all(folder: str) -> dict[str, Cassette]:
    try:
        names = sorted(os.listdir(folder))
    except FileNotFoundError:
        return {}
    except OSError as error:
        raise BadInput(f"Cannot read {folder}: {error.strerror}.") from None
    paths = [os.path.join(folder, n) for n in names if n.lower().endswith(_ENDINGS) and n[0] != "."]
    return {path: read(path) for path in paths}


def file_name(case: str) -> str:
    """Stays inside the folder, and differs from any other case's where letter case is ignored."""
    plain = re.sub(r"[^a-z0-9_-]+", "-", case.lower()).strip("-")[-80:]
    if plain != case:
        plain = f"{plain}-{sha256(case.encode()).hexdigest()[:8]}".lstrip("-")
    return f"{plain}.yaml"


def write(path: str, case: str | None, calls: Sequence[Call], *, replace: bool) -> None:
    """Add one test's calls, in place of its earlier ones. The caller holds the lock."""
    test = calls[0].test
    prompts = {call.prompt for call in calls}
    earlier = read(path).calls if os.path.exists(path) else []

    def superseded(call: Call) -> bool:
        if call.prompt is None:  # written by hand, which cannot be mixed with recorded calls
            return True
        return call.test == test and (replace or call.prompt in prompts)

    kept = [call for call in earlier if not superseded(call)]
    ordered = sorted([*kept, *calls], key=lambda call: call.test or "")  # whichever worker is first
    write_atomically(path, documents.dump(_as_data(Cassette(case=case, calls=ordered)), path))


def _as_data(cassette: Cassette) -> Any:
    """Plain JSON values, without the empty fields."""
    data: dict[str, Any] = msgspec.to_builtins(cassette)
    for call in data["calls"]:
        if isinstance(call["reply"], dict):
            call["reply"] = {
                key: value for key, value in call["reply"].items() if value or value == 0
            }
    filled = {key: value for key, value in data.items() if value}
    return msgspec.json.decode(msgspec.json.encode(filled))
