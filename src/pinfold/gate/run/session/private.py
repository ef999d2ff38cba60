"""All that the gate takes from pytest by a private name. Check these against each new pytest."""

from collections.abc import Callable, Mapping, Sequence
from types import SimpleNamespace
from typing import Any

import pytest
from _pytest.assertion import install_importhook
from _pytest.assertion.rewrite import AssertionRewritingHook

RewritingLoader = AssertionRewritingHook  # pytest's own, for tests and plugins


def function_of(item: pytest.Item) -> Any:
    """None if pytest has not looked it up, which could run the project's code."""
    return getattr(item, "_obj", None)


def arguments_of(item: pytest.Item) -> Sequence[str]:
    return getattr(getattr(item, "_fixtureinfo", None), "argnames", ())


def declared_fixtures(item: pytest.Item) -> Mapping[str, Sequence[Any]]:
    """By name: the definitions that the test's arguments and marks lead to."""
    return getattr(getattr(item, "_fixtureinfo", None), "name2fixturedefs", {})


def active_fixtures(item: pytest.Item) -> Mapping[str, Any]:
    """By name: those that have been set up for the test so far."""
    return fixtures_behind(getattr(item, "_request", None))


def fixtures_behind(request: object) -> Mapping[str, Any]:
    return getattr(request, "_fixture_defs", {})


def settings_read(config: pytest.Config) -> dict[str, Any]:
    return config._inicache


def stashed(config: pytest.Config) -> list[object]:
    return list(config.stash._storage.values())


def install_rewriting() -> tuple[AssertionRewritingHook, Callable[[], None]]:
    """pytest's import hook, without a pytest. Returns it, and what takes it away again."""
    from pluggy._tracing import TagTracer

    undo: list[Callable[[], None]] = []
    config: Any = SimpleNamespace(
        getini=lambda name: [],
        stash=pytest.Stash(),
        trace=TagTracer().get("config"),
        add_cleanup=undo.append,
    )
    hook = install_importhook(config)
    return hook, undo[0]
