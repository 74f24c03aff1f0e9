"""Grouped convolutions give right gradients when the stride leaves trailing input unread."""

import json

import torch.nn.functional as F
from common import digest, draw, seed

seed(102)


out = {}
setups = {
    "one_d": (F.conv1d, (2, 6, 12), (9, 2, 4), 3, 3),
    "single_output": (F.conv1d, (2, 4, 6), (4, 1, 3), 4, 4),
    "two_d": (F.conv2d, (2, 4, 8, 7), (6, 2, 3, 2), (2, 3), 2),
}
for label, (conv, x_shape, w_shape, stride, groups) in setups.items():
    x = draw(*x_shape).requires_grad_()
    w = draw(*w_shape, scale=0.5).requires_grad_()
    b = draw(w_shape[0]).requires_grad_()
    y = conv(x, w, b, stride=stride, groups=groups)
    y.backward(draw(*y.shape))
    out[label + "_y_shape"] = list(y.shape)
    out[label + "_dw_shape"] = list(w.grad.shape)
    out[label + "_y"] = digest(y)
    out[label + "_dx"] = digest(x.grad)
    out[label + "_dw"] = digest(w.grad)
    out[label + "_db"] = digest(b.grad)
    out[label + "_tail_grad_is_zero"] = bool((x.grad[..., -1] == 0).all())
print(json.dumps(out))
