"""Optimizers."""

# ruff: noqa: F401

from .adam import Adam, AdaMax, AdamWeightDecay
from .layerwise import LARS, AdaFactor, Lamb
from .momentum import SGD, Momentum
from .optimizer import Optimizer
from .rmsprop import Adadelta, Adagrad, RMSProp
