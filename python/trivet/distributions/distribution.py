"""The base class of all distributions."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import trivet
from trivet import Size, Tensor

from . import constraints
from .utils import lazy_property

Shape = Sequence[int]


class _Undefined:
    """A property that a subclass may define, as a property or as a plain attribute."""

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        if instance is None:
            return self
        raise NotImplementedError(f"{type(instance).__name__} does not define {self.name}")


class Distribution:
    """A batch of distributions. A sample has the shape sample + batch + event."""

    has_rsample = False
    has_enumerate_support = False
    _validate_args = __debug__

    arg_constraints: Any = _Undefined()
    support: Any = _Undefined()
    mean: Any = _Undefined()
    mode: Any = _Undefined()
    variance: Any = _Undefined()

    def __init__(
        self, batch_shape: Shape = (), event_shape: Shape = (), validate_args: bool | None = None
    ) -> None:
        self._batch_shape, self._event_shape = Size(batch_shape), Size(event_shape)
        if validate_args is not None:
            self._validate_args = validate_args
        if self._validate_args:
            self._validate_parameters()
        super().__init__()

    @staticmethod
    def set_default_validate_args(value: bool) -> None:
        if value not in (True, False):
            raise ValueError(f"the value must be a bool, got {value!r}")
        Distribution._validate_args = value

    @property
    def batch_shape(self) -> Size:
        return self._batch_shape

    @property
    def event_shape(self) -> Size:
        return self._event_shape

    @property
    def stddev(self) -> Tensor:
        return self.variance.sqrt()

    def sample(self, sample_shape: Shape = ()) -> Tensor:
        with trivet.no_grad():
            return self.rsample(sample_shape)

    def rsample(self, sample_shape: Shape = ()) -> Tensor:
        """A sample that is differentiable in the parameters."""
        raise self._lacks("rsample")

    def sample_n(self, n: int) -> Tensor:
        return self.sample((n,))

    def log_prob(self, value: Tensor) -> Tensor:
        raise self._lacks("log_prob")

    def cdf(self, value: Tensor) -> Tensor:
        raise self._lacks("cdf")

    def icdf(self, value: Tensor) -> Tensor:
        raise self._lacks("icdf")

    def enumerate_support(self, expand: bool = True) -> Tensor:
        """Every value, along a new first dim."""
        raise self._lacks("enumerate_support")

    def entropy(self) -> Tensor:
        raise self._lacks("entropy")

    def perplexity(self) -> Tensor:
        return self.entropy().exp()

    def expand(self, batch_shape: Shape, _instance: Any = None) -> Any:
        """The same distribution with a larger batch, sharing the memory of the parameters."""
        new = object.__new__(type(self)) if _instance is None else _instance
        vars(new).update(vars(self) | self._expanded(Size(batch_shape)) | vars(new))
        new._batch_shape = Size(batch_shape)
        return new

    def _expanded(self, batch_shape: Size) -> dict[str, Any]:
        """The attributes that `expand` changes."""
        return {
            name: value.expand(batch_shape + value.shape[len(self._batch_shape) :])
            for name in self.arg_constraints
            if (value := vars(self).get(name)) is not None
        }

    def _get_checked_instance(self, cls: type, _instance: Any = None) -> Any:
        """The blank object that a subclass's own `expand` fills in."""
        return object.__new__(type(self)) if _instance is None else _instance

    def _extended_shape(self, sample_shape: Shape = ()) -> Size:
        return Size((*sample_shape, *self._batch_shape, *self._event_shape))

    def _enumerated(self, values: Tensor, expand: bool) -> Tensor:
        values = values.view(-1, *[1] * len(self._batch_shape), *self._event_shape)
        return values.expand(-1, *self._extended_shape()) if expand else values

    def _lacks(self, method: str) -> NotImplementedError:
        return NotImplementedError(f"{type(self).__name__} does not define {method}")

    def _defines(self, name: str) -> bool:
        return name in vars(self) or not isinstance(getattr(type(self), name), _Undefined)

    def _validate_parameters(self) -> None:
        for name, allowed in (
            self.arg_constraints.items() if self._defines("arg_constraints") else ()
        ):
            is_lazy = isinstance(getattr(type(self), name, None), lazy_property)
            if not constraints.is_dependent(allowed) and (name in vars(self) or not is_lazy):
                self._require(allowed, getattr(self, name), f"the parameter {name}")

    def _validate_sample(self, value: Tensor) -> None:
        if not isinstance(value, Tensor):
            raise ValueError(f"the value must be a tensor, got {type(value).__name__}")
        expected, event = self._extended_shape(), self._event_shape
        pairs = zip(reversed(value.shape), reversed(expected), strict=False)
        fits = all(1 in pair or pair[0] == pair[1] for pair in pairs)
        if not fits or value.shape[value.dim() - len(event) :] != event:
            raise ValueError(
                f"a value must broadcast with the batch {list(self._batch_shape)} and end in the "
                f"event {list(event)}, got sizes {list(value.shape)}"
            )
        if self._defines("support"):
            self._require(self.support, value, "a value")

    def _check(self, value: Tensor) -> None:
        if self._validate_args:
            self._validate_sample(value)

    def _require(self, allowed: constraints.Constraint, value: Any, what: str) -> None:
        holds = allowed.check(trivet.as_tensor(value))
        if not holds.is_meta and not trivet._C.read_for_op("validate_args", bool, holds.all()):
            raise ValueError(
                f"{what} of {type(self).__name__} must satisfy the constraint {allowed}, but "
                f"found invalid values:\n{value}"
            )

    def __repr__(self) -> str:
        given = {name: vars(self)[name] for name in self.arg_constraints if name in vars(self)}
        shown = [f"{name}: {x if x.numel() == 1 else x.shape}" for name, x in given.items()]
        return f"{type(self).__name__}({', '.join(shown)})"
