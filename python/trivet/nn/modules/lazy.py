"""Layers that learn the sizes of their parameters from their first input."""

from __future__ import annotations

from typing import Any

import trivet
from trivet import Tensor

from ..parameter import UninitializedBuffer, UninitializedParameter, is_lazy
from .module import Module


class LazyModuleMixin(Module):
    """Goes first among the bases. After the first call, the module is a plain `cls_to_become`."""

    cls_to_become: type | None = None

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._initialize_hook = self.register_forward_pre_hook(_initialize, with_kwargs=True)

    def has_uninitialized_params(self) -> bool:
        return any(map(is_lazy, (*self._parameters.values(), *self._buffers.values())))

    def initialize_parameters(self, input: Tensor, *args: Any, **kwargs: Any) -> None:
        """Takes the arguments of `forward`, and materializes every placeholder."""
        sizes = self._infer_sizes(input)
        if self.has_uninitialized_params():
            for name, shape in sizes.items():
                if is_lazy(tensor := getattr(self, name)):
                    tensor.materialize(shape)
            self.reset_parameters()

    def _infer_sizes(self, input: Tensor) -> dict[str, tuple[int, ...]]:
        """Completes the settings, and returns the sizes of the tensors by name."""
        raise NotImplementedError(f"{type(self).__name__} does not define initialize_parameters")

    def _defer_tensors(self, device: Any) -> None:
        """Puts placeholders for the tensors that the eager base class made on `meta`."""
        for name, parameter in list(self.named_parameters()):
            setattr(self, name, UninitializedParameter(device=device, dtype=parameter.dtype))
        for name, buffer in list(self.named_buffers()):
            if buffer.dim() == 0:
                setattr(self, name, trivet.zeros((), device=device, dtype=buffer.dtype))
            else:
                setattr(self, name, UninitializedBuffer(device=device, dtype=buffer.dtype))


def _initialize(module: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
    module.initialize_parameters(*args, **kwargs)
    if module.has_uninitialized_params():
        raise RuntimeError(f"{type(module).__name__} left a parameter uninitialized")
    module._initialize_hook.remove()
    del module._initialize_hook
    if module.cls_to_become is not None:
        module.__class__ = module.cls_to_become
