"""Tiers and profiles as declared under `[tool.pinfold]`, checked and put in order."""

import os
import re
import shlex
from collections.abc import Iterable, Mapping, Sequence
from typing import Annotated, Any, Literal, NamedTuple

import msgspec

from pinfold.core.durations import parse_duration
from pinfold.core.errors import BadInput, suggest
from pinfold.core.settings import StrPath, convert, find_settings

_NAME = r"\w[\w.-]{0,99}"  # a name is also a file name and a word of a command
_MAX_ENTRIES = 500


class _Declared(msgspec.Struct, forbid_unknown_fields=True):
    pytest: str | list[str] | None = None
    run: str | list[str] | None = None
    proves: str = ""
    needs: list[str] = []
    heavy: bool = False
    after: list[str] | str = []
    env: dict[str, str] = {}
    workers: Annotated[int, msgspec.Meta(ge=0, le=1024)] | str = 1
    gate: bool = True
    timeout: float | str | None = None


class Tier(msgspec.Struct, frozen=True):
    """Exactly one of `pytest` (arguments) and `run` (a command; a string for the shell) is set."""

    name: str
    pytest: tuple[str, ...] | None = None
    run: str | tuple[str, ...] | None = None
    proves: str = ""
    needs: tuple[str, ...] = ()
    heavy: bool = False
    after: tuple[str, ...] = ()
    env: dict[str, str] = {}
    workers: int | Literal["auto"] = 1
    gate: bool = True
    timeout: float | None = None  # seconds

    @property
    def command(self) -> str:
        """What the tier runs, as one would type it."""
        if isinstance(self.run, str):
            return self.run
        return shlex.join(self.run or ("pytest", *(self.pytest or ())))


class Tiers(NamedTuple):
    """A project's tiers. Their arguments are relative to `root`, the folder of the settings."""

    root: str
    tiers: dict[str, Tier]
    profiles: dict[str, list[str]]

    def tier(self, name: str) -> Tier:
        if name not in self.tiers:
            raise self._unknown("tier", name, self.tiers)
        return self.tiers[name]

    def select(self, names: Iterable[str]) -> list[Tier]:
        """The tiers that `names` stand for, each once: as given, except where `after` says not."""
        wanted: dict[str, None] = {}
        for name in names:
            if name not in self.tiers and name not in self.profiles:
                raise self._unknown("tier or profile", name, [*self.tiers, *self.profiles])
            wanted |= dict.fromkeys(self.profiles.get(name, [name]))
        # Tiers that were not asked for are not run, but the order still passes through them.
        earlier = _closure({name: tier.after for name, tier in self.tiers.items()}, "")
        ordered: list[Tier] = []
        while wanted:
            ready = next(name for name in wanted if wanted.keys().isdisjoint(earlier[name]))
            del wanted[ready]
            ordered.append(self.tiers[ready])
        return ordered

    def _unknown(self, kind: str, name: str, known: Iterable[str]) -> BadInput:
        hint = suggest(name, known) if self.tiers else "None is declared: try `pinfold init`."
        place = os.path.join(self.root, "pyproject.toml")
        return BadInput(f"{place}: no {kind} is called `{name}`. {hint}", code="unknown_tier")


def load_tiers(start: StrPath = ".") -> Tiers:
    """The tiers of the project around `start`; empty if it declares none."""
    path, table = find_settings(start)
    place = f"{path}: tool.pinfold"
    declared = _named(table, "tiers", place)
    tiers = {name: _tier(name, raw, f"{place}.tiers.{name}") for name, raw in declared.items()}
    for tier in tiers.values():
        _require_known(tier.after, tiers, f"{place}.tiers.{tier.name}.after")
    _closure({name: tier.after for name, tier in tiers.items()}, f"{place}.tiers.{{}}.after")
    profiles = _profiles(_named(table, "profiles", place), tiers, f"{place}.profiles")
    return Tiers(os.path.dirname(path) if path else os.path.abspath(start), tiers, profiles)


def _bad(place: str, problem: str) -> BadInput:
    return BadInput(f"{place}: {problem}", code="bad_settings")


