"""The parsers that are pinfold's own, each with what must hold of its result."""

import argparse
import ast
import json
import math
import socket
import sysconfig
import warnings
import zlib
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from random import Random

import msgspec

from pinfold.core import plain_yaml
from pinfold.core.durations import parse_duration
from pinfold.core.errors import BadInput
from pinfold.core.git import Workspace
from pinfold.core.settings import section
from pinfold.evals import load_cases
from pinfold.evals.attempts import Attempt
from pinfold.evals.journal import Journal
from pinfold.evals.labels import label
from pinfold.features.findings import check_scenarios, check_words
from pinfold.features.glossary import parse_glossary
from pinfold.features.parsing import parse_feature
from pinfold.features.settings import load_settings
from pinfold.gate import import_store
from pinfold.gate.imports.scan import scan
from pinfold.gate.run.added import failed_cases
from pinfold.gate.run.arguments import sort_arguments
from pinfold.gate.run.request import GateSettings
from pinfold.gate.source.build import outline_of
from pinfold.golden.jsontext import pretty
from pinfold.harness.helptext import subcommands
from pinfold.model import Reply, ScriptedModel, cassettes
from pinfold.model.prompts import render
from pinfold.model.scriptfile import follow
from pinfold.rules import assert_ratchet
from pinfold.rules.locks import Chains, read_lock
from pinfold.rules.manifests import line_in_pyproject, read_pyproject, read_requirements
from pinfold.tiers import load_tiers
from stressing import samples
from stressing.fuzz import Parser
from stressing.place import Broken


def _saved(name: str, text: str) -> str:
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(text.encode())
    return name


def _duration(text: str) -> None:
    assert 0 < parse_duration(text) < math.inf


def _tokens(text: str) -> object:
    def refuse(constant: str) -> None:
        raise ValueError(constant)

    keep = {"object_pairs_hook": tuple, "parse_int": str, "parse_float": str}
    return json.loads(text, parse_constant=refuse, **keep)


def _golden(text: str) -> None:
    try:
        meaning = [_tokens(text)]
    except (ValueError, RecursionError):
        meaning = []
    try:
        shown = pretty(text)
    except BadInput as error:
        assert not meaning or "limit" in str(error), error
        raise
    assert [_tokens(shown)] == meaning
    assert sorted(pretty(text, sort_keys=True).replace(",", "")) == sorted(shown.replace(",", ""))


def _mask(text: str) -> None:
    masked = pretty(samples.GOLDEN, mask=[text])
    assert "<masked " in masked and json.loads(masked)


def _yaml(text: str) -> None:
    for one in plain_yaml.load_documents(text, "a.yaml", limit=2**20):
        again = plain_yaml.load_documents(plain_yaml.dump(one), "b.yaml", limit=2**21)
        assert repr(again) == repr([one]) or "inf" in repr(one)  # 1.0e999 has no way back


def _cassette(ending: str, text: str) -> None:
    found = cassettes.read(_saved(f"a.{ending}", text))
    Path("b.yaml").unlink(missing_ok=True)
    cassettes.write("b.yaml", found.case, found.calls, replace=True)
    assert len(cassettes.read("b.yaml").calls) == len(found.calls)


@cache
def _server() -> ScriptedModel:
    return ScriptedModel()


def _send(raw: bytes) -> bytes:
    with socket.create_connection(("127.0.0.1", _server()._server.port), timeout=60) as line:
        line.sendall(raw)
        line.shutdown(socket.SHUT_WR)
        return line.makefile("rb").read()


def _script(ending: str, text: str) -> None:
    _saved("cassettes/plan@v1/case-1.yaml", samples.CASSETTE_YAML)
    model = ScriptedModel(parent=_server())
    try:
        follow(model, _saved(f"script.{ending}", text))
    finally:
        model._server.controls.clear()
        model.close()


