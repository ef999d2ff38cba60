"""Sort pytest's arguments without importing pytest. What we do not know may alter results."""

import os
from collections.abc import Iterator, Sequence
from typing import NamedTuple

_SHOWING_FLAGS = frozenset(
    (
        *("-q", "-v", "-x", "-l", "--quiet", "--verbose", "--exitfirst", "--showlocals", "--pdb"),
        *("--no-header", "--no-summary", "--full-trace", "--disable-warnings", "--no-showlocals"),
        *("--co", "--collect-only", "--setup-show", "--cache-clear", "--no-cov", "--cov-branch"),
        *("--continue-on-collection-errors", "--cov-append", "--pinfold-gate", "--trace"),
        *("--ff", "--failed-first", "--nf", "--new-first"),
    )
)
_SHOWING = frozenset(
    (
        *("-r", "-n", "--tb", "--junitxml", "--junit-xml", "--junit-prefix", "--durations"),
        *("--durations-min", "--color", "--code-highlight", "--maxfail", "--show-capture"),
        *("--verbosity", "--numprocesses", "--maxprocesses", "--dist", "--tx", "--rsyncdir"),
        *("--basetemp", "--cov-report", "--cov-fail-under", "--html", "--pdbcls"),
    )
)
_SELECTING = frozenset(
    (
        *("-k", "-m", "--deselect", "--ignore", "--ignore-glob"),
        # What keeps tiers apart; see tiers/plugins/bounds.py.
        *("--pinfold-within", "--pinfold-asked", "--pinfold-outside"),
        *("--pinfold-left-out", "--pinfold-rival"),
    )
)
_SELECTING_FLAGS = frozenset(("--lf", "--last-failed", "--sw", "--stepwise"))
_FLAGS = _SHOWING_FLAGS | _SELECTING_FLAGS | {"-s", "--doctest-modules", "--strict-markers"}
_TAKING_PATHS = frozenset(
    (
        *("-c", "--config-file", "--rootdir", "--confcutdir", "--junitxml", "--junit-xml"),
        *("--basetemp", "--ignore", "--ignore-glob", "--log-file", "--html"),
    )
)
_VALUED = _SHOWING | _SELECTING | _TAKING_PATHS | {"-p", "-o", "-W", "--model-mode"}


class Arguments(NamedTuple):
    words: list[str]  # for pytest
    altering: list[str]
    selecting: list[str]
    options: dict[str, str]  # the last value of each option that we know
    paths: list[str]  # the files and folders to collect; the top for a word that may be anything

    @property
    def junit(self) -> str | None:
        return self.options.get("--junitxml") or self.options.get("--junit-xml")

    @property
    def debugs(self) -> bool:
        return not self.options.keys().isdisjoint(("--pdb", "--trace"))

    @property
    def exits_first(self) -> bool:
        return not self.options.keys().isdisjoint(("-x", "--exitfirst"))


def sort_arguments(words: Sequence[str], here: str, folder: str) -> Arguments:
    """`words` were typed in the folder `here`, and pytest will run in `folder`."""

    def moved(path: str) -> str:
        if here == folder or os.path.isabs(path):
            return path
        return os.path.relpath(os.path.join(here, path), folder)

    found = Arguments([], [], [], {}, [])
    unsure = False  # a word that follows an unknown option may be its value
    for option, value in _pairs(list(_expanded(words, here))):
        if not option:
            path, colons, test = str(value).partition("::")
            exists = os.path.exists(os.path.join(here, path))
            spelled = [moved(path) + colons + test if exists and path else str(value)]
        elif value is None:
            spelled = [option]
        else:
            value = moved(value) if option in _TAKING_PATHS else value
            joined = option.startswith("--") or value.startswith("-")
            spelled = [f"{option}={value}"] if joined else [option, value]
        found.words.extend(spelled)
        found.options[option] = value or ""
        selects = option in _SELECTING or option in _SELECTING_FLAGS
        shows = option in _SHOWING or option in _SHOWING_FLAGS or option == "--cov"
        if selects or (not option and exists):
            found.selecting.extend(spelled)
        if not option:
            found.paths.append(os.path.join(here, path) if exists and not unsure else os.sep)
        if (option and not selects and not shows) or (not option and (unsure or not exists)):
            found.altering.extend(spelled)
        unsure = bool(option) and value is None and option not in _FLAGS
    return found


def _expanded(words: Sequence[str], here: str, seen: tuple[str, ...] = ()) -> Iterator[str]:
    """To pytest, `@FILE` is that file's lines. It is they that a record is good for."""
    for word in words:
        if word.startswith("@") and word not in seen:
            from pinfold.core.files import read_text

            lines = read_text(os.path.join(here, word[1:])).splitlines()
            yield from _expanded(lines, here, (*seen, word))
        else:
            yield word


def _pairs(words: Sequence[str]) -> Iterator[tuple[str, str | None]]:
    """Each option with its value, if we know it to take one. A plain word has the option ""."""
    queue = list(reversed(words))
    while queue:
        word = queue.pop()
        if not word.startswith("-") or word == "-":
            yield "", word
            continue
        option, equals, value = word.partition("=")
        if not word.startswith("--") and len(word) > 2:
            option, equals, value = word[:2], "=", word[2:]
            if option in _FLAGS:  # `-xq`
                queue.append(f"-{value}")
                equals = ""
            value = value.removeprefix("=")  # `-n=2`
        if equals:
            yield option, value
        elif option in _VALUED and queue:
            yield option, queue.pop()
        else:
            yield option, None
