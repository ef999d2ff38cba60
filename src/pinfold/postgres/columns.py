"""Pin what each JSON column writes, and what PostgreSQL makes of it."""

import json
from collections.abc import Callable, Iterable, Mapping
from copy import deepcopy
from functools import partial
from typing import Any

from pinfold.core.errors import BadInput, Missing, suggest
from pinfold.golden import Golden, GoldenMismatch
from pinfold.postgres.database import Database

try:
    import sqlalchemy as sa
except ModuleNotFoundError:
    raise Missing("JsonColumns needs SQLAlchemy 2: pip install sqlalchemy") from None

from pinfold.postgres import roundtrip
from pinfold.postgres.scan import json_columns, name_of


class Samples:
    """Several named documents for one column: `Samples(full=populated(T), empty=sparse(T))`."""

    def __init__(self, **documents: object) -> None:
        if not documents:
            raise BadInput("Samples() needs at least one document.")
        self.documents = documents


class JsonColumns:
    """The JSON columns of `models`, each with a sample document.

    `engine` lends its `json_serializer` and `json_deserializer`, and is never connected to.
    `lossy` names the columns whose samples may come back unequal.
    """

    def __init__(
        self,
        models: object,
        samples: Mapping[Any, object],
        *,
        engine: Any = None,
        lossy: Iterable[Any] = (),
    ) -> None:
        self._models = models
        self._samples = {
            name_of(column): given.documents if isinstance(given, Samples) else {"sample": given}
            for column, given in samples.items()
        }
        lossy_columns = [lossy] if isinstance(lossy, str) else lossy
        self._lossy = {name_of(column) for column in lossy_columns}
        dialect = engine.dialect if engine is not None else None
        self._codec = {
            name: getattr(dialect, f"_{name}", None)
            for name in ("json_serializer", "json_deserializer")
        }

    def check_samples(self) -> list[str]:
        """Every JSON column has a sample, and every sample a column. Returns their names."""
        __tracebackhide__ = True
        return list(self._scan())

    def check_serialized(self, golden: Golden) -> None:
        """Without a database: each sample comes back, and its text is as its golden has it."""
        __tracebackhide__ = True
        _run_all(
            (name, partial(self._pin_serialized, golden, name, column))
            for name, column in self._scan().items()
        )

    def check_stored(self, golden: Golden, database: Database) -> None:
        """On PostgreSQL: each column is jsonb, and write, read, rewrite is stable and pinned."""
        __tracebackhide__ = True
        columns = self._scan()
        engine = sa.create_engine(database.sqlalchemy_url, poolclass=sa.NullPool, **self._codec)
        try:
            connection = engine.connect()
        except sa.exc.OperationalError as error:  # without the frames that hold the password
            raise Missing(f"Cannot connect to {database}: {error.orig}") from None
        with connection:  # never committed
            _run_all(
                (name, partial(self._pin_stored, golden, connection, name, column))
                for name, column in columns.items()
            )

    def _scan(self) -> dict[str, sa.Column[Any]]:
        __tracebackhide__ = True
        columns = json_columns(self._models)
        problems = [f"{name} has no sample document." for name in columns.keys() - self._samples]
        problems += [
            f"{name} has a sample but is no JSON column. {suggest(name, columns)}"
            for name in (self._samples.keys() | self._lossy) - columns.keys()
        ]
        if not columns:
            problems = ["The scan found no JSON column. Are the modules of the models imported?"]
        if problems:
            raise AssertionError("\n".join(sorted(problems)))
        return columns

    def _pin_serialized(self, golden: Golden, name: str, column: sa.Column[Any]) -> None:
        codec = roundtrip.Codec(column, self._codec)
        texts = {}
        for label, sample in self._samples[name].items():
            written = codec.write(deepcopy(sample))
            back = codec.read(written)
            self._check_equal(name, label, sample, back)
            text = roundtrip.as_text(written)
            again = roundtrip.as_text(codec.write(back))
            if text != again:
                raise AssertionError(f"`{label}` is written as {text}, and once read as {again}.")
            texts[label] = text
        golden.json(f"json-columns/{name}", _joined(texts))

    def _pin_stored(
        self, golden: Golden, connection: sa.Connection, name: str, column: sa.Column[Any]
    ) -> None:
        with roundtrip.scratch_copy(connection, column) as copy:
            codec = roundtrip.Codec(column, self._codec)
            trips = {}
            for label, sample in self._samples[name].items():
                written = roundtrip.as_text(codec.write(deepcopy(sample)))
                stored, back = copy.write(deepcopy(sample))
                self._check_equal(name, label, sample, back)
                rewritten, _ = copy.write(back)
                if not copy.same(stored, rewritten):
                    raise AssertionError(
                        f"`{label}` is stored as {stored}, and once read as {rewritten}."
                    )
                trip = {"written": written, "stored": stored}
                if rewritten != stored:
                    trip["rewritten"] = rewritten
                trips[label] = _joined(trip)
            pinned = {
                "samples": _joined(trips),
                "None is stored as": json.dumps(copy.none_becomes()),
                "awkward text": _joined(copy.normalisation()),
            }
        golden.json(f"jsonb/{name}", _joined(pinned))

    def _check_equal(self, name: str, label: str, sample: object, back: object) -> None:
        if name not in self._lossy and back != sample and sample is not sa.JSON.NULL:
            raise AssertionError(
                f"`{label}` does not come back as it went in.\n  sample: {sample!r:.2000}\n"
                f"  back:   {back!r:.2000}\n  If that is meant, add lossy=[{name!r}]."
            )


def _joined(members: Mapping[str, str]) -> str:
    """A JSON object of texts that are JSON already, with their tokens as they are."""
    return "{" + ",".join(f"{json.dumps(key)}:{text}" for key, text in members.items()) + "}"


def _run_all(checks: Iterable[tuple[str, Callable[[], None]]]) -> None:
    """One column's failure must not hide the next one's."""
    __tracebackhide__ = True
    problems = []
    cause = None
    for name, check in checks:
        try:
            check()
        except GoldenMismatch as mismatch:
            problems.append(str(mismatch))
        except AssertionError as problem:
            problems.append(f"{name}: {problem}")
        except Exception as error:
            problems.append(f"{name}: {type(error).__name__}: {error}")
            cause = cause or error
    if problems:
        raise AssertionError("\n\n".join(problems)) from cause
