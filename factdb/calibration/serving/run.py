"""One run of a benchmark: as its file has it, and in factdb's words."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from factdb.facts.errors import InputError, quoted

Fields = Mapping[str, Any]

_LARGEST = 1e15


class Gguf(NamedTuple):
    """What llama-bench says of a model's file. `layers_on_gpu` is None for all, or for no GPU."""

    description: str
    bytes: float | None
    parameters: float | None
    layers_on_gpu: float | None


class Run(NamedTuple):
    """`options` are those of the workload that the file states, and `model` is its own name for it.

    `in_flight` is the mean number of open requests, `plain_dtype` the type in which the server runs
    a checkpoint that is not quantised, and `quantisation` its name for how it quantises one.
    """

    workload: str
    options: Mapping[str, str]
    seconds: float
    model: str = ""
    profile: str | None = None
    first_token_s: float | None = None
    in_flight: float | None = None
    plain_dtype: str | None = None
    quantisation: str = ""
    gguf: Gguf | None = None
    remarks: tuple[str, ...] = ()


class Record(NamedTuple):
    """`read` raises an `InputError` that says why, where the run gives no timing."""

    line: int
    fields: Fields
    read: Callable[[Fields], Run]


def figure(fields: Fields, key: str) -> float | None:
    """None where the file has none."""
    value = fields.get(key)
    if value is None or value == "":
        return None
    try:
        number = float(value)
    except (TypeError, ValueError, OverflowError):
        number = -1
    if isinstance(value, bool) or not 0 <= number <= _LARGEST:
        raise InputError(f"{key} is {quoted(value)}, which is not a number from 0 to 1e15")
    return number


def needed(fields: Fields, key: str) -> float:
    number = figure(fields, key)
    if number is None:
        raise InputError(f"{key} is missing")
    return number


def word(fields: Fields, key: str) -> str:
    value = fields.get(key)
    return value.strip() if isinstance(value, str) else ""


def part(fields: Fields, *keys: str) -> Fields:
    """An inner object, which is empty where the file has none."""
    for key in keys:
        inner = fields.get(key)
        fields = inner if isinstance(inner, dict) else {}
    return fields


def whole(number: float) -> str:
    return str(max(1, round(number)))
