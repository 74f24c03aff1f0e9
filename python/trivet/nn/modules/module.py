"""The base class of all layers and models."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import trivet
from trivet import Tensor

from ..parameter import Parameter
from ._hooks import (
    Calling,
    register_module_backward_hook,
    register_module_forward_hook,
    register_module_forward_pre_hook,
    register_module_full_backward_hook,
    register_module_full_backward_pre_hook,
)
from ._members import (
    register_module_buffer_registration_hook,
    register_module_module_registration_hook,
    register_module_parameter_registration_hook,
)
from ._state import EXTRA_STATE_KEY, Stateful
from ._state import _IncompatibleKeys as _IncompatibleKeys
from ._state import _WrappedHook as _WrappedHook

if TYPE_CHECKING:
    from typing_extensions import Self

__all__ = [
    "Module",
    "register_module_backward_hook",
    "register_module_buffer_registration_hook",
    "register_module_forward_hook",
    "register_module_forward_pre_hook",
    "register_module_full_backward_hook",
    "register_module_full_backward_pre_hook",
    "register_module_module_registration_hook",
    "register_module_parameter_registration_hook",
]

# PyTorch's spelling, which libraries import.
_EXTRA_STATE_KEY_SUFFIX = EXTRA_STATE_KEY

_HOOK_TABLES = (
    "_backward_pre_hooks",
    "_backward_hooks",
    "_forward_hooks",
    "_forward_hooks_with_kwargs",
    "_forward_hooks_always_called",
    "_forward_pre_hooks",
    "_forward_pre_hooks_with_kwargs",
    "_state_dict_hooks",
    "_state_dict_pre_hooks",
    "_load_state_dict_pre_hooks",
    "_load_state_dict_post_hooks",
)


def _blank_state() -> dict[str, Any]:
    """The attributes of a new module. They are PyTorch's, so that pickles pass both ways."""
    return {
        "training": True,
        "_parameters": {},
        "_buffers": {},
        "_modules": {},
        "_non_persistent_buffers_set": set(),
        "_is_full_backward_hook": None,
        **{table: OrderedDict() for table in _HOOK_TABLES},
    }


