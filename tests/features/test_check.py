import random

import pytest

from pinfold.features.check import check
from pinfold.features.glossary import Vocabulary, parse_glossary
from pinfold.features.settings import load_settings

GLOSSARY = """\
# Glossary

### Source
A published work.
**Avoid:** paper, journal article (too narrow)

### Hypothesis
Avoid: guess

### Paper trail

```
### Not a term
```

## Everyday words
submit, see, named, exists
"""
CLEAN = """\
Feature: Sources
  Scenario Outline: Anything goes in a title
    Given two SOURCES named "a paper" and 'guess work' at /api/papers
    When I submit the source's <paper> hypotheses 3
    Then I don't see the paper trails
    Examples:
      | paper  |
      | zebras |
"""


@pytest.fixture
def findings(project):
    def run(files, settings=""):
        base = {"pyproject.toml": f"[tool.pinfold.features]\n{settings}", "GLOSSARY.md": GLOSSARY}
        project.write(base | {"features/clean.feature": CLEAN} | files)
        return [str(one) for one in check(load_settings(project.root)).findings]

    return run


def test_plurals_case_quotes_and_placeholders_are_no_findings(findings):
    assert findings({}) == []


def test_words_are_held_to_the_glossary(findings):
    feature = "Feature: Guesses\nScenario: s\nGiven Journal Articles exist\nThen I see a zebra\n"
    glossary = GLOSSARY.replace("## Everyday", "### Claim\n### source\n## Everyday")
    assert findings({"features/b.feature": feature, "GLOSSARY.md": glossary}) == [
        "GLOSSARY.md:16: unused-term: No scenario uses `Claim`.",
        "GLOSSARY.md:17: repeated-term: `source` is already defined on line 3.",
        "features/b.feature:1: refused-synonym: `guesses` is refused: write `Hypothesis`.",
        "features/b.feature:3: refused-synonym: `journal articles` is refused: write `Source`.",
        "features/b.feature:4: undefined-term: `zebra` is not in GLOSSARY.md. "
        "Define it, or add it to Everyday words.",
    ]


def test_repeats_and_contradictions_are_found_across_files(findings):
    first = """
        Feature: B
          Background:
            Given a source
          Scenario: one
            When I submit "x"
            Then I see 1
            And I see 2
          Scenario: another value
            When I submit "X"
            Then I see 3
        """
    second = """
        Feature: C
          Scenario: again
            Given a  Source
            When I submit "x"
            Then I see 2
            And I see 1
          Scenario: rival
            Given a source
            When I submit "x"
            Then I see 3
          Scenario: without the background
            When I submit "x"
            Then I see 4
        """
    assert findings({"features/b.feature": first, "features/c.feature": second}) == [
        "features/c.feature:2: repeated-scenario: `again` has the same steps as `one` "
        "(features/b.feature:4).",
        "features/c.feature:7: contradiction: `rival` has the same Given and When as `one` "
        "(features/b.feature:4), but a different Then.",
    ]


def test_files_that_run_nothing_are_findings(findings):
    found = findings(
        {
            "features/clean.feature": "Feature: A\nScenario: s\nGiven a source\noops\n",
            "features/d.feature": "Feature: D\nScenario Outline: o\nGiven <a>\nExamples:\n|a|\n",
            "features/e.feature": b"Feature: caf\xe9",
            "features/f.feature": "",
        }
    )
    assert [one.split(": ")[:2] for one in found] == [
        ["features/clean.feature:4", "parse-error"],
        ["features/d.feature:2", "empty"],
        ["features/e.feature:1", "parse-error"],
        ["features/f.feature:1", "empty"],
    ]


def test_steps_may_not_import_the_application(findings):
    files = {
        "src/app/db.py": "",
        "conftest.py": "import app",
        "features/conftest.py": "import pinfold.features\nfrom app import db",
        "features/steps.py": "import apple, helper\ndef f():\n  __import__('app.db')",
        "helper.py": "from src.app import db",
    }
    assert findings(files) == []
    found = findings(files, 'forbid_imports = ["app"]')
    places = ["features/conftest.py:2", "features/steps.py:3", "helper.py:1"]
    assert [one.split(": ")[0] for one in found] == places
    assert "(reached from features/steps.py:1)" in found[2]


@pytest.mark.parametrize(
    "line", ["Avoid: a1, b1", "_Avoid_: `a1` or `b1`.", "- avoid: a1,\n  b1", "Avoid:\n- a1\n- b1"]
)
def test_an_avoid_line_may_be_written_in_many_ways(line):
    glossary = parse_glossary(f"### Term\n{line}\n\nMore prose.")
    assert [one.words for one in glossary.phrases if one.refused] == [("a1",), ("b1",)]


def test_exactly_the_planted_word_is_unknown():
    pairs = "study studies, analysis analyses, mouse mice, criterion criteria, status statuses"
    forms = [pair.split() for pair in pairs.split(", ")]
    chance = random.Random(1)
    for _ in range(50):
        glossary = parse_glossary("".join(f"### {chance.choice(pair)}\n" for pair in forms))
        words = [chance.choice([str.upper, str.title])(chance.choice(pair)) for pair in forms]
        words.insert(chance.randrange(6), "student")
        read = Vocabulary(glossary).read(" the ".join(words))
        assert [word for word, phrase in read if not phrase] == ["student"]


def test_the_command_passes_fails_and_explains(project, findings):
    assert project.json("features", "check")["error"]["code"] == "bad_settings"
    findings({})
    assert project.json("features", "check")["data"]["scenarios"] == 1
    (project.root / "features/clean.feature").unlink()
    answer = project.json("features", "check")
    assert answer["error"]["exit_code"] == 1
    assert [one["kind"] for one in answer["data"]["findings"]] == ["empty"]
