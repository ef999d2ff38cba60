"""Check what tiers need, before any of them starts."""

import os
import re
from collections.abc import Callable, Iterable, Mapping

from pinfold.core.errors import Missing, missing_extra
from pinfold.tiers.settings import Tier

# Needs with a check of their own, by name. A check raises Missing, with the remedy.
Checks = Mapping[str, Callable[[], object]]


def unmet_needs(tier: Tier, root: str, checks: Checks) -> list[str]:
    """A sentence for each thing that `tier` needs and this machine lacks."""
    env = os.environ | tier.env
    problems = [_problem(need, env, root, checks) for need in tier.needs]
    if tier.workers != 1:
        from importlib.util import find_spec

        if not find_spec("xdist"):
            problems.append(str(missing_extra("`workers`", "pytest-xdist", "parallel")))
    return [problem for problem in problems if problem]


def require_needs(tiers: Iterable[Tier], root: str, checks: Checks) -> None:
    unmet = {tier.name: found for tier in tiers if (found := unmet_needs(tier, root, checks))}
    if unmet:
        lines = [f"  {name}: {problem}" for name, found in unmet.items() for problem in found]
        message = "\n".join(["Nothing was run, because a need is not met.", *lines])
        raise Missing(message, code="unmet_needs", data={"unmet": unmet})


def _problem(need: str, env: Mapping[str, str], root: str, checks: Checks) -> str | None:
    if need in checks:
        try:
            checks[need]()
        except Missing as error:
            return str(error)
        return None
    if variable := re.fullmatch(r"(?:env:|\$)(.+)|([A-Z][A-Z0-9_]+)", need):
        name = variable[1] or variable[2]
        return None if env.get(name) else f"the environment variable {name} is not set. Set it."
    import shutil

    program = need.removeprefix("program:")
    if shutil.which(os.path.join(root, program) if "/" in program else program, path=path(env)):
        return None
    from difflib import get_close_matches

    hint = "".join(f" Did you mean `{name}`?" for name in get_close_matches(need.lower(), checks))
    return f"the program `{program}` is not on PATH. Install it.{hint}"


def path(env: Mapping[str, str]) -> str:
    """A tier's PATH: it finds the tools of pinfold's environment, activated or not."""
    import sys

    tools = os.path.dirname(sys.executable)
    folders = env.get("PATH", os.defpath)
    return folders if tools in folders.split(os.pathsep) else tools + os.pathsep + folders
