"""Branches, worktrees, environments, `--by imports`, `--add` and `--shard`."""

import pytest

ALL = ["test_other", "test_rate", "test_size"]


@pytest.fixture
def gate(shop_gate):
    return shop_gate


def test_records_survive_git(gate, project):
    gate()
    project.git("switch", "-c", "tax")
    gate.edit("tax.py", "20", "10 + 10")
    assert gate.ran() == ["test_rate"]
    project.git("stash")
    assert gate.ran() == []
    project.git("stash", "pop")
    project.commit()
    assert gate.ran() == []
    project.git("switch", "main")
    gate.edit("cart.py", "1", "2 - 1")
    project.commit()
    assert gate.ran() == ["test_size"]
    project.git("merge", "--no-edit", "tax")
    assert gate.ran() == []


def test_concurrent_gates_in_worktrees_share_one_store(gate, project, make_project, make_gate):
    project.git("worktree", "add", "../second")
    second = make_gate(make_project("second"))
    second.edit("tax.py", "20", "21")
    with gate.started() as good, second.started() as bad:
        good.communicate(), bad.communicate()
    assert (good.returncode, bad.returncode) == (0, 1)
    assert second.ran(error="tests_failed") == ["test_rate"]
    gate()
    project.git("worktree", "add", "../third")
    assert make_gate(make_project("third")).ran() == []


def test_another_environment_is_named(gate):
    gate()
    assert "$TZ" in gate(env={"TZ": "Pacific/Chatham"})["full"]
    assert gate.ran() == []


def test_code_from_another_checkout_stops_the_gate(project, make_project, make_gate):
    test = "import shop\n\ndef test_a():\n    assert shop.OK\n\ndef test_b(): pass\n"
    project.write({"src/shop/__init__.py": "OK = True", "tests/test_a.py": test}).commit()
    project.git("worktree", "add", "../second")
    second = make_project("second").write({"src/shop/__init__.py": "OK = False"})
    shared = {"PYTHONPATH": str(project.root / "src")}
    make_gate(project)(env=shared)
    gate = make_gate(second)
    for _ in range(2):
        assert gate(env=shared, error="other_checkout")["passed"] == 0
    assert str(project.root / "src/shop") in gate.envelope["error"]["message"]
    inline = second.pytest("--pinfold-gate", env=shared)
    assert (inline.returncode, "belongs to another checkout" in inline.stdout) == (1, True)
    gate("-o", "pythonpath=src", env=shared, error="tests_failed")


def test_by_imports(gate, project):
    project.git("switch", "-c", "fix")
    assert gate.ran("--by", "imports") == []
    gate.edit("tax.py", "20", "21")
    assert gate.ran("--by", "imports", error="tests_failed") == ["test_other", "test_rate"]
    assert "imports alone" in gate.envelope["data"]["notes"][0]
    project.write({"tests/conftest.py": ""})
    assert gate.ran("--by", "imports", error="tests_failed") == ALL
    assert gate.envelope["data"]["escalated_by"] == "tests/conftest.py"


def test_a_run_by_imports_vouches_for_nothing_else(gate, project):
    gate.edit("cart.py", "1", "2")
    project.commit().git("switch", "-c", "fix")
    gate.edit("tax.py", "20", "10 + 10")
    gate("--by", "imports")
    assert "test_size" in gate.ran(error="tests_failed")


@pytest.mark.parametrize("mode", ["record", "imports"])
def test_added_tests_stay_in_their_branch(gate, project, tmp_path, mode):
    gate()
    project.git("switch", "-c", "fix")
    by = "--by", mode
    (report := tmp_path / "ci.xml").write_text(
        '<testsuite><testcase classname="tests.test_tax" name="test_rate"><failure/></testcase>'
        '<testcase classname="tests.test_tax" name="test_other"/></testsuite>'
    )
    gate(*by, "--add", "tests/test_tax.py::test_absent", error="unknown_test")
    assert gate.ran(*by, "--add", "tests/test_cart.py::test_size") == ["test_size"]
    assert gate.ran(*by, "--add", report) == ["test_rate", "test_size"]
    project.git("switch", "main")
    assert gate.ran(*by) == []


def test_shards_cover_every_test_once(gate):
    assert sorted(gate.ran("--shard", "1/2") + gate.ran("--shard", "2/2")) == ALL
    assert gate.ran() == []
    gate.edit("tax.py", "20", "10 + 10")
    gate.edit("cart.py", "1", "2 - 1")
    shards = [gate.ran("--shard", f"{one}/3") for one in (1, 2, 3)]
    assert sorted(shards) == [[], ["test_rate"], ["test_size"]]
