from ..notation import floats, ints, op

NAMES = """chebyshev_polynomial_t chebyshev_polynomial_u chebyshev_polynomial_v
shifted_chebyshev_polynomial_w hermite_polynomial_h hermite_polynomial_he laguerre_polynomial_l
legendre_polynomial_p"""


def polynomial(name):
    inputs = floats(9, low=0, high=1, grad=False), ints(9, low=-1, high=6)
    return op(lambda t, x, n: [getattr(t.special, name)(x, degree) for degree in (n, 4)], *inputs)


CASES = list(map(polynomial, NAMES.split()))
