"""Annotations for arguments that take one number or one for each spatial dim."""

from collections.abc import Sequence

Sizes = int | Sequence[int]
OptionalSizes = int | Sequence[int | None] | None
Ratios = float | Sequence[float]

# PyTorch's spellings, which programs import for their own layers.
_size_any_t = _size_1_t = _size_2_t = _size_3_t = _size_4_t = _size_5_t = _size_6_t = Sizes
_size_any_opt_t = _size_2_opt_t = _size_3_opt_t = OptionalSizes
_ratio_any_t = _ratio_2_t = _ratio_3_t = Ratios
