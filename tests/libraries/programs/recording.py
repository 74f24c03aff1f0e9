"""A program here is a set of cases that run on either framework. This is what they share."""

from collections.abc import Mapping

import numpy as np
import torch

CASES = {}


def case(function):
    CASES[function.__name__] = function
    return function


def leaves(value, path=""):
    """Pairs of a path and a plain value. A tensor is its class, its dtype and its elements."""
    if isinstance(value, torch.Tensor):
        yield f"{path}.type", f"{type(value).__name__} of {value.dtype}"
        yield path, (value.float() if value.dtype == torch.bfloat16 else value).numpy(force=True)
    elif isinstance(value, Mapping):
        for key, item in value.items():
            yield from leaves(item, f"{path}[{key!r}]")
    elif isinstance(value, (tuple, list)):
        for index, item in enumerate(value):
            yield from leaves(item, f"{path}[{index}]")
    elif isinstance(value, (float, np.ndarray, np.generic)):
        yield path, np.asarray(value)
    else:
        yield path, value if isinstance(value, (int, str, type(None))) else type(value).__name__


def error_of(function, *arguments):
    try:
        function(*arguments)
    except Exception as error:
        return type(error).__name__
    raise AssertionError("no error")


def gradient_sizes(model, loss):
    loss.backward()
    return torch.stack([p.grad.norm() for p in model.parameters() if p.grad is not None])


def without_dropout(model):
    """The frameworks draw different masks."""
    for module in model.modules():
        if isinstance(module, torch.nn.Dropout):
            module.p = 0.0
    return model
