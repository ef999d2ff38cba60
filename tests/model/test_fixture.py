"""The fixtures, through real pytest."""

import os


def outcomes(result):
    """For each test, its first report that is not a pass."""
    found = {}
    for report in result.getreports("pytest_runtest_logreport"):
        name = report.nodeid.rpartition("::")[2]
        if not report.passed and found.get(name, "passed") == "passed":
            found[name] = f"{report.when} {report.outcome}: {report.longreprtext} {report.sections}"
        found.setdefault(name, "passed")
    return found


def test_what_the_application_swallows_still_fails(inner):
    inner.makepyfile(
        """
        import unittest, pytest
        from asking import ask

        def test_swallowed(scripted_model):
            scripted_model.when("invoice-9").reply("a")
            scripted_model.when("case-17").reply("b")
            scripted_model.when("zebra").reply("c")
            ask(scripted_model, "about case-18")

        def test_unused(scripted_model): scripted_model.expect("a")
        def test_unused_once(scripted_model): scripted_model.when("x").once("a")
        def test_standing_may_idle(scripted_model): scripted_model.when("x").reply("a")
        def test_own_failure(scripted_model): assert ask(scripted_model, "hi") == "a"

        def test_skip(scripted_model):
            scripted_model.expect("a")
            pytest.skip("no")

        def test_skip_hides_nothing(scripted_model):
            ask(scripted_model, "hi")
            pytest.skip("no")

        @pytest.fixture
        def late(scripted_model):
            yield
            ask(scripted_model, "bye")

        @pytest.fixture
        def early(scripted_model): ask(scripted_model, "hello")

        def test_late(late): pass
        def test_early(early): pass

        def test_dynamic(request): ask(request.getfixturevalue("scripted_model"), "hi")

        @pytest.mark.skipif(pytest.version_tuple < (9,), reason="no subtests")
        def test_subtests(scripted_model, subtests):
            scripted_model.expect("a", "b")
            for text in "ab":
                with subtests.test():
                    assert ask(scripted_model, "hi") == text

        @pytest.mark.usefixtures("early")
        class TestOld(unittest.TestCase):
            def test_unittest(self): pass
        """
    )
    found = outcomes(inner.inline_run())
    for name in ("swallowed", "own_failure", "skip_hides_nothing", "early", "dynamic", "unittest"):
        assert found[f"test_{name}"].startswith("call failed"), name
        assert "Unexpected call" in found[f"test_{name}"], name
    assert "about case-18" in found["test_swallowed"]
    assert "Nearest rule:\n  when('case-17').reply(Reply(text='b'))" in found["test_swallowed"]
    assert found["test_unused"].startswith("call failed: Never used: expect(")
    assert found["test_unused_once"].startswith("call failed: Never used: when('x').once(")
    assert found["test_late"].startswith("teardown failed: Unexpected call")
    assert found["test_skip"].startswith("call skipped")
    assert found["test_standing_may_idle"] == "passed"
    assert "failed" not in found["test_subtests"]


def test_fixture_that_is_only_asked_for_at_run_time(inner):
    inner.makepyfile(
        """
        import os
        from asking import ask

        def test_first(request): ask(request.getfixturevalue("scripted_model"), "hi")
        def test_after(): assert os.environ.get("OPENAI_API_KEY") != "pinfold-dummy-key"
        """
    )
    inner.runpytest().assert_outcomes(failed=1, passed=1)


def test_one_address_and_shared_rules(inner):
    inner.makeconftest(
        """
        import os, pytest

        @pytest.fixture(scope="session")
        def client(): return os.environ["ANTHROPIC_BASE_URL"]

        @pytest.fixture(scope="session")
        def greetings(scripted_model_session): scripted_model_session.when("hi").reply("session")
        """
    )
    inner.makepyfile(
        test_a="""
        import subprocess, sys, pytest
        from asking import ask

        @pytest.fixture(scope="module", autouse=True)
        def rules(greetings, scripted_model_module):
            scripted_model_module.when("bye").reply("module")

        def test_nearest_script_wins(client, scripted_model):
            scripted_model.when("bye").reply("test")
            assert [ask(client, "hi"), ask(client, "bye")] == ["session", "test"]

        def test_script_is_fresh(client, scripted_model):
            assert (client, ask(client, "bye")) == (scripted_model.url, "module")
            assert len(scripted_model.requests) == 1

        def test_child(scripted_model):
            code = "import asking, os; print(asking.ask(os.environ['OPENAI_BASE_URL'], 'hi'))"
            assert subprocess.check_output([sys.executable, "-c", code], text=True) == "session\\n"

        def test_shared_alone_still_checks(client): ask(client, "what?")
        """,
        test_b="""
        from asking import ask

        def test_module_rules_are_gone(greetings, scripted_model): ask(scripted_model, "bye")
        def test_rules_not_asked_for(scripted_model): ask(scripted_model, "hi")
        def test_call_without_any_fixture(client): ask(client, "what?")
        """,
    )
    assert [one[:11] for one in outcomes(inner.inline_run()).values()] == ["passed"] * 3 + [
        "call failed"
    ] * 4


def test_environment_is_set_and_restored(inner, monkeypatch):
    before = {
        "OPENAI_API_KEY": "real",
        "ANTHROPIC_AUTH_TOKEN": "real",
        "no_proxy": "corp",
        "http_proxy": "http://127.0.0.1:1",
    }
    for name, value in before.items():
        monkeypatch.setenv(name, value)
    inner.makepyfile(
        test_a="""
        import os, urllib.request, pytest

        @pytest.fixture(scope="module", autouse=True)
        def own_key():
            with pytest.MonkeyPatch.context() as patch:
                patch.setenv("ANTHROPIC_API_KEY", "the module's")
                yield

        @pytest.mark.parametrize("again", [0, 1])
        def test_inside(monkeypatch, scripted_model, again):
            for name in ("OPENAI_BASE_URL", "OPENAI_API_BASE", "ANTHROPIC_BASE_URL",
                         "ANTHROPIC_API_URL", "GOOGLE_GEMINI_BASE_URL"):
                assert os.environ[name].startswith(scripted_model.url)
            for name in ("OPENAI_API_KEY", "ANTHROPIC_API_KEY"):
                assert os.environ[name].startswith("pinfold-dummy-key")
            assert "ANTHROPIC_AUTH_TOKEN" not in os.environ
            assert urllib.request.proxy_bypass("127.0.0.1") and urllib.request.proxy_bypass("corp")
            monkeypatch.setenv("OPENAI_API_KEY", "mine")
        """,
        test_b="""
        import os

        def test_outside():
            assert os.environ["OPENAI_API_KEY"] == os.environ["ANTHROPIC_AUTH_TOKEN"] == "real"
            assert os.environ["no_proxy"] == "corp"
            assert not {"OPENAI_BASE_URL", "ANTHROPIC_API_KEY"} & os.environ.keys()
        """,
    )
    inner.runpytest().assert_outcomes(passed=3)
    assert {name: os.environ[name] for name in before} == before


def test_projects_own_fixture_and_option_switch_nothing_on(inner):
    inner.makeconftest(
        """
        import pytest

        def pytest_addoption(parser): parser.addoption("--model-mode")

        @pytest.fixture
        def scripted_model(): return "ours"
        """
    )
    inner.makepyfile(
        """
        def test_it(scripted_model, pytestconfig):
            assert scripted_model == "ours"
            assert not pytestconfig.pluginmanager.has_plugin("pinfold-model")
        """
    )
    inner.runpytest("--model-mode=live").assert_outcomes(passed=1)
