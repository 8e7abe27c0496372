"""Attention over a cache, without its projections."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from factdb.facts.arithmetic import Amount, ceiling, larger, smaller, where
from factdb.facts.errors import InputError
from factdb.facts.keys import Count, Flag, Number, Type, Whole
from factdb.facts.vocabulary import Engine, Precision, Resource
from factdb.machine.machine import Machine
from factdb.machine.resources import Amounts
from factdb.machine.roofs import Compute, faster_type
from factdb.ops import matmul
from factdb.ops.operation import (
    Cost,
    Estimator,
    FitForm,
    Operation,
    Parameter,
    Values,
    efficiency,
    smooth_maximum,
)
from factdb.ops.sites import on_sites

# Kernels work in tiles: so many queries of a prompt, or so many heads of one new token.
_QUERY_TILE, _HEAD_TILE, _HEADS_IN_BLOCK = 128, 16, 64
MOST_DRAFTED = 64


class Reach(NamedTuple):
    """How far back a query looks: everywhere, over a sliding `window`, or within its `chunk`."""

    window: int | None = None
    chunk: int | None = None

    def pairs(self, tokens: Amount) -> Amount:
        """The query-key pairs of a whole sequence, under a causal mask."""
        if self.chunk:
            return tokens // self.chunk * _triangle(self.chunk) + _triangle(tokens % self.chunk)
        if self.window:
            growing = smaller(tokens, self.window)
            return _triangle(growing) + (tokens - growing) * self.window
        return _triangle(tokens)

    def held(self, tokens: Amount) -> Amount:
        """The most tokens that the cache holds on the way to this length."""
        limit = self.chunk or self.window
        return smaller(tokens, limit) if limit else tokens


def _triangle(tokens: Amount) -> Amount:
    return tokens * (tokens + 1) / 2


def in_a_call(total: Callable[[Amount], Amount], call: Any, drafted: int) -> Amount:
    """Of a `total` over a sequence: what a prefill adds, or the mean of some decode steps.

    The `call` is any shape with `context`, `steps` and `cached`.
    """
    if call.steps is None:
        return total(call.context) - total(call.cached)
    starts = (call.context - 1 + ahead for ahead in range(1 + drafted))
    return sum(total(start + call.steps) - total(start) for start in starts) / larger(call.steps, 1)


def queries_in(call: Any) -> Amount:
    """Of one sequence: the tokens that a prefill computes, or a step's own and its drafted ones."""
    return call.context - call.cached if call.steps is None else 1 + call.drafted


def attending_ops(call: Any, pairs: Amount) -> Amount:
    """Each head scores a key and weighs a value, for each of a sequence's query-key `pairs`."""
    return call.batch * pairs * (2 * call.heads * (call.head_dim + call.value_dim))


def fastest_type(call: Any, machine: Machine) -> Precision:
    """Real kernels over an fp8 cache do their arithmetic in fp8, and beat the bf16 roof."""
    return machine.remember(faster_type, call.dtype, call.kv_dtype or call.dtype, call.fidelity)


def check_the_call(call: Any) -> None:
    if call.cached >= call.context:
        raise InputError(f"cached leaves none of the context of {call.context} to compute")
    if call.drafted > MOST_DRAFTED:
        raise InputError(f"drafted is more than the limit of {MOST_DRAFTED}")


class MixingCost(NamedTuple):
    """It does as well as a matmul, but for a runtime's own rate of reading the cache."""

    fit: Values
    compute_s: Amount
    memory_s: Amount

    def _share_in(self, runtime: Values) -> Amount:
        return runtime["cache_efficiency"]

    def seconds(self, runtime: Values | None) -> Amount:
        dram = self._share_in(runtime) if runtime else self.fit["dram_efficiency"]
        matrix = (runtime or self.fit)["matrix_efficiency"]
        return larger(self.compute_s / matrix, self.memory_s / dram)


