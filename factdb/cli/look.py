"""`factdb list`, `show`, `terms` and `models`."""

import click

from factdb.api import Store
from factdb.cli import completion
from factdb.cli.common import emit, emit_file, json_option, reads, view
from factdb.facts.errors import NotFoundError
from factdb.facts.terms import lookup_term, terms
from factdb.machine.machine import Machine
from factdb.models.finding import model, model_names
from factdb.pricing.stored_fits import checked_term
from factdb.report import facts as report
from factdb.report.layout import as_text


@click.command("list")
@click.argument("text", default="")
@reads
def list_command(text: str, as_of: str | None, as_json: bool) -> None:
    """The machines, or those whose name or vendor holds TEXT.

    \b
    Examples:
      factdb list
      factdb list tenstorrent
    """
    store = view(as_of)
    found, revision = store.listing(text), store.revision
    record = {"revision": revision, "machines": found}
    emit(as_json, record, lambda: report.listing_text(found, revision))


@click.command("show")
@click.argument("machine", shell_complete=completion.machines)
@click.argument("term", required=False, shell_complete=completion.terms)
@reads
def show_command(machine: str, term: str | None, as_of: str | None, as_json: bool) -> None:
    """A machine's facts and rival claims, or one term's with its sources in full.

    Several machines, with commas between them, are put side by side.

    \b
    Examples:
      factdb show h100-sxm
      factdb show h100-sxm dram.bandwidth --json
      factdb show h100-sxm,mi300x,tpu-v5p
    """
    store = view(as_of)
    if term and not lookup_term(term) and term in (each.machine for each in store.listing(term)):
        raise click.UsageError(f"put a comma between machines: factdb show {machine},{term}")
    one = checked_term(term) if term is not None else None
    found, *others = machines = _named(store, machine)
    if others:
        from factdb.report.side_by_side import side_by_side

        record = {"revision": found.revision, "machines": [each.to_dict(term) for each in machines]}
        emit(as_json, record, lambda: as_text(side_by_side(machines, term)))
        return
    emit(
        as_json,
        found.to_dict(term),
        lambda: report.term_text(found, one) if one else as_text(report.machine_document(found)),
    )


def _named(store: Store, names: str) -> list[Machine]:
    """An alias may have a comma in it, so the whole is tried first."""
    try:
        return [store.machine(names)]
    except NotFoundError:
        listed = [name for name in names.split(",") if name.strip()]
        if not listed or listed == [names]:
            raise
    return list({each.machine: each for each in map(store.machine, listed)}.values())


@click.command("terms")
@click.argument("term", required=False, shell_complete=completion.terms)
@reads
def terms_command(term: str | None, as_of: str | None, as_json: bool) -> None:
    """Every term with its unit and meaning, or one with how to measure it.

    \b
    Examples:
      factdb terms
      factdb terms link.latency
    """
    if term is None:
        emit(as_json, {"terms": terms()}, lambda: report.terms_text(terms()))
    else:
        one = checked_term(term)
        emit(as_json, {"terms": [one]}, lambda: report.one_term_text(one))


@click.command("models")
@click.argument("name", required=False, metavar="[MODEL]", shell_complete=completion.models)
@json_option
def models_command(name: str | None, as_json: bool) -> None:
    """The bundled models, or one model as a file to edit.

    MODEL is a bundled name, a config.json, or a folder that holds one.

    \b
    Examples:
      factdb models
      factdb models llama-3.1-8b > my-model.json
    """
    from factdb.models.model_file import model_text

    if name is None:
        models = list(map(model, model_names()))
        emit(as_json, {"models": models}, lambda: report.models_text(models))
    else:
        emit_file(model_text(model(name)))
