"""Judge a meter against the ledger, and name the cause of a mismatch. No I/O.

Each known bug is written as the rows that an application with that bug would have counted. A bug
is named only if the meter shows exactly what those rows would make it show.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate

from pinfold.agents.metering.meters import FIELDS, Entry, Meter, Reading, same
from pinfold.model import Charge, Reply

_ZERO: Entry = dict.fromkeys(FIELDS, 0)
_ABSENT: Entry = dict.fromkeys(FIELDS)


@dataclass(frozen=True)
class Bill:
    """A turn's charges. `cut` is the one whose stream the user left, and `failures` were free."""

    charges: Sequence[Charge]
    cancelled: bool = False
    cut: Charge | None = None
    failures: int = 0

    @property
    def total(self) -> Entry:
        return _sum(map(_entry, self.charges))


def right_answers(bill: Bill) -> Iterator[Entry]:
    """The ledger's total, and for a stream that was left, as much as the client can have seen."""
    yield bill.total
    if bill.cut is None:
        return
    done = [_entry(charge) for charge in bill.charges if charge is not bill.cut]
    if reports := _reports(bill.cut)[:-1]:
        yield from (_sum([*done, report]) for report in reports)
    else:  # OpenAI reports usage only at the end. Unknown may be left out, but it is not zero.
        yield _sum(done) if done else _ABSENT


def is_right(meter: Meter, got: Reading, bill: Bill) -> bool:
    answers = list(right_answers(bill))
    untouched = _ABSENT in answers and got == [dict.fromkeys(meter.fields)]
    return untouched or any(same(got, meter.shows([answer])) for answer in answers)


def causes(meter: Meter, got: Reading, bill: Bill) -> list[str]:
    """More than one, if the numbers cannot tell them apart."""
    zeroed: Reading = [{field: value or 0 for field, value in entry.items()} for entry in got]
    if zeroed != got and any(map(any, map(dict.values, got))) and is_right(meter, zeroed, bill):
        absent = ", ".join(field for field, value in got[0].items() if value is None)
        return [f"absent is not zero (if this meter has no {absent}, say so with `fields=`)"]
    found = [cause for cause, rows in _bugs(bill) if _matches(meter, rows, got, zeroed)]
    return list(dict.fromkeys(found))


def _matches(meter: Meter, rows: list[Entry], *readings: Reading) -> bool:
    return any(same(reading, meter.shows(rows)) for reading in readings)


def _bugs(bill: Bill) -> Iterator[tuple[str, list[Entry]]]:
    calls = [_entry(charge) for charge in bill.charges]
    total = bill.total
    if bill.cancelled:
        yield "usage lost on cancel", []
        yield "usage lost on cancel", [_ZERO]
        if bill.cut:
            calls = [_entry(charge) for charge in bill.charges if charge is not bill.cut]
            total = _sum(calls)
            yield "usage lost on cancel", [total]
    else:
        yield "nothing was counted", []
        yield "nothing was counted", [_ZERO]
    if not calls:
        return
    yield "the turn was counted twice", [total, total]
    yield "the turn was counted twice", [_sum([total, total])]
    if len(calls) > 1:
        running = list(accumulate(calls, lambda *both: _sum(both)))
        yield "one row per iteration", calls
        yield "cumulative rows summed", running
        yield "cumulative rows summed", [_sum(running)]
        yield "last call only", calls[-1:]
        yield "first call only", calls[:1]
    if bill.failures:
        yield "a failed attempt got a row", [total, *[_ZERO] * bill.failures]
    chunks = [report for charge in bill.charges for report in _reports(charge)]
    if len(chunks) > len(bill.charges):
        yield "every chunk added", [_sum(chunks)]
        yield "every chunk added", chunks
    yield from _cache_bugs(total)


def _cache_bugs(total: Entry) -> Iterator[tuple[str, list[Entry]]]:
    counts = {field: int(value or 0) for field, value in total.items()}
    for kinds in (["cache_read", "cache_write"], ["cache_read"], ["cache_write"]):
        if cached := sum(counts[kind] for kind in kinds):
            more: Entry = {"input": counts["input"] + cached}
            less: Entry = {"input": counts["input"] - cached}
            gone: Entry = dict.fromkeys(kinds, 0)
            doubled: Entry = {kind: 2 * counts[kind] for kind in kinds}
            for change in (more, more | gone, doubled):
                yield "cache tokens counted twice", [total | change]
            for change in (less, gone, less | gone):
                yield "cache tokens dropped", [total | change]


def _reports(charge: Charge) -> list[Entry]:
    """Each account of its usage that a reply carries. They are cumulative: the last is all."""
    request = charge.request
    whole = _entry(charge)
    outputs = []
    if request.stream and request.api == "anthropic":
        outputs = [min(1, charge.usage.output)]
    elif request.stream and request.api == "gemini" and isinstance(request.reply, Reply):
        texts = len(request.reply.text_chunks)
        parts = texts + 2 * len(request.reply.tool_calls)
        sent = [*range(1, texts + 1), *range(texts + 2, parts + 1, 2)]
        outputs = [int(charge.usage.output * (number / parts)) for number in sent]
    return [*(whole | {"output": output} for output in outputs), whole]


def _entry(charge: Charge) -> Entry:
    return {field: getattr(charge.usage, field) for field in FIELDS}


def _sum(entries: Iterable[Entry]) -> Entry:
    rows = list(entries)
    return {field: sum(row[field] or 0 for row in rows) for field in FIELDS}
