from ..notation import floats, op

WITH_GRADIENT = "i0 i0e i1 i1e"
WITHOUT = """modified_bessel_k0 modified_bessel_k1 scaled_modified_bessel_k0
scaled_modified_bessel_k1 spherical_bessel_j0 airy_ai"""
# PyTorch has only nine digits of these in float64, and six above 5, so that dtype is compared with
# exact values elsewhere.
ROUGH = "bessel_j0 bessel_j1 bessel_y0 bessel_y1"
MODEST = floats(9, low=0.2, high=5, grad=False)


def special(name, values):
    return op(lambda t, x: getattr(t.special, name)(x), values)


def in_float32(name):
    return op(lambda t, x: getattr(t.special, name)(x).float(), MODEST)


CASES = [
    *(special(name, floats(9, low=-12, high=12)) for name in WITH_GRADIENT.split()),
    *(special(name, MODEST) for name in WITHOUT.split()),
    *map(in_float32, ROUGH.split()),
]
