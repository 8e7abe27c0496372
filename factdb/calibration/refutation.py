"""What it would take to explain a run that beat its floor."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from factdb.facts.fact import Fact
from factdb.facts.json_form import json_fields
from factdb.facts.units import format_quantity, shown_unit
from factdb.machine.links import Route, route_for
from factdb.machine.machine import Machine
from factdb.machine.resources import COLLECTIVE, RESOURCES
from factdb.machine.roofs import roofs_for
from factdb.ops.stage import Stage
from factdb.pricing.price import Price


@json_fields("least_value", term="fact.term", id="fact.id", value="fact.value", unit="fact.unit")
class Refuted(NamedTuple):
    """A fact that the run contradicts, and the nearest value that would allow the run."""

    fact: Fact[Any]
    least_value: float

    def describe(self) -> str:
        side = "at most" if self.fact.unit == "s" else "at least"
        needed = format_quantity(self.least_value, shown_unit(self.fact.unit or "", self.fact.term))
        return f"{self.fact.term} would have to be {side} {needed}, not {self.fact.text()}"


@json_fields()
class Violation(NamedTuple):
    """Either overlapping stages could explain the run, or some facts are refuted.

    With `cache_undeclared`, a refuted DRAM bandwidth may be right, and the operands in cache.
    """

    overlap_explains: bool
    refuted: tuple[Refuted, ...]
    cache_undeclared: bool = False

    def describe(self) -> str:
        if self.overlap_explains:
            return "overlapping stages could explain it"
        facts = "; ".join(each.describe() for each in self.refuted)
        cache = ", unless an undeclared cache.capacity holds the operands"
        return f"no overlap explains it: {facts}{cache if self.cache_undeclared else ''}"


def violation(price: Price, measured: float) -> Violation:
    refuted: list[Refuted] = []
    for resource, busy in price.bounds.to_dict().items():
        if busy > measured:
            most = max(price.timings, key=lambda t: t.stage.repeat * t.busy.get(resource, 0.0))
            allowed = most.busy[resource] * measured / busy
            refuted += _refuted(price.on, most.stage, resource, allowed, busy / measured)
    only_dram = [each.fact.term for each in refuted] == ["dram.bandwidth"]
    warm = not getattr(price.of, "cold", True)
    uncached = only_dram and warm and price.on.fact("cache.capacity").is_gap
    return Violation(not refuted, tuple(refuted), uncached)


def _refuted(
    machine: Machine, stage: Stage, resource: str, allowed: float, excess: float
) -> Iterator[Refuted]:
    """`allowed` is the stage's share of the measured time. Its floor is `excess` times that."""
    if RESOURCES[resource].side == "memory":
        fact = machine.fact(RESOURCES[resource].term)
        yield Refuted(fact, (fact.value or 0) * excess)
    elif stage.collective and resource == COLLECTIVE:
        route = route_for(stage.collective, stage.ways, machine)
        yield _of_route(machine, route, stage.collective.bytes, allowed)
    else:
        there = (each for each in stage.compute if roofs_for(each, machine).engine == resource)
        entry = max(there, key=lambda each: each.ops)
        roofs, ops = roofs_for(entry, machine), entry.ops / stage.ways
        limit = roofs.seconds(ops, entry.busiest_site_ops) / excess
        for fact in (
            fact for fact in roofs.used.facts if fact.term.startswith("roof.") and not fact.inputs
        ):
            per_site = fact.term.endswith(".site")
            seconds = (
                roofs.site_seconds(ops, entry.busiest_site_ops)
                if per_site
                else roofs.chip_seconds(ops)
            )
            if seconds > limit:
                yield Refuted(fact, (fact.value or 0) * seconds / limit)


def _of_route(machine: Machine, route: Route, size: float, allowed: float) -> Refuted:
    family = "network" if route.spans_nodes else "link"
    latency = route.latency.least
    if route.hops * latency >= allowed:
        return Refuted(machine.fact(f"{family}.latency"), allowed / route.hops)
    needed = size / (allowed - latency)
    if route.spans_nodes:
        least = max(route.share * needed - route.links, route.cross * needed / route.per_node)
        return Refuted(machine.fact("network.bandwidth"), least)
    links = machine.fact("link.bandwidth")
    if links.value == route.links:
        return Refuted(links, route.share * needed)
    return Refuted(machine.fact("link.peer_bandwidth"), route.share * needed / (route.ranks - 1))
