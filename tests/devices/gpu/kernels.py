"""Holds the generated kernels against the CPU's: `trivet run --device D kernels.py PART...`.

Sizes are chosen to reach each path: above 4096 elements a map or a reduction is compiled, above
1024 a sort merges, and a long row is cut into pieces. `miniatures` is for a simulator.
"""

import itertools
import math
import sys

import numpy as np
import torch
import torch.nn.functional as F

HALVES = [torch.float16, torch.bfloat16]
INTEGERS = [torch.bool, torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64]
EDGES = [0.0, -0.0, 1e-40, 1e-20, 0.1, 0.5, -0.5, 0.9999, 1.0, -1.0, 1.5, 2.5, -2.5, 3.0, -7.0]
EDGES += [20.0, -100.0, 1e10, -3e38, math.inf, -math.inf, math.nan]
WHOLE_EDGES = [1, -1, 2, -2, 3, 7, -7, 63, 64, 2**31, -(2**31), 2**40 + 1, 2**63 - 1, -(2**63)]


def agree(function, *inputs, rtol=0.0, atol=0.0):
    """Without a tolerance the results are equal, in the signs of their zeros too."""
    found, wanted = function(*(x.cuda() for x in inputs)), function(*inputs)
    if isinstance(wanted, torch.Tensor):
        found, wanted = [found], [wanted]
    for number, pair in enumerate(zip(found, wanted, strict=True)):
        where = f"{function} on {[(x.dtype, *x.shape) for x in inputs]}, result {number}"
        assert pair[0].dtype == pair[1].dtype, where
        got, want = (x.detach().cpu() for x in pair)
        if not want.is_floating_point():
            np.testing.assert_array_equal(got.numpy(), want.numpy(), where)
            continue
        got, want = got.double().numpy(), want.double().numpy()
        np.testing.assert_allclose(got, want, rtol, atol, err_msg=where)
        if rtol == atol == 0:
            assert (np.signbit(got) == np.signbit(want))[want == 0].all(), where


def whole(*sizes, dtype=torch.float32):
    """Small whole numbers, whose sums are exact in any order, and which have many ties."""
    return torch.randint(-8, 9, sizes).to(dtype)


def with_gradient(function):
    def run(x):
        y = function(x := x.detach().requires_grad_())
        return y, *torch.autograd.grad(y, x, y.detach())

    return run


