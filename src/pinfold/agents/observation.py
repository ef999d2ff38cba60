"""What a scenario saw, and the two things to do with it: pin it, or require that it is safe."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import pytest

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
        self._skip_if_unsupported()

    def assert_safe(self) -> None:
        self._skip_if_unsupported()
        if self.problems:
            raise AssertionError(str(self))

    def _skip_if_unsupported(self) -> None:
        if self.unsupported is not None:
            pytest.skip(f"The adapter cannot express this: {self.unsupported}")

    def __bool__(self) -> bool:
        raise TypeError("An observation is not a verdict: call .assert_safe() or .pin(golden).")

    def __str__(self) -> str:
        lines = [f"{self.scenario}: {self.summary}"]
        lines += [f"  - {problem}".replace("\n", "\n    ") for problem in self.problems]
        numbers = [f"{k}={v}" for k, v in self.facts.items() if not isinstance(v, Mapping)]
        return "\n".join([*lines, f"  ({', '.join(numbers)})"] if numbers else lines)
