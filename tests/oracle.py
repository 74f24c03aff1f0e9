"""Op tests in one line each, with real PyTorch as the oracle.

    CASES = [op(lambda t, x, w: t.F.linear(x, w), floats(N, 5), floats(3, 5))]

`t` is either framework, and `t.F` its nn.functional. `check` compares values, dtypes, strides, the
inputs afterwards and gradients, or else the class of the exception, over several forms of the
inputs: as given, transposed, with gaps, in float64 with second derivatives, and with the size `N`
at zero and large enough to use threads. Trivet runs with its own kernels and through the lowerings,
on the CPU or on the device that `pytest --device` names.
"""

import linecache
import math
import warnings
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pytest
import torch

import trivet

N = "N"
SMALL, THREADED_ELEMENTS = 3, 150_000
# Relative to the largest expected magnitude, since a sum's error does not shrink with its result.
TOLERANCE = {
    "float16": 4e-3,
    "bfloat16": 3e-2,
    "float32": 2e-5,
    "complex64": 2e-5,
    "float64": 1e-10,
    "complex128": 1e-10,
}


@dataclass
class Target:
    """Where `check` runs Trivet."""

    device: str = "cpu"
    # For a chip that multiplies float32 in float16: float32 then gets that dtype's tolerance.
    is_float16: bool = False
    # For a chip whose arithmetic gives no infinity or NaN: results that hold one are not compared.
    saturates: bool = False


target = Target()


@contextmanager
def on_device(device):
    before, target.device = target.device, device
    try:
        yield
    finally:
        target.device = before


class Framework:
    def __init__(self, module):
        self.module = module

    def __getattr__(self, name):
        return self.module.nn.functional if name == "F" else getattr(self.module, name)


@dataclass(frozen=True)
class Input:
    shape: tuple
    dtype: str
    low: float
    high: float
    grad: bool = False

    def sizes(self, n):
        return tuple(n if size == N else size for size in self.shape)

    def draw(self, rng, n):
        if self.dtype.startswith("complex"):
            return rng.uniform(self.low, self.high, (*self.sizes(n), 2)) @ np.array([1, 1j])
        if "float" in self.dtype:
            return rng.uniform(self.low, self.high, self.sizes(n))
        return rng.integers(self.low, self.high, self.sizes(n))


def floats(*shape, low=-2.0, high=2.0, dtype="float32", grad=True):
    return Input(shape, dtype, low, high, grad)


def positive(*shape, **options):
    return floats(*shape, low=0.25, high=3.0, **options)


def ints(*shape, low=-9, high=10, dtype="int64"):
    return Input(shape, dtype, low, high)


def indices(*shape, bound, dtype="int64"):
    return Input(shape, dtype, 0, bound)


def bools(*shape):
    return Input(shape, "bool", 0, 2)


@dataclass(frozen=True)
class Case:
    function: object
    inputs: tuple
    raises: bool = False
    strides: bool = True
    order: int = 2


def as_parameter(case):
    code = case.function.__code__
    text = linecache.getline(code.co_filename, code.co_firstlineno).split(":", 1)[-1].strip()
    return pytest.param(case, id=f"{Path(code.co_filename).stem}:{code.co_firstlineno} {text[:60]}")


def op(function, *inputs, strides=True, order=2):
    """`order` is the highest derivative that PyTorch has; `strides=False` needs a stated reason."""
    return as_parameter(Case(function, inputs, strides=strides, order=order))


def error(function, *inputs):
    """A call that PyTorch refuses, and Trivet must refuse with the same class."""
    return as_parameter(Case(function, inputs, raises=True))


def dtype_name(tensor):
    return str(tensor.dtype).split(".")[-1]


def to_numpy(tensor):
    tensor = tensor.detach().cpu()
    if isinstance(tensor, torch.Tensor):
        tensor = tensor.resolve_conj().resolve_neg().clone()  # PyTorch has lazy zeros too
    return np.array((tensor.float() if dtype_name(tensor) == "bfloat16" else tensor).numpy())


def make_tensor(module, values, dtype, layout="contiguous"):
    # A copy, since graph mode records no call on memory that NumPy shares.
    tensor = module.from_numpy(np.array(values))
    tensor = tensor.to(module.get_default_device(), getattr(module, dtype), copy=True)
    if layout == "contiguous" or tensor.dim() == 0:
        return tensor
    if layout == "transposed":
        order = list(reversed(range(tensor.dim())))
        return tensor.permute(order).contiguous().permute(order)
    wide = module.zeros((*tensor.shape[:-1], 2 * tensor.shape[-1] + 1), dtype=tensor.dtype)
    return wide[..., 1::2].copy_(tensor)


def flatten(result):
    if isinstance(result, (tuple, list)):
        return [leaf for item in result for leaf in flatten(item)]
    return [result]


def differentiate(module, outputs, leaves, create_graph):
    """The gradients of a fixed weighted sum of the outputs; zeros where there are none."""
    outputs = [x for x in outputs if isinstance(x, module.Tensor) and x.requires_grad]
    rng = np.random.default_rng(1)
    weights = [floats(*x.shape, dtype=dtype_name(x)) for x in outputs]
    seeds = [make_tensor(module, weight.draw(rng, 0), weight.dtype) for weight in weights]
    found = [None] * len(leaves)
    if outputs:
        found = module.autograd.grad(
            outputs, leaves, seeds, allow_unused=True, create_graph=create_graph
        )
    return [module.zeros_like(x) if g is None else g for x, g in zip(leaves, found, strict=True)]


