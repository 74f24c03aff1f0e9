"""Cells that join a network with its loss and its optimizer. They rename no parameter."""

from __future__ import annotations

from typing import Any

import trivet

from ... import ops, parallel
from ...common.dtype import float32
from ...communication import management
from .._calling import cast_floats
from ..cell import Cell
from ..layer.basic import Identity
from .grad_reducer import DistributedGradReducer


class WithLossCell(Cell):
    def __init__(self, backbone: Any, loss_fn: Any) -> None:
        super().__init__(auto_prefix=False)
        self._backbone, self._loss_fn = backbone, loss_fn

    @property
    def backbone_network(self) -> Any:
        return self._backbone

    def construct(self, data: Any, label: Any) -> Any:
        return self._loss_fn(self._backbone(data), label)


class WithEvalCell(Cell):
    def __init__(self, network: Any, loss_fn: Any, add_cast_fp32: bool = False) -> None:
        super().__init__(auto_prefix=False)
        self._network, self._loss_fn, self.add_cast_fp32 = network, loss_fn, add_cast_fp32

    def construct(self, data: Any, label: Any) -> tuple[Any, Any, Any]:
        outputs = self._network(data)
        if self.add_cast_fp32:
            outputs, label = cast_floats((outputs, label), float32)
        return self._loss_fn(outputs, label), outputs, label


class ForwardValueAndGrad(Cell):
    """Returns `network`'s outputs, and the gradients that `ops.GradOperation` would give."""

    def __init__(
        self,
        network: Any,
        weights: Any = None,
        get_all: bool = False,
        get_by_list: bool = False,
        sens_param: bool = False,
    ) -> None:
        super().__init__(auto_prefix=False)
        self.network, self.weights = network, weights
        self.grad = ops.GradOperation(get_all, get_by_list, sens_param)

    def construct(self, *inputs: Any) -> tuple[Any, Any]:
        outputs = []

        def forward(*args: Any) -> Any:
            outputs.append(self.network(*args))
            return outputs[0]

        gradients = self.grad(forward, self.weights)(*inputs)
        return ops.stop_gradient(outputs[0]), gradients


class TrainOneStepCell(Cell):
    """Runs `network`, which returns the loss, and updates its weights.

    `sens` multiplies the gradients, and the optimizer's `loss_scale` is there to undo that.
    """

    def __init__(
        self, network: Any, optimizer: Any, sens: float | None = None, return_grad: bool = False
    ) -> None:
        super().__init__(auto_prefix=False)
        if sens == 0:
            raise ValueError("TrainOneStepCell: sens must not be zero")
        self.network, self.optimizer = network, optimizer
        self.weights = optimizer.parameters
        self.sens, self.return_grad = 1.0 if sens is None else sens, return_grad
        self.reducer_flag = parallel._is_data_parallel()
        self.grad_reducer = (
            DistributedGradReducer(self.weights) if self.reducer_flag else Identity()
        )
        if self.reducer_flag and parallel.get_auto_parallel_context("parameter_broadcast"):
            from trivet.distributed._replicas import copy_from_first_rank

            state = list(network.get_parameters())
            copy_from_first_rank("parameter_broadcast", state, management._group_named(None))
        # For subclasses that write their own step.
        self.grad = ops.GradOperation(get_by_list=True, sens_param=True)

    def _loss_and_gradients(self, inputs: tuple[Any, ...], scale: Any) -> tuple[Any, Any]:
        def forward() -> tuple[Any, Any]:
            loss = self.network(*inputs)
            first, *others = map(trivet.sum, loss if isinstance(loss, tuple) else [loss])
            return sum(others, first) * scale, loss

        (_, loss), gradients = ops.value_and_grad(forward, None, self.weights, has_aux=True)()
        return loss, gradients

    def construct(self, *inputs: Any) -> Any:
        loss, gradients = self._loss_and_gradients(inputs, self.sens)
        gradients = self.grad_reducer(gradients)
        self.optimizer(gradients)
        if not self.return_grad:
            return loss
        return loss, {each.name: found for each, found in zip(self.weights, gradients, strict=True)}
