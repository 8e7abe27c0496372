"""One kernel on the vector engine."""

from dataclasses import dataclass
from functools import partial
from typing import Any

from factdb.facts.units import parse_amount, parse_count
from factdb.facts.vocabulary import Precision
from factdb.ops.vector import ElementwiseOp, NormKind, NormOp, ReduceOp, Side, SoftmaxOp
from factdb.workloads.kernels.kernel import (
    Kernel,
    cold_option,
    dtype_option,
    fused_option,
    other_dtype_option,
    sites_option,
)
from factdb.workloads.workload import option, option_values

_number = partial(parse_amount, unit="")


def _keys(work: Kernel) -> dict[str, Any]:
    return {name: value for name, value in option_values(work).items() if name != "cold"}


@dataclass(frozen=True, init=False)
class Elementwise(Kernel):
    """Work on each element by itself, such as a sum of tensors or an activation."""

    workload = "elementwise"
    amounts = ("elements",)
    example = "--elements 100000000 --inputs 2 --on h100-sxm"

    elements: int = option(parse_count, "N", "Elements of the output.")
    inputs: float = option(_number, "N", "Tensors of that size that it reads. Default: 1.", 1)
    ops: float = option(_number, "N", "Operations for each element. Default: 1.", 1)
    dtype: Precision = dtype_option("the inputs")
    out_dtype: Precision | None = other_dtype_option("the output")
    math_dtype: Precision | None = other_dtype_option("the arithmetic")
    sites: int | None = sites_option()
    fused: bool = fused_option()
    resident: Side | None = option(
        Side.parse, "SIDE", "input or output, if only that is fused.", None
    )
    cold: bool = cold_option()

    def operation(self) -> ElementwiseOp:
        return ElementwiseOp(**_keys(self))

    def summary(self) -> str:
        return f"this arithmetic on each of {self.elements:,} {self.dtype} numbers"

    def working(self) -> str:
        return "elements x ops"


@dataclass(frozen=True, init=False)
class _AlongRows(Kernel):
    amounts = ("rows", "length")
    example = "--rows 8192 --length 8192 --on h100-sxm"

    rows: int = option(parse_count, "N", "Rows, each worked on by itself.")
    length: int = option(parse_count, "N", "Elements of a row.")
    dtype: Precision = dtype_option("the input")
    out_dtype: Precision | None = other_dtype_option("the output")
    math_dtype: Precision | None = other_dtype_option("the arithmetic")
    sites: int | None = sites_option()
    fused: bool = fused_option()
    cold: bool = cold_option()

    def summary(self) -> str:
        name = {"reduce": "reduction", "norm": "normalisation"}.get(self.workload, self.workload)
        return f"this {self.rows} x {self.length} {self.dtype} {name}"


@dataclass(frozen=True, init=False)
class Reduce(_AlongRows):
    """The sum, or the greatest, of each row."""

    workload = "reduce"

    def operation(self) -> ReduceOp:
        return ReduceOp(**_keys(self))

    def working(self) -> str:
        return "rows x (length - 1)"


@dataclass(frozen=True, init=False)
class Softmax(_AlongRows):
    """The softmax of each row."""

    workload = "softmax"

    def operation(self) -> SoftmaxOp:
        return SoftmaxOp(**_keys(self))

    def working(self) -> str:
        return "3 x rows x length"


@dataclass(frozen=True, init=False)
class Norm(_AlongRows):
    """An RMS norm or a layer norm of each row, with its weights."""

    workload = "norm"

    kind: NormKind = option(NormKind.parse, "KIND", "rms (the default) or layer.", NormKind.rms)

    def operation(self) -> NormOp:
        return NormOp(**_keys(self))

    def working(self) -> str:
        return f"{6 if self.kind is NormKind.layer else 4} x rows x length"
