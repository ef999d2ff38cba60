"""Where one database is, in the forms that drivers ask for."""

import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any
from urllib.parse import quote, urlencode

if TYPE_CHECKING:
    import psycopg

# libpq fills what a URL leaves out from these variables, which are meant for some other server.
# Each has the parameters that undo it for a plain server on loopback.
_NO_TLS = {"sslmode": "disable"}
_UNDOING = {
    "PGSSLMODE": _NO_TLS,
    "PGREQUIRESSL": _NO_TLS,
    "PGSSLROOTCERT": _NO_TLS | {"sslrootcert": os.devnull},
    "PGSSLNEGOTIATION": {"sslnegotiation": "postgres"},
    "PGSSLCERTMODE": {"sslcertmode": "allow"},
    "PGGSSENCMODE": {"gssencmode": "disable"},
    "PGCHANNELBINDING": {"channel_binding": "disable"},
    "PGREQUIREAUTH": {"require_auth": "!gss"},
    "PGTARGETSESSIONATTRS": {"target_session_attrs": "any"},
    "PGHOSTADDR": {"hostaddr": "127.0.0.1"},  # or the password would go to that address
    "PGSERVICE": _NO_TLS | {"hostaddr": "127.0.0.1", "channel_binding": "disable"},
}
# What asyncpg's `connect` has a keyword for, which is how SQLAlchemy passes a URL's query on.
_ASYNCPG_NAMES = {
    **{name: name for name in ("host", "port", "user", "password", "passfile")},
    "sslmode": "ssl",
    "target_session_attrs": "target_session_attrs",
}


def shell_overrides() -> dict[str, str]:
    """Only for the variables that are set, since not every driver knows every parameter."""
    overrides: dict[str, str] = {}
    for variable, parameters in _UNDOING.items():
        if os.environ.get(variable):
            overrides |= parameters
    return overrides


class Database:
    """What the `postgres` and `fresh_postgres` fixtures give. Its repr holds no password."""

    def __init__(self, name: str, parameters: Mapping[str, str]) -> None:
        self.name = name
        self.host = parameters.get("host", "")
        self.user = parameters.get("user", "")
        self.password = parameters.get("password", "")
        self._parameters = {key: value for key, value in parameters.items() if key != "dbname"}

    def __repr__(self) -> str:
        return f"<Database {self.name} on {self.host or 'the local socket'}>"

    @property
    def port(self) -> int:
        return int(self._parameters.get("port", "").partition(",")[0] or 5432)

    @property
    def url(self) -> str:
        """`postgresql://...`, for psycopg, asyncpg, psql and most others."""
        rest = dict(self._parameters)
        login = quote(rest.pop("user", ""), safe="")
        if "password" in rest:
            login += ":" + quote(rest.pop("password"), safe="")
        place = ""
        if self.host and not set(self.host) & set("/,@"):  # sockets and lists go in the query
            place = f"[{rest.pop('host')}]" if ":" in self.host else rest.pop("host")
            place += f":{rest.pop('port')}" if "port" in rest else ""
        query = f"?{urlencode(rest, quote_via=quote)}" if rest else ""
        return f"postgresql://{login}{'@' if login else ''}{place}/{self.name}{query}"

    @property
    def sqlalchemy_url(self) -> str:
        """The URL with psycopg named as the driver; it suits sync and async engines."""
        return self.url.replace("postgresql:", "postgresql+psycopg:", 1)

    @property
    def asyncpg_url(self) -> str:
        """`postgresql+asyncpg://...`, for SQLAlchemy's async engine. asyncpg itself takes `url`."""
        parameters = {
            _ASYNCPG_NAMES[name]: value
            for name, value in self._parameters.items()
            if name in _ASYNCPG_NAMES
        }
        return Database(self.name, parameters).url.replace("postgresql:", "postgresql+asyncpg:", 1)

    def connect(self, **options: Any) -> "psycopg.Connection[Any]":
        """A psycopg connection. `options` are those of `psycopg.connect`."""
        import psycopg

        __tracebackhide__ = True
        try:
            return psycopg.connect(self.url, **options)
        except psycopg.OperationalError as error:
            # pytest prints the arguments of psycopg's frames, and the password is among them.
            raise error.with_traceback(None) from None
