"""A trace made for one input computes what its program does for others."""

import copy
import inspect
import math

import numpy as np
import pytest
from launcher import ROOT

import trivet
from trivet import jit, nn
from trivet._model import Program, trace
from trivet.nn import functional as F
from trivet.testing import assert_close

pytestmark = pytest.mark.filterwarnings("error::trivet.jit.TracerWarning")


def write_rows(x):
    y = x.new_zeros(x.size(0), 3, x.size(1))
    y[:, 0] = x
    y[:, 1:] += x[:, None]
    y[-1, :, ::2] = x.size(0)
    return y


def read_view_after_write(x):
    y = x + 1
    column, flipped = y[:, 0], y.t()
    flipped[1].mul_(2)
    y.view(-1)[: x.size(1)].neg_()
    y.diagonal().zero_()
    return column, flipped


def write_by_mask(x):
    x = x.clone()
    x[x > 0] = 0
    x[trivet.arange(x.shape[0]), 0] = x[:, 1]
    return x.unsqueeze_(0).relu_()


def write_pieces(x):
    y = x * 2
    first, second = y.chunk(2, dim=1)
    first += second.sum()
    trivet.add(y, 1, out=y)
    return y


def write_after_doing_nothing(x):
    y = x + 1
    y.float().contiguous().mul_(2)
    row = y[:1]
    return y, trivet.broadcast_tensors(row, y)[0], row


def write_to_constant(x):
    total = trivet.tensor([1.0, 2.0])
    total += x.sum()
    return total


