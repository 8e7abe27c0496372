"""The working behind a price: each number with its formula, and the formula with its figures."""

from collections.abc import Iterator
from math import inf
from typing import NamedTuple

from factdb.facts.json_form import json_fields
from factdb.facts.units import format_number, format_quantity, shown_unit
from factdb.facts.vocabulary import Resource
from factdb.machine.facts_used import FactsUsed
from factdb.machine.links import Route, route_for
from factdb.machine.machine import Machine
from factdb.machine.resources import RESOURCES, byte_rate, main_memory, traffic_on
from factdb.machine.roofs import Compute, roofs_for
from factdb.ops.stage import Stage, chip_amounts
from factdb.pricing.estimator import StageEstimate
from factdb.pricing.floor import StagePrice, launch_cost
from factdb.pricing.price import Price


@json_fields()
class Step(NamedTuple):
    """`quantity` = `formula` = `figures` = `seconds`. It lacks the terms in `undeclared`."""

    quantity: str
    formula: str
    figures: str
    seconds: float | None
    undeclared: tuple[str, ...] = ()


def explain(price: Price) -> tuple[tuple[Step, ...], ...]:
    """The steps of each stage, in the order of `price.stages`."""
    likely = [tuple(_likely(each)) for each in price._estimate.stages] or [()] * len(price.stages)
    return tuple(
        (*_steps(stage, cost, price.on), *_totals(stage, cost), *expected)
        for stage, cost, expected in zip(price.lowering.stages, price.stages, likely, strict=True)
    )


def _figure(value: float | None, unit: str) -> str:
    return "unknown" if value is None or value == inf else format_quantity(value, unit)


def _steps(stage: Stage, cost: StagePrice, machine: Machine) -> Iterator[Step]:
    for resource, traffic in traffic_on(machine, chip_amounts(stage)).items():
        if traffic:
            yield _traffic(stage, resource, traffic, machine)
    for entry in stage.compute:
        if entry.ops or entry.busiest_site_ops:
            yield from _compute(entry, stage.ways, machine)
    if stage.collective:
        route = route_for(stage.collective, stage.ways, machine)
        yield from _collective(route, stage.collective.bytes, cost)
    if stage.launches:
        launch = machine.remember(launch_cost)
        figures = f"{stage.launches} x {_figure(launch.seconds, 's')}"
        lacks = launch.used.undeclared
        yield Step("overhead_s", "launches x overhead.launch", figures, cost.overhead_s, lacks)


def _traffic(stage: Stage, resource: str, traffic: float, machine: Machine) -> Step:
    row, rate = RESOURCES[resource], machine.remember(byte_rate, resource)
    name, amount = row.term.partition(".")[0], _figure(traffic, "B")
    if resource is Resource.Dram:
        name = "(dram / ways + dram_per_chip)"
        amount = (
            f"({_figure(stage.dram, 'B')} / {stage.ways} + {_figure(stage.dram_per_chip, 'B')})"
        )
    elif resource is main_memory(machine):
        name = "((sram + dram) / ways + dram_per_chip)"
    elif not row.per_cycle:
        name, amount = f"{name} / ways", f"{_figure(traffic * stage.ways, 'B')} / {stage.ways}"
    formula, figures = f"{name} / {row.term}", f"{amount} / {_figure(rate.speed, 'B/s')}"
    if row.per_cycle:
        clock = _figure(machine.fact("clock").value, "Hz")
        formula = f"ceil({formula}) / clock"
        figures = f"ceil({amount} / {_figure(rate.piece, 'B')}) / {clock}"
    return Step(str(resource), formula, figures, rate.seconds(traffic), rate.used.undeclared)


