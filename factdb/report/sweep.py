"""A sweep as a document and as CSV."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from itertools import chain
from math import inf, isnan
from typing import Any

from factdb.facts.grouping import grouped
from factdb.machine.facts_used import rates_among
from factdb.ops.runtime import is_runtime
from factdb.report.choosing import FITS
from factdb.report.document import (
    Document,
    Note,
    Part,
    ReportTable,
    Section,
    bullets,
    capped,
    counted,
    joined,
)
from factdb.report.estimates import range_text, rough_number, rough_seconds
from factdb.report.price import bound_text, floor_text, number_text, seconds_text
from factdb.report.verdicts import agreeing, lacks_text, some_of, taken_text
from factdb.search.ranking import Columns
from factdb.search.standing import Standing
from factdb.search.sweep_result import DOES_NOT_FIT, NO_COST, Objective, Sweep, rows_of
from factdb.tables.reading import csv_text, shield
from factdb.workloads.model_workload import ModelWorkload
from factdb.workloads.workload import Workload

_MOST_SHOWN = 40
_OBJECTIVES = {Objective.per_chip: "throughput per chip", Objective.chips: "the fewest chips"}
_LIMITS = {"max_latency": "a latency limit", "max_ttft": "a first-token limit"}
_MOST_REASONS = 6
_RESULTS: dict[str, tuple[str, Callable[[Any], str]]] = {
    "floor_s": ("floor", seconds_text),
    "full_s": ("full", seconds_text),
    "expected_s": ("expected", rough_seconds),
    "expected_low_s": ("range", rough_seconds),
    "time_to_first_token_s": ("first token", seconds_text),
    "tokens_per_s": ("tok/s", number_text),
    "tokens_per_s_per_chip": ("per chip", number_text),
    "dollars_per_million_tokens": ("$/M", number_text),
    "bound": ("bound", str),
    "fits": ("fits", FITS.__getitem__),
    "may_miss": ("may miss", lambda limits: limits.replace("max_", "").replace(" ", "")),
}
_NOT_OPTIONS = *_RESULTS, "lacks", "expected_high_s"
# These follow from the number that the rows are ranked by.
_DERIVED = {
    "time_to_first_token_s": rough_seconds,
    **dict.fromkeys(
        ("tokens_per_s", "tokens_per_s_per_chip", "dollars_per_million_tokens"), rough_number
    ),
}

# A floor on the time is a floor on the cost, and a ceiling on each rate.
_AT_THE_FLOOR = {
    "floor_s": "at least",
    "time_to_first_token_s": "at least",
    "tokens_per_s": "at most",
    "tokens_per_s_per_chip": "at most",
    "dollars_per_million_tokens": "at least",
}


def sweep_opening(sweep: Sweep) -> list[str]:
    """The first sentence has all that could change a decision made on the top row."""
    machines = _machines(sweep)
    points = counted(sweep.count, "point") + f" on {some_of(machines)}"
    objective = _OBJECTIVES.get(sweep.objective, sweep.objective)
    ranked = f"ranked by {objective} at the {sweep.ranked_by} time{_limits(sweep)}"
    first = f"Priced {points}, {ranked}"
    if not any(each.is_comparable for each in sweep._settings):
        first = f"Priced {points}, of which none can be ranked{_limits(sweep)}"
    elif sweep.ranked_by != "expected":
        kind = "bounds" if sweep.ranked_by == "floor" else "times at peak rates"
        first = f"These are {kind}, not estimates{_cause(sweep)}; priced {points}, {ranked}"
    rest = list(_best(sweep))
    if sweep.ranked_by != "expected" and len(sweep._front["time"]):
        rest.append("Real runs will be slower, and may miss a limit.")
    elif sweep.ranked_by == "expected" and len(sweep.profiles) > 1:
        under = [f"{name} on {some_of(machines)}" for name, machines in sweep.profiles.items()]
        first += f", under profiles that differ ({', '.join(under)})"
    rest += _uneven(sweep) if sweep.ranked_by == "expected" else ()
    if len(sweep) and sweep._rows["may_miss"][0]:
        rest.append(_risk(sweep))
    return ["; ".join([first, *_set_apart(sweep)]) + ".", *rest]


def _best(sweep: Sweep) -> Iterator[str]:
    """How many chips of which machine come first for a model, and what they cost."""
    if not len(sweep) or sweep._rows["standing"][0] != Standing.RANKED:
        return
    setting = sweep._settings[sweep._rows["setting"][0]]
    if not isinstance(setting.work, ModelWorkload):
        return
    layout, (row,) = setting.work.layout, rows_of(sweep._columns(_first(sweep._rows)))
    said = f"The best is {counted(layout.chips, 'chip')} of {row['machine']}"
    said += f" ({layout.text()})" * (layout.chips > 1) + f" at batch {row['batch']:,}"
    hourly = None if isnan(setting.hourly) else setting.hourly * layout.chips
    if hourly is not None:
        said += f", for {number_text(hourly)} dollars an hour"
    if row.get("tokens") and row["tokens_per_s"]:
        hours = row["tokens"] / row["tokens_per_s"] / 3600
        about = "about" if sweep.ranked_by == "expected" else "at least"
        said += f"; the run takes {about} {rough_number(hours / 24)} days"
        said += "" if hourly is None else f" and {rough_number(hours * hourly)} dollars"
    yield f"{said}."


def _first(rows: Columns) -> Columns:
    return {name: values[:1] for name, values in rows.items()}


def _risk(sweep: Sweep) -> str:
    """Ranked by the floor, a row can be kept that is not even expected to meet its limit."""
    if sweep._rows["expected_s"][0] > sweep.limits.get("max_latency", inf):
        return "The best row is expected to miss the latency limit."
    return "The best row may miss a limit, as the slow end of its range is over it."


def _machines(sweep: Sweep) -> list[str]:
    return list(dict.fromkeys(each.machine.machine for each in sweep._settings))


def _limits(sweep: Sweep) -> str:
    said = [f"{_LIMITS[name]} of {seconds_text(most)}" for name, most in sweep.limits.items()]
    return f", within {joined(said)}" if said else ""


def _uneven(sweep: Sweep) -> Iterator[str]:
    """Kernels alone leave out a runtime's own time, which flatters them beside whole runs."""
    whole = {
        s.machine.machine: None for s in sweep._settings if any(map(is_runtime, s.expected.fits))
    }
    rough = {s.machine.machine: None for s in sweep._settings if s.has_expected}.keys() - whole
    if whole and rough:
        yield (
            f"The times of {some_of(sorted(rough))} count no runtime, and may be far too low "
            f"(--like {next(iter(whole))} borrows one)."
        )


