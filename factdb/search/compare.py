"""One piece of work on several machines: who wins, and what that hangs on."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from factdb.facts.display import Displayed
from factdb.facts.errors import InputError, UnsupportedError
from factdb.facts.json_form import json_fields, json_object, plain
from factdb.facts.terms import find_term
from factdb.machine.assumption import assume
from factdb.machine.machine import Machine, check_like, machines_of
from factdb.ops.stage import chips_of
from factdb.pricing.price import Price, price
from factdb.pricing.throughput import NUMBERS
from factdb.review.break_even import value_reaching
from factdb.search.shared_settings import (
    lender_for,
    link_use,
    open_values,
    priced_with,
    shared_profile,
    software_of,
)
from factdb.search.standing import (
    Standing,
    by_floor,
    lacking,
    may_not_fit,
    standing_of,
    undeclared_capacity,
)
from factdb.workloads.program import Program
from factdb.workloads.single import operand_rooms
from factdb.workloads.workload import Workload

# The options whose defaults follow the machine, and which change what the work is.
_TYPES = "dtype", "weight_dtype", "kv_dtype"
_CACHE = "cache.capacity"


@json_fields(..., "unit")
class Dependence(NamedTuple):
    """An undeclared term that the outcome hangs on.

    For the leader, `flips_at` is the value at which its full cost reaches the floor of `against`,
    with its other undeclared terms at their best. For any other machine it is the value at which
    its own floor passes the lowest full cost, which rules it out. For a capacity, or for
    `link.chips`, it is what the work needs, and for a cache it is the leader's.
    """

    machine: str
    term: str
    flips_at: float | None = None
    against: str | None = None

    @property
    def unit(self) -> str:
        return find_term(self.term).unit


class Outcome(NamedTuple):
    """How a comparison comes out at one value of a setting."""

    value: str
    lowest_floor: str
    winner_at_peak: str | None
    lowest_expected: str | None


@json_fields(..., "taken", "decides")
class Unnamed(NamedTuple):
    """A setting that the work leaves open, on which the rate of `machines` hangs.

    They are priced at the value of the first outcome, which is their fastest.
    """

    setting: str
    machines: tuple[str, ...]
    outcomes: tuple[Outcome, ...]

    @property
    def decides(self) -> bool:
        """Whether another value would change the outcome at peak rates."""
        return len({(each.lowest_floor, each.winner_at_peak) for each in self.outcomes}) > 1

    @property
    def taken(self) -> str:
        return self.outcomes[0].value


@dataclass(frozen=True)
class Comparison(Displayed):
    """`refused` pairs each machine that cannot run the work with the reason."""

    prices: tuple[Price, ...]
    refused: tuple[tuple[str, str], ...]

    @cached_property
    def candidates(self) -> list[Price]:
        """The machines that are not known to be too small: the lowest floor first, and last those
        that lack a capacity or a rate."""
        return sorted((each for each in self.prices if each.fits is not False), key=by_floor)

    @property
    def winner_at_peak(self) -> str | None:
        """The machine that fits and whose full cost is below every other's floor, whatever value
        an unnamed setting takes, if there is one."""
        return None if any(each.decides for each in self.unnamed) else _winner(self.candidates)

    @property
    def ranking_expected(self) -> list[str]:
        """The calibrated machines, the fastest first. Higher peaks do not prove a faster one."""
        return _by_expected(self.candidates)

    @property
    def too_close_to_call(self) -> list[str]:
        """The machine that is expected to be fastest, and those whose ranges overlap its own."""
        expected = {each.machine: each.expected for each in self.candidates}
        ranged = [name for name in self.ranking_expected if expected[name].low_s is not None]
        if not ranged or ranged[0] != self.ranking_expected[0]:
            return []
        high = expected[ranged[0]].high_s or 0
        close = [name for name in ranged if (expected[name].low_s or 0) <= high]
        return close if len(close) > 1 else []

    @property
    def disagrees(self) -> bool:
        """Whether the machine that leads at peak rates is expected to be slower than another."""
        return any(
            each.machine in self.ranking_expected[1:]
            and not (lacking(each) or favoured_ranks(self.candidates))
            for each in self.candidates[:1]
        )

    @cached_property
    def depends_on(self) -> tuple[Dependence, ...]:
        # No value of any term can settle it while an operator is unknown.
        is_past_facts = any(each.unknown_operators for each in self.candidates)
        is_open = not (is_past_facts or _winner(self.candidates))
        return tuple(_dependences(self.candidates)) if is_open else ()

    @cached_property
    def unnamed(self) -> tuple[Unnamed, ...]:
        """The fidelity or accumulator that the work leaves open, with the outcome at each value."""
        return tuple(_unnamed(self.candidates))

    @property
    def differs(self) -> dict[str, dict[str, str]]:
        """Each setting that could not be held equal, with its value on each machine."""
        estimated = [each for each in self.candidates if each.expected_s is not None]
        among = [each.expected for each in estimated]
        settings = {
            name: {p.machine: p.workload[name] for p in self.candidates if name in p.workload}
            for name in _TYPES
        }
        settings["profile"] = {p.machine: software_of(p.expected, among) for p in estimated}
        return {name: values for name, values in settings.items() if len({*values.values()}) > 1}

    def to_dict(self) -> dict[str, Any]:
        prices = [plain(each) | outlay(each) | {"lacks": lacking(each)} for each in self.prices]
        refused = [{"machine": name, "reason": reason} for name, reason in self.refused]
        keys = "winner_at_peak", "depends_on", "ranking_expected", "disagrees", "unnamed", "differs"
        return json_object(self, ..., *keys, "too_close_to_call", prices=prices, refused=refused)


def compare(
    work: Workload | Program,
    machines: Iterable[Machine],
    *,
    profile: str | None = None,
    like: Machine | None = None,
) -> Comparison:
    """Price the work on each machine. `like` covers only those with no fit of their own for it.

    With no `profile`, the machines that share one are priced with it. The prices are in the order
    given, except that those that lack a capacity or a rate come last.
    """
    check_like(like)
    prices, refused = [], []
    for machine in machines_of(machines):
        try:
            lender = lender_for(work, machine, profile, like)
            prices.append(price(work, machine, profile=profile, like=lender))
        except (UnsupportedError, InputError) as error:
            refused.append((machine.machine, str(error)))
    if profile is None:
        prices = _under_one_profile(prices)
    prices.sort(key=lambda each: max(standing_of(each), Standing.TOO_BIG))
    return Comparison(tuple(prices), tuple(refused))


def _under_one_profile(prices: list[Price]) -> list[Price]:
    """A machine that is too small is not ranked, so it has no say in the profile."""
    fitting = [each for each in prices if each.fits is not False]
    shared = dict(zip(map(id, fitting), shared_profile(fitting), strict=True))
    return [
        price(each.of, each.on, profile=shared[id(each)], like=each.like)
        if shared.get(id(each))
        else each
        for each in prices
    ]


def outlay(priced: Price) -> dict[str, dict[str, float | None]]:
    """Dollars, and joules at rated power, over all of the work's chips, at each of the numbers.

    A floor that lacks a rate has neither: it would make the least known machine the cheapest.
    """
    tokens = priced.lowering.tokens
    chips = tokens.chips if tokens else chips_of(priced.lowering.stages)
    times = {number: getattr(priced, f"{number}_s") for number in NUMBERS}
    if priced.undeclared_rates:
        times["floor"] = None

    def at(term: str, scale: float) -> dict[str, float | None]:
        rate = priced.on.fact(term).value
        return {
            n: None if None in (rate, s) else rate * s * chips * scale for n, s in times.items()
        }

    return {"dollars": at("price.hourly", 1 / 3600), "joules": at("power", 1)}


def closest_rival(candidates: Sequence[Price]) -> Price | None:
    """The lowest floor after the leader's. One that lacks a rate counts, as it is still a floor."""
    return min(candidates[1:], key=lambda each: each.floor_s, default=None)


