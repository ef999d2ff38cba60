import asyncio
import re
import uuid

import pytest
from hypothesis import strategies as st

from pinfold.harness import (
    Difference,
    Operation,
    assert_equivalent,
    assert_equivalent_async,
    result_of,
)
from pinfold.harness.operations import same


class Store:
    def __init__(self):
        self.items, self.last = {}, 0

    def add(self, tags):
        self.last += 1
        self.items[self.last] = list(tags)
        return self.last

    def remove(self, id):
        if id not in self.items:
            raise LookupError("No such item.")
        del self.items[id]

    def all(self):
        yield from self.items.values()

    @property
    def empty(self):
        return not self.items


OPERATIONS = [
    Operation("add", st.lists(st.integers(0, 3), max_size=3)),
    Operation("remove", id=result_of("add")),
    Operation("all"),
    Operation("empty"),
]


def variant(**members):
    return type("Fake", (Store,), members)


def calls(fake, **options):
    with pytest.raises(AssertionError, match="The fake differs") as failure:
        assert_equivalent(fake, Store, OPERATIONS, **options)
    return re.findall(r"^  \d+\. (.*?)(?:  #|$)", str(failure.value), re.MULTILINE)


def reuses_ids(self, tags):
    self.last = max(self.items, default=0)
    return Store.add(self, tags)


@pytest.mark.parametrize("seed", range(2))
def test_finds_the_shortest_sequence_that_differs(seed):
    assert calls(variant(add=reuses_ids), seed=seed) == ["add([])", "remove(id=1)", "add([])"]


def test_exceptions_are_compared_by_type_and_message():
    def raising(error):
        def remove(self, id):
            if self.items.pop(id, None) is None:
                raise error

        return variant(remove=remove)

    twice = ["add([])", "remove(id=1)", "remove(id=1)"]
    assert calls(raising(LookupError("Gone."))) == twice
    assert calls(raising(KeyError("No such item.")), messages=False) == twice
    assert_equivalent(
        raising(LookupError("Gone.")), Store, OPERATIONS, messages=False, sequences=20
    )


def test_differences_that_equality_would_hide():
    def clears(self, tags):
        id = Store.add(self, tags)
        tags.clear()
        return id

    assert calls(variant(empty=property(lambda self: int(not self.items)))) == ["empty()"]
    assert calls(variant(all=lambda self: reversed(self.items.values())))[-1] == "all()"
    assert calls(variant(add=clears)) == ["add([0])"]
    assert same([float("nan"), Store()], [float("nan"), Store()])
    assert not same({"a": [1]}, {"a": (1,)})


def test_each_side_gets_its_own_ids_and_a_fresh_folder():
    folders = []

    def add(self, tags):
        self.items[id := uuid.uuid4()] = tags
        return id

    def real(folder):
        assert not any(folder.iterdir())
        (folder / "used").touch()
        yield variant(add=add)()
        folders.append(folder)

    def normalize(value):
        return "id" if type(value) in (int, uuid.UUID) else value

    assert_equivalent(Store, real, OPERATIONS, normalize=normalize, sequences=20)
    assert len(folders) == 20 and not any(folder.exists() for folder in folders)


def test_a_declared_difference_excuses_only_what_it_says():
    lenient = variant(remove=lambda self, id: (self.items.pop(id, None) and None) or None)
    meant = Difference("remove", reason="idempotent", when=lambda step: step.real.error)
    assert_equivalent(lenient, Store, OPERATIONS, differences=[meant], sequences=30)
    assert (
        calls(variant(remove=lambda self, id: "wrong"), differences=[meant])[-1] == "remove(id=1)"
    )
    with pytest.raises(AssertionError, match=r"\(idempotent\) never showed"):
        assert_equivalent(variant(), Store, OPERATIONS, differences=[meant], sequences=20)
    parts = Difference("add", reason="ids", diverges=True)
    assert_equivalent(variant(add=reuses_ids), Store, OPERATIONS, differences=[parts], sequences=40)


def test_agreeing_on_a_mistake_in_the_test_is_no_pass():
    with pytest.raises(TypeError, match=r"no `ad`\. Did you mean `add`"):
        assert_equivalent(variant(), Store, [Operation("ad", [])])
    with pytest.raises(AssertionError, match="`add` never returned: both always raised TypeError"):
        assert_equivalent(variant(), Store, [Operation("add")], sequences=5)
    with pytest.raises(ValueError, match="no operation `add`"):
        assert_equivalent(variant(), Store, OPERATIONS[1:])
    missing = [Operation("remove", 7)]
    assert_equivalent(variant(), Store, missing, always_raise=["remove"], sequences=5)


def test_async_implementations():
    def awaiting(add):
        async def add_later(self, tags):
            await asyncio.sleep(0)
            return add(self, tags)

        async def all(self):
            for item in self.items.values():
                yield item

        return variant(add=add_later, all=all)

    async def real():
        yield awaiting(Store.add)()

    asyncio.run(assert_equivalent_async(awaiting(Store.add), real, OPERATIONS, sequences=20))
    with pytest.raises(
        AssertionError, match=r"3\. add\(\[\]\)\n +fake returned 1\n +real returned 2"
    ):
        asyncio.run(assert_equivalent_async(awaiting(reuses_ids), real, OPERATIONS))
    with pytest.raises(TypeError, match="assert_equivalent_async"):
        assert_equivalent(awaiting(Store.add), awaiting(reuses_ids), OPERATIONS)
