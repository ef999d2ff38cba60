"""A request has all the words of every route that can match it."""

import random
import re

import pytest

from pinfold.gate import model
from pinfold.gate.frameworks import routes

# Each piece of a regular expression, with texts that it matches.
PIECES = {
    "items": ["items"],
    "v1": ["v1"],
    "/": ["/"],
    "-": ["-"],
    r"\.": ["."],
    ".": ["x", "/"],
    r"\d+": ["7", "42"],
    "s?": ["", "s"],
    "/?": ["", "/"],
    "[a-z/]*": ["", "a/b"],
    "(?P<NAME>[^/]+)": ["me", "a.b"],
    "(new|old/)": ["new", "old/"],
    "(?:/all)?": ["", "/all"],
    "x{0,2}": ["", "xx"],
    r"\x41": ["A"],
}


def words_of(pattern):
    table = routes.Table([routes.Route("", pattern, [], None, None)], has_whole_paths=True)
    [(cell, _)] = routes.cells_of("urls.py", table)
    return set(model.words_of(cell))


@pytest.mark.parametrize("seed", range(3))
def test_a_matching_path_has_all_the_words_of_a_regex(seed):
    rng = random.Random(seed)
    with_words = 0
    for _ in range(1500):
        pieces = rng.choices(list(PIECES), k=rng.randrange(6))
        start, end = rng.choice(["^", "^", ""]), rng.choice(["$", r"\Z", ""])
        body = "".join(piece.replace("NAME", f"n{at}") for at, piece in enumerate(pieces))
        path = "".join(rng.choice(PIECES[piece]) for piece in pieces)
        path = ("" if start else rng.choice(["", "pre"])) + path
        path += "" if end else rng.choice(["", "post"])
        assert re.search(start + body + end, path)
        words = words_of("/" + routes.from_regex(start + body + end, is_end=True))
        assert words <= routes.requested(f"/{path}"), (start + body + end, path)
        with_words += len(words) > 1
    assert with_words > 50


@pytest.mark.parametrize(
    ("route", "matching", "other"),
    [
        ("/items/<int:id>/edit", "/items/3/edit", "/items/3"),
        ("/items/{id}", "/items/3", "/users/3"),
        ("/items", "/items/", "/items/3"),
        ("/files/{name}.json", "/files/a.json", "/files/a.xml"),
        ("/v{number}/items", "/v2/items", "/v2/users"),
        ("/", "/", "/items"),
    ],
)
def test_placeholders(route, matching, other):
    words = words_of(routes.from_placeholders(route))
    assert words <= routes.requested(matching)
    assert not words <= routes.requested(other)
