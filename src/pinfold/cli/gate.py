"""`pinfold gate`."""

import os
import time

import click


class _Gate(click.Command):
    """Takes its own options out of the command line, and leaves the rest to pytest as typed."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        options = {
            name: option
            for option in self.get_params(ctx)
            for name in (*option.opts, *option.secondary_opts)
        }
        own: list[str] = []
        rest: list[str] = []
        words = iter(args)
        for word in words:
            name, equals, _ = word.partition("=")
            if word == "--":
                rest += words
            elif name.startswith("--") and name in options:
                takes_value = not equals and not getattr(options[name], "is_flag", False)
                own += [word, *([next(words, "")] if takes_value else [])]
            else:
                rest.append(word)
        return super().parse_args(ctx, [*own, "--", *rest])


def _shard(ctx: click.Context, option: click.Parameter, text: str | None) -> tuple[int, int] | None:
    if text is None:
        return None
    own, _, count = text.partition("/")
    if not (own.isdecimal() and count.isdecimal() and 1 <= int(own) <= int(count) <= 10_000):
        raise click.BadParameter(f"`{text}` is not K/N with K from 1 to N, such as 2/8.")
    return int(own), int(count)


def _workers(ctx: click.Context, option: click.Parameter, text: str | None) -> int | str | None:
    if text is None or text == "auto":
        return text
    if not (text.isdecimal() and int(text) <= 1024):
        raise click.BadParameter(f"`{text}` is neither auto nor a number up to 1024.")
    return max(int(text), 1)


@click.command("gate", cls=_Gate)
@click.option("--all", "everything", is_flag=True, help="Run every test, and record afresh.")
@click.option(
    "--by",
    type=click.Choice(["record", "imports"]),
    default="record",
    help="Judge by the record (the default), or by imports alone, which can miss.",
)
@click.option("--base", metavar="REF", help="With --by imports: the commit to compare with.")
@click.option(
    "--add",
    metavar="TEST|JUNIT.xml",
    multiple=True,
    help="Keep this test, or each failure of this report, in the branch's gate.",
)
@click.option("--dry-run", is_flag=True, help="Name the tests that would run.")
@click.option("--shard", metavar="K/N", callback=_shard, help="Run the K-th of N even parts.")
@click.option("--budget", metavar="TIME", help="Stop cleanly within this time, such as 9m.")
@click.option("--warm/--cold", default=None, help="Fork from a parent that has pytest loaded.")
@click.option(
    "--workers",
    metavar="N|auto",
    callback=_workers,
    help="Run in parallel; auto takes the CPU slot's share where that pays.",
)
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED, metavar="[PYTEST ARGUMENTS]")
def command(
    *,
    everything: bool,
    by: str,
    base: str | None,
    add: tuple[str, ...],
    dry_run: bool,
    shard: tuple[int, int] | None,
    budget: str | None,
    warm: bool | None,
    workers: int | str | None,
    arguments: tuple[str, ...],
) -> object:
    """Run the tests that a change can reach."""
    began = time.monotonic()
    from pinfold.core.durations import parse_duration
    from pinfold.core.settings import find_settings
    from pinfold.gate import GateRequest

    seconds = None if budget is None else parse_duration(budget)
    request = GateRequest(
        everything=everything,
        dry_run=dry_run,
        by_imports=by == "imports",
        base=base,
        add=list(add),
        shard=shard,
        warm=warm,
    )
    settings = find_settings(".")[1]
    own = settings.get("gate")
    workers = workers or (own.get("workers", 1) if isinstance(own, dict) else 1)
    if not settings.get("tiers") or os.environ.get("PINFOLD_TIER"):
        from pinfold.tiers import gate_alone

        request.arguments = list(arguments)
        request.budget = seconds
        return gate_alone(request, workers)
    from pinfold.cli._needs import checks
    from pinfold.tiers import Options, gate_tiers, load_tiers

    declared = load_tiers()
    options = Options(arguments, seconds, began, summary=os.environ.get("GITHUB_STEP_SUMMARY"))
    return gate_tiers(declared, None, options, checks(declared.root), request, workers)
