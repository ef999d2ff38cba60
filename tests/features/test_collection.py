import json
import shutil
from pathlib import Path

import pytest

from pinfold.features.parsing import Unparsable, parse_feature

PUBLIC = Path(__file__).parents[3] / "shared/public-files/gherkin"
IMPORTS = "import pytest\nfrom pinfold.features import given, when, then, step, parameter_type\n"
LOOP_SCOPE = "asyncio_default_fixture_loop_scope=function"
ANYTHING = IMPORTS + "@step('{}')\ndef _(text): pass\n"


def results(pytester, *arguments):
    """Each test's name, with its failure text or else its outcome."""
    run = pytester.inline_run(*arguments)
    assert not run.getfailedcollections()
    return {
        report.nodeid.partition("::")[2]: report.longreprtext if report.failed else report.outcome
        for report in run.getreports("pytest_runtest_logreport")
        if report.when == "call" or not report.passed
    }


@pytest.mark.skipif(not PUBLIC.is_dir(), reason="Cucumber's test data is not here")
def test_cucumbers_own_files_collect_exactly_their_pickles(suite):
    pytester = suite({})
    shutil.copytree(PUBLIC, pytester.path / "features")
    items, run = pytester.inline_genitems("--strict-markers", "-Werror")
    assert not run.getfailedcollections()
    assert len({item.nodeid for item in items}) == len(items) > 100
    for file in PUBLIC.glob("*.feature"):
        lines = Path(f"{file}.pickles.ndjson").read_bytes().splitlines()
        pickles = [json.loads(line)["pickle"] for line in lines]
        assert [
            ([s.text for s in item.scenario.steps], {m.name for m in item.iter_markers()})
            for item in items
            if item.path.name == file.name
        ] == [
            ([s["text"] for s in one["steps"]], {tag["name"][1:] for tag in one["tags"]})
            for one in pickles
        ], file.name


def test_every_construct_reaches_its_steps(suite):
    pytester = suite(
        {
            "features/shop.feature": '''
                @shop
                Feature: Shop
                  Background:
                    Given 2 apples
                  Scenario: same name
                    Then there are 2
                  Scenario: same name
                    Then there are 3
                  Rule: baskets
                    Background:
                      Given 1 apple
                    @slow @issue:12
                    Scenario Outline: adding
                      When I add <more (kg)> apples
                      Then there are <sum>
                      Examples:
                        | more (kg) | sum |
                        | 1         | 4   |
                        | 2         | 5   |
                    Scenario: attachments
                      Then the prices are:
                        | fruit | price |
                        | apple | 3     |
                      And the note in RED is:
                        """json
                        {"a": 1}
                        """
                    @skip
                    Scenario: later
                      Then there are 99
                ''',
            "features/fr/panier.feature": "\ufeff# language: fr\r\nFonctionnalité: P\r\n"
            "  Scénario: a::b [c]\r\n    Soit 1 apple\r\n    Alors there are 1\r\n",
            "features/steps/shop.py": IMPORTS
            + """
import re
@pytest.fixture
def basket(): return []
@given("{int} apple(s)")
@when(re.compile(r"I add (\\d+) apples"))
def _(count, basket): basket += range(int(count))
@then("there are {int}")
def _(count, basket, request): assert len(basket) == count
@then("the prices are:")
def _(basket, rows): assert rows.dicts() == [{"fruit": "apple", "price": "3"}]
@then("the note in {colour} is:")
def _(colour, docstring):
    assert (colour, docstring, docstring.media_type) == ("red", '{"a": 1}', "json")
@parameter_type("colour", "RED|BLUE")
def _(text): return text.lower()
""",
        }
    )
    found = results(pytester, "--strict-markers", "-Werror")
    failure = found.pop("same name (2)")
    assert "assert 2 == 3" in failure
    assert "FAILED  features/shop.feature:8: Then there are 3" in failure
    assert "passed  features/shop.feature:4: Given 2 apples" in failure
    assert "pluggy" not in failure
    passing = ["a:b [c]", "same name", "adding[1-4]", "adding[2-5]", "attachments"]
    assert found == dict.fromkeys(passing, "passed") | {"later": "skipped"}
    assert list(results(pytester, "-m", "shop and slow")) == ["adding[1-4]", "adding[2-5]"]
    chosen = ["features/fr/panier.feature::a:b [c]", "features/shop.feature::adding[2-5]"]
    assert list(results(pytester, *chosen)) == ["a:b [c]", "adding[2-5]"]


