"""What the harness adds to the report of a failing test."""

from pinfold.harness import cli, service
from pinfold.harness.sandbox import clip


def begin_test() -> None:
    cli.recent.clear()
    service.begin_test()


def sections(phase: str) -> list[tuple[str, str]]:
    runs = [run.transcript for run in cli.recent][:-1]
    runs += [run.explain("The last command:") for run in list(cli.recent)[-1:]]
    commands = [("Captured commands", "\n".join(map(clip, runs)))] if runs else []
    cli.recent.clear()
    # pytest shows only those sections of a teardown report whose title says so.
    return [(f"{title} ({phase})", text) for title, text in (*commands, *service.log_sections())]
