"""`autograd.functional`, `gradcheck` and the rarer forms of `grad`, against PyTorch's."""

import pytest
from parity import like_torch, refusal


def both(x, y):
    return (x * y).sin(), x.square().sum()


def cubic(x):
    return (x**3).prod()


@like_torch
def test_functional(t):
    x, y, functional = t.tensor([1.0, 2.0]), t.tensor([[3.0, 4.0]]), t.autograd.functional
    return (
        functional.jacobian(t.exp, x),
        functional.jacobian(both, (x, y)),
        functional.jacobian(both, (x, y), vectorize=True, strategy="forward-mode"),
        functional.hessian(cubic, x),
        functional.hessian(t.sum, x),
        functional.hessian(lambda x, y: (x * y).exp().sum(), (x, y)),
        functional.vjp(both, (x, y), (y, t.tensor(2.0))),
        functional.vjp(cubic, x),
        functional.jvp(both, (x, y), (x, y)),
        functional.hvp(cubic, x, y[0]),
        functional.vhp(lambda x, y: both(x, y)[0].sum(), (x, y), (x, y)),
    )


@like_torch
def test_functional_results_can_be_differentiated(t):
    x, functional = t.tensor([1.0, 2.0], requires_grad=True), t.autograd.functional
    results = [f(cubic, x, create_graph=True) for f in (functional.jacobian, functional.hessian)]
    results += [f(cubic, x, x, create_graph=True)[1] for f in (functional.jvp, functional.hvp)]
    return results, [t.autograd.grad(result.sum(), x) for result in results]


@like_torch
def test_functional_refusals(t):
    x, functional = t.tensor([1.0, 2.0]), t.autograd.functional
    misuses = [
        lambda: functional.jacobian(both, (x, x), strict=True),
        lambda: functional.jacobian(t.exp, [x]),
        lambda: functional.jacobian(lambda x: 1.0, x),
        lambda: functional.jacobian(t.exp, x, strategy="sideways"),
        lambda: functional.hessian(t.exp, x),
        lambda: functional.hessian(t.sum, x, strict=True),
        lambda: functional.vjp(t.exp, x),
        lambda: functional.jvp(t.exp, x, x[:1]),
    ]
    return list(map(refusal, misuses))


@like_torch
def test_grad_of_a_dict_and_of_a_batch(t):
    x, y = t.tensor([1.0, 2.0], requires_grad=True), t.tensor(3.0, requires_grad=True)
    named = t.autograd.grad(cubic(x) * y, {"x": x, "y": y})
    rows = t.autograd.grad(x.exp(), (x, y), t.eye(2), is_grads_batched=True, allow_unused=True)
    return list(named.items()), rows


@like_torch
def test_gradcheck(t):
    class Wrong(t.autograd.Function):
        forward = staticmethod(lambda ctx, x: x * 2)
        backward = staticmethod(lambda ctx, gradient: gradient * 3)

    class WrongTwice(t.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            ctx.save_for_backward(x)
            return x * x

        backward = staticmethod(lambda ctx, gradient: 2 * gradient * ctx.saved_tensors[0].detach())

    x, autograd = t.tensor([1.0, 2.0]).double().requires_grad_(), t.autograd
    layer = t.nn.Linear(2, 3).double()
    with pytest.raises(RuntimeError, match="Jacobian mismatch"):
        autograd.gradcheck(Wrong.apply, x)
    return (
        autograd.gradcheck(lambda x, n: (x**n, x.long()), (x + 0.5, 3)),
        autograd.gradcheck(lambda weight: layer(x), layer.weight),
        autograd.gradcheck(lambda z: (z * z.conj().exp(), z.abs()), x * (1 + 2j)),
        autograd.gradcheck(lambda x: x.detach() * 2, x, raise_exception=False),
        autograd.gradcheck(Wrong.apply, x, raise_exception=False),
        autograd.gradcheck(WrongTwice.apply, x),
        autograd.gradgradcheck(t.sin, (x,)),
        autograd.gradgradcheck(WrongTwice.apply, (x,), raise_exception=False),
        refusal(lambda: autograd.gradcheck(t.sin, x.detach())),
        x,
    )
