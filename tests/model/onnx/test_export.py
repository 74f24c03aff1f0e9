"""The arguments of `onnx.export`, and what the file says about its inputs and outputs."""

import io

import numpy as np
import onnx
import pytest
from onnx_oracle import as_arrays, assert_both_compute, exported, run_with_runtime

import trivet
from trivet import nn
from trivet.compat import mindspore as ms
from trivet.export import Dim

X = trivet.arange(12.0).reshape(3, 4) / 4


class Pair(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.Sequential(nn.Linear(4, 300), nn.BatchNorm1d(300), nn.Dropout())

    def forward(self, x, extras=None, scale=1.0):
        y = self.layers(x) * scale
        return {"y": y, "rest": (y.flatten() if extras is None else extras[0] + extras[1])}


def declared(values):
    return {
        value.name: [dim.dim_param or dim.dim_value for dim in value.type.tensor_type.shape.dim]
        for value in values
    }


def interface(file):
    graph = onnx.load_from_string(file).graph
    return declared(graph.input), declared(graph.output)


def test_sizes_are_static_by_default():
    assert interface(exported(Pair(), X)) == (
        {"x": [3, 4]},
        {"output_0": [3, 300], "output_1": [900]},
    )


@pytest.mark.parametrize(
    "options",
    [
        {"dynamic_axes": {"rows": {0: "batch"}}},
        {"dynamic_shapes": {"x": {0: Dim("batch", min=2)}}},
        {"dynamic_shapes": ({0: "batch", 1: Dim.STATIC},)},
        {"dynamic_shapes": [(Dim("batch"), None)]},
    ],
)
def test_dynamic_batch_reaches_the_outputs(options):
    net = Pair().eval()
    file = exported(net, X[:1], input_names=["rows"], output_names=["y", "flat"], **options)
    assert interface(file) == ({"rows": ["batch", 4]}, {"y": ["batch", 300], "flat": ["flat_0"]})
    assert_both_compute(file, [X.numpy()], as_arrays(net(X)))


def test_output_dims_take_the_given_names():
    axes = {"x": [0], "output_1": {0: "all"}}
    assert interface(exported(Pair(), X, dynamic_axes=axes))[1]["output_1"] == ["all"]


def test_nested_and_keyword_arguments():
    net = Pair().eval()
    shapes = {"extras": [{0: Dim.DYNAMIC}, None]}
    file = exported(net, X, {"extras": [X, X[0]], "scale": 2.0}, dynamic_shapes=shapes)
    inputs = {"x": [3, 4], "extras.0": ["extras.0_0", 4], "extras.1": [4]}
    assert interface(file)[0] == inputs
    want = net(X, [X[:2], X[1]], 2.0)
    assert_both_compute(file, as_arrays([X, X[:2], X[1]]), as_arrays(want))
    assert list(trivet.jit.load(io.BytesIO(file))(X, extras=[X, X[0]])) == ["y", "rest"]


def test_model_is_exported_in_evaluation_mode_and_left_as_it_was():
    net = Pair()
    net.layers[0].eval()
    file = exported(net, X)
    assert [layer.training for layer in net.layers] == [False, True, True]
    assert net.layers[1].num_batches_tracked == 0
    assert_both_compute(file, [X.numpy()], as_arrays(net.eval()(X)))


def test_training_mode():
    file = exported(Pair().eval(), X, training=trivet.onnx.TrainingMode.TRAINING)
    assert 0.3 < (run_with_runtime(file, X.numpy())[0][0] == 0).mean() < 0.7


def test_program_can_tell_that_it_is_exported():
    file = exported(lambda x: x + trivet.onnx.is_in_onnx_export(), X)
    assert_both_compute(file, [X.numpy()], [X.numpy() + 1])
    assert not trivet.onnx.is_in_onnx_export()


def test_weights_keep_their_names():
    net = Pair()
    names = [name for name in net.state_dict() if "num_batches" not in name]
    file = exported(net, X)
    assert set(trivet.jit.load(io.BytesIO(file)).state_dict()) == set(names)
    assert set(interface(exported(net, X, keep_initializers_as_inputs=True))[0]) == {"x", *names}
    bare = exported(net.eval(), X, export_params=False)
    assert len(bare) < 2000
    weights = [net.state_dict()[name] for name in list(interface(bare)[0])[1:]]
    assert_both_compute(bare, as_arrays([X, *weights]), as_arrays(net(X)))


def test_weight_may_share_a_name_with_an_input():
    net = nn.Linear(4, 2)
    file = exported(net, X, input_names=["weight"], output_names=["bias"])
    assert_both_compute(file, [X.numpy()], as_arrays(net(X)))


def test_program_saves_runs_and_shows_its_proto(tmp_path):
    net = Pair().eval()
    program = trivet.onnx.export(net, (X,), dynamo=True)
    program.save(tmp_path / "net.onnx")
    assert [path.name for path in tmp_path.iterdir()] == ["net.onnx"]
    assert program.model_proto.opset_import[0].version == 20
    assert_both_compute(tmp_path / "net.onnx", [X.numpy()], as_arrays(program(X)))


def test_external_data(tmp_path):
    net = Pair().eval()
    trivet.onnx.export(net, X).save(tmp_path / "net.onnx", external_data=True)
    assert (
        (tmp_path / "net.onnx").stat().st_size < 3000 < (tmp_path / "net.onnx.data").stat().st_size
    )
    assert_both_compute(tmp_path / "net.onnx", [X.numpy()], as_arrays(net(X)))


def test_loaded_model_exports_again():
    net = Pair().eval()
    shapes = [{0: "batch"}]
    loaded = trivet.jit.load(io.BytesIO(exported(net, X, dynamic_shapes=shapes)))
    file = exported(loaded, X, dynamic_shapes=shapes)
    assert_both_compute(file, [X[:2].numpy()], as_arrays(net(X[:2])))


def test_op_that_onnx_lacks_is_named_with_its_line_and_the_old_file_stays(tmp_path):
    def net(x):
        return x.erfinv()

    path = tmp_path / "net.onnx"
    path.write_bytes(b"old")
    line = net.__code__.co_firstlineno + 1
    with pytest.raises(NotImplementedError, match=rf"ONNX .* 'erfinv' .*test_export.py:{line}\)"):
        trivet.onnx.export(net, X, path)
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"old"]


