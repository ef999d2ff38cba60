"""Find, with Hypothesis, the shortest sequence of calls that tells a fake from the real one."""

from collections.abc import Callable, Collection, Coroutine, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations
from typing import Any, TypedDict, Unpack

from pinfold.core.errors import Invalid, Misuse, PinfoldError, missing_extra, suggest
from pinfold.harness.operations import Difference, Earlier, Operation
from pinfold.harness.replay import Call, Replay

__tracebackhide__ = True

Story = list[str] | None
Drive = Callable[[Coroutine[Any, Any, Story]], Story]


class Options(TypedDict, total=False):
    differences: Sequence[Difference]
    normalize: Callable[[Any], Any]  # applied to each result before it is compared
    messages: bool  # whether exceptions must match in more than their type
    always_raise: Collection[str]  # operations that need never return
    sequences: int
    steps: int
    seed: int


class _Differs(Exception):
    pass


def assert_equivalent(
    fake: Callable[..., Any],
    real: Callable[..., Any],
    operations: Sequence[Operation],
    **options: Unpack[Options],
) -> None:
    """Generated sequences of `operations` give the same results and exceptions on both.

    `fake` and `real` make a fresh implementation for each sequence. One that takes an argument is
    given an empty folder, and one that yields cleans up afterwards.
    """
    _search(fake, real, operations, options, None)


async def assert_equivalent_async(
    fake: Callable[..., Any],
    real: Callable[..., Any],
    operations: Sequence[Operation],
    **options: Unpack[Options],
) -> None:
    """`assert_equivalent` for async implementations, which run on the caller's asyncio loop."""
    import asyncio

    loop = asyncio.get_running_loop()

    def on_loop(playing: Coroutine[Any, Any, Story]) -> Story:
        return asyncio.run_coroutine_threadsafe(playing, loop).result()

    await asyncio.to_thread(_search, fake, real, operations, options, on_loop)


def _without_loop(playing: Coroutine[Any, Any, Story]) -> Story:
    try:
        playing.send(None)
    except StopIteration as done:
        return done.value  # type: ignore[no-any-return]
    raise PinfoldError("A sync sequence was suspended.")


def _search(
    fake: Callable[..., Any],
    real: Callable[..., Any],
    operations: Sequence[Operation],
    options: Options,
    on_loop: Drive | None,
) -> None:
    _check_arguments(fake, real, operations, options)
    differences = options.get("differences", ())
    normalize = options.get("normalize", lambda value: value)
    replay = Replay(
        fake, real, differences, normalize, options.get("messages", True), bool(on_loop)
    )
    drive = on_loop or _without_loop
    if story := _shortest(lambda calls: drive(replay.play(calls)), operations, options):
        lines = [f"  {number}. {line}" for number, line in enumerate(story, 1)]
        advice = "If that is meant, declare it: differences=[Difference(…, reason=…)]."
        raise AssertionError("\n".join(["The fake differs from the real one:", *lines, advice]))
    if unproven := list(_unproven(replay, operations, options)):
        raise AssertionError("\n".join(unproven))


def _shortest(
    play: Callable[[list[Call]], Story], operations: Sequence[Operation], options: Options
) -> Story:
    try:
        import hypothesis
    except ImportError:
        raise missing_extra("assert_equivalent", "hypothesis", "contracts") from None
    shortest = _ShortestDifference(play)

    @hypothesis.seed(options.get("seed", 0))
    @hypothesis.settings(
        max_examples=options.get("sequences", 100),
        phases=[hypothesis.Phase.generate, hypothesis.Phase.shrink],
        suppress_health_check=list(hypothesis.HealthCheck),
        verbosity=hypothesis.Verbosity.quiet,
        report_multiple_bugs=False,
        database=None,
        deadline=None,
    )
    @hypothesis.given(_sequences(operations, options.get("steps", 30)))
    def search(calls: list[Call]) -> None:
        if shortest.try_calls(calls):
            raise _Differs

    try:
        search()
    except (_Differs, hypothesis.errors.Flaky):
        if not shortest.story:
            raise
    shortest.drop_needless_calls()
    return shortest.story


