"""The store, as programs use it. Each method imports only what it needs, so reading stays quick."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from datetime import date
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING, Any, Self

from factdb.curation.opening import prepare
from factdb.facts.errors import InputError
from factdb.facts.source import Source
from factdb.facts.vocabulary import Verdict
from factdb.machine.assembly import assemble
from factdb.machine.machine import Machine
from factdb.store.location import Location, locate
from factdb.store.lookup import find_machine
from factdb.store.reader import connect
from factdb.store.snapshot import Snapshot

if TYPE_CHECKING:
    from factdb.calibration.calibrate import Calibrated
    from factdb.calibration.timings import Progress
    from factdb.calibration.validation import Validation
    from factdb.curation.applying import Plan
    from factdb.curation.change import Change
    from factdb.datasheets.exporting import Export
    from factdb.files.reading import File
    from factdb.review.check import Findings
    from factdb.review.diff import Diff
    from factdb.review.find import Found
    from factdb.review.log import LogEntry
    from factdb.review.sources import Sources
    from factdb.review.sql import Rows
    from factdb.store.history import AsOf
    from factdb.store.listing import Listing
    from factdb.verification.verify import Verification
    from factdb.workloads.program import Program
    from factdb.workloads.workload import Workload


def open(
    db: str | os.PathLike[str] | None = None, *, as_of: AsOf = None, author: str | None = None
) -> Store:
    """Open the store at a path or URL, else at FACTDB_DB, else the user's own.

    A missing one is created and filled with the catalogue. With `as_of` (a revision, a tag or a
    date) it stays at that revision and is read-only.
    """
    location = locate(db)
    store = Store(location, None, author, prepare(location))
    return store if as_of is None else store.at(as_of)


def _flat(given: Iterable[object]) -> list[File]:
    """Names or paths that were given one by one, in lists, or both."""
    found: list[File] = []
    for each in given:
        items = each if isinstance(each, Iterable) and not isinstance(each, str | bytes) else [each]
        for item in items:
            if not isinstance(item, str | os.PathLike):
                raise InputError(f"give names or paths, and not a {type(item).__name__}")
            found.append(item)
    return found


def _names(given: Iterable[object]) -> list[str]:
    return [os.fspath(each) for each in _flat(given)]


class Store:
    """A handle on a store. It holds no connection, so it needs no closing and suits threads.

    `notices` has what a user should be told on opening, such as where a new store was made.
    Every write takes `reason` and `dry_run`, and returns a `Change`.
    """

    def __init__(
        self, location: Location, pinned: int | None, author: str | None, notices: tuple[str, ...]
    ) -> None:
        self._location = location
        self._pinned = pinned
        self._author = author
        self.notices = notices

    def __repr__(self) -> str:
        return f"<Store {self._location}>"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        return None

    @contextmanager
    def _snapshot(self, as_of: AsOf = None) -> Iterator[Snapshot]:
        with connect(self._location) as query:
            if as_of is None:
                yield Snapshot(query, self._pinned)
            else:
                from factdb.store.history import snapshot_at

                yield snapshot_at(query, as_of)

    @property
    def revision(self) -> int:
        with self._snapshot() as snapshot:
            return snapshot.revision

    def at(self, as_of: AsOf = None) -> Store:
        """A read-only view of one revision: by default, the present one."""
        with self._snapshot(as_of) as snapshot:
            return Store(self._location, snapshot.revision, self._author, self.notices)

    def machine(
        self, name: str, *, as_of: AsOf = None, assume: Mapping[str, object] | None = None
    ) -> Machine:
        """Assemble a machine by name or alias. `assume` maps terms to values to try."""
        with self._snapshot(as_of) as snapshot:
            machine = assemble(snapshot.lineage(find_machine(snapshot, name)), snapshot.revision)
        if not assume:
            return machine
        from factdb.machine.assumption import assume as with_assumed

        return with_assumed(machine, assume)

    def machines(self) -> list[Machine]:
        """Every machine, assembled at one revision."""
        with self._snapshot() as snapshot:
            snapshot.read_everything()
            lineages = map(snapshot.lineage, snapshot.machines().values())
            return [assemble(lineage, snapshot.revision) for lineage in lineages]

    def listing(self, text: str = "") -> list[Listing]:
        """The machines whose name, vendor or aliases hold `text`."""
        from factdb.store.listing import listing

        with self._snapshot() as snapshot:
            return listing(snapshot, text)

    def find(
        self,
        *conditions: str | Iterable[str],
        show: str | Iterable[str] = (),
        sort: str | None = None,
        descending: bool = False,
        top: int | None = None,
        as_of: AsOf = None,
    ) -> Found:
        """The machines that meet every condition, such as `"dram.bandwidth > 3 TB/s"`, and apart
        from them those that an undeclared term keeps from being decided."""
        from factdb.review.find import find, parse_question

        question = parse_question(_names(conditions), _names([show]), sort, descending, top)
        with self._snapshot(as_of) as snapshot:
            return find(snapshot, question)

    def sql(self, query: str, *, timeout: float | str = 10) -> Rows:
        """One SELECT in SQLite's dialect, over `facts`, `claims`, `sources` and `machines`."""
        from factdb.review.sql import run_sql

        view = self.at()
        return run_sql(query, timeout, view.revision, view.machines)

    def sources(self, text: str = "", *, older_than: str | None = None) -> Sources:
        """What rests on each source whose title, publisher or address holds `text`."""
        from factdb.review.sources import sources

        view = self.at()
        return sources(view.machines(), view.revision, text, older_than, date.today())

    def log(
        self,
        machine: str | None = None,
        term: str | None = None,
        *,
        limit: int | None = None,
        author: str | None = None,
        source: str | None = None,
    ) -> list[LogEntry]:
        """Who changed the store, a machine or one of its terms, when and why. The latest first.

        With `source`, only the revisions that added, retracted or decided on its claims.
        """
        from factdb.review.log import log

        with self._snapshot() as snapshot:
            return list(islice(log(snapshot, machine, term, author, source), limit))

    def diff(
        self,
        before: AsOf,
        after: AsOf = None,
        *,
        machine: str | None = None,
        work: Workload | Program | None = None,
    ) -> Diff:
        """What changed between two revisions; with `work` and `machine`, how its price moved."""
        from factdb.review.diff import diff

        with self._snapshot(before) as old, self._snapshot(after) as new:
            return diff(old, new, machine, work)

    def check(self, *targets: File | Iterable[File], encoding: str | None = None) -> Findings:
        """Find curators' errors: in the store, in named machines, or in files not yet loaded."""
        from factdb.review.check_store import check_store

        with self._snapshot() as snapshot:
            return check_store(snapshot, _flat(targets), encoding)

    def verify(
        self,
        *machines: str | Iterable[str],
        documents: File,
        download: bool = False,
        timeout: float | str = 30,
        progress: Callable[[str, int, int], None] | None = None,
    ) -> Verification:
        """Look for claims' figures in a folder of the documents that they cite. By default, all.

        `download` first saves the cited addresses there, and gives each one `timeout` seconds.
        """
        from factdb.verification.verify import save_documents, verify

        view, warnings = self.at(), []
        chosen = list(map(view.machine, _names(machines))) if machines else view.machines()
        if download:
            warnings = save_documents(chosen, view.machines(), documents, timeout, progress)
        return verify(chosen, view.revision, documents, warnings, progress)

    def export(
        self, *machines: str | Iterable[str], format: str = "toml", include_private: bool = False
    ) -> Export:
        """Datasheets in a stable order, or one `csv`, `json` or `sqlite` file. By default, all."""
        from factdb.datasheets.exporting import export

        names = _names(machines)
        if machines and not names:
            raise InputError("the list of machines is empty; give none to export them all")
        with self._snapshot() as snapshot:
            return export(snapshot, names, format, include_private)

    def validate(
        self,
        *files: File | Iterable[File],
        like: str | None = None,
        progress: Progress | None = None,
        **reading: Any,
    ) -> Validation:
        """Price every row of some timings. `reading` is as for `calibrate`."""
        from factdb.calibration.timings import Timings, validate

        view = self.at()
        timings = Timings(_flat(files), view.machine, **reading)
        return validate(timings, view.revision, view.machine(like) if like else None, progress)

    def calibrate(
        self,
        *files: File | Iterable[File],
        skip: str | Iterable[str] = (),
        private: bool = False,
        public: bool = False,
        progress: Progress | None = None,
        reason: str | None = None,
        dry_run: bool = False,
        **reading: Any,
    ) -> Calibrated:
        """Fit sustained rates and fixed costs to timings, and store them.

        `machine` and `profile` cover rows that name none, `decimal` and `encoding` settle how a
        file is read, and `kind`, `ranks` and `per_node` describe a log that does not show them.
        `model`, `batch`, `tp`, `pp`, `dp`, `ep`, `dtype`, `weight_dtype` and `kv_dtype` describe
        the server behind a serving benchmark's results.
        """
        from factdb.calibration.calibrate import calibrate_store
        from factdb.calibration.timings import Timings

        view, write = self.at(), partial(self._write, reason=reason, dry_run=dry_run)
        skipped = [view.machine(name).machine for name in _names([skip])]
        timings = Timings(_flat(files), view.machine, **reading)
        return calibrate_store(timings, skipped, private, public, progress, view._snapshot, write)

    def _write(self, plan: Plan, reason: str | None, dry_run: bool) -> Change:
        if self._pinned is not None:
            raise InputError(
                f"this view is fixed at revision {self._pinned}, so it cannot be written to"
            )
        from factdb.curation.applying import apply

        return apply(plan, self._location, self._author, reason, dry_run)

    def load(
        self,
        *files: File | Iterable[File],
        encoding: str | None = None,
        public: bool = False,
        reason: str | None = None,
        dry_run: bool = False,
    ) -> Change:
        """Make the store say what these datasheets now say, in one revision."""
        from factdb.curation import plans

        return self._write(plans.load(_flat(files), encoding, public), reason, dry_run)

    def sync(
        self,
        folder: File,
        *,
        encoding: str | None = None,
        public: bool = False,
        reason: str | None = None,
        dry_run: bool = False,
    ) -> Change:
        """Make the store match a folder of datasheets, removals included."""
        from factdb.curation import plans

        return self._write(plans.sync(folder, encoding, public), reason, dry_run)

    def import_file(
        self,
        file: File,
        *,
        source: Source | str | None = None,
        map: Mapping[str, str] | None = None,
        decimal: str | None = None,
        sheet: str | None = None,
        machine: str | None = None,
        encoding: str | None = None,
        public: bool = False,
        reason: str | None = None,
        dry_run: bool = False,
        **keys: object,
    ) -> Change:
        """Import a spec table or a system file. `source` and `keys` cover rows that give none."""
        from factdb.curation import plans
        from factdb.datasheets.imported import ImportOptions, import_defaults

        if "private" in keys:
            keys["source_private"] = keys.pop("private")
        defaults = import_defaults(source, keys)
        options = ImportOptions(defaults, map or {}, decimal, sheet, machine, encoding)
        return self._write(plans.import_file(file, options, public), reason, dry_run)

    def set(
        self,
        machine: str,
        term: str,
        value: object = None,
        *,
        source: Source | str | None = None,
        public: bool = False,
        reason: str | None = None,
        dry_run: bool = False,
        **keys: object,
    ) -> Change:
        """Add a claim and choose it. `keys` are a datasheet's: `at`, `direction`, `unknown`.

        A title that the store knows is that source, but for any `kind`, `url`, `publisher`, `date`
        or `private` among the keys. A `Source` is taken as it is. A private one stays private
        unless `public` is given.
        """
        from factdb.curation import plans

        plan = plans.set_claim(machine, term, source, {"value": value, **keys}, public)
        return self._write(plan, reason, dry_run)

    def prefer(self, id: str, *, reason: str | None = None, dry_run: bool = False) -> Change:
        """Choose a claim over its rivals."""
        from factdb.curation import plans

        plan = plans.decide(id, Verdict.preferred, reason or "chosen with prefer")
        return self._write(plan, reason, dry_run)

    def reject(
        self,
        id: str | None = None,
        *,
        reason: str,
        source: str | None = None,
        dry_run: bool = False,
    ) -> Change:
        """Rule out a claim, or all those of the source with a title. They stay visible."""
        from factdb.curation import plans

        if id is not None and source is None:
            return self._write(plans.decide(id, Verdict.rejected, reason), reason, dry_run)
        if source is not None and id is None:
            return self._write(plans.withdraw(source, reason), reason, dry_run)
        raise InputError("give either a claim's id or --source TITLE")

    def rename(
        self, old: str, new: str, *, reason: str | None = None, dry_run: bool = False
    ) -> Change:
        """Rename a machine. Its claims, decisions and variants follow."""
        from factdb.curation import plans

        return self._write(plans.rename(old, new), reason, dry_run)

    def retire(self, machine: str, *, reason: str | None = None, dry_run: bool = False) -> Change:
        """Take a machine out of the present. Earlier revisions keep it."""
        from factdb.curation import plans

        return self._write(plans.retire(machine), reason, dry_run)

    def tag(
        self, name: str, revision: AsOf = None, *, reason: str | None = None, dry_run: bool = False
    ) -> Change:
        """Name a revision: by default, the latest."""
        from factdb.curation import plans

        return self._write(plans.tag(name, revision), reason, dry_run)

    def revert(self, revision: AsOf, *, reason: str | None = None, dry_run: bool = False) -> Change:
        """Undo one revision, as a new one."""
        from factdb.curation import plans

        return self._write(plans.revert(revision), reason, dry_run)

    def upgrade(self, *, reason: str | None = None, dry_run: bool = False) -> Change:
        """Bring in this package's catalogue, around what users have set, preferred or rejected."""
        from factdb.curation import plans

        return self._write(plans.upgrade(), reason, dry_run)
