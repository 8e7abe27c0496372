"""Several machines' facts, a column for each."""

from collections.abc import Sequence
from typing import Any

from factdb.facts.fact import Fact
from factdb.facts.terms import term_order
from factdb.machine.machine import Machine
from factdb.report.document import Document, ReportTable
from factdb.report.facts import origin_text, unfitted, value_text

_SOURCES = "`factdb show MACHINE TERM` gives a figure's sources and rivals in full."


def _adds(fact: Fact[Any], machine: Machine) -> bool:
    """One site's rate is only clutter beside the whole chip's."""
    total = fact.term.removesuffix(".site")
    return total == fact.term or machine.fact(total).is_gap


def terms_of(machines: Sequence[Machine]) -> list[str]:
    terms = {f.term for each in machines for f in unfitted(each.facts) if _adds(f, each)}
    return sorted(terms, key=term_order)


def side_by_side(machines: Sequence[Machine], term: str | None) -> Document:
    """Every term that any of them has, or one term with each machine's source."""
    rows: list[Sequence[str]]
    if term is not None:
        facts = ((each.machine, each.fact(term)) for each in machines)
        rows = [
            ("machine", term, "source"),
            *((n, value_text(f), origin_text(f)) for n, f in facts),
        ]
    else:
        rows = [
            ("term", *(each.machine for each in machines)),
            ("vendor", *(each.vendor or "" for each in machines)),
            *(
                (name, *(value_text(each.fact(name)) for each in machines))
                for name in terms_of(machines)
            ),
        ]
    lead = f"For one chip, at revision {machines[0].revision}."
    return Document("Machines side by side", lead, [ReportTable(rows), _SOURCES])
