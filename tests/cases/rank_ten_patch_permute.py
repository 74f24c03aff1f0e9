"""A ten-dimensional permuted view can be copied, broadcast, reduced and differentiated."""

import json

from common import digest, draw, seed

seed(106)


video = draw(2, 4, 3, 8, 12).requires_grad_()
tiles = video.view(2, 2, 2, 3, 2, 2, 2, 3, 2, 2).permute(9, 1, 7, 4, 0, 8, 5, 3, 6, 2)
patches = tiles.reshape(-1, 12)
gain = draw(2, 1, 3, 1, 2, 1, 2, 1, 2, 1).requires_grad_()
reduced = (tiles * gain).sum(dim=(1, 4, 8))
((patches * draw(*patches.shape)).sum() + (reduced * draw(*reduced.shape)).sum()).backward()
print(
    json.dumps(
        {
            "tiles_shape": list(tiles.shape),
            "reduced_shape": list(reduced.shape),
            "patches": digest(patches),
            "reduced": digest(reduced),
            "dvideo": digest(video.grad),
            "dgain": digest(gain.grad),
        }
    )
)
