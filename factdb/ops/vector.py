"""Work on the vector engine: elementwise work, reductions, softmax and norms.

Each counts the fewest operations that its definition has, with an exponential or a root as one.
In a `fused` one, the inputs and the output need not reach DRAM. `math_dtype` is the type of the
arithmetic, where that is not the inputs'.
"""

from typing import Annotated, NamedTuple

from factdb.facts.arithmetic import Amount
from factdb.facts.keys import Count, Flag, Number, Type, word
from factdb.facts.vocabulary import Engine, Precision, Resource, Word
from factdb.machine.machine import Machine
from factdb.machine.resources import Amounts
from factdb.machine.roofs import Compute, lacks_type
from factdb.ops.matmul import MatmulCost, plain_cost
from factdb.ops.operation import Estimator, Operation
from factdb.ops.sites import on_sites


class VectorWork(NamedTuple):
    """`activations` and `weights` are in bytes."""

    ops: Amount
    activations: Amount
    weights: Amount
    dtype: Precision
    sites: int | None
    fused: bool


class OnVectorEngine:
    """What the kinds here share. Each has only to count its `_work`."""

    @property
    def _work(self) -> VectorWork:
        raise NotImplementedError

    def least(self, machine: Machine) -> Amounts:
        ops, activations, weights, dtype, sites, fused = self._work
        # An engine that lacks a narrow type widens it.
        is_widened = machine.remember(lacks_type, Engine.Vector, dtype) and dtype.bytes < 4
        compute = Compute(Precision.fp32 if is_widened else dtype, ops, Engine.Vector)
        moved = weights if fused else weights + activations
        return Amounts({Resource.Dram: moved}, [on_sites(compute, sites, machine)])

    def likely(self, estimator: Estimator) -> list[MatmulCost]:
        """A fused one is part of its neighbour's kernel."""
        work = self._work
        cost = plain_cost(self.least(estimator.machine), work.dtype, estimator)
        return [cost._replace(launches=int(not work.fused))]


class Side(Word):
    input = "input"
    output = "output"


class ElementwiseShape(NamedTuple):
    """Each of the `elements` of the output takes `ops` operations on one of each of the `inputs`.

    An input that is broadcast counts as its share of a whole one. A `resident` side is on the chip.
    """

    elements: Count
    inputs: Number = 1
    ops: Number = 1
    dtype: Type = Precision.bf16
    out_dtype: Type = None
    sites: Count = None
    fused: Flag = False
    math_dtype: Type = None
    resident: Annotated[Side | None, word(Side)] = None


class ElementwiseOp(ElementwiseShape, OnVectorEngine, Operation):
    op = "elementwise"

    @property
    def _work(self) -> VectorWork:
        read = self.inputs * self.dtype.bytes * (self.resident is not Side.input)
        each = read + (self.out_dtype or self.dtype).bytes * (self.resident is not Side.output)
        ops, dtype = self.elements * (1.0 * self.ops), self.math_dtype or self.dtype
        return VectorWork(ops, self.elements * each, 0.0, dtype, self.sites, self.fused)


class RowsShape(NamedTuple):
    """Work along each of some `rows`, which have `length` elements."""

    rows: Count
    length: Count
    dtype: Type = Precision.bf16
    out_dtype: Type = None
    sites: Count = None
    fused: Flag = False
    math_dtype: Type = None


def _along_rows(shape: "RowsShape | NormShape", ops: Amount, outputs: Amount) -> VectorWork:
    """`ops` and `outputs` are those of one row."""
    each = shape.length * shape.dtype.bytes + outputs * (shape.out_dtype or shape.dtype).bytes
    total, dtype = shape.rows * (1.0 * ops), shape.math_dtype or shape.dtype
    return VectorWork(total, shape.rows * each, 0.0, dtype, shape.sites, shape.fused)


class ReduceOp(RowsShape, OnVectorEngine, Operation):
    op = "reduce"

    @property
    def _work(self) -> VectorWork:
        return _along_rows(self, self.length - 1, 1)


class SoftmaxOp(RowsShape, OnVectorEngine, Operation):
    op = "softmax"

    @property
    def _work(self) -> VectorWork:
        """An exponential, a sum and a scaling. Taking off the greatest first is optional."""
        return _along_rows(self, 3 * self.length, self.length)


class NormKind(Word):
    rms = "rms"
    layer = "layer"


class NormShape(NamedTuple):
    """Each of the `rows` is normalised, and scaled by `length` weights."""

    rows: Count
    length: Count
    kind: Annotated[NormKind, word(NormKind)] = NormKind.rms
    dtype: Type = Precision.bf16
    out_dtype: Type = None
    sites: Count = None
    fused: Flag = False
    math_dtype: Type = None


class NormOp(NormShape, OnVectorEngine, Operation):
    op = "norm"

    @property
    def _work(self) -> VectorWork:
        """A square, its sum and two scalings. A layer norm also finds the mean and takes it off."""
        ops = self.length * (6 if self.kind is NormKind.layer else 4)
        return _along_rows(self, ops, self.length)._replace(weights=self.length * self.dtype.bytes)
