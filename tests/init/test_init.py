import json
import random
import shlex
import tomllib

import pytest
import yaml
from _pytest.mark.expression import Expression

from pinfold.init import texts
from pinfold.init.layout import propose_settings
from pinfold.init.survey import Found, Survey

PYPROJECT = b"""[tool.pytest.ini_options]\r
addopts = "-m 'not integration and not live'"\r
markers = ["integration", "live"]"""


def marked(marker):
    return f"import pytest\n@pytest.mark.{marker}\ndef test_{marker}(): pass\n"


def snapshot(project):
    return {path: path.read_bytes() for path in project.root.rglob("*") if path.is_file()}


def test_init_shows_then_adds_and_what_it_adds_works(project):
    project.write(
        {
            "pyproject.toml": PYPROJECT,
            "AGENTS.md": "\ufeff# Ours",
            "tests/test_a.py": "def test_a(): pass\n" + marked("live"),
            "tests/architecture/test_b.py": "def test_b(): pass",
            "tests/integration/test_c.py": marked("integration"),
            "tests/faults/test_d.py": "def test_d(postgres): pass",
        }
    ).commit()
    before = snapshot(project)
    shown = project.pinfold("init")
    assert shown.returncode == 0
    assert '+marker_expression = "not live"' in shown.stdout
    assert snapshot(project) == before

    assert project.json("init", "--write")["data"]["written"]
    after = snapshot(project)
    assert all(after[path].startswith(content) for path, content in before.items())
    written = after[project.root / "pyproject.toml"]
    assert written.count(b"\n") == written.count(b"\r\n")
    settings = tomllib.loads(written.decode("utf-8-sig"))["tool"]["pinfold"]
    assert settings["gate"]["always"] == ["tests/architecture"]
    assert settings["profiles"] == {"pr": ["unit", "faults", "integration"]}
    assert settings["tiers"]["faults"]["needs"] == ["postgres"]
    assert settings["tiers"]["faults"]["after"] == ["integration"]
    assert settings["tiers"]["live"]["gate"] is False
    results = project.json("run", "unit", "integration", "live")["data"]["tiers"]
    assert [one["counts"] for one in results] == [{"passed": 2}, {"passed": 1}, {"passed": 1}]
    assert project.json("init", "--write")["data"]["files"] == []


def test_evals_that_can_cost_money_stay_out_of_the_gate(project):
    paid = "def test_paid(): open('PAID', 'a').write('x')\n"
    project.write(
        {
            "pyproject.toml": '[tool.pytest.ini_options]\nmarkers = ["evals"]',
            "tests/unit/test_free.py": "def test_free(): pass",
            "tests/unit/test_quality.py": "from pinfold.evals import evaluate\n" + paid,
            "tests/unit/test_marked.py": "import pytest\n@pytest.mark.evals\n" + paid,
            "tests/evals/test_folder.py": paid,
        }
    ).commit()
    notes = project.json("init", "--write")["data"]["notes"]
    assert any("only `pinfold run evals` runs it" in note for note in notes)
    assert project.json("gate", "--all")["data"]["passed"] == 1  # as the hook and the workflow do
    assert not (project.root / "PAID").exists()


def test_existing_files_are_left_alone_and_a_broken_suite_is_named(project):
    files = {".git/hooks/pre-push": "ours", ".github/workflows/pinfold.yml": "ours"}
    project.commit().write(files | {"conftest.py": "import absent", "AGENTS.md": "Use pinfold."})
    data = project.json("init", "--write")["data"]
    assert data["files"] == []
    assert "No module named 'absent'" in data["notes"][0]
    assert sum("exists and is left alone" in note for note in data["notes"]) == 2
    assert [(project.root / name).read_text() for name in files] == ["ours", "ours"]


