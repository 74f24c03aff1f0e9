"""Batches of sequences of different lengths: padded, or packed with no padding."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import trivet
from trivet import Tensor

Lengths = Tensor | Sequence[int]


class _PackedFields(NamedTuple):
    data: Tensor
    batch_sizes: Tensor
    sorted_indices: Tensor | None
    unsorted_indices: Tensor | None


def _converter(dtype: trivet.dtype) -> Any:
    return lambda self: self.to(dtype)


class PackedSequence(_PackedFields):
    """Step by step, the elements of the sequences that are still running, longest first."""

    __slots__ = ()

    def __new__(
        cls,
        data: Any,
        batch_sizes: Any = None,
        sorted_indices: Tensor | None = None,
        unsorted_indices: Tensor | None = None,
    ) -> PackedSequence:
        if batch_sizes is None:
            data, batch_sizes = data
        if unsorted_indices is None:
            unsorted_indices = invert_permutation(sorted_indices)
        return super().__new__(cls, data, batch_sizes, sorted_indices, unsorted_indices)

    def to(self, *args: Any, **kwargs: Any) -> PackedSequence:
        """Converts the data. The indices follow its device, and `batch_sizes` stays on the CPU."""
        data = self.data.to(*args, **kwargs)
        orders = (order if order is None else order.to(data.device) for order in self[2:])
        return type(self)(data, self.batch_sizes, *orders)

    def cpu(self, *args: Any, **kwargs: Any) -> PackedSequence:
        return self.to("cpu", *args, **kwargs)

    def cuda(self, *args: Any, **kwargs: Any) -> PackedSequence:
        return self.to(self.data.new_empty(0).cuda(*args, **kwargs).device)

    def pin_memory(self) -> PackedSequence:
        return self

    def is_pinned(self) -> bool:
        return self.data.is_pinned()

    @property
    def is_cuda(self) -> bool:
        return self.data.is_cuda

    byte = _converter(trivet.uint8)
    char = _converter(trivet.int8)
    short = _converter(trivet.int16)
    int = _converter(trivet.int32)
    long = _converter(trivet.int64)
    half = _converter(trivet.float16)
    float = _converter(trivet.float32)
    double = _converter(trivet.float64)


def invert_permutation(permutation: Tensor | None) -> Tensor | None:
    return None if permutation is None else permutation.argsort()


def _running(steps: int, lengths: Tensor) -> Tensor:
    """[steps, batch]: whether each sequence has an element at each step."""
    return trivet.arange(steps, device=lengths.device).unsqueeze(1) < lengths


def pack_padded_sequence(
    input: Tensor, lengths: Lengths, batch_first: bool = False, enforce_sorted: bool = True
) -> PackedSequence:
    lengths = trivet.as_tensor(lengths, dtype=trivet.int64, device="cpu")
    input = input.transpose(0, 1) if batch_first else input
    if input.numel() == 0 or lengths.shape != input.shape[1:2]:
        raise RuntimeError(
            f"packing needs elements and one length for each sequence, "
            f"got sizes {list(input.shape)} and {list(lengths.shape)}"
        )
    if not 0 < lengths.min() <= lengths.max() <= len(input):
        raise RuntimeError(f"lengths must be from 1 to {len(input)}, got {lengths.tolist()}")
    order = None
    if not enforce_sorted:
        lengths, order = lengths.sort(descending=True)
        order = order.to(input.device)
        input = input.index_select(1, order)
    elif (lengths[:-1] < lengths[1:]).any():
        raise RuntimeError(
            f"lengths must not increase unless enforce_sorted=False, got {lengths.tolist()}"
        )
    running = _running(int(lengths[0]), lengths)
    return PackedSequence(input[: len(running)][running.to(input.device)], running.sum(1), order)


def pad_packed_sequence(
    sequence: PackedSequence,
    batch_first: bool = False,
    padding_value: float = 0.0,
    total_length: int | None = None,
) -> tuple[Tensor, Tensor]:
    """Returns the padded batch and the lengths, in the order in which they were packed."""
    data, batch_sizes, _, order = sequence
    steps, batch = len(batch_sizes), int(batch_sizes[0])
    if total_length is not None and total_length < steps:
        raise ValueError(f"total_length must be at least {steps}, got {total_length}")
    lengths = _running(batch, batch_sizes).sum(1)
    running = _running(total_length or steps, lengths)
    padded = data.new_full((*running.shape, *data.shape[1:]), padding_value)
    padded[running.to(data.device)] = data
    padded = padded.transpose(0, 1) if batch_first else padded
    if order is None:
        return padded, lengths
    return padded.index_select(0 if batch_first else 1, order), lengths[order.cpu()]


def pad_sequence(
    sequences: Iterable[Tensor],
    batch_first: bool = False,
    padding_value: float = 0.0,
    padding_side: str = "right",
) -> Tensor:
    """Stacks sequences, padded along their first dim to the length of the longest."""
    sequences = list(sequences)
    if not sequences:
        raise RuntimeError("pad_sequence needs at least one sequence")
    if padding_side not in ("left", "right"):
        raise RuntimeError(f"padding_side must be 'left' or 'right', got {padding_side!r}")
    first, steps = sequences[0], max(map(len, sequences))
    padding = first.new_full((1, *first.shape[1:]), padding_value)
    rows = []
    for sequence in sequences:
        parts = [sequence.to(first.dtype), padding.expand(steps - len(sequence), *first.shape[1:])]
        rows.append(trivet.cat(parts if padding_side == "right" else parts[::-1]))
    return trivet.stack(rows, 0 if batch_first else 1)


def unpad_sequence(
    padded_sequences: Tensor, lengths: Lengths, batch_first: bool = False
) -> list[Tensor]:
    rows = padded_sequences.unbind(0 if batch_first else 1)
    counts = trivet.as_tensor(lengths).tolist()
    return [row[:count].clone() for row, count in zip(rows, counts, strict=True)]


def pack_sequence(sequences: Sequence[Tensor], enforce_sorted: bool = True) -> PackedSequence:
    lengths = [len(sequence) for sequence in sequences]
    return pack_padded_sequence(pad_sequence(sequences), lengths, enforce_sorted=enforce_sorted)


def unpack_sequence(packed_sequences: PackedSequence) -> list[Tensor]:
    return unpad_sequence(*pad_packed_sequence(packed_sequences))
