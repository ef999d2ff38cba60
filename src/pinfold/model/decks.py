"""The loaded cassettes of a prompt version, and which of their calls answers a request."""

import os
import re
import sys
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from pinfold.core.diffs import diff
from pinfold.core.errors import BadInput, suggest
from pinfold.core.secrets import scrub
from pinfold.core.settings import StrPath
from pinfold.model import cassettes
from pinfold.model.call_settings import describe_changes, is_ignored, settings_of
from pinfold.model.calls import Mode, Request
from pinfold.model.cassettes import Call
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


class Deck:
    def __init__(
        self,
        folder: str,
        mode: Mode,
        when: Condition,
        marker: str | None,
        mask: Sequence[str],
        ignore: Sequence[str] = (),
        embeddings: bool = False,
    ) -> None:
        self.folder = folder
        self.version = os.path.basename(folder)
        self.when = when
        self.embeddings = embeddings
        self.ignore = [ignore] if isinstance(ignore, str) else list(ignore)
        if not all(isinstance(name, str) for name in self.ignore):
            raise BadInput(f'`ignore` takes names such as "temperature", not {ignore!r}.')
        self._marker = _compile(marker or _CASE, "marker")
        patterns = [mask] if isinstance(mask, str | re.Pattern) else mask
        self.masks = Masks([_compile(pattern, "mask") for pattern in patterns])
        self.cassettes = cassettes.read_all(folder) if mode != "live" else {}
        if mode == "replay" and not self.cassettes:
            home = os.path.dirname(folder)
            others = set(os.listdir(home) if os.path.isdir(home) else ()) - {self.version}
            hint = f" {suggest(self.version, others)}" if others else ""
            raise BadInput(f"No cassettes in {folder}. Record them with {_RECORD}.{hint}")
        self._cases = Markers()
        self._paths: dict[str, str] = {}
        self._by_prompt: dict[str, list[tuple[str, Call]]] = {}
        self._with_secrets: list[tuple[str, Call]] = []
        for path, cassette in self.cassettes.items():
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

    def shelf(self, request: Request, test: str) -> tuple[str, str | None]:
        """The file to record into, and its case. Calls without a case are filed by test."""
        # Examples in a system prompt may name other cases.
        for message in sorted(request.messages, key=lambda message: message.role == "system"):
            match = self._marker.search(message.text)
            case = match and match[1 if self._marker.groups else 0]
            if case and holds(request.text, case):
                return self._paths.get(case) or os.path.join(
                    self.folder, cassettes.file_name(case)
                ), case
        if path := self.marked(request):
            return path, self.cassettes[path].case
        return os.path.join(self.folder, cassettes.file_name(test or "unmarked")), None


def claiming(decks: list[Deck], request: Request) -> list[Deck]:
    """The versions that a request may belong to, by the surest sign that it gives."""
    if named := request.headers.get(VERSION_HEADER):
        return [deck for deck in decks if deck.version == named]
    if chosen := [deck for deck in decks if deck.when is not None and meets(request, deck.when)]:
        return chosen
    rest = [deck for deck in decks if deck.when is None]
    return [deck for deck in rest if holds(request.text, deck.version)] or rest


def ambiguous(decks: Sequence[Deck], request: Request) -> Unexpected:
    versions = " or ".join(deck.version for deck in decks)
    return Unexpected(
        f"This call could belong to {versions}. Tell them apart with "
        f'load("{decks[0].version}", when="words that only its prompt has"), or have the '
        f"application name the version in the prompt or in the header {VERSION_HEADER}.\n"
        f"{show(request)}"
    )


def replay(
    decks: list[Deck],
    request: Request,
    test: str,
    played: Counter[object],
    secrets: Mapping[str, str],
) -> Match:
    prompt = render(request)
    near_misses: list[tuple[Deck, Match]] = []
    for deck in decks:
        matches = list(deck.matches(request, prompt, secrets))
        near_misses += [(deck, match) for match in matches if match.changed]
        found = [match for match in matches if not match.changed]
        # Format 1 does not insist on its model, but must not let two models swap answers.
        found = [match for match in found if match.call.model == request.model] or found
        if found:
            # A test hears what it recorded itself: its next prompt was built on that reply.
            first = next((match for match in found if match.call.test == test), found[0])
            origin = first.path, first.call.test
            same = [match for match in found if (match.path, match.call.test) == origin]
            return _next(same, test, played)
    if near_misses:
        raise _other_settings(near_misses, request)
    marked = [(deck, file) for deck in decks if (file := deck.marked(request))]
    by_hand = not all(deck.cassettes[path].pinned for deck, path in marked)
    if by_hand and request.api != "embeddings":
        if len(marked) > 1:
            raise ambiguous([deck for deck, _ in marked], request)
        deck, path = marked[0]
        calls = deck.cassettes[path].calls
        return _next([Match(path, call, Values(), []) for call in calls], test, played)
    raise _miss(decks, marked, request, scrub(prompt, secrets), test)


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


def _other_settings(near_misses: list[tuple[Deck, Match]], request: Request) -> Unexpected:
    deck, match = min(near_misses, key=lambda miss: len(miss[1].changed))
    recorded = match.call.settings | {"model": match.call.model}
    today = settings_of(request) | {"model": request.model}
    return Unexpected(
        f"The call's settings changed, but its version is still {deck.version} ({match.path}):\n"
        f"{describe_changes(recorded, today, match.changed)}\n"
        f"Record it again with {_RECORD}. If a setting cannot matter to this test, leave it out "
        f'with load(..., ignore=["{match.changed[0]}"]).'
    )


def _miss(
    decks: list[Deck], marked: list[tuple[Deck, str]], request: Request, prompt: str, test: str
) -> Unexpected:
    shelves = marked or [(deck, deck.shelf(request, test)[0]) for deck in decks]
    known = [
        (deck, path, deck.masks.hide(call.prompt or ""))
        for deck, path in shelves
        if path in deck.cassettes
        for call in deck.cassettes[path].calls
        if call.is_embedding == (request.api == "embeddings")
    ]
    if not known:
        folders = ", ".join(deck.folder for deck in decks)
        return Unexpected(
            f"Unexpected call to the model: no cassette in {folders} has its case.\n"
            f"{show(request)}\nRecord it with {_RECORD}."
        )

    def distance(candidate: tuple[Deck, str, str]) -> int:
        deck, _, recorded = candidate
        return len(set(recorded.split()) ^ set(deck.masks.hide(prompt).split()))

    deck, path, recorded = min(known, key=distance)
    return Unexpected(
        f"The prompt changed, but its version is still {deck.version}.\n"
        f"{diff(recorded, deck.masks.hide(prompt), names=(path, 'this call'))}\n"
        f"Give the prompt a new version and record it with {_RECORD}. "
        "If this part varies from run to run, hide it with load(..., mask=[REGEX])."
    )
