"""One convolution."""

import re
from dataclasses import dataclass
from functools import partial

from factdb.facts.errors import InputError, quoted
from factdb.facts.units import parse_count
from factdb.facts.vocabulary import Fidelity, Precision
from factdb.ops.convolution import ConvOp
from factdb.workloads.kernels.kernel import (
    Kernel,
    cold_option,
    dtype_option,
    fidelity_option,
    fused_option,
    other_dtype_option,
    sites_option,
)
from factdb.workloads.workload import option

_DIRECT = (
    "It is counted as the direct method, padding included. A kernel that uses Winograd's method "
    "or an FFT, or that skips the padding, does less arithmetic."
)


def _pair(value: object, least: int = 1) -> str:
    """`3` is `3x3`."""
    text = "x".join(map(str, value)) if isinstance(value, list | tuple) else str(value)
    found = re.fullmatch(r"\s*([0-9]{1,9})\s*(?:[xX\u00d7]\s*([0-9]{1,9})\s*)?", text)
    if not found or min(sides := (int(found[1]), int(found[2] or found[1]))) < least:
        raise InputError(f"{quoted(value)} is not a height x width from {least}, such as 3x3 or 3")
    return f"{sides[0]}x{sides[1]}"


@dataclass(frozen=True, init=False)
class Conv(Kernel):
    """A 2D convolution on one chip, counted as the direct method with its padding."""

    workload = "conv"
    amounts = ("batch",)
    example = "--channels 64 --filters 64 --size 56x56 --kernel 3x3 --padding 1 --on h100-sxm"

    batch: int = option(parse_count, "N", "Images. Default: 1.", 1)
    channels: int = option(parse_count, "N", "Channels of the input.")
    filters: int = option(parse_count, "N", "Channels of the output.")
    size: str = option(_pair, "HxW", "Height and width of the input.")
    kernel: str = option(_pair, "RxS", "Height and width of a filter.")
    stride: str = option(_pair, "N", "One number, or such as 2x1. Default: 1.", "1x1")
    padding: str = option(partial(_pair, least=0), "N", "Added at each edge. Default: 0.", "0x0")
    dilation: str = option(_pair, "N", "Step between a filter's taps. Default: 1.", "1x1")
    groups: int = option(parse_count, "N", "Groups of channels. Default: 1.", 1)
    dtype: Precision = dtype_option("the input and of the arithmetic")
    weight_dtype: Precision | None = other_dtype_option("the filters")
    out_dtype: Precision | None = other_dtype_option("the output")
    fidelity: Fidelity | None = fidelity_option()
    sites: int | None = sites_option()
    fused: bool = fused_option()
    cold: bool = cold_option()

    def operation(self) -> ConvOp:
        pairs = self.size, self.kernel, self.stride, self.padding, self.dilation
        sides = [int(side) for pair in pairs for side in pair.split("x")]
        types = self.dtype, self.weight_dtype, self.out_dtype
        keys = *sides, self.groups, *types, self.fidelity, self.sites, self.fused
        return ConvOp._make((self.batch, self.channels, self.filters, *keys))

    def summary(self) -> str:
        return f"this {self.kernel} {self.dtype} convolution of {self.size} images"

    def assumes(self) -> tuple[str, ...]:
        return (_DIRECT,)

    def working(self) -> str:
        down, across = self.operation().axes
        outputs = f"{down.outputs} x {across.outputs} outputs"
        return f"2 x batch x {outputs} x filters x channels / groups x {self.kernel}"
