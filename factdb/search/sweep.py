"""Prices a grid of a workload's options on several machines, and ranks the points."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from factdb.facts.arithmetic import Amount
from factdb.facts.errors import InputError, UnsupportedError, unknown_name
from factdb.machine.machine import Machine
from factdb.models.layout import layouts
from factdb.ops.stage import chips_of
from factdb.pricing.arrays import Floats
from factdb.pricing.binding import Evaluated, evaluate, lone_prefill
from factdb.pricing.first_token import expected_first_token
from factdb.pricing.throughput import NUMBERS, period
from factdb.search.grid import (
    MOST_SETTINGS,
    Axis,
    blocks,
    largest_of,
    read_axes,
    refuse_too_large,
    settings,
    size_of,
)
from factdb.search.ranking import BestRows, Columns
from factdb.search.standing import Standing, undeclared_capacity
from factdb.search.sweep_result import DOES_NOT_FIT, LIMITS, NO_COST, Objective, Sweep
from factdb.search.sweep_settings import (
    Setting,
    best_number,
    probe,
    with_shared_profile,
    without_favour,
)
from factdb.workloads.model_workload import ModelWorkload
from factdb.workloads.program import Program
from factdb.workloads.single import operand_rooms
from factdb.workloads.workload import Workload, first_token_of

_SEARCHED = "tp", "pp", "dp", "ep"


class Goals(NamedTuple):
    """Any limit also rules out what does not fit. `by` forces the number that is ranked on."""

    rank: Objective
    by: str | None = None
    max_latency: float | None = None
    max_ttft: float | None = None
    must_fit: bool = False
    top: int | None = None


def grid_settings(
    kind: type[Workload], options: Mapping[str, Any], machines: int, chips: int | None
) -> tuple[list[dict[str, Any]], dict[str, Axis]]:
    """The combinations of the options that shape the work, and the axes of those that scale it."""
    axes = read_axes(kind, options)
    amounts = {name: axes.pop(name) for name in kind.amounts if name in axes}
    points = math.prod(map(size_of, amounts.values())) * machines
    if chips is None:
        count = math.prod(map(size_of, axes.values()))
        refuse_too_large(count * points, count * machines)
        return list(settings(axes)), amounts
    if not issubclass(kind, ModelWorkload):
        raise InputError(f"--chips tries a model's layouts, and {kind.workload} has none")
    allowed = {name: axes.pop(name) for name in _SEARCHED if name in axes}
    refuse_too_large(0, math.prod(map(size_of, axes.values())))
    found: list[dict[str, Any]] = []
    for setting in settings(axes):
        for layout in layouts(setting["model"], chips // setting.get("cp", 1)):
            if all(
                any(getattr(layout, name) in run for run in axis) for name, axis in allowed.items()
            ):
                found.append(setting | {name: getattr(layout, name) for name in _SEARCHED})
                if len(found) * machines > MOST_SETTINGS:
                    raise InputError(
                        f"there are over {MOST_SETTINGS:,} layouts: narrow them, as with --pp 1,2,4"
                    )
    if not found:
        given = " and ".join(f"--{name}" for name in allowed)
        raise InputError(f"no layout on up to {chips} chips goes with that {given}")
    refuse_too_large(len(found) * points, len(found))
    # Of equally good layouts, the one with the fewest chips comes first.
    return sorted(found, key=lambda each: each["tp"] * each["pp"] * each["dp"]), amounts


class Sweeper:
    def __init__(
        self, amounts: Mapping[str, Axis], goals: Goals, profile: str | None, like: Machine | None
    ) -> None:
        if goals.by not in (None, *NUMBERS):
            raise InputError(unknown_name("number", goals.by, NUMBERS))
        self.amounts = amounts
        self.goals = goals
        self.profile = profile
        self.like = like
        self.points = math.prod(map(size_of, amounts.values()))
        self.largest = {name: float(largest_of(axis)) for name, axis in amounts.items()}
        self.best_rows = BestRows(goals.top)
        self.settings: list[Setting] = []
        self.invalid: Counter[str] = Counter()
        self.excluded: Counter[str] = Counter()
        self.warnings: dict[str, None] = {}
        self.out_of_range: dict[str, set[str]] = {}
        self.count = 0
        self.too_big = 0

    def admit(
        self,
        build: Callable[..., Workload | Program],
        options: dict[str, Any],
        machines: Sequence[Machine],
    ) -> None:
        """Take a combination on each machine that can run it, and note which numbers it has."""
        try:
            # The batch has a default that always fits, and any other amount serves.
            work = build(**options | {name: 1 for name in self.amounts if name != "batch"})
        except InputError as error:
            self.invalid[str(error)] += self.points * len(machines)
            return
        for machine in machines:
            try:
                self.settings.append(probe(work, self.largest, machine, self.profile, self.like))
            except (UnsupportedError, InputError) as error:
                self.invalid[f"{machine.machine}: {error}"] += self.points

    def run(self, progress: Callable[[int, int], None] | None) -> Sweep:
        if not self.settings:
            raise InputError("no point of the grid can be priced", *list(self.invalid)[:5])
        # A machine that is ruled out for want of a price has no say in how the rest are ranked.
        by_cost = self.goals.rank is Objective.cost
        self.settings = [
            each._replace(unpriced=by_cost and math.isnan(each.hourly)) for each in self.settings
        ]
        self._check_goals()
        if self.profile is None:
            self.settings = with_shared_profile(self.settings)
        number = self.goals.by or best_number(self.settings)
        self.settings = without_favour([each.at(number) for each in self.settings])
        done = 0
        with np.errstate(divide="ignore", invalid="ignore"):
            for index, setting in enumerate(self.settings):
                for block in blocks(self.amounts):
                    done += self._price(index, setting, block, number)
                    if progress:
                        progress(done, self.points * len(self.settings))
        rows = self.best_rows.ranked()
        for name, found in self.out_of_range.items():
            several = ["Some points are outside the calibrated range; `price` says how."]
            self.warnings.update(
                (f"{name}: {w}", None) for w in (found if len(found) < 2 else several)
            )
        if not len(rows["time"]):
            hint = "; --like borrows a calibration" * (NO_COST.format("expected") in +self.excluded)
            self.warnings = {f"No point is left: {', '.join(+self.excluded)}{hint}.": None}
        front = self.best_rows.front or {name: values[:0] for name, values in rows.items()}
        tallies = dict(+self.invalid), dict(+self.excluded), tuple(self.warnings), self.too_big
        limits = {n: limit for n in LIMITS if (limit := getattr(self.goals, n)) is not None}
        return Sweep(
            self.count, number, self.goals.rank, tuple(self.settings), rows, front, *tallies, limits
        )

    def _check_goals(self) -> None:
        if all(each.unpriced for each in self.settings):
            name = self.settings[0].machine.machine
            raise InputError(
                f'no machine has a price.hourly: try --assume {name}:price.hourly="3 USD/h"'
            )
        if self.goals.max_ttft is not None and not first_token_of(self.settings[0].work):
            raise InputError(
                "--max-ttft needs a workload with a prompt: prefill, generate or serve"
            )

    def _price(self, index: int, setting: Setting, block: dict[str, Floats], number: str) -> int:
        shape = np.broadcast_shapes(*(values.shape for values in block.values()), (1,))
        work = setting.work.over(**block) if isinstance(setting.work, Workload) else setting.work
        prices = evaluate(work, setting.machine, setting.profile or self.profile, setting.like)
        name, warnings = setting.machine.machine, (*setting.warnings, *prices.estimate.stand_ins)
        self.warnings.update(dict.fromkeys(f"{name}: {warning}" for warning in warnings))
        outside = prices.estimate.out_of_range(prices.estimate.trust())
        self.out_of_range.setdefault(name, set()).update(outside)
        columns = {**block, **_measures(work, setting, prices, number), "setting": index}
        alive = np.broadcast_to(work.possible() if isinstance(work, Workload) else True, shape)
        self.count += (valid := int(np.count_nonzero(alive)))
        if isinstance(work, Workload):
            self.invalid[work.why_impossible] += alive.size - valid
        _score(columns, self.goals.rank, setting)
        columns["may_miss"] = self._may_miss(columns)
        for reason, passes in self._limits(columns, number, setting):
            self.excluded[reason] += int(np.count_nonzero(alive & ~passes))
            alive = alive & passes
        self.too_big += int(np.count_nonzero(alive & (np.asarray(columns["fits"]) == 0)))
        best, frontal = self.best_rows.wants(columns, alive)
        self.best_rows.add(_gathered(columns, prices, best), _gathered(columns, prices, frontal))
        return alive.size

    def _may_miss(self, columns: dict[str, Any]) -> Any:
        """A bit for each of `LIMITS` that the slow end of a point's range is over."""
        highs = columns["expected_high_s"], columns.pop("ttft_high_s", np.nan)
        bits: Any = np.int8(0)
        for bit, name in enumerate(LIMITS):
            if (limit := getattr(self.goals, name)) is not None:
                bits = bits | np.asarray(highs[bit] > limit, np.int8) << bit
        return bits

    def _limits(
        self, columns: dict[str, Any], number: str, setting: Setting
    ) -> Iterator[tuple[str, Any]]:
        """Each reason to rule points out, with the points that it lets pass."""
        goals, fits = self.goals, np.asarray(columns["fits"])
        is_timed = goals.max_latency is not None or goals.max_ttft is not None
        yield "no price.hourly", np.asarray(not setting.unpriced)
        if not setting.rates:
            yield NO_COST.format(number), ~np.isnan(columns["time"])
        if goals.must_fit or is_timed:
            yield DOES_NOT_FIT, fits != 0
        if goals.must_fit:
            for term in undeclared_capacity(setting.work, setting.machine):
                yield f"{term} is undeclared", np.False_
        if is_timed and setting.rates:
            yield f"not known to meet the limit without {', '.join(setting.rates)}", np.False_
        if goals.max_latency is not None:
            yield "over the latency limit", np.asarray(columns["time"] <= goals.max_latency)
        if goals.max_ttft is not None:
            yield f"no {number} time to the first token", ~np.isnan(columns["ttft_s"])
            in_time = np.asarray(columns["ttft_s"] <= goals.max_ttft)
            yield "over the limit on the first token", in_time


