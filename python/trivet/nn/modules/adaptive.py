"""A softmax in two levels, for large vocabularies (Grave and others, 2017)."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import trivet
from trivet import Tensor

from .container import ModuleList, Sequential
from .linear import Linear
from .module import Module


class _ASMoutput(NamedTuple):
    output: Tensor
    loss: Tensor


class AdaptiveLogSoftmaxWithLoss(Module):
    """The head scores the frequent classes and each cluster, and a tail the classes in its own."""

    def __init__(
        self,
        in_features: int,
        n_classes: int,
        cutoffs: Sequence[int],
        div_value: float = 4.0,
        head_bias: bool = False,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        super().__init__()
        bounds = [0, *cutoffs, n_classes]
        if len(bounds) == 2 or any(a >= b or a != int(a) for a, b in pairwise(bounds)):
            raise ValueError(
                f"cutoffs must be increasing integers from 1 to {n_classes - 1}, got {cutoffs}"
            )
        self.in_features, self.n_classes, self.cutoffs = in_features, n_classes, bounds[1:]
        self.div_value, self.head_bias = div_value, head_bias
        self.shortlist_size, self.n_clusters = bounds[1], len(bounds) - 2
        self.head_size = self.shortlist_size + self.n_clusters
        self.head = Linear(in_features, self.head_size, head_bias, device, dtype)
        self.tail = ModuleList()
        for depth, (start, end) in enumerate(pairwise(self.cutoffs), 1):
            sizes = in_features, int(in_features // div_value**depth), end - start
            self.tail.append(
                Sequential(*(Linear(*io, False, device, dtype) for io in pairwise(sizes)))
            )

    def reset_parameters(self) -> None:
        for module in self.modules():
            if isinstance(module, Linear):
                module.reset_parameters()

    def forward(self, input_: Tensor, target_: Tensor) -> _ASMoutput:
        """The log-probability of each target, and the mean of their negatives."""
        if target_.dim() > 1 or input_.dim() == 0 or input_.shape[:-1] != target_.shape:
            raise RuntimeError(
                "expected [features] or [batch, features], and a target for each, got sizes "
                f"{list(input_.shape)} and {list(target_.shape)}"
            )
        input, target = input_.reshape(-1, input_.shape[-1]), target_.reshape(-1)
        if ((target < 0) | (target >= self.n_classes)).any():
            raise RuntimeError(
                f"targets must be in [0, {self.n_classes}), got {target.min()} to {target.max()}"
            )
        in_head, output = target, input.new_zeros(len(input))
        for cluster, (start, end) in enumerate(pairwise(self.cutoffs)):
            is_member = (target >= start) & (target < end)
            if len(rows := is_member.nonzero().squeeze(1)):
                scores = self.tail[cluster](input[rows]).log_softmax(1)
                output = output.index_add(
                    0, rows, _picked(scores, target[rows] - start).to(output.dtype)
                )
                in_head = in_head.masked_fill(is_member, self.shortlist_size + cluster)
        output = output + _picked(self.head(input).log_softmax(1), in_head)
        return _ASMoutput(output.view(target_.shape), -output.mean())

    def log_prob(self, input: Tensor) -> Tensor:
        """Of every class."""
        frequent, *clusters = (
            self.head(input).log_softmax(1).split([self.shortlist_size, *[1] * self.n_clusters], 1)
        )
        pairs = zip(clusters, self.tail, strict=True)
        return trivet.cat([frequent, *(own + tail(input).log_softmax(1) for own, tail in pairs)], 1)

    def predict(self, input: Tensor) -> Tensor:
        """The likeliest class. A class in a cluster is never likelier than the cluster."""
        classes = self.head(input).argmax(1)
        if len(rows := (classes >= self.shortlist_size).nonzero().squeeze(1)):
            classes[rows] = self.log_prob(input[rows]).argmax(1)
        return classes


def _picked(scores: Tensor, classes: Tensor) -> Tensor:
    return scores.gather(1, classes.unsqueeze(1)).squeeze(1)
