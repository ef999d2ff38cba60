"""The gate: killed, and crowded. Each test passes exactly if its module is not broken."""

import json
import sqlite3
import tempfile
import time
from contextlib import closing
from pathlib import Path
from random import Random

from stressing.place import Blow, Broken, Place, Run, require
from stressing.scenario import Scenario

GATE = ("pinfold", "--json", "gate", "-q", "--tb=no")
_IN_PROCESS = """
    import time
    import part{n}

    def test_part():
        time.sleep({pause})  # so that the record is also saved during a run
        assert part{n}.value() > 0
"""
_IN_A_CHILD = """
    import subprocess, sys

    def test_part():
        code = "import part{n}; assert part{n}.value() > 0"
        subprocess.run([sys.executable, "-c", code], check=True)
"""
_TIERS = """
[tool.pinfold.tiers.light]
pytest = "test_0.py test_1.py test_2.py"
[tool.pinfold.tiers.heavy]
pytest = "test_3.py test_4.py test_5.py"
heavy = true
"""


class Shop:
    """A work tree, and what its next gate must and may run."""

    MODULES = 8

    def __init__(self, place: Place, pause: float = 0.1) -> None:
        self.place, self._pause = place, pause
        self.broken: set[int] = set()
        self.may_run = set(range(Shop.MODULES))

    def create(self) -> None:
        self.place.write("pyproject.toml", "[tool.pytest.ini_options]\npythonpath = ['.']\n")
        for n in range(Shop.MODULES):
            self.edit(n, 1)
            test = _IN_PROCESS if n % 4 else _IN_A_CHILD
            self.place.write(f"test_{n}.py", test.format(n=n, pause=self._pause))
        self.place.commit()

    def edit(self, n: int, value: int, first: str = "pass") -> None:
        self.place.write(f"part{n}.py", f"def value():\n    {first}\n    return {value}\n")
        self.may_run.add(n)
        (self.broken.discard if value > 0 else self.broken.add)(n)

    def check_finished(self, run: Run) -> None:
        require(run.code or not self.broken, "false green", f"{self.broken} are broken")
        require(run.code == bool(self.broken), "wrong verdict", run.output[-2000:])
        data = json.loads(run.stdout)["data"]
        failed = _numbers(one["id"] for one in data["failures"])
        require(failed >= self.broken, "false green", f"of {self.broken}, only {failed} failed")
        require(failed == self.broken, "wrong verdict", run.output[-2000:])
        troubles = [note for note in data["notes"] if "store" in note or "record" in note]
        require(not troubles, "damaged file", troubles)
        again = _numbers(data["selected"]) - self.may_run
        require(not again, "lost record", f"{again} ran again: {data['full'] or data['reasons']}")
        self.may_run = set(self.broken)


def _numbers(ids) -> set[int]:
    return {int(one.removeprefix("test_").partition(".")[0]) for one in ids}


def check_store(folder: Path) -> None:
    try:
        with closing(sqlite3.connect(folder / "gate.db", timeout=30)) as store:
            found = store.execute("PRAGMA integrity_check").fetchall()
    except sqlite3.DatabaseError as error:
        raise Broken(f"damaged file: {error}") from None
    require(found == [("ok",)], "damaged file", found)


class Gate(Scenario):
    command = GATE

    def __init__(self, home: Path, chance: Random) -> None:
        super().__init__(home, chance)
        self.shop, self.written = Shop(self.place), self.place.root / ".git/pinfold"
        self.shop.create()
        self._stuck: int | None = None  # a module that hangs
        self._sign = home / "hanging"
        self._may_hang = False

    def change(self) -> None:
        self.version += 1
        chosen = self.chance.sample(range(Shop.MODULES), self.chance.randint(3, Shop.MODULES))
        for n in self.shop.broken.union(chosen):
            self.shop.edit(n, self.version + 1)
        if self.chance.random() < 0.5:
            self.shop.edit(chosen[0], -self.version)
        if self._may_hang and self.chance.random() < 0.35:  # the usual reason for a kill
            self._stuck = chosen[1]
            self._sign.unlink(missing_ok=True)
            hang = f"import time; open({str(self._sign)!r}, 'w').close(); time.sleep(600)"
            self.shop.edit(chosen[1], -1, first=hang)

    def wait_for_the_moment(self, run: Run) -> None:
        if self._stuck is None:
            super().wait_for_the_moment(run)
        deadline = time.monotonic() + self.place.patience
        while self._stuck is not None and not self._sign.exists() and time.monotonic() < deadline:
            time.sleep(0.01)

    def killed(self, blow: Blow) -> bool:
        self._may_hang = True
        try:
            return super().killed(blow)
        finally:
            self._may_hang = False

    def inspect(self, run: Run) -> None:
        shop = self.shop
        require(run.code or not shop.broken, "false green", f"{shop.broken} are broken")
        if run.code == 0 or '"tests_failed"' in run.stdout:
            shop.check_finished(run)
        if self._stuck is not None:
            shop.edit(self._stuck, self.version + 1)
            self._stuck = None
        if self.chance.random() < 0.3:  # what the killed run saw pass may be broken by now
            shop.edit(self.chance.randrange(Shop.MODULES), -self.version)
        shop.check_finished(self.place.run(*self.command))
        check_store(self.written)


