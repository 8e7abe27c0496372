"""One forward pass of a model, as stages of operations on its busiest chip."""

from collections.abc import Iterator, Sequence
from math import gcd
from typing import Any, NamedTuple

from factdb.facts.arithmetic import Amount, ceiling, smaller
from factdb.facts.vocabulary import Word
from factdb.machine.links import Collective, CollectiveKind
from factdb.machine.machine import Machine
from factdb.models import blocks
from factdb.models.layout import Layout, node_crossings
from factdb.models.memory import cache_ways
from factdb.models.model import Model
from factdb.models.parts import Part, parts
from factdb.models.weights import Types
from factdb.ops.attention import AttentionOp
from factdb.ops.collective import CollectiveOp
from factdb.ops.experts import ExpertsOp, touched
from factdb.ops.matmul import MatmulOp
from factdb.ops.norms import NormsOp
from factdb.ops.operation import Operation
from factdb.ops.stage import Stage, in_cache, with_least_work


class KvShard(Word):
    """How tensor parallelism cuts the cache."""

    heads = "heads"
    batch = "batch"


class Deployment(NamedTuple):
    """All that stays fixed while the batch and the lengths vary.

    `node` is the chips that the links join, and `credit` the bytes that a chip may find in cache.
    """

    model: Model
    layout: Layout
    types: Types
    node: int | None
    credit: float
    fidelity: Any
    kv_shard: KvShard | None
    overlap: bool

    def per_node(self, ranks: int, stride: int) -> int | None:
        """How many of some ranks, that are `stride` chips apart, share a node."""
        return self.node and max(1, min(ranks, self.node // stride))


class Forward(NamedTuple):
    """`sequences` go through one replica together, and `pooled` through one set of experts.

    Each adds `tokens`, after `start` that are cached. With `steps`, it is the mean of that many
    decode steps, whose tokens after the first are drafted. So many run `together`, on different
    chips of a pipeline. In `training`, every position has logits and nothing is cached.
    """

    sequences: Amount
    pooled: Amount
    tokens: Amount
    start: Amount = 0
    steps: Amount = None
    together: Amount = 1
    training: bool = False

    @property
    def is_prefill(self) -> bool:
        return self.steps is None and not self.training


def forward_stages(run: Forward, deployment: Deployment, pp: int) -> list[Stage]:
    """With operations, and as yet no amounts. The head is the last."""
    layout = deployment.layout
    ways = layout.tp * layout.replicas * run.together
    listed = deployment.model.remember(parts, deployment.types, pp)
    stages = []
    for part in listed:
        rows = run.sequences * (1 if part is listed[-1] and run.is_prefill else run.tokens)
        # Experts on other replicas return their results by all-to-all, in place of an all-reduce.
        far = isinstance(part.block, blocks.Experts) and layout.sharing > 1
        reduces = part.reduces and layout.tp > 1 and not far
        reduction = Collective(CollectiveKind.all_reduce, _activations(run, deployment), layout.tp)
        stage = Stage(
            part.name + part.suffix, part.layers, ways, group=part.group, groups=part.groups
        )
        stages.append(
            stage._replace(
                launches=part.launches + reduces,
                collective=reduction if reduces else None,
                overlap=deployment.overlap,
                operations=tuple(_operations(part, rows, run, deployment)),
            )
        )
        if layout.cp > 1 and (exchange := _context_exchange(part, run, deployment)):
            operations = *stages[-1].operations, exchange
            stages[-1] = stages[-1]._replace(operations=operations, overlap=True)
        if far and isinstance(part.block, blocks.Experts):
            exchanges = _expert_exchanges(part.block, run, deployment).items()
            stages += [
                stage._replace(name=n + part.suffix, operations=(op,)) for n, op in exchanges
            ]
    return stages


def with_amounts(stages: Sequence[Stage], deployment: Deployment, machine: Machine) -> list[Stage]:
    """Each chip along the pipeline gets the cache credit once a pass, spread over its stages."""
    cold = [with_least_work(stage, machine) for stage in stages]
    if not deployment.credit:
        return cold
    traffic = sum(stage.repeat * stage.dram_per_chip for stage in cold)
    share = smaller(deployment.credit * deployment.layout.pp / traffic, 1.0)
    return [in_cache(s, s.dram_per_chip * share) if s.compute else s for s in cold]


def _operations(
    part: Part, rows: Amount, run: Forward, deployment: Deployment
) -> Iterator[Operation]:
    types, tp, block = deployment.types, deployment.layout.tp, part.block
    for matrix in part.matrices:
        n = matrix.outputs if matrix.gathers else matrix.outputs / tp
        k = matrix.inputs / tp if matrix.gathers else matrix.inputs
        yield MatmulOp(rows, n, k, fused=True, **_matmul_types(matrix.part, deployment))
    if part.other:
        yield NormsOp(part.other * types.bytes_of("other") / tp)
    if isinstance(block, blocks.Attending):
        yield _attention(block, run, deployment)
    elif isinstance(block, blocks.Indexer):
        yield _indexer(block, run, deployment)
    elif isinstance(block, blocks.Recurrence):
        yield _recurrence(block, run, deployment)
    elif isinstance(block, blocks.Experts):
        yield from _experts(block, run, deployment)


def _matmul_types(part: str, deployment: Deployment) -> dict[str, Any]:
    """A part that the checkpoint leaves in 16 bits is probably multiplied in 16 bits."""
    types = deployment.types
    width = types.bytes_of(part)
    kept = types.stored is not None and width == types.activation and types.dtype.bytes < width
    dtype = types.plain if kept else types.dtype
    stored = types.weights
    if own := types.stored and types.stored.format_of(part):
        dtype, stored = dict(types.by_part)[part], own.weights
    weights = dtype if width == dtype.bytes and stored.bytes != width else stored
    return {
        "dtype": dtype,
        "weight_dtype": None if weights is dtype else weights,
        "out_dtype": None if dtype.bytes == types.activation else types.plain,
        "weight_bytes": None if width == weights.bytes else width,
        "floor_dtype": types.dtype if kept or dtype is not types.dtype else None,
        "fidelity": deployment.fidelity,
    }


def _over_the_cache(block: blocks.Caching, run: Forward, deployment: Deployment) -> dict[str, Any]:
    """Unless the layout says how the cache is cut, it could have no copies but probably has."""
    types, tp, shard = deployment.types, deployment.layout.tp, deployment.kv_shard
    at_best = cache_ways(block, tp, by_heads=shard is KvShard.heads)
    as_usual = cache_ways(block, tp, by_heads=shard is not KvShard.batch)
    uncached = run.training
    if isinstance(block, blocks.Attention):
        # A key that follows from its value need not be cached, but usually is.
        at_best *= 1 + block.keys_as_values
        uncached |= block.borrows_cache and run.steps is None
    return {
        "batch": run.sequences,
        "context": run.start + (run.tokens if run.steps is None else 1),
        "heads": block.heads / tp,
        "kv_elements": 0 if uncached else block.kv_elements / at_best,
        "steps": run.steps,
        "copies": at_best / as_usual,
        "dtype": types.dtype,
        "kv_dtype": None if run.training else types.cache,
        "fidelity": deployment.fidelity,
    }


def _other_queries(run: Forward) -> dict[str, Amount]:
    return {"cached": run.start} if run.steps is None else {"drafted": run.tokens - 1}


def _attention(block: blocks.Attending, run: Forward, deployment: Deployment) -> Operation:
    keys = _over_the_cache(block, run, deployment)
    keys["head_dim"], keys["value_dim"] = block.widths(decoding=run.steps is not None)
    stride = block.stride if isinstance(block, blocks.CompressedAttention) else 0
    if not (block.selected or stride):
        keys |= _other_queries(run)
        return AttentionOp(**keys, window=block.reach.window, chunk=block.reach.chunk)
    from factdb.ops.sparse_attention import SparseAttentionOp

    # Each query has entries of its own, so even a prefill does not usually expand a latent.
    return SparseAttentionOp(
        **keys | _other_queries(run),
        selected=block.selected,
        block=block.selected_block if isinstance(block, blocks.Attention) else 1,
        stride=stride or 1,
        window=block.reach.window,
        usual_width=sum(block.widths(decoding=True)),
    )


def _indexer(block: blocks.Indexer, run: Forward, deployment: Deployment) -> Operation:
    from factdb.ops.sparse_attention import IndexerOp

    types, tp = deployment.types, deployment.layout.tp
    keys = _over_the_cache(block, run, deployment)
    if block.key_dtype and block.key_dtype.bytes < types.cache.bytes:
        keys["kv_dtype"] = block.key_dtype
    if run.training:
        # A step counts three times the forward pass, and a choice has no backward pass.
        keys["batch"] = run.sequences / 3
    matrices = block.query_matrices(deployment.model.hidden)
    return IndexerOp(
        **keys | _other_queries(run),
        head_dim=block.head_dim,
        selected=block.selected,
        stride=block.stride,
        weights=sum(matrix.size for matrix in matrices) / tp,
        weight_bytes=types.weight_bytes(matrices, 0) / tp,
    )


def _recurrence(block: blocks.Recurrence, run: Forward, deployment: Deployment) -> Operation:
    from factdb.ops.recurrence import RecurrenceOp

    types, tp = deployment.types, deployment.layout.tp
    size = 0.0 if run.training else block.state_bytes(types.activation) / tp
    state = block.state / tp, size, types.dtype, deployment.fidelity
    return RecurrenceOp(run.sequences, run.tokens, *state)


def _context_exchange(part: Part, run: Forward, deployment: Deployment) -> CollectiveOp | None:
    """A chip's keys and values must reach others once, and probably go round to them all. Under a
    window, or where each query selects a few, far fewer need to."""
    block, layout = part.block, deployment.layout
    if not isinstance(block, blocks.Attending) or any(block.reach) or block.selected:
        return None
    width = min(deployment.types.cache.bytes, deployment.types.activation)
    if isinstance(block, blocks.Attention):
        if block.borrows_cache:
            return None
        width /= 1 + block.keys_as_values
    size = run.sequences * run.tokens * (block.kv_elements * width / layout.tp)
    per_node = deployment.per_node(layout.cp, layout.tp)
    return CollectiveOp(CollectiveKind.all_to_all, size, layout.cp, per_node, copies=layout.cp)


def _experts(block: blocks.Experts, run: Forward, deployment: Deployment) -> Iterator[Operation]:
    tp, ep = deployment.layout.tp, deployment.layout.ep
    cut = tp // gcd(tp, ep)
    hidden = block.latent or deployment.model.hidden
    shape = hidden, block.width / cut, block.experts, block.top_k, ep, block.gated
    yield ExpertsOp(run.pooled * run.tokens, *shape, **_matmul_types("experts", deployment))
    if block.expert_other:
        biases = block.expert_other * deployment.types.bytes_of("other")
        yield NormsOp(ceiling(block.top_k, ep) * biases / cut)


def _expert_exchanges(
    block: blocks.Experts, run: Forward, deployment: Deployment
) -> dict[str, CollectiveOp]:
    """A token must go to one rank and back, and probably goes to all that hold its experts."""
    layout, types = deployment.layout, deployment.types
    ranks, copies = layout.tp * layout.sharing, touched(layout.ep, 1, block.top_k)
    elements = run.pooled * run.tokens * ((block.latent or deployment.model.hidden) / ranks)
    widths = {"expert dispatch": types.dtype.bytes, "expert combine": types.activation}
    return {
        name: CollectiveOp(CollectiveKind.all_to_all, elements * width, ranks, None, copies, True)
        for name, width in widths.items()
    }


def _activations(run: Forward, deployment: Deployment) -> Amount:
    """The bytes that one replica passes from one layer to the next."""
    return run.sequences * run.tokens * (deployment.model.hidden * deployment.types.activation)


def pipeline_sends(
    run: Forward, deployment: Deployment, stride: int
) -> list[tuple[str, int, Collective]]:
    """Each chip of a stage sends its share to its twin in the next: name, count and collective."""
    tp, pp = deployment.layout.tp, deployment.layout.pp
    far = node_crossings(pp, stride, deployment.node)
    size = _activations(run, deployment) / tp
    sends = (("pipeline sends", pp - 1 - far, None), ("pipeline sends across nodes", far, 1))
    return [
        (name, count, Collective(CollectiveKind.send, size, 2, per_node))
        for name, count, per_node in sends
        if count
    ]
