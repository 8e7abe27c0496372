"""What a write does to privacy: it keeps the marks that it forgot, or lifts them on purpose."""

from collections.abc import Iterator
from dataclasses import replace

from factdb.facts.errors import quoted
from factdb.facts.source import Source, title_key
from factdb.store.draft import Draft
from factdb.store.privacy.marks import (
    Marks,
    has_marks,
    machine_keeping,
    machine_lifting,
    standing_sources,
    title_lifting,
    tradeoff_sources,
)
from factdb.store.rows import (
    CALIBRATE,
    CATALOGUE,
    CLAIMS,
    FILE,
    SETTINGS,
    SHEETS,
    SettingRow,
    tradeoff_details,
    tradeoffs_from,
)
from factdb.store.snapshot import Snapshot


def settle_marks(draft: Draft, public: bool) -> tuple[list[str], list[str]]:
    """Call it once the draft has all its rows. `public` lifts whatever they state unmarked.

    Returns the names of what is public from now on, and of what is private though unmarked.
    """
    if not (has_marks(draft) or any(source.private for source in draft.cited.values())):
        return [], []
    before, stated = Marks(draft.before), list(_stated(draft))
    unmarked = {title_key(source.title) for _, source in stated if not source.private}
    marked = {title_key(source.title) for _, source in stated if source.private}
    forgotten = (unmarked - marked) & before.titles.keys()
    if public:
        _lift_titles(draft, before, forgotten)
    else:
        _keep_marks(draft, forgotten)
        dropped = forgotten & _dropped_titles(draft)
        _lift_titles(draft, before, dropped and dropped - _still_marked(draft, before))
        _keep_machines(draft, before)
    _lift_machines(draft, before, public)
    after = Marks(draft)
    undone = _marked_titles(draft.before, draft.touched()) - _marked_titles(draft, draft.touched())
    told = forgotten | (set() if stated else undone)
    openly = {machine for machine, source in stated if not after.covers(source)}
    news = openly | (after.machines - before.machines) | _unmarked_machines(draft)
    lifted = [quoted(title) for key, title in before.titles.items() if key not in after.titles]
    lifted += map(draft.called, sorted(filter(draft.is_live, before.machines - after.machines)))
    kept = [quoted(title) for key, title in after.titles.items() if key in told]
    kept += (draft.called(m) for m in sorted(news & after.machines) if _looks_public(draft, m))
    return lifted, kept


def _stated(draft: Draft) -> Iterator[tuple[int, Source]]:
    """Each source that the writer gave, with its machine, whether or not it changed anything."""
    for machine, origin, digest in draft.stated:
        if origin != CATALOGUE:
            yield machine, draft.cited[digest]
    for sheet in draft.described:
        if sheet.origin != CATALOGUE:
            yield from ((sheet.machine, source) for source in tradeoff_sources(sheet))


def _marked_titles(snapshot: Snapshot, machines: set[int]) -> set[str]:
    sources = (source for each in machines for _, source in standing_sources(snapshot, each))
    return {title_key(source.title) for source in sources if source.private}


def _marking_machines(marks: Marks) -> set[int]:
    cited = marks.citations
    return {machine for machine in cited if any(each.source.private for each in cited[machine])}


def _still_marked(draft: Draft, before: Marks) -> set[str]:
    return _marked_titles(draft, _marking_machines(before))


def _dropped_titles(draft: Draft) -> set[str]:
    """The titles that a datasheet marked when it was last loaded, and that it still cites."""
    dropped = set()
    for sheet in (each for each in draft.described if each.origin.startswith(FILE)):
        old, new = (
            [s for origin, s in standing_sources(side, sheet.machine) if origin == sheet.origin]
            for side in (draft.before, draft)
        )
        marked = {title_key(source.title) for source in old if source.private}
        dropped |= marked & {title_key(source.title) for source in new}
    return dropped


def _keep_marks(draft: Draft, titles: set[str]) -> None:
    """A datasheet's rows stay as its file has them, so that the two can be compared."""
    for row in draft.unsaved(CLAIMS) if titles else ():
        given = (row.machine, row.origin, row.source) in draft.stated
        source = draft.source(row) if given and row.active else None
        by_command = row.origin != CATALOGUE and not row.origin.startswith(FILE)
        if source and by_command and title_key(source.title) in titles:
            draft.put(CLAIMS, row._replace(source=draft.cite(replace(source, private=True))))


def _keep_machines(draft: Draft, before: Marks) -> None:
    """A command that cites a public source would give away a machine that has no other."""
    claimed = {
        machine
        for machine, origin, _ in draft.stated
        if origin != CATALOGUE and not origin.startswith(FILE)
    }
    if at_risk := claimed & (before.machines - before.marked):
        for machine in sorted(at_risk - Marks(draft).machines):
            draft.put(SETTINGS, SettingRow(machine_keeping(machine), True, str(draft.next)))


def _lift_titles(draft: Draft, before: Marks, titles: set[str]) -> None:
    def lifted(source: Source) -> Source:
        return replace(source, private=False) if title_key(source.title) in titles else source

    for key in sorted(titles):
        draft.put(SETTINGS, SettingRow(title_lifting(key), True, str(draft.next)))
    for machine in sorted(_marking_machines(before)) if titles else ():
        for row in draft.rows(CLAIMS, machine):
            if (source := draft.source(row)) and source.private:
                draft.put(CLAIMS, row._replace(source=draft.cite(lifted(source))))
        for sheet in draft.rows(SHEETS, machine):
            old = tradeoffs_from(sheet)
            new = [replace(each, source=each.source and lifted(each.source)) for each in old]
            if new != old:
                draft.put(SHEETS, sheet._replace(details=tradeoff_details(new)))


def _is_marked(snapshot: Snapshot, machine: int) -> bool:
    return any(sheet.private for sheet in snapshot.rows(SHEETS, machine))


def _unmarked_machines(draft: Draft) -> set[int]:
    """The machines whose last standing mark the draft takes away."""
    changed = {row.machine for row in draft.unsaved(SHEETS)}
    return {m for m in changed if _is_marked(draft.before, m) and not _is_marked(draft, m)}


def _looks_public(draft: Draft, machine: int) -> bool:
    marks = (_is_marked(draft, each) for each in draft.ancestry(machine))
    return draft.is_live(machine) and not any(marks)


def _lift_machines(draft: Draft, before: Marks, public: bool) -> None:
    """Only a file that describes a machine can lift its own mark. Any `public` claim is enough
    for one that is private for want of a public source."""
    given = [sheet for sheet in draft.described if sheet.origin != CATALOGUE]
    lifted = _unmarked_machines(draft) & {sheet.machine for sheet in given}
    if public:
        loaded = {sheet.machine for sheet in given if sheet.origin.startswith(FILE)}
        claimed = {
            machine
            for machine, origin, digest in draft.stated
            if origin != CALIBRATE and not draft.cited[digest].private
        }
        lifted |= (loaded & before.marked) | ((loaded | claimed) & _private_unmarked(draft))
    for machine in sorted(lifted - {sheet.machine for sheet in given if sheet.private}):
        draft.put(SETTINGS, SettingRow(machine_lifting(machine), True, str(draft.next)))
        for sheet in draft.rows(SHEETS, machine):
            if sheet.private:
                draft.put(SHEETS, sheet._replace(private=False))


def _private_unmarked(draft: Draft) -> set[int]:
    marks = Marks(draft)
    return {each for each in marks.machines - marks.marked if _looks_public(draft, each)}
