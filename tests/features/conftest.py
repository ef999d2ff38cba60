import textwrap

import pytest


@pytest.fixture
def suite(lean_pytester):
    """Writes a project that has features configured, and returns its pytester."""

    def write(files, settings='paths = ["features"]'):
        tables = f"[tool.pytest.ini_options]\n[tool.pinfold.features]\n{settings}\n"
        for name, text in ({"pyproject.toml": tables} | files).items():
            path = lean_pytester.path / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(textwrap.dedent(text).lstrip("\n").encode())
        return lean_pytester

    return write
