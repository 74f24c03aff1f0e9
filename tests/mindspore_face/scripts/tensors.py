"""Tensor and Parameter: construction, printing, operators, indexing and methods."""

# ruff: noqa: F401

import copy
import pickle

import mindspore as ms
import numpy as np
from mindspore import Parameter, ParameterTuple, Tensor, ops
from mindspore import dtype as mstype
from reporting import floats, ints, raised, report


def after(x, change):
    change(x)
    return x


def written(x, key, value):
    x[key] = value
    return x


def added_in_place(x, y):
    before = x
    x += y
    return before, x, type(x).__name__


def chosen(**options):
    ms.set_context(**options)
    return [ms.get_context(name) for name in options]


CASES = """
str(ms.float32), repr(ms.float32), str(ms.bool_), repr(ms.bool_), str(ms.uint8), str(ms.bfloat16)
ms.half == ms.float16, ms.float32 != ms.int32, floats(1).dtype in mstype.float_type
ms.dtype_to_nptype(ms.int32).__name__, str(ms.pytype_to_dtype(np.float16))
pickle.loads(pickle.dumps(ms.int8)) == ms.int8, copy.deepcopy(ms.int8) == ms.int8
Tensor([1, 2]), Tensor([1.0, 2]), Tensor(1), Tensor(1.5), Tensor(True), Tensor([]), Tensor(1j)
Tensor(np.ones(2)), Tensor(np.float64(1)), Tensor([np.float64(1)]), Tensor(np.ones(2, np.uint32))
Tensor([np.ones(2), np.zeros(2)]), Tensor([np.ones(2, np.int32)]), Tensor(np.arange(4)[::-1])
Tensor([Tensor(1.0), Tensor(2.0)]), Tensor([floats(2), floats(2)]), Tensor(((1, 2), (3, 4)))
Tensor([1.7, -2.7], ms.int32), Tensor(floats(2), ms.float16), ms.tensor([1], dtype=ms.uint8)
Tensor.from_numpy(np.arange(3)), ms.from_numpy(np.ones(2, np.float32))
Tensor(shape=(2, 2), dtype=ms.float32, init=ms.common.initializer.One())
raised(Tensor, None), raised(Tensor, {1: 2}), raised(Tensor, [1], "nothing")
repr(Tensor([1, -20])), repr(Tensor([1.0, -2.5])), repr(Tensor(1.5)), repr(Tensor(True))
repr(Tensor([[1.0, 2], [3, 4]])), repr(Tensor([])), repr(Tensor([True, False])), repr(Tensor(3))
repr(Tensor(np.arange(8).reshape(2, 2, 2))), repr(Tensor(np.arange(40))), repr(Tensor(1 / 3))
repr(Tensor(np.arange(2000).reshape(40, 50))), repr(Tensor([0.1, 100], ms.float16))
repr(Tensor([0.1, float("nan")], ms.float64)), repr(Tensor(np.arange(9.0), ms.float32))
str(Tensor([[1.0, 2], [3, 4]])), str(Tensor(0.1) * 3), f"{Tensor(0.1)}", str(Tensor([True]))
"%.2f" % Tensor(1.5), int(Tensor([2.5])), float(Tensor(2)), bool(Tensor([0])), Tensor(2).item()
[x.shape for x in floats(2, 3)], len(floats(2, 3)), [1, 2, 3][Tensor(1)], ints(2).tolist()
type(floats(2).shape).__name__, (x := floats(2, 3)).size, x.ndim, x.itemsize, x.nbytes, x.strides
type(floats(2) + 1).__name__, floats(2).asnumpy(), floats(2).numpy(), np.array(floats(2))
floats(2, dtype=np.float16) * Tensor(2.0), Tensor(2.0) * floats(2, dtype=np.float16)
ints(2) + Tensor(1), ints(2) - Tensor(1), ints(2) / 2, ints(2) * 2.5, ints(2) ** 2, 2 - ints(2)
ints(2) + floats(2, dtype=np.float16), floats(2) / Tensor(3.0, ms.float64), -floats(2)
ints(3, low=-5) // 2, ints(3, low=-5) % 3, floats(3) // 0.7, floats(3) % 0.7, 2 ** floats(2)
floats(2, 3) @ floats(3), floats(3) > 0, ints(3) == 1, ints(3) != ints(3), abs(floats(2))
(floats(3) > 0) & (floats(3) > 0), ~(floats(3) > 0), ints(2) | 1, ints(2) ^ ints(2)
1 - (floats(3) > 0), (floats(2) > 0) - 0.5, floats(2) - (floats(2) > 0)
floats(2) + [1, 2], floats(2) == None
added_in_place(floats(2), 1), added_in_place(ints(2), 0.5), added_in_place(floats(1), floats(2))
added_in_place(Parameter(floats(2)), 1)
(x := floats(3, 4))[1], x[-1, ::2], x[..., None, 0], x[[0, 2], 1], x[x > 1], x[ints(2, high=3)]
(x := floats(3, 4))[::-1], x[:, ::-2], x[2:0:-1, 1], x[None, ..., 3::-1], x[0:2:-1]
written(floats(2, 2), 0, 1), written(floats(3), slice(1, None), [1, 2]), written(ints(2), 0, 2.5)
written(x := floats(4), x > 0, 0), written(floats(2, 2), (0, 1), Tensor(3)), written(ints(3), [1], 7)
written(floats(4), slice(2, 0, -1), floats(2)), written(floats(3), ints(1, high=3), 5.0)
raised(lambda: floats(2)[2]), raised(lambda: floats(2).flatten(order="X"))
floats(2).astype(ms.int32), floats(2).astype("float16"), floats(2).astype(np.float64)
floats(2).to(ms.float16), ints(2).float(), floats(2).long(), ints(2).bool(), ints(2).type(ms.int8)
(x := floats(2, 3)).sum(), x.sum(0), x.sum(axis=1, keepdims=True), x.sum(dim=(0, 1)), ints(3).sum()
(x := floats(2, 3)).sum(1, True), x.sum(1, ms.float64), (x > 0).sum(), x.sum(axis=())
(x := floats(2, 3)).mean(), x.mean(1), x.mean(axis=0, keep_dims=True), x.mean((0, 1), True)
(x := floats(2, 3)).max(), x.max(1), x.max(axis=1), x.max(dim=1), x.max(axis=0, keepdims=True)
(x := floats(2, 3)).min(), x.min(1, True), x.min(axis=(0, 1)), x.min(axis=1, return_indices=True)
(x := floats(2, 3)).argmax(), x.argmax(1), x.argmax(axis=0, keepdims=True), x.argmin(axis=1)
(x := floats(2, 3)).std(), x.std(1), x.std(axis=1, ddof=1), x.std(dim=1), x.std(0, 0, True)
(x := floats(2, 3)).var(), x.var(1), x.var(axis=1, keepdims=True)
(x := floats(2, 3)).prod(), x.prod(1, True), x.amax(1), x.amin(axis=0), x.ptp(1)
(x := floats(2, 3) > 0).all(), x.any(1), x.all(axis=0, keep_dims=True), ints(4).count_nonzero()
(x := floats(2, 3)).cumsum(1), x.cumsum(), x.cumsum(axis=0), x.cumprod(1), x.logsumexp(1)
(x := floats(2, 3)).norm(), x.norm(dim=1, keepdim=True), x.norm(1, 0), x.softmax(axis=0)
(x := floats(2, 3, 4)).transpose(), x.transpose(1, 0, 2), x.transpose((2, 0, 1)), x.transpose(0, 1)
(x := floats(2, 3)).transpose(1, 0), x.transpose(0, 1), x.T, x.t(), x.swapaxes(0, 1), x.permute(1, 0)
(x := floats(2, 3)).reshape(3, 2), x.reshape((-1,)), x.T.view(-1), x.view((3, -1)), x.ravel()
(x := floats(2, 3, 2)).flatten(), x.flatten(start_dim=1), x.flatten(1), x.flatten(order="F")
(x := floats(1, 3, 1)).squeeze(), x.squeeze(0), x.squeeze((0, 2)), x.expand_dims(1), x.unsqueeze(0)
(x := floats(1, 2)).broadcast_to((2, 2)), x.expand_as(floats(3, 2)), x.tile((2, 1))
(x := floats(2, 2)).repeat_interleave(2, dim=1), x.flip((0,)), x.narrow(1, 1, 1), x.diagonal()
(x := floats(4, 2)).split(2), x.split([1, 3], axis=0), x.chunk(2, axis=1), x.unbind(1)
(x := floats(3, 2)).gather(ints(2, high=3), 0), x.gather(1, ints(3, 1, high=2, dtype=np.int64))
(x := floats(3, 2)).gather_elements(1, ints(3, 1, high=2)), x.gather_nd(ints(2, 2, high=2))
(x := floats(3, 2)).index_select(0, ints(2, high=3)), x.take(ints(2)), x.take(ints(2), axis=0)
(x := floats(4)).masked_fill(x > 0, 1.0), x.masked_select(x > 0), x.where(x > 0, -x)
(x := floats(4)).select(x > 0, -x), x.clip(-1, 1), x.clamp(min=0), x.round(), x.equal(x)
(x := floats(2, 3)).sort(), x.sort(axis=0, descending=True), x.argsort(), x.topk(2)
floats(2, 3).dot(floats(3, 2)), floats(2, 3).matmul(floats(3, 2)), floats(3, 3).tril()
floats(2).copy(), floats(2).new_zeros((2,)), floats(2).new_ones((1,), ms.int32), floats(2).value()
ints(2, 2, high=2).nonzero(), floats(2, 2).trace(), floats(2).square()
floats(2, dtype=np.float16).mul(Tensor(2.0)), ints(2).add(Tensor(1)), floats(2).maximum(floats(2))
after(floats(2), lambda x: x.assign_value(Tensor([1.0, 2.0]))), copy.deepcopy(floats(2))
pickle.loads(pickle.dumps(floats(2))), copy.copy(floats(2))
repr(p := Parameter(floats(2), name="w")), str(p), p.name, p.requires_grad, type(p * 2).__name__
Parameter([1, 2]), Parameter(1.0), Parameter(1), Parameter(np.ones(2)), Parameter(floats(2)).value()
(p := Parameter(floats(2), "w", False)).requires_grad, p.data.shape, isinstance(p, Tensor)
(c := Parameter(floats(2), "w").clone()), c.name, Parameter(floats(2)).clone("zeros")
after(Parameter(floats(2)), lambda p: p.set_data(Tensor([1.0, 2.0], ms.float16)))
raised(setattr, Parameter(floats(1)), "requires_grad", 1), raised(ParameterTuple, [floats(1)])
(c := copy.deepcopy(Parameter(floats(2), "w", False))), c.name, c.requires_grad, type(c).__name__
(c := pickle.loads(pickle.dumps(Parameter(floats(2), "w")))), type(c).__name__
[(p.name, p) for p in ParameterTuple([Parameter(floats(2), "w")]).clone("m", "zeros")]
raised(ParameterTuple, [Parameter(floats(1), "w"), Parameter(floats(1), "w")])
ms.get_context("device_target"), ms.get_context("device_id"), chosen(mode=ms.PYNATIVE_MODE)
raised(ms.set_context, mode=2), raised(ms.set_context, device_target="TPU")
raised(ms.set_context, nothing=1), raised(ms.get_context, "nothing"), raised(ms.set_seed, -1)
ints(5).mean(), ints(2, 3).mean(1), floats(2, 3).std(dim=1)
ms.set_seed(3), ms.get_seed(), np.random.rand()
"""

report(CASES, globals())
