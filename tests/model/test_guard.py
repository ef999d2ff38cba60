"""No test here names a real provider to a socket: a stand-in on loopback plays it, other names end
in `.invalid`, the backstop refuses them should the guard not, and real names go to `sys.audit`."""

import socket

import pytest

APP = """
import asyncio, openai

def swallow(client):
    try:
        call = client.responses.create(model="m", input="hi")
        return asyncio.run(call) if asyncio.iscoroutine(call) else call
    except Exception as error:
        return error
"""


def test_backstop_refuses_what_the_guard_lets_through():
    with pytest.raises(ConnectionRefusedError, match="backstop"):
        socket.getaddrinfo("elsewhere.invalid", 81)


def test_client_with_the_real_address_is_stopped(inner, provider, monkeypatch):
    import openai  # noqa: F401 - here, so that the inner run does not import it afresh

    inner.makepyfile(
        app=APP,
        test_it="""
        import os, openai, pytest
        from app import swallow

        del os.environ["https_proxy"]
        CLIENT = openai.OpenAI(base_url=os.environ["SPELLED_OUT"])
        ASYNC = openai.AsyncOpenAI(base_url=os.environ["SPELLED_OUT"])
        NAMED = openai.AsyncOpenAI(base_url="https://gateway.invalid/v1")

        @pytest.mark.live
        def test_live(): assert swallow(CLIENT).output_text == "paid for"

        def test_sync_with_a_pooled_connection(scripted_model): swallow(CLIENT)
        def test_async(scripted_model): swallow(ASYNC)
        def test_address_in_the_code(scripted_model): swallow(NAMED)
        def test_elsewhere_in_the_suite(): swallow(CLIENT)
        """,
    )
    monkeypatch.setenv("SPELLED_OUT", provider.url)
    provider.expect("paid for")
    result = inner.runpytest("--strict-markers")
    result.assert_outcomes(passed=1, failed=4)
    result.stdout.fnmatch_lines(
        ["Stopped a connection to localhost:* (the address in *", "*gateway.invalid:443 (HTTPS*"]
    )
    assert len(provider.requests) == 1


def test_call_through_a_proxy_is_stopped(inner, monkeypatch):
    import openai  # noqa: F401

    with socket.create_server(("127.0.0.1", 0)) as proxy:
        monkeypatch.setenv("HTTPS_PROXY", f"http://127.0.0.1:{proxy.getsockname()[1]}")
        inner.makepyfile(
            app=APP,
            test_it="""
            import openai
            from app import swallow

            CLIENT = openai.OpenAI(base_url="https://gateway.invalid", api_key="k", timeout=1)
            def test_it(scripted_model): swallow(CLIENT)
            """,
        )
        inner.runpytest().stdout.fnmatch_lines(
            ["Stopped * (the address in HTTPS_PROXY)*", "*1 failed*"]
        )
        proxy.setblocking(False)
        with pytest.raises(BlockingIOError):
            proxy.accept()


def test_which_names_are_stopped(inner):
    inner.makepyfile(
        """
        import sys, pytest

        def stopped(host, port=443):
            try:
                sys.audit("socket.getaddrinfo", host, port, 0, 0, 0)  # the event alone
            except ConnectionRefusedError:  # the backstop, so the guard let it through
                return False
            except Exception as error:
                return "Stopped" in str(error)

        @pytest.mark.parametrize("host", [
            "api.openai.com", b"API.Anthropic.com.", "generativelanguage.googleapis.com",
            "us-east5-aiplatform.googleapis.com", "x.openai.azure.com",
            "bedrock-runtime.us-east-1.amazonaws.com", "eu.api.openai.com", "openrouter.ai",
            "aiplatform.us.rep.googleapis.com", "r.cognitiveservices.azure.com",
            "aws-external-anthropic.us-east-1.api.aws", "claude.googleapis.com",
            "bedrock-mantle.us-east-1.api.aws",
        ])
        def test_provider(host): print("verdict", stopped(host))

        def test_other_hosts_elsewhere(): assert not stopped("shop.invalid")

        def test_allowed(scripted_model):
            scripted_model.allow("shop.invalid")
            assert not stopped("shop.invalid") and not stopped("database.invalid", 5432)

        def test_allowance_ends(scripted_model): print("verdict", stopped("shop.invalid"))
        """
    )
    result = inner.runpytest()
    result.assert_outcomes(passed=2, failed=14)
    assert result.outlines.count("verdict True") == 14