def run(module, case, n, layout, order):
    rng = np.random.default_rng(0)
    tensors = [
        make_tensor(module, spec.draw(rng, n), spec.dtype, layout).requires_grad_(spec.grad)
        for spec in case.inputs
    ]
    module.manual_seed(0)
    results = {"output": flatten(case.function(Framework(module), *tensors)), "input": tensors}
    leaves = [tensor for tensor, spec in zip(tensors, case.inputs, strict=True) if spec.grad]
    latest = results["output"]
    for degree in range(1, order + 1 if leaves else 0):
        latest = differentiate(module, latest, leaves, create_graph=degree < order)
        results[f"derivative {degree}"] = latest
    return results


def run_trivet(*arguments):
    with trivet.device(target.device):
        results = run(trivet, *arguments)
        if target.device != "cpu":
            trivet.zeros(1).item()  # an accelerator reports a bad index when the host waits for it
    return results


def tolerance_of(dtype):
    return TOLERANCE[
        "float16" if target.is_float16 and dtype in ("float32", "complex64") else dtype
    ]


def assert_same(got, want, where="", strides=False):
    """Compares a Trivet tensor or plain value with PyTorch's."""
    if not isinstance(want, torch.Tensor):
        if isinstance(want, (float, complex)):
            want = pytest.approx(want, rel=tolerance_of("float32"), nan_ok=True)
        assert got == want, where
        return
    assert (dtype_name(got), tuple(got.shape)) == (dtype_name(want), tuple(want.shape)), where
    if strides and want.numel() > 0:
        moving = [dim for dim, size in enumerate(want.shape) if size > 1]
        assert [got.stride(d) for d in moving] == [want.stride(d) for d in moving], where
    actual, expected = to_numpy(got), to_numpy(want)
    if dtype_name(want) not in TOLERANCE:
        np.testing.assert_array_equal(actual, expected, err_msg=where)
        return
    scale = max(1.0, float(np.abs(expected[np.isfinite(expected)]).max(initial=0)))
    limit = tolerance_of(dtype_name(want)) * scale
    np.testing.assert_allclose(actual, expected, rtol=0, atol=limit, err_msg=where)


def holds_non_finite(results):
    tensors = [x for role in results.values() for x in role if isinstance(x, torch.Tensor)]
    return not all(np.isfinite(to_numpy(tensor)).all() for tensor in tensors)


def compare(got, want, where, strides):
    for role, expected in want.items():
        assert len(got[role]) == len(expected), f"{where}: number of {role}s"
        for i, (own, peer) in enumerate(zip(got[role], expected, strict=True)):
            assert_same(own, peer, f"{where}: {role} {i}", strides and role == "output")
            if role == "output" and isinstance(peer, torch.Tensor):
                assert own.requires_grad == peer.requires_grad, f"{where}: requires_grad of {i}"


def variants(case):
    """Yields (name, case, size of N, layout, order of derivatives)."""
    first = min(case.order, 1)
    yield "plain", case, SMALL, "contiguous", first
    if case.raises or not case.inputs:
        return
    yield "transposed", case, SMALL, "transposed", first
    yield "gaps", case, SMALL, "gaps", first
    if any(spec.dtype == "float32" for spec in case.inputs):
        wide = [replace(x, dtype="float64") if x.dtype == "float32" else x for x in case.inputs]
        yield "float64", replace(case, inputs=tuple(wide)), SMALL, "contiguous", case.order
    sized = [spec for spec in case.inputs if N in spec.shape]
    if sized:
        yield "empty", case, 0, "contiguous", first
        large = min(
            (THREADED_ELEMENTS / max(1, math.prod(x.sizes(1)))) ** (1 / x.shape.count(N))
            for x in sized
        )
        yield "large", case, int(large) + 1, "contiguous", first


def check(case, skipping=()):
    for name, form, *settings in variants(case):
        if name in skipping:
            continue
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            try:
                want = run(torch, form, *settings)
            except Exception as refusal:
                if name == "plain" and not case.raises:
                    raise
                if case.raises:
                    with pytest.raises(type(refusal)):
                        run_trivet(form, *settings)
                # Otherwise only PyTorch has a limit here, such as no empty or strided input.
                continue
            assert not case.raises, "PyTorch accepts this call"
            for lowered in (False, True) if name in ("plain", "transposed") else (False,):
                trivet._C.set_kernel_switches(lower=lowered, channels_last=not lowered)
                try:
                    got = run_trivet(form, *settings)
                finally:
                    trivet._C.set_kernel_switches(lower=False, channels_last=True)
                if target.saturates and holds_non_finite(want):
                    continue
                compare(got, want, name + ", lowered" * lowered, case.strides)


def assert_same_error(function):
    """`function` takes a framework, and must raise the same class with both."""
    with pytest.raises(Exception) as refusal:
        function(torch)
    with pytest.raises(refusal.type):
        function(trivet)
