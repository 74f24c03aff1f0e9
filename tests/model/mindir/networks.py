"""MindSpore networks to exchange as files. It runs under real MindSpore and under `trivet run`.

networks.py export FOLDER [NAME...]    writes NAME.mindir, and NAME.npz with inputs and outputs
networks.py run FOLDER [NAME...]       loads each such pair, and prints those that disagree
"""

# The long tuples are joined from rows, which the formatter leaves as they are.
# ruff: noqa: RUF005

import sys
import zlib
from pathlib import Path

import mindspore as ms
import numpy as np
from mindspore import mint, nn, ops

draws = np.random.RandomState(0)


def floats(*shape, low=-1.0):
    return ms.Tensor(draws.uniform(low, 1, shape).astype(np.float32))


def ints(*shape, high=5):
    return ms.Tensor(draws.randint(0, high, shape).astype(np.int32))


class Function(nn.Cell):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def construct(self, x, y):
        return self.function(x, y)


class Branches(nn.Cell):
    """Gives each of its cells the same input."""

    def __init__(self, *cells):
        super().__init__()
        self.branches = nn.CellList(list(cells))

    def construct(self, x):
        outputs = ()
        for branch in self.branches:
            outputs += (branch(x),)
        return outputs


class Bottleneck(nn.Cell):
    def __init__(self, channels, width, stride):
        super().__init__()
        self.path = nn.SequentialCell(
            *convolution(channels, width, 1, 1),
            nn.ReLU(),
            *convolution(width, width, 3, stride),
            nn.ReLU(),
            *convolution(width, 4 * width, 1, 1),
        )
        keeps_shape = stride == 1 and channels == 4 * width
        shortcut = [nn.Identity()] if keeps_shape else convolution(channels, 4 * width, 1, stride)
        self.shortcut = nn.SequentialCell(shortcut)

    def construct(self, x):
        return ops.relu(self.path(x) + self.shortcut(x))


def convolution(inputs, outputs, size, stride):
    return [nn.Conv2d(inputs, outputs, size, stride), nn.BatchNorm2d(outputs, eps=1e-4)]


def resnet(depths, width):
    layers = [*convolution(3, width, 7, 2), nn.ReLU(), nn.MaxPool2d(3, 2, pad_mode="same")]
    channels = width
    for stage, depth in enumerate(depths):
        for block in range(depth):
            layers.append(Bottleneck(channels, width << stage, 2 if stage and not block else 1))
            channels = 4 * width << stage
    return nn.SequentialCell(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Dense(channels, 10))


def lenet():
    return nn.SequentialCell(
        nn.Conv2d(1, 2, 3, pad_mode="valid"),
        nn.ReLU(),
        nn.MaxPool2d(2, 2),
        nn.Flatten(),
        nn.Dense(18, 8),
        nn.Dropout(p=0.5),
        nn.Dense(8, 4, activation="softmax"),
    )


def convolutions():
    return Branches(
        nn.Conv2d(4, 2, (3, 2), stride=2, has_bias=True),
        nn.Conv2d(4, 4, 3, pad_mode="pad", padding=(1, 0, 2, 1), group=2, dilation=2),
        nn.Conv2d(4, 4, 3, group=4),
        nn.Conv2dTranspose(4, 2, 3, stride=2, has_bias=True),
        nn.Conv2dTranspose(4, 2, 3, stride=2, pad_mode="pad", padding=1),
        nn.Conv2dTranspose(4, 2, 2, stride=3, pad_mode="valid"),
    )


def pools():
    return Branches(
        nn.MaxPool2d(3, 2, pad_mode="same"),
        nn.MaxPool2d(3, 2, pad_mode="pad", padding=1),
        nn.AvgPool2d(2, 2),
        nn.AvgPool2d(3, 2, pad_mode="same"),
        nn.AvgPool2d(3, 2, pad_mode="pad", padding=1),
        nn.AdaptiveAvgPool2d((2, 3)),
        nn.AdaptiveMaxPool2d(2),
    )


def signals():
    return Branches(
        nn.Conv1d(4, 2, 3, stride=2, has_bias=True),
        nn.Conv1dTranspose(4, 2, 3, stride=2),
        nn.MaxPool1d(2, 2),
        nn.AvgPool1d(2, 2),
        nn.Dense(7, 3),
        nn.LayerNorm((7,)),
    )


