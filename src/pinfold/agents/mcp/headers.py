"""HTTP headers that keep their credentials out of failure output."""

from collections.abc import Iterable, Iterator, Mapping
from hashlib import sha256

from pinfold.agents.mcp.protocols import VERSION

# Any other header may hold a key, whatever it is called.
_HARMLESS = {"accept", "content-length", "content-type", "host", "mcp-method", "mcp-name", VERSION}
# Shorter values ("1", "eu") are no secrets, and would be found all over a message.
_SHORTEST_SECRET = 6


def fingerprint(value: str) -> str:
    """Enough to tell two values apart, and nothing of either."""
    return f"<{len(value)} characters, sha256 {sha256(value.encode()).hexdigest()[:6]}>"


class Headers(Mapping[str, str]):
    """Names are case-insensitive; `repr` shows fingerprints."""

    def __init__(self, pairs: Iterable[tuple[str, str]]) -> None:
        self._values: dict[str, str] = {}
        for name, value in pairs:
            earlier = self._values.get(name.lower())
            self._values[name.lower()] = value if earlier is None else f"{earlier}, {value}"

    def __getitem__(self, name: str) -> str:
        return self._values[name.lower()]

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def __repr__(self) -> str:
        return repr({k: v if k in _HARMLESS else fingerprint(v) for k, v in self.items()})

    def scrub(self, text: str) -> str:
        """`text` without these credentials, which servers like to quote in their errors."""
        for name, value in self.items():
            for secret in (value, value.partition(" ")[2]):
                if name not in _HARMLESS and len(secret) >= _SHORTEST_SECRET:
                    text = text.replace(secret, fingerprint(secret))
        return text
