"""Tensor as a Python object: identity, lifetime, protocols and subclasses."""

import abc
import copy
import gc
import operator
import weakref

import pytest
import torch
from parity import like_torch, refusal

import trivet


@like_torch
def test_metadata(t):
    x = t.ones(2, 3, 4)[1:, :, ::2]
    sizes = x.size(), x.size(-1), x.size(dim=0), x.ndim, x.dim(), x.numel(), len(x), x.nbytes
    layout = x.stride(), x.stride(1), x.storage_offset(), x.is_contiguous(), x.element_size()
    kinds = x.is_floating_point(), t.is_complex(x), x.is_leaf, x._base.shape, x.get_device()
    return sizes, layout, kinds, str(t.result_type(x.int(), 1.5)), refusal(lambda: x.size(3))


@like_torch
def test_conversion_to_numbers(t):
    one, pair = t.tensor([2]), t.ones(2)
    numbers = int(t.tensor(-2.7)), float(one), complex(one), bool(one), "abc"[one], one.item()
    refused = [bool, int, float, operator.index, t.Tensor.item]
    refusals = [refusal(lambda f=f: f(pair)) for f in refused]
    return numbers, refusals, t.tensor(True).item(), t.tensor([[1.5], [2]]).tolist()


@like_torch
def test_containers(t):
    x = t.arange(6).view(3, 2)
    keyed = {x: 1, x.clone(): 2}
    return list(x), reversed(x), 4 in x, 9 in x, keyed[x], refusal(lambda: iter(x[0, 0]))


@like_torch
def test_deepcopy(t):
    x = t.arange(6.0).requires_grad_()
    x.grad, x.note = t.ones(6), ["kept"]
    own, view, again = copy.deepcopy([x, x.detach()[1::2], x])
    view.zero_()
    return (
        own,
        own.grad,
        own.note,
        own is again,
        view.stride(),
        x,
        refusal(lambda: copy.deepcopy(-x)),
    )


@like_torch
def test_assigning_data_keeps_the_identity(t):
    x = t.ones(2, requires_grad=True)
    x.data = t.zeros(3, dtype=t.float64)
    x.data += 1
    bad = [("data", 1), ("grad", t.ones(2)), ("grad", 1), ("requires_grad", 1), ("shape", ())]
    return x, [refusal(lambda pair=pair: setattr(x, *pair)) for pair in bad]


def test_attributes_last_while_the_library_holds_the_tensor():
    x, gradient = trivet.ones(1), trivet.ones(1)
    gradient.note, x.grad, alive = "kept", gradient, weakref.ref(gradient)
    del gradient
    gc.collect()
    assert x.grad is alive() and x.grad.note == "kept"
    del x.grad
    assert alive() is None


class Keeping(trivet.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        ctx.result = x * 2
        return ctx.result


def through_dict(x):
    x.loss = (x + 1).exp()


def through_leaf_hook(x):
    x.register_hook(lambda _: x)


def through_node_hook(x):
    y = x + 1
    y.register_hook(lambda _: y)


def through_grad(x):
    x.grad = trivet.ones(1)
    x.grad.grad = x


def through_pack_hook(x):
    box = []
    with trivet.autograd.graph.saved_tensors_hooks(lambda _: box, lambda _: None):
        box.append(x.exp())


@pytest.mark.parametrize(
    "tie",
    [
        through_dict,
        through_leaf_hook,
        through_node_hook,
        through_grad,
        through_pack_hook,
        Keeping.apply,
    ],
)
def test_a_cycle_is_collected(tie):
    x = trivet.ones(1, requires_grad=True)
    tie(x)
    alive = weakref.ref(x)
    del x
    gc.collect()
    assert alive() is None


def test_the_collector_spares_hooks_that_a_live_tape_reaches():
    def build(seen):
        x = trivet.ones(1, requires_grad=True)
        x.register_hook(lambda gradient: seen.append((x.item(), gradient.item())))
        return x * 3

    seen = []
    loss = build(seen)
    gc.collect()
    loss.backward()
    assert seen == [(1, 3)]


def test_methods_can_be_patched(monkeypatch):
    monkeypatch.setattr(trivet.Tensor, "cuda", lambda self: self + 1)
    monkeypatch.setattr(trivet.Tensor, "__neg__", lambda self: "patched")
    assert (trivet.ones(1).cuda().item(), -trivet.ones(1)) == (2, "patched")


@like_torch
def test_ops_propagate_a_subclass(t):
    class Mixin(abc.ABC):  # noqa: B024
        pass

    class Meta(abc.ABCMeta, type(t.Tensor)):
        pass

    class Image(Mixin, t.Tensor, metaclass=Meta):
        pass

    class Photo(Image):
        pass

    class Other(t.Tensor):
        pass

    plain = t.ones(2, 2, requires_grad=True)
    x = plain.as_subclass(Image)
    results = [x + 1, 1 - x, plain * x, x[0], x.T, x.data, t.cat([plain, x]), x.max(0).values]
    results += [x * Photo([1, 2]), t.add(plain, other=x), t.nn.Parameter(plain) * 2]
    x.sum().backward()
    return [type(r).__name__ for r in results], plain.grad, refusal(lambda: t.add(x, Other([1])))


@like_torch
def test_an_override_sees_the_call(t):
    class Wrapper:
        @classmethod
        def __torch_function__(cls, func, types, args=(), kwargs=None):
            return func is t.mean, types == (cls,), len(args), sorted(kwargs or {})

    def function(x):
        if t.overrides.has_torch_function((x,)):
            return t.overrides.handle_torch_function(function, (x,), x, scale=2)
        return "plain"

    return t.mean(Wrapper(), dim=0), function(Wrapper()), function(t.ones(1))


@like_torch
def test_a_subclass_that_carries_a_value(t):
    class Tagged(t.Tensor):
        def __new__(cls, data, tag):
            tensor = t.Tensor._make_subclass(cls, data)
            tensor.tag = tag
            return tensor

        @classmethod
        def __torch_function__(cls, func, types, args=(), kwargs=None):
            result = super().__torch_function__(func, types, args, kwargs)
            if isinstance(result, cls):
                result.tag = args[0].tag + 1
            return result

    x = Tagged(t.ones(2), 0)
    with t._C.DisableTorchFunctionSubclass():
        bare = x.exp()
    return (x * 2).exp().tag, type(bare).__name__, refusal(lambda: x.as_subclass(int))


@pytest.mark.parametrize("function", [torch.sin, torch.nn.functional.relu, torch.ones(2).add])
def test_real_pytorch_is_told_that_the_tensor_is_not_its_own(function):
    with pytest.raises(TypeError, match="was given a Trivet tensor"):
        function(trivet.ones(2))
