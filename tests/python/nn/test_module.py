import copy
import gc
import pickle
import weakref
from collections import OrderedDict

import pytest


def names(pairs):
    return [name for name, _ in pairs]


def test_parameter(t, nn):
    values = t.ones(2)
    parameter = nn.Parameter(values)
    values += 1
    assert repr(parameter) == "Parameter containing:\ntensor([2., 2.], requires_grad=True)"
    assert type(parameter * 2) is type(parameter.data) is t.Tensor
    assert not isinstance(values, nn.Parameter)
    for clone in (copy.deepcopy(parameter), pickle.loads(pickle.dumps(parameter))):
        assert (type(clone), clone.requires_grad, clone.tolist()) == (nn.Parameter, True, [2, 2])
        assert clone.data_ptr() != parameter.data_ptr()
    with pytest.raises(RuntimeError):
        nn.Parameter(t.arange(3))


def test_assignment_registers_members_by_kind(t, nn):
    module = nn.Module()
    module.plain, module.child, module.weight = t.ones(1), nn.ReLU(), nn.Parameter(t.ones(1))
    module.saved, module.unsaved = nn.Buffer(t.ones(1)), nn.Buffer(t.ones(1), persistent=False)
    module.unsaved = t.zeros(1)
    assert names(module.named_buffers()) == ["saved", "unsaved"]
    assert list(module.state_dict()) == ["weight", "saved"]
    module.plain = module.child = nn.Parameter(t.ones(1))
    assert names(module.named_parameters(remove_duplicate=False)) == ["weight", "plain", "child"]
    assert names(module.named_parameters()) == ["weight", "plain"]
    assert not list(module.children())


@pytest.mark.parametrize(
    ("error", "action"),
    [
        (TypeError, lambda t, m: setattr(m[0], "weight", t.ones(1))),
        (TypeError, lambda t, m: setattr(m[0], "running_mean", 3)),
        (TypeError, lambda t, m: setattr(m, "0", 3)),
        (TypeError, lambda t, m: m.add_module("x", print)),
        (TypeError, lambda t, m: m.register_buffer(3, None)),
        (KeyError, lambda t, m: m.register_buffer("a.b", None)),
        (KeyError, lambda t, m: m.register_parameter("", None)),
        (KeyError, lambda t, m: m[0].register_buffer("eps", None)),
        (AttributeError, lambda t, m: m.absent),
        (AttributeError, lambda t, m: delattr(m, "absent")),
        (AttributeError, lambda t, m: m.get_submodule("0.weight")),
        (AttributeError, lambda t, m: m.get_parameter("0.running_mean")),
        (AttributeError, lambda t, m: m.get_buffer("0.weight")),
        (AttributeError, lambda t, m: m.set_submodule("1", m[0], strict=True)),
        (AttributeError, lambda t, m: setattr(object.__new__(type(m)), "child", m)),
        (AttributeError, lambda t, m: object.__new__(type(m))(1)),
        (ValueError, lambda t, m: m.train("eval")),
        (TypeError, lambda t, m: m.to(t.int64)),
        (TypeError, lambda t, m: t.nn.Module(1)),
        (TypeError, lambda t, m: m.load_state_dict([])),
        (IndexError, lambda t, m: m[1]),
        (NotImplementedError, lambda t, m: t.nn.ModuleList(m)(1)),
        (NotImplementedError, lambda t, m: m.to("meta").to("cpu")),
    ],
)
def test_errors(t, nn, error, action):
    with pytest.raises(error):
        action(t, nn.Sequential(nn.BatchNorm1d(2)))


def test_reading_a_member_never_goes_stale(t, nn):
    class Base(nn.Module):
        pass

    class Mixin:
        weight = "inherited"

    class Derived(Base, Mixin):
        pass

    module = Base()
    module.weight = first = nn.Parameter(t.ones(1))
    assert module.weight is module.weight is first
    module._parameters["weight"] = second = t.ones(1)
    assert module.weight is second
    assert not hasattr(Base, "weight")
    assert not hasattr(Base(), "weight")
    assert "weight" not in dir(Base())
    assert Derived().weight == Derived.weight == "inherited"
    del module.weight
    assert not hasattr(module, "weight")
    module.register_buffer("weight", first)
    assert module.weight is first


def test_an_overriding_getattr_sees_every_read(nn):
    class Spy(nn.Linear):
        def __getattr__(self, name):
            reads.append(name)
            return super().__getattr__(name)

    reads = []
    assert nn.Linear(1, 1).weight is not None
    spy = Spy(1, 1)
    reads.clear()
    assert spy.weight is spy.weight
    assert reads == ["weight", "weight"]


def test_shared_members_are_visited_once_and_stay_shared(nn):
    shared, tied = nn.Linear(2, 2), nn.Linear(2, 2, bias=False)
    tied.weight = shared.weight
    model = copy.deepcopy(nn.Sequential(shared, shared, tied)).double()
    assert names(model.named_modules(prefix="net")) == ["net", "net.0", "net.2"]
    assert names(model.named_parameters()) == ["0.weight", "0.bias"]
    assert len(model.state_dict()) == 5
    assert model.get_parameter("2.weight") is model[1].weight is not shared.weight


