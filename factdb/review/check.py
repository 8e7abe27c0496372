"""Finds the errors that curators really make, from the figures alone.

Most leave a signature: two figures that should agree are 2 or 8 times apart. A finding goes away
when the claim is corrected or rejected, or when a curator has weighed the rivals and preferred one.
"""

import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from factdb.facts.claim import CHOSEN_BY_SET, claim_id
from factdb.facts.fact import Fact
from factdb.facts.json_form import json_fields
from factdb.facts.terms import find_term, lookup_term
from factdb.facts.topology import parse_topology
from factdb.facts.vocabulary import Verdict
from factdb.machine.assembly import assemble
from factdb.machine.derivation import derivations
from factdb.machine.machine import Machine
from factdb.pricing.stored_fits import read_fit_term
from factdb.review.conflicts import Dispute, cited, disputes, ratio

FAR_APART = 1.2
# Headlines are rounded, sometimes to two digits.
HEADLINE_ROUNDING = 1.03
# Wide enough to span GB against GiB.
_SIGNATURE = 1.08

# Well outside any real chip, so that only a slip of the prefix lands beyond. They price nothing.
_PLAUSIBLE = {
    "clock": (1e7, 2e10),
    "dram.bandwidth": (5e9, 5e14),
    "dram.capacity": (2e8, 2e13),
    "link.latency": (0, 1e-3),
    "network.latency": (0, 1e-3),
    "overhead.launch": (0, 1e-3),
    "power": (0, 1e5),
}
_WRONG_PREFIX = 100

_CARD_TERMS = ("sites", "dram.bandwidth", "dram.capacity")
_WIDER_THAN = {
    "fp32": ("bf16", "fp16"),
    "tf32": ("bf16", "fp16"),
    "bf16": ("fp8",),
    "fp16": ("fp8",),
}
_ADVICE = {
    "sparse-as-dense": "The higher may be a sparse rate (sparse = true), or hold only for a "
    "narrower accumulator (accumulate).",
    "direction": "One may be the sum of both ways: check each claim's direction.",
    "bits-for-bytes": "One may have bits (Gb/s) for bytes (GB/s).",
    "card-total": "It may be a total over several chips (per_chips).",
    "fidelity": "A headline often includes fidelity passes: check each claim's fidelity.",
    "headline": "Check the core count and the clock that the headline assumes.",
    "above-peak": "The limit is too low, or the measurement is mislabelled.",
    "far-apart": "Prefer one or reject the other, with the reason.",
    "scale": "Check the unit's prefix, as in GB for TB or s for us.",
    "topology": "Correct the topology's sides or link.chips.",
}


@json_fields()
class Finding(NamedTuple):
    """A likely error. `facts` are the figures that cannot all be right."""

    machine: str
    term: str
    rule: str
    message: str
    facts: tuple[Fact[Any], ...]
    file: str | None = None
    place: str | None = None


@json_fields()
class Findings(NamedTuple):
    """The findings on some number of machines."""

    revision: int
    machines: int
    findings: tuple[Finding, ...]


class _Clue(NamedTuple):
    rule: str
    text: str
    facts: tuple[Fact[Any], ...]


def check(machines: Iterable[Machine]) -> tuple[Finding, ...]:
    """Each finding is reported on the machine that states it, not on all that inherit it."""
    findings: dict[tuple[str, str, str], Finding] = {}
    for machine in machines:
        for rule, text, facts in (clue for find in _RULES for clue in find(machine)):
            if any(machine.depth(fact) == 0 for fact in facts):
                key = machine.machine, facts[0].term, rule
                findings.setdefault(key, Finding(*key, f"{text}. {_ADVICE[rule]}", facts))
    return tuple(findings.values())


def _apart(times: float | None) -> float:
    """The larger figure over the smaller, or zero where they have no ratio."""
    return max(times, 1 / times) if times else 0


def _near(times: float | None, factor: float) -> bool:
    """Whether one figure is about `factor` times the other, either way round."""
    return factor / _SIGNATURE <= _apart(times) <= factor * _SIGNATURE


def _signature(term: str, times: float | None) -> str | None:
    known = find_term(term)
    if _apart(times) >= _WRONG_PREFIX:
        return "scale"
    if known.unit in ("B", "B/s") and _near(times, 8):
        return "bits-for-bytes"
    if not _near(times, 2) or known.generous != "high":
        return None
    if known.is_roof:
        return "sparse-as-dense"
    return "direction" if known.directed else "card-total" if known.additive else None


def _weighed(fact: Fact[Any]) -> bool:
    """Whether a curator chose this claim with a reason, and did not merely `set` it."""
    reason = fact.decision and fact.decision.reason
    return fact.decided(Verdict.preferred) and reason != CHOSEN_BY_SET


