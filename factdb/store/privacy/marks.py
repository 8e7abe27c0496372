"""Which sources and machines are private, from every mark and every lifting of one in history.

A mark is a row that says `private`, and it outlasts that row. Only a lifting ends it. That is a
setting which holds the number of its revision, so it can be reverted, and a later mark beats it.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from factdb.facts.claim import lookup_key, short_hash
from factdb.facts.source import Source, title_key
from factdb.pricing.fit_records import read_record
from factdb.store.rows import (
    CATALOGUE,
    CLAIMS,
    FILE,
    IMPORT,
    NAMES,
    SETTINGS,
    SHEETS,
    SheetRow,
    tradeoffs_from,
)
from factdb.store.snapshot import Snapshot

_MARKS = (
    ("SELECT 1 FROM sources WHERE private LIMIT 1", ()),
    ("SELECT 1 FROM sheets WHERE private OR details LIKE ? LIMIT 1", ('%"private": true%',)),
)
_CITED = (
    "SELECT machine, origin, source, min(revision), max(revision) FROM claims "
    "WHERE active AND source IS NOT NULL AND revision <= ? GROUP BY machine, origin, source"
)


class Citation(NamedTuple):
    """A source that one origin has cited for a machine, and the revisions that wrote that."""

    origin: str
    source: Source
    first: int
    last: int


def title_lifting(key: str) -> str:
    """The name of the setting that lifts the marks on a title."""
    # A title may be longer than an index allows.
    return f"public source {short_hash(key, 24)}"


def machine_lifting(machine: int) -> str:
    return f"public machine {machine}"


def machine_keeping(machine: int) -> str:
    """The name of the setting that keeps a machine private though it has a public source."""
    return f"private machine {machine}"


def peaks_of(source: Source) -> dict[str, object]:
    """The facts that a fit's source says it was measured against, by term."""
    record = read_record(source)
    return {**record.peaks, **record.achieved}


def tradeoff_sources(sheet: SheetRow) -> list[Source]:
    return [each.source for each in tradeoffs_from(sheet) if each.source]


def standing_sources(snapshot: Snapshot, machine: int) -> Iterator[tuple[str, Source]]:
    """What a machine's claims and trade-offs cite at the snapshot, each with its origin."""
    for row in snapshot.rows(CLAIMS, machine):
        if source := snapshot.source(row):
            yield row.origin, source
    for sheet in snapshot.rows(SHEETS, machine):
        yield from ((sheet.origin, source) for source in tradeoff_sources(sheet))


def has_marks(snapshot: Snapshot) -> bool:
    """A quick test, which spares a store with nothing private all the rest."""
    return any(snapshot.query(sql, values) for sql, values in _MARKS)