@dataclass
class _ShortestDifference:
    """The calls with the shortest story so far on which the two implementations differ."""

    play: Callable[[list[Call]], Story]
    story: Story = None
    calls: list[Call] = field(default_factory=list)

    def try_calls(self, calls: list[Call]) -> bool:
        """Whether the two differ on these calls."""
        story = self.play(calls)
        if story and (not self.story or len(story) <= len(self.story)):
            self.story = story
            self.calls = calls
        return bool(story)

    def drop_needless_calls(self) -> None:
        """Hypothesis can miss calls that go only as a pair, such as an add and its remove."""
        while calls := self.calls:
            places = range(len(calls))
            for dropped in (*combinations(places, 1), *combinations(places, 2)):
                if self.try_calls([call for at, call in enumerate(calls) if at not in dropped]):
                    break
            if len(self.calls) == len(calls):
                return


def _sequences(operations: Sequence[Operation], steps: int) -> Any:
    from hypothesis import strategies as st

    def values(argument: Any) -> st.SearchStrategy[Any]:
        if isinstance(argument, Earlier):
            return st.integers(0, 7).map(lambda back: replace(argument, back=back))
        return argument if isinstance(argument, st.SearchStrategy) else st.just(argument)

    def calls_of(operation: Operation) -> st.SearchStrategy[Call]:
        def call(drawn: tuple[Any, ...]) -> Call:
            count = len(operation.args)
            return operation, drawn[:count], dict(zip(operation.kwargs, drawn[count:], strict=True))

        arguments = [*operation.args, *operation.kwargs.values()]
        return st.tuples(*map(values, arguments)).map(call) if arguments else st.just(call(()))

    # A free list has five items on average, too few to build up state. Here calls shrink to None.
    slot = st.one_of(st.none(), *map(calls_of, operations))
    slots = st.lists(slot, min_size=steps * 2 // 3, max_size=steps)
    return slots.map(lambda calls: [call for call in calls if call])


def _unproven(replay: Replay, operations: Sequence[Operation], options: Options) -> Iterator[str]:
    excused = {difference.operation for difference in replay.seen}
    for name in dict.fromkeys(operation.name for operation in operations):
        if replay.returned[name] or name in excused:
            continue
        if name not in replay.last_error:
            yield f"`{name}` was never called. Allow more `sequences` or `steps`."
        elif name not in options.get("always_raise", ()):
            yield (
                f"`{name}` never returned: both always {replay.last_error[name]}. Give it "
                "arguments that can work (see `result_of`), or name it in `always_raise`."
            )
    for difference in replay.differences:
        if difference not in replay.seen:
            yield (
                f"The declared difference in `{difference.operation}` ({difference.reason}) never "
                "showed. Remove it, or add operations that reach it."
            )


def _check_arguments(
    fake: object, real: object, operations: Sequence[Operation], options: Options
) -> None:
    for unknown in options.keys() - Options.__optional_keys__:
        raise Misuse(f"Unknown option `{unknown}`. {suggest(unknown, Options.__optional_keys__)}")
    if fake is real or not callable(fake) or not callable(real):
        raise Misuse("Pass two classes or functions, each of which makes a fresh instance.")
    if not operations or not all(isinstance(operation, Operation) for operation in operations):
        raise Misuse('Pass a list of operations, as in [Operation("add", st.text())].')
    _check_operation_names(operations, options)


def _check_operation_names(operations: Sequence[Operation], options: Options) -> None:
    names = {operation.name for operation in operations}
    arguments = [
        argument
        for operation in operations
        for argument in (*operation.args, *operation.kwargs.values())
    ]
    mentioned = {difference.operation for difference in options.get("differences", ())}
    mentioned |= {argument.operation for argument in arguments if isinstance(argument, Earlier)}
    for unknown in mentioned - names:
        raise Invalid(f"There is no operation `{unknown}`. {suggest(unknown, names)}")
