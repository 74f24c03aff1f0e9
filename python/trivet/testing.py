"""Assertions for the tests of programs."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from . import _C
from ._creation import as_tensor
from ._tensor import Tensor

# (rtol, atol). Other dtypes must be equal.
_TOLERANCES = {
    _C.float16: (1e-3, 1e-5),
    _C.bfloat16: (1.6e-2, 1e-5),
    _C.float32: (1.3e-6, 1e-5),
    _C.float64: (1e-7, 1e-7),
}


def _as_tensor(value: Any) -> Tensor:
    """Python's numbers keep their double precision."""
    dtype: Any = type(value) if type(value) in (float, complex) else None
    return as_tensor(value, dtype).detach()


def _pairs(actual: Any, expected: Any, path: str) -> Iterator[tuple[Tensor, Tensor, str]]:
    keys: Any
    if isinstance(actual, Mapping) and isinstance(expected, Mapping):
        if (keys := actual.keys()) != expected.keys():
            raise AssertionError(f"the keys{path} differ: {list(actual)} and {list(expected)}")
    elif all(isinstance(x, Sequence) and not isinstance(x, str) for x in (actual, expected)):
        if len(keys := range(len(actual))) != len(expected):
            raise AssertionError(f"the lengths{path} differ: {len(actual)} and {len(expected)}")
    elif isinstance(actual, Tensor) != isinstance(expected, Tensor):
        raise TypeError(f"cannot compare {type(actual).__name__} with {type(expected).__name__}")
    else:
        if actual is not None or expected is not None:
            yield _as_tensor(actual), _as_tensor(expected), path
        return
    for key in keys:
        yield from _pairs(actual[key], expected[key], f"{path or ' at '}[{key!r}]")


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
    return (
        f"{far.sum()} of {far.numel()} elements are not within rtol={rtol}, atol={atol}; "
        f"at index {first}, {actual[first]} should be {expected[first]}"
    )


def assert_close(
    actual: Any,
    expected: Any,
    *,
    rtol: float | None = None,
    atol: float | None = None,
    equal_nan: bool = False,
    check_device: bool = True,
    check_dtype: bool = True,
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

    for own, wanted, path in _pairs(actual, expected, ""):
        if facts(own) != facts(wanted):
            fault: str | None = f"{facts(own)} should be {facts(wanted)}"
        else:
            fault = _mismatch(own, wanted, tolerance, equal_nan)
        if fault:
            fault = f"not close{path}: {fault}"
            raise AssertionError(msg(fault) if callable(msg) else msg or fault)
