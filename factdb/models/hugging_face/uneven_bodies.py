"""The layers of the families whose mixers differ in shape from one layer to the next."""

from factdb.facts.errors import InputError, quoted
from factdb.files.reading import located
from factdb.models.blocks import Attention, Block, Experts, Mlp, Recurrence
from factdb.models.hugging_face.blocks import (
    FULL,
    SLIDING,
    all_but_every,
    attention,
    biased_attention,
    by_layer,
    experts,
    latent_attention,
    mlp,
    mlps_by_layer,
    routed_layers,
    with_more,
)
from factdb.models.hugging_face.bodies import Body, stack
from factdb.models.hugging_face.keys import LARGEST_SIZE, STATE_TYPE, Config, key_fault, table_of
from factdb.models.model import Layer

_HEAD_KEYS = "num_attention_heads", "num_key_value_heads", "head_dim"


def _head_sizes(config: Config) -> list[dict[str, int]] | None:
    """What each layer changes of its heads, where transformers has written that out."""
    if config.get("per_layer_config") is None:
        return None
    sizes: list[dict[str, int]] = [{} for _ in range(config.layers)]
    with config.inner("per_layer_config") as table:
        for name in table.values:
            if not (name.isdecimal() and len(name) < 9 and int(name) < config.layers):
                raise InputError(f"{quoted(name)} is not a layer's number")
            with table.inner(name) as own:
                sizes[int(name)] = {key: own.size(key) for key in _HEAD_KEYS if key in own.values}
    return sizes


def _gemma4_attention(config: Config, local: bool, borrows: bool) -> Attention:
    """A layer that `borrows` an earlier one's cache makes no keys or values, and norms none."""
    config.implied(attention_bias=False)
    block = attention(config, qk_norm=True, norms=2)
    return with_more(block, -block.head_dim * borrows)._replace(
        window=config.size("sliding_window") if local else None,
        keys_as_values=config.flag("attention_k_eq_v") and not (local or borrows),
        borrows_cache=borrows,
    )


def _gemma4_mixers(config: Config, borrowing: list[bool]) -> list[Block]:
    """The last layer always attends to everything."""
    config.implied(use_bidirectional_attention="vision")
    config.ignore("sliding_window")
    kinds = config.per_layer("layer_types", (FULL, SLIDING))
    sliding = [kind == SLIDING for kind in kinds] if kinds else all_but_every(config, 6)
    sliding[-1] = False
    wide = {"head_dim": config.size("global_head_dim")}
    kv_heads = config.optional("num_global_key_value_heads", least=1)
    if config.flag("attention_k_eq_v") and kv_heads:
        wide["num_key_value_heads"] = kv_heads
    sizes = _head_sizes(config) or [{} if local else wide for local in sliding]
    return [
        _gemma4_attention(config.changed(own), local, borrows)
        for own, local, borrows in zip(sizes, sliding, borrowing, strict=True)
    ]


def _gemma4_mlp(config: Config, borrows: bool) -> Block:
    """Beside experts the dense MLP is a shared one. Three norms and the router's scales join it."""
    width = config.size("intermediate_size") * (1 + (config.flag("use_double_wide_mlp") & borrows))
    widths = "moe_intermediate_size", "expert_intermediate_size"
    config.ignore("num_experts", "top_k_experts", *widths)
    if not config.flag("enable_moe_block"):
        return mlp(config, width, norms=2)
    routed = experts(config, config.size(*widths), width, picks=("top_k_experts",))
    return with_more(routed, 5 * config.hidden + routed.experts)


def gemma4(config: Config) -> Body:
    """The small models give each layer an input from a table of its own. With the layer's share of
    the projection that joins it, that has the three matrices of a narrow MLP."""
    shared = config.optional("num_kv_shared_layers") or 0
    if shared >= config.layers:
        raise key_fault("num_kv_shared_layers", "leaves no layer with a cache of its own")
    borrowing = [layer >= config.layers - shared for layer in range(config.layers)]
    mixers = _gemma4_mixers(config, borrowing)
    mlps = [_gemma4_mlp(config, borrows) for borrows in borrowing]
    config.ignore("vocab_size_per_layer_input")
    if not (width := config.optional("hidden_size_per_layer_input")):
        return stack(config, mixers, mlps)
    table = config.size("vocab_size_per_layer_input") * config.layers * width
    own_input = Mlp(width, other=config.hidden, parallel=True)
    return stack(config, mixers, mlps, own_input, other=width, looked_up=table)


