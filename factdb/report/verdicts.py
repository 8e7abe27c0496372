"""The sentences that open a comparison, in text, on a page and over a plot."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby

from factdb.facts.grouping import grouped
from factdb.facts.units import format_quantity, shown_unit
from factdb.pricing.price import Price
from factdb.report.document import joined
from factdb.report.estimates import with_software
from factdb.report.price import uncounted_text
from factdb.review.break_even import full_at_best, value_reaching
from factdb.search.compare import (
    Comparison,
    Dependence,
    Unnamed,
    closest_rival,
    favoured_ranks,
    short_of_cache,
)
from factdb.search.shared_settings import link_use, priced_with
from factdb.search.standing import lacking

_FIXED_COSTS = {
    "overhead.launch": "launch overhead",
    "link.latency": "link latency",
    "network.latency": "network latency",
}
_MOST_NAMED = 4
# No one value settles several gaps, so only a lead of this many times opens as a likely win.
_CLEAR_LEAD = 2
# Floors this close differ by the rounding of datasheets, so neither is called a likely win.
_LEVEL = 0.02


def some_of(names: Sequence[str]) -> str:
    """A list that stays short enough for an opening sentence."""
    more = len(names) - _MOST_NAMED
    return joined([*names[:_MOST_NAMED], f"{more} more"] if more > 1 else names)


def agreeing(names: Sequence[str], one: str, several: str) -> str:
    """Some names, and the verb that goes with them."""
    return f"{some_of(names)} {one if len(names) == 1 else several}"


def lacks_text(lacks: Mapping[str, Sequence[str]]) -> str:
    """Machines that lack the same terms are named together."""
    alike = grouped((joined(terms), machine) for machine, terms in lacks.items())
    return some_of([f"{agreeing(names, 'lacks', 'lack')} {t}" for t, names in alike.items()])


def taken_text(setting: str, machines: Sequence[str], value: str) -> str:
    return f"at {value} on {some_of(machines)}, the fastest, as no --{setting} is given"


def comparison_opening(comparison: Comparison) -> str:
    """The first sentence has the verdict, and all that could change a decision made on it."""
    first = "; ".join([_peak_verdict(comparison), *_set_apart(comparison)])
    return " ".join([f"{first}.", *_expected_verdict(comparison), *_unequal(comparison)])


def _peak_verdict(comparison: Comparison) -> str:
    if not comparison.candidates:
        return "No machine can both run and hold this work"
    leader, *others = comparison.candidates
    work, name = leader.lowering.summary, leader.machine
    if not others:
        return f"Only {name} is left for {work}, as no other can run and hold it"
    none = f"At peak rates there is no winner for {work}"
    if leader.unknown_operators:
        return f"{none}: every floor {uncounted_text(leader)}"
    if leader.undeclared_rates:
        return none
    if deciding := [each for each in comparison.unnamed if each.decides]:
        return f"{none}: {'; '.join(map(_flip, deciding))}"
    if unfair := _unfair_lead(comparison.candidates):
        return f"{none}: {name} {unfair}"
    if comparison.winner_at_peak:
        return f"At peak rates {name} wins for {work}: its full cost is below every other's floor"
    if unless := _unless(comparison):
        return f"At peak rates {name} wins for {work}, unless {unless}"
    if any(map(lacking, comparison.candidates)):
        rest = " of the machines whose rates are declared" * bool(others[-1].undeclared_rates)
        return f"{none}: {name} has the lowest floor{rest}" if _leads(leader, others) else none
    if leader.floor_s == others[0].floor_s:
        return f"{none}: {name} and {others[0].machine} have the same floor"
    if _is_level(leader, others[0]):
        return f"{none}: the floors of {name} and {others[0].machine} are within {_LEVEL:.0%}"
    is_open = comparison.depends_on
    why = "that hangs on undeclared terms" if is_open else "its fixed costs close the gap"
    return f"{none}: {name} has the lowest floor, but {why}"


def _unfair_lead(candidates: Sequence[Price]) -> str:
    """Why the lead may be only the effect of an undeclared term, if it may."""
    if ranks := favoured_ranks(candidates):
        return f"leads, but is not known to link {ranks} chips"
    if short := [each.machine for each in short_of_cache(candidates)]:
        lacks = f"{agreeing(short, 'declares', 'declare')} no cache.capacity"
        return f"leads only by its cache, as {lacks} (--cold leaves caches out)"
    return ""


def _is_level(leader: Price, rival: Price) -> bool:
    return rival.floor_s <= leader.floor_s * (1 + _LEVEL)


def _leads(leader: Price, others: Sequence[Price]) -> bool:
    return all(each.undeclared_rates or leader.floor_s <= each.floor_s for each in others)


def _flip(unnamed: Unnamed) -> str:
    """Who leads at which values; or, where one always does, the values at which it surely wins."""
    runs = [
        f"{machine} at {joined([each.value for each in run])}"
        for machine, run in groupby(unnamed.outcomes, lambda each: each.lowest_floor)
    ]
    hangs = f"it hangs on --{unnamed.setting}"
    if len(runs) > 1:
        return f"{hangs}, as the lead goes to {', and to '.join(runs)}"
    won = [each.value for each in unnamed.outcomes if each.winner_at_peak]
    return f"{hangs}, as {unnamed.outcomes[0].lowest_floor} is sure to win only at {joined(won)}"


def _unless(comparison: Comparison) -> str | None:
    """What the leader's own undeclared fixed costs would have to be to take its win away."""
    leader, rival = comparison.candidates[0], closest_rival(comparison.candidates)
    if rival is None or lacking(leader) or not leader.undeclared or _is_level(leader, rival):
        return None
    # The margin must hold whatever value an unnamed setting takes.
    tried = (
        priced_with(leader, each.setting, outcome.value)
        for each in comparison.unnamed
        if leader.machine in each.machines
        for outcome in each.outcomes
    )
    slowest = max(tried, key=lambda each: each.floor_s, default=leader)
    margin = rival.floor_s - full_at_best(slowest)
    if margin <= 0:
        return None
    first, *rest = leader.undeclared
    if not rest and first in _FIXED_COSTS:
        flip = value_reaching(slowest, first, rival.floor_s, full=True)
        return (
            f"its {_FIXED_COSTS[first]} is over {format_quantity(flip, 's', 3)}" if flip else None
        )
    if rival.floor_s < _CLEAR_LEAD * slowest.floor_s:
        return None
    adds = agreeing([_FIXED_COSTS.get(t, t) for t in leader.undeclared], "adds", "together add")
    return f"its undeclared {adds} over {format_quantity(margin, 's', 3)}"


