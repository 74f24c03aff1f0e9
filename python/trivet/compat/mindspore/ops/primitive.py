"""Primitives: ops as objects, which are made with their attributes and called with tensors."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, ClassVar

from trivet import _lazy

from ..common.api import constexpr  # noqa: F401


class Primitive:
    _function: ClassVar[Any]
    _attribute_names: ClassVar[tuple[str, ...]] = ()
    _defaults: ClassVar[dict[str, Any]] = {}

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        self.name, names = type(self).__name__, self._attribute_names
        if not hasattr(self, "_function"):
            raise NotImplementedError(f"{self.name}: Trivet lacks custom primitives; write a Cell")
        self.attrs = self._defaults | dict(zip(names, args, strict=False)) | kwargs
        if len(args) > len(names) or self.attrs.keys() != set(names):
            raise TypeError(f"{self.name} takes ({', '.join(names)}), got {args} and {kwargs}")
        vars(self).update(self.attrs)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        attributes = {name: self.attrs[name] for name in self._attribute_names}
        return type(self)._function(*args, **kwargs, **attributes)

    def add_prim_attr(self, name: str, value: Any) -> Primitive:
        self.attrs[name] = vars(self)[name] = value
        return self

    def _ignore_hint(self, *args: Any, **kwargs: Any) -> Primitive:
        """These place an op on devices and in memory, and change no result."""
        return self

    shard = set_device = recompute = _ignore_hint

    def __repr__(self) -> str:
        attributes = ", ".join(f"{name}={value}" for name, value in self.attrs.items())
        return f"Prim[{self.name}]" + (f"<{attributes}>" if attributes else "")


PrimitiveWithInfer = PrimitiveWithCheck = Primitive


def _class_for(name: str, function: Callable[..., Any], **members: Any) -> Any:
    module = __name__.replace("primitive", "operations")
    return type(name, (Primitive,), {"__module__": module, "_function": function, **members})


def _primitive(function: Callable[..., Any]) -> Any:
    """Makes a class of a function, whose keyword-only parameters are then the attributes."""
    code = function.__code__
    return _class_for(
        function.__name__,
        function,
        __doc__=function.__doc__,
        _attribute_names=code.co_varnames[code.co_argcount :][: code.co_kwonlyargcount],
        _defaults=function.__kwdefaults__ or {},
    )


__getattr__ = _lazy.importer(__name__, {})
