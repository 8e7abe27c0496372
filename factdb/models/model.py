"""A decoder model, as far as its cost goes."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Any, NamedTuple

from factdb.facts.errors import InputError, Problem
from factdb.facts.json_form import json_object
from factdb.facts.memo import Remembering
from factdb.facts.source import Source
from factdb.facts.vocabulary import Precision
from factdb.models.blocks import (
    Attention,
    Block,
    Caching,
    CompressedAttention,
    Experts,
    Indexer,
    LatentAttention,
    Recurrence,
)

Layer = tuple[Block, ...]
Census = tuple[tuple[Block, int], ...]

MOST_LAYERS = 10_000
SIXTEEN_BITS = 2.0
_UNUSUAL = {
    Experts: "experts",
    LatentAttention: "latent attention",
    Recurrence: "recurrent layers",
    Indexer: "sparse attention",
    CompressedAttention: "compressed attention",
}


class PartFormat(NamedTuple):
    """How one part is stored, where that differs from the rest. `bits` is its mean."""

    part: str
    weights: Precision
    bits: float
    activations: Precision | None = None


class Quantisation(NamedTuple):
    """How a checkpoint stores its matrices. `bits` includes scales and zero points.

    `kept` has the share of each part that stays in 16 bits. `activations` is the type of the
    arithmetic, where that is quantised too: the narrowest, if `formats` gives some parts others.
    With `is_least`, the checkpoint does not say, and this is the least that it could be.
    `really` names the checkpoint's types that factdb lacks, which go by the nearest one's name.
    """

    weights: Precision
    bits: float
    kept: tuple[tuple[str, float], ...]
    activations: Precision | None = None
    cache: Precision | None = None
    formats: tuple[PartFormat, ...] = ()
    is_least: bool = False
    really: tuple[str, ...] = ()

    @property
    def is_cache_only(self) -> bool:
        return self.cache is not None and self.bits == 8 * SIXTEEN_BITS and not self.formats

    def format_of(self, part: str) -> PartFormat | None:
        return next((each for each in self.formats if each.part == part), None)

    def bytes_of(self, part: str) -> float:
        """The input table is stored as the norms are, unless it has a format."""
        own = self.format_of(part)
        if part == "table" and not own:
            return self.bytes_of("other")
        kept = dict(self.kept).get(part, 0.0)
        return kept * SIXTEEN_BITS + (1 - kept) * (own or self).bits / 8


class ModelSize(NamedTuple):
    """`active_parameters` is all but the routed experts that a token does not use.

    `commit` is that of a config from the Hugging Face Hub.
    """

    name: str
    parameters: int
    active_parameters: int
    kv_bytes_per_token: float
    state_bytes_per_sequence: float
    layers: int
    commit: str | None = None


@dataclass(frozen=True, repr=False)
class Model(Remembering):
    """`other` counts the parameters after the last layer, and `positions` the tables besides the
    input's that are only looked up, such as learned positions.

    `notes` says what was left out in reading it, such as a vision tower. `unread` says why its
    quantisation is not understood, in which case a price needs a type for the weights.
    """

    name: str
    hidden: int
    vocab: int
    tied: bool
    layers: tuple[Layer, ...]
    other: int = 0
    positions: int = 0
    longest_context: int | None = None
    quantisation: Quantisation | None = None
    source: Source | None = None
    notes: tuple[str, ...] = ()
    unread: tuple[Problem, ...] = ()

    def require_known_weights(self) -> None:
        if self.unread:
            *first, last = self.unread
            advice = f"{last.cause}. To price it all the same, give --weight-dtype"
            raise InputError(*first, last._replace(cause=advice.replace("?.", "?")))

    @cached_property
    def blocks(self) -> Census:
        """Each distinct block, with how many of it there are."""
        return census(self.layers)

    @property
    def commit(self) -> str | None:
        found = self.source and dict(self.source.details).get("commit")
        return str(found) if found else None

    @property
    def table(self) -> int:
        return self.vocab * self.hidden

    @cached_property
    def parameters(self) -> int:
        ends = self.table * (1 if self.tied else 2) + self.other + self.positions
        return ends + sum(count * self.size_of(block) for block, count in self.blocks)

    @property
    def active_parameters(self) -> int:
        unused = (
            count * (block.experts - block.top_k) * block.expert_size(self.hidden)
            for block, count in self.blocks
            if isinstance(block, Experts)
        )
        return self.parameters - sum(unused)

    @property
    def kv_elements_per_token(self) -> int:
        return round(sum(n * b.kv_per_token for b, n in self.blocks if isinstance(b, Caching)))

    @property
    def state_elements(self) -> int:
        return sum(n * (b.state + b.history) for b, n in self.blocks if isinstance(b, Recurrence))

    def state_bytes(self, activation: float) -> float:
        return sum(
            n * b.state_bytes(activation) for b, n in self.blocks if isinstance(b, Recurrence)
        )

    def size_of(self, block: Block) -> int:
        routed = block.experts * block.expert_size(self.hidden) if isinstance(block, Experts) else 0
        return sum(matrix.size for matrix in block.matrices(self.hidden)) + block.other + routed

    def to_dict(self) -> dict[str, Any]:
        stored = self.quantisation and self.quantisation.weights
        keys = "parameters", "active_parameters", "source"
        return {"model": self.name} | json_object(
            self, *keys, layers=len(self.layers), weight_dtype=stored
        )

    def __hash__(self) -> int:
        # Hashing every layer would take longer than a price.
        return hash((self.name, self.hidden, len(self.layers)))

    def __repr__(self) -> str:
        return f"<Model {self.name}>"


def census(layers: Iterable[Layer]) -> Census:
    # Blocks are tuples, so the type goes in the key to keep two kinds with like numbers apart.
    counts = Counter((type(block), block) for block in chain.from_iterable(layers))
    return tuple((block, count) for (_, block), count in counts.items())


def assumed_of_blocks(model: Model) -> tuple[str, ...]:
    """Where the floor counts less of a block than software usually does."""
    return tuple(dict.fromkeys(text for block, _ in model.blocks for text in _assumed(block)))


def _assumed(block: Block) -> Iterator[str]:
    if isinstance(block, Indexer):
        yield (
            "Sparse attention reads all of its indexer's keys and only the entries that it "
            "selects, and the cache holds them all. The floor scores none while all are selected."
        )
        if block.key_dtype:
            yield (
                f"The floor reads the indexer's keys in {block.key_dtype}, unless the cache is "
                "narrower. Memory counts them in the cache's type."
            )
    elif isinstance(block, Attention) and block.keys_as_values:
        yield "Where keys follow from values, memory counts both and the floor reads only one."


def unusual_blocks(model: Model) -> str:
    """What the model has that a dense transformer lacks, and that runs on kernels of its own."""
    kinds = {type(block) for block, _ in model.blocks}
    return ", ".join(name for kind, name in _UNUSUAL.items() if kind in kinds)
