"""The LAPACK routines that NumPy does not offer, on stacks of arrays and in LAPACK's formats."""

from __future__ import annotations

from typing import Any

import numpy as np

# Up to this size, halving a matrix again costs more in Python than it saves in arithmetic.
_SMALL = 64


def _diagonal(a: Any) -> Any:
    return np.diagonal(a, 0, -2, -1)


def _first_true(flags: Any) -> Any:
    """Counting from 1 along the last axis, with 0 for none."""
    padded = np.concatenate([flags, np.ones((*flags.shape[:-1], 1), bool)], -1)
    return ((padded.argmax(-1) + 1) % padded.shape[-1]).astype(np.int32)


def _magnitude(a: Any) -> Any:
    """The measure by which LAPACK chooses a pivot."""
    return np.abs(a.real) + np.abs(a.imag) if np.iscomplexobj(a) else np.abs(a)


def solve_triangular(a: Any, b: Any, upper: bool) -> Any:
    """`a` is zero outside its triangle. A zero on the diagonal gives infinities, and no error."""
    if not upper:
        return solve_triangular(a[..., ::-1, ::-1], b[..., ::-1, :], True)[..., ::-1, :]
    size = a.shape[-1]
    if size == 1:
        return b / a
    if size <= _SMALL and _diagonal(a).all() and np.isfinite(a).all():
        return np.linalg.solve(a, b)  # which finds nothing to exchange or eliminate
    half = size // 2
    low = solve_triangular(a[..., half:, half:], b[..., half:, :], True)
    high = solve_triangular(
        a[..., :half, :half], b[..., :half, :] - a[..., :half, half:] @ low, True
    )
    return np.concatenate([high, low], -2)


def _eliminate(a: Any, pivots: Any, first: int, last: int, pivoting: bool) -> None:
    """Factorizes these columns of a stack in place: one half, then what is left of the other."""
    if last - first == 1:
        if pivoting:
            pivots[:, first] = rows = first + _magnitude(a[:, first:, first]).argmax(-1)
            stack = np.arange(len(a))
            a[stack, rows], a[:, first] = a[:, first].copy(), a[stack, rows]
        pivot = a[:, first, first, None]
        a[:, first + 1 :, first] /= np.where(pivot == 0, 1, pivot)
        return
    middle = (first + last) // 2
    _eliminate(a, pivots, first, middle, pivoting)
    _apply_elimination(a, slice(first, middle), slice(middle, last))
    _eliminate(a, pivots, middle, last, pivoting)


def _apply_elimination(a: Any, done: slice, columns: slice) -> None:
    if done.stop - done.start > 1:
        lower = np.tril(a[:, done, done], -1) + np.eye(done.stop - done.start, dtype=a.dtype)
        a[:, done, columns] = solve_triangular(lower, a[:, done, columns], upper=False)
    a[:, done.stop :, columns] -= a[:, done.stop :, done] @ a[:, done, columns]


def lu_factor(a: Any, pivoting: bool = True) -> tuple[Any, Any, Any]:
    *batch, rows, columns = a.shape
    rank = min(rows, columns)
    stack = a.reshape(int(np.prod(batch)), rows, columns).copy()
    pivots = np.tile(np.arange(rank, dtype=np.int32), (len(stack), 1))
    if a.size:
        _eliminate(stack, pivots, 0, rank, pivoting)
        _apply_elimination(stack, slice(0, rank), slice(rank, columns))
    factors = stack.reshape(a.shape)
    return factors, pivots.reshape(*batch, rank) + 1, _first_true(_diagonal(factors) == 0)


def row_order(pivots: Any, rows: int) -> Any:
    """The rows of a matrix, in the order in which the exchanges leave them."""
    if ((pivots < 1) | (pivots > rows)).any():
        raise RuntimeError(f"the pivots of an LU factorization must be from 1 to {rows}")
    order = np.tile(np.arange(rows), (*pivots.shape[:-1], 1))
    for step in range(pivots.shape[-1]):
        other = pivots[..., step, None] - 1
        arriving = np.take_along_axis(order, other, -1)
        np.put_along_axis(order, other, order[..., step, None].copy(), -1)
        order[..., step, None] = arriving
    return order


