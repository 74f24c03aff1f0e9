from ..notation import floats, op

WITH_GRADIENT = "i0 i0e i1 i1e"
WITHOUT = """bessel_j0 bessel_j1 bessel_y0 bessel_y1 modified_bessel_k0 modified_bessel_k1
scaled_modified_bessel_k0 scaled_modified_bessel_k1 spherical_bessel_j0 airy_ai"""


def special(name, values):
    return op(lambda t, x: getattr(t.special, name)(x), values)


CASES = [
    *(special(name, floats(9, low=-12, high=12)) for name in WITH_GRADIENT.split()),
    # Above 5, PyTorch's float64 J and Y have only six digits.
    *(special(name, floats(9, low=0.2, high=5, grad=False)) for name in WITHOUT.split()),
]
