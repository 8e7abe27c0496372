"""What a sweep found, as rows and as columns."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from factdb.facts.display import Displayed
from factdb.facts.grouping import grouped
from factdb.facts.json_form import json_object
from factdb.facts.vocabulary import Word
from factdb.machine.resources import RESOURCES
from factdb.search.ranking import Columns
from factdb.search.shared_settings import software_of
from factdb.search.sweep_settings import Setting
from factdb.workloads.model_workload import ModelWorkload
from factdb.workloads.program import lower

_BOUNDS = np.array([None, *map(str, RESOURCES)], dtype=object)
_FITS = np.array([False, True, None], dtype=object)

LIMITS = "max_latency", "max_ttft"
_MAY_MISS = np.array([None, *LIMITS, ", ".join(LIMITS)], dtype=object)

# Two of the reasons in `Sweep.excluded`.
DOES_NOT_FIT = "does not fit"
NO_COST = "no {} cost"


class Objective(Word):
    time = "time"
    throughput = "throughput"
    per_chip = "per-chip"
    cost = "cost"
    chips = "chips"


@dataclass(frozen=True, eq=False, repr=False)
class Sweep(Displayed):
    """`count` points were priced. `ranked_by` is floor, full or expected: one number for all rows,
    which the limits, the rates and the front use too. `invalid` and `excluded` count the points
    that could not be priced and those that a limit ruled out, by reason. `too_big` counts
    the others that do not fit. A row whose `lacks` names a term comes last, and is on no front.
    `may_miss` names each limit that a row meets, though the slow end of its range does not.
    `limits` has those that were given, in seconds.
    """

    count: int
    ranked_by: str
    objective: Objective
    _settings: tuple[Setting, ...]
    _rows: Columns
    _front: Columns
    invalid: dict[str, int] = field(default_factory=dict)
    excluded: dict[str, int] = field(default_factory=dict)
    warnings: tuple[str, ...] = ()
    too_big: int = 0
    limits: dict[str, float] = field(default_factory=dict)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Sweep):
            return NotImplemented
        return (
            self._about() == other._about()
            and _same(self._rows, other._rows)
            and _same(self._front, other._front)
        )

    def __hash__(self) -> int:
        return hash((self.count, self.ranked_by, self.objective, len(self)))

    def _about(self) -> tuple[object, ...]:
        works = [(s.work, s.machine, s.like, s.profile) for s in self._settings]
        tallies = self.count, self.too_big, self.invalid, self.excluded, self.warnings
        return self.ranked_by, self.objective, self.limits, works, *tallies

    def __len__(self) -> int:
        return len(self._rows["time"])

    def __repr__(self) -> str:
        return f"<Sweep of {self.count:,} points, {len(self):,} kept, ranked by {self.ranked_by}>"

    @cached_property
    def columns(self) -> dict[str, Any]:
        """The rows, best first, for a pandas or Polars `DataFrame`. Unknown numbers are NaN."""
        return self._columns(self._rows)

    @cached_property
    def pareto_columns(self) -> dict[str, Any]:
        """The rows that no other beats on both time and the objective, the fastest first."""
        return self._columns(self._front)

    @property
    def rows(self) -> list[dict[str, Any]]:
        return rows_of(self.columns)

    @property
    def pareto(self) -> list[dict[str, Any]]:
        return rows_of(self.pareto_columns)

    @cached_property
    def lacks(self) -> dict[str, list[str]]:
        """By machine, the undeclared terms that keep some or all of its points from being ranked.
        It holds those too that `top` or a limit has left out of the rows."""
        return _grouped((s.machine.machine, term) for s in self._settings for term in s.lacks)

    @cached_property
    def no_expected_cost(self) -> dict[str, str]:
        """By machine, why some points that are otherwise known have no expected cost."""
        bare = (s for s in self._settings if s.is_comparable and not s.has_expected)
        return {s.machine.machine: s.expected.reason or "" for s in bare}

    @cached_property
    def profiles(self) -> dict[str, list[str]]:
        """The machines under each profile that an expected cost is of."""
        estimated = [s for s in self._settings if s.is_comparable and s.has_expected]
        kinds = {s.expected.fits[0].name: s.expected for s in estimated if s.expected.fits}.values()
        return _grouped((software_of(s.expected, kinds), s.machine.machine) for s in estimated)

    @cached_property
    def unnamed(self) -> list[dict[str, Any]]:
        """Each fidelity or accumulator that the work leaves open. The fastest is `taken`."""
        pairs = ((each, s.machine.machine) for s in self._settings for each in s.taken.items())
        return [
            {"setting": setting, "machines": machines, "taken": value}
            for (setting, value), machines in _grouped(pairs).items()
        ]

    def _columns(self, rows: Columns) -> dict[str, Any]:
        present = np.bincount(rows["setting"]) > 0
        used, which = np.flatnonzero(present), (np.cumsum(present) - 1)[rows["setting"]]
        settings = [self._settings[index] for index in used] or self._settings[:1]
        fixed = [
            {"machine": s.machine.machine, **_options(s), "profile": s.profile} for s in settings
        ]
        columns = {name: _spread([each[name] for each in fixed], which) for name in fixed[0]}
        for name in columns.keys() & rows.keys():
            columns[name] = rows[name] if name == "bytes" else rows[name].astype(np.int64)
        columns |= {name: rows[name] for name in ("floor_s", "full_s", "expected_s")}
        columns |= {"bound": _BOUNDS[rows["bound"]].tolist(), "fits": _FITS[rows["fits"]].tolist()}
        if isinstance(settings[0].work, ModelWorkload):
            rate = np.where(np.isfinite(rows["rate"]), rows["rate"], np.nan)
            hourly = np.array([each.hourly for each in settings])
            per_chip = rate / columns["chips"]
            columns |= {"tokens_per_s": rate, "tokens_per_s_per_chip": per_chip}
            columns["dollars_per_million_tokens"] = hourly[which] / 3600 * 1e6 / per_chip
        if "ttft_s" in rows:
            columns["time_to_first_token_s"] = rows["ttft_s"]
        columns["lacks"] = _spread([", ".join(s.lacks) or None for s in settings], which)
        columns |= {name: rows[name] for name in ("expected_low_s", "expected_high_s")}
        columns["evidence"] = _spread([s.expected.evidence for s in settings], which)
        return columns | {"may_miss": _MAY_MISS[rows["may_miss"]].tolist()}

    def to_dict(self) -> dict[str, Any]:
        keys = "count", "ranked_by", "objective", "limits", "excluded", "warnings", "too_big"
        unknowns = "lacks", "no_expected_cost", "profiles", "unnamed"
        tallies = json_object(
            self, *keys, *unknowns, invalid=sum(self.invalid.values()), invalid_reasons=self.invalid
        )
        # The rows are plain already, and there may be millions.
        return tallies | {"rows": self.rows, "pareto": self.pareto}


def _same(one: Columns, other: Columns) -> bool:
    return one.keys() == other.keys() and all(
        np.array_equal(one[name], other[name], equal_nan=True) for name in one
    )


def _grouped(pairs: Iterable[tuple[Any, str]]) -> dict[Any, list[str]]:
    return grouped(dict.fromkeys(pairs))


def _options(setting: Setting) -> dict[str, Any]:
    options = dict(lower(setting.work, setting.machine).options)
    options |= {name: value for name, value in setting.taken.items() if name in options}
    # A default that follows the batch has no one value for all of a setting's rows.
    if "micro_batch" in options:
        options["micro_batch"] = getattr(setting.work, "micro_batch", None)
    return options


def _spread(values: list[Any], which: Any) -> Any:
    """Whole numbers as an array, and anything else as a list, which may hold `None`."""
    if all(type(value) is int for value in values):
        return np.array(values, dtype=np.int64)[which]
    if all(value == values[0] for value in values):
        return values[:1] * len(which)
    return np.array(values, dtype=object)[which].tolist()


def rows_of(columns: dict[str, Any], limit: int | None = None) -> list[dict[str, Any]]:
    plain = (_listed(values[:limit]) for values in columns.values())
    return [dict(zip(columns, row, strict=True)) for row in zip(*plain, strict=True)]


def _listed(values: Any) -> list[Any]:
    if isinstance(values, list):
        return values
    return [None if value != value else value for value in values.tolist()]
