"""The walk of a value: equal for equal values, different for others, and without side effects."""

import collections
import datetime
import decimal
import functools
import gc
import itertools
import random
import re
import sqlite3
import types
import weakref

import pytest

from pinfold.gate.observe.fingerprints import Fingerprint
from pinfold.gate.observe.origins import Origins
from pinfold.gate.observe.values import Walker
from pinfold.gate.territory import Territory


@pytest.fixture
def walker(tmp_path):
    return Walker(Origins(Territory({str(tmp_path): ""})), str(tmp_path), b"key")


def digest(walker, thing):
    with walker.walking():
        return walker.digest(walker.look(thing))


def ring(value):
    first = [value]
    first.append({"next": first})
    return first


def cached(value):
    function = functools.lru_cache(4)({"key": value}.get)
    function("key")
    return function


def database(value):
    connection = sqlite3.connect(":memory:")
    connection.executescript(f"create table t (n); insert into t values ({value})")
    return connection


MAKERS = [
    lambda n: {"a": [n], "b": {n, "x", (n, None)}},
    lambda n: collections.deque([n]),
    lambda n: collections.defaultdict(list, a=[n]),
    lambda n: types.SimpleNamespace(size=n),
    lambda n: functools.partial(max, n),
    lambda n: datetime.date(2020, 1, n),
    lambda n: decimal.Decimal(n),
    lambda n: re.compile("a" * 300, re.I if n == 1 else re.M),
    lambda n: bytearray([n]),
    lambda n: 10**5000 + n,
    lambda n: f"acct_12345678901234{n}",
    itertools.count,
    random.Random,
    ring,
    cached,
    database,
]


@pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore::pytest.PytestWarning")
@pytest.mark.parametrize("make", MAKERS, ids=range(len(MAKERS)))
def test_a_digest_follows_the_value_and_nothing_else(walker, make):
    first, again, other = (digest(walker, [make(n)]) for n in (1, 1, 2))
    assert first == again != other


def test_the_walk_runs_no_code_and_keeps_nothing_alive(walker):
    calls = []

    class Touchy(dict):
        def __getattribute__(self, name):
            calls.append(name)

        __repr__ = __iter__ = __len__ = items = __eq__ = lambda *_: calls.append("method")

    thing = Touchy(a=[1])
    watch = weakref.ref(thing)
    with walker.walking():
        kept = walker.look(thing), Fingerprint(thing, walker)
    del thing
    gc.collect()
    assert (calls, watch(), len(kept)) == ([], None, 2)


@pytest.mark.parametrize("seed", range(20))
def test_a_fingerprint_notices_any_change_beneath(walker, seed):
    rng = random.Random(seed)
    tables = [{}]
    for turn in range(30):
        inner = types.SimpleNamespace(n=turn)
        rng.choice(tables)[f"k{turn}"] = rng.choice([inner, [inner], (inner,)])
        tables.append(vars(inner))
    with walker.walking():
        fingerprint = Fingerprint(tables[0], walker)
    before = digest(walker, tables[0])
    assert fingerprint.matches(tables[0])
    rng.choice(tables[1:])["n"] = -1
    assert not fingerprint.matches(tables[0])
    assert digest(walker, tables[0]) != before


def test_library_code_that_only_copies_a_docstring_does_not_read_it():
    from pinfold.gate.observe.origins import _only_copies

    def copies(wrapper, function):
        wrapper.__doc__ = function.__doc__

    def parses(wrapper, function):
        wrapper.__doc__ = function.__doc__
        return function.__doc__.split()

    assert _only_copies(copies.__code__, "__doc__")
    assert not _only_copies(parses.__code__, "__doc__")
