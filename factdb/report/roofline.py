"""The roofline of a machine, and of a price with its stages on it. All of it is per chip."""

from collections.abc import Sequence
from functools import partial
from math import inf
from typing import NamedTuple

from matplotlib.axes import Axes

from factdb.facts.units import format_quantity, shown_unit
from factdb.facts.vocabulary import Engine, Precision, Resource
from factdb.machine.facts_used import undeclared_in
from factdb.machine.machine import Machine
from factdb.machine.resources import RESOURCES, main_memory, traffic_on
from factdb.machine.roofs import roofs_for
from factdb.ops.stage import chip_amounts
from factdb.pricing.price import Price
from factdb.profiles.profile import Profile
from factdb.report.canvas import COLOURS, FAINT, INK, Panel, blank, scale, short, style
from factdb.report.document import counted, joined
from factdb.report.profile import busiest, short_name

_MOST_NAMED = 7
_MOST_DRAWN = 100
_DASHES = ("-", "--", "-.", ":")


class Roof(NamedTuple):
    label: str
    rate: float

    @property
    def unit(self) -> str:
        return shown_unit("op/s", self.label)


class Point(NamedTuple):
    """A stage at its floor. With no traffic to main memory its intensity is infinite."""

    name: str
    intensity: float
    rate: float
    seconds: float


class Roofline(NamedTuple):
    roofs: tuple[Roof, ...]
    bandwidth: float | None
    points: tuple[Point, ...] = ()
    note: str = ""
    memory: Resource = Resource.Dram


def machine_roofline(machine: Machine) -> Roofline:
    """Roofs of one engine and one rate share a line."""
    alike: dict[tuple[Engine, float], list[str]] = {}
    undrawn, in_passes = [], False
    for engine in Engine:
        for precision in (each for each in Precision if each.roof is each):
            roof = machine.roof(engine, precision)
            if roof.ops.value and not roof.ops.per_cycle:
                alike.setdefault((engine, roof.ops.value), []).append(precision)
                in_passes |= roof.in_passes
            elif roof.ops.per_cycle or roof.ops.status == "unknown":
                undrawn.append(f"{engine} {precision}")
    roofs = (Roof(f"{engine} {', '.join(names)}", rate) for (engine, rate), names in alike.items())
    note = "Dense peaks of one chip."
    if in_passes:
        note += " An engine that works in passes is drawn at one pass."
    if undrawn:
        note += f" Unknown, so not drawn: {joined(undrawn)}."
    fastest_first = tuple(sorted(roofs, key=lambda roof: -roof.rate))
    return Roofline(fastest_first, _bandwidth(machine), (), note, main_memory(machine))


def price_roofline(price: Price) -> Roofline:
    """The roofs that the stages use, after their passes. A stage that lacks a rate has no place."""
    roofs: dict[str, float] = {}
    points, unplaced, memory = [], 0, main_memory(price.on)
    for stage, timing in zip(price.lowering.stages, price.timings, strict=True):
        entries = [entry for entry in stage.compute if entry.ops]
        for entry in entries:
            if seconds := roofs_for(entry, price.on).seconds(1.0, None):
                words = entry.engine, entry.precision, entry.fidelity
                roofs[" ".join(filter(None, words))] = 1 / seconds
        ops = sum(entry.ops for entry in entries) / stage.ways
        traffic = traffic_on(price.on, chip_amounts(stage))[memory]
        if ops and timing.floor_s and not undeclared_in(timing.used, memory, *Engine):
            where = ops / traffic if traffic else inf, ops / timing.floor_s
            points.append(Point(stage.name, *where, stage.repeat * timing.floor_s))
        elif ops:
            unplaced += 1
    note = "Each stage at its floor; a real run lies lower."
    if unplaced:
        note += f" Not drawn, for want of a rate: {counted(unplaced, 'stage')}."
    points.sort(key=lambda point: -point.seconds)
    drawn = tuple(Roof(*each) for each in roofs.items())
    return Roofline(drawn, _bandwidth(price.on), tuple(points), note, memory)


