"""What Trivet writes as MindIR gives the program's results, in Trivet and in real MindSpore."""

import functools
import io
from pathlib import Path

import numpy as np
import pytest
from mindspore_answers import REAL_PYTHON, run_real

import trivet as t
from trivet import _C, _model, nn
from trivet.nn import functional as F


class Each(nn.Module):
    """Gives every part the same input."""

    def __init__(self, *parts):
        super().__init__()
        self.parts = parts
        self.layers = nn.ModuleList(part for part in parts if isinstance(part, nn.Module))

    def forward(self, x):
        return [part(x) for part in self.parts]


def expressions(text):
    """One on each line, or with semicolons between."""
    sources = [source.strip() for line in text.splitlines() for source in line.split(";")]
    parts = [
        eval(source if "nn." in source else f"lambda x: {source}") for source in sources if source
    ]
    return Each(*parts)


def assigned(x, index, value):
    x = x.clone()
    x[index] = value
    return x


# The example's sizes, other sizes that the file must take too, and the program.
PROGRAMS = {
    "arithmetic": (
        (2, 3),
        (4, 5),
        """
        x + 1; 2 - x; x * x; x / 3; x // 0.3; x % 0.3; x ** 2; 2 ** x; -x; x.abs().sqrt()
        t.add(x, x[0], alpha=2); x.div(0.3, rounding_mode="trunc"); x.clamp(-0.5, 0.5); x.round()
        x.floor(); x.sign(); x.exp().log1p(); x.sin().acos(); x.erf(); t.atan2(x, x[0] + 1)
        t.max(x, x[0]); x.long() + x; (x * 9).int() // 2; (x * 9).long() % 4; x.double() / 3
        x > 0; x == x[0]; (x > 0) & (x < 1); ~(x > 0); (x > 0) + (x < -1); (x > 0) == (x > 1)
        (x * 9).int() & 3; x.isnan(); x.half() / 1e5 * 1e5; t.where(x > 0, x, 7); x.long().floor()
        """,
    ),
    "activations": (
        (2, 4),
        (3, 4),
        """
        x.relu(); x.sigmoid(); x.tanh(); F.gelu(x); F.gelu(x, approximate="tanh"); F.silu(x)
        F.relu6(x * 9); F.leaky_relu(x); F.elu(x); F.selu(x); F.mish(x); F.softplus(x); F.glu(x)
        F.hardswish(x); F.hardsigmoid(x); x.softmax(0); x.log_softmax(-1); nn.PReLU(4)
        """,
    ),
    "reductions": (
        (2, 3, 4),
        (3, 4, 5),
        """
        x.sum(); x.sum((0, -1), True); x.mean(1); x.prod(2); x.amax(1); x.min(); x.max(1); x.var(1)
        (x > 0).sum(1); (x > 0).any(1); (x > 0).all(); x.argmax(); x.argmin(1, True); x.cumsum(1)
        x.cumprod(0); x.sort(1); x.topk(2); x.topk(2, 1, largest=False); x.norm(); x.logsumexp(1)
        """,
    ),
    "shapes": (
        (2, 3, 4),
        (3, 5, 4),
        """
        x.view(x.size(0), -1); x.reshape(x.size(1) * 2, -1); x.permute(2, 0, 1); x.mT; x[None]
        x.flatten(1); x[..., :1].squeeze(-1); t.cat([x, x.long()], 1); t.stack([x, x], -1)
        x.chunk(2, -1); x.unbind(2); x[:1].expand(x.size(1), -1, -1); x.repeat(1, 2, 1); x.tril()
        x.flip(0, 2); x.roll(1, 1); F.pad(x, (1, 2, 0, 1), value=3); F.pad(x, (1, 2), "reflect")
        F.pad(x, (2, 0), "replicate"); F.pad(x, (1, 1), "circular"); x / x.size(0)
        x[:, :1].expand(2, -1, 3, -1); F.pad(x, (-1, 2), "reflect")
        x.new_ones(x.shape); x; t.tensor(x.shape)
        t.arange(x.size(1)); t.arange(0, x.size(0), 0.5); x * x.size(1) ** -0.5
        """,
    ),
    "indexing": (
        (3, 4),
        (5, 6),
        """
        x[1]; x[-1, 1:]; x[:, ::2]; x[: x.size(0) // 2]; x[x.size(0) - 1]; x[[2, 0]]; x[x > 0]
        x[[0, -1], [1, 2]]; x.gather(1, x.argsort(1)); x.index_select(1, t.tensor([1, 1]))
        F.embedding((x > 0).long(), x); F.one_hot(x.argmax(1) % 3, 3); (x > 0).nonzero()
        assigned(x, (slice(1, None), 2), 5); assigned(x, [0, -1], x[1]); assigned(x, x > 0, 0)
        x.scatter_add(0, (x > 0).long(), x); x.masked_fill(x > 0, float("-inf")); x.diagonal()
        """,
    ),
    "products": (
        (2, 3, 4),
        (3, 5, 4),
        """
        nn.Linear(4, 2); nn.Linear(4, 2, bias=False); x @ x.mT; x[0] @ x[1].T; x @ x[0, 0]
        t.einsum("bij,bkj->bik", x, x); F.scaled_dot_product_attention(x, x, x, is_causal=True)
        F.scaled_dot_product_attention(x, x, x, t.ones(x.size(1), x.size(1)).tril(-1) > 0)
        nn.TransformerEncoderLayer(4, 2, 8, batch_first=True)
        """,
    ),
    "signals": (
        (2, 4, 7),
        (3, 4, 10),
        """
        nn.Conv1d(4, 2, 3, 2, 1); nn.ConvTranspose1d(4, 2, 3, 2, 1, 1); nn.BatchNorm1d(4)
        nn.MaxPool1d(3, 2, 1); nn.AvgPool1d(2); nn.AdaptiveAvgPool1d(3); nn.AdaptiveMaxPool1d(2)
        nn.Upsample(scale_factor=2); nn.Upsample(9, mode="linear")
        """,
    ),
    "images": (
        (2, 4, 6, 7),
        (3, 4, 9, 10),
        """
        nn.Conv2d(4, 2, 3, 2, 1); nn.Conv2d(4, 4, (2, 3), padding="same", dilation=(1, 2), groups=2)
        nn.ConvTranspose2d(4, 2, 3, 2, 1, 1); nn.ConvTranspose2d(4, 4, 2, groups=2, bias=False)
        nn.BatchNorm2d(4); nn.BatchNorm2d(4, affine=False); nn.GroupNorm(2, 4); nn.InstanceNorm2d(4)
        nn.MaxPool2d(2); nn.MaxPool2d(3, 2, (1, 0)); nn.MaxPool2d(2, 2, 0, 2, True, True)
        nn.AvgPool2d(2); nn.AvgPool2d(3, 2, 1, True, False); F.max_pool2d(x[0], 2)
        nn.AdaptiveAvgPool2d(1); nn.AdaptiveAvgPool2d((2, 3)); nn.AdaptiveMaxPool2d(2)
        nn.Upsample(scale_factor=2); nn.Upsample(scale_factor=0.7)
        nn.Upsample(5, mode="nearest-exact")
        nn.Upsample(scale_factor=2, mode="bilinear"); nn.Upsample(scale_factor=1.5, mode="bilinear")
        nn.Upsample(5, mode="bilinear", align_corners=True); nn.Upsample(8, mode="bicubic")
        F.grid_sample(x, x[..., :2], align_corners=False); nn.PixelShuffle(2); nn.Dropout2d()
        """,
    ),
    "volumes": (
        (1, 2, 3, 4, 4),
        (2, 2, 4, 5, 4),
        """
        nn.Conv3d(2, 2, 2, padding=1); nn.ConvTranspose3d(2, 3, 2, 2); nn.BatchNorm3d(2)
        nn.MaxPool3d(2); nn.AvgPool3d(2, 1, 1); nn.Upsample(scale_factor=2, mode="trilinear")
        nn.LayerNorm(4); nn.RMSNorm(4)
        """,
    ),
    "lstm": (
        (4, 2, 3),
        (6, 3, 3),
        "nn.LSTM(3, 2, 2, bidirectional=True); nn.LSTM(3, 2, 1, False, True)",
    ),
    "scalars": (
        (),
        (),
        """
        x.sort(); x.topk(1); x.argmax(0, True); x.cumsum(0); x.flip(0); x.softmax(0); x.sum(0)
        x.expand(2).index_select(0, (x > 0).long())
        """,
    ),
    "unrolled": ((3, 2, 3), (3, 4, 3), "nn.GRU(3, 2); nn.RNN(3, 2); nn.LSTM(3, 4, proj_size=2)"),
}


