"""Tensors from Python's data, and exchange with NumPy and DLPack."""

import array
import gc
import tempfile
import weakref

import numpy as np
import pytest
import torch
from oracle import check, error, op
from parity import like_torch, refusal

import trivet

NUMPY_DTYPES = "? u1 u2 u4 u8 i1 i2 i4 i8 f2 f4 f8 c8 c16".split()  # noqa: SIM905


def endless_list():
    items = []
    items.append(items)
    return items


CASES = [
    op(lambda t: [t.tensor(x) for x in (1, 1.5, True, 2j, [], [[], []], (1, 2.5), range(3))]),
    op(lambda t: [t.tensor(x) for x in ([True, 2], [np.float64(1)], np.int8(3), [np.half(1), 1])]),
    op(lambda t: t.tensor([np.arange(3), np.ones(3, dtype=np.float32)])),
    op(lambda t: t.tensor([[1, 2], np.array([3, 4])])),
    op(lambda t: (t.tensor([t.tensor(1.0), t.tensor(2)]), t.tensor([t.ones(1), t.ones(1)]))),
    op(lambda t: (t.tensor(np.arange(6).reshape(2, 3).T), t.tensor(np.arange(9)[::2]))),
    op(lambda t: (t.tensor([1.9, -1.9], dtype=t.int32), t.tensor([0.5, 0], dtype=t.bool))),
    op(lambda t: (t.tensor(2**70, dtype=t.float64), t.tensor([1e40]), t.tensor(2**62 + 1))),
    op(lambda t: t.tensor([2**64 - 1], dtype=t.uint64).tolist()),
    op(lambda t: t.tensor([1.0], requires_grad=True, dtype=t.bfloat16)),
    op(lambda t: t.tensor(t.ones(2, requires_grad=True) * 2)),
    op(lambda t: (t.as_tensor([1, 2], dtype=t.float64), t.asarray(np.float64(2)), t.asarray([1]))),
    op(lambda t: (t.ones(1).double().new_tensor([1]), t.ones(1).int().new([2, 3]))),
    op(lambda t: (t.Tensor([1, 2]), t.Tensor(), t.Tensor(2, 3).zero_(), t.Tensor(np.ones(2)))),
    op(lambda t: (t.Tensor(t.Size([2])).zero_(), t.Tensor((2,)), t.Tensor(t.ones(2).long()))),
    op(lambda t: (t.LongTensor([2]), t.LongTensor(2).zero_(), t.ByteTensor([[1]]), t.HalfTensor())),
    op(lambda t: t.frombuffer(array.array("h", [1, 2, 3]), dtype=t.int16, offset=2, count=1)),
    error(lambda t: t.tensor([[1, 2], [3]])),
    error(lambda t: t.tensor([[1], 2])),
    error(lambda t: t.tensor([1, [2]])),
    error(lambda t: t.tensor([t.ones(2), t.ones(2)])),
    error(lambda t: t.tensor("text")),
    error(lambda t: t.tensor(None)),
    error(lambda t: t.tensor({1: 2})),
    error(lambda t: t.tensor(2**70)),
    error(lambda t: t.tensor([300], dtype=t.uint8)),
    error(lambda t: t.tensor([float("nan")], dtype=t.int64)),
    error(lambda t: t.tensor([1j], dtype=t.float32)),
    error(lambda t: t.tensor([1], requires_grad=True)),
    error(lambda t: t.tensor(np.array(["a"]))),
    error(lambda t: t.Tensor(endless_list())),
    op(lambda t: (t.Tensor(size=(2,)).zero_(), t.Tensor(data=[2], device="cpu"))),
    error(lambda t: t.FloatTensor(t.ones(2).long())),
    error(lambda t: t.Tensor(-1)),
    error(lambda t: t.Tensor(1.5)),
    error(lambda t: t.from_numpy([1])),
    error(lambda t: t.from_numpy(np.arange(3)[::-1])),
    error(lambda t: t.from_numpy(np.ones(2, dtype=">f4"))),
    error(lambda t: t.from_numpy(np.array([None]))),
    error(lambda t: t.from_numpy(np.zeros(2, dtype="i1,f4")["f1"])),
    error(lambda t: t.frombuffer(bytearray(6), dtype=t.int32)),
    error(lambda t: t.frombuffer(bytearray(8), dtype=t.int32, count=3)),
    error(lambda t: t.frombuffer(bytearray(8), dtype=t.int32, offset=-1)),
    error(lambda t: t.asarray([1], copy=False)),
    error(lambda t: t.ones(1, requires_grad=True).numpy()),
    error(lambda t: t.ones(1, dtype=t.bfloat16).numpy()),
    error(lambda t: t.ones(1, device="meta").numpy()),
]


@pytest.mark.parametrize("case", CASES)
def test_creation(case):
    check(case)