def _measures(
    work: Workload | Program, setting: Setting, prices: Evaluated, number: str
) -> dict[str, Any]:
    """`fits` is 1, 0, or -1 where it is not known."""
    times = {f"{each}_s": getattr(prices, f"{each}_s") for each in NUMBERS}
    time, machine = np.asarray(times[f"{number}_s"]), setting.machine
    low, high = prices.estimate.range()
    measures = {**times, "expected_low_s": low, "expected_high_s": high, "time": time, "fits": -1}
    if not isinstance(work, ModelWorkload):
        stages, done = prices.timed.stages, getattr(work, "bytes", 1)
        if any(s.compute for s in stages):
            done = sum(s.repeat * sum(e.ops for e in s.compute) for s in stages)
        for room in operand_rooms(work, machine):
            measures["fits"] = np.where(room.overflows, 0, measures["fits"])
        return measures | {"rate": done / time, "chips": chips_of(stages)}
    tokens, fits = work.token_counts(), work.memory(machine).fits
    every = period(time, prices.floor_s, prices.timed.slowest_s, tokens) if work.pp > 1 else time
    measures |= {"rate": tokens.in_all / every, "chips": tokens.chips}
    if fits is not None:
        measures["fits"] = fits
    if alone := lone_prefill(work, prices, machine):
        wait = expected_first_token(prices.estimate, alone.estimate)
        waited = wait.seconds if number == "expected" else getattr(alone, f"{number}_s")
        measures |= {"ttft_s": waited, "ttft_high_s": wait.high_s}
    return measures


