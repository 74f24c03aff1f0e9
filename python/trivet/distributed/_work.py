"""A call that is under way, and the host memory through which its tensors pass."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from datetime import timedelta
from typing import TYPE_CHECKING, Any

from .. import _C
from .._tensor import Tensor

if TYPE_CHECKING:
    from ._groups import ProcessGroup
    from ._progress import Task


def plain(tensor: Tensor) -> Tensor:
    """The same memory, off the tape and without a subclass's ways."""
    if not isinstance(tensor, Tensor):
        raise TypeError(f"expected a tensor, got {type(tensor).__name__}")
    with _C.DisableTorchFunctionSubclass():
        return Tensor._make_subclass(Tensor, tensor)


def on_host(tensors: Sequence[Tensor], dtype: _C.dtype | None = None) -> Tensor:
    """A copy of their elements, in a row."""
    row = _C.cat([plain(tensor).reshape(-1) for tensor in tensors]).cpu()
    return row if dtype is None else row.to(dtype)


def host_buffer(count: int, dtype: _C.dtype) -> Tensor:
    return _C.empty(count, dtype=dtype, device="cpu")


def array_of(row: Tensor) -> Any:
    return _C.read_for_op("distributed", _C.to_numpy, row)


def bytes_of(row: Tensor) -> Any:
    return array_of(row.view(_C.uint8))


def pieces(row: Tensor, like: Sequence[Tensor]) -> list[Tensor]:
    parts = row.split([tensor.numel() for tensor in like])
    return [part.view(tensor.shape) for part, tensor in zip(parts, like, strict=True)]


def write_back(row: Tensor, tensors: Sequence[Tensor]) -> None:
    """As in PyTorch, the tape does not see this write."""
    for tensor, piece in zip(tensors, pieces(row, tensors), strict=True):
        plain(tensor).data.copy_(piece)


def contents(tensors: Sequence[Tensor]) -> str:
    """What ranks must agree on. Shapes may differ."""
    dtypes = {str(plain(tensor).dtype).rpartition(".")[2] for tensor in tensors}
    if len(dtypes) != 1:
        raise ValueError(f"the tensors of one call must have one dtype, got {sorted(dtypes)}")
    counts = [tensor.numel() for tensor in tensors]
    return f"{counts[0] if len(set(counts)) == 1 else counts} elements of {dtypes.pop()}"


class Work:
    """The results reach their tensors in the thread that waits for this, or for a later call."""

    def __init__(
        self,
        group: ProcessGroup,
        task: Task | None,
        finish: Callable[[], Any],
        results: Sequence[Tensor] = (),
    ) -> None:
        self._group, self._task, self._results = group, task, list(results)
        self._finish: Callable[[], Any] | None = finish
        if task is None:
            self._settle()
        else:
            group._unsettled.append(self)

    def _settle(self) -> None:
        finish, self._finish = self._finish, None
        if finish is not None and self.is_success():
            finish()

    def _has_ended(self) -> bool:
        return self._task is None or self._task.ended.is_set()

    def _settle_all_that_have_ended(self) -> None:
        for work in [work for work in self._group._unsettled if work._has_ended()]:
            self._group._unsettled.remove(work)
            work._settle()

    def wait(self, timeout: timedelta | None = None) -> bool:
        try:
            if self._task is not None:
                self._task.wait(timeout.total_seconds() if timeout else None)
        finally:
            self._settle_all_that_have_ended()
        return True

    def is_completed(self) -> bool:
        has_ended = self._has_ended()
        self._settle_all_that_have_ended()
        return has_ended

    def is_success(self) -> bool:
        return self._has_ended() and self.exception() is None

    def exception(self) -> Exception | None:
        return self._task.error if self._task else None

    def result(self) -> list[Tensor]:
        self.wait()
        return self._results

    def source_rank(self) -> int:
        """Of a receive, within the group."""
        self.wait()
        assert self._task is not None
        return int(self._task.result)