def flat(value):
    if isinstance(value, t.Tensor):
        return [value.detach()]
    return [tensor for item in value for tensor in flat(item)]


@functools.cache
def written(name, is_dynamic):
    """The file's bytes, an input, and what the program makes of it."""
    sizes, other_sizes, text = PROGRAMS[name]
    t.manual_seed(0)
    program = expressions(text).eval()
    for values in program.state_dict().values():
        if values.is_floating_point():
            values.uniform_(0.1, 0.6)
    varying = [dim for dim, size in enumerate(sizes) if is_dynamic and size != other_sizes[dim]]
    model = _model.trace(program, [t.randn(sizes)], dynamic_dims={0: varying})
    x = t.randn(other_sizes if is_dynamic else sizes)
    return _C.encode_mindir(model), x, flat(program(x))


@pytest.mark.parametrize("is_dynamic", [False, True])
@pytest.mark.parametrize("name", PROGRAMS)
def test_trivet_reads_it_back(name, is_dynamic):
    contents, x, expected = written(name, is_dynamic)
    t.testing.assert_close(flat(t.jit.load(io.BytesIO(contents))(x)), expected)


def save_case(path, x, outputs):
    np.savez(path, input0=x.numpy(), **{f"output{i}": y.numpy() for i, y in enumerate(outputs)})


