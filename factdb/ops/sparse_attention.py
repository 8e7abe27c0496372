"""Attention to a selected or compressed part of the cache, and the indexer that selects it."""

from typing import NamedTuple

from factdb.facts.arithmetic import Amount, larger, smaller, where
from factdb.facts.errors import InputError
from factdb.facts.keys import Bytes, Count, Number, Type, Whole, Width, WidthOrZero
from factdb.facts.vocabulary import Engine, Precision, Resource
from factdb.machine.machine import Machine
from factdb.machine.resources import Amounts
from factdb.machine.roofs import Compute, faster_type
from factdb.ops.attention import (
    AttentionOp,
    Reach,
    attending_ops,
    check_the_call,
    fastest_type,
    in_a_call,
    mixing_cost,
    queries_in,
)
from factdb.ops.matmul import Level
from factdb.ops.operation import Cost, Estimator, Operation


def _visible(tokens: Amount, stride: int) -> Amount:
    """The entries that all of a sequence's queries can see, with one made every `stride` tokens."""
    entries = tokens // stride
    return entries * (entries - 1) / 2 * stride + entries * (tokens % stride + 1)


class SparseShape(NamedTuple):
    """As in `attention`, but the cache has an entry for every `stride` tokens, and a query attends
    to at most `selected` of them. They are chosen in blocks of `block`, of which the newest may be
    part full. A query also attends to the last `window` tokens, which are kept uncompressed.

    Software probably works on keys and values that are together `usual_width` wide. A prefill
    skips the first tokens that are `cached`, and a step has `drafted` more queries.
    """

    batch: Number
    context: Count
    heads: Number
    head_dim: Count
    value_dim: Count
    kv_elements: Number
    steps: Whole = None
    copies: Number = 1
    selected: Count = None
    block: Width = 1
    stride: Width = 1
    window: Count = None
    usual_width: Count = None
    dtype: Type = Precision.bf16
    kv_dtype: Type = None
    fidelity: Level = None
    cached: Number = 0
    drafted: WidthOrZero = 0


class SparseAttentionOp(SparseShape, Operation):
    op = "sparse_attention"
    is_as_timed = False

    def check(self) -> None:
        check_the_call(self)
        if self.selected and self.selected % self.block:
            raise InputError(f"selected is {self.selected}, not whole blocks of {self.block}")

    def least(self, machine: Machine) -> Amounts:
        """A decode step reads what it attends to, and a prefill writes every new entry. Drafted
        tokens may select the same entries as the first."""
        if self.steps is None:
            made = self.context // self.stride - self.cached // self.stride
            moved = made + smaller(self.context, self.window or 0)
        else:
            moved = in_a_call(self._pairs_up_to, self, 0)
        dtype, ops = fastest_type(self, machine), attending_ops(self, self._pairs)
        size = self.batch * moved * (self.kv_elements * (self.kv_dtype or self.dtype).bytes)
        return Amounts({Resource.Dram: size}, [Compute(dtype, ops, Engine.Matrix, self.fidelity)])

    def likely(self, estimator: Estimator) -> list[Cost]:
        """As dense attention, over as many entries as the mean query attends to."""
        queries = queries_in(self)
        half = (self.usual_width or self.head_dim + self.value_dim) / 2
        # Each query of a step gathers its own entries, as one more sequence would.
        batch, rows = (self.batch, queries) if self.steps is None else (self.batch * queries, 1)
        shape = batch, larger(self._pairs / queries, 1), self.heads, half, half
        dense = AttentionOp(*shape, self.kv_elements, None, self.copies, queries=rows)
        types = {key: getattr(self, key) for key in ("dtype", "kv_dtype", "fidelity")}
        return dense._replace(causal=False, **types).likely(estimator)

    @property
    def _pairs(self) -> Amount:
        return in_a_call(self._pairs_up_to, self, self.drafted)

    def _pairs_up_to(self, tokens: Amount) -> Amount:
        near = Reach(self.window).pairs(tokens) if self.window else 0
        if self.selected is None:
            return near + _visible(tokens, self.stride)
        early = smaller(tokens, self.selected * self.stride)
        whole_blocks = (tokens - early) * (self.selected - self.block)
        newest = Reach(chunk=self.block).pairs(tokens - early)
        return near + _visible(early, self.stride) + whole_blocks + newest


class IndexerShape(NamedTuple):
    """Each query scores every cached key with `heads` heads, to choose `selected` of them. There is
    a key for every `stride` tokens, and the chip has `kv_elements` of each, in `kv_dtype`.

    The queries are made by `weights` weights, which take `weight_bytes` in all. Software probably
    repeats the scoring on `copies` chips. The other keys are as in `sparse_attention`.
    """

    batch: Number
    context: Count
    heads: Number
    head_dim: Count
    kv_elements: Number
    selected: Count
    steps: Whole = None
    copies: Number = 1
    stride: Width = 1
    weights: Number = 0
    weight_bytes: Bytes = 0
    dtype: Type = Precision.bf16
    kv_dtype: Type = None
    fidelity: Level = None
    cached: Number = 0
    drafted: WidthOrZero = 0


class IndexerOp(IndexerShape, Operation):
    op = "indexer"
    is_as_timed = False

    def check(self) -> None:
        check_the_call(self)

    def least(self, machine: Machine) -> Amounts:
        """While there are no more keys than are selected, no query need be made or scored."""
        unscored = (self.selected + 1) * self.stride - 1
        return self._amounts(machine, self.kv_dtype or self.dtype, unscored, 1)

    def likely(self, estimator: Estimator) -> list[Cost]:
        """Few kernels can score keys of less than 8 bits."""
        keys = self.kv_dtype or self.dtype
        usual = keys if keys.bytes >= 1 else Precision.fp8
        amounts = self._amounts(estimator.machine, usual, 0, self.copies)
        return [mixing_cost(amounts, self.dtype, estimator)]

    def _amounts(
        self, machine: Machine, keys: Precision, unscored: Amount, copies: Amount
    ) -> Amounts:
        def scored(tokens: Amount) -> Amount:
            return _visible(tokens, self.stride) - _visible(smaller(tokens, unscored), self.stride)

        pairs = in_a_call(scored, self, self.drafted)
        queries = in_a_call(lambda tokens: larger(tokens - unscored, 0), self, self.drafted)
        if self.steps is None:
            moved = self.context // self.stride - where(queries > 0, 0, self.cached // self.stride)
        else:
            moved = in_a_call(scored, self, 0)
        size = self.batch * moved * (self.kv_elements * keys.bytes)
        size = size + smaller(queries, 1) * self.weight_bytes
        # Keys too narrow for the chip's arithmetic may still be scored in fp8.
        dtype = self.dtype
        for narrower in (Precision.fp8, keys) if keys.bytes < 1 else (keys,):
            dtype = machine.remember(faster_type, dtype, narrower, self.fidelity)
        work = (dtype, pairs * (self.heads * self.head_dim)), (self.dtype, queries * self.weights)
        compute = [
            Compute(each, self.batch * products * (2 * copies), Engine.Matrix, self.fidelity)
            for each, products in work
        ]
        return Amounts({Resource.Dram: size * copies}, compute)
