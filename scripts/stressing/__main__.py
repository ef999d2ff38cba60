"""Kill pinfold at seeded random moments, and run many gates at once.

After each kill there must be no damaged file, lost record of a finished run, stray process or false
green. The other parts gate with damaged stores, fuzz the parsers, try each stated limit from both
sides, and try each part at ten times its size. The seed fixes the inputs, the edits,
the signals and the moments as shares of a run, but not the machine's pace.
"""

import argparse
import signal
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from random import Random

from stressing.damage import damage
from stressing.fuzz import Parser, fuzz
from stressing.gates import Gate, ParallelGate, TieredGate, WarmGate, Watch, crowd
from stressing.growth import GROWING, check_growth
from stressing.limits import LIMITS, check_limit
from stressing.parsers import PARSERS, check_library
from stressing.place import SIGNALS, Blow, Broken
from stressing.scenario import Scenario
from stressing.writers import Cassettes, Eval, Goldens

Check = Callable[[Path, Random], str]

PARTS = ("kills", "crowd", "damage", "fuzz", "limits", "growth")
KINDS = {
    "gate": Gate,
    "golden": Goldens,
    "cassette": Cassettes,
    "eval": Eval,
    "warm": WarmGate,
    "watch": Watch,
    "xdist": ParallelGate,
    "tiered": TieredGate,
}
BLOWS = [Blow(number, group) for number in SIGNALS for group in (False, True)]


@contextmanager
def _scratch(label: str, broken: list[str]) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="pinfold-stress-") as home:
        try:
            yield Path(home).resolve()
        except Broken as error:
            broken.append(label)
            print(f"BROKEN {label}: {error}", flush=True)


def _kill(kind: type[Scenario], kills: int, chance: Random, broken: list[str]) -> str:
    hits = late = 0
    first = chance.randrange(len(BLOWS))
    while hits < kills and len(broken) < 10:  # a broken promise spoils the project, so start anew
        blow = None
        with _scratch(kind.__name__, broken) as home, closing(kind(home, chance)) as scenario:
            scenario.undisturbed()
            while hits < kills:
                blow = BLOWS[(first + hits) % len(BLOWS)]
                hits += 1
                if not scenario.killed(blow):
                    hits, late = hits - 1, late + 1
                    scenario.seconds *= 0.9
            blow = None
            scenario.undisturbed()
        if blow:
            whom = "its group" if blow.group else "the command"
            print(f"  after kill {hits}, {blow.number.name} to {whom}", flush=True)
    return f"{hits} kills, and {late} that came after the end and do not count"


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser("scripts/stress", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(PARTS)} (all)")
    parser.add_argument(
        "--only", nargs="+", default=[""], metavar="NAME", help="only the checks named so"
    )
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--kills", type=int, default=200, help="shared among the kinds (200)")
    parser.add_argument("--gates", type=int, default=16, help="at once in worktrees (16)")
    parser.add_argument("--stores", type=int, default=60, help="to damage (60)")
    parser.add_argument("--inputs", type=int, default=1000, help="for each parser (1000)")
    options = parser.parse_args()
    for unknown in set(options.parts) - set(PARTS):
        parser.error(f"there is no part called {unknown}")
    return options


def _checks(options: argparse.Namespace, broken: list[str]) -> Iterator[tuple[str, Check]]:
    """Each is given a scratch folder and its own random numbers, and says what it did."""
    parts, only = options.parts or PARTS, tuple(options.only)
    # These two fork, so they come before anything that starts a thread.
    for name, limit in LIMITS.items() if "limits" in parts else ():
        yield name, lambda *_, limit=limit: check_limit(limit)
    for name, part in GROWING.items() if "growth" in parts else ():
        yield name, lambda *_, part=part: check_growth(*part)
    kinds = [name for name in KINDS if name.startswith(only) and "kills" in parts]
    for at, name in enumerate(kinds):
        share = len(range(at, options.kills, len(kinds)))
        yield name, lambda _, chance, kind=KINDS[name], n=share: _kill(kind, n, chance, broken)
    if "crowd" in parts:
        yield "crowd", partial(crowd, size=options.gates)
    if "damage" in parts:
        yield "damage", partial(damage, rounds=options.stores)
    for name, parser in PARSERS.items() if "fuzz" in parts else ():
        yield name, partial(_fuzz, parser, options.inputs)
    if "fuzz" in parts:
        yield "standard library", lambda _, chance: check_library(chance, options.inputs)


def _fuzz(parser: Parser, inputs: int, home: Path, chance: Random) -> str:
    return f"{inputs} inputs, {fuzz(parser, home, chance, inputs)} refused"


def main() -> int:
    options, broken, done = _options(), [], 0
    # A background job ignores SIGINT, and its children would too.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    for name, check in _checks(options, broken):
        if name.startswith(tuple(options.only)):
            done += 1
            with _scratch(name, broken) as home:
                print(f"{name}: {check(home, Random(f'{options.seed} {name}'))}", flush=True)
    print(f"{done} checks, {len(broken)} broken promises")
    return bool(broken) or not done


if __name__ == "__main__":
    sys.exit(main())
