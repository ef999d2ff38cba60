"""What runs, what is remembered, and what the gate says."""

from xml.etree import ElementTree

import pytest

ALL = ["test_other", "test_rate", "test_size"]


@pytest.fixture
def gate(shop_gate):
    return shop_gate


def test_first_run_is_full_and_the_second_needs_no_pytest(gate, project):
    first = project.pinfold("gate")
    assert first.returncode == 0
    assert first.stdout.index("Full run, recording") < first.stdout.index("test session starts")
    profiled = {"PYTHONPROFILEIMPORTTIME": "1"}
    gate(env=profiled)
    again = project.pinfold("gate", "--junitxml=out/report.xml", env=profiled)
    assert again.returncode == 0
    assert "Nothing to run; 3 left out" in again.stdout
    assert "pinfold.gate.run.plan" in again.stderr
    assert "_pytest" not in again.stderr
    assert ElementTree.parse(project.root / "out/report.xml").find("testsuite").get("tests") == "0"
    assert gate.ran("--all") == ALL


def test_a_failure_runs_until_it_passes_and_a_dry_run_records_nothing(gate):
    gate()
    gate.edit("tax.py", "20", "21")
    assert gate.ran("--dry-run") == ["test_rate"]
    for _ in range(2):
        (failure,) = gate(error="tests_failed")["failures"]
        assert failure["id"] == "tests/test_tax.py::test_rate"
        assert "21 == 20" in failure["message"]
        assert gate.envelope["error"]["exit_code"] == 1
    gate.edit("tax.py", "21", "20")
    assert gate.ran() == ["test_rate"]
    assert gate.ran() == []


def test_skips_are_remembered_but_are_not_passes(gate, project):
    source = """
        import socket, pytest

        def test_skip():
            pytest.skip("never")

        @pytest.mark.xfail
        def test_xfail():
            assert False

        def test_service():
            with socket.socket() as closed, socket.socket() as client:
                closed.bind(("127.0.0.1", 0))
                if client.connect_ex(closed.getsockname()):
                    pytest.skip("no service")
    """
    project.write({"tests/test_skips.py": source})
    first = gate()
    assert (first["passed"], first["skipped"]) == (3, 3)
    again = gate()
    assert again["selected"] == ["tests/test_skips.py::test_service"]
    assert (again["passed"], again["left_out"], again["left_out_skips"]) == (0, 5, 2)


def test_always_and_marker_expression(gate, project):
    source = """
        import pytest

        @pytest.mark.pinfold_always
        def test_clock(): pass

        @pytest.mark.slow
        def test_slow(): pass

        @pytest.mark.live
        def test_live(): pass
    """
    project.write({"tests/test_m.py": source, "tests/arch/test_a.py": "def test_arch(): pass"})
    gate.settings(
        "addopts = \"-m 'not slow and not live'\"\nmarkers = ['slow', 'live']\n"
        "[tool.pinfold.gate]\nalways = ['tests/arch']\nmarker_expression = 'not live'"
    )
    assert gate.ran() == sorted([*ALL, "test_arch", "test_clock", "test_slow"])
    assert gate.ran() == ["test_arch", "test_clock"]
    assert gate.envelope["data"]["kept_out_by_marker"] == 1


@pytest.mark.parametrize(
    "narrowing",
    [["tests/test_cart.py"], ["tests/test_tax.py::test_other"], ["-k", "not rate"]],
    ids=["path", "id", "keyword"],
)
def test_a_narrowed_run_vouches_for_nothing_else(gate, narrowing):
    gate()
    gate.edit("tax.py", "20", "21")
    assert gate(*narrowing)["narrowed"] == narrowing
    assert "test_rate" in gate.ran(error="tests_failed")


def test_what_x_and_lf_kept_from_running_is_still_due(gate):
    gate.edit("cart.py", "1", "2")
    gate.edit("tax.py", "20", "21")
    assert len(gate("-x", error="tests_failed")["not_run"]) == 2
    gate.edit("cart.py", "2", "1")
    assert gate.ran("--lf") == ["test_size"]
    assert gate.ran(error="tests_failed") == ["test_other", "test_rate"]


