"""What the hooks of weight_norm and spectral_norm share."""

from __future__ import annotations

from typing import Any

import trivet
from trivet import Tensor

from ..modules.module import Module
from ..parameter import Parameter


class RecomputingHook:
    """Before each call, sets the attribute `name` from the tensors named `name` + a suffix."""

    name: str
    suffixes: tuple[str, ...]

    def compute_weight(self, module: Module) -> Tensor:
        raise NotImplementedError

    def final_weight(self, module: Module) -> Tensor:
        return self.compute_weight(module)

    def tensors(self, module: Module) -> list[Tensor]:
        return [getattr(module, self.name + suffix) for suffix in self.suffixes]

    def __call__(self, module: Module, inputs: Any) -> None:
        setattr(module, self.name, self.compute_weight(module))

    @classmethod
    def _key_in(cls, module: Module, name: str) -> int | None:
        hooks = module._forward_pre_hooks.items()
        return next(
            (key for key, hook in hooks if isinstance(hook, cls) and hook.name == name), None
        )

    def install(self, module: Module) -> Parameter:
        """Takes the parameter out of the module, and returns it."""
        if self._key_in(module, self.name) is not None:
            raise RuntimeError(f"'{self.name}' already has a {type(self).__name__}")
        parameter = module.get_parameter(self.name)
        delattr(module, self.name)
        module.register_forward_pre_hook(self)
        return parameter

    @classmethod
    def remove(cls, module: Module, name: str) -> None:
        """Leaves a plain parameter with the present value."""
        key = cls._key_in(module, name)
        if key is None:
            raise ValueError(f"'{name}' has no {cls.__name__}")
        hook = module._forward_pre_hooks.pop(key)
        with trivet.no_grad():
            setattr(module, name, Parameter(hook.final_weight(module)))
        for suffix in cls.suffixes:
            delattr(module, name + suffix)