def _call(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    return function(*args, **kwargs)


class Module(Calling, Stateful):
    """A subclass assigns parameters and submodules in `__init__`, and defines `forward`."""

    training: bool
    # Set this in a subclass whose later bases need their `__init__` to be called too.
    call_super_init = False

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        if (args or kwargs) and not self.call_super_init:
            raise TypeError(f"{type(self).__name__}.__init__() takes no arguments")
        self.__dict__.update(_blank_state())
        if self.call_super_init:
            super().__init__(*args, **kwargs)

    def forward(self, *input: Any, **kwargs: Any) -> Any:
        raise NotImplementedError(f"{type(self).__name__} does not define forward")

    def __getstate__(self) -> dict[str, Any]:
        state = dict(self.__dict__)
        state.pop("_compiled_call", None)  # as in PyTorch, a copy is not compiled
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        # An old pickle lacks the tables of the newer kinds of hooks.
        self.__dict__.update(_blank_state() | state)

    def compile(self, *args: Any, **kwargs: Any) -> None:
        """Puts this module in graph mode, in place. It takes the options of `trivet.compile`."""
        self.__dict__["_compiled_call"] = trivet.compile(_call, *args, **kwargs)

    def train(self, mode: bool = True) -> Self:
        if not isinstance(mode, bool):
            raise ValueError(f"the training mode must be a bool, got {mode!r}")
        self.training = mode
        for child in self.children():
            child.train(mode)
        return self

    def eval(self) -> Self:
        return self.train(False)

    def apply(self, fn: Callable[[Module], object]) -> Self:
        """Calls `fn` on every module, children first."""
        for child in self.children():
            child.apply(fn)
        fn(self)
        return self

    def requires_grad_(self, requires_grad: bool = True) -> Self:
        for parameter in self.parameters():
            parameter.requires_grad_(requires_grad)
        return self

    def zero_grad(self, set_to_none: bool = True) -> None:
        for parameter in self.parameters():
            if set_to_none:
                parameter.grad = None
            elif (grad := parameter.grad) is not None:
                (grad.requires_grad_(False) if grad.is_leaf else grad.detach_()).zero_()

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        """Replaces the values of all parameters, gradients and buffers by `fn` of them."""
        for child in self.children() if recurse else ():
            child._apply(fn)
        for name, parameter in self._parameters.items():
            if parameter is not None:
                self._parameters[name] = _converted(parameter, fn)
        for name, buffer in self._buffers.items():
            if buffer is not None:
                self._buffers[name] = fn(buffer)
        return self

    def to(self, *args: Any, **kwargs: Any) -> Self:
        """Takes the arguments of `Tensor.to`. A dtype applies to floating tensors only."""
        device, dtype, memory_format = _parse_to(*args, **kwargs)
        if dtype is not None and not (dtype.is_floating_point or dtype.is_complex):
            raise TypeError(f"a module converts to floating or complex dtypes only, got {dtype}")

        def convert(tensor: Tensor) -> Tensor:
            if tensor.is_meta and device is not None and trivet.device(device).type != "meta":
                raise NotImplementedError("a meta tensor has no values to move; use to_empty")
            inexact = tensor.is_floating_point() or tensor.is_complex()
            tensor = tensor.to(device=device, dtype=dtype if inexact else None)
            if memory_format is not None and tensor.dim() in (4, 5):
                return tensor.to(memory_format=memory_format)
            return tensor

        return self._apply(convert)

    def to_empty(self, *, device: Any, recurse: bool = True) -> Self:
        """Moves to `device` without the values: how a module built on `meta` gets memory."""
        return self._apply(lambda tensor: trivet.empty_like(tensor, device=device), recurse)

    def cpu(self) -> Self:
        return self._apply(lambda tensor: tensor.cpu())

    def cuda(self, device: Any = None) -> Self:
        return self._apply(lambda tensor: tensor.cuda(device))

    def npu(self, device: Any = None) -> Self:
        return self._apply(lambda tensor: tensor.npu(device))

    def share_memory(self) -> Self:
        return self._apply(lambda tensor: tensor.share_memory_())

    def type(self, dst_type: Any) -> Self:
        return self._apply(lambda tensor: tensor.type(dst_type))

    def __cast_floating(self, dtype: trivet.dtype) -> Self:
        return self._apply(
            lambda tensor: tensor.to(dtype) if tensor.is_floating_point() else tensor
        )

    def half(self) -> Self:
        return self.__cast_floating(trivet.float16)

    def bfloat16(self) -> Self:
        return self.__cast_floating(trivet.bfloat16)

    def float(self) -> Self:
        return self.__cast_floating(trivet.float32)

    def double(self) -> Self:
        return self.__cast_floating(trivet.float64)

    def _get_name(self) -> str:
        return type(self).__name__

    def extra_repr(self) -> str:
        """The settings that `repr` shows between the parentheses."""
        return ""

    def _child_reprs(self) -> list[str]:
        return [f"({name}): {child!r}" for name, child in self._modules.items()]

    def __repr__(self) -> str:
        settings, children = self.extra_repr(), self._child_reprs()
        if not children and "\n" not in settings:
            return f"{self._get_name()}({settings})"
        body = "\n".join([settings, *children] if settings else children)
        return f"{self._get_name()}(\n  " + body.replace("\n", "\n  ") + "\n)"


def _converted(parameter: Parameter, convert: Callable[[Tensor], Tensor]) -> Parameter:
    """The same object where possible, since optimizers and tied modules refer to it."""
    with trivet.no_grad():
        values = convert(parameter)
        if values is parameter:
            return parameter
        gradient = None if parameter.grad is None else convert(parameter.grad)
    if values.is_meta == parameter.is_meta:
        parameter.data = values
    else:
        parameter = Parameter(values, parameter.requires_grad)
    parameter.grad = gradient
    return parameter


def _parse_to(
    *args: Any,
    device: Any = None,
    dtype: Any = None,
    tensor: Tensor | None = None,
    non_blocking: bool = False,
    memory_format: Any = None,
) -> tuple[Any, Any, Any]:
    for argument in (*args, tensor):
        if isinstance(argument, Tensor):
            device, dtype = argument.device, argument.dtype
        elif isinstance(argument, trivet.dtype):
            dtype = argument
        elif argument is float:
            dtype = trivet.float64
        elif argument is not None and not isinstance(argument, bool):
            device = argument
    return device, dtype, memory_format
