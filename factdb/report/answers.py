"""What `find`, `sql` and `sources` answer, as text and as CSV."""

from collections.abc import Iterable, Sequence

from factdb.datasheets.flat_tables import TABLES
from factdb.facts.dimensions import Dimension
from factdb.facts.grouping import grouped
from factdb.machine.claim_uses import ClaimUse, SourceUse
from factdb.report.document import (
    Document,
    Heading,
    Note,
    Part,
    ReportTable,
    Section,
    capped,
    counted,
)
from factdb.report.facts import unfitted, value_text
from factdb.review.find import ONE_PASS, Found, Match
from factdb.review.sources import Sources
from factdb.review.sql import Rows
from factdb.tables.reading import csv_text, shield

_MOST_NAMED = 100
_MOST_ROWS = 1000


def found_document(found: Found) -> Document:
    rows = [
        (each.machine, *(_cell(each, typed, unit) for typed, unit in found.units.items()))
        for each in found.matches
    ]
    alike = grouped((", ".join(each.undeclared), each.machine) for each in found.undecided)
    undecided = [(terms, ", ".join(capped(names, _MOST_NAMED))) for terms, names in alike.items()]
    sections: list[Section | Part] = [
        ReportTable([("machine", *found.units), *rows]),
        ReportTable([("undeclared", "undecided machines"), *undecided]),
    ]
    return Document("Machines found", _found_lead(found), sections)


def _found_lead(found: Found) -> str:
    searched = counted(found.searched, "machine")
    verb = "matches" if found.matched == 1 else "match"
    lead = f"At revision {found.revision}, {found.matched:,} of {searched} {verb}"
    if len(found.matches) < found.matched:
        lead += f" ({len(found.matches):,} shown)"
    if found.undecided:
        lead += f", and {len(found.undecided):,} cannot be decided for want of a fact"
    marks = {mark for each in found.matches for marks in each.caveats.values() for mark in marks}
    if ONE_PASS in marks:
        lead += f". A rate {ONE_PASS} is for one pass, and full precision may take four"
    return f"{lead}."


def _cell(match: Match, typed: str, unit: Dimension | None) -> str:
    value = match.values[typed]
    if value is None:
        lacks = match.lacks.get(typed)
        if lacks is None:
            return "none"
        return "unknown" if lacks == (typed,) else f"unknown (needs {', '.join(lacks)})"
    text = _word(value) if unit is None else unit.text(value, typed)
    return " ".join((text, *match.caveats.get(typed, ())))


