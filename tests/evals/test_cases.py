import json
from pathlib import Path

import pytest

from pinfold.core.errors import BadInput
from pinfold.evals import Case, load_cases

CASES = [
    Case("007", "negation", {"text": "a, b"}, {"verdict": "no"}, {"verdict": ["unclear", "n/a"]}),
    Case("c2", "plain", {"text": "é"}, {"verdict": "yes"}),
]
ROWS = [
    {key: getattr(case, key) for key in ("id", "category", "input", "expected", "acceptable")}
    for case in CASES
]
CSV = """id,category,input.text,expected.verdict,acceptable.verdict
007,negation,"a, b",no,unclear|n/a
c2,plain,é,yes,
"""
FILES = {
    "a.json": json.dumps(ROWS),
    "wrapped.json": json.dumps({"cases": ROWS}),
    "a.jsonl": "\n\n".join(map(json.dumps, ROWS)),
    "a.yaml": """
- {id: 007, category: negation, input: {text: "a, b"}, expected: {verdict: no},
   acceptable: {verdict: [unclear, n/a]}}
---
{id: c2, category: plain, input: {text: é}, expected: {verdict: yes}}
""",
    "a.toml": """
[[cases]]
id = "007"
category = "negation"
input.text = "a, b"
expected.verdict = "no"
acceptable.verdict = ["unclear", "n/a"]
[[cases]]
id = "c2"
category = "plain"
input.text = "é"
expected.verdict = "yes"
""",
    "a.csv": CSV,
    "saved.CSV": "\ufeffMy cases;;\r\n\r\n ID ;Category;Input.text;EXPECTED.VERDICT;"
    "acceptable.verdict;\r\n007;negation;a, b; no ;unclear | n/a\r\n;;;\r\nc2;plain;é;yes;\r\n",
}


def load(name, text):
    Path(name).write_bytes(text.encode())
    return load_cases(name)


@pytest.mark.parametrize("name", FILES)
def test_every_format_gives_the_same_cases(name):
    assert load(name, FILES[name]) == CASES


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.csv", CSV + "007,x,y,no,", r"a.csv, row 4: duplicate id `007`.*a.csv, row 2"),
        ("a.csv", CSV.replace("yes", ""), r"a.csv, row 3: `c2` is missing .* `verdict`"),
        ("a.csv", CSV.replace("yes,", "yes"), r"a.csv, row 3 has 4 of the header's 5 cells"),
        ("a.tsv", 'id\tinput\na\t"Where\nb\tpay me\nc\t55"\n', "row 2: a quote .* next 2 row"),
        ("a.csv", 'question,answer\n"Where,a\npay,b\n55",c\n', "row 2: a quote .* next 2 row"),
        ("a.csv", "text,intent\nhi,greeting\nwhy,question\nbye,end", "no header row"),
        ("a.csv", "question,prompt\na,b", "`question` and `prompt` could each be the input"),
        ("a.csv", "question,answer\n,b", "row 2: the case has neither an input nor an id"),
        ("a.json", '[{"text": "a", "intent": "b"}]', "which of text, intent is the input"),
        ("a.csv", CSV.replace('"', ""), r"row 2 has more cells"),
        ("a.csv", CSV.replace('b"', "b"), r"row 2: .* quotes"),
        ("a.csv", CSV.replace("acceptable", "expected"), r"row 1: the column"),
        ("a.csv", CSV.replace("acceptable", "acceptible"), r"Did you mean `acceptable`"),
        ("a.csv", "a,b\n1,2", "no header row"),
        ("a.csv", CSV.splitlines()[0], "No cases"),
        ("a.json", "[]", "No cases"),
        ("a.json", '[{"id": "a", "category": [1]}]', "row 1: .* `category`"),
        ("a.json", '{"id": "a", "critical": "y"}', "must name its stages"),
        ("a.json", '{"id": "a", "expected": {"v": "No"}, "critical": {"v": "no."}}', "both"),
        ("a.xlsx", "not a zip", "cannot be read as an .xlsx"),
        ("a.json", '{"id": "a", "id": "b"}', "`id` appears twice"),
        ("a.json", "[" * 100_000, "limit of 100 levels"),
        ("a.jsonl", FILES["a.jsonl"] + "\n{oops", "a.jsonl, row 4"),
        ("a.yaml", "id: a\nid: b", "a.yaml:2:1: the key `id`"),
        ("a.yaml", "id: a\ncategory: x\nexpected:\n  v:", "missing its expected label for `v`"),
        ("a.yaml", "a: [", "a.yaml:2:1: "),
        ("a.yaml", "[" * 500, "limit"),
        (
            "a.yaml",
            "- &a0 [x]\n" + "".join(f"- &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40)),
            "limit",
        ),
        ("a.toml", "[[cases]", "a.toml: .*line 1"),
        ("a.txt", "", "not a case file"),
    ],
    ids=lambda value: value[:24],
)
def test_a_bad_file_names_the_place_and_the_cause(name, text, message):
    with pytest.raises(BadInput, match=f"(?s){message}"):
        load(name, text)


def test_a_folder_is_one_dataset():
    Path("cases/more").mkdir(parents=True)
    Path("cases/README.md").touch()
    with pytest.raises(BadInput, match="No cases"):
        load_cases("cases")
    load("cases/a.csv", CSV)
    load("cases/more/b.json", json.dumps(ROWS[1] | {"id": "c3", "note": "kept"}))
    assert [case.metadata for case in load_cases("cases")] == [{}, {}, {"note": "kept"}]
    load("cases/z.json", json.dumps(ROWS[1]))
    with pytest.raises(BadInput, match=r"z\.json, row 1: duplicate id `c2`.*a\.csv, row 3"):
        load_cases("cases")
