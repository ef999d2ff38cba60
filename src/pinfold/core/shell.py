"""Run a user's shell script so that any failing command fails it.

A plain shell answers with the status of the last command alone. `-e` and `pipefail` mend most of
that, but `-e` passes over a failing `a && b` or `! a`, so the status is also checked after each
command.
"""

import re

# Where a command may end: before a semicolon, a line's end or a comment that is not escaped.
_POSSIBLE_END = re.compile(r"(?<!\\)(?:\\\\)*(?=[;\n]|[ \t]#)")
_CHECK = "; (exit $?)"  # under -e it ends the script; elsewhere it leaves `$?` as it was
_NONSENSE = "; fi fi"  # a syntax error in code, but not in quotes, a comment or a here-document


def strict_command(script: str) -> list[str]:
    """The program and arguments that run `script`."""
    import shutil  # not for a gate with nothing to run

    shell = shutil.which("bash") or "sh"  # the `sh` of Debian 12 and Ubuntu 24 has no pipefail
    options = ["-e"]
    if "|" in script:
        options += ["-o", "pipefail"]
    if "&&" in script or "!" in script:
        script = _with_checks(shell, script)
    return [shell, *options, "-c", script]


def _with_checks(shell: str, script: str) -> str:
    pieces = []
    start = 0
    for place in _POSSIBLE_END.finditer(script.rstrip()):
        if _ends_a_command(shell, script, place.end()):
            pieces.append(script[start : place.end()])
            start = place.end()
    return _CHECK.join([*pieces, script[start:]])


def _ends_a_command(shell: str, script: str, position: int) -> bool:
    """The shell knows its own grammar, so ask it to parse the script with something put there."""
    from pinfold.core import processes

    def parses_with(text: str) -> bool:
        return processes.run([shell, "-n", "-c", script[:position] + text + script[position:]]).ok

    return parses_with(_CHECK) and not parses_with(_NONSENSE)