def _rivals(machine: Machine) -> Iterator[_Clue]:
    for dispute in disputes(machine):
        chosen, rival, beats = dispute
        if beats:
            if not _acknowledged(machine, dispute):
                yield _Clue("above-peak", dispute.describe(), (rival, chosen))
            continue
        times = ratio(chosen, rival)
        rule = _signature(chosen.term, times)
        text = f"{cited(chosen)} is {f'{times:.3g} times' if times else 'not'} {cited(rival)}"
        # Setting a figure to twice what the sources say is the very mistake, not a choice.
        doubtful = rule in ("bits-for-bytes", "scale") or (times or 0) > 1
        if rule and not _weighed(chosen) and (doubtful or not dispute.settled):
            yield _Clue(rule, text + _if_corrected(chosen, rival), (chosen, rival))
        elif not dispute.settled and (not times or _apart(times) > FAR_APART):
            yield _Clue("far-apart", f"{text}, and no choice has been made", (chosen, rival))


def _if_corrected(chosen: Fact[Any], rival: Fact[Any]) -> str:
    """A figure that was set again from the same source was most likely mistyped at first."""
    if not (chosen.decided(Verdict.preferred) and chosen.source == rival.source):
        return ""
    return f"; if {rival.text()} was a slip, `factdb reject {rival.id} --reason TEXT` withdraws it"


def _acknowledged(machine: Machine, dispute: Dispute) -> bool:
    """Whether the limit was preferred by someone who could see the run that beats it."""
    ages = (
        claim.age[0]
        for sheet in machine.lineage
        for claim in sheet.claims
        if claim_id(sheet.machine, claim.digest) == dispute.rival.id
    )
    decision = dispute.chosen.decision
    return bool(decision and _weighed(dispute.chosen) and decision.weight[1] >= max(ages))


def _sparse(machine: Machine) -> Iterator[_Clue]:
    for rival in machine.rivals:
        dense = machine.variants.get(rival.term, {}).get(rival.reading.accumulate)
        dense = dense or machine.fact(rival.term)
        comparable = rival.reading.accumulate == dense.reading.accumulate
        if rival.reading.sparse and comparable and not rival.decided(Verdict.rejected):
            close = (ratio(dense, rival) or 0) > 1 / HEADLINE_ROUNDING
            if close and machine.depth(dense) <= machine.depth(rival) and not _weighed(dense):
                text = f"The dense {cited(dense)} is no slower than the sparse {cited(rival)}"
                yield _Clue("sparse-as-dense", text, (dense, rival))


def _totals(machine: Machine) -> Iterator[_Clue]:
    """A claimed total against the one that its parts give."""
    for rule, derived in derivations(machine.chosen):
        claimed = machine.fact(rule.total)
        times = ratio(claimed, derived)
        if claimed.inputs or not times or _apart(times) <= HEADLINE_ROUNDING:
            continue
        is_roof = find_term(rule.total).is_roof
        # A variant's own total replaces the parts that it inherits, except under a roof.
        if not is_roof and machine.depth(claimed) < machine.depth(derived):
            continue
        if claimed.reading.accumulate != derived.reading.accumulate and times > 1:
            continue
        text = f"The headline {cited(claimed)} is {times:.3g} times {cited(derived)}"
        passes = derived.reading.fidelity or claimed.reading.fidelity
        name = _signature(rule.total, times) or "headline"
        if is_roof and passes and any(_near(times, each) for each in (2, 3, 4)):
            name = "fidelity"
        elif is_roof and times < 1:
            name = "headline"
        yield _Clue(name, text, (claimed, derived))


def _links(machine: Machine) -> Iterator[_Clue]:
    total, peer, chips, topology = (
        machine.fact(f"link.{name}")
        for name in ("bandwidth", "peer_bandwidth", "chips", "topology")
    )
    peers = ratio(total, peer)
    if peers and peers < 1 / HEADLINE_ROUNDING:
        text = f"One peer gets {cited(peer)}, more than all links together, {cited(total)}"
        yield _Clue(_signature(total.term, peers) or "direction", text, (peer, total))
    elif peers and topology.value == "full" and (chips.value or 0) > 1:
        others = (chips.value or 0) - 1
        rule = _signature(total.term, peers / others)
        if rule and not _weighed(total):
            text = f"{cited(total)} is {peers / others:.3g} times {others} peers at {cited(peer)}"
            yield _Clue(rule, text, (total, peer))
    if topology.value and chips.value and not parse_topology(topology.value).holds(chips.value):
        text = f"A {topology.value} cannot hold the {chips.value} chips of link.chips"
        yield _Clue("topology", text, (topology, chips))


