"""Turn a value into a golden's text. JSON text is re-indented; its tokens are never rewritten."""

import json
from collections.abc import Iterable, Mapping

import msgspec

from pinfold.core.errors import BadInput

MAX_DEPTH = 200


def pretty(value: object, *, mask: Iterable[str] = (), sort_keys: bool = False) -> str:
    """Two-space indent, LF, final newline. A str or bytes `value` is JSON text."""
    paths = [mask] if isinstance(mask, str) else list(mask)
    try:
        text = _indented(_as_text(value))
    except RecursionError:
        text = None
    if text is None or "\n" + "  " * (MAX_DEPTH + 1) in text:
        raise BadInput(f"The value is nested deeper than the limit of {MAX_DEPTH} levels.")
    if paths or sort_keys:
        from pinfold.golden import masks, tree

        root = tree.parse(text)
        masks.apply(root, paths)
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


def _indented(raw: bytes) -> str:
    try:
        return msgspec.json.format(raw, indent=2).decode()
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
    if dump := getattr(value, "model_dump", None):
        return dump(mode="json")
    return msgspec.to_builtins(value, enc_hook=_foreign)


def _foreign(value: object) -> object:
    if isinstance(value, Mapping) or hasattr(value, "model_dump"):
        return _plain(value)
    raise TypeError(f"it holds a {type(value).__qualname__}")


# Not msgspec's encoder, which writes NaN as null.
_ENCODER = json.JSONEncoder(ensure_ascii=False, allow_nan=False, default=_plain)
