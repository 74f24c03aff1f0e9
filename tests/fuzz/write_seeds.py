"""Writes the small files from which the fuzzers start.

trivet run write_seeds.py FOLDER PARSER...
"""

import sys
from functools import partial
from pathlib import Path

import torch
from torch import nn
from torch.nn import functional as F
from torch.serialization._checkpoints import write_checkpoint

# One small file for each, since a mutation of a large one is likely to break it early. All take a
# batch of 2x4x4 images.
PROGRAMS = {
    "convolution": nn.Conv2d(2, 2, 3, stride=2, padding=1, groups=2),
    "transposed": nn.ConvTranspose2d(2, 1, 2, stride=2),
    "pools": nn.Sequential(nn.MaxPool2d(2, 1), nn.AvgPool2d(3, 2, 1), nn.AdaptiveAvgPool2d(1)),
    "norms": nn.Sequential(nn.BatchNorm2d(2), nn.GroupNorm(1, 2), nn.LayerNorm(4)),
    "dense": nn.Sequential(nn.Flatten(), nn.Linear(32, 2), nn.Softmax(1)),
    "activations": nn.Sequential(nn.GELU(), nn.PReLU(), nn.ELU(), nn.Hardswish(), nn.ReLU6()),
    "lstm": nn.Sequential(nn.Flatten(1, 2), nn.LSTM(4, 1, bidirectional=True)),
    "gru": nn.Sequential(nn.Flatten(1, 2), nn.GRU(4, 1)),
    "attention": lambda x: F.scaled_dot_product_attention(x, x, x, is_causal=True),
    "arithmetic": lambda x: (x.exp() + 1).log() / 3 - x**2 % 2,
    "logic": lambda x: torch.where((x > 0) & (x != 1), x.long() // 2, 7),
    "reductions": lambda x: (x.sum(1), x.amax((2, 3)), x.argmin(1), x.cumsum(2), x.topk(2)),
    "shapes": lambda x: x.permute(0, 2, 1, 3).reshape(2, -1).repeat(1, 2).unsqueeze(0),
    "joins": lambda x: torch.stack(torch.cat([x, x], 1).split(2, 1)),
    "slices": lambda x: (x[:, 1, ::2, 1:], x.flip(2), x.tril(), x[:, :1].expand(-1, 3, -1, -1)),
    "gathers": lambda x: (x[:, [1, 0]], x.gather(1, x.argmax(1, keepdim=True))),
    "scatter": lambda x: x.scatter(1, x.argmax(1, keepdim=True), 2.0),
    "padding": lambda x: F.pad(x, (1, 2), value=3),
    "resize": lambda x: F.interpolate(x, (3, 5), mode="bilinear"),
    "sizes": lambda x: (torch.arange(x.shape[0]), x.new_ones(x.shape[0] * 2, 3)),
}


def write_models(folder, save):
    for name, program in PROGRAMS.items():
        module = program.eval() if isinstance(program, nn.Module) else program
        save(module, torch.rand(3, 2, 4, 4), folder / name)


def save_mindir(program, example, path):
    torch.jit.trace(program, example).save(path)


def save_onnx(program, example, path):
    batch = {"x": {0: "batch"}}
    torch.onnx.export(program, (example,), path, input_names=["x"], dynamic_axes=batch)


def write_checkpoints(folder):
    dtypes = {value for value in vars(torch).values() if isinstance(value, torch.dtype)}
    for dtype in dtypes:
        write_checkpoint(folder / f"{dtype}.ckpt", {"w": torch.ones(2, 3, dtype=dtype)})
    mixed = {"scalar": torch.tensor(1.5), "none": torch.ones(0, 4), "größe": "naïve", "blank": ""}
    write_checkpoint(folder / "mixed.ckpt", mixed)
    write_checkpoint(folder / "checksum.ckpt", mixed, checksum=True)


WRITERS = {
    "checkpoint": write_checkpoints,
    "mindir": partial(write_models, save=save_mindir),
    "onnx": partial(write_models, save=save_onnx),
}

if __name__ == "__main__":
    for parser in sys.argv[2:]:
        folder = Path(sys.argv[1], parser)
        folder.mkdir(parents=True, exist_ok=True)
        WRITERS[parser](folder)