def _word(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


def found_csv(found: Found) -> str:
    """Values are in base units. The undecided come last, and say what they lack."""
    rows: list[Sequence[object]] = [("machine", *found.units, "matches", "undeclared", "caveats")]
    for each in found.matches:
        lacks = dict.fromkeys(term for terms in each.lacks.values() for term in terms)
        caveats = (f"{typed} {' '.join(marks)}" for typed, marks in each.caveats.items())
        rows.append(
            (each.machine, *each.values.values(), "yes", " ".join(lacks), "; ".join(caveats))
        )
    for name, undeclared in found.undecided:
        rows.append((name, *[None] * len(found.units), "undecided", " ".join(undeclared), ""))
    return _csv(rows)


def _csv(rows: Iterable[Sequence[object]]) -> str:
    """Only text is shielded from spreadsheets: a negative number is no formula."""
    return csv_text(
        [shield(_word(cell)) if isinstance(cell, str | bool) else cell for cell in row]
        for row in rows
    )


def rows_csv(result: Rows) -> str:
    return _csv([result.columns, *result.rows])


def rows_document(result: Rows) -> Document:
    shown = result.rows[:_MOST_ROWS]
    columns = enumerate(zip(*shown, strict=True))
    numeric = [at for at, cells in columns if not any(isinstance(cell, str) for cell in cells)]
    table = ReportTable([result.columns, *(list(map(_sql_cell, row)) for row in shown)], numeric)
    count = f"{counted(len(result.rows), 'row')}, at revision {result.revision}."
    if len(shown) < len(result.rows):
        count += f" These are the first {len(shown):,}; --csv or --json gives them all."
    return Document("A query", "", [table, count])


def _sql_cell(cell: object) -> str:
    return "NULL" if cell is None else f"{cell:.7g}" if isinstance(cell, float) else str(cell)


def tables_document() -> Document:
    sections: list[Section | Part] = [
        [
            f"{name}: {table.about}",
            ReportTable(
                [(c, means) for c, (_, means) in table.columns.items()], indent="  ", heads=0
            ),
        ]
        for name, table in TABLES.items()
    ]
    return Document("The tables", "", sections)


def sources_document(found: Sources, in_full: bool) -> Document:
    """A row for each source or, `in_full`, for each of its claims."""
    listed = found.sources
    claims, chosen = sum(each.claims for each in listed), sum(each.chosen for each in listed)
    lead = (
        f"At revision {found.revision}: {counted(len(listed), 'source')}, with "
        f"{counted(claims, 'claim')}, {chosen:,} of them in use."
    )
    if found.undecided:
        lead += (
            f" For want of an exact date, {counted(len(found.undecided), 'other source')} "
            "cannot be ruled out."
        )
    sections: list[Section | Part] = [
        *(map(_source_section, listed) if in_full else [_sources_table("source", listed)]),
        _sources_table("undecided source", found.undecided),
    ]
    if listed and not in_full:
        sections.append("`factdb sources TEXT` lists the claims that rest on a source.")
    return Document("Sources", lead, sections)


def _sources_table(heading: str, listed: Sequence[SourceUse]) -> ReportTable:
    """Each fit is a source of its own, and there are hundreds, so they share the last row."""
    rows = [
        (_title(each), kind_text(each), each.source.date or "undated", _age(each), *_counts([each]))
        for each in listed
        if not is_fit(each)
    ]
    if fits := list(filter(is_fit, listed)):
        title = f"{counted(len(fits), 'fit')} of the expected cost"
        rows.append((title, "measurement", "", "", *_counts(fits)))
    head = heading, "kind", "date", "years", "claims", "chosen", "machines"
    return ReportTable([head, *rows], right=range(3, 7))


def is_fit(source: SourceUse) -> bool:
    return bool(source.uses) and not unfitted(use.fact for use in source.uses)


def _counts(listed: Sequence[SourceUse]) -> list[str]:
    machines = {name for each in listed for name in each.machines}
    counts = sum(each.claims for each in listed), sum(each.chosen for each in listed), len(machines)
    return [str(count) for count in counts]


def _title(use: SourceUse) -> str:
    return use.source.title + " [private]" * use.source.private


def kind_text(use: SourceUse) -> str:
    return " ".join(filter(None, (use.source.kind, use.source.read)))


def _age(use: SourceUse) -> str:
    return "" if use.age_years is None else f"{use.age_years:.1f}"


def _source_section(use: SourceUse) -> Section:
    source = use.source
    dated = f"{source.date}, {_age(use)} years old" if source.date else "undated"
    urls = dict.fromkeys(each.source.url for each in use.uses if each.source)
    rows = [_claim_row(each) for each in use.uses if unfitted([each.fact])]
    if fitted := [each.machine for each in use.uses if not unfitted([each.fact])]:
        about = (
            f"{counted(len(fitted), 'parameter')} of fits, on {', '.join(dict.fromkeys(fitted))}"
        )
    return [
        Heading(_title(use)),
        Note("  ", ", ".join(filter(None, (kind_text(use), source.publisher, dated)))),
        *(Note("  ", url, "literal") for url in urls or [source.url] if url),
        *([Note("  ", about)] if fitted else []),
        *(Note("  ", f"The trade-off {setting}, on {name}") for name, setting in use.tradeoffs),
        ReportTable([("machine", "term", "value", "id", "standing"), *rows], indent="  "),
    ]


def _claim_row(use: ClaimUse) -> tuple[str, ...]:
    return use.machine, use.fact.term, value_text(use.fact), use.fact.id or "", standing_text(use)


def standing_text(use: ClaimUse) -> str:
    heirs = ", ".join(name for name in use.chosen_on if name != use.machine)
    standing = use.fact.lost or "chosen"
    if heirs:
        standing += f"{'; chosen' if use.fact.lost else ', and'} on {heirs}"
    return standing
