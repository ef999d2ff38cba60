"""Name, read and write golden files."""

import os
import re
from hashlib import blake2b

from pinfold.core.errors import BadInput
from pinfold.core.files import write_atomically
from pinfold.golden import endings

FOLDER = "golden"
SUFFIXES = (".json", ".txt")

_PLAIN = re.compile(r"\w[\w.-]{0,199}", re.ASCII)
_UNPORTABLE = re.compile(r'[<>:"|?*]')  # Windows could not check such a file out
_CONTROL = re.compile(r"[\x00-\x1f\\\ud800-\udfff]")


def path_for(folder: str, name: str, suffix: str) -> str:
    if not isinstance(name, str):
        raise BadInput(f"A golden's name comes first and is a str, not a {type(name).__name__}.")
    if _PLAIN.fullmatch(name):
        return f"{folder}{os.sep}{name}{suffix}"
    parts = _UNPORTABLE.sub(lambda found: f"%{ord(found[0]):02X}", name).split("/")
    if _CONTROL.search(name) or not all(part.strip(". ") for part in parts):
        raise BadInput(
            f"{name!r} cannot name a golden. A name is a path that stays inside the golden folder, "
            "such as `error` or `orders/empty`."
        )
    if any(len(part.encode()) > 200 for part in parts):
        raise BadInput(f"The golden name {name[:40]!r}... is longer than the limit of 200 bytes.")
    return os.sep.join([folder, *parts]) + suffix


def check_inside(folder: str, path: str) -> None:
    real = os.path.realpath(path)
    if not real.startswith(os.path.realpath(folder) + os.sep):
        raise BadInput(f"{path} leaves the golden folder through a link, to {real}.")


def read(path: str) -> bytes | None:
    """The golden with LF line ends and a final newline, or None if there is none.

    A text that is known to have had no final newline ends in the line that says so.
    """
    try:
        with open(path, "rb", buffering=0) as file:
            content = file.readall().replace(b"\r\n", b"\n")
    except FileNotFoundError:
        return None
    except OSError as error:
        raise BadInput(f"Cannot read {path}: {error.strerror}.") from None
    content = content.removeprefix(b"\xef\xbb\xbf")
    if not content.endswith(b"\n"):
        content += b"\n"
    if path.endswith(".txt") and endings.ends_in_newline(path) is False:
        content += endings.NO_NEWLINE.encode()
    return content


def as_pinned(path: str, text: str) -> str:
    """`text` without the note on its final newline, if the golden says nothing of that."""
    if text.endswith(endings.NO_NEWLINE) and endings.ends_in_newline(path) is None:
        return text.removesuffix(endings.NO_NEWLINE)
    return text


def write(folder: str, path: str, text: str) -> None:
    check_inside(folder, path)
    write_atomically(path, text.removesuffix(endings.NO_NEWLINE))
    if path.endswith(".txt"):
        endings.record(path, not text.endswith(endings.NO_NEWLINE))


def delete(folder: str, path: str) -> None:
    check_inside(folder, path)
    os.unlink(path)
    endings.record(path, None)


def digest(content: bytes | None) -> str:
    return "" if content is None else blake2b(content, digest_size=16).hexdigest()


def shown(path: str, start: str = ".") -> str:
    try:
        return os.path.relpath(path, start).replace(os.sep, "/")
    except ValueError:  # on another drive
        return path
