"""Interfaces that MindSpore modelled on PyTorch's."""

from .... import _lazy

__getattr__ = _lazy.importer(__name__, {})