def test_op_that_needs_a_newer_opset_says_which():
    index = np.zeros((1, 4), np.int64)
    with pytest.raises(NotImplementedError, match=r"'scatter_add'.*opset 16"):
        exported(lambda x: x.scatter_add(0, trivet.tensor(index), x), X, opset_version=13)


@pytest.mark.parametrize(
    ("options", "kind", "message"),
    [
        ({"opset_version": 99}, ValueError, "opsets 11 to 26, got 99"),
        ({"input_names": ["a"], "output_names": ["a"]}, ValueError, "'a' twice"),
        ({"dynamic_shapes": {"z": None}}, ValueError, r"\['z'\], not among \['x'\]"),
        ({"dynamic_shapes": [None, None]}, ValueError, "each of 1 arguments or items, got 2"),
        ({"opset": 17}, TypeError, "no option opset"),
    ],
)
def test_bad_option(options, kind, message):
    with pytest.raises(kind, match=message):
        exported(Pair(), X, **options)


@pytest.mark.parametrize(
    ("options", "message"),
    [({"opset_version": 9}, "writing opset 11"), ({"dynamic_axes": {"z": [0]}}, r"names \['z'\]")],
)
def test_doubtful_option(options, message):
    with pytest.warns(UserWarning, match=message):
        exported(Pair(), X, **options)


def test_cell_with_a_dynamic_batch(tmp_path):
    net = ms.nn.SequentialCell(ms.nn.Conv2d(1, 2, 2), ms.nn.BatchNorm2d(2), ms.nn.Flatten())
    images = ms.Tensor(shape=[None, 1, 2, 2], dtype=ms.float32)
    ms.export(net, images, file_name=str(tmp_path / "net"), file_format="ONNX")
    x = X.reshape(3, 1, 2, 2).numpy()
    assert_both_compute(tmp_path / "net.onnx", [x], [net(ms.Tensor(x)).asnumpy()])


def test_affine_grid_is_written_only_where_onnx_means_the_same():
    def grid(theta, height):
        return nn.functional.affine_grid(theta, (2, 1, height, 5), align_corners=True)

    theta = X.reshape(2, 2, 3)
    assert_both_compute(exported(grid, theta, 2), [theta.numpy()], as_arrays(grid(theta, 2)))
    with pytest.raises(NotImplementedError, match="a size of 1"):
        exported(grid, theta, 1)