def test_hook_asks_for_the_full_run_only_before_a_first_push(project):
    stand_in = '#!/bin/sh\necho "$* ${GIT_DIR-clean}" >> ../calls; test -e ../green'
    hooks = {".git/hooks/pre-push": texts.hook(project.root, "."), ".venv/bin/pinfold": stand_in}
    project.commit().write(hooks)
    for name in hooks:
        (project.root / name).chmod(0o755)
    project.git("init", "-q", "--bare", "../remote")

    def push(*what):
        return project.run("git", "--git-dir=.git", "push", "../remote", *what).returncode

    assert push("main") == 1
    project.write({"../green": ""})
    assert push("main") == 0
    project.git("branch", "old")
    project.commit().git("tag", "v1")
    assert push("main", "v1") == 0
    assert push("old") == 1  # not what is checked out
    assert (project.root / "../calls").read_text() == "gate --all clean\n" * 2


@pytest.mark.parametrize(
    ("file", "install"),
    [
        ("uv.lock", "uv sync --locked --extra test"),
        ("poetry.lock", "poetry install --extras test"),
        ("requirements-dev.txt", 'pip install -e ".[test]" -r requirements-dev.txt'),
    ],
)
def test_workflow_installs_as_the_project_does(project, file, install):
    declared = {"project": {"optional-dependencies": {"test": [], "gpu": []}}}
    job = yaml.safe_load(texts.workflow(project.write({file: ""}).root, "a: b", declared))["jobs"][
        "tests"
    ]
    *_, installs, suite, export = [step["run"] for step in job["steps"] if "run" in step]
    assert (installs, job["defaults"]["run"]["working-directory"]) == (install, "a: b")
    assert suite.endswith("pinfold gate --all") and "pinfold store export" in export


def holds(expression, markers):
    return not expression or Expression.compile(expression).evaluate(markers.__contains__)


def test_each_test_that_runs_today_lands_in_exactly_one_tier():
    chance = random.Random(7)
    folders = ["", "unit/", "integration/", "integration_tests/", "e2e/", "live/", "app/live/"]
    folders.append("evals/")
    names = ["integration", "slow", "live", "gpu", "unit", "evals"]
    own = ["", "not integration", "not (slow or integration)", "not live and not gpu", "unit"]
    for _ in range(400):
        tests = [
            Found(
                f"tests/{chance.choice(folders)}test_{n}.py",
                frozenset(chance.sample(names, chance.randrange(3))),
                paid_eval=chance.random() < 0.1,
            )
            for n in range(chance.randint(1, 8))
        ]
        found = Survey(tests, chance.choice([[], ["tests"]]), chance.choice(own))
        settings = propose_settings(found)
        owners = {test: [] for test in tests}
        for name, tier in settings["tiers"].items():
            words = shlex.split(tier["pytest"])
            words, expression = (
                (words[:-2], words[-1]) if "-m" in words else (words, found.expression)
            )
            ignored = tuple(word[9:] + "/" for word in words if word.startswith("--ignore="))
            paths = tuple(word + "/" for word in words if word[0] != "-") or ("",)
            inside = [
                test
                for test in tests
                if f"{test.file}/".startswith(paths) and not f"{test.file}/".startswith(ignored)
            ]
            members = [test for test in inside if holds(expression, test.markers)]
            assert members, (found, name)
            for test in members:
                owners[test].append(name)
        gate = settings["gate"]["marker_expression"] or found.expression
        for test, tiers in owners.items():
            context = json.dumps(settings), found
            assert len(tiers) == 1 if holds(found.expression, test.markers) else len(tiers) <= 1, (
                context
            )
            if test.paid_eval or "evals" in test.markers or "/evals/" in test.file:
                assert tiers, context
                assert all(settings["tiers"][name]["gate"] is False for name in tiers), context
            elif "live" in test.markers:
                assert not holds(gate, test.markers), context
                assert all(settings["tiers"][name]["gate"] is False for name in tiers), context
            elif test.markers == {"integration"}:
                assert holds(gate, test.markers), context