def favoured_ranks(candidates: Sequence[Price]) -> int:
    """The ranks that the leader's links must join, where its lead may rest on presuming so."""
    leader, *others = (link_use(each.timings) for each in candidates)
    return leader.presumed if leader.is_favoured(others) else 0


def short_of_cache(candidates: Sequence[Price]) -> list[Price]:
    """The rivals that would be in the running with the leader's cache, and declare none.

    An undeclared cache counts as no cache, which must not be what beats a machine.
    """
    leader, cache = candidates[0], candidates[0].on.fact(_CACHE).value
    to_beat = leader.full_s or leader.floor_s
    return [
        each
        for each in candidates[1:]
        if cache and each.on.fact(_CACHE).is_gap and each.floor_s > to_beat
        if price(each.of, assume(each.on, {_CACHE: cache})).floor_s <= to_beat
    ]


def _winner(candidates: Sequence[Price]) -> str | None:
    if not candidates or lacking(leader := candidates[0]) or leader.full_s is None:
        return None
    if favoured_ranks(candidates) or short_of_cache(candidates):
        return None
    rival = closest_rival(candidates)
    return leader.machine if rival is None or leader.full_s < rival.floor_s else None


def _by_expected(prices: Sequence[Price]) -> list[str]:
    links = {each.machine: link_use(each.timings) for each in prices}

    def place(each: Price) -> tuple[bool, bool, float]:
        is_favoured = links[each.machine].is_favoured(links.values())
        return is_favoured, may_not_fit(each), each.expected_s or 0

    known = (each for each in prices if each.expected_s is not None)
    return [each.machine for each in sorted(known, key=place)]


