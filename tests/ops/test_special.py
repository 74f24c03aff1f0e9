"""The special functions against mpmath, since some of PyTorch's have only six digits."""

import mpmath as mp
import numpy as np
import pytest

import trivet

POSITIVE = np.concatenate([np.geomspace(1e-6, 500, 25), np.linspace(0.5, 12.5, 17)])
REAL = np.concatenate([POSITIVE, -1.013 * POSITIVE])
MODEST = REAL[abs(REAL) < 80]
CHANCES = np.concatenate([np.geomspace(1e-30, 0.4, 20), 1 - np.geomspace(1e-6, 0.4, 8)])


def normal_quantile(p):
    with mp.workdps(60):
        return mp.sqrt(2) * mp.erfinv(2 * p - 1)


# These have no zero, so their error is relative to their value.
SMOOTH = {
    "i0": (lambda x: mp.besseli(0, x), MODEST),
    "i1": (lambda x: mp.besseli(1, x), MODEST),
    "i0e": (lambda x: mp.besseli(0, x) * mp.exp(-abs(x)), REAL),
    "i1e": (lambda x: mp.besseli(1, x) * mp.exp(-abs(x)), REAL),
    "modified_bessel_k0": (lambda x: mp.besselk(0, x), POSITIVE[POSITIVE < 80][::3]),
    "scaled_modified_bessel_k1": (lambda x: mp.besselk(1, x) * mp.exp(x), POSITIVE[::3]),
    "erfcx": (lambda x: mp.erfc(x) * mp.exp(x * x), REAL[REAL > -3]),
    "log_ndtr": (lambda x: mp.log(mp.ncdf(x)), REAL[REAL < 3]),
    "ndtri": (normal_quantile, CHANCES),
}
CROSSING_ZERO = {
    "gammaln": (lambda x: mp.loggamma(x).real, REAL),
    "digamma": (mp.digamma, REAL),
    "bessel_j0": (lambda x: mp.besselj(0, x), REAL),
    "bessel_j1": (lambda x: mp.besselj(1, x), REAL),
    "bessel_y0": (lambda x: mp.bessely(0, x), POSITIVE[::2]),
    "bessel_y1": (lambda x: mp.bessely(1, x), POSITIVE[::2]),
    "airy_ai": (mp.airyai, REAL[abs(REAL) < 9]),
}
DTYPES = pytest.mark.parametrize("dtype", [np.float32, np.float64])


def assert_accurate(function, exact, *arguments, floor=0, units=32):
    """Within so many units in the last place of the exact value, or of `floor`."""
    with mp.workdps(30):
        want = [float(exact(*map(mp.mpf, row))) for row in np.stack(arguments, 1).tolist()]
    got = function(*map(trivet.from_numpy, arguments)).numpy()
    limits = np.finfo(got.dtype)
    tolerance = units * float(limits.eps)
    np.testing.assert_allclose(got, want, rtol=tolerance, atol=floor * tolerance + limits.tiny)


@DTYPES
@pytest.mark.parametrize("name", [*SMOOTH, *CROSSING_ZERO])
def test_function_of_one_argument(name, dtype):
    exact, points = (SMOOTH | CROSSING_ZERO)[name]
    function = getattr(trivet.special, name)
    assert_accurate(function, exact, points.astype(dtype), floor=name in CROSSING_ZERO)


@DTYPES
def test_trigamma(dtype):
    points = POSITIVE[::3].astype(dtype)
    assert_accurate(lambda x: x.polygamma(1), lambda x: mp.psi(1, x), points)

    def slope_of_digamma(x):
        return trivet.autograd.grad(x.requires_grad_().digamma().sum(), x)[0]

    assert_accurate(slope_of_digamma, lambda x: mp.psi(1, x), points)


@DTYPES
def test_zeta(dtype):
    s, q = (x.ravel().astype(dtype) for x in np.meshgrid([1.1, 2, 3.5, 9], [0.01, 1, 7.5, 300]))
    assert_accurate(trivet.special.zeta, mp.zeta, s, q)


@DTYPES
def test_both_tails_of_the_gamma_distribution(dtype):
    """From far below the peak to far above it, for each way in which they are computed."""
    a, spread = np.meshgrid([0.05, 1, 7.5, 19, 21, 150, 4000], [-5, -1, 0, 0.3, 2, 6])
    a, x = (each.ravel().astype(dtype) for each in (a, a * np.exp(spread / np.sqrt(a + 4))))
    lower, upper = trivet.special.gammainc, trivet.special.gammaincc
    assert_accurate(lower, lambda a, x: mp.gammainc(a, 0, x, regularized=True), a, x, floor=1)
    assert_accurate(upper, lambda a, x: mp.gammainc(a, x, regularized=True), a, x, floor=1)
