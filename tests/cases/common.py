"""What the cases share. Inputs come from NumPy, so they are the same under any framework."""

import os

import numpy as np
import torch

DEVICE = os.environ.get("CASE_DEVICE", "cpu")
rng = np.random.default_rng()


def seed(value):
    rng.bit_generator.state = np.random.PCG64(value).state


def draw(*shape, scale=1.0):
    values = scale * rng.standard_normal(shape)
    return torch.from_numpy(values.astype(np.float32)).to(DEVICE)


def fill(module, scale=0.4):
    module.to(DEVICE)
    with torch.no_grad():
        for parameter in module.parameters():
            parameter.copy_(draw(*parameter.shape, scale=scale))
    return module


def digest(tensor):
    """A position-weighted sum and the mean magnitude, both taken on the host."""
    values = tensor.detach().cpu().double().numpy().reshape(-1)
    weights = np.cos(0.9 * np.arange(values.size) + 0.2)
    return [float(values @ weights / np.sqrt(values.size)), float(np.abs(values).mean())]
