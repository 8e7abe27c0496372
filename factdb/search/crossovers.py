"""Prices both sides of each trade-off that applies to some work, and finds where they cross."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from factdb.facts.arithmetic import Amount
from factdb.facts.errors import InputError, UnsupportedError
from factdb.facts.json_form import json_fields
from factdb.facts.terms import find_term
from factdb.facts.units import format_quantity
from factdb.facts.vocabulary import Engine, Fidelity, Precision, Scope
from factdb.machine.facts_used import rates_among
from factdb.machine.links import Collective, CollectiveKind, route_for
from factdb.machine.machine import Machine
from factdb.models.layout import expert_ways, tensor_ways
from factdb.ops.stage import Stage
from factdb.pricing.arrays import Floats
from factdb.pricing.binding import Evaluated, evaluate
from factdb.pricing.expected import Estimate
from factdb.pricing.floor import time_stages
from factdb.workloads.model_workload import ModelWorkload
from factdb.workloads.program import Program
from factdb.workloads.single import CollectiveWorkload, Matmul
from factdb.workloads.speculation import Speculating
from factdb.workloads.workload import Workload

_MOST_BATCHES = 4096
_USUAL_CHIPS = 8
_TIE = 1e-9
# Doubling the batch is said to win while it gives this many times the throughput.
_WORTHWHILE = 1.25
# Higher fidelity is said to win while it costs under 1% more.
_AS_FAST = 1.01

Spans = tuple[tuple[float | None, float | None], ...]


@json_fields()
class Side(NamedTuple):
    """One side of a trade-off, at the size that its crossover names. It has no `seconds` where the
    figure `lacks` a rate."""

    label: str
    seconds: float | None
    fits: bool | None = None
    lacks: tuple[str, ...] = ()


@json_fields()
class Crossover(NamedTuple):
    """`by` is the number that both sides have. `wins` has the spans of `axis` over which `on` is
    better, with `None` for an open end. Where `hidden_by` names terms, the spans are unknown.
    The sides are priced `at` the work's own size, rounded up until the replicas divide it."""

    setting: str
    on: Side
    off: Side
    by: str
    axis: str
    wins: Spans
    hidden_by: tuple[str, ...]
    verdict: str
    at: float
    either_fits: bool = True


# Prices one side over some values of the axis, and says where it fits.
_Pricer = Callable[[Floats], tuple[Evaluated, Any]]


class _Choice(NamedTuple):
    """`on` wins while it takes less than `allowance` times as long as `off`. Where both sides have
    the same fixed costs, an undeclared one hides nothing."""

    setting: str
    sides: dict[str, _Pricer]
    axis: str
    here: float
    values: Floats
    allowance: float = 1 - _TIE
    numbers: tuple[str, ...] = ("expected", "full")
    same_fixed_costs: bool = False


def crossovers(
    work: Workload | Program, machine: Machine, profile: str | None, like: Machine | None
) -> list[Crossover]:
    def side(base: Workload, axis: str, times: int = 1, **changes: Any) -> _Pricer:
        def priced(values: Floats) -> tuple[Evaluated, Any]:
            many = base.replace(**changes).over(**{axis: values * times})
            fits = many.memory(machine).fits if isinstance(many, ModelWorkload) else None
            return evaluate(many, machine, profile, like), fits

        return priced

    found = []
    for choice in _choices(work, machine, side) if isinstance(work, Workload) else ():
        try:
            found.append(_crossover(choice))
        except (InputError, UnsupportedError):
            continue  # one side cannot exist, so the choice does not apply
    return found


