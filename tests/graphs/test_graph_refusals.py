"""Files that are no graph, graphs that make no sense, and the limits."""

import pickle
import sys
from pathlib import Path

import onnx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from onnx_models import onnx_file

import factdb

ON = "--on", "h100-sxm"
RELU = "g (float[batch,seq] x) => (y) { y = Relu(x) }"
FUNCTION = '<domain: "acme", opset_import: ["" : 23, "acme" : 1]>'


@pytest.mark.parametrize(
    ("dims", "cause"),
    [
        ((), "give --dim batch=SIZE --dim seq=SIZE"),
        (("batch=1",), "give --dim seq=SIZE"),
        (("bacth=1", "seq=1"), "did you mean batch?"),
        (("batch",), "is not NAME=SIZE"),
        (("batch=-1", "seq=1"), "--dim"),
        (("batch=1", "batch=2"), "two sizes"),
        (("batch=1e9", "seq=1e9"), "past the limit"),
    ],
)
def test_open_sizes(run, dims, cause):
    flags = [word for each in dims for word in ("--dim", each)]
    assert cause in run.refused("price", "graph", onnx_file(RELU), *flags, *ON)


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("y = MatMul(x, x)", "node 1 (MatMul): it cannot take inputs of shape [2, 3], [2, 3]"),
        ("y = Relu(h)  h = Relu(y)", "nothing makes 'h' before it is used"),
        ("h = Relu(x)", "nothing makes 'y'"),
        ("s = Constant<value_ints = [4, 4]>()  y = Reshape(x, s)", "node 2 (Reshape)"),
        ("y = Conv(image, w)", "node 1 (Conv)"),
    ],
)
def test_a_graph_that_contradicts_itself(run, body, cause):
    file = onnx_file(f"g (float[2,3] x, float[1,4,8,8] image) => (y) {{ {body} }}", w=(2, 3, 1, 1))
    assert cause in run.refused("price", "graph", file, *ON)


class Trap:
    def __reduce__(self):
        return open, ("sprung", "w")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "is not an ONNX model"),
        (b"some words\n", "is not an ONNX model"),
        (pickle.dumps(Trap()), "never opened"),
        (b"PK\x03\x04 as torch.save writes", "factdb.from_torch"),
    ],
)
def test_a_file_that_is_no_graph(run, content, cause):
    Path("model.pt").write_bytes(content)
    assert cause in run.refused("price", "graph", "model.pt", *ON)
    assert not Path("sprung").exists()


def test_a_file_that_cannot_be_read(run):
    assert "absent.onnx: cannot be read" in run.refused("price", "graph", "absent.onnx", *ON)
    assert "is not a plain file" in run.refused("price", "graph", ".", *ON)


def test_too_many_bytes(run):
    with open("big.onnx", "wb") as stream:
        stream.truncate(2**31 + 1)
    assert "limit of 2 GiB" in run.refused("price", "graph", "big.onnx", *ON)


def test_too_many_nodes(run):
    # Messages that follow one another are merged.
    more = onnx.ModelProto(graph={"node": [{}] * 1000}).SerializeToString()
    with open(onnx_file(RELU), "ab") as stream:
        stream.write(more * 500)
    assert "limit of 500,000 nodes" in run.refused("price", "graph", "net.onnx", *ON)


@pytest.mark.parametrize(("last", "cause"), [("Relu", "500,000 nodes"), ("acme.F0", "themselves")])
def test_functions_that_would_expand_past_the_limit(run, last, cause):
    calls = [*(f"acme.F{n}" for n in range(1, 30)), last]
    functions = (
        f"{FUNCTION} F{n} (a) => (c) {{ b = {f}(a)  c = {f}(b) }}" for n, f in enumerate(calls)
    )
    file = onnx_file("\n".join(["g (float[2] x) => (y) { y = acme.F0(x) }", *functions]))
    assert cause in run.refused("price", "graph", file, *ON)


def test_without_the_library_it_says_how_to_get_it(run, monkeypatch):
    onnx_file(RELU)
    monkeypatch.setitem(sys.modules, "onnx", None)
    monkeypatch.delitem(sys.modules, "factdb.graphs.onnx_file", raising=False)
    assert 'pip install ".[onnx]"' in run.refused("price", "graph", "net.onnx", *ON)


@settings(max_examples=150)
@given(edits=st.lists(st.tuples(st.integers(0, 999), st.integers(0, 255)), min_size=1, max_size=3))
def test_a_damaged_file_is_priced_or_refused(catalogue, edits):
    body = "c = Conv<strides = [2, 2]>(x, w)  r = Reshape(c, s)  p = Softmax(r)  y = MatMul(p, p)"
    text = f"g (float[1,2,4,4] x) => (y) <int64[2] s = {{4, 4}}> {{ {body} }}"
    content = bytearray(Path(onnx_file(text, w=(4, 2, 1, 1))).read_bytes())
    for place, byte in edits:
        content[place % len(content)] = byte
    Path("net.onnx").write_bytes(content)
    try:
        price = factdb.price(
            factdb.workload("graph", graph="net.onnx"), catalogue.machine("h100-sxm")
        )
    except factdb.FactdbError as error:
        assert str(error)
    else:
        assert price.to_dict()["floor_s"] >= 0