def profile_roofline(profile: Profile) -> Roofline:
    """Each operation at its measured rate, numbered as in the list of the most time to win."""
    roofs: dict[str, Roof] = {}
    points = []
    for number, each in enumerate(busiest(profile)[:_MOST_DRAWN], 1):
        if each.price and each.measured_s and each.floor_s:
            own = price_roofline(each.price)
            roofs |= {roof.label: roof for roof in own.roofs}
            name, share = f"{number}. {short_name(each)}", each.floor_s / each.measured_s
            points += [
                Point(name, p.intensity, p.rate * share, each.measured_s) for p in own.points
            ]
    note = "Each operation at its measured rate. One with no arithmetic is not drawn."
    machine = profile.on
    return Roofline(
        tuple(roofs.values()), _bandwidth(machine), tuple(points), note, main_memory(machine)
    )


def _bandwidth(machine: Machine) -> float | None:
    fact = machine.fact(RESOURCES[main_memory(machine)].term)
    return None if fact.per_cycle else fact.value


def roofline_panel(roofline: Roofline) -> Panel:
    if not roofline.roofs:
        return blank("Roofline", "There is no roofline, as the peak rate of arithmetic is unknown.")
    note = roofline.note
    if roofline.bandwidth is None:
        note += f" {RESOURCES[roofline.memory].term} is unknown, so the slope is not drawn."
    entries = len(roofline.roofs) + min(len(roofline.points), _MOST_NAMED)
    return Panel("Roofline", partial(_draw, roofline), 3.4 + 0.14 * entries, note)


def _draw(roofline: Roofline, axes: Axes) -> None:
    roofs, bandwidth, points, _, memory = roofline
    ridges = [roof.rate / bandwidth for roof in roofs] if bandwidth else [100.0]
    across = [*ridges, *(point.intensity for point in points if point.intensity < inf)]
    left, right = min(min(ridges) / 30, min(across) / 3), max(across) * 8
    rates = [*(roof.rate for roof in roofs), *(point.rate for point in points)]
    if bandwidth:
        label = f"{memory.upper()}: {format_quantity(bandwidth, 'B/s')}"
        ends = left, max(ridges)
        axes.plot(ends, [x * bandwidth for x in ends], color=FAINT, linewidth=2.5, label=label)
    for index, roof in enumerate(roofs):
        axes.plot(
            [roof.rate / bandwidth if bandwidth else left, right],
            [roof.rate] * 2,
            color=INK if points else COLOURS[index % len(COLOURS)],
            linestyle=_DASHES[(index + index // len(COLOURS)) % len(_DASHES)],
            linewidth=2,
            label=f"{roof.label}: {format_quantity(roof.rate, roof.unit)}",
        )
    _draw_points(axes, points, right)
    lowest = min(min(rates) / 3, left * bandwidth if bandwidth else inf)
    units = sorted({roof.unit.removesuffix("/s").upper() for roof in roofs})
    intensity = f"Arithmetic intensity ({units[0]} per byte of {memory.upper()} traffic)"
    rate = f"Rate of one chip ({' or '.join(f'T{unit}/s' for unit in units)})"
    scale(axes, "x", (left, right), intensity)
    scale(axes, "y", (lowest, max(rates) * 2.5), rate, 1e12)


def _draw_points(axes: Axes, points: Sequence[Point], edge: float) -> None:
    for index, point in enumerate(points):
        is_named, is_off = index < _MOST_NAMED, point.intensity == inf
        look = style(index) if is_named else {"color": FAINT, "marker": ".", "linestyle": "none"}
        label = short(point.name, 26) + " (no DRAM)" * is_off if is_named else "the others"
        axes.plot(
            [min(point.intensity, edge)],
            [point.rate],
            **look | ({"marker": ">"} if is_off else {}),
            # Stages often coincide, and hollow marks of several sizes all stay visible.
            markersize=max(6, 14 - 2 * index),
            fillstyle="none",
            markeredgewidth=1.6,
            clip_on=False,
            zorder=4 if is_named else 3,
            label=label,
        )
