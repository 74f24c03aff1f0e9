"""cuDNN's switches. `benchmark` changes nothing: its heuristics always choose the engine."""

from contextlib import AbstractContextManager
from functools import partial
from types import SimpleNamespace

from .. import _C, Tensor, _settings
from ._flags import asks_for_tf32, overridden, watch

enabled = True
benchmark = False
benchmark_limit = 10
deterministic = False
allow_tf32 = True
fp32_precision = "none"


def _allow_tf32(allowed: bool) -> None:
    globals()["allow_tf32"] = allowed
    _settings.set_cuda_switch("convolution_tf32", allowed)


class _Convolution:
    @property
    def fp32_precision(self) -> str:
        return "tf32" if allow_tf32 else "ieee"

    @fp32_precision.setter
    def fp32_precision(self, precision: str) -> None:
        _allow_tf32(asks_for_tf32(precision))


conv = _Convolution()
rnn = SimpleNamespace(fp32_precision="tf32")

watch(
    __name__,
    enabled=partial(_settings.set_cuda_switch, "cudnn"),
    deterministic=_settings.use_deterministic_cudnn,
    allow_tf32=_allow_tf32,
    fp32_precision=lambda precision: _allow_tf32(asks_for_tf32(precision)),
)


def version() -> int | None:
    """Such as 91900 for 9.19.0. Without a GPU it is None."""
    release = (_C.backend_versions("cuda") or {}).get("cuDNN")
    return int("".join(part.zfill(2) for part in release.split("."))) if release else None


def is_available() -> bool:
    return version() is not None


def is_acceptable(tensor: Tensor) -> bool:
    return enabled and tensor.device.type == "cuda" and is_available()


def flags(
    enabled: bool = False,
    benchmark: bool = False,
    benchmark_limit: int = 10,
    deterministic: bool = False,
    allow_tf32: bool = True,
    fp32_precision: str = "none",
) -> AbstractContextManager[None]:
    """A precision other than "none" wins over `allow_tf32`."""
    values = dict(locals())
    if values.pop("fp32_precision") != "none":
        # `allow_tf32` comes last, since setting the precision sets it too, also on the way out.
        values = {"fp32_precision": fp32_precision, **values}
        values["allow_tf32"] = asks_for_tf32(fp32_precision)
    return overridden(__name__, **values)
