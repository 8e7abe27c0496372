"""The choice rule: which of a term's claims becomes the fact, and why each other one lost."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from factdb.facts.fact import Fact
from factdb.facts.terms import Term
from factdb.facts.vocabulary import Basis, SourceKind, Status, Verdict

_UNDECIDED = (-1, 0)


class Candidate(NamedTuple):
    """A claim, read as a fact. `depth` counts the `extends` steps to the machine that makes it."""

    fact: Fact[Any]
    depth: int
    age: tuple[int, int]
    stale: str | None = None  # why an inherited claim no longer holds

    @property
    def precedence(self) -> tuple[int, tuple[int, int]]:
        """The part of the rule that curators control: nearness, then the latest choice."""
        decision = self.fact.decision
        chosen = decision is not None and decision.verdict is Verdict.preferred
        return -self.depth, decision.weight if decision and chosen else _UNDECIDED

    @property
    def label(self) -> str | None:
        return self.fact.reading.label


class Choice(NamedTuple):
    winner: Candidate | None
    variants: dict[str | None, Fact[Any]]
    rivals: list[Fact[Any]]


def why_out(term: Term, fact: Fact[Any]) -> str | None:
    """Why a claim can never be chosen, if it cannot."""
    if fact.decision and fact.decided(Verdict.rejected):
        return f"rejected: {fact.decision.reason}"
    if fact.reading.sparse:
        return "a sparse rate is never used for dense work"
    if fact.basis is Basis.achieved and term.nature == "rate" and not term.is_sustained:
        return "an achieved rate is never used as a limit"
    return None


def choose(term: Term, candidates: Sequence[Candidate]) -> Choice:
    outs = [why_out(term, each.fact) or each.stale for each in candidates]
    if outs == [None]:
        (only,) = candidates
        return Choice(only, {only.label: only.fact} if only.label else {}, [])
    live = [each for each, out in zip(candidates, outs, strict=True) if out is None]
    by_label = {
        label: _best(term, [each for each in live if each.label == label])
        for label in dict.fromkeys(each.label for each in live)
    }
    if term.is_roof:
        by_label = _unhidden(by_label)
    winner = _fastest(list(by_label.values())) if by_label else None
    rivals = [
        replace(each.fact, lost=out or _why_lost(term, each, by_label.get(each.label, winner)))
        for each, out in zip(candidates, outs, strict=True)
        if each is not winner
    ]
    labelled = any(by_label)
    variants = {label: each.fact for label, each in by_label.items()} if labelled else {}
    return Choice(winner, variants, rivals)


def _standing(candidate: Candidate) -> tuple[Any, ...]:
    fact = candidate.fact
    trust = -SourceKind(fact.source.kind).rank if fact.source else -len(SourceKind)
    # Of two claims preferred in one revision, the later is the more recent choice.
    order = candidate.age if fact.decided(Verdict.preferred) else (0, 0)
    return (
        -candidate.depth,
        (candidate.precedence[1], order),
        fact.status is not Status.unknown,
        fact.basis is not Basis.achieved,
        trust,
        fact.is_declared,
    )


def _best(term: Term, candidates: Sequence[Candidate]) -> Candidate:
    top = max(map(_standing, candidates))
    equals = sorted((each for each in candidates if _standing(each) == top), key=lambda c: c.age)
    if not all(rankable(term, equals[0].fact, each.fact) for each in equals):
        return equals[-1]
    sign = 1 if term.generous == "high" else -1
    return max(equals, key=lambda each: sign * (each.fact.value or 0))


def rankable(term: Term, one: Fact[Any], other: Fact[Any]) -> bool:
    """Whether one value can be called more generous than the other."""
    both = one.is_declared and other.is_declared
    return both and term.generous is not None and one.unit == other.unit


def _unhidden(by_label: dict[str | None, Candidate]) -> dict[str | None, Candidate]:
    """Accumulators are not rivals of each other, but a claim that names none speaks for all."""
    plain = by_label.get(None)
    if plain is None:
        return by_label
    labelled: dict[str | None, Candidate] = {
        label: each
        for label, each in by_label.items()
        if label and _standing(each)[:2] >= _standing(plain)[:2]
    }
    if any(each.depth < plain.depth or plain.fact.is_gap for each in labelled.values()):
        return labelled
    return {None: plain, **labelled}


def _fastest(candidates: Sequence[Candidate]) -> Candidate:
    return max(candidates, key=lambda c: c.fact.value if isinstance(c.fact.value, float) else 0.0)


def _why_lost(term: Term, loser: Candidate, winner: Candidate | None) -> str:
    if winner is None or winner is loser:
        scope = f"accumulating in {loser.label}" if term.is_roof else f"profile {loser.label}"
        return f"holds for {scope}" if loser.label else "holds where no other claim applies"
    fact = winner.fact
    kinds = [each.source.kind if each.source else "no" for each in (fact, loser.fact)]
    reasons = (
        f"{fact.machine}'s own claim comes before an inherited one",
        "a value is assumed" if fact.assumed else f"{fact.id} was chosen over it",
        "a stated claim beats an unknown one",
        "a limit beats an achieved figure",
        f"a {kinds[0]} source beats {'a ' if loser.fact.source else ''}{kinds[1]} source",
        "a declared claim beats an unsupported one from an equal source",
    )
    for ours, theirs, reason in zip(_standing(loser), _standing(winner), reasons, strict=True):
        if ours != theirs:
            return reason
    if fact.is_declared and fact.value == loser.fact.value:
        return "says the same"
    if rankable(term, fact, loser.fact):
        return "among equal sources the most generous value wins"
    return "the values cannot be ranked, so the newest wins"
