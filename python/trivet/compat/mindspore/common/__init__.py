"""Tensors, parameters, dtypes and seeds."""

# ruff: noqa: F401, F403

from .... import _lazy
from . import dtype
from .dtype import *
from .parameter import Parameter, ParameterTuple
from .seed import get_seed, set_seed
from .tensor import Tensor

__getattr__ = _lazy.importer(
    __name__,
    {"api": ["jit", "jit_class", "JitConfig", "*_inline", "ms_function", "mutable", "recompute"]},
)
