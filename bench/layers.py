"""Times single convolutions and matrix products under PyTorch and Trivet, as a Markdown table.

Each side takes the faster of the contiguous and the channels-last layout. GFLOP/s counts the
multiplications of the plain definition, so skipping padding or Winograd can exceed the peak.
ResNet-50's layers are in bench/kernels.
"""

import argparse
import math
import time
from dataclasses import dataclass

import torch

import trivet


@dataclass
class Convolution:
    input_sizes: tuple
    outputs: int
    kernel: int
    stride: int = 1
    groups: int = 1

    def __str__(self):
        groups = f", {self.groups} groups" if self.groups > 1 else ""
        return (
            f"conv {list(self.input_sizes)} to {self.outputs}, {self.kernel}/{self.stride}{groups}"
        )

    def variants(self, lib):
        """Yields a forward function, its operands, and the multiply-adds of each output."""
        rank = len(self.input_sizes) - 2
        weight = lib.randn(self.outputs, self.input_sizes[1] // self.groups, *[self.kernel] * rank)
        image = lib.randn(self.input_sizes)
        convolve = getattr(lib.nn.functional, f"conv{rank}d")

        def forward(x, w):
            return convolve(x, w, None, self.stride, self.kernel // 2, 1, self.groups)

        yield forward, [image, weight], weight[0].numel()
        if rank == 2:
            operands = [x.contiguous(memory_format=lib.channels_last) for x in (image, weight)]
            yield forward, operands, weight[0].numel()


@dataclass
class Product:
    """x @ w.mT, as in a linear layer."""

    rows: int
    inputs: int
    outputs: int
    batch: tuple = ()
    dtype: str = "float32"

    def __str__(self):
        return f"{self.dtype} {[*self.batch, self.rows, self.inputs]} to {self.outputs}"

    def variants(self, lib):
        operands = [
            lib.randn(*self.batch, rows, self.inputs).to(getattr(lib, self.dtype))
            for rows in (self.rows, self.outputs)
        ]
        yield lambda x, w: x @ w.mT, operands, self.inputs


SUITES = {
    "narrow": [
        Convolution((16, 32, 112, 112), 32, 3, groups=32),
        Convolution((16, 144, 56, 56), 144, 3, 2, groups=144),
        Convolution((16, 960, 7, 7), 960, 3, groups=960),
        Convolution((8, 128, 56, 56), 128, 3, groups=32),
        Convolution((4, 3, 128, 128), 3, 11, groups=3),
        Convolution((64, 1, 28, 28), 32, 3),
        Convolution((8, 64, 64, 64), 3, 3),
        Convolution((16, 128, 1024), 128, 5),
        Convolution((16, 256, 512), 256, 31, groups=256),
        Convolution((2, 32, 16, 32, 32), 32, 3),
    ],
    "products": [
        Product(2048, 256, 1024),
        Product(2048, 256, 256),
        Product(100, 10, 100),
        Product(100, 100, 50),
        Product(1, 1024, 1024),
        Product(8, 1024, 1024),
        Product(32, 256, 1024),
        Product(4, 4, 4, batch=(10000,)),
        Product(128, 32, 128, batch=(128,)),
        Product(512, 512, 512, dtype="float64"),
        Product(256, 256, 256, dtype="bfloat16"),
    ],
}


def best_time(work, seconds):
    best, deadline = math.inf, time.perf_counter() + seconds
    work()
    while best == math.inf or time.perf_counter() < deadline:
        start = time.perf_counter()
        work()
        best = min(best, time.perf_counter() - start)
    return best


def measure(lib, forward, operands, depth, seconds):
    """The seconds of the forward pass and of both gradients, and the forward pass's operations."""
    forward_time = best_time(lambda: forward(*operands), seconds)
    leaves = [x.detach().requires_grad_() for x in operands]
    output = forward(*leaves)
    seed = output.detach()
    backward_time = best_time(
        lambda: lib.autograd.grad(output, leaves, seed, retain_graph=True), seconds
    )
    return forward_time, backward_time, 2 * output.numel() * depth


def best_variant(layer, lib, seconds):
    time.sleep(0.02)  # lets the other library's threads stop spinning
    results = [measure(lib, *variant, seconds) for variant in layer.variants(lib)]
    return [min(column) for column in zip(*results, strict=True)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=", ".join(SUITES))
    parser.add_argument("--seconds", type=float, default=0.2, help="for each timing")
    args = parser.parse_args()
    if unknown := set(args.suites) - set(SUITES):
        parser.error(f"unknown suites: {', '.join(sorted(unknown))}")

    print("| Layer | Forward, ms | GFLOP/s | Speed-up | Backward, ms | GFLOP/s | Speed-up |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    for suite in args.suites or SUITES:
        for layer in SUITES[suite]:
            *peer, _ = best_variant(layer, torch, args.seconds)
            *own, operations = best_variant(layer, trivet, args.seconds)
            cells = [
                f"{1e3 * ours:.3g} | {passes * operations / ours / 1e9:.0f} | {theirs / ours:.2f}x"
                for passes, theirs, ours in zip((1, 2), peer, own, strict=True)
            ]
            print(f"| {layer} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
