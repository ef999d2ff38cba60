"""Every scope as one bit of a number, so that a set of scopes costs one operation."""

from collections.abc import Iterable, Iterator
from functools import cached_property

from pinfold.gate.model import TOP_LEVEL, Address, Cell, Kind
from pinfold.gate.select.evidence import Record

Bits = int


def in_order(paths: Iterable[str]) -> list[str]:
    """As pytest collects them."""
    return sorted(paths, key=lambda path: path.split("/"))


def positions_in(bits: Bits) -> Iterator[int]:
    digits = f"{bits:b}"[::-1]
    position = digits.find("1")
    while position >= 0:
        yield position
        position = digits.find("1", position + 1)


class Scopes:
    """The tests come first, in their order. Then come each file's collector, two bits for each
    import (all of it, and what it did through calls), the hooks, the set-up and the teardown of
    each session's fixture, and whatever `add` is given."""

    def __init__(self, record: Record) -> None:
        self._record = record
        self.addresses: list[Address] = []
        self._starts: dict[str, int] = {}
        for path in in_order(record.files):
            self._starts[path] = len(self.addresses)
            self.addresses += [(path, test.name) for test in record.files[path].tests]
        self._count = len(self.addresses)
        self.tests: Bits = (1 << self._count) - 1
        self.collectors = self._number(self._starts)
        self.imports = self._number(record.details.modules)
        self.calls = self._number(record.details.modules)
        self.import_at = {number: path for path, number in self.imports.items()}
        self.calls_at = {number: path for path, number in self.calls.items()}
        self._added: dict[Cell, Bits] = {}
        self.hooks = self.add(record.details.hooks)
        self.everything = self.add(record.details.shared)
        self.fixture_at: dict[int, Cell] = {}
        self.fixtures: Bits = 0
        self.running = self.tests  # with the set-ups, which may meet a library as a test does
        self.before_all_tests: Bits = 0
        self.after_all_tests: Bits = 0
        for cell, fixture in record.details.fixtures.items():
            setup = self.add(fixture.setup)
            teardown = self.add(fixture.teardown)
            self.fixture_at[setup.bit_length() - 1] = cell
            self.fixture_at[teardown.bit_length() - 1] = cell
            self.fixtures |= setup | teardown
            self.running |= setup
            if fixture.is_first:
                self.before_all_tests |= setup
                self.after_all_tests |= teardown
        self.statements: Bits = 0  # scopes that may ask an object for any name
        self._known: dict[Cell, Bits] = {}
        self._rows: dict[str, str] = {}

    def _number(self, names: Iterable[str]) -> dict[str, int]:
        numbers = {name: self._count + offset for offset, name in enumerate(names)}
        self._count += len(numbers)
        return numbers

    def add(self, cells: Iterable[Cell]) -> Bits:
        """One more scope, before any is asked for."""
        bit = 1 << self._count
        self._count += 1
        for cell in cells:
            self._added[cell] = self._added.get(cell, 0) | bit
        return bit

    @property
    def all(self) -> Bits:
        return (1 << self._count) - 1

    def of_file(self, path: str) -> Bits:
        if path not in self._starts:
            return 0
        return ((1 << len(self._record.files[path].tests)) - 1) << self._starts[path]

    @cached_property
    def _positions(self) -> dict[Address, int]:
        return {address: position for position, address in enumerate(self.addresses)}

    def position(self, address: Address) -> int:
        """A test that is gone comes before the others of its file, or before all."""
        return self._positions.get(address, self._starts.get(address[0], 0) - 1)

    def of_tests(self, addresses: Iterable[Address]) -> Bits:
        known = self._positions
        return sum(1 << known[address] for address in set(addresses) if address in known)

    def after(self, position: int) -> Bits:
        return self.tests >> (position + 1) << (position + 1)

    def tests_in(self, bits: Bits) -> list[Address]:
        return [self.addresses[position] for position in positions_in(bits & self.tests)]

    @cached_property
    def _in_files(self) -> dict[Cell, list[tuple[str, int]]]:
        index: dict[Cell, list[tuple[str, int]]] = {}
        for path, record in self._record.files.items():
            for column, cell in enumerate(record.cells):
                index.setdefault(cell, []).append((path, column))
        return index

    @cached_property
    def _in_imports(self) -> dict[Cell, list[str]]:
        index: dict[Cell, list[str]] = {}
        for path, module in self._record.details.modules.items():
            for cell in module.footprint:
                index.setdefault(cell, []).append(path)
        return index

    def cells_of_kind(self, kind: Kind) -> list[Cell]:
        """Those that tests have in their footprints."""
        return [cell for cell in self._in_files if cell.startswith(kind)]

    def using(self, cell: Cell) -> Bits:
        """The scopes that have `cell` in their footprint."""
        if cell not in self._known:
            bits = self._added.get(cell, 0)
            for path, column in self._in_files.get(cell, ()):
                bits |= self._column(path, column)
            for path in self._in_imports.get(cell, ()):
                bits |= 1 << self.imports[path]
                if cell != Kind.RAN.of(path, TOP_LEVEL):
                    bits |= 1 << self.calls[path]
            self._known[cell] = bits
        return self._known[cell]

    def _column(self, path: str, column: int) -> Bits:
        """The file's footprints are written as rows of digits, so that a slice gives a column."""
        record = self._record.files[path]
        width = len(record.cells)
        if path not in self._rows:
            rows = [record.bits(), *map(record.bits, reversed(record.tests))]
            self._rows[path] = "".join(f"{row:0{width}b}" for row in rows)
        digits = self._rows[path][width - 1 - column :: width]
        bits = int(digits[1:] or "0", 2) << self._starts[path]
        return bits | 1 << self.collectors[path] if digits[0] == "1" else bits
