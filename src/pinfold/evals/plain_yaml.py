"""YAML in which `no`, `007` and `2024-01-02` stay the text that they look like."""

import re
from typing import Any

import yaml

DEPTH_LIMIT = 100
VALUE_LIMIT = 20_000_000  # with every alias spelt out

_Base: Any = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


class _Loader(_Base):  # type: ignore[misc]
    yaml_implicit_resolvers: Any = {}  # noqa: RUF012

    def construct_mapping(self, node: Any, deep: bool = False) -> Any:
        seen = set()
        for key, _ in node.value:
            if isinstance(key.value, str) and key.value != "<<":
                if key.value in seen:
                    line = key.start_mark.line + 1
                    raise ValueError(f"line {line}: the key `{key.value}` appears twice")
                seen.add(key.value)
        return super().construct_mapping(node, deep)


for _tag, _pattern in {
    "null": r"~|null|Null|NULL|",
    "bool": r"true|True|TRUE|false|False|FALSE",
    "int": r"-?(0|[1-9][0-9]*)",
    "float": r"-?(0|[1-9][0-9]*)\.[0-9]+([eE][-+]?[0-9]+)?",
    "merge": r"<<",
}.items():
    _Loader.add_implicit_resolver(f"tag:yaml.org,2002:{_tag}", re.compile(f"({_pattern})$"), None)


def load_documents(text: str) -> list[Any]:
    try:
        _measure(text)
        return list(yaml.load_all(text, _Loader))
    except yaml.YAMLError as error:
        raise ValueError(re.sub(r'\s+in "<[^>]*>",', " at", str(error))) from None


def _measure(text: str) -> None:
    """Refuse what would overflow the C parser's stack, or fill memory through aliases."""
    sizes: dict[str, int] = {}
    opened: list[tuple[str, int]] = []
    total = 0
    for event in yaml.parse(text, _Loader):
        total += sizes.get(event.anchor or "", 1) if isinstance(event, yaml.AliasEvent) else 1
        if isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor or "", total))
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before = opened.pop()
            sizes[anchor] = total - before
        if len(opened) > DEPTH_LIMIT or total > VALUE_LIMIT:
            raise ValueError(f"past the limit of {DEPTH_LIMIT} levels or {VALUE_LIMIT:,} values")
