"""The loaded cassettes of a prompt version, and which of their calls answers a request."""

import os
import re
import sys
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

from pinfold.core.diffs import diff
from pinfold.core.errors import BadInput, suggest
from pinfold.core.secrets import scrub
from pinfold.core.settings import StrPath
from pinfold.model import cassettes
from pinfold.model.call_settings import describe_changes, is_ignored, settings_of
from pinfold.model.calls import Mode, Request
from pinfold.model.cassettes import Call, Cassette
from pinfold.model.markers import Markers, holds
from pinfold.model.masks import MASKED, SECRET, Masks, Values
from pinfold.model.prompts import render, show
from pinfold.model.script import Condition, Unexpected, meets

VERSION_HEADER = "x-pinfold-prompt"
_CASE = r"(?i)\bcase[-_:][\w-]{0,60}\d[\w-]{0,60}"  # with a digit, unlike "case-insensitive"
_RECORD = "--model-mode=record"


def locate(version: str, folder: StrPath | None, near: str, top: str | None) -> str:
    """In the nearest `cassettes` folder that has the version, else in the nearest at all."""
    if not isinstance(version, str) or not re.fullmatch(r"\w[\w.@+-]*", version):
        raise BadInput(f'A prompt version is a name such as "plan@v1", not {version!r}.')
    if folder is not None:
        return os.path.abspath(os.path.join(folder, version))
    homes = [os.path.join(near, "cassettes")]
    while top and near.startswith(top + os.sep):
        near = os.path.dirname(near)
        homes.append(os.path.join(near, "cassettes"))
    for home in homes:
        if os.path.isdir(path := os.path.join(home, version)):
            return path
    return os.path.join(next(filter(os.path.isdir, homes), homes[0]), version)


def _compile(pattern: str, name: str) -> re.Pattern[str]:
    try:
        compiled = re.compile(pattern)
    except (re.error, TypeError) as error:
        raise BadInput(f"The {name} {pattern!r} is no regular expression: {error}.") from None
    if compiled.search(""):
        raise BadInput(f"The {name} {pattern!r} matches the empty text, and so everywhere.")
    return compiled


class Match(NamedTuple):
    """A recorded call with a request's prompt. `changed` names the settings that differ."""

    path: str
    call: Call
    values: Values
    changed: list[str]


@dataclass(frozen=True)
class LoadOptions:
    """The options of `ScriptedModel.load`, checked and compiled."""

    when: Condition
    marker: re.Pattern[str]
    masks: Masks
    ignore: list[str]
    embeddings: bool

    @classmethod
    def checked(
        cls,
        when: Condition,
        marker: str | None,
        mask: Sequence[str],
        ignore: Sequence[str],
        embeddings: bool,
    ) -> Self:
        ignored = [ignore] if isinstance(ignore, str) else list(ignore)
        if not all(isinstance(name, str) for name in ignored):
            raise BadInput(f'`ignore` takes names such as "temperature", not {ignore!r}.')
        case_pattern = _compile(marker or _CASE, "marker")
        patterns = [mask] if isinstance(mask, str | re.Pattern) else mask
        masks = Masks([_compile(pattern, "mask") for pattern in patterns])
        return cls(when, case_pattern, masks, ignored, embeddings)


def load_set(folder: str, mode: Mode, options: LoadOptions) -> "CassetteSet":
    """Read the cassettes in a prompt version's folder. A live run needs none."""
    cassette_set = CassetteSet(folder, options)
    if mode != "live":
        for path, cassette in cassettes.read_all(folder).items():
            cassette_set.add(path, cassette)
    if mode == "replay" and not cassette_set.cassettes:
        parent = os.path.dirname(folder)
        others = set(os.listdir(parent) if os.path.isdir(parent) else ()) - {cassette_set.version}
        hint = f" {suggest(cassette_set.version, others)}" if others else ""
        raise BadInput(f"No cassettes in {folder}. Record them with {_RECORD}.{hint}")
    return cassette_set


