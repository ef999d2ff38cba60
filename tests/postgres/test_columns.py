import json
from decimal import Decimal

import pydantic
import pytest
import sqlalchemy as sa
import sqlmodel
from sqlalchemy import orm
from sqlalchemy.dialects.postgresql import ARRAY, DOMAIN, JSONB

from pinfold.golden import populated, sparse
from pinfold.postgres import JsonColumns, Samples


class Address(pydantic.BaseModel):
    street: str
    floor: int | None


class AddressType(sa.TypeDecorator):
    impl = JSONB
    cache_ok = True

    def process_bind_param(self, value, dialect):
        return value.model_dump(mode="json")

    def process_result_value(self, value, dialect):
        return Address(**value)


class Base(orm.DeclarativeBase):
    pass


class Order(Base):
    __tablename__ = "orders"
    id: orm.Mapped[int] = orm.mapped_column(primary_key=True)
    customer: orm.Mapped[str]
    details = orm.mapped_column("payload", JSONB)
    address = orm.mapped_column(AddressType)
    extra = orm.mapped_column(sa.JSON().with_variant(JSONB(none_as_null=True), "postgresql"))
    history = orm.mapped_column(ARRAY(JSONB))


SAMPLES = {
    Order.details: {"total": 1e16, "é": None, "id": [1.5]},
    "orders.address": Samples(full=populated(Address), empty=sparse(Address)),
    "orders.extra": [1, "1"],
    "orders.history": [{"b": 1, "a": 2}, {}],
}


def table(kind, name="t", column="doc", **options):
    return sa.Table(name, sa.MetaData(), sa.Column(column, kind), **options)


def create(database, metadata):
    metadata.create_all(sa.create_engine(database.sqlalchemy_url, poolclass=sa.NullPool))


class Kept(dict):
    """In place of `golden`, where a test looks at the text itself."""

    def json(self, name, text):
        self[name] = json.loads(text, parse_float=str)


def test_the_scan_sees_through_decorators_variants_arrays_and_domains():
    class ByDialect(sa.TypeDecorator):
        impl = sa.Text

        def load_dialect_impl(self, dialect):
            return dialect.type_descriptor(JSONB())

    class Own(sqlmodel.SQLModel, registry=orm.registry()):
        pass

    class Hero(Own, table=True):
        id: int = sqlmodel.Field(primary_key=True)
        powers: dict = sqlmodel.Field(sa_type=JSONB)

    others = [
        table(ByDialect, "a"),
        table(sa.Text().with_variant(JSONB, "postgresql"), "b", schema="s"),
        table(DOMAIN("d", JSONB), "c"),
    ]
    with pytest.raises(AssertionError) as failure:
        JsonColumns([Base, Own, *others], {}).check_samples()
    names = (
        "a.doc c.doc hero.powers orders.address orders.extra orders.history orders.payload s.b.doc"
    )
    assert str(failure.value).split("\n") == [f"{n} has no sample document." for n in names.split()]
    assert JsonColumns(Hero, {Hero.powers: {}}).check_samples() == ["hero.powers"]


def test_a_sample_whose_column_is_gone_fails_every_check(postgres):
    columns = JsonColumns(Base, SAMPLES | {"orders.extras": {}})
    for check in (
        columns.check_samples,
        lambda: columns.check_serialized(Kept()),
        lambda: columns.check_stored(Kept(), postgres),
    ):
        with pytest.raises(AssertionError, match=r"orders\.extras has a sample but is no JSON"):
            check()


def test_a_scan_that_finds_nothing_fails():
    with pytest.raises(AssertionError, match="found no JSON column"):
        JsonColumns(table(sa.Text), {}).check_samples()


def test_the_text_of_each_column_is_pinned(golden):
    JsonColumns(Base, SAMPLES).check_serialized(golden)


