"""PyTorch's wrappers for splitting a batch over devices. Here the whole batch runs on one."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import chain
from typing import Any

from trivet import Tensor

from ..modules.module import Module


def _moved(value: Any, device: Any) -> Any:
    if isinstance(value, Tensor):
        return value.to(device)
    if type(value) in (tuple, list):
        return type(value)(_moved(item, device) for item in value)
    if type(value) is dict:
        return {key: _moved(item, device) for key, item in value.items()}
    return value


def data_parallel(
    module: Module,
    inputs: Any,
    device_ids: Sequence[Any] | None = None,
    output_device: Any = None,
    dim: int = 0,
    module_kwargs: dict[str, Any] | None = None,
) -> Any:
    """Calls `module` where its tensors are, with the inputs moved there."""
    if not isinstance(inputs, tuple):
        inputs = () if inputs is None else (inputs,)
    kwargs = module_kwargs or {}
    resident = next(chain(module.parameters(), module.buffers()), None)
    if resident is not None:
        inputs, kwargs = _moved((inputs, kwargs), resident.device)
    return module(*inputs, **kwargs)


class DataParallel(Module):
    def __init__(
        self,
        module: Module,
        device_ids: Sequence[Any] | None = None,
        output_device: Any = None,
        dim: int = 0,
    ) -> None:
        super().__init__()
        self.module = module
        self.device_ids = list(device_ids or ())

    def forward(self, *inputs: Any, **kwargs: Any) -> Any:
        return data_parallel(self.module, inputs, module_kwargs=kwargs)
