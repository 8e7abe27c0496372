"""Claims that disagree with the fact that was chosen."""

from collections.abc import Iterator
from itertools import groupby
from typing import Any, NamedTuple

from factdb.facts.fact import Fact
from factdb.facts.json_form import json_fields
from factdb.facts.terms import find_term
from factdb.facts.vocabulary import Basis, Verdict
from factdb.machine.machine import Machine
from factdb.pricing.stored_fits import read_fit_term

# Sources round differently: 989 and 989.4 are one figure.
ROUNDING = 0.005


class Dispute(NamedTuple):
    """A rival and the fact that it would replace. `beats`: a run did better than the limit."""

    chosen: Fact[Any]
    rival: Fact[Any]
    beats: bool

    @property
    def settled(self) -> bool:
        """Whether a curator made the choice. No choice settles a limit that a run has beaten."""
        return self.chosen.decided(Verdict.preferred) and not self.beats

    def describe(self) -> str:
        chosen, rival = cited(self.chosen), cited(self.rival)
        if self.beats:
            return f"{rival} was achieved, which beats the limit of {chosen}"
        return f"{rival} lost to {chosen}: {self.rival.lost}"


@json_fields("machine", "term", "reason", "settled", "chosen", "rivals")
class Conflict(NamedTuple):
    """A term on which sources disagree."""

    machine: str
    term: str
    disputes: tuple[Dispute, ...]

    @property
    def settled(self) -> bool:
        return all(dispute.settled for dispute in self.disputes)

    @property
    def reason(self) -> str:
        return "; ".join(dispute.describe() for dispute in self.disputes)

    @property
    def chosen(self) -> Fact[Any]:
        return self.disputes[0].chosen

    @property
    def rivals(self) -> list[Fact[Any]]:
        return [dispute.rival for dispute in self.disputes]


def cited(fact: Fact[Any]) -> str:
    """A value with who says so."""
    speaker = fact.source.title if fact.source else fact.formula or "no source"
    return f"{fact.text()} ({speaker})"


def conflicts(machine: Machine) -> tuple[Conflict, ...]:
    return tuple(
        Conflict(machine.machine, term, tuple(group))
        for term, group in groupby(disputes(machine), lambda dispute: dispute.rival.term)
    )


def disputes(machine: Machine) -> Iterator[Dispute]:
    """An overridden parent is no dispute, nor is a claim that is out, nor an older fit."""
    for rival in machine.rivals:
        if read_fit_term(rival.term):
            continue
        chosen = _counterpart(machine, rival)
        if rival.is_gap or chosen.is_gap or rival.reading.sparse or rival.decided(Verdict.rejected):
            continue
        if chosen.id == rival.id or machine.depth(rival) > machine.depth(chosen):
            continue
        if rival.basis is Basis.achieved and chosen.basis is not Basis.achieved:
            if _beats(rival, chosen):
                yield Dispute(chosen, rival, True)
        elif chosen.basis is Basis.achieved and rival.basis is Basis.limit:
            if _beats(chosen, rival):
                yield Dispute(rival, chosen, True)
        elif rival.machine == chosen.machine and differ(rival, chosen):
            yield Dispute(chosen, rival, False)


def _counterpart(machine: Machine, rival: Fact[Any]) -> Fact[Any]:
    label = rival.reading.accumulate or rival.reading.profile
    return machine.variants.get(rival.term, {}).get(label) or machine.fact(rival.term)


def ratio(one: Fact[Any], other: Fact[Any]) -> float | None:
    """`one` over `other`, where both are numbers in one unit."""
    numbers = type(one.value) in (int, float) and type(other.value) in (int, float)
    if not numbers or one.unit != other.unit or not other.value:
        return None
    return float(one.value or 0) / float(other.value)


def _beats(achieved: Fact[Any], limit: Fact[Any]) -> bool:
    if not limit.is_declared:
        return True
    times = ratio(achieved, limit)
    higher = find_term(limit.term).generous == "high"
    return times is not None and times != 1 and (times > 1) == higher


def differ(one: Fact[Any], other: Fact[Any]) -> bool:
    times = ratio(one, other)
    if times is None or one.unit == "count":
        return (one.value, one.status) != (other.value, other.status)
    return abs(times - 1) > ROUNDING
