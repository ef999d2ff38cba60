from typing import Protocol

import pytest

from pinfold.harness import assert_same_interface, each_implementation


class Real:
    size: int

    def __init__(self, url): ...
    def __len__(self): ...
    def _private(self): ...
    def get(self, key: str, *, default: int | None = None, fresh=False) -> "Real": ...
    async def flush(self): ...
    @classmethod
    def open(cls, url): ...


class Fake:
    def __len__(self): ...
    def get(self, key: "str", *, fresh=False, default: "int | None" = None) -> "Fake": ...
    async def flush(self): ...
    @staticmethod
    def open(url): ...
    @property
    def size(self): ...


def test_classes_and_instances_that_agree():
    assert_same_interface(Fake, Real)
    assert_same_interface(Fake(), Real("url"))


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("def get(self, name, *, default=None, fresh=False): ...", "`get` differs in its param"),
        ("def get(self, key, default=None, fresh=False): ...", "`get` differs in its param"),
        ("def get(self, *args, **kwargs): ...", r"Changed.get\(\*args, \*\*kwargs\)  \(<string>:1"),
        ("def get(self, key, *, default=None, fresh=0): ...", "the default of `fresh`"),
        ("def get(self, key='', *, default=None, fresh=False): ...", "the default of `key`"),
        ("def get(self, key: int, *, default=None, fresh=False): ...", "the type of `key`"),
        ("def get(self, key, *, default=None, fresh=False) -> str: ...", "its return type"),
        ("def flush(self): ...", "`flush` is a method in Changed, but an async method in Real"),
        ("def size(self): ...", "`size` is a method in Changed, but an attribute in Real"),
        ("def seed(self): ...", "`seed` is missing from Real"),
        ("def __iter__(self): ...", "`__iter__` is missing from Real"),
    ],
)
def test_each_disagreement_fails_until_it_is_declared(source, message):
    exec(source, {}, members := {})
    changed = type("Changed", (Fake,), members)
    meant = dict.fromkeys(members, "on purpose")
    with pytest.raises(AssertionError, match=message):
        assert_same_interface(changed, Real, differences={})
    with pytest.raises(AssertionError, match="does not differ"):
        assert_same_interface(Fake, Real, differences=meant)
    assert_same_interface(changed, Real, differences=meant)


def test_with_an_interface_only_its_members_count():
    class Store(Protocol):
        def put(self, key):
            """Keep it."""

    class Disk:
        def put(self, key): ...
        def vacuum(self): ...

    class Memory:
        def put(self, key): ...

    class Forgot(Store): ...

    assert_same_interface(Memory, Disk, interface=Store)
    with pytest.raises(AssertionError, match="`put` is not implemented by Forgot"):
        assert_same_interface(Forgot, Disk, interface=Store)
    with pytest.raises(AssertionError, match="`put` is missing from Fake"):
        assert_same_interface(Fake, Real, interface=Store)


def test_nothing_to_compare_fails():
    with pytest.raises(AssertionError, match="no public members"):
        assert_same_interface(type("A", (), {}), type("B", (), {}))
    with pytest.raises(ValueError, match="at least two"):
        each_implementation(memory=Fake)


def test_one_suite_runs_against_each_implementation(lean_pytester):
    lean_pytester.makepyfile("""
        import pytest
        from pinfold.harness import each_implementation

        @pytest.fixture
        def broken():
            return {"left": "over"}

        def on_disk(tmp_path):
            yield {}
            print("cleaned", tmp_path.is_dir())

        store = each_implementation(memory=dict, disk=on_disk, other="broken")

        def test_starts_empty(store):
            assert not store
    """)
    result = lean_pytester.runpytest("-s")
    result.assert_outcomes(passed=2, failed=1)
    result.stdout.fnmatch_lines(["*cleaned True", "FAILED *test_starts_empty[[]other]*"])


def test_async_fixtures_are_implementations_too(lean_pytester):
    lean_pytester.makepyfile("""
        import asyncio, pytest
        from pinfold.harness import each_implementation

        @pytest.fixture
        async def connected():
            yield {"loop": asyncio.get_running_loop()}

        store = each_implementation(memory=dict, real="connected")

        async def test_same_loop(store):
            assert store in ({}, {"loop": asyncio.get_running_loop()})
    """)
    options = ["-p", "pytest_asyncio.plugin", "--asyncio-mode=auto"]
    options += ["-o", "asyncio_default_fixture_loop_scope=function"]
    lean_pytester.runpytest(*options).assert_outcomes(passed=2)
