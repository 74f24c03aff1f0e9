"""Derivatives of functions whose arguments and results are nested containers of tensors."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import trivet
from trivet import Tensor
from trivet.autograd.functional import _block, _pull_back, _unit_vectors
from trivet.utils._pytree import TreeSpec, tree_flatten, tree_leaves, tree_map_only

Function = Callable[..., Any]
Positions = int | tuple[int, ...]


def _tensors_in(tree: Any, what: str) -> tuple[list[Tensor], TreeSpec]:
    leaves, spec = tree_flatten(tree)
    if not leaves or not all(isinstance(leaf, Tensor) for leaf in leaves):
        kinds = [type(leaf).__name__ for leaf in leaves]
        raise RuntimeError(f"{what} must be tensors or containers of them, got {kinds}")
    return leaves, spec


def _retire(leaves: Iterable[Any]) -> None:
    """Marks leaves that a transform made for itself, and whose gradient nobody else can ask for."""
    for leaf in leaves:
        leaf._is_retired = True


def _is_watched(tensors: Iterable[Any]) -> bool:
    """Whether the caller, or a transform around this one, could differentiate any of these."""
    if not trivet.is_grad_enabled():
        return False
    taped = [x for x in tensors if isinstance(x, Tensor) and x.requires_grad]
    pending: list[Any] = [(x.view_as(x) if x.is_leaf else x).grad_fn for x in taped]
    seen = set(pending)
    while pending:
        node = pending.pop()
        sources = {source for source, _ in node.next_functions if source is not None}
        if not sources and not hasattr(getattr(node, "variable", None), "_is_retired"):
            return True
        pending += sources - seen
        seen |= sources
    return False


def _released(tree: Any) -> Any:
    """Takes a result off the tape, unless somebody may go on to differentiate it."""
    return tree_map_only(Tensor, lambda x: x if _is_watched([x]) else x.detach(), tree)


def _stand_in(x: Tensor) -> Tensor:
    if x.requires_grad:
        return x.view_as(x)
    return (x.clone() if x.is_inference() else x.detach()).requires_grad_()


class _Linearization:
    """One call of a function, and products with its Jacobian there."""

    def __init__(self, func: Function, primals: Any, has_aux: bool) -> None:
        given, self.input_spec = _tensors_in(primals, "the differentiated arguments")
        with trivet.inference_mode(False):
            self.inputs = [_stand_in(x) for x in given]
            result = func(self.input_spec.unflatten(self.inputs))
        _retire(self.inputs)
        self.has_aux = has_aux
        if has_aux:
            if not (isinstance(result, tuple) and len(result) == 2):
                raise RuntimeError("with has_aux=True the function must return (result, aux)")
            result, self.aux = result
        self.outputs, self.output_spec = _tensors_in(result, "the results")
        self.is_watched = _is_watched(self.outputs)

    def result(self) -> Any:
        outputs = self.outputs if self.is_watched else [y.detach() for y in self.outputs]
        return self.output_spec.unflatten(outputs)

    def with_aux(self, *results: Any) -> Any:
        results += (_released(self.aux),) if self.has_aux else ()
        return results if len(results) > 1 else results[0]

    def _product(self, outputs: Any, inputs: Any, vectors: Sequence[Tensor]) -> Sequence[Tensor]:
        keeps_tape = (self.is_watched and trivet.is_grad_enabled()) or _is_watched(vectors)
        return _pull_back(outputs, inputs, vectors, keeps_tape)

    def pull_back(self, cotangents: Sequence[Tensor], of: Any = None) -> Sequence[Tensor]:
        return self._product(self.outputs if of is None else of, self.inputs, cotangents)

    @functools.cached_property
    def _transposed(self) -> tuple[list[Tensor], Sequence[Tensor]]:
        """A pull-back is linear in its vectors, so its own pull-back pushes forward."""
        with trivet.inference_mode(False):
            seeds = [trivet.zeros_like(y, requires_grad=y.requires_grad) for y in self.outputs]
            _retire(seeds)
            return seeds, _pull_back(self.outputs, self.inputs, seeds, True)

    def push_forward(self, tangents: Sequence[Tensor], of: int | None = None) -> Sequence[Tensor]:
        seeds, products = self._transposed
        return self._product(products if of is None else [products[of]], seeds, tangents)

    def blocks_by_rows(self) -> list[list[Tensor]]:
        blocks = []
        for y in self.outputs:
            rows = [self.pull_back([unit], of=[y]) for unit in _unit_vectors(y)]
            blocks.append(
                [_block([row[i] for row in rows], 0, y, x) for i, x in enumerate(self.inputs)]
            )
        return blocks

    def blocks_by_columns(self) -> list[list[Tensor]]:
        blocks: list[list[Tensor]] = [[] for _ in self.outputs]
        for position, x in enumerate(self.inputs):
            columns = [self.push_forward([unit], of=position) for unit in _unit_vectors(x)]
            for i, y in enumerate(self.outputs):
                blocks[i].append(_block([column[i] for column in columns], -1, y, x))
        return blocks


def _matching(vectors: Any, models: list[Tensor], spec: TreeSpec, what: str) -> list[Tensor]:
    leaves, own_spec = _tensors_in(vectors, what)
    own_sizes, sizes = ([list(x.shape) for x in tensors] for tensors in (leaves, models))
    if own_spec != spec or own_sizes != sizes:
        raise RuntimeError(
            f"{what} must be arranged as {spec} with sizes {sizes}, got {own_spec} with {own_sizes}"
        )
    return leaves


def _linearized_in(
    argnums: Positions, func: Function, args: tuple[Any, ...], kwargs: Any, has_aux: bool
) -> _Linearization:
    listed = argnums if isinstance(argnums, tuple) else (argnums,)
    positions = [
        i % len(args) for i in listed if isinstance(i, int) and -len(args) <= i < len(args)
    ]
    if not listed or len(set(positions)) != len(listed):
        raise RuntimeError(
            f"argnums must be distinct positions among {len(args)} arguments, got {argnums!r}"
        )

    def of_chosen(chosen: Any) -> Any:
        replaced = dict(zip(positions, chosen if listed is argnums else [chosen], strict=True))
        return func(*(replaced.get(i, arg) for i, arg in enumerate(args)), **kwargs)

    chosen = tuple(args[i] for i in positions)
    return _Linearization(of_chosen, chosen if listed is argnums else chosen[0], has_aux)


def vjp(func: Function, *primals: Any, has_aux: bool = False) -> Any:
    """The result, and a function that multiplies cotangents by the Jacobian."""
    at = _Linearization(lambda args: func(*args), primals, has_aux)

    def pull_back(cotangents: Any, retain_graph: bool = True, create_graph: Any = None) -> Any:
        vectors = _matching(cotangents, at.outputs, at.output_spec, "the cotangents")
        with trivet.set_grad_enabled(trivet.is_grad_enabled() and create_graph is not False):
            return at.input_spec.unflatten(at.pull_back(vectors))

    return at.with_aux(at.result(), pull_back)


def _pushed(at: _Linearization, tangents: Any) -> Any:
    vectors = _matching(tangents, at.inputs, at.input_spec, "the tangents")
    return at.output_spec.unflatten(at.push_forward(vectors))


def jvp(
    func: Function, primals: Any, tangents: Any, *, strict: bool = False, has_aux: bool = False
) -> Any:
    """The result, and the Jacobian times the tangents. It costs two backward passes."""
    if not isinstance(primals, tuple):
        raise RuntimeError(f"jvp: primals must be a tuple, got {type(primals).__name__}")
    at = _Linearization(lambda args: func(*args), primals, has_aux)
    if strict and not all(y.requires_grad for y in at.outputs):
        raise RuntimeError("jvp: with strict=True every result must depend on the arguments")
    return at.with_aux(at.result(), _pushed(at, tangents))


def linearize(func: Function, *primals: Any) -> tuple[Any, Function]:
    """The result, and a function that multiplies the Jacobian by tangents."""
    at = _Linearization(lambda args: func(*args), primals, has_aux=False)
    return at.result(), lambda *tangents: _pushed(at, tangents)


def _gradient(at: _Linearization) -> Any:
    if not at.output_spec.is_leaf() or at.outputs[0].dim() != 0:
        sizes = [list(y.shape) for y in at.outputs]
        raise RuntimeError(f"grad: the function must return one 0-d tensor, got sizes {sizes}")
    return at.input_spec.unflatten(at.pull_back([trivet.ones_like(at.outputs[0])]))


def grad(func: Function, argnums: Positions = 0, has_aux: bool = False) -> Function:
    @functools.wraps(func, updated=())
    def gradient(*args: Any, **kwargs: Any) -> Any:
        at = _linearized_in(argnums, func, args, kwargs, has_aux)
        return at.with_aux(_gradient(at))

    return gradient


def grad_and_value(func: Function, argnums: Positions = 0, has_aux: bool = False) -> Function:
    @functools.wraps(func, updated=())
    def both(*args: Any, **kwargs: Any) -> Any:
        at = _linearized_in(argnums, func, args, kwargs, has_aux)
        return _gradient(at), at.with_aux(at.result())

    return both


def _jacobian(func: Function, argnums: Positions, has_aux: bool, blocks_of: Function) -> Function:
    @functools.wraps(func, updated=())
    def jacobian(*args: Any) -> Any:
        at = _linearized_in(argnums, func, args, {}, has_aux)
        if any(x.is_complex() for x in tree_leaves((at.inputs, at.outputs))):
            raise RuntimeError("a Jacobian needs real arguments and results: use view_as_real")
        return at.with_aux(at.output_spec.unflatten(map(at.input_spec.unflatten, blocks_of(at))))

    return jacobian


def jacrev(
    func: Function, argnums: Positions = 0, *, has_aux: bool = False, chunk_size: int | None = None
) -> Function:
    """One backward pass for each element of the results, whatever `chunk_size` says."""
    return _jacobian(func, argnums, has_aux, _Linearization.blocks_by_rows)


def jacfwd(
    func: Function, argnums: Positions = 0, has_aux: bool = False, *, randomness: str = "error"
) -> Function:
    """One pass for each element of the arguments. The function itself runs once."""
    return _jacobian(func, argnums, has_aux, _Linearization.blocks_by_columns)


def hessian(func: Function, argnums: Positions = 0) -> Function:
    return jacrev(jacrev(func, argnums), argnums)
