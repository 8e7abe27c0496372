"""A whole graph as a workload: from an ONNX file, or from a PyTorch module."""

from __future__ import annotations

import os
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from factdb.facts.arithmetic import smaller
from factdb.facts.vocabulary import Fidelity, Precision, Status
from factdb.graphs.source import GraphSource, onnx_source, parse_dims, torch_source
from factdb.machine.machine import Machine
from factdb.machine.resources import capacity_of
from factdb.ops.boundary import BoundaryOp
from factdb.ops.stage import Extra, Node, Stage, in_cache, with_least_work
from factdb.workloads.common_options import cold_option, fidelity_option
from factdb.workloads.single import Room
from factdb.workloads.workload import Lowering, Workload, cache_credit, credit_working, option

if TYPE_CHECKING:
    from factdb.graphs.tally import Tally
    from factdb.graphs.traffic import Elements

_FUSED = (
    "The graph may be fused in any way, down to one launch: only its weights, inputs and outputs "
    "cross DRAM, once each, and a gather reads as many rows as it is asked for."
)
_AS_WRITTEN = (
    "Matrix arithmetic is done as the graph has it: dense, and with convolutions by the direct "
    "method. Attention skips only what a causal mask hides, and a square mask whose values cannot "
    "be seen is taken to be causal."
)
_FLOATS = "fp64", "fp32", "tf32", "bf16", "fp16", "fp8", "fp6", "fp4"


@dataclass(frozen=True, init=False)
class GraphWorkload(Workload):
    """An ONNX graph on one chip, fused in any way. It needs no weights."""

    workload = "graph"
    amounts = ()
    example = "examples/mlp.onnx --dim batch=8 --on h100-sxm"

    graph: GraphSource = option(onnx_source, "FILE", "The ONNX file.")
    dim: str | None = option(parse_dims, "NAME=SIZE", "An open size. May be repeated.", None)
    dtype: Precision | None = option(
        Precision.parse, "TYPE", "Price every float as this type. Default: as it is.", None
    )
    fidelity: Fidelity | None = fidelity_option()
    cold: bool = cold_option()

    def _settle(self) -> None:
        self.graph.tally(self.dim)

    @property
    def _tally(self) -> Tally:
        return self.graph.tally(self.dim)

    def stages(self, machine: Machine) -> tuple[Stage, ...]:
        stage = with_least_work(self._shapes(), machine)
        credit = machine.remember(cache_credit, self.cold).bytes
        return (in_cache(stage, smaller(stage.dram_per_chip, credit)),)

    def _shapes(self) -> Stage:
        work = [
            each._replace(operation=self._as_asked(each.operation)) for each in self._tally.work
        ]
        return Stage(
            "graph",
            operations=(self._boundary,),
            nodes=tuple(Node(operation, needed) for operation, _, needed in work if needed),
            extra=tuple(Extra(op, nodes - needed) for op, nodes, needed in work if nodes > needed),
            unknown_operators=tuple(self._tally.unknown),
        )

    def _as_asked(self, operation: Any) -> Any:
        if not hasattr(operation, "fidelity"):
            return operation._replace(dtype=_vector_type(operation.dtype, self.dtype))
        types = (key for key in ("dtype", "weight_dtype") if getattr(operation, key, "") in _FLOATS)
        keys = dict.fromkeys(types, self.dtype) if self.dtype else {}
        return operation._replace(fidelity=self.fidelity, **keys)

    @property
    def _boundary(self) -> BoundaryOp:
        return BoundaryOp(*map(self._bytes, self._tally.traffic[:3]))

    def _bytes(self, elements: Elements) -> float:
        return sum(
            count * (self.dtype if self.dtype and each.is_float else each).bytes
            for each, count in elements.items()
        )

    def lower(self, machine: Machine) -> Lowering:
        (stage,), credit = self.stages(machine), machine.remember(cache_credit, self.cold)
        capacity = capacity_of(machine)
        has = 0.0 if capacity.status is Status.unsupported else capacity.value
        room = Room("weights", capacity.term, self._bytes(self._tally.traffic.held), has)
        sizes = f" at {self.dim.replace(',', ', ')}" if self.dim else ""
        return Lowering(
            (stage,),
            self.to_dict(),
            f"the graph {os.path.basename(self.graph)}{sizes}",
            (_FUSED, _AS_WRITTEN, *credit.assumes),
            (*self._left_out(), *([room.warning()] if room.overflows else ())),
            credit.terms,
            tuple(self._working(stage)),
            (room.overflow(),) if room.overflows else (),
        )

    def _left_out(self) -> Iterator[str]:
        if unsized := self._tally.unsized:
            yield (
                f"The shapes are unknown at {unsized:,} more of the graph's {self._tally.nodes:,} "
                "nodes, so those add nothing to the floor either."
            )

    def _working(self, stage: Stage) -> Iterator[str]:
        kinds: dict[str, int] = {}
        for operation, nodes, _ in self._tally.work:
            kinds[operation.op] = kinds.get(operation.op, 0) + nodes
        counts = "".join(f", {n:,} {kind}" for kind, n in (kinds | {**self._tally.unknown}).items())
        yield f"nodes = {self._tally.nodes:,} in all{counts}"
        for entry in stage.compute:
            yield f"{entry.precision} {entry.engine} ops = {entry.ops:,.0f}"
        sizes = " + ".join(
            f"{name} {size:,.0f} B" for name, size in self._boundary._asdict().items()
        )
        yield f"dram = {sizes}{credit_working(stage)} = {stage.dram_per_chip:,.0f} B"


def _vector_type(own: Precision, asked: Precision | None) -> Precision:
    """Only matrix engines have tf32 and the narrow types. Beside those, the rest is in 16 bits."""
    if asked is None or asked is Precision.tf32:
        return Precision.fp32 if asked else own
    if asked.bytes >= 2:
        return asked
    return own if own.bytes == 2 else Precision.bf16


def from_torch(module: Any, example_inputs: Any = None, **options: Any) -> Workload:
    """A PyTorch module as a workload, traced by `torch.export`. Meta tensors are enough.

    `example_inputs` is a tuple of arguments, one tensor, or a dict of keyword arguments. The
    `options` are those of the workload `graph`: `dtype`, `fidelity` and `cold`.
    """
    return GraphWorkload(torch_source(module, example_inputs), **options)
