"""Convolution and pooling under MindSpore's `pad_mode`, which may pad two sides unequally.

`padding` lists both sides of each spatial dim in order: top, bottom, left, right.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import trivet
from trivet import _C

Ints = Sequence[int]
Sides = list[tuple[int, int]]

PAD_MODES = ("same", "valid", "pad")


def _reaches(kernel: Ints, dilation: Ints) -> list[int]:
    return [(size - 1) * gap + 1 for size, gap in zip(kernel, dilation, strict=True)]


def _halves(total: int) -> tuple[int, int]:
    total = max(total, 0)
    return total // 2, total - total // 2


def _same_sides(extents: Ints, reaches: Ints, stride: Ints) -> Sides:
    """What gives one output for each stride, begun or whole. The odd element goes at the end."""
    return [
        _halves(reach - 1 if step == 1 else reach - 1 - (extent - 1) % step)
        for extent, reach, step in zip(extents, reaches, stride, strict=True)
    ]


def _paired(padding: Ints) -> Sides:
    return list(zip(padding[::2], padding[1::2], strict=True))


def pad_sides(x: Any, sides: Sides, mode: str = "constant") -> Any:
    """Pads the last dims, or crops them where a side is negative."""
    return _C.nn.pad(x, [side for pair in reversed(sides) for side in pair], mode)


def _check_rank(x: Any, rank: int, name: str) -> None:
    if x.ndim != rank + 2:
        raise ValueError(f"{name}: the input must have {rank + 2} dims, got shape {x.shape}")


def convolve(
    x: Any,
    weight: Any,
    bias: Any,
    pad_mode: str,
    padding: Ints,
    stride: Ints,
    dilation: Ints,
    group: int,
) -> Any:
    _check_rank(x, len(stride), "convolution")
    if pad_mode == "same":
        sides = _same_sides(x.shape[2:], _reaches(weight.shape[2:], dilation), stride)
    else:
        sides = _paired(padding)
    if any(before != after for before, after in sides):
        x, sides = pad_sides(x, sides), [(0, 0)] * len(sides)
    function = (trivet.conv1d, trivet.conv2d, trivet.conv3d)[len(stride) - 1]
    return function(x, weight, bias, stride, [before for before, _ in sides], dilation, group)


def convolve_transposed(
    x: Any,
    weight: Any,
    bias: Any,
    pad_mode: str,
    padding: Ints,
    stride: Ints,
    dilation: Ints,
    group: int,
    extra: Ints = (),
) -> Any:
    """`extra` is how much less is cropped from the end of each dim."""
    rank = len(stride)
    _check_rank(x, rank, "transposed convolution")
    crops = _paired(padding)
    if pad_mode != "pad":
        reaches = _reaches(weight.shape[2:], dilation)
        overlaps = [reach - step for reach, step in zip(reaches, stride, strict=True)]
        # A kernel that is shorter than its stride leaves the last stride to be filled up.
        crops = [(0, n) if n < 0 else _halves(n * (pad_mode == "same")) for n in overlaps]
    if extra:
        crops = [(before, after - n) for (before, after), n in zip(crops, extra, strict=True)]
    function = (trivet.conv_transpose1d, trivet.conv_transpose2d, trivet.conv_transpose3d)[rank - 1]
    if all(before == after for before, after in crops):
        return function(x, weight, bias, stride, [crop for crop, _ in crops], 0, group, dilation)
    full = function(x, weight, None, stride, 0, 0, group, dilation)
    result = pad_sides(full, [(-before, -after) for before, after in crops])
    return result if bias is None else result + trivet.reshape(bias, (-1, *[1] * rank))


def patches(x: Any, kernel: Ints, stride: Ints, dilation: Ints, pad_mode: str) -> Any:
    """An image whose channels are each window's pixels, one after another."""
    _check_rank(x, 2, "Unfold")
    reaches = _reaches(kernel, dilation)
    if pad_mode == "same":
        x = pad_sides(x, _same_sides(x.shape[2:], reaches, stride))
    rows = (x.shape[2] - reaches[0]) // stride[0] + 1
    columns = _C.nn.unfold(x, kernel, dilation, 0, stride)
    return _C.channel_shuffle(trivet.unflatten(columns, 2, (rows, -1)), x.shape[1])


def pool(kind: str, x: Any, kernel: Ints, stride: Ints, pad_mode: str) -> Any:
    """`kind` is "max" or "avg", and `pad_mode` "same" or "valid". Padding counts in no average."""
    rank = len(kernel)
    function = getattr(_C.nn, f"{kind}_pool{rank}d")
    if pad_mode == "valid":
        return function(x, kernel, stride)
    # Uneven sides need no padded copy: rounding up reaches the odd element where the stride is
    # above one, and otherwise the larger side serves for both and the first output is dropped.
    sides = _same_sides(x.shape[-rank:], kernel, stride)
    padding = [pair[step == 1] for pair, step in zip(sides, stride, strict=True)]
    rounds_up = any(given < after for given, (_, after) in zip(padding, sides, strict=True))
    options = {"count_include_pad": False} if kind == "avg" else {}
    result = function(x, kernel, stride, padding, ceil_mode=rounds_up, **options)
    for dim, (given, (before, _)) in enumerate(zip(padding, sides, strict=True), -rank):
        if given > before:
            result = trivet.narrow(result, dim, 1, x.shape[dim])
    return result
