import numpy as np
import pytest

import trivet
import trivet.nn.functional as F


def seeded(function, *arguments, **options):
    trivet.manual_seed(1)
    return function(*arguments, **options)


def test_drops_the_stated_share_and_rescales_the_rest():
    result = seeded(F.dropout, trivet.ones(400, 500), 0.2).numpy()
    assert np.unique(result).tolist() == [0, 1.25]
    assert (result == 0).mean() == pytest.approx(0.2, abs=0.005)
    assert abs(np.corrcoef(result[:, :-1].ravel(), result[:, 1:].ravel())[0, 1]) < 0.01


def test_mask_depends_on_the_seed_and_not_on_the_layout():
    first = seeded(F.dropout, trivet.ones(30, 40))
    assert not trivet.equal(F.dropout(trivet.ones(30, 40)), first)
    assert trivet.equal(seeded(F.dropout, trivet.ones(40, 30).t()), first)


@pytest.mark.parametrize("inplace", [False, True])
@pytest.mark.parametrize("name", ["dropout", "dropout2d", "alpha_dropout", "feature_alpha_dropout"])
def test_gradient_has_the_mask_of_the_forward_pass(name, inplace):
    def apply(x):
        return seeded(getattr(F, name), x, 0.3, training=True, inplace=inplace)

    x = trivet.ones(6, 7, 3, 2, requires_grad=True)
    source = x.clone()
    result = apply(source)
    assert trivet.equal(source, result) == inplace
    result.sum().backward()
    slopes = result.detach() - apply(trivet.zeros_like(x))
    np.testing.assert_allclose(x.grad.numpy(), slopes.numpy(), atol=1e-6)


@pytest.mark.parametrize(
    ("name", "sizes"),
    [
        ("dropout1d", (8, 8, 5)),
        ("dropout1d", (64, 5)),
        ("dropout2d", (8, 8, 3, 2)),
        ("dropout3d", (8, 8, 2, 3, 2)),
        ("dropout3d", (64, 2, 3, 2)),
    ],
)
def test_channels_are_dropped_whole(name, sizes):
    channels = seeded(getattr(F, name), trivet.ones(sizes)).numpy().reshape(64, -1)
    assert (channels == channels[:, :1]).all()
    assert 16 < (channels[:, 0] == 0).sum() < 48


def test_alpha_dropout_keeps_zero_mean_and_unit_variance():
    x = trivet.from_numpy(np.random.default_rng(0).standard_normal(200_000))
    result = seeded(F.alpha_dropout, x, 0.3, training=True).numpy()
    assert (result.mean(), result.std()) == pytest.approx((0, 1), abs=0.01)
