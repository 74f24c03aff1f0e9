"""Averages a model's gradients over the ranks, while its backward pass is still running."""

from __future__ import annotations

import weakref
from collections.abc import Sequence
from functools import partial

import trivet
from trivet import Tensor

from ...autograd._engine import call_after_backward
from ...distributed import ProcessGroup
from ...distributed._groups import twin_of
from ...distributed._replicas import GradientSum, any_rank, in_buckets, share_overflow


def _on_gradient(reducer: weakref.ref[Reducer], index: int, _: Tensor) -> None:
    if (alive := reducer()) is not None:
        alive._note_gradient(index)


class Reducer:
    """Every rank starts the buckets in the same order, each as soon as it has its gradients.
    Those that hold an unused parameter start when the pass ends."""

    def __init__(
        self, parameters: Sequence[Tensor], bucket_bytes: float, group: ProcessGroup
    ) -> None:
        # Gradients come roughly in the reverse of the parameters' order.
        self._parameters, self._group = list(reversed(parameters)), group
        # When a bucket starts depends on what a rank has used, so these buckets, another model's
        # and SyncBatchNorm's calls may come in any order.
        self._twin, self._passes = twin_of(group), 0
        self._buckets = in_buckets(self._parameters, bucket_bytes)
        self._bucket_of = {i: number for number, each in enumerate(self._buckets) for i in each}
        self._is_used = [False] * len(parameters)  # since the last average
        self.expect_backward(False)
        for index, parameter in enumerate(self._parameters):
            hook = partial(_on_gradient, weakref.ref(self), index)
            weakref.finalize(self, parameter.register_post_accumulate_grad_hook(hook).remove)

    def expect_backward(self, averages: bool) -> None:
        self._averages, self._has_begun = averages, False
        self._awaited = [set(bucket) for bucket in self._buckets]
        self._sums: list[GradientSum] = []
        # A parameter gets a gradient from each reentrant checkpoint that it is in.
        self._is_outdated = [False] * len(self._buckets)

    def _note_gradient(self, index: int) -> None:
        self._is_used[index] = True
        if not self._averages:
            return
        if not self._has_begun:
            self._has_begun = True
            self._passes += 1
            call_after_backward(self._finish)
        number = self._bucket_of[index]
        self._awaited[number].discard(index)
        self._is_outdated[number] = number < len(self._sums)
        while len(self._sums) < len(self._buckets) and not self._awaited[len(self._sums)]:
            self._sums.append(self._start(len(self._sums)))

    def _start(self, number: int) -> GradientSum:
        parameters = (self._parameters[index] for index in self._buckets[number])
        gradients = [trivet.zeros_like(x) if x.grad is None else x.grad for x in parameters]
        name = f"bucket {number} of the gradients of backward pass {self._passes}"
        return GradientSum(name, gradients, self._twin)

    @trivet.no_grad()
    def _finish(self) -> None:
        sums, count = self._sums, len(self._buckets)
        sums += map(self._start, range(len(sums), count))
        own_flags = [*self._is_outdated, *self._is_used]
        self._is_used = [False] * len(self._parameters)
        self.expect_backward(False)
        flags = any_rank(own_flags, "the end of a backward pass", self._group)
        is_outdated, is_used = flags[:count], flags[count:]
        for number, bucket in enumerate(self._buckets):
            total = self._start(number) if is_outdated[number] else sums[number]
            for index, mean in zip(bucket, total.divided_by(self._group.size()), strict=True):
                if is_used[index]:
                    parameter = self._parameters[index]
                    if parameter.grad is None:
                        parameter.grad = trivet.empty_like(parameter)
                    parameter.grad.data.copy_(mean)
        share_overflow((parameter.device for parameter in self._parameters), self._group)
