import pytest


@pytest.fixture(autouse=True)
def in_a_folder_of_its_own(tmp_path, monkeypatch):
    (tmp_path / "pyproject.toml").touch()
    monkeypatch.chdir(tmp_path)


@pytest.fixture(autouse=True)
def without_summaries(request, monkeypatch):
    """Evals that fail on purpose would fill this suite's own summary."""
    if "pytester" not in request.fixturenames:
        monkeypatch.setattr("pinfold.evals.evaluation.print", str, raising=False)
