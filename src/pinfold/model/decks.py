"""The loaded cassettes of a prompt version, and which of their calls answers a request."""

import os
import re
from collections import Counter
from collections.abc import Sequence

from pinfold.core.diffs import diff
from pinfold.core.errors import BadInput, suggest
from pinfold.core.settings import StrPath
from pinfold.model import cassettes
from pinfold.model.calls import Mode, Request
from pinfold.model.cassettes import Call
from pinfold.model.markers import Markers, holds
from pinfold.model.prompts import render, show
from pinfold.model.replies import Reply
from pinfold.model.script import Condition, Unexpected, meets

MASKED = "<masked>"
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


class Deck:
    def __init__(
        self, folder: str, mode: Mode, when: Condition, marker: str | None, mask: Sequence[str]
    ) -> None:
        self.folder, self.version, self.when = folder, os.path.basename(folder), when
        self._marker = _compile(marker or _CASE, "marker")
        self._masks = [
            _compile(one, "mask")
            for one in ([mask] if isinstance(mask, str | re.Pattern) else mask)
        ]
        self.cassettes = cassettes.read_all(folder) if mode != "live" else {}
        if mode == "replay" and not self.cassettes:
            home = os.path.dirname(folder)
            others = set(os.listdir(home) if os.path.isdir(home) else ()) - {self.version}
            hint = f" {suggest(self.version, others)}" if others else ""
            raise BadInput(f"No cassettes in {folder}. Record them with {_RECORD}.{hint}")
        self._cases = Markers()
        self._paths: dict[str, str] = {}
        self._by_prompt: dict[str, list[tuple[str, Call]]] = {}
        for path, cassette in self.cassettes.items():
            if cassette.case is not None:
                if (other := self._paths.setdefault(cassette.case, path)) != path:
                    raise BadInput(f"{other} and {path} both hold the case {cassette.case!r}.")
                self._cases.add(cassette.case)
            for call in cassette.calls:
                if call.prompt is not None:
                    self._by_prompt.setdefault(self.masked(call.prompt), []).append((path, call))

    def masked(self, prompt: str) -> str:
        for mask in self._masks:
            prompt = MASKED.join(mask.sub(MASKED, piece) for piece in prompt.split(MASKED))
        return prompt

    def exact(self, request: Request, prompt: str) -> list[tuple[str, Call]]:
        """The calls with this prompt. A mask may have hidden the case, so that is checked too."""
        found = self._by_prompt.get(self.masked(prompt), ())
        return [
            (path, call)
            for path, call in found
            if (case := self.cassettes[path].case) is None or holds(request.text, case)
        ]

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


def replay(decks: list[Deck], request: Request, test: str, played: Counter[object]) -> Reply:
    prompt = render(request)
    for deck in decks:
        if found := deck.exact(request, prompt):
            # A test hears what it recorded itself: its next prompt was built on that reply.
            path, first = next((one for one in found if one[1].test == test), found[0])
            calls = [call for at, call in found if at == path and call.test == first.test]
            return _next(path, calls, test, played)
    marked = [(deck, file) for deck in decks if (file := deck.marked(request))]
    if not all(deck.cassettes[path].pinned for deck, path in marked):
        if len(marked) > 1:
            raise ambiguous([deck for deck, _ in marked], request)
        deck, path = marked[0]
        return _next(path, deck.cassettes[path].calls, test, played)
    raise _miss(decks, marked, request, prompt, test)


def _next(path: str, calls: list[Call], test: str, played: Counter[object]) -> Reply:
    """In the order recorded, and then the last one again."""
    # Each test that is answered opens the file, whoever loaded it, so the gate sees that it must.
    os.close(os.open(path, os.O_RDONLY))
    key = test, path, calls[0].prompt
    reply = calls[min(played[key], len(calls) - 1)].reply
    played[key] += 1
    return Reply(reply) if isinstance(reply, str) else reply


def _miss(
    decks: list[Deck], marked: list[tuple[Deck, str]], request: Request, prompt: str, test: str
) -> Unexpected:
    shelves = marked or [(deck, deck.shelf(request, test)[0]) for deck in decks]
    known = [
        (deck, path, deck.masked(call.prompt or ""))
        for deck, path in shelves
        if path in deck.cassettes
        for call in deck.cassettes[path].calls
    ]
    if not known:
        folders = ", ".join(deck.folder for deck in decks)
        return Unexpected(
            f"Unexpected call to the model: no cassette in {folders} has its case.\n"
            f"{show(request)}\nRecord it with {_RECORD}."
        )

    def distance(one: tuple[Deck, str, str]) -> int:
        return len(set(one[2].split()) ^ set(one[0].masked(prompt).split()))

    deck, path, recorded = min(known, key=distance)
    return Unexpected(
        f"The prompt changed, but its version is still {deck.version}.\n"
        f"{diff(recorded, deck.masked(prompt), names=(path, 'this call'))}\n"
        f"Give the prompt a new version and record it with {_RECORD}. "
        "If this part varies from run to run, hide it with load(..., mask=[REGEX])."
    )
