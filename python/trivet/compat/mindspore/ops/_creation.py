"""New tensors: constant, counted and random."""

from __future__ import annotations

from typing import Any

import trivet
from trivet import _C

from ..common.seed import _stream_of
from ..common.tensor import Tensor, adopt
from . import _support

globals().update(_support.borrowed(_C, "ones_like zeros_like"))


def zeros(size: Any, dtype: Any = None) -> Any:
    return adopt(_C.zeros(_support.numbers(size), dtype=dtype))


def ones(shape: Any, dtype: Any = None) -> Any:
    return adopt(_C.ones(_support.numbers(shape), dtype=dtype))


def fill(type: Any, shape: Any, value: Any) -> Any:
    if isinstance(value, trivet.Tensor):
        return _C.broadcast_to(value.to(type), _support.numbers(shape)).clone()
    return adopt(_C.full(_support.numbers(shape), value, dtype=type))


def full(size: Any, fill_value: Any, *, dtype: Any = None) -> Any:
    """In MindSpore the dtype is int64 unless given, whatever the value."""
    return fill(dtype or _C.int64, size, fill_value)


def full_like(input: Any, fill_value: Any, *, dtype: Any = None) -> Any:
    return _C.full_like(input, _support.number(fill_value), dtype=dtype)


def eye(n: int, m: int | None = None, dtype: Any = None) -> Any:
    return adopt(_C.eye(n, n if m is None else m, dtype=dtype))


def arange(start: Any = 0, end: Any = None, step: Any = 1, *, dtype: Any = None) -> Any:
    bounds = (0, start) if end is None else (start, end)
    return adopt(_C.arange(*_support.numbers((*bounds, step)), dtype=dtype))


def range(start: Any, end: Any, step: Any, maxlen: int = 1000000) -> Any:
    return arange(start, end, step, dtype=getattr(start, "dtype", None))


def linspace(start: Any, end: Any, steps: Any) -> Any:
    dtype = start.dtype if isinstance(start, trivet.Tensor) and start.is_floating_point() else None
    return adopt(_C.linspace(*_support.numbers((start, end, steps)), dtype=dtype))


def scalar_to_tensor(input_x: Any, dtype: Any = _C.float32) -> Any:
    return Tensor(input_x, dtype)


def tuple_to_array(input_x: tuple[Any, ...]) -> Any:
    return Tensor(input_x, _C.int32 if isinstance(input_x[0], int) else _C.float32)


def one_hot(indices: Any, depth: Any, on_value: Any = 1, off_value: Any = 0, axis: int = -1) -> Any:
    """An index outside the depth gives a row of `off_value`."""
    classes = _C.arange(_support.number(depth), device=indices.device)
    rows = _C.where(_C.unsqueeze(indices.long(), -1) == classes, on_value, off_value)
    return rows if axis == -1 else _C.movedim(rows, -1, axis)


def sequence_mask(lengths: Any, maxlen: int | None = None) -> Any:
    width = int(_C.max(lengths)) if maxlen is None else maxlen
    return _C.unsqueeze(lengths, -1) > _C.arange(width, device=lengths.device)


# Random tensors. With a `seed` of its own, a call leaves the global generator alone.


def rand(*size: Any, dtype: Any = None, seed: int | None = None) -> Any:
    return adopt(_C.rand(*(size or [()]), dtype=dtype, generator=_stream_of(seed)))


def randn(*size: Any, dtype: Any = None, seed: int | None = None) -> Any:
    return adopt(_C.randn(*(size or [()]), dtype=dtype, generator=_stream_of(seed)))


def rand_like(input: Any, seed: int | None = None, *, dtype: Any = None) -> Any:
    return _C.rand_like(input, dtype=dtype, generator=_stream_of(seed))


def randn_like(input: Any, seed: int | None = None, *, dtype: Any = None) -> Any:
    return _C.randn_like(input, dtype=dtype, generator=_stream_of(seed))


def randint(low: int, high: int, size: Any, seed: int | None = None, *, dtype: Any = None) -> Any:
    return adopt(_C.randint(low, high, size, dtype=dtype, generator=_stream_of(seed)))


def randint_like(
    input: Any, low: int, high: int, seed: int | None = None, *, dtype: Any = None
) -> Any:
    return randint(low, high, input.shape, seed, dtype=dtype)


def randperm(n: Any, seed: int = 0, offset: int = 0, dtype: Any = _C.int64) -> Any:
    return adopt(_C.randperm(_support.number(n), dtype=dtype, generator=_stream_of(seed)))


def standard_normal(shape: Any, seed: int | None = None) -> Any:
    return randn(_support.numbers(shape), seed=seed)


def _joint_shape(shape: Any, *parameters: Any) -> Any:
    shapes = (getattr(parameter, "shape", ()) for parameter in parameters)
    return trivet.broadcast_shapes(_support.numbers(shape), *shapes)


def normal(shape: Any, mean: Any, stddev: Any, seed: int | None = None) -> Any:
    return randn(_joint_shape(shape, mean, stddev), seed=seed) * stddev + mean


def uniform(
    shape: Any, minval: Any, maxval: Any, seed: int | None = None, dtype: Any = _C.float32
) -> Any:
    shape = _joint_shape(shape, minval, maxval)
    if not dtype.is_floating_point:
        return randint(int(minval), int(maxval), shape, seed, dtype=dtype)
    return rand(shape, dtype=dtype, seed=seed) * (maxval - minval) + minval


def bernoulli(input: Any, p: Any = 0.5, seed: int | None = None) -> Any:
    """`input` gives only the shape and the dtype."""
    return (rand_like(input, seed, dtype=_C.float32) < p).to(input.dtype)


def multinomial(
    input: Any, num_samples: int, replacement: bool = True, seed: int | None = None
) -> Any:
    return _C.multinomial(input, num_samples, replacement, generator=_stream_of(seed)).int()


def random_categorical(logits: Any, num_sample: int, seed: int = 0, dtype: Any = _C.int64) -> Any:
    return multinomial(_C.softmax(logits, -1), num_sample, seed=seed).to(dtype)


def shuffle(x: Any, seed: int | None = None) -> Any:
    return _C.index_select(x, 0, randperm(len(x), seed or 0))
