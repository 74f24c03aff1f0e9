"""The named tuples that ops such as `max` and `sort` return, each under its op's name."""

from operator import itemgetter
from typing import TYPE_CHECKING, Any

from . import _C

if TYPE_CHECKING:

    def __getattr__(name: str) -> Any: ...


# Those of the ops that are written in Python.
_FIELDS = {
    "geqrf": "a tau",
    "histogramdd": "hist bin_edges",
    "linalg_cholesky_ex": "L info",
    "linalg_eig": "eigenvalues eigenvectors",
    "linalg_eigh": "eigenvalues eigenvectors",
    "linalg_inv_ex": "inverse info",
    "linalg_ldl_factor": "LD pivots",
    "linalg_ldl_factor_ex": "LD pivots info",
    "linalg_lstsq": "solution residuals rank singular_values",
    "linalg_lu": "P L U",
    "linalg_lu_factor": "LU pivots",
    "linalg_lu_factor_ex": "LU pivots info",
    "linalg_qr": "Q R",
    "linalg_slogdet": "sign logabsdet",
    "linalg_solve_ex": "result info",
    "linalg_svd": "U S Vh",
    "lu_unpack": "P L U",
    "qr": "Q R",
    "svd": "U S V",
    "triangular_solve": "solution cloned_coefficient",
}


def _represent(self: Any) -> str:
    fields = zip(self.__match_args__, self, strict=True)
    lines = ",\n".join(f"{name}={value!r}" for name, value in fields)
    return f"torch.return_types.{type(self).__name__}(\n{lines})"


def _named_tuple(name: str, fields: list[str]) -> type:
    """Like the extension's, it is made from one sequence."""
    members = {field: property(itemgetter(i)) for i, field in enumerate(fields)}
    return type(name, (tuple,), {"__slots__": (), "__match_args__": tuple(fields), **members})


_classes = _C.return_types | {name: _named_tuple(name, x.split()) for name, x in _FIELDS.items()}
for _class in _classes.values():
    _class.__repr__ = _represent  # type: ignore[method-assign]
globals().update(_classes)
