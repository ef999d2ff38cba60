"""What `pinfold --help` prints. It is written out, since importing click is most of a start."""

from pinfold import __version__

VERSION = f"pinfold, version {__version__}"
HELP = """\
Usage: pinfold [OPTIONS] COMMAND [ARGS]...

  The full suite's verdict at the cost of the tests that a change can reach.

Options:
  --json     Print one JSON object on stdout, and everything else on stderr.
  --version  Show the version and exit.
  --help     Show this message and exit.

Commands:
  audit     Check on this project that the gate misses nothing.
  doctor    Check Python, pytest, git, PostgreSQL, the store and the settings.
  features  Hold the scenarios to the glossary, and to the live model.
  gate      Run the tests that a change can reach.
  init      Propose settings, a pre-push hook and a CI workflow.
  mutants   Disable each safeguard in a copy, and require a test to fail.
  review    Accept or reject the goldens that have changed.
  run       Run tiers or profiles, each tier in a process of its own.
  serve     Serve a scripted model on loopback.
  store     Export, import or prune the gate's records.
  tiers     Show the tiers and profiles: what each runs, proves and needs.
  velocity  Report CI runs, local runs and time to merge.
  warm      List the warm parents that `pinfold gate --warm` has started.
  watch     Run the gate on each save.
  why       Say why a test runs, or which tests depend on a file or function."""
