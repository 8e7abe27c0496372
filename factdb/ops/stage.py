"""A stage: operations that run as one, with the amounts of work that they come to.

All work is lowered to a list of stages, and every cost is a reading of that list.
"""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import Annotated, Any, NamedTuple

from factdb.facts.arithmetic import Amount, larger, some
from factdb.facts.errors import InputError, quoted, unknown_name
from factdb.facts.keys import (
    Bytes,
    Count,
    Flag,
    Key,
    Number,
    Whole,
    read_each,
    read_record,
    stated_keys,
)
from factdb.facts.units import checked_text
from factdb.facts.vocabulary import Precision, Resource
from factdb.machine.links import Collective
from factdb.machine.machine import Machine
from factdb.machine.resources import Amounts
from factdb.machine.roofs import Compute
from factdb.ops import matmul, noc
from factdb.ops.collective import CollectiveOp
from factdb.ops.operation import Cost, Estimator, FitKey, Operation
from factdb.ops.runtime import Runtime


def read_operation(given: object) -> Operation:
    from factdb.ops.kinds import KINDS

    kind: Any = type(given)
    if not isinstance(given, Operation):
        if not isinstance(given, Mapping) or "op" not in given:
            raise InputError(f"an operation is a table whose op is one of {', '.join(KINDS)}")
        if not isinstance(given["op"], str) or given["op"] not in KINDS:
            raise InputError(unknown_name("op", given["op"], KINDS))
        kind, given = KINDS[given["op"]], {key: v for key, v in given.items() if key != "op"}
    operation: Operation = read_record(kind, given)
    operation.check()
    return operation


class Extra(NamedTuple):
    """An operation that software probably adds, so many `times`, and that no bound may count.

    If it is for `other_requests`, only some share of it delays this one.
    """

    operation: Annotated[Operation, Key(read_operation, Operation)]
    times: Number = 1
    other_requests: Flag = False

    def to_dict(self) -> dict[str, Any]:
        return stated_keys(self)


class Node(NamedTuple):
    """An operation inside a fused stage, so many `times`. The floor counts only its arithmetic,
    and the expected cost runs it as a kernel of its own."""

    operation: Annotated[Operation, Key(read_operation, Operation)]
    times: Number = 1

    def to_dict(self) -> dict[str, Any]:
        return stated_keys(self)


def _name(value: object) -> str:
    if not isinstance(value, str) or not value.strip():
        raise InputError(f"{quoted(value)} is not a name: give some text")
    return checked_text(value)


def _one(kind: type) -> Key:
    return Key(partial(read_record, kind), kind)


def _several(kind: type) -> Key:
    read = read_operation if kind is Operation else partial(read_record, kind)
    return Key(partial(read_each, read), (kind,))


class Stage(NamedTuple):
    """One step, whose arithmetic and `dram`, `sram` and `host` traffic divide over `ways` chips.

    Every chip has `dram_per_chip` in full. `noc` is the traffic of one chip's busiest movement
    engine, in one direction. Stages in different groups run on different chips, and `groups` like
    groups share the repeats evenly. With `overlap`, the collective runs beside the stage's work.

    `operations` are the shapes behind those amounts, for one chip, of whose traffic `cached` bytes
    were taken to be in cache. `extra` and `runtime` bear on the expected cost alone.
    `nodes` add arithmetic and no traffic. `unknown_operators` add nothing to the floor, and leave
    the other two costs unknown.
    """

    name: Annotated[str, Key(_name, "name")]
    repeat: Count = 1
    ways: Count = 1
    launches: Whole = 1
    dram: Bytes = 0.0
    dram_per_chip: Bytes = 0.0
    noc: Bytes = 0.0
    compute: Annotated[Sequence[Compute], _several(Compute)] = ()
    collective: Annotated[Collective | None, _one(Collective)] = None
    group: Whole = 0
    overlap: Flag = False
    groups: Count = 1
    cached: Bytes = 0.0
    operations: Annotated[Sequence[Operation], _several(Operation)] = ()
    extra: Annotated[Sequence[Extra], _several(Extra)] = ()
    runtime: Annotated[Runtime | None, _one(Runtime)] = None
    sram: Bytes = 0.0
    host: Bytes = 0.0
    nodes: Annotated[Sequence[Node], _several(Node)] = ()
    unknown_operators: Annotated[Sequence[str], Key(partial(read_each, _name), ("name",))] = ()

    def to_dict(self) -> dict[str, Any]:
        """The stage as a program file has it, with defaults left out."""
        return stated_keys(self)


def chip_amounts(stage: Stage) -> Amounts:
    dram = stage.dram / stage.ways + stage.dram_per_chip
    compute = [Compute(each[0], each.ops / stage.ways, *each[2:]) for each in stage.compute]
    return Amounts({Resource.Dram: dram, Resource.NocLink: stage.noc} | _stated(stage), compute)


