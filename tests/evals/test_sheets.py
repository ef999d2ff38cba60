"""Sheets as people have them."""

import csv
import datetime
import random
import sys
from pathlib import Path

import openpyxl
import pytest

from pinfold.core.errors import BadInput, Missing
from pinfold.evals import load_cases


def load(text, name="cases.csv", **columns):
    Path(name).write_text(text)
    return load_cases(name, **columns)


def save_workbook(**sheets):
    workbook = openpyxl.Workbook()  # its first sheet stays empty
    for name, rows in sheets.items():
        sheet = workbook.create_sheet(name)
        for row in rows:
            sheet.append(row)
    workbook.save("cases.xlsx")
    return "cases.xlsx"


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", "question,answer\nWhy?,Because\n"),
        ("a.csv", "Our questions\n\nPrompt;Expected Output\nWhy?;Because\n"),
        ("a.tsv", "input\texpected\nWhy?\tBecause\n"),
        ("a.jsonl", '{"query": "Why?", "ground_truth": "Because"}'),
    ],
)
def test_usual_column_names_need_no_settings(name, text):
    [case] = load(text, name)
    assert (case.input, case.reference, case.expected) == ("Why?", "Because", {})


def test_own_column_names_can_be_given():
    text = "No.,Topic,Message,Inputs,Intent,Tone\n7,billing,Pay me,none,refund,-\n"
    [case] = load(
        text,
        id="No.",
        category="topic",
        input=["message", "Inputs"],
        expected={"intent": "Intent", "tone": "Tone"},
    )
    assert (case.id, case.category, case.expected) == ("7", "billing", {"intent": "refund"})
    assert case.input == {"message": "Pay me", "Inputs": "none"}
    with pytest.raises(BadInput, match=r"no `intnet`\. Did you mean `Intent`"):
        load(text, input=["Message", "Inputs"], expected="intnet")


def test_a_row_keeps_its_id_when_the_sheet_is_sorted():
    ids = [case.id for case in load("question\na\nb\na\n")]
    assert [case.id for case in load("question\nb\nnew\na\n")][::2] == [ids[1], ids[0]]
    assert ids[2] == f"{ids[0]}-2"


def test_prose_with_commas_quotes_and_lines_survives():
    chance = random.Random(6)
    words = ["Hello,\nwhere", "is it, Bob", '55"', '"so"', "a\n\nb", "é; yes", "-1"]
    for separator in ",;\t":
        rows = [[" ".join(chance.sample(words, 3)) for _ in "qa"] for _ in range(60)]
        with open("cases.csv", "w", newline="", encoding="utf-8") as file:
            csv.writer(file, delimiter=separator).writerows([["question", "answer"], *rows])
        assert [[case.input, case.reference] for case in load_cases("cases.csv")] == rows


def test_stray_quotes_never_lose_a_row():
    chance = random.Random(7)
    refused = 0
    for _ in range(300):
        separator = chance.choice(",;\t")
        cells = chance.choices(["plain", "two words", '"Where', '55"'], [4, 4, 1, 1], k=10)
        rows = [separator.join(cells[start : start + 2]) for start in range(0, 10, 2)]
        try:
            assert len(load("\n".join([f"question{separator}answer", *rows]))) == 5
        except BadInput as error:
            assert ", row " in str(error)
            refused += 1
    assert 50 < refused < 250


def test_a_workbook_gives_the_cells_as_they_read():
    answers = [10.5, 3, True, datetime.date(2025, 1, 31), "two\nlines", None]
    rows = [
        ["Our cases"],
        [],
        ["Question", "Answer"],
        *([n, answer] for n, answer in enumerate(answers)),
    ]
    cases = load_cases(save_workbook(main=rows))
    texts = ["10.5", "3", "true", "2025-01-31", "two\nlines", None]
    assert [case.reference for case in cases] == texts
    assert cases[0].place == "cases.xlsx, sheet main, row 4"


def test_a_workbook_leaves_nothing_out_in_silence(monkeypatch):
    head = ["question", "answer"]
    path = save_workbook(a=[head, ["q", "=1+1"]], b=[head, ["q", "#N/A"]], c=[head, ["q", "ok"]])
    for sheet, message in {None: "sheets a, b, c", "a": "B2 .* formula", "b": "#N/A"}.items():
        with pytest.raises(BadInput, match=message):
            load_cases(path, sheet=sheet)
    assert load_cases(path, sheet="c")[0].reference == "ok"
    monkeypatch.setitem(sys.modules, "openpyxl", None)
    with pytest.raises(Missing, match="`xlsx` extra"):
        load_cases(path)
