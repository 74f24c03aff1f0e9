"""A training step that scales the loss, and skips the update when a gradient overflows."""

from __future__ import annotations

from typing import Any

import trivet

from ... import _scaling, ops
from ...common.dtype import float32, int32
from ...common.parameter import Parameter
from ...common.tensor import Tensor
from ..cell import Cell
from .cell_wrapper import TrainOneStepCell


class FixedLossScaleUpdateCell(Cell):
    def __init__(self, loss_scale_value: float) -> None:
        super().__init__()
        self.loss_scale_value = loss_scale_value

    def get_loss_scale(self) -> float:
        return self.loss_scale_value

    def construct(self, loss_scale: Any, overflow: Any) -> Any:
        return overflow


class DynamicLossScaleUpdateCell(FixedLossScaleUpdateCell):
    def __init__(self, loss_scale_value: float, scale_factor: float, scale_window: int) -> None:
        super().__init__(loss_scale_value)
        self.scale_factor, self.scale_window = scale_factor, scale_window
        self.cur_iter = Parameter(Tensor(1, int32), "current_iterator_step")
        self.last_overflow_iter = Parameter(Tensor(0, int32), "last_overflow_iterator_step")

    def construct(self, loss_scale: Any, overflow: Any) -> Any:
        streak = self.cur_iter - self.last_overflow_iter - 1
        is_finite = trivet.logical_not(overflow)
        _scaling.adjust(loss_scale, streak, is_finite, self.scale_factor, self.scale_window)
        self.last_overflow_iter.set_data(self.cur_iter - streak)
        self.cur_iter.set_data(self.cur_iter + 1)
        return overflow


class TrainOneStepWithLossScaleCell(TrainOneStepCell):
    """Returns the loss, whether the step overflowed, and the scale for the next one."""

    def __init__(self, network: Any, optimizer: Any, scale_sense: Any) -> None:
        super().__init__(network, optimizer)
        self.loss_scaling_manager = scale_sense if isinstance(scale_sense, Cell) else None
        if isinstance(scale_sense, Cell):
            scale_sense = Tensor(float(scale_sense.get_loss_scale()), float32)
        if not isinstance(scale_sense, Tensor):
            raise TypeError(f"scale_sense must be a Cell or a Tensor, got {type(scale_sense)}")
        if scale_sense.size != 1:
            raise ValueError(f"scale_sense must hold one number, got shape {scale_sense.shape}")
        self.scale_sense = Parameter(scale_sense)
        self.hyper_map = ops.HyperMap()

    def set_sense_scale(self, sens: Any) -> None:
        self.scale_sense.set_data(sens)

    def start_overflow_check(self, pre_cond: Any, compute_input: Any) -> tuple[Any, Any]:
        """Nothing needs starting, as the test looks at the gradients themselves."""
        return False, compute_input

    def get_overflow_status(self, status: Any, compute_output: Any) -> Any:
        """True on every rank if it is on one, even for gradients that are not yet combined."""
        overflow = trivet.logical_not(_scaling.all_finite(compute_output))
        return ops.AllReduce(ops.ReduceOp.MAX)(overflow) if self.reducer_flag else overflow

    def process_loss_scale(self, overflow: Any) -> Any:
        manager = self.loss_scaling_manager
        return overflow if manager is None else manager(self.scale_sense, overflow)

    def construct(self, *inputs: Any) -> tuple[Any, Any, Any]:
        scale = trivet.reshape(self.scale_sense, ())
        loss, gradients = self._loss_and_gradients(inputs, scale)
        gradients = self.grad_reducer(_scaling.multiplied(gradients, 1 / scale))
        overflow = self.get_overflow_status(None, gradients)
        if not self.process_loss_scale(overflow):
            self.optimizer(gradients)
        return loss, overflow, trivet.clone(self.scale_sense)
