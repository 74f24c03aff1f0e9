"""PyTorch's layers and losses as cells, with PyTorch's arguments and parameter names."""

from __future__ import annotations

import itertools
from typing import Any, ClassVar

import trivet
from trivet import _lazy

from ...common.parameter import Parameter
from ...common.tensor import map_tensors, through_plain_tensors
from ...nn import Cell, Linear  # noqa: F401  (it takes initializers)

_own_submodule = _lazy.importer(__name__, {})


def _widened(x: Any) -> Any:
    return x.long() if x.dtype == trivet.int32 else x


class _Layer(Cell):
    """Owns the weights, and lends them to one of Trivet's modules for each call."""

    _module_class: ClassVar[Any]

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__()
        module = self._module_class(*args, **kwargs)
        if module._modules:
            raise NotImplementedError(f"Trivet lacks mint.nn.{self.cls_name}")
        for name, value in itertools.chain(module._parameters.items(), module._buffers.items()):
            if value is not None:
                setattr(self, name, Parameter(value, name, value.requires_grad))
        self._module = module

    def construct(self, *args: Any, **kwargs: Any) -> Any:
        module = self._module
        module.training = self.training
        for name, weight in self._params.items():
            members = module._buffers if name in module._buffers else module._parameters
            members[name] = weight.as_subclass(trivet.Tensor)
        if self.cls_name.endswith("Loss"):  # MindSpore's labels are usually int32
            args = map_tensors(_widened, args)
        return through_plain_tensors(module.forward)(*args, **kwargs)

    def __getattr__(self, name: str) -> Any:
        if name in self.__dict__.get("_params", ()) or "_module" not in self.__dict__:
            return super().__getattr__(name)
        return getattr(self._module, name)

    def extend_repr(self) -> str:
        return str(self._module.extra_repr())


def __getattr__(name: str) -> Any:
    module_class = getattr(trivet.nn, name, None)
    if not (isinstance(module_class, type) and issubclass(module_class, trivet.nn.Module)):
        return _own_submodule(name)
    members = {"_module_class": module_class, "__module__": __name__}
    return globals().setdefault(name, type(name, (_Layer,), members))
