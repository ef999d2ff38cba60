"""Pin what the code does today, as text."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pinfold.golden.check import Golden, GoldenMismatch
    from pinfold.golden.probe import serializer_probe
    from pinfold.golden.records import populated, sparse

__all__ = ["Golden", "GoldenMismatch", "populated", "serializer_probe", "sparse"]

_MODULES = {
    "Golden": "check",
    "GoldenMismatch": "check",
    "populated": "records",
    "serializer_probe": "probe",
    "sparse": "records",
}

if not TYPE_CHECKING:

    def __getattr__(name):
        # At first use: the fixture needs no record builder, and `pinfold review` no pytest.
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