class ParallelGate(Gate):
    command = (*GATE, "-n", "2")

    def __init__(self, home: Path, chance: Random) -> None:
        super().__init__(home, chance)
        self.place.env["PYTEST_PLUGINS"] += ",xdist.plugin"


class TieredGate(Gate):
    """Two tiers, and two tests in none."""

    def __init__(self, home: Path, chance: Random) -> None:
        super().__init__(home, chance)
        with open(self.place.root / "pyproject.toml", "a") as settings:
            settings.write(_TIERS)


class WarmGate(Gate):
    command = (*GATE, "--warm")

    def __init__(self, home: Path, chance: Random) -> None:
        super().__init__(home, chance)
        self._sockets = tempfile.TemporaryDirectory(dir="/tmp")  # a socket's path must be short
        self.place.env["PINFOLD_WARM_DIR"] = self._sockets.name

    def check_no_strays(self) -> None:
        listed = json.loads(self.place.run("pinfold", "--json", "warm").stdout)["data"]["parents"]
        self.place.check_no_strays(but=frozenset(one["pid"] for one in listed))

    def close(self) -> None:
        with self._sockets:
            self.place.run("pinfold", "warm", "--stop")
            self.place.check_no_strays()


class Watch(Gate):
    """Saves make it abandon runs. Then it is killed, and a plain gate inspects what is left."""

    def killed(self, blow: Blow) -> bool:
        run = self.place.start("pinfold", "watch", "-q", "--tb=no")
        while run.running and "Starting" not in run.said():
            time.sleep(0.02)
        for last in (False, False, True):
            self._may_hang = last
            self.change()
            time.sleep(self.chance.random() * self.seconds)
        self._may_hang = False
        hit = run.strike(blow)
        run.wait()
        require(hit, "crash", run.output[-2000:])
        self.check_no_strays()
        self.inspect(run)
        return hit


def crowd(home: Path, chance: Random, size: int) -> str:
    """`size` gates at once: on an empty store, after an edit each, and on a damaged store."""
    main = Shop(Place(home), pause=0)
    main.create()
    store = main.place.root / ".git/pinfold"
    shops = [Shop(Place(home, f"tree{at}")) for at in range(size)]
    for at, shop in enumerate(shops):
        branch = ("--detach",) if at % 2 else ("-b", f"branch{at}")
        main.place.git("worktree", "add", "-q", *branch, str(shop.place.root))
        shop.place.patience *= size

    def all_at_once(*, damaged: bool = False) -> None:
        runs = [shop.place.start(*GATE) for shop in shops]
        for shop, run in zip(shops, [run.wait() for run in runs], strict=True):
            if damaged:  # whoever finds the damage says so
                run.stdout = run.stdout.replace("The store was damaged", "").replace(str(store), "")
            shop.may_run.add(1)  # a test that fails in one work tree is owed by all
            shop.check_finished(run)
        main.place.check_no_strays()
        check_store(store)

    try:
        for wave in range(1, 5):
            if damaged := wave == 4:
                (store / "gate.db").write_bytes(chance.randbytes(8192))
            for at, shop in enumerate(shops):
                shop.edit(1, (wave * size + at) * chance.choice((1, -1)))
                shop.edit(chance.randrange(2, Shop.MODULES), wave * size + at)
                shop.may_run.update(range(Shop.MODULES) if damaged else ())
            all_at_once(damaged=damaged)
            if wave > 2:  # by now the store has pruned itself
                all_at_once()
    finally:
        main.place.close()
    return f"{size} gates at once, six times"
