"""The site's page of sources: what rests on each, and how much of that has been verified."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from factdb.facts.claim import short_hash
from factdb.facts.source import Source, title_key
from factdb.machine.claim_uses import ClaimUse, SourceUse, source_uses
from factdb.machine.machine import Machine
from factdb.report.answers import is_fit, kind_text
from factdb.report.document import counted, joined
from factdb.report.facts import unfitted
from factdb.verification.outcomes import Outcomes

STATES = ("verified", "partly verified", "not verified", "not as cited", "nothing to verify")
_MOST_CLAIMS = 500
_WORDS = {
    "confirmed": "confirmed",
    "elsewhere": "not at its place",
    "not_found": "NOT FOUND",
    "no_document": "not checked",
}


class SourceEntry(NamedTuple):
    """`state` is one of `STATES`, and `checked` gives the counts behind it. `claims` leaves out
    the parameters of fits, and `more` counts the others that there is no room for."""

    use: SourceUse
    kind: str
    state: str
    checked: str
    claims: Sequence[ClaimUse]
    more: int


class SourcesPage(NamedTuple):
    lead: str
    entries: Sequence[SourceEntry]


def source_anchor(source: Source) -> str:
    return f"source-{short_hash(title_key(source.title), 12)}"


def outcome_text(found: Outcomes, claim_id: str | None) -> str:
    """Empty for a claim that no document could confirm, such as an assumption."""
    if claim_id not in found.by_id:
        return ""
    when = f" on {found.recorded_on}" * (claim_id in found.recorded)
    changed = ", in a document that has changed" * (claim_id in found.changed)
    return _WORDS[found.by_id[claim_id]] + when + changed


def sources_page(machines: Sequence[Machine], found: Outcomes) -> SourcesPage:
    """The most relied on first, and the fits last."""
    uses = sorted(source_uses(machines), key=lambda each: (is_fit(each), -each.chosen))
    fits, confirmed = sum(map(is_fit, uses)), Counter(found.by_id.values())["confirmed"]
    lead = counted(len(uses) - fits, "source") + f" and {counted(fits, 'fit')}" * bool(fits)
    lead += (
        f". Of the {counted(len(found.by_id), 'figure')} that they print, {confirmed:,} "
        "have been found at their place in the document."
    )
    return SourcesPage(lead, [_entry(each, found) for each in uses])


def _entry(use: SourceUse, found: Outcomes) -> SourceEntry:
    claims = [each for each in use.uses if unfitted([each.fact])]
    ids = [each.fact.id or "" for each in claims]
    counts = Counter(found.by_id[id] for id in ids if id in found.by_id)
    checked = joined([f"{count:,} {_WORDS[outcome]}" for outcome, count in sorted(counts.items())])
    if counts["not_found"] or counts["elsewhere"]:
        state = "not as cited"
    elif counts["confirmed"]:
        state = "partly verified" if counts["no_document"] else "verified"
    else:
        state = "not verified" if counts else "nothing to verify"
    kind, more = "fit" if is_fit(use) else kind_text(use), max(0, len(claims) - _MOST_CLAIMS)
    return SourceEntry(use, kind, state, checked, claims[:_MOST_CLAIMS], more)