@pytest.mark.parametrize("dtype", NUMPY_DTYPES)
@pytest.mark.parametrize(
    ("to_tensor", "to_array"),
    [(trivet.from_numpy, trivet.Tensor.numpy), (trivet.from_dlpack, np.from_dlpack)],
    ids=["numpy", "dlpack"],
)
def test_a_round_trip_shares_strided_memory(dtype, to_tensor, to_array):
    source = np.arange(24).astype(dtype).reshape(4, 6)[1:, ::2].T
    tensor = to_tensor(source)
    back = to_array(tensor[1:])
    assert tensor.tolist() == source.tolist()
    assert (back.dtype, back.strides) == (source.dtype, source.strides)
    back[0, 0] = 0
    assert source[1, 0] == 0


def test_tensor_copies_an_array_with_negative_strides():
    assert trivet.tensor(np.arange(6).reshape(2, 3)[::-1, ::-2]).tolist() == [[5, 3], [2, 0]]


@like_torch
def test_what_is_shared(t):
    source = np.zeros(2)
    made = [t.as_tensor(source), t.asarray(source), t.tensor(source), t.asarray(source, copy=True)]
    made += [t.as_tensor(source, dtype=t.float32), t.frombuffer(source, dtype=t.float64)]
    source += 1
    return made, t.as_tensor(made[0]) is made[0]


@like_torch
def test_numpy_functions_take_tensors(t):
    x = t.tensor([1.0, 4.0])
    with t.no_grad():
        trained = t.ones(1, requires_grad=True).numpy().tolist()
    copied = np.array(x)
    copied[0] = 9
    shapes = t.zeros(0, 3).numpy().shape, t.tensor(2).numpy().shape
    return np.sqrt(x), np.asarray(x, dtype=np.int8).tolist(), np.isnan(x), x, trained, shapes


def test_shared_memory_lives_as_long_as_either_side():
    source = np.ones(1000)
    tensor, alive = trivet.from_numpy(source), weakref.ref(source)
    exported = trivet.full((1000,), 2.0).numpy()
    del source
    gc.collect()
    trivet.zeros(1000)
    assert tensor.sum() == 1000 and exported.sum() == 2000
    del tensor
    assert alive() is None


def test_exported_memory_cannot_move_until_the_array_dies():
    tensor = trivet.ones(2)
    exported = tensor.numpy()
    with pytest.raises(RuntimeError):
        tensor.resize_(1000)
    del exported
    assert tensor.resize_(1000)[:2].tolist() == [1, 1]


def test_dlpack_exchanges_bfloat16_with_pytorch():
    own = trivet.ones(3, dtype=trivet.bfloat16)
    peer = torch.from_dlpack(own)
    trivet.from_dlpack(torch.utils.dlpack.to_dlpack(peer))[0] = 5
    torch.from_dlpack(trivet.utils.dlpack.to_dlpack(own))[1] = 7
    assert own.tolist() == peer.tolist() == [5, 7, 1]


@like_torch
def test_dlpack_refusals(t):
    capsule = t.utils.dlpack.to_dlpack(t.ones(1))
    t.from_dlpack(capsule)
    return refusal(lambda: t.from_dlpack(capsule)), refusal(t.ones(1).requires_grad_().__dlpack__)


@like_torch
def test_storages(t):
    x = t.arange(6, dtype=t.int16)
    storage = x[2:].untyped_storage()
    whole, part = x.new().set_(storage), x.new().set_(storage, 1, (2, 2), (1, 2))
    x[1] = 9
    shared = storage._cdata == x.untyped_storage()._cdata
    return (
        whole,
        part,
        t.ShortTensor(x.storage()),
        shared,
        storage.nbytes(),
        x[2:].data_ptr() - storage.data_ptr(),
    )


@like_torch
def test_writes_to_a_storage_reach_its_tensors(t):
    seen = []
    for storage_of in (t.Tensor.untyped_storage, t.Tensor.storage):
        x = t.arange(4, dtype=t.int16)
        storage = storage_of(x)
        kept = storage.clone()
        seen += [storage.fill_(1) is storage, x.clone()]
        storage[0], storage[2:] = 7, 0
        seen += [storage.tolist(), x.clone(), storage.cpu().data_ptr() == x.data_ptr()]
        seen += [storage.copy_(kept) is storage, x.clone(), str(storage.to(device="cpu").device)]
        seen += [storage.is_shared(), storage.share_memory_().is_shared(), x.is_shared(), x]
    return seen, refusal(lambda: t.UntypedStorage(2).copy_(t.UntypedStorage(1)))


@like_torch
def test_a_tensor_over_a_file(t):
    with tempfile.NamedTemporaryFile() as file:
        t.from_file(file.name, shared=True, size=3, dtype=t.int16).copy_(t.arange(3))
        t.from_file(file.name, size=2, dtype=t.int16).zero_()
        too_long = refusal(lambda: t.from_file(file.name, size=2))
        return file.read(), t.from_file(file.name, size=1).clone(), too_long


def test_a_storage_is_a_buffer_with_bounds():
    storage = trivet.UntypedStorage(4)
    memoryview(storage)[:] = b"\1\2\3\4"
    tensor = trivet.ByteTensor().set_(storage)
    assert tensor.tolist() == [1, 2, 3, 4]
    for geometry in [(1, [4], [1]), (-1, [1], [1]), (0, [2], [-1]), (0, [2**62, 2], [4, 1])]:
        with pytest.raises(RuntimeError):
            tensor.set_(storage, *geometry)
