"""Each quantiser's formats, alone and mixed, against sizes worked out from their layouts."""

import json
from pathlib import Path

import pytest
from model_shapes import FP8, read, refusal, small, weights_bytes

import factdb
from factdb.models.model_file import model_text

ATTENTION, MLP, TABLE, NORMS = 4 * 4 * 512 * 512, 4 * 3 * 512 * 96, 1000 * 512, 9 * 512
G4, G8 = 4 + 20 / 128, 8 + 24 / 128
GPTQ = {"quant_method": "gptq", "bits": 4, "group_size": 128}
ROUND = GPTQ | {"quant_method": "auto-round", "sym": True}
BNB = {"quant_method": "bitsandbytes", "load_in_4bit": True, "bnb_4bit_quant_type": "nf4"}
MLX = {"group_size": 64, "bits": 4}
E4M3 = {"dtype": "fp8_e4m3", "qscheme": "per_tensor"}
FP4 = {"dtype": "fp4", "qscheme": "per_group", "group_size": 32}


def in_each_layer(module, value):
    return {f"model.layers.{layer}.{module}": value for layer in range(4)}


def quark(weight, **keys):
    usual = {"weight": weight, "input_tensors": E4M3}
    return {"quant_method": "quark", "exclude": ["lm_head"], "global_quant_config": usual, **keys}


def group(bits, *targets):
    weights = {"type": "int", "num_bits": bits, "group_size": 32}
    return {"targets": list(targets), "weights": weights}


MIXED = {
    "quant_algo": "MIXED_PRECISION",
    "quantized_layers": in_each_layer("self_attn", {"quant_algo": "FP8"})
    | in_each_layer("mlp", {"quant_algo": "NVFP4"}),
}
GROUPS = {"a": group(4, "Linear"), "b": group(8, "re:.*self_attn.*")}

# The bits of a weight in the attention, the MLP, the head and the input table.
WIDTHS = [
    (GPTQ | {"bits": 3}, 3 + 19 / 128, 3 + 19 / 128, 16, 16),
    (GPTQ | {"dynamic": {"+:.*mlp.*": {"bits": 8}}}, G4, G8, 16, 16),
    (
        GPTQ | {"dynamic": {"-:.*down_proj": {}, ".*mlp.*": {"bits": 8}}},
        G4,
        (2 * G8 + 16) / 3,
        16,
        16,
    ),
    (BNB, 4.5, 4.5, 16, 16),
    (BNB | {"bnb_4bit_use_double_quant": True}, *[4 + 8 / 64 + 32 / 64 / 256] * 2, 16, 16),
    (BNB | {"llm_int8_skip_modules": ["lm_head", "mlp"]}, 4.5, 16, 16, 16),
    (BNB | {"llm_int8_skip_modules": ["mlp"]}, 4.5, 16, 4.5, 16),
    ({"load_in_8bit": True}, 8, 8, 16, 16),
    (ROUND, G4, G4, 16, 16),
    (ROUND | {"extra_config": {"lm_head": {"bits": 8}, ".*mlp.*": {"bits": 16}}}, G4, 16, G8, 16),
    (
        ROUND | {"block_name_to_quantize": "model.layers.0,model.layers.1"},
        *[G4 / 2 + 8] * 2,
        16,
        16,
    ),
    (ROUND | {"data_type": "nv_fp", "group_size": 16}, 4.5, 4.5, 16, 16),
    (MLX, 4.5, 4.5, 4.5, 4.5),
    (MLX | {"mode": "mxfp4", "group_size": 32}, 4.25, 4.25, 4.25, 4.25),
    (MLX | {"lm_head": MLX | {"bits": 6}, "model.embed_tokens": False}, 4.5, 4.5, 6.5, 16),
    (MLX | in_each_layer("mlp.down_proj", MLX | {"bits": 8}), 4.5, (9 + 8.5) / 3, 4.5, 4.5),
    (quark(E4M3), 8, 8, 16, 16),
    (quark(E4M3, exclude=[]), 8, 8, 8, 16),
    (quark(FP4, layer_quant_config={"*self_attn*": {"weight": E4M3}}), 8, 4.25, 16, 16),
    (quark([FP4 | {"group_size": 16}, E4M3]), 4.5, 4.5, 16, 16),
    (quark([E4M3, {"dtype": "int4", "qscheme": "per_channel"}]), 4, 4, 16, 16),
    (MIXED, 8, 4.5, 16, 16),
    (MIXED | {"quantized_layers": {"lm_head": {"quant_algo": "FP8"}}}, 16, 16, 8, 16),
    ({"quant_method": "compressed-tensors", "config_groups": GROUPS}, 8.5, 4.5, 16, 16),
]


def prefill(model, catalogue, machine="h100-sxm", **options):
    work = factdb.workload("prefill", model=model, prompt=4096, **options)
    return factdb.price(work, catalogue.machine(machine))


@pytest.mark.parametrize(("table", "attention", "mlp", "head", "inputs"), WIDTHS)
def test_each_part_has_its_own_width(catalogue, table, attention, mlp, head, inputs):
    model = read(small("llama", quantization_config=table))
    bits = ATTENTION * attention + MLP * mlp + TABLE * (head + inputs) + NORMS * 16
    assert weights_bytes(model, catalogue) == pytest.approx(bits / 8)
    assert read(model_text(model)).quantisation == model.quantisation
    price = prefill(model, catalogue)
    assert price.floor_s <= price.expected.low_s


def test_mlx_has_its_own_key_and_holds_a_tied_table_once(catalogue):
    model = read(small("llama", quantization=MLX, tie_word_embeddings=True))
    assert weights_bytes(model, catalogue) == (ATTENTION + MLP + TABLE) * 4.5 / 8 + 2 * NORMS


