"""Each piece of plumbing is written once, in `core`. An exception says here why it is one."""

import pytest

from pinfold.rules import assert_none, search

ONE_WAY = {
    "start a child with core.processes": (
        r"subprocess\.(Popen|run|call|check_\w+|get\w*output)\(|from subprocess import"
        r"|os\.(system|popen|posix_spawnp?|spawn\w+)\(|create_subprocess_",
        ["core/processes.py"],
    ),
    "ask git with core.git": (
        r"""\[\s*"git",""",
        ["core/git.py"],
    ),
    "replace a file with core.files": (
        r"os\.(replace|rename)\(|\.rename\(|shutil\.move\(|NamedTemporaryFile|mkstemp",
        # These two publish a held lock and a listening socket, not content.
        ["core/files.py", "tiers/machine/tickets.py", "gate/warm/warmth.py"],
    ),
    "write a whole file with core.files": (
        r"""\.write_(text|bytes)\((?!b"")""",
        # Into a test's sandbox or a scratch copy, which nobody reads after a kill.
        ["harness/cli.py", "harness/runs.py", "gate/audit"],
    ),
    "diff text with core.diffs": (r"\b(unified_diff|context_diff|ndiff|Differ)\b", []),
    "render HTML with core.pages": (r"import jinja2|from jinja2|html\.escape", ["core/pages.py"]),
    "lay text out with core.text": (
        r"""c\.isprintable\(\)|letter\.isprintable|\["---"\]|zip\(\*(rows|table)""",
        ["core/text.py"],
    ),
    "read YAML with core.plain_yaml": (r"^\s*(import|from) yaml\b", ["core/plain_yaml.py"]),
    "raise an error from core.errors": (
        r"raise (Exception|(Value|Type|Runtime|Key|OS|Timeout|FileNotFound)Error)\(",
        ["agents/loop/faults.py"],  # plays the application's failing tool
    ),
}


@pytest.mark.parametrize("rule", ONE_WAY)
def test_there_is_one_way_to(rule):
    pattern, homes = ONE_WAY[rule]
    found = search(pattern, "src/pinfold", exclude=[f"src/pinfold/{home}" for home in homes])
    assert_none(found, reason=f"{rule[0].upper()}{rule[1:]}.")
