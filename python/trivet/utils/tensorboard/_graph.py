"""The picture of a model: the tape of one call, with each node in the module that made it."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any

from tensorboard.compat.proto.graph_pb2 import GraphDef

import trivet
from trivet import Tensor, nn
from trivet.autograd.graph import Node

from .._pytree import tree_leaves, tree_map_only

_GRAPH_VERSION = 22


def _sources(node: Node) -> list[Node]:
    return [source for source, _ in node.next_functions if source is not None]


def _makers(values: Any) -> list[Node]:
    return [x.grad_fn for x in tree_leaves(values) if isinstance(x, Tensor) and x.grad_fn]


class _Names:
    """A node first seen as a module begins or ends was made by the one that ran until then."""

    def __init__(self, model: nn.Module) -> None:
        self.of_nodes: dict[Node, str] = {}
        self._root = type(model).__name__
        self._of_leaves = {id(x): self.path(name) for name, x in model.named_parameters()}
        self._running = [self._root]

    def path(self, dotted: str) -> str:
        return "/".join([self._root, *filter(None, dotted.split("."))])

    def as_input(self, tensor: Tensor) -> Tensor:
        leaf = tensor.detach().requires_grad_(tensor.is_floating_point())
        self._of_leaves[id(leaf)] = f"input/{len(self._of_leaves)}"
        return leaf

    def add(self, values: Any) -> None:
        waiting = _makers(values)
        while waiting:
            node = waiting.pop()
            if node not in self.of_nodes:
                own = f"{self._running[-1]}/{_op_of(node)}_{len(self.of_nodes)}"
                self.of_nodes[node] = self._of_leaves.get(id(getattr(node, "variable", None)), own)
                waiting += _sources(node)

    def follow(self, name: str, module: nn.Module, hooks: ExitStack) -> None:
        def begin(_: nn.Module, inputs: Any) -> None:
            self.add(inputs)
            self._running.append(self.path(name))

        def end(_: nn.Module, inputs: Any, outputs: Any) -> None:
            self.add(outputs)
            self._running.pop()

        hooks.enter_context(module.register_forward_pre_hook(begin))
        hooks.enter_context(module.register_forward_hook(end))


def _op_of(node: Node) -> str:
    return "Tensor" if hasattr(node, "variable") else node.name().partition("Backward")[0]


def graph_of(model: nn.Module, arguments: Sequence[Any]) -> Any:
    names = _Names(model)
    with ExitStack() as undo, trivet.enable_grad():
        for name, module in model.named_modules():
            undo.callback(setattr, module, "training", module.training)
            module.training = False
            names.follow(name, module, undo)
        leaves = tree_map_only(Tensor, names.as_input, tuple(arguments))
        # Copies, since a model may write to its input.
        outputs = model(*tree_map_only(Tensor, Tensor.clone, leaves))
        names.add(outputs)
    graph = GraphDef(versions={"producer": _GRAPH_VERSION})
    for node, name in names.of_nodes.items():
        graph.node.add(name=name, op=_op_of(node), input=map(names.of_nodes.get, _sources(node)))
    for index, node in enumerate(_makers(outputs)):
        graph.node.add(name=f"output/{index}", op="Tensor", input=[names.of_nodes[node]])
    return graph
