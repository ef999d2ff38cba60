"""Run programs and servers as real processes, and keep fakes and the environment honest."""

from pinfold.harness.polling import eventually, eventually_async
from pinfold.harness.service import Service

__all__ = ["Service", "eventually", "eventually_async"]