@pytest.mark.skipif(not REAL_PYTHON, reason="needs real MindSpore: make test-mindspore")
def test_real_mindspore_runs_it(tmp_path):
    for name in PROGRAMS:
        for is_dynamic in (False, True):
            path = tmp_path / (name + "_dynamic" * is_dynamic)
            contents, x, outputs = written(name, is_dynamic)
            path.with_suffix(".mindir").write_bytes(contents)
            save_case(path, x, outputs)
    layer, x = nn.Linear(3, 2), t.randn(1, 3)
    _C.save_mindir(_model.trace(layer, [x]), tmp_path / "large_graph.mindir", most_weight_bytes=0)
    save_case(tmp_path / "large_graph", x, flat(layer(x)))
    report = run_real(Path(__file__).with_name("networks.py"), "run", tmp_path)
    assert report.count("passed") == 2 * len(PROGRAMS) + 1, report


def test_names_kinds_and_metadata_are_kept():
    net = nn.Sequential(nn.Linear(3, 2), nn.BatchNorm1d(2)).eval()
    options = {
        "input_names": ["0.weight"],
        "output_names": ["a: b"],
        "dynamic_dims": {0: {0: "n m"}},
    }
    model = _model.trace(net, [t.ones(2, 3)], **options)
    loaded = _C.load_model(_C.encode_mindir(model))
    assert loaded.inputs == [("0.weight", t.float32, ("n m", 3))]
    assert (loaded.outputs, loaded.metadata) == (model.outputs, model.metadata)
    assert [(name, kind) for name, _, kind in loaded.weights] == [
        (name, kind) for name, _, kind in model.weights
    ]
    assert loaded.op_names == ["linear", "batch_norm"]
    assert str(Path(__file__).parent).encode() not in _C.encode_mindir(model)


def test_large_weights_go_beside_the_graph(tmp_path):
    path, x = tmp_path / "net_graph.mindir", t.randn(1, 40)
    for data in ("data_0", "data_1", "data_0"):
        net = nn.Linear(40, 40)
        _C.save_mindir(_model.trace(net, [x]), path, most_weight_bytes=1000)
        assert [each.name for each in (tmp_path / "net_variables").iterdir()] == [data]
        assert path.stat().st_size < 1000
        t.testing.assert_close(t.jit.load(path)(x), net(x))


def test_op_that_cannot_be_held_is_named_with_its_line(tmp_path):
    def noisy(x):
        return F.dropout(x)

    (path := tmp_path / "net.mindir").write_text("old")
    line = noisy.__code__.co_firstlineno + 1
    with pytest.raises(NotImplementedError, match=rf"MindIR.*'dropout'.*test_written.py:{line}"):
        _C.save_mindir(_model.trace(noisy, [t.ones(2)]), path)
    assert path.read_text() == "old"
