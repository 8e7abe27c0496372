"""Settles a run's options: what the user states, what the file says, and what must be asked."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from factdb.calibration.serving import checkpoints
from factdb.calibration.serving.run import Gguf, Run, whole
from factdb.calibration.serving.stated import LAYOUT, MEAN, TYPES, Stated, flag
from factdb.facts.errors import InputError, quoted
from factdb.models.model import Model

_ORDER = ("model", "batch", "context", "prompt", "output", *LAYOUT, *TYPES)


class Settled(NamedTuple):
    """`missing` names the options to ask for."""

    options: dict[str, str]
    missing: list[str]
    remarks: list[str]


def known_model(run: Run, stated: Stated) -> str | None:
    """The bundled model that the file shows the run to be of."""
    name = checkpoints.model_by_name(run.model)
    if run.gguf and not (name and checkpoints.has_parameters(stated.find(name), run.gguf)):
        return checkpoints.model_by_size(run.gguf, stated.find)
    return name


def settle(run: Run, stated: Stated, known: str | None) -> Settled:
    """Where the run cannot be priced, an `InputError` says why."""
    name = stated.options.get("model", known)
    model = stated.find(name) if name else None
    said = {**run.options, **_types(run, model, stated), **({"model": known} if known else {})}
    options = {**said, **stated.options}
    # A GGUF file only suggests its arithmetic.
    firm = {key: value for key, value in said.items() if key != "dtype" or not run.gguf}
    remarks = [*run.remarks, *_differences(firm, stated.options)]
    options.pop("batch", None)
    if batch := _batch(run, stated):
        options["batch"] = batch
    if run.gguf and model:
        _refuse_layers_on_the_host(run.gguf, model)
        remarks += _gguf_remarks(run.gguf, model, options, stated)
    elif not run.gguf:
        remarks += _defaults(options)
        if "weight_dtype" in said and "weight_dtype" not in stated.options:
            origin = "the server's arguments" if run.quantisation else "the model's name"
            remarks.append(f"the weights are read as {said['weight_dtype']}, from {origin}")
    shown = checkpoints.short_name(run.model)
    if known and "model" not in stated.options and shown.lower() != known:
        remarks.append(f"{quoted(shown)} is read as {known}")
    lacks = {
        "model": model is None,
        "tp": not options.keys() & set(LAYOUT),
        "dtype": "dtype" not in options and not (run.gguf or _as_stored(model, options)),
        "batch": batch is None,
    }
    ordered = {key: options[key] for key in _ORDER if key in options}
    return Settled(ordered, [key for key, lacking in lacks.items() if lacking], remarks)


def _as_stored(model: Model | None, options: Mapping[str, str]) -> bool:
    """A quantised checkpoint states its own types. Any other may be quantised as it is loaded."""
    stored = model and model.quantisation
    return bool(stored and not stored.is_cache_only and "weight_dtype" not in options)


def _types(run: Run, model: Model | None, stated: Stated) -> dict[str, str]:
    if run.gguf:
        if "weight_dtype" in stated.options:
            return {"dtype": "fp16"}
        return checkpoints.gguf_types(run.gguf, model)
    if weights := checkpoints.named_weights(run, model):
        return {"weight_dtype": weights} | ({"dtype": weights} if weights.endswith("16") else {})
    if run.plain_dtype and model and not model.quantisation:
        return {"dtype": run.plain_dtype}
    return {}


def _batch(run: Run, stated: Stated) -> str | None:
    """A run keeps its own, so that one option does not flatten a sweep over concurrency."""
    batch = run.options.get("batch") or stated.options.get("batch")
    if batch == MEAN:
        return whole(run.in_flight) if run.in_flight else None
    return batch


def _differences(said: Mapping[str, str], given: Mapping[str, str]) -> Iterator[str]:
    for key, value in given.items():
        if said.get(key, value) == value or value == MEAN:
            continue
        if key == "batch":
            yield "--batch is not used, as the file has the batch"
        else:
            yield f"{flag(key)} is used, though the file points to {said[key]}"


def _defaults(options: Mapping[str, str]) -> list[str]:
    unsaid = [flag(key) for key in (*LAYOUT, *TYPES) if key not in options]
    return [f"not stated, so as in `factdb price`: {', '.join(unsaid)}"] if unsaid else []


def _refuse_layers_on_the_host(gguf: Gguf, model: Model) -> None:
    """llama.cpp counts the head as one more layer."""
    if gguf.layers_on_gpu is not None and gguf.layers_on_gpu <= len(model.layers):
        raise InputError("part of the work was on the CPU (n_gpu_layers)")


def _gguf_remarks(
    gguf: Gguf, model: Model, options: Mapping[str, str], stated: Stated
) -> Iterator[str]:
    if gguf.parameters and not checkpoints.has_parameters(model, gguf):
        yield (
            f"the file's model has {gguf.parameters / 1e9:.2f} billion parameters and {model.name} "
            f"has {model.parameters / 1e9:.2f}: check --model"
        )
    bits, weights = checkpoints.gguf_bits(gguf), options.get("weight_dtype", "the checkpoint's")
    if bits and weights not in ("fp32", "fp16", "bf16"):
        yield f"the weights take {bits:.1f} bits each, and are priced as {weights}"
        if "dtype" not in stated.options:
            yield (
                f"the arithmetic is priced in {options['dtype']}: give --dtype int8 if llama.cpp "
                "used its integer kernels"
            )
