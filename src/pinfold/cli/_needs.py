"""The needs that another part checks. They meet here, since parts do not import each other."""

from collections.abc import Callable
from functools import cache

from pinfold.core.errors import Missing


def checks(root: str) -> dict[str, Callable[[], object]]:
    @cache
    def postgres() -> str:
        from pinfold.postgres import availability

        found = availability(root)
        if not found.ok:
            raise Missing(found.detail)
        return found.detail

    return {"postgres": postgres}