class Marks:
    """What is private, by all that was written up to a snapshot or in a draft.

    `titles` has each private title by its `title_key`. `marked` are the machines with a mark of
    their own in force, `machines` all the private ones, and `once_private` those and the lifted.
    """

    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        snapshot.owners(SETTINGS)
        self.sheets: dict[int, list[tuple[int, SheetRow]]] = {}
        for revision, row in snapshot.written(SHEETS):
            if row.active:
                self.sheets.setdefault(row.machine, []).append((revision, row))
        self.citations = self._read_citations()
        cited = [each for of_machine in self.citations.values() for each in of_machine]
        self.titles = {
            title_key(each.source.title): each.source.title
            for each in cited
            if each.source.private and each.last >= self.title_lifted(each.source.title)
        }
        last_marks = {
            machine: revision
            for machine, sheets in self.sheets.items()
            for revision, row in sheets
            if row.private
        }
        self.marked = {each for each, last in last_marks.items() if last >= self._lifted(each)}
        private = self.marked | set(filter(self._is_known_only_privately, self.citations))
        self.machines = self._with_variants(private | self._namesakes(private))
        born_private = filter(self._first_marks, self.citations)
        self.once_private = self.machines | self._with_variants({*last_marks, *born_private})
        self._private_origins = {each.origin for each in cited if self.covers(each.source)}

    def covers(self, source: Source) -> bool:
        return title_key(source.title) in self.titles

    def title_lifted(self, title: str) -> int:
        """The revision that last made it public, or 0."""
        return self._snapshot.setting(title_lifting(title_key(title)))

    def _lifted(self, machine: int) -> int:
        return self._snapshot.setting(machine_lifting(machine))

    def _read_citations(self) -> dict[int, list[Citation]]:
        snapshot, sources = self._snapshot, self._snapshot.sources()
        unsaved = {(r.machine, r.origin, r.source) for r in snapshot.unsaved(CLAIMS) if r.active}
        rows = [
            *snapshot.query(_CITED, (snapshot.revision,)),
            *((*each, snapshot.revision + 1, snapshot.revision + 1) for each in unsaved if each[2]),
        ]
        found: dict[int, list[Citation]] = {}
        for machine, origin, digest, first, last in rows:
            found.setdefault(machine, []).append(Citation(origin, sources[digest], first, last))
        for machine, sheets in self.sheets.items():
            for revision, row in sheets:
                for source in tradeoff_sources(row):
                    citation = Citation(row.origin, source, revision, revision)
                    found.setdefault(machine, []).append(citation)
        return found

    def _is_bundled(self, machine: int) -> bool:
        return any(row.origin == CATALOGUE for _, row in self.sheets.get(machine, ()))

    def _first_marks(self, machine: int) -> list[Source]:
        """The sources that a machine came into the store with, if all of them were marked."""
        first = next((revision for revision, _ in self.sheets.get(machine, ())), 0)
        sources = [each.source for each in self.citations[machine] if each.first == first]
        return sources if all(source.private for source in sources) else []

    def _is_known_only_privately(self, machine: int) -> bool:
        """A fit tells of nothing but the peaks under it. A machine that came in privately, or was
        kept so, is not given away by a later `set` or `import`, which may not know of that."""
        ever = [(each.origin, each.source) for each in self.citations[machine]]
        if self._is_bundled(machine) or not any(self.covers(source) for _, source in ever):
            return False
        if all(self.covers(source) for _, source in ever):
            return True
        first = self._first_marks(machine)
        born_private = first and all(map(self.covers, first)) and not self._lifted(machine)
        kept = self._snapshot.setting(machine_keeping(machine)) > self._lifted(machine)
        guarded = born_private or kept
        return not any(
            origin.startswith(FILE) or not guarded
            for origin, source in list(standing_sources(self._snapshot, machine)) or ever
            if not self.covers(source) and not peaks_of(source)
        )

    def _namesakes(self, private: set[int]) -> set[int]:
        """An old file that is loaded after a `rename` makes a new machine with the private name."""
        names = {row.lookup for _, row in self._snapshot.written(NAMES) if row.machine in private}
        return {
            machine
            for machine in (self.sheets if names else ())
            if lookup_key(self._snapshot.called(machine)) in names
            if not (self._is_bundled(machine) or self._lifted(machine))
        }

    def _with_variants(self, machines: set[int]) -> set[int]:
        """A machine that has been removed keeps the parent that it had last."""
        children: dict[int | None, list[int]] = {}
        for machine, sheets in self.sheets.items():
            described = self._snapshot.is_described(machine)
            parent = self._snapshot.parent(machine) if described else sheets[-1][1].extends
            children.setdefault(parent, []).append(machine)
        found, waiting = set(machines), list(machines)
        while waiting:
            new = set(children.get(waiting.pop(), ())) - found
            found |= new
            waiting += new
        return found

    def describes_privately(self, revision: int, sheet: SheetRow) -> bool:
        """Whether a file's name, vendor and aliases came with private figures alone."""
        if sheet.origin == CATALOGUE or sheet.origin not in self._private_origins:
            return False
        cited = [c for c in self.citations.get(sheet.machine, ()) if c.origin == sheet.origin]
        if not sheet.origin.startswith(IMPORT):
            return bool(cited) and self._covers_all(cited)
        return self._covers_all([each for each in cited if each.first == revision] or cited)

    def _covers_all(self, cited: Sequence[Citation]) -> bool:
        return all(self.covers(each.source) for each in cited)
