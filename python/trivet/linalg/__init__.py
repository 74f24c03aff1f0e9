"""Linear algebra. NumPy's LAPACK factorizes on the host, and the gradients are written in ops."""

# ruff: noqa: F401

from .._C import matmul
from ._norms import cond, matrix_norm, norm, vector_norm
from ._orthogonal import householder_product, qr
from ._pivoting import (
    ldl_factor,
    ldl_factor_ex,
    ldl_solve,
    lu,
    lu_factor,
    lu_factor_ex,
    lu_solve,
)
from ._products import cross, diagonal, matrix_exp, matrix_power, multi_dot, vander, vecdot
from ._solving import (
    cholesky,
    cholesky_ex,
    det,
    inv,
    inv_ex,
    slogdet,
    solve,
    solve_ex,
    solve_triangular,
    tensorinv,
    tensorsolve,
)
from ._spectral import (
    eig,
    eigh,
    eigvals,
    eigvalsh,
    lstsq,
    matrix_rank,
    pinv,
    svd,
    svdvals,
)
from ._support import LinAlgError
