"""What a checkpoint's name, or a GGUF file's figures, say of the model and of its weights."""

import re
from collections.abc import Callable
from math import isclose

from factdb.calibration.serving.run import Gguf, Run
from factdb.facts.errors import InputError
from factdb.facts.vocabulary import Precision
from factdb.models.finding import model_names
from factdb.models.formats import GGUF_FLOATS
from factdb.models.model import Model
from factdb.models.weights import checkpoint_bytes

# The words that give a width. Of two with one width, the earlier says more.
_TYPES = {
    **{name: name for name in ("bf16", "fp16", "mxfp8", "fp8", "nvfp4", "mxfp4", "fp4")},
    "bfloat16": "bf16",
    **dict.fromkeys(("int4", "w4a16", "w4a8", "w4afp8", "4bit", "nf4"), "int4"),
    **dict.fromkeys(("int8", "w8a16", "w8a8", "8bit"), "int8"),
}
_USUALLY_INT4 = {"awq", "gptq"}
# Words of a checkpoint's name that leave its shapes as they are.
_SAME_SHAPES = re.compile(
    r"meta|nvidia|instruct|chat|it|hf|base|dynamic|quantized|bnb|[0-9]{4}|17b|16e|128e|"
    + "|".join((*_TYPES, *_USUALLY_INT4))
)
_GGUF_ENDING = re.compile(r"[._-](?:ud-)?(?:i?q[0-9]|b?f16|f32|mxfp4).*|\.gguf$")
_BY_WIDTH = (Precision.fp16, Precision.int8, Precision.fp6, Precision.int4)
# GGUF files add a few parameters, such as rotary frequencies. Other models differ by 1 in 20,000.
_SAME_COUNT = 1e-6
# The Markdown table rounds sizes to three figures.
_ROUNDING = 1.02


def short_name(checkpoint: str) -> str:
    """Without its owner or its folders. Hugging Face's cache has the name above a snapshot."""
    cached = re.search(r"models--[^/\\]*--([^/\\]+)[/\\]snapshots[/\\][^/\\]+[/\\]?$", checkpoint)
    return cached[1] if cached else re.split(r"[/\\]", checkpoint.rstrip("/\\"))[-1]


def _words(name: str) -> list[str]:
    return re.split(r"[-_ ]+|\.(?=w[0-9])", name.lower())


def model_by_name(checkpoint: str) -> str | None:
    name = short_name(checkpoint).lower()
    name = _GGUF_ENDING.sub("", name) if name.endswith(".gguf") else name
    shaping = "-".join(each for each in _words(name) if not _SAME_SHAPES.fullmatch(each))
    # Some models are bundled in a second type too, under a name that ends with it.
    wanted = f"{shaping}-{type_in(name)}", shaping, shaping.removesuffix("-v0.1")
    names = model_names()
    return next((each for each in wanted if each in names), None)


def model_by_size(gguf: Gguf, find: Callable[[str], Model]) -> str | None:
    """Models that share an exact count of parameters share their shapes, so the first will do."""
    fitting = (name for name in model_names() if has_parameters(find(name), gguf, _SAME_COUNT))
    return next(fitting, None) if gguf.parameters else None


def has_parameters(model: Model, gguf: Gguf, within: float = _ROUNDING - 1) -> bool:
    """A GGUF file may hold a tied table twice."""
    counts = model.parameters, model.parameters + model.tied * model.table
    return not gguf.parameters or any(abs(gguf.parameters / n - 1) <= within for n in counts)


def type_in(name: str) -> str | None:
    """The narrowest that a name gives, as a wider one is of the cache or of the arithmetic."""
    # torchao adds a mode, as in int4wo and fp8dq.
    words = {re.sub("(wo|dq)$", "", each) for each in _words(name)}
    types = [each for word, each in _TYPES.items() if word in words]
    narrowest = min(types, key=lambda each: 8 * Precision(each).bytes // 4, default=None)
    is_quantised = narrowest not in (None, "bf16", "fp16")
    return "int4" if not is_quantised and words & _USUALLY_INT4 else narrowest


def named_weights(run: Run, model: Model | None) -> str | None:
    """The type that the run's names give the weights, unless the model stores them so already."""
    named = type_in(f"{short_name(run.model)} {run.quantisation}")
    stored = model and model.quantisation
    return None if named and stored and stored.weights.roof is Precision(named).roof else named


def gguf_bits(gguf: Gguf) -> float | None:
    return 8 * gguf.bytes / gguf.parameters if gguf.bytes and gguf.parameters else None


def gguf_types(gguf: Gguf, model: Model | None) -> dict[str, str]:
    """The file's size decides, as its label may be of only a few of its tensors.

    The type is never wider than the weights are, so that the floor stays a floor.
    """
    label = next(filter(None, map(GGUF_FLOATS.get, gguf.description.upper().split())), None)
    bits, dtype = gguf_bits(gguf), str(label) if label in ("fp32", "bf16") else "fp16"
    if bits is None:
        raise InputError("model_size or model_n_params is missing: give --weight-dtype")
    choices = (label, *_BY_WIDTH) if label else _BY_WIDTH
    widest = next((each for each in choices if 8 * each.bytes <= bits * _ROUNDING), None)
    if model and (stored := model.quantisation):
        # Converting a quantised checkpoint to 16 bits leaves its quantised tensors as they were.
        is_converted = label in ("fp16", "bf16") and widest != label
        if is_converted or isclose(checkpoint_bytes(model, stored), gguf.bytes or 0, rel_tol=0.01):
            return {"dtype": dtype}
    if widest is None:
        raise InputError(
            f"the weights take {bits:.1f} bits each, and no type is under 4 bits: give the GGUF "
            "file as --model"
        )
    return {"dtype": dtype, "weight_dtype": str(widest)}