def test_what_would_check_nothing_fails(suite):
    names = {
        "async": "Then it is false later",
        "wrapped": "Then a lambda hides a coroutine",
        "returned": "Then it returns False",
        "generator": "Then a lambda hides a generator",
        "setter": "Then the light is on",
        "ambiguous": "Given 3 cats",
        "table": "Given the light is on\n| a |",
        "typo": "Given a mistyped fixture",
        "empty": "",
    }
    pytester = suite(
        {
            "features/a.feature": "Feature: A\n"
            + "".join(f"Scenario: {name}\n{steps}\n" for name, steps in names.items()),
            "conftest.py": IMPORTS
            + """
@then("it is false later")
async def later(): assert False, "awaited"
then("a lambda hides a coroutine")(lambda: later())
then("a lambda hides a generator")(lambda: (x for x in ()))
then("it returns False")(lambda: 1 == 2)
given("the light is on")(lambda: None)
given("{int} cats")(lambda n: None)
given("{word} cats")(lambda n: None)
given("a mistyped fixture")(lambda tmp_pth: None)
""",
        }
    )
    found = results(pytester)
    assert "awaited" in found["async"] and "a.feature:3" in found["async"]
    assert "awaited" in found["wrapped"]
    assert "returned False" in found["returned"]
    assert "never ran" in found["generator"]
    assert "Undefined step" in found["setter"]
    assert "conftest.py:10: @given('{int} cats')" in found["ambiguous"]
    assert "conftest.py:11: @given('{word} cats')" in found["ambiguous"]
    assert "would ignore the step's table" in found["table"]
    assert "`tmp_pth`" in found["typo"]
    assert "no steps" in found["empty"]


def test_the_stub_for_an_undefined_step_can_be_pasted(suite):
    pytester = suite(
        {
            "features/a.feature": r"""
                Feature: A
                  Scenario: new
                    Given 3 of 4 "red" cups (50%) and/or a {brace} at 1.5 in C:\dir
                      | a |
                    * it's 5" wide
                """
        }
    )
    failure = results(pytester)["new"]
    assert "features/a.feature:3: Given 3 of 4" in failure
    stub = failure[failure.index("from pinfold") :]
    suite({"features/pasted.py": stub.replace("raise NotImplementedError", "pass")})
    assert results(pytester) == {"new": "passed"}


def test_fixtures_keep_their_params_scopes_and_teardown(suite):
    feature = "Feature: F\nScenario: one\nGiven a db\nScenario: two\nGiven a db\n"
    pytester = suite(
        {
            "features/a.feature": feature,
            "features/b.feature": feature,
            "features/steps.py": IMPORTS
            + """
@pytest.fixture(scope="module", params=["x", "y"])
def db(request):
    yield
    print("closed", request.param)
@pytest.fixture(autouse=True)
def only_for_features(request): assert request.path.suffix == ".feature"
given("a db")(lambda db: None)
""",
            "tests/test_plain.py": "def test_plain(): pass",
        }
    )
    result = pytester.runpytest("-sv")
    result.assert_outcomes(passed=9)
    assert result.stdout.str().count("closed x") == 2
    assert "b.feature::two[y]" in result.stdout.str()


@pytest.mark.parametrize("plugin", [[], ["-p", "pytest_asyncio.plugin", "-o", LOOP_SCOPE]])
def test_async_steps_share_a_loop_and_a_context(suite, plugin):
    fixture = "import pytest_asyncio\n@pytest_asyncio.fixture\nasync def loops(): return [now()]"
    pytester = suite(
        {
            "features/a.feature": "Feature: A\nScenario: s\nGiven one\nWhen sync\nThen two\n",
            "features/steps.py": f"""{IMPORTS}
import asyncio, contextvars
now, user = asyncio.get_running_loop, contextvars.ContextVar("user")
{fixture if plugin else "loops = pytest.fixture(lambda: [], name='loops')"}
@given("one")
async def _(loops): loops.append(now()); user.set("ann")
@when("sync")
def _(): asyncio.run(asyncio.sleep(0)); user.set(user.get() + "!")
@then("two")
async def _(loops): assert set(loops) == {{now()}} and user.get() == "ann!"
""",
        }
    )
    assert results(pytester, *plugin) == {"s": "passed"}


