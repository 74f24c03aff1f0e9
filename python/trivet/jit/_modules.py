"""A portable model as a module."""

from __future__ import annotations

import copy
from typing import Any

from .. import _C
from .._model import Program
from ..nn import Module, Parameter


class ScriptModule(Module):
    def save(self, f: Any, _extra_files: Any = None) -> None:
        from ._files import save

        save(self, f, _extra_files)


class TracedModule(ScriptModule):
    """Holds the weights under their dotted names, so `state_dict`, `to` and optimizers work.

    It shares them with the `original` that was traced, if there is one.
    """

    def __init__(self, model: _C.Model, original: Any = None) -> None:
        super().__init__()
        self._program = Program(model, checks_inputs=original is None)
        self._places = {}
        if isinstance(original, Module):
            _mirror(original, self)
        for name, tensor, kind in model.weights:
            if kind == "constant":
                continue
            *path, key = name.split(".")
            holder = _holder(self, path)
            if kind == "parameter" and original is None:
                tensor = Parameter(tensor, requires_grad=tensor.is_floating_point())
            registry: Any = holder._parameters if kind == "parameter" else holder._buffers
            registry[key] = tensor
            self._places[name] = registry, key

    def forward(self, /, *args: Any, **kwargs: Any) -> Any:
        return self._current_program()(*args, **kwargs)

    @property
    def graph(self) -> str:
        """The model as text, with one line for each op."""
        return str(self._program.model)

    code = inlined_graph = graph

    def _current_program(self) -> Program:
        weights = {name: registry[key] for name, (registry, key) in self._places.items()}
        self._program.weights = weights
        return self._program

    def __deepcopy__(self, memo: dict[int, Any]) -> TracedModule:
        memo[id(self)] = twin = type(self).__new__(type(self))
        vars(twin).update(copy.deepcopy(vars(self), memo))
        return twin

    def __reduce_ex__(self, protocol: Any) -> Any:
        raise RuntimeError("a traced module cannot be pickled: use torch.jit.save")


def _holder(root: Module, path: list[str]) -> Module:
    for name in path:
        root = root._modules.setdefault(name, ScriptModule())
    return root


def _mirror(original: Module, holder: Module) -> None:
    """Keeps what a model does not: the second name of a tied weight, and what is not saved."""
    holder.training = original.training
    holder._parameters.update(original._parameters)
    holder._buffers.update(original._buffers)
    holder._non_persistent_buffers_set.update(original._non_persistent_buffers_set)
    for name, child in original._modules.items():
        if child is not None:
            _mirror(child, _holder(holder, [name]))
