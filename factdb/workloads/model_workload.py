"""What the model workloads share: the model, its layout and its number formats."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from math import gcd
from typing import Any

from factdb.facts.arithmetic import Amount
from factdb.facts.errors import InputError, quoted
from factdb.facts.json_form import json_object
from factdb.facts.units import parse_count, parse_flag, parse_share
from factdb.facts.vocabulary import Fidelity, Precision, Status
from factdb.machine.machine import Machine
from factdb.machine.resources import capacity_of
from factdb.models.blocks import Experts, Mlp, Recurrence
from factdb.models.layout import Layout, checked_layout, replicas_for
from factdb.models.memory import Memory
from factdb.models.model import Model, ModelSize, Quantisation, assumed_of_blocks, unusual_blocks
from factdb.models.room import EngineRoom
from factdb.models.weights import Types, choose_types, stored_text
from factdb.ops.runtime import Runtime
from factdb.workloads.forward import Deployment, KvShard
from factdb.workloads.workload import Lowering, Tokens, Workload, cache_credit, option

_SCALED_TOGETHER = {
    Precision.fp8_block: 128,
    Precision.mxfp8: 32,
    Precision.mxfp4: 32,
    Precision.nvfp4: 16,
}


def _checked_model(value: object) -> Model:
    if not isinstance(value, Model):
        raise InputError(f"{quoted(value)} is not a Model: get one from factdb.model(name)")
    return value


def cp_option() -> Any:
    return option(parse_count, "N", "Chips that each sequence is cut over. Default: 1.", 1)


def memory_fraction_option() -> Any:
    about = "The share of memory that the engine leaves for what is counted: 0.9."
    return option(parse_share, "SHARE", about, None)


@dataclass(frozen=True, init=False, repr=False, eq=False)
class ModelWorkload(Workload):
    """Work on a model that is laid out over some chips.

    Each subclass makes `memory_fraction` its last option, so that released ones keep their places.
    """

    model: Model = option(
        _checked_model, "MODEL", "A bundled name, hf:ORG/NAME, a config.json, GGUF or a folder."
    )
    batch: Amount = option(
        parse_count, "N", "Sequences over all replicas. Default: one each.", None
    )
    tp: int = option(parse_count, "N", "Tensor-parallel ways. Default: 1.", 1)
    pp: int = option(parse_count, "N", "Pipeline stages. Default: 1.", 1)
    dp: int = option(parse_count, "N", "Replicas. Default: 1, or as many as --ep needs.", None)
    ep: int = option(parse_count, "N", "Expert-parallel ways, out of the tp x dp chips.", 1)
    dtype: Precision | str | None = option(
        Precision.parse, "TYPE", "Type of the arithmetic. Default: the checkpoint's, or bf16.", None
    )
    weight_dtype: Precision | str | None = option(
        Precision.parse, "TYPE", "Type of every weight. Default: as quantised, or --dtype.", None
    )
    kv_dtype: Precision | str | None = option(
        Precision.parse, "TYPE", "Type of the KV cache. Default: --dtype, or bf16.", None
    )
    fidelity: Fidelity | str | None = option(
        Fidelity.parse, "LEVEL", f"One of {', '.join(Fidelity)}. Default: one pass.", None
    )
    cold: bool = option(parse_flag, None, "Take nothing to be in cache at the start.", False)
    overlap: bool = option(parse_flag, None, "Run each all-reduce beside its stage's work.", False)

    def _settle(self) -> None:
        values = vars(self)
        values["dp"] = self.dp or replicas_for(self.tp * self._cp, self.ep)
        values["batch"] = self.batch or self.least_batch
        if self.batch < self._pools:
            raise InputError(
                f"--batch {self.batch} is the total, which leaves some of the {self.dp} replicas "
                f"idle: try --batch {self.dp} or --dp {self.batch * self.layout.sharing}"
            )

    @cached_property
    def layout(self) -> Layout:
        layout = Layout(self.tp, self.pp, self.dp, self.ep, self._cp)
        return self.model.remember(checked_layout, layout)

    @property
    def _cp(self) -> int:
        return int(vars(self).get("cp", 1))

    @property
    def _pools(self) -> int:
        """The groups of replicas that need a sequence each."""
        return max(1, min(self.dp, self.layout.replicas // self.layout.sharing))

    def _room(self, usual: EngineRoom) -> EngineRoom:
        fraction = vars(self).get("memory_fraction")
        return EngineRoom(None, fraction) if fraction else usual

    def _runtime_at(self, weights: Precision, batch: Amount, length: Amount) -> Runtime:
        """`batch` is one replica's."""
        model, untimed = self.model, ", ".join(self._untimed())
        sizes = model.parameters, int(8 * weights.bytes), batch, length, self.tp, self.pp, self.ep
        return Runtime(self.workload, *sizes, unusual_blocks(model), untimed=untimed)

    def _untimed(self) -> list[str]:
        """The settings that are on, of those that no fit has seen."""
        return ["context parallelism"] * (self._cp > 1)

    @property
    def least_batch(self) -> int:
        return self.dp

    def possible(self) -> Amount:
        return self.batch >= self._pools

    def deployment(self, machine: Machine) -> Deployment:
        named: Any = self.dtype, self.weight_dtype, self.kv_dtype
        types = machine.remember(choose_types, self._stored(), *named)
        chips = machine.fact("link.chips")
        node = 1 if chips.status is Status.unsupported else chips.value
        credit = machine.remember(cache_credit, self.cold).bytes
        choices = self.fidelity, self._kv_shard(), self.overlap
        return Deployment(self.model, self.layout, types, node, credit, *choices)

    def _stored(self) -> Quantisation | None:
        if not self.weight_dtype:
            self.model.require_known_weights()
        return self.model.quantisation

    def _kv_shard(self) -> KvShard | None:
        return None

    def memory(self, machine: Machine) -> Memory:
        """What the busiest chip holds, without the largest batch."""
        raise NotImplementedError

    def token_counts(self) -> Tokens:
        raise NotImplementedError

    def to_dict(self) -> dict[str, Any]:
        return json_object(self, "workload", ..., model=self.model.name, chips=self.layout.chips)

    def _lowering(
        self, machine: Machine, what: str, length: int, memory: Memory, assumes: list[str]
    ) -> Lowering:
        """`what` is the work in plain words, and `length` the longest that a sequence gets."""
        model, types, layout = self.model, self.deployment(machine).types, self.layout
        credit, stages = machine.remember(cache_credit, self.cold), self.stages(machine)
        named = {"dtype": types.dtype, "weight_dtype": types.weights, "kv_dtype": types.cache}
        spread = f" over {layout.chips:,} chips ({layout.text()})" if layout.chips > 1 else ""
        too_long = model.longest_context and length > model.longest_context
        beyond = (
            f"{length} tokens is more than {model.name} was made for ({model.longest_context})."
        )
        kv, state = (
            model.kv_elements_per_token * types.cache.bytes,
            model.state_bytes(types.activation),
        )
        priced = ["price.hourly"] * machine.fact("price.hourly").is_declared
        counts = model.parameters, model.active_parameters
        return Lowering(
            stages,
            self.to_dict() | {key: str(value) for key, value in named.items()},
            what + spread,
            (*credit.assumes, *assumes, *self._assumes(machine), *model.notes),
            (
                *memory.warnings(),
                *types.warnings(),
                *([beyond] if too_long else []),
                *self._broken_blocks(types),
            ),
            (
                *credit.terms,
                capacity_of(machine).term,
                *["link.chips"] * (layout.chips > 1),
                *priced,
            ),
            tuple(_working(model, types.bytes_of("mlp"), kv)),
            overflows=memory.overflows(),
            model=ModelSize(model.name, *counts, kv, state, len(model.layers), model.commit),
            memory=memory,
            tokens=self.token_counts(),
        )

    def _broken_blocks(self, types: Types) -> Iterator[str]:
        """Engines refuse a shard that cuts through the weights that share one scale."""
        size, tp = _SCALED_TOGETHER.get(types.weights), self.tp
        for block, _ in self.model.blocks if size and tp > 1 else ():
            ways = tp // gcd(tp, self.ep) if isinstance(block, Experts) else tp
            width = block.width if isinstance(block, Experts | Mlp) else 0
            if size and width % (ways * size) and not width % size:
                cure = f"--ep {tp}" if isinstance(block, Experts) else "fewer ways"
                yield (
                    f"--tp {tp} cuts a width of {width:,} into shards of {width / ways:g}, which "
                    f"breaks the {types.weights} blocks of {size}. Engines may refuse it: "
                    f"try {cure}."
                )
                return

    def _assumes(self, machine: Machine) -> Iterator[str]:
        types, layout = self.deployment(machine).types, self.layout
        yield from self._assumed_types(types)
        yield from self.model.remember(assumed_of_blocks)
        if any(isinstance(block, Experts) for block, _ in self.model.blocks):
            yield (
                "The floor and the full cost read the fewest experts that routing allows, with the "
                "arithmetic spread evenly. Uniform routing reads more, and is in the expected cost."
            )
        if layout.sharing > 1:
            yield "Each token goes to one rank's experts and back, all ranks being as likely."
        if layout.cp > 1:
            yield (
                "Each sequence is cut so that its chips share the arithmetic evenly. The floor has "
                "each send its keys and values once, beside the attention."
            )
        if layout.chips > 1:
            yield f"Activations cross between chips in {types.activation * 8:.0f} bits."
        yield "The full cost counts the usual kernels of each layer, each as a launch."

    def _assumed_types(self, types: Types) -> Iterator[str]:
        if stored := types.stored:
            yield stored_text(stored)
            if any(0 < share < 1 for _, share in stored.kept):
                yield "What stays in 16 bits is taken to be spread evenly over layers and experts."
            if stored.activations not in (None, types.dtype):
                yield f"The arithmetic is {types.dtype}, not the checkpoint's {stored.activations}."
        if (checkpoint := self._stored()) and checkpoint.cache and not self.kv_dtype:
            yield f"The KV cache is as in the checkpoint: {checkpoint.cache}."
        states = (b.state_dtype for b, _ in self.model.blocks if isinstance(b, Recurrence))
        for state in dict.fromkeys(states):
            yield (
                f"The recurrent state is in {state}, as the model says."
                if state
                else f"The model names no type for its recurrent state, which is taken to be in "
                f"{types.activation * 8:.0f} bits. Some software keeps it in fp32."
            )


def _working(model: Model, weight_bytes: float, kv_bytes: float) -> Iterator[str]:
    yield (
        f"{model.name} has {len(model.layers)} layers of width {model.hidden}, and "
        f"{model.parameters:,} parameters, of which a token uses {model.active_parameters:,}."
    )
    if model.source:
        yield f"Its shapes are from {model.source.title}."
    yield f"A weight takes 2 operations a token, and {weight_bytes:g} B once a pass."
    yield f"Attention takes 4 x heads x head size a pair, and {kv_bytes:,.0f} B a cached token."
    yield "The input table is a look-up, so it is not read whole."
