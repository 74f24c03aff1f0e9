"""What one framework saves, the other loads."""

import argparse
import copy
import importlib
import io
import pickle
import zipfile

import numpy as np
import pytest
import torch
from launcher import output_of
from oracle import assert_same, make_tensor

import trivet
from trivet.serialization import _zip_format

DTYPES = """bool uint8 uint16 uint32 uint64 int8 int16 int32 int64
    float16 bfloat16 float32 float64 complex64 complex128"""

directions = pytest.mark.parametrize(
    ("writer", "reader"),
    [(trivet, torch), (torch, trivet), (trivet, trivet)],
    ids=lambda module: module.__name__,
)
formats = pytest.mark.parametrize("zipped", [True, False], ids=["zip", "pre-zip"])


def saved(writer, value, zipped=True, **options):
    file = io.BytesIO()
    writer.save(value, file, _use_new_zipfile_serialization=zipped, **options)
    file.seek(0)
    return file


@directions
def test_every_dtype(writer, reader):
    values = np.arange(12).reshape(3, 4)
    tensors = {name: make_tensor(writer, values, name, "gaps") for name in DTYPES.split()}
    for name, got in reader.load(saved(writer, tensors)).items():
        assert type(got) is reader.Tensor
        assert (got.dtype, got.stride()) == (getattr(reader, name), tensors[name].stride())
        assert got.tolist() == tensors[name].tolist()


@directions
@formats
def test_views_keep_sharing_memory(writer, reader, zipped):
    base = writer.arange(12.0)
    views = [base, base[2:].view(2, 5).t(), base[3].expand(4), base[5], base[12:]]
    loaded = reader.load(saved(writer, views, zipped))
    base += 1
    loaded[0] += 1
    for got, want in zip(loaded, views, strict=True):
        assert (got.tolist(), got.stride()) == (want.tolist(), want.stride())


@directions
@formats
def test_plain_data(writer, reader, zipped):
    plain = [None, 2**70, 1j, "é", b"\xff", bytearray(b"a"), {1}, (1.5, [True])]

    def special(t):
        return [t.Size([2, 3]), t.bfloat16, t.device("cuda:1")]

    loaded = reader.load(saved(writer, plain + special(writer), zipped))
    assert loaded == plain + special(reader)
    assert type(loaded[-3]) is reader.Size


@directions
def test_parameters_attributes_and_meta_tensors(writer, reader):
    frozen = writer.nn.Parameter(writer.ones(2), requires_grad=False)
    result = writer.ones(2, requires_grad=True) * 2
    frozen.note, result.note = "frozen", "result"
    tensors = [writer.nn.Parameter(writer.ones(1)), frozen, result]
    *loaded, meta = reader.load(saved(writer, [*tensors, writer.empty(2, 3, device="meta").t()]))
    assert [type(x) for x in loaded] == [reader.nn.Parameter, reader.nn.Parameter, reader.Tensor]
    assert [x.requires_grad for x in loaded] == [True, False, True]
    assert [x.note for x in loaded[1:]] == ["frozen", "result"]
    assert (meta.is_meta, meta.shape, meta.stride()) == (True, (3, 2), (1, 3))


def test_lazily_conjugated_tensors():
    conjugate = torch.tensor([1 + 2j]).conj()
    loaded = trivet.load(saved(torch, [conjugate]))[0], trivet.load(saved(torch, conjugate.imag))
    assert [x.tolist() for x in loaded] == [[1 - 2j], [-2.0]]


def test_convolution_output_is_saved_in_its_visible_order():
    image = trivet.nn.Conv2d(3, 16, 3)(trivet.randn(2, 3, 8, 8))
    assert_same(image, torch.load(saved(trivet, image)))


def network(t):
    nn = t.nn
    return nn.Sequential(
        nn.Conv2d(2, 4, 3, padding=1),
        nn.BatchNorm2d(4),
        nn.ReLU(),
        nn.MaxPool2d(2),
        nn.Flatten(2),
        nn.TransformerEncoderLayer(4, 2, 8, activation="gelu", batch_first=True),
        nn.LSTM(4, 3, batch_first=True),
    ).eval()


