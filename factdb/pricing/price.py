"""The price of a whole program."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, fields
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

from factdb.facts.arithmetic import known
from factdb.facts.display import Displayed
from factdb.facts.errors import FactdbError
from factdb.facts.fact import Fact, fingerprint
from factdb.facts.json_form import json_object
from factdb.facts.terms import find_term, term_order
from factdb.facts.version import VERSION
from factdb.facts.vocabulary import SourceKind, Status
from factdb.machine.assembly import UNDER_ROOFS
from factdb.machine.choice import why_out
from factdb.machine.facts_used import rates_among, undeclared_in
from factdb.machine.machine import Machine
from factdb.machine.resources import Bound, Bounds
from factdb.ops.stage import unknown_operators
from factdb.pricing.binding import check_arguments, flat_function, time_work
from factdb.pricing.expected import Estimate, Expected, estimate
from factdb.pricing.first_token import NO_FIT, FirstToken, expected_first_token, served
from factdb.pricing.floor import StagePrice, StageTimes, Timed, operator_needs
from factdb.pricing.throughput import Throughput, throughput
from factdb.workloads.program import Program, Work, lower, sizes_of
from factdb.workloads.workload import Lowering, Workload, option_values

if TYPE_CHECKING:
    from factdb.models.memory import Memory
    from factdb.models.model import ModelSize

_IN_ORDER = "Stages run in order, one after another."
# Binding takes as long as about this many prices, and makes each later one many times faster.
_BIND_AFTER = 8
_KEYS = (
    *("machine", "revision", "factdb_version", "workload", "floor_s", "full_s", "expected_s"),
    *("expected", "overlap_floor_s", "bound", "bounds", "undeclared", "undeclared_rates", "fits"),
    *("assumed", "assumes", "warnings", "work", "fingerprint", "unknown_operators"),
)


class Totals(NamedTuple):
    """Totals over all chips, before passes and before the cache credit."""

    ops: float
    dram_bytes: float


@dataclass(frozen=True, repr=False)
class Price(Displayed):
    """What some work costs on a machine, in seconds.

    No run beats `floor_s`, under `assumes`. `full_s` adds every fixed cost, and is `None` while
    there are `undeclared` terms or `unknown_operators`. `expected_s` is `None` on a machine that
    is not calibrated.
    """

    floor_s: float
    full_s: float | None
    of: Work
    on: Machine
    profile: str | None = None
    like: Machine | None = None

    # All else is worked out when first asked for, so that a search over many prices stays quick.
    @cached_property
    def lowering(self) -> Lowering:
        return lower(self.of, self.on)

    @cached_property
    def _timed(self) -> Timed:
        return time_work(self.of, self.on)

    @cached_property
    def _estimate(self) -> Estimate:
        return estimate(self._timed, self.on, self.profile, self.like)

    @property
    def timings(self) -> Sequence[StageTimes]:
        return self._timed.times

    @cached_property
    def expected(self) -> Expected:
        """The expected cost with its profile, range and evidence, or why there is none."""
        described = self._estimate.described()
        low, high = known(self._wait.low_s), known(self._wait.high_s)
        return described._replace(first_token_low_s=low, first_token_high_s=high)

    @cached_property
    def expected_s(self) -> float | None:
        seconds: float | None = self._estimate.seconds
        return seconds

    @property
    def model(self) -> "ModelSize | None":
        """The model's size, for a model workload."""
        return self.lowering.model

    @property
    def memory(self) -> "Memory | None":
        """What the busiest chip holds, for a model workload."""
        memory = self.lowering.memory
        if memory is None or memory.room is None:
            return memory
        from factdb.models.room import under_profile

        return memory._replace(room=under_profile(memory.room, self.profile))

    @property
    def fits(self) -> bool | None:
        """Whether a model fits. Other work is only ever known not to: a matmul that overflows."""
        if self.memory:
            fits: bool | None = self.memory.fits
            return fits
        return False if self.lowering.overflows else None

    @cached_property
    def _first_token(self) -> "Price | None":
        work = self.lowering.tokens and self.lowering.tokens.first_token
        return (
            price(work, self.on, profile=self._estimate.profile, like=self.like) if work else None
        )

    @cached_property
    def _wait(self) -> FirstToken:
        alone = self._first_token
        return expected_first_token(self._estimate, alone._estimate) if alone else FirstToken()

    @cached_property
    def throughput(self) -> Throughput | None:
        """Tokens a second, and the length of a training run, for a model workload."""
        tokens = self.lowering.tokens
        if tokens is None:
            return None
        times, first = (self.floor_s, self.full_s, self.expected_s), None
        if alone := self._first_token:
            first = alone.floor_s, alone.full_s, known(self._wait.seconds)
        return throughput(tokens, times, first, self._timed, self.on)

    @property
    def machine(self) -> str:
        return self.on.machine

    @property
    def revision(self) -> int | None:
        return self.on.revision

    @property
    def workload(self) -> dict[str, Any]:
        """The workload's options, with defaults filled in."""
        return dict(self.lowering.options)

    @property
    def program(self) -> Program:
        """The stages that were priced, to edit and price again."""
        return Program(self.lowering.stages)

    @cached_property
    def stages(self) -> tuple[StagePrice, ...]:
        return tuple(each.priced() for each in self.timings)

    @cached_property
    def bounds(self) -> Bounds:
        """Each resource's total, in the group of chips where that resource is busiest."""
        return Bounds(self._timed.busy_totals())

    @property
    def bound(self) -> Bound | None:
        return self.bounds.bound

    @property
    def overlap_floor_s(self) -> float:
        """The floor that holds even if stages overlap perfectly."""
        return max(self.bounds)

    @property
    def undeclared(self) -> tuple[str, ...]:
        return undeclared_in(self._timed.used)

    @property
    def unknown_operators(self) -> tuple[str, ...]:
        """Those of a graph that factdb cannot count. They add nothing to the floor."""
        return unknown_operators(self._timed.stages)

    @property
    def needs(self) -> tuple[str, ...]:
        """All that the full cost lacks, in words."""
        return *self.undeclared, *operator_needs(self.unknown_operators)

    @property
    def undeclared_rates(self) -> tuple[str, ...]:
        """While there are any, the floor is true but may be far too low, and `bound` is only the
        largest of the times that are known."""
        return rates_among(self.undeclared)

    def lacks(self, part: str) -> tuple[str, ...]:
        """The undeclared terms of one resource, or of `collective` or `overhead`."""
        return undeclared_in(self._timed.used, part)

    @cached_property
    def facts(self) -> tuple[Fact[Any], ...]:
        """Every fact that was read, declared or not, with the inputs of the derived ones."""
        read = [fact for each in self._timed.used for fact in each.facts]
        read += map(self.on.fact, self.lowering.terms)
        return tuple(sorted(dict.fromkeys(_with_inputs(read)), key=lambda f: term_order(f.term)))

    @cached_property
    def evidence(self) -> tuple[Fact[Any], ...]:
        """The `facts`, then what the expected costs read besides, their fits included."""
        read: list[Fact[Any]] = []
        for each in filter(None, (self, self._first_token)):
            estimator = each._estimate.estimator
            read += each.facts
            read += (fact for used in (estimator.used if estimator else ()) for fact in used.facts)
            read += (fact for fit in each.expected.fits for fact in fit.facts)
            read += each._estimate.sustained.facts if each._estimate.sustained else ()
        read += self._wait.fit.facts if self._wait.fit else ()
        return tuple(dict.fromkeys((*self.facts, *_with_inputs(read))))

    @property
    def fingerprint(self) -> str:
        """Of the facts and fits that were used. Unlike a revision, it is the same in any store."""
        return fingerprint(self.evidence)

    @property
    def assumes(self) -> tuple[str, ...]:
        tried = (
            f"{fact.term} is assumed to be {fact.text()}; that is not a stored fact."
            for fact in self.on.assumed
        )
        guessed = (
            f"{fact.term} ({fact.text()}) rests on an assumption: "
            f"{fact.source.title.removeprefix('Assumption: ')}."
            for fact in self.facts
            if fact.source and fact.source.kind is SourceKind.assumption and not fact.assumed
        )
        read = (text for each in self._timed.used for text in each.assumes)
        return tuple(
            dict.fromkeys(
                (_IN_ORDER, *tried, *self.lowering.assumes, *read, *guessed, *self.expected.assumes)
            )
        )

    @property
    def warnings(self) -> tuple[str, ...]:
        return self._warnings()

    def _warnings(self, *also_used: str) -> tuple[str, ...]:
        """`also_used` are terms that an answer built on this price reads."""
        used = {*also_used, *(fact.term for fact in self.facts)}
        tried = [fact.term for fact in self.on.assumed]
        # A chip-wide roof is not inherited past a change of what it is the product of.
        stale = (
            fact for fact in self.on.rivals if fact.term in self.undeclared and fact.is_declared
        )
        dropped = [
            f"{fact.term} is {fact.lost}; assume that roof too."
            for fact in (stale if {*tried} & {*UNDER_ROOFS} else ())
            if self.on.fact(fact.term).status is Status.missing
            and not why_out(find_term(fact.term), fact)
        ]
        idle = (
            f"Nothing in this price on {self.machine} uses the assumed {t}."
            for t in tried
            if t not in used
        )
        unused = dict.fromkeys(dropped) or idle
        own = *uncounted(self.unknown_operators), *self.lowering.warnings, *self._too_hopeful()
        own += inherited_price(self.on) if "price.hourly" in used else ()
        no_wait = self.expected_s is not None and served(self._estimate) and not self._wait.fit
        return *own, *unused, *self.expected.warnings, *[NO_FIT] * bool(no_wait)

    def _too_hopeful(self) -> Iterator[str]:
        tokens = self.lowering.tokens
        if tokens and tokens.mfu and self.throughput:
            most = self.throughput.runs["floor"].mfu
            if most and tokens.mfu > most:
                yield f"--mfu {tokens.mfu:g} cannot be reached: the floor allows {most:.1%}."

    @property
    def work(self) -> Totals:
        stages = self.lowering.stages
        ops = sum(stage.repeat * entry.ops for stage in stages for entry in stage.compute)
        dram = sum(s.repeat * (s.dram + (s.dram_per_chip + s.cached) * s.ways) for s in stages)
        return Totals(float(self.lowering.ops or ops), dram)

    def to_dict(self) -> dict[str, Any]:
        assumed = {fact.term: fact.value for fact in self.on.assumed}
        values = json_object(self, *_KEYS, factdb_version=VERSION, assumed=assumed)
        if self.throughput:
            values |= json_object(self, "model", "memory") | self.throughput.to_dict()
        return values | json_object(self, "stages", "facts")

    def __hash__(self) -> int:
        return hash((self.machine, self.floor_s, self.full_s))

    def __reduce__(self) -> tuple[Any, ...]:
        return Price, tuple(getattr(self, each.name) for each in fields(self))

    def __repr__(self) -> str:
        return (
            f"Price(machine={self.machine!r}, floor_s={self.floor_s!r}, full_s={self.full_s!r}, "
            f"expected_s={self.expected_s!r}, undeclared={self.undeclared!r})"
        )


