"""A throwaway PostgreSQL server, and checks of what JSONB does to an application's documents."""

from pinfold.postgres.database import Database
from pinfold.postgres.sources import Availability, availability

__all__ = ["Availability", "Database", "availability"]
