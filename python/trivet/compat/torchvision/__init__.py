"""The ops that torchvision's two compiled libraries would define. Those are linked to PyTorch."""

from collections.abc import Callable, Mapping
from typing import Any

from ... import _C
from ..._custom_op import Operator

# torchvision registers gradients and shape functions for these as it is imported.
_LACKING = """
    box_iou_rotated ps_roi_align ps_roi_pool qnms qroi_align roi_pool _deform_conv2d_backward
    _ps_roi_align_backward _ps_roi_pool_backward _roi_align_backward _roi_pool_backward
"""


def _define(namespace: str, ops: Mapping[str, Callable[..., Any] | None]) -> None:
    for name, function in ops.items():
        Operator(f"{namespace}::{name}").composite = function


def _deform_conv2d(
    input: Any, weight: Any, offset: Any, mask: Any, bias: Any, *settings: int
) -> Any:
    stride, padding, dilation = settings[0:2], settings[2:4], settings[4:6]
    _groups, _offset_groups, use_mask = settings[6:]  # the sizes say the same as the first two
    return _C.internal.deform_conv2d(
        input, offset, weight, bias, stride, padding, dilation, mask if use_mask else None
    ).to(input.dtype)


def _roi_align(input: Any, *arguments: Any) -> Any:
    """Under autocast, torchvision's ops compute in float32 and return the input's dtype."""
    return _C.internal.roi_align(input, *arguments).to(input.dtype)


def _define_detection_ops() -> None:
    _define("torchvision", dict.fromkeys(_LACKING.split()))
    _define(
        "torchvision",
        {
            "_cuda_version": lambda: -1,
            "deform_conv2d": _deform_conv2d,
            "nms": _C.internal.nms,
            "roi_align": _roi_align,
        },
    )


def _define_image_ops() -> None:
    from . import images

    _define("image", {name: getattr(images, name) for name in images.__all__})


LIBRARIES = {"_C": _define_detection_ops, "image": _define_image_ops}
