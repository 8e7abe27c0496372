"""A GGUF file's keys and the shapes of its tensors.

The `gguf` package gives the types and their sizes. Its reader is not used: it wants the weights to
be there, and takes seconds over the tokeniser's words.
"""

import mmap
import re
import struct
from collections.abc import Mapping
from math import prod
from pathlib import Path
from typing import Any, NamedTuple

from gguf import GGML_QUANT_SIZES, GGMLQuantizationType, GGUFValueType

from factdb.facts.errors import InputError, quoted
from factdb.files.reading import located, refusal
from factdb.models.model import MOST_LAYERS

_MAGIC = b"GGUF"
_VERSIONS = (2, 3)
_NUMBER_CODES: dict[int, str] = {
    GGUFValueType.UINT8: "B",
    GGUFValueType.INT8: "b",
    GGUFValueType.UINT16: "H",
    GGUFValueType.INT16: "h",
    GGUFValueType.UINT32: "I",
    GGUFValueType.INT32: "i",
    GGUFValueType.UINT64: "Q",
    GGUFValueType.INT64: "q",
    GGUFValueType.FLOAT32: "f",
    GGUFValueType.FLOAT64: "d",
    GGUFValueType.BOOL: "?",
}
_MOST_ENTRIES = 50_000
_MOST_WORDS = 4_000_000
_MOST_DIMENSIONS = 4
_LONGEST_TEXT = 2**24
_SHARD = re.compile(r"(.*)-[0-9]{5}-of-([0-9]{5})(\.gguf)", re.IGNORECASE)


class Tensor(NamedTuple):
    """`shape` starts with a matrix's inputs. `bits` is of an element, with its scales."""

    shape: tuple[int, ...]
    kind: str
    bits: float

    @property
    def size(self) -> int:
        return prod(self.shape)


class Header(NamedTuple):
    """`keys` has no values for long lists, such as the tokeniser's."""

    keys: Mapping[str, Any]
    tensors: Mapping[str, Tensor]


class _Cursor:
    """Reads a header's fields in turn. Past the end of the file, it raises `struct.error`."""

    def __init__(self, data: mmap.mmap) -> None:
        self._data, self._at, self._order, self._words = data, len(_MAGIC), "<", 0
        version = self.number("I")
        # Only the version shows the byte order.
        if version and not version & 0xFFFF:
            self._order, version = ">", int.from_bytes(version.to_bytes(4, "little"), "big")
        if version not in _VERSIONS:
            raise InputError(f"is of GGUF version {version}, and only 2 and 3 are read")

    def numbers(self, code: str, count: int) -> tuple[Any, ...]:
        form = f"{self._order}{count}{code}"
        found = struct.unpack_from(form, self._data, self._at)
        self._at += struct.calcsize(form)
        return found

    def number(self, code: str) -> Any:
        return self.numbers(code, 1)[0]

    def text(self) -> str:
        length = _within(self.number("Q"), _LONGEST_TEXT, "bytes in one entry")
        return str(self.numbers("s", length)[0], "utf-8", "replace")

    def value(self) -> Any:
        """`None` for a list of text, or of more numbers than a model has layers."""
        kind = self.number("I")
        if kind == GGUFValueType.STRING:
            return self.text()
        if kind != GGUFValueType.ARRAY:
            return self.number(_code(kind))
        kind, count = self.number("I"), self.number("Q")
        if kind == GGUFValueType.STRING:
            self._skip_words(count)
        elif count > MOST_LAYERS:
            self._at += count * struct.calcsize(_code(kind))
        else:
            return list(self.numbers(_code(kind), count))
        return None

    def _skip_words(self, count: int) -> None:
        self._words = _within(self._words + count, _MOST_WORDS, "words")
        length = struct.Struct(f"{self._order}Q")
        for _ in range(count):
            self._at += length.size + length.unpack_from(self._data, self._at)[0]


def _code(kind: int) -> str:
    if kind not in _NUMBER_CODES:
        raise InputError(f"a key has the type {kind}, which is neither a number nor text")
    return _NUMBER_CODES[kind]


def _within(count: int, most: int, what: str) -> int:
    if count > most:
        raise InputError(f"its header claims {count:,} {what}: the limit is {most:,}")
    return count


def read_header(path: Path) -> Header:
    """Of a whole model, which may be split over files."""
    header = _one_header(path)
    count, named = header.keys.get("split.count"), _SHARD.fullmatch(path.name)
    if not isinstance(count, int) or count < 2:
        return header
    if not named or int(named[2]) != count:
        raise refusal(path, f"is one of {count} files, so name it NAME-00001-of-{count:05}.gguf")
    names = (f"{named[1]}-{n + 1:05}-of-{named[2]}{named[3]}" for n in range(count))
    shards = [_one_header(path.with_name(name)) for name in names]
    return Header(shards[0].keys, {k: v for shard in shards for k, v in shard.tensors.items()})


def _one_header(path: Path) -> Header:
    try:
        with path.open("rb") as stream, located(file=path):
            if stream.read(len(_MAGIC)) != _MAGIC:
                raise InputError("is not a GGUF file, as it does not start with GGUF")
            with mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as data:
                return _header(_Cursor(data))
    except OSError as error:
        raise refusal(path, f"cannot be read: {error.strerror}") from None
    except (struct.error, OverflowError):
        raise refusal(path, "ends inside its GGUF header: get more of the file") from None


def _header(cursor: _Cursor) -> Header:
    tensors = _within(cursor.number("Q"), _MOST_ENTRIES, "tensors")
    keys: dict[str, Any] = {}
    for _ in range(_within(cursor.number("Q"), _MOST_ENTRIES, "keys")):
        if (name := cursor.text()) in keys:
            raise InputError(f"the key {quoted(name)} is given twice")
        keys[name] = cursor.value()
    return Header(keys, dict(_tensor(cursor) for _ in range(tensors)))


def _tensor(cursor: _Cursor) -> tuple[str, Tensor]:
    name, dimensions = cursor.text(), cursor.number("I")
    shape = cursor.numbers("Q", dimensions) if dimensions <= _MOST_DIMENSIONS else ()
    if not shape or not all(shape):
        raise InputError(f"the tensor {quoted(name)} has no shape that can exist")
    number, _offset = cursor.number("I"), cursor.number("Q")
    if number not in GGML_QUANT_SIZES:
        cause = f"the tensor {quoted(name)} has the type {number}, which gguf does not know"
        raise InputError(f"{cause}: pip install --upgrade gguf")
    elements, size = GGML_QUANT_SIZES[number]
    return name, Tensor(shape, GGMLQuantizationType(number).name, 8 * size / elements)
