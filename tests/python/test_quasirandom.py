import pytest
import torch

import trivet


def points(t, dimension, **options):
    t.manual_seed(5)
    engine = t.quasirandom.SobolEngine(dimension, **options)
    drawn = [engine.draw_base2(3, dtype=t.float64)[1:], engine.draw(3)]
    drawn += [engine.fast_forward(1000).draw(2, out=t.empty(0)), engine.reset().draw(2)]
    return repr(engine), engine.sobolstate.tolist(), [(x.tolist(), str(x.dtype)) for x in drawn]


@pytest.mark.parametrize(
    ("dimension", "options"),
    [(1, {}), (1111, {}), (7, {"scramble": True}), (40, {"scramble": True, "seed": 3})],
)
def test_points_equal_pytorchs(dimension, options):
    assert points(trivet, dimension, **options) == points(torch, dimension, **options)


def test_bad_input():
    engine = trivet.quasirandom.SobolEngine
    for dimension in (0, engine.MAXDIM + 1):
        with pytest.raises(ValueError, match="from 1 to 1111"):
            engine(dimension)
    with pytest.raises(ValueError, match="power of 2"):
        engine(2).fast_forward(3).draw_base2(1)
    with pytest.raises(ValueError, match="n must be"):
        engine(2).draw(-1)