def test_what_postgresql_makes_of_each_column_is_pinned(golden, fresh_postgres):
    create(fresh_postgres, Base.metadata)
    JsonColumns(Base, SAMPLES).check_stored(golden, fresh_postgres)
    with fresh_postgres.connect() as connection:
        assert connection.execute("select from orders").rowcount == 0


def test_a_changed_serializer_fails_with_every_columns_diff(lean_pytester):
    source = """
        import json, sqlalchemy as sa
        from pinfold.postgres import JsonColumns
        def test_it(golden):
            table = sa.Table("t", sa.MetaData(), sa.Column("a", sa.JSON), sa.Column("b", sa.JSON))
            dumps = lambda value: json.dumps(value, ensure_ascii={})
            engine = sa.create_engine("sqlite://", json_serializer=dumps)
            JsonColumns(table, {{"t.a": "é", "t.b": "è"}}, engine=engine).check_serialized(golden)
    """
    lean_pytester.makepyfile(source.format(True))
    lean_pytester.runpytest("--golden-update").assert_outcomes(passed=1)
    lean_pytester.makepyfile(source.format(False))
    result = lean_pytester.runpytest()
    result.assert_outcomes(failed=1)
    result.stdout.fnmatch_lines(['*+  "sample": "é"', '*+  "sample": "è"', "2 to review*"])


def with_decimals(value):
    return "{" + ",".join(f'"{key}":{number}' for key, number in value.items()) + "}"


def test_the_engines_codec_is_used_and_a_changed_scale_is_pinned(fresh_postgres):
    odd = table(JSONB, 'Odd "100%', "a:b %s")
    create(fresh_postgres, odd.metadata)
    engine = sa.create_engine("sqlite://", json_serializer=with_decimals)
    name, kept = 'Odd "100%.a:b %s', Kept()
    sample = {name: {"price": Decimal("1.10")}}
    JsonColumns(odd, sample, engine=engine, lossy=[name]).check_stored(kept, fresh_postgres)
    trip = kept[f"jsonb/{name}"]["samples"]["sample"]
    assert [trip[step]["price"] for step in ("written", "stored", "rewritten")] == [
        "1.10",
        "1.10",
        "1.1",
    ]

    sample = {name: {"price": Decimal("1.000000000000000000001")}}
    with pytest.raises(
        AssertionError, match=r'stored as {"price": 1\.0+1}, and once read as {"price": 1\.0}'
    ):
        JsonColumns(odd, sample, engine=engine, lossy=[name]).check_stored(kept, fresh_postgres)


def test_a_sample_that_does_not_come_back_fails():
    with pytest.raises(AssertionError, match=r"t\.doc: `sample` does not come back"):
        JsonColumns(table(JSONB), {"t.doc": {1: "a"}}).check_serialized(Kept())


def test_a_serializer_that_is_not_stable_fails_even_if_lossy():
    class Twice(sa.TypeDecorator):
        impl = JSONB

        def process_bind_param(self, value, dialect):
            return json.dumps(value)

    with pytest.raises(AssertionError, match="and once read as"):
        JsonColumns(table(Twice), {"t.doc": {}}, lossy=["t.doc"]).check_serialized(Kept())


def test_a_column_that_is_not_jsonb_in_the_database_fails(fresh_postgres):
    with fresh_postgres.connect() as connection:
        connection.execute("create domain wrapped as jsonb")
        connection.execute("create table a (doc json); create table b (doc text)")
        connection.execute("create table d (doc jsonb); create table e (doc wrapped)")
    samples = {f"{name}.doc": {} for name in "abcde"} | {"d.doc": "\0"}
    kept = Kept()
    with pytest.raises(AssertionError) as failure:
        JsonColumns([table(JSONB, name) for name in "abcde"], samples).check_stored(
            kept, fresh_postgres
        )
    for problem in (
        "a.doc: The column is json ",
        "b.doc: The column is text",
        "c.doc: The database has no such",
        "d.doc: DataError",
    ):
        assert problem in str(failure.value)
    assert list(kept) == ["jsonb/e.doc"]
