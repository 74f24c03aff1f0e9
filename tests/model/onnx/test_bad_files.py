"""A bad ONNX file gets an error that names the cause."""

import io
import os

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper
from wire import field

import trivet

FLOAT = TensorProto.FLOAT
WEIGHT = np.arange(4, dtype=np.float32)
ADD = helper.make_node("Add", ["x", "w"], ["y"])


def model(nodes=(ADD,), weight=None, sizes=(4,), opset=20):
    graph = helper.make_graph(
        nodes,
        "net",
        [helper.make_tensor_value_info("x", FLOAT, sizes)],
        [helper.make_tensor_value_info("y", FLOAT, None)],
        [weight or numpy_helper.from_array(WEIGHT, "w")],
    )
    return helper.make_model(
        graph, opset_imports=[helper.make_opsetid("", opset)]
    ).SerializeToString()


def node(kind, *inputs, output="y", **attributes):
    return helper.make_node(kind, inputs, [output], **attributes)


def stored(dims, data_type=FLOAT):
    return TensorProto(name="w", data_type=data_type, dims=dims, raw_data=WEIGHT.tobytes())


def external(location, dims=(4,), **entries):
    tensor = TensorProto(name="w", data_type=FLOAT, dims=dims, data_location=TensorProto.EXTERNAL)
    for key, value in {"location": location, **entries}.items():
        tensor.external_data.add(key=key, value=str(value))
    return tensor


def nested_branches(depth):
    """By hand, since protobuf refuses to nest deeply."""
    truth = node("Constant", output="c", value=numpy_helper.from_array(np.array(True)))
    graph = b""
    for _ in range(depth):
        branch = field(1, b"then_branch") + field(6, graph)
        choice = node("If", "c").SerializeToString() + field(5, branch)
        graph = field(1, truth.SerializeToString()) + field(1, choice)
    return model() + field(7, graph)


def load(contents):
    return trivet.jit.load(io.BytesIO(contents))


BAD_FILES = {
    "it is empty": b"",
    "it is a web page": b"<!DOCTYPE html><html></html>",
    "a Git LFS pointer": b"version https://git-lfs.github.com/spec/v1\n",
    "cut short": model()[:40],
    f"claims {2**35} bytes": b"\x08\x09\x3a\x80\x80\x80\x80\x80\x01",
    "has no graph": b"\x08\x09",
    "opset 7 and later, got 6": model(opset=6),
    f"takes {2**42} bytes, but 16 are stored": model(weight=stored([2**40])),
    "no tensor has the sizes": model(weight=stored([2**40, 2**40])),
    r"no tensor has the sizes \[-4\]": model(weight=stored([-4])),
    "over 64 dims": model(weight=stored([1] * 65)),
    "element type 8": model(weight=stored([4], TensorProto.STRING)),
    rf"no tensor has the sizes \[{2**62}, 0, 4\]": model(sizes=[2**62, "n", 4]),
    "expand to over": model(
        [node("SplitToSequence", "x", output=f"s{i}") for i in range(1000)], sizes=[4096]
    ),
    f"steps, got {2**40}": model([node("RNN", "x", "w", "w")], stored([1, 2, 2]), [2**40, 1, 2]),
    "must be a tensor of known rank": model(sizes=None),
    "nested over 32 deep": nested_branches(2000),
    "operators 'Fancy' of 'acme', 'Loop'": model([node("Loop"), node("Fancy", domain="acme")]),
    "no earlier node gives 'z'": model([node("Neg", "z"), node("Neg", "y", output="z")]),
    "two values are named 'y'": model([ADD, ADD]),
    "Add node 'y': input 1 is missing": model([node("Add", "x")]),
    "Add node 'y': add: .*4.*": model(sizes=[3]),
    "the attribute 'axis' is missing": model([node("Concat", "x")]),
    "has no axis 7": model([node("Softmax", "x", axis=7)]),
    "strides is out of range": model(
        [node("MaxPool", "x", kernel_shape=[1], strides=[0])], sizes=[1, 1, 4]
    ),
    "must be loaded by its path": model(weight=external("w.data")),
}


@pytest.mark.parametrize("message", BAD_FILES)
def test_bad_file(message):
    with pytest.raises(RuntimeError, match=message):
        load(BAD_FILES[message])


def test_every_truncation_is_refused():
    whole = model()
    assert load(whole)(trivet.ones(4)).tolist() == [1, 2, 3, 4]
    for length in range(len(whole)):
        with pytest.raises(RuntimeError):
            load(whole[:length])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", ["net.onnx", os.fsdecode("网络.onnx".encode("gbk"))], ids=ascii)
def test_a_newer_opset_is_read_with_a_warning(name, tmp_path):
    path = tmp_path / name
    path.write_bytes(model(opset=26))
    trivet.jit.load(path)
    path.write_bytes(model(opset=27))
    with pytest.warns(UserWarning, match=r"\.onnx has opset 27, .* the rules of opset 26"):
        net = trivet.jit.load(path)
    assert net(trivet.ones(4)).tolist() == [1, 2, 3, 4]


def test_loading_allocates_nothing_that_a_file_only_describes():
    sizes = numpy_helper.from_array(np.array([2**20] * 2 + [4]), "w")
    nodes = [node("ConstantOfShape", "w", output="huge"), node("Add", "x", "huge")]
    assert "1048576, 1048576, 4" in load(model(nodes, sizes)).graph


@pytest.fixture
def load_with(tmp_path):
    folder = tmp_path / "model"
    (folder / "inner").mkdir(parents=True)
    for path in (tmp_path / "outside.data", folder / "inner/w.data"):
        path.write_bytes(b"head" + WEIGHT.tobytes())
    (folder / "link.data").symlink_to(tmp_path / "outside.data")

    def load_with(weight):
        (folder / "net.onnx").write_bytes(model(weight=weight))
        return trivet.jit.load(folder / "net.onnx")

    return load_with


def test_external_data_below_the_folder(load_with):
    net = load_with(external("inner/w.data", offset=4))
    assert net(trivet.zeros(4)).tolist() == WEIGHT.tolist()


@pytest.mark.parametrize(
    "location", ["../outside.data", "inner/../../outside.data", "{}/outside.data", "link.data", ""]
)
def test_external_data_outside_the_folder(load_with, tmp_path, location):
    with pytest.raises(RuntimeError, match="must lie in the model's folder"):
        load_with(external(location.format(tmp_path), offset=4))


@pytest.mark.parametrize(
    ("weight", "kind", "message"),
    [
        (external("missing.data"), FileNotFoundError, "missing.data"),
        (external("inner"), RuntimeError, "is not a file"),
        (external("inner/w.data", offset=8), RuntimeError, "cut short"),
        (external("inner/w.data", [2**40]), RuntimeError, "cut short"),
        (external("inner/w.data", offset=-4), RuntimeError, "must be a count of bytes"),
        (external("inner/w.data", length=8), RuntimeError, "takes 16 bytes, but 8 are stored"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_external_data(load_with, weight, kind, message):
    with pytest.raises(kind, match=message):
        load_with(weight)