def _cause(sweep: Sweep) -> str:
    """Which machines keep the rows from being estimates, and the cure."""
    bare = list(sweep.no_expected_cost)
    if not bare:
        return ", as --by asks"
    estimated = list(chain.from_iterable(sweep.profiles.values()))
    lenders = (name for name in estimated if name not in bare)
    some = any(name in bare for name in estimated)
    cause = f", as {agreeing(bare, 'has', 'have')} no expected cost{' at some points' * some}"
    if any(each.like for each in sweep._settings):
        return f"{cause}, even with --like"
    return f"{cause} (--like {next(lenders, 'MACHINE')} gives estimates)"


def _set_apart(sweep: Sweep) -> Iterator[str]:
    if sweep.lacks:
        yield f"{lacks_text(sweep.lacks)}, so the points that need that are not ranked"
    misfits = sweep.too_big + sweep.excluded.get(DOES_NOT_FIT, 0)
    if misfits and misfits == sweep.count:
        yield "the work does not fit at any point"
    elif misfits:
        yield f"the work does not fit at {counted(misfits, 'point')}"
    if bare := sweep.excluded.get(NO_COST.format(sweep.ranked_by)):
        yield f"it leaves out {counted(bare, 'point')} with no {sweep.ranked_by} cost"
    for each in sweep.unnamed:
        yield f"it is priced {taken_text(each['setting'], each['machines'], each['taken'])}"
    if not len(sweep):
        yield "no point is left"


def _lacks(row: Mapping[str, Any]) -> list[str]:
    return row["lacks"].split(", ") if row["lacks"] else []


def _result_text(row: Mapping[str, Any], name: str, ranked_by: str) -> str:
    """One cell. A row that lacks a rate names no bound, and its floor is only part of one."""
    if name == "bound":
        return bound_text(row[name], _lacks(row))
    if name == "floor_s":
        return floor_text(row[name], bool(rates_among(_lacks(row))))
    if name == "expected_low_s":
        return range_text(row[name], row["expected_high_s"], row["floor_s"]).replace(" to ", "-")
    if row[name] is None:
        return "" if name == "may_miss" else "unknown"
    is_rough = ranked_by == "expected" and name in _DERIVED
    return (_DERIVED[name] if is_rough else _RESULTS[name][1])(row[name])


