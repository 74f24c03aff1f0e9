"""`torch.func`, against PyTorch's."""

import gc
import weakref

import pytest
import torch
from parity import assert_alike, like_torch, refusal

import trivet


def points(t):
    t.manual_seed(0)
    return t.randn(3), t.randn(2, 3)


def energy(x, w):
    return (w @ x).tanh().square().sum()


@like_torch
def test_grad(t):
    (x, w), func = points(t), t.func

    def of_dict(p):
        return energy(p["x"], p["w"][0]), {"twice": p["x"] * 2}

    gradient, aux = func.grad(of_dict, has_aux=True)({"x": x, "w": [w], "unused": x})
    with t.no_grad():
        without_tape = func.grad(energy)(x, w)
    return (
        func.grad(energy, 1)(x, w),
        func.grad(energy, (-1, 0))(x, w),
        func.grad(energy)(x, w=w),
        func.grad_and_value(energy)(x, w),
        (gradient["x"], gradient["w"], gradient["unused"], aux["twice"]),
        func.grad(lambda x: w.sum())(x),
        without_tape,
    )


@like_torch
def test_transforms_nest(t):
    (x, w), func = points(t), t.func
    one = t.tensor(1.0)
    return (
        func.grad(func.grad(func.grad(t.sin)))(one),
        # The inner derivative must not take the outer x for its own y.
        func.grad(lambda x: x * func.grad(lambda y: x * y * y)(x))(one),
        func.hessian(energy)(x, w),
        func.hessian(energy, (0, 1))(x, w),
        func.jacfwd(func.jacrev(energy))(x, w),
        func.jvp(func.grad(lambda x: energy(x, w)), (x,), (w[0],)),
        func.vmap(func.jacrev(t.sin))(w),
        func.jacrev(func.vmap(t.sin))(w),
        func.grad(lambda w: func.vmap(func.grad(energy), (0, None))(w, w).sum())(w),
    )


@like_torch
def test_a_result_stays_on_the_callers_tape(t):
    (x, w), func = points(t), t.func
    w.requires_grad_()
    results = func.grad(energy)(x, w), func.jvp(lambda x: energy(x, w), (x,), (x,))[1]
    results += (func.jacrev(energy, 1)(x, w), func.vjp(t.sin, x)[1](w[0])[0])
    with t.no_grad():
        unwatched = func.grad(energy)(x, w)
    return results, [t.autograd.grad(y.square().sum(), w) for y in results], unwatched, w.grad


@like_torch
def test_products_and_jacobians(t):
    (x, w), func = points(t), t.func

    def both(x, w):
        return w @ x.sin(), x.sum()

    result, pull_back = func.vjp(both, x, w)
    _, push_forward = func.linearize(t.exp, x)
    return (
        result,
        [pull_back((w[:, 0] * k, x[0])) for k in (1, 2)],
        func.vjp(both, x, w, has_aux=True)[2],
        func.jvp(both, (x, w), (w[0], w * 2)),
        func.jvp(both, (x, w), (w[0], w * 2), has_aux=True),
        push_forward(w[0]),
        [jacobian(both, (0, 1))(x, w) for jacobian in (func.jacrev, func.jacfwd)],
        [jacobian(both, 1, has_aux=True)(x, w) for jacobian in (func.jacrev, func.jacfwd)],
    )


@like_torch
def test_vmap(t):
    (x, w), vmap = points(t), t.vmap
    named = vmap(lambda p: {"y": p["a"] * p["b"]}, ({"a": 1, "b": None},))({"a": w, "b": x[:2]})
    return (
        vmap(t.dot)(w, w),
        vmap(t.dot, (0, None))(w, x),
        vmap(lambda a, n, scale: a * n * scale, (-1, None), 1)(w, 2, scale=3),
        vmap(lambda a: (a, a.outer(a)), out_dims=(0, 2), chunk_size=1)(w),
        vmap(vmap(t.mul, (None, 0)), (0, None))(x, x),
        vmap(lambda a: (a.sum(), x), out_dims=(0, None))(w),
        vmap(lambda a: a.outer(a))(w[:0]),
        named["y"],
    )