def _mimo_attention(config: Config, sinks: bool) -> Attention:
    config.implied(attention_bias=False)
    block = attention(config)._replace(value_dim=config.size("v_head_dim"))
    return with_more(block, sinks * block.heads)


def mimo_v2(config: Config) -> Body:
    """Sliding layers have keys of their own for their sizes, and usually twice the KV heads."""
    config.ignore("attention_chunk_size", "sliding_window")
    full = _mimo_attention(config, config.flag("add_full_attention_sink_bias"))
    stated = {key: config.optional(f"swa_{key}", least=1) for key in (*_HEAD_KEYS, "v_head_dim")}
    sizes = {"num_key_value_heads": 2 * full.kv_heads} | {k: n for k, n in stated.items() if n}
    local = _mimo_attention(config.changed(sizes), config.flag("add_swa_attention_sink_bias"))
    window = config.optional("sliding_window_size", least=1) or config.size("sliding_window")
    pattern = config.per_layer("hybrid_layer_pattern", (0, 1))
    pattern = pattern or [False, *all_but_every(config, 6)[1:]]
    kinds = config.per_layer("layer_types", (FULL, SLIDING))
    mlps = mlps_by_layer(config, experts(config, config.size("moe_intermediate_size")), mlp(config))
    return stack(config, by_layer(local._replace(window=window), full, pattern, kinds), mlps)


def _step_mixers(config: Config) -> list[Block]:
    config.implied(att_impl_type="GQA", use_head_wise_attn_gate=True, gating=True)
    # Queries and keys have norms whatever this says.
    config.ignore("use_qk_norm")
    groups = config.optional("num_attention_groups", "num_key_value_heads", least=1)
    base = config.changed({"num_key_value_heads": groups})
    with config.inner("attention_other_setting") as other:
        other.implied(attention_type=SLIDING, num_attention_groups=groups)
        other.implied(head_dim=config.get("head_dim"), true_head_dim=config.get("head_dim"))
        heads = other.optional("num_attention_heads", least=1) or config.heads
    heads = config.optional("num_sliding_attention_heads", least=1) or heads
    window = config.optional("sliding_window") or None
    kinds = config.per_layer("layer_types", (FULL, SLIDING), spare=True) or [FULL] * config.layers
    usual = [{"num_attention_heads": heads} if kind == SLIDING else {} for kind in kinds]
    return [
        biased_attention(base.changed(own), qk_norm=True)._replace(
            window=window if kind == SLIDING else None, head_gates=True
        )
        for own, kind in zip(_head_sizes(config) or usual, kinds, strict=True)
    ]


def _step_routed_layers(config: Config) -> list[bool]:
    """They may be listed by number, in a text with commas."""
    usual, listed = routed_layers(config), config.get("moe_layers_enum")
    if listed is None or config.get("mlp_layer_types"):
        return usual
    if isinstance(listed, str):
        entries = [each.strip() for each in listed.split(",") if each.strip()]
        numbers = [int(each) if each.isdecimal() and len(each) < 9 else each for each in entries]
        config = config.changed({"moe_layers_enum": numbers})
    chosen = config.indices("moe_layers_enum") or set()
    return [layer in chosen for layer in range(config.layers)]


def step3p5(config: Config) -> Body:
    config.implied(n_shared_experts=1, use_moe=True, moe_every_n_layer=1, sink=False)
    config.ignore("use_moe_router_bias", "need_fp32_gate", "norm_expert_weight", "zero_centered")
    config.ignore("moe_router_activation", "swiglu_limits", "swiglu_limits_shared")
    config.ignore("yarn_only_types", "num_mtp_layers")
    shared = config.size("share_expert_dim", "share_expert_dims")
    routed = experts(
        config,
        config.size("moe_intermediate_size"),
        shared,
        counts=("moe_num_experts",),
        picks=("moe_top_k",),
    )
    dense = mlp(config)
    mlps = [routed if each else dense for each in _step_routed_layers(config)]
    return stack(config, _step_mixers(config), mlps)


def _delta_attention(config: Config, table: Config) -> Recurrence:
    """Kimi's. Its forget gate has a low rank, and so has its output gate unless it is told not."""
    table.ignore("gate_lower_bound")
    config.ignore("linear_num_heads", "linear_head_dim", "linear_conv_kernel_dim")
    heads = table.optional("num_heads", least=1) or config.size("linear_num_heads")
    head_dim = table.optional("head_dim", least=1) or config.size("linear_head_dim")
    kernel = table.optional("short_conv_kernel_size", least=1)
    inner, low_rank = heads * head_dim, 2 - table.flag("use_full_rank_gate")
    history = 3 * inner * (kernel or config.size("linear_conv_kernel_dim"))
    projected = (5 - low_rank) * inner + low_rank * head_dim + heads
    other = config.hidden + history + inner + heads + head_dim
    sizes = heads, projected, inner, inner * head_dim, history, other
    return Recurrence(*sizes, config.number_type(*STATE_TYPE), head_dim, low_rank * inner)


