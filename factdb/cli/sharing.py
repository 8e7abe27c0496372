"""`factdb report`, `schema` and `completion`."""

import click

from factdb.cli.common import PATH, emit, emit_file, reads, view, warn
from factdb.cli.progress import ProgressLine
from factdb.report.document import counted
from factdb.report.layout import safe


@click.command("report")
@click.option("--to", "folder", required=True, type=PATH, metavar="DIR", help="Where.")
@click.option("--include-private", is_flag=True, help="Also show private sources and machines.")
@click.option(
    "--documents", type=PATH, metavar="DIR", help="Verify the claims against these documents."
)
@reads
def report_command(
    folder: str, include_private: bool, documents: str | None, as_of: str | None, as_json: bool
) -> None:
    """Write a site of the store that works offline: machines, coverage and sources.

    It replaces the pages of an earlier report in that folder, and touches nothing else there.

    \b
    Example:
      factdb report --to site
    """
    from factdb.report.site import write_site

    progress = ProgressLine("Drawing machines", many=20)
    site = write_site(
        view(as_of), folder, include_private=include_private, documents=documents, progress=progress
    )
    warn(site.warnings)
    shown = f"{counted(site.machines, 'machine')} at revision {site.revision}"
    emit(as_json, site, lambda: safe(f"Wrote a site of {shown}. Open {site.home}"))


@click.command("schema")
@click.argument("kind", type=click.Choice(["datasheet", "program"]))
def schema_command(kind: str) -> None:
    """Print the JSON Schema of datasheets or programs, for an editor to check them with.

    \b
    Example:
      factdb schema datasheet > datasheet.schema.json
    """
    from factdb.datasheets.schemas import schema_text

    emit_file(schema_text(kind))


@click.command("completion")
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def completion_command(ctx: click.Context, shell: str) -> None:
    """Print the script that completes commands, machines, models and terms in a shell.

    \b
    Examples:
      eval "$(factdb completion bash)"
      factdb completion fish > ~/.config/fish/completions/factdb.fish
    """
    from click.shell_completion import shell_complete

    shell_complete(ctx.find_root().command, {}, "factdb", "_FACTDB_COMPLETE", f"{shell}_source")
