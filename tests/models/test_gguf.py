"""GGUF headers, written with the gguf package, against the configs of the same models."""

import struct
import sys
from math import prod
from pathlib import Path

import pytest
from model_shapes import read, weights_bytes

import factdb
from factdb.models.model_file import model_text

gguf = pytest.importorskip("gguf", reason='gguf is not installed: pip install ".[gguf]"')
np = pytest.importorskip("numpy")

# The elements and bytes of a block, from ggml's layouts.
BLOCKS = {"F32": (1, 4), "F16": (1, 2), "Q4_K": (256, 144), "Q6_K": (256, 210), "MXFP4": (32, 17)}
HEADS = {"attention.head_count": 32, "attention.head_count_kv": 8}


def write(name, kind, keys, layers, hidden, vocab, *, tied=False, usual="Q4_K", words=3, **options):
    """The header alone. A layer maps names to shapes, with the inputs first."""
    writer = gguf.GGUFWriter(name, kind, **options)
    for key, value in ({"block_count": len(layers)} | keys).items():
        (writer.add_array if isinstance(value, list) else writer.add_uint32)(f"{kind}.{key}", value)
    writer.add_token_list([f"word{n}" for n in range(words)])
    writer.add_token_types([1] * words)
    tensors = {"token_embd": (hidden, vocab), "output_norm": (hidden,), "rope_freqs": (64,)}
    tensors |= {} if tied else {"output": (hidden, vocab)}
    tensors |= {f"blk.{n}.{k}": v for n, layer in enumerate(layers) for k, v in layer.items()}
    for stem, shape in tensors.items():
        small = len(shape) == 1 or stem.endswith(("bias", "conv1d", "gate_inp"))
        wider = usual == "Q4_K" and stem.endswith(("ffn_down", "attn_v")) and ".0." in stem
        chosen = "F32" if small else "Q6_K" if wider or stem == "output" else usual
        size = prod(shape) * BLOCKS[chosen][1] // BLOCKS[chosen][0]
        full = stem if stem.endswith("bias") else f"{stem}.weight"
        writer.add_tensor_info(
            full, shape[::-1], np.float32, size, gguf.GGMLQuantizationType[chosen]
        )
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_ti_data_to_file()
    writer.close()
    return name


def attention(hidden, queries, keys):
    sides = {"attn_q": queries, "attn_k": keys, "attn_v": keys}
    inputs = {name: (hidden, side) for name, side in sides.items()}
    return inputs | {
        "attn_output": (queries, hidden),
        "attn_norm": (hidden,),
        "ffn_norm": (hidden,),
    }


def mlp(hidden, width, ending="", *experts):
    shapes = {"gate": (hidden, width), "up": (hidden, width), "down": (width, hidden)}
    return {f"ffn_{name}{ending}": (*shape, *experts) for name, shape in shapes.items()}


LLAMA = attention(4096, 4096, 1024) | mlp(4096, 14336)


def llama(name="llama.gguf", kind="llama", keys=HEADS, layers=(LLAMA,) * 32, **options):
    return write(name, kind, keys, layers, 4096, 128256, **options)


def refusal(name):
    with pytest.raises(factdb.InputError) as caught:
        factdb.model(name)
    return str(caught.value)


def shapes(model):
    return [[block._replace(other=0) for block in layer] for layer in model.layers]


@pytest.mark.parametrize("order", ["LITTLE", "BIG"])
def test_a_header_gives_the_shapes_and_the_bytes(catalogue, order):
    model = factdb.model(llama(words=128256, endianess=gguf.GGUFEndian[order]))
    assert model.layers == factdb.model("llama-3.1-8b").layers
    assert model.parameters == 8_030_261_248
    norms, wider = 65 * 4096, 4096 * (128256 + 14336 + 1024)
    size = 4 * norms + wider * 210 / 256 + (model.parameters - norms - wider) * 144 / 256
    assert weights_bytes(model, catalogue) == pytest.approx(size)
    assert model.quantisation.really == ("Q4_K", "Q6_K")
    assert read(model_text(model)) == model


def test_a_tied_table_is_held_once(catalogue):
    model = factdb.model(llama(tied=True, usual="F16"))
    assert weights_bytes(model, catalogue) == 2 * (8_030_261_248 - 4096 * 128256 + 65 * 4096)


def test_the_floor_allows_for_integer_kernels(catalogue):
    def floor(**options):
        work = factdb.workload("prefill", model=llama(), prompt=4096, kv_dtype="fp16", **options)
        return factdb.price(work, catalogue.machine("h100-sxm")).floor_s

    assert floor() == floor(dtype="int8") < floor(dtype="fp16")


def test_experts_with_biases_and_alternating_windows():
    layer = attention(2880, 4096, 512) | mlp(2880, 2880, "_exps", 32) | {"ffn_gate_inp": (2880, 32)}
    layer |= {f"ffn_{name}_exps.bias": (2880, 32) for name in ("gate", "up", "down")}
    layer |= {"attn_q.bias": (4096,), "attn_k.bias": (512,), "attn_v.bias": (512,)}
    layer |= {"attn_output.bias": (2880,), "attn_sinks": (64,), "ffn_gate_inp.bias": (32,)}
    keys = HEADS | {"attention.head_count": 64, "attention.sliding_window": 128}
    keys["expert_used_count"] = 4
    name = write("oss.gguf", "gpt-oss", keys, [layer] * 24, 2880, 201088, usual="MXFP4")
    assert factdb.model(name).layers == factdb.model("gpt-oss-20b").layers


