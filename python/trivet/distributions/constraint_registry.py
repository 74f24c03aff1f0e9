"""For a constraint, a transform from all real numbers onto it."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from . import constraints, transforms
from .transforms import AffineTransform, ComposeTransform, ExpTransform, Transform

Factory = Callable[[Any], Transform]


class ConstraintRegistry:
    def __init__(self) -> None:
        self._registry: dict[type, Factory] = {}

    def register(self, constraint: Any, factory: Factory | None = None) -> Any:
        """Takes a class of constraints or an instance. Without a factory it is a decorator."""
        if factory is None:
            return partial(self.register, constraint)
        kind = constraint if isinstance(constraint, type) else type(constraint)
        if not issubclass(kind, constraints.Constraint):
            raise TypeError(f"expected a Constraint or a class of them, got {constraint!r}")
        self._registry[kind] = factory
        return factory

    def __call__(self, constraint: constraints.Constraint) -> Transform:
        if type(constraint) not in self._registry:
            raise NotImplementedError(f"no transform is registered for {type(constraint).__name__}")
        return self._registry[type(constraint)](constraint)


def _onto_above(allowed: Any) -> Transform:
    return ComposeTransform([ExpTransform(), AffineTransform(allowed.lower_bound, 1)])


def _onto_below(allowed: Any) -> Transform:
    return ComposeTransform([ExpTransform(), AffineTransform(allowed.upper_bound, -1)])


def _onto_interval(allowed: Any) -> Transform:
    low, high = allowed.lower_bound, allowed.upper_bound
    if isinstance(low, (int, float)) and isinstance(high, (int, float)) and (low, high) == (0, 1):
        return transforms.SigmoidTransform()
    return ComposeTransform([transforms.SigmoidTransform(), AffineTransform(low, high - low)])


def _with_common_entries(own: dict[Any, Factory]) -> ConstraintRegistry:
    find = ConstraintRegistry()
    common: dict[Any, Factory] = {
        constraints.real: lambda _: transforms.identity_transform,
        constraints.greater_than: _onto_above,
        constraints.greater_than_eq: _onto_above,
        constraints.less_than: _onto_below,
        constraints.interval: _onto_interval,
        constraints.half_open_interval: _onto_interval,
        constraints.corr_cholesky: lambda _: transforms.CorrCholeskyTransform(),
        constraints.independent: lambda c: transforms.IndependentTransform(
            find(c.base_constraint), c.reinterpreted_batch_ndims
        ),
        constraints.cat: lambda c: transforms.CatTransform([*map(find, c.cseq)], c.dim, c.lengths),
        constraints.stack: lambda c: transforms.StackTransform([*map(find, c.cseq)], c.dim),
    }
    for constraint, factory in (common | own).items():
        find.register(constraint, factory)
    return find


# One to one, with a Jacobian, as sampling needs.
biject_to = _with_common_entries(
    {constraints.simplex: lambda _: transforms.StickBreakingTransform()}
)
# Perhaps many to one, and better conditioned for optimizers.
transform_to = _with_common_entries(
    {
        constraints.simplex: lambda _: transforms.SoftmaxTransform(),
        constraints.lower_cholesky: lambda _: transforms.LowerCholeskyTransform(),
        constraints.positive_definite: lambda _: transforms.PositiveDefiniteTransform(),
        constraints.positive_semidefinite: lambda _: transforms.PositiveDefiniteTransform(),
    }
)
