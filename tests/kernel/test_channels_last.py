"""A convolution's result is channels-last in memory, and no program may be able to tell."""

import pickle

import numpy as np
import pytest
from oracle import check, floats, op


def on_image(function):
    return op(
        lambda t, x, w: function(t, t.F.conv2d(x, w).contiguous()),
        floats(3, 2, 5, 6),
        floats(4, 2, 2, 2),
    )


def written(image, part):
    part(image).mul_(3)
    return image


def written_through_numpy(image):
    image.detach().numpy().reshape(-1)[7:40] = 5
    return image.detach() * 1


FUNCTIONS = [
    lambda t, y: y.view(3, -1) * 2,
    lambda t, y: [row.sum() for row in y.view(3, -1)],
    lambda t, y: y.view(12, 20).softmax(0),
    lambda t, y: y.view(3, 2, 2, 20).mean((2, 3)),
    lambda t, y: y.view(-1)[13:150:7].exp() / 100,
    lambda t, y: y.view(-1)[41],
    lambda t, y: (y.relu() + y.flip(1, 3))[1:, ::2, 1:, ::3],
    lambda t, y: y.permute(0, 2, 3, 1).contiguous(),
    lambda t, y: y.transpose(1, 2).sin(),
    lambda t, y: y.diagonal(0, 1, 2).clone(),
    lambda t, y: y.as_strided((5, 5), (19, 3), 11).clone(),
    lambda t, y: (y > 0).view(-1).cumsum(0),
    lambda t, y: y.detach().float().view(t.int32).view(t.float32) + 0,
    lambda t, y: y.detach().view(t.uint8).clone().view(y.dtype),
    lambda t, y: t.cat([y, y.tanh()], 1).flatten(1) @ t.ones(160, 2, dtype=y.dtype),
    lambda t, y: y[[2, 0], [1, 3]],
    lambda t, y: written(y, lambda image: image[:, 1:3]),
    lambda t, y: written(y, lambda image: image.view(-1)[15:90]),
    lambda t, y: written(y, lambda image: image.view(3, -1).t()[::3]),
    lambda t, y: written_through_numpy(y),
    lambda t, y: t.tensor(np.array(y.tolist()), dtype=y.dtype),
    lambda t, y: pickle.loads(pickle.dumps(y.detach())),
    lambda t, y: y.detach().clone().resize_(300)[:240],
]


@pytest.mark.parametrize("case", [on_image(function) for function in FUNCTIONS])
def test_the_tag_is_invisible(case):
    check(case)