def _bits(machine: Machine) -> Iterator[_Clue]:
    dram = machine.fact("dram.bandwidth")
    for fact in (dram, machine.fact("dram.capacity")):
        in_bits = fact.printed and re.search(r"(?:[kMGTP]i?b(?!yte)|[Bb]it)", fact.printed)
        if in_bits and not _weighed(fact):
            text = f"Memory is quoted in bytes, but this is {fact.printed}"
            yield _Clue("bits-for-bytes", text, (fact,))
    for fact in map(machine.fact, ("link.bandwidth", "network.bandwidth")):
        if (ratio(fact, dram) or 0) > 1 and not _weighed(fact):
            text = f"{cited(fact)} one way is faster than the chip's own memory, {cited(dram)}"
            yield _Clue("bits-for-bytes", text, (fact, dram))


def _variants(machine: Machine) -> Iterator[_Clue]:
    """A machine's own figure that is a whole multiple of the one that it overrides."""
    if len(machine.lineage) == 1:
        return
    parent = assemble(machine.lineage[1:])
    counts = {
        machine.fact("link.chips").value,
        *(f.reading.per_chips for f in machine.chosen.values()),
    }
    same_cores = all(machine.fact(t).value == parent.fact(t).value for t in ("sites", "clock"))
    for fact in machine.chosen.values():
        term, inherited = find_term(fact.term), parent.fact(fact.term)
        times = ratio(fact, inherited) or 0
        raised = times > 1 and fact.machine == machine.machine
        if not (raised and (term.additive or term.directed)) or _weighed(fact):
            continue
        text = f"{cited(fact)} is {times:.3g} times {parent.machine}'s {cited(inherited)}"
        per_card = fact.term in _CARD_TERMS and fact.reading.per_chips == 1
        if per_card and any(count and count > 1 and _near(times, count) for count in counts):
            yield _Clue("card-total", text, (fact, inherited))
        elif (rule := _signature(fact.term, times)) in ("direction", "bits-for-bytes", "scale"):
            yield _Clue(rule, text, (fact, inherited))
        elif term.is_roof and same_cores and _near(times, 2):
            text += ", with the same sites and clock"
            yield _Clue("sparse-as-dense", text, (fact, inherited))


def _card(machine: Machine) -> Iterator[_Clue]:
    """One table gives totals for a card, yet one of its figures is read as a single chip's."""
    facts = [machine.fact(term) for term in _CARD_TERMS]
    fact, *others = sorted(facts, key=lambda each: each.reading.per_chips)
    places = {(each.machine, each.source, each.locator) for each in facts}
    alone = fact.is_declared and fact.reading.per_chips == 1 < others[0].reading.per_chips
    if alone and len(places) == 1 and not _weighed(fact):
        text = (
            f"{cited(fact)} is read as one chip's, but the same place gives {others[0].term} and "
            f"{others[1].term} for {others[0].reading.per_chips} chips"
        )
        yield _Clue("card-total", text, (fact, *others))


def _sustained(machine: Machine) -> Iterator[_Clue]:
    for name, chosen in machine.chosen.items():
        if (fitted := read_fit_term(name)) and (chosen.value or 0) > fitted.parameter.high:
            yield _Clue("above-peak", f"{cited(chosen)} is past its physical limit", (chosen,))
        if name.startswith("sustained.") and lookup_term(name.removeprefix("sustained.")):
            peak = machine.fact(name.removeprefix("sustained."))
            for fact in machine.variants.get(name, {None: chosen}).values():
                if find_term(name).nature == "rate" and (ratio(fact, peak) or 0) > 1:
                    text = f"The sustained {cited(fact)} is above the peak of {cited(peak)}"
                    yield _Clue("above-peak", text, (fact, peak))


def _precisions(machine: Machine) -> Iterator[_Clue]:
    """A wide format that outruns a narrow one has usually been given its sparse rate."""
    for wide, narrow in _WIDER_THAN.items():
        fact = machine.fact(f"roof.matrix.{wide}")
        others = [machine.fact(f"roof.matrix.{each}") for each in narrow]
        fastest = max(others, key=lambda other: other.value or 0)
        if (ratio(fact, fastest) or 0) > FAR_APART and not _weighed(fact):
            text = f"{cited(fact)} is faster than the narrower {fastest.term}, {cited(fastest)}"
            yield _Clue("sparse-as-dense", text, (fact, fastest))


def _scale(machine: Machine) -> Iterator[_Clue]:
    """A small chip may have little of anything, so only a fast one is held to the lower limits."""
    is_fast = any(f.unit == "op/s" and (f.value or 0) >= 1e12 for f in machine.chosen.values())
    for term, (low, high) in _PLAUSIBLE.items():
        fact = machine.fact(term)
        if fact.value and not fact.per_cycle and not _weighed(fact):
            if is_fast and fact.value < low:
                yield _Clue("scale", f"{cited(fact)} is far too small for {term}", (fact,))
            elif fact.value > high:
                yield _Clue("scale", f"{cited(fact)} is far too large for {term}", (fact,))


_RULES = (
    *(_rivals, _sparse, _totals, _links, _bits),
    *(_variants, _card, _sustained, _precisions, _scale),
)
