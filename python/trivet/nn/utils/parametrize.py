"""Makes a module's tensor a function of others, which are what is stored and trained."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import trivet
from trivet import Tensor

from ..modules.container import ModuleDict, ModuleList
from ..modules.module import Module
from ..parameter import Parameter


class ParametrizationList(ModuleList):
    """A chain of functions, with the tensors that it starts from: `original`, or several."""

    def __init__(self, modules: Sequence[Module], original: Tensor) -> None:
        super().__init__(modules)
        stored = self._inverted(original)
        self.is_tensor = isinstance(stored, Tensor)
        self.ntensors = 1 if self.is_tensor else len(stored)
        if self.is_tensor:
            original.data = stored  # the same object, which an optimizer may hold
            stored = [original]
        elif isinstance(original, Parameter):
            stored = [Parameter(part, original.requires_grad) for part in stored]
        register = (
            self.register_parameter if isinstance(original, Parameter) else self.register_buffer
        )
        for name, tensor in zip(self._names(), stored, strict=True):
            register(name, tensor)

    def _names(self) -> list[str]:
        return ["original"] if self.is_tensor else [f"original{i}" for i in range(self.ntensors)]

    def originals(self) -> list[Tensor]:
        return [getattr(self, name) for name in self._names()]

    def _inverted(self, value: Any) -> Any:
        with trivet.no_grad():
            for module in reversed(list(self)):
                if hasattr(module, "right_inverse"):
                    value = module.right_inverse(value)
        return value

    def right_inverse(self, value: Tensor) -> None:
        """Sets the originals so that the chain gives `value`."""
        stored = self._inverted(value)
        for tensor, part in zip(
            self.originals(), [stored] if self.is_tensor else stored, strict=True
        ):
            tensor.data = part

    def forward(self) -> Tensor:
        values = self.originals()
        for module in self:
            values = [module(*values)]
        return values[0]


def is_parametrized(module: Module, tensor_name: str | None = None) -> bool:
    chains = getattr(module, "parametrizations", ())
    return len(chains) > 0 if tensor_name is None else tensor_name in chains


def type_before_parametrizations(module: Module) -> type:
    return type(module).__bases__[0] if is_parametrized(module) else type(module)


def _set_class(module: Module, plain: type) -> None:
    """Only a class can have properties, so a parametrized module gets a class of its own."""

    def accessor(name: str) -> property:
        return property(
            lambda self: self.parametrizations[name](),
            lambda self, value: self.parametrizations[name].right_inverse(value),
        )

    accessors = {name: accessor(name) for name in getattr(module, "parametrizations", ())}
    module.__class__ = (
        type(f"Parametrized{plain.__name__}", (plain,), accessors) if accessors else plain
    )


def register_parametrization(
    module: Module, tensor_name: str, parametrization: Module, *, unsafe: bool = False
) -> Any:
    """Afterwards, reading the tensor calls `parametrization`, and assigning calls its inverse."""
    value = getattr(module, tensor_name, None)
    if not isinstance(value, Tensor):
        raise ValueError(f"{type(module).__name__} has no tensor named '{tensor_name}'")
    plain, before = type_before_parametrizations(module), (value.shape, value.dtype)
    parametrization.train(module.training)
    if is_parametrized(module, tensor_name):
        chain = module.parametrizations[tensor_name].append(parametrization)
    else:
        chain = ParametrizationList([parametrization], value)
        delattr(module, tensor_name)
        if not is_parametrized(module):
            module.parametrizations = ModuleDict()
        module.parametrizations[tensor_name] = chain
        _set_class(module, plain)
    if not unsafe and (after := ((result := chain()).shape, result.dtype)) != before:
        raise ValueError(f"a parametrization must keep {before} unless unsafe=True, got {after}")
    return module


def remove_parametrizations(
    module: Module, tensor_name: str, leave_parametrized: bool = True
) -> Any:
    """Leaves a plain tensor: the present value, or else the original."""
    if not is_parametrized(module, tensor_name):
        raise ValueError(f"'{tensor_name}' is not parametrized")
    plain, chain = type_before_parametrizations(module), module.parametrizations[tensor_name]
    if not (leave_parametrized or chain.is_tensor):
        raise ValueError(f"'{tensor_name}' has several originals, so it must be left parametrized")
    tensor = chain.originals()[0]
    if leave_parametrized:
        with trivet.no_grad():
            tensor.data = chain()
    del module.parametrizations[tensor_name]
    if not is_parametrized(module):
        del module.parametrizations
    _set_class(module, plain)
    if isinstance(tensor, Parameter):
        module.register_parameter(tensor_name, tensor)
    else:
        module.register_buffer(tensor_name, tensor)
    return module
