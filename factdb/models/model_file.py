"""Models on disk: a Hugging Face config, GGUF, or factdb's own format of blocks and layers.

The own format is JSON and not TOML because a price reads it, and JSON is loaded already.
"""

import json
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Annotated, Any, NamedTuple

from factdb.facts.errors import InputError, Problems, needs_extra, quoted, unknown_name
from factdb.facts.json_form import json_object
from factdb.facts.keys import (
    Count,
    Divisible,
    Flag,
    Key,
    Number,
    Type,
    Whole,
    read_each,
    read_record,
)
from factdb.facts.source import Source
from factdb.facts.units import checked_text, parse_amount
from factdb.files.documents import read_json
from factdb.files.reading import File, first_bytes, is_binary, located, refusal
from factdb.models.blocks import BLOCKS, Attention, Block, CompressedAttention, Experts
from factdb.models.model import MOST_LAYERS, Layer, Model, PartFormat, Quantisation

_PARTS = ("attention", "recurrence", "mlp", "router", "shared", "experts", "head", "other")
_FORMAT_PARTS = (*_PARTS, "table")
_KIND_NAMES = {kind: name for name, kind in BLOCKS.items()}
_MOST_BLOCKS_A_LAYER = 16


def read_model(file: File) -> Model:
    """From a file, or a folder that holds `config.json` or one model in GGUF."""
    path = _file_in(file) if os.path.isdir(file) else os.fspath(file)
    start = first_bytes(path)
    if start.startswith(b"GGUF"):
        return _gguf(path)
    _require_text(path, start)
    data = read_json(path)
    with located(file=path):
        if not isinstance(data, dict):
            raise InputError("a model is a JSON object")
        if "blocks" in data and "model_type" not in data:
            return _own(read_record(_ModelKeys, data))
        from pathlib import Path

        from factdb.models.hugging_face.config import model_from_config

        return model_from_config(Path(path), data)


def _file_in(folder: File) -> str:
    from glob import glob

    config = os.path.join(folder, "config.json")
    if os.path.lexists(config):
        return config
    names = sorted(glob("*.gguf", root_dir=folder))
    firsts = [name for name in names if not re.search(r"^mmproj|-(?!00001)[0-9]{5}-of-", name)]
    if len(firsts) > 1:
        raise refusal(folder, f"holds several GGUF files: give one, such as {quoted(firsts[0])}")
    return os.path.join(folder, firsts[0]) if firsts else config


def _gguf(path: str) -> Model:
    from pathlib import Path

    try:
        from factdb.models.gguf.checkpoint import read_gguf
    except ImportError:
        raise refusal(path, f"reading it {needs_extra('gguf')}") from None
    return read_gguf(Path(path))


def _require_text(path: str, start: bytes) -> None:
    if start.startswith(b"version https://git-lfs"):
        raise refusal(path, "is a Git LFS pointer, not the file itself: run `git lfs pull`")
    if start and path.lower().endswith(".gguf"):
        raise refusal(path, "is not a GGUF file, as it does not start with GGUF")
    if is_binary(start):
        raise refusal(path, "is a binary file, and not GGUF: give the checkpoint's config.json")


def _table(value: object, known: Sequence[str] | None = None) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise InputError(f"{quoted(value)} is not a table")
    if stray := [unknown_name("key", key, known) for key in value if known and key not in known]:
        raise InputError(*stray)
    return value


def _text(value: object) -> str:
    return checked_text(str(value))


def _source(keys: object) -> Source | None:
    if not keys:
        return None
    table = _table(keys, list(Source.__dataclass_fields__))
    _table(table.get("details", {}))
    return Source(**{"title": "", **table})


def _block(given: object) -> Block:
    keys = dict(_table(given))
    if (name := str(keys.pop("kind", ""))) not in BLOCKS:
        raise InputError(unknown_name("kind of block", name, BLOCKS))
    block: Block = read_record(BLOCKS[name], keys)
    if isinstance(block, Experts) and block.top_k > block.experts:
        raise InputError("top_k is more than its experts")
    if isinstance(block, Attention):
        _check_attention(block)
    if isinstance(block, CompressedAttention):
        if block.heads % block.output_groups:
            raise InputError("output_groups does not divide its heads")
        if block.selected and not block.stride:
            raise InputError("selected needs a stride, as only pooled entries are selected")
    return block


def _check_attention(block: Attention) -> None:
    if block.heads % block.kv_heads:
        raise InputError("kv_heads does not divide its heads")
    if block.selected and (block.window or block.chunk):
        raise InputError("selected does not go with a window or a chunk")
    if block.selected and block.selected % block.selected_block:
        raise InputError("selected_block does not divide selected")
    if block.keys_as_values and block.value_dim not in (None, block.head_dim):
        raise InputError("keys_as_values needs values as wide as the keys")


def _blocks(given: object) -> dict[str, Block]:
    problems, blocks = Problems(), {}
    for name, keys in _table(given).items():
        with problems.at(quoted(name)):
            blocks[name] = _block(keys)
    problems.refuse()
    return blocks


def _shares(given: object) -> tuple[tuple[str, float], ...]:
    shares = _table(given, _PARTS)
    return tuple((part, parse_amount(shares[part], "")) for part in sorted(shares))


class _FormatKeys(NamedTuple):
    weights: Type
    bits: Number
    activations: Type = None


def _formats(given: object) -> tuple[PartFormat, ...]:
    problems, formats = Problems(), []
    for part, keys in sorted(_table(given, _FORMAT_PARTS).items()):
        with problems.at(part):
            formats.append(PartFormat(part, *read_record(_FormatKeys, keys)))
    problems.refuse()
    return tuple(formats)


