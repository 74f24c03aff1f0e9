"""Causal masks for `scaled_dot_product_attention` that exist only as a description."""

from __future__ import annotations

import enum
from typing import Any

import trivet
from trivet import Tensor

from ..functional import scaled_dot_product_attention

__all__ = ["CausalBias", "CausalVariant", "causal_lower_right", "causal_upper_left"]


class CausalVariant(enum.IntEnum):
    """The corner of the scores through which the mask's diagonal runs."""

    UPPER_LEFT = 1
    LOWER_RIGHT = 2


class CausalBias(Tensor):
    def __new__(cls, variant: CausalVariant, seq_len_q: int, seq_len_kv: int) -> CausalBias:
        return Tensor._make_subclass(cls, trivet.empty(0))

    def __init__(self, variant: CausalVariant, seq_len_q: int, seq_len_kv: int) -> None:
        self.variant, self.seq_len_q, self.seq_len_kv = variant, seq_len_q, seq_len_kv

    @property
    def _diagonal(self) -> int:
        return 0 if self.variant == CausalVariant.UPPER_LEFT else self.seq_len_kv - self.seq_len_q

    def _materialize(self, device: Any = None) -> Tensor:
        sizes = self.seq_len_q, self.seq_len_kv
        return trivet.ones(sizes, dtype=trivet.bool, device=device).tril(self._diagonal)

    @classmethod
    def __torch_function__(cls, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is not scaled_dot_product_attention:
            return super().__torch_function__(func, types, args, kwargs)
        return _attend(*args, **kwargs or {})

    def __repr__(self) -> str:  # type: ignore[override]
        return repr(self._materialize())


def _attend(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: CausalBias,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    **options: Any,
) -> Tensor:
    if is_causal:
        raise ValueError("a CausalBias is the causal mask, so is_causal must be False")
    mask = attn_mask._materialize(query.device) if attn_mask._diagonal else None
    return scaled_dot_product_attention(query, key, value, mask, dropout_p, mask is None, **options)


def causal_upper_left(*size: int) -> CausalBias:
    return CausalBias(CausalVariant.UPPER_LEFT, *size)


def causal_lower_right(*size: int) -> CausalBias:
    """The last query sees every key, as when the earlier keys come from a cache."""
    return CausalBias(CausalVariant.LOWER_RIGHT, *size)
