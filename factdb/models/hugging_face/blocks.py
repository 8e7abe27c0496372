"""The blocks that families share, each read from a config. A block counts its own input norm."""

from collections.abc import Sequence
from typing import TypeVar, cast

from factdb.models.blocks import Attention, Block, Experts, LatentAttention, Mlp, Recurrence
from factdb.models.hugging_face.keys import STATE_TYPE, Config, key_fault

FULL, SLIDING = "full_attention", "sliding_attention"
B = TypeVar("B", bound=Block)


def with_more(block: B, weights: int) -> B:
    """With further weights that are in no matrix, such as norms and biases."""
    return cast(B, block._replace(other=block.other + weights))


def by_layer(
    special: Block, full: Block, pattern: Sequence[bool], kinds: Sequence[str] | None
) -> list[Block]:
    """One mixer for each layer. The `kinds` of `layer_types` override the family's own pattern."""
    chosen = [kind != FULL for kind in kinds] if kinds else pattern
    return [special if each else full for each in chosen]


def attention(
    config: Config,
    *,
    qkv_bias: bool = False,
    out_bias: bool = False,
    qk_norm: bool = False,
    norms: int = 1,
    gated: bool = False,
    kv_heads: int | None = None,
) -> Attention:
    """`norms` counts vectors as wide as the model: a norm with a bias is two."""
    hidden, heads = config.hidden, config.heads
    kv_heads = kv_heads or config.optional("num_key_value_heads", least=1) or heads
    head_dim = config.optional("head_dim", "attention_head_dim", least=1) or hidden // heads
    if heads % kv_heads or not head_dim:
        cause = f"{heads} heads do not go with {kv_heads} KV heads and a width of {hidden}"
        raise key_fault("num_attention_heads", cause)
    biases = qkv_bias * (heads * (1 + gated) + 2 * kv_heads) * head_dim + out_bias * hidden
    return Attention(
        heads, kv_heads, head_dim, norms * hidden + biases + 2 * head_dim * qk_norm, gated=gated
    )


def biased_attention(
    config: Config, *, qk_norm: bool = False, norms: int = 1, gated: bool = False
) -> Attention:
    """Where `attention_bias` covers all four projections."""
    bias = config.flag("attention_bias")
    return attention(
        config, qkv_bias=bias, out_bias=bias, qk_norm=qk_norm, norms=norms, gated=gated
    )


def multi_head(config: Config, *, bias: bool, norms: int, kv_heads: int | None = None) -> Attention:
    """Of the older families, whose heads always share out the model's width."""
    head_dim, kv_heads = config.hidden // config.heads, kv_heads or config.heads
    config.implied(head_dim=head_dim, num_key_value_heads=kv_heads)
    return attention(config, qkv_bias=bias, out_bias=bias, norms=norms, kv_heads=kv_heads)


def fully_normed(block: Attention) -> Attention:
    """With a norm on queries and keys whose weights differ from head to head."""
    return with_more(block, (block.heads + block.kv_heads) * block.head_dim)


def windowed(config: Config, block: Attention, sliding: Sequence[bool]) -> list[Block]:
    kinds = config.per_layer("layer_types", (FULL, SLIDING))
    local = block._replace(window=config.optional("sliding_window") or None)
    return by_layer(local, block, sliding, kinds)


def all_but_every(config: Config, step: int) -> list[bool]:
    return [(layer + 1) % step != 0 for layer in range(config.layers)]


def latent_attention(config: Config) -> LatentAttention:
    config.ignore("num_key_value_heads", "head_dim", "qk_head_dim")
    query_rank, kv_rank = config.optional("q_lora_rank") or 0, config.size("kv_lora_rank")
    nope, rope = config.size("qk_nope_head_dim"), config.size("qk_rope_head_dim", least=0)
    biases = config.flag("attention_bias") * (query_rank + kv_rank + rope + config.hidden)
    other = config.hidden + query_rank + kv_rank + biases
    return LatentAttention(
        config.heads, kv_rank, nope, rope, config.size("v_head_dim"), query_rank, other
    )


