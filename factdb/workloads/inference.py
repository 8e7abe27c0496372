"""What all the workloads of inference share."""

from collections.abc import Iterator
from dataclasses import dataclass

from factdb.facts.arithmetic import Amount, ceiling, smaller, some
from factdb.facts.vocabulary import Precision
from factdb.machine.machine import Machine
from factdb.machine.resources import capacity_of
from factdb.machine.roofs import faster_type
from factdb.models.blocks import Attending
from factdb.models.layout import expert_excess, segments
from factdb.models.memory import Memory, busiest, sequence_bytes
from factdb.models.room import VLLM
from factdb.models.weights import segment_bytes
from factdb.ops.norms import NormsOp
from factdb.ops.operation import Operation
from factdb.ops.runtime import HostOp, Runtime
from factdb.ops.stage import Extra, Stage, operations_of
from factdb.workloads.forward import (
    Deployment,
    Forward,
    KvShard,
    forward_stages,
    pipeline_sends,
    with_amounts,
)
from factdb.workloads.model_workload import ModelWorkload
from factdb.workloads.workload import Lowering, option


@dataclass(frozen=True, init=False, repr=False, eq=False)
class Inference(ModelWorkload):
    """Forward passes of a model, in a runtime."""

    kv_shard: KvShard | str | None = option(
        KvShard.parse,
        "HOW",
        "Cut the cache by heads (with copies, past the KV heads) or batch.",
        None,
    )

    def forwards(self) -> dict[str, Forward]:
        """Each forward pass, by the prefix of its stages' names."""
        raise NotImplementedError

    @property
    def length(self) -> Amount:
        """The longest that a sequence gets."""
        raise NotImplementedError

    @property
    def _requests(self) -> str:
        return "one request" if self.batch == 1 else f"{self.batch:,} requests at once"

    def _about(self) -> tuple[str, list[str]]:
        """A phrase for the work, and what it assumes."""
        raise NotImplementedError

    def _kv_shard(self) -> KvShard | None:
        return KvShard(self.kv_shard) if self.kv_shard else None

    def _forward(self, tokens: Amount, start: Amount = 0, steps: Amount = None) -> Forward:
        """A pipeline does best with as many micro-batches in flight as it has stages."""
        sequences = pooled = ceiling(self.batch, self.dp)
        if self.ep > 1:
            pooled = ceiling(self.batch, self._pools)
        together = smaller(sequences, self.pp) if self.pp > 1 else 1
        if self._cp > 1:
            sequences = sequences / self._cp
            pooled = self.batch * (self.layout.sharing / self.layout.replicas)
            pooled = pooled if self.ep > 1 else sequences
        return Forward(sequences / together, pooled / together, tokens, start, steps, together)

    def stages(self, machine: Machine) -> tuple[Stage, ...]:
        runtime = self._runtime()
        stages: list[Stage] = []
        for prefix, run in self.forwards().items():
            if some(repeats := self._repeats(run)):
                stages += [
                    stage._replace(
                        name=prefix + stage.name, repeat=stage.repeat * repeats, runtime=runtime
                    )
                    for stage in (*self._helpers(run, machine), *self.pass_stages(run, machine))
                ]
        return tuple(stages)

    def pass_stages(self, run: Forward, machine: Machine) -> list[Stage]:
        deployment = self.deployment(machine)
        shaped = with_amounts(self._shaped(run, deployment), deployment, machine)
        return self._with_extras(shaped, run, deployment)

    def _helpers(self, run: Forward, machine: Machine) -> Iterator[Stage]:
        """What other models do for each repeat of a pass."""
        return iter(())

    def _repeats(self, run: Forward) -> Amount:
        return 1 if run.steps is None else run.steps

    def _shaped(self, run: Forward, deployment: Deployment) -> list[Stage]:
        """The head stands for what is done once in each pass, so it bears the host's time too."""
        *layers, head = forward_stages(run, deployment, self.pp)
        host = Extra(HostOp(len(self.model.layers), run.sequences))
        ways, stride = self.tp * self.layout.replicas * run.together, self.tp * self.layout.sharing
        sends = (
            Stage(name, count, ways, collective=send, groups=self.pp - 1)
            for name, count, send in pipeline_sends(run, deployment, stride)
        )
        return [*layers, head._replace(extra=(host,)), *sends]

    def _with_extras(
        self, stages: list[Stage], run: Forward, deployment: Deployment
    ) -> list[Stage]:
        """A prefill is over only when its last micro-batch has left the pipeline."""
        if run.steps is not None or self.pp == 1:
            return stages
        draining = (run.together - 1) / self.pp
        return [
            adding(
                stage,
                [*timed_operations(stage), *(each.operation for each in stage.extra)],
                draining,
            )
            for stage in stages
        ]

    def _runtime(self) -> Runtime:
        stored = self.model.quantisation
        as_stored = stored.weights if stored and not stored.is_cache_only else self.dtype
        weights = Precision(self.weight_dtype or as_stored or Precision.bf16)
        return self._runtime_at(weights, ceiling(self.batch, self.dp), self.length)

    def _holdings(self, machine: Machine) -> Iterator[tuple[float, Amount]]:
        """For each kind of pipeline stage, a chip's weights and its bytes for one sequence."""
        types, by_heads = self.deployment(machine).types, self.kv_shard is not KvShard.batch
        for segment in self.model.remember(segments, self.pp):
            dense, routed = segment_bytes(self.model, segment, types)
            routed *= self.model.remember(expert_excess, self.ep)
            weights = (dense + routed / self.layout.sharing) / self.tp
            cache = sequence_bytes(segment, self.length, types, self.tp, by_heads)
            yield weights, cache / self._cp if self._cp > 1 else cache

    def memory(self, machine: Machine) -> Memory:
        sequences, capacity = ceiling(self.batch, self.dp), capacity_of(machine).value
        held = self._holdings(machine)
        return busiest(
            Memory(weights, each * sequences, capacity_bytes=capacity) for weights, each in held
        )

    def _largest_batch(self, machine: Machine) -> int | None:
        capacity = capacity_of(machine).value
        if capacity is None:
            return None
        held = list(self._holdings(machine))
        if any(weights > capacity for weights, _ in held):
            return 0
        room = [int((capacity - weights) // each) for weights, each in held if each]
        return min(room) * self.dp if room else None

    def lower(self, machine: Machine) -> Lowering:
        what, assumes = self._about()
        if self.pp > 1:
            assumes.append(
                "The batch goes through the pipeline in as many micro-batches as there are "
                "stages, or sequences if fewer. The time is that of one, while the others keep the "
                "pipeline full."
            )
        types = self.deployment(machine).types
        dtype = faster_type(machine, types.dtype, types.cache, self.deployment(machine).fidelity)
        if dtype != types.dtype and any(isinstance(b, Attending) for b, _ in self.model.blocks):
            assumes.append(f"Attention may run in the cache's type, so it is priced in {dtype}.")
        copied = any(
            isinstance(b, Attending) and b.kv_heads < self.tp for b, _ in self.model.blocks
        )
        if copied and self.kv_shard is None:
            assumes.append(
                "There are more tensor ways than KV heads. Memory counts the usual copies of the "
                "cache, but the floor does not, as they can be avoided; --kv-shard settles it."
            )
        memory = self.memory(machine)
        each = memory.kv_bytes / ceiling(self.batch, self.dp) / self.length
        most, room = self._largest_batch(machine), self._room(VLLM)
        memory = memory._replace(largest_batch=most, room=room, token_bytes=each)
        lowering = self._lowering(machine, what, self.length, memory, assumes)
        # Where the batch divides unevenly, the stages are those of the busiest replica.
        ops = sum(s.repeat * entry.ops for s in lowering.stages for entry in s.compute)
        return lowering._replace(ops=ops * self.batch / (ceiling(self.batch, self.dp) * self.dp))


def timed_operations(stage: Stage) -> list[Operation]:
    return [each for each in operations_of(stage) if not isinstance(each, NormsOp)]


def adding(
    stage: Stage, operations: list[Operation], times: Amount, other_requests: bool = False
) -> Stage:
    added = (Extra(operation, times, other_requests) for operation in operations)
    return stage._replace(extra=(*stage.extra, *added))
