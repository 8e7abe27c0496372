"""Reads a table of timings: a row for each run, with its workload's options as columns."""

import os
from collections.abc import Iterable, Mapping, Sequence
from difflib import get_close_matches
from functools import cache

from factdb.calibration.measurement import Measurement
from factdb.facts.errors import InputError, Problems, quoted
from factdb.facts.units import parse_amount
from factdb.files.reading import File, refusal
from factdb.tables.cells import (
    as_share,
    header_key,
    header_parts,
    is_blank,
    is_unit,
    usual_case,
    with_unit,
)
from factdb.tables.decimals import Decimals
from factdb.tables.reading import Table, read_table
from factdb.tables.rows import (
    ColumnRoles,
    data_rows,
    hidden_but_read,
    rows_left_out,
    tidied,
    units_row,
    unnamed_columns,
    with_lower_header,
)
from factdb.workloads.named import WORKLOADS, workload_type

_OWN = ("machine", "workload", "seconds", "ttft_seconds", "profile", "source", "program")
_NUMERIC = (
    *("seconds", "bytes", "m", "n", "k", "batch", "context", "prompt", "output", "mfu", "tokens"),
    *("sites", "tile", "ranks", "per_node", "tp", "pp", "dp", "ep", "micro_batch", "interleave"),
    *("zero", "queries", "heads", "kv_heads", "head_dim", "value_dim", "window", "hidden", "width"),
    *("experts", "top_k", "channels", "filters", "groups", "elements", "rows", "length"),
    "ttft_seconds",
)
_SPELT = {"seconds": "s", "milliseconds": "ms", "microseconds": "us", "nanoseconds": "ns"}
# Words that people add to an option's name, as in batch_size or num_heads.
_FILLERS = ("num", "n", "size", "len", "length", "tokens", "count", "name", "id")


def read_timings_table(
    file: File, decimal: str | None, profile: str | None, encoding: str | None = None
) -> tuple[list[Measurement], tuple[str, ...]]:
    """The rows, and warnings. `profile` covers the rows that name none."""
    table = read_table(file, _is_header, "the columns workload and seconds", encoding)
    table = with_lower_header(table, _is_header, lambda text: _key(text) in _known())
    columns = _columns(table, file)
    keys = [columns[key] for key in ("workload", "machine") if key in columns]
    labelled = all(key == "source" for key, position in columns.items() if position == 0)
    layout = ColumnRoles(keys, set(columns.values()), labelled)
    table, units = _with_units(tidied(table, layout), layout, columns, file)
    lines, dropped = data_rows(table, layout, Problems(os.fspath(file)))
    numeric = [columns[key] for key in units]
    decimals = Decimals((cells[i] for _, cells in lines for i in numeric), table.separator, decimal)
    rows, remarks = [], []
    for line, cells in lines:
        given = {key: cells[i] for key, i in columns.items() if not is_blank(cells[i])}
        if _is_remark(given):
            remarks.append((line, cells))
        else:
            rows.append(_row(line, given, units, decimals, profile))
    dropped += rows_left_out(remarks, "as it has no figures")
    if not rows:
        raise refusal(file, ". ".join(["has no timings under its header", *dropped]))
    lacking = _columns_of(row.workload for row in rows) - columns.keys()
    warnings = [
        *(f"{sheet}: only the first visible table is read." for sheet in table.other_sheets),
        *_unused(table._replace(rows=lines), layout, lacking),
        *hidden_but_read(table, layout.used),
        *dropped,
        *decimals.warnings,
    ]
    return rows, tuple(f"{os.fspath(file)}: {warning}" for warning in warnings)


@cache
def _known() -> frozenset[str]:
    return _columns_of(WORKLOADS)


def _columns_of(workloads: Iterable[str]) -> frozenset[str]:
    types = (workload_type(name) for name in set(workloads) if name in WORKLOADS)
    return frozenset((*_OWN, *(option.name for each in types for option in each.options())))


def _key(header: str) -> str:
    """A column of numbers may have its unit in brackets."""
    name = header_key(header_parts(header)[0])
    return name if name in _NUMERIC else header_key(header)


