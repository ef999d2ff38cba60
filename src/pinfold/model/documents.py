"""Read and write the YAML (or JSON) of scripts and cassettes."""

from json import JSONDecodeError
from typing import TypeVar

import msgspec

from pinfold.core import plain_json, plain_yaml
from pinfold.core.errors import BadInput
from pinfold.core.settings import convert

T = TypeVar("T")

SIZE_LIMIT = 64 * 2**20
FORMAT = 1


def parse(text: str, path: str, shape: type[T], newest: int = FORMAT) -> T:
    try:
        data = plain_json.decode(text) if path.lower().endswith(".json") else _yaml(text, path)
        msgspec.json.encode(data)  # now, and not when a reply is due
    except JSONDecodeError as error:
        raise BadInput(f"{path}:{error.lineno}:{error.colno}: {error.msg}.") from None
    except (ValueError, TypeError, RecursionError) as error:
        raise BadInput(f"{path}: {error}.") from None
    if data is None:
        raise BadInput(f"{path} is empty.")
    if isinstance(data, dict) and (found := data.get("format", 1)) not in range(1, newest + 1):
        known = " or ".join(map(str, range(1, newest + 1)))
        raise BadInput(f"{path}: format {found!r} is not {known}, which this pinfold reads.")
    try:
        return convert(data, shape, f"{path}: $")
    except BadInput as error:
        raise BadInput(str(error)) from None  # not as bad settings


def _yaml(text: str, path: str) -> object:
    documents = plain_yaml.load_documents(text, path, limit=SIZE_LIMIT)
    if len(documents) > 1:
        raise BadInput(f"{path} holds {len(documents)} documents, parted by `---`. Keep one.")
    return documents[0] if documents else None


def dump(data: object, path: str) -> str:
    if path.lower().endswith(".json"):
        return msgspec.json.format(msgspec.json.encode(data)).decode() + "\n"
    return plain_yaml.dump(data)
