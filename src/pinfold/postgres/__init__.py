"""A throwaway PostgreSQL server, and checks of what JSONB does to an application's documents."""

from typing import TYPE_CHECKING

from pinfold.core.lazy import lazy_names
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


_HOMES = {
    "capture": ("Capture", "capture_jsonb"),
    "columns": ("JsonColumns", "Samples"),
    "containment": ("assert_contains", "check_containment"),
}

if not TYPE_CHECKING:
    __getattr__ = lazy_names(__name__, _HOMES)