def mlp(
    config: Config,
    width: int | None = None,
    *,
    gated: bool = True,
    bias: bool = False,
    norms: int = 1,
) -> Mlp:
    width = width or config.size("intermediate_size")
    return Mlp(width, gated, norms * config.hidden + bias * ((1 + gated) * width + config.hidden))


def experts(
    config: Config,
    width: int = 0,
    shared_width: int = 0,
    *,
    gated: bool = True,
    counts: Sequence[str] = (),
    picks: Sequence[str] = (),
) -> Experts:
    """`counts` and `picks` are a family's own keys for the experts, and for those of a token."""
    width = width or config.size("intermediate_size")
    count = config.size("num_local_experts", "num_experts", "n_routed_experts", *counts)
    top_k = config.size("num_experts_per_tok", "experts_per_token", *picks)
    if top_k > count:
        raise key_fault("num_experts_per_tok", f"{top_k} is more than the {count} experts")
    return Experts(count, top_k, width, shared_width, gated, other=config.hidden)


def routed_layers(config: Config) -> list[bool]:
    """Which layers have experts, where `moe_layer_freq` is a step or has an entry for each."""
    first = config.optional("first_k_dense_replace") or 0
    if isinstance(config.get("moe_layer_freq"), list):
        flags = config.per_layer("moe_layer_freq", (0, 1))
        step = 1
    else:
        flags, step = None, config.optional("moe_layer_freq", least=1) or 1
    if kinds := config.per_layer("mlp_layer_types", ("dense", "sparse")):
        return [kind == "sparse" for kind in kinds]
    regular = [layer >= first and layer % step == 0 for layer in range(config.layers)]
    return [bool(flag) for flag in flags] if flags else regular


def mlps_by_layer(config: Config, routed: Block, dense: Block) -> list[Block]:
    return [routed if each else dense for each in routed_layers(config)]


def deepseek_mlps(config: Config) -> list[Block]:
    """Some dense layers, then routed experts beside shared ones of the same width."""
    width, dense = config.size("moe_intermediate_size"), mlp(config)
    routed = experts(config, width, width * (config.optional("n_shared_experts") or 0))
    return mlps_by_layer(config, routed, dense)


def qwen_mlps(config: Config, shared: bool) -> list[Block]:
    """A shared expert has a gate of its own, one weight for each of the model's dimensions."""
    shared_width = config.size("shared_expert_intermediate_size") if shared else 0
    routed = experts(config, config.size("moe_intermediate_size"), shared_width)
    routed = with_more(routed, shared * config.hidden)
    dense = config.indices("mlp_only_layers") or set()
    step = config.optional("decoder_sparse_step", least=1) or 1
    config.ignore("intermediate_size")
    return [
        routed if layer not in dense and (layer + 1) % step == 0 else mlp(config)
        for layer in range(config.layers)
    ]


def gated_delta_net(config: Config) -> Recurrence:
    # This names the gate's activation function.
    config.ignore("output_gate_type")
    key_heads, heads = config.size("linear_num_key_heads"), config.size("linear_num_value_heads")
    key_dim, value_dim = config.size("linear_key_head_dim"), config.size("linear_value_head_dim")
    inner = heads * value_dim
    convolved = 2 * key_heads * key_dim + inner
    history = convolved * config.size("linear_conv_kernel_dim")
    other = config.hidden + history + 2 * heads + value_dim
    projected, dtype = convolved + inner + 2 * heads, config.number_type(*STATE_TYPE)
    return Recurrence(key_heads, projected, inner, inner * key_dim, history, other, dtype)


def mamba2(config: Config, heads: int, head_dim: int) -> Recurrence:
    config.ignore("expand", "chunk_size", "rescale_prenorm_residual")
    inner, state = heads * head_dim, config.size("ssm_state_size", "state_size")
    convolved = inner + 2 * config.size("n_groups", "mamba_n_groups") * state
    history = convolved * config.size("conv_kernel", "mamba_d_conv")
    projected = inner + convolved + heads
    biases = config.flag("use_conv_bias") * convolved
    biases += config.flag("use_bias") * (projected + config.hidden)
    other = config.hidden + history + biases + 3 * heads + inner
    dtype = config.number_type(*STATE_TYPE)
    return Recurrence(heads, projected, inner, inner * state, history, other, dtype)
