import dataclasses
import enum
import random
from collections.abc import Callable, Mapping, Sequence
from dataclasses import InitVar, dataclass, field
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from ipaddress import IPv4Address
from pathlib import Path
from typing import (
    Annotated,
    Any,
    ClassVar,
    Generic,
    Literal,
    NamedTuple,
    NewType,
    NotRequired,
    Self,
    TypeVar,
    Union,
)
from uuid import UUID, uuid4

import annotated_types as at
import attrs
import msgspec
import pydantic
import pytest
import sqlmodel
from pydantic import AliasChoices, AliasPath, BaseModel, Field
from typing_extensions import TypeAliasType, TypedDict

from pinfold.core.errors import BadInput
from pinfold.golden import populated, sparse
from pinfold.golden.jsontext import pretty

T = TypeVar("T")
U = TypeVar("U")


class Colour(enum.Enum):
    RED = "red"
    BLUE = "blue"


KINDS = {
    "dataclass": lambda fields: dataclasses.make_dataclass("R", fields.items()),
    "pydantic": lambda fields: pydantic.create_model(
        "R", **{k: (v, ...) for k, v in fields.items()}
    ),
    "pydantic dataclass": lambda fields: pydantic.dataclasses.dataclass(KINDS["dataclass"](fields)),
    "attrs": lambda fields: attrs.make_class(
        "R", {k: attrs.field(type=v) for k, v in fields.items()}
    ),
    "msgspec": lambda fields: msgspec.defstruct("R", list(fields.items())),
    "TypedDict": lambda fields: TypedDict("R", fields),
    "NamedTuple": lambda fields: NamedTuple("R", list(fields.items())),
}
FIELDS = {"name": str, "age": int, "note": str | None, "tags": list[str], "meta": dict[str, bool]}


def values(record, names=FIELDS):
    return {n: record[n] if isinstance(record, dict) else getattr(record, n) for n in names}


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_record_gets_the_same_values(kind):
    shape = KINDS[kind](FIELDS)
    full = {
        "name": "name",
        "age": 0,
        "note": "note",
        "tags": ["tags[0]"],
        "meta": {"meta[key0]": True},
    }
    full["age"] = populated(KINDS["dataclass"]({"age": int})).age
    assert values(populated(shape)) == full
    assert values(sparse(shape)) == full | {"note": None, "tags": [], "meta": {}}


SCALARS = [int, float, Decimal, bytes, datetime, date, time, timedelta, UUID, IPv4Address, Colour]


def test_the_values_themselves_never_change(golden):
    shape = KINDS["pydantic"]({f"a_{kind.__name__}": kind for kind in [*SCALARS, Path]})
    golden.json("scalars", populated(shape).model_dump_json())


def test_a_new_field_adds_its_own_lines_and_shifts_no_other():
    rng = random.Random(3)
    pool = [*SCALARS, list[int], dict[str, UUID], KINDS["dataclass"](FIELDS)]
    for _ in range(30):
        fields = {f"f{n}": rng.choice(pool) for n in range(6)}
        grown = list(fields.items())
        grown.insert(rng.randrange(7), ("added", rng.choice(pool)))
        before, after = (populated(KINDS["dataclass"](one)) for one in (fields, dict(grown)))
        assert values(before, fields) == values(after, fields)


def test_defaults_are_not_used_since_they_may_be_random_or_left_out():
    @dataclass
    class Row:
        start: InitVar[int]
        limit: ClassVar[int] = 3
        id: UUID = field(default_factory=uuid4)
        on: bool = True
        colour: Colour = Colour.RED
        mode: Literal["a", "b", None] = "a"
        derived: int = field(init=False, default=0)

    row = populated(Row)
    assert (row, row.on, row.colour, row.mode) == (populated(Row), False, Colour.BLUE, "b")
    assert (sparse(Row), sparse(Row).mode) == (sparse(Row), None)


@dataclass
class Tree:
    name: str
    children: list["Tree"]
    parent: Self | None


class Leaf(BaseModel):
    kind: Literal["leaf"]


class Pair(BaseModel):
    kind: Literal["pair"]
    left: Annotated[Union["Pair", Leaf], Field(discriminator="kind")]


