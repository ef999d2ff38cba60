import asyncio
import json
import sqlite3
import urllib.request
from contextlib import closing

import pytest

from pinfold.core.errors import BadInput
from pinfold.safeguards import (
    Fault,
    Faults,
    altered_record,
    altered_result,
    corrupted_reply,
    failing_dependency,
)


class Shop:
    def __init__(self, refusal=("price",), pays_anyway=False):
        self.refusal, self.pays_anyway = refusal, pays_anyway

    @staticmethod
    def price():
        return 5

    def refund(self):
        raise AssertionError("never called")

    def buy(self, trial):
        if (price := self.price()) < 0:
            trial.caught(*self.refusal)
        if price >= 0 or self.pays_anyway:
            trial.reached("paid")


def fault(**changes):
    usual = {"inject": altered_result(Shop, "price", lambda price: -price)}
    return Fault("negative price", **usual | {"caught_by": "price", "never": "paid"} | changes)


def test_a_caught_fault_passes_and_leaves_nothing_behind():
    Faults().prove(fault(), Shop().buy)
    Faults().prove(fault(caught_by=["price", "tax"]), Shop(["tax", "price"]).buy)
    assert Shop().price() == 5


@pytest.mark.parametrize(
    ("verdict", "changes", "workflow"),
    [
        ("clean run fell short", {"never": "shipped"}, Shop().buy),
        ("clean run crashed", {}, lambda trial: 1 / 0),
        ("clean run was refused", {}, lambda trial: (trial.caught("price"), Shop().buy(trial))),
        ("never fired", {"inject": failing_dependency(Shop, "refund", OSError())}, Shop().buy),
        ("never fired", {"inject": altered_result(Shop, "price", abs)}, Shop().buy),
        ("never fired", {"inject": altered_record("nowhere", lambda _: 1)}, Shop().buy),
        ("crashed", {"inject": failing_dependency(Shop, "price", OSError())}, Shop().buy),
        ("missed", {}, Shop([]).buy),
        ("caught by another, missed", {}, Shop(["tax"]).buy),
        ("caught by another", {}, Shop(["price", "tax"]).buy),
        ("got through", {}, Shop(pays_anyway=True).buy),
    ],
)
def test_each_condition_fails_by_itself(verdict, changes, workflow):
    with pytest.raises(AssertionError, match=rf"^Fault `negative price`: {verdict}\."):
        Faults().prove(fault(**changes), workflow)


def test_a_fault_must_name_its_check():
    with pytest.raises(BadInput, match="caught_by"):
        fault(caught_by=[])


def test_an_async_dependency_can_fail():
    class Bank:
        async def charge(self):
            return "paid"

    async def workflow(trial):
        try:
            trial.reached(await Bank().charge())
        except TimeoutError:
            trial.caught("price")

    down = fault(inject=failing_dependency(Bank, "charge", TimeoutError()))
    Faults().prove(down, workflow)
    asyncio.run(Faults().prove_async(down, workflow))
    with pytest.raises(AssertionError, match="never fired"):
        asyncio.run(Faults().prove_async(fault(), workflow))


def test_an_altered_record_fires_only_if_a_row_changed():
    def workflow(trial):
        row = db.execute("insert into orders values (5)").lastrowid
        trial.point("stored", row)
        [price] = db.execute("select price from orders where rowid = ?", [row]).fetchone()
        trial.reached("paid") if price > 0 else trial.caught("price")

    def altered(shift):
        sql = "update orders set price = -1 where rowid = ?"
        return fault(inject=altered_record("stored", lambda row: db.execute(sql, [row + shift])))

    with closing(sqlite3.connect(":memory:")) as db:
        db.execute("create table orders (price)")
        Faults().prove(altered(0), workflow)
        with pytest.raises(AssertionError, match="never fired"):
            Faults().prove(altered(100), workflow)


def test_a_corrupted_reply_goes_over_the_wire(scripted_model):
    def ask():
        body = {"model": "m", "messages": [{"role": "user", "content": "price of case-1?"}]}
        url = f"{scripted_model.url}/v1/chat/completions"
        headers = {"content-type": "application/json", "authorization": "Bearer x"}
        request = urllib.request.Request(url, json.dumps(body).encode(), headers)
        with urllib.request.urlopen(request) as response:
            return json.load(response)["choices"][0]["message"]["content"]

    def workflow(trial):
        trial.reached("paid") if ask().isdigit() or ask().isdigit() else trial.caught("price")

    scripted_model.when("case-1").reply("5")
    Faults().prove(fault(inject=corrupted_reply(scripted_model, "case-1", "five")), workflow)
    with pytest.raises(AssertionError, match="never fired"):
        Faults().prove(fault(inject=corrupted_reply(scripted_model, "case-2", "five")), workflow)
    assert ask() == "5"
    assert len(scripted_model.requests) == 6


@pytest.mark.parametrize("workers", [[], ["-p", "xdist.plugin", "-n1"]])
def test_the_summary_is_a_table_of_fault_against_check(lean_pytester, workers):
    lean_pytester.makepyfile(
        """
        import pytest
        from pinfold.safeguards import *

        @pytest.mark.parametrize("name, seen", [("swap", "span"), ("flip", "species")])
        def test_fault(faults, name, seen):
            def workflow(trial):
                record = []
                trial.point("stored", record)
                trial.caught(seen) if record else trial.reached("verified")

            inject = altered_record("stored", lambda record: record.append(1) or 1)
            faults.prove(Fault(name, inject=inject, caught_by="span", never="verified"), workflow)
        """
    )
    result = lean_pytester.runpytest(*workers)
    result.assert_outcomes(passed=1, failed=1)
    table = [
        "fault  span    species  verdict",
        "swap   caught  .        ok",
        "flip   MISSED  OTHER    FAILED: caught by another, missed",
    ]
    assert "\n".join(table) in result.stdout.str()