def _delta_layers(config: Config, table: Config) -> list[bool]:
    """The table counts layers from one."""
    delta, full = table.indices("kda_layers"), table.indices("full_attn_layers")
    if delta is None or full is None:
        return [layer == 0 or layer % 4 != 0 for layer in range(config.layers)]
    numbers = range(1, config.layers + 1)
    if stray := [number for number in numbers if (number in delta) == (number in full)]:
        raise InputError(f"layer {stray[0]} must be in one of kda_layers and full_attn_layers")
    return [number in delta for number in numbers]


def _kimi_experts(config: Config) -> Experts:
    config.ignore("moe_renormalize", "moe_router_activation_func", "num_expert_group")
    width = config.size("moe_intermediate_size")
    latent = config.optional("routed_expert_hidden_size") or 0
    shared = width * (config.optional("num_shared_experts", "n_shared_experts") or 0)
    routed = experts(config, width, shared, picks=("num_experts_per_token",))
    norm = config.flag("latent_moe_use_norm") * latent
    return with_more(routed, norm)._replace(latent=latent)


def kimi_linear(config: Config) -> Body:
    """With attention residuals, each block and the head weigh earlier layers with two vectors."""
    config.ignore("mla_use_nope", "use_grouped_topk", "model_max_length")
    vectors = 2 * bool(config.optional("attn_res_block_size"))
    with config.inner("linear_attn_config") as table:
        delta, pattern = _delta_attention(config, table), _delta_layers(config, table)
    full = latent_attention(config)._replace(gated=config.flag("mla_use_output_gate"))
    blocks: tuple[Block, ...] = delta, full, _kimi_experts(config), mlp(config)
    linear, latent, routed, dense = (with_more(each, vectors * config.hidden) for each in blocks)
    kinds = config.per_layer("layer_types", (FULL, "linear_attention"))
    mlps = mlps_by_layer(config, routed, dense)
    return stack(config, by_layer(linear, latent, pattern, kinds), mlps, final_norms=1 + vectors)


def _searched_width(config: Config, ffn: Config) -> int:
    """Two thirds of the stated multiple of the model's width, rounded up to 256."""
    if (multiple := ffn.get("ffn_mult")) is None:
        return ffn.size("intermediate_size")
    if type(multiple) not in (int, float) or not 2 <= multiple * config.hidden <= LARGEST_SIZE:
        raise key_fault("ffn_mult", f"{quoted(multiple)} gives no width that an MLP can have")
    return -(-int(2 * multiple * config.hidden / 3) // 256) * 256


def _searched_layer(config: Config, entry: Config) -> Layer:
    if stray := sorted(entry.values.keys() - {"attention", "ffn"}):
        raise key_fault(stray[0], "may change the structure, and is not understood")
    blocks: list[Block] = []
    with entry.inner("attention") as mixer:
        group = mixer.optional("n_heads_in_group", least=1)
        if not mixer.flag("no_op"):
            if not group or config.heads % group:
                raise key_fault("n_heads_in_group", f"must divide the {config.heads} heads")
            blocks.append(
                biased_attention(config.changed({"num_key_value_heads": config.heads // group}))
            )
    with entry.inner("ffn") as ffn:
        ffn.ignore("ffn_mult", "hidden_act")
        if not ffn.flag("no_op"):
            blocks.append(mlp(config, _searched_width(config, ffn), bias=config.flag("mlp_bias")))
    return tuple(blocks)


def nemotron_nas(config: Config) -> Body:
    """Each layer states its own attention and MLP, and may do without either or both."""
    entries = config.listed("block_configs") or []
    if len(entries) != config.layers:
        raise key_fault("block_configs", f"has {len(entries)} entries for {config.layers} layers")
    layers = []
    for number, entry in enumerate(entries, 1):
        with located(f"block_configs, entry {number}"):
            layers.append(_searched_layer(config, table_of(entry, "it")))
    if not any(layers):
        raise key_fault("block_configs", "leaves no layer with anything to do")
    return Body(tuple(filter(None, layers)))