Nested = TypeAliasType("Nested", dict[str, "Nested"] | int)


def test_recursive_types_show_one_level_and_end():
    child = Tree("children[0].name", [], None)
    assert populated(Tree) == Tree("name", [child], Tree("parent.name", [], None))
    assert sparse(Tree) == Tree("name", [], None)
    assert populated(Pair).left.left == Leaf(kind="leaf")
    assert pretty(populated(Nested)).count("{") == 2
    assert populated(KINDS["pydantic"]({"v": pydantic.JsonValue})).v == "v"


def test_classes_defined_in_a_function_resolve():
    @dataclass
    class Outer:
        inner: "Inner"

    class Inner(BaseModel):
        outer: "Last | None"

    class Last(BaseModel):
        n: "int"

    assert isinstance(populated(Outer).inner.outer, Last)


@dataclass
class Box(Generic[T]):
    item: T
    more: list[T] | None


@dataclass
class Labelled(Box[date], Generic[T]):
    label: T


class Page(BaseModel, Generic[T]):
    rows: list[T]


class Keyed(TypedDict, Generic[T]):
    key: T


class DayKeyed(Keyed[date]):
    extra: NotRequired[int]
    quoted: "NotRequired[int]"


def test_generics_aliases_and_containers():
    labelled = populated(Labelled[UUID])
    assert list(map(type, (labelled.item, labelled.more[0], labelled.label))) == [date, date, UUID]
    assert type(populated(Box[Box[Box[int]]]).item.item.item) is int
    assert type(populated(Page[Box[int]]).rows[0].item) is int
    assert list(populated(DayKeyed)) == ["key", "extra", "quoted"]
    assert list(sparse(DayKeyed)) == ["key"]
    assert type(populated(TypeAliasType("Many", Sequence[U], type_params=(U,))[int])[0]) is int
    assert type(populated(NewType("Id", int))) is int
    assert list(map(type, populated(list[int | date | None]))) == [int, date]
    assert list(map(type, populated(tuple[int, str]))) == [int, str]
    assert populated(Mapping[Colour, frozenset[bool]]) == {Colour.RED: frozenset([True])}
    assert (populated(dict[str, Any]), sparse(Any), sparse(tuple[int, ...])) == (
        {"[key0]": "[0]"},
        None,
        (),
    )


def test_field_aliases():
    class Model(BaseModel):
        a: str = Field(alias="A-1")
        b: str = Field(validation_alias=AliasChoices("bee", "b2"))
        c: str = Field(validation_alias=AliasPath("deep", "list", 1))

    class Struct(msgspec.Struct, rename="camel", kw_only=True):
        user_name: str
        seen: int | msgspec.UnsetType = msgspec.UNSET

    @attrs.define
    class Private:
        _token: str

    class Base(sqlmodel.SQLModel, registry=sqlmodel.main.registry()):
        pass

    class Table(Base, table=True):
        id: int | None = sqlmodel.Field(primary_key=True)
        name: str = sqlmodel.Field(max_length=20)

    assert populated(Model).model_dump() == {"a": "a", "b": "b", "c": "c"}
    assert msgspec.json.encode(sparse(Struct)) == b'{"userName":"user_name"}'
    assert populated(Private) == Private("_token")
    assert populated(Table).name == "name"
    assert populated(pydantic.RootModel[list[str]]).root == ["root[0]"]


