"""The ways in which a cell's call differs from calling `construct`."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import trivet
from trivet import _C, _autocast

from ..common.dtype import float32
from ..common.tensor import Tensor, map_tensors


def cast_floats(value: Any, dtype: Any) -> Any:
    """Casts the floating tensors in a nest of tuples, lists and dicts, given a dtype."""
    if dtype is None:
        return value
    return _autocast.cast_eligible(value, _C.get_default_device().type, dtype)


@dataclass(frozen=True)
class Precision:
    """Autocast to `compute` converts the parameters where an op reads them."""

    compute: Any
    inputs: Any = None
    outputs: Any = None

    def call(self, run: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        device_type = _C.get_default_device().type
        with _autocast.Resumed(_C.autocast_state()):
            _C.set_autocast_enabled(device_type, self.compute != float32)
            _C.set_autocast_dtype(device_type, self.compute)
            _C.set_autocast_cache_enabled(False)
            output = run(*cast_floats((args, kwargs), self.inputs))
        return cast_floats(output, self.outputs)


class _Bprop(trivet.autograd.Function):
    @staticmethod
    def forward(ctx: Any, cell: Any, kwargs: dict[str, Any], *args: Any) -> Any:
        output = cell.construct(*args, **kwargs)
        ctx.cell, ctx.args, ctx.is_tuple = cell, args, isinstance(output, tuple)
        ctx.save_for_backward(*(output if ctx.is_tuple else [output]))
        return output

    @staticmethod
    def backward(ctx: Any, *gradients: Any) -> Any:
        pair = (ctx.saved_tensors, gradients)
        outputs = [
            tuple(map(_as_face, each)) if ctx.is_tuple else _as_face(each[0]) for each in pair
        ]
        found = ctx.cell.bprop(*ctx.args, *outputs)
        found = found if isinstance(found, tuple) else (found,)
        if len(found) != len(ctx.args):
            raise TypeError(
                f"{ctx.cell.cls_name}.bprop must return one gradient for each of its "
                f"{len(ctx.args)} inputs, got {len(found)}"
            )
        wanted = zip(found, ctx.needs_input_grad[2:], strict=True)
        return None, None, *(gradient if is_wanted else None for gradient, is_wanted in wanted)


def _as_face(tensor: trivet.Tensor) -> Any:
    return tensor if isinstance(tensor, Tensor) else tensor.as_subclass(Tensor)


def on_face_tensors(hook: Callable[..., Any]) -> Callable[..., Any]:
    """The backward pass computes with plain tensors, and a cell's hook expects MindSpore's."""
    return lambda *args: hook(*map_tensors(_as_face, args))


def call_with_bprop(cell: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """`cell.bprop(*inputs, output, output_gradient)` replaces the gradient of `construct`."""
    return _Bprop.apply(cell, kwargs, *args)
