"""A MindTorch program never moves a tensor: all are on the context's device."""

from __future__ import annotations

from typing import Any

import trivet
from trivet import Tensor, _tensor_types
from trivet.utils.data import dataloader

_iterate_as_pytorch = dataloader.DataLoader.__iter__


def from_numpy(array: Any) -> Tensor:
    return trivet._C.from_numpy(array).to(trivet.get_default_device())


class _TypeOnAnyDevice(_tensor_types.tensortype):
    @property
    def device_type(cls) -> str:  # type: ignore[override]
        return trivet.get_default_device().type


def legacy_types() -> dict[str, object]:
    """`FloatTensor` and its like, which in PyTorch mean the CPU."""
    return {
        name: _TypeOnAnyDevice(name, (), {"__module__": kind.__module__, "dtype": kind.dtype})
        for name, kind in vars(_tensor_types).items()
        if isinstance(kind, _tensor_types.tensortype)
    }


def iterate(loader: dataloader.DataLoader[Any]) -> Any:
    """Samples are made on the accelerator, which a forked worker cannot use."""
    if trivet.get_default_device().type == "cpu":
        return _iterate_as_pytorch(loader)
    return dataloader._SingleProcessDataLoaderIter(loader)