@directions
def test_whole_module(writer, reader):
    model, x = network(writer), np.random.default_rng(0).normal(size=(3, 2, 4, 4))
    loaded = reader.load(saved(writer, model), weights_only=False)
    assert type(loaded[0]) is reader.nn.Conv2d
    got = loaded(make_tensor(reader, x, "float32"))[0].detach().numpy()
    want = model(make_tensor(writer, x, "float32"))[0].detach().numpy()
    np.testing.assert_allclose(got, want, atol=1e-5)


def test_every_module_class_is_saved_by_a_path_that_both_frameworks_have():
    names = [name for name, value in vars(trivet.nn).items() if isinstance(value, type)]
    own, peer = ([getattr(t.nn, name) for name in names] for t in (trivet, torch))
    assert torch.load(saved(trivet, own), weights_only=False) == peer
    assert trivet.load(saved(torch, peer), weights_only=False) == own


@pytest.mark.parametrize(
    "namespace", ["distributions", "func", "linalg", "optim", "optim.lr_scheduler", "utils.data"]
)
def test_no_file_names_a_module_that_only_trivet_has(namespace):
    own, peer = (importlib.import_module(f"{top}.{namespace}") for top in ("trivet", "torch"))
    for name in set(dir(own)) & set(dir(peer)):
        if hasattr(getattr(own, name), "__qualname__") and not name.startswith("_"):
            loaded = torch.load(saved(trivet, getattr(own, name)), weights_only=False)
            is_a_class = isinstance(loaded, type)
            assert loaded is getattr(peer, name) if is_a_class else callable(loaded), name


@directions
def test_training_resumes(writer, reader):
    def build(t):
        model = t.nn.Sequential(t.nn.Linear(2, 3), t.nn.BatchNorm1d(3, affine=False))
        optimizer = t.optim.SGD(model.parameters(), 0.1, momentum=0.9)
        return model, optimizer, t.optim.lr_scheduler.MultiStepLR(optimizer, [2])

    def train(t, model, optimizer, schedule):
        optimizer.zero_grad()
        model(t.arange(8.0).view(4, 2).sin())[0].sum().backward()
        optimizer.step()
        schedule.step()
        return model[0].weight.detach().numpy()

    original, resumed = build(writer), build(reader)
    train(writer, *original)
    states = reader.load(saved(writer, [part.state_dict() for part in original]))
    for part, state in zip(resumed, states, strict=True):
        part.load_state_dict(state)
    for _ in range(2):
        np.testing.assert_allclose(train(reader, *resumed), train(writer, *original), atol=1e-4)


def test_module_saved_under_the_launcher_loads_in_pytorch(tmp_path):
    torch.save(torch.nn.Linear(2, 1), tmp_path / "in.pt")
    code = """
import torch
with torch.serialization.safe_globals([torch.nn.Linear]):
    torch.save(torch.nn.Sequential(torch.load("in.pt")), "out.pt")
"""
    output_of("-c", code, cwd=tmp_path)
    before, after = (torch.load(tmp_path / f, weights_only=False) for f in ("in.pt", "out.pt"))
    assert torch.equal(after[0].weight, before.weight)


class Tagged(trivet.Tensor):
    pass


def test_safe_globals(monkeypatch):
    monkeypatch.setattr(Tagged, "__module__", "argparse")  # somewhere that pickle can import
    monkeypatch.setattr(argparse, "Tagged", Tagged, raising=False)
    data = saved(trivet, argparse.Namespace(x=trivet.ones(2).as_subclass(Tagged))).getvalue()
    with trivet.serialization.safe_globals([argparse.Namespace, (Tagged, "argparse.Tagged")]):
        assert type(trivet.load(io.BytesIO(data)).x) is Tagged
    with pytest.raises(pickle.UnpicklingError, match=r"argparse\.Namespace.*weights_only=False"):
        trivet.load(io.BytesIO(data))


@formats
def test_map_location(monkeypatch, zipped):
    monkeypatch.setattr(torch.serialization, "location_tag", lambda storage: "cuda:1")
    data = saved(torch, torch.arange(3.0), zipped).getvalue()
    for choice in ["cpu", trivet.device("cpu"), {"cuda:1": "cpu"}, lambda storage, tag: storage]:
        assert trivet.load(io.BytesIO(data), choice).tolist() == [0, 1, 2]
    assert trivet.load(io.BytesIO(data), "meta").is_meta
    with pytest.raises(RuntimeError, match=r"cuda:1.*map_location"):
        trivet.load(io.BytesIO(data))


