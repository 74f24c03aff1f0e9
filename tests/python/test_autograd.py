"""The tape's semantics, as Python sees them."""

import threading

import pytest
from parity import like_torch, refusal

import trivet


def leaf(t, *values):
    return t.tensor(values or (1.0, 2.0, 3.0), requires_grad=True)


@like_torch
def test_backward_accumulates(t):
    x, y = leaf(t), leaf(t)
    product = x * y
    product.backward(t.tensor([1.0, 0, 2]), retain_graph=True)
    t.autograd.backward([product.sum(), x.sum()], inputs=x)
    return x.grad, y.grad, refusal(product.sum().backward)


@like_torch
def test_backward_refusals(t):
    x = leaf(t)
    actions = [
        (x * 2).backward,
        t.ones(1).backward,
        lambda: (x * 2).backward(t.ones(2)),
        lambda: x.sum().backward(inputs=[]),
        lambda: x.sum().backward([1.0]),
        lambda: t.autograd.grad(x.sum(), t.ones(1)),
        lambda: t.autograd.grad(x.sum(), leaf(t)),
        lambda: t.ones(1).long().requires_grad_(),
        lambda: (x * 2).requires_grad_(False),
        lambda: t.ones(1).register_hook(print),
        t.ones(1).retain_grad,
    ]
    return list(map(refusal, actions))


@like_torch
def test_grad(t):
    x, unused = leaf(t), leaf(t)
    middle = x * x
    loss = (middle * x).sum()
    first = t.autograd.grad(loss, [x, middle, unused], allow_unused=True, create_graph=True)
    second = t.autograd.grad(first[0].sum(), [x, unused], materialize_grads=True)
    return first, second, x.grad


@like_torch
def test_gradients_follow_writes_through_views(t):
    x, scale = leaf(t, 1.0, 2.0, 3.0, 4.0), leaf(t, 5.0)
    base, buffer = x * 1, t.zeros(4)
    earlier = base[1:]
    base.view(2, 2)[0].mul_(scale)
    buffer[::2] = x[:2]
    (earlier.square().sum() + (buffer * base).sum()).backward()
    return x.grad, scale.grad


@like_torch
def test_forbidden_writes(t):
    x = leaf(t)
    with t.no_grad():
        untaped_view = (leaf(t))[:1]
    writes = [x, x[:1], (x * 1).split(1)[0], untaped_view]
    return [refusal(lambda target=target: target.mul_(x[0])) for target in writes]


@like_torch
def test_detaching_in_place(t):
    y = leaf(t) * 2
    return refusal(y[1:].detach_), y.detach_() is y, y, y.grad_fn


@like_torch
def test_versions(t):
    x = leaf(t)
    seen, unseen = x.exp(), x.exp()
    seen.detach().add_(1)
    unseen.data.add_(1)
    unseen.sum().backward()
    return seen._version, unseen._version, x.grad, refusal(seen.sum().backward)


@like_torch
def test_hooks(t):
    x, log = leaf(t), []
    middle = x * 2
    middle.retain_grad()
    middle.register_hook(lambda gradient: gradient * 10)
    once = middle.register_hook(lambda gradient: (log.append(gradient), once.remove())[1])
    x.register_hook(lambda gradient: gradient + 1)
    x.register_post_accumulate_grad_hook(lambda tensor: log.append(tensor.grad.clone()))
    for _ in range(2):
        middle.sum().backward(retain_graph=True)
    return log, x.grad, middle.grad, middle.retains_grad


def test_a_hook_passes_its_exception_on_with_the_traceback():
    class Stop(Exception):
        pass

    def stopping_hook(gradient):
        raise Stop

    x = leaf(trivet)
    with x.register_hook(stopping_hook), pytest.raises(Stop) as caught:
        x.sum().backward()
    assert caught.traceback[-1].name == "stopping_hook"
    x.sum().backward()
    assert x.grad.tolist() == [1, 1, 1] and trivet.is_grad_enabled()


@like_torch
def test_a_hook_must_return_a_gradient_that_fits(t):
    def run(result):
        x = leaf(t)
        x.register_hook(lambda _: result)
        x.sum().backward()

    return refusal(lambda: run(t.ones(2))), refusal(lambda: run(t.ones(3).double()))


@like_torch
def test_nodes(t):
    x = leaf(t)
    y = x * t.ones(3)
    (accumulator, _), (nothing, _) = y.grad_fn.next_functions
    names = type(y.grad_fn).__name__, y.grad_fn.name(), repr(y.grad_fn).split()[0]
    return names, type(accumulator).__name__, accumulator.variable is x, nothing, x.grad_fn


@like_torch
def test_a_hook_on_a_node(t):
    x, log = leaf(t), []
    y = x * x

    def hook(input_gradients, output_gradients):
        log.append((input_gradients, output_gradients))
        return input_gradients[0] * 10, input_gradients[1]

    y.grad_fn.register_hook(hook)
    y.grad_fn.register_hook(print).remove()
    y.sum().backward()
    return log, x.grad


