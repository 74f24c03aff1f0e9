"""Runs a case in one of its forms, with either framework."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from types import ModuleType
from typing import Any

import numpy as np

from .notation import Case, Framework, N, floats

SMALL, THREADED_ELEMENTS = 3, 150_000

# The values of each role: "output", "input" (afterwards), "derivative 1" and so on.
Results = dict[str, list[Any]]


@dataclass(frozen=True)
class Form:
    name: str
    case: Case
    order: int
    n: int = SMALL
    layout: str = "contiguous"


def forms_of(case: Case) -> Iterator[Form]:
    """As given, transposed, with gaps, in float64 with second derivatives, and with the size `N` at
    zero and large enough to use threads."""
    first = min(case.order, 1)
    yield Form("plain", case, first)
    if case.raises or not case.inputs:
        return
    yield Form("transposed", case, first, layout="transposed")
    yield Form("gaps", case, first, layout="gaps")
    if any(spec.dtype == "float32" for spec in case.inputs):
        wide = [replace(x, dtype="float64") if x.dtype == "float32" else x for x in case.inputs]
        yield Form("float64", replace(case, inputs=tuple(wide)), case.order)
    sized = [spec for spec in case.inputs if N in spec.shape]
    if sized:
        yield Form("empty", case, first, n=0)
        large = min(
            (THREADED_ELEMENTS / max(1, math.prod(x.sizes(1)))) ** (1 / x.shape.count(N))
            for x in sized
        )
        yield Form("large", case, first, n=int(large) + 1)


def dtype_name(tensor: Any) -> str:
    return str(tensor.dtype).split(".")[-1]


def make_tensor(module: ModuleType, values: Any, dtype: str, layout: str = "contiguous") -> Any:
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


def flatten(result: Any) -> list[Any]:
    if isinstance(result, (tuple, list)):
        return [leaf for item in result for leaf in flatten(item)]
    return [result]


def differentiate(
    module: ModuleType, outputs: list[Any], leaves: list[Any], create_graph: bool
) -> list[Any]:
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


def run(module: ModuleType, form: Form) -> Results:
    case, rng = form.case, np.random.default_rng(0)
    tensors = [
        make_tensor(module, x.draw(rng, form.n), x.dtype, form.layout).requires_grad_(x.grad)
        for x in case.inputs
    ]
    module.manual_seed(0)
    results = {"output": flatten(case.function(Framework(module), *tensors)), "input": tensors}
    leaves = [tensor for tensor, spec in zip(tensors, case.inputs, strict=True) if spec.grad]
    latest = results["output"]
    for degree in range(1, form.order + 1 if leaves else 0):
        latest = differentiate(module, latest, leaves, create_graph=degree < form.order)
        results[f"derivative {degree}"] = latest
    return results