def _unnamed(candidates: Sequence[Price]) -> Iterator[Unnamed]:
    opens = [open_values(each.lowering.stages, each.on) for each in candidates]
    for setting in sorted({setting for each in opens for setting in each}):
        values = dict.fromkeys(value for each in opens for value in each.get(setting, ()))
        hanging = [each for each, own in zip(candidates, opens, strict=True) if setting in own]
        outcomes = (_outcome(candidates, hanging, setting, value) for value in values)
        yield Unnamed(setting, tuple(each.machine for each in hanging), tuple(outcomes))


def _outcome(prices: Sequence[Price], hanging: list[Price], setting: str, value: str) -> Outcome:
    tried = [priced_with(each, setting, value) if each in hanging else each for each in prices]
    # A model has no option for its accumulator, and its bare stages have no like expected cost.
    alike = len({type(each.of) for each in (*tried, *prices)}) == 1
    ranking = _by_expected(tried) if alike else []
    tried.sort(key=by_floor)
    return Outcome(value, tried[0].machine, _winner(tried), ranking[0] if ranking else None)


def _bytes_needed(priced: Price, term: str) -> float:
    if priced.memory:
        return float(priced.memory.total_bytes)
    return float(sum(r.needs for r in operand_rooms(priced.of, priced.on) if r.term == term))


def _dependences(candidates: Sequence[Price]) -> Iterator[Dependence]:
    whole = (each for each in candidates if each.full_s is not None and not lacking(each))
    costed = min(whole, key=lambda each: each.full_s or 0, default=None)
    for each in short_of_cache(candidates) if candidates else ():
        leader = candidates[0]
        yield Dependence(each.machine, _CACHE, leader.on.fact(_CACHE).value, leader.machine)
    for each in candidates:
        if costed and each.floor_s > (costed.full_s or 0):
            continue
        for term in undeclared_capacity(each.of, each.on):
            yield Dependence(each.machine, term, _bytes_needed(each, term))
        is_leader = each is candidates[0]
        if is_leader and (ranks := favoured_ranks(candidates)):
            yield Dependence(each.machine, "link.chips", ranks)
        rival = closest_rival(candidates) if is_leader else costed
        for term in each.undeclared:
            if rival is None:
                yield Dependence(each.machine, term)
                continue
            seconds = rival.floor_s if is_leader else rival.full_s or 0
            flip = value_reaching(each, term, seconds, full=is_leader)
            yield Dependence(each.machine, term, flip, rival.machine)