def _stated(stage: Stage) -> dict[Any, Amount]:
    """One chip's traffic of the kinds that no operation accounts for."""
    totals = {Resource.Sram: stage.sram, Resource.Host: stage.host}
    return {resource: total / stage.ways for resource, total in totals.items() if some(total)}


def with_least_work(stage: Stage, machine: Machine) -> Stage:
    """The stage with the amounts that its operations come to, with nothing in cache."""
    dram = on_noc = 0.0
    compute: list[Compute] = []
    collective = stage.collective
    for operation in stage.operations:
        least = operation.least(machine)
        dram = dram + least.traffic.get(Resource.Dram, 0.0)
        on_noc = on_noc + least.traffic.get(Resource.NocLink, 0.0)
        for entry in least.compute:
            _add(compute, entry._replace(ops=entry.ops * stage.ways))
        collective = operation.collective() or collective
    compute += _arithmetic(stage, machine)
    return stage._replace(
        dram=0.0, dram_per_chip=dram, noc=on_noc, compute=tuple(compute), collective=collective
    )


def _arithmetic(stage: Stage, machine: Machine) -> list[Compute]:
    """That of the nodes. Fused, they need not be shared among the sites as each would alone."""
    totals: dict[Compute, Amount] = {}
    for operation, times in stage.nodes:
        for entry in operation.least(machine).compute:
            kind = entry._replace(ops=0, busiest_site_ops=None)
            totals[kind] = totals.get(kind, 0.0) + times * stage.ways * entry.ops
    return [kind._replace(ops=ops) for kind, ops in totals.items()]


def unknown_operators(stages: Iterable[Stage]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(name for stage in stages for name in stage.unknown_operators))


def _add(compute: list[Compute], entry: Compute) -> None:
    """Like arithmetic in a row is one entry."""
    is_plain = entry.busiest_site_ops is None
    if compute and is_plain and compute[-1]._replace(ops=0) == entry._replace(ops=0):
        entry = entry._replace(ops=compute.pop().ops + entry.ops)
    compute.append(entry)


def in_cache(stage: Stage, cached: Amount) -> Stage:
    """The stage with so many of each chip's bytes found in cache."""
    return stage._replace(dram_per_chip=stage.dram_per_chip - cached, cached=cached)


class Unshaped(Operation):
    """A stage that was written by hand: amounts and no shape. It is priced as a plain matmul,
    unless all that it does is to move bytes over the NoC."""

    op = "stage"

    def __init__(self, amounts: Amounts, launches: Amount) -> None:
        self.amounts, self.launches = amounts, launches
        traffic = {resource for resource, size in amounts.traffic.items() if some(size)}
        moves = not amounts.compute and traffic - {Resource.Dram} == {Resource.NocLink}
        self.form = noc.FORM if moves else matmul.FORM

    def likely(self, estimator: Estimator) -> list[Cost]:
        times = estimator.peak_times(self.amounts)
        if self.form is noc.FORM and estimator.has(noc.FORM):
            return [noc.NocCost(estimator.values(noc.FORM, ()), *times, self.launches)]
        fit = estimator.values(matmul.FORM, self._types(), exact=False)
        return [matmul.MatmulCost(fit, *times, self.launches)]

    @property
    def is_as_timed(self) -> bool:
        return self.form is noc.FORM

    def fit_key(self, machine: Machine) -> FitKey:
        return () if self.form is noc.FORM else self._types()

    def sizes(self) -> dict[str, Amount]:
        return {"bytes": self.amounts.traffic[Resource.NocLink]} if self.form is noc.FORM else {}

    def _types(self) -> FitKey:
        dtype = next((Precision(each.precision) for each in self.amounts.compute), Precision.bf16)
        return matmul.types_key(dtype, dtype)


def operations_of(stage: Stage) -> list[Operation]:
    """All that the stage must do. Amounts that have no shape are one more operation."""
    listed, launches = list(stage.operations), stage.launches
    collective = stage.collective
    if collective and (ranks := collective.ranks or stage.ways) > 1:
        launches = larger(launches - 1, 0)
        if not any(each.collective() for each in listed):
            listed.append(CollectiveOp(*collective._replace(ranks=ranks)))
    if stage.operations or stage.nodes:
        return listed + [Unshaped(Amounts(_stated(stage)), 0)] * some(stage.sram + stage.host)
    amounts = chip_amounts(stage)
    if stage.compute or some(sum(amounts.traffic.values()) + launches):
        listed.insert(0, Unshaped(amounts, launches))
    return listed


def chips_of(stages: Iterable[Stage]) -> int:
    """The chips that some stages occupy: each group has as many as its widest stage."""
    widest: dict[int, int] = {}
    for stage in stages:
        ranks = stage.collective.ranks if stage.collective else None
        widest[stage.group] = max(
            widest.get(stage.group, 1), stage.groups * max(stage.ways, ranks or 1)
        )
    return sum(widest.values())
