"""One optimiser step of mixed-precision training with Adam."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from factdb.facts.arithmetic import Amount, ceiling, larger, smaller, some
from factdb.facts.errors import InputError, quoted
from factdb.facts.units import parse_amount, parse_count, parse_length, parse_share
from factdb.facts.vocabulary import Engine, Word
from factdb.machine.links import Collective, CollectiveKind
from factdb.machine.machine import Machine
from factdb.machine.resources import capacity_of
from factdb.machine.roofs import Compute
from factdb.models.blocks import Experts
from factdb.models.layout import Segment, expert_excess, segments
from factdb.models.memory import Memory, busiest, saved_elements
from factdb.models.model import Quantisation
from factdb.models.room import NANOTRON
from factdb.models.weights import segment_bytes
from factdb.ops.runtime import Runtime
from factdb.ops.stage import Extra, Stage, in_cache
from factdb.ops.training import TrainingOp
from factdb.workloads.forward import (
    Deployment,
    Forward,
    forward_stages,
    pipeline_sends,
    with_amounts,
)
from factdb.workloads.model_workload import ModelWorkload, cp_option, memory_fraction_option
from factdb.workloads.workload import Lowering, Tokens, option

# A master copy and two moments, each in 32 bits.
_OPTIMISER_BYTES = 12
_SCALES = {"K": "e3", "M": "e6", "B": "e9", "G": "e9", "T": "e12"}


class Recompute(Word):
    none = "none"
    selective = "selective"
    full = "full"


class Schedule(Word):
    one_f_one_b = "1f1b"
    zero_bubble = "zero-bubble"


def _parse_tokens(value: object) -> float:
    scaled = re.fullmatch(r"\s*([0-9.,]+)\s*([KMBGT])\s*", str(value).upper())
    tokens = parse_amount(scaled[1] + _SCALES[scaled[2]] if scaled else value, "")
    if tokens < 1:
        raise InputError(f"{quoted(value)} is not a number of tokens, such as 15T or 300B")
    return tokens


def _parse_zero(value: object) -> int:
    if (level := parse_count(value, 0)) > 3:
        raise InputError(f"{quoted(value)} is not 0, 1, 2 or 3")
    return level


@dataclass(frozen=True, init=False)
class Train(ModelWorkload):
    """One optimiser step of a model, over --batch sequences."""

    workload = "train"
    amounts = ("batch", "context")
    example = "llama-3.1-8b --context 8192 --batch 128 --dp 64 --zero 3 --tokens 15T --on dgx-h100"

    context: Amount = option(parse_length, "T", "Tokens in each sequence.")
    micro_batch: int | None = option(
        parse_count, "N", "Sequences a pass. Default: a replica's all, or 1 in a pipeline.", None
    )
    recompute: Recompute | str = option(
        Recompute.parse, "HOW", "none (the default), selective (attention) or full.", Recompute.none
    )
    zero: int = option(
        _parse_zero,
        "LEVEL",
        "Shard the optimiser state (1), gradients too (2), weights too (3).",
        0,
    )
    schedule: Schedule | str = option(
        Schedule.parse, "NAME", "1f1b (the default) or zero-bubble.", Schedule.one_f_one_b
    )
    interleave: int = option(parse_count, "V", "Chunks of layers on each pipeline stage.", 1)
    tokens: float | None = option(_parse_tokens, "N", "Price a whole run too: 15T, 300B.", None)
    mfu: float | None = option(parse_share, "SHARE", "Also at this utilisation: 0.4.", None)
    cp: int = cp_option()
    memory_fraction: float | None = memory_fraction_option()

    def _settle(self) -> None:
        super()._settle()
        layers = len(self.model.layers)
        # The input table and the head may each have a chunk with no layer in it.
        if self.pp * self.interleave > layers + 2:
            most = (layers + 2) // self.pp
            raise InputError(f"--interleave {self.interleave} needs more layers: try {most}")
        if not self.possible():
            nearest = ceiling(self.batch, self.least_batch) * self.least_batch
            raise InputError(
                f"--batch {self.batch} does not give each of {self.dp} replicas whole "
                f"micro-batches of {self.micro_batch or 1}: try --batch {nearest}"
            )

    @property
    def least_batch(self) -> int:
        return self.dp * (self.micro_batch or 1)

    def possible(self) -> Amount:
        return self.batch % self.least_batch == 0

    def _stored(self) -> Quantisation | None:
        return None

    @property
    def _micro(self) -> Amount:
        return self.micro_batch or (1 if self.pp > 1 else self.batch // self.dp)

    @property
    def _share(self) -> Amount:
        """The sequences' worth of tokens that a chip has of each micro-batch."""
        return self._micro / self.cp if self.cp > 1 else self._micro

    @property
    def _micro_batches(self) -> Amount:
        return self.batch // (self.dp * self._micro)

    def _forward(self) -> Forward:
        return Forward(self._share, self._share * self.layout.sharing, self.context, training=True)

    def _forward_stages(self, machine: Machine) -> list[Stage]:
        """For one micro-batch. All pipeline stages work at once, so they are not told apart."""
        deployment = self.deployment(machine)
        return with_amounts(forward_stages(self._forward(), deployment, 1), deployment, machine)

    def _ops(self, stages: Iterable[Stage]) -> Amount:
        """The forward operations of some stages, over the whole batch."""
        return (
            sum(s.repeat * entry.ops for s in stages for entry in s.compute) * self._micro_batches
        )

    def _attention_ops(self, forward: Sequence[Stage]) -> Amount:
        kinds = "attention", "sparse_attention"
        return self._ops(s for s in forward if s.operations[0].op in kinds)

    def _recomputed(self, forward: Sequence[Stage]) -> Amount:
        if self.recompute is Recompute.selective:
            return self._attention_ops(forward)
        return self._ops(forward[:-1]) if self.recompute is Recompute.full else 0.0

    def stages(self, machine: Machine) -> tuple[Stage, ...]:
        """Whole passes are sums of operations, so these stages have amounts and no shapes."""
        deployment, forward = self.deployment(machine), self._forward_stages(machine)
        whole, again = self._ops(forward), self._recomputed(forward)
        ahead = [self._spread(stage) for stage in forward]
        reduction, gather = self._data_parallel(deployment)
        name = "backward pass and gradient reduction" if reduction else "backward pass"
        backward = self._whole_pass(name, ahead, 2 * whole + again, 2, deployment, reduction)
        # A chip that keeps only a shard cannot hold the whole from one micro-batch to the next.
        if reduction and self.zero >= 2:
            backward = self._for_each_micro_batch(backward)
        extra, update = self._extra(forward, deployment), self._update(deployment)
        backward = _with_share(backward, extra, 2 / 3)
        if gather:
            name = "forward pass and weight gathering"
            first = self._whole_pass(name, ahead, whole, 1, deployment, gather)
            first = self._for_each_micro_batch(first) if self.zero == 3 else first
            first = _with_share(first, extra, 1 / 3)
            ahead = [first, *(_only_collective(stage) for stage in ahead if _is_exposed(stage))]
        else:
            update = _with_share(update, extra, 1 / 3)
        stride = self.tp * self.layout.replicas
        sends = (
            self._spread(Stage(name, 2 * count, stride, collective=send))
            for name, count, send in pipeline_sends(self._forward(), deployment, stride)
        )
        bubble = self._bubble(3 * self._ops(forward[:-1]) + again, deployment)
        stages, runtime = (*ahead, backward, *sends, *bubble, update), self._runtime(deployment)
        return tuple(stage._replace(runtime=runtime) for stage in stages)

    def _runtime(self, deployment: Deployment) -> Runtime:
        return self._runtime_at(deployment.types.dtype, self.batch // self.dp, self.context)

    def _extra(self, forward: Sequence[Stage], deployment: Deployment) -> Extra:
        """A pipeline's bubble and a second forward pass lengthen it as they do the arithmetic."""
        model, types = self.model, deployment.types
        layers, runs = len(model.layers), self._micro_batches / self.pp
        entering = runs * self._share * self.context * (model.hidden * types.activation / self.tp)
        picks = sum(count * b.top_k for b, count in model.blocks if isinstance(b, Experts))
        attention = 3 * self._attention_ops(forward) / self.layout.chips
        amounts = runs * layers, entering * layers, entering * picks, attention
        times = (4 / 3 if self.recompute is Recompute.full else 1) * (1 + self._idle_share)
        return Extra(TrainingOp(*amounts, types.plain, deployment.fidelity), times)

    def _spread(self, stage: Stage) -> Stage:
        """The stage for every micro-batch, with a pipeline's share of the work on each chip."""
        runs = stage.repeat * self._micro_batches
        repeat = ceiling(runs, self.pp)
        # Repeats are whole, so where they are rounded up the work of each is scaled down.
        share, collective = runs / (self.pp * repeat), stage.collective
        return _scaled(stage, share, share * self.pp)._replace(
            repeat=repeat,
            ways=self.layout.chips,
            collective=collective and collective._replace(bytes=collective.bytes * share),
        )

    def _compute(self, ops: Amount, deployment: Deployment) -> tuple[Compute]:
        return (Compute(deployment.types.dtype, ops, Engine.Matrix, deployment.fidelity),)

    def _whole_pass(
        self,
        name: str,
        ahead: Sequence[Stage],
        ops: Amount,
        kernels: int,
        deployment: Deployment,
        collective: Collective | None,
    ) -> Stage:
        """As one stage, so that a collective can hide behind all of it."""
        return Stage(
            name,
            ways=self.layout.chips,
            launches=kernels * sum(stage.repeat * stage.launches for stage in ahead),
            dram_per_chip=sum(stage.repeat * stage.dram_per_chip for stage in ahead),
            cached=sum(stage.repeat * stage.cached for stage in ahead),
            compute=self._compute(ops, deployment),
            collective=collective,
            overlap=True,
        )

    def _for_each_micro_batch(self, stage: Stage) -> Stage:
        """The same work in so many repeats, each with the whole collective."""
        count = self._micro_batches
        launches = ceiling(stage.launches, count)
        return _scaled(stage, 1 / count, 1 / count)._replace(repeat=count, launches=launches)

    def _data_parallel(self, deployment: Deployment) -> tuple[Collective | None, Collective | None]:
        """The gradient reduction, and the gathering of weights where they are updated in shards."""
        dense, routed = self._parameters(deployment, self.model.remember(segments, 1)[0])
        ranks, stride = self.layout.replicas, self.tp
        if routed and ranks > self.layout.sharing:
            ranks, stride = ranks // self.layout.sharing, self.tp * self.layout.sharing
            dense += routed
        if ranks == 1:
            return None, None
        collective = partial(Collective, ranks=ranks, per_node=deployment.per_node(ranks, stride))
        gradients = dense / self.pp * deployment.types.activation
        if not self.zero:
            return collective(CollectiveKind.all_reduce, gradients), None
        weights = dense / self.pp * deployment.types.weights.bytes
        return collective(CollectiveKind.reduce_scatter, gradients), collective(
            CollectiveKind.all_gather, weights
        )

    def _parameters(self, deployment: Deployment, segment: Segment) -> tuple[float, float]:
        """The dense and the routed parameters of a segment that one chip has, before sharding."""
        dense, routed = segment_bytes(self.model, segment, deployment.types)
        each = deployment.types.weights.bytes * self.tp
        return dense / each, routed / each / self.layout.sharing

    def _held(self, deployment: Deployment, segment: Segment, level: int) -> float:
        """The parameters for which a chip keeps something that `--zero level` shards."""
        dense, routed = self._parameters(deployment, segment)
        if self.zero < level:
            return dense + routed * self.model.remember(expert_excess, self.ep)
        return (dense + routed * self.layout.sharing) / self.layout.replicas

    @property
    def _idle_share(self) -> Amount:
        """A pipeline's bubble, over the time of its layers."""
        if self.pp == 1 or self.schedule is Schedule.zero_bubble:
            return 0.0
        return (self.pp - 1) / (self.interleave * self._micro_batches)

    def _bubble(self, layer_ops: Amount, deployment: Deployment) -> Iterator[Stage]:
        if some(self._idle_share):
            idle = layer_ops * self._idle_share
            yield Stage(
                "pipeline bubble", 1, self.layout.chips, 0, compute=self._compute(idle, deployment)
            )

    def _update(self, deployment: Deployment) -> Stage:
        owned = self._held(deployment, self.model.remember(segments, 1)[0], 1) / self.pp
        stage = Stage(
            "optimiser step", 1, self.layout.chips, dram_per_chip=2 * _OPTIMISER_BYTES * owned
        )
        return in_cache(stage, min(stage.dram_per_chip, deployment.credit))

    def _holdings(self, machine: Machine) -> Iterator[tuple[Memory, Amount, int]]:
        """For each kind of pipeline stage: what is fixed, one sequence's activations, and the most
        micro-batches that it has in flight."""
        deployment, model = self.deployment(machine), self.model
        types, capacity = deployment.types, capacity_of(machine).value
        for segment in model.remember(segments, self.pp):
            sizes = (3, types.weights.bytes), (2, types.activation), (1, _OPTIMISER_BYTES)
            weights, gradients, state = (
                self._held(deployment, segment, n) * size for n, size in sizes
            )
            saved: float = sum(
                count * saved_elements(model, block) for block, count in segment.blocks
            )
            if self.recompute is Recompute.full:
                saved = segment.layers * model.hidden + saved / segment.layers
            each = (saved + model.vocab * segment.last) * types.activation / self.tp * self.context
            each = each / self.cp
            depth = self.pp if segment.first else 1 if segment.last else self.pp - 1
            yield Memory(weights, 0.0, gradients, state, 0.0, capacity), each, depth

    def memory(self, machine: Machine) -> Memory:
        return busiest(
            fixed._replace(
                activations_bytes=each * self._micro * smaller(self._micro_batches, depth)
            )
            for fixed, each, depth in self._holdings(machine)
        )

    def _largest_batch(self, machine: Machine) -> int | None:
        """Once the micro-batches in flight fit, more of them take no more memory."""
        limits = []
        for fixed, each, depth in self._holdings(machine):
            if fixed.capacity_bytes is None:
                return None
            room = int(larger(fixed.capacity_bytes - fixed.total_bytes, 0) // each)
            if self.pp == 1 and self.micro_batch is None:
                limits.append(room * self.dp)
            elif room < depth * self._micro:
                limits.append(room // self._micro * self.least_batch)
        return min(limits, default=None)

    def token_counts(self) -> Tokens:
        tokens = self.batch * self.context
        return Tokens(tokens, self.layout.chips, run_tokens=self.tokens, mfu=self.mfu)

    def lower(self, machine: Machine) -> Lowering:
        most, room = self._largest_batch(machine), self._room(NANOTRON)
        memory = self.memory(machine)._replace(largest_batch=most, room=room)
        what = f"one training step of {self.model.name} on {self.batch * self.context:,} tokens"
        lowering = self._lowering(machine, what, self.context, memory, list(self._notes()))
        forward = self._forward_stages(machine)
        model_ops = 3 * self._ops(forward)
        return lowering._replace(
            options={**lowering.options, "micro_batch": self._micro},
            terms=(*lowering.terms, *(("price.hourly",) if self.tokens else ())),
            ops=model_ops + self._recomputed(forward),
            tokens=self.token_counts()._replace(model_ops=model_ops),
        )

    def _notes(self) -> Iterator[str]:
        yield "Attention is causal, and the backward pass is twice the forward one."
        yield (
            "The optimiser is Adam, which reads and writes 12 bytes a parameter. Activations are "
            "an estimate, for fused attention and sequence parallelism."
        )
        if self.layout.replicas > 1 and self.zero == 2:
            yield "Gradients are kept in shards, so they are reduced for each micro-batch."
        if self.layout.replicas > 1 and self.zero == 3:
            yield (
                "Weights and gradients are kept in shards, so they are gathered and reduced for "
                "each micro-batch. Gathering again for the backward pass is not counted."
            )
        if self.tp > 1 or self.ep > 1:
            yield "The backward pass hides its own tensor and expert collectives."
        if self.pp > 1:
            yield f"The pipeline is balanced, and its schedule is {self.schedule}."


def _with_share(stage: Stage, extra: Extra, share: float) -> Stage:
    """So that a collective that hides behind a pass can hide behind this too."""
    return stage._replace(extra=(extra._replace(times=extra.times * share / stage.repeat),))


def _scaled(stage: Stage, traffic: Amount, arithmetic: Amount) -> Stage:
    return stage._replace(
        dram_per_chip=stage.dram_per_chip * traffic,
        cached=stage.cached * traffic,
        compute=tuple(entry._replace(ops=entry.ops * arithmetic) for entry in stage.compute),
        operations=(),
    )


def _is_exposed(stage: Stage) -> bool:
    """The exchange of context parallelism hides behind the pass, as it did behind attention."""
    if stage.collective is None:
        return False
    return not (stage.compute and stage.collective.kind is CollectiveKind.all_to_all)


def _only_collective(stage: Stage) -> Stage:
    name = f"{stage.name} all-reduce" if stage.compute else stage.name
    return stage._replace(name=name, launches=0, dram_per_chip=0.0, cached=0.0, compute=())
