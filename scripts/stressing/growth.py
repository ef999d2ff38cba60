"""Each part at a usual size and at ten times that. Linear work takes ten times as long at most."""

import json
import urllib.request
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from random import Random

from pinfold import rules
from pinfold.core.diffs import diff
from pinfold.evals import Case, Outcome, evaluate, load_cases
from pinfold.features.findings import check_scenarios, check_words
from pinfold.features.glossary import parse_glossary
from pinfold.features.parsing import parse_feature
from pinfold.gate.imports.scan import scan
from pinfold.gate.run.added import failed_cases
from pinfold.gate.source.build import outline_of
from pinfold.golden.jsontext import pretty
from pinfold.harness.helptext import subcommands
from pinfold.model import ScriptedModel
from stressing import limits, samples
from stressing.capped import Job, measure
from stressing.place import Place, require

_WORST = 20  # times as long; caches and the garbage collector account for some of it
_NOISE = 0.3  # seconds, below which a ratio says little


def _each(count: int, form: str) -> str:
    return "".join(form.replace("§", str(n)).replace("±", str(n // 2)) for n in range(count))


def _commands(files: dict[str, str], *steps: str) -> Job:
    """The last step is the job."""
    place = Place(Path.cwd())
    place.patience = 300
    for name, text in {"pyproject.toml": "", **files}.items():
        place.write(name, text)
    place.commit()

    def run(step: str) -> None:
        done = place.run("sh", "-c", step)
        require(not done.code, step, done.output[-500:])

    for step in steps[:-1]:
        run(step)
    return partial(run, steps[-1])


def _modules(count: int, *steps: str) -> Job:
    """A tree of imports, whose root every test reaches."""
    files = {"base.py": "def value():\n    return 1\n"}
    for n in range(count):
        below = f"part{n // 2}" if n else "base"
        files[f"part{n}.py"] = f"import {below}\n\ndef value():\n    return {below}.value()\n"
        test = f"def test_§():\n    assert part{n}.value()\n"
        files[f"test_{n}.py"] = f"import part{n}\n{_each(3, test)}"
    return _commands(files, *steps)


def _one_file(count: int) -> Job:
    source = _each(count, "def f§():\n    return 1\n")
    tests = "import app\n" + _each(count, "def test_§():\n    assert app.f§()\n")
    return _commands(
        {"app.py": source, "test_a.py": tests}, f"{_GATE} && echo 'B=1' >>app.py && {_GATE}"
    )


def _suite(test: str, *steps: str, imports: str = "") -> Callable[[int], Job]:
    form = f"import pytest\n{imports}\n@pytest.mark.parametrize('n', range(%d))\n{test}"
    return lambda count: _commands({"test_a.py": form % count}, *steps)


def _tiers(count: int) -> Job:
    tiers = _each(count, "[tool.pinfold.tiers.t§]\nrun = 'true'\n")
    profile = f"[tool.pinfold.profiles]\npr = {_each(count, 't§ ').split()}"
    return _commands({"pyproject.toml": tiers + profile}, "pinfold run pr")


def _mutants(count: int) -> Job:
    form = "[[tool.pinfold.mutants]]\nname = '§'\nkilled_by = 'a'\n"
    form += "file = 'app.py'\nfunction = 'f§'\nreturns = 0\n"
    files = {
        "pyproject.toml": "[tool.pinfold.tiers.a]\npytest = 'test_a.py'\n" + _each(count, form),
        "app.py": _each(count, "def f§():\n    return 1\n"),
        "test_a.py": "import app\n" + _each(count, "def test_§():\n    assert app.f§()\n"),
    }
    return _commands(files, "pinfold mutants")


def _scenarios(count: int) -> Job:
    files = {
        "pyproject.toml": "[tool.pinfold.features]\n",
        "features/a.feature": "Feature: F\n" + _each(count * 5, "Scenario: S§\n Given step ±\n"),
        "features/steps.py": "from pinfold.features import given\n"
        + _each(count * 3, "@given('step §')\ndef _(): pass\n"),
    }
    return _commands(files, "pytest -q features")


def _glossary(count: int) -> Job:
    terms = _each(count, "### source a§\nAvoid: paper b§\n")
    text = "Feature: F\n" + _each(count * 5, "Scenario: S§\n Given a source a±\n Then it is §\n")

    def job() -> None:
        features = [parse_feature(text, "a.feature")]
        list(check_words(features, parse_glossary(terms), "")), list(check_scenarios(features))

    return job


def _ask(model: ScriptedModel, texts: list[str]) -> None:
    for text in texts:
        body = json.dumps({"model": "m", "input": text}).encode()
        urllib.request.urlopen(f"{model.url}/v1/responses", body).close()


def _rules(kind: str, count: int) -> Job:
    def job() -> None:
        model = ScriptedModel()
        for n in range(count):
            getattr(model.when(f"case-{n}"), kind)("Hello.")
        _ask(model, [f"case-{n}" for n in range(count)][:: 1 if kind == "expect" else -1])

    return job


def _cassettes(count: int) -> Job:
    Path("p@v1").mkdir()
    for n in range(count):
        Path(f"p@v1/case-{n}.yaml").write_text(samples.CASSETTE_YAML)
    model = ScriptedModel()
    return lambda: (model.load("p@v1", folder="."), _ask(model, _each(count, "case-§ ").split()))


def _stream(words: int) -> Job:
    (model := ScriptedModel()).when().reply("word " * words)
    body = b'{"model": "m", "input": "hi", "stream": true}'
    return lambda: urllib.request.urlopen(f"{model.url}/v1/responses", body).read()


def _eval(count: int) -> Job:
    cases = [Case(str(n), f"kind {n % (count // 10)}", n, {"v": n}) for n in range(count)]
    tasks = (lambda one: Outcome({"v": one.input}), lambda one: Outcome({"v": one.input // 2}))
    return lambda: [evaluate(cases, task, name="both", check=False) for task in tasks]


def _read(read: Callable[[str], object], name: str, head: str, form: str, tail: str = ""):
    def prepare(count: int) -> Job:
        Path(name).write_text(head + _each(count, form) + tail)
        return partial(read, name)

    return prepare


def _diff(count: int) -> Job:
    old, new = ("\n".join(Random(seed).choices("abc", k=count)) for seed in (1, 2))
    return partial(diff, old, new)


def _ratchet(name: str) -> None:
    with suppress(AssertionError):
        rules.assert_ratchet(Path(name).read_text().replace("1", "2"), name, root=".")


def _banned(name: str) -> None:
    with suppress(AssertionError):
        rules.assert_dependencies({"p*": "no"}, files=[name], root=".")


def _sizes(count: int) -> Job:
    _modules(count, "true")
    return partial(rules.assert_sizes, "*.py", function_lines=3, root="project")


def _velocity(count: int) -> Job:
    times = {"created_at": "2026-03-02T00:00:00Z", "merged_at": "2026-03-03T00:00:00Z"}
    pulls = [{"number": n, "title": "t", "branch": f"b{n}", **times} for n in range(count)]
    history = json.dumps({"version": 1, "pulls": pulls})
    return _commands({"h.json": history}, "pinfold velocity --github h.json --html out.html")


_GATE = "pinfold gate -q"
_EDIT = "echo 'def value(): return 22' > base.py"
_ROW = '{"id": §, "category": "a", "input": "some words", "expected": {"v": "yes"}}'
_GOLDEN = "def test(golden, n):\n    golden.json(f'g{n}', [n])"
_DATABASE = "def test(fresh_postgres, n):\n    fresh_postgres.connect().close()"
_SERVICE = """def test(service_process, n):
    service_process("python -m http.server --bind {host} {port}", ready="/")"""
_CALLS = "def test(cli_harness, n):\n    cli_harness('cat').run(stdin='text')"
_AGENT = """@loop_scenarios("parallel_calls", stream=False)
def test(scenario, scripted_model, n):
    scenario.observe(OpenAIAgentsAdapter(), scripted_model).assert_safe()"""
_ADAPTER = """from pinfold.agents import loop_scenarios
from pinfold.agents.adapters.openai_agents import OpenAIAgentsAdapter"""
_ITEMS = '[{"id": §, "at": {"time": 1}}],'
_STORE = "\n a§ = g(a±); C[a§] = a±"
_LOCKED = '[[package]]\nname = "p§"\ndependencies = [{name = "p±"}]\n'
_MOVE = "pinfold store export ../r && pinfold store import ../r ../r"
GROWING: dict[str, tuple[int, Callable[[int], Job]]] = {
    "gate: first run, modules": (40, lambda n: _modules(n, _GATE)),
    "gate: a change, modules": (40, lambda n: _modules(n, _GATE, _EDIT, f"{_GATE} --dry-run")),
    "gate: export and import, modules": (40, lambda n: _modules(n, _GATE, _MOVE)),
    "gate: functions of one file": (300, _one_file),
    "gate: JUnit cases": (
        5000,
        _read(
            partial(failed_cases, report=""), "j", "<a>", "<testcase><error/></testcase>", "</a>"
        ),
    ),
    "outline: copies of a class": (
        100,
        lambda n: partial(outline_of, (samples.PYTHON * n).encode()),
    ),
    "outline: statements of a function": (
        500,
        lambda n: partial(outline_of, f"def f(a0):{_each(n, _STORE)}".encode()),
    ),
    "import scan": (1000, lambda n: partial(scan, (samples.PYTHON * n).encode())),
    "tiers": (4, _tiers),
    "mutants": (2, _mutants),
    "velocity: pull requests": (300, _velocity),
    "goldens": (150, _suite(_GOLDEN, "pytest -q --golden-update && pytest -q")),
    "golden: masked items": (
        3000,
        lambda n: partial(pretty, f"[{_each(n, _ITEMS)}1]", mask=["$..time"], sort_keys=True),
    ),
    "golden: differing lines": (3000, _diff),
    "record values": (5000, limits.record_values),
    "model: standing rules": (200, partial(_rules, "reply")),
    "model: rules used once": (200, partial(_rules, "once")),
    "model: expectations": (200, partial(_rules, "expect")),
    "model: cassettes": (200, _cassettes),
    "model: streamed words": (20_000, _stream),
    "agent scenarios": (10, _suite(_AGENT, "pytest -q", imports=_ADAPTER)),
    "PostgreSQL: fresh databases": (20, _suite(_DATABASE, "pytest -q")),
    "harness: services": (5, _suite(_SERVICE, "pytest -q")),
    "harness: commands": (100, _suite(_CALLS, "pytest -q")),
    "MCP pages": (50, limits.mcp_pages),
    "features: steps": (40, _scenarios),
    "features: terms": (100, _glossary),
    "eval cases": (500, _eval),
    "cases: JSON Lines": (3000, _read(load_cases, "a.jsonl", "", f"{_ROW}\n")),
    "cases: YAML": (1000, _read(load_cases, "a.yaml", "", f"- {_ROW}\n")),
    "cases: CSV": (3000, _read(load_cases, "a.csv", "id,category,input,expected.v\n", "§,a,b,c\n")),
    "rules: findings": (2000, _read(_ratchet, "b.txt", "", "src/a§.py:3: print ±\n")),
    "rules: locked packages": (500, _read(_banned, "uv.lock", "", _LOCKED)),
    "rules: banned requirements": (
        30,
        _read(_banned, "pyproject.toml", "[project]\ndependencies = [\n", '"p§",\n', "]"),
    ),
    "rules: modules": (100, _sizes),
    "help text: commands": (
        1000,
        lambda n: partial(subcommands, "Commands:\n" + _each(n, "  c§  Do\n")),
    ),
}


def check_growth(size: int, prepare: Callable[[int], Job]) -> str:
    small, large = measure(prepare, size), measure(prepare, 10 * size)
    for one in (small, large):
        require(not (one.fault or one.refusal), "crash", one.fault or one.refusal)
    said = f"{size:,} in {small.seconds:.2f} s, {10 * size:,} in {large.seconds:.2f} s"
    said += f" and {large.megabytes:.0f} MB"
    require(large.seconds < max(_NOISE, _WORST * small.seconds), "worse than linear", said)
    return said
