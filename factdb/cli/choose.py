"""`factdb compare`, `sweep` and `tradeoffs`."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any

import click

from factdb.api import Store
from factdb.cli.common import emit, emit_file, reads, view, warn
from factdb.cli.progress import ProgressLine
from factdb.cli.work import (
    GridCommand,
    WorkCommand,
    answer,
    borrowed,
    drawing_options,
    machine_option,
    machines_assuming,
    need_work,
    pricing_options,
    show,
)
from factdb.report.layout import as_text, safe
from factdb.search.sweep_options import sweep
from factdb.search.tradeoffs import tradeoffs
from factdb.workloads.program import Program, Work

if TYPE_CHECKING:
    from factdb.search.sweep_result import Sweep

_on = machine_option("--on", multiple=True, help="A machine. May be repeated.")


@click.command("compare", cls=WorkCommand)
@_on
@pricing_options
@drawing_options
@reads
def compare_command(
    on: tuple[str, ...],
    assume: tuple[str, ...],
    profile: str | None,
    like: str | None,
    as_of: str | None,
    as_json: bool,
    work: Work | None = None,
) -> None:
    """Some work on several machines: who wins, and what that hangs on.

    A machine wins at peak rates only if its full cost is below every other's floor. Expected costs
    are ranked apart. --like covers the machines that have no calibration.

    \b
    Example:
      factdb compare decode llama-3.1-70b --context 4096 --tp 8 --on h200-sxm --on mi300x
    """
    from factdb.report.choosing import comparison_document
    from factdb.search.compare import Comparison, compare

    needed = need_work(work)

    def ask(store: Store) -> Comparison:
        machines = machines_assuming(store, on, assume) if on else []
        if len(machines) < 2:
            raise click.UsageError("name two machines or more, each with --on")
        return compare(needed, machines, profile=profile, like=borrowed(store, like))

    comparison = answer(ask, comparison_document, as_of)
    show(comparison, comparison_document(comparison), as_json)


@click.command("sweep", cls=GridCommand)
@_on
@click.option("--chips", metavar="N", help="Try every layout on up to N chips.")
@click.option("--max-latency", metavar="TIME", help="The most that the work may take: 20ms.")
@click.option("--max-ttft", metavar="TIME", help="The most time to the first token, under load.")
@click.option("--must-fit", is_flag=True, help="Only what fits. Any limit rules out what does not.")
@click.option(
    "--rank",
    metavar="HOW",
    help="time, throughput, per-chip, cost or chips. Default: time, or per-chip under a limit.",
)
@click.option(
    "--by",
    metavar="NUMBER",
    help="floor, full or expected. Default: the last that all points have.",
)
@click.option("--top", metavar="N", help="Keep the best N rows.")
@click.option("--pareto", is_flag=True, help="Show the Pareto front in place of the ranking.")
@click.option("--csv", "as_csv", is_flag=True, help="Print CSV.")
@pricing_options
@drawing_options
@reads
def sweep_command(
    on: tuple[str, ...],
    assume: tuple[str, ...],
    like: str | None,
    pareto: bool,
    as_csv: bool,
    as_of: str | None,
    as_json: bool,
    work: tuple[str | Program, dict[str, Any]] | None = None,
    **goals: Any,
) -> None:
    """Price a grid of a workload's options, and rank it.

    An option takes a list (1,2,4) or a range (1..256, 8..256:8 in steps, 1..256*2 by doubling).
    Points that cannot exist are counted, and the rest are ranked by one of the three numbers.

    \b
    Examples:
      factdb sweep decode llama-3.1-70b --context 4096 --batch 1..512 --chips 8 --on h100-sxm \\
        --max-latency 20ms --top 5
      factdb sweep matmul --m 1..4096*2 --n 8192 --k 8192 --dtype bf16,fp8 --on h100-sxm --csv
    """
    from factdb.report.sweep import sweep_csv, sweep_document, sweep_opening

    name, options = need_work(work)
    if not on:
        raise click.UsageError("name a machine with --on")
    if as_csv and as_json:
        raise click.UsageError("give --csv or --json, and not both")

    def ask(store: Store) -> Sweep:
        machines, lender = machines_assuming(store, on, assume), borrowed(store, like)
        progress = ProgressLine("Pricing points", 10**7)
        return sweep(name, machines, like=lender, progress=progress, **goals, **options)

    describe = partial(sweep_document, pareto=pareto, whole=bool(goals["top"]))
    found = answer(ask, describe, as_of)
    warn(found.warnings[:5])
    if as_csv:
        click.echo(safe(" ".join(sweep_opening(found))), err=True)
        emit_file(sweep_csv(found, pareto))
    else:
        emit(as_json, found, lambda: as_text(describe(found)))


@click.command("tradeoffs", cls=WorkCommand)
@machine_option("--on", multiple=True, help="The machine. A workload needs one.")
@pricing_options
@reads
def tradeoffs_command(
    on: tuple[str, ...],
    assume: tuple[str, ...],
    profile: str | None,
    like: str | None,
    as_of: str | None,
    as_json: bool,
    work: Work | None = None,
) -> None:
    """Settings, where each wins and loses, and for some work where they cross over.

    \b
    Examples:
      factdb tradeoffs
      factdb tradeoffs decode llama-3.1-8b --context 4096 --tp 4 --batch 32 --on h200-sxm
    """
    from factdb.report.choosing import tradeoffs_document

    store = view(as_of)
    found = tradeoffs(
        work, machines_assuming(store, on, assume), profile=profile, like=borrowed(store, like)
    )
    show(found, tradeoffs_document(found), as_json)
