"""A store and an export that version 0.1.0 wrote, of a project like `shop_gate`'s.

In that run `test_size` took 0.3 s, `test_rate` failed, and `test_other` was added with `--add`.
"""

import shutil
from pathlib import Path

import pytest

from pinfold.core.git import Workspace
from pinfold.gate.store.database import Store
from pinfold.gate.store.ledger import Ledger

RELEASED = Path(__file__).with_name("released")


@pytest.mark.parametrize("kind", ["store", "export"])
def test_durations_and_failures_are_kept_but_no_pass(shop_gate, project, kind):
    if kind == "store":
        (project.root / ".git/pinfold").mkdir()
        shutil.copy(RELEASED / "store-0.1.0.db", project.root / ".git/pinfold/gate.db")
    else:
        assert project.json("store", "import", RELEASED / "export-0.1.0")["data"]["tests"] == 0
    store = Store(Workspace(project.root), writable=False)
    ledger = Ledger(store, store.state(store.rows()[0].id))
    tests = {test.name: test for _, file in ledger.records() for test in file.tests}
    store.close()
    assert {name: test.outcome for name, test in tests.items()} == {
        "test_size": "due",
        "test_rate": "failed",
        "test_other": "due",
    }
    assert tests["test_size"].seconds >= 0.3

    first = shop_gate()
    assert (first["passed"], first["notes"]) == (3, [])
    assert "from pinfold 0.1.0" in first["full"]
    assert shop_gate.ran() == (["test_other"] if kind == "store" else [])
