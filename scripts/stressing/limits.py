"""Each limit that the manual states: input at it is taken, and input just past it is refused."""

import dataclasses
import os
import urllib.error
import urllib.request
import zlib
from collections.abc import Callable
from functools import partial
from itertools import count
from pathlib import Path
from typing import NamedTuple

import msgspec

from pinfold.agents import FakeMcpServer, McpEndpoint
from pinfold.core.errors import BadInput
from pinfold.core.git import Workspace
from pinfold.core.settings import find_settings
from pinfold.evals import Case, Outcome, evaluate, load_cases
from pinfold.features.parsing import read_feature
from pinfold.gate import import_store
from pinfold.gate.audit.copying import copy_tree
from pinfold.gate.run.request import GateRequest, Setting
from pinfold.gate.store.outlines import Outlines
from pinfold.gate.store.records import State
from pinfold.golden import populated
from pinfold.golden.jsontext import pretty
from pinfold.model import ScriptedModel, cassettes
from stressing.capped import Job, measure
from stressing.place import Place, require

MIB = 2**20
_CASE = '{"id": 1, "category": "a", "expected": {"v": 1}, "input": %s}'
_CASSETTE = '{"calls": [{"reply": {"tool_calls": [{"name": "f", "arguments": {"a": %s}}]}}]}'
_HEADER = "id,category,expected.v,input"
_FEATURE = "Feature: F\n Scenario: S\n  Given a\n#%s"


class Limit(NamedTuple):
    size: int
    prepare: Callable[[int], Job]
    cause: str  # in the refusal
    past: int = 0  # if not `size` + 1


def _refuse_unless(taken: object, cause: str) -> None:
    if not taken:
        raise BadInput(cause)


def _padded(read: Callable[[str], object], name: str, form: str) -> Callable[[int], Job]:
    def prepare(size: int) -> Job:
        Path(name).write_text(form % f'"{"x" * (size - len(form))}"')
        return partial(read, name)

    return prepare


def _nested(read: Callable[[str], object], name: str, form: str, own: int) -> Callable[[int], Job]:
    def prepare(levels: int) -> Job:
        Path(name).write_text(form % ("[" * (levels - own) + "]" * (levels - own)))
        return partial(read, name)

    return prepare


def _yaml_values(values: int) -> Job:
    Path("a.yaml").write_text(_CASE % f"[{'1,' * (values - 11)}]")
    return partial(load_cases, "a.yaml")


def _feature(name: str) -> object:
    return read_feature(Path(name), name)


def _steps(steps: int) -> Job:
    rows, rest = divmod(steps, 100)
    outline = "Scenario Outline: S\n" + "Given <n>\n" * 100 + "Examples:\n|n|\n" + "|1|\n" * rows
    Path("a.feature").write_text(f"Feature: F\n{outline}Scenario: T\n" + "Given a\n" * rest)
    return partial(_feature, "a.feature")


def _key(parts: int) -> Job:
    Path("pyproject.toml").write_text(f"[tool.pinfold]\n[{'.'.join('a' * parts)}]")
    return partial(find_settings, ".")


def _export(size: int) -> Job:
    state = State(b"salt", {"pytest arguments": ""})
    body = msgspec.msgpack.encode(
        {"states": [state], "blobs": {b"1": zlib.compress(bytes(size), 1)}}
    )
    Path("record").write_bytes(b"pinfold record 1\n" + zlib.compress(body))
    return partial(import_store, ["record"])


def _module(size: int) -> Job:
    Path("a.py").write_text(f"A = '{'x' * (size - 6)}'")
    setting = Setting(GateRequest())
    outlines, digest = Outlines(setting.store, setting.territory), setting.world.content("a.py")
    return lambda: _refuse_unless(outlines.get("a.py", digest).parsed, "no outline")


def _ignored(size: int) -> Job:
    place = Place(Path.cwd())
    place.commit()
    place.write(".git/info/exclude", "large")
    place.write("large", "")
    os.truncate(place.root / "large", size)
    return lambda: _refuse_unless(
        not copy_tree(Workspace(place.root), place.home / "copy")[1], "large"
    )


def _post(url: str, form: str, size: int) -> None:
    try:
        urllib.request.urlopen(url, (form % ("x" * (size - len(form) + 2))).encode()).close()
    except urllib.error.HTTPError as error:
        raise BadInput(error.read().decode()) from None


def _request(size: int) -> Job:
    (model := ScriptedModel()).when().reply("Hello.")
    return partial(_post, f"{model.url}/v1/responses", '{"model": "m", "input": "%s"}', size)


def _mcp_request(size: int) -> Job:
    form = '{"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": {"a": "%s"}}'
    return partial(_post, FakeMcpServer().url, form, size)


