"""A model and the bytes of each of its parts, from a GGUF header."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path

from factdb.facts.errors import InputError, quoted, unknown_name
from factdb.facts.vocabulary import Precision
from factdb.files.reading import located
from factdb.models.formats import GGUF_FLOATS, Format, summed
from factdb.models.gguf.header import Header, Tensor, read_header
from factdb.models.gguf.layers import Architecture, LayerTensors, read_layer
from factdb.models.hugging_face.keys import LARGEST_SIZE, Config, key_fault, stated_size
from factdb.models.model import MOST_LAYERS, Layer, Model, Quantisation

_USUAL = """bloom chatglm deepseek deepseek2 ernie4_5 ernie4_5-moe exaone gemma glm4 glm4moe gpt2
gptneox granite granitehybrid granitemoe hunyuan-dense hunyuan-moe internlm2 llama mamba2
minimax-m2 mistral3 mistral4 mpt nemotron nemotron_h nemotron_h_moe olmo olmoe phi3 phimoe qwen2
qwen2moe qwen2vl qwen3 qwen35 qwen35moe qwen3moe qwen3next qwen3vl qwen3vlmoe seed_oss smollm3
stablelm starcoder starcoder2"""
ARCHITECTURES = {
    **dict.fromkeys(_USUAL.split(), Architecture()),
    **dict.fromkeys(("command-r", "falcon", "gptj", "phi2"), Architecture(parallel=True)),
    **dict.fromkeys(("exaone4", "olmo2"), Architecture(4)),
    "cohere2": Architecture(4, parallel=True),
    "gemma2": Architecture(2, window=4096),
    "gemma3": Architecture(6),
    "gpt-oss": Architecture(2),
    "llama4": Architecture(4, chunk=8192),
}
_IN_A_LAYER = re.compile(r"blk\.([0-9]{1,9})\.(.+)")
_ENDS = {"token_embd.weight": "table", "output.weight": "head", "position_embd.weight": "other"}


def read_gguf(path: Path) -> Model:
    header = read_header(path)
    name = re.sub(r"(?i)(-[0-9]{5}-of-[0-9]{5})?\.gguf$", "", path.name)
    with located(file=path):
        return _model(name or path.name, header)


def _model(name: str, header: Header) -> Model:
    kind = _architecture(header)
    keys = Config({key.removeprefix(f"{kind}."): value for key, value in header.keys.items()})
    if keys.get("attention.causal") is False or keys.get("pooling_type"):
        raise InputError("it predicts no tokens, and only models that do are priced")
    table, head = _tables(header)
    hidden, vocab = table.shape
    ends = _ends(header)
    listed = _layer_tensors(header, keys, hidden)
    layers = [each for each in listed if not any("nextn" in name for name in each.tensors)]
    positions = ends["position_embd.weight"].size if "position_embd.weight" in ends else 0
    model = Model(
        name,
        hidden,
        vocab,
        head is None,
        _layers(layers, ARCHITECTURES[kind]),
        other=sum(each.size for name, each in ends.items() if name not in _ENDS),
        positions=positions,
        longest_context=stated_size(keys.get("context_length")),
    )
    stored = _stored(ends, layers, model.tied)
    return replace(model, quantisation=stored, notes=_notes(stored, len(layers) < len(listed)))


def _architecture(header: Header) -> str:
    key = "general.architecture"
    if header.keys.get("general.type") in ("adapter", "mmproj", "imatrix"):
        raise key_fault("general.type", f"it is {quoted(header.keys['general.type'])}, not a model")
    if key not in header.keys:
        raise key_fault(key, "is missing")
    if (kind := str(header.keys[key])) not in ARCHITECTURES:
        cause = unknown_name("architecture", kind, sorted(ARCHITECTURES))
        raise key_fault(key, f"{cause.rstrip('?')}; the model's config.json may be understood")
    return kind


def _tables(header: Header) -> tuple[Tensor, Tensor | None]:
    table, head = header.tensors.get("token_embd.weight"), header.tensors.get("output.weight")
    if table is None or len(table.shape) != 2:
        raise InputError("it lists no input table (token_embd.weight), so it is not a whole model")
    if any(side > LARGEST_SIZE for each in header.tensors.values() for side in each.shape):
        raise InputError(f"a tensor's side is more than the limit of {LARGEST_SIZE:,}")
    if head and head.shape != table.shape:
        raise key_fault("output.weight", "is not the shape of the input table")
    return table, head


def _ends(header: Header) -> dict[str, Tensor]:
    """The tensors outside the layers. Rotary frequencies are not parameters."""
    ends = {
        name: each
        for name, each in header.tensors.items()
        if not _IN_A_LAYER.fullmatch(name) and not name.startswith("rope_")
    }
    for name, each in ends.items():
        if name not in _ENDS and each.size > max(each.shape):
            raise InputError(f"the tensor {quoted(name)} is not understood")
    return ends


def _layer_tensors(header: Header, keys: Config, hidden: int) -> list[LayerTensors]:
    count = keys.size("block_count")
    if count > MOST_LAYERS:
        raise key_fault("block_count", f"is more than the limit of {MOST_LAYERS:,}")
    found: dict[int, dict[str, Tensor]] = defaultdict(dict)
    for name, tensor in header.tensors.items():
        if (match := _IN_A_LAYER.fullmatch(name)) and not match[2].startswith("attn_rot_embd"):
            found[int(match[1])][match[2]] = tensor
    # The count may include layers that predict further tokens, whose tensors are left out.
    least = count - (keys.optional("nextn_predict_layers") or 0)
    if not least <= len(found) <= count or max(found, default=0) != len(found) - 1:
        raise key_fault("block_count", f"is {count}, but {len(found)} layers have tensors")
    return [LayerTensors(n, found[n], keys, hidden) for n in range(len(found))]


def _layers(listed: Iterable[LayerTensors], architecture: Architecture) -> tuple[Layer, ...]:
    layers = []
    for each in listed:
        with located(f"blk.{each.number}"):
            layers.append(read_layer(each, architecture))
    if not layers:
        raise InputError("it has no layers")
    return tuple(layers)


def _stored(ends: Mapping[str, Tensor], layers: Iterable[LayerTensors], tied: bool) -> Quantisation:
    tally: dict[str, Counter[Format | None]] = defaultdict(Counter)
    for name, tensor in ends.items():
        part = _ENDS.get(name, "other")
        tally["head" if tied and part == "table" else part][_format(tensor)] += tensor.size
    for layer in layers:
        for name, tensor in layer.tensors.items():
            tally[layer.part_of(name)][_format(tensor)] += tensor.size
    return summed(tally, _format(ends["token_embd.weight"]))


def _format(tensor: Tensor) -> Format:
    """llama.cpp can multiply its quantised types as 8-bit integers, so a floor must allow that."""
    if kind := GGUF_FLOATS.get(tensor.kind):
        return Format(kind, tensor.bits, kind if kind.bytes < 1 else None)
    nearest = Precision.int4 if tensor.bits <= 5 else Precision.int8
    return Format(nearest, tensor.bits, Precision.int8, tensor.kind)


def _notes(stored: Quantisation, predicts_further: bool) -> tuple[str, ...]:
    notes = {
        "Shapes and types are from the GGUF header, with each part at its mean width.": True,
        "llama.cpp may quantise the activations too: give --dtype fp16 where it does not.": (
            stored.activations is not None
        ),
        "Layers that predict further tokens are left out.": predicts_further,
    }
    return tuple(note for note, applies in notes.items() if applies)
