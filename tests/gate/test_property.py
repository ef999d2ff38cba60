"""Generated projects and histories: after each step, the gate fails just what the full suite fails.

`PINFOLD_TEST_SEEDS=10-50` tries other seeds.
"""

import os
import random
import re

import pytest

FIRST, LAST = map(int, os.environ.get("PINFOLD_TEST_SEEDS", "0-1").split("-"))
MODULES, PER_MODULE, STEPS = 4, 4, 7
HEAD = "import dataclasses, functools, pathlib\n"

# Ways to define the number `@` as `$`, each with the expression that fetches it.
FORMS = [
    ("@ = $", "@"),
    ("def @(): return $", "@()"),
    ("def @(n=$): return n", "@()"),
    ("@ = lambda: $", "@()"),
    ("@ = {'k': $}", "@['k']"),
    ("@ = []\n@.append($)", "@[0]"),
    ("def @():\n    yield $", "next(@())"),
    ("class @:\n    n = $", "@.n"),
    ("class @:\n    def get(self): return $", "@().get()"),
    ("class @_:\n    def __int__(self): return $\nclass @(@_): pass", "int(@())"),
    ("^dataclasses.dataclass\nclass @:\n    n: int = $", "@().n"),
    ("^functools.cache\ndef @(): return $", "@()"),
    ("class @_:\n    ^functools.cached_property\n    def n(self): return $\n@ = @_()", "@.n"),
    ("@_ = {}\ndef @():\n    if not @_: @_[0] = $\n    return @_[0]", "@()"),
]


class Application:
    """Numbers, each the sum of a term and of some earlier numbers. Tests pin their first values."""

    def __init__(self, rng):
        self.rng = rng
        self.numbers = [self.draw(at) for at in range(MODULES * PER_MODULE)]
        self.pinned = [self.value(at) for at in range(len(self.numbers))]

    def draw(self, at):
        rng = self.rng
        return {
            "form": rng.randrange(len(FORMS)),
            "term": rng.randrange(9),
            "uses": rng.sample(range(at), min(at, rng.randrange(3))),
            "in_file": rng.random() < 0.2,
            "by_name": rng.random() < 0.5,
        }

    def value(self, at):
        return self.numbers[at]["term"] + sum(map(self.value, self.numbers[at]["uses"]))

    def edit(self):
        at = self.rng.randrange(len(self.numbers))
        key = self.rng.choice(["term", "term", "uses", "form", "in_file", "by_name"])
        self.numbers = [*self.numbers]
        self.numbers[at] = self.numbers[at] | {key: self.draw(at)[key]}

    def fetch(self, at, module, imports):
        home, name = at // PER_MODULE, f"n{at}"
        if home != module and self.numbers[at]["by_name"]:
            imports.add(f"from app.m{home} import {name}\n")
        elif home != module:
            imports.add(f"from app import m{home}\n")
            name = f"m{home}.{name}"
        return FORMS[self.numbers[at]["form"]][1].replace("@", name)

    def files(self):
        files = {"pytest.ini": "[pytest]\npythonpath = .\n", "app/__init__.py": ""}
        for module in range(MODULES):
            imports, source, test_imports, tests = set(), "", {"import pytest\n"}, ""
            for at in range(module * PER_MODULE, (module + 1) * PER_MODULE):
                one, data = self.numbers[at], f"app/n{at}.txt"
                files[data] = str(one["term"] if one["in_file"] else 0)
                term = f"int(pathlib.Path({data!r}).read_text())" if one["in_file"] else one["term"]
                total = " + ".join(
                    [str(term), *(self.fetch(n, module, imports) for n in one["uses"])]
                )
                form = FORMS[one["form"]][0].replace("@", f"n{at}").replace("^", "@")
                source += form.replace("$", total) + "\n"
                got, wanted = self.fetch(at, None, test_imports), self.pinned[at]
                tests += f"def test_{at}(): assert {got} == {wanted}\n"
                tests += f"@pytest.fixture(scope='module')\ndef held{at}(): return {got}\n"
                tests += f"def test_held_{at}(held{at}): assert held{at} == {wanted}\n"
            files[f"app/m{module}.py"] = HEAD + "".join(sorted(imports)) + source
            files[f"tests/test_m{module}.py"] = "".join(sorted(test_imports)) + tests
        return files


def failures(done):
    failed = set(re.findall(r"^(?:FAILED|ERROR) (\S+)", done.stdout, re.MULTILINE))
    assert done.returncode == bool(failed), done.stdout + done.stderr
    return failed


@pytest.mark.parametrize("seed", range(FIRST, LAST + 1))
def test_the_gate_agrees_with_the_full_suite(project, seed):
    rng = random.Random(seed)
    app = Application(rng)
    project.write(app.files()).commit().git("branch", "other")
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
                app.edit()
        past.append(app.numbers)
        project.write(app.files())
        if step == "commit":
            project.commit()
            heads[branch] = app.numbers
        gated = failures(project.pinfold("gate", "--tb=no"))
        assert gated == failures(project.pytest("--tb=no")), steps
        was_red |= bool(gated)
