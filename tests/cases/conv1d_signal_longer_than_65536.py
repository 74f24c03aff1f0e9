"""Conv1d values and gradients are right when the length or the channel count exceeds 65536."""

import json

import torch.nn.functional as F
from common import digest, draw, seed

seed(101)


out = {}
for label, x_shape, w_shape in (
    ("long", (1, 2, 70001), (3, 2, 5)),
    ("wide", (1, 1, 4), (65600, 1, 3)),
):
    x = draw(*x_shape).requires_grad_()
    w = draw(*w_shape, scale=0.3).requires_grad_()
    b = draw(w_shape[0]).requires_grad_()
    y = F.conv1d(x, w, b)
    y.backward(draw(*y.shape, scale=1.0 if label == "wide" else 0.004))
    out[label + "_shape"] = list(y.shape)
    out[label + "_y"] = digest(y)
    out[label + "_y_tail"] = digest(y.reshape(-1)[-16:])
    out[label + "_dx"] = digest(x.grad / 256 if label == "wide" else x.grad * 256)
    out[label + "_dw"] = digest(w.grad)
    out[label + "_db"] = digest(b.grad)
print(json.dumps(out))
