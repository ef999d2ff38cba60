"""Read and write the YAML (or JSON) of scripts and cassettes."""

import re
from typing import Any, TypeVar

import msgspec
import yaml

from pinfold.core.errors import BadInput
from pinfold.core.settings import convert

T = TypeVar("T")

SIZE_LIMIT = 64 * 2**20
DEPTH_LIMIT = 100
FORMAT = 1

# Only what JSON would read as a number, a boolean or null. To YAML 1.1 the country NO is false,
# 12:30 is 750 and the postcode 01234 is 668.
_SCALARS = {
    "null": r"~|null|Null|NULL|",
    "bool": r"true|True|TRUE|false|False|FALSE",
    "int": r"-?(0|[1-9][0-9]*)",
    "float": r"-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][-+]?[0-9]+)?",
}


class _Loader(getattr(yaml, "CSafeLoader", yaml.SafeLoader)):  # type: ignore[misc]
    yaml_implicit_resolvers: dict[Any, Any] = {}  # noqa: RUF012

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
        mapping = super().construct_mapping(node, deep)
        if len(mapping) < len(node.value):
            keys = [key.value for key, _ in node.value]
            twice = next((key for key in keys if keys.count(key) > 1), keys[0])
            raise yaml.MarkedYAMLError(
                problem=f"`{twice}` is given twice", problem_mark=node.start_mark
            )
        return mapping


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: object) -> bool:
        return True

    def represent_text(self, text: str) -> yaml.ScalarNode:
        # YAML takes the first three for line breaks, and would not give them back.
        style = '"' if re.search("[\x85\u2028\u2029]", text) else "|" if "\n" in text else None
        return self.represent_scalar("tag:yaml.org,2002:str", text, style)


_Dumper.add_representer(str, _Dumper.represent_text)
for _kind, _pattern in _SCALARS.items():
    for _class in (_Loader, _Dumper):
        _class.add_implicit_resolver(
            f"tag:yaml.org,2002:{_kind}", re.compile(rf"({_pattern})\Z"), None
        )


def parse(text: str, path: str, shape: type[T]) -> T:
    try:
        data = msgspec.json.decode(text) if path.lower().endswith(".json") else _yaml(text)
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark
        place = f"{path}:{mark.line + 1}:{mark.column + 1}" if mark else path
        raise BadInput(f"{place}: {error.problem}.") from None
    except msgspec.DecodeError as error:
        at = re.search(r"byte (\d+)", str(error))
        line = text.encode()[: int(at[1]) if at else None].count(b"\n") + 1
        raise BadInput(f"{path}:{line}: {error}.") from None
    except (yaml.YAMLError, ValueError) as error:
        raise BadInput(f"{path}: {' '.join(str(error).split())}.") from None
    except RecursionError:
        raise BadInput(f"{path}: nested too deeply.") from None
    if data is None:
        raise BadInput(f"{path} is empty.")
    if isinstance(data, dict) and (found := data.get("format", FORMAT)) != FORMAT:
        raise BadInput(
            f"{path}: format {found!r} is not {FORMAT}, the one that this pinfold reads."
        )
    try:
        return convert(data, shape, f"{path}: $")
    except BadInput as error:
        raise BadInput(str(error)) from None  # not as bad settings


def _yaml(text: str) -> object:
    # libyaml recurses without a limit, and a few aliases can stand for gigabytes.
    sizes: dict[str | None, int] = {}
    opened: list[tuple[str | None, int]] = []
    size = 0
    for event in yaml.parse(text, _Loader):
        if isinstance(event, yaml.ScalarEvent):
            sizes[event.anchor] = len(event.value) + 1
            size += len(event.value) + 1
        elif isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, size))
            sizes[event.anchor] = SIZE_LIMIT + 1  # until it ends: an alias inside it is endless
            size += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before = opened.pop()
            sizes[anchor] = size - before
        elif isinstance(event, yaml.AliasEvent):
            size += sizes.get(event.anchor, 0)
        if len(opened) > DEPTH_LIMIT or size > SIZE_LIMIT:
            problem = f"over the limit of {DEPTH_LIMIT} levels, or of 64 MiB with aliases expanded"
            raise yaml.MarkedYAMLError(problem=problem, problem_mark=event.start_mark)  # type: ignore[arg-type]
    return yaml.load(text, _Loader)


def dump(data: object, path: str) -> str:
    if path.lower().endswith(".json"):
        return msgspec.json.format(msgspec.json.encode(data)).decode() + "\n"
    return yaml.dump(data, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=100)