@pytest.mark.parametrize("mode", ["prepend", "importlib"])
def test_a_conftest_serves_its_folder_and_a_step_module_serves_all(suite, mode):
    files = {}
    for name in "ab":
        files[f"features/{name}/x.feature"] = (
            f"Feature: X\nScenario: {name}\nGiven from a\nAnd from b\nThen I am in {name}\n"
        )
        files[f"features/{name}/steps.py"] = IMPORTS + f"given('from {name}')(lambda: None)"
        files[f"features/{name}/conftest.py"] = (
            IMPORTS + f"@then('I am in {{word}}')\ndef _(where): assert where == '{name}'"
        )
    assert results(suite(files), f"--import-mode={mode}") == {"a": "passed", "b": "passed"}


def test_only_configured_features_are_collected(suite):
    feature = "Feature: A\nScenario: s\nGiven x\n"
    files = {"features/a.feature": feature, "other/b.feature": feature, "my_steps.py": ANYTHING}
    pytester = suite(files | {"setup.py": "raise SystemExit"}, 'paths = ["."]')
    pytester.runpytest().assert_outcomes(passed=2)
    suite({}, 'paths = ["features"]\nsteps = ["my_steps.py"]').runpytest().assert_outcomes(passed=1)
    result = suite({}, 'paths = ["feature"]').runpytest()
    assert result.ret != 0
    assert "`feature` does not exist" in result.stdout.str() + result.stderr.str()
    suite({"pyproject.toml": ""})
    assert pytester.runpytest().ret == pytest.ExitCode.NO_TESTS_COLLECTED


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        ("given('{colour}')(lambda c: None)", "steps.py:3: *"),
        ("given('{int}')(lambda: None)", "steps.py:3: * captures 1 value*"),
        ("@given('x')\ndef _(): yield", "yields, so its body would never run*"),
        ("@given\ndef _(): pass", "A step needs its text*"),
    ],
)
def test_a_bad_definition_stops_collection(suite, steps, message):
    files = {"features/a.feature": "Feature: A", "features/steps.py": IMPORTS + steps}
    result = suite(files).runpytest()
    result.assert_outcomes(errors=1)
    result.stdout.fnmatch_lines([f"*{message}"])


@pytest.mark.parametrize(
    ("text", "line"),
    [
        ("Feature: A\nScenario: s\nGiven x\nnonsense\n", 4),
        ("# language: xx\nFeature: A\n", 1),
        ("Feature: A\nScenario: s\ngiven x\nThen y\n", 3),
        ("Feature: A\n\nscenario: s\nGiven x\nScenario: t\nGiven y\n", 3),
        ("Feature: A\nScenario s\nGiven x\n", 2),
        ("Feature: A\nScenario: s\nGvien x\nThen y\n", 3),
        ("Feature: A\nScenario: s\nWe mean it.\nWhne x\nThen y\n", 4),
    ],
)
def test_text_that_would_not_run_names_its_line(text, line):
    with pytest.raises(Unparsable, match=rf"^a\.feature:{line}: "):
        parse_feature(text, "a.feature")


def test_the_gate_selects_scenarios_and_notices_new_steps(project):
    feature = "Feature: A\nScenario: cat\nGiven a cat\nScenario: dog\nGiven a dog\n"
    steps = IMPORTS + "@given('a cat')\ndef c(): pass\n@given('a dog')\ndef d(): return 1\n"
    files = {
        "pyproject.toml": "[tool.pinfold.features]",
        "features/a.feature": feature,
        "features/b.feature": "Feature: B\nScenario: fox\nGiven a cat\n",
        "features/steps/pets.py": steps,
        "test_plain.py": "def test_plain(): pass",
    }
    project.write(files).commit()

    def gate(changes):
        data = project.write(changes).json("gate")["data"]
        for name in changes.keys() - files.keys():
            (project.root / name).unlink()
        project.write(files)
        return {one.partition("::")[2] for one in data["selected"]}, data["failed"]

    assert gate({}) == ({"cat", "dog", "fox", "test_plain"}, 0)
    assert gate({}) == (set(), 0)
    assert gate({"features/steps/pets.py": steps.replace("return 1", "1 / 0")}) == ({"dog"}, 1)
    assert gate({"features/a.feature": feature.replace("a dog", "a cow")}) == ({"cat", "dog"}, 1)
    rival = "given('a {word}')(lambda pet: None)\n"
    for name in ("features/steps/pets.py", "features/steps/new.py", "features/conftest.py"):
        assert gate({})[1] == 0  # so that no scenario is due for having failed
        assert gate({name: files.get(name, IMPORTS) + rival})[1] == 3, name


def test_prose_may_start_like_a_step():
    text = "Feature: A\nWhen in doubt, ask.\nScenario: s\nThey say so\nwhen it rains.\nGiven x\n"
    assert len(parse_feature(text, "a.feature").scenarios[0].steps) == 1
