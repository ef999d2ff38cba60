"""Check that a run printed one JSON envelope, and that the envelope tells the truth."""

import json
import re
from dataclasses import dataclass, field
from typing import Any, NoReturn

from pinfold.harness.runs import Run


@dataclass(frozen=True)
class Error:
    code: str | int
    exit_code: int
    message: str


@dataclass(frozen=True)
class Success:
    """`json` is the whole envelope, with any further keys."""

    data: Any
    schema: Any = field(repr=False)
    json: dict[str, Any] = field(repr=False)
    run: Run = field(repr=False, compare=False)
    ok: bool = field(default=True, repr=False)


@dataclass(frozen=True)
class Failure:
    """`data` is None unless the program sent a result along with its error."""

    error: Error
    data: Any
    schema: Any = field(repr=False)
    json: dict[str, Any] = field(repr=False)
    run: Run = field(repr=False, compare=False)
    ok: bool = field(default=False, repr=False)


class Broken(Exception):
    """What is wrong with an envelope."""


def read(run: Run, *, ok: bool, schema: str | None, shape: Any) -> Any:
    """The envelope of a run that was meant to succeed (`ok`) or to fail."""
    if ok and run.returncode:
        raise Broken("Expected success, but the command failed.")
    if not ok and not run.returncode:
        raise Broken("Expected an error, but the command exited with 0.")
    text = _text(run, ok)
    body = _parse(text)
    keys = body if isinstance(body, dict) else {}
    if shape is None and body is not keys:
        raise Broken(f"The envelope must be a JSON object, not {_show(body)}.")
    if schema is not None and keys.get("schema") != schema:
        raise Broken(f"`schema` must be {_show(schema)}, but is {_found(keys, 'schema')}.")
    _check_against_status(keys, run, own_shape=shape is not None)
    if shape is not None:
        return _as_shape(text, shape)
    if not ok:
        return Failure(_error(keys), keys.get("data"), keys.get("schema"), keys, run)
    if keys.get("error") is not None:
        raise Broken("`ok` is true, but the envelope has an `error`.")
    if "data" not in keys:
        raise Broken("`ok` is true, but `data` is missing.")
    return Success(keys["data"], keys.get("schema"), keys, run)


def _check_against_status(keys: dict[str, Any], run: Run, *, own_shape: bool) -> None:
    """An envelope of the program's own shape need not have `ok`, but must not lie with it."""
    ok = run.returncode == 0
    must_have_ok = not own_shape or isinstance(keys.get("ok"), bool)
    if must_have_ok and keys.get("ok") is not ok:
        status = f"With exit status {run.returncode}"
        raise Broken(f"{status}, `ok` must be {_show(ok)}, but is {_found(keys, 'ok')}.")
    error = keys.get("error")
    if ok or not isinstance(error, dict):
        return
    if error.get("exit_code", run.returncode) != run.returncode:
        claimed = _show(error["exit_code"])
        raise Broken(f"`error.exit_code` is {claimed}, but the exit status is {run.returncode}.")


def _text(run: Run, ok: bool) -> str:
    raw = run.stdout_bytes if ok or run.stdout_bytes.strip() else run.stderr_bytes
    if not raw.strip():
        raise Broken(f"There is no envelope: {'stdout is' if ok else 'both streams are'} empty.")
    try:
        return raw.decode()
    except UnicodeDecodeError as error:
        raise Broken(f"The output is not UTF-8 (byte {error.start}).") from None


def _parse(text: str) -> Any:
    try:
        return _DECODER.decode(text)
    except RecursionError:
        raise Broken("The output is nested too deeply to read.") from None
    except ValueError as error:
        raise Broken(_stray(text) or f"The output is not JSON: {error}.") from None


def _stray(text: str) -> str | None:
    """What surrounds the longest JSON object in `text`, if it has one."""
    best = (0, 0)
    end = 0
    for tried, brace in enumerate(re.finditer(r'\{\s*"', text)):
        if brace.start() >= end and tried < 200:
            try:
                end = json.JSONDecoder().raw_decode(text, brace.start())[1]
            except (ValueError, RecursionError):
                if not text[: brace.start()].strip():
                    return None  # the envelope itself is broken, not its surroundings
                continue
            best = max(best, (brace.start(), end), key=lambda span: span[1] - span[0])
    around = {"before": text[: best[0]], "after": text[best[1] :]}
    lines = [
        f"Stray text {side} the JSON: {stray!r}" for side, stray in around.items() if stray.strip()
    ]
    return "\n".join(lines) if end else None


def _error(keys: dict[str, Any]) -> Error:
    if not isinstance(error := keys.get("error"), dict):
        raise Broken(f"`error` must be an object, but is {_found(keys, 'error')}.")
    for name, types, wanted in (
        ("code", (str, int), "a name or a number"),
        ("exit_code", (int,), "an integer"),
        ("message", (str,), "a text"),
    ):
        if type(error.get(name)) not in types or error[name] == "":
            raise Broken(f"`error.{name}` must be {wanted}, but is {_found(error, name)}.")
    return Error(error["code"], error["exit_code"], error["message"])


def _as_shape(text: str, shape: Any) -> Any:
    import msgspec

    try:
        if hasattr(shape, "model_validate_json"):  # pydantic
            return shape.model_validate_json(text, strict=True)
        return msgspec.json.decode(text, type=shape)
    except (ValueError, msgspec.DecodeError) as error:
        name = getattr(shape, "__name__", shape)
        raise Broken(f"The envelope does not fit {name}: {error}") from None


def _found(keys: dict[str, Any], name: str) -> str:
    return _show(keys[name]) if name in keys else "missing"


def _show(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)[:200]


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, value in pairs:
        if key in found:
            raise Broken(f"The key {_show(key)} appears twice, and readers differ on which wins.")
        found[key] = value
    return found


def _refuse(constant: str) -> NoReturn:
    raise Broken(f"The output is not JSON: it has {constant}, which other languages cannot read.")


_DECODER = json.JSONDecoder(object_pairs_hook=_unique, parse_constant=_refuse)
