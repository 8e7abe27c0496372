"""Reads a model from a Hugging Face `config.json`, offline and without transformers."""

import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from factdb.facts.errors import InputError, Problem, quoted, suggestion
from factdb.facts.vocabulary import Precision
from factdb.models.formats import float_type
from factdb.models.hugging_face.blocks import FULL
from factdb.models.hugging_face.checkpoint import Settled, settle
from factdb.models.hugging_face.families import FAMILIES, WRAPPERS, Family
from factdb.models.hugging_face.keys import STATE_TYPE, Config, key_fault, stated_size
from factdb.models.hugging_face.quantisation import read_quantisation
from factdb.models.model import Model

_ENCODERS = (
    "bert",
    "roberta",
    "xlm-roberta",
    "distilbert",
    "deberta-v2",
    "modernbert",
    "t5",
    "bart",
)
# MLX reads `quantization` before the others.
_QUANTISATION = ("quantization", "quantization_config", "compression_config")
# What a multimodal config may say at its top that also holds for its text model.
_SHARED = ("tie_word_embeddings", "architectures", *_QUANTISATION, *STATE_TYPE)
_OF_THE_TOWER = re.compile(r"vision|projector|projection|spatial_merge|patch_merge|merged_hidden")
_OTHER_HEAD = re.compile(r"Classification|QuestionAnswering|Reward")


def model_from_config(file: Path, data: Mapping[str, Any]) -> Model:
    """`data` is the content of `file`, beside which other files may describe the checkpoint."""
    values = _text_values(data)
    family = _family(values.get("model_type"))
    config = Config(values, family.defaults)
    _require_a_decoder(config)
    body, hidden = family.read(config), config.hidden
    if "layer_types" not in config.read:
        config.per_layer("layer_types", (FULL,))
    vocab, tied = config.size("vocab_size"), config.flag("tie_word_embeddings")
    longest = config.get("max_position_embeddings", "n_positions", "max_seq_len")
    model = Model(
        file.parent.resolve().name if file.name == "config.json" else file.stem,
        hidden,
        vocab,
        tied,
        body.layers,
        other=body.final_norms * hidden + body.head_bias * vocab + body.other,
        positions=body.positions * hidden + body.looked_up,
        longest_context=stated_size(longest),
    )
    stored, on_storage, unread = _stored(config, data, file, model, family)
    notes = (*_notes(config, data), *_type_notes(config, data), *on_storage)
    return replace(model, quantisation=stored, notes=notes, unread=unread)


def _text_values(data: Mapping[str, Any]) -> Mapping[str, Any]:
    """The text model's keys, which a multimodal config has nested or at its top."""
    kind, nested = data.get("model_type"), data.get("text_config")
    usual = WRAPPERS.get(kind) if isinstance(kind, str) else None
    if usual is None:
        _family(kind)
        if nested:
            raise key_fault("text_config", f"is not understood for {kind}")
        return data
    if nested is None:
        own = {key: value for key, value in data.items() if not _OF_THE_TOWER.search(key)}
        return own | {"model_type": usual}
    if not isinstance(nested, Mapping):
        raise key_fault("text_config", f"{quoted(nested)} is not a table")
    _require_agreement(data, nested)
    shared = {key: data[key] for key in _SHARED if key in data}
    stated = {key: value for key, value in nested.items() if value is not None or key not in shared}
    return {"model_type": usual, **shared, **stated}


def _require_agreement(data: Mapping[str, Any], nested: Mapping[str, Any]) -> None:
    """A structural key at the top of a nested config may only repeat the text model's."""
    top = Config(data, {"num_hidden_layers": nested.get("num_hidden_layers")})
    top.ignore(*_SHARED, *filter(_OF_THE_TOWER.search, data))
    if nested.get("use_sliding_window") is False:
        top.ignore("sliding_window")
    if stray := [key for key in top.unread()[0] if data[key] != nested.get(key)]:
        cause = "may change the structure, and text_config does not say the same"
        raise InputError(*(Problem(cause, place=key) for key in stray))


def _family(kind: object) -> Family:
    if isinstance(kind, str) and kind in FAMILIES:
        return FAMILIES[kind]
    if kind is None:
        cause = "is missing, so this is not a Hugging Face config"
    elif kind in _ENCODERS:
        cause = f"{kind} has an encoder, and only decoder models are priced; write it as a program"
    else:
        known = sorted(name for name in (*FAMILIES, *WRAPPERS) if not name.endswith("_text"))
        near = suggestion(str(kind), known).replace("did you mean", "the nearest is").rstrip("?")
        cause = f"{quoted(kind)} is not understood{near}. Known: {', '.join(known)}"
    raise key_fault("model_type", cause)


def _require_a_decoder(config: Config) -> None:
    config.implied(is_causal=True)
    for name in config.listed("architectures") or ():
        if _OTHER_HEAD.search(str(name)):
            cause = f"{quoted(name)} predicts no tokens, and only models that do are priced"
            raise key_fault("architectures", cause)


def _stored(
    config: Config, data: Mapping[str, Any], file: Path, model: Model, family: Family
) -> Settled:
    config.ignore(*_QUANTISATION)
    levels = {"text_config.": data.get("text_config") or {}, "": data}
    tables = {
        prefix + key: _with_expert_type(level[key], config)
        for key in _QUANTISATION
        for prefix, level in levels.items()
        if level.get(key)
    }
    heads = config.values.get("linear_num_value_heads") and config.size("linear_num_value_heads")
    return settle(
        tables, file, lambda table: read_quantisation(table, model, family.namings, heads)
    )


def _with_expert_type(table: object, config: Config) -> object:
    """DeepSeek gives the type of an fp8 checkpoint's experts outside the table."""
    has_fp4 = config.values.get("expert_dtype") == "fp4"
    if has_fp4 and isinstance(table, dict) and table.get("quant_method") == "fp8":
        return {"expert_dtype": config.get("expert_dtype"), **table}
    return table


def _type_notes(config: Config, data: Mapping[str, Any]) -> list[str]:
    """What is stored is seldom what is served, so a type that is not followed is only named."""
    notes = []
    for key, value in {**data, **config.values}.items():
        if "dtype" not in key or key in config.read or value in (None, "auto"):
            continue
        known = float_type(value)
        if known in (Precision.bf16, Precision.fp16):
            continue
        if key in ("dtype", "torch_dtype"):
            notes.append(
                f"The config's type is {known or quoted(value)}, but bf16 is assumed in its place "
                "unless --dtype or --weight-dtype says otherwise."
            )
        else:
            notes.append(f"The config's {quoted(key)} is {quoted(value)}, and is not applied.")
    return list(dict.fromkeys(notes))


def _notes(config: Config, data: Mapping[str, Any]) -> tuple[str, ...]:
    structural, others = config.unread()
    if structural:
        cause = f"may change the structure, and is not understood for {config.values['model_type']}"
        raise InputError(*(Problem(cause, place=key) for key in structural))
    classes = config.listed("architectures") or ()
    passed_over = ", ".join(map(quoted, others))
    notes = {
        "Only the text model is priced, not its vision or audio tower.": any(
            data.get(key) for key in ("vision_config", "audio_config")
        ),
        "Layers that predict further tokens are left out.": any(
            config.get(key)
            for key in ("num_nextn_predict_layers", "mtp_num_hidden_layers", "use_mtp")
        ),
        "The config names a model with no head, and it is priced with one.": any(
            str(name).endswith("Model") and "LM" not in str(name) for name in classes
        ),
        f"These keys of the config are taken to set no shape: {passed_over}.": others,
    }
    return tuple(note for note, applies in notes.items() if applies)
