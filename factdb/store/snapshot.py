"""The store as it stood at one revision: by default, the latest.

Old rows never change and every query stops at the revision, so an answer is consistent without
holding a lock. Queries filter by machine first, which keeps them fast in a large store.
"""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypeVar

from factdb.facts.claim import Claim, Datasheet, Decision
from factdb.facts.errors import InputError
from factdb.facts.source import Source
from factdb.facts.vocabulary import Verdict
from factdb.store.rows import (
    CATALOGUE,
    CLAIMS,
    DECISIONS,
    MACHINE_LOGS,
    NAMES,
    SETTINGS,
    SHEETS,
    SOURCE_COLUMNS,
    ClaimRow,
    DecisionRow,
    Log,
    NameRow,
    Row,
    SheetRow,
    claim_from,
    source_from,
    tradeoffs_from,
)

# Runs one portable SQL string, with `?` for each parameter, on either database.
Query = Callable[[str, Sequence[Any]], Sequence[Sequence[Any]]]

T = TypeVar("T")

MOST_ANCESTORS = 100

_SOURCES = f"SELECT digest, {', '.join(SOURCE_COLUMNS)} FROM sources"
_OF_MACHINE = " WHERE digest IN (SELECT source FROM claims WHERE machine = ?)"


def latest_revision(query: Query) -> int:
    return int(query("SELECT coalesce(max(id), 0) FROM revisions", ())[0][0])


class Snapshot:
    def __init__(self, query: Query, revision: int | None = None) -> None:
        self.query = query
        self.revision = latest_revision(query) if revision is None else revision
        self._slots: dict[str, dict[Any, dict[tuple[Any, ...], Any]]] = {}
        self._read_whole: set[str] = set()
        self._sources: dict[str, Source] = {}

    def slots(self, log: Log[Row], owner: int | str) -> dict[tuple[Any, ...], Row]:
        """The state of each slot of one machine (or tag, or setting), retracted ones included."""
        owners = self._slots.setdefault(log.table, {})
        if owner not in owners:
            known = log.table in self._read_whole
            rows = () if known else self._select(log, f"{log.columns[0]} = ? AND", owner)
            owners[owner] = {log.slot(row): row for row in rows}
        return owners[owner]

    def rows(self, log: Log[Row], owner: int | str) -> list[Row]:
        return [row for row in self.slots(log, owner).values() if row.active]

    def all_rows(self, log: Log[Row]) -> list[Row]:
        return [row for owner in self.owners(log) for row in self.rows(log, owner)]

    def owners(self, log: Log[Row]) -> list[Any]:
        """Everything that has rows in `log`. It reads the whole log, once."""
        owners = self._slots.setdefault(log.table, {})
        if log.table not in self._read_whole:
            read: dict[Any, dict[tuple[Any, ...], Row]] = {}
            for row in self._select(log, ""):
                read.setdefault(row[0], {})[log.slot(row)] = row
            owners.update(read | owners)
            self._read_whole.add(log.table)
        return [owner for owner, slots in owners.items() if slots]

    def read_everything(self) -> None:
        """Five queries now, in place of five for each machine."""
        for log in MACHINE_LOGS:
            self.owners(log)
        self.sources()

    def sources(self) -> Mapping[str, Source]:
        """Every source that a claim has ever cited, by its digest."""
        if "sources" not in self._read_whole:
            self._read_sources(_SOURCES, ())
            self._read_whole.add("sources")
        return self._sources

    def written(self, log: Log[Row], machine: int | None = None) -> list[tuple[int, Row]]:
        """Every row up to here with its revision, oldest first: of one machine, or of all."""
        own: list[int] = [] if machine is None else [machine]
        sql = (
            f"SELECT revision, {', '.join(log.columns)} FROM {log.table} "
            f"WHERE {'machine = ? AND' if own else ''} revision <= ?"
        )
        make = log.row._make
        found = [(row[0], make(row[1:])) for row in self.query(sql, (*own, self.revision))]
        found += [
            (self.revision + 1, row) for row in self.unsaved(log) if machine in (None, row[0])
        ]
        return sorted(found, key=lambda pair: pair[0])

    def written_in(self, log: Log[Row], revision: int) -> list[Row]:
        sql = f"SELECT {', '.join(log.columns)} FROM {log.table} WHERE revision = ?"
        return list(map(log.row._make, self.query(sql, (revision,))))

    def unsaved(self, log: Log[Row]) -> list[Row]:
        """The rows that only a draft has."""
        return []

    def _select(self, log: Log[Row], condition: str, *values: Any) -> list[Row]:
        # Ordering by the primary key puts each slot's latest row last, with no sort.
        sql = (
            f"SELECT {', '.join(log.columns)} FROM {log.table} WHERE {condition} revision <= ? "
            f"ORDER BY {', '.join(log.columns[: log.width])}, revision"
        )
        return list(map(log.row._make, self.query(sql, (*values, self.revision))))

    def _read_sources(self, sql: str, values: Sequence[Any]) -> None:
        for digest, *columns in self.query(sql, values):
            if digest not in self._sources:
                self._sources[digest] = source_from(*columns)

    def source(self, row: ClaimRow) -> Source | None:
        if row.source is not None and row.source not in self._sources:
            self._read_sources(_SOURCES + _OF_MACHINE, (row.machine,))
        return None if row.source is None else self._sources[row.source]

    def setting(self, name: str) -> int:
        """Each holds a number, which is 0 until it is set."""
        return next((int(row.value) for row in self.rows(SETTINGS, name)), 0)

    def name(self, machine: int) -> NameRow | None:
        return next(iter(self.rows(NAMES, machine)), None)

    def is_live(self, machine: int) -> bool:
        """A machine exists while it has a name and some origin describes it, unless retired."""
        name = self.name(machine)
        return name is not None and not name.retired and self.is_described(machine)

    def is_described(self, machine: int) -> bool:
        return bool(self.rows(SHEETS, machine))

    def machines(self) -> dict[str, int]:
        """The live machines, in order of name."""
        self.owners(SHEETS)
        names = self.all_rows(NAMES)
        return dict(sorted((row.name, row.machine) for row in names if self.is_live(row.machine)))

    def parent(self, machine: int) -> int | None:
        return _first(sheet.extends for sheet in self._sheets(machine))

    def ancestry(self, machine: int) -> list[int]:
        """The machine, then its parent, and so on."""
        chain = [machine]
        while (parent := self.parent(chain[-1])) is not None:
            if parent in chain:
                names = " -> ".join(self.called(each) for each in (*chain, parent))
                raise InputError(f"extends forms a cycle: {names}")
            if len(chain) > MOST_ANCESTORS:
                raise InputError(f"a chain of extends may be {MOST_ANCESTORS} machines deep")
            chain.append(parent)
        return chain

    def variants(self, machine: int) -> list[int]:
        """The live machines that extend it, directly or through others."""
        extending = {row.machine for row in self.all_rows(SHEETS) if row.extends is not None}
        live = (each for each in sorted(extending - {machine}) if self.is_live(each))
        return [each for each in live if machine in self.ancestry(each)]

    def called(self, machine: int) -> str:
        """A machine's name, or the last that it had."""
        return next(iter(self.slots(NAMES, machine).values())).name

    def header(self, machine: int) -> Datasheet:
        """A machine's description without its claims, merged over its origins."""
        sheets, parent = self._sheets(machine), self.parent(machine)
        return Datasheet(
            self.called(machine),
            _first(sheet.title for sheet in sheets),
            _first(sheet.vendor for sheet in sheets),
            tuple(dict.fromkeys(alias for sheet in sheets for alias in json.loads(sheet.aliases))),
            None if parent is None else self.called(parent),
            any(sheet.private for sheet in sheets),
            tradeoffs=tuple(
                dict.fromkeys(each for sheet in sheets for each in tradeoffs_from(sheet))
            ),
        )

    def datasheet(self, machine: int) -> Datasheet:
        return self.header(machine)._replace(claims=self.claims(machine))

    def lineage(self, machine: int) -> list[Datasheet]:
        return [self.datasheet(each) for each in self.ancestry(machine)]

    def claims(self, machine: int) -> tuple[Claim, ...]:
        """A machine's own claims, oldest first."""
        return merged_claims(self.rows(CLAIMS, machine), self.rows(DECISIONS, machine), self.source)

    def _sheets(self, machine: int) -> list[SheetRow]:
        return sorted(self.rows(SHEETS, machine), key=weight, reverse=True)


