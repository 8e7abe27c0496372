"""Workloads of a single operation: a matmul, and a collective."""

from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

from factdb.facts.arithmetic import Amount, smaller
from factdb.facts.errors import InputError
from factdb.facts.units import format_quantity, format_sizes, parse_amount, parse_count, parse_flag
from factdb.facts.vocabulary import Fidelity, Precision, Status
from factdb.machine.links import Collective, CollectiveKind
from factdb.machine.machine import Machine
from factdb.machine.resources import capacity_of
from factdb.ops.matmul import MatmulOp
from factdb.ops.placement import (
    NOCS,
    Operands,
    Shard,
    SiteLoad,
    parse_grid,
    parse_resident,
)
from factdb.ops.stage import Stage, with_least_work
from factdb.workloads.workload import Lowering, Workload, cache_credit, option, option_values

_TWO_NOCS = (
    "Each site has two NoCs, as a Tensix core does, and spreads its traffic evenly over them; "
    "a multicast is sent once."
)


@dataclass(frozen=True, init=False)
class Matmul(Workload):
    """C[m,n] = A[m,k] @ B[k,n] on one chip, in one launch."""

    workload = "matmul"
    amounts = ("m", "n", "k")
    example = "--m 8192 --n 8192 --k 8192 --fidelity HiFi4 --on wormhole-n150"

    m: int = option(parse_count, "M", "Rows of A and C.")
    n: int = option(parse_count, "N", "Columns of B and C.")
    k: int = option(parse_count, "K", "Columns of A and rows of B.")
    dtype: Precision | str = option(
        Precision.parse, "TYPE", "Type of A and of the arithmetic. Default: bf16.", Precision.bf16
    )
    weight_dtype: Precision | str | None = option(
        Precision.parse, "TYPE", "Type of B. Default: --dtype.", None
    )
    out_dtype: Precision | str | None = option(
        Precision.parse, "TYPE", "Type of C. Default: --dtype.", None
    )
    fidelity: Fidelity | str | None = option(
        Fidelity.parse, "LEVEL", f"One of {', '.join(Fidelity)}. Default: one pass.", None
    )
    accumulate: Precision | str | None = option(
        Precision.parse, "TYPE", "Type of the accumulator. Default: the fastest.", None
    )
    sites: int | None = option(parse_count, "N", "Sites to use. Default: all of them.", None)
    resident: str | None = option(parse_resident, "a,b,c", "Operands that never touch DRAM.", None)
    cold: bool = option(parse_flag, None, "Take nothing to be in cache at the start.", False)
    grid: str | None = option(
        parse_grid, "XxY", "Price a plan on X columns and Y rows of sites, such as 8x8.", None
    )
    shard: Shard | str | None = option(
        Shard.parse, "HOW", "How the plan cuts C: height, width or block (the default).", None
    )
    tile: int | None = option(
        parse_count, "N", "Pad the plan to whole N x N tiles. Default: no padding.", None
    )
    batch: int = option(parse_count, "N", "Matmuls, each with its own A, B and C. Default: 1.", 1)
    fused: bool = option(parse_flag, None, "A and C stay on the chip, and only B is read.", False)

    def _settle(self) -> None:
        values = vars(self)
        values["weight_dtype"] = self.weight_dtype or self.dtype
        values["out_dtype"] = self.out_dtype or self.dtype
        values["shard"] = self.shard or (Shard.block if self.grid else None)
        if self.fused and (self.grid or self.shard or self.resident):
            raise InputError("--fused has no plan, and says what is resident: give it alone")
        if self.grid or self.shard or self.tile:
            self._operation().check()

    def _operation(self) -> MatmulOp:
        keys = option_values(self)
        return MatmulOp(warm=not keys.pop("cold"), **keys)

    @property
    def shape(self) -> Operands:
        return self._operation().shape

    def stages(self, machine: Machine) -> tuple[Stage, ...]:
        stage = with_least_work(Stage("matmul", operations=(self._operation(),)), machine)
        moved = stage.dram_per_chip
        cached = smaller(moved, machine.remember(cache_credit, self.cold).bytes)
        return (stage._replace(dram=moved - cached, dram_per_chip=0.0, cached=cached),)

    def lower(self, machine: Machine) -> Lowering:
        (stage,), operation = self.stages(machine), self._operation()
        credit, load = machine.remember(cache_credit, self.cold), operation.site_load(machine)
        too_big = [room for room in operand_rooms(self, machine) if room.overflows]
        return Lowering(
            (stage,),
            self.to_dict() | {"sites": operation.sites_on(machine)},
            self._summary(),
            (
                *credit.assumes,
                *self._assumes(machine, stage.noc, stage.compute[0].busiest_site_ops),
            ),
            tuple(room.warning() for room in too_big),
            (*credit.terms, *(("sites",) if load and machine.fact("sites").is_declared else ())),
            _working(operation, stage, load),
            tuple(map(Room.overflow, too_big)),
        )

    def _summary(self) -> str:
        shape = f"{self.m} x {self.n} x {self.k} {self.dtype} matrix multiplication"
        return f"this {shape}" if self.batch == 1 else f"this batch of {self.batch} {shape}s"

    def _assumes(self, machine: Machine, noc: float, site_ops: float | None) -> list[str]:
        assumes = [_TWO_NOCS] if noc else []
        if self.fused:
            assumes.append("A and C stay on the chip, and only B is read from DRAM.")
        if self.shard:
            padding = f"padded to tiles of {self.tile}" if self.tile else "with no padding"
            assumes.append(f"The floor is that of the {self.shard}-sharded plan, {padding}.")
        if site_ops is None and (self.sites or self.shard):
            assumes.append(
                f"{machine.machine} has no per-site {self.dtype} roof, so the arithmetic is "
                "priced over the whole chip, whatever sites it uses."
            )
        if site_ops and not self.shard and machine.fact("noc.flit").is_gap:
            assumes.append("noc.flit is undeclared, so no NoC traffic is counted.")
        return assumes


