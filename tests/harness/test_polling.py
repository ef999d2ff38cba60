import asyncio
import functools
import itertools
from unittest import mock

import pytest

from pinfold.harness import eventually, eventually_async


def test_returns_the_first_true_value():
    answers = iter([None, 0, [], "done"])
    assert eventually(lambda: next(answers)) == "done"


def test_a_function_that_only_asserts_passes_once_it_stops_raising():
    count = itertools.count()

    def check(least):
        with pytest.raises(ZeroDivisionError):
            1 / (next(count) < least)

    eventually(functools.partial(check, 3))
    assert next(count) == 4
    called = mock.Mock()
    called()
    eventually(called.assert_called_once)


def found_or_none(jobs=()):
    for job in jobs:
        return job
    return None


@pytest.mark.parametrize("check", [lambda: {}.get(7), found_or_none, lambda x=None: x and None])
def test_none_from_a_lookup_is_not_a_pass(check):
    with pytest.raises(AssertionError, match="returned None"):
        eventually(check, timeout=0.01)


def test_shows_the_last_failure():
    tries = []

    def check():
        tries.append(1)
        raise KeyError(f"try {len(tries)}")

    with pytest.raises(AssertionError) as failure:
        eventually(check, timeout=0.02)
    assert f"KeyError: 'try {len(tries)}'" in str(failure.value)
    assert isinstance(failure.value.__cause__, KeyError)


@pytest.mark.parametrize(
    "check", [True, lambda: "".isdigit, lambda: asyncio.sleep(0), lambda: (x for x in [])]
)
def test_what_would_always_be_true_is_refused(check):
    with pytest.raises(TypeError):
        eventually(check)


def test_async_lets_other_tasks_run():
    async def main():
        task = asyncio.create_task(asyncio.sleep(0.01))

        async def check():
            assert task.done()

        await eventually_async(check)
        with pytest.raises(AssertionError, match="returned False"):
            await eventually_async(lambda: asyncio.sleep(0, False), timeout=0.01)

    asyncio.run(main())
