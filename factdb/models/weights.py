"""The number formats of a run, and the bytes that its weights take in them."""

from collections.abc import Iterable
from typing import NamedTuple

from factdb.facts.vocabulary import Engine, Precision
from factdb.machine.machine import Machine
from factdb.machine.roofs import lacks_type, runs_type
from factdb.models.blocks import Block, Experts, Matrix
from factdb.models.layout import Segment
from factdb.models.model import SIXTEEN_BITS, Model, Quantisation


class Types(NamedTuple):
    """`stored` is the checkpoint's own quantisation, where no weight type overrides it.

    `plain` is the machine's 16-bit type. `by_part` has the likely arithmetic of the parts that
    have formats of their own.
    """

    dtype: Precision
    weights: Precision
    cache: Precision
    stored: Quantisation | None
    plain: Precision
    by_part: tuple[tuple[str, Precision], ...] = ()

    @property
    def activation(self) -> float:
        """Bytes an element between layers, where quantised arithmetic still keeps 16 bits."""
        return max(SIXTEEN_BITS, self.dtype.bytes)

    def bytes_of(self, part: str) -> float:
        return self.stored.bytes_of(part) if self.stored else self.weights.bytes

    def warnings(self) -> tuple[str, ...]:
        if not (self.stored and self.stored.is_least):
            return ()
        return (
            f"The checkpoint does not say which matrices have which format, so all take the "
            f"least, {self.stored.bits:g} bits. It may well be slower and larger: put its "
            "hf_quant_config.json beside the config, or give --weight-dtype.",
        )

    def weight_bytes(self, matrices: Iterable[Matrix], other: int) -> float:
        return sum(m.size * self.bytes_of(m.part) for m in matrices) + other * self.bytes_of(
            "other"
        )


def choose_types(
    machine: Machine,
    stored: Quantisation | None,
    dtype: Precision | None,
    weights: Precision | None,
    cache: Precision | None,
) -> Types:
    """What is not given follows `dtype`, or else the checkpoint, as far as the machine runs it."""
    cache = cache or (stored and stored.cache)
    stored = None if weights or (stored and stored.is_cache_only) else stored
    plain = _first_supported(machine, Precision.bf16, Precision.fp16)
    arithmetic = dtype or _fastest(machine, stored, plain)
    weights = weights or (stored.weights if stored else arithmetic)
    by_part = tuple(
        (own.part, dtype or _first_supported(machine, own.activations, plain))
        for own in (stored.formats if stored else ())
    )
    return Types(arithmetic, weights, cache or dtype or plain, stored, plain, by_part)


def _fastest(machine: Machine, stored: Quantisation | None, plain: Precision) -> Precision:
    """A chip that lacks a mixed checkpoint's 4-bit arithmetic may still run some of it in 8."""
    wanted = stored.activations if stored else None
    if stored and stored.formats and wanted and wanted.bytes < 1:
        has_int8 = any(own.activations is Precision.int8 for own in stored.formats)
        plain = _first_supported(machine, Precision.int8 if has_int8 else Precision.fp8, plain)
    return _first_supported(machine, wanted, plain)


def _first_supported(machine: Machine, wanted: Precision | None, fallback: Precision) -> Precision:
    """A type on the matrix engine comes before one that only the vector engine has."""
    if wanted is None or not machine.remember(runs_type, wanted):
        return fallback
    lacks = [machine.remember(lacks_type, Engine.Matrix, each) for each in (wanted, fallback)]
    return fallback if lacks == [True, False] else wanted


def stored_text(stored: Quantisation) -> str:
    """The width is given where the type's name could mislead."""
    is_near = 0 <= stored.bits - 8 * stored.weights.bytes < 1
    differing = [each for each in stored.formats if each.bits != stored.bits]
    if is_near and not (differing or stored.really):
        return f"Weights are as in the checkpoint: {stored.weights}, with parts in 16 bits."
    own = "".join(f"; {each.part} in {each.bits:.3g}" for each in differing)
    lacking = f" factdb has no {' or '.join(stored.really)}, so the nearest type lends its name."
    return (
        f"Weights are as in the checkpoint: mostly {stored.bits:.3g} bits with their scales, run "
        f"as {stored.weights}{own}{'; parts in 16' * bool(stored.kept)}."
    ) + (lacking if stored.really else "")


def dense_bytes(model: Model, block: Block, types: Types) -> float:
    """A block's weights but for its routed experts."""
    return types.weight_bytes(block.matrices(model.hidden), block.other)


def expert_bytes(model: Model, block: Block, types: Types) -> float:
    """One routed expert."""
    if not isinstance(block, Experts):
        return 0.0
    return types.weight_bytes(block.expert_matrices(model.hidden), block.expert_other)


def head_bytes(model: Model, types: Types) -> float:
    return model.table * types.bytes_of("head") + model.other * types.bytes_of("other")


def table_bytes(model: Model, types: Types) -> float:
    """Of one element of the input table."""
    return types.bytes_of("head" if model.tied else "table")


def checkpoint_bytes(model: Model, stored: Quantisation) -> float:
    """All of the weights, as the checkpoint stores them."""
    types = Types(Precision.bf16, stored.weights, Precision.bf16, stored, Precision.bf16)
    return sum(segment_bytes(model, Segment(model.blocks, len(model.layers), True, True), types))


def segment_bytes(model: Model, segment: Segment, types: Types) -> tuple[float, float]:
    """A pipeline stage's dense weights and its routed experts, before they are shared out."""
    dense = sum(count * dense_bytes(model, block, types) for block, count in segment.blocks)
    if segment.first:
        # A tied table is held once, unless the two ends are on different chips.
        table = 0 if model.tied and segment.last else model.table
        dense += table * table_bytes(model, types) + model.positions * types.bytes_of("other")
    if segment.last:
        dense += head_bytes(model, types)
    routed = (
        count * block.experts * expert_bytes(model, block, types)
        for block, count in segment.blocks
        if isinstance(block, Experts)
    )
    return dense, sum(routed)