class OfTerms(Snapshot):
    """A snapshot with the claims of only some terms, which are far quicker to read than all."""

    def __init__(self, snapshot: Snapshot, terms: Iterable[str]) -> None:
        super().__init__(snapshot.query, snapshot.revision)
        self._terms = sorted(terms)

    def _select(self, log: Log[Row], condition: str, *values: Any) -> list[Row]:
        if log.table == CLAIMS.table:
            condition += f" term IN ({', '.join('?' * len(self._terms))}) AND"
            values = (*values, *self._terms)
        return super()._select(log, condition, *values)


def merged_claims(
    claimed: Iterable[ClaimRow],
    decided: Iterable[DecisionRow],
    source: Callable[[ClaimRow], Source | None],
) -> tuple[Claim, ...]:
    """Standing rows as claims with their decisions. One digest from two origins is one claim."""
    decisions = {
        row.digest: Decision(Verdict(row.verdict), row.reason, weight(row))
        for row in sorted(decided, key=weight)
    }
    rows = {row.digest: row for row in sorted(claimed, key=weight)}
    claims = (claim_from(row, source(row)) for row in rows.values())
    return oldest_first(
        claim._replace(decision=decisions[claim.digest]) if claim.digest in decisions else claim
        for claim in claims
    )


def oldest_first(claims: Iterable[Claim]) -> tuple[Claim, ...]:
    return tuple(sorted(claims, key=lambda claim: (claim.age, claim.digest)))


def weight(row: SheetRow | ClaimRow | DecisionRow) -> tuple[int, int]:
    """The later word counts, but the catalogue's never overrides a user's."""
    return int(row.origin != CATALOGUE), row.since


def _first(values: Iterable[T | None]) -> T | None:
    return next((value for value in values if value is not None), None)
