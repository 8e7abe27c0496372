"""The routed experts of one layer, on one chip."""

import re
from dataclasses import dataclass

from factdb.facts.errors import InputError, quoted
from factdb.facts.units import parse_count
from factdb.facts.vocabulary import Fidelity, Precision
from factdb.ops.experts import ExpertsOp
from factdb.workloads.kernels.kernel import (
    Kernel,
    cold_option,
    dtype_option,
    fidelity_option,
    other_dtype_option,
    sites_option,
)
from factdb.workloads.workload import option


def _routing(value: object) -> str:
    text = str(value).strip().lower().replace("-", "_")
    if not re.fullmatch(r"uniform|balanced|power_law(?:_[0-9]{1,2}(?:\.[0-9]{1,6})?)?", text):
        raise InputError(f"{quoted(value)} is not uniform, balanced or, say, power_law_1.2")
    return text


@dataclass(frozen=True, init=False)
class Experts(Kernel):
    """One chip's share of a layer's routed, gated experts, with no communication."""

    workload = "experts"
    amounts = ("tokens",)
    example = (
        "--tokens 4096 --hidden 7168 --width 2048 --experts 256 --top-k 8 --ep 8 --on h100-sxm"
    )

    tokens: int = option(parse_count, "N", "Tokens of the whole expert-parallel group.")
    hidden: int = option(parse_count, "N", "Width of the model.")
    width: int = option(parse_count, "N", "Inner width of one whole expert.")
    experts: int = option(parse_count, "N", "Experts of the whole layer.")
    top_k: int = option(parse_count, "N", "Experts that each token goes to.")
    tp: int = option(parse_count, "N", "Chips that each expert is cut over. Default: 1.", 1)
    ep: int = option(parse_count, "N", "Chips that the experts are spread over. Default: 1.", 1)
    dtype: Precision = dtype_option("the arithmetic")
    weight_dtype: Precision = other_dtype_option("the weights")
    routing: str = option(
        _routing,
        "HOW",
        "uniform (the default), balanced or power_law_ALPHA. It never changes the floor.",
        "uniform",
    )
    fidelity: Fidelity | None = fidelity_option()
    sites: int | None = sites_option()
    cold: bool = cold_option()

    def _settle(self) -> None:
        vars(self)["weight_dtype"] = self.weight_dtype or self.dtype
        if self.ep > self.experts:
            raise InputError(f"--ep is {self.ep}, and there are only {self.experts} experts")
        self.operation().check()

    def operation(self) -> ExpertsOp:
        return ExpertsOp(
            self.tokens,
            self.hidden,
            self.width / self.tp,
            self.experts,
            self.top_k,
            self.ep,
            dtype=self.dtype,
            weight_dtype=self.weight_dtype,
            fidelity=self.fidelity,
            balanced=self.routing == "balanced",
            sites=self.sites,
        )

    def summary(self) -> str:
        return f"one chip's share of a layer of {self.experts} experts for {self.tokens:,} tokens"

    def assumes(self) -> tuple[str, ...]:
        floor = "The floor is the busiest chip's, if every token goes to the same few experts."
        skewed = (
            "The expected cost takes routing that is not balanced to be as skewed as was timed."
        )
        return floor, *[skewed] * (self.routing != "balanced")

    def working(self) -> str:
        return "6 x (tokens x top_k / ep, or 1) x hidden x width / tp"
