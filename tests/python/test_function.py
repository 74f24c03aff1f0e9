"""Custom autograd Functions, and checkpointing."""

import gc
import weakref
from importlib import import_module

import pytest
from parity import compare, like_torch, refusal

import trivet


def leaf(t):
    return t.tensor([1.0, 2.0, 3.0], requires_grad=True)


def function(t, forward, backward=None, **more):
    members = {"forward": forward, "backward": backward, **more}
    members = {name: staticmethod(body) for name, body in members.items() if body}
    return type("Custom", (t.autograd.Function,), members).apply


@like_torch
def test_saved_inputs_and_outputs_allow_a_second_derivative(t):
    seen = []

    def forward(ctx, scale, x, constant):
        result = (x * scale).exp()
        ctx.save_for_backward(x, None, result)
        ctx.scale = scale
        seen.append((ctx.needs_input_grad, t.is_grad_enabled()))
        return result

    def backward(ctx, gradient):
        x, nothing, result = ctx.saved_tensors
        return nothing, gradient * result * ctx.scale + x, None, None

    x = leaf(t)
    y = function(t, forward, backward)(0.5, x, t.ones(1))
    (first,) = t.autograd.grad(y.sum(), x, create_graph=True)
    second = t.autograd.grad(first.sum(), x)
    return seen, first, second, y.grad_fn.scale, repr(y), refusal(lambda: y.grad_fn.saved_tensors)


@pytest.mark.parametrize("materialize", [True, False])
def test_results_of_several_kinds(materialize):
    def program(t):
        seen = []

        def forward(ctx, x):
            constant = x * 3
            ctx.mark_non_differentiable(constant)
            ctx.set_materialize_grads(materialize)
            return "text", x.long(), constant, x * 4, x * 2

        def backward(ctx, *gradients):
            seen.append(gradients)
            return gradients[-1]

        x = leaf(t)
        results = function(t, forward, backward)(x)
        results[-1].sum().backward()
        return results, seen, x.grad

    compare(program)


@pytest.mark.parametrize("forward", [lambda ctx, x: x, lambda ctx, x: x.view_as(x)])
def test_a_result_that_shares_the_input(forward):
    def program(t):
        reverse, x = function(t, forward, lambda ctx, gradient: -gradient), leaf(t)
        y = reverse(x)
        y.sum().backward()
        return y is x, x.is_leaf, x.grad, refusal(lambda: reverse(x * 1).mul_(2))

    compare(program)


@like_torch
def test_a_dirty_input(t):
    def forward(ctx, x):
        ctx.mark_dirty(x)
        return x.mul_(2)

    double, x = function(t, forward, lambda ctx, gradient: gradient * 7), leaf(t)
    whole, base = x * 1, x * 1
    same = double(whole) is whole
    double(base[1:])
    (whole + base).sum().backward()
    return same, base, x.grad, refusal(lambda: double(x))


@like_torch
def test_setup_context(t):
    def setup_context(ctx, inputs, output):
        ctx.scale = inputs[1]

    scaled = function(
        t,
        lambda x, scale=3: x * scale,
        lambda ctx, gradient: (gradient * ctx.scale, None),
        setup_context=setup_context,
    )
    x = leaf(t)
    return t.autograd.grad((scaled(x) + scaled(x, scale=5)).sum(), x)


@like_torch
def test_once_differentiable(t):
    backward = t.autograd.function.once_differentiable(lambda ctx, gradient: gradient * 2)
    x = leaf(t)
    y = function(t, lambda ctx, x: x * 2, backward)(x)
    (first,) = t.autograd.grad(y.square().sum(), x, create_graph=True)
    return first, refusal(first.sum().backward)


@like_torch
def test_a_backward_pass_inside_a_backward_pass(t):
    def forward(ctx, x):
        ctx.x = x.detach().requires_grad_()
        return x.sin()

    def backward(ctx, gradient):
        with t.enable_grad():
            return t.autograd.grad(ctx.x.sin(), ctx.x, gradient)

    x = leaf(t)
    return t.autograd.grad(function(t, forward, backward)(x * 2).sum(), x)


@like_torch
def test_a_wrong_backward_is_refused(t):
    def run(backward):
        function(t, lambda ctx, x, number: x * 2, backward)(leaf(t), 1).sum().backward()

    wrong = [lambda ctx, g: g, lambda ctx, g: (g, g), lambda ctx, g: (g[1:], None), None]
    wrong += [lambda ctx, g: (1.0, None)]
    saving = function(t, lambda ctx, x: ctx.save_for_backward(1) or x * 2)
    return [refusal(lambda f=f: run(f)) for f in wrong], refusal(lambda: saving(leaf(t)))


def test_a_context_is_freed_without_the_collector():
    def forward(ctx, x):
        ctx.save_for_backward(result := x * 2)
        return result

    gc.disable()
    try:
        alive = weakref.ref(function(trivet, forward)(leaf(trivet)).grad_fn)
    finally:
        gc.enable()
    assert alive() is None


@pytest.mark.parametrize("reentrant", [True, False])
def test_checkpoint_replays_random_numbers(reentrant):
    def program(t):
        checkpoint, calls = import_module(f"{t.__name__}.utils.checkpoint").checkpoint, []
        x, weight = leaf(t), leaf(t)

        def inner(x):
            return (x * weight).sin()

        def block(x, power):
            calls.append(power)
            noisy = checkpoint(inner, x, use_reentrant=reentrant) * t.rand(3)
            return noisy**power, power

        t.manual_seed(0)
        y, power = checkpoint(block, x, 2, use_reentrant=reentrant)
        between = t.rand(1)
        y.sum().backward()
        return y, power, x.grad, weight.grad, between, t.rand(1), calls

    compare(program)


def test_checkpoint_keeps_no_intermediate_and_allows_grad():
    x, intermediates = leaf(trivet), []

    def block(x, *, scale):
        middle = (x * scale).exp()
        intermediates.append(weakref.ref(middle))
        return middle.sin()

    y = trivet.utils.checkpoint.checkpoint(block, x, scale=0.5, use_reentrant=False)
    assert intermediates[0]() is None

    def second_derivative(y):
        (first,) = trivet.autograd.grad(y.sum(), x, create_graph=True)
        return trivet.autograd.grad(first.sum(), x)[0]

    assert trivet.allclose(second_derivative(y), second_derivative(block(x, scale=0.5)))


def test_checkpoint_refuses_a_function_that_changes():
    sizes = [2, 3]
    y = trivet.utils.checkpoint.checkpoint(
        lambda x: x[: sizes.pop()].exp(), leaf(trivet), use_reentrant=False
    )
    with pytest.raises(trivet.utils.checkpoint.CheckpointError):
        y.sum().backward()


@like_torch
def test_checkpoint_sequential(t):
    x, steps = leaf(t), [t.sin, t.exp, t.cos, t.tanh, t.neg]
    run = import_module(f"{t.__name__}.utils.checkpoint").checkpoint_sequential
    return t.autograd.grad(run(steps, 2, x, use_reentrant=False).sum(), x)


@like_torch
def test_checkpoint_can_run_the_function_to_its_end(t):
    module, ends = import_module(f"{t.__name__}.utils.checkpoint"), []

    def block(x):
        y = x.sin()
        ends.append(True)
        return y

    def runs(**options):
        ends.clear()
        module.checkpoint(block, leaf(t), use_reentrant=False, **options).sum().backward()
        return len(ends)

    with module.set_checkpoint_early_stop(False):
        overridden = runs()
    return runs(), runs(early_stop=False), overridden
