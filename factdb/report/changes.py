"""Writes, differences, the log and findings as text."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from factdb.facts.fact import Fact
from factdb.report.document import (
    Note,
    Part,
    ReportTable,
    Section,
    bullets,
    capped,
    counted,
    joined,
)
from factdb.report.facts import origin_text, value_text
from factdb.report.layout import page
from factdb.report.price import seconds_text
from factdb.review.diff import Cause, Diff, FactChange, MachineDiff, PriceMove

if TYPE_CHECKING:
    from factdb.curation.change import Change
    from factdb.pricing.price import Price
    from factdb.review.check import Findings
    from factdb.review.log import LogEntry

# Past this many, machines get a line each; --json always has everything.
_MOST_DETAILED = 20
_MOST_LISTED = 200
# A write of more claims than this counts those that it adds, and lists only what else it did.
_MOST_CLAIMS = 20


def change_text(change: Change) -> str:
    """A dry run is for review, so it lists the claims that a real write would only count."""
    if not change.changed:
        opening = f"Nothing to change: the store stays at revision {change.revision}."
    elif change.dry_run:
        opening = f"Dry run: nothing was written. This would change revision {change.revision}."
    else:
        opening = f"Wrote revision {change.revision}."
    diffs = change.machines if change.changed else ()
    is_brief = change.written and sum(sum(diff.counts) for diff in diffs) > _MOST_CLAIMS
    lost = [f"{fact.machine} {_claim(fact)}: {fact.lost}" for fact in change.lost]
    return page(
        " ".join([opening, *_totals(diffs, len(lost))]),
        bullets("Earlier choices overridden", map(_override, change.overridden)),
        *_machines(diffs, is_brief),
        _unseen(change),
        bullets("Kept, but not chosen", capped(lost, _MOST_CLAIMS if is_brief else _MOST_LISTED)),
        bullets("Columns left out", map(": ".join, change.left_out.items())),
    )


def _totals(diffs: Sequence[MachineDiff], lost: int) -> Iterator[str]:
    """The whole of a write of several claims, in one sentence."""
    added, retracted = (sum(diff.counts[side] for diff in diffs) for side in (0, 1))
    if added + retracted < 2:
        return
    claims = {"added": added, "retracted": retracted}
    machines = Counter(diff.change for diff in diffs if any(diff.counts))
    states = {"added": "new", "removed": "removed"}
    among = [f"{machines[change]:,} {word}" for change, word in states.items() if machines[change]]
    what = joined([f"{counted(count, 'claim')} {verb}" for verb, count in claims.items() if count])
    where = counted(machines.total(), "machine") + f" ({', '.join(among)})" * bool(among)
    unchosen = f"; {lost:,} kept but not chosen" * bool(lost)
    yield f"In all: {what}, on {where}{unchosen}."


def _override(change: FactChange) -> str:
    old, new = change.before, change.after
    if old.id == new.id:
        return f"{old.machine} {_claim(old)} had been rejected, and no longer is."
    now = f"{value_text(new)} ({origin_text(new)})"
    return f"{old.machine} {_claim(old)} had been chosen, and gives way to {now}."


def _unseen(change: Change) -> str:
    """A claim that another origin already makes is written, and changes nothing that shows."""
    diffs = change.machines
    if change.changed and 0 < len(diffs) <= _MOST_LISTED and all(diff.is_empty for diff in diffs):
        names = ", ".join(diff.machine for diff in diffs)
        return f"Only the origins of claims differ, and no fact does: {names}."
    return ""


def _machines(diffs: Sequence[MachineDiff], is_brief: bool = False) -> list[Section]:
    shown = [diff for diff in diffs[:_MOST_LISTED] if not diff.is_empty]
    if len(shown) <= _MOST_DETAILED and len(diffs) <= _MOST_LISTED:
        if not is_brief:
            return [[diff_heading(diff), *_details(diff)] for diff in shown]
        lines: Section = []
        for diff in shown:
            lines += [diff_heading(diff), *_in_brief(diff)]
        return [lines, ["`factdb show MACHINE` lists the facts, and --json every claim."]]
    more = [f"and {len(diffs) - _MOST_LISTED:,} more"] if len(diffs) > _MOST_LISTED else []
    changed = (diff for diff in shown if diff.change == "changed")
    gone = [f"{diff.machine} {_claim(fact)}" for diff in changed for fact in diff.retracted]
    return [
        [*map(diff_heading, shown), *more, "--json lists every claim."],
        bullets("Retracted", capped(gone, _MOST_LISTED)),
    ]


def diff_heading(diff: MachineDiff) -> str:
    added, retracted = diff.counts
    if diff.change != "changed":
        return f"{diff.machine}: {diff.change}, with {counted(added + retracted, 'claim')}"
    counts = {"added": added, "retracted": retracted, "amended": len(diff.amended)}
    parts = [f"{counted(count, 'claim')} {what}" for what, count in counts.items() if count]
    return f"{diff.machine}: {', '.join(parts) or 'changed'}"


def _claim(fact: Fact[Any]) -> str:
    return f"{fact.term} = {value_text(fact)} ({origin_text(fact)}) [{fact.id}]"


def _details(diff: MachineDiff, term: str | None = None) -> list[Note]:
    wanted = (entry for entry in diff_entries(diff) if term in (None, entry[0]))
    return [Note(f"  {label:<11}", text) for _, label, text in wanted]


def _in_brief(diff: MachineDiff) -> list[Note]:
    notes = _details(diff) if diff.change == "changed" else []
    notes = [note for note in notes if note.label.strip() != "added"]
    more = len(notes) - _MOST_CLAIMS
    return [*notes[:_MOST_CLAIMS], Note("  ", f"and {more:,} more")] if more > 0 else notes


def diff_entries(diff: MachineDiff) -> Iterator[tuple[str, str, str]]:
    for key, (old, new) in diff.description.items():
        label = "renamed" if key == "machine" else key
        yield "", label, f"{_word(old)} -> {_word(new)}"
    yield from ((fact.term, "added", _claim(fact)) for fact in diff.added)
    yield from ((fact.term, "retracted", _claim(fact)) for fact in diff.retracted)
    yield from ((each.term, *_amendment(each)) for each in diff.amended)
    if diff.change == "changed":
        yield from ((each.term, "now", _move(each)) for each in diff.facts)


def _word(value: object) -> str:
    return (", ".join(value) if isinstance(value, tuple) else str(value or "")) or "none"


def _amendment(change: FactChange) -> tuple[str, str]:
    old, new = change.before, change.after
    if (old.decision and old.decision[:2]) == (new.decision and new.decision[:2]):
        keys = [key for key, value in new.to_dict().items() if value != old.to_dict()[key]]
        return "amended", f"{_claim(new)}: its {', '.join(keys)}"
    if new.decision:
        return str(new.decision.verdict), f"{_claim(new)}: {new.decision.reason}"
    return "undecided", _claim(new)


def _move(change: FactChange) -> str:
    old, new = value_text(change.before), value_text(change.after)
    if old == new:
        return f"{change.term} stays {new}, by {origin_text(change.after)}"
    return f"{change.term}: {old} -> {new}"


def diff_text(diff: Diff) -> str:
    span = f"revision {diff.before} to revision {diff.after}"
    opening = f"From {span}:" if diff.machines else f"No fact or claim changed from {span}."
    moved = _price_move(diff.price) if diff.price else []
    return page(*moved, opening, *_machines(diff.machines))


def _price_move(move: PriceMove) -> list[Section | Part]:
    known = move.after or move.before
    subject = f"On {known.machine}, the floor of {known.lowering.summary}" if known else ""
    if move.before and move.after:
        opening = f"{subject} {_went(move.before.floor_s, move.after.floor_s)}."
    else:
        opening = f"{subject} exists on one side only, as it is refused {move.refusal}."
    columns = [
        (seconds_text(p.floor_s), seconds_text(p.full_s, p.needs), p.bound or "none")
        if p
        else ("refused",) * 3
        for p in (move.before, move.after)
    ]
    rows = [("", "before", "after"), *zip(("floor", "full", "bound"), *columns, strict=True)]
    causes = (_cause(cause, move.before) for cause in move.causes)
    return [opening, ReportTable(rows, indent="  "), bullets("Facts that moved it", causes)]


def _went(old: float, new: float) -> str:
    if old == new:
        return f"stays at {seconds_text(new)}"
    share = f" ({new / old - 1:+.1%})" if old else ""
    return f"goes from {seconds_text(old)} to {seconds_text(new)}{share}"


def _cause(cause: Cause, before: Price | None) -> str:
    if before is None or cause.floor_s is None:
        return _move(cause.change)
    full = f", and the full cost is {seconds_text(cause.full_s)}" * (cause.full_s != before.full_s)
    floor = _went(before.floor_s, cause.floor_s)
    return f"{_move(cause.change)}. With that alone, the floor {floor}{full}."


def log_text(entries: Sequence[LogEntry], term: str | None) -> str:
    text = page(*(list(_log_entry(entry, term)) for entry in entries))
    return text or "Nothing has been written on that."


def _log_entry(entry: LogEntry, term: str | None) -> Iterator[Part]:
    tagged = f" (tag: {', '.join(entry.tags)})" if entry.tags else ""
    when = f"{entry.time[:19].replace('T', ' ')} UTC"
    yield f"Revision {entry.revision}{tagged}, {when}, {entry.action} by {entry.author}"
    yield Note("  why        ", entry.reason)
    if entry.diff is None:
        many = len(entry.machines) > _MOST_DETAILED
        if names := f"{len(entry.machines):,} in all" if many else ", ".join(entry.machines):
            yield Note("  machines   ", names)
    elif entry.diff.change == "changed" or term:
        yield from _details(entry.diff, term)
    else:
        yield Note("  ", diff_heading(entry.diff))


def check_text(checked: Findings) -> str:
    sections: list[Section] = []
    for each in checked.findings:
        where = f"{each.file}: {each.place}" if each.file else f"{each.machine} {each.term}"
        sections.append([f"{where}: {each.rule}", Note("  ", each.message)])
        if ids := [fact.id for fact in each.facts if fact.id and not fact.inputs]:
            sections[-1].append(Note("  claims: ", ", ".join(ids)))
    found = counted(len(sections), "likely error") if sections else "no errors"
    return page(*sections, f"Checked {counted(checked.machines, 'machine')}, and found {found}.")