def test_latent_attention_and_shared_experts():
    latent = {"attn_q": (2048, 16 * 192), "attn_kv_a_mqa": (2048, 576), "attn_output": (2048, 2048)}
    latent |= {"attn_k_b": (128, 512, 16), "attn_v_b": (512, 128, 16)}
    routed = mlp(2048, 1408, "_exps", 64) | mlp(2048, 2816, "_shexp") | {"ffn_gate_inp": (2048, 64)}
    layers = [latent | mlp(2048, 10944), *[latent | routed] * 26]
    keys = {"attention.head_count": 16, "attention.kv_lora_rank": 512, "expert_used_count": 6}
    model = factdb.model(write("lite.gguf", "deepseek2", keys, layers, 2048, 102400))
    assert shapes(model) == shapes(factdb.model("deepseek-v2-lite"))


def test_a_hybrid_keeps_a_state_and_drops_the_layer_for_further_tokens():
    delta = {"attn_qkv": (2048, 8192), "attn_gate": (2048, 4096), "ssm_ba": (2048, 64)}
    delta |= {"ssm_out": (4096, 2048), "ssm_conv1d": (4, 8192)}
    full = attention(2048, 4096, 512) | {"attn_q": (2048, 8192)}
    routed = mlp(2048, 512, "_exps", 512) | mlp(2048, 512, "_shexp") | {"ffn_gate_inp": (2048, 512)}
    layers = [each | routed for each in (delta, delta, delta, full)] * 12
    layers.append(full | routed | {"nextn.eh_proj": (4096, 2048)})
    keys = {"attention.head_count": 16, "attention.head_count_kv": [0, 0, 0, 2] * 12 + [2]}
    keys |= {"ssm.group_count": 16, "ssm.state_size": 128, "expert_used_count": 10}
    model = factdb.model(write("next.gguf", "qwen3next", keys, layers, 2048, 151936))
    assert shapes(model) == shapes(factdb.model("qwen3-next-80b-a3b"))


def test_a_split_model_is_read_from_any_of_its_files_or_its_folder():
    llama(split_max_tensors=100)
    for name in (".", "llama-00002-of-00003.gguf"):
        assert (factdb.model(name).name, factdb.model(name).parameters) == ("llama", 8_030_261_248)
    Path("llama-00003-of-00003.gguf").unlink()
    assert "00003-of-00003.gguf: cannot be read" in refusal(".")


def test_it_is_known_by_its_content():
    assert factdb.model(llama("sha256-blob")).parameters == 8_030_261_248


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"kind": "bert"}, "general.architecture: unknown architecture 'bert'"),
        ({"keys": {}}, "blk.0, attention.head_count: is missing"),
        ({"keys": HEADS | {"attention.head_count_kv": 4}}, "blk.0: its attention tensors hold"),
        ({"keys": HEADS | {"block_count": 40}}, "is 40, but 32 layers"),
        ({"layers": [LLAMA | {"novel": (256, 256)}]}, "'novel.weight' is not understood"),
    ],
)
def test_a_structure_that_is_not_understood_is_refused(options, words):
    assert words in refusal(llama(**options))


def test_a_damaged_header_is_priced_or_refused(catalogue):
    whole = Path(llama(layers=[LLAMA])).read_bytes()
    for at in range(4, len(whole), 3):
        Path("cut.gguf").write_bytes(whole[:at])
        assert "ends inside its GGUF header" in refusal("cut.gguf")
        Path("bad.gguf").write_bytes(whole[:at] + b"\xff" + whole[at + 1 :])
        try:
            assert weights_bytes(factdb.model("bad.gguf"), catalogue) > 0
        except factdb.InputError as error:
            assert "bad.gguf" in str(error)


def test_a_count_past_the_limit_is_refused():
    Path("huge.gguf").write_bytes(b"GGUF" + struct.pack("<IQQ", 3, 2**60, 0))
    assert "tensors: the limit is 50,000" in refusal("huge.gguf")


def test_the_extra_is_named_where_it_is_absent(monkeypatch):
    monkeypatch.setitem(sys.modules, "factdb.models.gguf.checkpoint", None)
    assert 'pip install ".[gguf]"' in refusal(llama())


@pytest.mark.parametrize("order", ["LITTLE", "BIG"])
def test_every_type_of_key_is_read_as_it_was_written(order):
    from factdb.models.gguf.header import read_header

    values = {f"uint{bits}": 2**bits - 2 for bits in (8, 16, 32, 64)}
    values |= {f"int{bits}": -2 for bits in (8, 16, 32, 64)}
    values |= {"float32": 0.5, "float64": 0.1, "bool": True, "string": "Zoë", "array": [1, 2]}
    writer = gguf.GGUFWriter("keys.gguf", "llama", endianess=gguf.GGUFEndian[order])
    for kind, value in values.items():
        getattr(writer, f"add_{kind}")(kind, value)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.close()
    assert read_header(Path("keys.gguf")).keys == {"general.architecture": "llama", **values}


def test_another_version_is_refused():
    Path("old.gguf").write_bytes(b"GGUF" + struct.pack("<III", 1, 0, 0))
    assert "old.gguf: is of GGUF version 1" in refusal("old.gguf")