def mixing_cost(amounts: Amounts, dtype: Precision, estimator: Estimator) -> MixingCost:
    fit = estimator.values(matmul.FORM, matmul.types_key(dtype, dtype), exact=False)
    return MixingCost(fit, *estimator.peak_times(amounts))


class AttentionForm(FitForm):
    family = "attention"
    is_built_on = True
    # fmt: off
    parameters = (
        Parameter("prefill_startup", 1.1e-5, 0.0, 1.0, "Fixed cost of a call with many queries."),
        Parameter("decode_startup", 1.1e-5, 0.0, 1.0, "Fixed cost of a call with one query."),
        efficiency("matrix", 0.8, "Share of the matrix roof that whole tiles sustain."),
        efficiency("dram", 0.85, "Share of DRAM bandwidth at which the cache is read."),
        Parameter("softmax_cost", 4e-13, 0.0, 1e-6, "The chip's time for the softmax of a score."),
        Parameter("depth_cost", 1.2e-8, 0.0, 1e-3, "Serial time of each key that a prefill sees."),
        Parameter("passes", 2.5, 0.0, 50.0, "Unhidden passes over the queries and the outputs."),
        Parameter("block_cost", 1e-8, 0.0, 1e-3, "The chip's time to set up a tile of queries."),
    )
    # fmt: on

    def first_guess(self, measured: Any, floors: Any, sizes: Mapping[str, Any]) -> dict[str, float]:
        return dict.fromkeys(("prefill_startup", "decode_startup"), float(measured.min()))


FORM = AttentionForm()


class AttentionCost(NamedTuple):
    """The amounts are for one sequence of the `batch`. `scores` and `compute_s` are of whole tiles,
    and `pass_s` is a pass over queries and outputs."""

    fit: Values
    batch: Amount
    decoding: Amount
    compute_s: Amount
    memory_s: Amount
    pass_s: Amount
    scores: Amount
    depth: Amount
    blocks: Amount

    def seconds(self, runtime: Values | None) -> Amount:
        fit = self.fit
        each = smooth_maximum(
            2,
            self.compute_s / fit["matrix_efficiency"],
            self.memory_s / fit["dram_efficiency"],
            fit["softmax_cost"] * self.scores,
        )
        unhidden = fit["passes"] * self.pass_s + fit["block_cost"] * self.blocks
        busy = smooth_maximum(2, self.batch * each, fit["depth_cost"] * self.depth)
        busy = busy + self.batch * unhidden
        startup = where(self.decoding, fit["decode_startup"], fit["prefill_startup"])
        if runtime is None:
            return startup + busy
        return startup * (1 - runtime["fusion"]) + busy * runtime.get("attention_scale", 1.0)


class AttentionShape(NamedTuple):
    """With `steps`, the mean of so many decode steps, of which the first attends to `context`
    tokens. With `queries`, one call for the last so many of those. With neither, the prefill of
    them all, but for the first so many that are `cached`. A step has `drafted` more queries.

    The chip caches `kv_elements` of each token, and software probably keeps `copies` times that.
    """

    batch: Number
    context: Count
    heads: Number
    head_dim: Count
    value_dim: Count
    kv_elements: Number
    steps: Whole = None
    copies: Number = 1
    window: Count = None
    chunk: Count = None
    dtype: Type = Precision.bf16
    kv_dtype: Type = None
    fidelity: matmul.Level = None
    queries: Count = None
    causal: Flag = True
    sites: Count = None
    cached: Number = 0
    drafted: Whole = 0


