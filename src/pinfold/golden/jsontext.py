"""Turn a value into a golden's text. JSON text is re-indented; its tokens are never rewritten."""

import dataclasses
import json
import re
from collections.abc import Iterable, Mapping

import msgspec

from pinfold.core.errors import BadInput, Misuse
from pinfold.core.plain_json import deeper_than

MAX_DEPTH = 200

_SURROGATE = re.compile(rb"\\u(?=[dD][89a-fA-F][0-9a-fA-F]{2})")


def pretty(
    value: object, *, mask: Iterable[str] = (), sort_keys: bool = False, typed: bool = True
) -> str:
    """Two-space indent, LF, final newline. A str or bytes `value` is JSON text."""
    paths = [mask] if isinstance(mask, str) else list(mask or ())
    try:
        raw = _as_text(value)
    except RecursionError:
        raise _too_deep() from None
    if deeper_than(MAX_DEPTH, raw):  # before indenting, which multiplies the size by the depth
        raise _too_deep()
    text = _indented(raw)
    if paths or sort_keys:
        from pinfold.golden import masks, tree

        root = tree.parse(text)
        masks.apply(root, paths, typed=typed)
        text = tree.render(root, sort_keys=sort_keys)
    return text + "\n"


def _as_text(value: object) -> bytes:
    if isinstance(value, bytes | bytearray | memoryview):
        return bytes(value)
    if not isinstance(value, str):
        try:
            value = _ENCODER.encode(value)
        except (TypeError, ValueError) as error:
            raise BadInput(
                f"The value has no JSON form: {error}. Pass the text that your application writes."
            ) from None
    return value.encode(errors="backslashreplace")  # a lone surrogate, spelled as JSON spells it


def _too_deep() -> BadInput:
    return BadInput(f"The value is nested deeper than the limit of {MAX_DEPTH} levels.")


def _indented(raw: bytes) -> str:
    try:
        if not _SURROGATE.search(raw):
            return msgspec.json.format(raw, indent=2).decode()
        # JSON allows half a surrogate pair and msgspec does not: hide those escapes from it,
        # behind a byte that UTF-8 never holds.
        raw.decode()
        hidden = _SURROGATE.sub(b"\xff", raw.replace(b"\\\\", b"\xfe"))
        indented = msgspec.json.format(hidden, indent=2)
        return indented.replace(b"\xff", b"\\u").replace(b"\xfe", b"\\\\").decode()
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise BadInput(
            f"Not UTF-8 JSON text ({error}): {raw[:60]!r}. A str or bytes value is taken as JSON "
            "text; for other text use golden.text."
        ) from None


def _plain(value: object) -> object:
    if isinstance(value, set | frozenset):  # their order changes from process to process
        return sorted(value, key=_ENCODER.encode)
    if isinstance(value, Mapping):
        return dict(value)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if dump := getattr(value, "model_dump", None):
        return dump(mode="json")
    return msgspec.to_builtins(value, enc_hook=_foreign)


def _foreign(value: object) -> object:
    if isinstance(value, Mapping) or hasattr(value, "model_dump"):
        return _plain(value)
    raise Misuse(f"it holds a {type(value).__qualname__}")


# Not msgspec's encoder, which writes NaN as null. A value that holds itself is "too deep".
_ENCODER = json.JSONEncoder(
    ensure_ascii=False, allow_nan=False, check_circular=False, separators=(",", ":"), default=_plain
)
