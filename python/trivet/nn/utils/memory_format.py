"""Changes the layout of convolutions' weights alone, where `Module.to` changes every tensor's."""

from __future__ import annotations

from typing import Any

from ..modules.conv import _ConvNd
from ..modules.module import Module


def _converted(module: Module, rank: int, memory_format: Any) -> Any:
    for layer in module.modules():
        if isinstance(layer, _ConvNd) and layer.weight.dim() == rank:
            layer.weight.data = layer.weight.detach().clone(memory_format=memory_format)
    return module


def convert_conv2d_weight_memory_format(module: Module, memory_format: Any) -> Any:
    return _converted(module, 4, memory_format)


def convert_conv3d_weight_memory_format(module: Module, memory_format: Any) -> Any:
    return _converted(module, 5, memory_format)