def _http(text: str) -> None:
    model = ScriptedModel(parent=_server())
    model.when().reply(Reply("Hello there."))
    try:
        answer = _send(text.encode())
    finally:
        model.close()
    problems = "\n".join(model.take_problems())
    assert "Traceback" not in problems, problems[-300:]
    assert bool(model.requests) == bool(answer.replace(b"HTTP/1.1 100 Continue\r\n\r\n", b""))
    if problems:
        raise BadInput(problems)
    for request in model.requests:
        render(request)


def _request(path: str, text: str) -> None:
    _http(f"POST {path} HTTP/1.1\r\nContent-Length: {len(text.encode())}\r\n\r\n{text}")


def _features(glossary: str, feature: str) -> None:
    features = [parse_feature(feature, "a.feature")]
    list(check_words(features, parse_glossary(glossary), "GLOSSARY.md"))
    list(check_scenarios(features))


def _cases(ending: str, text: str) -> None:
    for case in load_cases(_saved(f"cases.{ending}", text)):
        assert case.id and Journal.key(case)
        msgspec.json.encode([case.id, case.category, label(case.expected)])  # as its report will


def _journal(text: str) -> None:
    journal = Journal(Workspace(), "run", "state")
    journal._path.write_bytes(text.encode())
    journal.add("last", 0, Attempt(1.5))
    journal.close()
    assert journal.read()["last", 0].seconds == 1.5


def _settings(text: str) -> None:
    _saved("pyproject.toml", text)
    section(".", "gate", GateSettings), load_tiers(), load_settings(".")


def _manifest(text: str) -> None:
    for name, key in read_pyproject(text, "pyproject.toml").wanted[:5]:
        line_in_pyproject(text, name, key)


def _lock(text: str) -> None:
    chains = Chains(packages := read_lock(text, "uv.lock"), [])
    assert all(chains.to(one.name)[-1] == one.name for one in packages)


def _baseline(text: str) -> None:
    _saved("baseline.txt", text)
    with suppress(AssertionError):  # its verdict
        assert_ratchet(text, "baseline.txt", root=".")


def _arguments(text: str) -> None:
    """Against argparse, on which pytest is built: what is handed on means what was typed."""
    found = sort_arguments(words := text.replace("\0", "").split(" "), ".", ".")
    assert {*found.altering, *found.selecting} <= set(found.words)
    meant, unknown = _parsed(words)
    assert unknown or len(found.words) > 150 or _parsed(found.words) == (meant, unknown), (
        found.words
    )


def _parsed(words: list[str]) -> tuple[object, list[str]]:
    parser = argparse.ArgumentParser(exit_on_error=False, add_help=False, allow_abbrev=False)
    for flag in ("-x", "-q", "--co"):
        parser.add_argument(flag, action="count")
    for option in ("-k", "-m", "-n", "-p", "-W", "--tb", "--deselect", "--junitxml"):
        parser.add_argument(option, action="append")
    try:
        meant, rest = parser.parse_known_args(words[:200])
    except argparse.ArgumentError:
        return None, words
    return (meant, rest), [one for one in rest if one.startswith("-")]


def _export(text: str) -> None:
    def packed(value: object) -> object:  # JSON has no bytes
        if isinstance(value, list):
            return [packed(one) for one in value]
        if isinstance(value, dict):
            return {packed(key): packed(one) for key, one in value.items()}
        return zlib.compress(b"\x90") if value == "BYTES" else value

    try:
        body = zlib.compress(msgspec.msgpack.encode(packed(json.loads(text))))
    except (ValueError, OverflowError, RecursionError):
        body = text.encode()
    Path("record").write_bytes(b"pinfold record 1\n" + body)
    import_store(["record", "record"])


def check_python(source: bytes) -> None:
    """Against Python's own parser: no import is missed, and layout is no change."""
    found, outline = {name for _, _, name in scan(source)}, outline_of(source)
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(source)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        assert not outline.parsed
        raise BadInput("not Python") from None
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            assert {one.name for one in node.names} <= found, ast.unparse(node)
        elif isinstance(node, ast.ImportFrom):
            start = "." * node.level + (f"{node.module}." if node.module else "")
            assert {start + one.name for one in node.names} <= found, ast.unparse(node)
    assert outline.parsed or len(source) > 10_000  # a longer one may nest too deeply
    if outline.parsed and b"\r" not in source:
        assert outline_of(source.replace(b"\n", b"\r\n")) == outline


