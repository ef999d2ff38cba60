"""The test system for Python applications that change fast and call language models.

PYTEST_DONT_REWRITE: the gate imports this package before pytest could rewrite it.
"""

__version__ = "0.1.0"
