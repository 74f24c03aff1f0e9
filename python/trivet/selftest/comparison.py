"""Checks a case on a device against a reference: PyTorch in the tests, the CPU in the self-test.

Values, dtypes, strides, the inputs afterwards and gradients must agree in each form of the case, or
else the class of the exception. Trivet runs with the device's kernels and through the lowerings.
"""

import cmath
import warnings
from collections.abc import Collection
from dataclasses import dataclass
from itertools import product
from types import ModuleType
from typing import Any

import numpy as np

import trivet

from .forms import Form, Results, dtype_name, forms_of, run
from .notation import Case

# Relative to the largest expected magnitude, since a sum's error does not shrink with its result.
TOLERANCE = {
    "float16": 4e-3,
    "bfloat16": 3e-2,
    "float32": 2e-5,
    "complex64": 2e-5,
    "float64": 1e-10,
    "complex128": 1e-10,
}


class Mismatch(AssertionError):
    """Says where a result differs from the reference's, and how."""


@dataclass
class Target:
    """Where Trivet runs."""

    device: str = "cpu"
    modes: tuple[str, ...] = ("eager",)
    # For a chip that multiplies float32 in float16: float32 then gets that dtype's tolerance.
    is_float16: bool = False
    # For a chip whose arithmetic gives no infinity or NaN: results that hold one are not compared.
    saturates: bool = False

    def tolerance(self, dtype: str) -> float:
        is_narrowed = self.is_float16 and dtype in ("float32", "complex64")
        return TOLERANCE["float16" if is_narrowed else dtype]

    def run(self, form: Form, mode: str, is_lowered: bool) -> Results:
        trivet._C.set_kernel_switches(lower=is_lowered, channels_last=not is_lowered)
        try:
            with trivet.device(self.device):
                results = (trivet.compile(run) if mode == "graph" else run)(trivet, form)
                if self.device != "cpu":
                    trivet.zeros(1).item()  # an accelerator reports a bad index when the host waits
            return results
        finally:
            trivet._C.set_kernel_switches(lower=False, channels_last=True)


def _is_tensor(value: Any) -> bool:
    return hasattr(value, "requires_grad_")  # of either framework


def to_numpy(tensor: Any) -> np.ndarray:
    tensor = tensor.detach().cpu()
    if not isinstance(tensor, trivet.Tensor):
        tensor = tensor.resolve_conj().resolve_neg().clone()  # PyTorch has lazy zeros too
    return np.array((tensor.float() if dtype_name(tensor) == "bfloat16" else tensor).numpy())


def _require_equal(where: str, what: str, got: Any, want: Any) -> None:
    if got != want:
        raise Mismatch(f"{where}: {what} {got!r}, expected {want!r}")


def _compare_elements(got: np.ndarray, want: np.ndarray, where: str, tolerance: float) -> None:
    if tolerance:
        limit = tolerance * max(1.0, float(np.abs(want[np.isfinite(want)]).max(initial=0)))
        with np.errstate(all="ignore"):
            is_wrong = ~np.isclose(got, want, rtol=0, atol=limit, equal_nan=True)
    else:
        limit, is_wrong = 0, got != want
    if is_wrong.any():
        first = tuple(np.argwhere(is_wrong)[0].tolist())
        raise Mismatch(
            f"{where}: {is_wrong.sum()} of {want.size} elements are off by more than {limit:.2g}; "
            f"at {list(first)} is {got[first]!s}, expected {want[first]!s}"
        )


def compare_value(got: Any, want: Any, where: str, target: Target, strides: bool = False) -> None:
    """Compares a tensor, or a plain value, with the reference's."""
    if not _is_tensor(want):
        is_close = isinstance(want, (float, complex)) and (
            cmath.isclose(got, want, rel_tol=target.tolerance("float32"), abs_tol=1e-12)
            or (cmath.isnan(got) and cmath.isnan(want))
        )
        if not is_close:
            _require_equal(where, "is", got, want)
        return
    dtype = dtype_name(want)
    _require_equal(where, "has the dtype", dtype_name(got), dtype)
    _require_equal(where, "has the sizes", list(got.shape), list(want.shape))
    if strides and want.numel() > 0:
        moving = [dim for dim, size in enumerate(want.shape) if size > 1]
        own, peer = ([x.stride(dim) for dim in moving] for x in (got, want))
        _require_equal(where, "has the strides", own, peer)
    tolerance = target.tolerance(dtype) if dtype in TOLERANCE else 0
    _compare_elements(to_numpy(got), to_numpy(want), where, tolerance)


def _compare(got: Results, want: Results, where: str, target: Target, strides: bool) -> None:
    for role, expected in want.items():
        _require_equal(where, f"the number of {role}s is", len(got[role]), len(expected))
        for i, (own, peer) in enumerate(zip(got[role], expected, strict=True)):
            place = (
                f"{where}: {role} {i}" if role in ("output", "input") else f"{where}: {role}, {i}"
            )
            compare_value(own, peer, place, target, strides and role == "output")
            if role == "output" and _is_tensor(peer):
                _require_equal(place, "requires_grad is", own.requires_grad, peer.requires_grad)


def _holds_non_finite(results: Results) -> bool:
    tensors = [x for role in results.values() for x in role if _is_tensor(x)]
    return not all(np.isfinite(to_numpy(tensor)).all() for tensor in tensors)


def _check_refusal(form: Form, refusal: type[Exception], target: Target) -> None:
    for mode in target.modes:
        expected = f"{mode} mode: expected a {refusal.__name__}"
        try:
            target.run(form, mode, is_lowered=False)
        except refusal:
            continue
        except Exception as error:
            raise Mismatch(f"{expected}, and got {type(error).__name__}: {error}") from error
        raise Mismatch(f"{expected}, and the call was accepted")


def _check_results(form: Form, want: Results, target: Target) -> None:
    lowerings = (False, True) if form.name in ("plain", "transposed") else (False,)
    is_compared = not (target.saturates and _holds_non_finite(want))
    for mode, is_lowered in product(target.modes, lowerings):
        where = f"{mode} mode, {form.name} inputs" + ", lowered" * is_lowered
        try:
            got = target.run(form, mode, is_lowered)
        except Exception as error:
            raise Mismatch(f"{where}: {type(error).__name__}: {error}") from error
        if is_compared:
            _compare(got, want, where, target, form.case.strides)


def check(
    case: Case, reference: ModuleType, target: Target, skipping: Collection[str] = ()
) -> None:
    """Raises `Mismatch` at the first difference. `skipping` names forms."""
    for form in forms_of(case):
        if form.name in skipping:
            continue
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            try:
                want = run(reference, form)
            except Exception as refusal:
                if case.raises:
                    _check_refusal(form, type(refusal), target)
                elif form.name == "plain":
                    raise
                # Otherwise the reference has a limit here, such as no empty or strided input.
                continue
            if case.raises:
                raise Mismatch("the reference accepts this call")
            _check_results(form, want, target)