def _choices(work: Workload, machine: Machine, side: Callable[..., _Pricer]) -> Iterator[_Choice]:
    if isinstance(work, CollectiveWorkload):
        if work.kind is CollectiveKind.all_reduce and work.ranks > 1:
            yield _ring_against_tree(work, machine)
        return
    if not isinstance(work, Matmul | ModelWorkload):
        return
    axis, here = ("m", work.m) if isinstance(work, Matmul) else ("batch", work.batch)
    step = 1 if isinstance(work, Matmul) else work.least_batch
    values = step * np.arange(1.0, _MOST_BATCHES * (8 if axis == "m" else 1) + 1)
    choice = partial(_Choice, axis=axis, here=here, values=values, same_fixed_costs=True)
    if isinstance(work, ModelWorkload):
        yield from _layout_choices(work, machine, side)
        if work.tp > 1:
            sides = {
                "overlapped": side(work, axis, overlap=True),
                "in turn": side(work, axis, overlap=False),
            }
            # The fits are of runtimes as they ran, so they say nothing of how well this works.
            yield choice("overlapping collectives", sides, numbers=("full",))
    if isinstance(work, Speculating) and work.draft_tokens:
        on = f"drafting {work.draft_tokens} tokens"
        sides = {on: side(work, axis), "no drafting": side(work, axis, draft_tokens=0)}
        # A whole generation has fewer steps already, and a single step yields more.
        gain = 1 - _TIE if work.workload == "generate" else work.yielded
        yield choice("speculative decoding", sides, allowance=gain)
    sides = {f"twice the {axis}": side(work, axis, 2), f"the {axis} as given": side(work, axis)}
    yield choice("batch size", sides, allowance=2 / _WORTHWHILE)
    precision = Precision(work.dtype or "bf16")
    if any(machine.roof(Engine.Matrix, precision, scope).in_passes for scope in Scope):
        sides = {
            str(each): side(work, axis, fidelity=each) for each in (Fidelity.HiFi4, Fidelity.LoFi)
        }
        yield choice("math fidelity", sides, allowance=_AS_FAST, numbers=("full",))


