"""Record and live modes, against a second scripted model."""

import socket

import pytest

from pinfold.model import Failure, Reply, ScriptedModel, ToolCall, Usage, cassettes
from pinfold.model.calls import Headers, Request
from pinfold.model.endpoints import endpoint
from pinfold.model.environment import DUMMY_KEY
from pinfold.model.script import Unexpected

USAGE = Usage(input=100, output=40, cache_read=60, reasoning=15)
REPLIES = [
    Reply(
        "Looking.\nOne moment.",
        [ToolCall("lookup", {"id": 7}), ToolCall("lookup")],
        USAGE,
        reasoning="Hm, yes.",
    ),
    Reply("It ship", usage=USAGE, stop="length"),
]


def loop(sdk):
    first = sdk.ask("Where is case-17?")
    results = sdk.results(*((call, "found") for call in first.calls))
    return sdk.ask("Where is case-17?", *first.turn, *results).text


def replies(path):
    return [call.reply for call in cassettes.read(str(path)).calls]


def test_every_format_records_the_same_prompts_and_replays_them(provider, drivers, tmp_path):
    path, prompts = tmp_path / "plan@v1" / "case-17.yaml", set()
    sdks = [sdk for name, sdk in drivers.items() if "-sync-" in name]
    with ScriptedModel(mode="record") as model:
        for sdk in sdks:
            provider.expect(*REPLIES)
            model.load("plan@v1", folder=tmp_path)
            assert loop(sdk.at(model.url)) == "It ship"
            assert model.ledger.calls[-1].usage == USAGE
            model._server.finish_test()
            prompts.add(tuple(call.prompt for call in cassettes.read(str(path)).calls))
    assert len(prompts) == 1
    assert "      Where is case-17?\n" in path.read_text()
    assert [(r.text, list(r.tool_calls), r.usage, r.reasoning, r.stop) for r in replies(path)] == [
        (r.text, list(r.tool_calls), r.usage, r.reasoning, r.stop) for r in REPLIES
    ]
    sent = [set(one.headers.secrets().values()) for one in provider.requests[::4]]
    keys = ["Bearer real-openai"] * 2 + ["real-anthropic", "real-google"]
    assert sent == [{f"{key}_api_key-0123456789"} for key in keys]

    with ScriptedModel() as model:
        model.load("plan@v1", folder=tmp_path)
        assert [loop(sdk.at(model.url)) for sdk in sdks] == ["It ship"] * 8
    assert len(provider.requests) == 16


def test_previous_response_id_is_the_providers_own(provider, post, tmp_path):
    import json

    def converse(model):
        model.load("p@v1", folder=tmp_path)
        first = json.loads(post(model.url, "/v1/responses", {"model": "m", "input": "case-1"})[1])
        body = {"model": "m", "input": "more", "previous_response_id": first["id"]}
        return json.loads(post(model.url, "/v1/responses", body)[1])["output"][0]["content"][0][
            "text"
        ]

    provider.expect("one", "two")
    for mode in ("record", "replay"):
        with ScriptedModel(mode=mode) as model:
            assert converse(model) == "two"


def test_secrets_are_never_written_or_shown(provider, ask, tmp_path):
    key = "real-openai_api_key-0123456789"
    headers = {"Cookie": "session=cookie-0123456789", "X-Auth-Token": "token-0123456789"}
    provider.expect(f"You sent {key} and cookie-0123456789.", Failure(401, f"Wrong key {key}"))
    with ScriptedModel(mode="record") as model:
        model.load("p@v1", folder=tmp_path)
        ask(model, "case-1 token-0123456789", headers=headers)
        assert ask(model, "case-2") == 401
        model.close()
        [problem] = model.take_problems()
    assert "answered 401" in problem
    [file] = (tmp_path / "p@v1").iterdir()
    assert "0123456789" not in file.read_text() + problem


def test_retried_failure_is_neither_recorded_nor_a_problem(provider, ask, tmp_path):
    provider.expect(Failure.rate_limit(), "ok")
    with ScriptedModel(mode="record") as model:
        model.load("p@v1", folder=tmp_path, marker=r"order (\d+)")
        assert [ask(model, "order 12"), ask(model, "order 12")] == [429, "ok"]
        model.expect("scripted")
        ask(model, "order 12")
        assert [one.forwarded for one in model.requests] == [True, True, False]
    assert replies(tmp_path / "p@v1" / "12.yaml") == [Reply("ok")]


@pytest.mark.parametrize("ending", [None, Failure(500)])
def test_broken_stream_leaves_the_old_recording(provider, drivers, tmp_path, ending):
    def record(*answers):
        provider.expect(*answers)
        with ScriptedModel(mode="record") as model:
            model.load("p@v1", folder=tmp_path)
            for turn in ("case-1 a", "case-1 b"):
                drivers["chat-sync-stream"].at(model.url).ask(turn)

    record("old a", "old b")
    with pytest.raises(Exception, match=r"broke: IncompleteRead|sent an error"):
        record("new a", Reply("new b", cut_at=1, cut_with=ending))
    assert [one.text for one in replies(tmp_path / "p@v1" / "case-1.yaml")] == ["old b", "new a"]


