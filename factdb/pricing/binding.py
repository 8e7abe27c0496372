"""Pricing in two steps: bind some work to a machine, then evaluate it at any sizes."""

from collections.abc import Callable
from math import nan
from typing import Any, NamedTuple

from factdb.facts.arithmetic import Amount
from factdb.facts.errors import InputError, quoted, unknown_name
from factdb.facts.json_form import json_fields
from factdb.machine.machine import Machine, check_like
from factdb.pricing.expected import Estimate, estimate
from factdb.pricing.floor import Timed, time_stages
from factdb.workloads.program import Program, Work, sizes_of, stages_on
from factdb.workloads.workload import Workload, first_token_of

_LARGEST_COUNT = 10**15


class Evaluated(NamedTuple):
    """Each time is a number or an array, and NaN where it is unknown."""

    timed: Timed
    estimate: Estimate

    @property
    def floor_s(self) -> Amount:
        return self.timed.floor_s

    @property
    def full_s(self) -> Amount:
        return self.timed.full_s

    @property
    def expected_s(self) -> Amount:
        return nan if self.estimate.seconds is None else self.estimate.seconds

    @property
    def times(self) -> tuple[Amount, Amount, Amount]:
        return self.floor_s, self.full_s, self.expected_s


def time_work(work: Work, machine: Machine) -> Timed:
    return time_stages(stages_on(work, machine), machine)


def evaluate(
    work: Work, machine: Machine, profile: str | None = None, like: Machine | None = None
) -> Evaluated:
    """The one calculation behind a price, a loop and a sweep, whatever stands for the sizes."""
    timed = time_work(work, machine)
    return Evaluated(timed, estimate(timed, machine, profile, like))


def lone_prefill(work: Work, priced: Evaluated, machine: Machine) -> Evaluated | None:
    """That of the first token of some priced work, if it has a prompt."""
    first = first_token_of(work)
    if first is None:
        return None
    if first is work:
        return priced
    return evaluate(first, machine, priced.estimate.profile, priced.estimate.like)


def check_arguments(work: object, machine: object, profile: object, like: object) -> None:
    if not isinstance(work, Workload | Program) or not isinstance(machine, Machine):
        raise InputError("give the work (a Program or a workload), then a Machine from a store")
    if not (profile is None or isinstance(profile, str)):
        raise InputError(f"profile is {quoted(profile)}, not the name of one")
    check_like(like)


def flat_function(
    work: Work, machine: Machine, profile: str | None, like: Machine | None
) -> Callable[..., tuple[Any, ...]]:
    """Takes the work's sizes, and gives the three times and whether such sizes can be."""
    from factdb.pricing.formula import flattened

    def calculate(**sizes: Amount) -> tuple[Amount, ...]:
        if isinstance(work, Program):
            return *evaluate(work, machine, profile, like).times, True
        sized = work.over(**sizes)
        return *evaluate(sized, machine, profile, like).times, sized.possible()

    return flattened(calculate, list(sizes_of(work)))


@json_fields()
class Times(NamedTuple):
    """In seconds. What is unknown is `None`, or in an array, NaN."""

    floor_s: Amount
    full_s: Amount
    expected_s: Amount


class Pricer:
    """Some work bound to a machine. Call it with any of the work's `sizes`, as numbers or arrays.

    Binding has read the facts and chosen the fits, so a call is only arithmetic.
    """

    def __init__(
        self, work: Work, machine: Machine, profile: str | None, like: Machine | None
    ) -> None:
        self._work, self._on = work, (machine, profile, like)
        self._sizes = sizes_of(work)
        self._flat = flat_function(work, machine, profile, like)

    @property
    def sizes(self) -> dict[str, Any]:
        """The sizes that a call takes, each with the value that it has if left out."""
        return dict(self._sizes)

    def __call__(self, **sizes: Any) -> Times:
        for name, size in sizes.items():
            if type(size) is not int or not 0 < size <= _LARGEST_COUNT or name not in self._sizes:
                return self._after_checking(sizes)
        floor, full, expected, possible = self._flat(**self._sizes | sizes)
        if not possible:
            return self._after_checking(sizes)
        return _times(floor, full, expected)

    def __reduce__(self) -> tuple[Callable[..., "Pricer"], tuple[Any, ...]]:
        return Pricer, (self._work, *self._on)

    def __repr__(self) -> str:
        return f"<Pricer of {', '.join(self._sizes) or 'no sizes'} on {self._on[0].machine}>"

    def _after_checking(self, sizes: dict[str, Any]) -> Times:
        """For sizes that are text, arrays or mistakes. The workload itself says what is wrong."""
        for name in sizes.keys() - self._sizes.keys():
            cause = unknown_name("size", name, self._sizes) if self._sizes else "it has no sizes"
            raise InputError(f"{cause}. To change anything else, bind the work again.")
        assert isinstance(self._work, Workload)
        given = {name: size for name, size in sizes.items() if size is not None}
        if not any(map(_is_array, given.values())):
            return _times(*self._flat(**sizes_of(self._work.replace(**given)))[:3])
        from factdb.pricing.arrays import checked_arrays, over_shape

        arrays = checked_arrays(self._work, given)
        return Times(*over_shape(evaluate(self._work.over(**arrays), *self._on).times, arrays))


def _is_array(size: object) -> bool:
    return isinstance(size, list | tuple | range) or getattr(size, "ndim", 0) > 0


def _times(floor: float, full: float, expected: float) -> Times:
    # This is `known`, written out: two more calls would slow every evaluation by a tenth.
    return Times(floor, full if full == full else None, expected if expected == expected else None)


def pricer(
    work: Work, machine: Machine, profile: str | None = None, like: Machine | None = None
) -> Pricer:
    """Bind work to a machine, to price it at many sizes: `pricer(work, machine)(batch=32)`.

    `profile` names the software of the expected cost, and `like` a machine to borrow fits from.
    """
    check_arguments(work, machine, profile, like)
    return Pricer(work, machine, profile, like)
