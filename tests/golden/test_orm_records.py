"""`populated` and `sparse` for ORM models: each record must go into a real database."""

import enum
import sys
from datetime import datetime, timedelta
from decimal import Decimal
from typing import TypedDict
from uuid import UUID

import pytest
import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import ARRAY, JSONB
from sqlalchemy.orm import (
    DeclarativeBase,
    Mapped,
    MappedAsDataclass,
    Session,
    mapped_column,
    relationship,
)

from pinfold.core.errors import BadInput
from pinfold.golden import populated, sparse


class Base(DeclarativeBase):
    pass


class State(enum.Enum):
    OPEN = "open"
    PAID = "paid"


class Address(TypedDict):
    city: str


class Customer(Base):
    __tablename__ = "customers"
    id: Mapped[UUID] = mapped_column(primary_key=True)
    code: Mapped[str] = mapped_column(sa.String(3))
    kind: Mapped[str]
    orders: Mapped[list["Order"]] = relationship(back_populates="customer")
    __mapper_args__ = {"polymorphic_on": "kind", "polymorphic_identity": "person"}  # noqa: RUF012


class Company(Customer):
    __mapper_args__ = {"polymorphic_identity": "company"}  # noqa: RUF012


class Order(Base):
    __tablename__ = "orders"
    id: Mapped[int] = mapped_column(primary_key=True)
    state: Mapped[State] = mapped_column(default=State.OPEN)
    total: Mapped[Decimal] = mapped_column(sa.Numeric(4, 2))
    doubled: Mapped[Decimal] = mapped_column(sa.Computed("total * 2", persisted=True))
    placed: Mapped[datetime] = mapped_column(sa.DateTime(timezone=True))
    seen: Mapped[datetime | None]
    delay: Mapped[timedelta]
    address: "Mapped[Address | None]" = mapped_column(JSONB)
    tags = mapped_column(ARRAY(sa.String(4)), nullable=False)
    token = mapped_column(sa.Uuid(as_uuid=False))
    customer_id: Mapped[UUID] = mapped_column(sa.ForeignKey("customers.id"))
    customer: Mapped[Customer] = relationship(back_populates="orders")
    replaces_id: Mapped[int | None] = mapped_column(sa.ForeignKey("orders.id"))
    replaces: Mapped["Order | None"] = relationship(remote_side=id)
    lines: Mapped[list["Line"]] = relationship()


class Line(MappedAsDataclass, Base):
    __tablename__ = "lines"
    id: Mapped[int] = mapped_column(primary_key=True, init=False)
    order_id: Mapped[int] = mapped_column(sa.ForeignKey("orders.id"))
    sku: Mapped[str]


def columns(record):
    names = [column.key for column in sa.inspect(type(record)).column_attrs]
    return {name: getattr(record, name) for name in names if name != "doubled"}


def test_sqlalchemy_records_come_back_from_postgresql_as_they_were_built(fresh_postgres):
    engine = sa.create_engine(fresh_postgres.sqlalchemy_url, poolclass=sa.NullPool)
    Base.metadata.create_all(engine)
    for build in (populated, sparse):
        for model in (Order, Customer, Company):
            record = build(model)
            built = columns(record)
            assert built == columns(build(model))
            with Session(engine) as session:  # never committed
                session.add(record)
                session.flush()
                session.refresh(record)
                assert columns(record) == built


def test_sqlalchemy_records_are_full_or_empty_and_their_keys_agree():
    order = populated(Order)
    assert None not in columns(order).values()
    assert (order.state, order.address) == (State.PAID, {"city": "address.city"})
    assert order.customer_id == order.customer.id
    assert [(line.order_id, line.sku) for line in order.lines] == [(order.id, "lines[0].sku")]
    customer = populated(Company)
    assert (customer.kind, customer.orders[0].customer) == ("company", customer)

    order = sparse(Order)
    assert (order.seen, order.address, order.tags, order.lines) == (None, None, [], [])
    assert (order.replaces, order.replaces_id) == (None, None)
    assert order.customer_id == order.customer.id


def test_an_overridden_foreign_key_stands_in_for_its_relation():
    order = populated(Order, {"customer_id": UUID(int=1), "lines.sku": "AB-1"})
    assert (order.customer_id, order.customer, order.lines[0].sku) == (UUID(int=1), None, "AB-1")
    with pytest.raises(BadInput, match="Did you mean `total`"):
        populated(Order, {"totl": 1})


DJANGO = """
    import django
    from django.conf import settings

    database = {"ENGINE": "django.db.backends.sqlite3", "NAME": ":memory:"}
    settings.configure(DATABASES={"default": database})
    django.setup()

    from django.core.validators import MaxValueValidator, RegexValidator
    from django.db import connection, models, transaction

    from pinfold.golden import populated, sparse

    class Shop(models.Model):
        class Meta:
            abstract = True
            app_label = "shop"

    class Customer(Shop):
        id = models.UUIDField(primary_key=True)
        email = models.EmailField()
        site = models.URLField(null=True, blank=True)
        host = models.GenericIPAddressField()
        postcode = models.CharField(max_length=5, validators=[RegexValidator("^[0-9]{5}$")])

    class Order(Shop):
        customer = models.ForeignKey(Customer, models.CASCADE)
        replaces = models.ForeignKey("self", models.CASCADE, null=True, blank=True)
        state = models.CharField(max_length=1, choices=[("o", "Open"), ("p", "Paid")], default="o")
        total = models.DecimalField(max_digits=4, decimal_places=2)
        stars = models.PositiveSmallIntegerField(validators=[MaxValueValidator(5)])
        placed = models.DateTimeField()
        slug = models.SlugField()
        extra = models.JSONField(blank=True)

    def save(record):
        for name in ("customer", "replaces"):
            if related := getattr(record, name, None):
                save(related)
        record.full_clean()
        record.save()

    def columns(record):
        return {field.attname: getattr(record, field.attname) for field in record._meta.fields}

    with connection.schema_editor() as editor:
        editor.create_model(Customer)
        editor.create_model(Order)
    for build in (populated, sparse):
        with transaction.atomic():
            order = build(Order)
            built = columns(order)
            save(order)
            assert columns(Order.objects.get(pk=order.pk)) == built
            transaction.set_rollback(True)
    assert None not in columns(populated(Order)).values()
    assert populated(Order).state == "p"
    assert (sparse(Order).replaces, sparse(Order).extra, sparse(Customer).site) == (None, {}, None)
    assert populated(Order, {"replaces_id": 7}).replaces_id == 7
"""


def test_django_records_are_valid_and_come_back_as_they_were_built(project):
    # In a process of its own, since Django's settings cannot be undone.
    done = project.write({"shop.py": DJANGO}).run(sys.executable, "shop.py")
    assert done.returncode == 0, done.stderr
