import random
import sys

import pytest

from pinfold.core.errors import BadInput
from pinfold.model import ScriptedModel, cassettes, documents

PINNED = """\
format: 1
case: case-17
calls:
- prompt: |
    user:
      Plan case-17.
      Today is <masked>.
  reply: first
- prompt: |
    user:
      Plan case-17.
      Today is <masked>.
  reply:
    text: second
    usage: {input: 5, output: 2}
"""
DATE = r"\d{4}-\d\d-\d\d"


@pytest.fixture
def shelve(tmp_path):
    def write(files):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return tmp_path

    return write


@pytest.mark.parametrize(
    "saved", [PINNED, "\ufeff" + PINNED.replace("\n", "\r\n")], ids=["lf", "windows"]
)
def test_replies_come_in_order_and_the_last_stands(scripted_model, shelve, ask, saved):
    scripted_model.load("plan@v1", folder=shelve({"plan@v1/a.yaml": saved}), mask=[DATE])
    heard = [ask(scripted_model, f"Plan case-17.\nToday is 2030-01-0{day}.") for day in "123"]
    assert heard == ["first", "second", "second"]
    assert scripted_model.ledger.total.input == 10


def test_changed_prompt_fails_with_its_diff(scripted_model, shelve, ask):
    scripted_model.load("plan@v1", folder=shelve({"plan@v1/a.yaml": PINNED}), mask=[DATE])
    scripted_model.when().reply("a default must not hide it")
    assert ask(scripted_model, "Plan case-17 well.\nToday is 2030-01-01.") == 400
    assert ask(scripted_model, "Plan case-18.") == 400
    changed, missing = scripted_model.take_problems()
    assert "its version is still plan@v1" in changed
    assert "\n-  Plan case-17.\n+  Plan case-17 well.\n   Today is <masked>." in changed
    assert "no cassette" in missing and "--model-mode=record" in missing


def test_mask_that_hides_the_case_does_not_mix_cases_up(scripted_model, shelve, ask):
    other = PINNED.replace("17", "18").replace("first", "other")
    folder = shelve({"plan@v1/a.yaml": PINNED, "plan@v1/b.yaml": other})
    scripted_model.load("plan@v1", folder=folder, mask=[r"\d+"])
    assert ask(scripted_model, "Plan case-18.\nToday is 5.") == "other"


def test_versions_that_share_a_case_are_told_apart(scripted_model, shelve, ask):
    folder = shelve(
        {
            "plan@v1/case-1.yaml": "calls: [reply: planned]",
            "extract@v2/case-1.JSON": '{"calls": [{"reply": "extracted"}]}',
            "plan@v1/README.md": "notes",
        }
    )
    scripted_model.load("plan@v1", "extract@v2", folder=folder)
    assert ask(scripted_model, "extract@v2 case-1") == "extracted"
    assert ask(scripted_model, "case-1", headers={"X-Pinfold-Prompt": "plan@v1"}) == "planned"
    assert ask(scripted_model, "case-1") == 400
    assert "plan@v1 or extract@v2" in scripted_model.take_problems()[0]
    scripted_model.load("extract@v2", folder=folder, when="Extract")
    assert [ask(scripted_model, "Extract case-1"), ask(scripted_model, "case-1")] == [
        "extracted",
        "planned",
    ]
    scripted_model.when("case-1").once("rules come first")
    assert ask(scripted_model, "case-1") == "rules come first"


