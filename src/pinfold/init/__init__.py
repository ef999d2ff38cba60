"""`pinfold init`: look at a project and propose how to set it up. PYTEST_DONT_REWRITE"""

from typing import TYPE_CHECKING

from pinfold.core.lazy import lazy_names

if TYPE_CHECKING:
    from pinfold.init.proposal import propose

__all__ = ["propose"]

if not TYPE_CHECKING:
    __getattr__ = lazy_names(__name__, {"proposal": ("propose",)})
