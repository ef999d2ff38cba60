"""Ready-made injections. Each fires only when the application really meets the fault."""

import copy
import functools
import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any
from unittest import mock

from pinfold.core.errors import Misuse
from pinfold.safeguards.faults import Injection, Trial


def corrupted_reply(model: Any, when: object, reply: object) -> Injection:
    """`model`, a scripted model, answers each call that meets `when` with `reply` instead.

    Each, so that a retry cannot dodge it. `reply` is text, a Reply or a Failure.
    """

    @contextmanager
    def inject(trial: Trial) -> Iterator[None]:
        def answer(request: object) -> object:
            trial.fire()
            return reply

        # A script of its own, which falls back on the test's and leaves no rule behind.
        with type(model)(parent=model) as overlay:
            overlay.when(when).reply(answer)
            yield
        model.requests += overlay.requests
        model.ledger.calls += overlay.ledger.calls

    return inject


def altered_record(at: str, alter: Callable[[Any], object]) -> Injection:
    """At `trial.point(at, subject)`, call `alter(subject)`.

    `alter` returns how many records it changed, or a cursor with that `rowcount`.
    """

    @contextmanager
    def inject(trial: Trial) -> Iterator[None]:
        def on_point(point: str, subject: object) -> None:
            if point == at:
                result = alter(subject)
                changed = getattr(result, "rowcount", result)
                if not isinstance(changed, int):
                    raise Misuse(f"Return how many records were altered, not {result!r}.")
                if changed > 0:
                    trial.fire()

        trial._listeners.append(on_point)
        yield

    return inject


def failing_dependency(owner: object, name: str, error: BaseException) -> Injection:
    """The function or method `owner.name` raises `error`. It works within this process."""

    def fail(trial: Trial) -> None:
        trial.fire()
        raise error

    return _around(owner, name, before=fail)


def altered_result(owner: object, name: str, alter: Callable[[Any], object]) -> Injection:
    """`owner.name` returns `alter(result)`. It fires only if that differs from the result."""

    def change(trial: Trial, result: object) -> object:
        if (altered := alter(copy.deepcopy(result))) != result:
            trial.fire()
        return altered

    return _around(owner, name, after=change)


def _around(
    owner: object,
    name: str,
    *,
    before: Callable[[Trial], None] = lambda trial: None,
    after: Callable[[Trial, object], object] = lambda trial, result: result,
) -> Injection:
    @contextmanager
    def inject(trial: Trial) -> Iterator[None]:
        real = getattr(owner, name)

        def call(*arguments: object, **named: object) -> object:
            before(trial)
            return after(trial, real(*arguments, **named))

        async def call_async(*arguments: object, **named: object) -> object:
            before(trial)
            return after(trial, await real(*arguments, **named))

        stand_in: Any = functools.wraps(real)(
            call_async if inspect.iscoroutinefunction(real) else call
        )
        declared = inspect.getattr_static(owner, name, None)
        if isinstance(owner, type) and isinstance(declared, staticmethod | classmethod):
            stand_in = staticmethod(stand_in)
        with mock.patch.object(owner, name, stand_in):
            yield

    return inject
