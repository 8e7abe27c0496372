"""A price: one sentence, the three numbers, and where the time goes."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

from factdb.facts.units import format_number, format_quantity, format_sizes
from factdb.machine.facts_used import rates_among, undeclared_in
from factdb.machine.machine import Machine
from factdb.machine.resources import RESOURCES, capacity_of, main_memory
from factdb.machine.roofs import roofs_for
from factdb.ops.evidence import Evidence
from factdb.pricing.price import Price
from factdb.pricing.throughput import Rates, Run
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
from factdb.report.estimates import (
    evidence_text,
    expected_text,
    range_text,
    rough_number,
    rough_seconds,
    with_software,
)

if TYPE_CHECKING:
    from factdb.models.memory import Memory

# The resources of each side: memory, compute and links.
SIDES = {
    row.side: [name for name, other in RESOURCES.items() if other.side == row.side]
    for row in RESOURCES.values()
}


def seconds_text(seconds: float | None, lacks: Sequence[str] = ()) -> str:
    """A time. One that is missing, or is zero only for want of a fact, says what it needs."""
    if seconds is None or (lacks and not seconds):
        return f"unknown (needs {', '.join(lacks)})" if lacks else "unknown"
    return format_quantity(seconds, "s")


def size_text(size: float) -> str:
    return format_quantity(float(size), "B")


def number_text(value: float) -> str:
    return f"{value:,.0f}" if 1000 <= value < 1e15 else format_number(value, 3)


_BORROW = "--like MACHINE borrows another's"
_Lines = dict[str, tuple[str, Callable[[float], str]]]
_RATES: _Lines = {
    "tokens_per_s_per_user": ("tokens a second, per user", number_text),
    "tokens_per_s_per_chip": ("tokens a second, per chip", number_text),
    "time_to_first_token_s": ("time to first token", seconds_text),
    "dollars_per_million_tokens": ("dollars a million tokens", number_text),
}
_RUN: _Lines = {
    "step_s": ("step", seconds_text),
    "mfu": ("utilisation", "{:.1%}".format),
    "days": ("days", number_text),
    "chip_hours": ("chip-hours", number_text),
    "dollars": ("dollars", number_text),
}
_ROUGH: dict[Any, Callable[[float], str]] = {number_text: rough_number, seconds_text: rough_seconds}
_HEADS = {
    "floor": "at the floor",
    "full": "at full cost",
    "expected": "expected",
    "mfu": "at --mfu",
}


def headline(price: Price) -> str:
    """The answer in one sentence, for someone who will read no further."""
    takes = _takes(price)
    if price.unknown_operators:
        takes += f"; that {uncounted_text(price)}, so there is no full cost"
    if overflow := overflow_text(price):
        where = " in memory" * bool(price.memory)
        return f"{subject_text(price)} does not fit{where} ({overflow}); with room, it {takes}."
    if price.memory and price.memory.verdict == "tight":
        takes += "; memory is tight, so an engine may not start"
    return f"{subject_text(price)} {takes}."


def price_opening(price: Price) -> str:
    return " ".join([headline(price), *_in_practice(price)])


def _in_practice(price: Price) -> Iterator[str]:
    """A model's time as what it is planned by: tokens a second, days and dollars."""
    if price.throughput is None:
        return
    if price.fits is False:
        yield "`factdb sweep` with --chips N finds the layouts on up to N chips that do."
        return
    is_estimate = price.expected_s is not None and price.expected.evidence != Evidence.kernels
    if price.undeclared_rates and not is_estimate:
        return
    number, most, least = (
        ("expected", "about", "about") if is_estimate else ("floor", "at most", "at least")
    )
    show = rough_number if is_estimate else number_text
    rates, run = price.throughput.rates[number], price.throughput.runs.get(number)
    if run and run.days:
        cost = f" and costs {least} {show(run.dollars)} dollars" if run.dollars else ""
        yield f"The whole run takes {least} {show(run.days)} days{cost}."
    elif rates.tokens_per_s:
        dollars = rates.dollars_per_million_tokens
        cost = f", for {least} {show(dollars)} dollars a million" if dollars else ""
        yield f"That is {most} {show(rates.tokens_per_s)} tokens a second in all{cost}."


def uncounted_text(price: Price) -> str:
    names = price.unknown_operators
    listed = joined([*names[:4], f"{len(names) - 4} more"] if names[5:] else names)
    return f"leaves out the unknown operator{'s' * bool(names[1:])} {listed}"


def subject_text(price: Price) -> str:
    tried = [f"{fact.term} is {fact.text()}" for fact in price.on.assumed]
    opening = f"Assuming that {joined(tried)}, on" if tried else "On"
    return f"{opening} {price.machine}, {price.lowering.summary}"


