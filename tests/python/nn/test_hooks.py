import copy

import pytest

pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.fixture
def scale(nn):
    class Scale(nn.Module):
        def forward(self, x, factor=2):
            return x * factor

    return Scale()


def test_forward_hooks_replace_inputs_and_outputs_in_order(scale):
    scale.register_forward_pre_hook(lambda module, args: args[0] + 1)
    scale.register_forward_pre_hook(
        lambda module, args, kwargs: (args, {"factor": 10}), with_kwargs=True
    )
    last = scale.register_forward_hook(lambda module, args, output: output + 1)
    scale.register_forward_hook(lambda module, args, output: -output, prepend=True)
    assert scale(1) == -19
    twin = copy.deepcopy(scale)
    last.remove()
    assert (scale(1), twin(1), scale.forward(1)) == (-20, -19, 2)


def test_a_hook_may_remove_itself(scale):
    def once(module, args, kwargs, output):
        handle.remove()
        return kwargs

    handle = scale.register_forward_hook(once, with_kwargs=True)
    assert [scale(1, factor=3), scale(1)] == [{"factor": 3}, 2]


def test_only_hooks_that_ask_for_it_run_after_an_error(scale):
    seen = []
    scale.register_forward_hook(lambda *_: seen.append("plain"))
    scale.register_forward_hook(lambda module, args, output: seen.append(output), always_call=True)
    with pytest.raises(TypeError):
        scale(None)
    assert seen == [None]


def test_global_hooks_run_first(nn, scale):
    scale.register_forward_hook(lambda module, args, output: output * 10)
    with (
        nn.modules.module.register_module_forward_pre_hook(lambda module, args: args[0] + 1),
        nn.modules.module.register_module_forward_hook(lambda module, args, output: output + 1),
    ):
        assert scale(1) == 50
    assert scale(1) == 20


def test_full_backward_hooks_see_and_replace_gradients(t, scale):
    def negate(module, grad_input, grad_output):
        seen.append((grad_input[0].item(), grad_input[1], grad_output[0].item()))
        return -grad_input[0], None

    seen, x = [], t.ones((), requires_grad=True)
    scale.register_full_backward_pre_hook(lambda module, grad_output: (grad_output[0] * 5,))
    scale.register_full_backward_hook(negate)
    scale(x, 3).backward()
    assert (seen, x.grad.item()) == ([(15, None, 5)], -15)
    with pytest.raises(RuntimeError):
        scale.register_backward_hook(negate)


def test_a_full_backward_hook_runs_when_no_input_needs_a_gradient(t, nn):
    seen, linear = [], nn.Linear(1, 1)
    linear.register_full_backward_hook(lambda module, ins, outs: seen.append((ins, outs[0].item())))
    linear(t.ones(1)).backward()
    assert seen == [((None,), 1)]


def test_a_plain_backward_hook_guides_the_last_op(t, nn):
    relu, x = nn.ReLU(inplace=True), t.tensor([-1.0, 2.0, 3.0], requires_grad=True)
    relu.register_backward_hook(lambda module, grad_input, _: (grad_input[0].clamp(min=0),))
    relu(x * 1).backward(t.tensor([1.0, -1.0, 4.0]))
    assert x.grad.tolist() == [0, 0, 4]


def test_global_backward_hooks_run_before_a_modules_own(t, nn, scale):
    x, hooks = t.ones((), requires_grad=True), nn.modules.module
    scale.register_full_backward_hook(lambda module, ins, outs: (ins[0] * 10,))
    with (
        hooks.register_module_full_backward_pre_hook(lambda module, outs: (outs[0] + 1,)),
        hooks.register_module_full_backward_hook(lambda module, ins, outs: (ins[0] + 3,)),
    ):
        assert t.autograd.grad(scale(x), x)[0] == 70
    assert t.autograd.grad(scale(x), x)[0] == 20


def test_registration_hooks_see_and_replace_members(t, nn):
    seen, hooks = [], nn.modules.module
    with (
        hooks.register_module_parameter_registration_hook(lambda m, name, x: seen.append(name)),
        hooks.register_module_buffer_registration_hook(lambda m, name, x: x + 5),
        hooks.register_module_module_registration_hook(lambda m, name, x: nn.Tanh()),
    ):
        norm = nn.BatchNorm1d(1)
        norm.running_var = t.ones(1)
        norm.child = nn.ReLU()
    assert (seen, norm.running_var.item(), type(norm.child)) == (["weight", "bias"], 6, nn.Tanh)
    assert nn.BatchNorm1d(1).running_var.item() == 1
