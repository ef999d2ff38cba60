"""Write a string that a regular expression matches.

Users' goldens hold these strings, so they must never change. rstr and Hypothesis draw theirs at
random and promise no such thing, and both are built on the same private `re._parser`.
"""

import re
from importlib import import_module
from string import ascii_letters, digits, punctuation
from typing import Any

_ALPHABET = ascii_letters + digits + punctuation + " "
_CLASSES = {"DIGIT": r"\d", "WORD": r"\w", "SPACE": r"\s"}


def example(pattern: str, seed: int, repeats: int) -> str:
    """Repeats each part `repeats` times where it may. The caller checks the result, since
    assertions and back references are passed over."""
    return _write(import_module("re._parser").parse(pattern), seed, repeats)


def _write(parts: Any, seed: int, repeats: int) -> str:
    text = ""
    for operation, argument in parts:
        match operation.name:
            case "LITERAL":
                text += chr(argument)
            case "ANY":
                text += _ALPHABET[(seed + len(text)) % 26]
            case "NOT_LITERAL":
                text += "b" if chr(argument) == "a" else "a"
            case "IN":
                allowed = _allowed(argument)
                text += allowed[(seed + len(text)) % len(allowed)] if allowed else ""
            case "BRANCH":
                text += _write(argument[1][0], seed, repeats)
            case "SUBPATTERN":
                text += _write(argument[3], seed, repeats)
            case "MAX_REPEAT" | "MIN_REPEAT" | "POSSESSIVE_REPEAT":
                least, most, inner = argument
                for turn in range(max(least, min(repeats, most))):
                    text += _write(inner, seed + turn, 1)
    return text


def _allowed(members: Any) -> list[str]:
    source = ""
    firsts = ""
    for operation, argument in members:
        if operation.name == "NEGATE":
            source += "^"
        elif operation.name == "CATEGORY":
            code = _CLASSES[argument.name.rpartition("_")[2]]
            source += code.upper() if "_NOT_" in argument.name else code
        else:
            codes = argument if operation.name == "RANGE" else [argument]
            ends = [chr(end) for end in codes]
            source += "-".join(map(re.escape, ends))
            firsts += ends[0]
    found = re.findall(f"[{source}]", _ALPHABET + firsts)
    return [character for character in found if character.isalnum()] or found
