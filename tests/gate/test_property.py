"""Generated projects and histories, whose right selection and verdict are known.

`PINFOLD_TEST_SEEDS=10-50` tries other seeds.
"""

import os
import random
import re
from pathlib import Path

import pytest

FIRST, LAST = map(int, os.environ.get("PINFOLD_TEST_SEEDS", "0-0").split("-"))
SEEDS = range(FIRST, LAST + 1)
MODULES, PER_MODULE, FILES, STEPS = 3, 3, 3, 7
NUMBERS = MODULES * PER_MODULE
HEAD = "import collections, contextlib, dataclasses, enum, functools, operator, pathlib\n"
HEAD += "import threading, types, typing\n"
BLOCKS = Path(__file__).with_name("forms.txt").read_text().strip().split("\n\n")[1:]
FORMS = [block.rsplit("\n", 1) for block in BLOCKS]


class Application:
    """Numbers, each the sum of a term and of some earlier numbers, and tests that fetch them."""

    def __init__(self, name, rng):
        self.name, self.rng = name, rng
        self.numbers = [self.draw_number(at) for at in range(NUMBERS)]
        self.tests = {n: self.draw_test() for n in range(12)}

    def draw_number(self, at):
        rng = self.rng
        uses = rng.sample(range(at), min(at, rng.choice([0, 1, 1, 1, 2])))
        return {
            "form": rng.choice(FORMS),
            "term": rng.randrange(1, 10**9),
            "uses": [(one, rng.randrange(2)) for one in uses],
            "in_file": rng.random() < 0.25,
            "by_name": rng.random() < 0.5,
        }

    def draw_test(self):
        rng = self.rng
        at = max(rng.randrange(NUMBERS), rng.randrange(NUMBERS))
        return {
            "fetches": (at, rng.randrange(2)),
            "file": rng.randrange(FILES),
            "scope": rng.choice([None, None, "function", "module"]),
            "pinned": self.value(at),
        }

    def value(self, at):
        number = self.numbers[at]
        return number["term"] + sum(self.value(one) for one, _ in number["uses"])

    def values(self):
        return {
            f"{self.name}/test_{one['file']}.py::test_{n}": self.value(one["fetches"][0])
            for n, one in self.tests.items()
        }

    def edit_a_number(self):
        at = self.rng.randrange(NUMBERS)
        key = self.rng.choice(["term"] * 5 + ["uses", "form", "in_file", "by_name"])
        self.numbers = [*self.numbers]
        self.numbers[at] = self.numbers[at] | {key: self.draw_number(at)[key]}

    def edit_a_test(self):
        if self.tests.pop(n := self.rng.randrange(14), None) is None or self.rng.random() < 0.4:
            self.tests[n] = self.draw_test()

    def fetch(self, at, key, module, imports):
        home, name = at // PER_MODULE, f"n{at}"
        if home != module and self.numbers[at]["by_name"]:
            imports.add(f"from {self.name}.m{home} import {name}\n")
        elif home != module:
            imports.add(f"from {self.name} import m{home}\n")
            name = f"m{home}.{name}"
        return self.numbers[at]["form"][1].replace("NAME", name).replace("KEY", str(key))

    def files(self, *, pinned):
        files = {"__init__.py": ""}
        for module in range(MODULES):
            imports, source = set(), ""
            for at in range(module * PER_MODULE, (module + 1) * PER_MODULE):
                one, data = self.numbers[at], f"n{at}.txt"
                files[data] = str(one["term"] if one["in_file"] else 0)
                read = f"int(pathlib.Path('{self.name}/{data}').read_text())"
                terms = [read if one["in_file"] else str(one["term"])]
                terms += [self.fetch(*used, module, imports) for used in one["uses"]]
                form = one["form"][0].replace("NAME", f"n{at}")
                source += form.replace("VALUE", f"({' + '.join(terms)})") + "\n"
            files[f"m{module}.py"] = HEAD + "".join(sorted(imports)) + source
        files |= {f"test_{n}.py": self.tests_in(n, pinned) for n in range(FILES)}
        return {f"{self.name}/{name}": text for name, text in files.items()}

    def tests_in(self, file, pinned):
        imports, source = {"import pytest\n"}, ""
        for n, one in self.tests.items():
            if one["file"] == file:
                got, fixture = self.fetch(*one["fetches"], None, imports), ""
                if scope := one["scope"]:
                    source += f"@pytest.fixture(scope='{scope}')\ndef held{n}(): return {got}\n"
                    got = fixture = f"held{n}"
                check = f"== {one['pinned']}" if pinned else "> 0"
                source += f"def test_{n}({fixture}): assert {got} {check}\n"
        return "".join(sorted(imports)) + source