def _named(table: dict[str, Any], key: str, place: str) -> dict[str, Any]:
    found = convert(table.get(key, {}), dict[str, Any], f"{place}.{key}")
    if len(found) > _MAX_ENTRIES:
        raise _bad(
            f"{place}.{key}", f"{len(found):,} entries are over the limit of {_MAX_ENTRIES}."
        )
    for name in found:
        if not re.fullmatch(_NAME, name):
            raise _bad(f"{place}.{key}", f"`{name}` is no name: use letters, digits, - and _.")
    return found


def _check_command(given: _Declared, place: str) -> None:
    if (given.pytest is None) == (given.run is None):
        raise _bad(place, "give one of `pytest` (its arguments) and `run` (a command).")
    if given.run is not None and not "".join(given.run).strip():
        raise _bad(f"{place}.run", "the command is empty.")
    if isinstance(given.workers, str) and given.workers != "auto":
        problem = f'`{given.workers}` is neither "auto" nor a number without quotes.'
        raise _bad(f"{place}.workers", problem)
    if given.run is not None and given.workers != 1:
        raise _bad(f"{place}.workers", "only a `pytest` tier has workers.")


def _check_texts(given: _Declared, place: str) -> None:
    """Refuse what the operating system cannot pass to a process."""
    for variable in given.env:
        if not variable or "=" in variable:
            raise _bad(f"{place}.env", f"`{variable}` is not the name of a variable.")
    texts = [*(given.pytest or ()), *(given.run or ()), *given.env, *given.env.values()]
    if "\0" in "".join(texts + given.needs):
        raise _bad(place, "a command or variable cannot hold a NUL character.")


def _tier(name: str, raw: object, place: str) -> Tier:
    given = convert(raw, _Declared, place)
    _check_command(given, place)
    _check_texts(given, place)
    try:
        timeout = None if given.timeout is None else parse_duration(str(given.timeout))
    except BadInput as error:
        raise _bad(f"{place}.timeout", str(error)) from None
    return Tier(
        name,
        pytest=None if given.pytest is None else _words(given.pytest, f"{place}.pytest"),
        run=tuple(given.run) if isinstance(given.run, list) else given.run,
        proves=" ".join(given.proves.split()),
        needs=tuple(given.needs),
        heavy=given.heavy,
        after=(given.after,) if isinstance(given.after, str) else tuple(given.after),
        env=given.env,
        workers="auto" if isinstance(given.workers, str) else max(given.workers, 1),
        gate=given.gate,
        timeout=timeout,
    )


def _words(arguments: str | list[str], place: str) -> tuple[str, ...]:
    try:
        return tuple(shlex.split(arguments) if isinstance(arguments, str) else arguments)
    except ValueError as error:
        raise _bad(place, f"{error} in `{arguments}`.") from None


def _profiles(raw: dict[str, Any], tiers: dict[str, Tier], place: str) -> dict[str, list[str]]:
    """Each profile as a list of tiers, with the profiles that it names spelled out."""
    members = {name: convert(value, list[str], f"{place}.{name}") for name, value in raw.items()}
    for name, names in members.items():
        if name in tiers:
            raise _bad(f"{place}.{name}", "a tier has this name too. Rename one of them.")
        if not names:
            raise _bad(f"{place}.{name}", "a profile needs at least one tier.")
        _require_known(names, tiers.keys() | members.keys(), f"{place}.{name}")
    reach = _closure(members, f"{place}.{{}}")
    return {name: [member for member in reach[name] if member in tiers] for name in members}


def _require_known(names: Iterable[str], known: Iterable[str], place: str) -> None:
    for name in names:
        if name not in known:
            raise _bad(place, f"unknown tier `{name}`. {suggest(name, known)}")


def _closure(edges: Mapping[str, Sequence[str]], place: str) -> dict[str, dict[str, None]]:
    """For each name, all that it leads to, depth first. A cycle is reported at `place`."""
    reach: dict[str, dict[str, None]] = {}

    def visit(name: str, trail: list[str]) -> dict[str, None]:
        if name in trail:
            cycle = " -> ".join([*trail[trail.index(name) :], name])
            raise _bad(place.replace("{}", name), f"a cycle: {cycle}. Remove one of these links.")
        if name not in reach:
            found: dict[str, None] = {}
            for other in edges.get(name, ()):
                found |= {other: None} | visit(other, [*trail, name])
            reach[name] = found
        return reach[name]

    for name in edges:
        visit(name, [])
    return reach
