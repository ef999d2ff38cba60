"""How each tool records, meets a change, and is put back to its record."""

import json
import shutil
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from gate_projects import Checkout

from pinfold.gate.audit import Change, applied
from pinfold.gate.audit.runs import Run, end_leftovers


@dataclass(frozen=True)
class Recipe:
    checkout: str
    record: str
    select: str
    package: str = ""


RECIPES = {
    "full": Recipe("pytest", "pytest", "pytest"),
    "floor": Recipe("pytest", "pytest -p gate_floor", "pytest -p gate_floor"),
    "pinfold": Recipe("pinfold", "pinfold gate --all", "pinfold gate"),
    "warm": Recipe("pinfold", "pinfold gate --all", "pinfold gate --warm"),
    "testmon": Recipe(
        "testmon",
        "pytest --testmon --testmon-forceselect",
        "pytest --testmon --testmon-forceselect",
        "pytest-testmon==2.2.0",
    ),
    "difftest": Recipe(
        "difftest", "pytest --diff-baseline", "pytest --diff", "pytest-difftest==0.3.0"
    ),
}
PEERS = ("testmon", "difftest")
_IN_TREE = (".testmondata", ".testmondata-wal", ".testmondata-shm", ".pytest_cache")


class Tool:
    def __init__(self, name: str, checkout: Checkout) -> None:
        self.name, self.checkout, self.recipe = name, checkout, RECIPES[name]
        self._saved = checkout.home / f"saved-{name}"
        self._store = checkout.home / f"store-{name}"
        self._state = [self._store, *(checkout.tree / one for one in _IN_TREE)]
        # Formatting hundreds of tracebacks would drown the differences between the tools.
        self._arguments = ["-q", "--tb=no", *checkout.arguments()]
        self._env = {"PINFOLD_STORE": str(self._store)}

    def warm_bytecode(self) -> None:
        self.checkout.run(["pytest", "--collect-only", *self._arguments])

    def record(self) -> Run:
        """From nothing."""
        self.stop()
        for path in self._state:
            _remove(path)
        return self._run(self.recipe.record, None)

    def select(self, timeout: float | None = None) -> Run:
        return self._run(self.recipe.select, timeout)

    def save(self) -> None:
        _remove(self._saved)
        self._saved.mkdir()
        for path in self._state:
            _copy(path, self._saved / path.name)

    def restore(self) -> None:
        for path in self._state:
            _remove(path)
            _copy(self._saved / path.name, path)

    def meet(self, change: Change, timeout: float) -> Run:
        """Every tool pays for updating its record, and the update is then thrown away."""
        self.restore()
        with applied(self.checkout.tree, change.files):
            run = self.select(timeout)
        self.checkout.clean()
        return run

    def stop(self) -> None:
        end_leftovers(self._store)

    def _run(self, command: str, timeout: float | None) -> Run:
        report = self.checkout.home / "report.xml"
        report.unlink(missing_ok=True)
        words = [*command.split(), f"--junitxml={report}", *self._arguments]
        return Run.read(self.checkout.run(words, self._env, timeout), report)


class Floor(Tool):
    def __init__(self, name: str, checkout: Checkout) -> None:
        super().__init__(name, checkout)
        self._map, self._list = checkout.home / "entered.json", checkout.home / "floor.json"
        shutil.copy(
            Path(__file__).with_name("gate_floor.py"),
            next(checkout.home.glob("env/lib/*/site-packages")),
        )

    def record(self) -> Run:
        self._env = {"FLOOR_RECORD": str(self._map)}
        return super().record()

    def meet(self, change: Change, timeout: float) -> Run:
        indexes = self._entered["functions"].get(f"{change.path}:{change.function}", [])
        self._list.write_text(json.dumps([self._entered["tests"][index] for index in indexes]))
        self._env = {"FLOOR_TESTS": str(self._list)}
        return super().meet(change, timeout)

    @cached_property
    def _entered(self) -> dict:
        return json.loads(self._map.read_text())


def _remove(path: Path) -> None:
    """Sockets stay, and their folders: a warm server may be listening."""
    if path.is_file():
        path.unlink()
    elif path.is_dir():
        for inner in list(path.iterdir()):
            _remove(inner)
        if not any(path.iterdir()):
            path.rmdir()


def _copy(source: Path, target: Path) -> None:
    if source.is_file():
        shutil.copy2(source, target)
    elif source.is_dir():
        target.mkdir(exist_ok=True)
        for inner in source.iterdir():
            _copy(inner, target / inner.name)
