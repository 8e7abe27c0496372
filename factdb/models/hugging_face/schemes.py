"""What each quantiser's table says: the format of its matrices, and which ones have another."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from factdb.facts.errors import InputError, quoted, unknown_name
from factdb.facts.vocabulary import Precision
from factdb.files.reading import located
from factdb.models.formats import Format, integer_type, integers, plain, scaled_integers
from factdb.models.hugging_face.keys import Config, table_of
from factdb.models.hugging_face.module_lists import SKIPS, Override, entries, unsigned
from factdb.models.hugging_face.module_patterns import Rule, anywhere, exact, glob, leading, words

MIXED = "MIXED_PRECISION"


class Scheme(NamedTuple):
    """`usual` is the format of the layers' matrices, or `None` where only those named have one.

    `rule` is how the lists under `skips` match modules. Of the `overrides`, the first that matches
    a module decides, and then `parts`. `reaches` is which of the head, the input table and the
    routers take the usual format too. With `is_least`, the formats are the narrowest possible.
    """

    usual: Format | None
    rule: Rule
    overrides: Sequence[Override] = ()
    reaches: tuple[str, ...] = ()
    parts: Mapping[str, Format] = {}
    skips: Sequence[str] = SKIPS
    targets: Mapping[str, Sequence[str]] = {}
    notes: Sequence[str] = ()
    is_least: bool = False


_ALGORITHMS = {
    "FP8": plain(Precision.fp8, Precision.fp8),
    "FP8_PER_CHANNEL_PER_TOKEN": plain(Precision.fp8, Precision.fp8),
    "FP8_PB_WO": plain(Precision.fp8_block, Precision.fp8),
    "FP8_BLOCK_SCALES": plain(Precision.fp8_block, Precision.fp8),
    "MXFP8": plain(Precision.mxfp8, Precision.mxfp8),
    "MXFP4": plain(Precision.mxfp4, Precision.mxfp4),
    "W4A16_MXFP4": plain(Precision.mxfp4),
    "W4A8_MXFP4_FP8": plain(Precision.mxfp4, Precision.fp8),
    "W4A16_NVFP4": plain(Precision.nvfp4),
    "W4A8_NVFP4_FP8": plain(Precision.nvfp4, Precision.fp8),
    "NVFP4": plain(Precision.nvfp4, Precision.nvfp4),
    "NVFP4_AWQ": plain(Precision.nvfp4, Precision.nvfp4),
    "W8A16": plain(Precision.int8),
    "W8A8_SQ_PER_CHANNEL": plain(Precision.int8, Precision.int8),
}
_AWQ_ARITHMETIC = {"W4A16_AWQ": None, "W4A8_AWQ": Precision.fp8}


def _at(place: str, read: Callable[[Config], Format | None], keys: Config) -> Format | None:
    with located(place):
        return read(keys)


def _each(
    keys: Config, key: str, rule: Rule, read: Callable[[Config], Format | None]
) -> list[Override]:
    """From a table of modules, each with a table of its own."""
    return [
        Override(key, name, rule, _at(f"{key}, {quoted(name)}", read, table_of(own, quoted(name))))
        for name, own in keys.table(key).values.items()
    ]


def _grouped(keys: Config) -> Format:
    stated = keys.optional("group_size", "q_group_size", least=-1)
    group = 128 if stated is None else stated
    return integers(keys.size("bits", "w_bit", "wbits"), group, keys.get("zero_point") is not False)


def _with_dynamic_rules(keys: Config, rule: Rule) -> Scheme:
    """A rule of GPTQModel's that does not skip its modules may give them a format of their own."""
    usual = _grouped(keys)
    rules = {
        name: table_of(table, "a dynamic rule").values
        for name, table in keys.table("dynamic").values.items()
        if not name.startswith("-:")
    }
    if all(own.get("bits") in (None, keys.get("bits")) for own in rules.values()):
        notes = [
            f"In dynamic, the group size of {quoted(name)} is priced as the others'."
            for name, own in rules.items()
            if own.get("group_size") not in (None, keys.get("group_size"))
        ]
        return Scheme(usual, rule, notes=notes)
    overrides = [
        Override("dynamic", name, unsigned, _at("dynamic", _grouped, Config(own, keys.values)))
        for name, own in rules.items()
    ]
    return Scheme(usual, rule, overrides)


