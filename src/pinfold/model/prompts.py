"""A request as text for people: what cassettes store and compare, and what failures show."""

import json
from collections.abc import Sequence
from difflib import SequenceMatcher

from pinfold.core.secrets import scrub
from pinfold.model.calls import Request
from pinfold.model.script import Rule


def render(request: Request) -> str:
    """The same for every provider: without the model's name, call ids or the order of keys."""
    blocks = []
    for tool in sorted(request.tools, key=lambda tool: tool.name):
        schema = _json(tool.parameters) if tool.parameters else ""
        blocks.append(_block(f"tool {tool.name}", f"{tool.description}\n{schema}".strip()))
    if request.output_schema is not None:
        blocks.append(_block("output schema", _json(request.output_schema)))
    for message in request.messages:
        if result := message.tool_result:
            kind = "error" if result.is_error else "result"
            blocks.append(_block(f"{kind} of {result.name}", message.text))
        elif message.text or not message.tool_calls:
            blocks.append(_block(message.role, message.text))
        for call in message.tool_calls:
            given = call.arguments
            text = given if isinstance(given, str) else _json(given)
            blocks.append(_block(f"call {call.name}", text))
    return "".join(blocks)


def _block(title: str, text: str) -> str:
    # Indented, so that no text can pass for the start of another message.
    return f"{title}:\n" + "".join(f"  {line}\n" if line else "\n" for line in text.split("\n"))


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, sort_keys=True)


def show(request: Request) -> str:
    text = scrub(render(request))  # before a long line is cut, perhaps inside a secret
    lines = [line if len(line) <= 300 else f"{line[:300]}..." for line in text.split("\n")]
    if len(lines) > 60:
        lines[20:-35] = [f"  ... {len(lines) - 55} more lines ..."]
    title = f"{request.path}, model {request.model!r}"
    return "\n".join([f"Request ({title}):", *(f"  {line}" for line in lines)]).rstrip()


def nearest(request: Request, rules: Sequence[Rule]) -> str:
    """The rule that came closest to answering, and why it did not."""
    if not rules:
        return (
            "The script is empty. Add scripted_model.expect(Reply(...)) or .when(...).reply(...)."
        )
    text = request.text.lower()
    matcher = SequenceMatcher(None, "", text[:2000] + text[2000:][-2000:], autojunk=False)

    def closeness(rule: Rule) -> tuple[float, int]:
        if not isinstance(rule.condition, str):
            return 0.5, rule.number
        marker = rule.condition.lower()
        if marker in text:
            return 1, rule.number
        matcher.set_seq1(marker)
        return matcher.find_longest_match().size / len(marker), rule.number

    rule = max(rules[-500:], key=closeness)
    earlier = rules[: rules.index(rule)]
    if rule.used and rule.kind != "reply":
        why = "It was already used."
    elif rule.kind == "expect" and any(map(_is_waiting, earlier)):
        why = "An earlier expectation is still waiting."
    elif not isinstance(rule.condition, str):
        why = "Its predicate returned false."
    elif rule.condition.lower() in text:
        why = "Its marker is there only in another letter case or inside a longer word."
    else:
        why = "Its marker is not in the request."
    return f"Nearest rule:\n  {rule}\n  {why}"


def _is_waiting(rule: Rule) -> bool:
    return rule.kind == "expect" and not rule.used
