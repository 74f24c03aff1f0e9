"""Callbacks for `Model`."""

# ruff: noqa: F401

from ..... import _lazy
from ._callback import Callback, LambdaCallback, RunContext
from ._checkpoint import CheckpointConfig, ModelCheckpoint, OnRequestExit
from ._monitors import History, LossMonitor, TimeMonitor
from ._steering import EarlyStopping, LearningRateScheduler, ReduceLROnPlateau

__getattr__ = _lazy.importer(__name__, {})
