"""What a test leaves to the whole process, and the waves that follow from it."""

from xml.etree import ElementTree

import pytest

LEAKS = {
    "folder": ("os.chdir(tmp_path)", "os.path.exists('tax.py')"),
    "variable": ("os.environ['MODE'] = 'prod'", "'MODE' not in os.environ"),
    "logging": ("logging.disable()", "logging.getLogger('a').isEnabledFor(50)"),
    "a library's patch": ("mock.patch('calendar.isleap').start()", "not calendar.isleap(1)"),
    "a stub": ("sys.modules['cart'] = mock.Mock()", "__import__('cart').size() == 1"),
    "a seeded generator": ("random.random()", "round(random.random(), 3) == 0.134"),
    "a counter": ("next(state.IDS)", "next(state.IDS) == 0"),
    "a database": ("state.DB.executescript('insert into t values (1)')", "not state.rows()"),
    "a file": ("open('lock', 'w').close()", "not os.path.exists('lock')"),
}
HEAD = "import calendar, logging, os, random, sys\nfrom unittest import mock\nimport state\n"
STATE = """
    import itertools, random, sqlite3
    random.seed(1)
    IDS = itertools.count()
    DB = sqlite3.connect(":memory:")
    DB.execute("create table t (n)")
    def rows(): return DB.execute("select * from t").fetchall()
"""


def leak(gate, kind):
    """Records, and then makes an earlier test leave something for a later one."""
    action, check = LEAKS[kind]
    leaker = f"{HEAD}def test_leaks(tmp_path):\n    pass\n"
    victim = f"{HEAD}def test_victim():\n    assert {check}\n"
    gate.project.write({"state.py": STATE, "tests/test_u.py": leaker, "tests/test_v.py": victim})
    gate()
    gate.edit("tests/test_u.py", "pass", action)


@pytest.mark.parametrize("kind", LEAKS)
def test_a_new_leak_fails_its_later_reader_until_it_is_mended(shop_gate, kind):
    leak(shop_gate, kind)
    assert shop_gate.ran(error="tests_failed") == ["test_leaks", "test_victim"]
    assert "test_victim" in shop_gate.ran(error="tests_failed")


def test_the_waves_make_one_report_and_one_count(shop_gate, project):
    leak(shop_gate, "a counter")
    data = shop_gate("--junitxml=report.xml", error="tests_failed")
    assert (data["passed"], data["failed"], data["left_out"]) == (1, 1, 3)
    suite = ElementTree.parse(project.root / "report.xml").find("testsuite")
    assert (suite.get("tests"), suite.get("failures")) == ("2", "1")
    assert [case.get("name") for case in suite] == ["test_leaks", "test_victim"]


def test_pytest_itself_goes_on_to_the_next_wave(shop_gate, project):
    assert project.pytest("--pinfold-gate").returncode == 0
    leak(shop_gate, "a counter")
    done = project.pytest("--pinfold-gate")
    assert (done.returncode, "1 failed, 1 passed; 3 left out" in done.stdout) == (1, True)


def test_a_narrowed_run_leaves_the_later_reader_due(shop_gate):
    leak(shop_gate, "a counter")
    assert shop_gate.ran("tests/test_u.py") == ["test_leaks"]
    assert shop_gate.ran(error="tests_failed") == ["test_leaks", "test_victim"]


def test_a_new_test_meets_what_an_earlier_one_has_always_left(shop_gate, project):
    polluter = "import state\ndef test_takes(): next(state.IDS)"
    project.write({"state.py": STATE, "tests/test_u.py": polluter})
    shop_gate()
    project.write({"tests/test_v.py": "import state\ndef test_new(): assert next(state.IDS) == 0"})
    assert shop_gate.ran(error="tests_failed") == ["test_new", "test_takes"]


def test_a_new_step_that_needs_an_earlier_one_is_not_red(shop_gate, project):
    steps = "SEEN = []\ndef test_first(): SEEN.append(1)\n"
    project.write({"tests/test_steps.py": steps})
    shop_gate()
    project.write({"tests/test_steps.py": f"{steps}def test_second(): assert SEEN == [1]\n"})
    assert shop_gate.ran() == ["test_first", "test_second"]


def test_a_dry_run_and_why_say_how_far_the_run_can_go(shop_gate, project):
    cached = "import functools, tax\n@functools.cache\ndef rate(): return tax.rate()"
    tests = (
        "import kept\ndef test_fills(): kept.rate()\ndef test_served(): assert kept.rate() == 20"
    )
    project.write({"kept.py": cached, "tests/test_kept.py": tests})
    shop_gate()
    shop_gate.edit("tax.py", "20", "10 + 10")
    assert shop_gate("--dry-run")["at_most"] == 3
    assert "at most" in project.pinfold("why", "tests/test_kept.py::test_served").stdout
    assert shop_gate.ran() == ["test_fills", "test_rate"]  # the cache holds what it did before


def test_workers_get_their_tests_after_a_comparison(shop_gate, project):
    words = "-p", "xdist.plugin", "-n2"
    project.write({"tax.py": "RATE = 20\ndef rate(): return RATE\n"})
    shop_gate(*words)
    shop_gate.edit("tax.py", "20", "21")
    assert shop_gate.ran(*words, error="tests_failed") == ["test_rate"]
