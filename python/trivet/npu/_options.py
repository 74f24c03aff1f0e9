"""CANN's options. Every operator is precompiled, so those of its compiler change nothing."""

from __future__ import annotations

from collections.abc import Mapping
from types import SimpleNamespace

from .. import _C

_SWITCH = ("enable", "disable")
# Each option, with its values where they are few.
_OPTIONS: dict[str, tuple[str, ...]] = {
    "ACL_PRECISION_MODE": ("allow_fp32_to_fp16", "must_keep_origin_dtype"),
    "ALLOW_MATMUL_HF32": _SWITCH,
    "ALLOW_CONV_HF32": _SWITCH,
    "ACL_OP_COMPILER_CACHE_MODE": (*_SWITCH, "force"),
    "ACL_OP_COMPILER_CACHE_DIR": (),
    "ACL_OP_SELECT_IMPL_MODE": (),
    "ACL_OP_DEBUG_LEVEL": (),
    "MM_BMM_ND_ENABLE": _SWITCH,
}
_BACK_END_NAMES = {"ACL_PRECISION_MODE": "precision_mode"}
_chosen: dict[str, str] = {}


def set_option(option: Mapping[str, object]) -> None:
    for name, value in option.items():
        if name not in _OPTIONS:
            raise ValueError(f"set_option: an option is one of {', '.join(_OPTIONS)}, got {name!r}")
        if (choices := _OPTIONS[name]) and value not in choices:
            raise ValueError(f"set_option: {name} is one of {', '.join(choices)}, got {value!r}")
    for name, value in option.items():
        _C.set_device_option("npu", _BACK_END_NAMES.get(name, name), str(value))
        _chosen[name] = str(value)


def set_compile_mode(jit_compile: bool = False) -> None:
    """Either way the precompiled operators run."""


def is_jit_compile_false() -> bool:
    return True


class _Products:
    """Whether float32 products of one kind may round their operands to HF32."""

    def __init__(self, option: str) -> None:
        self._option = option

    @property
    def allow_hf32(self) -> bool:
        return _chosen.get(self._option) == "enable"

    @allow_hf32.setter
    def allow_hf32(self, allowed: bool) -> None:
        set_option({self._option: "enable" if allowed else "disable"})


matmul = _Products("ALLOW_MATMUL_HF32")
conv = _Products("ALLOW_CONV_HF32")
# A permission that Trivet makes no use of: its tensors are never in CANN's private formats.
config = SimpleNamespace(allow_internal_format=False)
