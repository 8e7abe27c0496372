"""`factdb find`, `sql` and `sources`."""

from typing import Any

import click

from factdb.cli import completion
from factdb.cli.common import emit, emit_file, reads, view
from factdb.datasheets.flat_tables import TABLES
from factdb.report import answers
from factdb.report.layout import as_text

_csv_option = click.option("--csv", "as_csv", is_flag=True, help="Print CSV, in base units.")


def _one_form(as_csv: bool, as_json: bool) -> None:
    if as_csv and as_json:
        raise click.UsageError("give --csv or --json, and not both")


@click.command("find")
@click.argument("conditions", nargs=-1, metavar="[CONDITION]...", shell_complete=completion.terms)
@click.option(
    "--show",
    multiple=True,
    metavar="EXPR",
    shell_complete=completion.terms,
    help="Add a column. May be repeated, or have commas between several.",
)
@click.option(
    "--sort",
    metavar="EXPR",
    shell_complete=completion.terms,
    help="Order by this, the lowest first. Machines that lack it come last.",
)
@click.option("--descending", is_flag=True, help="Put the highest first.")
@click.option("--top", type=click.IntRange(1, 10**9), metavar="N", help="Only the first N.")
@_csv_option
@reads
def find_command(
    conditions: tuple[str, ...], as_csv: bool, as_of: str | None, as_json: bool, **keys: Any
) -> None:
    """The machines that meet some conditions, and those that a gap leaves undecided.

    An EXPR is a term, or terms with * and / between them. A CONDITION, in quotes, compares one with
    a figure or another EXPR, by >, >=, <, <=, = or !=. A bare term asks that the chip has it.

    \b
    Examples:
      factdb find "dram.bandwidth > 3 TB/s" roof.matrix.fp8
      factdb find --sort "roof.matrix.bf16 / power" --descending --top 5
      factdb find "vendor = AMD" --show dram.capacity --csv
    """
    _one_form(as_csv, as_json)
    keys["show"] = [each for given in keys["show"] for each in given.split(",")]
    found = view(as_of).find(*conditions, **keys)
    if as_csv:
        emit_file(answers.found_csv(found))
    else:
        emit(as_json, found, lambda: as_text(answers.found_document(found)))


@click.command("sql")
@click.argument("query", required=False)
@click.option("--timeout", default="10", metavar="SECONDS", help="The time limit. Default: 10.")
@_csv_option
@reads
def sql_command(
    query: str | None, timeout: str, as_csv: bool, as_of: str | None, as_json: bool
) -> None:
    """One SELECT over the tables facts, claims, sources and machines.

    It only reads, and the dialect is SQLite's wherever the store is. With no QUERY, it lists the
    columns.

    \b
    Examples:
      factdb sql "SELECT machine, printed, source FROM facts WHERE term = 'power' ORDER BY value"
      factdb sql "SELECT vendor, count(*) FROM machines GROUP BY vendor" --csv
    """
    _one_form(as_csv, as_json)
    if query is None:
        columns = {name: list(table.columns) for name, table in TABLES.items()}
        emit(as_json, {"tables": columns}, lambda: as_text(answers.tables_document()))
        return
    result = view(as_of).sql(query, timeout=timeout)
    if as_csv:
        emit_file(answers.rows_csv(result))
    else:
        emit(as_json, result, lambda: as_text(answers.rows_document(result)))


@click.command("sources")
@click.argument("text", default="")
@click.option("--older-than", metavar="AGE", help="Only those over this age, such as 2y or 90d.")
@reads
def sources_command(text: str, older_than: str | None, as_of: str | None, as_json: bool) -> None:
    """What rests on each source, and how old it is.

    With TEXT from a title, a publisher or an address, or with an age, it lists every claim.

    \b
    Examples:
      factdb sources
      factdb sources "Hopper Architecture"
      factdb sources --older-than 2y
    """
    found = view(as_of).sources(text, older_than=older_than)
    in_full = bool(text or older_than)
    emit(as_json, found, lambda: as_text(answers.sources_document(found, in_full)))
