"""Holds cuBLAS, cuDNN and CUDA graphs against the CPU: `trivet run libraries.py [PART...]`.

It runs on a GPU as well as on the stand-in.
"""

import os
import sys

import torch
import torch.nn.functional as F
from torch import nn

TOLERANCES = {torch.float16: 4e-3, torch.bfloat16: 3e-2, torch.float32: 2e-5, torch.float64: 1e-10}
LIBRARY_CALLS = "matmul", "convolution", "attention", "batch norm"
CUDNN_NORMALIZES = os.environ.get("TRIVET_CUDNN_BATCH_NORM") == "1"


def is_before_ampere():
    return torch.cuda.get_device_capability() < (8, 0)


def agree(function, *sizes, dtype=torch.float32, is_rewritten=False):
    """In the result and in every gradient. The CPU computes in float64."""
    inputs = [torch.randn(size).to(dtype) for size in sizes]
    torch.devices.reset_rewrites()
    results = []
    for device, precision in ("cuda", dtype), ("cpu", torch.float64):
        leaves = [x.to(device, precision, copy=True).requires_grad_() for x in inputs]
        y = function(*leaves)
        weights = torch.linspace(-1, 2, y.numel()).view(y.shape).to(dtype).to(y)
        results.append([y, *torch.autograd.grad(y, leaves, weights)])
    for got, want in zip(*results, strict=True):
        error = (got.cpu().double() - want).abs().max() / want.abs().max()
        assert got.dtype == dtype and error < TOLERANCES[dtype], (sizes, dtype, error)
    rewrites = [x for x in torch.devices.rewrites() if x.call.startswith(LIBRARY_CALLS)]
    assert bool(rewrites) == is_rewritten, (sizes, dtype, *map(str, rewrites))


def products():
    for dtype in TOLERANCES:
        agree(F.linear, (5, 7), (3, 7), (3,), dtype=dtype)
    agree(lambda a, b: a.mT @ b[..., 1:], (2, 3, 4, 5), (2, 3, 4, 7))
    agree(torch.matmul, (3, 4, 5), (5, 1))


def convolutions():
    for dtype in TOLERANCES:
        is_absent = dtype == torch.bfloat16 and is_before_ampere()
        sizes = (2, 8, 6, 5), (8, 8, 3, 3), (8,)
        agree(lambda *x: F.conv2d(*x, 2, 1), *sizes, dtype=dtype, is_rewritten=is_absent)
    agree(lambda x, w: F.conv2d(x, w, None, 2, 3), (2, 3, 9, 9), (8, 3, 7, 7), dtype=torch.float16)
    agree(lambda x, w: F.conv2d(x, w, dilation=(2, 1), groups=2), (1, 4, 7, 4), (6, 2, 2, 3))
    agree(lambda x, w: F.conv2d(x, w, padding="same", groups=3), (2, 3, 5, 4), (3, 1, 2, 4))
    agree(lambda x, w: F.conv2d(x[1:, 1:], w), (2, 2, 3, 3), (1, 1, 1, 1))
    agree(lambda *x: F.conv1d(*x, stride=3), (2, 3, 12), (4, 3, 2), (4,))
    agree(lambda x, w: F.conv3d(x, w, padding=1), (1, 2, 3, 4, 3), (2, 2, 2, 3, 1))
    agree(lambda *x: F.conv_transpose2d(*x, 2, 1, 1), (2, 4, 3, 3), (4, 2, 3, 3), (2,))
    agree(lambda *x: F.conv_transpose1d(*x, 1, 0, 2, dilation=3), (1, 2, 4), (2, 3, 2), (3,))
    # The second convolution finds its input channels-last, which a view must not show.
    agree(lambda x, w: F.conv2d(F.conv2d(x, w).relu(), w).view(2, -1), (2, 4, 5, 5), (4, 4, 2, 2))


def attention():
    is_old = is_before_ampere() or (torch.backends.cudnn.version() or 0) < 91100
    for dtype, is_causal in (torch.float16, True), (torch.bfloat16, False):

        def attend(*parts, is_causal=is_causal):
            heads = (x.transpose(1, 2) for x in parts)
            return F.scaled_dot_product_attention(*heads, is_causal=is_causal)

        agree(attend, (2, 5, 2, 8), (2, 7, 2, 8), (2, 7, 2, 8), dtype=dtype, is_rewritten=is_old)
    agree(attend, *[(1, 3, 2, 8)] * 3, is_rewritten=True)


def normalize(x, *affine):
    """The running statistics are part of the result."""
    running = x.new_zeros(x.shape[1]), x.new_ones(x.shape[1])
    y = F.batch_norm(x, *running, *affine, training=True, momentum=0.5, eps=0.01)
    return torch.cat([y.flatten(), *running])


def batch_norms():
    """cuDNN compiles a kernel for each size and dtype, so most of these share one."""
    images, channels = (3, 8, 2, 2), (8,)
    for dtype in torch.float16, torch.float32:
        agree(normalize, images, channels, channels, dtype=dtype)
    agree(normalize, (3, 8, 4))
    agree(lambda x, w: normalize(x[1:, 1:], w[1:]), (4, 9, 2, 1, 2), (9,))
    agree(lambda x: normalize(x.contiguous(memory_format=torch.channels_last) + 1), images)
    agree(lambda x, w: normalize(F.conv2d(x, w)), images, (8, 8, 1, 1))
    fixed = torch.randn(images)
    agree(lambda w, b: normalize(fixed.to(w), w, b), channels, channels)
    agree(normalize, (5, 4), (4,), (4,))
    agree(normalize, (3, 6, 4), (6,), is_rewritten=CUDNN_NORMALIZES)
    agree(normalize, images, dtype=torch.float64, is_rewritten=CUDNN_NORMALIZES)


def train(compile_step, steps=9):
    """The batch and the learning rate are new in each step."""
    torch.manual_seed(0)
    layers = nn.Conv2d(8, 8, 3), nn.BatchNorm2d(8), nn.ReLU(), nn.Flatten(), nn.Linear(32, 8)
    model = nn.Sequential(*layers).cuda()
    optimizer = torch.optim.SGD(model.parameters(), 0.1, momentum=0.9)

    @compile_step
    def step(x):
        optimizer.zero_grad()
        with torch.autocast("cuda"):
            loss = model(x).float().square().mean()
        loss.backward()
        optimizer.step()
        return loss

    losses = []
    for number in range(steps):
        optimizer.param_groups[0]["lr"] = 0.1 / (1 + number)
        losses.append(step(torch.randn(2, 8, 4, 4).cuda()).item())
    return torch.tensor(losses)


def replays():
    torch.testing.assert_close(train(torch.compile), train(lambda step: step), rtol=2e-3, atol=0)


def transfers():
    """Each upload outlives its source, and together they go round the pinned buffers."""
    source = torch.empty(3 << 18, dtype=torch.int32)
    sent = [source.fill_(number).cuda() for number in range(4)]
    sent[0].cpu()
    sent += [source.fill_(number).cuda() for number in range(4, 12)]
    assert all((x.cpu() == number).all() for number, x in enumerate(sent))


if __name__ == "__main__":
    torch.manual_seed(0)
    torch.backends.cudnn.allow_tf32 = False
    for part in sys.argv[1:] or ["products", "convolutions", "attention", "replays", "transfers"]:
        globals()[part]()
        print(part, "agree")
