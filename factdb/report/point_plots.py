"""Clouds of points: a sweep with its Pareto front, and predictions against measurements."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes

from factdb.calibration.validation import Checked, Validation
from factdb.facts.units import shown_unit
from factdb.report.canvas import FAINT, INK, Panel, around, blank, scale, short, style, time_scale
from factdb.report.document import counted
from factdb.report.verdicts import lacks_text
from factdb.search.ranking import Columns
from factdb.search.standing import Standing
from factdb.search.sweep_result import Objective, Sweep
from factdb.workloads.program import stages_on

_MOST_POINTS = 20_000
# Past this many, points are a picture within an SVG, which keeps the file small.
_MOST_VECTORS = 3_000
_MOST_SERIES = 15
_MOST_BARS = 30


class _Cloud(NamedTuple):
    machines: Any
    x: Any
    y: Any

    def only(self, which: Any) -> _Cloud:
        return _Cloud(*(values[which] for values in self))

    def known(self) -> _Cloud:
        return self.only(np.isfinite(self.x) & np.isfinite(self.y) & (self.x > 0) & (self.y > 0))


def _scatter(axes: Axes, cloud: _Cloud, names: Sequence[str]) -> None:
    named, is_dense = names[:_MOST_SERIES], len(cloud.x) > _MOST_VECTORS
    looks: list[tuple[Any, dict[str, Any]]]
    looks = [(cloud.machines == n, style(i) | {"label": short(n)}) for i, n in enumerate(named)]
    rest = style(0) | {"color": FAINT, "label": "other machines"}
    looks.append((~np.isin(cloud.machines, named), rest))
    faded: dict[str, Any] = {"markersize": 3 if is_dense else 4.5, "alpha": 0.6, "label": None}
    for which, look in looks:
        if which.any():
            axes.plot(cloud.x[which], cloud.y[which], **look | faded, mew=0, rasterized=is_dense)
            axes.plot([], [], **look)


def _gain(sweep: Sweep) -> tuple[str, float]:
    """What the front sets against time, with its unit and that unit's size."""
    work, machine = sweep._settings[0].corner, sweep._settings[0].machine
    entries = [entry for stage in stages_on(work, machine) for entry in stage.compute]
    if "tokens_per_s" in sweep.pareto_columns:
        unit, size, lot = "tokens", 1.0, ("million tokens", 1e6)
    elif "bytes" in sweep.pareto_columns:
        unit, size, lot = "GB", 1e9, ("TB", 1e12)
    elif not entries:
        unit, size, lot = "runs", 1.0, ("million runs", 1e6)
    else:
        ops = shown_unit("op", " ".join(entry.precision for entry in entries)).upper()
        unit, size, lot = f"T{ops}", 1e12, (f"E{ops}", 1e18)
    least, most = (", at least", ", at most") if sweep.ranked_by == "floor" else ("", "")
    if sweep.objective is Objective.cost:
        return f"Cost{least} (USD per {lot[0]})", 1 / lot[1]
    is_total = sweep.objective is Objective.throughput
    return f"Throughput{'' if is_total else ' per chip'}{most} ({unit}/s)", size


def _cloud(sweep: Sweep, rows: Columns, step: int = 1) -> _Cloud:
    names = np.array([setting.machine.machine for setting in sweep._settings])
    fitting = np.flatnonzero(rows["standing"] == Standing.RANKED)[::step]
    gain = rows["gain"][fitting]
    with np.errstate(divide="ignore"):
        # A cost is kept in dollars an hour, over units a second.
        height = gain / 3600 if sweep.objective is Objective.cost else 1 / gain
    return _Cloud(names[rows["setting"][fitting]], rows["time"][fitting], height)


def _front_ranges(sweep: Sweep) -> tuple[Any, Any, Any]:
    """The heights and the ends of the front's ranges, where it is of expected times."""
    lows, highs = sweep._front["expected_low_s"], sweep._front["expected_high_s"]
    has = np.isfinite(lows) & (sweep.ranked_by == "expected")
    return _cloud(sweep, sweep._front).y[has], lows[has], highs[has]