def _is_header(cells: Sequence[str]) -> bool:
    return {"workload", "seconds"} <= set(map(_key, cells))


def _columns(table: Table, file: File) -> dict[str, int]:
    keys = list(map(_key, table.header))
    plain = set(map(header_key, table.header))
    columns: dict[str, int] = {}
    for position, (key, text) in enumerate(zip(keys, table.header, strict=True)):
        # Beside `seconds` itself, `seconds (median)` is some other figure.
        if key in _known() and (key == header_key(text) or key not in plain):
            if key in columns:
                raise refusal(file, f"there are two columns for {key}")
            columns[key] = position
    return columns


def _unused(table: Table, layout: ColumnRoles, lacking: frozenset[str]) -> list[str]:
    named = (
        f"the column {quoted(text)} is not used{_hint(_key(text), lacking)}"
        for position, text in enumerate(table.header)
        if text and position not in layout.used
    )
    unnamed = (f"column {n} has no header, and is not used." for n in unnamed_columns(table))
    return [*named, *unnamed]


def _hint(key: str, lacking: frozenset[str]) -> str:
    """Most unused columns are the user's own, so only a slip of the pen or a longer name is taken
    for a column that the table's workloads have, and that it lacks."""
    core = "_".join(word for word in key.split("_") if word not in _FILLERS)
    alike = sorted(name for name in lacking if name[0] == core[:1])
    near = get_close_matches(core[:200], alike, n=1, cutoff=0.8)
    return f"; did you mean {near[0]}?" if near else "."


def _with_units(
    table: Table, layout: ColumnRoles, columns: Mapping[str, int], file: File
) -> tuple[Table, dict[str, str]]:
    """The unit of each column of numbers, from its header or from a row of units."""
    shorter, below = units_row(table, layout)
    units = {}
    for key in (key for key in _NUMERIC if key in columns):
        words = header_parts(table.header[columns[key]])[1].strip(), below.get(columns[key], "")
        stated = sorted({usual_case(_SPELT.get(w.lower(), w)) for w in words if is_unit(w)})
        if len(stated) > 1:
            raise refusal(file, f"{key} has two units, {' and '.join(map(quoted, stated))}")
        units[key] = "".join(stated)
    # Any other word there belongs to a run that lacks its workload, and that is an error.
    numeric = {columns[key] for key in units}
    stray = any(is_unit(word) for position, word in below.items() if position not in numeric)
    return (table if stray else shorter), units


def _is_remark(given: Mapping[str, str]) -> bool:
    """A heading or a footnote: one cell at most, which is neither a workload nor a number."""
    if len(given) > 1:
        return False
    text = "".join(given.values())
    return text.lower() not in (*WORKLOADS, "program") and not text[:1].isdigit()


def _row(
    line: int,
    given: dict[str, str],
    units: Mapping[str, str],
    decimals: Decimals,
    usual: str | None,
) -> Measurement:
    machine, source = given.pop("machine", None), given.pop("source", None)
    profile = given.pop("profile", usual)
    workload, seconds, error = given.pop("workload", "").lower(), None, None
    first_token_s = None
    try:
        for key, unit in units.items():
            if key in given and (unit or not (given[key].isascii() and given[key].isdigit())):
                figure = with_unit(decimals.plain(given[key]), unit)
                given[key] = as_share(figure) if key == "mfu" else figure
        key = "seconds"
        if key not in given:
            raise InputError("the cell is empty")
        seconds = parse_amount(given.pop(key), "s") or None
        if seconds is None:
            raise InputError("a timing must be more than zero")
        key = "ttft_seconds"
        if key in given:
            # Load generators write zero where they did not see the first token arrive.
            first_token_s = parse_amount(given.pop(key), "s") or None
    except InputError as fault:
        error = f"{key}: {fault}"
    row = Measurement(line, machine, workload, given, seconds, profile, source, error)
    return row._replace(first_token_s=first_token_s) if first_token_s else row
