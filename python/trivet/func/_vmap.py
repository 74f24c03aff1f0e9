"""`vmap`, as a loop: it gives PyTorch's results, but not its speed."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import trivet
from trivet import Tensor
from trivet.utils._pytree import TreeSpec, tree_flatten


def _dim_of_each_leaf(dims: Any, spec: TreeSpec, name: str) -> list[int | None]:
    """One dim, or None, may stand for a whole container."""
    if dims is None or isinstance(dims, int):
        return [dims] * spec.num_leaves
    if spec.is_leaf():
        raise ValueError(f"vmap: {name} must give a tensor an int or None, got {dims!r}")
    one_level = TreeSpec(spec.type, spec.context, [tree_flatten(0)[1]] * spec.num_children)
    parts = zip(one_level.flatten_up_to(dims), spec.children(), strict=True)
    return [dim for part, child in parts for dim in _dim_of_each_leaf(part, child, name)]


def _batch_size(leaves: list[Any], dims: list[int | None]) -> int:
    sizes = set()
    for leaf, dim in zip(leaves, dims, strict=True):
        if dim is None:
            continue
        if not isinstance(leaf, Tensor) or not -leaf.dim() <= dim < leaf.dim():
            found = f"sizes {list(leaf.shape)}" if isinstance(leaf, Tensor) else type(leaf).__name__
            raise ValueError(
                f"vmap: cannot map over dim {dim} of {found}; give it an in_dim of None"
            )
        sizes.add(leaf.shape[dim])
    if len(sizes) != 1:
        raise ValueError(f"vmap: the mapped dims must have one size, got {sorted(sizes)}")
    return sizes.pop()


def _examples(leaf: Any, dim: int | None, size: int) -> Sequence[Any]:
    """An empty batch gets one example of zeros, which tells the sizes of the results."""
    if dim is None:
        return [leaf] * max(size, 1)
    return leaf.unbind(dim) if size else [leaf.sum(dim, dtype=leaf.dtype)]


def _each_call(calls: Iterator[Any], randomness: str) -> Iterator[Any]:
    if randomness != "different":
        before = trivet.get_rng_state()
        yield next(calls)
        if before.numpy().tobytes() != trivet.get_rng_state().numpy().tobytes():
            if randomness == "error":
                raise RuntimeError(
                    "vmap: the function draws random numbers, so randomness must be 'same' or "
                    "'different'"
                )
            yield from _from_one_state(calls, before)
    yield from calls


def _from_one_state(calls: Iterator[Any], state: Tensor) -> Iterator[Any]:
    after = trivet.get_rng_state()
    trivet.set_rng_state(state)
    for result in calls:
        yield result
        trivet.set_rng_state(state)
    trivet.set_rng_state(after)


def _joined(results: Sequence[Any], dim: int | None, size: int) -> Any:
    if dim is None:
        return results[0]
    if not isinstance(results[0], Tensor):
        raise ValueError(f"vmap: the function must return tensors, got {type(results[0]).__name__}")
    stacked = trivet.stack(results, dim)
    return stacked if size else stacked.narrow(dim, 0, 0)


def vmap(
    func: Callable[..., Any],
    in_dims: Any = 0,
    out_dims: Any = 0,
    randomness: str = "error",
    *,
    chunk_size: int | None = None,
) -> Callable[..., Any]:
    """Calls `func` on each slice of its positional arguments, and stacks the results."""
    if randomness not in ("error", "same", "different"):
        raise RuntimeError(
            f"vmap: randomness must be 'error', 'same' or 'different', got {randomness!r}"
        )

    @functools.wraps(func, updated=())
    def mapped(*args: Any, **kwargs: Any) -> Any:
        leaves, spec = tree_flatten(args)
        dims = _dim_of_each_leaf(in_dims, spec, "in_dims")
        size = _batch_size(leaves, dims)
        columns = [_examples(leaf, dim, size) for leaf, dim in zip(leaves, dims, strict=True)]
        calls = (func(*spec.unflatten(row), **kwargs) for row in zip(*columns, strict=True))
        rows, specs = zip(*map(tree_flatten, _each_call(calls, randomness)), strict=True)
        is_wrapped = specs[0].is_leaf() and isinstance(out_dims, tuple) and len(out_dims) == 1
        dims = _dim_of_each_leaf(out_dims[0] if is_wrapped else out_dims, specs[0], "out_dims")
        results = zip(zip(*rows, strict=True), dims, strict=True)
        return specs[0].unflatten(_joined(column, dim, size) for column, dim in results)

    return mapped