def _set_apart(comparison: Comparison) -> Iterator[str]:
    if lacks := {each.machine: lacking(each) for each in comparison.candidates if lacking(each)}:
        yield f"{lacks_text(lacks)}, and so cannot be ranked"
    if small := [each.machine for each in comparison.prices if each.fits is False]:
        yield f"it does not fit on {some_of(small)}"


def _expected_verdict(comparison: Comparison) -> Iterator[str]:
    ranking = comparison.ranking_expected
    if len(ranking) < 2:
        return
    unnamed = [each for each in comparison.unnamed if {*each.machines} & {*ranking}]
    taken = "".join(f" at {each.setting} {each.taken}" for each in unnamed)
    turns = "".join(
        f", but {turn.lowest_expected} comes first at {each.setting} {turn.value}"
        for each in unnamed
        for turn in [o for o in each.outcomes if o.lowest_expected not in (None, ranking[0])][:1]
    )
    estimated = [each for each in comparison.candidates if each.machine in ranking]
    if profiles := comparison.differs.get("profile"):
        order = ", ".join(f"{machine} with {profiles[machine]}" for machine in ranking)
        yield f"By expected cost{taken}, under profiles that differ, the order is {order}{turns}."
    else:
        software = with_software(estimated[0].expected)
        yield f"By expected cost{taken} the order is {', '.join(ranking)}, {software}{turns}."
    if close := comparison.too_close_to_call:
        yield f"It is too close to call between {some_of(close)}, whose ranges overlap."
    if bare := [each.machine for each in estimated if each.expected.low_s is None]:
        yield f"That order is not sure, as {agreeing(bare, 'has', 'have')} no range."
    if comparison.disagrees:
        yield f"That disagrees with the peaks, which favour {comparison.candidates[0].machine}."
    if left := [each.machine for each in comparison.candidates if each.machine not in ranking]:
        yield f"There is no expected cost for {some_of(left)}."


def _unequal(comparison: Comparison) -> Iterator[str]:
    for each in comparison.unnamed:
        yield f"It is priced {taken_text(each.setting, each.machines, each.taken)}."
    alike = grouped((_values_text(v), s) for s, v in comparison.differs.items() if s != "profile")
    for shown, settings in alike.items():
        yield f"The {agreeing(settings, 'differs', 'differ')}: {shown}."
    if presumed := [p.machine for p in comparison.candidates if link_use(p.timings).presumed]:
        yield f"With no link.chips, all ranks are taken to share the links of {some_of(presumed)}."


def _values_text(values: Mapping[str, str]) -> str:
    alike = grouped((value, machine) for machine, value in values.items())
    return "; ".join(f"{value} on {some_of(machines)}" for value, machines in alike.items())


def hinges(comparison: Comparison) -> Iterator[str]:
    """What the outcome hangs on. A machine's terms that settle nothing alone share a line."""
    if len(comparison.candidates) < 2:
        return
    yield from (_by_value(each) for each in comparison.unnamed if each.decides)
    for machine, group in groupby(comparison.depends_on, lambda each: each.machine):
        own = list(group)
        yield from (_dependence(each) for each in own if each.flips_at is not None)
        if idle := [each.term for each in own if each.flips_at is None]:
            yield f"{machine} {', '.join(idle)}: no one value alone settles it."


def _by_value(unnamed: Unnamed) -> str:
    outcomes = (
        f"at {each.value}, {each.lowest_floor} {'wins' if each.winner_at_peak else 'leads'}"
        for each in unnamed.outcomes
    )
    return f"{some_of(unnamed.machines)} --{unnamed.setting}: {'; '.join(outcomes)}."


def _dependence(each: Dependence) -> str:
    value = format_quantity(each.flips_at or 0, shown_unit(each.unit, each.term), 3)
    if each.term == "link.chips":
        return f"{each.machine} {each.term}: it is priced as if that were {value} or more."
    if each.term == "cache.capacity":
        return f"{each.machine} {each.term}: with the {value} of {each.against}, it could win."
    if each.against is None:
        return f"{each.machine} {each.term}: the work fits only in {value} or more."
    return f"{each.machine} {each.term}: the outcome against {each.against} flips at {value}."
