"""Modules as functions of their parameters."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import trivet
from trivet import Tensor
from trivet.nn import Module
from trivet.nn.modules.batchnorm import _BatchNorm
from trivet.nn.utils import stateless


def functional_call(
    module: Module,
    parameter_and_buffer_dicts: Mapping[str, Tensor] | Sequence[Mapping[str, Tensor]],
    args: Any = None,
    kwargs: dict[str, Any] | None = None,
    *,
    tie_weights: bool = True,
    strict: bool = False,
) -> Any:
    """Calls `module` with these tensors, named as in its state dict, in place of its own."""
    tensors: Any = parameter_and_buffer_dicts
    if not isinstance(tensors, Mapping):
        if not isinstance(tensors, Sequence) or not all(isinstance(x, Mapping) for x in tensors):
            raise ValueError("functional_call: the tensors must be in a dict, or in several dicts")
        counts = Counter(name for part in tensors for name in part)
        if repeated := sorted(name for name, count in counts.items() if count > 1):
            raise ValueError(f"functional_call: {repeated} are in more than one dict")
        tensors = {name: tensor for part in tensors for name, tensor in part.items()}
    return stateless.functional_call(
        module, tensors, args, kwargs, tie_weights=tie_weights, strict=strict
    )


def _stacked(named: list[dict[str, Any]]) -> dict[str, Tensor]:
    stacks = {}
    for name in named[0]:
        tensors = [own[name] for own in named]
        if len({x.requires_grad for x in tensors}) > 1:
            raise RuntimeError(f"'{name}' must require a gradient in every model or in none")
        stacks[name] = trivet.stack(tensors).detach().requires_grad_(tensors[0].requires_grad)
    return stacks


def stack_module_state(models: Sequence[Module]) -> tuple[dict[str, Tensor], dict[str, Tensor]]:
    """The parameters and the buffers of an ensemble, as new leaves with a dim for the models."""
    if len({(type(model), model.training) for model in models}) != 1:
        raise RuntimeError("stack_module_state: expected models of one class, all in one mode")
    parameters = _stacked([dict(model.named_parameters()) for model in models])
    return parameters, _stacked([dict(model.named_buffers()) for model in models])


def replace_all_batch_norm_modules_(root: Module) -> Module:
    """Makes every batch norm keep no running statistics."""
    for module in root.modules():
        if isinstance(module, _BatchNorm):
            module.track_running_stats = False
            for name in ("running_mean", "running_var", "num_batches_tracked"):
                setattr(module, name, None)
    return root