def price(
    work: Work, machine: Machine, *, profile: str | None = None, like: Machine | None = None
) -> Price:
    """Price a program or a workload. Work that the machine cannot run is an `UnsupportedError`.

    `profile` names the software of the expected cost, and `like` a machine to borrow fits from.
    """
    check_arguments(work, machine, profile, like)
    found: dict[str, Any]
    if isinstance(work, Workload) and (flat := _bound_once_usual(work, machine, profile, like)):
        floor, full, expected, _ = flat(**sizes_of(work))
        found = {"expected_s": known(expected)}
    else:
        floor, full, *_ = timed = time_work(work, machine)
        found = {"_timed": timed}
    priced = Price(floor, known(full), work, machine, profile, like)
    # What is known already need not be worked out again when it is asked for.
    vars(priced).update(found)
    return priced


class _Uses:
    """Counts the prices of some work that differ only in their sizes."""

    def __init__(self, machine: Machine, *settings: Any) -> None:
        self.count = 0
        self.flat: Any = None


def _bound_once_usual(
    work: Workload, machine: Machine, profile: str | None, like: Machine | None
) -> Any:
    """So a loop over sizes gains from binding, and a single price does not pay for it."""
    settings = option_values(work) | dict.fromkeys(work.amounts)
    uses = machine.remember(_Uses, work.workload, profile, like, *settings.values())
    uses.count += 1
    if uses.count == _BIND_AFTER:
        # Binding is for all sizes, and the machine may be able to run only some.
        with suppress(FactdbError):
            uses.flat = flat_function(work, machine, profile, like)
    return uses.flat


def inherited_price(machine: Machine) -> tuple[str, ...]:
    """A variant may share all of a chip's figures, and still be rented at another price."""
    fact = machine.fact("price.hourly")
    if not fact.is_declared or fact.assumed or fact.machine == machine.machine:
        return ()
    return (f"Dollars are at the price.hourly of {fact.machine}, which this machine extends.",)


def uncounted(operators: Sequence[str]) -> tuple[str, ...]:
    """The warning for unknown operators, if there are any."""
    said = f"The floor leaves out what factdb cannot count: {', '.join(operators)}."
    return (said,) if operators else ()


def _with_inputs(facts: Iterable[Fact[Any]]) -> Iterator[Fact[Any]]:
    for fact in facts:
        yield fact
        yield from _with_inputs(fact.inputs)
