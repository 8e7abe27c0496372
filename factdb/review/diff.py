"""What changed between two revisions: claims, chosen facts, and the price of some work."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from factdb.facts.claim import Claim, Datasheet
from factdb.facts.errors import InputError, NotFoundError, UnsupportedError
from factdb.facts.fact import Fact
from factdb.facts.json_form import json_fields, json_object
from factdb.facts.terms import lookup_term, term_order
from factdb.machine.assembly import assemble, read_claim
from factdb.machine.machine import Machine, missing_fact
from factdb.pricing.price import Price, price
from factdb.store.history import machines_written
from factdb.store.lookup import find_past_or_present
from factdb.store.snapshot import Snapshot
from factdb.workloads.program import Program
from factdb.workloads.workload import Workload

Lineage = tuple[Datasheet, ...]
_DESCRIPTION = ("machine", "name", "vendor", "aliases", "extends", "private", "tradeoffs")


@json_fields()
class FactChange(NamedTuple):
    term: str
    before: Fact[Any]
    after: Fact[Any]


@dataclass(frozen=True)
class MachineDiff:
    """One machine on both sides. A lineage is empty on the side where the machine is absent."""

    before: Lineage
    after: Lineage

    @property
    def machine(self) -> str:
        return (self.after or self.before)[0].machine

    @property
    def change(self) -> str:
        return "changed" if self.before and self.after else "added" if self.after else "removed"

    @property
    def description(self) -> dict[str, tuple[Any, Any]]:
        """The top keys that differ, each with both values."""
        if not (self.before and self.after):
            return {}
        sides = {
            key: (getattr(self.before[0], key), getattr(self.after[0], key)) for key in _DESCRIPTION
        }
        differing = {key: pair for key, pair in sides.items() if pair[0] != pair[1]}
        if "tradeoffs" in differing:
            old, new = (tuple(each.setting for each in side) for side in differing["tradeoffs"])
            differing["tradeoffs"] = old, new
        return differing

    @cached_property
    def _claims(self) -> tuple[dict[str, Claim], dict[str, Claim]]:
        old, new = (
            {claim.digest: claim for sheet in side[:1] for claim in sheet.claims}
            for side in (self.before, self.after)
        )
        return old, new

    @property
    def counts(self) -> tuple[int, int]:
        """How many claims were added and how many retracted, without reading them as facts."""
        old, new = self._claims
        return len(new.keys() - old.keys()), len(old.keys() - new.keys())

    @cached_property
    def added(self) -> tuple[Fact[Any], ...]:
        old, new = self._claims
        return self._read(new[digest] for digest in new if digest not in old)

    @cached_property
    def retracted(self) -> tuple[Fact[Any], ...]:
        old, new = self._claims
        return self._read(old[digest] for digest in old if digest not in new)

    @cached_property
    def amended(self) -> tuple[FactChange, ...]:
        """Claims that stand on both sides, with another decision, locator, note or source."""
        old, new = self._claims
        moved = [
            digest
            for digest in new
            if digest in old and _stated(old[digest]) != _stated(new[digest])
        ]
        sides = (self._read(side[digest] for digest in moved) for side in (old, new))
        return tuple(FactChange(was.term, was, now) for was, now in zip(*sides, strict=True))

    @cached_property
    def now(self) -> Machine | None:
        return assemble(self.after) if self.after else None

    @cached_property
    def facts(self) -> tuple[FactChange, ...]:
        """The terms whose chosen fact differs, inherited and derived ones included."""
        return tuple(fact_changes(assemble(self.before) if self.before else None, self.now))

    def touches(self, term: str) -> bool:
        claimed = any(fact.term == term for fact in (*self.added, *self.retracted))
        return claimed or any(change.term == term for change in (*self.amended, *self.facts))

    @property
    def is_empty(self) -> bool:
        moved = self.change != "changed" or any(self.counts) or self.description
        return not (moved or self.amended or self.facts)

    def _read(self, claims: Iterable[Claim]) -> tuple[Fact[Any], ...]:
        known = ((lookup_term(claim.term), claim) for claim in claims)
        facts = (read_claim(term, claim, self.machine) for term, claim in known if term)
        return tuple(sorted(facts, key=lambda fact: term_order(fact.term)))

    def to_dict(self) -> dict[str, Any]:
        return json_object(
            self,
            "machine",
            "change",
            "added",
            "retracted",
            "amended",
            description={k: {"before": v[0], "after": v[1]} for k, v in self.description.items()},
            facts=self.facts if self.change == "changed" else [],
        )


def _stated(claim: Claim) -> Claim:
    """A claim without its dates, which move when it is merely restated."""
    decision = claim.decision and claim.decision._replace(weight=(0, 0))
    return claim._replace(age=(0, 0), decision=decision)


def fact_changes(before: Machine | None, after: Machine | None) -> Iterator[FactChange]:
    machines = before, after
    for term in sorted({t for each in machines if each for t in each.chosen}, key=term_order):
        sides = [
            (each.fact(term), *each.variants.get(term, {}).values())
            if each
            else (missing_fact(term),)
            for each in machines
        ]
        old, new = ({f.reading.label: f for f in side} for side in sides)
        pairs = [(sides[0][0], sides[1][0])]
        pairs += [
            (old.get(label) or missing_fact(term), new.get(label) or missing_fact(term))
            for label in old | new
        ]
        differing = next((pair for pair in pairs if _gist(pair[0]) != _gist(pair[1])), None)
        if differing:
            yield FactChange(term, *differing)


def _gist(fact: Fact[Any]) -> tuple[Any, ...]:
    return fact.status, fact.value, fact.reading, fact.source and fact.source.title, fact.formula


@json_fields(
    term="change.term",
    before="change.before",
    after="change.after",
    floor_alone_s="floor_s",
    full_alone_s="full_s",
)
class Cause(NamedTuple):
    """A changed fact that the work reads, and the price had it been the only change."""

    change: FactChange
    floor_s: float | None = None
    full_s: float | None = None


@json_fields()
class PriceMove(NamedTuple):
    """A side is `None`, with the reason in `refusal`, where the machine could not run the work."""

    before: Price | None
    after: Price | None
    causes: tuple[Cause, ...]
    refusal: str | None = None


def price_move(work: Workload | Program, before: Machine, after: Machine) -> PriceMove:
    (old, refused_before), (new, refused_after) = _try(work, before), _try(work, after)
    refusal = refused_before or refused_after
    if old is None and new is None:
        raise UnsupportedError(refused_after or "")
    read = {fact.term for each in (old, new) if each for fact in each.facts}
    causes = []
    for change in fact_changes(before, after):
        # A derived or per-cycle fact that only followed its inputs is no cause of its own.
        followed = change.before.printed == change.after.printed and change.after.clocked
        followed = followed and change.before.reading == change.after.reading
        if change.term in read and not followed and not _only_derived(change):
            alone = _with_only(change.term, before, after)
            priced = _try(work, alone)[0] if alone else None
            causes.append(Cause(change, priced.floor_s, priced.full_s) if priced else Cause(change))
    return PriceMove(old, new, tuple(causes), refusal)


def _only_derived(change: FactChange) -> bool:
    sides = change.before, change.after
    return any(fact.inputs for fact in sides) and not any(fact.source for fact in sides)


def _try(work: Workload | Program, machine: Machine) -> tuple[Price | None, str | None]:
    try:
        return price(work, machine), None
    except UnsupportedError as error:
        return None, f"at revision {machine.revision}: {error}"


def _with_only(term: str, before: Machine, after: Machine) -> Machine | None:
    """`before`, with the later claims on one term. There is none if `extends` itself moved."""
    if len(before.lineage) != len(after.lineage):
        return None
    mixed = [
        old._replace(
            claims=(
                *(c for c in old.claims if c.term != term),
                *(c for c in new.claims if c.term == term),
            )
        )
        for old, new in zip(before.lineage, after.lineage, strict=True)
    ]
    return assemble(mixed, before.revision)


@json_fields()
@dataclass(frozen=True)
class Diff:
    """What differs between two revisions; with work given, how its price moved."""

    before: int
    after: int
    machines: tuple[MachineDiff, ...]
    price: PriceMove | None = None


def machine_diffs(
    before: Snapshot, after: Snapshot, machines: Iterable[int]
) -> tuple[MachineDiff, ...]:
    def lineage(side: Snapshot, machine: int) -> Lineage:
        return tuple(side.lineage(machine)) if side.is_live(machine) else ()

    diffs = (MachineDiff(lineage(before, each), lineage(after, each)) for each in machines)
    present = (diff for diff in diffs if diff.before or diff.after)
    return tuple(sorted(present, key=lambda diff: diff.machine))


def diff(
    before: Snapshot, after: Snapshot, name: str | None, work: Workload | Program | None
) -> Diff:
    early, late = sorted((before, after), key=lambda snapshot: snapshot.revision)
    if name is None:
        if work is not None:
            raise InputError("a workload needs a machine: give --on")
        written = machines_written(late, early.revision).values()
        touched = {machine for machines in written for machine in machines}
        heirs = {m for m in late.machines().values() if not touched.isdisjoint(late.ancestry(m))}
        machines = touched | heirs
    else:
        machines = {find_past_or_present(late, name)}
    diffs = machine_diffs(before, after, machines)
    move = None
    if work is not None:
        if not (diffs and diffs[0].before and diffs[0].after):
            raise NotFoundError(f"{name} is not in the store at both revisions")
        old = assemble(diffs[0].before, before.revision)
        move = price_move(work, old, assemble(diffs[0].after, after.revision))
    return Diff(
        before.revision, after.revision, tuple(each for each in diffs if not each.is_empty), move
    )
