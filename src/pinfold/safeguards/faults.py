"""A fault's test runs one workflow twice, clean and faulted, and then demands four things."""

import inspect
from collections.abc import Callable, Collection, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import KW_ONLY, dataclass, field

from pinfold.core.errors import BadInput


@dataclass
class Trial:
    """One run of a workflow, which says here what it saw. It is not told which run this is."""

    checks: list[str] = field(default_factory=list)
    outcomes: list[str] = field(default_factory=list)
    fired: bool = False
    _listeners: list[Callable[[str, object], None]] = field(default_factory=list, repr=False)

    def caught(self, *checks: str) -> None:
        """These checks of the application refused something."""
        self.checks += _names(checks)

    def reached(self, *outcomes: str) -> None:
        """These outcomes came about."""
        self.outcomes += _names(outcomes)

    def point(self, name: str, subject: object = None) -> None:
        """A moment at which a fault may strike. `subject` is handed to it: a record's id, say."""
        for listener in self._listeners:
            listener(name, subject)

    def fire(self) -> None:
        """For injections: the fault has really reached the application."""
        self.fired = True


Injection = Callable[[Trial], AbstractContextManager[object]]
Workflow = Callable[[Trial], object]


@dataclass(frozen=True)
class Fault:
    """`caught_by` names the check that must catch it, or each of several that must."""

    name: str
    _: KW_ONLY
    inject: Injection
    caught_by: str | Sequence[str]
    never: str

    def __post_init__(self) -> None:
        if not (self.checks and all(_names([self.name, self.never, *self.checks]))):
            raise BadInput(f"The fault {self.name!r} needs a name, a `caught_by` and a `never`.")

    @property
    def checks(self) -> list[str]:
        return [self.caught_by] if isinstance(self.caught_by, str) else list(self.caught_by)

    def __str__(self) -> str:
        return self.name


class Faults:
    """The `faults` fixture. `note` receives each fault's row of the summary."""

    def __init__(self, note: Callable[[dict[str, object]], None] = lambda row: None) -> None:
        self._note = note

    def prove(self, fault: Fault, workflow: Workflow) -> None:
        """Run `workflow(trial)`, sync or async, without and then with the fault."""
        __tracebackhide__ = True
        clean = Trial()
        faulted = Trial()
        if crash := _run(workflow, clean, None):
            problems = {"clean run crashed": f"The clean run crashed: {crash!r}"}
        elif not (problems := _judge_clean(fault, clean)):
            crash = _run(workflow, faulted, fault.inject)
            problems = _judge_faulted(fault, faulted, crash)
        self._conclude(fault, faulted, problems, crash)

    async def prove_async(self, fault: Fault, workflow: Workflow) -> None:
        """`prove` from an async test, for a workflow that is bound to its event loop."""
        __tracebackhide__ = True
        clean = Trial()
        faulted = Trial()
        if crash := await _run_async(workflow, clean, None):
            problems = {"clean run crashed": f"The clean run crashed: {crash!r}"}
        elif not (problems := _judge_clean(fault, clean)):
            crash = await _run_async(workflow, faulted, fault.inject)
            problems = _judge_faulted(fault, faulted, crash)
        self._conclude(fault, faulted, problems, crash)

    def _conclude(
        self, fault: Fault, trial: Trial, problems: dict[str, str], crash: BaseException | None
    ) -> None:
        __tracebackhide__ = True
        verdict = ", ".join(problems) or "caught"
        self._note(
            {"fault": fault.name, "named": fault.checks, "seen": trial.checks, "verdict": verdict}
        )
        if problems:
            details = "".join(f"\n  {problem}" for problem in problems.values())
            raise AssertionError(f"Fault `{fault.name}`: {verdict}.{details}") from crash


def _run(workflow: Workflow, trial: Trial, inject: Injection | None) -> BaseException | None:
    try:
        with inject(trial) if inject else nullcontext():
            if inspect.iscoroutine(result := workflow(trial)):
                import asyncio

                asyncio.run(result)
    except (Exception, SystemExit) as error:
        return error
    return None


async def _run_async(
    workflow: Workflow, trial: Trial, inject: Injection | None
) -> BaseException | None:
    try:
        with inject(trial) if inject else nullcontext():
            if inspect.isawaitable(result := workflow(trial)):
                await result
    except (Exception, SystemExit) as error:
        return error
    return None


def _judge_clean(fault: Fault, trial: Trial) -> dict[str, str]:
    problems = {}
    if fault.never not in trial.outcomes:
        problems["clean run fell short"] = (
            f"Without the fault the workflow reached {_listed(trial.outcomes)}, not "
            f"`{fault.never}`, so its absence with the fault would prove nothing."
        )
    if early := [check for check in trial.checks if check in fault.checks]:
        problems["clean run was refused"] = f"{_listed(early)} fired even without the fault."
    return problems


def _judge_faulted(fault: Fault, trial: Trial, crash: BaseException | None) -> dict[str, str]:
    problems = {}
    others = [check for check in trial.checks if check not in fault.checks]
    silent = [check for check in fault.checks if check not in trial.checks]
    if not trial.fired:
        problems["never fired"] = "The injection never reached the application, or changed nothing."
    if crash:
        problems["crashed"] = f"The workflow crashed, and a crash is not a check: {crash!r}"
    if others:
        problems["caught by another"] = (
            f"{_listed(others)} fired, where only {_listed(fault.checks)} should. Narrow the "
            "fault, or name each check in `caught_by`."
        )
    if trial.fired and silent and not crash:
        problems["missed"] = f"{_listed(silent)} did not catch it."
    if trial.fired and fault.never in trial.outcomes:
        problems["got through"] = f"`{fault.never}` came about all the same."
    return problems


def _names(names: Collection[object]) -> list[str]:
    for name in names:
        if not isinstance(name, str):
            raise BadInput(f"Checks and outcomes are named by text, not by {name!r}.")
    return [str.__str__(name) for name in names]  # an enum's value


def _listed(names: Collection[str]) -> str:
    return ", ".join(f"`{name}`" for name in dict.fromkeys(names)) or "nothing"
