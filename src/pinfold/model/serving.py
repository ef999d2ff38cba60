"""`pinfold serve`: the scripted model as a process of its own."""

import os
import signal
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import msgspec

from pinfold.core.errors import BadInput, CheckFailed, Missing
from pinfold.model import environment
from pinfold.model.calls import Message, Mode
from pinfold.model.scripted import ScriptedModel, summarise
from pinfold.model.scriptfile import follow


def serve(
    script: str, command: Sequence[str], port: int, mode: Mode, max_calls: int
) -> dict[str, Any]:
    """Serve until `command` ends or, without one, until SIGINT or SIGTERM."""
    try:
        model = ScriptedModel(port=port, mode=mode, max_calls=max_calls)
    except OSError as error:
        reason = os.strerror(error.errno or 0)
        raise BadInput(f"Cannot listen on port {port}: {reason}.", code="port") from None
    try:
        follow(model, script)
        status = _run(command, model.url) if command else _wait(model.url)
    finally:
        model.close()
    problems = model.take_problems()
    calls = [
        {
            "api": request.api,
            "model": request.model,
            "outcome": request.outcome,
            "messages": _without_secrets(request.messages),
        }
        for request in model.requests
    ]
    data = {"url": model.url, "requests": calls, "usage": model.ledger.total, "problems": problems}
    if problems:
        raise CheckFailed(summarise(problems), code="unexpected_call", data=data)
    if status:
        raise CheckFailed(f"{command[0]} exited with {status}.", code="command_failed", data=data)
    print(f"Answered {len(calls)} calls, all of them expected.", file=sys.stderr)
    return data


def _without_secrets(messages: list[Message]) -> list[Any]:
    from pinfold.core.secrets import find_secrets, scrub
    from pinfold.model.masks import rewrite

    secrets = find_secrets(os.environ)
    shown: list[Any] = msgspec.json.decode(msgspec.json.encode(messages))

    def hide(value: str | int) -> str | int:
        return scrub(value, secrets) if isinstance(value, str) else value

    for message in shown:
        rewrite([message], hide, everywhere=True)
    return shown


def _wait(url: str) -> int:
    with suppress(KeyboardInterrupt):
        for number in (signal.SIGINT, signal.SIGTERM):  # a shell's `&` starts us ignoring SIGINT
            signal.signal(number, signal.default_int_handler)
        print(url, flush=True)
        while True:
            time.sleep(0.2)  # a signal that another thread receives does not wake this one
    return 0


def _run(command: Sequence[str], url: str) -> int:
    from pinfold.core import processes

    variables = {**os.environ, **environment.changes(url), "PINFOLD_MODEL_URL": url}
    env = {name: value for name, value in variables.items() if value is not None}
    try:
        return processes.run(command, env=env, capture=False).returncode
    except OSError as error:
        raise Missing(f"Cannot run {command[0]}: {error.strerror}.") from None
