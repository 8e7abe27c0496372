"""The kinds of block that a model's layers are made of.

Each block knows its weight matrices. `other` counts its remaining parameters (norms, biases,
convolutions), which no checkpoint quantises and which take no matrix arithmetic.
"""

from typing import NamedTuple

from factdb.facts.arithmetic import Amount, smaller
from factdb.facts.keys import Count, Divisible, Flag, Type, Width, WidthOrZero
from factdb.ops.attention import Reach


class Matrix(NamedTuple):
    """A weight of `inputs` x `outputs`. `part` is what a checkpoint quantises or keeps as a whole.

    `leaves` are its names in a checkpoint, with each one's share of the outputs. Tensor parallelism
    cuts the inputs of a matrix that `gathers` a block's result, and the outputs of any other.
    """

    part: str
    inputs: int
    outputs: int
    leaves: tuple[tuple[str, int], ...]
    gathers: bool = False

    @property
    def size(self) -> int:
        return self.inputs * self.outputs


def _fused(part: str, inputs: int, module: str, gathers: bool = False, **leaves: int) -> Matrix:
    named = tuple((f"{module}.{leaf}", width) for leaf, width in leaves.items() if width)
    return Matrix(part, inputs, sum(leaves.values()), named, gathers)


def _projection(inputs: int, gathers: bool = False, **leaves: int) -> Matrix:
    return _fused("attention", inputs, "self_attn", gathers, **leaves)


def _feed_forward(part: str, module: str, hidden: int, width: int, gated: bool) -> list[Matrix]:
    up = _fused(part, hidden, module, gate_proj=width * gated, up_proj=width)
    return [up, _fused(part, width, module, True, down_proj=hidden)]


class Attention(NamedTuple):
    """Multi-head, grouped or multi-query. With `gated`, the query projection also makes a gate.

    With `head_gates`, each head has a gate of one number. With `keys_as_values`, one projection
    makes both. A block that `borrows_cache` attends to an earlier layer's. A query attends to at
    most `selected` tokens, which an indexer chooses in blocks of `selected_block`.
    """

    heads: Divisible
    kv_heads: Width
    head_dim: Width
    other: WidthOrZero = 0
    window: Count = None
    chunk: Count = None
    gated: Flag = False
    value_dim: Count = None
    head_gates: Flag = False
    keys_as_values: Flag = False
    borrows_cache: Flag = False
    selected: Count = None
    selected_block: Width = 1

    def matrices(self, hidden: int) -> list[Matrix]:
        key, value = self.widths(decoding=False)
        made = 0 if self.borrows_cache else self.kv_heads
        leaves = {
            "q_proj": self.heads * (key + value * self.gated),
            "k_proj": made * key,
            "v_proj": 0 if self.keys_as_values else made * value,
            "g_proj": self.heads * self.head_gates,
        }
        return [
            _projection(hidden, False, **leaves),
            _projection(self.heads * value, True, o_proj=hidden),
        ]

    @property
    def reach(self) -> Reach:
        return Reach(self.window, self.chunk)

    @property
    def kv_elements(self) -> int:
        return self.kv_heads * sum(self.widths(decoding=True))

    @property
    def kv_per_token(self) -> float:
        return 0 if self.borrows_cache else self.kv_elements

    def held(self, tokens: Amount) -> Amount:
        """The entries, each of `kv_elements`, that it keeps for a sequence."""
        return 0 if self.borrows_cache else self.reach.held(tokens)

    def widths(self, decoding: bool) -> tuple[int, int]:
        """Of a key and of a value."""
        return self.head_dim, self.value_dim or self.head_dim


