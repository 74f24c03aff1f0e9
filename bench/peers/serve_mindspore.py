"""Training under MindSpore's CPU build, with the whole step as one graph."""

import argparse
from pathlib import Path

import mindspore
import numpy as np
from mindspore import nn

from peers import mindspore_models as models
from peers.serving import serve

TORCH_NAMES = {"gamma": "weight", "beta": "bias", "embedding_table": "weight"}


def momentum(parameters):
    return nn.SGD(parameters, learning_rate=1e-4, momentum=0.9, weight_decay=1e-4)


def adam(parameters):
    """Its one fused Adam that corrects the bias. It is spared AdamW's decay of 1e-5 a step."""
    return nn.Adam(parameters, learning_rate=1e-3)


def cross_entropy():
    return nn.SoftmaxCrossEntropyWithLogits(sparse=True, reduction="mean")


WORKLOADS = {
    "resnet50-224": (models.resnet50, cross_entropy, momentum),
    "resnet50-32": (models.resnet50, cross_entropy, momentum),
    "decoder": (models.Decoder, cross_entropy, adam),
    "landmarks": (models.Landmarks, nn.L1Loss, adam),
    "mlp": (models.mlp, cross_entropy, adam),
}


def fill_parameters(model, arrays):
    for name, parameter in model.parameters_and_names():
        if parameter.requires_grad:
            layer, _, kind = name.rpartition(".")
            weights = arrays[f"{layer}.{TORCH_NAMES.get(kind, kind)}"]
            parameter.set_data(mindspore.Tensor(weights.reshape(parameter.shape)))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workload", choices=WORKLOADS)
    parser.add_argument("folder", type=Path, help="what export.py wrote")
    args = parser.parse_args()
    mindspore.set_device("CPU")
    mindspore.set_context(mode=mindspore.GRAPH_MODE)

    make_model, make_loss, make_optimizer = WORKLOADS[args.workload]
    model, arrays = make_model(), np.load(args.folder / "arrays.npz")
    fill_parameters(model, arrays)
    x, target = mindspore.Tensor(arrays["x"]), mindspore.Tensor(arrays["target"])
    optimizer = make_optimizer(model.trainable_params())
    step = nn.TrainOneStepCell(nn.WithLossCell(model, make_loss()), optimizer).set_train()
    serve(lambda: step(x, target).asnumpy().item())


if __name__ == "__main__":
    main()
