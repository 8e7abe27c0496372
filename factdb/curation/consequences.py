"""What a writer should hear of at once: likely errors, and choices that the write overrode."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

from factdb.curation.change import Change
from factdb.facts.claim import Claim
from factdb.facts.fact import Fact
from factdb.facts.vocabulary import Verdict
from factdb.machine.assembly import assemble
from factdb.review.check import Finding, check
from factdb.review.diff import FactChange, MachineDiff

_MOST_WARNED = 20


def with_consequences(change: Change, from_files: bool) -> Change:
    """`set`, `prefer` and `reject` override a choice on purpose. A file can do so unawares."""
    if not change.changed:
        return change
    overridden = tuple(_overridden(change.machines)) if from_files else ()
    findings = tuple(_new_findings(change.machines))
    terms = dict.fromkeys(f"{each.before.machine} {each.term}" for each in overridden)
    overrides = [f"This overrides an earlier choice of {term}." for term in terms]
    errors = [f"{each.machine} {each.term}: {each.message}" for each in findings]
    warnings = (
        *_capped(overrides, "It overrides {:,} more."),
        *change.warnings,
        *_capped(errors, "`factdb check` lists {:,} more likely errors."),
    )
    return replace(change, warnings=warnings, overridden=overridden, findings=findings)


def _capped(warnings: list[str], rest: str) -> list[str]:
    more = len(warnings) - _MOST_WARNED
    return [*warnings[:_MOST_WARNED], rest.format(more)] if more > 0 else warnings


def _new_findings(diffs: Iterable[MachineDiff]) -> Iterator[Finding]:
    """What `check` finds after the write, and did not find before it."""
    for diff in diffs:
        # Not `diff.now`, which would keep every machine of a large import in memory.
        if diff.after and (found := check([assemble(diff.after)])):
            earlier = set(map(_gist, check([assemble(diff.before)]))) if diff.before else set()
            yield from (finding for finding in found if _gist(finding) not in earlier)


def _gist(finding: Finding) -> tuple[str, str, str]:
    return finding.term, finding.rule, finding.message


def _overridden(diffs: Iterable[MachineDiff]) -> Iterator[FactChange]:
    """Each claim that a user had chosen and that no longer counts, with the fact in its place."""
    for diff in diffs:
        if diff.before and any(claim.decision for claim in diff.before[0].claims):
            yield from (change for change in diff.facts if _was_chosen(change.before, diff))
            yield from (change for change in diff.amended if _is_no_longer_rejected(change))


def _was_chosen(fact: Fact[Any], diff: MachineDiff) -> bool:
    return fact.machine == diff.machine and by_user(fact, Verdict.preferred)


def _is_no_longer_rejected(change: FactChange) -> bool:
    return by_user(change.before, Verdict.rejected) and not change.after.decided(Verdict.rejected)


def by_user(said: Claim | Fact[Any], verdict: Verdict) -> bool:
    """Whether a user gave that verdict, and not the catalogue."""
    return said.decision is not None and said.decision.is_by_user and said.decided(verdict)