class AttentionOp(AttentionShape, Operation):
    op = "attention"
    form = FORM

    def check(self) -> None:
        check_the_call(self)
        if self.steps is not None and (self.queries or not self.causal):
            raise InputError("steps are causal and have one query each")
        if self.causal and self.queries and self.queries > self.context:
            raise InputError(f"{self.queries} queries are more than the context of {self.context}")

    def least(self, machine: Machine) -> Amounts:
        return self._amounts(machine, fastest_type(self, machine), 1)

    def likely(self, estimator: Estimator) -> list[Cost]:
        machine = estimator.machine
        if not estimator.has(FORM):
            amounts = self._amounts(machine, self.dtype, self.copies)
            return [mixing_cost(amounts, self.dtype, estimator)]
        amounts = self._replace(batch=1)._amounts(machine, self.dtype, self.copies)
        queries, widths = self._queries, self.head_dim + self.value_dim
        decoding, (pairs, _) = self.steps is not None or queries <= 1, self._pairs_and_tokens()
        rows, spare_keys, blocks = self._tiles(decoding)
        scores = rows * (pairs / queries + spare_keys)
        tiled = amounts._replace(compute=[amounts.compute[0]._replace(ops=scores * (2 * widths))])
        ends = Amounts({Resource.Dram: queries * (2 * self.heads * widths)})
        depth = where(decoding, 0, self._reach.held(self.context) * (widths / 256))
        times = *estimator.peak_times(tiled), estimator.peak_times(ends)[1]
        fit = estimator.values(FORM, ())
        return [AttentionCost(fit, self.batch, decoding, *times, scores, depth, blocks)]

    def _tiles(self, decoding: Amount) -> tuple[Amount, Amount, Amount]:
        """For one sequence: the rows of scores, the masked keys that a row still pays for, and the
        blocks. In decoding, the heads that share a key fill a tile in place of queries."""
        kv_heads = larger(self.kv_elements * self.copies / (self.head_dim + self.value_dim), 1)
        sharing, tiles = self.heads / kv_heads, self.heads * ceiling(self._queries, _QUERY_TILE)
        slides = self._reach.held(self.context) < self.context
        return (
            where(
                decoding,
                kv_heads * ceiling(sharing * (1 + self.drafted), _HEAD_TILE) * _HEAD_TILE,
                tiles * _QUERY_TILE,
            ),
            where(decoding, _QUERY_TILE / 4, where(slides, _QUERY_TILE, _QUERY_TILE / 2)),
            where(decoding, kv_heads * ceiling(sharing, _HEADS_IN_BLOCK), tiles),
        )

    @property
    def _queries(self) -> Amount:
        return queries_in(self) if self.queries is None else self.queries

    @property
    def _reach(self) -> Reach:
        return Reach(self.window, self.chunk)

    @property
    def is_as_timed(self) -> bool:
        return self.causal and not self.sites

    def sizes(self) -> dict[str, Amount]:
        shape = {"heads": self.heads, "head_dim": self.head_dim}
        return {"batch": self.batch, "queries": self._queries, "context": self.context} | shape

    def _pairs_and_tokens(self) -> tuple[Amount, Amount]:
        """A decode step reads all that it attends to, and a prefill writes what it keeps."""
        reach, context = self._reach, self.context
        if not self.causal:
            queries = context if self.queries is None else self.queries
            return queries * reach.held(context), reach.held(context)
        if self.queries is not None:
            before = context - self.queries
            # All that the first query sees, and then the other new tokens.
            seen = reach.pairs(before + 1) - reach.pairs(before) + self.queries - 1
            return reach.pairs(context) - reach.pairs(before), seen
        pairs = in_a_call(reach.pairs, self, self.drafted)
        if self.steps is None:
            return pairs, reach.held(context)
        return pairs, in_a_call(reach.pairs, self, 0) if self.drafted else pairs

    def _amounts(self, machine: Machine, dtype: Precision, copies: Amount) -> Amounts:
        pairs, moved = self._pairs_and_tokens()
        ops = attending_ops(self, pairs)
        size = self.kv_elements * copies * (self.kv_dtype or self.dtype).bytes
        compute = on_sites(Compute(dtype, ops, Engine.Matrix, self.fidelity), self.sites, machine)
        return Amounts({Resource.Dram: self.batch * moved * size}, [compute])