CONSTRAINED = [
    Annotated[int, at.Interval(ge=1, le=5)],
    Annotated[int, at.Gt(10**12), at.MultipleOf(7)],
    Annotated[int | None, Field(lt=-5)],
    Annotated[int, Field(ge=0, le=0)],
    Annotated[float, Field(gt=0, lt=0.001)],
    Annotated[float, Field(ge=0, le=1, multiple_of=0.25)],
    Annotated[Decimal, Field(max_digits=3, decimal_places=2)],
    Annotated[Decimal, Field(max_digits=2)],
    Annotated[Decimal, Field(max_digits=6, decimal_places=5, gt=0)],
    Annotated[str, at.Len(40, 41)],
    Annotated[str, at.MaxLen(2)],
    Annotated[str, Field(pattern=r"^[A-Z]{3}-\d+(\.\w+|x)?[^a-z]$")],
    Annotated[str, pydantic.StringConstraints(pattern=r"^[a-f0-9]+$", min_length=32)],
    Annotated[bytes, at.MaxLen(6)],
    Annotated[list[int], at.Len(3, 4)],
    Annotated[list[int], at.MaxLen(0)],
    Annotated[dict[str, int], at.MinLen(2)],
    Annotated[set[str], at.MinLen(2)],
    Annotated[datetime, Field(gt=datetime(2090, 1, 1, tzinfo=UTC))],
    Annotated[date, Field(lt=date(1950, 1, 1))],
    Annotated[time, Field(ge=time(9), le=time(10))],
    Annotated[timedelta, Field(gt=timedelta(0), le=timedelta(seconds=5))],
    *(pydantic.PositiveInt, pydantic.NegativeFloat, pydantic.StrictBool, pydantic.UUID1),
    *(pydantic.HttpUrl, pydantic.AnyUrl, pydantic.PostgresDsn, pydantic.SecretStr),
    *(pydantic.NaiveDatetime, pydantic.AwareDatetime, pydantic.FutureDate, pydantic.PastDate),
]


@pytest.mark.parametrize("build", [populated, sparse])
def test_pydantic_accepts_what_is_built_for_its_constraints(build):
    for turn in range(5):  # other paths, other values
        fields = {f"field_{turn}_{n}": hint for n, hint in enumerate(CONSTRAINED)}
        assert build(KINDS["pydantic"](fields)).model_fields_set == set(fields)


def test_msgspec_and_attrs_constraints():
    class Struct(msgspec.Struct):
        n: Annotated[int, msgspec.Meta(ge=1, le=3)]
        code: Annotated[str, msgspec.Meta(pattern="^[0-9]{5}$")]
        at: Annotated[datetime, msgspec.Meta(tz=False)]

    check = attrs.validators

    @attrs.define
    class Checked:
        n: int = attrs.field(validator=[check.ge(1), check.lt(3)])
        short: str | None = attrs.field(validator=check.optional(check.max_len(2)))
        code: str = attrs.field(validator=check.matches_re("[a-z]"))
        size: str = attrs.field(validator=check.in_({"s", "m"}))
        colour: Colour = attrs.field(validator=check.in_(Colour))

    struct = populated(Struct)
    assert msgspec.json.decode(msgspec.json.encode(struct), type=Struct) == struct
    assert populated(Checked).size == "m"


class Opaque:
    pass


@dataclass
class Step:
    handle: Opaque | None


@dataclass
class Job:
    steps: list[Step]


def test_an_unknown_type_names_the_field_and_the_override_works():
    message = r'Job\.steps\.handle: .* Opaque\. .* overrides={"steps\.handle": '
    with pytest.raises(BadInput, match=message):
        populated(Job)
    given = Opaque()
    assert populated(Job, {"steps.handle": given}) == Job([Step(given)])
    assert populated(Job, {Opaque: given}) == Job([Step(given)])
    assert sparse(Job, {"steps.handle": given}) == Job([Step(given)])
    with pytest.raises(BadInput, match=r"Did you mean `steps\.handle`"):
        populated(Job, {Opaque: given, "steps.handel": 1})


@dataclass
class Endless:
    again: "Endless"


def refuse(value):
    raise ValueError("never")


@pytest.mark.parametrize(
    ("hint", "reason"),
    [
        (Callable[[], int], "does not know"),
        (Annotated[int, Field(gt=1, lt=2)], "no number"),
        (Annotated[str, Field(pattern="^a$", min_length=2)], "no text"),
        (Annotated[set[bool], Field(min_length=3)], "no 3 different items"),
        (Annotated[str, pydantic.AfterValidator(refuse)], "never"),
        (Annotated[list[int], Field(min_length=10**9)], "over 100,000 values"),
        (Endless, "without end"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_built_names_its_field(hint, reason):
    with pytest.raises(BadInput, match=rf"R\.awkward.*{reason}.*overrides="):
        populated(KINDS["pydantic"]({"awkward": hint}))
