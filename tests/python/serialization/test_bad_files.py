"""Damaged and foreign files raise an exception that names the cause."""

import gzip
import io
import os
import pickle
import zipfile
from collections import OrderedDict

import numpy as np
import pytest

import trivet
from trivet._utils import _rebuild_tensor_v2

VALUES = [1.0, 2.0, 3.0, 4.0]
formats = pytest.mark.parametrize("zipped", [True, False], ids=["zip", "pre-zip"])


class Call:
    """Unpickles as the result of a call."""

    def __init__(self, function, *arguments):
        self.reduced = (function, arguments)

    def __reduce__(self):
        return self.reduced


def saved(value, zipped=True):
    file = io.BytesIO()
    trivet.save(value, file, _use_new_zipfile_serialization=zipped)
    return file.getvalue()


def load(data):
    return trivet.load(io.BytesIO(data))


def repacked(data, changes, compression=zipfile.ZIP_STORED):
    file = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(data)) as old, zipfile.ZipFile(file, "w", compression) as new:
        for name in old.namelist():
            content = changes.get(name.removeprefix("archive/"), old.read(name))
            if content is not None:
                new.writestr(name, content)
    return file.getvalue()


def written_by(write):
    file = io.BytesIO()
    write(file, np.ones(2))
    return file.getvalue()


@pytest.mark.parametrize(
    ("data", "kind", "cause"),
    [
        (b"", EOFError, "empty"),
        (b"<!DOCTYPE html>", pickle.UnpicklingError, "web page"),
        (b"version https://git-lfs.github.com/spec/v1", pickle.UnpicklingError, "Git LFS"),
        (b'\x08\0\0\0\0\0\0\0{"a": 1}', pickle.UnpicklingError, "safetensors"),
        (gzip.compress(b"a", mtime=0), pickle.UnpicklingError, "gzip"),
        (written_by(np.save), pickle.UnpicklingError, "NumPy"),
        (written_by(np.savez), RuntimeError, "arr_0.npy"),
        (pickle.dumps({"a": 1}), RuntimeError, "plain pickle"),
        (b"epoch,loss", pickle.UnpicklingError, "epoch,loss"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_foreign_file(data, kind, cause):
    with pytest.raises(kind, match=cause):
        load(data)


@formats
def test_file_cut_anywhere(zipped):
    data = saved(trivet.tensor(VALUES), zipped)
    for size in range(1, len(data)):
        with pytest.raises((RuntimeError, pickle.UnpicklingError), match="load: "):
            load(data[:size])


@pytest.mark.parametrize("mask", [0x01, 0xFF])
def test_changed_byte_never_gives_other_values(mask):
    data = saved(trivet.tensor(VALUES))
    for place in range(len(data)):
        try:
            loaded = load(data[:place] + bytes([data[place] ^ mask]) + data[place + 1 :])
        except (RuntimeError, pickle.UnpicklingError):
            continue
        assert loaded.tolist() == VALUES


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"data/0": None}, "no entry data/0"),
        ({"data/0": b"1234"}, "should have 16 bytes"),
        ({"byteorder": b"big"}, "byte order"),
        ({"version": b"11\n"}, "has version 11, and Trivet reads up to 10"),
        ({"version": b"new"}, "not a number"),
    ],
)
def test_wrong_entry(changes, cause):
    with pytest.raises(RuntimeError, match=cause):
        load(repacked(saved(trivet.tensor(VALUES)), changes))


def test_recompressed_file_is_sound():
    assert load(repacked(saved(trivet.tensor(VALUES)), {}, zipfile.ZIP_DEFLATED)).tolist() == VALUES


@pytest.mark.parametrize(
    ("offset", "sizes", "strides"),
    [(0, (5,), (1,)), (4, (), ()), (-1, (1,), (1,)), (3, (2,), (-1,)), (0, (2**62, 4), (4, 1))],
)
def test_tensor_outside_its_storage(offset, sizes, strides):
    storage = trivet.FloatStorage(VALUES)
    data = saved(Call(_rebuild_tensor_v2, storage, offset, sizes, strides, False, OrderedDict()))
    with pytest.raises(RuntimeError, match="as_strided"):
        load(data)


def test_storage_larger_than_the_file():
    data = saved(trivet.ones(4), zipped=False)
    huge = data.replace(b"K\x04N", pickle.dumps(2**50, 2)[2:-1] + b"N")
    with pytest.raises(RuntimeError, match="claim more"):
        load(huge)


@formats
def test_no_code_runs(tmp_path, zipped):
    data = saved({"weight": Call(os.mkdir, str(tmp_path / "ran"))}, zipped)
    with pytest.raises(pickle.UnpicklingError, match="mkdir"):
        load(data)
    assert os.listdir(tmp_path) == []


@pytest.mark.parametrize(
    "steps",
    [
        pickle.dumps(Call(bytearray, 2**40), 2),
        pickle.dumps(Call(trivet.FloatStorage, 2**40), 2).replace(b"trivet.storage", b"torch"),
        pickle.BYTEARRAY8 + (2**40).to_bytes(8, "little"),
        b"ccollections\nCounter\nN}X\x04\0\0\0markK\x01s\x86b.",  # sets an attribute of the class
        b"(ios\ngetpid\n.",
    ],
)
def test_unusual_pickle_is_refused(steps):
    with pytest.raises(pickle.UnpicklingError):
        load(repacked(saved(0), {"data.pkl": steps}))
