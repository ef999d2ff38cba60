"""Readers for the places where an application counts, and what each should show."""

import math
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from decimal import Decimal
from typing import Any

from pinfold.core.errors import BadInput, suggest
from pinfold.model import Usage

Number = int | float | Decimal
# What a turn added to a meter. None is absent, which is never equal to zero.
Entry = dict[str, Number | None]
Reading = list[Entry]

FIELDS = ("input", "output", "cache_read", "cache_write")


class Meter(ABC):
    """One place where the application counts. It is read before and after the turn."""

    def __init__(self, name: str, read: Callable[[], Any], fields: Sequence[str]) -> None:
        if not callable(read):
            raise BadInput(f"Meter `{name}` needs a function that reads it, not {read!r}.")
        self.name = name
        self.fields = tuple(fields)
        self._read = read

    @abstractmethod
    def read(self) -> Reading: ...

    @abstractmethod
    def added(self, before: Reading, after: Reading) -> Reading: ...

    @abstractmethod
    def shows(self, rows: Sequence[Entry]) -> Reading:
        """What would have been added, had the application counted these rows."""

    def _number(self, value: object) -> Number | None:
        if value is None or (isinstance(value, Number) and not isinstance(value, bool)):
            return value
        raise BadInput(f"Meter `{self.name}` must read numbers, or None if absent: got {value!r}.")


class _Tokens(Meter):
    def __init__(
        self, name: str, read: Callable[[], Any], *, fields: Sequence[str] = FIELDS
    ) -> None:
        if isinstance(fields, str) or not fields:
            raise BadInput(f"Meter `{name}`: `fields` is a list of some of {FIELDS}.")
        for field in set(fields) - set(FIELDS):
            raise BadInput(f"Meter `{name}`: unknown field `{field}`. {suggest(field, FIELDS)}")
        super().__init__(name, read, fields)

    def _entry(self, counts: Any) -> Entry:
        if isinstance(counts, Mapping):
            return {field: self._number(counts.get(field)) for field in self.fields}
        if any(hasattr(counts, field) for field in self.fields):
            return {field: self._number(getattr(counts, field, None)) for field in self.fields}
        raise BadInput(f"Meter `{self.name}` must read {self.fields} by name: got {counts!r}.")


class Rows(_Tokens):
    """Usage rows, one for each turn. `read` gives them all, as mappings or objects."""

    def read(self) -> Reading:
        rows = self._read()
        if isinstance(rows, Mapping) or not isinstance(rows, Iterable):
            raise BadInput(f"Meter `{self.name}` must read a list of rows: got {rows!r}.")
        return [self._entry(row) for row in rows]

    def added(self, before: Reading, after: Reading) -> Reading:
        # In any order, and a row that was overwritten does not count as a new one.
        old = Counter(tuple(row.values()) for row in before)
        new = Counter(tuple(row.values()) for row in after)
        if old - new:
            raise AssertionError(f"Meter `{self.name}`: the turn changed or removed earlier rows.")
        return [dict(zip(self.fields, row, strict=True)) for row in (new - old).elements()]

    def shows(self, rows: Sequence[Entry]) -> Reading:
        return [{field: row[field] for field in self.fields} for row in rows]


class Totals(_Tokens):
    """Running totals of tokens, such as metrics. `read` gives one mapping or object, or None."""

    def read(self) -> Reading:
        totals = self._read()
        return [self._entry({} if totals is None else totals)]

    def added(self, before: Reading, after: Reading) -> Reading:
        return [{field: _minus(after[0][field], before[0][field]) for field in self.fields}]

    def shows(self, rows: Sequence[Entry]) -> Reading:
        return [{field: sum(row[field] or 0 for row in rows) for field in self.fields}]


class Spent(Meter):
    """One number that rises by `charge(usage)` a turn, such as the spend against a budget."""

    def __init__(
        self,
        name: str,
        read: Callable[[], Number | None],
        *,
        charge: Callable[[Usage], Number] = lambda usage: usage.total,
    ) -> None:
        super().__init__(name, read, ["charged"])
        self._charge = charge

    def read(self) -> Reading:
        return [{"charged": self._number(self._read())}]

    def added(self, before: Reading, after: Reading) -> Reading:
        return [{"charged": _minus(after[0]["charged"], before[0]["charged"])}]

    def shows(self, rows: Sequence[Entry]) -> Reading:
        charges: list[Any] = []
        for row in rows:
            counts = {field: int(row[field] or 0) for field in FIELDS}
            if counts["cache_read"] + counts["cache_write"] > counts["input"]:
                return []  # no Usage has such numbers, so they have no price
            charges.append(self._charge(Usage(**counts)))
        return [{"charged": sum(charges)}]


class Remaining(Spent):
    """One number that falls by `charge(usage)` a turn, such as what is left of a free tier."""

    def added(self, before: Reading, after: Reading) -> Reading:
        if before[0]["charged"] is None:
            raise BadInput(f"Meter `{self.name}` is absent before the turn: give the full quota.")
        fall = _minus(after[0]["charged"], before[0]["charged"])
        return [{"charged": None if fall is None else -fall}]


def _minus(after: Any, before: Any) -> Number | None:
    if after is None:
        return None
    change: Number = after - (before or 0)
    # Floats carry noise from the running total, which must not reach a golden.
    return round(change, 12) + 0.0 if isinstance(change, float) else change


def same(first: Reading, second: Reading) -> bool:
    def equal(left: Number | None, other: Number | None) -> bool:
        if left is None or other is None or float not in (type(left), type(other)):
            return left == other
        return math.isclose(left, other, rel_tol=1e-7, abs_tol=1e-12)

    def ordered(reading: Reading) -> list[Entry]:
        return sorted(reading, key=lambda entry: [value or 0 for value in entry.values()])

    return len(first) == len(second) and all(
        equal(entry[field], other[field])
        for entry, other in zip(ordered(first), ordered(second), strict=True)
        for field in entry
    )