def _compute(entry: Compute, ways: int, machine: Machine) -> Iterator[Step]:
    roofs = roofs_for(entry, machine)
    engine, busiest = str(roofs.engine), entry.busiest_site_ops
    unit = shown_unit("op", entry.precision)
    ops = f"{_figure(entry.ops, unit)} / {ways}"
    if roofs.site_rate != inf:
        name, work = "ops / ways / sites", f"{ops} / {format_number(roofs.sites)}"
        if busiest is not None:
            name, work = "busiest_site_ops", _figure(busiest, unit)
        formula = f"passes x {name} / {_roof_term(roofs.used, site=True)}"
        figures = f"{roofs.site_passes} x {work} / {_figure(roofs.site_rate, f'{unit}/s')}"
        yield Step(engine, formula, figures, roofs.site_seconds(entry.ops / ways, busiest))
    if roofs.chip_rate != inf or roofs.site_rate == inf:
        formula = f"passes x ops / ways / {_roof_term(roofs.used, site=False)}"
        if roofs.site_rate != inf:
            formula += " (both roofs hold: the longer time counts)"
        figures = f"{roofs.chip_passes} x {ops} / {_figure(roofs.chip_rate, f'{unit}/s')}"
        seconds = roofs.chip_seconds(entry.ops / ways)
        yield Step(engine, formula, figures, seconds, roofs.used.undeclared)


def _roof_term(used: FactsUsed, site: bool) -> str:
    chip = used.facts[0].term.removesuffix(".site")
    return f"{chip}.site" if site else chip


def _collective(route: Route, size: float, cost: StagePrice) -> Iterator[Step]:
    if route.ranks == 1:
        yield Step("collective_s", "nothing, for one rank", "", cost.collective_s)
        return
    formula = "max(hops x link.latency, link.latency + share x bytes / link.bandwidth)"
    if route.spans_nodes:
        formula = (
            "network.latency + max(share x bytes / (link.bandwidth + network.bandwidth), "
            "cross x bytes / (per_node x network.bandwidth))"
        )
    if route.per_node > 1 and any(f.term == "link.peer_bandwidth" for f in route.used.facts):
        formula += f", with link.bandwidth at most {route.per_node - 1} x link.peer_bandwidth"
    lacks = route.used.undeclared
    least = _route_figures(route, size, route.latency.least)
    yield Step("collective_floor_s", formula, least, cost.collective_floor_s, lacks)
    full = _route_figures(route, size, route.latency.full)
    yield Step("collective_s", "the same, with every term declared", full, cost.collective_s, lacks)


def _route_figures(route: Route, size: float, seconds: float | None) -> str:
    latency, buffer = _figure(seconds, "s"), _figure(size, "B")
    links, network = _figure(route.links, "B/s"), _figure(route.network, "B/s")
    moved = f"{format_number(route.share)} x {buffer}"
    if not route.spans_nodes:
        return f"max({route.hops} x {latency}, {latency} + {moved} / {links})"
    crossing = f"{format_number(route.cross)} x {buffer} / ({route.per_node} x {network})"
    return f"{latency} + max({moved} / ({links} + {network}), {crossing})"


def _totals(stage: Stage, cost: StagePrice) -> Iterator[Step]:
    form = "max({}, {}, {})" if stage.overlap else "max({}, {}) + {}"
    names = "memory_s", "compute_s"
    own = _figure(cost.memory_s, "s"), _figure(cost.compute_s, "s")
    figures = form.format(*own, _figure(cost.collective_floor_s, "s"))
    yield Step("floor_s", form.format(*names, "collective_floor_s"), figures, cost.floor_s)
    formula = f"{form.format(*names, 'collective_s')} + overhead_s"
    figures = (
        f"{form.format(*own, _figure(cost.collective_s, 's'))} + {_figure(cost.overhead_s, 's')}"
    )
    yield Step("full_s", formula, figures, cost.full_s, cost.needs)


def _likely(estimate: StageEstimate) -> Iterator[Step]:
    runtime = estimate.runtime and estimate.runtime.values
    for kernel in estimate.kernels:
        operation = kernel.operation
        sizes = (f"{name} {format_number(size)}" for name, size in operation.sizes().items())
        whose = " of other requests" if kernel.other_requests else ""
        if seconds := kernel.seconds(runtime):
            yield Step(operation.op, f"its fitted time{whose}", ", ".join(sizes), seconds)
    overlap = ", with the collective beside the rest" if estimate.stage.overlap else ""
    yield Step("expected_s", f"the sum of the fitted times{overlap}", "", estimate.seconds)
