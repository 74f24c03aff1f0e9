"""Whole networks in both directions, with real PyTorch's outputs as the truth."""

import os

import numpy as np
import pytest
import torch
from launcher import ROOT
from onnx_oracle import as_arrays, assert_same_arrays, run_with_runtime, run_with_trivet

import trivet

MODELS = (ROOT / "bench/models.py").read_text()
# PyTorch's newer exporter takes minutes, and `make test-onnx` asks for it.
EXPORTERS = [False, True] if os.environ.get("TRIVET_LONG_TESTS") else [False]


def bench_models(t):
    names = {"torch": t, "nn": t.nn, "F": t.nn.functional}
    exec(MODELS[MODELS.index("def ") :], names)
    return names


def encoder(t):
    layer = t.nn.TransformerEncoderLayer(16, 4, 32, batch_first=True)
    return t.nn.TransformerEncoder(layer, 2, enable_nested_tensor=False)


def recurrent(t):
    class Tagger(t.nn.Module):
        def __init__(self):
            super().__init__()
            self.lstm = t.nn.LSTM(16, 8, 2, batch_first=True, bidirectional=True)
            self.gru = t.nn.GRU(16, 4, batch_first=True)

        def forward(self, x):
            return self.gru(self.lstm(x)[0])[0][:, -1]

    return Tagger()


def floats(*sizes):
    return np.random.default_rng(sizes).standard_normal(sizes, np.float32)


def tokens(*sizes):
    return np.random.default_rng(sizes).integers(0, 50, sizes)


# How to make each, its dynamic dims, and its inputs: first the example, then two others.
NETWORKS = {
    "resnet50": (
        lambda t: bench_models(t)["resnet50"](),
        {0: "batch"},
        [floats(batch, 3, 32, 32) for batch in (2, 1, 3)],
    ),
    "decoder": (
        lambda t: bench_models(t)["Decoder"](vocab=50, length=16, width=16, heads=4, depth=2),
        {0: "batch", 1: "length"},
        [tokens(2, 7), tokens(1, 16), tokens(5, 3)],
    ),
    "encoder": (encoder, {0: "batch"}, [floats(batch, 5, 16) for batch in (2, 1, 4)]),
    "recurrent": (recurrent, {0: "batch"}, [floats(batch, 5, 16) for batch in (2, 1, 4)]),
}


class Network:
    def __init__(self, make, dims, inputs):
        self.make, self.dims = make, dims
        self.example, *self.inputs = inputs
        torch.manual_seed(0)
        self.peer = make(torch)
        # With the statistics that they start with, batch norms would hardly be tested.
        with torch.no_grad():
            self.peer(torch.from_numpy(self.example))
        self.peer.eval()

    def check(self, run, path):
        for x in self.inputs:
            assert_same_arrays(run(path, x), as_arrays(self.peer(torch.from_numpy(x))))


@pytest.fixture(scope="module", params=NETWORKS)
def network(request):
    return Network(*NETWORKS[request.param])


def test_file_from_trivet(network, tmp_path):
    own = network.make(trivet)
    state = network.peer.state_dict()
    own.load_state_dict({name: trivet.from_numpy(x.numpy()) for name, x in state.items()})
    path = tmp_path / "net.onnx"
    trivet.onnx.export(own, trivet.from_numpy(network.example), path, dynamic_shapes=[network.dims])
    network.check(run_with_runtime, path)
    network.check(run_with_trivet, path)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("dynamo", EXPORTERS)
def test_file_from_pytorch(network, dynamo, tmp_path):
    path = tmp_path / "net.onnx"
    dims = {"dynamic_shapes": [network.dims]} if dynamo else {"dynamic_axes": {"x": network.dims}}
    example = (torch.from_numpy(network.example),)
    torch.onnx.export(network.peer, example, path, input_names=["x"], dynamo=dynamo, **dims)
    network.check(run_with_trivet, path)


class OldOperators(torch.nn.Module):
    """Of operators whose settings were once attributes."""

    def forward(self, x):
        x = torch.nn.functional.pad(x, (1, 0, 2, 1), value=0.5).clamp(-1, 1)
        x = torch.nn.functional.interpolate(x[:, 1:], scale_factor=2.0)
        first, rest = x.softmax(1).split([1, 2], 1)
        return first.squeeze(1).topk(3)[0], rest.mean(1).sum(0).unsqueeze(1)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("opset", [9, 10, 12, 17])
def test_older_opsets(opset, tmp_path):
    x, path = floats(2, 4, 3, 5), tmp_path / "net.onnx"
    example = (torch.from_numpy(x),)
    torch.onnx.export(OldOperators(), example, path, opset_version=opset, dynamo=False)
    assert_same_arrays(run_with_trivet(path, x), as_arrays(OldOperators()(*example)))