def test_unreachable_provider_is_a_problem(provider, ask, monkeypatch):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setenv("OPENAI_BASE_URL", f"http://127.0.0.1:{closed.getsockname()[1]}")
        model = ScriptedModel(mode="live")
        with pytest.raises(ConnectionError):
            ask(model, "hi")
        model.close()
    assert "broke" in model.take_problems()[0]


def test_endpoints_without_a_network():
    def to(api, path, real, **headers):
        return endpoint(Request(api, path.partition("?")[0], Headers(headers), b""), path, real)

    assert (
        to("chat", "/chat/completions", {"OPENAI_API_KEY": "k"}).url
        == "https://api.openai.com/v1/chat/completions"
    )
    token = to(
        "anthropic",
        "/v1/messages?beta=true",
        {"ANTHROPIC_AUTH_TOKEN": "t"},
        **{"x-api-key": DUMMY_KEY},
    )
    assert token[:2] == (
        "https://api.anthropic.com/v1/messages?beta=true",
        {"authorization": "Bearer t"},
    )
    google = to("gemini", "/v1/models/m:generateContent?key=d", {"GEMINI_API_KEY": "g"})
    assert google.url == "https://generativelanguage.googleapis.com/v1/models/m:generateContent"
    for path, real, headers, complaint in [
        ("/responses", {}, {"authorization": f"Bearer {DUMMY_KEY}"}, "Set OPENAI_API_KEY"),
        ("/responses", {"OPENAI_BASE_URL": "file:///x"}, {}, "OPENAI_BASE_URL must be"),
        ("/openai/responses", {"OPENAI_API_KEY": "k"}, {}, "Set AZURE_OPENAI_ENDPOINT"),
        ("/responses", {"OPENAI_API_KEY": "k"}, {"origin": "o"}, "web page"),
    ]:
        with pytest.raises(Unexpected, match=complaint):
            to("responses", path, real, **headers)


SUITE = """
import pytest
from asking import ask

@pytest.mark.parametrize("n", range(4))
def test_shared_case(scripted_model, n):
    scripted_model.load("plan@v1")
    assert ask(scripted_model, f"case-1 part {n}") == f"CASE-1 PART {n}"

def test_no_case(scripted_model):
    scripted_model.load("plan@v1")
    assert ask(scripted_model, "hello") == "HELLO"

def test_rules_stay_local(scripted_model):
    scripted_model.expect("scripted")
    assert ask(scripted_model, "hello") == "scripted"
"""


def test_modes_of_pytest(inner, provider):
    provider.when().reply(lambda request: request.text.upper())
    inner.makepyfile(test_it=SUITE)
    folder = inner.path / "cassettes" / "plan@v1"
    inner.runpytest().assert_outcomes(failed=5, passed=1)
    assert provider.requests == []

    live = inner.runpytest("--model-mode=live", "--model-max-calls=3")
    live.assert_outcomes(failed=2, passed=4)
    live.stdout.fnmatch_lines(["*cap of 3 calls*", "3 of at most 3 calls went to providers."])
    assert (len(provider.requests), folder.exists()) == (3, False)

    inner.runpytest("--model-mode=record").stdout.fnmatch_lines(
        ["Wrote *case-1.yaml", "*6 passed*"]
    )
    inner.runpytest().assert_outcomes(passed=6)
    assert len(provider.requests) == 8

    inner.makepyfile(
        test_it=SUITE.replace('"hello") == "H', '"hello!") == "H').replace("HELLO", "HELLO!")
    )
    inner.runpytest().stdout.fnmatch_lines(["*-  hello", "*+  hello!", "*1 failed, 5 passed*"])
    inner.runpytest("--model-mode=record", "-k", "no_case or 2").assert_outcomes(passed=2)
    inner.runpytest().assert_outcomes(passed=6)
    assert sorted(len(replies(path)) for path in folder.iterdir()) == [1, 4]


def test_an_interrupted_test_leaves_its_recording_as_it_was(inner, provider):
    provider.when().reply(lambda request: request.text.upper())
    inner.makepyfile(test_it=SUITE)
    inner.runpytest("--model-mode=record", "-k", "no_case").assert_outcomes(passed=1)
    [path] = (inner.path / "cassettes" / "plan@v1").iterdir()
    whole = path.read_text()
    inner.makepyfile(test_it=SUITE.replace('"hello") == "H', '"bye") == stop() == "H'))
    inner.makeconftest("import builtins, pytest; builtins.stop = lambda: pytest.exit('Ctrl-C')")
    inner.runpytest_subprocess("--model-mode=record", "-k", "no_case")
    assert (provider.requests[-1].text, path.read_text()) == ("bye", whole)


def test_xdist_workers_share_the_cap_and_the_file(inner, provider):
    provider.when().reply(lambda request: request.text.upper())
    inner.makepyfile(test_it=SUITE.replace("range(4)", "range(12)"))
    options = ["-p", "xdist", "-n2", "-k", "shared", "--model-mode=record", "--model-max-calls=11"]
    result = inner.runpytest_subprocess(*options)
    result.assert_outcomes(passed=11, failed=1)
    result.stdout.fnmatch_lines(["11 of at most 11 calls*"])
    [path] = (inner.path / "cassettes" / "plan@v1").iterdir()
    assert len(provider.requests) == len(replies(path)) == 11
