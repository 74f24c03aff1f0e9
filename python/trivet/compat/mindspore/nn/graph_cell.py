"""A loaded model as a cell."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import trivet
from trivet import _C
from trivet._model import Program

from ..common.parameter import Parameter
from ..common.tensor import Tensor, map_tensors
from .cell import Cell


class GraphCell(Cell):
    """Runs what `mindspore.load` read. Each cell has its own parameters, and can be trained."""

    def __init__(self, graph: _C.Model, params_init: Mapping[str, Any] | None = None) -> None:
        super().__init__(auto_prefix=True)
        if not isinstance(graph, _C.Model):
            raise TypeError(f"GraphCell takes what `load` returns, got {type(graph).__name__}")
        if not isinstance(params_init, Mapping | None):
            raise TypeError(f"params_init must be a dict, got {type(params_init).__name__}")
        self.graph = graph
        self._program = Program(graph)
        device = trivet.get_default_device()
        for name, stored, kind in graph.weights:
            if kind == "constant":
                continue
            value = (params_init or {}).get(name, stored)
            if not isinstance(value, trivet.Tensor):
                raise TypeError(f"params_init: {name} must be a tensor, got {type(value).__name__}")
            if value.dtype != stored.dtype or tuple(value.shape) != tuple(stored.shape):
                raise ValueError(
                    f"params_init: {name} must be {stored.dtype} of shape {tuple(stored.shape)}, "
                    f"got {value.dtype} of shape {tuple(value.shape)}"
                )
            is_trained = kind == "parameter" and stored.is_floating_point()
            self._params[name] = Parameter(value.to(device), name, requires_grad=is_trained)

    def construct(self, *inputs: Any) -> Any:
        self._program.weights = dict(self._params)
        return map_tensors(lambda x: x.as_subclass(Tensor), self._program(*inputs))
