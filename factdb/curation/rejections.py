"""What an upgrade brings in that a user has ruled out.

A rejection is of one claim, so it does not reach another that a newer catalogue makes.
"""

from collections.abc import Iterator
from math import isclose
from typing import Any

from factdb.curation.applying import listed
from factdb.curation.consequences import by_user
from factdb.facts.claim import Claim
from factdb.facts.fact import Fact
from factdb.facts.vocabulary import Verdict
from factdb.machine.assembly import assemble
from factdb.review.conflicts import ROUNDING
from factdb.store.draft import Draft
from factdb.store.rows import CATALOGUE, CLAIMS, DECISIONS
from factdb.store.snapshot import Snapshot


def rejection_warnings(draft: Draft) -> Iterator[str]:
    decided = {row.machine for row in draft.before.all_rows(DECISIONS) if row.origin != CATALOGUE}
    machines = sorted(filter(draft.is_live, decided))
    if terms := [term for machine in machines for term in _chosen_again(draft, machine)]:
        yield (
            f"A figure that you rejected is chosen again, from a new claim: {listed(terms)}. "
            "`factdb show MACHINE TERM` has its source."
        )
    claims = (claim for machine in machines for claim in draft.before.claims(machine))
    doubted = {claim.source.title for claim in filter(_is_ruled_out, claims) if claim.source}
    if doubted and (titles := (doubted - _in_force(draft.before)) & _in_force(draft)):
        yield (
            f"New claims cite a source that you withdrew: {listed(sorted(titles))}. "
            "`factdb reject --source TITLE` withdraws them too."
        )


def _is_ruled_out(said: Claim | Fact[Any]) -> bool:
    return by_user(said, Verdict.rejected)


def _chosen_again(draft: Draft, machine: int) -> Iterator[str]:
    before, after = (assemble(side.lineage(machine)) for side in (draft.before, draft))
    for rival in filter(_is_ruled_out, before.rivals):
        if _agree(rival, after.fact(rival.term)) and not _agree(rival, before.fact(rival.term)):
            yield f"{after.machine} {rival.term}"


def _agree(one: Fact[Any], other: Fact[Any]) -> bool:
    if isinstance(one.value, float) and isinstance(other.value, float):
        return isclose(one.value, other.value, rel_tol=ROUNDING)
    return not one.is_gap and (one.status, one.value) == (other.status, other.value)


def _in_force(snapshot: Snapshot) -> set[str]:
    """The titles that some claim cites which is not rejected."""
    claims = (claim for machine in snapshot.owners(CLAIMS) for claim in snapshot.claims(machine))
    return {c.source.title for c in claims if c.source and not c.decided(Verdict.rejected)}
