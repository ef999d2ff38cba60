"""Run a user's shell script so that any failing command fails it.

A plain shell answers with the status of the last command alone. `-e` and `pipefail` mend most of
that, but `-e` passes over a failing `a && b` or `! a`, so the status is also checked after each
command of the top level.
"""

import re

_SEPARATOR = re.compile(r"(?<!\\)(?:\\\\)*[;\n]")  # not one that a backslash escapes
_CHECK = "(exit $?); "  # under -e it ends the script; after `set +e` it leaves `$?` as it was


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
    for separator in _SEPARATOR.finditer(script.rstrip()):
        if _is_complete(shell, script[: separator.end()]):
            pieces.append(script[start : separator.end()])
            start = separator.end()
    return _CHECK.join([*pieces, script[start:]])


def _is_complete(shell: str, beginning: str) -> bool:
    """Whether a new command may follow. The shell knows its own quotes, blocks and here-documents.

    A stray `)` on the next line is a syntax error, unless it falls into a here-document.
    """
    from pinfold.core import processes

    def parses(text: str) -> bool:
        return processes.run([shell, "-n", "-c", text]).ok

    return parses(beginning) and not parses(f"{beginning}\n)")