def _mcp(server: FakeMcpServer, check: Callable[[McpEndpoint], object]) -> None:
    try:
        with McpEndpoint(server.url, protocols=[server.protocol]) as endpoint:
            check(endpoint)
    except AssertionError as error:
        raise BadInput(str(error)) from None


def _mcp_answer(size: int) -> Job:
    server = FakeMcpServer(protocol="2026-07-28", tools={"a": "x" * size})
    return partial(_mcp, server, lambda endpoint: endpoint.check_call("a", {}))


def mcp_pages(pages: int) -> Job:
    class Paged(FakeMcpServer):
        def _result(self, request, result):
            if request.method == "tools/list" and (page := next(numbers)) < pages:
                result |= {"tools": [], "nextCursor": str(page)}
            return super()._result(request, result)

    numbers = count(1)
    return partial(_mcp, Paged(protocol="2026-07-28"), lambda one: one.check_tools(["ping"]))


def record_values(values: int) -> Job:
    return partial(populated, tuple[(int,) * (values - 1)])


def _record_depth(levels: int) -> Job:
    shape: type = int
    for level in range(levels):
        shape = dataclasses.make_dataclass(f"Level{level}", [("inner", shape)])
    return partial(populated, shape)


def _output(size: int) -> Job:
    def job() -> None:
        report = evaluate([Case("1", "a", 1, {"v": 1})], lambda _: Outcome({"v": 1}, output=text))
        _refuse_unless((kept := report.cases[0].attempts[0].output) == text, kept[-30:])

    text = "x" * size
    return job


def _table(rows: int, size: int) -> Job:
    starts = [f"\n{row:x},a,1," for row in range(rows)]
    cell, rest = divmod(size - len(_HEADER) - 7 * rows, rows)
    Path("a.csv").write_text(_HEADER + "".join(one + "x" * cell for one in starts) + "x" * rest)
    return partial(load_cases, "a.csv")


LIMITS = {
    "golden levels": Limit(200, lambda n: partial(pretty, "[" * n + "]" * n), "200 levels"),
    "record values": Limit(100_000, record_values, "100,000 values"),
    "record levels": Limit(50, _record_depth, "50 deep"),
    "YAML cassette bytes": Limit(64 * MIB, _padded(cassettes.read, "a.yaml", _CASSETTE), "limit"),
    "JSON cassette bytes": Limit(64 * MIB, _padded(cassettes.read, "a.json", _CASSETTE), "limit"),
    "YAML cassette levels": Limit(100, _nested(cassettes.read, "a.yaml", _CASSETTE, 7), "100 lev"),
    "JSON cassette levels": Limit(100, _nested(cassettes.read, "a.json", _CASSETTE, 7), "100 lev"),
    "request bytes": Limit(32 * MIB, _request, "32 MiB"),
    "JSON case bytes": Limit(256 * MIB, _padded(load_cases, "a.json", _CASE), "limit"),
    "CSV case bytes": Limit(256 * MIB, partial(_table, 16), "limit"),
    "CSV cell": Limit(32 * MIB + len(_HEADER) + 7, partial(_table, 1), "field limit"),
    "YAML case bytes": Limit(256 * MIB, _padded(load_cases, "a.yaml", _CASE), "limit"),
    "JSON case levels": Limit(100, _nested(load_cases, "a.json", _CASE, 1), "100 levels"),
    "YAML case levels": Limit(100, _nested(load_cases, "a.yaml", _CASE, 1), "100 levels"),
    "YAML values": Limit(2_000_000, _yaml_values, "2,000,000 values"),
    "eval output": Limit(20_000, _output, "1 more characters"),
    "feature bytes": Limit(16 * MIB, _padded(_feature, "a.feature", _FEATURE), "limit"),
    "feature steps": Limit(500_000, _steps, "500,000 steps"),
    "TOML key parts": Limit(100, _key, "100 parts"),
    "export bytes": Limit(512 * MIB, _export, "limit"),
    "module bytes": Limit(20 * MIB, _module, "no outline"),
    "audit's ignored bytes": Limit(256 * MIB, _ignored, "large"),
    "MCP request bytes": Limit(4 * MIB, _mcp_request, "4 MiB"),
    "MCP answer bytes": Limit(32 * MIB - 200, _mcp_answer, "32 MiB", past=32 * MIB),
    "MCP pages": Limit(1000, mcp_pages, "1000 pages"),
}


def check_limit(limit: Limit) -> str:
    at, past = (
        measure(limit.prepare, limit.size),
        measure(limit.prepare, limit.past or limit.size + 1),
    )
    require(not (at.fault or at.refusal), "refused at the limit", at.fault or at.refusal)
    require(limit.cause in past.refusal, "not refused by name", past.fault or past.refusal)
    return (
        f"{limit.size:,} taken in {at.seconds:.1f} s and {at.megabytes:.0f} MB, "
        f"more refused in {past.seconds:.1f} s"
    )