@like_torch
def test_anomaly_detection_names_the_node(t):
    def run():
        (leaf(t, 0.0).sqrt() * 0).backward()

    with t.autograd.detect_anomaly(), pytest.raises(RuntimeError, match="SqrtBackward0"):
        run()
    run()
    return t.is_anomaly_enabled()


@like_torch
def test_grad_modes(t):
    seen = []

    def note():
        seen.append((t.is_grad_enabled(), t.is_inference_mode_enabled()))

    for mode in (t.no_grad(), t.no_grad, t.inference_mode, t.set_grad_enabled(False)):
        decorated = mode(note)
        decorated()
    note()
    with t.no_grad():
        t.enable_grad()(note)()
        with t.set_grad_enabled(True):
            note()
        note()
    with t.inference_mode(), t.inference_mode(False):
        note()
    return seen


@like_torch
def test_a_decorated_generator_keeps_its_mode_to_itself(t):
    seen = []

    @t.no_grad()
    def generate():
        try:
            seen.append((yield t.is_grad_enabled()))
            yield
        except KeyError:
            yield t.is_grad_enabled()
        finally:
            seen.append(t.is_grad_enabled())

    generator = generate()
    seen += [next(generator), t.is_grad_enabled(), generator.send(5), generator.throw(KeyError())]
    generator.close()
    return seen


@like_torch
def test_inference_tensors(t):
    x = leaf(t)
    with t.inference_mode():
        made = x * 2
    actions = [lambda: made * x, lambda: made.add_(1), made.requires_grad_]
    return made.is_inference(), made.clone() * x, list(map(refusal, actions))


@like_torch
def test_saved_tensors_hooks(t):
    x = leaf(t)
    with t.autograd.graph.saved_tensors_hooks(lambda saved: saved.tolist(), t.tensor):
        y = x.sin()
    (first,) = t.autograd.grad(y.sum(), x, create_graph=True)
    return first, t.autograd.grad(first.sum(), x)


def image_and_filter():
    image = trivet.randint(-3, 4, (2, 4, 8, 8)).float().requires_grad_()
    return image, trivet.randint(-3, 4, (4, 4, 3, 3)).float()


def test_a_saved_tensor_that_comes_back_in_another_dtype_is_converted():
    image, weight = image_and_filter()
    (expected,) = trivet.autograd.grad(trivet.conv2d(image, weight).sum(), image)
    with trivet.autograd.graph.saved_tensors_hooks(trivet.Tensor.half, lambda half: half):
        packed = trivet.conv2d(image, weight)
    reassigned = trivet.conv2d(image, weight)
    weight.data = weight.double()
    for result in (packed, reassigned):
        assert trivet.equal(trivet.autograd.grad(result.sum(), image)[0], expected)


def test_a_saved_tensor_that_comes_back_with_other_sizes_is_refused():
    image, weight = image_and_filter()
    with trivet.autograd.graph.saved_tensors_hooks(lambda saved: saved, lambda saved: saved[:1]):
        packed = trivet.conv2d(image, weight)
    reassigned = trivet.conv2d(image, weight)
    weight.data = weight[:1].clone()
    for result in (packed, reassigned):
        with pytest.raises(RuntimeError, match=r"sizes \[4, 4, 3, 3\], .* with \[1, 4, 3, 3\]"):
            result.sum().backward()


@like_torch
def test_a_custom_function_sees_its_saved_leaf_as_it_now_is(t):
    class Scale(t.autograd.Function):
        @staticmethod
        def forward(ctx, x, weight):
            ctx.save_for_backward(weight)
            return x * weight

        @staticmethod
        def backward(ctx, gradient):
            return gradient * ctx.saved_tensors[0].sum(), None

    x, weight = leaf(t), t.ones(3)
    y = Scale.apply(x, weight)
    weight.data = t.ones(5)
    return t.autograd.grad(y.sum(), x)


class Pass(trivet.autograd.Function):
    forward = staticmethod(lambda ctx, x: x + 1)
    backward = staticmethod(lambda ctx, gradient: gradient)


@pytest.mark.parametrize("step", [lambda x: x + 1, Pass.apply], ids=["op", "function"])
def test_a_long_tape_is_walked_and_freed_without_recursion(step):
    x = y = leaf(trivet, 0.0)
    for _ in range(60_000):
        y = step(y)
    y.backward()
    del y
    assert x.grad.item() == 1


def test_threads_share_a_leaf_and_keep_their_own_modes():
    x = trivet.ones(200_000, requires_grad=True)

    def work():
        for _ in range(10):
            (x * 2).sum().backward()

    threads = [threading.Thread(target=work) for _ in range(4)]
    with trivet.no_grad():
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
    assert x.grad.min() == x.grad.max() == 80
