"""The document of each kind of result, and what a page has room to add to it."""

from collections.abc import Callable
from typing import Any

from factdb.calibration.validation import Validation
from factdb.machine.machine import Machine
from factdb.pricing.price import Price
from factdb.profiles.profile import Profile
from factdb.report.audit import audit_document
from factdb.report.choosing import assumed_section, comparison_document
from factdb.report.document import Document, Heading, Part, Section
from factdb.report.facts import facts_table, machine_document
from factdb.report.measuring import validation_document
from factdb.report.price import price_document, stages_section
from factdb.report.profile import profile_document
from factdb.report.sweep import row_sections, sweep_document
from factdb.review.audit import Audit
from factdb.search.compare import Comparison
from factdb.search.sweep_result import Sweep

_MOST_ON_A_PAGE = 500
_DOCUMENTS: dict[type, Callable[[Any], Document]] = {
    Audit: audit_document,
    Comparison: comparison_document,
    Machine: machine_document,
    Price: price_document,
    Profile: profile_document,
    Sweep: sweep_document,
    Validation: validation_document,
}


def document_of(result: object) -> Document:
    return _DOCUMENTS[type(result)](result)


def for_page(result: object, document: Document) -> Document:
    """A page is read away from its command, so it adds what that would be asked for next."""
    lead, more, machines = document.lead, list[Section | Part](), []
    if isinstance(result, Price):
        more += [stages_section(result)] if len(result.stages) == 1 else []
        more.append([Heading("Facts that it rests on"), facts_table(result.facts)])
    elif isinstance(result, Comparison):
        machines = [each.on for each in result.prices]
    elif isinstance(result, Sweep):
        machines = [each.machine for each in result._settings]
        front, cut = row_sections(result, True, _MOST_ON_A_PAGE)
        if front and front[0] not in document.sections:
            more += [[Heading("The Pareto front"), cut, *front[0]], *front[1:]]
        more.append(assumed_section(machines))
    # A plot has room for only the lead, so that says if any value is assumed.
    if any(each.assumed for each in machines):
        lead = f"On assumed values, {lead[0].lower()}{lead[1:]}"
    return document._replace(lead=lead, sections=[*document.sections, *more])
