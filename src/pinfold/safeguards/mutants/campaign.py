"""`pinfold mutants`: the baselines, then every mutant, on as many copies as the CPU slot allows."""

import functools
import os
import signal
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from queue import SimpleQueue

import psutil

from pinfold.core import processes
from pinfold.core.git import Workspace
from pinfold.gate import Scratch
from pinfold.safeguards.mutants.baseline import Baseline, run_baseline
from pinfold.safeguards.mutants.lab import Lab
from pinfold.safeguards.mutants.trial import confirm, try_mutant
from pinfold.safeguards.mutants.verdicts import Mutant, Verdict
from pinfold.tiers import cpu_slot, heavy_lock


def run_mutants(
    workspace: Workspace,
    home: Path,
    mutants: Sequence[Mutant],
    *,
    jobs: int | None,
    timeout: float | None,
    say: Callable[[str], None],
    report: Callable[[Verdict], None],
) -> None:
    """`report` gets each verdict, in the order of `mutants`."""
    sound = [mutant for mutant in mutants if not mutant.flaw]
    tiers = {tier.name: tier for mutant in sound for tier in mutant.tiers}
    targets = sorted({name for mutant in sound for name in mutant.files})
    with ExitStack() as stack:
        stack.enter_context(_termination_as_interrupt())
        if heavy := any(tier.heavy for tier in tiers.values()):
            once = functools.cache(lambda: say("Waiting for another heavy tier to end."))
            stack.enter_context(heavy_lock("mutants", lambda holder, ahead: once()))
        slot = stack.enter_context(cpu_slot("mutants"))
        # A heavy tier is one that must not run beside another, itself included.
        jobs = max(1, min(jobs or (1 if heavy else slot.cores), len(sound)))
        slot.settle(jobs)
        inside = os.path.relpath(home, workspace.root)
        labs = [
            stack.enter_context(closing(Lab(Scratch(workspace), inside, targets, slot.env)))
            for _ in range(jobs)
        ]
        baselines = {}
        for name, tier in tiers.items():
            say(f"Running the tier `{name}` unmutated, in a copy.")
            baselines[name] = run_baseline(labs[0], tier, timeout)
        say(f"Trying {len(mutants)} mutant(s), {jobs} at a time.")
        _try_all(labs, mutants, baselines, report)


def _try_all(
    labs: list[Lab],
    mutants: Sequence[Mutant],
    baselines: dict[str, Baseline],
    report: Callable[[Verdict], None],
) -> None:
    idle = SimpleQueue[Lab]()
    for lab in labs:
        idle.put(lab)

    def work(mutant: Mutant) -> Verdict:
        lab = idle.get()
        try:
            return try_mutant(lab, mutant, baselines)
        finally:
            idle.put(lab)

    with _pool(len(labs)) as pool:
        verdicts = pool.map(work, mutants)
        if any(mutant.declared for mutant in mutants):
            # `confirm` must run alone, so wait for all of them.
            verdicts = iter(list(verdicts))
        for mutant, verdict in zip(mutants, verdicts, strict=True):
            if mutant.declared and verdict.status == "killed":
                verdict = confirm(labs[0], mutant, baselines[verdict.tier or ""], verdict)
            report(verdict)


@contextmanager
def _pool(jobs: int) -> Iterator[ThreadPoolExecutor]:
    pool = ThreadPoolExecutor(jobs)
    try:
        yield pool
    except BaseException:
        # Ctrl-C reaches neither the other threads nor their children, which lead their sessions.
        pool.shutdown(wait=False, cancel_futures=True)
        while any(thread.is_alive() for thread in pool._threads):
            processes.end(psutil.Process().children(recursive=True), grace=1)
            for thread in pool._threads:
                thread.join(0.05)
        raise
    pool.shutdown()


@contextmanager
def _termination_as_interrupt() -> Iterator[None]:
    """So that SIGTERM, too, removes the copies and ends their tests."""
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)
