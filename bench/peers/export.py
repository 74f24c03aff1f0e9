"""Writes workloads out of PyTorch, for the peers that do not run its programs.

A workload's folder gets arrays.npz, which for training has the weights, or else model.onnx too.
"""

import argparse
from pathlib import Path

import numpy as np
import run
import torch


class MeanMagnitude(torch.nn.Module):
    """What an inference step of run.py computes."""

    def __init__(self, model: torch.nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.model(x).abs().mean()


def export(name: str, folder: Path) -> None:
    workload, job, *batch = name.split(":")
    run.rng = np.random.default_rng(0)  # as in a process of its own
    model, x, target, *_ = run.make_workload(workload, *map(int, batch))
    arrays = {"x": x}
    if job == "train":
        arrays |= {"target": target, **dict(model.named_parameters())}
    else:
        step, path = MeanMagnitude(model).eval(), folder / "model.onnx"
        with torch.no_grad():
            torch.onnx.export(step, (x,), path, input_names=["x"], opset_version=20, dynamo=False)
    np.savez(folder / "arrays.npz", **{key: array.detach() for key, array in arrays.items()})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parent", type=Path, help="of the workloads' folders")
    parser.add_argument("names", nargs="+")
    args = parser.parse_args()
    for name in args.names:
        unfinished = args.parent / f"{name}.part"
        unfinished.mkdir(parents=True, exist_ok=True)
        export(name, unfinished)
        unfinished.rename(args.parent / name)


if __name__ == "__main__":
    main()