def test_conversion_keeps_parameters_and_integers(t, nn):
    model = nn.Sequential(nn.Conv2d(2, 3, 2), nn.BatchNorm2d(3))
    weight = model[0].weight
    model(t.randn(2, 2, 3, 3)).sum().backward()
    model.to("cpu", t.float64, memory_format=t.channels_last)
    assert model[0].weight is weight
    assert weight.dtype == weight.grad.dtype == model[1].running_var.dtype == t.float64
    assert weight.is_contiguous(memory_format=t.channels_last)
    assert model.half()[1].num_batches_tracked.dtype == t.int64
    assert model.to(t.ones(1))[0].bias.dtype == t.float32
    model.zero_grad(set_to_none=False)
    assert not weight.grad.any()
    model.zero_grad()
    assert weight.grad is None


def test_a_meta_model_gets_memory_or_is_assigned_it(t, nn):
    with t.device("meta"):
        empty, assigned = nn.BatchNorm1d(2), nn.Linear(2, 2).requires_grad_(False)
    assert not empty.to_empty(device="cpu").weight.is_meta
    state = nn.Linear(2, 2).double().state_dict()
    assigned.load_state_dict(state, assign=True)
    assert assigned.weight.data_ptr() == state["weight"].data_ptr()
    assert (type(assigned.weight), assigned.weight.requires_grad) == (nn.Parameter, False)


def test_loading_reports_every_mismatch(t, nn):
    model = nn.Sequential(nn.Linear(2, 2), nn.BatchNorm1d(2))
    state = dict(model.state_dict())
    state["0.bias"].fill_(3)
    assert model[0].bias.tolist() == [3, 3]
    del state["1.num_batches_tracked"]  # as in files from before it existed
    assert repr(model.load_state_dict(state)) == "<All keys matched successfully>"
    state |= {"0.extra": state.pop("0.bias"), "2.weight": t.ones(1), "epoch": 3}
    assert model.load_state_dict(state, strict=False) == (
        ["0.bias"],
        ["2.weight", "epoch", "0.extra"],
    )
    with pytest.raises(RuntimeError, match=r'Missing key\(s\) in state_dict: "0.bias"'):
        model.load_state_dict(state)
    with pytest.raises(RuntimeError, match=r"size mismatch for 0\.weight"):
        model.load_state_dict({"0.weight": t.ones(2)}, strict=False)


def test_extra_state_and_state_dict_hooks(nn):
    class Counter(nn.Module):
        count = 0

        def get_extra_state(self):
            return self.count

        def set_extra_state(self, state):
            self.count = state

    model, seen = nn.ModuleDict({"a": Counter()}), []
    model.a.register_state_dict_pre_hook(lambda module, *_: setattr(module, "count", 4))
    model.register_state_dict_post_hook(lambda module, state, *_: state.update(note=1))
    model.register_load_state_dict_pre_hook(lambda module, state, *_: seen.append(state["note"]))
    model.register_load_state_dict_post_hook(lambda module, keys: keys.unexpected_keys.clear())
    assert model.state_dict() == {"a._extra_state": 4, "note": 1}
    model.load_state_dict({"a._extra_state": 9, "note": 2})
    assert (model.a.count, seen) == (9, [2])


def test_a_prefix_is_stripped_from_keys_and_metadata(nn):
    state = nn.DataParallel(nn.BatchNorm1d(2)).state_dict()
    nn.modules.utils.consume_prefix_in_state_dict_if_present(state, "module.")
    assert list(state) == list(nn.BatchNorm1d(2).state_dict())
    assert state._metadata[""] == {"version": 2}


def test_a_module_is_freed_without_the_cycle_collector(t, nn):
    model = nn.Sequential(nn.Linear(2, 2), nn.GRU(2, 2))
    model(t.ones(1, 2))
    model.load_state_dict(model.state_dict())
    weight = weakref.ref(model[0].weight)
    gc.disable()
    try:
        del model
        assert weight() is None
    finally:
        gc.enable()


def test_sequences(nn):
    a, b, c = nn.ReLU(), nn.Tanh(), nn.GELU()
    named = nn.Sequential(OrderedDict(first=a, second=b, third=c))
    assert names(named[1:].named_children()) == ["second", "third"]
    assert named[-1] is named.third
    assert list(named[:1] * 2 + named[2:]) == [a, a, c]
    for sequence in (nn.Sequential(a, b), nn.ModuleList([a, b])):
        sequence.insert(1, c)
        sequence += sequence[:1]
        sequence[0] = b
        assert sequence.pop(2) is b
        del sequence[0]
        assert list(sequence.named_children()) == [("0", c), ("1", a)]
    assert repr(nn.ModuleList([a, a, b])) == "ModuleList(\n  (0-1): 2 x ReLU()\n  (2): Tanh()\n)"


def test_dicts_and_parameter_containers(t, nn):
    modules = nn.ModuleDict({"b": nn.ReLU(), "a": nn.Tanh()})
    modules.update([("c", modules.pop("b"))])
    assert (list(modules), "b" in modules, len(modules)) == (["a", "c"], False, 2)
    values = nn.ParameterList([t.ones(2), 3]).append(t.ones(1))
    assert names(values.named_parameters()) == ["0", "2"]
    assert values[1:][0] == 3
    assert "(0): Parameter containing: [torch.float32 of size 2]" in repr(values)
    table = nn.ParameterDict({"b": t.ones(2, 3), "a": 1})
    assert (list(table), names(table.named_parameters())) == (["a", "b"], ["b"])
    assert "(b): Parameter containing: [torch.FloatTensor of size 2x3]" in repr(table)


def test_vector_to_parameters(t, nn):
    linear = nn.Linear(2, 1)
    nn.utils.vector_to_parameters(t.arange(3.0), linear.parameters())
    assert (linear.weight.tolist(), linear.bias.tolist()) == ([[0, 1]], [2])
