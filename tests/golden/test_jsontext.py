import json
import random
import re
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from pathlib import Path

import pydantic
import pytest

from pinfold.core.errors import BadInput
from pinfold.golden.jsontext import pretty

PUBLIC = Path(__file__).parents[3] / "shared/public-files/json"


def tokens(text):
    return re.findall(r'"(?:[^"\\]|\\.)*"|[][{}:,]|[^][{}:," \t\r\n]+', text)


def compact(text):
    return "".join(tokens(text))


def test_layout():
    assert (
        pretty(b'{"b":[1,{}],\r\n\t"a" : [ ]}')
        == '{\n  "b": [\n    1,\n    {}\n  ],\n  "a": []\n}\n'
    )


@pytest.mark.parametrize("options", [{}, {"sort_keys": True}])
@pytest.mark.parametrize(
    "text",
    [
        "[1.10,1e3,1E+3,-0,-0.0,1e999,123456789012345678901234567890]",
        r'["\u00e9","é","\/","\ud83d\ude00","\ud800","\\ud800","\\\udc00","a\": b",",","}"]',
        '{"a":1,"a":null,"k\\": ":"\u2028"}',
    ],
)
def test_tokens_are_kept(text, options):
    assert compact(pretty(text, **options)) == text


@pytest.mark.skipif(not PUBLIC.is_dir(), reason="the public JSON files are not here")
def test_every_public_file_keeps_its_tokens():
    paths = list(PUBLIC.glob("*.json"))
    assert len(paths) > 90
    for path in paths:
        raw = path.read_bytes()
        assert tokens(pretty(raw)) == tokens(raw.decode()), path.name
        assert sorted(tokens(pretty(raw, sort_keys=True))) == sorted(tokens(raw.decode()))


def test_random_documents_come_out_as_the_standard_library_indents_them():
    rng = random.Random(5)

    def text():
        return "".join(rng.choices('ab"\\:, {}[]\né', k=rng.randrange(5)))

    def value(depth):
        size = range(rng.randrange(4))
        match rng.randrange(4 if depth else 2):
            case 0:
                return rng.choice([None, True, 1, -2.5])
            case 1:
                return text()
            case 2:
                return [value(depth - 1) for _ in size]
        return {text(): value(depth - 1) for _ in size}

    for _ in range(300):
        document, ordered = [value(5)], rng.random() < 0.5
        expected = json.dumps(document, indent=2, ensure_ascii=False, sort_keys=ordered)
        assert pretty(document, sort_keys=ordered) == expected + "\n"


def test_python_values():
    @dataclass
    class Row:
        day: date

    class Model(pydantic.BaseModel):
        price: Decimal

    value = [Row(date(2024, 1, 2)), Model(price="1.10"), {"b", "a"}, {1: 1.0}]
    assert compact(pretty(value)) == '[{"day":"2024-01-02"},{"price":"1.10"},["a","b"],{"1":1.0}]'


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ("hello", "use golden.text"),
        (b"", "Not UTF-8 JSON"),
        (b'"\xff"', "Not UTF-8 JSON"),
        ("[NaN]", "Not UTF-8 JSON"),
        ({"a": float("nan")}, "no JSON form"),
        ({"a": object()}, "it holds a object"),
        ("[" * 201 + "]" * 201, "limit of 200"),
        ('{"a":' * 5000, "limit of 200"),
    ],
    ids=lambda value: repr(value)[:14],
)
def test_what_is_not_json_is_refused(value, message):
    with pytest.raises(BadInput, match=message):
        pretty(value)


def test_the_depth_limit_counts_no_bracket_in_a_string():
    text = "[" * 200 + '"\\\\","\\"' + "[" * 500 + '"' + "]" * 200
    assert compact(pretty(text, sort_keys=True)) == text


DOCUMENT = '{"id":1,"a.b":2,"x-y":3,"rows":[{"id":4,"k":"p"},{"id":5,"k":1.0},{"id":6}],"n":1.10}'


@pytest.mark.parametrize(
    ("mask", "hidden"),
    [
        ("$.id", [1]),
        ("$['a.b']", [2]),
        ('$["id", "x-y"]', [1, 3]),
        ("$.x-y", [3]),
        ("$..id", [1, 4, 5, 6]),
        ("$..['id']", [1, 4, 5, 6]),
        ("$.rows[*].id", [4, 5, 6]),
        ("$.rows.*.id", [4, 5, 6]),
        ("$.rows[0,-1].id", [4, 6]),
        ("$.rows[-2].id", [5]),
        ("$.rows[1:].id", [5, 6]),
        ("$.rows[::2].id", [4, 6]),
        ("$.rows[?@.k].id", [4, 5]),
        ("$.rows[?(@.k == 'p')].id", [4]),
        ("$.rows[?@['k']==1].id", [5]),
        ("$.rows[?@.k != 'p'].id", [5, 6]),
    ],
)
def test_masks_hide_what_they_select_and_nothing_else(mask, hidden):
    expected = DOCUMENT
    for number in hidden:
        expected = re.sub(rf":{number}(?=[,}}])", ':"<masked number>"', expected)
    assert compact(pretty(DOCUMENT, mask=[mask])) == expected


def test_masks_may_overlap_and_cover_containers_duplicates_and_escaped_keys():
    text = r'{"a":{"b":1},"t":1,"\u0074":2}'
    masked = pretty(text, mask=["$.a", "$.a.b", "$.t"])
    assert (
        compact(masked)
        == r'{"a":"<masked object>","t":"<masked number>","\u0074":"<masked number>"}'
    )


@pytest.mark.parametrize("mask", ["$.idd", "$.rows[3]", "$.id.x", "$[0]", "$.rows[?@.k == '1']"])
def test_a_mask_that_matches_nothing_is_an_error(mask):
    with pytest.raises(BadInput, match=re.escape(f"`{mask}` matches nothing")):
        pretty(DOCUMENT, mask=["$.id", mask])


@pytest.mark.parametrize("mask", ["id", "$.", "$[", "$[id]", "$[::0]", "$[?@.a > 1]", "$[,]", 7])
def test_a_mask_that_cannot_be_read_is_an_error(mask):
    with pytest.raises(BadInput, match="Cannot read the mask"):
        pretty(DOCUMENT, mask=[mask])
