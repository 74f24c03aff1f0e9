"""The levels of mixed precision."""

from __future__ import annotations

from typing import Any

from .. import _checks, nn
from ..common.dtype import bfloat16, float16, float32
from ..nn._calling import Precision
from .loss_scale_manager import DynamicLossScaleManager

_LEVELS = ("O0", "O1", "O2", "O3", "auto")


def get_white_list() -> list[type]:
    transposed = [nn.Conv1dTranspose, nn.Conv2dTranspose, nn.Conv3dTranspose]
    return [
        nn.Conv1d,
        nn.Conv2d,
        nn.Conv3d,
        *transposed,
        nn.Dense,
        nn.LSTMCell,
        nn.RNNCell,
        nn.GRUCell,
    ]


def get_black_list() -> list[type]:
    return [nn.BatchNorm1d, nn.BatchNorm2d, nn.BatchNorm3d, nn.LayerNorm]


def _set_apart(network: nn.Cell, kinds: list[type], inner: Any, outer: Any) -> None:
    """Cells of these kinds compute in `inner`, and hand their results back in `outer`."""
    if isinstance(network, tuple(kinds)):
        network.to_float(inner)._precision = Precision(inner, inputs=inner, outputs=outer)
    else:
        for cell in network.cells():
            _set_apart(cell, kinds, inner, outer)


def _check(network: Any, dtype: Any) -> None:
    if not isinstance(network, nn.Cell):
        raise TypeError(f"the network must be a Cell, got {type(network).__name__}")
    _checks.one_of(dtype, "dtype", (float16, bfloat16))


def custom_mixed_precision(
    network: Any,
    *,
    white_list: list[type] | None = None,
    black_list: list[type] | None = None,
    dtype: Any = float16,
) -> Any:
    """Lowers the cells of the white list, or all but the black list's. Results are float32."""
    _check(network, dtype)
    if (white_list is None) == (black_list is None):
        raise ValueError("custom_mixed_precision: give either white_list or black_list")
    if white_list is not None:
        _set_apart(network, white_list, dtype, float32)
    else:
        network.to_float(dtype)._precision = Precision(dtype, inputs=dtype, outputs=float32)
        for cell in network.cells():
            _set_apart(cell, black_list or [], float32, dtype)
    return network


def auto_mixed_precision(network: Any, amp_level: str = "O0", dtype: Any = float16) -> Any:
    """Changes the network in place. O1 and "auto" are autocast; O2 keeps the norms in float32."""
    _checks.one_of(amp_level, "amp_level", _LEVELS)
    if amp_level == "auto" and not isinstance(network, nn.Cell):
        precision = Precision(dtype, outputs=float32)
        return lambda *args, **kwargs: precision.call(lambda a, k: network(*a, **k), args, kwargs)
    _check(network, dtype)
    if amp_level in ("O1", "auto"):
        network._precision = Precision(dtype, outputs=float32)
    elif amp_level != "O0":
        kept = get_black_list() if amp_level == "O2" else []
        custom_mixed_precision(network, black_list=kept, dtype=dtype)
    return network


def build_train_network(
    network: Any,
    optimizer: Any,
    loss_fn: Any = None,
    level: str = "O0",
    boost_level: str = "O0",
    **kwargs: Any,
) -> nn.Cell:
    """`loss_scale_manager`, `keep_batchnorm_fp32` and `cast_model_type` override the level's."""
    _checks.one_of(level, "level", _LEVELS)
    settings = {
        "cast_model_type": float16 if level in ("O2", "O3") else float32,
        "keep_batchnorm_fp32": level == "O2",
        "loss_scale_manager": DynamicLossScaleManager() if level == "O2" else None,
    }
    for key, value in kwargs.items():
        settings[_checks.one_of(key, "a keyword of build_train_network", settings)] = value
    if (dtype := settings["cast_model_type"]) != float32:
        auto_mixed_precision(network, "O2" if settings["keep_batchnorm_fp32"] else "O3", dtype)
    elif level in ("O1", "auto"):
        auto_mixed_precision(network, level)

    if loss_fn is not None:
        network = nn.WithLossCell(network, loss_fn)
    manager: Any = settings["loss_scale_manager"]
    if manager is not None and (update_cell := manager.get_update_cell()) is not None:
        return nn.TrainOneStepWithLossScaleCell(network, optimizer, update_cell).set_train()
    return nn.TrainOneStepCell(network, optimizer, manager and manager.get_loss_scale()).set_train()
