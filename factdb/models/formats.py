"""The number formats of a checkpoint's matrices, and their sum over each part of a model."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from factdb.facts.errors import InputError
from factdb.facts.vocabulary import Precision
from factdb.models.model import PartFormat, Quantisation

# As PyTorch spells them, and so configs and servers.
FLOAT_TYPES = {
    **dict.fromkeys(("float32", "float", "fp32"), Precision.fp32),
    **dict.fromkeys(("float16", "half", "fp16"), Precision.fp16),
    **dict.fromkeys(("bfloat16", "bf16"), Precision.bf16),
}
# As llama.cpp spells them. Its other types are blocks of integers.
GGUF_FLOATS = {
    "F64": Precision.fp64,
    "F32": Precision.fp32,
    "F16": Precision.fp16,
    "BF16": Precision.bf16,
    "MXFP4": Precision.mxfp4,
    "NVFP4": Precision.nvfp4,
}


class Format(NamedTuple):
    """`bits` includes scales and zero points. `weights` is the nearest type that factdb has, and
    `really` names the true one where that is another."""

    weights: Precision
    bits: float
    activations: Precision | None = None
    really: str = ""


# For each part, its parameters in each format. `None` is 16 bits.
Tally = Mapping[str, Counter[Format | None]]


def float_type(name: object) -> Precision | None:
    return FLOAT_TYPES.get(str(name).lower().removeprefix("torch."))


def plain(weights: Precision, activations: Precision | None = None) -> Format:
    return Format(weights, weights.bytes * 8, activations)


def integer_type(bits: int) -> Precision:
    """Other widths are unpacked to one of the two that chips have."""
    if not 1 <= bits <= 8:
        raise InputError(f"{bits}-bit integer weights are not understood: 1 to 8 are")
    return Precision.int4 if bits <= 4 else Precision.int8


def integers(
    bits: int, group: int | None, zeros: bool, activations: Precision | None = None
) -> Format:
    """Each group of weights has a 16-bit scale, and perhaps a zero point as wide as a weight."""
    extra = (16 + bits * zeros) / group if group and group > 0 else 0
    return scaled_integers(bits, extra)._replace(activations=activations)


def scaled_integers(bits: int, extra: float) -> Format:
    """`extra` is each weight's share of the scales and zero points."""
    return Format(integer_type(bits), bits + extra, really="" if bits in (4, 8) else f"int{bits}")


def summed(tally: Tally, usual: Format, cache: Precision | None = None) -> Quantisation:
    """The commonest format speaks for the whole, or the `usual` one if nothing is quantised."""
    quantised = {
        part: {each: size for each, size in sizes.items() if each and size}
        for part, sizes in sorted(tally.items())
    }
    whole: Counter[Format] = Counter()
    for sizes in quantised.values():
        whole.update(sizes)
    main = max(whole, key=whole.__getitem__, default=usual)
    main = main._replace(activations=_narrowest(whole or [usual]))
    means = {part: _mean(sizes) for part, sizes in quantised.items() if sizes}
    # The input table follows the norms unless it is listed.
    formats = (_of_part(part, mean) for part, mean in means.items())
    own = (each for each in formats if each != _of_part(each.part, main) or each.part == "table")
    kept = tuple((p, tally[p][None] / tally[p].total()) for p in quantised if tally[p][None])
    really = tuple(sorted({each.really for each in whole if each.really}))
    return Quantisation(
        main.weights, main.bits, kept, main.activations, cache, tuple(own), really=really
    )


def _of_part(part: str, stored: Format) -> PartFormat:
    return PartFormat(part, stored.weights, stored.bits, stored.activations)


def _mean(sizes: Mapping[Format, int]) -> Format:
    commonest = max(sizes, key=sizes.__getitem__)
    if len(sizes) == 1:
        return commonest
    bits = sum(each.bits * size for each, size in sizes.items()) / sum(sizes.values())
    return Format(commonest.weights, bits, _narrowest(sizes))


def _narrowest(formats: Iterable[Format]) -> Precision | None:
    """The floor must allow for the fastest arithmetic."""
    stated = (each.activations for each in formats if each.activations)
    return min(stated, key=lambda each: (each.bytes, each), default=None)