class CassetteSet:
    """The cassettes of one prompt version, indexed by case and by prompt."""

    def __init__(self, folder: str, options: LoadOptions) -> None:
        self.folder = folder
        self.version = os.path.basename(folder)
        self.when = options.when
        self.embeddings = options.embeddings
        self.ignore = options.ignore
        self.masks = options.masks
        self.cassettes: dict[str, Cassette] = {}  # by path
        self._marker = options.marker
        self._cases = Markers()
        self._paths: dict[str, str] = {}  # by case
        self._by_prompt: dict[str, list[tuple[str, Call]]] = {}
        # A secret differs between machines, so these prompts cannot be looked up by their text.
        self._with_secrets: list[tuple[str, Call]] = []

    def add(self, path: str, cassette: Cassette) -> None:
        self.cassettes[path] = cassette
        if cassette.case is not None:
            if (other := self._paths.setdefault(cassette.case, path)) != path:
                raise BadInput(f"{other} and {path} both hold the case {cassette.case!r}.")
            self._cases.add(cassette.case)
        for call in cassette.calls:
            if call.prompt is None:
                continue
            if SECRET.search(call.prompt):
                self._with_secrets.append((path, call))
            else:
                masked = self.masks.hide(call.prompt)
                self._by_prompt.setdefault(masked, []).append((path, call))

    def matches(self, request: Request, prompt: str, secrets: Mapping[str, str]) -> Iterator[Match]:
        """The calls with this prompt. A mask may have hidden the case, so that is checked too."""
        for path, call in [*self._by_prompt.get(self.masks.hide(prompt), ()), *self._with_secrets]:
            case = self.cassettes[path].case
            if case is not None and not holds(request.text, case):
                continue
            if call.is_embedding != (request.api == "embeddings"):
                continue
            values = Values()
            if self.masks.fits(call.prompt or "", prompt, secrets, values):
                yield Match(path, call, values, self._changed(call, request, secrets, values))

    def _changed(
        self, call: Call, request: Request, secrets: Mapping[str, str], values: Values
    ) -> list[str]:
        if call.api is None:
            return []
        today = settings_of(request)
        changed = ["model"] if call.model not in (None, request.model) else []
        for name, recorded in call.settings.items():
            current = today.get(name)
            if isinstance(recorded, str) and isinstance(current, str):
                if self.masks.fits(recorded, current, secrets, values):
                    continue
            elif recorded == current:
                continue
            changed.append(name)
            values.masked += [MASKED] * str(recorded).count(MASKED)  # keeps later ones in place
        changed += sorted(today.keys() - call.settings.keys())
        # Anthropic requires a limit, which the same call to another API may leave out.
        crosses = call.api != request.wire and "anthropic" in (call.api, request.wire)
        if crosses and ("max_tokens" in today) != ("max_tokens" in call.settings):
            changed.remove("max_tokens")
        return [name for name in changed if not is_ignored(name, self.ignore)]

    def marked(self, request: Request) -> str | None:
        """The file of the case that the request names."""
        return next((self._paths[case] for case in self._cases.find(request.text)), None)

    def file_for(self, request: Request, test: str) -> tuple[str, str | None]:
        """The file to record into, and its case. Calls without a case are filed by test."""
        # Examples in a system prompt may name other cases.
        for message in sorted(request.messages, key=lambda message: message.role == "system"):
            match = self._marker.search(message.text)
            case = match and match[1 if self._marker.groups else 0]
            if case and holds(request.text, case):
                new_file = os.path.join(self.folder, cassettes.file_name(case))
                return self._paths.get(case, new_file), case
        if path := self.marked(request):
            return path, self.cassettes[path].case
        return os.path.join(self.folder, cassettes.file_name(test or "unmarked")), None


def candidates_for(sets: list[CassetteSet], request: Request) -> list[CassetteSet]:
    """The versions that a request may belong to, by the surest sign that it gives."""
    if named := request.headers.get(VERSION_HEADER):
        return [loaded for loaded in sets if loaded.version == named]
    chosen = [loaded for loaded in sets if loaded.when is not None and meets(request, loaded.when)]
    if chosen:
        return chosen
    rest = [loaded for loaded in sets if loaded.when is None]
    return [loaded for loaded in rest if holds(request.text, loaded.version)] or rest


def ambiguous(sets: Sequence[CassetteSet], request: Request) -> Unexpected:
    versions = " or ".join(cassette_set.version for cassette_set in sets)
    return Unexpected(
        f"This call could belong to {versions}. Tell them apart with "
        f'load("{sets[0].version}", when="words that only its prompt has"), or have the '
        f"application name the version in the prompt or in the header {VERSION_HEADER}.\n"
        f"{show(request)}"
    )


