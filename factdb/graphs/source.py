"""Where a graph comes from, and the open sizes that are filled in as it is read."""

import os
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from factdb.facts.errors import InputError, needs_extra, quoted
from factdb.facts.memo import Remembering
from factdb.facts.units import checked_text, parse_count
from factdb.files.reading import located
from factdb.graphs.onnx_bytes import model_bytes

if TYPE_CHECKING:
    from factdb.graphs.tally import Tally


@dataclass(frozen=True, eq=False)
class GraphSource(Remembering):
    """A file that was loaded, or a module that was traced. Two are never equal, as the same name
    may stand for other contents by the second time."""

    name: str
    read: Callable[[Any, Mapping[str, int]], "Tally"]
    content: Any

    def __fspath__(self) -> str:
        return self.name

    def __str__(self) -> str:
        return self.name

    def tally(self, dim: str | None) -> "Tally":
        return self.remember(_tallied, dim)


def _tallied(source: GraphSource, dim: str | None) -> "Tally":
    with located(file=source.name):
        return source.read(source.content, {name: int(size) for name, size in dim_pairs(dim or ())})


def onnx_source(file: object) -> GraphSource:
    if isinstance(file, GraphSource):
        return file
    if not isinstance(file, str | os.PathLike):
        raise InputError(f"{quoted(file)} is not the path of an ONNX file")
    with located(file=file):
        model = _loaded(model_bytes(file))
    return GraphSource(os.fspath(file), _read_onnx, model)


def _loaded(content: bytes) -> Any:
    try:
        from factdb.graphs.onnx_file import load
    except ImportError:
        raise InputError(f"reading it {needs_extra('onnx')}") from None
    return load(content)


def _read_onnx(model: Any, dims: Mapping[str, int]) -> "Tally":
    from factdb.graphs.onnx_graph import onnx_graph
    from factdb.graphs.tally import tally

    return tally(onnx_graph(model, dims))


def torch_source(module: object, example_inputs: object) -> GraphSource:
    from factdb.graphs.tally import tally
    from factdb.graphs.torch_graph import torch_graph

    traced = tally(torch_graph(module, example_inputs))
    return GraphSource(type(module).__name__, _read_traced, traced)


def _read_traced(traced: "Tally", dims: Mapping[str, int]) -> "Tally":
    if dims:
        raise InputError("a traced module has the sizes of its example inputs: trace it again")
    return traced


def dim_pairs(given: object) -> Iterator[tuple[str, Any]]:
    """Names with their unparsed sizes: from a mapping, from `a=1,b=2`, or from a list of those."""
    if isinstance(given, Mapping):
        yield from ((checked_text(name), size) for name, size in given.items())
    elif isinstance(given, list | tuple):
        yield from (pair for each in given for pair in dim_pairs(each))
    else:
        for piece in re.split(r",(?=[^,=]*=)", checked_text(given)):
            name, _, size = piece.rpartition("=")
            if not name.strip():
                raise InputError(f"{quoted(piece)} is not NAME=SIZE, such as batch=8")
            yield name.strip(), size.strip()


def parse_size(value: object) -> int:
    """A cache may be empty."""
    return parse_count(value, least=0)


def parse_dims(given: object) -> str | None:
    sizes: dict[str, int] = {}
    for name, size in dim_pairs(given):
        if sizes.setdefault(name, parse_size(size)) != parse_size(size):
            raise InputError(f"{quoted(name)} is given two sizes")
    return ",".join(f"{name}={size}" for name, size in sizes.items()) or None
