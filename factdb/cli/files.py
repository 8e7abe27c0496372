"""`factdb new`, `load`, `import`, `export` and `check`."""

import sys
from pathlib import Path
from typing import Any

import click

from factdb.api import Store
from factdb.cli import completion
from factdb.cli.claim_options import given, reading_options, source_options
from factdb.cli.common import (
    PATH,
    emit,
    emit_file,
    encoding_option,
    fail_if,
    reads,
    view,
    warn,
    write,
    writes,
)
from factdb.facts.errors import InputError, quoted
from factdb.report.document import counted
from factdb.report.layout import safe


@click.command("new")
@click.argument("machine")
@click.option(
    "--extends",
    metavar="MACHINE",
    shell_complete=completion.machines,
    help="Start from another machine, and state what differs.",
)
def new_command(machine: str, extends: str | None) -> None:
    """Print a datasheet to fill in, with every term listed in comments.

    \b
    Example:
      factdb new my-chip > my-chip.toml
    """
    from factdb.datasheets.template import template

    emit_file(template(machine, extends))


@click.command("load")
@click.argument("files", nargs=-1, type=PATH, metavar="[FILE]...")
@click.option(
    "--sync", "folder", type=PATH, metavar="DIR", help="Match a folder, removals included."
)
@click.option("--public", is_flag=True, help="Make public all that the datasheets leave unmarked.")
@encoding_option
@writes
def load_command(files: tuple[str, ...], folder: str | None, **values: Any) -> None:
    """Make the store say what some datasheets now say.

    Each replaces what was loaded before for its machine and origin. With --sync and --dry-run,
    the exit status is 1 where the store and the folder differ.

    \b
    Examples:
      factdb load my-chip.toml
      factdb load --sync datasheets --dry-run
    """
    if bool(files) == (folder is not None):
        raise click.UsageError("give either some datasheets or --sync DIR")
    if files:
        write(Store.load, *files, **values)
    else:
        change = write(Store.sync, folder, **values)
        fail_if(change.dry_run and change.changed)


@click.command("import")
@click.argument("file", type=PATH)
@click.option(
    "--map", "pairs", multiple=True, metavar="HEADER=TERM", help="Read a column as a term or field."
)
@click.option(
    "--decimal", metavar="point|comma", help="The decimal mark, where the table does not show it."
)
@click.option(
    "--sheet", metavar="NAME", help="The sheet of a workbook. Default: the first with a table."
)
@click.option(
    "--machine", metavar="NAME", help="The machine of a system file. Default: the file's name."
)
@encoding_option
@source_options
@reading_options
@writes
def import_command(file: str, pairs: tuple[str, ...], **values: Any) -> None:
    """Import a spec table (CSV, TSV, XLSX), or an aiconfigurator or Calculon system file.

    A long table has the columns machine, term, value and source. A wide one has a machine column
    and a column for each term, such as "dram.bandwidth (GB/s)". The source and reading options
    cover the rows that give none of their own.

    \b
    Examples:
      factdb import specs.csv --source "Team spreadsheet" --dry-run
      factdb import gpus.xlsx --source "Survey" --map GPU=machine --map "HBM=dram.bandwidth (TB/s)"
    """
    write(Store.import_file, file, map=dict(map(_pair, pairs)), **given(values))


def _pair(text: str) -> tuple[str, str]:
    header, equals, target = text.partition("=")
    if not (equals and header.strip() and target.strip()):
        raise InputError(f'--map {quoted(text)}: write HEADER=TERM, such as "TDP=power (W)"')
    return header.strip(), target.strip()


@click.command("export")
@click.argument("machines", nargs=-1, metavar="[MACHINE]...", shell_complete=completion.machines)
@click.option(
    "--to", "folder", type=PATH, metavar="DIR", help="Write files there, not to the screen."
)
@click.option(
    "--format",
    "form",
    metavar="toml|csv|json|sqlite",
    default="toml",
    help="Default: toml datasheets.",
)
@click.option("--csv", "as_csv", is_flag=True, help="The same as --format csv.")
@click.option("--include-private", is_flag=True, help="Also export private sources and machines.")
@reads
def export_command(
    machines: tuple[str, ...],
    folder: str | None,
    form: str,
    as_csv: bool,
    include_private: bool,
    as_of: str | None,
    as_json: bool,
) -> None:
    """Write datasheets in a stable order, one long CSV or JSON file, or the tables of `sql`.

    \b
    Examples:
      factdb export h100-sxm
      factdb export --to datasheets
      factdb export --csv > facts.csv
      factdb export --format sqlite --to .
    """
    form = "csv" if as_csv else "json" if as_json and form != "sqlite" else form
    if form == "sqlite" and folder is None and (as_json or sys.stdout.isatty()):
        raise click.UsageError("a database is not text: give --to DIR, or redirect it to a file")
    export = view(as_of).export(*machines, format=form, include_private=include_private)
    warn(export.warnings)
    if folder is not None:
        written = export.write(folder)
        others = {path.name for path in Path(folder).glob("*.toml")} - export.files.keys()
        if others and not machines and form == "toml":
            warn([f"The folder also holds, from elsewhere: {', '.join(sorted(others))}."])
        text = safe(f"Wrote {counted(len(written), 'file')} to the folder {folder}.")
        emit(as_json, {"files": [str(path) for path in written]}, lambda: text)
    elif form == "sqlite":
        click.echo(b"".join(export.files.values()), nl=False)
    elif len(export.files) == 1:
        emit_file(*export.files.values())
    else:
        warn(["A datasheet is one machine, so these load only as separate files: use --to DIR."])
        emit_file("\n".join(f"# ---- {name}\n{text}" for name, text in export.files.items()))


@click.command("check")
@click.argument("targets", nargs=-1, type=PATH, metavar="[FILE|DIR|MACHINE]...")
@encoding_option
@reads
def check_command(
    targets: tuple[str, ...], encoding: str | None, as_of: str | None, as_json: bool
) -> None:
    """Find curators' errors in the store, or in datasheets before they are loaded.

    It looks for a sparse rate taken for dense, a two-way rate for one-way, bits for bytes, a
    headline that its parts do not give, a card's total for one chip, a run above its peak, and
    sources far apart with no choice made. It exits 1 if it finds any.

    \b
    Examples:
      factdb check
      factdb check my-chip.toml
    """
    from factdb.report.changes import check_text

    checked = view(as_of).check(*targets, encoding=encoding)
    emit(as_json, checked, lambda: check_text(checked))
    fail_if(checked.findings)
