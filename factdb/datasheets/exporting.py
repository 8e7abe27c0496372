"""Takes datasheets out of a store, leaving behind what is private."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from factdb.datasheets.flat_tables import flat_file
from factdb.datasheets.long_csv import long_csv
from factdb.datasheets.writing import datasheet_dict, datasheet_text
from factdb.facts.claim import Claim, Datasheet, checked_machine_name
from factdb.facts.errors import InputError, unknown_name
from factdb.facts.vocabulary import Basis, Verdict
from factdb.files.outputs import (
    CSV_EXPORT,
    DATASHEET,
    JSON_EXPORT,
    SQLITE_EXPORT,
    Output,
    write_outputs,
)
from factdb.files.reading import File
from factdb.machine.assembly import assemble
from factdb.store.lookup import find_machine
from factdb.store.privacy import outward
from factdb.store.snapshot import Snapshot

FORMATS = ("toml", "csv", "json", "sqlite")
_KINDS = {".toml": DATASHEET, ".csv": CSV_EXPORT, ".json": JSON_EXPORT, ".sqlite": SQLITE_EXPORT}
_DATABASE = "facts.sqlite"
_DATABASE_SUFFIXES = (".sqlite", ".sqlite3", ".db")


class Export(NamedTuple):
    """The text of each file by its name, or for SQLite the bytes."""

    files: dict[str, Any]
    warnings: tuple[str, ...]

    def write(self, folder: File) -> list[Path]:
        """Only files of the same kind are replaced. A database may be given a name of its own."""
        if _DATABASE in self.files and Path(folder).suffix.lower() in _DATABASE_SUFFIXES:
            return write_outputs([Output(Path(folder), SQLITE_EXPORT, self.files[_DATABASE])])
        paths = {Path(folder, name): text for name, text in self.files.items()}
        return write_outputs(
            Output(path, _KINDS[path.suffix], text) for path, text in paths.items()
        )


def export(snapshot: Snapshot, names: Sequence[str], form: str, include_private: bool) -> Export:
    if form not in FORMATS:
        raise InputError(unknown_name("format", form, FORMATS))
    machines = [find_machine(snapshot, name) for name in names] or snapshot.machines().values()
    view = outward(snapshot, include_private)
    if not names:
        view.read_everything()
    wanted = list(dict.fromkeys(machines))
    lineages, warnings = [each for each in map(view.lineage, wanted) if each], []
    if names and len(lineages) < len(wanted):
        raise InputError("a machine that you named is private: give --include-private")
    if not include_private and any(hidden := view.left_out(wanted)):
        warnings.append(left_out_text(*hidden))
    if form == "sqlite":
        return Export({_DATABASE: _flat_file(lineages, view.revision)}, tuple(warnings))
    sheets = list(map(_without_spent_choices, lineages))
    sheets.sort(key=lambda sheet: sheet.machine)
    parents = {sheet.extends for sheet in sheets if sheet.extends} - {s.machine for s in sheets}
    if parents:
        warnings.append(f"A store that loads this must also have {', '.join(sorted(parents))}.")
    if form == "csv" and any(sheet.tradeoffs for sheet in sheets):
        warnings.append("Trade-offs have no place in CSV, and were left out.")
    return Export(_files(sheets, form), tuple(warnings))


def _flat_file(lineages: Sequence[Sequence[Datasheet]], revision: int) -> bytes:
    """The machines come with their ancestors, which make the claims that they inherit."""
    chains = {each[at].machine: each[at:] for each in lineages for at in range(len(each))}
    return flat_file([assemble(chains[name], revision) for name in sorted(chains)])


def left_out_text(machines: int, claims: int) -> str:
    counts = {"machine": machines, "claim": claims}
    hidden = " and ".join(f"{n:,} {noun}{'s' * (n > 1)}" for noun, n in counts.items() if n)
    return f"Left out as private: {hidden}. --include-private brings them."


def _without_spent_choices(lineage: Sequence[Datasheet]) -> Datasheet:
    """A file cannot say which of two terms was chosen later. So a claim that has since given way
    to its inputs, or to its roof's other scope, goes out without its choice."""
    own = lineage[0]
    if not any(
        claim.decided(Verdict.preferred) and not claim.term.startswith("sustained.")
        for claim in own.claims
    ):
        return own
    spent = {term for term, fact in assemble(lineage).chosen.items() if fact.machine is None}
    claims = (
        claim._replace(decision=None) if claim.term in spent and _is_live_choice(claim) else claim
        for claim in own.claims
    )
    return own._replace(claims=tuple(claims))


def _is_live_choice(claim: Claim) -> bool:
    return claim.decided(Verdict.preferred) and claim.reading.basis is not Basis.achieved


def _files(sheets: Sequence[Datasheet], form: str) -> dict[str, str]:
    if form == "csv":
        return {"facts.csv": long_csv(sheets)}
    if form == "json":
        data = {"machines": [datasheet_dict(sheet) for sheet in sheets]}
        return {"facts.json": json.dumps(data, indent=2) + "\n"}
    # Loading checks names, but a store can be written by other means, and a name is a path here.
    return {
        f"{checked_machine_name(sheet.machine)}.toml": datasheet_text(sheet) for sheet in sheets
    }
