"""What Python 3.14 and 3.15 do later, or elsewhere, than the code says."""

import sys

import pytest

TWICE = "import lib\ndef test_first(): {0}\ndef test_hit(): assert {0} == {1}\n"
CHANGES = {
    "an annotation that calls": (
        (3, 14),
        {"lib.py": "def k(): return 1\ndef f(x: k()): pass"},
        TWICE.format("lib.f.__annotations__['x']", 1),
    ),
    "a function's annotation": (
        (3, 14),
        {"lib.py": "def f(x: 1): pass"},
        TWICE.format("lib.f.__annotations__['x']", 1),
    ),
    "a class's annotation": (
        (3, 14),
        {"lib.py": "class A:\n    x: 1"},
        TWICE.format("lib.A.__annotations__['x']", 1),
    ),
    "a subinterpreter": (
        (3, 14),
        {"lib.py": "def f(): return 1"},
        "from concurrent import interpreters\n"
        "def test_hit():\n"
        "    code = 'import sys; sys.path.insert(0, \"\"); import lib; assert lib.f() == 1'\n"
        "    interpreters.create().exec(code)\n",
    ),
    "a lazy module": (
        (3, 15),
        {"rates.py": "X = 1", "lib.py": "lazy import rates\ndef f(): return rates.X"},
        TWICE.format("lib.f()", 1),
    ),
    "a lazy name": (
        (3, 15),
        {"rates.py": "X = 1", "lib.py": "lazy from rates import X\ndef f(): return X"},
        TWICE.format("lib.f()", 1),
    ),
}


@pytest.mark.parametrize("name", CHANGES)
def test_the_change_is_caught(project, make_gate, name):
    since, files, test = CHANGES[name]
    if sys.version_info < since:
        pytest.skip(f"needs Python {since[0]}.{since[1]}")
    gate = make_gate(project.write({"pytest.ini": "", "test_it.py": test, **files}))
    gate()
    gate.edit(next(iter(files)), "1", "2")
    assert [failure["id"] for failure in gate(error="tests_failed")["failures"]] == [
        "test_it.py::test_hit"
    ]
