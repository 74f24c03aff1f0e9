"""Assertions and random tensors for the tests of programs."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from . import _C
from ._creation import as_tensor
from ._limits import finfo, iinfo
from ._tensor import Tensor

__all__ = ["assert_allclose", "assert_close", "make_tensor"]

# (rtol, atol). Other dtypes must be equal.
_TOLERANCES = {
    _C.float16: (1e-3, 1e-5),
    _C.bfloat16: (1.6e-2, 1e-5),
    _C.float32: (1.3e-6, 1e-5),
    _C.float64: (1e-7, 1e-7),
}
_OLDER_TOLERANCES = {_C.float16: (1e-3, 1e-3), _C.float32: (1e-4, 1e-5), _C.float64: (1e-5, 1e-8)}


def _as_tensor(value: Any) -> Tensor:
    """Python's numbers keep their double precision."""
    dtype: Any = type(value) if type(value) in (float, complex) else None
    return as_tensor(value, dtype).detach()


def _pairs(
    actual: Any, expected: Any, path: str, allow_subclasses: bool
) -> Iterator[tuple[Tensor, Tensor, str]]:
    keys: Any
    if isinstance(actual, Mapping) and isinstance(expected, Mapping):
        if (keys := actual.keys()) != expected.keys():
            raise AssertionError(f"the keys{path} differ: {list(actual)} and {list(expected)}")
    elif all(isinstance(x, Sequence) and not isinstance(x, str) for x in (actual, expected)):
        if len(keys := range(len(actual))) != len(expected):
            raise AssertionError(f"the lengths{path} differ: {len(actual)} and {len(expected)}")
    elif actual is None or expected is None:
        if actual is not expected:
            raise AssertionError(f"not close{path}: {actual!r} should be {expected!r}")
        return
    elif isinstance(actual, Tensor) != isinstance(expected, Tensor) or (
        isinstance(actual, Tensor) and not allow_subclasses and type(actual) is not type(expected)
    ):
        raise TypeError(f"cannot compare {type(actual).__name__} with {type(expected).__name__}")
    else:
        if all(type(x) in (int, float, complex) for x in (actual, expected)):
            common = type(actual + expected)
            actual, expected = common(actual), common(expected)
        yield _as_tensor(actual), _as_tensor(expected), path
        return
    for key in keys:
        yield from _pairs(
            actual[key], expected[key], f"{path or ' at '}[{key!r}]", allow_subclasses
        )


def _mismatch(
    actual: Tensor, expected: Tensor, tolerance: tuple[float, float] | None, equal_nan: bool
) -> str | None:
    defaults = [_TOLERANCES.get(x.dtype.to_real(), (0, 0)) for x in (actual, expected)]
    rtol, atol = tolerance or max(defaults)
    dtype = _C.promote_types(actual.dtype, expected.dtype)
    actual, expected = actual.to("cpu", dtype), expected.to("cpu", dtype)
    far = ~_C.isclose(actual, expected, rtol, atol, equal_nan)
    if not far.any():
        return None
    first = tuple(far.nonzero()[0].tolist())
    wide = _C.complex128 if dtype.is_complex else _C.float64
    return (
        f"{far.sum()} of {far.numel()} elements are not within rtol={rtol}, atol={atol}; "
        f"at index {first}, {actual[first]} should be {expected[first]}; the greatest difference "
        f"is {(actual.to(wide) - expected.to(wide))[far].abs().max()}"
    )


def assert_close(
    actual: Any,
    expected: Any,
    *,
    allow_subclasses: bool = True,
    rtol: float | None = None,
    atol: float | None = None,
    equal_nan: bool = False,
    check_device: bool = True,
    check_dtype: bool = True,
    check_layout: bool = True,
    check_stride: bool = False,
    msg: str | Callable[[str], str] | None = None,
) -> None:
    """Compares tensors, arrays or numbers, or sequences or mappings of them."""
    if (rtol is None) != (atol is None):
        raise ValueError("assert_close: give both rtol and atol, or neither")
    tolerance = None if rtol is None or atol is None else (rtol, atol)
    checked = {"shape": True, "device": check_device, "dtype": check_dtype, "stride": check_stride}

    def facts(x: Tensor) -> dict[str, Any]:
        known = {"shape": x.shape, "device": x.device, "dtype": x.dtype, "stride": x.stride()}
        return {name: fact for name, fact in known.items() if checked[name]}

    for own, wanted, path in _pairs(actual, expected, "", allow_subclasses):
        if facts(own) != facts(wanted):
            fault: str | None = f"{facts(own)} should be {facts(wanted)}"
        else:
            fault = _mismatch(own, wanted, tolerance, equal_nan)
        if fault:
            fault = f"not close{path}: {fault}"
            raise AssertionError(msg(fault) if callable(msg) else msg or fault)


def assert_allclose(
    actual: Any,
    expected: Any,
    rtol: float | None = None,
    atol: float | None = None,
    equal_nan: bool = True,
    msg: str = "",
) -> None:
    """The older form of `assert_close`: looser, and blind to dtypes."""
    actual = as_tensor(actual)
    expected = expected if isinstance(expected, Tensor) else as_tensor(expected, actual.dtype)
    if rtol is None and atol is None:
        rtol, atol = max(_OLDER_TOLERANCES.get(x.dtype, (0, 0)) for x in (actual, expected))
    assert_close(
        actual, expected, rtol=rtol, atol=atol, equal_nan=equal_nan, check_dtype=False, msg=msg
    )


def make_tensor(
    *shape: Any,
    dtype: _C.dtype,
    device: Any,
    low: float | None = None,
    high: float | None = None,
    requires_grad: bool = False,
    noncontiguous: bool = False,
    exclude_zero: bool = False,
    memory_format: Any = None,
) -> Tensor:
    """Uniform in [low, high), by default from -9 to 9, as far as the dtype reaches."""
    sizes = list(shape[0] if len(shape) == 1 and isinstance(shape[0], Sequence) else shape)
    is_inexact = dtype.is_floating_point or dtype.is_complex
    low, high = -9 if low is None else low, 10 - is_inexact if high is None else high
    if not (low < high or (is_inexact and low == high)):
        raise ValueError(f"make_tensor: low must be below high, got {low} and {high}")
    if requires_grad and not is_inexact:
        raise ValueError(f"make_tensor: {dtype} cannot require a gradient")
    if noncontiguous and memory_format is not None:
        raise ValueError("make_tensor: give noncontiguous or memory_format, not both")
    has_gaps = noncontiguous and math.prod(sizes) > 1
    result = _C.empty(
        [*sizes[:-1], 2 * sizes[-1]] if has_gaps else sizes, dtype=dtype, device=device
    )
    if is_inexact:
        limits = finfo(dtype)
        result.uniform_(max(low, limits.min / 2), min(high, limits.max / 2))
    else:
        least, most = (0, 2) if dtype == _C.bool else (iinfo(dtype).min, iinfo(dtype).max)
        result.random_(math.ceil(max(low, least)), math.ceil(min(high, most)))
    if exclude_zero:
        result.masked_fill_(result == 0, finfo(dtype).tiny if is_inexact else 1)
    if memory_format is not None:
        result = result.clone(memory_format=memory_format)
    return (result[..., 1::2].detach() if has_gaps else result).requires_grad_(requires_grad)