def pareto_panel(sweep: Sweep) -> Panel:
    title, step = "The Pareto front", 1 + len(sweep) // _MOST_POINTS
    sampled = _cloud(sweep, sweep._rows, step)
    cloud, front = sampled.known(), _cloud(sweep, sweep._front).known()
    if not len(front.x) + len(cloud.x):
        return blank(
            title, "No point is known to fit, to be within the limits and to have every rate."
        )
    note = "No point beats a ringed one on both axes."
    if step > 1:
        note += f" One in {step:,} of the other points is drawn."
    if sweep.too_big:
        note += f" Left out as too big for memory: {counted(sweep.too_big, 'point')}."
    if sweep.lacks:
        note += f" Left out where {lacks_text(sweep.lacks)}."
    if len(cloud.x) < len(sampled.x):
        note += " Points whose time is unknown are left out."
    whole = _Cloud(*map(np.concatenate, zip(cloud, front, strict=True)))
    heights, lows, highs = _front_ranges(sweep)
    is_banded = len(heights) > _MOST_BARS
    if len(heights):
        note += f" {'The band' if is_banded else 'A bar'} is the range of a ringed point's time."

    def draw(axes: Axes) -> None:
        if is_banded:
            axes.fill_betweenx(heights, lows, highs, color=FAINT, alpha=0.2, linewidth=0)
        else:
            axes.hlines(heights, lows, highs, color=FAINT, linewidth=1, zorder=1)
        _scatter(axes, whole, sorted(set(whole.machines.tolist())))
        axes.step(front.x, front.y, where="post", color=INK, linewidth=0.8)
        ring = 8 if len(front.x) < 40 else 5
        axes.plot(front.x, front.y, "o", color=INK, mfc="none", ms=ring, mew=0.6, label="front")
        time_scale(
            axes,
            "x",
            around([*whole.x, *lows, *highs], 1.6),
            f"{sweep.ranked_by.capitalize()} time",
        )
        scale(axes, "y", around(whole.y, 1.6), *_gain(sweep))

    return Panel(title, draw, 4.4, note)


def validation_panels(validation: Validation) -> list[Panel]:
    rows = [row for row in validation.rows if row.error is None]
    names = sorted({row.machine or "" for row in rows})
    return [_against(rows, names, number) for number in ("floor", "expected")]


def _against(rows: Sequence[Checked], names: Sequence[str], number: str) -> Panel:
    title = f"{number.capitalize()} against measured"
    times = np.array([(r.measured_s, getattr(r, f"{number}_s")) for r in rows], dtype=float)
    whole = _Cloud(np.array([row.machine for row in rows]), *times.reshape(-1, 2).T)
    cloud = whole.known()
    if not len(cloud.x):
        return blank(title, f"No timing has a known {number} time.")
    is_floor = number == "floor"
    note = (
        f"A point above the line {'beats its floor' if is_floor else 'ran faster than expected'}."
    )
    if unknown := len(rows) - len(cloud.x):
        note += f" Left out, as that time is unknown: {counted(unknown, 'timing')}."
    beaten = whole.only(np.array([is_floor and row.violation is not None for row in rows]))
    missed = whole.only(np.array([not is_floor and row.is_in_range is False for row in rows]))
    span = around([cloud.x.min(), cloud.x.max(), cloud.y.min(), cloud.y.max()])

    def draw(axes: Axes) -> None:
        _scatter(axes, cloud, names)
        axes.plot(span, span, color=INK, linewidth=1, label="equal")
        if len(missed.x):
            look: dict[str, Any] = {"color": INK, "mfc": "none", "ms": 5, "mew": 0.4}
            dense = len(missed.x) > _MOST_VECTORS
            axes.plot(missed.x, missed.y, "o", **look, label="outside its range", rasterized=dense)
        if len(beaten.x):
            dense = len(beaten.x) > _MOST_VECTORS
            axes.plot(beaten.x, beaten.y, "x", color="#c00", label="floor beaten", rasterized=dense)
        time_scale(axes, "x", span, "Measured time")
        time_scale(axes, "y", span, f"{number.capitalize()} time")

    return Panel(title, draw, 4.6 + 0.07 * min(len(names), _MOST_SERIES), note)
