"""No failure is lost between the commands of a tier, or between the tiers."""

SETTINGS = """
    [tool.pytest.ini_options]
    addopts = "-m 'not slow'"
    markers = ["slow"]

    [tool.pinfold.tiers]
    unit = { pytest = "tests/unit" }
    script = { run = "pytest tests/browser | tee log.txt" }
    lint = { run = "false\\ntrue" }
    piped = { run = "false | cat" }

    [tool.pinfold.profiles]
    checks = ["lint", "piped"]
"""
FILES = {
    "pyproject.toml": SETTINGS,
    "tests/unit/test_u.py": "import pytest\ndef test_quick(): pass\n"
    "@pytest.mark.slow\ndef test_slow(): pass",
    "tests/browser/test_b.py": "def test_page(): pass",
    "tests/security/test_s.py": "def test_login(): assert False",
    "tests/test_broken.py": "import no_such_module",
}
UNHELD = [
    "tests/security/test_s.py::test_login",
    "tests/unit/test_u.py::test_slow",
    "tests/test_broken.py (cannot be collected)",
]


def test_a_profile_fails_with_any_command_and_names_the_tests_in_no_tier(project):
    project.write(FILES).commit()
    data = project.json("run", "checks")["data"]
    assert [tier["status"] for tier in data["tiers"]] == ["failed", "failed"]
    assert data["in_no_tier"] == UNHELD

    remembered = project.pinfold("run", "checks", env={"PYTEST_ADDOPTS": "--no-such-option"})
    assert (
        f"3 tests are in no tier, and so in no profile: {UNHELD[0]}"
        in remembered.stdout + remembered.stderr
    )

    project.write({"conftest.py": "raise ImportError"})
    assert project.json("run", "checks")["data"]["in_no_tier"] is None


def test_doctor_names_them_too(project):
    checks = project.write(FILES).json("doctor")["data"]["checks"]
    [finding] = [check for check in checks if check["name"] == "tiers"]
    assert finding["status"] == "warn"
    assert finding["detail"] == f"3 tests are in no tier, and so in no profile: {', '.join(UNHELD)}"
