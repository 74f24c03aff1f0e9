"""A copy of a model in each process, all with the same gradients."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import zip_longest
from typing import Any

import trivet
from trivet import Tensor, distributed

from ...distributed._groups import resolve
from ...distributed._replicas import copy_from_first_rank
from ..modules.module import Module
from ..parameter import UninitializedParameter
from ._reducer import Reducer
from .data_parallel import data_parallel


class DistributedDataParallel(Module):
    """`backward` leaves each parameter with the mean of the ranks' gradients.

    Any parameters but all may go unused, on any rank and in any step, whatever the options say.
    """

    def __init__(
        self,
        module: Module,
        device_ids: Sequence[Any] | None = None,
        output_device: Any = None,
        dim: int = 0,
        broadcast_buffers: bool | None = None,
        init_sync: bool = True,
        process_group: distributed.ProcessGroup | None = None,
        bucket_cap_mb: float | None = None,
        find_unused_parameters: bool = False,
        check_reduction: bool = False,
        gradient_as_bucket_view: bool = False,
        static_graph: bool = False,
        *,
        skip_all_reduce_unused_params: bool = False,
        batched_grad_copy: bool = False,
        forward_sync_buffers: bool | None = None,
    ) -> None:
        super().__init__()
        self.module = module
        self.device_ids = None if device_ids is None else list(device_ids)
        self.output_device, self.dim = output_device, dim
        self.process_group = resolve(process_group)
        self.broadcast_buffers = (
            broadcast_buffers is not False if forward_sync_buffers is None else forward_sync_buffers
        )
        self.find_unused_parameters, self.static_graph = find_unused_parameters, static_graph
        self.bucket_bytes_cap = int((25 if bucket_cap_mb is None else bucket_cap_mb) * 2**20)
        self.require_backward_grad_sync = self.require_forward_param_sync = True
        self.parameters_to_ignore = set(getattr(module, "_ddp_params_and_buffers_to_ignore", ()))

        parameters = self._shared(module.named_parameters())
        if any(isinstance(each, UninitializedParameter) for each in parameters.values()):
            raise RuntimeError("DistributedDataParallel: run a lazy module once before wrapping it")
        if not any(each.requires_grad for each in parameters.values()):
            raise RuntimeError("DistributedDataParallel: no parameter requires a gradient")
        self._reducer: Reducer | None = None
        if self.process_group.size() == 1:
            return
        if init_sync:
            self._check_same_on_all_ranks(parameters)
            copy_from_first_rank("the parameters", [*parameters.values()], self.process_group)
            if self.broadcast_buffers or forward_sync_buffers is not None:
                self._copy_buffers()
        self._reducer = self._new_reducer()

    def _shared(self, named: Iterator[tuple[str, Any]]) -> dict[str, Tensor]:
        return {name: each for name, each in named if name not in self.parameters_to_ignore}

    def _check_same_on_all_ranks(self, parameters: dict[str, Tensor]) -> None:
        own = [
            f"{'a trained' if x.requires_grad else 'a frozen'} {x.dtype} {list(x.shape)}"
            for x in parameters.values()
        ]
        lists: list[Any] = [None] * self.process_group.size()
        distributed.all_gather_object(lists, own, self.process_group)
        for rank, theirs in zip(self.process_group._ranks, lists, strict=True):
            for name, here, there in zip_longest(parameters, own, theirs):
                if here != there:
                    raise RuntimeError(
                        f"DistributedDataParallel: the ranks' models differ. {name or 'The next'} "
                        f"is {here or 'absent'} here, and {there or 'absent'} on rank {rank}"
                    )

    def _copy_buffers(self) -> None:
        buffers = self._shared(self.module.named_buffers())
        copy_from_first_rank("forward, for the buffers", [*buffers.values()], self.process_group)

    def _new_reducer(self) -> Reducer:
        parameters = self._shared(self.module.named_parameters()).values()
        trained = [each for each in parameters if each.requires_grad]
        return Reducer(trained, self.bucket_bytes_cap, self.process_group)

    def __getstate__(self) -> dict[str, Any]:
        """One rank may make a copy alone, so a copy gets its reducer when it is first trained."""
        return super().__getstate__() | {"_reducer": None}

    @contextmanager
    def no_sync(self) -> Iterator[None]:
        """The gradients of a forward pass in here stay on their rank, until the next average."""
        before, self.require_backward_grad_sync = self.require_backward_grad_sync, False
        try:
            yield
        finally:
            self.require_backward_grad_sync = before

    def forward(self, *inputs: Any, **kwargs: Any) -> Any:
        if self.process_group is not None and self.process_group.size() > 1:
            if self.require_forward_param_sync and self.broadcast_buffers:
                self._copy_buffers()
            averages = trivet.is_grad_enabled() and self.require_backward_grad_sync
            self.require_forward_param_sync = averages
            if trivet.is_grad_enabled():
                self._reducer = self._reducer or self._new_reducer()
                if averages:
                    self._reducer.expect_backward(True)
        if self.device_ids:
            return data_parallel(self.module, inputs, module_kwargs=kwargs)
        return self.module(*inputs, **kwargs)