def volumes():
    return Branches(
        nn.Conv3d(2, 2, 2, has_bias=True),
        nn.MaxPool3d(2, 2),
        nn.AvgPool3d(2, 2),
        nn.BatchNorm3d(2),
    )


def norms():
    return Branches(nn.BatchNorm2d(4), nn.GroupNorm(2, 4), nn.LayerNorm((3, 3), 2, 2), nn.PReLU(4))


def activations():
    names = "ReLU6 Sigmoid Tanh GELU SiLU LeakyReLU ELU SeLU HSwish HSigmoid Mish Softsign"
    names += " LogSigmoid Softmax LogSoftmax Hardtanh CELU FastGelu"
    return Branches(nn.GELU(approximate=False), *(getattr(nn, name)() for name in names.split()))


def arithmetic(x, y):
    return (
        (x + y, x - 2, 3 * x, x / y, -x, x**2, y**x, x // y, x % y, 1 - x, x.abs(), y.sqrt())
        + (ops.exp(x), ops.log(y), ops.rsqrt(y), ops.square(x), ops.sin(x), ops.cos(x), ops.erf(x))
        + (ops.floor(x), ops.ceil(x), ops.round(x), ops.sign(x), ops.reciprocal(y), ops.log1p(y))
        + (ops.maximum(x, y), ops.minimum(x, y), ops.clamp(x, -0.5, 0.5), ops.atan2(x, y))
        + (ops.addn([x, x * y, x]), ops.softplus(x), ops.div(x, y, rounding_mode="trunc"))
    )


def logic(x, y):
    above = x > y
    return (
        (above, x <= 0, x == y, x != y, ops.logical_and(above, x >= 0), ops.logical_not(above))
        + (ops.logical_or(above, x < 0), ops.where(above, x, y), x.masked_fill(above, 2.0))
        + (above.astype(ms.float32), (x * 9).astype(ms.int32) + 1, ops.isfinite(x), ops.isnan(x))
        + (x.astype(ms.float16) * 2, above.any(0), above.all(), ops.stop_gradient(x))
    )


def reductions(x, y):
    return (
        (x.sum(), x.sum(1), x.mean((0, 2), True), x.max(1), x.min(), ops.amax(x, (1, 2)))
        + (x.argmax(1), x.argmin(2), ops.prod(x, 1), ops.cumsum(x, 1), ops.logsumexp(x, 1))
        + (ops.max(x, 1)[1], ops.topk(x, 2)[0], ops.topk(x, 2)[1], ops.sort(x, 1)[0], x.var(1))
        + (ops.std(x, 2), ops.norm(x, dim=1), ops.L2Normalize(1)(x))
    )


def shapes(x, y):
    return (
        (x.reshape(-1, 4), x.transpose(2, 0, 1), x.swapaxes(0, 1), x.expand_dims(1).squeeze(1))
        + (ops.cat([x, y], 1), ops.stack([x, y], 1), ops.split(x, 2, 2)[1], ops.unstack(x, 1)[2])
        + (ops.tile(x, (1, 2, 1)), ops.broadcast_to(x[:, :1], (2, 5, 4)), x.flatten())
        + (ops.flip(x, (1,)), ops.pad(x, (1, 2)), ops.pad(x, (1, 1), value=3.0), ops.triu(x))
        + (ops.pad(x, (1, 2), "reflect"), ops.zeros_like(x) + ops.ones((4,)), ops.chunk(x, 2)[0])
        + (ops.arange(4) * x, ops.slice(x, (0, 1, 1), (2, -1, 2)), ops.repeat_interleave(x, 2, 1))
    )


def indexing(x, index):
    z = x.copy()
    z[:, 1] = 5
    return (
        (x[0], x[:, 1:], x[..., ::2], x[:, None, -1], x[::-1], x[index], x[:, index[0]], z)
        + (ops.gather(x, index, 1), ops.gather_elements(x[0], 1, index), ops.one_hot(index, 6))
        + (x[index[0], index[1]], ops.gather_nd(x, index), ops.index_select(x, 2, index[0]))
    )


def products(x, y):
    return (
        ops.matmul(x, y),
        ops.matmul(x[0], y[0]),
        ops.bmm(x, y),
        x @ y[0],
        ops.MatMul(transpose_a=True, transpose_b=True)(y[0], x[0]),
        ops.dense(x, x[0], x[0, :, 0]),
    )


def resizing(x, y):
    return (
        ops.interpolate(x, (6, 5)),
        ops.interpolate(x, (6, 5), mode="bilinear"),
        ops.interpolate(x, (2, 7), mode="bilinear", align_corners=True),
        ops.pixel_shuffle(x, 2),
    )


def rarities(x, index):
    return (
        (ops.MirrorPad("REFLECT")(x, ms.Tensor([[0, 0], [0, 0], [1, 0], [2, 3]])), ops.unfold(x, 2))
        + (ops.MirrorPad("SYMMETRIC")(x, ms.Tensor([[0, 0], [0, 0], [1, 2], [0, 3]])),)
        + (
            ops.DepthToSpace(2)(x),
            ops.SpaceToDepth(2)(x),
            ops.LRN(2)(x),
            ops.DivNoNan()(x, x.round()),
        )
        + (ops.ResizeNearestNeighbor((7, 5), True)(x), ops.ResizeBilinearV2()(x, (7, 3)))
        + (ops.ReverseSequence(1)(x, index + 2), ops.UnsortedSegmentSum()(x, index, 3))
        + (
            ops.ScatterNd()(index[:, None], x, (3, 8, 4, 4)),
            ops.median(x, 1)[0],
            ops.addcmul(x, x, x),
        )
        + (ops.meshgrid(x[0, 0, 0], x[0, :, 0, 0])[1], ops.linspace(0.0, 1.0, 4) * x)
    )


def with_mint(x, y):
    return (
        (mint.add(x, y, alpha=2), mint.sub(x, y), mint.mean(x, 1), mint.sum(x, 1, True))
        + (mint.matmul(x, y.swapaxes(1, 2)), mint.cat([x, y]), mint.permute(x, (1, 0, 2)))
        + (mint.nn.functional.linear(x, y[0]), mint.nn.functional.softmax(x, 1), mint.flatten(x))
    )


def sizes(x, y):
    rows, width = x.shape[0], x.shape[-1]
    return (
        (x.reshape(rows * 3, width), x.reshape(rows, 2, -1), x / rows, x[: rows // 2 + 1])
        + (ops.ones((rows, 2)), ops.tile(y[0], (rows, 1)), ops.arange(rows), x[-1], x[rows - 1])
        + (ops.broadcast_to(y[0], (rows, 5)), x.mean(0), x.flatten(start_dim=1), ops.zeros_like(x))
    )


class Conditional(nn.Cell):
    def __init__(self):
        super().__init__()
        self.dense = nn.Dense(3, 3)

    def construct(self, x, y):
        if x.sum() > 0:
            x = self.dense(x)
        if y.sum() > 100:
            return x, y
        return x + 1, y * 2


NETWORKS = {
    "conditional": lambda: (Conditional(), floats(2, 3, low=0), floats(2)),
    "sizes": lambda: (Function(sizes), floats(2, 3, 4), floats(2, 5)),
    "lenet": lambda: (lenet(), floats(2, 1, 8, 8)),
    "resnet": lambda: (resnet((1, 1), 2), floats(2, 3, 16, 16)),
    "resnet50": lambda: (resnet((3, 4, 6, 3), 64), floats(2, 3, 64, 64)),
    "convolutions": lambda: (convolutions(), floats(1, 4, 6, 7)),
    "pools": lambda: (pools(), floats(1, 2, 6, 7)),
    "signals": lambda: (signals(), floats(2, 4, 7)),
    "volumes": lambda: (volumes(), floats(1, 2, 2, 4, 4)),
    "norms": lambda: (norms(), floats(2, 4, 3, 3)),
    "activations": lambda: (activations(), floats(2, 5) * 4),
    "embedding": lambda: (nn.SequentialCell(nn.Embedding(5, 4), nn.Dense(4, 2)), ints(2, 3)),
    "lstm": lambda: (nn.LSTM(3, 2, 2, bidirectional=True), floats(4, 2, 3)),
    "gru": lambda: (nn.GRU(3, 2, batch_first=True), floats(2, 4, 3)),
    "rnn": lambda: (nn.RNN(3, 2), floats(4, 2, 3)),
    "transformer": lambda: (
        nn.TransformerEncoderLayer(8, 2, 8, activation="gelu"),
        floats(3, 2, 8),
    ),
    "arithmetic": lambda: (Function(arithmetic), floats(2, 3), floats(3, low=0.2)),
    "logic": lambda: (Function(logic), floats(2, 3), floats(2, 3)),
    "reductions": lambda: (Function(reductions), floats(2, 3, 4), floats(1)),
    "shapes": lambda: (Function(shapes), floats(2, 3, 4), floats(2, 3, 4)),
    "indexing": lambda: (Function(indexing), floats(2, 3, 4), ints(3, 2, high=2)),
    "products": lambda: (Function(products), floats(2, 3, 4), floats(2, 4, 5)),
    "resizing": lambda: (Function(resizing), floats(1, 4, 3, 4), floats(1)),
    "rarities": lambda: (Function(rarities), floats(2, 8, 4, 4), ints(2, high=3)),
    "mint": lambda: (Function(with_mint), floats(2, 3, 4), floats(2, 3, 4)),
}
# Trivet reads these operators from files, and lacks some of them as Python classes.
ONLY_READ = ("rarities",)
# These are also exported with a first dim of any size.
DYNAMIC = ("lenet", "resnet", "embedding", "signals", "sizes")


def build(name):
    draws.seed(zlib.crc32(name.encode()))
    net, *inputs = NETWORKS[name]()
    for each in net.get_parameters():
        # So that the input, and not only the biases, still decides the output of fifty layers.
        bound = 2 / np.sqrt(np.prod(each.shape[1:])) if each.ndim > 1 else 0.1
        values = draws.uniform(-bound, bound, each.shape)
        is_scale = each.name.endswith(("variance", "gamma"))
        each.set_data(ms.Tensor((1 + values if is_scale else values).astype(np.float32)))
    return net.set_train(False), inputs


def arrays(value):
    if isinstance(value, (tuple, list)):
        return [array for item in value for array in arrays(item)]
    return [value.asnumpy()]


def nesting(value):
    return f"({''.join(map(nesting, value))})" if isinstance(value, (tuple, list)) else "x"


def export(path):
    net, inputs = build(path.name.removesuffix("_dynamic"))
    examples = inputs
    if path.name.endswith("_dynamic"):
        examples = [ms.Tensor(shape=(None, *x.shape[1:]), dtype=x.dtype) for x in inputs]
    stored = {f"input{i}": x for i, x in enumerate(arrays(inputs))}
    result = net(*inputs)
    stored |= {f"output{i}": x for i, x in enumerate(arrays(result))} | {"nesting": nesting(result)}
    ms.export(net, *examples, file_name=str(path), file_format="MINDIR")
    np.savez(path, **stored)
    if path.name == "resnet50":
        ms.save_checkpoint(net, str(path))


def compare(outputs, stored):
    expected = [stored[key] for key in stored if key.startswith("output")]
    assert len(outputs) == len(expected), f"{len(outputs)} outputs, not {len(expected)}"
    for i, (output, value) in enumerate(zip(outputs, expected, strict=True)):
        assert (output.dtype, output.shape) == (value.dtype, value.shape), f"output {i}: {output!r}"
        np.testing.assert_allclose(output, value, rtol=1e-4, atol=1e-5, err_msg=f"output {i}")


def run(path):
    stored = np.load(path.with_suffix(".npz"))
    inputs = [ms.Tensor(stored[key]) for key in stored if key.startswith("input")]
    result = nn.GraphCell(ms.load(f"{path}.mindir"))(*inputs)
    compare(arrays(result), stored)
    assert nesting(result) == stored.get("nesting", nesting(result)), nesting(result)
    if path.with_suffix(".ckpt").exists():
        net = resnet((3, 4, 6, 3), 64).set_train(False)
        assert ms.load_param_into_net(net, ms.load_checkpoint(f"{path}.ckpt"), True) == ([], [])
        compare(arrays(net(*inputs)), stored)


def main(action, folder, *names):
    ms.set_context(mode=ms.GRAPH_MODE)
    if action == "export":
        skipped = ONLY_READ if "trivet" in sys.modules else ()
        names = names or [
            *(name for name in NETWORKS if name not in skipped),
            *(f"{name}_dynamic" for name in DYNAMIC),
        ]
    for name in names or sorted(path.stem for path in Path(folder).glob("*.npz")):
        try:
            {"export": export, "run": run}[action](Path(folder, name))
            print(f"passed {name}", flush=True)
        except Exception as error:
            print(f"FAILED {name}: {type(error).__name__}: {str(error)[:1200]}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