def _score(columns: dict[str, Any], rank: Objective, setting: Setting) -> None:
    """The front sets time against the objective; for time or chips, against the rate a chip."""
    slowness = columns["chips"] / columns["rate"]
    gain = {
        Objective.throughput: 1 / columns["rate"],
        Objective.cost: setting.hourly * slowness,
    }.get(rank, slowness)
    merit = columns["time"] if rank is Objective.time else gain
    if rank is Objective.chips:
        # The fraction is below one, so it only puts the faster of equally many chips first.
        merit = columns["chips"] + columns["time"] / (1 + columns["time"])
    standing = np.where(np.asarray(columns["fits"]) == 0, Standing.TOO_BIG, setting.standing)
    if setting.rates:
        # Nothing is worked out from such a time, and equal merits keep the order of the grid.
        columns |= {name: np.nan for name in ("rate", "ttft_s") if name in columns}
        gain, merit, standing = np.nan, np.inf, np.array(Standing.LACKS_RATE)
    columns |= {"gain": gain, "merit": merit, "standing": standing.astype(np.int8)}


def _gathered(columns: Mapping[str, Amount], prices: Evaluated, wanted: Any) -> Columns:
    places = None if wanted.all() else np.unravel_index(np.flatnonzero(wanted), wanted.shape)

    def gather(values: Amount) -> Any:
        spread = np.broadcast_to(values, wanted.shape)
        return spread.ravel() if places is None else spread[places]

    rows = {name: gather(each) for name, each in columns.items() if name != "chips"}
    # The bound stays 0 where every resource is idle.
    rows["fits"], rows["bound"] = rows["fits"].astype(np.int8), np.zeros(len(rows["time"]), np.int8)
    if len(rows["time"]):
        most = gather(0.0)
        totals = prices.timed.busy_totals(gather if places else lambda times: times)
        for place, busy in enumerate(totals, 1):
            if np.any(busy):
                each = busy if places else gather(busy)
                rows["bound"][each > most] = place
                most = np.maximum(most, each)
    return rows
