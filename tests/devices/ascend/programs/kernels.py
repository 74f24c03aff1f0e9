"""Compares each kind of call, and its gradient, with the CPU. Takes the tolerance for products."""

import sys

import torch
import torch.nn.functional as F


def ids(x, bound):
    return (x.detach().abs() * 100).long() % bound


def updated(x, y):
    parameter = torch.nn.Parameter(x.detach().clone())
    parameter.grad = y.detach()
    torch.optim.AdamW([parameter], lr=0.1).step()
    return parameter.detach()


def with_seed(function, *arguments):
    torch.manual_seed(0)
    return function(*arguments)


EXACT = [
    (lambda x, y: F.gelu(x * y - 2) / (y.abs() + 1), (3, 1, 5), (4, 1)),
    (lambda x: torch.where(x > 0, x.sin(), x.expm1()).T.flip(0), (3, 4)),
    (lambda x, y: torch.fmod(x, y.detach() + 5), (4,), (3, 4)),
    (lambda x: (ids(x, 50) ^ 5) // 3 - ids(x, 7).to(torch.int8) ** 2, (9,)),
    (lambda x: x.half().tanh().bool() & (x < 1), (9,)),
    (lambda x: x.double().T.contiguous().float(), (2, 3)),
    (lambda x: x.tril() + torch.arange(8, 0, -2, device=x.device), (3, 4)),
    (lambda x: with_seed(F.dropout, x), (40,)),
    (updated, (3, 4), (3, 4)),
    (lambda x: x.sum((0, 2)) + x.amax((0, 2)) - x.amin() + x.var() + x.prod(), (2, 3, 2)),
    (lambda x: x.max(0).values + x.argmin(0), (5, 3)),
    (lambda x: x.cumsum(0) + x.cumprod(1), (4, 3)),
    (lambda x: x.sort(0).values[:2] + x.topk(2, 0).indices, (5, 3)),
    (lambda x, y: F.embedding(ids(y, 5), x), (5, 3), (2, 4)),
    (lambda x, y: x.gather(1, ids(y, 3)) + x[ids(y, 2), ids(y, 3)], (2, 3), (2, 4)),
    (lambda x, y: x.index_add(1, ids(y[0], 3), y), (2, 3), (2, 4)),
    (lambda x: F.max_pool2d(x, 3, 2, 1), (2, 3, 7, 6)),
    (lambda x: F.max_pool2d(x, 2, ceil_mode=True) + F.avg_pool2d(x, 3, 2, 1), (1, 2, 5, 5)),
    (lambda x: F.layer_norm(x, (5,)).log_softmax(1), (3, 5)),
    (lambda x: torch.cat([x, x[:0], ids(x, 3)]), (2, 3)),
    *[(lambda x: torch.stack(x.unbind()[::-1], 1), (n, 2)) for n in (62, 63, 64, 128)],
    *[(lambda x: (x * x.transpose(0, -1)).sum(1), (2,) * rank) for rank in (8, 9)],
]
PRODUCTS = [
    (F.linear, (2, 3, 8), (5, 8), (5,)),
    (lambda x, y: x.transpose(0, 1) @ y, (2, 3, 4, 5), (3, 1, 5, 2)),
    (lambda x, w, b: F.conv2d(x, w, b, 2, 1, groups=2), (2, 4, 7, 6), (6, 2, 3, 3), (6,)),
    (lambda x, w: F.conv1d(x, w, stride=64), (1, 2, 130), (3, 2, 2)),
    (lambda x, w: F.conv1d(x, w, padding="same"), (1, 2, 9), (3, 2, 4)),
    (lambda x, w, b: F.conv_transpose2d(x, w, b, 2, 1, 1), (1, 2, 3, 3), (2, 3, 3, 3), (3,)),
    (F.conv3d, (1, 2, 3, 4, 3), (2, 2, 2, 2, 2)),
    (lambda q, k: F.scaled_dot_product_attention(q, k, k, is_causal=True), *[(1, 2, 5, 4)] * 2),
]


def results(function, inputs, device):
    inputs = [x.to(device, copy=True).requires_grad_() for x in inputs]
    output = function(*inputs)
    assert output.device.type == device
    if output.requires_grad:
        output.backward(torch.linspace(-1, 2, output.numel()).view(output.shape).to(device))
    return [output.detach().cpu(), *(x.grad.cpu() for x in inputs if x.grad is not None)]


torch.manual_seed(0)
for cases, tolerance in [(EXACT, 1e-5), (PRODUCTS, float(sys.argv[1]))]:
    for number, (function, *shapes) in enumerate(cases):
        inputs = [torch.randn(shape) for shape in shapes]
        expected = results(function, inputs, "cpu")
        for got, want in zip(results(function, inputs, "npu"), expected, strict=True):
            assert (got.dtype, got.shape) == (want.dtype, want.shape), (number, shapes)
            error = (got.double() - want.double()).abs().max()
            assert error <= tolerance * max(1, want.double().abs().max()), (number, shapes, error)
