"""Optimizers."""

# ruff: noqa: F401

from .adam import Adam, AdaMax, AdamWeightDecay
from .momentum import SGD, Momentum
from .optimizer import Optimizer
from .rmsprop import Adadelta, Adagrad, RMSProp