def sweep_document(sweep: Sweep, pareto: bool = False, whole: bool = False) -> Document:
    """Its ranking, or else its `pareto` front: the first rows, or the `whole`."""
    tables, cut = row_sections(sweep, pareto, None if whole else _MOST_SHOWN)
    front = counted(len(sweep.pareto_columns["machine"]), "row")
    closing = f"{cut}The Pareto front has {front}: see --pareto."
    if pareto:
        closing = f"{cut}These are the Pareto front{', which --top does not cut' * whole}."
    reasons = [f"{n:,}: {why}" for why, n in Counter(sweep.invalid).most_common()]
    sections: list[Section | Part] = [
        *tables,
        "" if tables else "The front is empty." if len(sweep) else "No point is left.",
        bullets(f"Invalid points: {sum(sweep.invalid.values()):,}", capped(reasons, _MOST_REASONS)),
        bullets("Ruled out", (f"{count:,}: {why}" for why, count in sweep.excluded.items())),
        closing if tables else "",
    ]
    return Document(_title(sweep), " ".join(sweep_opening(sweep)), sections, sweep.warnings)


def _title(sweep: Sweep) -> str:
    works = [each.work for each in sweep._settings]
    if not isinstance(works[0], ModelWorkload):
        return f"A sweep of {works[0].workload if isinstance(works[0], Workload) else 'a program'}"
    models = dict.fromkeys(work.model.name for work in works if isinstance(work, ModelWorkload))
    return f"A sweep of {works[0].workload} with {some_of(list(models))}"


def row_sections(sweep: Sweep, pareto: bool, most: int | None) -> tuple[list[Section], str]:
    """The ranked rows, and then the rest under what they lack, with shared options said once.
    With them comes the sentence that says how many are left out, if any are."""
    columns = sweep.pareto_columns if pareto else sweep.columns
    rows, total = rows_of(columns, most), len(columns["machine"])
    if not rows:
        return [], ""
    options = {n: value for n, value in rows[0].items() if n not in _NOT_OPTIONS}
    varying = [name for name, first in options.items() if any(row[name] != first for row in rows)]
    if "machine" not in varying and _machines(sweep)[1:]:
        varying.insert(0, "machine")
    # Points that are not shown, or that --top or a limit dropped, may have other values.
    whose = "All have" if len(rows) == sweep.count else "The rows above have"
    shared = (f"{n} {_option_text(v)}" for n, v in options.items() if v and n not in varying)
    sections: list[Section] = [
        [f"Not ranked, for want of {lacks}" if lacks else "", _table(sweep, group, varying)]
        for lacks, group in grouped((row["lacks"], row) for row in rows).items()
    ]
    cut = f"{len(rows)} of {total:,} rows are shown: see --top, --csv or --json. "
    return [*sections, [Note(f"{whose}: ", ", ".join(shared))]], cut * (total > len(rows))


def _table(sweep: Sweep, rows: list[dict[str, Any]], varying: list[str]) -> ReportTable:
    """Results that no row has are left out."""
    results = [name for name in _RESULTS if any(row.get(name) is not None for row in rows)]
    if all(row["fits"] for row in rows):
        results.remove("fits")
    names = [*varying, *results]
    heads = [[*varying, *(_RESULTS[name][0] for name in results)]]
    if sweep.ranked_by == "floor":
        heads.append([_AT_THE_FLOOR.get(name, "") for name in names])
    body = (
        [
            *(_option_text(row[n]) for n in varying),
            *(_result_text(row, n, sweep.ranked_by) for n in results),
        ]
        for row in rows
    )
    numeric = [
        place
        for place, name in enumerate(names)
        if name not in ("bound", "profile", "evidence", "may_miss")
        and not isinstance(rows[0][name], str)
    ]
    return ReportTable([*heads, *body], numeric, heads=len(heads))


def _option_text(value: object) -> str:
    return "none" if value is None else f"{value:.15g}" if type(value) is float else str(value)


def sweep_csv(sweep: Sweep, pareto: bool) -> str:
    columns = sweep.pareto_columns if pareto else sweep.columns
    rows = ([*_cells(row), sweep.ranked_by] for row in rows_of(columns))
    return csv_text(chain([[*columns, "ranked_by"]], rows))


def _cells(row: dict[str, Any]) -> Iterator[object]:
    """As in the table, a row that lacks a rate names no bound."""
    lacks_rate = row["lacks"] and rates_among(_lacks(row))
    return map(_cell, (row | {"bound": None} if lacks_rate else row).values())


def _cell(value: object) -> object:
    if isinstance(value, bool):
        return str(value).lower()
    return shield(value) if isinstance(value, str) else value
