"""Show how two texts differ."""

from difflib import unified_diff


def diff(expected: str, actual: str, *, names: tuple[str, str] = ("expected", "actual")) -> str:
    """A unified line diff: `-` is expected and `+` is actual."""
    lines = unified_diff(expected.split("\n"), actual.split("\n"), *names, lineterm="")
    return "\n".join(lines)
