"""The settings that nobody named, and that a fair comparison must hold equal or own up to."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from factdb.facts.arithmetic import some
from factdb.facts.vocabulary import Fidelity
from factdb.machine.machine import Machine
from factdb.machine.roofs import roofs_for
from factdb.ops.evidence import Evidence
from factdb.ops.runtime import is_runtime
from factdb.ops.stage import Stage
from factdb.pricing.binding import time_work
from factdb.pricing.expected import Expected, estimate
from factdb.pricing.floor import StageTimes
from factdb.pricing.price import Price, price
from factdb.pricing.stored_fits import calibration_of
from factdb.workloads.program import Program, Work

# `Exact` takes the passes of HiFi4, so it has no outcome of its own.
_FIDELITIES = Fidelity.LoFi, Fidelity.HiFi2, Fidelity.HiFi3, Fidelity.HiFi4


def open_values(stages: Iterable[Stage], machine: Machine) -> dict[str, tuple[str, ...]]:
    """For `fidelity` and `accumulate`, where the work names none and the machine's rate hangs on
    it, the values that it could take. The first is the fastest, which the pricer takes."""
    found: dict[str, tuple[str, ...]] = {}
    for entry in (entry for stage in stages for entry in stage.compute if some(entry.ops)):
        for fact in roofs_for(entry, machine).used.facts:
            if entry.fidelity is None and fact.reading.fidelity:
                found["fidelity"] = tuple(map(str, _FIDELITIES))
            if entry.accumulate is None and fact.reading.accumulate:
                others = filter(None, machine.variants.get(fact.term, ()))
                values = tuple(dict.fromkeys(map(str, (fact.reading.accumulate, *others))))
                if len(values) > 1:
                    found["accumulate"] = values
    return found


class LinkUse(NamedTuple):
    """The most ranks that some work is `presumed` to have on one machine's links, for want of
    `link.chips`, and whether any of its traffic `crosses` the network."""

    presumed: int
    crosses: bool

    def is_favoured(self, others: Iterable["LinkUse"]) -> bool:
        """Whether the gap spares it a network that a rival must cross. Any link joins two chips."""
        return self.presumed > 2 and not self.crosses and any(each.crosses for each in others)


def link_use(timings: Sequence[StageTimes]) -> LinkUse:
    read = [(each.stage, fact) for each in timings for used in each.used for fact in used.facts]
    stages = (stage for stage, fact in read if fact.term == "link.chips" and fact.is_gap)
    ranks = (stage.collective.ranks or stage.ways for stage in stages if stage.collective)
    crosses = any(fact.term == "network.bandwidth" for _, fact in read)
    return LinkUse(max(ranks, default=0), crosses)


def priced_with(priced: Price, setting: str, value: str) -> Price:
    """The same work, with the setting filled in wherever it was left open."""
    work = priced.of
    if not isinstance(work, Program) and hasattr(work, setting):
        work = work.replace(**{setting: value})
    else:
        work = Program(_filled(stage, setting, value) for stage in priced.lowering.stages)
    return price(work, priced.on, profile=priced._estimate.profile, like=priced.like)


def _filled(stage: Stage, setting: str, value: str) -> Stage:
    def filled(records: Iterable[Any]) -> list[Any]:
        return [
            r._replace(**{setting: value}) if getattr(r, setting, "") is None else r
            for r in records
        ]

    nodes = [node._replace(operation=filled([node.operation])[0]) for node in stage.nodes]
    compute, operations = filled(stage.compute), filled(stage.operations)
    return stage._replace(compute=compute, operations=operations, nodes=nodes)


def lender_for(
    work: Work, machine: Machine, profile: str | None, like: Machine | None
) -> Machine | None:
    """`like`, but only where the machine has no fit of its own for the work: where it has no
    expected cost, or only its kernels' while the lender has that of a whole runtime."""
    if like is None:
        return None
    timed = time_work(work, machine)
    own = estimate(timed, machine, profile, None)
    if own.seconds is None:
        return like
    if own.lacks_runtime and not estimate(timed, machine, profile, like).lacks_runtime:
        return like
    return None


def is_as_good(other: Expected, usual: Expected) -> bool:
    """Whether another profile's estimate rests on that profile's own fit, of the usual kind."""
    if not (other.fits and usual.fits):
        return False
    main = other.fits[0]
    return main.profile == other.profile and is_runtime(main) == is_runtime(usual.fits[0])


def shared_profile(prices: Sequence[Price]) -> list[str | None]:
    """For each price, the profile that the most machines share, or `None` where it has no part in
    that. Of several, it is the one fitted to this very work, then to its sizes, and then the one
    that the most would take alone."""
    offers = [_offers(each) for each in prices]
    sharers = Counter(key for offer in offers for key in offer)

    def merit(key: tuple[str, bool]) -> tuple[int, ...]:
        under = [(p, offer[key]) for p, offer in zip(prices, offers, strict=True) if key in offer]
        fitted = sum(other.fits[0].name == getattr(p.of, "workload", None) for p, other in under)
        in_range = sum(not other.warnings for _, other in under)
        measured = sum(Evidence(str(other.evidence)).is_same for _, other in under)
        usual = sum(p._estimate.profile == key[0] for p, _ in under)
        return sharers[key], measured, fitted, in_range, usual

    best = max(sorted(key for key in sharers if sharers[key] > 1), key=merit, default=None)
    return [best[0] if best and best in offer else None for offer in offers]


def _offers(priced: Price) -> dict[tuple[str, bool], Expected]:
    """By profile, and by whether a whole runtime was fitted: its kernels alone are not the same."""
    profiles = calibration_of(priced.like or priced.on).profiles
    tried = {p: estimate(priced._timed, priced.on, p, priced.like).described() for p in profiles}
    return {
        (profile, is_runtime(each.fits[0])): each
        for profile, each in tried.items()
        if is_as_good(each, priced._described)
    }


def software_of(expected: Expected, among: Iterable[Expected]) -> str:
    """A profile's name. Beside a whole runtime's fit, kernels alone leave out the host's time."""
    whole = any(map(is_runtime, expected.fits))
    partial = not whole and any(is_runtime(fit) for each in among for fit in each.fits)
    return f"{expected.profile or 'sustained rates'}{' (kernels only)' if partial else ''}"
