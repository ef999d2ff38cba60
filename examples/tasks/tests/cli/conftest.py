import sys

import pytest


@pytest.fixture
def bare(cli_harness):
    """The command in an empty folder."""
    return cli_harness([sys.executable, "-m", "tasks", "--json"], schema="tasks.cli.v1")


@pytest.fixture
def tasks(bare):
    """The command in a project with one task."""
    bare.run_json_ok("setup")
    bare.run_json_ok("add", "Write the manual")
    return bare
