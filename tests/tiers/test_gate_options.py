"""The gate's options where they meet tiers and CPU slots."""

TIERS = """
    [tool.pytest.ini_options]
    pythonpath = ["."]

    [tool.pinfold.tiers]
    unit = { pytest = "tests/unit" }
    service = { pytest = "tests/service" }
"""


def test_a_tiered_gate_selects_by_imports(project):
    files = {
        "pyproject.toml": TIERS,
        "app.py": "RATE = 1\n",
        "tests/unit/test_rate.py": "import app\ndef test_rate():\n    assert app.RATE < 3\n",
        "tests/service/test_far.py": "def test_far():\n    assert False\n",
    }
    project.write(files).commit()
    for rate, ok in [(2, True), (3, False)]:
        envelope = project.write({"app.py": f"RATE = {rate}\n"}).json("gate", "--by", "imports")
        assert envelope["ok"] == ok, envelope
        assert envelope["data"]["selected"] == ["tests/unit/test_rate.py::test_rate"]


def test_auto_workers_start_only_where_they_pay(project, tmp_path):
    test = """
        import os, app
        def test_one():
            open("../worker", "w").write(os.getenv("PYTEST_XDIST_WORKER", "none"))
            assert app.rate() == 1
        def test_other():
            pass
    """
    project.write({"app.py": "def rate():\n    return 1\n", "test_app.py": test}).commit()
    env = {
        "PINFOLD_CORES": "2",
        "PINFOLD_MACHINE_DIR": str(tmp_path / "machine"),
        "PYTEST_PLUGINS": "pinfold.plugin,xdist.plugin",
    }
    assert project.json("gate", "--workers", "auto", env=env)["data"]["passed"] == 2
    assert (tmp_path / "worker").read_text().startswith("gw")

    project.write({"app.py": "def rate():\n    return 2\n"})
    data = project.json("gate", "--workers", "auto", env=env)["data"]
    assert (data["selected"], data["failed"]) == (["test_app.py::test_one"], 1)
    assert (tmp_path / "worker").read_text() == "none"


def test_only_arguments_that_select_tests_narrow_the_verdict(make_project):
    project = make_project("narrowing")
    files = {"test_a.py": "def test_a(): pass", "test_b.py": "def test_b(): pass"}
    project.write(files | {"pyproject.toml": "tool.pinfold.tiers.unit.pytest = ''"})
    assert project.json("gate", "--tb", "short")["data"]["narrowed"] == []
    ignoring = project.json("gate", "--ignore=test_b.py")["data"]
    assert ignoring["narrowed"] == ["--ignore=test_b.py"]
