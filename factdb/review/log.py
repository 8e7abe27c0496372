"""The log: who changed the store, a machine or a term, when and why."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from factdb.facts.errors import InputError
from factdb.facts.grouping import grouped
from factdb.facts.json_form import json_fields
from factdb.facts.terms import find_term
from factdb.machine.assembly import terms_behind
from factdb.review.diff import MachineDiff
from factdb.store.history import machines_written, revisions, tags
from factdb.store.lookup import find_past_or_present, find_source
from factdb.store.machine_history import replay
from factdb.store.rows import CLAIMS, DECISIONS, NAMES
from factdb.store.snapshot import Snapshot


@json_fields()
class LogEntry(NamedTuple):
    """One revision. `diff` is there when the log is of one machine."""

    revision: int
    time: str
    author: str
    action: str
    reason: str
    tags: tuple[str, ...]
    machines: tuple[str, ...]
    diff: MachineDiff | None = None


def log(
    snapshot: Snapshot, name: str | None, term: str | None, author: str | None, source: str | None
) -> Iterator[LogEntry]:
    """The latest first. A machine's log has the revisions that changed what it inherits, too."""
    if term and not name:
        raise InputError("name the machine whose term it is")
    term = term and find_term(term).name
    machine = find_past_or_present(snapshot, name) if name else None
    written, called = machines_written(snapshot), _names_over_time(snapshot)
    labels = grouped((target, tag) for tag, target in sorted(tags(snapshot).items()))
    steps = {step.revision: step for step in replay(snapshot, machine)} if machine else {}
    chosen = list(revisions(snapshot))
    if author is not None:
        chosen = [each for each in chosen if each.author.casefold() == author.strip().casefold()]
    if source is not None:
        citing = _revisions_citing(snapshot, source, machine, term)
        chosen = [each for each in chosen if each.revision in citing]
    for revision in chosen:
        number, touched = revision.revision, written.get(revision.revision, set())
        diff = None
        if machine is not None:
            if number not in steps:
                continue
            _, before, after = steps[number]
            diff = MachineDiff(before, after) if before or after else None
            own = machine in touched and not term
            if not (own or (diff and (diff.touches(term) if term else not diff.is_empty))):
                continue
        names = tuple(sorted(called(each, number) for each in touched))
        yield LogEntry(*revision, tuple(labels.get(number, ())), names, diff)


def _revisions_citing(
    snapshot: Snapshot, title: str, machine: int | None, term: str | None
) -> set[int]:
    """Those that wrote a claim of the source, or a decision on one."""
    digests, family = find_source(snapshot, title), machine and snapshot.ancestry(machine)
    terms = term and terms_behind([term])
    claims = [
        (revision, (row.machine, row.digest))
        for revision, row in snapshot.written(CLAIMS)
        if row.source in digests
        if (not family or row.machine in family) and (not terms or row.term in terms)
    ]
    cited = {claim for _, claim in claims}
    decided = (n for n, row in snapshot.written(DECISIONS) if (row.machine, row.digest) in cited)
    return {*decided, *(revision for revision, _ in claims)}


def _names_over_time(snapshot: Snapshot) -> Callable[[int, int], str]:
    """Gives the name that a machine had at a revision."""
    latest_first = reversed(snapshot.written(NAMES))
    names = grouped((row.machine, (revision, row.name)) for revision, row in latest_first)
    return lambda machine, then: next(name for since, name in names[machine] if since <= then)