def _fp8(keys: Config) -> Scheme:
    block = keys.get("weight_block_size")
    usual = plain(Precision.fp8_block if block else Precision.fp8, Precision.fp8)
    usual = _ALGORITHMS["MXFP8"] if block == [1, 32] else usual
    if keys.get("quant_algo") != MIXED:
        return Scheme(usual, leading, parts=_expert_format(keys))
    # ModelOpt has quantised some of an fp8 checkpoint again, and what it ignores stays in fp8.
    keys.ignore("ignore", "exclude_modules")
    overrides = _each(keys, "quantized_layers", words, _algorithm)
    skips = "modules_to_not_convert", "ignored_layers"
    return Scheme(usual, glob, overrides, parts=_expert_format(keys), skips=skips)


def _expert_format(keys: Config) -> dict[str, Format]:
    """DeepSeek's `fp4` is MXFP4, multiplied by fp8."""
    stated = keys.get("expert_dtype")
    if algorithm := keys.get("moe_quant_algo"):
        return {"experts": _algorithm(Config({"quant_algo": algorithm}))}
    if stated not in (None, "fp8", "fp4"):
        raise InputError(unknown_name("expert_dtype", stated, ("fp8", "fp4")))
    return {"experts": _ALGORITHMS["W4A8_MXFP4_FP8"]} if stated == "fp4" else {}


def config_groups(keys: Config) -> list[Config]:
    groups = keys.table("config_groups").values
    return [table_of(group, "a config group") for group in groups.values()]


def _described(keys: Config, rule: Rule) -> Scheme:
    sparsity = keys.table("sparsity_config")
    if sparsity.get("format") not in (None, "dense") or sparsity.get("sparsity_structure") == "2:4":
        raise InputError("sparsity_config: sparse weights are not understood")
    targets = {
        target: _group_format(group)
        for group in config_groups(keys)
        for target in entries(group, "targets") or ["Linear"]
    }
    formats = set(targets.values())
    if len(formats) < 2:
        return Scheme(formats.pop() if formats else None, rule)
    usual = targets.pop("Linear", None)
    # A module's name comes before an expression, and that before its class.
    ordered = sorted(targets, key=lambda target: target.startswith("re:"))
    overrides = [Override("targets", target, rule, targets[target]) for target in ordered]
    return Scheme(usual, rule, overrides, ("router",))


def _group_format(group: Config) -> Format:
    weights, inputs = table_of(group.get("weights"), "weights"), group.get("input_activations")
    activations = number_type(table_of(inputs, "input_activations")) if inputs else None
    if weights.get("type") == "int":
        size = weights.optional("group_size", least=-1)
        return integers(
            weights.size("num_bits"), size, weights.get("symmetric") is False, activations
        )
    return _floats(weights, activations)


def _floats(keys: Config, activations: Precision | None) -> Format:
    """The MX types count their scales already. Other groups of fp8 have one in 16 bits."""
    kind, group = number_type(keys), keys.optional("group_size", least=-1) or 0
    if kind is Precision.fp8 and group > 0:
        return Format(kind, 8 + 16 / group, activations)
    return plain(kind, activations)


def number_type(keys: Config) -> Precision:
    return _type_of(keys.get("type"), keys.size("num_bits"), keys.optional("group_size", least=-1))


def _type_of(kind: object, bits: int, group: int | None) -> Precision:
    if (kind, bits) == ("float", 4):
        return Precision.mxfp4 if group == 32 else Precision.nvfp4
    if (kind, bits) == ("float", 8):
        return Precision.mxfp8 if group == 32 else Precision.fp8
    if (kind, bits) not in (("int", 8), ("int", 4)):
        raise InputError(f"{bits}-bit {kind} numbers are not understood")
    return integer_type(bits)


def _algorithm(keys: Config) -> Format:
    name = str(keys.get("quant_algo"))
    if name in _AWQ_ARITHMETIC:
        group, zeros = keys.optional("group_size", least=-1), keys.flag("has_zero_point")
        return integers(4, group, zeros, _AWQ_ARITHMETIC[name])
    if name not in _ALGORITHMS:
        raise InputError(unknown_name("quant_algo", name, (*_ALGORITHMS, *_AWQ_ARITHMETIC, MIXED)))
    return _ALGORITHMS[name]