def _working(matmul: MatmulOp, stage: Stage, load: SiteLoad | None) -> tuple[str, ...]:
    shape, batch = matmul.shape, matmul.batch
    moved = "b" if matmul.fused else [x for x in "abc" if x not in shape.resident]
    sizes = [f"{x.upper()} {batch * shape.size(x):,.0f} B" for x in moved]
    credit = f" - cache.capacity {stage.cached:,.0f} B" if stage.cached else ""
    lines = [
        f"ops = 2 x {'batch x ' * (batch > 1)}m x n x k = {stage.compute[0].ops:,.0f}",
        f"dram = {' + '.join(sizes) or 'nothing'}{credit} = {stage.dram:,.0f} B",
    ]
    if load:
        lines.append(load.working())
    if stage.noc:
        lines.append(f"noc = the busier direction / {NOCS} NoCs = {stage.noc:,.0f} B")
    return tuple(lines)


class Room(NamedTuple):
    """The bytes that some operands need of one memory, and those that it has, if that is known."""

    operands: str
    term: str
    needs: Amount
    has: float | None

    @property
    def overflows(self) -> Any:
        return self.has is not None and self.needs > self.has

    def overflow(self) -> str:
        needs, has = format_sizes(self.needs, self.has or 0)
        return f"it needs {needs} and {self.term} is {has}"

    def warning(self) -> str:
        needs, has = format_sizes(self.needs, self.has or 0)
        return f"The {self.operands} take {needs}, more than {self.term} ({has})."


def operand_rooms(work: object, machine: Machine) -> list[Room]:
    """Each memory that a matmul uses. Other work has none, and a model has a `Memory` instead."""
    if not isinstance(work, Matmul):
        return []
    shape, main = work.shape, capacity_of(machine).term
    held = work.batch * sum(shape.size(each) for each in "abc" if each in shape.resident)
    moved = work.batch * (shape.size("b") if work.fused else shape.moved)
    needs = [("operands", main, moved + held * (main == "sram.capacity"))]
    if shape.resident and main != "sram.capacity":
        needs.append(("resident operands", "sram.capacity", held))
    facts = (machine.fact(term) for _, term, _ in needs)
    sizes = (0.0 if fact.status is Status.unsupported else fact.value for fact in facts)
    return [Room(*need, has) for need, has in zip(needs, sizes, strict=True)]


@dataclass(frozen=True, init=False)
class CollectiveWorkload(Workload):
    """One collective over some ranks, in one launch."""

    workload = "collective"
    amounts = ("bytes",)
    example = "--kind all_reduce --bytes 1GiB --ranks 8 --on h100-sxm"

    kind: CollectiveKind | str = option(
        CollectiveKind.parse, "KIND", f"One of {', '.join(CollectiveKind)}."
    )
    bytes: float = option(
        partial(parse_amount, unit="B"),
        "SIZE",
        "The whole buffer, as in the size column of nccl-tests: 1048576, 1GiB, 10MB.",
    )
    ranks: int = option(parse_count, "N", "Chips that take part.")
    per_node: int | None = option(
        parse_count, "G", "Ranks that share a node. Default: as many as link.chips allows.", None
    )

    def stages(self, machine: Machine) -> tuple[Stage, ...]:
        collective = Collective(self.kind, self.bytes, self.ranks, self.per_node)
        return (Stage(str(self.kind), ways=self.ranks, collective=collective),)

    def lower(self, machine: Machine) -> Lowering:
        chips = machine.fact("link.chips").value or self.ranks
        options = self.to_dict() | {"per_node": min(self.per_node or chips, self.ranks)}
        ranks = f"{self.ranks:,} chips" if self.ranks > 1 else "one chip"
        kind, size = self.kind.replace("_", "-"), format_quantity(self.bytes, "B")
        return Lowering(self.stages(machine), options, f"this {kind} of {size} across {ranks}")
