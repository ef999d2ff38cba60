"""A throwaway PostgreSQL server, and checks of what JSONB does to an application's documents."""

from importlib import import_module
from typing import TYPE_CHECKING

from pinfold.postgres.database import Database
from pinfold.postgres.sources import Availability, availability

if TYPE_CHECKING:
    from pinfold.postgres.capture import Capture, capture_jsonb
    from pinfold.postgres.columns import JsonColumns, Samples
    from pinfold.postgres.containment import assert_contains, check_containment

__all__ = [
    "Availability",
    "Capture",
    "Database",
    "JsonColumns",
    "Samples",
    "assert_contains",
    "availability",
    "capture_jsonb",
    "check_containment",
]

_MODULES = {
    "Capture": "capture",
    "capture_jsonb": "capture",
    "JsonColumns": "columns",
    "Samples": "columns",
    "assert_contains": "containment",
    "check_containment": "containment",
}

if not TYPE_CHECKING:

    def __getattr__(name):
        # At first use: the server needs none of these, and SQLAlchemy may not be installed.
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