def overflow_text(price: Price) -> str:
    """Why the work does not fit, or nothing where it is not known not to."""
    return joined(price.lowering.overflows) if price.lowering.overflows else ""


def _declared(terms: Sequence[str]) -> str:
    return f"{joined(terms)} {'is' if len(terms) == 1 else 'are'} declared"


def _takes(price: Price) -> str:
    needs, rates = _declared(price.undeclared), price.undeclared_rates
    least = f"takes at least {format_quantity(price.floor_s, 's', 3)}{_fidelity(price)}"
    least += " with its data already in cache" * _rests_on_cache(price)
    likely = "" if price.expected_s is None else f", and should take {_estimate(price)}"
    if price.bound is None and price.undeclared:
        return f"has no known least time, and no full cost, until {needs}{likely}"
    if rates:
        return f"{least}{likely}, but what limits it is unknown until {_declared(rates)}"
    floor = "has a floor of zero"
    if price.bound:
        floor = f"{least}, limited by {RESOURCES[price.bound].words}"
    if likely or price.unknown_operators:
        return floor + likely
    if price.full_s is None:
        return f"{floor}; its full cost is unknown until {needs}"
    return f"{floor}, and about {format_quantity(price.full_s, 's', 3)} with fixed costs"


def _estimate(price: Price) -> str:
    expected, rough = price.expected, rough_seconds(price.expected_s)
    if expected.low_s is not None:
        return f"about {expected_text(expected, price.floor_s)} {with_software(expected)}"
    if price.throughput and expected.evidence == Evidence.kernels:
        return (
            f"very roughly {rough} {with_software(expected)} in its kernels, and more around them"
        )
    return f"very roughly {rough} {with_software(expected)}"


def _rests_on_cache(price: Price) -> bool:
    """Whether fetching the data from DRAM, as --cold does, would take half as long again."""
    bandwidth = price.on.fact("dram.bandwidth").value
    cached = sum(stage.repeat * stage.cached for stage in price.lowering.stages)
    if not (bandwidth and cached):
        return False
    return bool(price.bounds["dram"] + cached / bandwidth > 1.5 * price.floor_s)


def _fidelity(price: Price) -> str:
    """An unnamed fidelity is taken as one pass, and four would take up to four times as long."""
    entries = (entry for stage in price.lowering.stages for entry in stage.compute if entry.ops)
    roofs = (roofs_for(entry, price.on) for entry in entries if entry.fidelity is None)
    in_passes = any(fact.reading.fidelity for each in roofs for fact in each.used.facts)
    return " at the lowest fidelity (LoFi, as none is named)" if in_passes else ""


def bound_text(bound: object, undeclared: Sequence[str]) -> str:
    """A resource whose rate is undeclared may be busier than any that is known."""
    return "unknown" if rates_among(undeclared) else str(bound or "none")


def _expected(price: Price, mark: str) -> tuple[str, str]:
    expected = price.expected
    if expected.seconds is None:
        cure = "what real software should take"
        return f"unknown ({expected.reason})", cure if expected.profile else _BORROW
    whose = "with " * bool(expected.profile) + evidence_text(expected)
    return expected_text(expected, price.floor_s) + mark, whose


def price_document(price: Price) -> Document:
    mark = " [assumed]" if price.on.assumed else ""
    floor = seconds_text(price.floor_s, price.undeclared_rates)
    full = seconds_text(price.full_s, price.needs)
    numbers = [
        ("floor", floor + mark, "no run is faster"),
        ("full", full + mark, "with fixed costs, at peak rates"),
        ("expected", *_expected(price, mark)),
    ]
    sections: list[Section | Part] = [
        ReportTable(numbers, indent="  ", heads=0),
        *_of_model(price),
        _resources(price),
        stages_section(price) if len(price.timings) > 1 else [],
        bullets(f"Assumes, at revision {price.revision}", price.assumes),
        f"Its facts and fits have the fingerprint {price.fingerprint}; --cite gives their sources.",
    ]
    return Document(
        f"A price on {price.machine}",
        price_opening(price),
        sections,
        price.warnings,
    )


def _of_model(price: Price) -> list[Section]:
    if price.throughput is None or price.memory is None:
        return []
    rates, runs = price.throughput
    if price.undeclared_rates:
        # A floor that leaves out a rate would give a throughput that no chip comes near.
        rates, runs = rates | {"floor": Rates()}, runs and runs | {"floor": Run()}
    run = _grid("Training", runs or {}, _RUN)
    if price.workload.get("tokens") and not price.on.fact("price.hourly").is_declared:
        cure = 'try --assume price.hourly="2 USD/h"'
        run.append(Note("  ", f"Dollars are unknown (needs price.hourly): {cure}."))
    return [
        [*_grid("Throughput", rates, _RATES), *_first_token(price)],
        run,
        _memory(price.memory, price.on),
    ]


