"""One attention call, without its projections."""

from dataclasses import dataclass
from functools import partial

from factdb.facts.arithmetic import Amount
from factdb.facts.errors import InputError
from factdb.facts.units import parse_count, parse_flag
from factdb.facts.vocabulary import Fidelity, Precision
from factdb.ops.attention import AttentionOp
from factdb.workloads.kernels.kernel import (
    Kernel,
    cold_option,
    dtype_option,
    fidelity_option,
    other_dtype_option,
    sites_option,
)
from factdb.workloads.workload import option


@dataclass(frozen=True, init=False)
class Attention(Kernel):
    """One attention call on one chip, without its projections: causal unless told otherwise."""

    workload = "attention"
    amounts = ("batch", "queries", "context")
    why_impossible = "there are more queries than tokens of context"
    example = "--queries 4096 --context 4096 --heads 32 --kv-heads 8 --head-dim 128 --on h100-sxm"

    batch: int = option(parse_count, "N", "Sequences, all of one length. Default: 1.", 1)
    queries: int = option(parse_count, "N", "New tokens of a sequence: 1 in decode.")
    context: int = option(parse_count, "N", "Tokens up to and including the last new one.")
    heads: int = option(parse_count, "N", "Query heads on this chip.")
    kv_heads: int = option(parse_count, "N", "Key and value heads. Default: --heads.", None)
    head_dim: int = option(parse_count, "N", "Width of a key.")
    value_dim: int = option(parse_count, "N", "Width of a value. Default: --head-dim.", None)
    window: int = option(
        partial(parse_count, least=0), "N", "The most tokens that a query sees. Default: all.", 0
    )
    non_causal: bool = option(parse_flag, None, "Every query sees the whole context.", False)
    dtype: Precision = dtype_option("the arithmetic")
    kv_dtype: Precision = other_dtype_option("the keys and values")
    fidelity: Fidelity | None = fidelity_option()
    sites: int | None = sites_option()
    cold: bool = cold_option()

    def _settle(self) -> None:
        values = vars(self)
        values["kv_heads"] = self.kv_heads or self.heads
        values["value_dim"] = self.value_dim or self.head_dim
        values["kv_dtype"] = self.kv_dtype or self.dtype
        if self.kv_heads > self.heads:
            raise InputError(f"--kv-heads {self.kv_heads} is more than --heads {self.heads}")
        self.operation().check()

    def possible(self) -> Amount:
        return self.non_causal or self.queries <= self.context

    @property
    def _is_latent(self) -> bool:
        return self.kv_heads == 1 and self.value_dim < self.head_dim

    def operation(self) -> AttentionOp:
        return AttentionOp(
            self.batch,
            self.context,
            self.heads,
            self.head_dim,
            self.value_dim,
            self.kv_heads * (self.head_dim + (0 if self._is_latent else self.value_dim)),
            window=self.window or None,
            dtype=self.dtype,
            kv_dtype=self.kv_dtype,
            fidelity=self.fidelity,
            queries=self.queries,
            causal=not self.non_causal,
            sites=self.sites,
        )

    def summary(self) -> str:
        queries = "one query" if self.queries == 1 else f"{self.queries:,} queries"
        return f"this {self.dtype} attention of {queries} over {self.context:,} tokens"

    def assumes(self) -> tuple[str, ...]:
        latent = (
            "With one narrower value head, the value may be a slice of the key, and is not read."
        )
        return (
            "Only the keys and values are read from DRAM, and masked pairs are skipped.",
            *[latent] * self._is_latent,
        )

    def working(self) -> str:
        return "2 x batch x heads x unmasked pairs x (head_dim + value_dim)"
