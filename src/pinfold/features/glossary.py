"""Read GLOSSARY.md, and tell which of its entries the words of a sentence are."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache

# English words with no meaning of their own, which no glossary should have to list.
_GRAMMAR = """
a about above after again against all already also am an and another any are as at be because been
before being below between both but by can cannot could did do does doing during each either every
for from had has have having he her here him his how i if in into is it its itself just may me more
most must my neither no none nor not of off on once one only onto or other our out over own same
shall she should so some still such than that the their them then there these they this those
through to too twice under until up us was we were what when where whether which while who whom
whose why will with within without would yet you your given two three four five six seven eight
nine ten zero first second third
"""
_ENDINGS = [
    *[("", "s"), ("", "es"), ("y", "ies"), ("is", "es"), ("ion", "ia"), ("non", "na")],
    *[("um", "a"), ("us", "i"), ("us", "ora"), ("ex", "ices"), ("ix", "ices"), ("a", "ae")],
    *[("f", "ves"), ("fe", "ves"), ("z", "zzes"), ("man", "men"), ("child", "children")],
    *[("person", "people"), ("ouse", "ice"), ("foot", "feet"), ("tooth", "teeth"), ("ma", "mata")],
]
_WORD = re.compile(r"[^\W_]+(?:'[^\W_]+)*")
_CONTRACTION = re.compile(r"'(s|re|ve|ll|d|m)$|n't$")
_HEADING = re.compile(r" {0,3}(#{1,6})\s+(.*)")
_AVOID = re.compile(r"[\s>*_+-]*avoid[\s*_]*:(.*)", re.IGNORECASE)


@dataclass(frozen=True)
class Term:
    name: str
    line: int


@dataclass(frozen=True)
class Phrase:
    """Words that name `term`, or that are refused in its favour."""

    words: tuple[str, ...]
    term: Term
    refused: bool


@dataclass
class Glossary:
    terms: list[Term] = field(default_factory=list)
    phrases: list[Phrase] = field(default_factory=list)
    everyday: set[str] = field(default_factory=set)


def words_of(text: str) -> list[str]:
    """Lower-case words, without possessives and contractions."""
    text = unicodedata.normalize("NFKC", text).casefold().replace("\u2019", "'")
    text = text.replace("can't", "can").replace("won't", "will")
    return [_CONTRACTION.sub("", word) or word for word in _WORD.findall(text)]


def parse_glossary(text: str) -> Glossary:
    reader = _Reader()
    # Comments are blanked and not cut out, so that line numbers stay right.
    text = re.sub(r"<!--.*?(-->|\Z)", lambda found: "\n" * found[0].count("\n"), text, flags=re.S)
    for number, line in enumerate(text.split("\n"), 1):
        reader.read(number, line)
    return reader.glossary


@dataclass
class _Reader:
    """Builds a glossary line by line."""

    glossary: Glossary = field(default_factory=Glossary)
    term: Term | None = None  # whose entry this is
    in_everyday_words: bool = False
    in_code: bool = False
    in_avoid_list: bool = False  # the last line's list of synonyms goes on

    def read(self, number: int, line: str) -> None:
        if line.lstrip().startswith(("```", "~~~")):
            self.in_code = not self.in_code
        elif not self.in_code and (heading := _HEADING.match(line)):
            self._heading(number, len(heading[1]), heading[2].strip(" \t#*_`:"))
        elif self.in_everyday_words:
            self.glossary.everyday.update(words_of(line))
        elif self.term and not self.in_code:
            self._synonyms(line, self.term)

    def _heading(self, number: int, level: int, title: str) -> None:
        self.in_avoid_list = False
        if level < 3:
            self.term = None
            self.in_everyday_words = words_of(title) == ["everyday", "words"]
        elif level == 3 and not self.in_everyday_words and words_of(title):
            self.term = Term(title, number)
            self.glossary.terms.append(self.term)
            # "Digital object identifier (DOI)" gives the term two names.
            names = re.split(r"[()]| / ", title)
            self.glossary.phrases += _phrases(names, self.term, refused=False)

    def _synonyms(self, line: str, term: Term) -> None:
        avoid = _AVOID.match(line)
        if not avoid and not self.in_avoid_list:
            return
        listed = re.sub(r"\([^()]*\)", "", avoid[1] if avoid else line).strip(" \t*_")
        before_explanation = re.split(r"\.\s|\s[-\u2013\u2014]\s", listed)[0]
        synonyms = re.split(r"[,;/]|\bor\b", before_explanation)
        self.glossary.phrases += _phrases(synonyms, term, refused=True)
        # The list goes on after a comma, or as bullets under a bare "Avoid:".
        bullet = line.lstrip().startswith(("- ", "* ")) and not avoid
        self.in_avoid_list = listed.endswith(",") or bullet or bool(avoid and not listed)


def _phrases(texts: list[str], term: Term, *, refused: bool) -> list[Phrase]:
    return [Phrase(tuple(words), term, refused) for text in texts if (words := words_of(text))]


def _numbers(word: str) -> set[str]:
    """`word`, and what its plural or singular might be."""
    forms = {word}
    for pair in _ENDINGS:
        for old, new in (pair, pair[::-1]):
            if word.endswith(old) and len(form := word.removesuffix(old) + new) > 2:
                forms.add(form)
    return forms


def _tenses(word: str) -> set[str]:
    stems = (word, word.removesuffix("e"), word + word[-1], word.removesuffix("y") + "i")
    return {stem + ending for stem in stems for ending in ("ed", "ing")}


class Vocabulary:
    """The phrases are a tree of their words, so that many which start alike cost no more."""

    def __init__(self, glossary: Glossary) -> None:
        self._grammar = set(_GRAMMAR.split())
        self._plain = set(self._grammar)
        for word in glossary.everyday:
            self._plain |= _numbers(word) | _tenses(word)
        self._next: dict[tuple[int, str], set[int]] = defaultdict(set)
        self._phrases: dict[int, tuple[int, Phrase]] = {}

        @cache
        def forms(word: str, refused: bool) -> set[str]:
            return _numbers(word) - self._grammar | {word} | (set() if refused else _tenses(word))

        nodes: dict[tuple[int, str, bool], int] = {}  # 0 is the root
        for order, phrase in enumerate(glossary.phrases):
            start = 0
            for word in phrase.words:
                before = start
                key = (before, word, phrase.refused)
                start = nodes.setdefault(key, len(nodes) + 1)
                for form in forms(word, phrase.refused):
                    self._next[before, form].add(start)
            self._phrases.setdefault(start, (order, phrase))

    def read(self, text: str) -> Iterator[tuple[str, Phrase | None]]:
        """Each glossary phrase in `text`, and with None each word that the glossary lacks."""
        words = words_of(text)
        at = 0
        while at < len(words):
            # The longest phrase wins, then one spelt exactly so, then a term over a synonym.
            fits = [
                (len(here), phrase.words == here, not phrase.refused, -order, phrase)
                for here, order, phrase in self._starting(words, at)
            ]
            length, *_, phrase = max(fits) if fits else (1, None)
            if phrase or not (words[at] in self._plain or re.search(r"\d", words[at])):
                yield " ".join(words[at : at + length]), phrase
            at += length

    def _starting(self, words: list[str], at: int) -> Iterator[tuple[tuple[str, ...], int, Phrase]]:
        starts = {0}
        for end in range(at, len(words)):
            starts = {
                following
                for start in starts
                for following in self._next.get((start, words[end]), ())
            }
            if not starts:
                return
            for start in filter(self._phrases.__contains__, starts):
                yield tuple(words[at : end + 1]), *self._phrases[start]
