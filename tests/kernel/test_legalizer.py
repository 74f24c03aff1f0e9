"""A device with limits gives the CPU's results, and sees no call beyond its limits."""

import inspect
import math

import numpy as np
import pytest
from limited_device import DEVICE, FEWEST_FLOAT_OPCODES, FEWEST_INTEGER_OPCODES, limits, seen

import trivet
import trivet.nn.functional as F
from trivet.devices import rewrites

pytestmark = pytest.mark.filterwarnings("error")
FEWEST_OPCODES = {"float32": FEWEST_FLOAT_OPCODES, "int64": FEWEST_INTEGER_OPCODES}
REFUSALS = {
    "published": {},
    "found when run": {"hidden": True},
    "unexplained": {"hidden": True, "vague": True},
}
each_mode = pytest.mark.parametrize("mode", [lambda f: f, trivet.compile], ids=["eager", "graph"])
each_refusal = pytest.mark.parametrize("refusals", REFUSALS.values(), ids=REFUSALS)


def draw(*sizes, dtype=trivet.float32):
    values = np.random.default_rng(math.prod(sizes)).uniform(-4, 4, sizes)
    return trivet.tensor(values).to(dtype)


def results(function, inputs, device):
    inputs = [x.to(device, copy=True).requires_grad_(x.is_floating_point()) for x in inputs]
    trivet.manual_seed(0)
    output = function(*inputs)
    assert output.device.type == device
    if output.requires_grad:
        output.backward(draw(*output.shape, dtype=output.dtype).to(device))
    return [output.detach().cpu(), *(x.grad.cpu() for x in inputs if x.grad is not None)]


def check(function, *inputs, remedy=None, **tolerance):
    """Compares the result and the gradients with the CPU's. A host fallback's warning fails it."""
    got = results(function, inputs, DEVICE)
    trivet.testing.assert_close(got, results(function, inputs, "cpu"), equal_nan=True, **tolerance)
    if remedy is not None:
        assert remedy in remedies()


def remedies():
    return {rewrite.remedy for rewrite in rewrites()}


def stack_of_pieces(x):
    return trivet.stack(x.split(2)).transpose(0, 1)


@each_mode
@pytest.mark.parametrize("count", [61, 62, 63, 64, 65, 128, 3969, 3970])
def test_many_pieces_are_joined_in_chunks(count, mode):
    with limits(concat={"inputs": 63}):
        check(mode(stack_of_pieces), draw(2 * count, 3))
        assert seen("inputs") == min(count, 63)
        assert seen("refusals") == 0
        assert remedies() == ({"chunk"} if count > 63 else set())


@each_mode
@each_refusal
def test_a_refusal_leads_to_a_rewrite(refusals, mode):
    with limits(concat={"inputs": 63}, refusals=refusals):
        check(mode(lambda x: stack_of_pieces(x + 1).sin()), draw(256, 3), remedy="chunk")
        assert (seen("refusals") > 0) == bool(refusals)
        assert seen("concat") > 0


def test_rewrites_are_counted_by_line():
    with limits(concat={"inputs": 63}):
        x = trivet.ones(128, 2, device=DEVICE, requires_grad=True)
        line = inspect.currentframe().f_lineno
        for _ in range(3):
            total = trivet.cat(x.split(1)).sum()
        total.backward()
        forward, backward = rewrites()
    assert (forward.filename, forward.line, forward.op, forward.count) == (
        __file__,
        line + 2,
        "cat",
        3,
    )
    assert (backward.line, backward.call, backward.count) == (line + 2, "concat", 1)
    assert forward.limit == "operand count"
    assert "at most 63, got 128" in str(forward)


