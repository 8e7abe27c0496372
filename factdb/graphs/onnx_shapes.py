"""The types and shapes of an ONNX graph's values, worked out one node at a time.

The library's pass over a whole model loses a shape that the graph computes in any but the plainest
ways. So small tensors are evaluated here, and the library is asked about each node with those.
"""

import warnings
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import onnx
from onnx import helper, numpy_helper

from factdb.facts.errors import InputError, quoted, unknown_name
from factdb.graphs.form import Shape
from factdb.graphs.onnx_file import FAULTS, has_values, is_small

# The operators that shapes are computed with. None can take long on small tensors.
_EVALUATED = frozenset(
    """Abs Add And Cast CastLike Ceil Clip Concat ConstantOfShape Div Equal Expand Flatten Floor
    Gather Greater GreaterOrEqual Identity Less LessOrEqual Max Min Mod Mul Neg Not Or Range
    Reciprocal ReduceMax ReduceMin ReduceProd ReduceSum Reshape Slice Split Sqrt Squeeze Sub Tile
    Transpose Unsqueeze Where""".split()  # noqa: SIM905
)


class Value(NamedTuple):
    """`kind` is ONNX's number for the type. `data` is the serialised tensor, if it is small."""

    kind: int = 0
    shape: Shape | None = None
    data: bytes | None = None

    def array(self) -> Any:
        return numpy_helper.to_array(onnx.TensorProto.FromString(self.data or b""))


def stored_value(tensor: Any) -> Value:
    if any(size < 0 for size in tensor.dims):
        raise InputError(f"the tensor {quoted(tensor.name)} has a negative size")
    value = Value(tensor.data_type, tuple(tensor.dims))
    if not (is_small(tensor.dims) and has_values(tensor)):
        return value
    try:
        return _of_array(numpy_helper.to_array(tensor))
    except FAULTS:
        return value


def _of_array(array: Any) -> Value:
    tensor = numpy_helper.from_array(np.asarray(array))
    data = tensor.SerializeToString() if is_small(tensor.dims) else None
    return Value(tensor.data_type, tuple(tensor.dims), data)


def _sizes(info: Any) -> list[int | str]:
    """A size that is left open with no name takes that of its value and place, as in `x.0`."""
    return [
        dim.dim_value
        if dim.HasField("dim_value") and dim.dim_value >= 0
        else dim.dim_param or f"{info.name}.{place}"
        for place, dim in enumerate(info.type.tensor_type.shape.dim)
    ]


def declared_value(info: Any, dims: Mapping[str, int]) -> Value:
    sizes = [dims.get(each) if isinstance(each, str) else each for each in _sizes(info)]
    known = tuple(each for each in sizes if each is not None)
    is_whole = info.type.tensor_type.HasField("shape") and len(known) == len(sizes)
    return Value(info.type.tensor_type.elem_type, known if is_whole else None)


def check_dims(inputs: Sequence[Any], others: Sequence[Any], dims: Mapping[str, int]) -> None:
    """The open sizes of the inputs must be given, and those of other values may be."""
    needed, allowed = (
        dict.fromkeys(each for info in infos for each in _sizes(info) if isinstance(each, str))
        for infos in (inputs, [*inputs, *others] if dims else [])
    )
    for name in (name for name in dims if name not in allowed):
        if not needed:
            raise InputError(f"--dim {name}: the inputs of this graph have no open sizes")
        raise InputError(f"--dim: {unknown_name('size', name, list(needed)[:20])}")
    if missing := [name for name in needed if name not in dims][:20]:
        flags = " ".join(f"--dim {name}=SIZE" for name in missing)
        raise InputError(f"its inputs have open sizes: give {flags}")


def _constant(node: Any) -> Value:
    (attribute,) = node.attribute
    given = helper.get_attribute_value(attribute)
    if attribute.name == "value":
        return stored_value(given)
    if attribute.name.startswith(("value_int", "value_float")):
        return _of_array(np.array(given, np.int64 if "int" in attribute.name else np.float32))
    return Value()


def _measured(node: Any, shape: Shape) -> Value:
    if node.op_type == "Size":
        return _of_array(np.prod(shape, dtype=np.int64))
    ends = {each.name: each.i for each in node.attribute}
    return _of_array(np.array(shape[ends.get("start") : ends.get("end")], np.int64))


class Inference:
    """Like nodes on like inputs are worked out once."""

    def __init__(self, model: Any) -> None:
        versions = (each.version for each in model.opset_import if each.domain in ("", "ai.onnx"))
        self.version = min(max(versions, default=1), onnx.defs.onnx_opset_version())
        self._known: dict[Any, Sequence[Value]] = {}

    def outputs(self, node: Any, inputs: Sequence[Value | None]) -> Sequence[Value]:
        """Of a standard operator. An input that is left out is `None`."""
        if node.op_type == "Constant":
            return [_constant(node)]
        if any(each and (each.shape is None or not each.kind) for each in inputs):
            return []
        if node.op_type in ("Shape", "Size") and inputs[0]:
            return [_measured(node, inputs[0].shape or ())]
        settings = tuple(each.SerializeToString() for each in node.attribute)
        key = node.op_type, settings, tuple(inputs), tuple(map(bool, node.output))
        if key not in self._known:
            self._known[key] = self._worked_out(_renamed(node), inputs)
        return self._known[key]

    def _worked_out(self, node: Any, inputs: Sequence[Value | None]) -> Sequence[Value]:
        given = {name: each for name, each in zip(node.input, inputs, strict=True) if each}
        values = self._inferred(node, given)
        are_small = all(each.shape is not None and is_small(each.shape) for each in values)
        if node.op_type in _EVALUATED and are_small and all(each.data for each in given.values()):
            return self._evaluated(node, given) or values
        return values

    def _inferred(self, node: Any, given: Mapping[str, Value]) -> list[Value]:
        model = onnx.ModelProto(ir_version=onnx.IR_VERSION)
        model.opset_import.add(version=self.version)
        model.graph.node.append(node)
        for name, value in given.items():
            model.graph.input.add(name=name).type.CopyFrom(_type(value.kind, value.shape))
            if value.data:
                model.graph.initializer.add(name=name).MergeFromString(value.data)
        infos = onnx.shape_inference.infer_shapes(model, strict_mode=True).graph.value_info
        found = {info.name: declared_value(info, {}) for info in infos}
        return [found.get(name, Value()) for name in node.output]

    def _evaluated(self, node: Any, given: Mapping[str, Value]) -> list[Value]:
        from onnx.reference import ReferenceEvaluator

        arrays = {name: value.array() for name, value in given.items()}
        try:
            with warnings.catch_warnings(action="ignore"):
                results = ReferenceEvaluator(node, opsets={"": self.version}).run(None, arrays)
            return list(map(_of_array, results))
        except FAULTS:
            return []


@lru_cache(maxsize=256)
def _type(kind: int, shape: Shape) -> Any:
    return helper.make_tensor_type_proto(kind, shape)


def _renamed(node: Any) -> Any:
    inputs = [name and f"in{place}" for place, name in enumerate(node.input)]
    outputs = [name and f"out{place}" for place, name in enumerate(node.output)]
    return onnx.NodeProto(
        op_type=node.op_type, input=inputs, output=outputs, attribute=node.attribute
    )
