"""What Django works out when first asked, or renews for each test. No test hands it on."""

from typing import Any

from pinfold.gate import frameworks
from pinfold.gate.observe.origins import identity

_OF_TEST_CASES = ("client", "async_client", "atomics", "cls_atomics", "databases")
_OF_RESOLVERS = ("_reverse_dict", "_namespace_dict", "_app_dict", "_callback_strs", "_populated")


def adapt_test_cases(module: Any) -> None:
    frameworks.hidden[identity(module.SimpleTestCase)] = (*_OF_TEST_CASES, "_pre_setup_ran_eagerly")


def adapt_options(module: Any) -> None:
    """A model's `_meta` derives these from its own fields and from those of the other models."""
    _hide(module.Options, "_get_fields_cache")


def adapt_resolvers(module: Any) -> None:
    _hide(module.URLResolver, *_OF_RESOLVERS, "_local")
    _hide(module.URLPattern)
    for pattern in (module.RegexPattern, module.RoutePattern):
        _hide(pattern, "regex", "_regex_dict")


def _hide(cls: type, *names: str) -> None:
    cached = (name for name, part in vars(cls).items() if type(part).__name__ == "cached_property")
    frameworks.hidden[identity(cls)] = (*names, *cached)