@pytest.mark.parametrize(("kind", "mlp"), [("qwen3_moe", "mlp"), ("mixtral", "block_sparse_moe")])
def test_mlx_stacks_its_experts(kind, mlp):
    table = MLX | in_each_layer(f"{mlp}.switch_mlp.up_proj", MLX | {"bits": 8})
    stored = read(small(kind, quantization=table)).quantisation
    assert 8 * stored.bytes_of("experts") == pytest.approx((2 * 4.5 + 8.5) / 3)


def test_an_fp8_checkpoint_may_have_experts_in_fp4():
    stored = read(small("deepseek_v3", quantization_config=FP8, expert_dtype="fp4")).quantisation
    assert (stored.bytes_of("attention"), stored.bytes_of("experts")) == (1, 4.25 / 8)


def test_what_modelopt_ignores_in_an_fp8_checkpoint_stays_in_fp8():
    layers = in_each_layer("mlp.experts", {"quant_algo": "NVFP4"})
    table = FP8 | MIXED | {"quantized_layers": layers, "ignore": ["*.self_attn.*"]}
    stored = read(small("deepseek_v3", quantization_config=table)).quantisation
    assert (stored.bytes_of("attention"), stored.bytes_of("experts")) == (1, 4.5 / 8)


def test_quark_gives_the_cache_as_the_output_of_keys():
    table = quark(E4M3, layer_quant_config={"*k_proj": {"weight": E4M3, "output_tensors": E4M3}})
    assert read(small("llama", quantization_config=table)).quantisation.cache == "fp8"


@pytest.mark.parametrize(("machine", "dtype"), [("b200-sxm", "nvfp4"), ("h100-sxm", "fp8")])
def test_the_floor_of_a_mixture_has_the_fastest_arithmetic_that_runs(catalogue, machine, dtype):
    model = read(small("llama", quantization_config=MIXED))
    floors = (prefill(model, catalogue, machine, **o).floor_s for o in ({}, {"dtype": dtype}))
    assert next(floors) == next(floors)


def test_a_mixture_with_no_list_takes_the_least_and_says_so(catalogue):
    config = small("llama", quantization_config={"quant_algo": "MIXED_PRECISION"})
    Path("config.json").write_text(json.dumps(config))
    price = prefill(factdb.model("."), catalogue)
    assert price.memory.weights_bytes == (ATTENTION + MLP + TABLE) / 2 + 2 * (TABLE + NORMS)
    assert "does not say which matrices" in " ".join(price.warnings)
    Path("hf_quant_config.json").write_text(json.dumps({"quantization": MIXED}))
    assert factdb.model(".").quantisation.bytes_of("attention") == 1


def test_a_type_for_the_weights_overrides_a_scheme_that_is_not_known(catalogue):
    table = {"quant_method": "next-year", "kv_cache_quant_algo": "FP8"}
    model = read(small("llama", quantization_config=table))
    with pytest.raises(factdb.InputError, match="model.json: quantization_config.*--weight-dtype"):
        prefill(model, catalogue)
    price = prefill(model, catalogue, weight_dtype="int4")
    assert price.memory.weights_bytes == model.parameters / 2
    assert "The KV cache is as in the checkpoint: fp8." in price.assumes


@pytest.mark.parametrize(
    ("table", "words"),
    [
        (MIXED | {"quantized_layers": {"nothing": {"quant_algo": "FP8"}}}, "matches 'nothing'"),
        (MIXED | {"quantized_layers": {"lm_head": {"quant_algo": "X"}}}, "'lm_head': unknown"),
        (MIXED | {"quantized_layers": {"lm_head": 8}}, "'lm_head' is 8, not a table"),
        (quark({"dtype": "fp5"}), "global_quant_config: unknown dtype 'fp5'"),
        (MLX | {"mode": "other"}, "unknown mode"),
        (MLX | {"desc_act": True}, "quant_method is missing"),
        (BNB | {"load_in_8bit": True}, "just one of"),
    ],
)
def test_a_fault_has_its_place(table, words):
    assert words in refusal(small("llama", quantization_config=table))


@pytest.mark.parametrize(
    "name", ["Qwen3.6-27B", "Qwen3.6-35B-A3B", "NVIDIA-Nemotron-3.5-Lightning-30B-A3B"]
)
def test_real_mixtures(evidence, name):
    stored = factdb.model(evidence / "models/current" / f"nvidia--{name}-NVFP4").quantisation
    assert stored.bytes_of("head") == 4.5 / 8
    assert stored.format_of("recurrence").bits == 8


def test_whole_numbers_may_have_a_point():
    whole = small("llama", max_position_embeddings=4096, quantization=MLX)
    assert read(json.dumps(json.loads(json.dumps(whole), parse_int=float))) == read(whole)


@pytest.mark.parametrize(
    ("table", "bits", "really"),
    [
        (BNB, 4 + 32 / 64, "nf4"),
        (GPTQ | {"bits": 3}, 3 + 19 / 128, "int3"),
        ({"bits": 3, "group_size": 32}, 3 + 32 / 32, "int3"),
    ],
)
def test_a_type_that_only_borrows_the_name_int4_says_so(catalogue, table, bits, really):
    model = read(model_text(read(small("llama", quantization_config=table))))
    work = factdb.workload("decode", model=model, context=1)
    assumes = factdb.price(work, catalogue.machine("h100-sxm")).assumes
    (said,) = (each for each in assumes if each.startswith("Weights are"))
    assert f"{bits:.3g} bits" in said and f"factdb has no {really}," in said