@each_mode
@pytest.mark.parametrize("rank", [8, 9, 11])
@pytest.mark.parametrize(
    "function",
    [
        lambda x: x.permute(*reversed(range(x.dim()))).contiguous(),
        lambda x: x * x.transpose(0, -1).mean(tuple(range(0, x.dim(), 2)), keepdim=True),
        lambda x: x.permute(*reversed(range(x.dim()))).mul(x).sum(),
        lambda x: x.transpose(1, 5).softmax(3).cumsum(2).sort(4).values.max(0).values,
        lambda x: trivet.cat([x, x.transpose(0, 4)], 2) @ x.transpose(1, 2)[:, :, :1],
        lambda x: x.index_select(3, trivet.tensor([1, 1, 0], device=x.device)),
    ],
)
def test_rank(function, rank, mode):
    with limits(every={"rank": 8}):
        check(mode(function), draw(*[2] * rank), rtol=1e-4, atol=1e-3)
        assert seen("rank") <= 8
        assert seen("refusals") == 0


def test_dims_are_merged_before_any_is_looped_over():
    with limits(every={"rank": 8}):
        x = trivet.ones([2] * 12, device=DEVICE)
        (x + x).cpu()
        assert (seen("calls"), remedies()) == (2, {"merge dims"})


@each_mode
@pytest.mark.parametrize("refusals", list(REFUSALS.values())[:2], ids=list(REFUSALS)[:2])
@pytest.mark.parametrize(
    ("function", "sizes"),
    [
        (lambda x: x.t() * x[:, 0] + trivet.arange(7, device=x.device), (7, 45)),
        (lambda x: x.mean() + x.var(0).amax() + x.sum(1), (3, 70)),
        (lambda x: x.cumsum(1) + x.argmax(1, keepdim=True), (2, 70)),
        (lambda x: x @ x.t() @ x, (5, 40)),
        (lambda x: x.log_softmax(1) + F.layer_norm(x, [40]), (3, 40)),
        (lambda x: x.sort(1).values[:1, :2] + 1, (2, 16)),
        (lambda x: F.conv1d(x, x[:2, :, :2]), (6, 2, 8)),
        (lambda x: x[trivet.arange(100, device=x.device) % 9], (9, 2)),
    ],
)
def test_extent(function, sizes, refusals, mode):
    with limits(compute={"extent": 32}, refusals=refusals):
        check(mode(function), draw(*sizes), rtol=1e-4, atol=1e-2)


@each_mode
@each_refusal
@pytest.mark.parametrize("strides", ["forward", "contiguous"])
def test_strides(strides, refusals, mode):
    def function(x):
        y = x.flip(0, 2).transpose(0, 1) @ x[0, :, ::2].t().expand(3, -1, -1).repeat(1, 2, 1)
        y[:, 1].mul_(2)
        return y.softmax(0)[trivet.tensor([2, 0], device=x.device), :, 1:]

    with limits(every={"strides": strides}, refusals=refusals):
        check(mode(function), draw(2, 3, 4), rtol=1e-4, atol=1e-3)


def test_a_negative_stride_along_one_element():
    with limits(every={"strides": "forward"}):
        check(lambda x: x.cumsum(0).flip(0), draw(1))


@each_refusal
@pytest.mark.parametrize("dtype", [trivet.float16, trivet.bfloat16, trivet.int8, trivet.uint8])
def test_narrow_dtypes_are_widened(dtype, refusals):
    def function(x):
        return (
            (x @ x.t() + 3)
            .sort(1)
            .values.cumsum(0, dtype=dtype)
            .index_add(0, x[0, :3].long() % 3, x[:, :3])
        )

    with limits(compute={"dtypes": "float32,int64"}, refusals=refusals):
        tolerance = {"rtol": 0.05, "atol": 0.5} if dtype.is_floating_point else {}
        check(function, draw(3, 5).abs().to(dtype), remedy="widen", **tolerance)


def test_bfloat16_on_a_device_that_cannot_even_copy_it():
    edges = [0.0, -0.0, 1.00390625, 1.01171875, -3.4e38, 1e-40, math.inf, -math.inf, math.nan]
    x = trivet.cat([trivet.tensor(edges), draw(50)])
    with limits(every={"dtypes": "bool,int16,int32,int64,float32"}):
        check(lambda x: (x.bfloat16().flip(0) * 3).float(), x, rtol=0, atol=0)
        check(lambda x: trivet.full_like(x, 0.3, dtype=trivet.bfloat16), x, remedy="reinterpret")


