"""The adapter for the registry of published works."""

from urllib.parse import quote

import httpx

from evidence.records import Source


class RegistryError(Exception):
    pass


class Registry:
    def __init__(self, url: str) -> None:
        self._client = httpx.Client(base_url=url, timeout=30)

    def fetch(self, doi: str) -> Source:
        try:
            work = self._client.get(f"/works/{quote(doi, safe='')}").raise_for_status().json()
            # A work with no list of notices is an error: silence must not read as "not retracted".
            retracted = any(notice["type"] == "retraction" for notice in work["notices"])
            return Source(work["doi"], work["abstract"], retracted)
        except (httpx.HTTPError, ValueError, KeyError, TypeError) as error:
            raise RegistryError(f"The registry gave no record of {doi}: {error!r}") from error
