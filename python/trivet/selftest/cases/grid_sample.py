from itertools import product

from ..notation import N, error, floats, ints, op

IMAGE, GRID = floats(N, 3, 4, 5), floats(N, 2, 3, 2, low=-1.7, high=1.7)
FAR_GRID = floats(2, 5, 6, 2, low=-5, high=5)
VOLUME, VOLUME_GRID = floats(2, 2, 3, 4, 5), floats(2, 3, 2, 4, 3)
PADDINGS = ("zeros", "border", "reflection")


def sampling(*options):
    return lambda t, x, grid: t.F.grid_sample(x, grid, *options)


def with_infinite_corner(x):
    x = x.clone()
    x[..., 0, 0] = float("inf")
    return x


CASES = [
    *(
        op(sampling(*options), floats(2, 3, 4, 5), grid, order=1)
        for options in product(("bilinear", "nearest", "bicubic"), PADDINGS, (False, True))
        for grid in (floats(2, 5, 6, 2), FAR_GRID)
    ),
    *(
        op(sampling(*options), VOLUME, VOLUME_GRID, order=1)
        for options in product(("bilinear", "nearest"), PADDINGS, (False, True))
    ),
    op(sampling(), IMAGE, GRID, order=1),
    op(sampling("bilinear", "reflection", True), floats(2, 3, 1, 1), FAR_GRID, order=1),
    op(lambda t, x, g: t.F.grid_sample(x.double(), g.double() * 1e30), IMAGE, GRID, order=0),
    op(lambda t, x, g: t.F.grid_sample(with_infinite_corner(x), g - 9), IMAGE, GRID, order=0),
    op(lambda t, x, g: t.F.grid_sample(x.half(), g.half().round()), IMAGE, GRID, order=0),
    op(lambda t, x: t.F.affine_grid(x, (2, 1, 4, 5)), floats(2, 2, 3)),
    op(lambda t, x: t.F.affine_grid(x, (2, 1, 1, 5), align_corners=True), floats(2, 2, 3)),
    op(lambda t, x: t.F.affine_grid(x, (2, 1, 3, 4, 5), align_corners=True), floats(2, 3, 4)),
    error(sampling("best"), IMAGE, GRID),
    error(sampling("bilinear", "wrap"), IMAGE, GRID),
    error(sampling("bicubic"), VOLUME, VOLUME_GRID),
    error(sampling(), IMAGE, floats(2, 2, 3, 2)),
    error(sampling(), IMAGE, floats(3, 2, 3, 3)),
    error(sampling(), IMAGE, floats(3, 2, 3, 2, dtype="float64")),
    error(sampling(), floats(3, 2, 0, 4), GRID),
    error(sampling(), ints(3, 2, 4, 4), ints(3, 2, 3, 2)),
    error(lambda t, x: t.F.affine_grid(x, (2, 1, 4)), floats(2, 2, 3)),
    error(lambda t, x: t.F.affine_grid(x, (2, 1, 0, 4)), floats(2, 2, 3)),
    error(lambda t, x: t.F.affine_grid(x, (3, 1, 4, 4)), floats(2, 2, 3)),
    error(lambda t, x: t.F.affine_grid(x, (2, 1, 4, 4)), floats(2, 3, 3)),
]