def test_from_a_subfolder_and_without_git(project, make_gate):
    gate = make_gate(project)
    project.write({"pytest.ini": "", "a/notes.txt": ""})
    gate(error="no_tests")
    gate(error="no_tests")
    project.write({"a/test_a.py": "def test_a(): pass", "b/test_b.py": "def test_b(): pass"})
    assert gate.ran(cwd="a") == ["test_a", "test_b"]
    assert gate.ran() == []
    assert gate("test_a.py", cwd="a")["narrowed"] == ["a/test_a.py"]
    assert (project.root / ".pinfold/.gitignore").exists()


def test_bad_arguments_are_refused(gate):
    gate()
    gate("--no-such-option", error="usage")
    gate("tests/test_absent.py", error="usage")
    gate("-k", "nothing_has_this_name", error="no_tests")


def test_arguments_that_run_no_test_prove_nothing(gate, project):
    gate.edit("tax.py", "20", "21")
    for option in ("--collect-only", "--setup-only"):
        assert project.pinfold("gate", option).returncode != 0
    assert gate.ran(error="tests_failed") == ALL


def test_pytest_makes_the_same_selection(gate, project):
    assert "3 passed" in project.pytest("--pinfold-gate").stdout
    idle = project.pytest("--pinfold-gate")
    assert (idle.returncode, "3 left out" in idle.stdout) == (0, True)
    gate.edit("tax.py", "20", "21")
    broken = project.pytest("--pinfold-gate")
    assert (broken.returncode, "1 failed; 2 left out" in broken.stdout) == (1, True)
    assert gate.ran(error="tests_failed") == ["test_rate"]


def test_odd_sources_and_files_that_do_not_parse(gate, project):
    latin = "# coding: latin-1\r\ndef word():\r\n    return 'é'\r\n"
    source = """
        import pathlib, latin

        def test_word():
            assert latin.word() == "é"

        def test_data():
            assert pathlib.Path("dä ta/no suffix").read_text() == "1"
    """
    project.write(
        {
            "latin.py": latin.encode("latin-1"),
            "cart.py": b"\xef\xbb\xbfdef size():\r\n    return 1\r\n",
            "tests/é è/test_ü.py": source,
            "dä ta/no suffix": "1",
        }
    )
    gate()
    project.write({"latin.py": latin.replace("é", "è").encode("latin-1"), "dä ta/no suffix": "2"})
    assert gate.ran(error="tests_failed") == ["test_data", "test_word"]
    project.write({"latin.py": latin.encode("latin-1"), "dä ta/no suffix": "1", "tax.py": "def ("})
    for _ in range(2):
        (failure,) = gate(error="tests_failed")["failures"]
        assert failure["id"] == "tests/test_tax.py"
        assert "SyntaxError" in failure["message"]


def test_a_failure_outside_the_arguments_brings_no_company(project):
    project.write(
        {
            "pytest.ini": "[pytest]\npythonpath = .",
            "app.py": "SEEN = []",
            "test_a.py": "import app\ndef test_writes(): app.SEEN.append(1)",
            "test_b.py": "import app\ndef test_reads(): assert not app.SEEN",
        }
    )
    assert project.json("gate")["data"]["failed"] == 1
    assert project.json("gate", "test_a.py::test_writes")["data"]["selected"] == []
    assert project.json("gate", "test_a.py::test_writes", "test_b.py")["data"]["failed"] == 1


def test_only_those_who_ran_before_a_failure_keep_it_company(project):
    writes = "import app\ndef test_{}(): app.SEEN.append(1)"
    project.write(
        {
            "pytest.ini": "[pytest]\npythonpath = .",
            "app.py": "SEEN = []\ndef limit(): return 5",
            "test_a.py": writes.format("earlier"),
            "test_b.py": "import app\ndef test_reads(): assert len(app.SEEN) < app.limit()",
            "test_c.py": writes.format("later"),
        }
    )

    def gate(*arguments):
        data = project.json("gate", *arguments)["data"]
        return [one.partition("::test_")[2] for one in data["selected"]], data["failed"]

    assert gate()[1] == 0
    project.write({"app.py": "SEEN = []\ndef limit(): return -1"})
    assert gate() == (["reads"], 1)
    assert gate() == (["earlier", "reads"], 1)
    project.write({"app.py": "SEEN = []\ndef limit(): return 1"})
    assert gate("--all")[1] == 1
    assert gate() == gate() == (["earlier", "reads"], 1)
