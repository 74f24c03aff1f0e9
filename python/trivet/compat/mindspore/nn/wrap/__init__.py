"""Wrappers for training."""

# ruff: noqa: F401

from .cell_wrapper import TrainOneStepCell, WithEvalCell, WithLossCell
from .loss_scale import (
    DynamicLossScaleUpdateCell,
    FixedLossScaleUpdateCell,
    TrainOneStepWithLossScaleCell,
)
