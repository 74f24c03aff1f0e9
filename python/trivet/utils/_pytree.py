"""Takes nested containers apart into their leaves, and puts them together again."""

from __future__ import annotations

from collections import OrderedDict, defaultdict, deque, namedtuple
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

PyTree = Any
Context = Any
Flatten = Callable[[Any], tuple[list[Any], Context]]
Unflatten = Callable[[Any, Context], Any]
IsLeaf = Callable[[Any], bool] | None


class NodeDef(NamedTuple):
    flatten_fn: Flatten
    unflatten_fn: Unflatten


SUPPORTED_NODES: dict[Any, NodeDef] = {}


def register_pytree_node(
    cls: Any, flatten_fn: Flatten, unflatten_fn: Unflatten, **serialization: Any
) -> None:
    """Makes `cls` a container. The keywords say how to save a TreeSpec, which nothing here does."""
    if cls in SUPPORTED_NODES:
        raise ValueError(f"{cls} is already registered as a pytree node")
    SUPPORTED_NODES[cls] = NodeDef(flatten_fn, unflatten_fn)


_register_pytree_node = register_pytree_node


@dataclass(frozen=True)
class MappingKey:
    key: Hashable


def _dict_flatten(mapping: Mapping[Any, Any]) -> tuple[list[Any], Context]:
    return list(mapping.values()), list(mapping)


def _dict_flatten_with_keys(mapping: Mapping[Any, Any]) -> tuple[list[Any], Context]:
    return [(MappingKey(key), value) for key, value in mapping.items()], list(mapping)


def _dict_unflatten(values: Iterable[Any], keys: Context) -> dict[Any, Any]:
    return dict(zip(keys, values, strict=True))


register_pytree_node(tuple, lambda node: (list(node), None), lambda items, _: tuple(items))
register_pytree_node(list, lambda node: (list(node), None), lambda items, _: list(items))
register_pytree_node(deque, lambda node: (list(node), node.maxlen), deque)
register_pytree_node(namedtuple, lambda node: (list(node), type(node)), lambda x, cls: cls(*x))
register_pytree_node(dict, _dict_flatten, _dict_unflatten)
register_pytree_node(
    OrderedDict, _dict_flatten, lambda values, keys: OrderedDict(_dict_unflatten(values, keys))
)
register_pytree_node(
    defaultdict,
    lambda node: (list(node.values()), [node.default_factory, list(node)]),
    lambda values, context: defaultdict(context[0], _dict_unflatten(values, context[1])),
)
# The key of the named tuples that are written in C, such as the result of `topk`.
_STRUCT_SEQUENCE = object()
register_pytree_node(_STRUCT_SEQUENCE, lambda node: (list(node), type(node)), lambda x, cls: cls(x))


def _container_type(node: Any) -> Any:
    """A key of SUPPORTED_NODES, or None for a leaf."""
    cls = type(node)
    if cls in SUPPORTED_NODES:
        return cls
    if isinstance(node, tuple) and hasattr(cls, "n_sequence_fields"):
        return _STRUCT_SEQUENCE
    return namedtuple if isinstance(node, tuple) and hasattr(cls, "_fields") else None


