"""What a scenario saw, and the two things to do with it: pin it, or require that it is safe."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from pinfold.core.errors import Misuse

if TYPE_CHECKING:
    from pinfold.golden import Golden

__tracebackhide__ = True


# Those that nobody has looked at yet. A test that leaves one here has checked nothing.
UNREAD: "set[Observation]" = set()


@dataclass(frozen=True, eq=False)
class Observation:
    """`summary` is the words and `facts` the numbers. `problems` says what is unsafe about it."""

    summary: str
    facts: Mapping[str, Any] = field(default_factory=dict)
    problems: Sequence[str] = ()
    unsupported: str | None = None
    scenario: str = ""

    if not TYPE_CHECKING:

        def __getattribute__(self, name):
            UNREAD.discard(self)
            return object.__getattribute__(self, name)

    @property
    def safe(self) -> bool:
        return self.unsupported is None and not self.problems

    def pin(self, golden: "Golden", name: str | None = None) -> None:
        """Compare with what was seen before, safe or not."""
        # Pinned before the skip: a scenario that stops being expressible is a change.
        pinned = {"summary": self.summary, "safe": self.safe, **self.facts}
        golden.json(name or golden.test_name, pinned)
        if self.unsupported is not None:
            # Only once the test has ended, or an `assert_safe` after this would never run.
            golden.skip_if_passed(f"The adapter cannot express this: {self.unsupported}")

    def assert_safe(self) -> None:
        """What could not be played is not known to be safe, and fails too."""
        if self.unsupported is not None:
            name, _, mode = self.scenario.rpartition("-")
            raise AssertionError(
                f"{self}\nSo nothing shows that it is safe. Extend the adapter, pin the "
                f'observation, or leave the scenario out: without=["{name}"], or '
                f"stream={mode != 'streaming'} for the other mode alone."
            )
        if self.problems:
            raise AssertionError(str(self))

    def __bool__(self) -> bool:
        raise Misuse("An observation is not a verdict: call .assert_safe() or .pin(golden).")

    def __str__(self) -> str:
        lines = [f"{self.scenario}: {self.summary}"]
        lines += [f"  - {problem}".replace("\n", "\n    ") for problem in self.problems]
        numbers = [f"{k}={v}" for k, v in self.facts.items() if not isinstance(v, Mapping)]
        return "\n".join([*lines, f"  ({', '.join(numbers)})"] if numbers else lines)
