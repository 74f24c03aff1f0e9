"""Both frameworks log the same things, and TensorBoard's own reader compares the files."""

import io
from importlib import import_module

import numpy as np
import pytest
import torch
from PIL import Image
from tensorboard.backend.event_processing.event_file_loader import RawEventFileLoader
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.proto.graph_pb2 import GraphDef
from tensorboard.plugins.hparams.plugin_data_pb2 import HParamsPluginData
from tensorboard.util.tensor_util import make_ndarray

import trivet
from trivet.utils.tensorboard import SummaryWriter

LAYOUT = {"a": {"b": ["Multiline", ["x", "y"]], "c": ["Margin", ["x", "y", "z"]]}}
LOGS = {
    "scalar": lambda t, w: w.add_scalar("a/b", t.rand(1, requires_grad=True) * 2, np.int64(3)),
    "bfloat16": lambda t, w: w.add_scalar("a", t.tensor(0.5).bfloat16(), t.tensor(2)),
    "new scalar": lambda t, w: w.add_scalar("a", 0.1, new_style=True, double_precision=True),
    "scalars": lambda t, w: w.add_scalars("a/b", {"train": 1, "test": np.float32(2)}, 1),
    "text": lambda t, w: w.add_text("a", "größe", 1),
    "tensor": lambda t, w: w.add_tensor("a", t.rand(2, 3)),
    "histogram": lambda t, w: w.add_histogram("a", t.rand(50) - 0.5, 1),
    "even bins": lambda t, w: w.add_histogram("a", t.arange(9), bins=4),
    "few bins": lambda t, w: w.add_histogram("a", t.rand(50), bins=11, max_bins=3),
    "curve": lambda t, w: w.add_pr_curve("a", t.rand(40) < 0.5, t.rand(40), num_thresholds=9),
    "charts": lambda t, w: w.add_custom_scalars(LAYOUT),
    "image": lambda t, w: w.add_image("a", t.rand(3, 4, 5) * 1.2),
    "gray": lambda t, w: w.add_image("a", t.arange(6).byte().view(2, 3), dataformats="WH"),
    "alpha": lambda t, w: w.add_image("a", t.rand(2, 3, 4).numpy(), dataformats="HWC"),
    "grid": lambda t, w: w.add_images("a", t.rand(11, 1, 2, 3)),
    "boxes": lambda t, w: w.add_image_with_boxes("a", t.rand(3, 9, 9), t.tensor([[1, 2, 6, 7]])),
    "audio": lambda t, w: w.add_audio("a", t.rand(1, 30) - 0.5, sample_rate=8000),
    "trial": lambda t, w: w.add_hparams(
        {"lr": 0.1, "net": "mlp", "size": 3, "none": None}, {"x": 2}, {"size": [3, 4]}, "one"
    ),
    "embedding": lambda t, w: w.add_embedding(t.eye(3), list("abc"), t.rand(3, 1, 2, 2), 4, "a/b"),
    "columns": lambda t, w: w.add_embedding(t.eye(2), [(1, 2), (3, 4)], metadata_header="ab"),
    "after closing": lambda t, w: (w.close(), w.add_scalar("a", 1)),
}


def events_in(path):
    return [Event.FromString(record) for record in RawEventFileLoader(str(path)).Load()]


def pixels(contents):
    return np.asarray(Image.open(io.BytesIO(contents))).tolist()


def meaning(value):
    """What a dashboard reads, however it is encoded."""
    plugin = value.metadata.plugin_data
    if value.HasField("image"):
        image = value.image
        return image.height, image.width, image.colorspace, pixels(image.encoded_image_string)
    if value.HasField("tensor"):
        array = make_ndarray(value.tensor)
        return plugin.plugin_name, plugin.content, array.dtype, array.tolist()
    return HParamsPluginData.FromString(plugin.content) if plugin.content else value


def logged(framework, log, folder):
    framework.manual_seed(0)
    with import_module(f"{framework.__name__}.utils.tensorboard").SummaryWriter(folder) as writer:
        log(framework, writer)
    found = {}
    for path in filter(lambda path: path.is_file(), folder.rglob("*")):
        name = path.relative_to(folder)
        if "tfevents" not in path.name:
            found[name] = pixels(path.read_bytes()) if path.suffix == ".png" else path.read_text()
            continue
        for event in events_in(path):
            found |= {(name.parent, x.tag, event.step): meaning(x) for x in event.summary.value}
    return found


@pytest.mark.parametrize("name", LOGS)
def test_log_equals_pytorchs(name, tmp_path):
    expected = logged(torch, LOGS[name], tmp_path / "torch")
    assert expected
    assert logged(trivet, LOGS[name], tmp_path / "trivet") == expected


def test_video_has_a_frame_for_each_moment(tmp_path):
    with SummaryWriter(tmp_path) as writer:
        writer.add_video("a", trivet.rand(2, 5, 3, 4, 6), fps=10)
    (path,) = tmp_path.iterdir()
    video = Image.open(io.BytesIO(events_in(path)[-1].summary.value[0].image.encoded_image_string))
    assert (video.n_frames, video.size, video.info["duration"]) == (5, (12, 4), 100)


def test_graph_nests_ops_in_modules_and_leaves_the_model_alone(tmp_path):
    nn = trivet.nn
    model = nn.Sequential(nn.ReLU(inplace=True), nn.Sequential(nn.Linear(3, 2), nn.BatchNorm1d(2)))
    with SummaryWriter(tmp_path) as writer:
        writer.add_graph(model, trivet.randn(4, 3))
    (path,) = tmp_path.iterdir()
    nodes = GraphDef.FromString(events_in(path)[-1].graph_def).node
    by_op = {node.op: node for node in nodes}
    assert by_op["Relu"].name.startswith("Sequential/0/")
    assert by_op["Addmm"].name.startswith("Sequential/1/0/")
    assert {by_op["Relu"].name, "Sequential/1/0/weight"} < set(by_op["Addmm"].input)
    assert {source for node in nodes for source in node.input} < {node.name for node in nodes}
    assert model[1][1].training
    assert model[1][1].num_batches_tracked == 0
    assert not model._forward_hooks


@pytest.mark.parametrize(
    ("log", "error", "words"),
    [
        (lambda w: w.add_scalar("a", trivet.ones(2)), AssertionError, "one element"),
        (lambda w: w.add_scalar("a", "1"), NotImplementedError, "expected a tensor"),
        (lambda w: w.add_image("a", trivet.ones(2, 2)), AssertionError, "do not fit"),
        (lambda w: w.add_histogram("a", trivet.ones(0)), ValueError, "empty"),
        (lambda w: w.add_hparams({"a": [1]}, {}), ValueError, "number or a str"),
        (lambda w: w.add_embedding(trivet.eye(2), ["a"]), AssertionError, "a row for each"),
    ],
)
def test_bad_input(log, error, words, tmp_path):
    with SummaryWriter(tmp_path) as writer, pytest.raises(error, match=words):
        log(writer)