def test_every_user_of_a_cassette_opens_it(scripted_model, shelve, ask):
    """The gate learns from these events what a test depends on."""
    folder, opened = shelve({"p@v1/case-1.yaml": "calls: [reply: a]"}), []
    path = str(folder / "p@v1" / "case-1.yaml")
    sys.addaudithook(lambda event, given: event == "open" and given[0] == path and opened.append(1))
    scripted_model.load("p@v1", folder=folder)
    scripted_model.load("p@v1", folder=folder)
    assert len(opened) == 2
    with ScriptedModel(parent=scripted_model) as later:
        assert (ask(later, "case-1"), len(opened)) == ("a", 3)
    shelve({"p@v1/case-1.yaml": "calls: [reply: b]"})
    scripted_model.load("p@v1", folder=folder)
    assert ask(scripted_model, "case-1") == "b"


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60))
BAD = {
    "syntax": ("calls:\n- reply: [a\n", r"c.yaml:3:1: did not find"),
    "empty": ("# nothing\n", r"c.yaml is empty"),
    "no calls": ("calls: []", r"c.yaml: \$: `calls` is empty"),
    "typo": ("calls: [{reply: {txet: a}}]", r"c.yaml: \$.calls\[0\].reply: .*Did you mean `text`"),
    "type": ("calls: [{reply: 42}]", r"c.yaml: \$.calls\[0\].reply: Expected"),
    "usage": ("calls: [{reply: {usage: {cache_read: 1}}}]", r"calls\[0\].reply.usage: .*cached"),
    "twice": ("calls:\n- reply: a\n  reply: b", r"c.yaml:3:3: the key `reply` appears twice"),
    "newer": ("format: 3\nnew: 1", r"c.yaml: format 3 is not 1 or 2"),
    "api": ("calls: [{reply: a, api: chta}]", "Did you mean `chat`"),
    "wire": ("calls: [{reply: a, api: chat, wire: {reply_digest: x, body: '{'}}]", "Not a JSON"),
    "mixed": ("calls: [{reply: a}, {reply: a, prompt: b}]", "every call a `prompt`"),
    "deep": ("[" * 100_000, r"c.yaml:1:\d+: (over the limit|.* depth)"),
    "aliases": (BOMB, r"c.yaml:\d+:\d+: over the limit"),
    "endless": ("calls: &a [*a]", "over the limit"),
    "code": ("calls: !!python/name:os.getcwd ''", r"c.yaml:1:8: could not determine"),
    "control": ("calls: \x00", "c.yaml: unacceptable character"),
    "encoding": (b"calls: \xe9", "c.yaml is not UTF-8"),
}


@pytest.mark.parametrize("kind", BAD)
def test_malformed_cassette_names_its_file_and_place(scripted_model, shelve, kind):
    text, complaint = BAD[kind]
    with pytest.raises(BadInput, match=complaint):
        scripted_model.load("p@v1", folder=shelve({"p@v1/c.yaml": text}))


def test_mistakes_in_load(scripted_model, shelve):
    folder = shelve(
        {
            "plan@v1/a.yaml": PINNED,
            "two@v1/a.yaml": PINNED,
            "two@v1/b.yaml": PINNED,
            "json@v1/a.json": '{\n"calls": [,]}',
        }
    )
    for version, options, complaint in [
        ("plan@v2", {}, "Did you mean `plan@v1`"),
        ("../plan@v1", {}, "is a name such as"),
        ("two@v1", {}, "both hold the case"),
        ("json@v1", {}, r"a\.json:2:11: Expecting value"),
        ("plan@v1", {"mask": ["("]}, "no regular expression"),
        ("plan@v1", {"mask": [".*"]}, "matches the empty text"),
    ]:
        with pytest.raises(BadInput, match=complaint):
            scripted_model.load(version, folder=folder, **options)


def test_plain_words_stay_words():
    parsed = documents.parse("a: [NO, on, 12:30, 01234, 2030-01-01, 1e+3, -7, true, ~]", "f", dict)
    assert parsed == {"a": ["NO", "on", "12:30", "01234", "2030-01-01", 1000.0, -7, True, None]}


def test_any_text_survives_a_file(tmp_path):
    rng = random.Random(1)
    pieces = [
        *" \n\t\r:#-'\"\\|é\x85\u2028\ufeff\x00\x7f\U0001f600",
        "1e3",
        "no",
        "null",
        "---",
        "<<",
        "=",
        "word " * 30,
    ]
    texts = ["".join(rng.choices(pieces, k=rng.randint(0, 6))) for _ in range(600)]
    path = str(tmp_path / "c.yaml")
    cassettes.write(path, None, [cassettes.Call(prompt=t, reply=t) for t in texts], replace=True)
    assert [(call.prompt, call.reply) for call in cassettes.read(path).calls] == [
        (t, t) for t in texts
    ]


def test_file_names_are_safe_and_distinct():
    names = [cassettes.file_name(one) for one in ("case-1", "Case-1", "../case-1", "é", "x" * 999)]
    assert names[0] == "case-1.yaml"
    assert len({name.lower() for name in names}) == 5
    assert all("/" not in name and name[0] != "." and len(name) < 100 for name in names)
