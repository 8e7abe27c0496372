"""What a sweep settles before it prices a grid: what each setting lacks, its profile, and the one
number that all rows are ranked by."""

from collections.abc import Sequence
from math import isnan, nan
from typing import NamedTuple, Self

from factdb.facts.grouping import grouped
from factdb.machine.facts_used import rates_among
from factdb.machine.machine import Machine
from factdb.ops.stage import unknown_operators
from factdb.pricing.binding import evaluate
from factdb.pricing.expected import Expected
from factdb.pricing.price import inherited_price, price
from factdb.search.shared_settings import (
    LinkUse,
    is_as_good,
    link_use,
    open_values,
    shared_profile,
)
from factdb.search.standing import Standing, undeclared_capacity
from factdb.workloads.model_workload import ModelWorkload
from factdb.workloads.program import Program
from factdb.workloads.workload import Workload

_PRESUMED = "link.chips is undeclared, so all ranks are taken to share the links."


class Setting(NamedTuple):
    """One combination of the options that shape the work, on one machine.

    `corner` is its largest point, which needs every term that any point does. `rates` are those
    that its figures lack, and `taken` has the values of the settings that the work leaves open.
    """

    work: Workload | Program
    corner: Workload | Program
    machine: Machine
    like: Machine | None
    expected: Expected
    has_full: bool
    rates: tuple[str, ...]
    taken: dict[str, str]
    warnings: tuple[str, ...]
    links: LinkUse
    unpriced: bool = False

    @property
    def profile(self) -> str | None:
        return self.expected.profile if self.has_expected else None

    @property
    def has_expected(self) -> bool:
        return self.expected.seconds is not None

    @property
    def hourly(self) -> float:
        dollars = self.machine.fact("price.hourly").value
        return nan if dollars is None else dollars

    @property
    def lacks(self) -> tuple[str, ...]:
        capacity = undeclared_capacity(self.work, self.machine)
        return *self.rates, *capacity, *["price.hourly"] * self.unpriced

    @property
    def is_comparable(self) -> bool:
        """Whether its figures are set against those of other settings at all."""
        return not (self.rates or self.unpriced)

    @property
    def standing(self) -> Standing:
        """That of its points that are not too big."""
        if self.rates:
            return Standing.LACKS_RATE
        in_doubt = undeclared_capacity(self.work, self.machine)
        return Standing.MAY_NOT_FIT if in_doubt else Standing.RANKED

    def at(self, number: str) -> Self:
        """An expected cost may rest on a measured rate where the peak is undeclared."""
        return self._replace(rates=()) if number == "expected" and self.has_expected else self


def probe(
    work: Workload | Program,
    largest: dict[str, float],
    machine: Machine,
    profile: str | None,
    like: Machine | None,
) -> Setting:
    """`like` is used only where the machine has no fit of its own for the work."""
    if isinstance(work, ModelWorkload):
        largest = largest | {"batch": max(largest.get("batch", 0), work.batch)}
    corner = work.over(**largest) if isinstance(work, Workload) else work
    lender, prices = None, evaluate(corner, machine, profile)
    if like is not None and prices.estimate.lacks_runtime:
        borrowed = evaluate(corner, machine, profile, like)
        if prices.estimate.is_bettered_by(borrowed.estimate):
            lender, prices = like, borrowed
    taken = {name: values[0] for name, values in open_values(prices.timed.stages, machine).items()}
    has_full, rates = not isnan(prices.full_s), rates_among(prices.timed.undeclared)
    expected, links = prices.estimate.described(), link_use(prices.timed.times)
    unknown = unknown_operators(prices.timed.stages)
    warnings = (
        *[f"floors leave out what factdb cannot count: {', '.join(unknown)}."] * bool(unknown),
        *[f"floors leave out the undeclared {', '.join(rates)}."] * bool(rates),
        *[_PRESUMED] * bool(links.presumed),
        *(inherited_price(machine) if isinstance(work, ModelWorkload) else ()),
    )
    return Setting(work, corner, machine, lender, expected, has_full, rates, taken, warnings, links)


def without_favour(settings: Sequence[Setting]) -> list[Setting]:
    """One that is spared the network only for want of `link.chips` is ranked as lacking a rate."""
    rivals = grouped((id(each.work), each.links) for each in settings)
    return [
        each._replace(rates=(*each.rates, "link.chips"))
        if each.links.is_favoured(rivals[id(each.work)])
        else each
        for each in settings
    ]


def best_number(settings: Sequence[Setting]) -> str:
    """The last of floor, full and expected that every comparable setting has."""
    voters = [each for each in settings if each.is_comparable]
    if not voters:
        return "expected" if any(each.has_expected for each in settings) else "floor"
    if all(each.has_expected for each in voters):
        return "expected"
    return "full" if all(each.has_full for each in voters) else "floor"


def with_shared_profile(settings: list[Setting]) -> list[Setting]:
    """The machines that share a profile take it, for each setting that it was fitted to.

    One setting of each machine finds the profile, as a grid may have thousands.
    """
    estimated = [each for each in settings if each.profile and not each.unpriced]
    if len({each.profile for each in estimated}) < 2:
        return settings
    samples = {each.machine.machine: each for each in reversed(estimated)}
    prices = [price(each.corner, each.machine, like=each.like) for each in samples.values()]
    shared = dict(zip(samples, shared_profile(prices), strict=True))
    return [_under(each, shared.get(each.machine.machine)) for each in settings]


def _under(setting: Setting, profile: str | None) -> Setting:
    if profile is None or setting.profile in (None, profile):
        return setting
    other = evaluate(setting.corner, setting.machine, profile, setting.like).estimate.described()
    return setting._replace(expected=other) if is_as_good(other, setting.expected) else setting