def test_float64_is_moved_on_the_device_and_computed_on_the_host():
    x = draw(4, 3, dtype=trivet.float64)
    with limits(every={"dtypes": "float32,int64"}, opcodes={"float64": "none"}):
        moved = trivet.cat([x.to(DEVICE).t(), x.to(DEVICE).t()])[[2, 0]]
        assert trivet.equal(moved.cpu(), x.t()[[2, 0]])
        assert trivet.equal(x.to(DEVICE, trivet.float32).cpu(), x.float())
        check(lambda x: x + trivet.linspace(0, 2, 3, device=x.device), x.float())
        with pytest.warns(UserWarning, match="runs on the host"):
            check(lambda x: (x.exp() @ x.t()).sum(0), x, remedy="host", rtol=0, atol=0)


UNARY = """
    neg abs sign relu floor ceil trunc round rsqrt reciprocal expm1 log2 log10 log1p cos tan
    asin acos atan sinh cosh tanh asinh acosh atanh sigmoid erf erfc erfinv
""".split()  # noqa: SIM905
BINARY = """
    sub maximum minimum atan2 hypot copysign floor_divide remainder ne le
""".split()  # noqa: SIM905
SPECIAL = [0.0, 1e-20, 1e-4, 0.3, 0.5, 0.9999, 1, 1.5, 2.5, 4, 30, 89, 1e20, math.inf]
EDGES = trivet.tensor([*SPECIAL, *(-x for x in SPECIAL), math.nan])


@pytest.mark.parametrize("name", UNARY + BINARY)
def test_float_opcodes_are_expanded(name):
    x = trivet.cat([EDGES, draw(64)])
    inputs = [x] if name in UNARY else [x[:, None], x[x.abs() != 1e-20]]
    function = getattr(trivet, name)
    with limits(opcodes=FEWEST_OPCODES):
        got = function(*(x.to(DEVICE) for x in inputs)).cpu()
        assert remedies() == {"expand opcodes"}
    # These two are made of a sine, whose error near a zero of the cosine is absolute.
    tolerance = (
        {"rtol": 1e-4, "atol": 3e-7} if name in ("cos", "tan") else {"rtol": 4e-6, "atol": 1e-37}
    )
    trivet.testing.assert_close(got, function(*inputs), equal_nan=True, **tolerance)


@pytest.mark.parametrize("have", ["FloorDiv,BitAnd", "TruncDiv,BitOr"])
def test_integer_opcodes_are_expanded(have):
    def function(a, b):
        divisor = b + (b == 0)
        quotients = [
            a // divisor,
            a.div(divisor, rounding_mode="trunc"),
            a % divisor,
            a.fmod(divisor),
        ]
        return trivet.stack([*quotients, a & b, a | b, a ^ b, a << b, a >> b, a.abs().maximum(-b)])

    values = trivet.tensor([0, 1, -1, 7, -7, 62, 63, 64, 2**40 + 5, 2**63 - 1, 1 - 2**63])
    with limits(opcodes={"int64": "Add,Mul,Pow,Equal,Less,Select," + have}):
        check(function, values[:, None], values, remedy="expand opcodes")


def test_dropout_drops_the_same_elements_without_shifts():
    with limits(opcodes=FEWEST_OPCODES):
        check(lambda x: F.dropout(x, 0.4), draw(300), remedy="expand opcodes")


def test_random_draws_are_the_cpus_and_need_no_float64():
    def function(x):
        noise = x.detach().clone().bernoulli_(0.3) + x.detach().clone().exponential_()
        return x + noise + trivet.randn_like(x) + x.detach().abs().multinomial(5, replacement=True)

    with limits(every={"dtypes": "bool,int64,float32"}, opcodes={"float64": "none"}):
        check(function, draw(2, 5))


