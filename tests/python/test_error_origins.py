"""An error that is raised away from its op shows that op's line."""

import warnings

import limited_device
import pytest
import torch

import trivet

each_mode = pytest.mark.parametrize("mode", [lambda f: f, trivet.compile], ids=["eager", "graph"])


def frame_of(function, offset):
    line = function.__code__.co_firstlineno + offset
    return f'File "{__file__}", line {line}, in {function.__name__}'


def leaf(t=trivet):
    return t.zeros(3, requires_grad=True)


@each_mode
def test_a_clobbered_tensor_shows_the_op_that_saved_it(mode):
    def forward(x):
        y = trivet.nn.Sequential(trivet.nn.Sigmoid())(x)
        return y.add_(1).sum()

    with pytest.raises(RuntimeError, match="modified by an inplace operation") as caught:
        mode(forward)(leaf()).backward()
    assert str(caught.value).splitlines()[-3:] == [
        "The error comes from the backward pass of sigmoid, called at",
        f"  {frame_of(forward, 1)}",
        "    y = trivet.nn.Sequential(trivet.nn.Sigmoid())(x)",
    ]


@each_mode
def test_an_exception_of_the_programs_own_keeps_its_class_and_gets_a_note(mode):
    class Broken(trivet.autograd.Function):
        forward = staticmethod(lambda ctx, x: x + 1)
        backward = staticmethod(lambda ctx, gradient: {}["key"])

    def forward(x):
        return Broken.apply(x).sum()

    with pytest.raises(KeyError) as caught:
        mode(forward)(leaf()).backward()
    (note,) = caught.value.__notes__
    assert caught.value.args == ("key",)
    assert frame_of(forward, 1) in note


def test_a_line_outlives_its_code():
    for line in (1, 2):
        y = eval(compile("\n" * (line - 1) + "x.exp()", "made.py", "eval"), {"x": leaf()})
        with pytest.raises(RuntimeError, match=f'File "made.py", line {line}, in <module>'):
            y.add_(1).sum().backward()


def test_a_second_derivative_shows_the_forward_op():
    def forward(x):
        return x.exp()

    y = forward(x := leaf())
    (slope,) = trivet.autograd.grad(y.sum(), x, create_graph=True)
    slope.sum().backward()
    with pytest.raises(RuntimeError, match="second time") as caught:
        slope.sum().backward()
    assert frame_of(forward, 1) in str(caught.value)


@each_mode
def test_a_bad_index_on_a_device_shows_its_line(mode):
    def forward(x, index):
        picked = x.index_select(0, index)
        return picked + 1

    with limited_device.limits():
        x = trivet.ones(3, device=limited_device.DEVICE)
        result = mode(forward)(x, trivet.tensor([7], device=x.device))
        with pytest.raises(IndexError, match="index 7") as caught:
            result.tolist()
    assert frame_of(forward, 1) in str(caught.value)


@each_mode
def test_a_devices_fault_shows_the_calls_since_the_last_wait(mode):
    def forward(x):
        x.exp().tolist()
        return x.sort().values

    with limited_device.limits(faults={"kind": "sort"}):
        result = mode(forward)(trivet.ones(3, device=limited_device.DEVICE))
        with pytest.raises(RuntimeError, match="the device has faulted") as caught:
            result.tolist()
    assert f"sort, called at\n  {frame_of(forward, 2)}" in str(caught.value)
    assert frame_of(forward, 1) not in str(caught.value)


def test_a_recorded_call_that_fails_shows_its_line():
    def forward(x):
        return x.sort().values

    with limited_device.limits(
        faults={"kind": "map"}, sort={"dtypes": "int64"}, refusals={"hidden": True}
    ):
        x = trivet.ones(3, device=limited_device.DEVICE)
        with warnings.catch_warnings(), pytest.raises(RuntimeError, match="faulted") as caught:
            warnings.simplefilter("ignore")
            trivet.compile(forward)(x)
    assert frame_of(forward, 1) in str(caught.value)


@pytest.mark.parametrize(
    ("t", "compiles"), [(torch, False), (trivet, False), (trivet, True)], ids=str
)
def test_anomaly_mode_warns_with_the_forward_stack(t, compiles):
    def inner(x):
        return x.sqrt()

    def outer(x):
        return (inner(x) * 0).sum()

    with pytest.warns(UserWarning, match="Anomaly Detection has been enabled"):
        mode = t.autograd.detect_anomaly()
    with mode:
        loss = (t.compile(outer) if compiles else outer)(leaf(t))
        message = "Function 'SqrtBackward0' returned nan values in its 0th output."
        with pytest.warns(UserWarning) as seen, pytest.raises(RuntimeError, match=message):
            loss.backward()
    text = str(seen[0].message)
    assert text.startswith("Error detected in SqrtBackward0. Traceback of forward call that")
    assert 0 < text.index(frame_of(outer, 1)) < text.index(frame_of(inner, 1))
    assert not t.is_anomaly_enabled()


@pytest.mark.parametrize("t", [torch, trivet], ids=["torch", "trivet"])
def test_anomaly_mode_may_leave_nans_alone_and_nodes_keep_their_stacks(t):
    x = leaf(t)
    assert x.sqrt().grad_fn.metadata == {}
    with t.autograd.set_detect_anomaly(True, check_nan=False):
        assert (t.is_anomaly_enabled(), t.is_anomaly_check_nan_enabled()) == (True, False)
        y = x.sqrt()
        (y * 0).sum().backward()
    assert x.grad.isnan().all()
    assert y.grad_fn.metadata["traceback_"][-1].endswith("    y = x.sqrt()\n")
