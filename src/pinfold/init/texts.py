"""The hook, the workflow and the lines for AGENTS.md, fitted to how a project is installed."""

import json
import shlex
import sys
from pathlib import Path
from typing import Any

_HOOK = """\
#!/bin/sh
# pinfold: the one full run that a branch owes before its first push.
# `git push --no-verify` skips it.
first=
while read -r local_ref local_sha remote_ref remote_sha; do
    case $remote_ref in refs/heads/*) ;; *) continue ;; esac
    case $remote_sha in *[!0]*) continue ;; esac    # the remote has this branch already
    case $local_sha in *[!0]*) ;; *) continue ;; esac    # a deletion
    if [ "$local_sha" != "$(git rev-parse HEAD)" ]; then
        echo "pinfold: $local_ref is not checked out, so it cannot be tested before its push." >&2
        exit 1
    fi
    first=yes
done
[ -n "$first" ] || exit 0
git diff --quiet HEAD || echo "pinfold: uncommitted changes are tested too, but not pushed." >&2

# git sets these for hooks, and a test that runs git would act on this repository.
# shellcheck disable=SC2046
unset $(git rev-parse --local-env-vars)
{cd}[ -x .venv/bin/pinfold ] && PATH="$PWD/.venv/bin:$PATH"
exec {pinfold} gate --all </dev/null
"""

_WORKFLOW = """\
name: pinfold
on: push
permissions:
  contents: read
jobs:
  tests:
    runs-on: ubuntu-latest
{defaults}    steps:
      - uses: actions/checkout@v5
{setup}
      # From the last record, `--all` also tells what the gate would have run, and any miss.
      - uses: actions/cache@v4
        with:
          path: .git/pinfold
          key: pinfold-${{{{ github.sha }}}}
          restore-keys: pinfold-
      - name: The full suite
        run: {pinfold} gate --all
      # With `pinfold store import`, a developer's first gate is no full run.
      - name: Export the record
        if: ${{{{ !cancelled() }}}}
        run: {pinfold} store export "$RUNNER_TEMP/pinfold.record"
      - uses: actions/upload-artifact@v4
        if: ${{{{ !cancelled() }}}}
        with:
          name: pinfold-record
          path: ${{{{ runner.temp }}}}/pinfold.record
"""

_AGENTS = """\
## Tests

- After each change, run `{pinfold} gate --budget 9m`. It runs the tests that the change can reach.
- Exit code 0 is a pass and 1 a failure. 75 means that time ran out: run the same command again.
  Do not pipe it, which loses the exit code; `--json` gives the result as data.
- Before a branch's first push, run `{pinfold} gate --all` once. CI runs everything on each push.
- `{pinfold} tiers` lists the tiers, and `{pinfold} run NAME` runs one. A heavy tier waits its
  turn on this machine: let it.
"""

_TEST_GROUPS = ("test", "tests", "testing", "dev")


def launcher(root: Path) -> str:
    tool = next((tool for tool in ("uv", "poetry") if (root / f"{tool}.lock").exists()), None)
    return f"{tool} run pinfold" if tool else "pinfold"


def hook(root: Path, inside: str) -> str:
    cd = f"cd {shlex.quote(f'./{inside}')} || exit 1\n" if inside != "." else ""
    return _HOOK.format(cd=cd, pinfold=launcher(root))


def agents(root: Path) -> str:
    return _AGENTS.format(pinfold=launcher(root))


def workflow(root: Path, inside: str, pyproject: dict[str, Any]) -> str:
    pinfold = launcher(root)
    action = "astral-sh/setup-uv@v6" if pinfold.startswith("uv") else "actions/setup-python@v6"
    # The record serves only a matching environment, so CI takes the developer's Python.
    python = ".".join(map(str, sys.version_info[:3]))
    steps = [f"- uses: {action}", "  with:", f'    python-version: "{python}"']
    steps += [f"- run: {command}" for command in _install(root, pinfold, pyproject)]
    defaults = f"    defaults:\n      run:\n        working-directory: {json.dumps(inside)}\n"
    return _WORKFLOW.format(
        defaults=defaults if inside != "." else "",
        setup="\n".join(f"      {line}" for line in steps),
        pinfold=pinfold,
    )


def _install(root: Path, pinfold: str, pyproject: dict[str, Any]) -> list[str]:
    declared = pyproject.get("project", {}).get("optional-dependencies", {})
    extras = [name for name in _TEST_GROUPS if name in declared]
    groups = pyproject.get("dependency-groups", {})
    group_options = [f"--group {name}" for name in _TEST_GROUPS if name in groups]
    if pinfold.startswith("uv"):
        extra_options = [f"--extra {name}" for name in extras]
        return [" ".join(["uv sync --locked", *extra_options, *group_options])]
    if pinfold.startswith("poetry"):
        chosen = "".join(f" --extras {name}" for name in extras)
        return ["pipx install poetry", f"poetry install{chosen}"]
    return _pip_install(root, pyproject, extras, group_options)


def _pip_install(
    root: Path, pyproject: dict[str, Any], extras: list[str], group_options: list[str]
) -> list[str]:
    wanted = []
    if "project" in pyproject or (root / "setup.py").exists():
        wanted.append(f'-e ".[{",".join(extras)}]"' if extras else "-e .")
    files = ["requirements.txt"]
    for group in _TEST_GROUPS:
        files += [f"requirements-{group}.txt", f"requirements_{group}.txt"]
    wanted += [f"-r {name}" for name in files if (root / name).exists()]
    wanted += group_options
    install = f"pip install {' '.join(wanted or ['-r requirements.txt'])}"
    if group_options:  # older versions of pip lack --group
        return ["python -m pip install --upgrade pip", install]
    return [install]
