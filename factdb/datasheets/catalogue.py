"""The catalogue that ships with this package."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from factdb.facts.claim import Datasheet
from factdb.facts.errors import InputError, StoreError
from factdb.files.bundled import bundled

if TYPE_CHECKING:
    from factdb.facts.tradeoff import ConcurrencyTradeoff
    from factdb.files.reading import File

_DAMAGED = "the bundled catalogue is damaged; reinstall factdb"


def bundled_edition() -> int:
    """A number that rises with every change to the seeds."""
    with open(bundled("seeds", "EDITION"), "rb") as file:
        return int(file.read().split()[0])


def bundled_heads() -> list[Datasheet]:
    """Only the machines' names, which take a small part of the time that their claims do."""
    import tomllib
    from pathlib import Path

    texts = (file.read_text("utf-8") for file in Path(bundled("seeds", "machines")).glob("*.toml"))
    return [Datasheet(**tomllib.loads(text.partition("\n[")[0])) for text in texts]


def bundled_lineage(machine: str) -> list[Datasheet]:
    """One machine's datasheet, and those that it extends."""
    (sheet,) = _read([bundled("seeds", "machines", f"{machine}.toml")])
    return [sheet, *(bundled_lineage(sheet.extends) if sheet.extends else ())]


def _read(files: Iterable[File]) -> list[Datasheet]:
    from factdb.datasheets.reading import read_datasheets

    sheets, problems, _ = read_datasheets(files, "utf-8")
    if problems:
        raise StoreError(_DAMAGED, *problems)
    return sheets


def bundled_sheets() -> list[Datasheet]:
    from factdb.datasheets.reading import datasheets_in

    folders = (bundled("seeds", name) for name in ("machines", "calibrations"))
    sheets = _read(file for each in folders for file in datasheets_in(each))
    fitted = {sheet.machine: sheet.claims for sheet in sheets if sheet.origin}
    described = (sheet for sheet in sheets if not sheet.origin)
    return [each._replace(claims=each.claims + fitted.get(each.machine, ())) for each in described]


def bundled_tradeoffs() -> tuple[ConcurrencyTradeoff, ...]:
    from factdb.datasheets.reading import read_tradeoffs

    try:
        return read_tradeoffs(bundled("seeds", "tradeoffs.toml"))
    except InputError as error:
        raise StoreError(_DAMAGED, *error.problems) from None
