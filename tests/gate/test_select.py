"""`select.decide` on records that are written by hand. No process is started."""

import textwrap
from itertools import count

import pytest

from pinfold.gate import model
from pinfold.gate.model import Kind, Piece
from pinfold.gate.select import Comparison, Edits, Leftovers, Record, TookTooLong, decide
from pinfold.gate.select.evidence import Leftover
from pinfold.gate.select.lasting import BUSY, Judge
from pinfold.gate.source.build import outline_of
from pinfold.gate.store import records
from pinfold.gate.store.ledger import Draft
from pinfold.gate.store.records import HOOKS, Change, Holdings, Snapshot, Way, Write, Writer

APP = """
    import sdk
    RATE = 2
    KEY = make_key()
    class Box:
        LIMIT = 1
    def total(): return RATE
    def label(): return "tax"
    def signed(): return KEY
    def box(): return Box()
    def limit(thing): return thing.LIMIT
    def any_field(thing, name): return getattr(thing, name)
    def fetch(): return sdk.fetch()
"""
RATE = Kind.GLOBAL.of("app.py", "RATE")


def outline(source):
    return outline_of(textwrap.dedent(source).encode())


def ran(*names):
    return [Kind.RAN.of("app.py", name) for name in names]


def record_of(source=APP, **tests):
    file = records.FileRecord(stale=False)
    draft = Draft(file)
    for name, cells in tests.items():
        file.tests.append(test := records.Test(name, 0, records.PASSED))
        draft.give(test, draft.bits(cells))
    modules = {
        "app.py": records.Module(["app"], ran(model.TOP_LEVEL)),
        "other.py": records.Module(["other"], [Kind.RAN.of("other.py", model.TOP_LEVEL)]),
    }
    holds = {
        Kind.GLOBAL.of("app.py", "Box"): [Kind.CLASS.of("app.py", "Box")],
        Kind.GLOBAL.of("app.py", "sdk"): [Kind.LIBRARY.of("sdk")],
    }
    links = records.Links({"app.py": Holdings(holds, libraries={"sdk": "sdk"})})
    outlines = {"app.py": outline(source), "other.py": outline("X = 1")}
    details = records.Details(modules=modules)
    return Record({"test_it.py": file}, details, outlines.__getitem__, lambda: links)


def due(decision):
    return sorted(name for _, name in decision.due)


def compared(record, differing=(), edited="app.py", old=APP + "    OLD = 1", modules=None):
    before, today = (
        Snapshot(modules or ["app.py", "other.py"], dict.fromkeys(differing, side)) for side in "ab"
    )
    return decide(record, Comparison(["test_it.py"], before, today, {edited: outline(old)}))


def test_an_edit_reaches_the_tests_that_ran_the_function():
    record = record_of(a=ran("total"), b=ran("label"))
    decision = decide(record, Edits({ran("total")[0]: "total"}))
    assert decision.due == {("test_it.py", "a"): ["total"]}
    assert not decision.disturbed


def test_an_import_or_a_hook_that_read_a_change_is_disturbed_and_makes_nothing_due():
    record = record_of(a=ran("total"))
    notes = Kind.READ.of("notes.txt")
    record.details.hooks.append(notes)
    record.details.modules["other.py"].footprint.append(notes)
    decision = decide(record, Edits({notes: "notes.txt"}))
    assert (due(decision), decision.everything) == ([], None)
    assert decision.disturbed.keys() == {HOOKS, "other.py"}
    record.details.shared.append(notes)
    assert decide(record, Edits({notes: "notes.txt"})).everything == ["notes.txt"]


def test_a_value_reaches_its_readers_only_if_it_differs():
    record = record_of(a=ran("total"), b=ran("label"))
    assert due(compared(record)) == []
    assert compared(record, [RATE]).due == {
        ("test_it.py", "a"): ["app.py: RATE", "app.py: total()"]
    }


def test_a_member_needs_its_class_and_its_name_unless_any_name_may_be_asked():
    tests = {
        "both": ran("box", "limit"),
        "holds": ran("box"),
        "names": ran("limit"),
        "computes": ran("box", "any_field"),
    }
    record = record_of(**tests)
    member = Kind.MEMBER.of("app.py", "Box.LIMIT")
    old = APP.replace("LIMIT = 1", "LIMIT = 0")
    assert due(compared(record, [member], old=old)) == ["both", "computes"]
    record.links().open_classes.append(Kind.CLASS.of("app.py", "Box"))
    assert due(compared(record, [member], old=old)) == ["both", "computes", "holds"]


def test_a_difference_that_no_disturbed_import_can_have_made_is_noise():
    record = record_of(a=ran("signed"))
    key = Kind.GLOBAL.of("app.py", "KEY")
    assert due(compared(record, [key], edited="other.py", old="X = 2")) == []
    record.details.modules["other.py"].footprint += ran("signed")
    assert due(compared(record, [key], edited="other.py", old="X = sign()")) == ["a"]


def test_a_value_that_cannot_be_seen_changes_with_its_statement():
    record = record_of(a=ran("signed"))
    old = APP.replace("make_key()", "make_key(1)")
    assert due(compared(record, old=old)) == []
    record.links().modules["app.py"].unseen.append(Kind.GLOBAL.of("app.py", "KEY"))
    assert due(compared(record, old=old)) == ["a"]
    assert due(compared(record)) == []


@pytest.mark.parametrize("statement", ["sdk.configure(1)", "sdk.timeout = 1"])
def test_a_statement_that_sets_a_library_up_reaches_its_users(statement):
    record = record_of(f"{APP}    {statement}", a=ran("fetch"), b=ran("label"))
    assert due(compared(record, old=APP)) == ["a"]