@like_torch
def test_vmap_and_random_numbers(t):
    def noise(randomness):
        return t.vmap(lambda x: x + t.rand(2), randomness=randomness)(t.zeros(3, 2))

    t.manual_seed(0)
    return noise("same"), noise("different"), t.rand(1), refusal(lambda: noise("error"))


@like_torch
def test_per_sample_gradients(t):
    t.manual_seed(0)
    nn, func = t.nn, t.func
    model = nn.Sequential(nn.Conv1d(1, 2, 3), nn.ReLU(), nn.Flatten(), nn.Linear(6, 3))
    params = {name: p.detach() for name, p in model.named_parameters()}

    def loss(params, x, label):
        return nn.functional.cross_entropy(
            func.functional_call(model, params, x[None]), label[None]
        )

    each = func.vmap(func.grad(loss), (None, 0, 0))(
        params, t.randn(4, 1, 5), t.tensor([0, 2, 1, 0])
    )
    return list(each.items()), [p.grad for p in model.parameters()]


@like_torch
def test_an_ensemble(t):
    t.manual_seed(0)
    nn, func = t.nn, t.func
    models = [nn.Sequential(nn.Linear(3, 2), nn.BatchNorm1d(2)) for _ in range(3)]
    params, buffers = func.stack_module_state(models)
    x, template = t.randn(4, 3), models[0].to("meta")
    y = t.vmap(lambda *state: func.functional_call(template, state, (x,)))(params, buffers)
    y[:, 0].square().sum().backward()
    untracked = func.replace_all_batch_norm_modules_(models[1])
    return y, params["0.weight"].grad, list(buffers.items()), list(untracked.state_dict())


@like_torch
def test_functional_call_restores_the_module(t):
    t.manual_seed(0)
    call, x = t.func.functional_call, t.ones(2)
    model = t.nn.Sequential(t.nn.Linear(2, 2), t.nn.Linear(2, 2))
    model[1].weight = weight = model[0].weight
    new = {"0.weight": t.eye(2) * 3}
    return (
        call(model, new, x),
        call(model, new, x, tie_weights=False),
        refusal(lambda: call(model, new, x, strict=True)),
        refusal(lambda: call(model, new | {"1.weight": t.eye(2)}, x)),
        refusal(lambda: call(model, (new, new), x)),
        refusal(lambda: call(model, new, t.ones(5))),
        model[0].weight is model[1].weight is weight,
    )


@pytest.mark.parametrize(
    "source",
    [
        "grad(t.sin)(x)",
        "grad(t.sum, 1)(x)",
        "grad(t.sum, (0, 0))(x)",
        "grad(t.sum)(x.long())",
        "grad(t.sum, has_aux=True)(x)",
        "grad(lambda x: 1.0)(x)",
        "jvp(t.sin, x, x)",
        "jvp(t.sin, (x,), (w,))",
        "vjp(t.sin, x)[1]((x, x))",
        "jacrev(t.sin)(x.cfloat())",
        "vmap(t.add)(x, w)",
        "vmap(t.add)(x, 1)",
        "vmap(t.add, (0, 0, 0))(x, x)",
        "vmap(t.sin, 1)(x)",
        "vmap(t.sin, None)(x)",
        "vmap(lambda x: 1)(x)",
        "vmap(t.sin, randomness='some')(x)",
        "stack_module_state([])",
    ],
)
def test_refuses_what_pytorch_refuses(source):
    def outcome(t):
        x, w = points(t)
        return refusal(lambda: eval(source, {**vars(t.func), "t": t, "x": x, "w": w}))

    assert outcome(trivet) == outcome(torch)


def test_graph_mode_gives_the_same():
    (x, w), func = points(trivet), trivet.func
    transformed = func.vmap(func.hessian(energy), (0, None))
    trivet.testing.assert_close(trivet.compile(transformed)(w * x, w), transformed(w * x, w))


def test_a_loop_of_gradient_steps_keeps_no_history():
    x, w = points(trivet)
    first = weakref.ref(x)
    for _ in range(2):
        x = x - trivet.func.grad(energy)(x, w)
    gc.collect()
    assert_alike((first(), x.requires_grad), (None, False))