def _layout_choices(
    work: ModelWorkload, machine: Machine, side: Callable[..., _Pricer]
) -> Iterator[_Choice]:
    """Each kind of parallelism against another use of the same chips."""
    chips = work.layout.chips
    if chips == 1:
        chips = min(machine.fact("link.chips").value or _USUAL_CHIPS, _USUAL_CHIPS)
    cuts = [ways for ways in tensor_ways(work.model) if chips % ways == 0]
    tp = max(ways for ways in cuts if ways <= max(work.tp, _USUAL_CHIPS))
    part = max(ways for ways in cuts if tp % ways == 0 and ways < max(tp, 2))
    ep = max(ways for ways in expert_ways(work.model) if chips % ways == 0)
    rest = chips // tp
    tensor, replicas = {"tp": tp, "dp": rest}, {"dp": chips}
    pairs = {
        "tensor parallelism": (tensor, replicas),
        "pipeline parallelism": ({"pp": tp, "dp": rest}, tensor),
        "data parallelism": ({"tp": part, "dp": chips // part}, tensor),
        **({"expert parallelism": ({"ep": ep, "dp": chips}, tensor)} if ep > 1 else {}),
    }
    plain = {"tp": 1, "pp": 1, "dp": 1, "ep": 1, "batch": None}
    plain |= {"cp": 1} if work.layout.cp > 1 else {}
    unit = chips * (getattr(work, "micro_batch", None) or 1)
    for setting, pair in pairs.items():
        labels = (", ".join(f"{name} {n}" for name, n in each.items() if n > 1) for each in pair)
        sides = {
            label: side(work, "batch", **plain | each)
            for label, each in zip(labels, pair, strict=True)
        }
        if len(sides) == 2:
            values = unit * np.arange(1.0, _MOST_BATCHES + 1)
            yield _Choice(setting, sides, "batch", math.ceil(work.batch / unit) * unit, values)


def _ring_against_tree(work: CollectiveWorkload, machine: Machine) -> _Choice:
    """A ring takes 2(n-1) steps with an nth of the buffer. A pipelined tree goes up and down
    log2(n) levels, while each rank passes the whole buffer each way."""
    ranks, levels = work.ranks, math.ceil(math.log2(work.ranks))
    route = route_for(Collective(work.kind, 0, ranks, work.per_node), 1, machine)

    def sends(name: str, repeat: int, size: Amount) -> Stage:
        # A node's adapters work together, so across nodes each carries a share.
        across = route.spans_nodes
        send = Collective(
            CollectiveKind.send, size / route.per_node if across else size, 2, 1 if across else None
        )
        return Stage(name, repeat, launches=0, collective=send)

    def priced(*stages: Stage) -> tuple[Evaluated, None]:
        return Evaluated(time_stages(stages, machine), Estimate(None)), None

    sides: dict[str, _Pricer] = {
        "ring": lambda size: priced(sends("steps", 2 * (ranks - 1), size / ranks)),
        "tree": lambda size: priced(
            sends("levels", 2 * levels - 1, 0.0), sends("buffer", 1, 2 * size)
        ),
    }
    return _Choice("ring against tree", sides, "bytes", work.bytes, 2 ** np.arange(0, 40, 1 / 64))


def _crossover(choice: _Choice) -> Crossover:
    values = np.append(choice.values, choice.here)
    (on, on_fits), (off, off_fits) = (priced(values) for priced in choice.sides.values())
    by = next((n for n in choice.numbers if _has(on, n) and _has(off, n)), "floor")
    lacks = [each.timed.undeclared if by == "floor" else () for each in (on, off)]
    hidden = tuple(dict.fromkeys(term for each in lacks for term in each))
    if choice.same_fixed_costs:
        hidden = tuple(term for term in hidden if find_term(term).nature != "latency")
    times = [np.broadcast_to(getattr(each, f"{by}_s"), values.shape) for each in (on, off)]
    on_room, off_room = (
        np.broadcast_to(True if fits is None else fits, values.shape)
        for fits in (on_fits, off_fits)
    )
    faster = times[0] < choice.allowance * times[1]
    better, possible = (on_room & (~off_room | faster))[:-1], (on_room | off_room)[:-1]
    either_fits = bool(possible.any())
    wins = () if hidden else _spans(choice.values[possible], better[possible])
    verdict = _verdict(choice.axis, wins, hidden) if either_fits else "neither side fits"
    if wins and (on_room & ~off_room & ~faster).any():
        verdict += ", at some sizes only because the other does not fit"
    elif wins and wins[-1][1] and (~on_room & off_room & faster).any():
        verdict += "; memory limits it"
    first, second = map(_side, choice.sides, times, (on_fits, off_fits), lacks)
    return Crossover(
        choice.setting,
        first,
        second,
        by,
        choice.axis,
        wins,
        hidden,
        verdict,
        choice.here,
        either_fits,
    )


def _has(prices: Evaluated, number: str) -> bool:
    return not np.isnan(getattr(prices, f"{number}_s")).any()


def _side(label: str, times: Floats, fits: Any, lacks: tuple[str, ...]) -> Side:
    """At the last of the values, which is the work's own size."""
    rates = rates_among(lacks)
    fits_here = None if fits is None else bool(np.ravel(fits)[-1])
    return Side(label, None if rates else float(times[-1]), fits_here, rates)


def _spans(values: Floats, better: Any) -> Spans:
    runs = (list(run) for won, run in groupby(range(len(values)), lambda i: better[i]) if won)
    return tuple(
        (
            float(values[run[0]]) if run[0] else None,
            float(values[run[-1]]) if run[-1] < len(values) - 1 else None,
        )
        for run in runs
    )


def _verdict(axis: str, wins: Spans, hidden: tuple[str, ...]) -> str:
    if hidden:
        return f"the crossover is hidden by {', '.join(hidden)}"

    def at(value: float) -> str:
        return format_quantity(value, "B", 2) if axis == "bytes" else f"{axis} {value:.0f}"

    def span(low: float | None, high: float | None) -> str:
        if low and high:
            return f"from {at(low)} to {at(high)}"
        if low:
            return f"from {at(low)} up"
        return f"up to {at(high)}" if high else "at every size tried"

    spans = ", and ".join(span(*each) for each in wins[:3])
    return f"wins {spans or 'at no size tried'}"
