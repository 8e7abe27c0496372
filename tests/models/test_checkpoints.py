"""What a checkpoint's files say about how it is stored, against sizes worked out by hand."""

import json
from pathlib import Path

import pytest
from model_shapes import AWQ, FP8, compressed, read, refusal, small, weights_bytes

import factdb
from factdb.models.model_file import model_text, read_model

LLAMA_70B = {
    "model_type": "llama",
    "hidden_size": 8192,
    "intermediate_size": 28672,
    "num_hidden_layers": 80,
    "num_attention_heads": 64,
    "num_key_value_heads": 8,
    "vocab_size": 128256,
}
ATTENTION, MLP = 80 * 2 * 8192 * (8192 + 1024), 80 * 3 * 8192 * 28672
REST = 2 * 128256 * 8192 + 161 * 8192
KV_ELEMENTS = 80 * 2 * 1024
# Four bits, and a 16-bit scale and a 4-bit zero for each 128.
GROUPED = (4 + 20 / 128) / 8

GPTQ_FILE = {"bits": 4, "group_size": 128, "desc_act": True, "sym": True}
AWQ_FILE = {"w_bit": 4, "q_group_size": 128, "zero_point": True, "version": "GEMM"}
FP8_CACHE = {"num_bits": 8, "type": "float"}


def folder(config=LLAMA_70B, **beside):
    for name, content in {"config": config, **beside}.items():
        Path(f"{name}.json").write_text(json.dumps(content), encoding="utf-8")
    return Path.cwd()


def decode(model, catalogue, **options):
    work = factdb.workload("decode", model=model, context=1, **options)
    return factdb.price(work, catalogue.machine("b200-sxm"))


def said(price):
    return " ".join(price.assumes)


@pytest.mark.parametrize("path", [".", "config.json"])
@pytest.mark.parametrize(
    ("name", "content", "width"),
    [
        ("quantize_config", GPTQ_FILE, GROUPED),
        ("quant_config", AWQ_FILE, GROUPED),
        ("quantization_config", AWQ, GROUPED),
        ("hf_quant_config", {"quantization": {"quant_algo": "FP8"}}, 1),
        ("hf_quant_config", {"quant_algo": "NVFP4"}, 4.5 / 8),
    ],
)
def test_a_side_file_is_read_and_named(catalogue, path, name, content, width):
    folder(**{name: content})
    price = decode(path, catalogue)
    assert price.memory.weights_bytes == (ATTENTION + MLP) * width + 2 * REST
    assert f"{name}.json" in said(price)


def test_a_config_that_is_a_link_keeps_its_folder():
    """A download cache holds links to files that are named for their hashes."""
    Path("blob").write_text(json.dumps(LLAMA_70B))
    Path("mine").mkdir()
    Path("mine/config.json").symlink_to("../blob")
    Path("mine/quant_config.json").write_text(json.dumps(AWQ_FILE))
    model = read_model("mine")
    assert (model.name, model.quantisation.weights) == ("mine", "int4")


@pytest.mark.parametrize(
    ("beside", "words"),
    [
        (GPTQ_FILE, "'quantize_config.json' agrees"),
        (GPTQ_FILE | {"bits": 8}, "but 'quantize_config.json' gives int8"),
        (GPTQ_FILE | {"bits": 9}, "'quantize_config.json' is not read: 9-bit"),
        ([], "'quantize_config.json' is not read: is not a JSON object"),
    ],
)
def test_the_config_decides_and_its_side_file_is_named(catalogue, beside, words):
    config = LLAMA_70B | {"quantization_config": GPTQ_FILE | {"quant_method": "gptq"}}
    price = decode(folder(config, quantize_config=beside), catalogue)
    assert price.memory.weights_bytes == (ATTENTION + MLP) * GROUPED + 2 * REST
    assert words in said(price)


def test_a_second_table_in_the_config_is_named():
    text = small("llama", quantization_config=AWQ)
    model = read({"model_type": "llava", "text_config": text, "quantization_config": FP8})
    assert model.quantisation.weights == "int4"
    assert "but quantization_config gives fp8-block" in model.notes[0]


@pytest.mark.parametrize(
    ("beside", "words"),
    [
        (
            {"quantize_config": GPTQ_FILE | {"bits": 8}, "quant_config": AWQ_FILE},
            "'quantize_config.json' gives int8 .* but 'quant_config.json' gives int4",
        ),
        ({"quantize_config": {}}, "quantize_config.json: bits: is missing"),
        ({"hf_quant_config": {"producer": {}}}, "hf_quant_config.json: it gives no format"),
    ],
)
def test_side_files_that_settle_nothing_are_refused(beside, words):
    with pytest.raises(factdb.InputError, match=words):
        read_model(folder(**beside)).require_known_weights()


