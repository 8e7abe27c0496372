"""The audit: of some work, of one machine, or of the whole store."""

import shlex
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from factdb.facts.fact import Fact
from factdb.facts.terms import find_term
from factdb.facts.units import format_quantity, shown_unit
from factdb.facts.vocabulary import Status
from factdb.report.document import (
    Document,
    Note,
    Part,
    ReportTable,
    Section,
    bullets,
    counted,
    joined,
)
from factdb.report.price import headline, seconds_text
from factdb.review.audit import Audit, Gap
from factdb.review.break_even import MARGIN
from factdb.review.priorities import USUAL_WORK

_MARKS = {Status.declared: "+", Status.unsupported: "x", Status.unknown: "?", Status.missing: "."}
_FAMILIES = {
    "chip": ("clock", "sites", "roof"),
    "memory": ("dram", "cache", "sram", "noc"),
    "link": ("link",),
    "network": ("network",),
    "other": ("overhead", "power", "price"),
}
_READ = {
    "document": "read in its own documents",
    "copy": "in others' copies of them",
    "code": "in its code",
    "unrecorded": "with no record of where they were read",
}
_MOST_STAGES = 12
_TITLE = "An audit"


def audit_document(audit: Audit, db: str = "", brief: bool = False) -> Document:
    """Several machines get a row each, as does one if `brief`. `db` is the store that the user
    named, which the `set` commands must name too."""
    if brief or audit.refused or len(audit.prices) + len(audit.coverage) != 1:
        return _of_fleet(audit) if audit.prices or audit.refused else _of_store(audit)
    if not audit.prices:
        return Document(_TITLE, _machine_summary(audit), list(_details(audit, db)))
    (price,) = audit.prices
    blocked = f"{counted(len(audit.undeclared), 'undeclared term')} in the way of the full cost:"
    verdict = blocked if audit.undeclared else "Every term that this work needs is declared."
    details = _details(audit, db, floorless=not price.floor_s)
    unknown = bullets("Unknown operators, which no fact can settle", price.unknown_operators)
    return Document(_TITLE, headline(price), [unknown, verdict, *details], price.warnings)


def _machine_summary(audit: Audit) -> str:
    (coverage,) = audit.coverage
    counts = [
        counted(len(audit.undeclared), "gap"),
        counted(len(audit.conflicts), "disputed term"),
        counted(len(audit.assumptions), "assumption"),
    ]
    return (
        f"At revision {audit.revision}, {coverage.machine} has {joined(counts)}. "
        f"Of its {counted(coverage.cited, 'sourced fact')}, {coverage.vendor} are from the vendor"
        f"{_where_read(coverage.vendor_read, str)}."
    )


def _where_read(amounts: Mapping[str, Any], show: Callable[[Any], str]) -> str:
    parts = [f"{show(amount)} {_READ[how]}" for how, amount in amounts.items() if amount]
    return f": {joined(parts)}" if parts else ""


def _priorities(audit: Audit, costs: str) -> Section:
    """`costs` says which full costs are counted."""
    if not audit.priorities:
        return []
    best = max(audit.priorities, key=lambda each: each.alone)
    lead = f"No one term would unlock any of {costs}."
    if best.alone:
        lead = (
            f"Declared wherever it is lacking, {best.term} alone would unlock the most: "
            f"{best.alone:,} of {costs}."
        )
    if not best.alone or best is not audit.priorities[0]:
        lead += f" {audit.priorities[0].term} blocks the most."
    rows = [
        (each.term, *map(str, (each.blocks, each.alone, each.unlocks))) for each in audit.priorities
    ]
    head = "term", "blocks", "unlocks alone", "with those above"
    return [lead, ReportTable([head, *rows], right=[1, 2, 3], indent="  ")]


def _details(audit: Audit, db: str, floorless: bool = False) -> Iterator[Section]:
    for gap in audit.undeclared:
        yield list(_gap(gap, db, floorless))
    disputes = ((each.term, dispute) for each in audit.conflicts for dispute in each.disputes)
    yield bullets("Disagreements", (f"{term}: {each.describe()}." for term, each in disputes))
    yield bullets("Assumptions", (f"{each.term}: {each.reason}" for each in audit.assumptions))