class LatentAttention(NamedTuple):
    """Multi-head latent attention: the cache holds one small latent that all heads share.

    With `gated`, its output has a gate. A query attends to at most `selected` tokens.
    """

    heads: Divisible
    kv_rank: Width
    nope_dim: Width
    rope_dim: WidthOrZero
    value_dim: Width
    query_rank: WidthOrZero = 0
    other: WidthOrZero = 0
    gated: Flag = False
    selected: Count = None

    def matrices(self, hidden: int) -> list[Matrix]:
        queries = self.heads * (self.nope_dim + self.rope_dim)
        first = {"q_a_proj": self.query_rank} if self.query_rank else {"q_proj": queries}
        gate = self.heads * self.value_dim * self.gated
        return [
            _projection(hidden, False, **first, kv_a_proj_with_mqa=self.kv_elements, g_proj=gate),
            *([_projection(self.query_rank, q_b_proj=queries)] if self.query_rank else []),
            _projection(self.kv_rank, kv_b_proj=self.heads * (self.nope_dim + self.value_dim)),
            _projection(self.heads * self.value_dim, True, o_proj=hidden),
        ]

    @property
    def reach(self) -> Reach:
        return Reach()

    @property
    def kv_heads(self) -> int:
        return 1

    @property
    def kv_elements(self) -> int:
        return self.kv_rank + self.rope_dim

    @property
    def kv_per_token(self) -> float:
        return self.kv_elements

    def held(self, tokens: Amount) -> Amount:
        return tokens

    def widths(self, decoding: bool) -> tuple[int, int]:
        """Decoding attends to the latent itself; a whole sequence is cheaper to expand first."""
        if decoding:
            return self.kv_elements, self.kv_rank
        return self.nope_dim + self.rope_dim, self.value_dim


