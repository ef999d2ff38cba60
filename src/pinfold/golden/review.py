"""Go through what is pending, one golden at a time."""

import os
import re
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

import click

from pinfold.core.ci import in_ci, refusal_in_ci
from pinfold.core.errors import BadInput
from pinfold.golden import files, messages
from pinfold.golden.pending import Pending, Queue

_RESULTS = {"accept": "accepted", "reject": "rejected", "delete": "deleted", "keep": "kept"}
_COLOURS = {"-": "red", "+": "green", "@": "cyan"}
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def review(
    paths: Sequence[str], answers: Mapping[str, str], *, ask: bool
) -> dict[str, list[object]]:
    """`answers` holds what to do, unasked, with each status."""
    for answer in answers.values():
        _refuse_in_ci(answer)
    queue = Queue(".")
    outcome: dict[str, list[object]] = {key: [] for key in ("pending", "stale", *_RESULTS.values())}
    entries = _chosen(queue, paths)
    for number, entry in enumerate(entries, 1):
        answer = answers.get(entry.status, "skip")
        if ask and not queue.is_stale(entry):
            click.secho(f"[{number}/{len(entries)}] {entry.path} is {entry.status}", bold=True)
            answer = _ask(entry, _changes(queue, entry))
            ask = answer != "quit"
            _refuse_in_ci(answer)
            queue.look_again()
        if queue.is_stale(entry) and answer not in ("reject", "keep"):
            outcome["stale"].append(entry.path)
            click.echo(f"stale {entry.path}: the code has changed since. Run its tests again.")
            continue
        if answer in ("accept", "delete"):
            queue.accept(entry)
        elif answer in _RESULTS:
            queue.discard(queue.locate(entry.path))
        if answer in _RESULTS:
            outcome[_RESULTS[answer]].append(entry.path)
            click.echo(f"{_RESULTS[answer]} {entry.path}")
        else:
            about = {"path": entry.path, "status": entry.status, "test": entry.test}
            outcome["pending"].append(about | {"diff": _changes(queue, entry)})
    counts = [f"{len(found)} {result}" for result, found in outcome.items() if found]
    click.echo(", ".join(counts) + "." if counts else "Nothing to review.")
    return outcome


def _refuse_in_ci(answer: str) -> None:
    if answer in ("accept", "delete") and in_ci():
        raise BadInput(refusal_in_ci("Changing a golden"), code="in_ci")


def _chosen(queue: Queue, paths: Sequence[str]) -> list[Pending]:
    entries = queue.entries()
    chosen = set()
    for path in paths:
        real = os.path.realpath(path)
        inside = {
            entry.path for entry in entries if Path(queue.locate(entry.path)).is_relative_to(real)
        }
        if not inside:
            raise BadInput(f"Nothing is pending at {path}. `pinfold review --json` lists what is.")
        chosen |= inside
    return [entry for entry in entries if not paths or entry.path in chosen]


def _changes(queue: Queue, entry: Pending) -> str:
    if entry.text is None:
        return ""
    path = queue.locate(entry.path)
    return messages.changes(files.read(path), files.as_pinned(path, entry.text))


def _ask(entry: Pending, changes: str) -> str:
    if entry.test:
        click.echo(f"from {entry.test}")
        # A golden's text must not steer the terminal.
        lines = _CONTROL.sub(lambda found: ascii(found[0])[1:-1], changes).split("\n")
        click.echo("\n".join(click.style(line, fg=_COLOURS.get(line[:1])) for line in lines))
    words = ["accept", "reject"] if entry.test else ["delete", "keep"]
    words += ["skip", "quit"]
    question = ", ".join(f"[{word[0]}]{word[1:]}" for word in words)
    while True:
        click.echo(f"{question}? ", nl=False)
        line = sys.stdin.readline()
        typed = (line.strip().lower() or "skip") if line else "quit"
        if answer := next((word for word in words if word.startswith(typed)), None):
            click.echo()
            return answer