PROGRAMS = [
    lambda x: x.view(x.size(0), 2, x.shape[1] // 2),
    lambda x: x.reshape(x.shape[:1] + (1,) + x.shape[1:]),  # noqa: RUF005
    lambda x: x.reshape(shape=(x.numel(),)) / x.shape.numel(),
    lambda x: x * x.shape[1] ** -0.5 + 0.5 * len(x.shape) / x.size(0),
    lambda x: x[: math.ceil(x.size(0) / 2), x.size(1) - 3 :],
    lambda x: x[x.size(0) - 1, :: x.size(1) // 2],
    lambda x: x[x[:, 0].argmax()],
    lambda x: x + trivet.arange(x.size(1)) + trivet.ones(*x.shape),
    lambda x: trivet.tensor([x.size(0), 7]) * trivet.tensor(x.size(1), dtype=trivet.float16),
    lambda x: trivet.tensor([x.sum(), x.max()]),
    lambda x: x.new(x.size(0), 2).fill_(np.int64(2) * x.size(1) % 5),
    lambda x: F.pad(x, (0, -x.size(1) % 4)).split([1, x.size(0) - 1]),
    lambda x: F.interpolate(x[None, None], (x.size(0) * 2, x.size(1) + 1)),
    lambda x: F.interpolate(x[None], scale_factor=1.5, mode="linear", recompute_scale_factor=True),
    lambda x: x[x > 0].repeat(x[x < 0].size(0)),
    lambda x: x.type(trivet.float64).cpu().data.to(x) if isinstance(x.size(0), int) else None,
    write_rows,
    read_view_after_write,
    write_by_mask,
    write_pieces,
    write_after_doing_nothing,
    write_to_constant,
]


@pytest.mark.parametrize("program", PROGRAMS)
@pytest.mark.parametrize("example_rows", [1, 3])
def test_sizes_and_writes_are_followed(program, example_rows):
    trivet.manual_seed(0)
    traced = jit.trace(program, trivet.randn(example_rows, 4))
    for sizes in [(example_rows, 4), (2, 6), (5, 10)]:
        x = trivet.randn(sizes)
        assert_close(traced(x), program(x))


@pytest.fixture(scope="module")
def benchmarks():
    source = (ROOT / "bench/models.py").read_text().replace("torch", "trivet")
    names = {}
    exec(source, names)
    return names


def test_resnet50(benchmarks):
    net = benchmarks["resnet50"]().eval()
    model = trace(net, [trivet.randn(1, 3, 32, 32)], dynamic_dims={0: {0: "batch"}})
    assert model.inputs == [("input", trivet.float32, ("batch", 3, 32, 32))]
    assert model.outputs == [("output", trivet.float32, (None, 10))]
    program = Program(model)
    for batch in (1, 2):
        x = trivet.randn(batch, 3, 32, 32)
        assert_close(program(x), net(x))


def test_decoder(benchmarks):
    net = benchmarks["Decoder"](vocab=20, length=12, width=16, heads=2, depth=2).eval()
    traced = jit.trace(net, trivet.randint(20, (2, 8)))
    for sizes in [(1, 12), (3, 5)]:
        tokens = trivet.randint(20, sizes)
        assert_close(traced(tokens), net(tokens))


@pytest.mark.parametrize(
    ("layer", "sizes"),
    [
        (lambda: nn.LSTM(4, 3, 2, bidirectional=True), (5, 2, 4)),
        (lambda: nn.GRU(4, 3, batch_first=True), (5, 2, 4)),
        (lambda: nn.TransformerEncoderLayer(4, 2, 8, batch_first=True), (5, 2, 4)),
        (lambda: nn.Conv1d(2, 2, 3, padding=1, padding_mode="circular"), (3, 2, 4)),
        (lambda: nn.Sequential(nn.InstanceNorm1d(2), nn.Upsample(scale_factor=2)), (3, 2, 4)),
        (lambda: nn.utils.parametrizations.weight_norm(nn.Linear(4, 2)), (3, 2, 4)),
        (lambda: nn.LazyLinear(3), (3, 2, 4)),
    ],
)
def test_layers_take_another_first_size(layer, sizes):
    net = layer().eval()
    traced = jit.trace(net, trivet.randn(sizes))
    x = trivet.randn(7, *sizes[1:])
    assert_close(traced(x), net(x))


def test_a_traced_module_trains_the_weights_of_its_original():
    net = nn.Sequential(nn.Linear(3, 3), nn.BatchNorm1d(3), nn.Linear(3, 3))
    net[2].weight = net[0].weight
    traced = jit.trace(net, trivet.randn(4, 3))
    twin = copy.deepcopy(net)
    x = trivet.randn(5, 3)
    for module in (traced, twin):
        module(x).square().sum().backward()
        trivet.optim.SGD(module.parameters(), lr=0.1).step()
    assert list(traced.state_dict()) == list(net.state_dict())
    assert_close(net.state_dict(), twin.state_dict())


def test_a_copy_has_weights_of_its_own():
    traced = jit.trace(nn.Linear(3, 2), trivet.randn(4, 3))
    twin = copy.deepcopy(traced).double()
    nn.init.zeros_(twin.weight)
    x = trivet.randn(1, 3)
    assert_close(twin(x.double())[0], twin.bias)
    assert_close(traced(x), F.linear(x, traced.weight, traced.bias))
    assert traced.weight.all()


def test_writes_to_an_input_reach_the_caller_but_not_the_example():
    example, x = trivet.zeros(2), trivet.zeros(3)
    traced = jit.trace(lambda x: x[1:].add_(1).sum(), example)
    assert traced(x).item() == 2
    assert (example.tolist(), x.tolist()) == ([0, 0], [0, 1, 1])


def test_one_tensor_given_twice_makes_two_inputs():
    x = trivet.ones(2)
    assert jit.trace(trivet.sub, (x, x))(x * 3, x).tolist() == [2, 2]


def test_random_numbers_are_drawn_in_each_run():
    traced = jit.trace(lambda x: F.dropout(x) + trivet.randn_like(x), trivet.ones(50))
    assert not trivet.equal(traced(trivet.ones(50)), traced(trivet.ones(50)))


def test_the_casts_of_autocast_are_traced():
    net, x = nn.Linear(4, 2), trivet.randn(3, 4)
    with trivet.autocast("cpu"):
        traced, expected = jit.trace(net, x), net(x)
    assert_close(traced(x), expected)


def test_a_trace_may_hold_compiled_and_traced_modules():
    inner = jit.trace(lambda x: x.view(x.size(0), -1) * x.size(0), trivet.randn(2, 3, 2))
    net = trivet.compile(nn.Linear(6, 2))
    traced = jit.trace(lambda x: net(inner(x)), trivet.randn(2, 3, 2))
    x = trivet.randn(5, 3, 2)
    assert_close(traced(x), net(inner(x)))


def test_arguments_and_results_nest():
    def program(x, state, scale=1):
        return {"sum": (x + state["h"][0]) * scale, "rest": [state["c"], None, x.size(0)]}

    a, b = trivet.ones(2), trivet.ones(3)
    traced = jit.trace(program, (a, {"h": (a,), "c": a}, 2))
    result = traced(b, state={"c": b * 7, "h": [b]})
    assert result["sum"].tolist() == [4, 4, 4]
    assert [result["rest"][0].tolist(), *result["rest"][1:]] == [[7, 7, 7], None, 3]
    with pytest.raises(RuntimeError, match="traced with scale=2, got 3"):
        traced(b, {"c": b, "h": [b]}, 3)
    with pytest.raises(TypeError, match="'state' must be a dict with the key 'c'"):
        traced(b, {"h": [b]})
    with pytest.raises(TypeError, match="'state' is missing"):
        traced(b)


@pytest.mark.parametrize(
    ("program", "reader"),
    [
        (lambda x: x * x.sum().item(), "item"),
        (lambda x: x if x.sum() > 0 else -x, "a condition"),
        (lambda x: x if x.size(0) > 1 else -x, "a condition"),
        (lambda x: trivet.from_numpy(x.numpy() * 2), "numpy"),
        (lambda x: x * x.tolist()[0], "tolist"),
        (lambda x: x / len(x), "len"),
        (lambda x: x / math.sqrt(x.size(0)), "math"),
        (lambda x: sum(x[i] for i in range(x.size(0))), "a loop"),
    ],
)
def test_what_leaves_the_trace_earns_a_warning_at_its_line(program, reader):
    with pytest.warns(jit.TracerWarning, match=reader) as caught:
        jit.trace(program, trivet.ones(3))
    assert (caught[0].filename, caught[0].lineno) == (__file__, program.__code__.co_firstlineno)


def test_reading_a_static_size_or_a_constant_is_no_concern():
    def program(x):
        return x / math.sqrt((x + 1).size(1)) * trivet.ones(1).item()

    model = trace(program, [trivet.ones(2, 4)], dynamic_dims={"x": [0]})
    assert Program(model)(trivet.ones(1, 4)).tolist() == [[0.5] * 4]


def test_a_dynamic_dim_that_the_program_fixes_earns_a_warning():
    with pytest.warns(jit.TracerWarning, match="'batch' is to be dynamic.*test_tracing.py"):
        trace(lambda x: x.view(2, 3), [trivet.ones(2, 3)], dynamic_dims={"x": {0: "batch"}})


def test_check_inputs_show_a_frozen_branch():
    x = trivet.ones(2)
    with pytest.warns(jit.TracerWarning) as caught:
        jit.trace(lambda x: x if x[0] > 0 else -x, x, check_inputs=[x, -x])
    assert [str(w.message)[-15:] for w in caught[1:]] == ["check_inputs[1]"]


def test_a_size_that_outlives_its_trace_is_a_number():
    kept = []
    jit.trace(lambda x: kept.append(x.size(0)) or x, trivet.ones(3))
    (size,) = kept
    assert (size + 1, f"{size:02}", [0] * size, {3: "found"}[size]) == (4, "03", [0] * 3, "found")
    assert jit.trace(lambda x: x.repeat(size), trivet.ones(3))(trivet.ones(1)).shape == (3,)


@pytest.mark.parametrize(
    ("program", "error", "message"),
    [
        (
            lambda x: trivet.linalg.solve(x, x),
            NotImplementedError,
            r"'linalg.solve' \(at .*test_tracing.py:\d+\)",
        ),
        (lambda x: object(), TypeError, "its output is a object"),
        (lambda x: 1, RuntimeError, "must return a tensor"),
        (lambda x: x @ x[:1], RuntimeError, "matmul"),
    ],
)
def test_a_failed_trace_leaves_nothing_behind(program, error, message):
    with pytest.raises(error, match=message):
        jit.trace(program, trivet.eye(2))
    assert not jit.is_tracing()
    assert type(trivet.ones(2).size(0)) is int


def test_a_run_that_fails_names_the_traced_line():
    traced, line = jit.trace(lambda x: x @ x, trivet.eye(2)), inspect.currentframe().f_lineno
    with pytest.raises(RuntimeError, match=rf"matmul.*test_tracing.py:{line}\)"):
        traced(trivet.ones(2, 3))


def test_an_op_that_a_writer_lacks_is_named_with_its_line():
    model, line = trace(lambda x: x.sinh(), [trivet.ones(2)]), inspect.currentframe().f_lineno
    with pytest.raises(NotImplementedError, match=rf"'sinh' \(at .*:{line}\), which needs '"):
        model.in_terms_of(["add"])


def test_a_model_runs_in_graph_mode():
    traced = jit.trace(lambda x: (x.view(x.size(0), -1) * 2 + 1).relu(), trivet.ones(2, 3))
    flushes = []
    trivet._C.call_observed(
        lambda: traced(trivet.ones(4, 3)), lambda *report: flushes.append(report)
    )
    assert [report[3:5] for report in flushes] == [(3, 1)]  # calls recorded, and after fusion