def check_library(chance: Random, most: int) -> str:
    found = sorted(Path(sysconfig.get_path("stdlib")).rglob("*.py"))
    found = [one for one in found if "site-packages" not in one.parts]
    files = chance.sample(found, min(most, len(found)))
    refused = 0
    for path in files:
        try:
            check_python(path.read_bytes())
        except BadInput:  # Python's own tests hold a few files that are invalid on purpose
            refused += 1
        except Exception as error:
            raise Broken(f"wrong result: {path}: {error!r}") from None
    if refused * 2 >= len(files):
        raise Broken(f"wrong result: {refused} of {len(files)} files were refused")
    return f"{len(files)} files"


_STATE = [
    *("BYTES", {"pytest arguments": "x"}, {"mod:a.py": "0"}),
    *({"test_a.py": ["BYTES", 1, 1, 0, 0.1, False]}, {}, ["a.py"], "BYTES"),
]
_ANSWER = msgspec.json.encode(("key", 0, Attempt(0.5))).decode()
_WORDS = "-xq -k a --tb=short -p no:x -n2 --co . -m b --deselect a.py::t -W error --junitxml j"
PARSERS = {
    "duration": Parser(_duration, ("90", "1h 30m", "1.5 hours", "2m05s250ms")),
    "golden": Parser(_golden, (samples.GOLDEN,)),
    "mask": Parser(_mask, samples.MASKS),
    "yaml": Parser(_yaml, (samples.YAML,)),
    "cassette.json": Parser(partial(_cassette, "json"), (samples.CASSETTE,)),
    "cassette.yaml": Parser(partial(_cassette, "yaml"), (samples.CASSETTE_YAML,)),
    "script.json": Parser(partial(_script, "json"), (samples.SCRIPT,)),
    "script.yaml": Parser(partial(_script, "yaml"), (samples.SCRIPT_YAML,)),
    "http": Parser(_http, samples.HTTP),
    **{path: Parser(partial(_request, path), (one,)) for path, one in samples.REQUESTS.items()},
    "glossary": Parser(partial(_features, feature=samples.FEATURE), (samples.GLOSSARY,)),
    "feature": Parser(partial(_features, samples.GLOSSARY), (samples.FEATURE,)),
    "cases.json": Parser(partial(_cases, "json"), ([samples.CASE],)),
    "cases.jsonl": Parser(partial(_cases, "jsonl"), (samples.CASE,)),
    "cases.csv": Parser(partial(_cases, "csv"), (samples.CASES_CSV,)),
    "cases.yaml": Parser(partial(_cases, "yaml"), (samples.CASES_YAML,)),
    "cases.toml": Parser(partial(_cases, "toml"), (samples.CASES_TOML,)),
    "journal": Parser(_journal, (f"\n{_ANSWER}\n{_ANSWER}",)),
    "settings": Parser(_settings, (samples.SETTINGS,)),
    "manifest": Parser(_manifest, (samples.MANIFEST,)),
    "requirements": Parser(partial(read_requirements, place="r.txt"), (samples.REQUIREMENTS,)),
    "lock": Parser(_lock, (samples.LOCK,)),
    "baseline": Parser(_baseline, ("# pinfold ratchet v1.\nsrc/a.py:3:1: line 2\nb.ts(3,1): x\n",)),
    "help": Parser(subcommands, samples.HELP),
    "junit": Parser(lambda text: failed_cases(_saved("j.xml", text), "j.xml"), (samples.JUNIT,)),
    "arguments": Parser(_arguments, (_WORDS,)),
    "export": Parser(_export, ({"states": [_STATE], "blobs": {"BYTES": "BYTES"}},)),
    "python": Parser(lambda text: check_python(text.encode()), (samples.PYTHON,)),
}