def failures(done):
    failed = set(re.findall(r"^(?:FAILED|ERROR) (\S+)", done.stdout, re.MULTILINE))
    assert done.returncode == bool(failed), done.stdout + done.stderr
    return failed


@pytest.mark.parametrize("seed", SEEDS)
def test_the_gate_agrees_with_the_full_suite(project, seed):
    rng = random.Random(seed)
    app = Application("app", rng)
    project.write({"pytest.ini": "", **app.files(pinned=True)}).commit().git("branch", "other")
    assert not failures(project.pinfold("gate"))
    branch, heads = "main", dict.fromkeys(["main", "other"], app.numbers)
    past, steps, was_red = [app.numbers], [], False
    while len(steps) < STEPS or not was_red:
        steps.append(step := rng.choice(["edit", "edit", "commit", "revert", "switch"]))
        if step == "switch":
            branch = "other" if branch == "main" else "main"
            project.git("checkout", "-qf", branch)
            app.numbers = heads[branch]
        elif step == "revert":
            app.numbers = rng.choice(past)
        else:
            for _ in range(rng.randint(1, 3)):
                app.edit_a_number()
        past.append(app.numbers)
        project.write(app.files(pinned=True))
        if step == "commit":
            project.commit()
            heads[branch] = app.numbers
        gated = failures(project.pinfold("gate", "--tb=no"))
        assert gated == failures(project.pytest("--tb=no")), steps
        was_red |= bool(gated)


@pytest.mark.parametrize("seed", SEEDS)
def test_no_test_is_left_out_that_would_see_another_value(project, seed):
    """No test ever fails here, so none runs for having failed, or to keep one company."""
    rng = random.Random(seed)
    apps = [Application(f"app{n}", rng) for n in range(8)]
    project.write({"pytest.ini": "[pytest]\naddopts = --assert=plain"}).commit()
    seen, spared = set(), 0
    for step in range(STEPS):
        for app in apps:
            rng.choice([app.edit_a_number, app.edit_a_number, app.edit_a_test])()
            project.write(app.files(pinned=False))
        only = f"test_{rng.randrange(FILES)}.py" if step > 1 and rng.random() < 0.2 else ""
        answer = project.json("gate", *(["-k", only] if only else []))
        assert answer["ok"], answer
        ran = set(answer["data"]["selected"])
        wanted = {one for app in apps for one in app.values().items() if only in one[0]}
        seen |= {one for one in wanted if one[0] in ran}
        assert not wanted - seen, f"step {step}"
        spared += len(wanted) - len(ran)
    assert spared > 100


# Each of these once meant something to the gate by its spelling alone.
LOADED_NAMES = "index compile setup_entry read get cache keys load render main run build".split()  # noqa: SIM905


@pytest.mark.parametrize("seed", SEEDS)
def test_renaming_never_changes_the_selection(project, make_project, seed):
    def selection(where, names):
        rng = random.Random(seed)
        apps = [Application(f"app{n}", rng) for n in range(4)]

        def write():
            for app in apps:
                files = app.files(pinned=False)
                where.write({path: rename(text) for path, text in files.items()})

        def rename(text):
            return re.sub(r"\bn(\d)(?!\.txt)", lambda found: names[int(found[1])], text)

        where.write({"pytest.ini": "[pytest]\naddopts = --assert=plain"}).commit()
        write()
        assert where.json("gate")["ok"]
        for app in apps:
            app.edit_a_number()
        write()
        return sorted(where.json("gate")["data"]["selected"])

    plain = selection(project, [f"n{at}" for at in range(NUMBERS)])
    names = random.Random(seed).sample(LOADED_NAMES, NUMBERS)
    assert selection(make_project("renamed"), names) == plain
