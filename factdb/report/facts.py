"""Facts, machines, terms and models."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

from factdb.facts.fact import Fact
from factdb.facts.grouping import grouped
from factdb.facts.terms import Term
from factdb.facts.vocabulary import Basis, Direction, Engine, Precision, Status, Verdict
from factdb.machine.machine import Machine
from factdb.ops.operation import Fit
from factdb.pricing.stored_fits import calibration_of, read_fit_term
from factdb.report.document import Document, Heading, Note, Part, ReportTable, Section, counted
from factdb.report.layout import page
from factdb.report.price import size_text
from factdb.review.conflicts import differ

if TYPE_CHECKING:
    from factdb.models.model import Model
    from factdb.store.listing import Listing


def value_text(fact: Fact[Any]) -> str:
    return f"{fact.text()} {marks_text(fact)}".rstrip()


def marks_text(fact: Fact[Any], with_direction: bool = True) -> str:
    """The words that are needed to read a value rightly."""
    reading = fact.reading
    marks = (
        fact.is_declared and reading.fidelity and "a pass",
        with_direction and reading.direction and "each way",
        reading.sparse and "sparse",
        reading.accumulate and f"into {reading.accumulate}",
        reading.profile and f"with {reading.profile}",
        fact.basis is Basis.achieved and "achieved",
    )
    return " ".join(mark for mark in marks if mark)


def origin_text(fact: Fact[Any]) -> str:
    """Where a fact comes from, or why there is none, in a few words."""
    if fact.formula:
        return f"derived: {fact.formula}"
    if fact.is_gap or fact.source is None:
        return fact.reason or ("nobody has said" if fact.is_gap else "no source given")
    return fact.source.title if fact.assumed else f"{fact.source.kind}: {fact.source.title}"


def printed_text(fact: Fact[Any]) -> str:
    reading = fact.reading
    marks = (
        reading.fidelity and f"at {reading.fidelity}",
        reading.direction is Direction.both and "for both directions",
        reading.per_chips > 1 and f"for {reading.per_chips} chips",
        fact.clocked and "times the clock",
    )
    return ", ".join((f'"{fact.printed}"', *(mark for mark in marks if mark)))


def _citation(fact: Fact[Any], machine: str) -> Iterator[Note]:
    """All that is known of a fact. An address is never broken, so that it can be followed."""
    source = fact.source
    about = source and ", ".join(filter(None, (source.kind, source.publisher, source.date)))
    details = {
        "derived": fact.formula,
        "inputs": ", ".join(f"{each.term} = {each.text()}" for each in fact.inputs),
        "printed": fact.printed and printed_text(fact),
        "reason": fact.reason or (fact.status is Status.missing and "nobody has said"),
        "source": source and f"{source.title} ({about}){' [private]' if source.private else ''}",
        "at": fact.locator,
        "url": source and source.url,
        "note": fact.note,
        "from": fact.machine != machine and fact.machine,
        "choice": not (fact.assumed or fact.lost) and fact.decision and fact.decision.reason,
        "lost": fact.lost,
    }
    stored = f"  [{fact.id}]" if fact.id and not (fact.assumed or fact.inputs) else ""
    yield Note("  ", f"{fact.term} = {value_text(fact)}{stored}")
    for label, text in details.items():
        if text:
            yield Note(f"      {label:<8}", str(text), "literal" if label == "url" else "prose")


def machine_document(machine: Machine) -> Document:
    own = machine.lineage[0]
    about = ", ".join(filter(None, (own.name, machine.vendor)))
    head: Section = [f"{own.machine}{f' ({about})' * bool(about)}, at revision {machine.revision}"]
    if own.aliases:
        head.append(Note("Also called ", ", ".join(own.aliases)))
    if own.extends:
        ancestors = ", then ".join(sheet.machine for sheet in machine.lineage[1:])
        head.append(f"Extends {ancestors}; a * marks what it inherits.")
    fits = grouped((fit.profile, _fit_text(fit)) for fit in calibration_of(machine).fits)
    profiles = [(profile, ", ".join(dict.fromkeys(names))) for profile, names in fits.items()]
    sections: list[Section | Part] = [
        head,
        facts_table(machine.facts, machine),
        _rivals(machine),
        ReportTable([("software", "has an expected cost fitted for"), *profiles]),
        f"`factdb show {own.machine} TERM` gives all of a term's claims, with their sources.",
    ]
    return Document(own.machine, "", sections)


def _rivals(machine: Machine) -> Section:
    """Most rivals only repeat the chosen figure, and would bury the few that differ."""
    rivals = unfitted(machine.rivals)
    rows = [
        (_marked(fact, machine), value_text(fact), fact.id or "", fact.lost or "")
        for fact in rivals
        if fact.decided(Verdict.rejected) or differ(fact, machine.fact(fact.term))
    ]
    alike = len(rivals) - len(rows)
    return [
        ReportTable([("other claims", "value", "id", "why not chosen"), *rows]),
        f"Not listed: {counted(alike, 'claim')} with the chosen figure." if alike else "",
    ]


def unfitted(facts: Iterable[Fact[Any]]) -> list[Fact[Any]]:
    """Without the parameters of fits, which are too many to list one by one."""
    return [fact for fact in facts if not read_fit_term(fact.term)]


def facts_table(facts: Iterable[Fact[Any]], machine: Machine | None = None) -> ReportTable:
    """With a `machine`, what it inherits is marked."""
    listed = unfitted(facts)
    rows = [(_marked(fact, machine), value_text(fact), origin_text(fact)) for fact in listed]
    urls = [fact.source.url if fact.source else None for fact in listed]
    return ReportTable([("term", "value, per chip", "source"), *rows], urls=urls)


def _marked(fact: Fact[Any], machine: Machine | None) -> str:
    return f"{fact.term}*" if machine and fact.machine not in (None, machine.machine) else fact.term


def term_text(machine: Machine, term: Term) -> str:
    fact, name = machine.fact(term.name), machine.machine
    rivals = [rival for rival in machine.rivals if rival.term == term.name]
    return page(
        f"{term.name} on {name}, at revision {machine.revision}. {term.meaning}",
        citations("Chosen", [fact], name),
        citations("Inputs", fact.inputs, name),
        citations("Other claims", rivals, name),
    )


def citations(heading: str, facts: Iterable[Fact[Any]], machine: str) -> Section:
    return [Heading(heading), *(note for fact in facts for note in _citation(fact, machine))]


def listing_text(listings: Sequence[Listing], revision: int) -> str:
    rows = [
        (each.machine, each.name or "", each.vendor or "", each.extends or "") for each in listings
    ]
    closing = f"{counted(len(rows), 'machine')}, at revision {revision}."
    return page(ReportTable([("machine", "name", "vendor", "extends"), *rows]), closing)


def terms_text(terms: Sequence[Term]) -> str:
    rows = [
        (term.name, term.unit, term.meaning + (" Needs a direction." if term.directed else ""))
        for term in terms
    ]
    precisions = ", ".join(each for each in Precision if each.roof is each)
    key = f"ENGINE is {' or '.join(Engine)}. PRECISION is one of {precisions}."
    more = "`factdb terms TERM` says how to find or measure one."
    return page(ReportTable([("term", "unit", "meaning, per chip"), *rows]), [key, more])


def one_term_text(term: Term) -> str:
    generous = {"high": "higher", "low": "lower", None: "values cannot be ranked"}[term.generous]
    unit = f"{term.unit}{', with a direction' * term.directed}, such as {term.example}"
    rows = [("meaning", term.meaning), ("unit", unit), ("generous", generous), ("how", term.how)]
    return page([term.name, ReportTable(rows, indent="  ", heads=0)])


def models_text(models: Sequence[Model]) -> str:
    rows: list[Sequence[str]] = [
        ("model", "parameters", "active", "layers", "KV a token, bf16", "stored as")
    ]
    for model in models:
        sizes = (f"{count / 1e9:.2f} B" for count in (model.parameters, model.active_parameters))
        cache = size_text(2 * model.kv_elements_per_token)
        stored = model.quantisation.weights if model.quantisation else "16 bits"
        rows.append((model.name, *sizes, str(len(model.layers)), cache, stored))
    return page(ReportTable(rows, range(1, 5)), f"{counted(len(models), 'model')}. B is billions.")


def _fit_text(fit: Fit) -> str:
    """Its kind of work, without the types or ranks that tell one fit of that kind from another."""
    work = fit.name.partition(".")[0]
    return f"{work} (of {fit.record.lent_by})" if fit.record.lent_by else work
