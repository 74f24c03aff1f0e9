"""mindspore.mint, as far as MindSpore runs it on a CPU, and mindspore.numpy."""

# ruff: noqa: F401

import mindspore as ms
import mindspore.numpy as mnp
from mindspore import mint
from reporting import floats as f
from reporting import ints as i
from reporting import kind, report

CASES = """
mint.zeros((2,)), mint.ones((1, 2), dtype=ms.int32), mint.eye(2)
mint.sum(f(2, 3), 1, True), mint.mean(f(2, 3), dim=0), mint.max(f(2, 3), 1)
mint.cat([f(2), f(1)], dim=0), mint.permute(f(2, 3), (1, 0)), mint.split(f(4), 2)
mint.matmul(f(2, 2), f(2, 2)), mint.add(f(2), f(2), alpha=2), mint.where(f(2) > 0, f(2), f(2))
mint.exp(f(2)), mint.clamp(f(3), -1, 1), mint.flatten(f(2, 2)), mint.eq(i(3), 1)
mint.gather(f(2, 2), 1, i(2, 1, high=2)), mint.transpose(f(2, 3), 0, 1), mint.nonzero(i(3, high=2))
mint.nn.functional.relu(f(3)), mint.nn.functional.softmax(f(3), dim=0), mint.nn.functional.silu(f(3))
mint.nn.functional.linear(f(2, 3), f(2, 3)), mint.nn.ReLU()(f(3))
(m := mint.nn.Linear(3, 2)).training, [(p.name, p.shape) for p in m.trainable_params()], kind(m(f(1, 3)))
[(p.name, p.shape, p.requires_grad) for p in mint.nn.BatchNorm2d(2).get_parameters()]
[(p.name, p.shape) for p in mint.nn.LayerNorm(2).get_parameters()], mint.nn.Conv2d(1, 2, 3).weight.shape
mnp.zeros((2,)), mnp.ones((1, 2), ms.int32), mnp.full((2,), 3), mnp.arange(3), mnp.arange(0, 1, 0.5)
mnp.array([1, 2]), mnp.array([1.5]), mnp.asarray([[1, 2.5]]), mnp.eye(2), mnp.linspace(0, 1, 3), mnp.pi
mnp.zeros_like(i(2)), mnp.ones_like(f(2)), mnp.full_like(f(2), 2), mnp.identity(2), mnp.empty((0,))
mnp.sum(f(2, 3), 1), mnp.mean(f(2, 3), axis=0, keepdims=True), mnp.std(f(3)), mnp.var(f(2, 3), 1, 1)
mnp.amax(f(2, 3), 1), mnp.min(f(2, 3)), mnp.argmax(f(2, 3), 1), mnp.cumsum(f(2, 2)), mnp.norm(f(3))
mnp.concatenate((f(2), f(1))), mnp.stack([f(2), f(2)], 1), mnp.split(f(4), 2), mnp.split(f(4), [1])
mnp.transpose(f(2, 3)), mnp.reshape(f(4), (2, 2)), mnp.expand_dims(f(2), 0), mnp.squeeze(f(1, 2))
mnp.tile(f(2), 2), mnp.repeat(f(2, 2), 2), mnp.flip(f(2, 2)), mnp.roll(f(3), 1), mnp.take(f(3), i(2, high=3))
mnp.where(f(3) > 0, f(3), f(3)), mnp.clip(f(3), -1, 1), mnp.dot(f(2), f(2)), mnp.dot(f(2, 3), f(3))
mnp.power(f(2), 2), mnp.maximum(f(2), 0), mnp.equal(i(3), i(3)), mnp.exp(f(2)), mnp.tril(f(2, 2), k=-1)
mnp.rand(2, 3).shape, mnp.randn((2,)).dtype, mnp.empty_like(f(2)).shape, mnp.fliplr(f(2, 2)), mnp.flipud(f(2, 2))
mnp.cumprod(f(2, 2)), mnp.cumprod(f(2, 2), 1), mnp.count_nonzero(i(2, 3, high=2), 1), mnp.around(f(3), 1)
mnp.append(f(2, 2), f(1)), mnp.append(f(1, 2), f(2, 2), 0), mnp.tensordot(f(2, 3), f(3, 2), 1)
mnp.take_along_axis(f(2, 3), i(2, 1, high=3), 1)
mnp.pad(f(1, 2), ((1, 0), (0, 1))), mnp.pad(f(3), 1, mode="reflect"), mnp.meshgrid(f(2), f(3))
"""

report(CASES, globals())
