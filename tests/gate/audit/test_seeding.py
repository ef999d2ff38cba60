import ast
from collections import Counter
from difflib import ndiff

import pytest

from pinfold.core.errors import BadInput
from pinfold.core.git import Workspace
from pinfold.gate import Seeder, mutations
from pinfold.gate.audit import BENCHMARK, LADDER

MODULE = '''\
"""Prices, in é."""
import logging
from dataclasses import dataclass

RATE = 0.2  # of the net price, é
logging.getLogger("é").setLevel(10)

@dataclass
class Line:
    name: str
    count: int = 1

    def total(self, price: int, discount=0):
        return round(price * self.count - discount)

class Gift(Line):
    free = True
'''
FILES = {
    "src/shop/__init__.py": "",
    "src/shop/cart.py": MODULE,
    "src/shop/broken.py": "def (",
    "src/shop/rates.json": '{"vat": 20}',
    "src/shop/settings.py": "CURRENCY = 'EUR'",
    "src/shop/urls.py": "urlpatterns = [path('cart/', print, name='cart')]",
    "templates/cart.html": "<p>{{ total }}</p>",
    "docs/conf.py": "def setup(app):\n    return 1",
    "tests/conftest.py": "def cart():\n    return [1]",
    "tests/test_cart.py": "from shop import cart\ndef test_rate():\n    assert cart.RATE == 0.2",
}


@pytest.fixture
def seeder(project):
    return lambda **options: Seeder(Workspace(project.write(FILES).root), **options)


def test_one_round_has_every_kind_and_each_change_is_small(seeder, project):
    for seed in range(5):
        changes = list(map(seeder(seed=seed).change, range(1, sum(LADDER.values()) + 1)))
        assert Counter(change.kind for change in changes) == LADDER
        for change in changes:
            assert not change.path.startswith("docs")
            if change.kind == "data":
                assert change.path == "src/shop/rates.json"
                continue
            if change.kind == "template":
                assert change.path == "templates/cart.html"
                continue
            before, after = FILES[change.path], change.files[change.path].decode()
            added = [one for one in ndiff(before.splitlines(), after.splitlines()) if one[0] == "+"]
            assert len(added) == (2 if change.kind == "unused-function" else 1), change.diff
            same = ast.dump(ast.parse(before)) == ast.dump(ast.parse(after))
            assert same == (change.kind == "comment"), change.diff


def test_a_change_depends_on_seed_and_number_alone(seeder):
    in_order = list(map(seeder(seed=1).change, range(1, 21)))
    assert seeder(seed=1).change(17) == in_order[16]
    assert list(map(seeder(seed=2).change, range(1, 21))) != in_order


def test_benchmark_mix_is_seven_in_ten_functions(seeder):
    changes = list(map(seeder(mix=BENCHMARK).change, range(1, 41)))
    assert [one.function for one in changes if one.kind == "function"] == ["Line.total"] * 28


def test_kinds_with_no_site_are_named(seeder):
    assert {"test", "fixture", "hook", "template"} == set(seeder(paths=["src"]).absent)
    with pytest.raises(BadInput, match="nothing to change in docs"):
        seeder(paths=["docs"])
    with pytest.raises(BadInput, match="Did you mean `constant`"):
        seeder(mix={"constants": 1})


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("return (a) < b", ["return None", "return (a) <= b"]),
        ("a += -1", ["a -= -1", "a += -2"]),
        ("x: 'T' = a is not b", ["x: 'T' = a is b"]),
        ("if a: send(f'{a + b}')", ["if (not (a)): send(f'{a + b}')", "if a: pass"]),
        ("'docstring'", []),
    ],
)
def test_mutations_of_given_lines(line, expected):
    found = mutations("a.py", f"def f(a, b=1):\n    {line}\nX = 1\n".encode(), {2})
    assert [one.files["a.py"].decode().splitlines()[1].strip() for one in found] == expected


@pytest.mark.parametrize("encoding", ["utf-8-sig", "latin-1"])
def test_mutation_keeps_encoding_and_line_ends(encoding):
    head = "# coding: latin-1" if encoding == "latin-1" else "#"
    before = f"{head}\r\né = 1\r\n"
    [change] = mutations("a.py", before.encode(encoding))
    assert change.files["a.py"] == before.replace("= 1", "= 2").encode(encoding)
