import threading

import numpy as np
import pytest
from launcher import output_of
from parity import like_torch, refusal

import trivet
import trivet.nn.functional as F
from trivet.utils.checkpoint import checkpoint


def name_of(dtype):
    return str(dtype).split(".")[-1]


def square(t, **options):
    return (t.arange(9.0).reshape(3, 3) / 7).requires_grad_(**options)


@like_torch
def test_regions_nest(t):
    x, seen = square(t).detach(), []

    def look():
        dtype = name_of(t.get_autocast_dtype("cpu"))
        seen.append((x @ x, t.is_autocast_enabled("cpu"), dtype, t.is_autocast_cache_enabled()))

    with t.autocast("cpu"):
        look()
        with t.autocast("cpu", enabled=False, cache_enabled=False):
            look()
            with t.cpu.amp.autocast(dtype=t.float16):
                look()
        with pytest.raises(KeyError), t.autocast("cpu", t.float16):
            raise KeyError
        look()
    look()
    t.autocast("cpu", t.float16)(look)()
    return seen


@like_torch
def test_setters_work_without_a_region(t):
    x = square(t)
    t.set_autocast_enabled("cpu", True)
    try:
        return x @ x, t.is_autocast_cpu_enabled(), t.is_autocast_enabled()
    finally:
        t.set_autocast_cpu_enabled(False)
        t.clear_autocast_cache()


@like_torch
def test_what_is_left_alone(t):
    x = square(t).detach()
    with t.autocast("cpu"):
        return (
            x.double() @ x.double(),
            x.long() @ x.long(),
            x.clone().addmm_(x, x),
            t.mm(x, x, out=t.empty(3, 3)),
            t.einsum("i,j->ij", x[0], x[1]),
        )


@like_torch
def test_bad_regions_are_refused(t):
    return [
        refusal(lambda: t.autocast(t.device("cpu"))),
        refusal(lambda: t.autocast("abacus")),
        refusal(lambda: t.autocast("meta")),
        refusal(lambda: t.autocast("cpu")(3)),
    ]


@pytest.mark.parametrize("arguments", [("cuda",), ("cpu", trivet.float32)])
def test_a_region_that_cannot_work_warns_and_is_off(arguments):
    x = square(trivet)
    with pytest.warns(UserWarning, match="Disabling autocast"), trivet.autocast(*arguments):
        assert not trivet.is_autocast_enabled(arguments[0])
        assert (x @ x).dtype == trivet.float32


def test_a_region_belongs_to_its_thread():
    x, seen = square(trivet), []
    with trivet.autocast("cpu"):
        thread = threading.Thread(target=lambda: seen.append((x @ x).dtype))
        thread.start()
        thread.join()
    assert seen == [trivet.float32]


def write_through_numpy(w):
    w.detach().numpy()[:] += 1


def descend(w):
    w.grad = trivet.ones_like(w)
    trivet.optim.SGD([w], lr=1).step()


@pytest.mark.parametrize(
    "wrap", [lambda function: function, trivet.compile], ids=["eager", "graph"]
)
@pytest.mark.parametrize(
    "change",
    [
        lambda w: w.detach().add_(1),
        lambda w: w.data[0].mul_(3),
        lambda w: setattr(w, "data", w.data.t()),
        lambda w: setattr(w, "data", w.data + 1),
        write_through_numpy,
        descend,
    ],
)
def test_a_cached_weight_never_goes_stale(change, wrap):
    x, w = square(trivet, requires_grad=False), square(trivet)

    @wrap
    @trivet.autocast("cpu")
    def products():
        results = []
        for _ in range(3):
            results.append((F.linear(x, w), F.linear(x, w.detach().clone())))
            change(w)
        return results

    for got, want in products():
        assert trivet.equal(got, want)


def test_a_weight_is_cast_once():
    x, w = square(trivet, requires_grad=False).bfloat16(), square(trivet)

    def saved_weights(cache_enabled):
        saved = []
        hooks = trivet.autograd.graph.saved_tensors_hooks(saved.append, lambda _: None)
        with trivet.autocast("cpu", cache_enabled=cache_enabled), hooks:
            for _ in range(3):
                F.linear(x.clone().requires_grad_(), w)
        return len({tensor.data_ptr() for tensor in saved})

    assert saved_weights(False) - saved_weights(True) == 2


