"""A machine as its page shows it: each term with its source, rivals and history, and its fits."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from factdb.facts.fact import Fact
from factdb.facts.grouping import grouped
from factdb.facts.terms import find_term
from factdb.machine.assembly import assemble
from factdb.machine.machine import Machine
from factdb.ops.operation import FitRecord, Parameter
from factdb.pricing.fit_records import read_record
from factdb.pricing.stored_fits import calibration_of, read_fit_term
from factdb.report.changes import diff_entries, diff_heading
from factdb.report.facts import origin_text, unfitted, value_text
from factdb.report.publishing import Published
from factdb.review.audit import audit
from factdb.review.conflicts import Dispute, cited, conflicts
from factdb.review.diff import MachineDiff
from factdb.store.history import Revision

MARKS = {
    "declared": "\N{BLACK CIRCLE}",
    "disputed": "!",
    "unknown": "?",
    "unsupported": "\N{MULTIPLICATION SIGN}",
    "missing": "\N{MIDDLE DOT}",
}
_MOST_EVENTS = 40
_OF_THE_CHIP = "roof.", "dram.bandwidth", "dram.capacity"


class Event(NamedTuple):
    revision: Revision
    lines: Sequence[str]


class Entry(NamedTuple):
    """One term. `state` is a key of `MARKS`."""

    fact: Fact[Any]
    state: str
    meaning: str
    disputes: Sequence[Dispute]
    rivals: Sequence[Fact[Any]]
    history: Sequence[Event]

    @property
    def tooltip(self) -> str:
        """Its state, and the reason for that."""
        fact = self.fact
        said = f"{fact.term} is {value_text(fact)}: {origin_text(fact)}"
        if not self.disputes:
            return said
        sides = (side for each in self.disputes for side in (each.chosen, each.rival))
        others = "; ".join(cited(side) for side in sides if side.id != fact.id)
        why = f". Why it stands: {fact.decision.reason}" if fact.decision else ""
        return f"{said}. Disputed by {others}{why}"


class FitEntry(NamedTuple):
    """The parameters of one fit, which are facts with one source as a rule."""

    profile: str
    name: str
    in_use: bool
    record: FitRecord
    parameters: Sequence[tuple[Parameter, Fact[Any]]]
    cited: Sequence[Fact[Any]]
    rivals: Sequence[Fact[Any]]
    history: Sequence[Event]


class MachinePage(NamedTuple):
    machine: Machine
    gaps: int
    entries: dict[str, Entry]
    fits: Sequence[FitEntry]
    history: Sequence[Event]
    is_distinct: bool

    def count_of(self, *states: str) -> int:
        return sum(entry.state in states for entry in self.entries.values())


def machine_page(published: Published) -> MachinePage:
    machine, edits = published
    disputes = {c.term: c.disputes for c in conflicts(machine)}
    history: list[Event] = []
    histories: dict[str, list[Event]] = {}
    for revision, diff in edits:
        history.append(Event(revision, list(_summary(diff))))
        for term, lines in grouped(_changes(diff)).items():
            histories.setdefault(term, []).append(Event(revision, lines))
    entries = {
        fact.term: Entry(
            fact,
            "disputed" if fact.term in disputes else str(fact.status),
            find_term(fact.term).meaning,
            disputes.get(fact.term, ()),
            [rival for rival in machine.rivals if rival.term == fact.term],
            histories.get(fact.term, ()),
        )
        for fact in unfitted(machine.facts)
    }
    gaps = len(audit(None, machine).undeclared)
    fits = list(_fits(machine, histories))
    return MachinePage(machine, gaps, entries, fits, history, _is_distinct(machine))


def _is_distinct(machine: Machine) -> bool:
    """A server of H100s is not a chip of its own, but an H200 is, though it too extends the H100:
    its memory differs."""

    def chip(of: Machine) -> dict[str, object]:
        facts = (fact for fact in of.chosen.values() if fact.is_declared)
        return {fact.term: fact.value for fact in facts if fact.term.startswith(_OF_THE_CHIP)}

    return not machine.lineage[1:] or chip(machine) != chip(assemble(machine.lineage[1:]))


def _summary(diff: MachineDiff) -> Iterator[str]:
    yield diff_heading(diff)
    if diff.change == "changed":
        lines = [f"{label}: {text}" for _, label, text in diff_entries(diff)]
        yield from lines[:_MOST_EVENTS]
        if len(lines) > _MOST_EVENTS:
            yield f"and {len(lines) - _MOST_EVENTS:,} more"


def _changes(diff: MachineDiff) -> Iterator[tuple[str, str]]:
    yield from ((term, f"{label}: {text}") for term, label, text in diff_entries(diff))
    if diff.change == "added" and diff.now:
        for fact in diff.now.chosen.values():
            if fact.machine != diff.machine and (fact.machine or fact.inputs):
                how = f"inherited from {fact.machine}" if fact.machine else "first worked out"
                yield fact.term, f"{how}: {value_text(fact)} ({origin_text(fact)})"


def _fits(machine: Machine, histories: dict[str, list[Event]]) -> Iterator[FitEntry]:
    groups: dict[tuple[str, str], dict[str, Fact[Any]]] = {}
    forms = {}
    for fact in machine.chosen.values():
        if parsed := read_fit_term(fact.term):
            groups.setdefault(parsed[:2], {})[parsed.parameter.name] = fact
            forms[parsed[:2]] = parsed.form
    records = {(fit.profile, fit.name): fit.record for fit in calibration_of(machine).fits}
    for (profile, name), facts in sorted(groups.items()):
        terms = {fact.term for fact in facts.values()}
        citing = list({fact.source: fact for fact in facts.values() if fact.source}.values())
        edited = {event.revision for term in terms for event in histories.get(term, ())}
        rivals = {rival.source: rival for rival in machine.rivals if rival.term in terms}
        yield FitEntry(
            profile,
            name,
            (profile, name) in records,
            records.get((profile, name)) or read_record(citing[0].source if citing else None),
            [(p, facts[p.name]) for p in forms[profile, name].parameters if p.name in facts],
            citing,
            list(rivals.values()),
            [Event(revision, ()) for revision in sorted(edited, reverse=True)],
        )
