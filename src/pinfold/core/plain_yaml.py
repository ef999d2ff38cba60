"""YAML in which `no`, `007` and `2024-01-02` stay the text that they look like."""

import re
from typing import Any

import yaml

from pinfold.core.errors import BadInput

DEPTH_LIMIT = 100
VALUE_LIMIT = 2_000_000  # PyYAML takes some 500 bytes for each

# To YAML 1.1 the country NO is false, 12:30 is 750 and the postcode 01234 is 668. An exponent
# needs a point or a sign, or the commit 12e45 would be a number.
_SCALARS = {
    "null": r"~|null|Null|NULL|",
    "bool": r"true|True|TRUE|false|False|FALSE",
    "int": r"-?(0|[1-9][0-9]*)",
    "float": r"-?(0|[1-9][0-9]*)(\.[0-9]+([eE][-+]?[0-9]+)?|[eE][-+][0-9]+)",
    "merge": r"<<",
}


class _Loader(getattr(yaml, "CSafeLoader", yaml.SafeLoader)):  # type: ignore[misc]
    yaml_implicit_resolvers: dict[Any, Any] = {}  # noqa: RUF012

    def construct_mapping(self, node: Any, deep: bool = False) -> Any:
        if isinstance(node, yaml.MappingNode):
            _refuse_repeated_keys(node)
        return super().construct_mapping(node, deep)


def _refuse_repeated_keys(node: yaml.MappingNode) -> None:
    seen = set()
    for key, _ in node.value:
        if isinstance(key.value, str) and key.value != "<<":
            if key.value in seen:
                problem = f"the key `{key.value}` appears twice"
                raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
            seen.add(key.value)


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: object) -> bool:
        return True

    def represent_text(self, text: str) -> yaml.ScalarNode:
        style = None
        if re.search("[\x85\u2028\u2029]", text):
            style = '"'  # unescaped, YAML takes these for line breaks and does not give them back
        elif "\n" in text:
            style = "|"
        return self.represent_scalar("tag:yaml.org,2002:str", text, style)


_Dumper.add_representer(str, _Dumper.represent_text)
for _kind, _pattern in _SCALARS.items():
    for _class in (_Loader, _Dumper):
        _class.add_implicit_resolver(
            f"tag:yaml.org,2002:{_kind}", re.compile(rf"({_pattern})\Z"), None
        )


def load_documents(text: str, path: str, *, limit: int) -> list[Any]:
    """The documents that are not empty. `limit` is on their size with every alias spelt out."""
    try:
        _measure(text, limit)
        return [document for document in yaml.load_all(text, _Loader) if document is not None]
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark
        place = f"{path}:{mark.line + 1}:{mark.column + 1}" if mark else path
        raise BadInput(f"{place}: {error.problem}.") from None
    except (yaml.YAMLError, ValueError, LookupError, AttributeError) as error:  # from `!!bool x`
        raise BadInput(f"{path}: {' '.join(str(error).split())}.") from None


def dump(data: object) -> str:
    return yaml.dump(data, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=100)


def _measure(text: str, limit: int) -> None:
    """libyaml recurses without a limit, and a few aliases can stand for gigabytes."""
    anchors: dict[str | None, tuple[int, int]] = {}  # their characters and their values
    opened: list[tuple[str | None, int, int]] = []
    size = values = 0
    for event in yaml.parse(text, _Loader):
        if isinstance(event, yaml.ScalarEvent):
            anchors[event.anchor] = len(event.value) + 1, 1
            size = size + len(event.value) + 1
            values = values + 1
        elif isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, size, values))
            anchors[event.anchor] = limit + 1, 0  # until it ends: an alias inside it is endless
            size = size + 1
            values = values + 1
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, size_before, values_before = opened.pop()
            anchors[anchor] = size - size_before, values - values_before
        elif isinstance(event, yaml.AliasEvent):
            more = anchors.get(event.anchor, (0, 0))
            size = size + more[0]
            values = values + more[1]
        if len(opened) > DEPTH_LIMIT or size > limit or values > VALUE_LIMIT:
            problem = (
                f"over the limit of {DEPTH_LIMIT} levels or, with aliases expanded, of "
                f"{limit >> 20} MiB or {VALUE_LIMIT:,} values"
            )
            raise yaml.MarkedYAMLError(problem=problem, problem_mark=event.start_mark)  # type: ignore[arg-type]