@pytest.mark.parametrize("first_mode", [trivet.no_grad, trivet.inference_mode, trivet.enable_grad])
def test_the_cache_does_not_show_in_gradients(first_mode):
    def gradient(cache_enabled):
        x, w = square(trivet), square(trivet)
        with trivet.autocast("cpu", cache_enabled=cache_enabled):
            with first_mode():
                F.linear(x, w)
            for _ in range(2):
                F.linear(F.linear(x, w), w).sum().backward()
        return w.grad

    assert trivet.equal(gradient(True), gradient(False))


def test_a_gradient_has_the_precision_of_its_forward_op():
    x = square(trivet)
    y = (x @ x).sum()
    (outside,) = trivet.autograd.grad(y, x, retain_graph=True)
    with trivet.autocast("cpu"):
        (inside,) = trivet.autograd.grad(y, x)
    assert trivet.equal(inside, outside)


@like_torch
def test_custom_functions(t):
    seen = []

    def product(cast_inputs):
        class Product(t.autograd.Function):
            @staticmethod
            @t.amp.custom_fwd(device_type="cpu", cast_inputs=cast_inputs)
            def forward(ctx, a, b):
                ctx.save_for_backward(a, b)
                seen.append((name_of(a.dtype), t.is_autocast_enabled("cpu")))
                return a @ b

            @staticmethod
            @t.amp.custom_bwd(device_type="cpu")
            def backward(ctx, grad):
                a, b = ctx.saved_tensors
                seen.append((grad @ b.T, t.is_autocast_enabled("cpu")))
                return grad @ b.T, a.T @ grad

        return Product.apply

    for cast_inputs in (None, t.float32):
        x = square(t)
        with t.autocast("cpu"):
            y = product(cast_inputs)(x.bfloat16(), x)
        y.sum().backward()
        seen.append((y, x.grad.bfloat16()))
    return seen


@pytest.mark.parametrize("use_reentrant", [True, False])
def test_a_checkpoint_runs_again_in_the_same_precision(use_reentrant):
    def gradients(call):
        x, w = square(trivet), square(trivet)
        with trivet.autocast("cpu"):
            y = call(lambda x: F.linear(x, w).tanh() @ w, x)
        y.sum().backward()
        assert not trivet.is_autocast_enabled("cpu")
        return x.grad, w.grad

    again = gradients(lambda f, x: checkpoint(f, x, use_reentrant=use_reentrant))
    for got, want in zip(again, gradients(lambda f, x: f(x)), strict=True):
        np.testing.assert_array_equal(got.numpy(), want.numpy())


@like_torch
def test_layers_train(t):
    nn, results = t.nn, []
    layers = [
        lambda: nn.TransformerEncoderLayer(4, 2, 8, dropout=0),
        lambda: nn.Sequential(nn.Conv1d(3, 3, 1), nn.BatchNorm1d(3), nn.LayerNorm(4), nn.GELU()),
        lambda: nn.Sequential(nn.Linear(4, 4), nn.RNN(4, 4)),
    ]
    for make in layers:
        t.manual_seed(0)
        layer, x = make(), t.randn(5, 3, 4).requires_grad_()
        with t.autocast("cpu"):
            y = layer(x)[0]
        (y * t.arange(4)).sum().backward()
        results.append((name_of(y.dtype), y.bfloat16(), x.grad.bfloat16()))
    return results


@like_torch
def test_factorizations_run_in_float32(t):
    x = square(t) + t.eye(3)
    with t.autocast("cpu"):
        low = x @ x.T
        return t.linalg.inv(low), t.linalg.cholesky(low), t.linalg.solve(low, x), t.pinverse(x)


def test_a_named_accelerator_means_the_device_that_stands_in(tmp_path):
    program = tmp_path / "program.py"
    program.write_text(
        """
import torch
import torch.nn.functional as F

x = torch.full((2, 2), 16.0).cuda()
with torch.cuda.amp.autocast():
    y = x @ x
    print(y.dtype, y.pow(2).max().item(), y.softmax(0).dtype, y.mean().dtype)
    print(torch.is_autocast_enabled(), torch.cuda.amp.GradScaler().is_enabled())
    with torch.autocast(x.device.type, enabled=False):
        print((x @ x).dtype)
    try:
        F.binary_cross_entropy(y.sigmoid(), y.sigmoid())
    except RuntimeError as error:
        print("unsafe to autocast" in str(error))
"""
    )
    assert output_of("--device", "cpu", program).replace("trivet.", "torch.").splitlines() == [
        "torch.float16 262144.0 torch.float32 torch.float16",
        "True True",
        "torch.float32",
        "True",
    ]
