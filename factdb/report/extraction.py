"""What `extract` proposes and what `verify` finds, as documents."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import PurePath

from factdb.extraction.proposals import Extraction, Proposal
from factdb.facts.grouping import grouped
from factdb.report.document import (
    Document,
    Heading,
    Note,
    ReportTable,
    Section,
    bullets,
    capped,
    counted,
    joined,
)
from factdb.report.facts import value_text
from factdb.verification.verify import Verification, Verified

_MOST_ASKED = 8
_MOST_LISTED = 60


def extraction_lead(found: Extraction) -> str:
    file = "The text" if found.file == "-" else PurePath(found.file).name
    if not (found.proposals or found.questions):
        return f"{file} has no table or list with a figure that factdb knows how to read."
    machines = counted(len({each.machine for each in found.proposals}), "machine")
    verdicts = Counter(each.store.verdict for each in found.proposals if each.store)
    lead = f"{file} gives {counted(len(found.proposals), 'proposal')} for {machines}"
    lead += f", and raises {counted(len(found.questions), 'question')}." if found.questions else "."
    if verdicts:
        lead += f" Agreeing with the store: {verdicts['agrees']}."
        lead += f" Contradicting it: {verdicts['contradicts']}."
    return lead + (
        f" `check` has {counted(len(found.findings), 'finding')}." * bool(found.findings)
    )


def reading_text(proposal: Proposal) -> str:
    """The figure, with how it is read."""
    direction = proposal._read.keys.get("direction")
    words = (
        "sparse" * proposal.sparse,
        proposal.accumulate and f"accumulating in {proposal.accumulate}",
        direction and ("both ways" if direction == "both" else "each way"),
    )
    return ", ".join(filter(None, (proposal.printed, *words)))


def store_text(proposal: Proposal) -> str:
    if proposal.store is None:
        return ""
    verdict, _, fact = proposal.store
    return "agrees" if verdict == "agrees" else f"CONTRADICTS {value_text(fact)}"


def extraction_document(found: Extraction) -> Document:
    by_machine = grouped((each.machine, each) for each in found.proposals)
    left_out = Counter(each.cause for each in found.left_out)
    return Document(
        f"Proposals from {found.source.title}",
        extraction_lead(found),
        [
            *(_machine_section(group) for group in by_machine.values()),
            *_question_sections(found),
            bullets("Findings", (f"{f.machine} {f.term}: {f.message}" for f in found.findings)),
            bullets(
                "Left out (--json lists each)",
                (f"{counted(count, 'figure')}: {cause}" for cause, count in left_out.most_common()),
            ),
        ],
        found.warnings,
    )


def machine_title(proposals: Sequence[Proposal]) -> str:
    first = proposals[0]
    title = first.machine + f" ({first.heading})" * (first.heading not in ("", first.machine))
    compared = next((each.store.machine for each in proposals if each.store), first.machine)
    return title + f", compared with {compared}" * (compared != first.machine)


def _machine_section(proposals: Sequence[Proposal]) -> Section:
    rows = [
        (each.term, reading_text(each), _place(each.at), "?" * each.is_open, store_text(each))
        for each in proposals
    ]
    header = "term", "figure", "at", "open", "store" * any(each.store for each in proposals)
    table = ReportTable([header, *rows], indent="  ")
    return [Heading(machine_title(proposals)), table, *(Note("  ", n) for n in _advice(proposals))]


def _advice(proposals: Sequence[Proposal]) -> Iterator[str]:
    """What a curator would otherwise find out only after loading the datasheet."""
    name = proposals[0].machine
    known = next((each.store.machine for each in proposals if each.store), name)
    if known != name:
        yield f"Loading this makes a second machine. To add to {known}, give --machine {known}."
    if any(p.term == "dram.capacity" and p.printed.endswith("GB") for p in proposals):
        yield "GB is read as 10^9 bytes. Memory is usually built in GiB, 7% more: edit it if so."
    dense = {each.term for each in proposals if not each.sparse}
    if only := dict.fromkeys(p.term for p in proposals if p.sparse and p.term not in dense):
        yield f"Only a sparse rate is printed for {joined(list(only))}, and no price uses one."


def _place(at: str) -> str:
    return at.partition(", row ")[0].partition(", column ")[0]


def _question_sections(found: Extraction) -> list[Section]:
    sections = []
    for cause, group in grouped((each.cause, each) for each in found.questions).items():
        rows = grouped(((each.text, _place(each.at)), each.heading) for each in group)
        lines = [
            f"{text} ({', '.join(filter(None, (at, joined(_few(chips)))))})"
            for (text, at), chips in rows.items()
        ]
        sections.append(bullets(f"Question: {cause}", capped(lines, _MOST_ASKED)))
    return sections


def _few(chips: list[str]) -> list[str]:
    names = list(dict.fromkeys(filter(None, chips)))
    return names if len(names) <= 2 else [f"{len(names)} machines"]


def verification_document(result: Verification) -> Document:
    counts = result.counts
    said = {
        "confirmed": "confirmed",
        "elsewhere": "printed elsewhere than cited",
        "not_found": "NOT FOUND",
        "no_document": "with no document in the folder",
    }
    parts = [f"{counts[key]:,} {words}" for key, words in said.items() if counts[key]]
    changed = dict.fromkeys(each.document or "" for each in result.claims if each.changed)
    lead = (
        f"Of {counted(len(result.claims), 'claim')}: {joined(parts)}."
        if parts
        else "No claim has a printed figure to look for."
    )
    if changed:
        lead += f" Changed since it was cited: {counted(len(changed), 'document')}."
    missing = Counter(each.source for each in result.claims if each.status == "no_document")
    sources = [f"{title} ({counted(count, 'claim')})" for title, count in missing.most_common()]
    return Document(
        "Verification",
        lead,
        [
            *(_claims_section(result.claims, status) for status in ("not_found", "elsewhere")),
            bullets("Changed since they were cited", capped(list(changed), _MOST_LISTED)),
            bullets("Sources with no document", capped(sources, _MOST_ASKED)),
        ],
        result.warnings,
    )


def _claims_section(claims: Sequence[Verified], status: str) -> Section:
    lines = [
        f"{each.machine} {each.term} = {each.printed} [{each.id}], "
        f"cited {f'at {each.at} ' if each.at else ''}in {each.document}"
        for each in claims
        if each.status == status
    ]
    title = "Not found" if status == "not_found" else "Printed elsewhere than cited"
    return bullets(title, capped(lines, _MOST_LISTED))
