"""Apply one sequence of calls to a fresh fake and a fresh real implementation.

Written once, as coroutines. For sync implementations they never suspend, and run with no loop.
"""

import inspect
import tempfile
from collections import Counter, defaultdict
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from copy import deepcopy
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any

from pinfold.core.errors import Misuse, suggest
from pinfold.harness.implementations import required
from pinfold.harness.operations import Difference, Earlier, Operation, Outcome, Step, same
from pinfold.harness.sandbox import clip

Call = tuple[Operation, tuple[Any, ...], dict[str, Any]]
_FAKE = 0  # places in each pair of implementations, arguments or results
_REAL = 1
_MAX_ITEMS = 10_000  # read from an iterator, which may be endless


@dataclass
class Replay:
    fake: Callable[..., Any]
    real: Callable[..., Any]
    differences: Sequence[Difference]
    normalize: Callable[[Any], Any]
    messages: bool
    has_loop: bool
    returned: Counter[str] = field(default_factory=Counter)
    last_error: dict[str, Outcome] = field(default_factory=dict)
    seen: set[Difference] = field(default_factory=set)

    async def play(self, calls: Sequence[Call]) -> list[str] | None:
        """The story of the calls up to the first that differs, or None if all agree."""
        story: list[str] = []
        results: defaultdict[str, list[tuple[Any, Any]]] = defaultdict(list)
        async with AsyncExitStack() as stack:
            both = [await self._make(make, stack) for make in (self.fake, self.real)]
            if both[_FAKE] is both[_REAL]:
                raise Misuse("`fake` and `real` gave the same object.")
            for operation, args, kwargs in calls:
                wanted = _earlier_results(args, kwargs)
                if not all(results[earlier.operation] for earlier in wanted):
                    continue
                shown, *given = (
                    _arguments(args, kwargs, results, side) for side in (_REAL, _FAKE, _REAL)
                )
                # Results that are passed back in are each side's own, and may well differ.
                comparable = not wanted and same(given[_FAKE], given[_REAL])
                fake = await self._call(both[_FAKE], operation, *given[_FAKE])
                real = await self._call(both[_REAL], operation, *given[_REAL])
                step = Step(operation.name, *shown, fake, real)
                same_arguments = not comparable or same(given[_FAKE], given[_REAL])
                if same_arguments and self._agree(step, both):
                    if real.error is None:
                        self.returned[step.name] += 1
                        results[step.name].append((fake.value, real.value))
                    else:
                        self.last_error[step.name] = real
                    story.append(f"{step}  # both {clip(str(real), 200)}")
                elif meant := self._excuse(step):
                    story.append(f"{step}  # differs as declared: {meant.reason}")
                    if meant.diverges:
                        return None
                else:
                    return [*story, _disagreement(step, None if same_arguments else given)]
        return None

    def _agree(self, step: Step, both: list[Any]) -> bool:
        fake, real = step.fake, step.real
        if fake.error is not None or real.error is not None:
            alike = type(fake.error) is type(real.error)
            alike = alike and (not self.messages or same(fake.error, real.error))
            if not alike or fake.value is real.value is None:
                return alike
        if fake.value is both[_FAKE] and real.value is both[_REAL]:
            return True
        return same(self.normalize(fake.value), self.normalize(real.value))

    def _excuse(self, step: Step) -> Difference | None:
        meant = [
            difference
            for difference in self.differences
            if difference.operation == step.name and difference.when(step)
        ]
        self.seen.update(meant)
        return meant[0] if meant else None

    async def _make(self, make: Callable[..., Any], stack: AsyncExitStack) -> Any:
        folders = [
            Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="pinfold-"))).resolve()
            for _ in required(make)[:1]
        ]
        plain = inspect.unwrap(make)
        if inspect.isgeneratorfunction(plain):
            return stack.enter_context(contextmanager(plain)(*folders))
        if inspect.isasyncgenfunction(plain):
            self._need_loop(plain)
            return await stack.enter_async_context(asynccontextmanager(plain)(*folders))
        return await self._awaited(make(*folders))

    async def _call(
        self, target: Any, operation: Operation, args: Sequence[Any], kwargs: dict[str, Any]
    ) -> Outcome:
        method = operation.method
        if isinstance(method, str) and method not in dir(target) and not hasattr(target, method):
            known = (name for name in dir(target) if not name.startswith("_"))
            raise Misuse(f"{type(target).__name__} has no `{method}`. {suggest(method, known)}")
        items: list[Any] | None = None
        try:
            if not isinstance(method, str):
                value = method(target, *args, **kwargs)
            elif callable(value := getattr(target, method)) or args or kwargs:
                value = value(*args, **kwargs)
            value = await self._awaited(value)
            if value is not target and isinstance(value, Iterator | AsyncIterator):
                await self._read(value, items := [])
                value = items
            return Outcome(value)
        except Misuse:  # a mistake in the test must not pass for an error that both sides raised
            raise
        except Exception as error:
            return Outcome(items, error)

    async def _read(self, source: Iterator[Any] | AsyncIterator[Any], items: list[Any]) -> None:
        if isinstance(source, Iterator):
            items.extend(islice(source, _MAX_ITEMS))
            return
        self._need_loop(source)
        async for item in source:
            items.append(item)
            if len(items) == _MAX_ITEMS:
                return

    async def _awaited(self, value: Any) -> Any:
        if not inspect.isawaitable(value):
            return value
        self._need_loop(value)
        return await value

    def _need_loop(self, what: Any) -> None:
        if not self.has_loop:
            getattr(what, "close", lambda: None)()
            raise Misuse(f"{what!r} is async: use `await assert_equivalent_async(…)`.")


def _earlier_results(args: tuple[Any, ...], kwargs: dict[str, Any]) -> list[Earlier]:
    return [argument for argument in (*args, *kwargs.values()) if isinstance(argument, Earlier)]


def _disagreement(step: Step, changed_arguments: Sequence[object] | None) -> str:
    """`changed_arguments` are each side's after the call, if the two left them unlike."""
    sides = [f"fake {clip(str(step.fake), 2000)}", f"real {clip(str(step.real), 2000)}"]
    if changed_arguments:
        sides = [
            f"{side}, and left its arguments as {left}"
            for side, left in zip(sides, changed_arguments, strict=True)
        ]
    return "\n      ".join([str(step), *sides])


def _arguments(
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
    results: dict[str, list[tuple[Any, Any]]],
    side: int,
) -> tuple[tuple[Any, ...], dict[str, Any]]:
    def fill(argument: Any) -> Any:
        if not isinstance(argument, Earlier):
            return deepcopy(argument)  # or one side's changes would reach the other
        earlier = results[argument.operation]
        result = earlier[-1 - argument.back % len(earlier)][side]
        return argument.pick(result) if argument.pick else result

    return tuple(map(fill, args)), {name: fill(value) for name, value in kwargs.items()}
