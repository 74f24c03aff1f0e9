"""Waiting for the device, and checking that it computes."""

from ... import _C, _lazy
from .context import get_context


def synchronize() -> None:
    _C.synchronize(_C.get_default_device())


def run_check() -> None:
    target = get_context("device_target")
    if _C.ones(2).sum().item() != 2:
        raise RuntimeError(f"run_check: {target} computed a wrong sum")
    print(f"Trivet stands in for MindSpore, and computes on {target}.")


__getattr__ = _lazy.importer(__name__, {})