def opcodes():
    exact = "neg abs sign relu floor ceil trunc round sqrt reciprocal"
    close = "rsqrt exp expm1 log log2 log10 log1p sin cos tan asin acos atan sinh cosh tanh"
    close += " asinh acosh atanh sigmoid erf erfc erfinv"
    exact_pairs = "add sub mul div floor_divide remainder fmod maximum minimum copysign eq ne lt le"
    for dtype, rtol in [(torch.float32, 2e-6), (torch.float64, 1e-13)]:
        x = torch.tensor(EDGES, dtype=dtype)
        for name in exact.split():
            agree(getattr(torch, name), x)
        for name in close.split():
            agree(getattr(torch, name), x, rtol=rtol, atol=1e-37)
        for name in exact_pairs.split():
            agree(getattr(torch, name), x[:, None], x)
        for name in ("pow", "atan2", "hypot"):
            agree(getattr(torch, name), x[:, None], x, rtol=rtol, atol=1e-37)
    n = torch.tensor(WHOLE_EDGES)
    names = "add sub mul floor_divide remainder fmod pow maximum lt bitwise_xor bitwise_left_shift"
    for name in [*names.split(), "bitwise_right_shift"]:
        agree(getattr(torch, name), n[:, None], n)
    agree(lambda n: (-n, n.abs(), n.sign(), n.div(n[:, None], rounding_mode="trunc")), n)
    assert (n.cuda() // torch.zeros_like(n).cuda()).cpu().shape == n.shape  # and does not trap


def conversions():
    dtypes = [*INTEGERS, torch.uint64, *HALVES, torch.float32, torch.float64]
    near_ties = [1 + 2**-11, 1 + 3 * 2**-11, 1 + 2**-8, 65519.0, 65520.0, 3e-8, 255.9, 1e19]
    for values in (torch.tensor(EDGES + near_ties, dtype=torch.float64), torch.tensor(WHOLE_EDGES)):
        for source, result in itertools.product(dtypes, dtypes):
            agree(lambda x, result=result: x.to(result), values.to(source))
    every_half = torch.arange(-(2**15), 2**15).short()
    for dtype in HALVES:
        agree(lambda x, dtype=dtype: (x.view(dtype) * 1.1).float(), every_half)
    agree(lambda x: x.view(torch.float16).clone().view(torch.int16), every_half)


def maps():
    x, y = torch.randn(2, 70, 131)
    # A fused multiply-add would round these once, and a fused half would not be rounded at all.
    for a, b in [(x, y), (x[0], y[0]), (x.half(), y.half())]:
        agree(torch.compile(lambda a, b: a * b + a), a, b)
    for start, stop in [(0, 8192), (0, 8191), (1, 8193)]:
        agree(lambda a, part=slice(start, stop): a.flatten()[part] + 1, x)
    agree(lambda a, b: (a[:, :128] - b[:, :128], a - b[0], a - b[:, :1]), x, y)
    agree(lambda a: (a.t().contiguous(), a.flip(1), a.triu(3)), x)
    agree(lambda a: a.permute(0, 2, 3, 1).contiguous(), torch.randn(3, 37, 9, 7))
    agree(lambda a: a.permute(*reversed(range(13))).contiguous(), torch.randn([2] * 13))
    agree(lambda a: a.clone()[:, ::2].mul_(3), x)
    agree(torch.compile(lambda *terms: sum(terms)), *torch.randn(40, 50))

    def dropped(a):
        torch.manual_seed(1)
        return F.dropout(a, 0.25)

    agree(dropped, x)


def reductions():
    for sizes in [(5, 7), (1, 300_001), (70_001, 3), (3, 70_001), (301, 260), (20_000, 9)]:
        agree(lambda x: (x.sum(), x.sum(0), x.sum(1), x[:, 1:].sum(0)), whole(*sizes), atol=1e-9)
    images = whole(6, 10, 15, 15)
    for x in (images, images.contiguous(memory_format=torch.channels_last)):
        agree(lambda x: (x.sum((0, 2, 3)), x.sum((1, 3))), x, atol=1e-9)
    agree(lambda x: x.mean(), torch.full((100_000,), 60_000.0, dtype=torch.float16))
    agree(lambda x: x.expand(3_000_000).sum(), torch.tensor([0.1]), rtol=2e-6)
    agree(lambda x: x.sum(0), whole(900, 24, dtype=torch.int64) << 40)
    with_nan = torch.randn(9, 9000)
    with_nan[3, 8000] = math.nan
    agree(lambda x: x.aminmax(dim=1), with_nan)
    agree(lambda x: (x.prod(1), x.amax(0), x[:0].sum(0)), whole(6, 5), atol=1e-9)


def rows():
    for sizes in [(7, 5), (3, 1025), (1, 70_001), (9000, 3)]:
        x = whole(*sizes)
        agree(lambda x: (x.cumsum(0), x.cumsum(1)), x, atol=1e-9)
        x.view(-1)[1::97] = math.nan
        x.view(-1)[2::89] = -0.0
        for dim in (0, 1):
            agree(lambda x, dim=dim: (*x.max(dim), *x.min(dim), x.argmax()), x)
            agree(lambda x, dim=dim: x.sort(dim=dim, stable=True), x)
            agree(lambda x, dim=dim: x.sort(dim=dim, stable=True, descending=True), x)
    agree(lambda x: (*x.topk(5), *x.topk(1500, largest=False)), torch.randn(2, 5000))
    agree(lambda x: x.cumprod(0), 1 + torch.randn(70_000) / 1000, rtol=1e-6)
    agree(lambda x: (*x.sort(stable=True), *x.min(0), x.cumsum(0)), torch.tensor(WHOLE_EDGES))
    agree(lambda x: x.sort(stable=True, descending=True), whole(3000, dtype=torch.int8))


def indexing():
    table, picks = torch.randn(50, 64), torch.randint(50, (3000,))
    agree(lambda x, i: (x[i], x[:, 1:][i], x[i, i], x[:, i.int()], x.half()[i]), table, picks)
    # Sums of real numbers are equal only if they are taken in the same order.
    for count, dtype in [(20, torch.float32), (3000, torch.float32), (3000, torch.float16)]:
        terms = torch.randn(count, 64).to(dtype)
        agree(lambda x, i, y: x.index_add(0, i, y), table.to(dtype), picks[:count], terms)
    places, terms = torch.randint(64, (50, 200)), torch.randn(50, 200)
    agree(lambda x, i, y: (x.scatter(1, i, y), x.scatter_add(1, i, y)), table, places, terms)
    agree(lambda x, i, y: x.scatter_reduce(1, i, y, "amax"), table, places, terms)
    agree(lambda x, i, y: x.index_put((i, i.flip(0)), y, True), table, picks, torch.randn(3000))


def crowded_scatters():
    """Thousands of updates of one element, whose runs start and end inside a stretch or with it."""
    counts = torch.tensor([1024, 5, 4000, 1, 1023, 2048, 3187])
    picks = torch.arange(7).repeat_interleave(counts)[torch.randperm(int(counts.sum()))]
    table, terms = whole(8, 3), whole(len(picks), 3)
    for dtype in (torch.float32, torch.int8):
        pair = table.to(dtype), terms.to(dtype)
        agree(lambda i, x, y: x.index_add(0, i, y), picks, *pair, atol=1e-9)
    # Sums of halves stop growing, at the same point only if they are taken in the same order.
    agree(lambda x, i, y: x.index_add(0, i, y), table.half(), picks, terms.abs().half())
    places, terms = torch.stack([picks, picks.flip(0), picks * 0]), torch.randn(3, len(picks))
    agree(lambda x, i, y: x.scatter(1, i, y), table.t(), places, terms)
    agree(lambda x, i, y: x.scatter_reduce(1, i, y, "amin"), table.t(), places, terms)
    agree(torch.bincount, picks)
    # One thread that adds these in turn arrives at 29920.
    tenths, first = torch.full((300_000,), 0.1).cuda(), torch.zeros(300_000).long().cuda()
    assert abs(torch.zeros(1).cuda().index_add(0, first, tenths).item() / 30_000 - 1) < 1e-4


def products():
    for m, n, k in [(1, 1, 700), (65, 130, 17), (170, 160, 165)]:
        a, b, bias = whole(2, 3, m, k), whole(2, 3, k, n), whole(n)
        agree(lambda a, b: (a @ b, a[0, 0] @ b[1], b.mT @ a.mT), a, b, atol=1e-9)
        agree(lambda a, b: a.transpose(0, 1) @ b.transpose(0, 1), a, b, atol=1e-9)
        agree(lambda a, b, c: torch.addmm(c, a[0, 0], b[0, 0]), a, b, bias, atol=1e-9)
        agree(lambda a, b, c: torch.mm(a, b, out=c.t()), a[0, 0], b[0, 0], whole(n, m), atol=1e-9)
    for dtype in (torch.bfloat16, torch.int64):
        agree(torch.mm, whole(70, 300, dtype=dtype), whole(300, 9, dtype=dtype), atol=1e-9)


def large_products():
    """A library has other kernels for these, and a faster path where the sizes fill its tiles."""
    a, b = whole(2, 2, 1024, 1024)
    agree(lambda a, b: (a @ b, a[1] @ b.mT), a, b, atol=1e-9)
    agree(lambda a, b: torch.baddbmm(b, a, b), a, b, atol=1e-9)
    agree(lambda a, b, c: torch.bmm(a, b, out=c), a, b, torch.full_like(a, math.nan), atol=1e-9)


def far_products():
    """The operands are small, but lie in one buffer behind 4 GiB of another tensor."""
    torch.cuda.empty_cache()
    front = torch.empty(2**30 + 20_000, device="cuda")
    front[0] = 0
    agree(lambda a, b: (a @ b, a[1] @ b[1]), *whole(2, 2, 128, 128), atol=1e-9)
    assert torch.cuda.memory_reserved() == front.nbytes + -front.nbytes % 2**21


def pools():
    x = whole(2, 5, 29, 31)
    agree(lambda x: F.max_pool2d(x, 3, 2, 1, return_indices=True), x)
    for image in (x.contiguous(memory_format=torch.channels_last), x[:1, :2]):
        agree(
            with_gradient(lambda x: F.max_pool2d(x, 3, 2, 1, 2, ceil_mode=True)), image, atol=1e-9
        )
        agree(with_gradient(lambda x: F.adaptive_avg_pool2d(x, (4, 40))), image, atol=1e-5)
    agree(with_gradient(lambda x: F.avg_pool3d(x, 3, 2, 1, True)), whole(1, 2, 6, 7, 8), atol=1e-5)


def wide_offsets():
    """Few elements, far apart in memory that is never touched between them."""
    memory = torch.empty(2**31 + 2**20, dtype=torch.uint8, device="cuda")
    far, near = memory.as_strided((3, 5000), (2**30, 1)), whole(3, 5000, dtype=torch.uint8)
    far.copy_(near)
    picks = torch.tensor([2, 0, 2])
    for function in (lambda x: x.sum(0), lambda x: x[picks], lambda x: x[:, :9].argmax(0)):
        assert torch.equal(function(far).cpu(), function(near))


def miniatures():
    """Every kind of kernel, with idle threads and lanes. In work-groups of 16 threads these are
    large enough to be cut into pieces, merged and tiled."""
    x = whole(21, 19)
    agree(lambda x: (x + x[0], x.flatten()[1:] + 1, x.t().contiguous(), x.flip(1)), x)
    agree(lambda x: (x.half() * 2, x.triu(), x[:, :16].bool()), x)
    for rows in (x, whole(1, 601), whole(601, 3)):
        for dim in (0, 1):
            agree(lambda x, dim=dim: (x.sum(dim), x.cumsum(dim), *x.max(dim)), rows, atol=1e-9)
    agree(lambda x: (*x.aminmax(dim=0), *x.sort(stable=True)), x)
    agree(lambda x: (*x.sort(), *x.topk(70)), torch.randn(2, 150))

    picks = torch.randint(19, (45,))
    agree(lambda x, i: (x[i], x[i, i], x[:, :16].clone()[i]), x, picks)
    for count in (7, 45):
        agree(lambda x, i, y: x.index_add(0, i, y), x, picks[:count], torch.randn(count, 19))
    agree(lambda i: i.bincount(), (torch.arange(2100) % 50 == 0).long())

    agree(lambda x, b: (torch.addmm(b, x, x.t()), x @ x[0]), x, whole(21), atol=1e-9)
    for pool in (lambda x: F.max_pool2d(x, 3, 2, 1), lambda x: F.adaptive_avg_pool2d(x, (2, 9))):
        agree(with_gradient(pool), whole(1, 2, 6, 7), atol=1e-5)


assert torch.empty(0).cuda().device.type != "cpu"
torch.manual_seed(0)
for part in sys.argv[1:]:
    globals()[part]()
