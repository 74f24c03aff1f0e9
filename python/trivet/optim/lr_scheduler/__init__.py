"""Learning-rate schedules. Call a scheduler's `step` after its optimizer's.

Most schedules scale the current rate rather than set it, so several can act on one optimizer.
Attributes have PyTorch's names because they are the keys of `state_dict`.
"""

from ._base import LRScheduler, _LRScheduler
from ._compound import ChainedScheduler, SequentialLR
from ._cyclic import CosineAnnealingWarmRestarts, CyclicLR, OneCycleLR
from ._decay import (
    ConstantLR,
    CosineAnnealingLR,
    ExponentialLR,
    LambdaLR,
    LinearLR,
    MultiplicativeLR,
    MultiStepLR,
    PolynomialLR,
    StepLR,
)
from ._plateau import ReduceLROnPlateau

__all__ = [
    "ChainedScheduler",
    "ConstantLR",
    "CosineAnnealingLR",
    "CosineAnnealingWarmRestarts",
    "CyclicLR",
    "ExponentialLR",
    "LRScheduler",
    "LambdaLR",
    "LinearLR",
    "MultiStepLR",
    "MultiplicativeLR",
    "OneCycleLR",
    "PolynomialLR",
    "ReduceLROnPlateau",
    "SequentialLR",
    "StepLR",
    "_LRScheduler",
]

# A pickled scheduler names this module, as PyTorch's does.
for _name in __all__:
    globals()[_name].__module__ = __name__
