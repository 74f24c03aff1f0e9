"""Special functions, under SciPy's names."""

from __future__ import annotations

from collections.abc import Callable

from . import _C
from ._python_ops import python_op
from ._tensor import Tensor

_ops = _C.internal

erf, erfc, erfcx, erfinv = _C.erf, _C.erfc, _ops.erfcx, _C.erfinv
ndtr, log_ndtr, ndtri = _ops.ndtr, _ops.log_ndtr, _ops.ndtri
exp2, expm1, log1p, expit, logit = _C.exp2, _C.expm1, _C.log1p, _C.sigmoid, _C.logit
entr, xlogy, xlog1py, sinc, round = _ops.entr, _C.xlogy, _ops.xlog1py, _C.sinc, _C.round
softmax, log_softmax, logsumexp = _C.softmax, _C.log_softmax, _C.logsumexp

gammaln, multigammaln, gammainc, gammaincc = _C.lgamma, _C.mvlgamma, _C.igamma, _C.igammac
digamma, psi, polygamma, zeta = _C.digamma, _C.digamma, _C.polygamma, _ops.zeta

i0, i0e, i1, i1e = _C.i0, _ops.i0e, _ops.i1, _ops.i1e
modified_bessel_i0, modified_bessel_i1 = i0, i1
modified_bessel_k0, modified_bessel_k1 = _ops.modified_bessel_k0, _ops.modified_bessel_k1
scaled_modified_bessel_k0 = _ops.scaled_modified_bessel_k0
scaled_modified_bessel_k1 = _ops.scaled_modified_bessel_k1
bessel_j0, bessel_j1 = _ops.bessel_j0, _ops.bessel_j1
bessel_y0, bessel_y1 = _ops.bessel_y0, _ops.bessel_y1
spherical_bessel_j0, airy_ai = _ops.spherical_bessel_j0, _ops.airy_ai


def _polynomial(name: str) -> Callable[..., Tensor]:
    family = name.removeprefix("shifted_").replace("_polynomial", "")

    def polynomial(input: Tensor | float, n: Tensor | float) -> Tensor:
        return _ops.orthogonal_polynomial(input, n, family, name.startswith("shifted_"))

    polynomial.__name__ = polynomial.__qualname__ = name
    return python_op(polynomial)


chebyshev_polynomial_t = _polynomial("chebyshev_polynomial_t")
chebyshev_polynomial_u = _polynomial("chebyshev_polynomial_u")
chebyshev_polynomial_v = _polynomial("chebyshev_polynomial_v")
chebyshev_polynomial_w = _polynomial("chebyshev_polynomial_w")
shifted_chebyshev_polynomial_t = _polynomial("shifted_chebyshev_polynomial_t")
shifted_chebyshev_polynomial_u = _polynomial("shifted_chebyshev_polynomial_u")
shifted_chebyshev_polynomial_v = _polynomial("shifted_chebyshev_polynomial_v")
shifted_chebyshev_polynomial_w = _polynomial("shifted_chebyshev_polynomial_w")
hermite_polynomial_h = _polynomial("hermite_polynomial_h")
hermite_polynomial_he = _polynomial("hermite_polynomial_he")
laguerre_polynomial_l = _polynomial("laguerre_polynomial_l")
legendre_polynomial_p = _polynomial("legendre_polynomial_p")
