"""The one rule for CI: nothing there accepts what it sees."""

import os


def in_ci() -> bool:
    return os.environ.get("CI", "").strip().lower() not in ("", "0", "false", "no", "off")


def refusal_in_ci(action: str) -> str:
    return (
        f"{action} is refused because CI is set: a run that accepts whatever it sees proves "
        "nothing. Do it on your own machine, and commit the result."
    )
