"""Reach pinfold's own files while a test has faked the file system.

This module imports nothing that a fake replaces, so it may itself be imported under one.
"""

import builtins
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import wraps
from typing import ParamSpec, TypeVar

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")


@contextmanager
def real_files() -> Iterator[None]:
    """Suspends pyfakefs, and a replaced `open` such as `mock_open`."""
    with ExitStack() as undo:
        pyfakefs = sys.modules.get("pyfakefs.fake_filesystem_unittest")
        patcher = pyfakefs and pyfakefs.Patcher.PATCHER
        if patcher and patcher.is_patching:
            patcher.pause()
            undo.callback(patcher.resume)
        real_open = sys.modules["_io"].open
        if builtins.open is not real_open:
            undo.callback(setattr, builtins, "open", builtins.open)
            builtins.open = real_open
        yield


def with_real_files(function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """Not contextlib's decorator: rules take the first frame outside pinfold for their caller."""

    @wraps(function)
    def call(*arguments: Parameters.args, **options: Parameters.kwargs) -> Result:
        __tracebackhide__ = True
        with real_files():
            return function(*arguments, **options)

    return call