def test_a_side_file_that_is_not_read_is_named():
    assert "'quant_plan.json' is beside" in read_model(folder(quant_plan={})).notes[0]
    folder(quantize_config=GPTQ_FILE)
    other = read(LLAMA_70B)
    assert other.quantisation is None
    assert "'quantize_config.json' is beside" in other.notes[0]


def test_a_side_file_may_share_the_start_of_its_config_s_name():
    folder(a_config=LLAMA_70B, a_quant_config=AWQ_FILE)
    assert read_model("a_config.json").quantisation.weights == "int4"


def test_falcon_s_own_names_are_quantised(catalogue):
    names = ["self_attention.query_key_value", "self_attention.dense"]
    names += ["mlp.dense_h_to_4h", "mlp.dense_4h_to_h"]
    table = {"quant_method": "gptq", "modules_in_block_to_quantize": [[name] for name in names]}
    sizes = {"hidden_size": 8192, "num_hidden_layers": 60, "num_attention_heads": 128}
    config = {"model_type": "falcon", **sizes, "vocab_size": 65024, "num_kv_heads": 8}
    config |= {"new_decoder_architecture": True, "quantization_config": table | GPTQ_FILE}
    matrices = 60 * 8192 * (2 * 8192 + 2 * 512 + 8 * 8192)
    rest = (65024 + 60 * 4 + 2) * 8192
    assert weights_bytes(read(config), catalogue) == matrices * GROUPED + 2 * rest


def test_an_fp8_list_holds_regular_expressions(catalogue):
    table = {"quant_method": "fp8", "modules_to_not_convert": ["lm_head", ".*mlp.*"]}
    model = read(LLAMA_70B | {"quantization_config": table})
    assert weights_bytes(model, catalogue) == ATTENTION + 2 * (MLP + REST)


@pytest.mark.parametrize("expert", [0, 127])
def test_one_expert_does_not_stand_for_all(catalogue, expert):
    leaves = ("gate_proj", "up_proj", "down_proj")
    names = [f"model.layers.{n}.mlp.experts.{expert}.{leaf}" for n in range(48) for leaf in leaves]
    sizes = {"hidden_size": 2048, "head_dim": 128, "num_hidden_layers": 48, "vocab_size": 151936}
    table = compressed(ignore=["lm_head", *names])
    config = small("qwen3_moe", **sizes, num_experts=128, moe_intermediate_size=768)
    one, attention = 48 * 3 * 2048 * 768, 48 * 2 * 2048 * (4096 + 512)
    rest = (2 * 151936 + 1) * 2048 + 48 * (128 * 2048 + 2 * 2048 + 2 * 128)
    found = weights_bytes(read(config | {"quantization_config": table}), catalogue)
    assert found == pytest.approx((127 * one + attention) * 4.5 / 8 + 2 * (one + rest))


def fp8_groups(size):
    weights = {"num_bits": 8, "type": "float", "group_size": size, "strategy": "group"}
    return compressed(config_groups={"group_0": {"weights": weights}}, ignore=["lm_head"])


@pytest.mark.parametrize(
    ("table", "bits"),
    [
        (fp8_groups(32), 8 + 8 / 32),
        (fp8_groups(128), 8 + 16 / 128),
        ({"quant_method": "mxfp8"}, 8 + 8 / 32),
        (FP8 | {"weight_block_size": [1, 32]}, 8 + 8 / 32),
        ({"quant_algo": "MXFP8"}, 8 + 8 / 32),
        ({"quant_algo": "W4A16_MXFP4"}, 4 + 8 / 32),
    ],
)
def test_the_scales_of_small_groups_count(catalogue, table, bits):
    model = read(LLAMA_70B | {"quantization_config": table})
    assert weights_bytes(model, catalogue) == (ATTENTION + MLP) * bits / 8 + 2 * REST