@pytest.mark.parametrize("protocol", [2, 3, 4, 5])
def test_pickle_protocols(protocol):
    value = [trivet.ones(1), bytearray(b"a"), {1}]
    data = saved(trivet, value, pickle_protocol=protocol).getvalue()
    assert trivet.load(io.BytesIO(data)) == value
    assert torch.load(io.BytesIO(data), weights_only=False)[0].tolist() == [1]


@pytest.mark.parametrize("zip64", [False, True])
@pytest.mark.parametrize("reader", [torch, trivet])
def test_entries_are_aligned_and_can_be_mapped(tmp_path, monkeypatch, reader, zip64):
    if zip64:
        monkeypatch.setattr(_zip_format, "_ZIP64_FROM", 0)
        monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 0)
    trivet.save([trivet.arange(n) for n in range(1, 12)], tmp_path / "a.pt")
    before = (tmp_path / "a.pt").read_bytes()
    for n, tensor in enumerate(reader.load(tmp_path / "a.pt", mmap=True), 1):
        assert (tensor.tolist(), tensor.data_ptr() % 64) == (list(range(n)), 0)
        tensor.zero_()
    assert (tmp_path / "a.pt").read_bytes() == before


@directions
def test_file_object_in_mid_stream(writer, reader):
    file = io.BytesIO()
    file.write(b"a header")
    writer.save(writer.ones(2), file)
    file.seek(len(b"a header"))
    assert reader.load(file).tolist() == [1, 1]


def test_file_without_checksums():
    torch.serialization.set_crc32_options(False)
    try:
        assert trivet.load(saved(torch, torch.ones(2))).tolist() == [1, 1]
    finally:
        torch.serialization.set_crc32_options(True)


def test_memory_shared_between_dtypes_is_refused():
    x = trivet.ones(2)
    with pytest.raises(RuntimeError, match="one dtype"):
        saved(trivet, [x, x.view(trivet.int32)])


@pytest.mark.parametrize("dtype", DTYPES.split())
def test_plain_pickle(dtype):
    x = make_tensor(trivet, np.arange(6).reshape(2, 3), dtype, "transposed")
    again = pickle.loads(pickle.dumps(x))
    assert (again.tolist(), again.dtype, again.stride()) == (x.tolist(), x.dtype, x.stride())


def test_plain_pickle_from_pytorch_loads_under_the_launcher(tmp_path):
    (tmp_path / "a.pkl").write_bytes(pickle.dumps(torch.nn.Parameter(torch.arange(2.0))))
    code = "import pickle; x = pickle.load(open('a.pkl', 'rb')); print(type(x), x.tolist())"
    printed = output_of("-c", code, cwd=tmp_path)
    assert printed == "<class 'trivet.nn.parameter.Parameter'> [0.0, 1.0]\n"


def test_shallow_copy_shares_memory():
    x = trivet.zeros(2)
    copy.copy(x).add_(1)
    assert x.tolist() == [1, 1]


def test_flatten_dense_tensors_and_back():
    tensors = [trivet.arange(6.0).view(2, 3).t(), trivet.empty(0, 2), trivet.tensor(7.0)]
    flat = trivet._utils._flatten_dense_tensors(tensors)
    assert flat.tolist() == [0, 3, 1, 4, 2, 5, 7]
    views = trivet._utils._unflatten_dense_tensors(flat, tensors)
    flat += 1
    assert all(trivet.equal(view, x + 1) for view, x in zip(views, tensors, strict=True))


@directions
def test_generator_continues_its_stream(writer, reader):
    generator = writer.Generator().manual_seed(5)
    writer.rand(3, generator=generator)
    loaded = reader.load(saved(writer, generator), weights_only=False)
    assert reader.rand(3, generator=loaded).tolist() == writer.rand(3, generator=generator).tolist()


@directions
def test_ops_held_by_a_model(writer, reader):
    def ops(t):
        return [t.tanh, t.nn.functional.gelu, t.Tensor.add]

    assert reader.load(saved(writer, ops(writer)), weights_only=False) == ops(reader)


def test_sparse_tensor_is_named_as_lacking():
    with pytest.raises(pickle.UnpicklingError, match="sparse_tensor, which Trivet lacks"):
        trivet.load(saved(torch, torch.eye(2).to_sparse()))