def _first_token(price: Price) -> list[Note]:
    low, high = price.expected.first_token_low_s, price.expected.first_token_high_s
    if low is None or price.workload.get("workload") == "prefill":
        return []
    load = " under this load" * (price.workload.get("workload") == "serve")
    return [Note("  ", f"The first token{load} should take {range_text(low, high)}.")]


def _grid(title: str, columns: dict[str, Any], lines: _Lines) -> Section:
    """A row for each line that some column knows."""
    rows = [[title, *(_HEADS[name] for name in columns)]]
    for key, (label, show) in lines.items():
        values = {name: getattr(column, key) for name, column in columns.items()}
        shows = dict.fromkeys(columns, show) | {"expected": _ROUGH.get(show, "{:.0%}".format)}
        if any(value is not None for value in values.values()):
            cells = ("unknown" if v is None else shows[name](v) for name, v in values.items())
            rows.append([f"  {label}", *cells])
    return [ReportTable(rows, right=range(1, 5))]


def _memory(memory: Memory, machine: Machine) -> Section:
    names = ("weights", "cache and state", "gradients", "optimiser state", "activations")
    unit = memory.capacity_bytes or memory.total_bytes
    *sizes, total, kept, room = format_sizes(
        *memory[:5], memory.total_bytes, memory.kept_bytes or 0, unit
    )
    held = ", ".join(
        f"{name} {text}" for name, text, size in zip(names, sizes, memory, strict=False) if size
    )
    verdict = f"Whether it fits is unknown (needs {capacity_of(machine).term})."
    if memory.capacity_bytes is not None:
        room += " of SRAM" * (main_memory(machine) == "sram")
        verdict = f"That {'fits' if memory.fits else 'DOES NOT FIT'} in {room}"
        largest = memory.largest_batch
        verdict += f"; the largest batch that fits is {largest:,}." if largest else "."
    notes = [f"{total}: {held}. {verdict}", *_engine_room(memory, kept)]
    return [Heading("Memory on the busiest chip"), *(Note("  ", note) for note in notes)]


def _engine_room(memory: Memory, kept: str) -> Iterator[str]:
    if memory.room and memory.fits:
        keeper = memory.room.profile or "--memory-fraction"
        outcome = "it is TIGHT, and may not start" if memory.verdict == "tight" else "it still fits"
        tokens = memory.cache_tokens
        cache = (
            "" if tokens is None else f" A replica can cache about {rough_number(tokens)} tokens."
        )
        yield f"With the {kept} that {keeper} keeps back, {outcome}.{cache}"


def _resources(price: Price) -> Section:
    rows = []
    for name in map(str, RESOURCES):
        seconds, lacks = price.bounds[name], price.lacks(name)
        if seconds or lacks:
            remarks = ["the bound"] * (name == price.bound and not price.undeclared_rates)
            remarks += [f"or more (needs {', '.join(lacks)})"] * bool(seconds and lacks)
            rows.append((name, seconds_text(seconds, lacks), "; ".join(remarks)))
    section: Section = [Heading("Busy time"), ReportTable(rows, indent="  ", heads=0)]
    if price.overlap_floor_s < price.floor_s * (1 - 1e-9):
        least = seconds_text(price.overlap_floor_s)
        section.append(Note("  ", f"With perfect overlap the floor would be {least}."))
    return section


def stages_section(price: Price) -> Section:
    rows = [("stage", "repeat", "ways", *SIDES, "floor", "full", "bound")]
    blocked: dict[tuple[str, ...], list[str]] = {}
    for stage, timing in zip(price.stages, price.timings, strict=True):
        parts = (
            _part_text(stage.bounds.longest(side), undeclared_in(timing.used, *resources))
            for side, resources in SIDES.items()
        )
        totals = _part_text(stage.floor_s, stage.needs), seconds_text(stage.full_s)
        bound = bound_text(stage.bound, stage.undeclared)
        rows.append((stage.name, str(stage.repeat), str(stage.ways), *parts, *totals, bound))
        if stage.needs:
            blocked.setdefault(stage.needs, []).append(stage.name)
    table = ReportTable(rows, range(1, len(rows[0]) - 1), "  ")
    section: Section = [Heading("Stages, each for one repeat"), table]
    for lacks, names in blocked.items():
        which = counted(len(names), "stage") if names[3:] else joined(names)
        section.append(Note("  ", f"Full cost of {which}: {seconds_text(None, lacks)}"))
    return section


def floor_text(seconds: float, lacks_rate: bool) -> str:
    """For a column of floors, in which one that lacks a rate must not pass for the others' like."""
    if not lacks_rate:
        return seconds_text(seconds)
    return f"{seconds_text(seconds)} or more" if seconds else "unknown"


def _part_text(seconds: float, lacks: Sequence[str]) -> str:
    return seconds_text(seconds) if seconds else "unknown" if lacks else "none"
