"""Files as early releases of PyTorch wrote them. Today's PyTorch vouches for the layout."""

import copyreg
import io
import pickle
import struct
import tarfile
from collections import OrderedDict

import numpy as np
import pytest
import torch
from oracle import assert_same

import trivet

pytestmark = pytest.mark.filterwarnings("ignore")


class Key(int):
    """Stands for the tensor or the storage that has this key."""


class OldParameter:
    def __init__(self, key, requires_grad):
        self.state = Key(key), None, OrderedDict(), requires_grad, False

    __class__ = torch.nn.Parameter

    def __reduce_ex__(self, protocol):
        return copyreg.__newobj__, (torch.nn.Parameter,), self.state


class Pickler(pickle.Pickler):
    def persistent_id(self, value):
        return str(int(value)) if isinstance(value, Key) else None


def pickled(value):
    file = io.BytesIO()
    Pickler(file, 2).dump(value)
    return file.getvalue()


def archive(**members):
    file = io.BytesIO()
    with tarfile.open(fileobj=file, mode="w:", format=tarfile.PAX_FORMAT) as tar:
        for name, data in members.items():
            info = tarfile.TarInfo(name)
            info.size = len(data)
            tar.addfile(info, io.BytesIO(data))
    return file.getvalue()


def tensor_entry(key, storage, sizes, strides, offset):
    numbers = struct.pack(f"<{2 * len(sizes) + 2}q", len(sizes), *sizes, *strides, offset)
    return pickled((key, storage, torch.FloatTensor)) + numbers


def tar_checkpoint(count=12, offset=1, location="cpu"):
    """Storage 2 is the part of storage 1 that starts at its fourth element."""
    header = pickled(1) + pickled((1, location, torch.FloatStorage)) + struct.pack("<q", count)
    state = OrderedDict(
        weight=OldParameter(10, True), frozen=OldParameter(11, False), plain=Key(11)
    )
    return archive(
        sys_info=pickled({"protocol_version": 1000, "little_endian": True}),
        pickle=pickled(state),
        tensors=pickled(2)
        + tensor_entry(10, 1, [3, 4], [1, 3], 0)
        + tensor_entry(11, 2, [2], [2], offset),
        storages=header + np.arange(12, dtype="<f4").tobytes() + pickled([(2, 1, 3, 6)]),
    )


def load(t, data, **options):
    return t.load(io.BytesIO(data), **{"weights_only": False} | options)


def test_tar_format(tmp_path):
    (path := tmp_path / "old.pth").write_bytes(tar_checkpoint(location="cuda:0"))
    got, want = (t.load(path, "cpu", weights_only=False) for t in (trivet, torch))
    assert list(got) == list(want)
    for name, tensor in want.items():
        assert_same(got[name], tensor, name, strides=True)
        assert type(got[name]).__name__ == type(tensor).__name__
        assert got[name].requires_grad == tensor.requires_grad
    assert got["plain"].tolist() == [4, 6]


@pytest.mark.parametrize(
    ("data", "options", "kind", "cause"),
    [
        (tar_checkpoint(), {"weights_only": True}, RuntimeError, "weights_only=False"),
        (tar_checkpoint(count=2**50), {}, RuntimeError, "claim more bytes"),
        (tar_checkpoint(count=99), {}, RuntimeError, "damaged"),
        (tar_checkpoint(offset=50), {}, RuntimeError, "storage"),
        (tar_checkpoint()[:1600], {}, RuntimeError, "damaged"),
        (archive(notes=b"text"), {}, pickle.UnpicklingError, "a tar archive"),
    ],
    ids=["weights only", "huge", "short storage", "outside", "cut", "another archive"],
)
def test_bad_tar_file(data, options, kind, cause):
    with pytest.raises(kind, match=cause):
        load(trivet, data, **options)


@pytest.mark.parametrize(("writer", "reader"), [(torch, trivet), (trivet, torch)])
def test_whole_module_before_the_zip_format(writer, reader):
    """PyTorch puts the source of each class into such a file."""
    nn, file = writer.nn, io.BytesIO()
    model = nn.Sequential(nn.Linear(2, 3), nn.LayerNorm(3), nn.GRU(3, 2))
    writer.save(model, file, _use_new_zipfile_serialization=False)
    outputs = {writer: model(writer.eye(2)), reader: load(reader, file.getvalue())(reader.eye(2))}
    assert_same(outputs[trivet][0], outputs[torch][0])


def test_unsafe_globals_are_listed_without_being_loaded(tmp_path):
    torch.save({"layer": torch.nn.ReLU(), "x": torch.ones(1), "r": range(3)}, tmp_path / "a.pt")
    got, want = (
        t.serialization.get_unsafe_globals_in_checkpoint(tmp_path / "a.pt") for t in (trivet, torch)
    )
    assert got == sorted(want) != []
