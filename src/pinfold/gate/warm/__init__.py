"""A parent process that has pytest and the suite's libraries imported, and forks for each gate.

The gate plans and keeps the record itself, as when cold. Only the pytest process comes from here.
"""