def _modelopt(keys: Config) -> Scheme:
    algorithm = keys.get("quant_algo")
    if algorithm not in (None, MIXED):
        return Scheme(_algorithm(keys), glob)
    if algorithm and (overrides := _each(keys, "quantized_layers", glob, _algorithm)):
        return Scheme(None, glob, overrides)
    if algorithm is None or config_groups(keys):
        return _described(keys, glob)
    least = plain(Precision.fp4, Precision.fp4)
    note = f"{MIXED} has no quantized_layers, which hf_quant_config.json usually lists."
    return Scheme(least, glob, reaches=("head",), notes=[note], is_least=True)


def _bitsandbytes(keys: Config) -> Scheme:
    """A list of modules to skip takes the place of the usual one, which has the head."""
    key = "llm_int8_skip_modules"
    reaches = ("router",) if keys.get(key) is None else ("router", "head")
    four, eight = (keys.flag(f"load_in_{n}bit") or keys.flag(f"_load_in_{n}bit") for n in (4, 8))
    if four == eight:
        raise InputError("just one of load_in_4bit and load_in_8bit must be true")
    usual = _four_bits(keys) if four else plain(Precision.int8, Precision.int8)
    return Scheme(usual, leading, reaches=reaches, skips=(key,))


def _four_bits(keys: Config) -> Format:
    """64 weights share a 32-bit scale. Quantised again, it has 8 bits, and 256 share one of 32."""
    kind = keys.get("bnb_4bit_quant_type") or "fp4"
    if kind not in ("nf4", "fp4"):
        raise InputError(unknown_name("bnb_4bit_quant_type", kind, ("nf4", "fp4")))
    scale = 8 + 32 / 256 if keys.flag("bnb_4bit_use_double_quant") else 32
    if kind == "nf4":
        return Format(Precision.int4, 4 + scale / 64, really=kind)
    return Format(Precision.fp4, 4 + scale / 64)


def _auto_round(keys: Config) -> Scheme:
    def own_format(own: Config) -> Format | None:
        return _rounded(Config({k: v for k, v in own.values.items() if v is not None}, keys.values))

    key = "block_name_to_quantize"
    blocks = keys.get(key, "to_quant_block_names")
    listed = entries(Config({key: blocks.split(",") if isinstance(blocks, str) else blocks}), key)
    overrides = _each(keys, "extra_config", leading, own_format)
    return Scheme(_rounded(keys), leading, overrides, ("router",), targets={key: listed})


def _rounded(keys: Config) -> Format | None:
    """AutoRound packs integers as GPTQ or AWQ does, with zero points even if it is symmetric."""
    bits, group = keys.size("bits"), keys.optional("group_size", least=-1)
    if bits >= 16:
        return None
    inputs, activations = keys.optional("act_bits") or 16, None
    if inputs < 16:
        size = keys.optional("act_group_size", least=-1)
        activations = _type_of(_rounded_kind(keys, "act_data_type"), inputs, size)
    if _rounded_kind(keys, "data_type") == "int":
        return _grouped(keys)._replace(activations=activations)
    return plain(_type_of("float", bits, group), activations)


def _rounded_kind(keys: Config, key: str) -> str:
    name = str(keys.get(key) or "int")
    if not name.startswith(("int", "fp", "mx_fp", "nv_fp")):
        raise InputError(unknown_name(key, name, ("int", "fp", "mx_fp", "nv_fp")))
    return "int" if name.startswith("int") else "float"


_QUARK_TYPES = {
    **dict.fromkeys(("fp8_e4m3", "fp8_e5m2"), ("float", 8)),
    **dict.fromkeys(("fp6_e2m3", "fp6_e3m2"), ("float", 6)),
    "fp4": ("float", 4),
    **{f"{sign}int{bits}": ("int", bits) for sign in ("", "u") for bits in (2, 3, 4, 8)},
    **dict.fromkeys(("bfloat16", "float16"), ("float", 16)),
}


def _quark(keys: Config) -> Scheme:
    if keys.get("global_quant_config") is None:
        raise keys.missing("global_quant_config")
    usual = _at("global_quant_config", _quark_format, keys.table("global_quant_config"))
    overrides = _each(keys, "layer_quant_config", glob, _quark_format)
    if keys.get("layer_type_quant_config"):
        raise InputError("layer_type_quant_config: formats by class are not understood")
    if usual is None and not any(each.format for each in overrides):
        return Scheme(None, glob)
    return Scheme(usual, glob, overrides, ("router", "head"))


