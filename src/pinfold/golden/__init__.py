"""Pin what the code does today, as text."""

from pinfold.golden.check import Golden, GoldenMismatch

__all__ = ["Golden", "GoldenMismatch"]