class _QuantisationKeys(NamedTuple):
    weights: Type
    bits: Number
    kept: Annotated[Any, Key(_shares, dict)] = ()
    activations: Type = None
    cache: Type = None
    formats: Annotated[Any, Key(_formats, dict)] = ()
    is_least: Flag = False
    really: Annotated[Any, Key(partial(read_each, _text), list)] = ()


def _quantisation(keys: object) -> Quantisation | None:
    if not keys:
        return None
    stored = Quantisation(*read_record(_QuantisationKeys, keys))
    widths = stored.bits, *(each.bits for each in stored.formats)
    if not all(1 <= bits <= 64 for bits in widths) or any(share > 1 for _, share in stored.kept):
        raise InputError("bits must be from 1 to 64, and each kept share at most 1")
    return stored


class _LayerRun(NamedTuple):
    """Each entry of the `pattern` is a layer: the names of its blocks, with spaces between."""

    pattern: Annotated[Sequence[str], Key(partial(read_each, checked_text), list)]
    repeat: Count = 1


class _ModelKeys(NamedTuple):
    model: Annotated[str, Key(_text, "text")]
    hidden: Divisible
    vocab: Count
    tied: Flag
    blocks: Annotated[Mapping[str, Block], Key(_blocks, dict)]
    layers: Annotated[Any, Key(partial(read_each, partial(read_record, _LayerRun)), list)]
    other: Whole = 0
    positions: Whole = 0
    longest_context: Whole = 0
    quantisation: Annotated[Any, Key(_quantisation, dict)] = None
    source: Annotated[Any, Key(_source, dict)] = None
    notes: Annotated[Any, Key(partial(read_each, _text), list)] = ()


def _own(read: _ModelKeys) -> Model:
    keys = read._asdict()
    with located("layers"):
        keys["layers"] = _layers(read.layers, keys.pop("blocks"))
    keys["longest_context"] = read.longest_context or None
    return Model(keys.pop("model"), **keys)


def _layer(names: Sequence[str], blocks: Mapping[str, Block]) -> Layer:
    if len(names) > _MOST_BLOCKS_A_LAYER:
        raise InputError(f"a layer may have {_MOST_BLOCKS_A_LAYER} blocks")
    if stray := [unknown_name("block", name, blocks) for name in names if name not in blocks]:
        raise InputError(*stray)
    return tuple(blocks[name] for name in names)


def _layers(runs: Sequence[_LayerRun], blocks: Mapping[str, Block]) -> tuple[Layer, ...]:
    layers: list[Layer] = []
    for pattern, repeat in runs:
        if len(layers) + repeat * len(pattern) > MOST_LAYERS:
            raise InputError(f"a model may have {MOST_LAYERS:,} layers")
        layers += [_layer(layer.split(), blocks) for layer in pattern] * repeat
    if not layers or not all(layers):
        raise InputError("a model needs layers, and each layer a block")
    return tuple(layers)


def model_text(model: Model) -> str:
    """The model in factdb's own format, with one block or run of layers a line."""
    model.require_known_weights()
    names = _block_names(model)
    sizes = "hidden", "vocab", "tied", "other", "positions", "longest_context"
    head = {"model": model.name} | json_object(model, "source", *sizes)
    if stored := model.quantisation:
        formats = {own.part: _stated(own._asdict() | {"part": None}) for own in stored.formats}
        head["quantisation"] = stored._asdict() | {"kept": dict(stored.kept), "formats": formats}
    head["notes"] = model.notes
    lines = [
        f'  "{key}": {json.dumps(_stated(value))},'
        for key, value in head.items()
        if value or key == "tied"
    ]
    blocks = (
        f'    "{name}": {json.dumps({"kind": _KIND_NAMES[kind]} | _own_keys(block))}'
        for (kind, block), name in names.items()
    )
    spelt = [" ".join(names[type(block), block] for block in layer) for layer in model.layers]
    runs = (
        f"    {json.dumps({'repeat': repeat, 'pattern': pattern})}"
        for repeat, pattern in _runs(spelt)
    )
    body = ['  "blocks": {', ",\n".join(blocks), "  },", '  "layers": [', ",\n".join(runs), "  ]"]
    return "\n".join(["{", *lines, *body, "}\n"])


def _stated(value: Any) -> Any:
    return {key: each for key, each in value.items() if each} if isinstance(value, dict) else value


def _own_keys(block: Block) -> dict[str, Any]:
    return {
        key: value
        for key, value in block._asdict().items()
        if value != block._field_defaults.get(key)
    }


def _block_names(model: Model) -> dict[tuple[type, Block], str]:
    names: dict[tuple[type, Block], str] = {}
    for block, _ in model.blocks:
        local = isinstance(block, Attention) and (block.window or block.chunk)
        stem = "local" if local else _KIND_NAMES[type(block)]
        taken = sum(name.rstrip("0123456789") == stem for name in names.values())
        names[type(block), block] = f"{stem}{taken + 1 if taken else ''}"
    return names


def _runs(layers: list[str]) -> Iterator[tuple[int, list[str]]]:
    """Greedily, the repeating pattern that covers the most layers."""
    while layers:
        covering = []
        for period in range(1, min(len(layers), 32) + 1):
            repeat = 1
            while layers[repeat * period : (repeat + 1) * period] == layers[:period]:
                repeat += 1
            covering.append(((repeat - 1) * period, -period, repeat))
        _, shortest, repeat = max(covering)
        yield repeat, layers[:-shortest]
        layers = layers[-shortest * repeat :]
