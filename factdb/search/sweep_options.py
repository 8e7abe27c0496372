"""A sweep from the names and options that commands take."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

from factdb.facts.errors import InputError, Problems, quoted
from factdb.facts.units import parse_amount, parse_count, parse_quantity
from factdb.machine.machine import Machine, check_like, machines_of
from factdb.models.finding import model as find_model
from factdb.workloads.named import workload_type
from factdb.workloads.program import Program
from factdb.workloads.workload import Workload, given_options

if TYPE_CHECKING:
    from factdb.search.sweep_result import Sweep


def sweep(
    workload: str | Workload | Program,
    on: Machine | Iterable[Machine],
    /,
    *,
    chips: int | str | None = None,
    rank: str | None = None,
    by: str | None = None,
    max_latency: float | str | None = None,
    max_ttft: float | str | None = None,
    must_fit: bool = False,
    top: int | str | None = None,
    profile: str | None = None,
    like: Machine | None = None,
    progress: Callable[[int, int], None] | None = None,
    **options: Any,
) -> Sweep:
    """Price a grid. An option is one value, a sequence, or text such as `1,2,4` or `1..256`.

    `workload` is a name, or a workload whose own options stand wherever no other is given.
    `rank` is time, throughput, per-chip, cost or chips: by default time, or per-chip under a limit.
    `chips` tries every layout on up to that many. `like` covers machines with no calibration.
    """
    from factdb.search.sweep import Goals, Sweeper, grid_settings
    from factdb.search.sweep_result import Objective

    check_like(like)
    machines = machines_of(on)
    latency = _parsed(_seconds, max_latency, "--max-latency")
    ttft = _parsed(_seconds, max_ttft, "--max-ttft")
    objective = Objective.parse(
        rank or ("time" if latency is None and ttft is None else "per-chip")
    )
    goals = Goals(objective, by, latency, ttft, must_fit, _parsed(parse_count, top, "--top"))
    if isinstance(workload, Program):
        if options or chips:
            raise InputError("a program has no options to sweep, only machines")
        sweeper = Sweeper({}, goals, profile, like)
        sweeper.admit(lambda: workload, {}, machines)
        return sweeper.run(progress)
    if isinstance(workload, Workload):
        # A default, such as the weights' type, must follow the options that are swept.
        swept = {name: value for name, value in options.items() if value is not None}
        options = {name: [value] for name, value in given_options(workload).items()} | swept
    kind = type(workload) if isinstance(workload, Workload) else workload_type(workload)
    for name in ("model", "draft"):
        if options.get(name) is not None:
            options[name] = _models(options[name])
    settings, amounts = grid_settings(
        kind, options, len(machines), _parsed(parse_count, chips, "--chips")
    )
    sweeper = Sweeper(amounts, goals, profile, like)
    for setting in settings:
        sweeper.admit(kind, setting, machines)
    return sweeper.run(progress)


def _seconds(value: object) -> float:
    if isinstance(value, str) and not parse_quantity(value).unit:
        raise InputError(f"{quoted(value)} has no unit: write it as {value}ms or {value}s")
    return parse_amount(value, "s")


def _parsed(parse: Callable[[Any], Any], value: object, flag: str) -> Any:
    problems = Problems()
    with problems.at(flag):
        return None if value is None else parse(value)
    raise problems.error()


def _models(given: Any) -> list[Any]:
    if isinstance(given, str) and not os.path.exists(given):
        given = given.split(",")
    listed = given if isinstance(given, list | tuple) else [given]
    return [find_model(each) if isinstance(each, str | os.PathLike) else each for each in listed]
