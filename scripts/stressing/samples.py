"""Small valid inputs that use most of each format."""

GOLDEN = r'{"id": 1.50, "a\"]": [{"kind": "x", "id": -2e3}, [], {}, null], "é": "\ud800 \\u{"}'
MASKS = (
    "$.id",
    "$..id",
    "$['a\"]'][0,-1]",
    "$.*[1:]",
    "$..[?(@.kind == 'x')].id",
    "$..[?@.id!=1e3]",
)
YAML = """\
base: &a {no: 007, when: 2024-01-02, list: [1, -2.5, ~, "x\\n"]}
more:
  <<: *a
  text: |
    two
      lines
"""
REPLY = {
    "text": "One two.",
    "reasoning": "Hm.",
    "tool_calls": [{"name": "lookup", "arguments": {"id": 7}, "id": "c1"}],
    "usage": {"input": 10, "output": 4, "cache_read": 2, "reasoning": 1},
}
CASSETTE = {
    "format": 1,
    "case": "case-1",
    "calls": [{"test": "t.py::t", "model": "m", "prompt": "user:\n  case-1\n", "reply": REPLY}],
}
CASSETTE_YAML = """\
calls:
- reply: {tool_calls: [{name: lookup, arguments: {id: 7}}], usage: {input: 3}}
- reply: It shipped.
"""
SCRIPT = {
    "expect": [{"error": {"status": 429, "retry_after": 0.01, "message": "m"}}, {"reply": REPLY}],
    "once": [{"when": "shipped", "reply": "It shipped."}],
    "rules": [{"when": "slow", "reply": "one two", "hold": {"name": "door", "at": 1}}],
    "load": [{"version": "plan@v1", "when": "plan", "marker": r"n(\d+)", "mask": [r"\d{4}"]}],
}
SCRIPT_YAML = """\
expect:
  - error: {status: 429, retry_after: 0.01}
  - reply:
      tool_calls: [{name: lookup, arguments: {id: 7}}]
rules:
  - when: slow
    reply: one two three
load: [plan@v1]
"""
_SCHEMA = {"type": "object", "properties": {"id": {"type": "integer"}}}
_TEXT = [{"type": "text", "text": "hi"}]
_CALL = {"name": "f", "arguments": '{"id": 7}'}
REQUESTS = {
    "/v1/chat/completions": {
        "model": "m",
        "stream": True,
        "stream_options": {"include_usage": True},
        "tools": [{"type": "function", "function": {"name": "f", "parameters": _SCHEMA}}],
        "response_format": {"json_schema": {"schema": _SCHEMA}},
        "messages": [
            {"role": "user", "content": [*_TEXT, {"type": "image_url", "image_url": "x"}]},
            {"role": "assistant", "tool_calls": [{"id": "c", "function": _CALL}]},
            {"role": "tool", "tool_call_id": "c", "content": "ok"},
        ],
    },
    "/v1/responses": {
        "model": "m",
        "instructions": "Be brief.",
        "store": True,
        "tools": [{"type": "function", "name": "f", "parameters": _SCHEMA}],
        "tool_choice": "auto",
        "text": {"format": {"schema": _SCHEMA}},
        "input": [
            {"role": "user", "content": [{"type": "input_text", "text": "hi"}]},
            {"type": "function_call", "call_id": "c", **_CALL},
            {"type": "function_call_output", "call_id": "c", "output": "ok"},
        ],
    },
    "/v1/messages": {
        "model": "m",
        "max_tokens": 9,
        "stream": True,
        "system": _TEXT,
        "tools": [{"name": "f", "input_schema": _SCHEMA}],
        "messages": [
            {"role": "user", "content": _TEXT},
            {
                "role": "assistant",
                "content": [{"type": "tool_use", "id": "c", "name": "f", "input": {}}],
            },
            {
                "role": "user",
                "content": [{"type": "tool_result", "tool_use_id": "c", "content": _TEXT}],
            },
        ],
    },
    "/v1beta/models/m:generateContent": {
        "system_instruction": {"parts": [{"text": "Be brief."}]},
        "tools": [{"functionDeclarations": [{"name": "f", "parameters": _SCHEMA}]}],
        "generationConfig": {"responseSchema": _SCHEMA},
        "contents": [
            {"role": "user", "parts": [{"text": "hi"}]},
            {"role": "model", "parts": [{"functionCall": {"name": "f", "args": {"id": 7}}}]},
            {"parts": [{"functionResponse": {"name": "f", "response": {"output": "ok"}}}]},
        ],
    },
    "/v1/embeddings": {"model": "m", "input": ["a", [1, 2]], "dimensions": 4},
}
HTTP = (
    "POST /v1/responses?a=1 HTTP/1.1\r\nContent-Length: 26\r\nExpect: 100-continue\r\n\r\n"
    '{"model":"m","input":"hi"}',
    "POST /v1/responses HTTP/1.1\r\nConnection: Upgrade\r\nUpgrade: h2c\r\n"
    'Transfer-Encoding: chunked\r\n\r\n1a\r\n{"model":"m","input":"hi"}\r\n0\r\n\r\n',
)
GLOSSARY = """\
# Glossary
<!-- a note -->
### Source (paper)
What a claim cites.
Avoid: article, study (old),
  reference. See below - and more
### Claim
## Everyday words
cite, it's, retract
"""
FEATURE = '''\
@slow
Feature: Claims
  Some prose.
  Background:
    Given a source at /a/b for 'me'
  Scenario Outline: Cite <n>
    When a claim cites "it" <n>
      | a | b\\| |
    Then it is `fine`
      """json
      {}
      """
    Examples:
      | n |
      | 1 |
'''
CASE = {
    "id": "c1",
    "category": "plain",
    "input": {"passage": "It did."},
    "expected": {"verdict": "yes", "count": 3},
    "acceptable": {"verdict": ["maybe"]},
    "critical": {"verdict": ["no"]},
}
CASES_CSV = """\
id,category,input.passage,expected.verdict,acceptable.verdict,note
c1,plain,"It did, twice.",yes,maybe|likely,é
c2,negation,It did not.,no,-,
"""
CASES_YAML = "- id: c1\n  category: plain\n  input: {a: [1]}\n  expected: {verdict: no}\n"
CASES_TOML = '[[cases]]\nid = "c1"\ncategory = "plain"\ninput = 1\nexpected = {verdict = "no"}\n'
SETTINGS = """\
[tool.pinfold.gate]
volatile = ["AGENT_*"]
workers = "auto"
[tool.pinfold.tiers.unit]
pytest = "tests -m 'not slow'"
proves = "the logic"
timeout = "9m"
needs = ["git"]
[tool.pinfold.tiers.lint]
run = "true"
[tool.pinfold.profiles]
pr = ["unit", "lint"]
[tool.pinfold.features]
paths = ["."]
"""
MANIFEST = """\
[project]
name = "shop"
dependencies = ["Left.Pad[x]>=1; python_version > '3'", "b @ git+https://h.invalid/b.git@v1"]
[dependency-groups]
dev = ["c", {include-group = "x"}]
[tool.poetry.group.test.dependencies]
d = "^1"
"""
REQUIREMENTS = """\
-r base.txt
--index-url https://h.invalid/simple
left-pad==1.0 \\
    --hash=sha256:00  # why
    # via
    #   shop
-e git+https://h.invalid/b.git#egg=b
./wheels/c-1.0-py3-none-any.whl
"""
LOCK = """\
[[package]]
name = "shop"
source = { editable = "." }
dependencies = [{ name = "left-pad" }]
[package.dev-dependencies]
dev = [{ name = "shop" }]
[[package]]
name = "left-pad"
"""
HELP = (
    "usage: t [-h] {add,list} ...\n\npositional arguments:\n  {add,list}\n    add   Add one\n",
    "Usage: t\n\n╭─ Commands ──╮\n│ add  \x1b[1mAdd\x1b[0m │\n╰──╯\nCommands:\n  t ls, l\n",
)
JUNIT = """\
<?xml version="1.0" encoding="utf-8"?>
<testsuites><testsuite name="pytest">
<testcase classname="tests.test_a.Box" name="test_x[é&amp;]"><failure>t</failure></testcase>
<testcase classname="tests.test_a" name="test_y"><system-out>ok</system-out></testcase>
<testcase classname="" name="tests.test_b"><error/><system-err/></testcase>
</testsuite></testsuites>
"""
PYTHON = '''\
"""Text.

>>> import doc
"""
import os.path as p, sys; from . import (a,  # import no
    b as c)
from ..pkg.mod \\
    import *
if TYPE_CHECKING:
    import typed
CACHE = {"k": f"x.{p!r:>{c}}", 'l': rb'\\''}

@app.get("/")
class Box(Base, metaclass=M):
    size: int = 1
    async def put(self, *a, b=lambda: 1, **c):
        global CACHE
        with open(a) as (x, y):
            CACHE[x] = self.z = [n async for n in y if (m := n)]
        match a:
            case {"a": [1, *r]} if r:
                import inner
                del self.q[0]
'''
