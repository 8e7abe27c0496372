"""A comparison and the trade-offs."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal
from typing import TYPE_CHECKING

from factdb.facts.units import format_number
from factdb.machine.machine import Machine
from factdb.pricing.price import Price
from factdb.pricing.throughput import NUMBERS
from factdb.report.document import (
    Document,
    Heading,
    Note,
    Part,
    ReportTable,
    Section,
    bullets,
    counted,
    joined,
)
from factdb.report.estimates import evidence_text, expected_text, rough_seconds, with_software
from factdb.report.price import (
    bound_text,
    floor_text,
    overflow_text,
    seconds_text,
    subject_text,
    uncounted_text,
)
from factdb.report.verdicts import comparison_opening, hinges, taken_text
from factdb.search.compare import Comparison, outlay
from factdb.search.shared_settings import open_values
from factdb.search.standing import lacking

if TYPE_CHECKING:
    from factdb.search.crossovers import Crossover, Side
    from factdb.search.tradeoffs import Tradeoffs

FITS = {True: "yes", False: "NO", None: "unknown"}
_OUTLAYS = "price.hourly", "power"


def _prices(prices: Sequence[Price]) -> ReportTable:
    has_fit = any(each.memory or each.fits is False for each in prices)
    rows = [["machine", "floor", "full", "expected", "bound", *["fits"] * has_fit, "software"]]
    for each in prices:
        floor = floor_text(each.floor_s, bool(each.undeclared_rates))
        times = floor, seconds_text(each.full_s), expected_text(each.expected, each.floor_s)
        bound, fits = bound_text(each.bound, each.undeclared), [_fits(each)] * has_fit
        rows.append([each.machine, *times, bound, *fits, _software(each)])
    return ReportTable(rows, right=[1, 2, 3])


def _fits(price: Price) -> str:
    return "tight" if price.memory and price.memory.verdict == "tight" else FITS[price.fits]


def _software(price: Price) -> str:
    if price.expected_s is not None:
        return evidence_text(price.expected)
    # A profile was chosen only if the machine has fits, so then something else is missing.
    return str(price.expected.reason) if price.expected.profile else "none calibrated"


def comparison_document(comparison: Comparison) -> Document:
    prices = comparison.prices
    blocked = (f"{p.machine}: {seconds_text(None, p.needs)}" for p in prices if p.needs)
    return Document(
        f"A comparison of {counted(len(prices) + len(comparison.refused), 'machine')}",
        comparison_opening(comparison),
        [
            _prices(prices),
            bullets("Cannot run it", map(": ".join, comparison.refused)),
            _outlays(prices),
            bullets("The outcome hangs on", hinges(comparison)),
            bullets("Full costs", blocked),
            assumed_section(each.on for each in prices),
        ],
        [f"{each.machine}: {warning}" for each in prices for warning in each._warnings(*_OUTLAYS)],
    )


def assumed_section(machines: Iterable[Machine]) -> Section:
    tried = (f"{m.machine}: {fact.term} = {fact.text()}" for m in machines for fact in m.assumed)
    return bullets("Assumed", dict.fromkeys(tried))


def _outlays(prices: Sequence[Price]) -> ReportTable:
    """One of the three numbers for all machines, so that the rows can be compared."""
    known = [each for each in prices if not each.undeclared_rates] or prices
    number = next(n for n in NUMBERS[::-1] if all(getattr(p, f"{n}_s") is not None for p in known))
    least, digits = ", at least" if number == "floor" else "", 2 if number == "expected" else 3
    rows = [[f"At the {number} time", f"dollars{least}", f"joules at rated power{least}"]]
    by_token = {p.machine: p.throughput.rates[number] for p in prices if p.throughput}
    has_tokens = any(each.dollars_per_million_tokens for each in by_token.values())
    rows[0] += [f"dollars a million tokens{least}"] * has_tokens
    for each in prices:
        amounts = outlay(each)
        dollars = _amount(amounts["dollars"][number], each, "price.hourly", digits)
        joules = _amount(amounts["joules"][number], each, "power", digits)
        name = f"  {each.machine}{' (does not fit)' * (each.fits is False)}"
        rows.append([name, dollars, joules])
        if has_tokens:
            cost = by_token[each.machine].dollars_per_million_tokens
            rows[-1].append("unknown" if cost is None else format_number(cost, digits))
    return ReportTable(rows)


def _amount(value: float | None, price: Price, term: str, digits: int) -> str:
    if value is not None:
        return format(Decimal(format_number(value, digits)), ",f")
    needs = price.undeclared_rates if price.on.fact(term).is_declared else (term,)
    return f"unknown (needs {', '.join(needs)})"


def tradeoffs_document(found: Tradeoffs) -> Document:
    sections: list[Section | Part] = []
    idle = []
    for each in found.tradeoffs:
        crossover = found.crossovers.get(each.setting)
        if found.price and crossover is None:
            idle.append(each.setting)
            continue
        notes = [Note("  wins    ", each.wins), Note("  loses   ", each.loses)]
        if each.source:
            cited = ", ".join(filter(None, (each.source.title, each.locator)))
            notes.append(Note("  source  ", cited))
        sections.append([Heading(each.setting), *notes, *(_priced(crossover) if crossover else ())])
    if idle:
        left = ", ".join(idle)
        sections.append(f"Not priced, as this work has no option that turns them: {left}.")
    return Document("Trade-offs", _caveats(found.price) if found.price else "", sections)


def _caveats(price: Price) -> str:
    """What holds for the work as it was given, and so colours every trade-off."""
    said = []
    if overflow := overflow_text(price):
        said.append(f"does not fit ({overflow})")
    if price.unknown_operators:
        said.append(uncounted_text(price))
    if lacks := lacking(price):
        said.append(f"needs the undeclared {joined(lacks)}")
    for setting, values in open_values(price.lowering.stages, price.on).items():
        said.append(f"is priced {taken_text(setting, [price.machine], values[0])}")
    if price.expected_s is not None:
        said.append(f"has expected times {with_software(price.expected)}")
    return f"{subject_text(price)} {joined(said) or 'has no expected cost'}."


def _side(side: Side, by: str) -> str:
    is_too_big = side.fits is False
    if side.seconds is None:
        return f"{side.label} is {seconds_text(None, side.lacks)}{' and does not fit' * is_too_big}"
    time = (rough_seconds if by == "expected" else seconds_text)(side.seconds)
    time = f"{'at least ' * (by == 'floor')}{time}"
    return f"{side.label} takes {time}{' but does not fit' * is_too_big}"


def _priced(crossover: Crossover) -> Iterator[Note]:
    size = "" if crossover.axis == "bytes" else f"At {crossover.axis} {crossover.at:.0f}, "
    on, off = (_side(side, crossover.by) for side in (crossover.on, crossover.off))
    yield Note("  here    ", f"{size}{on}, and {off} ({crossover.by} times).")
    is_of_both = crossover.hidden_by or not crossover.either_fits
    subject = "" if is_of_both else f"{crossover.on.label} "
    yield Note("  so      ", f"{subject}{crossover.verdict}.")