class TreeSpec:
    """The containers of a tree, without its leaves."""

    def __init__(self, type: Any, context: Context, children_specs: Sequence[TreeSpec]) -> None:
        self.type, self.context, self.children_specs = type, context, list(children_specs)
        self.num_children = len(children_specs)
        self.num_leaves: int = sum(c.num_leaves for c in children_specs) + (type is None)

    def is_leaf(self) -> bool:
        return self.type is None

    def children(self) -> list[TreeSpec]:
        return list(self.children_specs)

    def unflatten(self, leaves: Iterable[Any]) -> PyTree:
        leaves = list(leaves)
        if len(leaves) != self.num_leaves:
            raise ValueError(f"{self} holds {self.num_leaves} leaves, got {len(leaves)}")
        return self._build(iter(leaves))

    def _build(self, leaves: Iterator[Any]) -> PyTree:
        if self.type is None:
            return next(leaves)
        children = [child._build(leaves) for child in self.children_specs]
        return SUPPORTED_NODES[self.type].unflatten_fn(children, self.context)

    def flatten_up_to(self, tree: PyTree) -> list[PyTree]:
        """The parts of `tree` that stand where this has leaves."""
        if self.type is None:
            return [tree]
        kind = _container_type(tree)
        if {kind, self.type} <= {dict, OrderedDict, defaultdict}:  # in any order of the keys
            keys = self.context[1] if self.type is defaultdict else self.context
            fits = set(keys) == set(tree)
            children = [tree.get(key) for key in keys]
        elif fits := kind is self.type:
            children, context = SUPPORTED_NODES[kind].flatten_fn(tree)
            fits = len(children) == self.num_children and (kind is deque or context == self.context)
        if not fits:
            raise ValueError(f"expected a tree like {self}, got {tree_structure(tree)}")
        pairs = zip(self.children_specs, children, strict=True)
        return [part for spec, child in pairs for part in spec.flatten_up_to(child)]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, TreeSpec) and vars(self) == vars(other)

    def __hash__(self) -> int:
        return hash((self.type, *self.children_specs))

    def __repr__(self) -> str:
        if self.type is None:
            return "*"
        name = getattr(self.type, "__name__", "structseq")
        return f"TreeSpec({name}, {self.context}, {self.children_specs})"


_LEAF = TreeSpec(None, None, [])


def _take_leaves(node: PyTree, leaves: list[Any], is_leaf: IsLeaf) -> TreeSpec:
    kind = None if is_leaf and is_leaf(node) else _container_type(node)
    if kind is None:
        leaves.append(node)
        return _LEAF
    children, context = SUPPORTED_NODES[kind].flatten_fn(node)
    return TreeSpec(kind, context, [_take_leaves(child, leaves, is_leaf) for child in children])


def tree_flatten(tree: PyTree, is_leaf: IsLeaf = None) -> tuple[list[Any], TreeSpec]:
    leaves: list[Any] = []
    return leaves, _take_leaves(tree, leaves, is_leaf)


def tree_unflatten(leaves: Iterable[Any], treespec: TreeSpec) -> PyTree:
    if not isinstance(treespec, TreeSpec):
        raise TypeError(f"tree_unflatten takes leaves and then a TreeSpec, got {type(treespec)}")
    return treespec.unflatten(leaves)


def tree_leaves(tree: PyTree, is_leaf: IsLeaf = None) -> list[Any]:
    return tree_flatten(tree, is_leaf)[0]


def tree_structure(tree: PyTree, is_leaf: IsLeaf = None) -> TreeSpec:
    return tree_flatten(tree, is_leaf)[1]


def tree_map(
    func: Callable[..., Any], tree: PyTree, *rests: PyTree, is_leaf: IsLeaf = None
) -> PyTree:
    leaves, spec = tree_flatten(tree, is_leaf)
    return spec.unflatten(map(func, leaves, *map(spec.flatten_up_to, rests)))


def tree_map_only(
    wanted: Any, /, func: Callable[[Any], Any], tree: PyTree, is_leaf: IsLeaf = None
) -> PyTree:
    """Maps the leaves of some types, or those that a function accepts."""
    is_test = callable(wanted) and not isinstance(wanted, type)

    def map_if_wanted(leaf: Any) -> Any:
        return func(leaf) if (wanted(leaf) if is_test else isinstance(leaf, wanted)) else leaf

    return tree_map(map_if_wanted, tree, is_leaf=is_leaf)


def tree_all(pred: Callable[[Any], bool], tree: PyTree, is_leaf: IsLeaf = None) -> bool:
    return all(map(pred, tree_leaves(tree, is_leaf)))


def tree_any(pred: Callable[[Any], bool], tree: PyTree, is_leaf: IsLeaf = None) -> bool:
    return any(map(pred, tree_leaves(tree, is_leaf)))