@pytest.mark.parametrize(
    "table",
    [
        compressed(config_groups={}, kv_cache_scheme=FP8_CACHE),
        {"quant_method": "compressed-tensors", "kv_cache_scheme": FP8_CACHE},
        {"quant_algo": None, "kv_cache_quant_algo": "FP8"},
    ],
)
@pytest.mark.parametrize(
    ("options", "weight", "cached"),
    [
        ({}, 2, 1),
        ({"dtype": "fp8"}, 1, 1),
        ({"weight_dtype": "fp8"}, 1, 1),
        ({"kv_dtype": "bf16"}, 2, 2),
    ],
)
def test_a_checkpoint_may_quantise_only_its_cache(catalogue, table, options, weight, cached):
    model = read(LLAMA_70B | {"quantization_config": table})
    assert read(model_text(model)) == model
    price = decode(model, catalogue, **options)
    assert price.memory.weights_bytes == weight * (ATTENTION + MLP + REST)
    assert price.model.kv_bytes_per_token == cached * KV_ELEMENTS


@pytest.mark.parametrize(
    "config",
    [
        LLAMA_70B | {"dtype": "float32"},
        LLAMA_70B | {"torch_dtype": "float32"},
        {"model_type": "llava", "text_config": LLAMA_70B, "torch_dtype": "float32"},
    ],
)
def test_a_config_in_fp32_is_priced_in_bf16_and_says_so(catalogue, config):
    price = decode(read(config), catalogue)
    assert price.memory.weights_bytes == 2 * (ATTENTION + MLP + REST)
    assert "type is fp32, but bf16 is assumed" in said(price)


def test_another_type_that_is_not_applied_is_named():
    assert "'kv_cache_dtype' is 'fp8'" in read(small("llama", kv_cache_dtype="fp8")).notes[0]


@pytest.mark.parametrize(
    ("name", "layers", "state", "history", "width"),
    [
        ("qwen3.5-9b", 24, 32 * 128 * 128, 4 * 8192, 4),
        ("qwen3.5-27b", 48, 48 * 128 * 128, 4 * 10240, 4),
        ("qwen3.5-35b-a3b", 30, 32 * 128 * 128, 4 * 8192, 4),
        ("qwen3.5-122b-a10b", 36, 64 * 128 * 128, 4 * 12288, 4),
        ("qwen3.5-397b-a17b", 45, 64 * 128 * 128, 4 * 12288, 4),
        ("nemotron-3-nano-30b-a3b", 23, 64 * 64 * 128, 4 * 6144, 4),
        ("qwen3-next-80b-a3b", 36, 32 * 128 * 128, 4 * 8192, 2),
    ],
)
def test_a_state_is_held_and_read_in_its_own_type(catalogue, name, layers, state, history, width):
    size = layers * (state * width + history * 2)
    price = decode(name, catalogue, batch=3, cold=True)
    assert price.model.state_bytes_per_sequence == size
    assert price.memory.kv_bytes == 3 * (size + price.model.kv_bytes_per_token)
    (stage,) = (each for each in price.stages if each.name == "recurrence")
    bandwidth = catalogue.machine("b200-sxm").fact("dram.bandwidth").value
    assert stage.repeat * stage.memory_s == pytest.approx(3 * size / bandwidth)
    assert ("state is in fp32" if width == 4 else "names no type") in said(price)


@pytest.mark.parametrize("key", ["mamba_ssm_dtype", "mamba_ssm_cache_dtype"])
@pytest.mark.parametrize(("value", "width"), [("float32", 4), ("float16", 2), ("auto", 2)])
@pytest.mark.parametrize(
    ("kind", "state", "history"),
    [
        ("qwen3_5_text", 3 * 4 * 8 * 16, 3 * 4 * 96),
        ("nemotron_h", 16 * 8 * 16, 4 * 192),
        ("mamba2", 4 * 16 * 64 * 16, 4 * 4 * 1088),
    ],
)
def test_a_config_gives_the_type_of_its_state(catalogue, kind, state, history, key, value, width):
    model = read(small(kind, **{key: value}))
    assert read(model_text(model)) == model
    assert decode(model, catalogue).model.state_bytes_per_sequence == state * width + history * 2


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"mamba_ssm_dtype": "float31"}, "mamba_ssm_dtype: unknown type 'float31'"),
        ({"mamba_ssm_dtype": "float32", "mamba_ssm_cache_dtype": "half"}, "contradicts"),
    ],
)
def test_a_state_s_type_must_be_clear(keys, words):
    assert words in refusal(small("mamba2", **keys))


def test_a_folder_that_also_has_gguf_files_says_that_they_are_not_priced():
    Path("llama-Q4_K_M.gguf").touch()
    (note,) = read_model(folder()).notes
    assert note.startswith("'llama-Q4_K_M.gguf' is beside the config and is not read")
