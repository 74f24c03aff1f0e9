"""The Kullback-Leibler divergence, by a formula for each pair of classes."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from trivet import Tensor

from .distribution import Distribution

Formula = Callable[[Any, Any], Tensor]

_KL_REGISTRY: dict[tuple[type, type], Formula] = {}


def register_kl(type_p: type, type_q: type) -> Callable[[Formula], Formula]:
    """Decorates the formula for these classes and their subclasses."""
    if not all(
        isinstance(kind, type) and issubclass(kind, Distribution) for kind in (type_p, type_q)
    ):
        raise TypeError(f"expected two classes of distributions, got {type_p} and {type_q}")

    def register(formula: Formula) -> Formula:
        _KL_REGISTRY[type_p, type_q] = formula
        _closest_formula.cache_clear()
        return formula

    return register


@functools.cache
def _closest_formula(type_p: type, type_q: type) -> Formula | None:
    pairs = ((first, second) for first in type_p.__mro__ for second in type_q.__mro__)
    return next((_KL_REGISTRY[pair] for pair in pairs if pair in _KL_REGISTRY), None)


def no_formula(p: Distribution, q: Distribution) -> NotImplementedError:
    return NotImplementedError(
        f"no KL(p || q) is registered for {type(p).__name__} and {type(q).__name__}; add one with "
        "register_kl"
    )


def kl_divergence(p: Distribution, q: Distribution) -> Tensor:
    """The mean of log p(x) - log q(x) for x from p."""
    formula = _closest_formula(type(p), type(q))  # type: ignore[arg-type]
    if formula is None:
        raise no_formula(p, q)
    return formula(p, q)