def test_so_does_one_that_hands_it_a_changed_value():
    source = f"{APP}    sdk.configure(RATE)"
    record = record_of(source, a=ran("fetch"), b=ran("label"))
    old = source.replace("RATE = 2", "RATE = 3")
    assert due(compared(record, old=old)) == []
    assert due(compared(record, [RATE], old=old)) == ["a"]


def test_a_module_that_only_tests_import_counts_as_changed_in_full():
    record = record_of(a=[Kind.MODULE.of("app.py")], b=[])
    assert due(compared(record, modules=["other.py"])) == ["a"]


def test_a_test_that_passed_a_library_without_being_called_back_may_have_been_served():
    through = Kind.THROUGH.of("sdk", "cache.py get")
    held = Kind.FUNCTION.of("app.py", "total")
    record = record_of(fills=[through, *ran("total")], served=[through, held], apart=[held])
    record.details.callers[ran("total")[0]] = [through]
    assert due(decide(record, Edits({ran("total")[0]: "total"}))) == ["fills", "served"]


def test_a_leftover_reaches_later_readers_unless_the_order_is_unknown():
    record = record_of(a=ran("total"), b=ran("total"), c=ran("total"), d=ran("label"))
    found = [Leftover(RATE, ("test_it.py", "b"), "test_it.py::b")]
    assert due(decide(record, Leftovers(found))) == ["c"]
    assert due(decide(record, Leftovers(found, shuffled=True))) == ["a", "c"]
    folder = [Leftover(Piece.FOLDER.of(), ("test_it.py", "b"), "test_it.py::b")]
    assert due(decide(record, Leftovers(folder))) == ["c", "d"]


def test_deciding_gives_up_when_it_is_late():
    record = record_of(a=ran("total"))
    record.is_late = lambda: True
    with pytest.raises(TookTooLong):
        compared(record, [RATE])


def test_the_steps_of_a_decision_grow_with_the_project_and_no_faster():
    def steps(size):
        source = "".join(f"class C{n}(C{n - 1}):\n    def m(self): pass\n" for n in range(size))
        record = record_of(source, **{f"t{n}": ran(f"C{n}.m") for n in range(size)})
        classes = [Kind.CLASS.of("app.py", f"C{n}") for n in range(size)]
        holds = record.links().modules["app.py"].holds
        holds |= {heir: [base] for base, heir in zip(classes, classes[1:], strict=False)}  # noqa: RUF007
        asked = count()
        record.is_late = lambda: next(asked) < 0
        assert len(compared(record, classes[:1], old=source + "X = 1").due) == size
        return next(asked)

    assert steps(400) < 4.5 * steps(100)


def writer(position, *changes, library=""):
    return Writer(("", str(position)), [Write(RATE, records.packed(changes), library)])


def filled(value, place=1):
    return Change(place, 9, 0, value, 0, Way.SET)


def counted(old):
    return Change(1, 1, old, old + 1, 77, Way.STEP)


def differs(recorded, today, fed=()):
    """Has the test at position 5 left something else?"""
    today = {"5": Writer(("", "5")), **today}
    judge = Judge(records.Lasting(recorded), today, lambda address: int(address[1]), fed)
    return bool(list(judge.leftovers({"5": ("", "5")})))


@pytest.mark.parametrize(
    ("recorded", "today", "expected"),
    [
        pytest.param({5: filled(1)}, {5: filled(1)}, False, id="as before"),
        pytest.param({5: filled(1)}, {5: filled(2)}, True, id="another value"),
        pytest.param({}, {5: filled(1)}, True, id="a new leak"),
        pytest.param({5: filled(1)}, {}, True, id="no longer left"),
        pytest.param({2: filled(1)}, {5: filled(1)}, False, id="in an earlier test's stead"),
        pytest.param({7: filled(1)}, {5: filled(1)}, True, id="ahead of a later test"),
        pytest.param({5: filled(1)}, {2: filled(1)}, False, id="served in this run"),
        pytest.param({2: counted(1), 5: counted(2)}, {5: counted(1)}, False, id="the same step"),
        pytest.param({2: counted(1)}, {5: counted(1)}, True, id="one more step"),
        pytest.param({5: counted(1)}, {}, True, id="one step fewer"),
    ],
)
def test_what_a_test_leaves_is_held_to_the_full_suite(recorded, today, expected):
    sides = (
        {str(at): writer(at, change) for at, change in side.items()} for side in (recorded, today)
    )
    assert differs(*sides) is expected


def test_a_librarys_own_business_counts_only_if_the_change_has_fed_it():
    today = {"5": writer(5, filled(1), library="sdk")}
    recorded = {"7": writer(7, filled(2), library="sdk")}
    assert not differs(recorded, today)
    assert differs(recorded, today, fed={"sdk"})
    assert not differs({}, today, fed={"sdk"})  # no test was served from that place


def test_a_librarys_object_is_compared_like_for_like_unless_new_code_names_it():
    def within(value, place=1):
        return filled(value, place)._replace(is_foreign=True)

    def found(recorded, today, *, newly_named):
        judge = Judge(
            records.Lasting(recorded), today, lambda at: int(at[1]), (), lambda *_: newly_named
        )
        return bool(list(judge.leftovers({"5": ("", "5")})))

    recorded = {"5": writer(5, within(1))}
    assert found(recorded, {"5": writer(5, within(2))}, newly_named=False)
    another_place = {"5": writer(5, within(1), within(3, place=2))}
    assert not found(recorded, another_place, newly_named=False)
    assert found(recorded, another_place, newly_named=True)


def test_a_counter_that_many_tests_move_is_not_compared():
    def recorded(size):
        return {str(at): writer(at, counted(at)) for at in range(10, 10 + size)}

    today = {"5": writer(5, counted(1))}
    assert differs(recorded(BUSY), today)
    assert not differs(recorded(BUSY + 1), today)