@each_refusal
@pytest.mark.parametrize("bound", ["size", "area", "stride", "padding", "dilation"])
def test_a_window_out_of_range_is_lowered(bound, refusals):
    def function(x, w):
        return F.max_pool2d(F.conv2d(x, w, stride=2, padding=2, dilation=2), 4, 2, 2, 2)

    with limits(compute={bound: 1}, refusals=refusals):
        check(function, draw(2, 2, 9, 9), draw(3, 2, 2, 2), remedy="lower", rtol=1e-4, atol=1e-3)
        assert seen("convolution") == seen("pool") == 0


@pytest.mark.parametrize("dtype", [trivet.float32, trivet.int64])
def test_a_device_that_has_only_maps_and_indexing(dtype):
    def function(x):
        return (x @ x.t()).cumsum(1).max(0).values + x.prod(1) + x.argmin(1)

    kinds = ["reduce", "scan", "arg_reduce", "matmul"]
    with limits(**{kind: {"has_kernel": False} for kind in kinds}):
        check(function, draw(3, 5, dtype=dtype), rtol=1e-5, atol=1e-3)
        assert seen("calls") == seen("map") + seen("gather") + seen("scatter") + seen("concat")


@each_refusal
def test_empty_operands(refusals):
    def function(x, nothing):
        joined = trivet.cat([nothing, x, nothing], 1)
        added = joined.index_add(1, trivet.zeros(0, dtype=trivet.int64, device=x.device), nothing)
        return added + nothing.sum(1, True) + nothing.prod() + F.linear(nothing, nothing, x[0, :2])

    with limits(every={"takes_empty": False}, refusals=refusals):
        check(function, draw(2, 2), draw(2, 0), remedy="drop empty")


@each_mode
@pytest.mark.parametrize("refusals", list(REFUSALS.values())[:2], ids=list(REFUSALS)[:2])
def test_a_program_with_many_operands_is_split(refusals, mode):
    def train(weight):
        weight = weight.detach().clone().requires_grad_()
        optimizer = trivet.optim.AdamW([weight], lr=0.1, amsgrad=True)
        for _ in range(3):
            optimizer.zero_grad()
            F.batch_norm(weight, None, None, weight[0], weight[1], True).pow(3).sum().backward()
            optimizer.step()
        return weight.detach()

    with limits(every={"inputs": 3, "outputs": 1}, refusals=refusals):
        check(mode(train), draw(4, 3), remedy="split program", rtol=1e-4, atol=1e-4)
        assert (seen("inputs"), seen("outputs")) == (3, 1)


def test_fusion_stays_within_the_limits():
    def add_up(*terms):
        total = terms[0]
        for term in terms[1:]:
            total = total + term
        return total

    with limits(map={"inputs": 4}):
        terms = [trivet.full([5], float(i), device=DEVICE) for i in range(10)]
        explanation = trivet.explain(add_up)(*terms)
        assert explanation.result.tolist() == [45] * 5
        assert (explanation.recorded_calls, explanation.planned_calls) == (9, 3)
        assert (seen("inputs"), seen("refusals"), rewrites()) == (4, 0, [])


@each_mode
@each_refusal
def test_host_fallback_warns_once_and_writes_only_its_outputs(refusals, mode):
    def function(x):
        x = x + 1
        for _ in range(3):
            x[1:, ::2] = x[:-1, ::2].sort(1).values
        return x * 2

    with limits(sort={"has_kernel": False}, refusals=refusals):
        with pytest.warns(
            UserWarning, match=r"sort at .*test_legalizer.py:\d+ runs on the host"
        ) as caught:
            check(mode(function), draw(3, 6))
        assert len(caught) == 1
        assert sum(rewrite.count for rewrite in rewrites() if rewrite.is_host_fallback) == 3


@each_mode
def test_a_device_that_refuses_everything_still_gives_the_answer(mode):
    def function(x):
        return F.softmax(x.t() @ x.flip(0), 0)[[1, 0]]

    refusing = limits(every={"has_kernel": False}, refusals=REFUSALS["unexplained"])
    with refusing, pytest.warns(UserWarning, match="runs on the host"):
        check(mode(function), draw(3, 2), remedy="host", rtol=1e-4, atol=1e-4)
        assert seen("calls") == 0
