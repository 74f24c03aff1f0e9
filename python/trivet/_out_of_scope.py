"""The dtypes, layouts and kinds of tensor that Trivet lacks, and what is said to those who ask.

Libraries put every dtype and layout in tables at import, so those names exist. Each is unlike any
real one, and an op that is given one raises NotImplementedError.
"""

from __future__ import annotations

from typing import Any, NoReturn

from . import _C

# Each kind has the words that occur in its names, and then its other names.
_KINDS = {
    "sparse": (
        "sparse coalesce crow_ ccol_",
        "indices values row_indices col_indices smm sspaddmm hspmm spmm dsmm hsmm saddmm",
    ),
    "quantized": ("quantiz q_per_channel", "int_repr qscheme q_scale q_zero_point ao"),
    "nested": ("nested", "to_padded_tensor"),
}
# They are listed, since a `__getattr__` would slow every lookup on a tensor.
METHODS = """ccol_indices coalesce col_indices const_data_ptr crow_indices dequantize eig grad_dtype
index indices int_repr ipu is_coalesced is_distributed lstsq module_load mtia name output_nr
q_per_channel_axis q_per_channel_scales q_per_channel_zero_points q_scale q_zero_point qscheme
reinforce resize_as_sparse_ row_indices slice_inverse smm solve sparse_mask sparse_resize_
sparse_resize_and_clear_ sspaddmm storage_type symeig to_mkldnn to_padded_tensor to_sparse
to_sparse_bsc to_sparse_bsr to_sparse_coo to_sparse_csc to_sparse_csr values volatile
xpu""".split()  # noqa: SIM905


def out_of_scope(kind: str) -> str:
    return f"{kind} tensors are out of Trivet's scope, so use ordinary dense ones"


def reason_for(name: str) -> str | None:
    """Why a function, method or module of this name is absent, if it is one of those kinds."""
    for kind, (words, others) in _KINDS.items():
        if name in others.split() or any(word in name for word in words.split()):
            return out_of_scope(kind)
    return None


def verdict_on(name: str) -> str:
    reason = reason_for(name)
    return f"Trivet lacks it: {reason}" if reason else "Trivet lacks it"


class AbsentMethod:
    """Stands in a class, where `hasattr` then says no and a call says why."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __get__(self, instance: object, owner: type | None = None) -> NoReturn:
        name = self._name
        raise AttributeError(f"'Tensor' object has no attribute '{name}': {verdict_on(name)}")


class _Name:
    _name: str
    _absence: str  # the extension raises with this

    def __repr__(self) -> str:
        return f"torch.{self._name}"

    def __reduce__(self) -> str:
        return self._name


class _AbsentDType(_Name, _C.dtype):
    __module__ = "trivet"
    is_floating_point = is_complex = is_signed = False
    itemsize = 1


class _AbsentLayout(_Name, _C.layout):
    __module__ = "trivet"


def _declare(cls: Any, names: str, reason: str, **facts: Any) -> None:
    for name in names.split():
        globals()[name] = value = cls.__new__(cls)
        vars(value).update(facts, _name=name, _absence=f"Trivet lacks torch.{name}: {reason}")


_declare(
    _AbsentDType,
    "float8_e4m3fn float8_e4m3fnuz float8_e5m2 float8_e5m2fnuz float8_e8m0fnu float4_e2m1fn_x2",
    "its narrowest floating-point dtypes are float16 and bfloat16",
    is_floating_point=True,
    is_signed=True,
)
_declare(_AbsentDType, "complex32", "use complex64", is_complex=True, is_signed=True, itemsize=4)
_declare(_AbsentDType, "qint8 quint8 quint4x2 quint2x4", out_of_scope("quantized"))
_declare(_AbsentDType, "qint32", out_of_scope("quantized"), itemsize=4)
_declare(
    _AbsentLayout, "sparse_coo sparse_csr sparse_csc sparse_bsr sparse_bsc", out_of_scope("sparse")
)
_declare(_AbsentLayout, "jagged", out_of_scope("nested"))
chalf = globals()["complex32"]
