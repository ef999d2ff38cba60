"""Pin what the code does today, as text."""

from typing import TYPE_CHECKING

from pinfold.core.lazy import lazy_names

if TYPE_CHECKING:
    from pinfold.golden.check import Golden, GoldenMismatch
    from pinfold.golden.probe import serializer_probe
    from pinfold.golden.records import populated, sparse

__all__ = ["Golden", "GoldenMismatch", "populated", "serializer_probe", "sparse"]


_HOMES = {
    "check": ("Golden", "GoldenMismatch"),
    "records": ("populated", "sparse"),
    "probe": ("serializer_probe",),
}

if not TYPE_CHECKING:
    __getattr__ = lazy_names(__name__, _HOMES)