def solve(a: Any, b: Any) -> tuple[Any, Any]:
    try:
        return np.linalg.solve(a, b), np.zeros(a.shape[:-2], np.int32)
    except np.linalg.LinAlgError:
        factors, pivots, info = lu_factor(a)
    b = np.take_along_axis(b, row_order(pivots, a.shape[-1])[..., None], -2)
    lower = np.tril(factors, -1) + np.eye(a.shape[-1], dtype=a.dtype)
    return solve_triangular(np.triu(factors), solve_triangular(lower, b, False), True), info


def _cholesky_or_none(a: Any) -> Any:
    try:
        lower = np.linalg.cholesky(a)
    except np.linalg.LinAlgError:
        return None
    return None if np.isnan(_diagonal(lower)).any() else lower


def cholesky(a: Any) -> tuple[Any, Any]:
    """Where a matrix is not positive definite, its largest leading block that is gets a factor."""
    info = np.zeros(a.shape[:-2], np.int32)
    if (lower := _cholesky_or_none(a)) is not None:
        return lower, info
    lower = np.tril(a)
    for at in np.ndindex(*info.shape):
        good, bad = 0, a.shape[-1] + 1
        size = a.shape[-1]
        while good < size:
            if (block := _cholesky_or_none(a[at][:size, :size])) is None:
                bad = size
            else:
                good, lower[at][:size, :size] = size, block
            size = (good + bad) // 2
        info[at] = bad if bad <= a.shape[-1] else 0
    return lower, info


def _bunch_kaufman_pivot(rest: Any) -> tuple[int, int]:
    """The size of the next block, and the row that is to become its last."""
    threshold = (1 + 17**0.5) / 8
    column = _magnitude(rest[:, 0])
    row = 1 + column[1:].argmax() if len(rest) > 1 else 0
    if not column[0] < threshold * column[row]:
        return 1, 0
    largest = np.delete(_magnitude(rest[:, row]), row).max()
    if column[0] >= threshold * column[row] * (column[row] / largest):
        return 1, 0
    return (1 if _magnitude(rest[row, row]) >= threshold * largest else 2), row


def _flipped(a: Any, hermitian: bool) -> Any:
    return np.swapaxes(a.conj() if hermitian else a, -1, -2)


def _mirrored(a: Any, hermitian: bool) -> Any:
    return np.tril(a) + _flipped(np.tril(a, -1), hermitian)


def ldl_factor(a: Any, hermitian: bool) -> tuple[Any, Any, Any]:
    factors = _mirrored(a, hermitian)
    pivots, info = np.zeros(a.shape[:-1], np.int32), np.zeros(a.shape[:-2], np.int32)
    for at in np.ndindex(*info.shape):
        done = 0
        while done < a.shape[-1]:
            rest = factors[at][done:, done:]
            size, row = _bunch_kaufman_pivot(rest)
            pair = [size - 1, row]
            rest[pair] = rest[pair[::-1]]
            rest[:, pair] = rest[:, pair[::-1]]
            pivots[at][done : done + size] = (done + row + 1) * (1 if size == 1 else -1)
            if size == 1 and rest[0, 0] == 0:
                info[at] = info[at] or done + 1
            else:
                rest[size:, :size] = rest[size:, :size] @ np.linalg.inv(rest[:size, :size])
                rest[size:, size:] -= rest[size:, :size] @ rest[:size, size:]
            done += size
    return np.tril(factors), pivots, info


def _substitute_ldl(factors: Any, pivots: Any, b: Any, hermitian: bool) -> None:
    steps, done = [], 0
    while done < len(factors):
        end = done + (1 if pivots[done] > 0 else 2)
        if not (end <= abs(pivots[done]) <= len(factors)):
            raise RuntimeError(f"these are not the pivots of an LDL factorization: {pivots}")
        block, pair = slice(done, end), [end - 1, abs(pivots[done]) - 1]
        b[pair] = b[pair[::-1]]
        b[end:] -= factors[end:, block] @ b[block]
        b[block] = solve(_mirrored(factors[block, block], hermitian), b[block])[0]
        steps.append((block, pair))
        done = end
    for block, pair in reversed(steps):
        b[block] -= _flipped(factors[block.stop :, block], hermitian) @ b[block.stop :]
        b[pair] = b[pair[::-1]]


def ldl_solve(factors: Any, pivots: Any, b: Any, hermitian: bool) -> Any:
    solution = b.copy()
    for at in np.ndindex(*b.shape[:-2]):
        _substitute_ldl(factors[at], pivots[at], solution[at], hermitian)
    return solution
