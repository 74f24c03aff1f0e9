"""What keeps the copies of a model equal, for PyTorch's API and for MindSpore's."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from .. import _C
from .._tensor import Tensor
from ._collectives import broadcast_together, reducible, start_sum
from ._groups import ProcessGroup
from ._work import array_of, pieces, plain

BUCKET_BYTES = 25 << 20


def in_buckets(tensors: Sequence[Tensor], most_bytes: float = BUCKET_BYTES) -> list[list[int]]:
    """Their indices, in runs of one dtype and device that go in one call each."""
    buckets: list[list[int]] = []
    filling: dict[tuple[_C.dtype, str], tuple[list[int], int]] = {}
    for index, tensor in enumerate(map(plain, tensors)):
        kind = tensor.dtype, str(tensor.device)
        bucket, size = filling.pop(kind, ([], 0))
        if not bucket:
            buckets.append(bucket)
        bucket.append(index)
        if (size := size + tensor.numel() * tensor.dtype.itemsize) < most_bytes:
            filling[kind] = bucket, size
    return sorted(buckets, key=max)


def copy_from_first_rank(name: str, tensors: Sequence[Tensor], group: ProcessGroup) -> None:
    for bucket in in_buckets(tensors):
        broadcast_together(name, [tensors[index] for index in bucket], 0, group)


class GradientSum:
    """Sums a copy of a bucket's gradients over the ranks, in the background."""

    def __init__(self, name: str, gradients: Sequence[Tensor], group: ProcessGroup) -> None:
        self._gradients = list(map(plain, gradients))
        self._row = reducible(self._gradients)
        dtype = str(self._gradients[0].dtype).rpartition(".")[2]
        self._work = start_sum(self._row, f"{name}, {self._row.numel()} elements of {dtype}", group)

    def divided_by(self, divisor: int) -> list[Tensor]:
        """Waits for the sums, and gives them on the gradients' device and in their dtype."""
        self._work.wait()
        like = self._gradients[0]
        row = self._row.div_(divisor) if divisor != 1 else self._row
        return pieces(row.to(like.device, like.dtype), self._gradients)


def summed(gradients: Sequence[Tensor], divisor: int, group: ProcessGroup) -> list[Tensor]:
    buckets = in_buckets(gradients)
    results: dict[int, Tensor] = {}
    name = "the sum of the gradients"
    sums = [GradientSum(name, [gradients[i] for i in bucket], group) for bucket in buckets]
    for bucket, total in zip(buckets, sums, strict=True):
        results.update(zip(bucket, total.divided_by(divisor), strict=True))
    share_overflow((each.device for each in results.values()), group)
    return [results[index] for index in range(len(gradients))]


def any_rank(flags: Sequence[bool], name: str, group: ProcessGroup) -> list[bool]:
    row = _C.tensor(flags, dtype=_C.int32, device="cpu")
    start_sum(row, f"{name}, {len(flags)} flags", group).wait()
    return [count > 0 for count in array_of(row).tolist()]


def share_overflow(devices: Iterable[_C.device], group: ProcessGroup) -> None:
    """An infinity reaches every rank through the sum. But a chip that saturates only sets a flag,
    which is set here on every rank if it is on one, so that all loss scalers skip the same step."""
    for device in {str(device): device for device in devices if _C.saturates(device)}.values():
        _C.read_for_op("distributed", float, _C.zeros(1, device=device))  # runs the recorded calls
        if any_rank([_C.take_overflow(device)], "the test for an overflow", group)[0]:
            large = _C.full((1,), 60000, dtype=_C.float16, device=device)
            _C.read_for_op("distributed", float, large + large)
