from ..notation import N, bools, error, floats, op, positive


def complexes(*shape, **options):
    return floats(*shape, dtype="complex128", **options)


def scaled_real_part(z):
    result = z * 1
    result.real.mul_(3)
    return result


CASES = [
    op(lambda t, z: (t.view_as_real(z), z.real, z.imag), complexes(N, 2)),
    op(lambda t, x: t.view_as_complex(x), floats(N, 2)),
    op(lambda t, a, b: (t.complex(a, b), t.polar(a, b)), positive(N, 5), floats(5)),
    op(lambda t, z: (z.abs(), z.angle(), z.sgn(), -z), complexes(N)),
    # A conjugate is a copy here and a lazy view in PyTorch, so the strides differ.
    op(lambda t, z: (z.conj(), z.mH), complexes(N, 2), strides=False),
    op(lambda t, a, b: (a + b, a.sub(b, alpha=2j), a * b, a / b), complexes(N, 5), complexes(5)),
    op(lambda t, z, x: (z * x, x * 2j, z + 1), complexes(N), floats(N, dtype="float64")),
    op(lambda t, z: (z.exp(), z.log(), z.sqrt(), z.sin(), z.cos()), complexes(N)),
    op(lambda t, z: (z**2, z**1.5, z.reciprocal()), complexes(9)),
    op(lambda t, z: (z == z.conj(), z != z, z.isnan(), z.isinf(), z.isfinite()), complexes(N)),
    op(lambda t, c, z: (t.where(c, z, 1j), z.masked_fill(c, 2)), bools(N), complexes(N)),
    op(lambda t, z: (z.sum(0), z.mean(), z.var(), z.norm()), complexes(4, 5)),
    op(lambda t, a, b: (a * 1).mul_(b), complexes(N), complexes(N)),
    op(lambda t, z: scaled_real_part(z), complexes(N, 2)),
    op(lambda t, z: z[1:, 0], complexes(3, 2)),
    op(lambda t, x: x.angle(), floats(N)),
    op(lambda t, z: (z.sinh(), z.cosh(), z.tan(), z.tanh(), z.sigmoid(), z.sinc()), complexes(9)),
    op(lambda t, z: (z.asin(), z.acos(), z.atan(), z.asinh(), z.acosh(), z.atanh()), complexes(9)),
    op(lambda t, z: (z.log1p(), z.log2(), z.log10(), z.expm1(), z.exp2(), z.rsqrt()), complexes(9)),
    op(lambda t, z: (z.prod(), z.cumprod(0), z.logsumexp(0), z.isreal()), complexes(5)),
    error(lambda t, x: t.view_as_complex(x), floats(4, 3)),
    error(lambda t, x: t.view_as_real(x), floats(4)),
    error(lambda t, z: z < z, complexes(3)),
]
