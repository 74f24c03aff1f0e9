"""Makes a module's tensor a function of others, which are what is stored and trained."""

from __future__ import annotations

import copy
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, NoReturn

import trivet
from trivet import Tensor

from ..modules.container import ModuleDict, ModuleList
from ..modules.module import Module
from ..parameter import Parameter


class _Cache(threading.local):
    values: dict[Module, Tensor] | None = None


_cache = _Cache()


@contextmanager
def cached() -> Iterator[None]:
    """Computes each parametrized tensor at most once, as a recurrent layer needs."""
    outer = _cache.values
    _cache.values = {} if outer is None else outer
    try:
        yield
    finally:
        _cache.values = outer


def _value_of(chain: Module) -> Tensor:
    if _cache.values is None:
        return chain()
    if chain not in _cache.values:
        _cache.values[chain] = chain()
    return _cache.values[chain]


class ParametrizationList(ModuleList):
    """A chain of functions, with the tensors that it starts from: `original`, or several."""

    def __init__(self, modules: Sequence[Module], original: Tensor, unsafe: bool = False) -> None:
        super().__init__(modules)
        self.unsafe = unsafe
        stored: Any = original
        with trivet.no_grad():
            for module in reversed(modules):
                # At first, a function without an inverse takes the tensor as it is.
                with suppress(NotImplementedError):
                    stored = getattr(module, "right_inverse", lambda same: same)(stored)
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

    @trivet.no_grad()
    def right_inverse(self, value: Any) -> None:
        """Sets the originals so that the chain gives `value`."""
        for module in reversed(list(self)):
            if not hasattr(module, "right_inverse"):
                raise RuntimeError(
                    f"to be assigned to, {type(module).__name__} needs right_inverse"
                )
            value = module.right_inverse(value)
        parts = [value] if self.is_tensor else value
        given, kept = ([getattr(x, "dtype", x) for x in xs] for xs in (parts, self.originals()))
        if given != kept:
            raise ValueError(f"right_inverse must give tensors of {kept}, got {given}")
        for tensor, part in zip(self.originals(), parts, strict=True):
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
            lambda self: _value_of(self.parametrizations[name]),
            lambda self, value: self.parametrizations[name].right_inverse(value),
        )

    accessors = {name: accessor(name) for name in getattr(module, "parametrizations", ())}
    copying = {"__deepcopy__": getattr(plain, "__deepcopy__", _deep_copy), "__reduce__": _refuse}
    own = type(f"Parametrized{plain.__name__}", (plain,), accessors | copying)
    module.__class__ = own if accessors else plain


def _deep_copy(module: Module, memo: dict[int, Any]) -> Module:
    memo[id(module)] = twin = object.__new__(type(module))
    twin.__setstate__(copy.deepcopy(vars(module), memo))
    return twin


def _refuse(module: Module) -> NoReturn:
    raise RuntimeError(
        "a parametrized module has a class of its own, which cannot be pickled: save its "
        "state_dict(), or call remove_parametrizations first"
    )


def register_parametrization(
    module: Module, tensor_name: str, parametrization: Module, *, unsafe: bool = False
) -> Any:
    """Afterwards, reading the tensor calls `parametrization`, and assigning calls its inverse."""
    value = getattr(module, tensor_name, None)
    if not isinstance(value, Tensor):
        raise ValueError(f"{type(module).__name__} has no tensor named '{tensor_name}'")
    parametrization.train(module.training)
    before = value.data
    if is_parametrized(module, tensor_name):
        if not unsafe:
            _check_alike(parametrization(value), before)
        chain = module.parametrizations[tensor_name].append(parametrization)
        chain.unsafe |= unsafe
        return module
    try:
        chain = ParametrizationList([parametrization], value, unsafe)
        if not unsafe:
            _check_alike(chain(), before)
    except Exception:
        value.data = before
        raise
    _install(module, tensor_name, chain)
    return module


def _check_alike(result: Any, tensor: Tensor) -> None:
    before = tensor.shape, tensor.dtype
    after = (result.shape, result.dtype) if isinstance(result, Tensor) else type(result)
    if after != before:
        raise ValueError(f"a parametrization must keep {before} unless unsafe=True, got {after}")


def _install(module: Module, name: str, chain: ParametrizationList) -> None:
    plain = type_before_parametrizations(module)
    if name in module._parameters or name in module._buffers or name in vars(module):
        delattr(module, name)
    if not is_parametrized(module):
        module.parametrizations = ModuleDict()
    module.parametrizations[name] = chain
    _set_class(module, plain)


def transfer_parametrizations_and_params(
    from_module: Module, to_module: Module, tensor_name: str | None = None
) -> Any:
    """Makes `to_module` share the parametrizations and originals of one tensor, or of all."""
    for name, chain in getattr(from_module, "parametrizations", {}).items():
        if tensor_name in (None, name):
            _install(to_module, name, chain)
    return to_module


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
