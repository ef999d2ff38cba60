"""Decide whether a run may keep the answers of one that was cut short.

Nobody can know all that a task depends on, so answers are kept only when the user asks. Even then
they are refused after any change that can be seen: a stale answer could turn a broken change green.
"""

import os
import re
import sys
from collections.abc import Sequence
from typing import NamedTuple

from pinfold.core import eval_session
from pinfold.core.git import Workspace
from pinfold.evals.cases import digest_of
from pinfold.evals.journal import Journal
from pinfold.evals.ledgers import ScriptedModel
from pinfold.evals.options import Options, Setup
from pinfold.evals.results import RunInfo
from pinfold.evals.revision import Revision

# What differs between two shells, or two runs of a CI job, and cannot choose an answer.
_TRANSIENT_VARIABLE = re.compile(
    r"(PYTEST|PINFOLD|COV_CORE|COVERAGE|SSH|XDG|DBUS|TERM|ITERM|TMUX|VSCODE|GITHUB|RUNNER)(_.*)?"
    r"|_|PWD|OLDPWD|SHLVL|COLUMNS|LINES|DISPLAY|WINDOWID|STY|GPG_TTY"
)
_MODEL_VARIABLE = re.compile(r"MODEL|PROMPT|TEMPERATURE")


class State(NamedTuple):
    """A digest of each kind of thing that answers depend on."""

    files: str
    environment: str
    options: str


def open_journal(
    workspace: Workspace,
    identity: str,
    revision: Revision,
    setup: Setup,
    run: RunInfo,
    options: Options,
    models: Sequence[ScriptedModel],
) -> Journal:
    """It holds only answers that this run may keep. `run.notes` says why others were refused."""
    session = eval_session.current()
    mode = _mode(models)
    variants = {name: variant.model for name, variant in setup.variants.items()}
    state = State(
        revision.digest()[:12],
        _environment_digest(session)[:12],
        digest_of(variants, run.prompts, list(setup.thresholds), options.get("timeout"), mode)[:12],
    )
    journal = Journal(workspace, identity, "-".join(state))
    if not options.get("resume", bool(session and session.resume)):
        journal.clear()
    elif refusal := _refusal(journal, state, revision, mode):
        run.notes.append(f"started afresh, since {refusal}")
        journal.clear()
    return journal


def _refusal(journal: Journal, state: State, revision: Revision, mode: str) -> str | None:
    if mode == "record":  # a case that was kept would get no cassette
        return "a recording must hear every case"
    if not revision.known:
        return "there are too many files outside git to tell what changed"
    others = journal.other_states()
    if others and not journal.read():
        pairs = zip(State._fields, state, others[0].split("-"), strict=False)
        return f"its {' and '.join(part for part, now, before in pairs if now != before)} changed"
    return None


def how_to_go_on(models: Sequence[ScriptedModel]) -> str:
    if _mode(models) == "record":
        return "a recording cannot be resumed: raise the limit, and record again"
    asking = "--eval-resume" if eval_session.current() else "resume=True"
    return f"to go on from here, run it again with {asking} and no file changed"


def _mode(models: Sequence[ScriptedModel]) -> str:
    """A replayed answer must not pass for a live one."""
    if models:
        return str(models[0].mode)
    arguments = " ".join([*sys.argv, os.environ.get("PYTEST_ADDOPTS", "")])
    modes: list[str] = re.findall(r"model-mode[= ](\w+)", arguments)
    return modes[-1] if modes else "replay"


def _environment_digest(session: eval_session.EvalSession | None) -> str:
    """Under pytest, as the tests found it. Later only a model's settings count: ports vary."""
    at_start = session.environment if session and session.environment else os.environ
    lasting = [item for item in at_start.items() if not _TRANSIENT_VARIABLE.fullmatch(item[0])]
    settings = [item for item in os.environ.items() if _MODEL_VARIABLE.search(item[0])]
    return digest_of(sorted(lasting), sorted(settings))