def replay(
    sets: list[CassetteSet],
    request: Request,
    test: str,
    played: Counter[object],
    secrets: Mapping[str, str],
) -> Match:
    prompt = render(request)
    near_misses: list[tuple[CassetteSet, Match]] = []
    for cassette_set in sets:
        matches = list(cassette_set.matches(request, prompt, secrets))
        near_misses += [(cassette_set, match) for match in matches if match.changed]
        if exact := [match for match in matches if not match.changed]:
            return _next(_one_recording(exact, request, test), test, played)
    if near_misses:
        raise _other_settings(near_misses, request)
    marked = [
        (cassette_set, file) for cassette_set in sets if (file := cassette_set.marked(request))
    ]
    if matches := _written_by_hand(marked, request):
        return _next(matches, test, played)
    raise _miss(sets, marked, request, scrub(prompt, secrets), test)


def _written_by_hand(marked: list[tuple[CassetteSet, str]], request: Request) -> list[Match]:
    """A cassette written by hand has no prompts, and answers any call that names its case."""
    if request.api == "embeddings":
        return []
    if all(cassette_set.cassettes[path].pinned for cassette_set, path in marked):
        return []
    if len(marked) > 1:
        raise ambiguous([cassette_set for cassette_set, _ in marked], request)
    cassette_set, path = marked[0]
    return [Match(path, call, Values(), []) for call in cassette_set.cassettes[path].calls]


def _one_recording(matches: list[Match], request: Request, test: str) -> list[Match]:
    """Of several tests' recordings of one prompt, the calls of the one that fits best."""
    # Format 1 does not insist on its model, but must not let two models swap answers.
    matches = [match for match in matches if match.call.model == request.model] or matches
    # A test gets what it recorded itself, because its next prompt was built on that reply.
    first = next((match for match in matches if match.call.test == test), matches[0])
    origin = first.path, first.call.test
    return [match for match in matches if (match.path, match.call.test) == origin]


def _next(matches: list[Match], test: str, played: Counter[object]) -> Match:
    """In the order recorded, and then the last one again."""
    path = matches[0].path
    call = matches[0].call
    # Each test that is answered depends on the file, whoever loaded it. This tells the gate so.
    sys.audit("open", path, None, os.O_RDONLY)
    key = test, path, call.prompt, call.model, repr(call.settings)
    match = matches[min(played[key], len(matches) - 1)]
    played[key] += 1
    return match


def _other_settings(near_misses: list[tuple[CassetteSet, Match]], request: Request) -> Unexpected:
    cassette_set, match = min(near_misses, key=lambda miss: len(miss[1].changed))
    recorded = match.call.settings | {"model": match.call.model}
    today = settings_of(request) | {"model": request.model}
    return Unexpected(
        f"The call's settings changed, but its version is still {cassette_set.version} "
        f"({match.path}):\n"
        f"{describe_changes(recorded, today, match.changed)}\n"
        f"Record it again with {_RECORD}. If a setting cannot matter to this test, leave it out "
        f'with load(..., ignore=["{match.changed[0]}"]).'
    )


def _miss(
    sets: list[CassetteSet],
    marked: list[tuple[CassetteSet, str]],
    request: Request,
    prompt: str,
    test: str,
) -> Unexpected:
    files = marked or [
        (cassette_set, cassette_set.file_for(request, test)[0]) for cassette_set in sets
    ]
    known = [
        (cassette_set, path, cassette_set.masks.hide(call.prompt or ""))
        for cassette_set, path in files
        if path in cassette_set.cassettes
        for call in cassette_set.cassettes[path].calls
        if call.is_embedding == (request.api == "embeddings")
    ]
    if not known:
        folders = ", ".join(cassette_set.folder for cassette_set in sets)
        return Unexpected(
            f"Unexpected call to the model: no cassette in {folders} has its case.\n"
            f"{show(request)}\nRecord it with {_RECORD}."
        )

    def distance(candidate: tuple[CassetteSet, str, str]) -> int:
        cassette_set, _, recorded = candidate
        return len(set(recorded.split()) ^ set(cassette_set.masks.hide(prompt).split()))

    cassette_set, path, recorded = min(known, key=distance)
    return Unexpected(
        f"The prompt changed, but its version is still {cassette_set.version}.\n"
        f"{diff(recorded, cassette_set.masks.hide(prompt), names=(path, 'this call'))}\n"
        f"Give the prompt a new version and record it with {_RECORD}. "
        "If this part varies from run to run, hide it with load(..., mask=[REGEX])."
    )