def _gap(gap: Gap, db: str, floorless: bool) -> Iterator[Part]:
    yield f"{gap.term} is {gap.status}: {gap.reason or 'nobody has said'}"
    if gap.stages:
        named, more = ", ".join(gap.stages[:_MOST_STAGES]), len(gap.stages[_MOST_STAGES:])
        yield Note("  blocks      ", f"{named} and {more} more" if more else named)
        yield Note("  break-even  ", _break_even(gap, floorless))
    yield Note("  to find it  ", gap.measure)
    program = f"factdb --db {shlex.quote(db)}" if db else "factdb"
    yield Note("  then run    ", gap.command.replace("factdb", program, 1), "command")


def _break_even(gap: Gap, floorless: bool) -> str:
    term = find_term(gap.term)
    if gap.break_even is None:
        numeric = term.unit not in ("text", "flag")
        if numeric and floorless:
            return "none: the floor is zero without it, so any value matters"
        return "none: alone it cannot add a tenth" if numeric else "none: it is not a number"
    side = "above" if term.generous == "low" else "below"
    value = format_quantity(gap.break_even, shown_unit(term.unit, term.name), 3)
    return f"{value}: {side} that, it alone adds over {MARGIN:.0%} to the floor"


def _of_fleet(audit: Audit) -> Document:
    """Some work over many machines."""
    rows = [
        (each.machine, seconds_text(each.floor_s), seconds_text(each.full_s, each.needs))
        for each in audit.prices
    ]
    whole = sum(each.full_s is not None for each in audit.prices)
    lead = f"At revision {audit.revision}, {whole} of {len(rows)} machines have a full cost."
    refused = bullets("Cannot run it", map(": ".join, audit.refused))
    first = _priorities(audit, f"the other {len(rows) - whole:,}")
    return Document(
        _TITLE, lead, [first, ReportTable([("machine", "floor", "full"), *rows], [1]), refused]
    )


def _of_store(audit: Audit) -> Document:
    gaps = Counter(gap.machine for gap in audit.undeclared)
    rows = [("machine", *_FAMILIES, "gaps", "disputed", "from vendor")]
    key = []
    for each in audit.coverage:
        families = [
            [fact for fact in each.core if fact.term.split(".")[0] in prefixes]
            for prefixes in _FAMILIES.values()
        ]
        marks = (" ".join(_MARKS[fact.status] for fact in facts) for facts in families)
        vendor = f"{each.vendor} of {each.cited}"
        rows.append((each.machine, *marks, str(gaps[each.machine]), str(each.conflicts), vendor))
        key = list(zip(_FAMILIES, map(_names, families), strict=True))
    legend = "   ".join(f"{mark} {status}" for status, mark in _MARKS.items())
    keys: Section = [legend, ReportTable(key, heads=0)]
    first = _priorities(audit, f"the full costs of {USUAL_WORK}")
    table = ReportTable(rows, right=[6, 7, 8])
    return Document(_TITLE, _coverage_summary(audit), [first, table, keys])


def _names(facts: list[Fact[Any]]) -> str:
    return ", ".join("a matrix roof" if f.term.startswith("roof.") else f.term for f in facts)


def _coverage_summary(audit: Audit) -> str:
    machines, gaps = counted(len(audit.coverage), "machine"), counted(len(audit.undeclared), "gap")
    disputed = counted(len(audit.conflicts), "disputed term")
    text = f"At revision {audit.revision}, {machines} have {gaps} and {disputed}."
    if audit.vendor_share is not None:
        text += f" Of the chosen facts with a source, {audit.vendor_share:.0%} are from the vendor"
        text += f"{_where_read(audit.vendor_shares, '{:.0%}'.format)}."
    return f"{text} `factdb audit --on MACHINE` gives the details."