class CompressedAttention(NamedTuple):
    """All heads share one vector as key and value. It is kept for the last `window` tokens, and a
    compressor pools one more from every `stride` tokens, if there is a stride.

    A query attends to the window, and to the pooled entries or at most `selected` of them. The
    output passes through `output_rank` for each of `output_groups` groups of heads.
    """

    heads: Divisible
    head_dim: Width
    query_rank: Width
    output_rank: Width
    output_groups: Width
    window: Width
    stride: WidthOrZero = 0
    selected: Count = None
    other: WidthOrZero = 0

    @property
    def compressor_width(self) -> int:
        """Entries that are selected from overlap, so each token has a share in two."""
        return self.head_dim * (2 if self.selected else 1) if self.stride else 0

    def matrices(self, hidden: int) -> list[Matrix]:
        queries, ranks = self.heads * self.head_dim, self.output_groups * self.output_rank
        pooled = self.compressor_width
        compressor = _fused("attention", hidden, "self_attn.compressor", wkv=pooled, wgate=pooled)
        return [
            _projection(hidden, wq_a=self.query_rank, wkv=self.head_dim),
            *([compressor] if pooled else []),
            _projection(self.query_rank, wq_b=queries),
            _projection(queries // self.output_groups, wo_a=ranks),
            _projection(ranks, True, wo_b=hidden),
        ]

    @property
    def reach(self) -> Reach:
        return Reach(self.window)

    @property
    def kv_heads(self) -> int:
        return 1

    @property
    def kv_elements(self) -> int:
        return self.head_dim

    @property
    def kv_per_token(self) -> float:
        """The window is so short that it is better seen as a fixed size."""
        return self.head_dim / self.stride if self.stride else 0

    def held(self, tokens: Amount) -> Amount:
        return smaller(tokens, self.window) + (tokens // self.stride if self.stride else 0)

    def widths(self, decoding: bool) -> tuple[int, int]:
        return self.head_dim, self.head_dim


class Indexer(NamedTuple):
    """Scores a small key for every `stride` tokens, and so chooses the `selected` to attend to.

    Its queries come from the attention's of `query_rank`, or else from the layer's input. With a
    stride, a compressor pools its keys. `key_dtype` is their type, if the model narrows them.
    """

    heads: Width
    head_dim: Width
    selected: Width
    query_rank: WidthOrZero = 0
    weighs_heads: Flag = True
    stride: Width = 1
    other: WidthOrZero = 0
    key_dtype: Type = None

    def matrices(self, hidden: int) -> list[Matrix]:
        return [self.key_matrix(hidden), *self.query_matrices(hidden)]

    def key_matrix(self, hidden: int) -> Matrix:
        if self.stride == 1:
            return _fused("attention", hidden, "self_attn.indexer", wk=self.head_dim)
        pooled = 2 * self.head_dim
        return _fused("attention", hidden, "self_attn.indexer.compressor", wkv=pooled, wgate=pooled)

    def query_matrices(self, hidden: int) -> list[Matrix]:
        module, queries = "self_attn.indexer", self.heads * self.head_dim
        weights = _fused("attention", hidden, module, weights_proj=self.heads)
        first = _fused("attention", self.query_rank or hidden, module, wq_b=queries)
        return [first, weights] if self.weighs_heads else [first]

    @property
    def kv_heads(self) -> int:
        return 1

    @property
    def kv_elements(self) -> int:
        return self.head_dim

    @property
    def kv_per_token(self) -> float:
        return self.head_dim / self.stride

    def held(self, tokens: Amount) -> Amount:
        return tokens // self.stride


class Recurrence(NamedTuple):
    """A state-space or linear-attention mixer, with a fixed state for each sequence.

    `state` is the recurrent part of it, and `history` the convolution's last inputs. `state_dtype`
    is the type of the recurrent part, where the model has one of its own for it. Gates of a low
    rank take `gate_rank` of what is projected to `gate_width` in all.
    """

    heads: Divisible
    projected: Width
    inner: Width
    state: Width
    history: WidthOrZero = 0
    other: WidthOrZero = 0
    state_dtype: Type = None
    gate_rank: WidthOrZero = 0
    gate_width: WidthOrZero = 0

    def state_bytes(self, activation: float) -> float:
        """Of one sequence, where an activation takes so many bytes."""
        width = self.state_dtype.bytes if self.state_dtype else activation
        return self.state * width + self.history * activation

    def matrices(self, hidden: int) -> list[Matrix]:
        gates = _fused("recurrence", self.gate_rank, "mixer", f_b_proj=self.gate_width)
        return [
            _fused("recurrence", hidden, "mixer", in_proj=self.projected),
            *([gates] if gates.size else []),
            _fused("recurrence", self.inner, "mixer", True, out_proj=hidden),
        ]


class Mlp(NamedTuple):
    """With `parallel`, it runs beside the layer's attention, and the two share one all-reduce."""

    width: Width
    gated: Flag = True
    other: WidthOrZero = 0
    parallel: Flag = False

    def matrices(self, hidden: int) -> list[Matrix]:
        return _feed_forward("mlp", "mlp", hidden, self.width, self.gated)


class Experts(NamedTuple):
    """A router, `experts` of which each token uses `top_k`, and a shared expert that all use.

    `expert_other` is one routed expert's biases. With a `latent` width, the routed experts work in
    that and not in the model's, between two projections that they share.
    """

    experts: Divisible
    top_k: Width
    width: Width
    shared_width: WidthOrZero = 0
    gated: Flag = True
    expert_other: WidthOrZero = 0
    other: WidthOrZero = 0
    latent: WidthOrZero = 0

    def matrices(self, hidden: int) -> list[Matrix]:
        """Those that every token passes through."""
        shared = _feed_forward(
            "shared", "mlp.shared_experts", hidden, self.shared_width, self.gated
        )
        shared += [
            _fused("shared", hidden, "mlp", fc1_latent_proj=self.latent),
            _fused("shared", self.latent, "mlp", True, fc2_latent_proj=hidden),
        ]
        return [_fused("router", hidden, "mlp", gate=self.experts), *(m for m in shared if m.size)]

    def expert_matrices(self, hidden: int) -> list[Matrix]:
        return _feed_forward(
            "experts", "mlp.experts", self.latent or hidden, self.width, self.gated
        )

    def expert_size(self, hidden: int) -> int:
        return sum(matrix.size for matrix in self.expert_matrices(hidden)) + self.expert_other


Attending = Attention | LatentAttention | CompressedAttention
Caching = Attending | Indexer
Block = Caching | Recurrence | Mlp | Experts
BLOCKS: dict[str, type[Block]] = {
    "attention": Attention,
    "latent_attention": LatentAttention,
    "compressed_attention": CompressedAttention,
    "indexer": Indexer,
    "recurrence": Recurrence,
    "mlp": Mlp,
    "experts": Experts,
}
