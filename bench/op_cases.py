"""The ops that bench/ops.py times. A function takes either library as `t`, and then its inputs."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Input:
    sizes: tuple[int, ...]
    dtype: str = "float32"
    bound: int = 0  # of an integer
    channels_last: bool = False

    def __str__(self):
        notes = [self.dtype] * (self.dtype not in ("float32", "int64"))
        return " ".join([*notes, str(list(self.sizes)), *["channels-last"] * self.channels_last])

    def draw(self, rng):
        if self.bound:
            return rng.integers(0, self.bound, self.sizes)
        return rng.standard_normal(self.sizes, dtype=np.float32)


@dataclass(frozen=True)
class Case:
    label: str
    function: Callable
    inputs: tuple[Input, ...]
    backward: bool  # times the gradients of the floating inputs, in the place of the op
    is_random: bool

    def __str__(self):
        return f"{self.label}{' backward' * self.backward} {self.inputs[0]}"


CASES: list[Case] = []


def case(label, function, *inputs, backward=False, is_random=False):
    CASES.append(Case(label, function, inputs, False, is_random))
    if backward:
        CASES.append(Case(label, function, inputs, True, is_random))


def floats(*sizes, **options):
    return Input(sizes, **options)


def indices(bound, *sizes):
    return Input(sizes, "int64", bound)


def mask(*sizes):
    return Input(sizes, "bool", 2)


SMALL, MATRIX, TALL, LONG = floats(256, 256), floats(1024, 1024), floats(65536, 10), floats(1 << 20)
TOKENS, IMAGES = floats(16, 128, 512), floats(16, 64, 28, 28)
PIXELS = floats(16, 64, 28, 28, channels_last=True)
LOGITS = floats(32, 32000)


def add_reductions():
    def reduction(name, x, dim, **options):
        case(f"{name}({dim})", lambda t, x: getattr(x, name)(dim), x, **options)

    for x in (SMALL, MATRIX, TALL, TOKENS, IMAGES):
        for dim in range(len(x.sizes)):
            for name in ("sum", "amax", "argmax"):
                reduction(name, x, dim)
    for dim in (0, 1):
        for name in ("mean", "max", "var", "logsumexp"):
            reduction(name, MATRIX, dim, backward=True)
        reduction("prod", MATRIX, dim)
        reduction("any", mask(1024, 1024), dim)
        reduction("sum", floats(1024, 1024, dtype="float64"), dim)
        reduction("sum", floats(1024, 1024, dtype="bfloat16"), dim)
        case(f"norm({dim})", lambda t, x, dim=dim: x.norm(dim=dim), MATRIX)
    for x in (IMAGES, PIXELS):
        reduction("mean", x, (2, 3))
        reduction("var", x, (0, 2, 3))
    for name in ("sum", "max", "argmax", "std", "norm"):
        case(f"{name}()", lambda t, x, name=name: getattr(x, name)(), LONG)
    case("sum()", lambda t, x: x.sum(), mask(1 << 20))
    case("sum()", lambda t, x: x.sum(), Input((1 << 20,), "int32", 100))


def add_copies():
    def permuted(x, *order):
        case(f"permute{order} copy", lambda t, x: x.permute(order).contiguous(), x)

    def cast(x, dtype):
        case(f"cast to {dtype}", lambda t, x: x.to(getattr(t, dtype)), x)

    for dtype in ("float32", "float64", "bfloat16"):
        permuted(floats(1024, 1024, dtype=dtype), 1, 0)
    permuted(floats(1000, 777), 1, 0)
    permuted(TOKENS, 0, 2, 1)
    permuted(TOKENS, 1, 0, 2)
    permuted(floats(16, 128, 8, 64), 0, 2, 1, 3)
    permuted(IMAGES, 0, 2, 3, 1)
    permuted(floats(8, 224, 224, 3), 0, 3, 1, 2)
    permuted(Input((8, 224, 224, 3), "uint8", 256), 0, 3, 1, 2)
    for dtype in ("float64", "float16", "bfloat16", "int64", "int32", "bool"):
        cast(MATRIX, dtype)
    for dtype in ("float64", "float16", "bfloat16"):
        cast(floats(1024, 1024, dtype=dtype), "float32")
    for dtype in ("uint8", "bool", "int64"):
        cast(Input((1024, 1024), dtype, 2), "float32")
    cast(mask(1024, 1024), "int64")
    case("clone", lambda t, x: x.clone(), MATRIX)
    case("zeros_like", lambda t, x: t.zeros_like(x), MATRIX)
    case("every other column", lambda t, x: x[:, ::2].contiguous(), MATRIX, backward=True)
    for dim in (0, 1):
        case(f"flip({dim})", lambda t, x, dim=dim: x.flip(dim), MATRIX)
        case(f"cat({dim})", lambda t, *xs, dim=dim: t.cat(xs, dim), *[floats(512, 512)] * 4)
    for dim in (0, 2):
        case(f"stack({dim})", lambda t, *xs, dim=dim: t.stack(xs, dim), *[floats(512, 512)] * 3)
    case("cat(1)", lambda t, *xs: t.cat(xs, 1), PIXELS, PIXELS)
    case("roll", lambda t, x: x.roll((3, 3), (1, 2)), floats(4, 56, 56, 96))
    case("repeat", lambda t, x: x.repeat(4, 4), SMALL)
    case("repeat_interleave", lambda t, x: x.repeat_interleave(4, 1), floats(4, 4, 256, 64))
    case("tril", lambda t, x: x.tril(), MATRIX)
    case("pixel_shuffle", lambda t, x: t.nn.functional.pixel_shuffle(x, 2), IMAGES)


def add_indexing():
    rows, elements, holes = indices(1024, 1024), indices(1024, 1024, 256), mask(1024, 1024)
    for dim in (0, 1):
        for name, index in (("index_select", rows), ("gather", elements)):
            case(
                f"{name}({dim})",
                lambda t, x, i, name=name, dim=dim: getattr(x, name)(dim, i),
                *(MATRIX, index),
                backward=True,
            )
        case(
            f"scatter_add({dim})",
            lambda t, x, i, y, dim=dim: x.scatter_add(dim, i, y),
            *(MATRIX, elements, floats(1024, 256)),
        )
    case("x[i]", lambda t, x, i: x[i], MATRIX, rows, backward=True)
    case("x[:, i]", lambda t, x, i: x[:, i], MATRIX, rows)
    case("x[i, j]", lambda t, x, i, j: x[i, j], MATRIX, elements, elements, backward=True)
    case("x[mask]", lambda t, x, m: x[m], MATRIX, holes, backward=True)
    case("masked_fill", lambda t, x, m: x.masked_fill(m, 0), MATRIX, holes, backward=True)
    case("nonzero", lambda t, m: m.nonzero(), holes)
    case("index_put", lambda t, x, i, y: x.index_put((i,), y), MATRIX, rows, floats(1024))
    case(
        "index_add",
        lambda t, x, i, y: x.index_add(0, i, y),
        *(floats(4096, 64), indices(4096, 16384), floats(16384, 64)),
    )
    for table in (floats(8192, 512), floats(100000, 16)):
        ids = indices(table.sizes[0], 32, 128)
        case(
            "embedding", lambda t, w, i: t.nn.functional.embedding(i, w), table, ids, backward=True
        )
    case("embedding_bag", lambda t, w, i: t.nn.functional.embedding_bag(i, w), table, ids)
    case("one_hot", lambda t, i: t.nn.functional.one_hot(i, 100), indices(100, 4096))
    case("bincount", lambda t, i: i.bincount(), indices(1000, 1 << 18))


def add_orders():
    for x, dim in ((floats(1 << 17), 0), (floats(128, 1024), 1), (floats(1024, 128), 0)):
        case(f"sort({dim})", lambda t, x, dim=dim: x.sort(dim).values, x)
    case("sort(1)", lambda t, x: x.sort(1).values, floats(8192, 16))
    for x, k in (
        (LOGITS, 50),
        (floats(256, 1000), 5),
        (floats(4096, 8), 2),
        (floats(1 << 18), 1000),
    ):
        case(f"topk({k})", lambda t, x, k=k: x.topk(k).values, x)
    case("median(1)", lambda t, x: x.median(1).values, floats(128, 1024))
    case("unique", lambda t, x: x.unique(), indices(1000, 1 << 17))
    case("searchsorted", lambda t, x: t.searchsorted(t.linspace(-3, 3, 1000), x), SMALL)
    for x, dim in ((MATRIX, 0), (MATRIX, 1), (LONG, 0), (indices(10, 1024, 512), 1)):
        case(f"cumsum({dim})", lambda t, x, dim=dim: x.cumsum(dim), x)


def add_layers():
    def layer(name, x, *arguments, parameters=(), label=None, **keywords):
        def function(t, x, *weights):
            return getattr(t.nn.functional, name)(x, *arguments, *weights, **keywords)

        case(label or name, function, x, *parameters, backward=True)

    for x, dim in ((MATRIX, 0), (MATRIX, 1), (TALL, 1), (LOGITS, 1), (TOKENS, 1), (IMAGES, 1)):
        for name in ("softmax", "log_softmax"):
            layer(name, x, dim, label=f"{name}({dim})")
    for x in (MATRIX, TALL, LOGITS, floats(4, 21, 96, 96)):
        layer("cross_entropy", x, parameters=[indices(x.sizes[1], x.sizes[0], *x.sizes[2:])])
    for name in ("mse_loss", "binary_cross_entropy_with_logits"):
        layer(name, MATRIX, parameters=[MATRIX])
    for x in (TOKENS, floats(16384, 64)):
        layer("layer_norm", x, x.sizes[-1:], parameters=[floats(x.sizes[-1])] * 2)
    layer("rms_norm", TOKENS, (512,), parameters=[floats(512)])
    layer("normalize", MATRIX)
    per_channel = [floats(64)] * 2
    for x in (IMAGES, PIXELS):
        layer("batch_norm", x, None, None, parameters=per_channel, training=True)
        layer("group_norm", x, 8, parameters=per_channel)
        for name in ("max_pool2d", "avg_pool2d"):
            layer(name, x, 2, label=f"{name} 2/2")
            layer(name, x, 3, 2, 1, label=f"{name} 3/2")
        layer("adaptive_avg_pool2d", x, 1)
        for mode in ("nearest", "bilinear"):
            layer("interpolate", x, scale_factor=2, mode=mode, label=f"interpolate {mode} x2")
        for mode in ("constant", "reflect"):
            layer("pad", x, (1, 1, 1, 1), mode, label=f"pad {mode}")
    layer("batch_norm", floats(256, 1024), None, None, training=True)
    layer("instance_norm", IMAGES)
    layer("max_pool1d", floats(32, 64, 512), 2)
    layer("unfold", floats(4, 32, 28, 28), 3)
    for mode in ("bilinear", "bicubic"):
        photos = floats(2, 3, 480, 640)
        layer("interpolate", photos, (224, 224), mode=mode, label=f"interpolate {mode} to 224")
    case(
        "grid_sample",
        lambda t, x, grid: t.nn.functional.grid_sample(x, grid, align_corners=False),
        *(floats(4, 16, 64, 64), floats(4, 64, 64, 2)),
        backward=True,
    )
    for name in ("relu", "gelu", "silu", "sigmoid", "tanh", "softplus", "hardswish"):
        layer(name, MATRIX)


def add_convolutions():
    def convolution(x, outputs, kernel, stride=1, groups=1):
        rank = len(x.sizes) - 2

        def function(t, x, w):
            return getattr(t, f"conv{rank}d")(x, w, None, stride, kernel // 2, 1, groups)

        weight = floats(outputs, x.sizes[1] // groups, *[kernel] * rank)
        label = f"{'depthwise' if groups > 1 else 'conv'} {kernel}/{stride} to {outputs}"
        case(label, function, x, weight, backward=True)

    for last in (False, True):
        convolution(floats(4, 144, 56, 56, channels_last=last), 144, 3, groups=144)
        convolution(floats(4, 144, 56, 56, channels_last=last), 144, 3, 2, groups=144)
        convolution(floats(8, 960, 7, 7, channels_last=last), 960, 3, groups=960)
        convolution(floats(4, 192, 28, 28, channels_last=last), 192, 7, groups=192)
    convolution(floats(4, 256, 512), 256, 31, groups=256)
    convolution(floats(2, 3, 128, 128), 3, 11, groups=3)
    convolution(floats(4, 1, 256, 256), 1, 5)
    convolution(floats(64, 1, 28, 28), 32, 3)
    convolution(floats(4, 32, 64, 64), 1, 3)


def add_pointwise():
    for other in (MATRIX, floats(1024), floats(1024, 1)):
        case(f"add {other} to", lambda t, x, y: x + y, MATRIX, other)
    case("mul per channel", lambda t, x, y: x * y, IMAGES, floats(64, 1, 1), backward=True)
    case("sub per colour", lambda t, x, y: x - y, floats(8, 224, 224, 3), floats(3))
    case("add transposed", lambda t, x, y: x + y.t(), MATRIX, MATRIX)
    case("outer difference", lambda t, x: x[:, None] - x, floats(1024))
    case("greater", lambda t, x: x > 0, MATRIX)
    case("equal", lambda t, x, y: x == y, indices(9, 1024, 512), indices(9, 1024, 512))
    case("and", lambda t, x, y: x & y, mask(1024, 1024), mask(1024, 1024))
    case("where", lambda t, x, y, m: t.where(m, x, y), MATRIX, MATRIX, mask(1024, 1024))
    case("clamp", lambda t, x: x.clamp(-1, 1), MATRIX)
    case("pow 3", lambda t, x: x**3, MATRIX)
    for name in ("exp", "sin", "erf"):
        case(name, lambda t, x, name=name: getattr(x, name)(), MATRIX)
    for name in ("log", "sqrt"):
        case(f"{name} of abs", lambda t, x, name=name: getattr(x.abs(), name)(), MATRIX)
    for dtype in ("float64", "bfloat16", "float16"):
        case("mul", lambda t, x, y: x * y, *[floats(1024, 1024, dtype=dtype)] * 2)
    case("add", lambda t, x: x + 1, Input((1024, 1024), "int32", 100))


def add_draws():
    def draw(label, function):
        case(label, function, floats(512, 512), is_random=True)

    draw("rand", lambda t, x: t.rand_like(x))
    draw("randn", lambda t, x: t.randn_like(x))
    draw("randint", lambda t, x: t.randint(1000, x.shape))
    draw("randperm", lambda t, x: t.randperm(x.numel()))
    draw("bernoulli", lambda t, x: t.empty_like(x).bernoulli_(0.3))
    draw("multinomial", lambda t, x: t.multinomial(x.abs(), 1))
    draw("dropout", lambda t, x: t.nn.functional.dropout(x, 0.1))


def add_products():
    for dtype in ("float32", "float64", "bfloat16"):
        square, vector = floats(512, 512, dtype=dtype), floats(1024, dtype=dtype)
        matrix = floats(1024, 1024, dtype=dtype)
        case("matmul", lambda t, a, b: a @ b, square, square)
        case("matrix times vector", lambda t, a, x: a @ x, matrix, vector)
        case("vector times matrix", lambda t, a, x: x @ a, matrix, vector)
    case("bmm", lambda t, a, b: a @ b.mT, floats(64, 128, 64), floats(64, 128, 64))
    case("dot", lambda t, a, b: a @ b, LONG, LONG)
    case("cdist", lambda t, a, b: t.cdist(a, b), floats(512, 64), floats(512, 64))


add_reductions()
add_copies()
add_indexing()
add_orders()
add_layers()
add_convolutions()
add_pointwise()
add_draws()
add_products()
