from functools import partial

import jinja2
import pytest


@pytest.fixture(scope="session")
def compiled_templates(tmp_path_factory):
    return jinja2.FileSystemBytecodeCache(tmp_path_factory.mktemp("templates"))


@pytest.fixture(autouse=True)
def with_the_page_compiled_once(compiled_templates, monkeypatch):
    """Compiling it takes longer than all else in a small eval."""
    environment = partial(jinja2.Environment, bytecode_cache=compiled_templates)
    monkeypatch.setattr(jinja2, "Environment", environment)


@pytest.fixture(autouse=True)
def in_a_folder_of_its_own(tmp_path, monkeypatch):
    (tmp_path / "pyproject.toml").touch()
    monkeypatch.chdir(tmp_path)


@pytest.fixture(autouse=True)
def without_summaries(request, monkeypatch):
    """Evals that fail on purpose would fill this suite's own summary."""
    if "pytester" not in request.fixturenames:
        monkeypatch.setattr("pinfold.evals.evaluation.print", str, raising=False)