def _quark_format(keys: Config) -> Format | None:
    weights, inputs = (_quark_tensor(keys, key) for key in ("weight", "input_tensors"))
    return weights and weights._replace(activations=inputs and inputs.weights)


def _quark_tensor(keys: Config, key: str) -> Format | None:
    """A list is of steps, of which the narrowest is stored: the others are of the scales."""
    stated = keys.get(key) or []
    steps = (table_of(each, key) for each in (stated if isinstance(stated, list) else [stated]))
    return min(filter(None, map(_quark_step, steps)), key=lambda each: each.bits, default=None)


def _quark_step(keys: Config) -> Format | None:
    if (name := str(keys.get("dtype"))) not in _QUARK_TYPES:
        raise InputError(unknown_name("dtype", name, _QUARK_TYPES))
    (kind, bits), scope = _QUARK_TYPES[name], keys.get("qscheme")
    group = keys.optional("group_size", least=-1) if scope in (None, "per_group") else None
    if kind == "int":
        return integers(bits, group, keys.get("symmetric") is False)
    if bits == 6:
        return Format(Precision.fp6, 6 + (8 / group if group and group > 0 else 0))
    if (bits, scope) == (8, "per_block"):
        return plain(Precision.fp8_block)
    return None if bits == 16 else plain(_type_of(kind, bits, group))


def quark_cache(keys: Config) -> Precision | None:
    """It is the type of what the key and value projections put out."""
    tables = {**keys.table("layer_quant_config").values}
    tables = {k: v for k, v in tables.items() if k.endswith(("k_proj", "v_proj", "qkv_proj"))}
    for name, table in (*keys.table("kv_cache_quant_config").values.items(), *tables.items()):
        if found := _quark_tensor(table_of(table, quoted(name)), "output_tensors"):
            return found.weights
    return None


_MLX_KEYS = ("bits", "group_size", "mode", "quant_method")
_MLX_FLOATS = ("mxfp4", "mxfp8", "nvfp4")


def is_mlx(keys: Config) -> bool:
    """MLX names no method. All but a few of its keys are modules."""
    others = (key for key in keys.values if key not in _MLX_KEYS)
    modules = all(
        "." in key or isinstance(keys.values[key], Mapping) or key == "lm_head" for key in others
    )
    return modules and {"bits", "group_size"} <= keys.values.keys()


def _mlx(keys: Config) -> Scheme:
    usual = _mlx_format(keys)

    def own_format(name: str) -> Format | None:
        own = keys.get(name)
        if isinstance(own, bool):
            return usual if own else None
        return _at(quoted(name), _mlx_format, table_of(own, quoted(name)))

    names = [name for name in keys.values if name not in _MLX_KEYS]
    overrides = [Override("quantization", name, words, own_format(name)) for name in names]
    return Scheme(usual, words, overrides, ("router", "head", "table"))


def _mlx_format(keys: Config) -> Format:
    """In the affine mode, each group has a scale and a bias of 16 bits."""
    mode = keys.get("mode") or "affine"
    if mode in _MLX_FLOATS:
        return plain(Precision(mode))
    if mode != "affine":
        raise InputError(unknown_name("mode", mode, ("affine", *_MLX_FLOATS)))
    bits, group = keys.optional("bits", least=1) or 4, keys.optional("group_size", least=1) or 64
    return scaled_integers(bits, 32 / group)


METHODS: dict[str, Callable[[Config], Scheme]] = {
    "awq": lambda keys: _with_dynamic_rules(keys, anywhere),
    "gptq": lambda keys: _with_dynamic_rules(keys, leading),
    "fp8": _fp8,
    "fbgemm_fp8": _fp8,
    "mxfp8": lambda keys: Scheme(_ALGORITHMS["MXFP8"], leading),
    "mxfp4": lambda keys: Scheme(plain(Precision.mxfp4), leading),
    "nvfp4": lambda keys: Scheme(_ALGORITHMS["NVFP4"], leading),
    "modelopt": _modelopt,
    "modelopt_mixed": _modelopt,
    "modelopt_fp4": lambda keys: Scheme(_ALGORITHMS["NVFP4"], glob),
    "compressed-tensors": lambda keys: _described(keys, exact),
    "bitsandbytes": _bitsandbytes,
    "quark": _quark,
    "auto-round": _auto_round,
    "auto_round": _auto_round,
    "intel/auto-round": _auto_round,
    "mlx": _mlx,
}
