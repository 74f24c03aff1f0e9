"""Choices of loss scaling for `Model`."""

from __future__ import annotations

from .. import _checks
from ..nn.cell import Cell
from ..nn.wrap.loss_scale import DynamicLossScaleUpdateCell, FixedLossScaleUpdateCell


class LossScaleManager:
    def get_loss_scale(self) -> float:
        raise NotImplementedError

    def get_update_cell(self) -> Cell | None:
        """None if overflows are not looked for."""
        raise NotImplementedError

    def get_drop_overflow_update(self) -> bool:
        return True

    def update_loss_scale(self, overflow: bool) -> None:
        pass


class FixedLossScaleManager(LossScaleManager):
    """Without `drop_overflow_update`, the optimizer must be given the same `loss_scale`."""

    def __init__(self, loss_scale: float = 128.0, drop_overflow_update: bool = True) -> None:
        self._loss_scale = _checks.at_least(loss_scale, "loss_scale", 1)
        self._drops = drop_overflow_update

    def get_loss_scale(self) -> float:
        return self._loss_scale

    def get_update_cell(self) -> Cell | None:
        return FixedLossScaleUpdateCell(self._loss_scale) if self._drops else None

    def get_drop_overflow_update(self) -> bool:
        return self._drops


class DynamicLossScaleManager(LossScaleManager):
    """Follows, on the host, the scale that its update cell keeps on the device."""

    bad_step_max = 1000

    def __init__(
        self, init_loss_scale: float = 2**24, scale_factor: float = 2, scale_window: int = 2000
    ) -> None:
        self.loss_scale = _checks.at_least(init_loss_scale, "init_loss_scale", 1)
        self.scale_factor = _checks.positive(scale_factor, "scale_factor")
        self.scale_window = _checks.whole(scale_window, "scale_window")
        self.bad_step = self._good_steps = 0

    def get_loss_scale(self) -> float:
        return self.loss_scale

    def get_update_cell(self) -> Cell:
        return DynamicLossScaleUpdateCell(self.loss_scale, self.scale_factor, self.scale_window)

    def update_loss_scale(self, overflow: bool) -> None:
        self.bad_step = self.bad_step + 1 if overflow else 0
        self._good_steps = 0 if overflow else self._good_steps + 1
        if overflow:
            self.loss_scale = max(self.loss_scale / self.scale_factor, 1)
        elif self._good_steps % self.scale_window == 0:
            self.loss_scale *= self.scale_factor
        if self.bad_step > self.bad_step_max:
            raise RuntimeError(f"the gradients have overflowed in {self.bad_step} steps in a row")
