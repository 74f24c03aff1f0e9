"""The names with which each paragraph of this folder starts."""

# ruff: noqa: F401

import collections
import copy
import functools
import inspect
import io
import itertools
import json
import math
import operator
import pickle
import random
import warnings
import weakref

import numpy as np
import torch
import torch.distributions as D
import torch.nn.functional as F
from torch import Tensor, nn, optim
from torch.utils.data import *  # noqa: F403

x, v, img = torch.randn(3, 4), torch.randn(5), torch.randn(2, 3, 4, 4)
i = torch.tensor([2, 0, 1])
w = torch.randn(3, requires_grad=True)
net = nn.Sequential(nn.Linear(4, 3), nn.BatchNorm1d(3), nn.ReLU(), nn.Linear(3, 2))
lin = nn.Linear(4, 2)


def error(function):
    try:
        function()
    except Exception as raised:
        return type(raised).__name__


def reloaded(value, **options):
    file = io.BytesIO()
    torch.save(value, file)
    file.seek(0)
    return torch.load(file, **options)
