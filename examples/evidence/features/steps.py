from types import SimpleNamespace

import pytest

from pinfold.features import given, then, when


@pytest.fixture
def seen():
    return SimpleNamespace()


@given("the source {string}")
@given("the retracted source {string}")
def _(doi, seen):
    seen.doi = doi


@when("I ask the question {string}")
def _(text, api, seen):
    seen.question = api.ask(text, seen.doi)
    seen.claim = next(iter(seen.question["claims"]), None)


@when("the reviewer {string} approves")
@when("{string} tries to approve")
def _(name, api, seen):
    seen.objections = api.approve(seen.question["id"], name)


@then("the source is not eligible")
def _(seen):
    assert (seen.question["status"], seen.claim) == ("ineligible", None)


@then("the claim is a hypothesis")
def _(seen):
    assert seen.claim["kind"] == "hypothesis"


@then("the claim is about the species {string}")
def _(species, seen):
    assert seen.claim["species"] == species


@then("the claim is {word}")
def _(standing, seen):
    assert seen.claim[standing]


@then("the claim is not {word}")
def _(standing, seen):
    assert not seen.claim[standing]


@then("they are refused")
def _(seen):
    assert seen.objections == ["reviewer"]


@then("the summary says:")
def _(docstring, api, seen):
    assert api.summary(seen.question["id"]) == f"{docstring}\n"


@then("the summary is empty")
def _(api, seen):
    assert api.summary(seen.question["id"]) == ""
