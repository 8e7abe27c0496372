"""`factdb price`."""

import click

from factdb.api import Store
from factdb.cli.common import emit, emit_file, fail_if, reads, view, warn
from factdb.cli.work import (
    WorkCommand,
    answer,
    borrowed,
    drawing_options,
    machine_option,
    machines_assuming,
    need_work,
    pricing_options,
)
from factdb.facts.errors import NotFoundError, unknown_name
from factdb.machine.machine import Machine
from factdb.pricing.price import Price, price
from factdb.report.layout import as_text
from factdb.report.price import price_document
from factdb.workloads.program import Work


@click.command("price", cls=WorkCommand)
@machine_option("--on", multiple=True, help="The machine.  [required]")
@pricing_options
@click.option("--explain", is_flag=True, help="Trace each number to its formula and its sources.")
@click.option("--require-full", is_flag=True, help="Exit 1 where the full cost is unknown.")
@click.option("--emit-program", is_flag=True, help="Print the work as a program file to edit.")
@click.option("--cite", is_flag=True, help="Print BibTeX for the sources that it rests on.")
@drawing_options
@reads
def price_command(
    on: tuple[str, ...],
    assume: tuple[str, ...],
    profile: str | None,
    like: str | None,
    explain: bool,
    require_full: bool,
    emit_program: bool,
    cite: bool,
    as_of: str | None,
    as_json: bool,
    work: Work | None = None,
) -> None:
    """The floor, the full cost and the expected cost of some work on a machine.

    \b
    Examples:
      factdb price matmul --m 8192 --n 8192 --k 8192 --fidelity HiFi4 --on wormhole-n150
      factdb price matmul --m 4096 --n 4096 --k 4096 --grid 8x8 --shard height --on wormhole-n150
      factdb price collective --kind all_reduce --bytes 1GiB --ranks 8 --on h100-sxm --explain
      factdb price decode llama-3.1-70b --context 4096 --batch 32 --tp 8 --on h100-sxm
      factdb price program my.toml --on h100-sxm --assume link.latency="1 us"
    """
    needed, describe = need_work(work), price_document
    if len(on) != 1:
        raise click.UsageError("name one machine with --on; `factdb list` shows them")
    if cite and (emit_program or explain):
        raise click.UsageError("--cite prints only BibTeX: leave out --explain and --emit-program")
    if explain:
        from factdb.report.explanation import explained_document

        describe = explained_document

    def ask(store: Store) -> Price:
        (machine,) = machines_assuming(store, on, assume)
        priced = price(needed, machine, profile=profile, like=borrowed(store, like))
        if profile is not None:
            _refuse_unknown(profile, priced.like or machine)
        return priced

    result = answer(ask, describe, as_of)
    warn(result.warnings)
    if "network.bandwidth" in result.undeclared:
        warn(_systems_of(result))
    if emit_program:
        _emit_program(result, as_json)
    elif cite:
        _cite(result, as_json)
    else:
        record = _explained(result) if explain and as_json else result
        emit(as_json, record, lambda: as_text(describe(result)))
    if require_full and result.needs:
        click.echo(f"The full cost needs {', '.join(result.needs)}.", err=True)
    fail_if(require_full and result.needs)


def _systems_of(result: Price) -> list[str]:
    """A chip has no network of its own, but a system that is built from it may declare one."""
    store = view(str(result.revision))
    built = (each.machine for each in store.listing() if each.extends == result.machine)
    systems = [name for name in built if store.machine(name).fact("network.bandwidth").is_declared]
    return [f"Built from {result.machine}, with a network: {', '.join(systems)}."] * bool(systems)


def _refuse_unknown(profile: str, machine: Machine) -> None:
    from factdb.pricing.stored_fits import calibration_of

    known = calibration_of(machine).profiles
    if known and profile not in known:
        raise NotFoundError(f"{machine.machine}: {unknown_name('profile', profile, known)}")


def _emit_program(result: Price, as_json: bool) -> None:
    if as_json:
        emit(as_json, result.program, str)
        return
    from factdb.workloads.program_file import program_text

    lowering = result.lowering
    origin = f"From {lowering.summary}, as lowered for {result.machine}. Sizes are in bytes."
    emit_file(program_text(result.program, (origin, *lowering.assumes)))


def _cite(result: Price, as_json: bool) -> None:
    from factdb.report.bibtex import bibtex
    from factdb.report.publishing import shareable

    include_private = click.get_current_context().meta["include_private"]
    facts = shareable(view(str(result.revision)), result, include_private)
    text = bibtex(result, facts)
    if len(facts) < len(result.evidence):
        warn(["Private sources are left out. --include-private brings them."])
    if as_json:
        emit(as_json, result.to_dict() | {"bibtex": text}, str)
    else:
        emit_file(text)


def _explained(result: Price) -> object:
    from factdb.pricing.explanation import explain

    stages = [
        {"name": stage.name, "steps": steps}
        for stage, steps in zip(result.stages, explain(result), strict=True)
    ]
    return result.to_dict() | {"explain": {"work": result.lowering.working, "stages": stages}}
