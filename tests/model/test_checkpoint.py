"""`.ckpt` and safetensors. mindspore_face/scripts/checkpoints.py compares them with MindSpore's."""

import struct

import pytest
import safetensors.torch
import torch
from wire import field, message, varint

import trivet
from trivet.serialization._checkpoints import (
    read_checkpoint,
    read_safetensors,
    write_checkpoint,
    write_safetensors,
)

DTYPES = "bool uint8 uint16 uint32 uint64 int8 int16 int32 int64 float16 bfloat16 float32 float64"
formats = pytest.mark.parametrize(
    ("read", "write"), [(read_checkpoint, write_checkpoint), (read_safetensors, write_safetensors)]
)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "file"


def values(t):
    grid = t.arange(6).reshape(2, 3)
    return {name: grid.to(getattr(t, name)) for name in DTYPES.split()} | {
        "complex": grid.to(t.complex64),
        "scalar": t.tensor(1.5, requires_grad=True),
        "empty": t.zeros(0),
        "strided \N{SNOWMAN}": grid.T[1:],
    }


def listed(entries):
    return {
        name: x if isinstance(x, str) else (str(x.dtype).split(".")[1], tuple(x.shape), x.tolist())
        for name, x in entries.items()
    }


def record(name, sizes, dtype, contents):
    return field(1, message({1: name, 2: message({1: sizes, 2: dtype, 3: contents})}))


@formats
def test_values_come_back(path, read, write):
    saved = values(trivet) | {"text": "\N{SNOWMAN}\U0001f600", "no text": ""}
    write(path, saved)
    assert listed(read(path).values) == listed(saved)
    assert len(read(path, lambda name: name.endswith("64")).values) == 3
    sizes_only = read(path, device="meta").values["int8"]
    assert (sizes_only.is_meta, sizes_only.shape, sizes_only.dtype) == (True, (2, 3), trivet.int8)


@formats
def test_checksum_notices_a_flipped_bit(path, read, write):
    write(path, {"x": trivet.zeros(64)})
    assert read(path).checksum_is_right is None
    write(path, {"x": trivet.zeros(64)}, checksum=True)
    assert read(path).checksum_is_right is True
    contents = bytearray(path.read_bytes())
    contents[-30] ^= 1
    path.write_bytes(contents)
    assert read(path).checksum_is_right is False


@formats
def test_failed_write_keeps_the_old_file(path, read, write):
    write(path, {"old": trivet.ones(1)})
    with pytest.raises(RuntimeError, match="meta"):
        write(path, {"new": trivet.ones(1 << 20), "bad": trivet.ones(1, device="meta")})
    assert list(read(path).values) == ["old"]
    assert list(path.parent.iterdir()) == [path]


@formats
def test_every_cut_is_noticed(path, read, write):
    write(path, {"x": trivet.ones(2, 3)})
    whole = path.read_bytes()
    for length in range(len(whole)):
        path.write_bytes(whole[:length])
        with pytest.raises(RuntimeError, match=r"cut short|is not a"):
            read(path)


def test_safetensors_are_exchanged_with_pytorch(path):
    write_safetensors(path, values(trivet))
    assert listed(safetensors.torch.load_file(path)) == listed(values(torch))
    safetensors.torch.save_file(
        {k: x.detach().contiguous() for k, x in values(torch).items()}, path
    )
    assert listed(read_safetensors(path).values) == listed(values(torch))


def test_older_encodings_and_slices(path):
    one, two = struct.pack("<f", 1), struct.pack("<f", 2)
    path.write_bytes(
        record("scalar", [0], "Float32", two)
        + record("widened", [2], "BFloat16", one + two)
        + record("sliced", [2], "Float32", one + two[:1])
        + record("sliced", [2], "Float32", two[1:])
        + record("packed sizes", varint(1) + varint(2), "Bool", b"\0\7")
    )
    assert listed(read_checkpoint(path).values) == {
        "scalar": ("float32", (), 2),
        "widened": ("bfloat16", (2,), [1, 2]),
        "sliced": ("float32", (2,), [1, 2]),
        "packed sizes": ("bool", (1, 2), [[False, True]]),
    }


BYTE = record("x", [1], "Int8", b"a")
BAD_CHECKPOINTS = {
    "it is empty": b"",
    "encrypted": b"\xd8\x5e\x3a\x7f" + bytes(64),
    "zip archive": b"PK\x03\x04" + bytes(64),
    "Git LFS": b"version https://git-lfs.github.com/spec/v1\n",
    "a MindIR model": field(1, "0.1.1"),
    "claims 1099511627776 bytes": b"\x0a" + varint(1 << 40) + b"\x0a",
    "takes 4398046511104 bytes, but 4 are stored": record("x", [1 << 40], "Float32", bytes(4)),
    "no tensor has the sizes": record("x", [1 << 40, 1 << 40], "Float32", b""),
    r"the sizes \[-1\]": record("x", [-1], "Float32", b""),
    "no dtype 'Int4'": record("x", [1], "Int4", b"a"),
    "holds 'x' twice": BYTE + record("y", [1], "Int8", b"a") + BYTE,
    "not UTF-8": record(b"\xff", [1], "Int8", b"a"),
    "text is damaged": record("x", [0], "str", b"\xff" * 4),
    "hash table": field(1, message({1: "x", 3: b""})),
    "parallel strategy": field(1, message({1: "x", 2: field(1, 1)})),
}


@pytest.mark.parametrize("cause", BAD_CHECKPOINTS)
def test_bad_checkpoint_names_its_cause(path, cause):
    path.write_bytes(BAD_CHECKPOINTS[cause])
    with pytest.raises(RuntimeError, match=f"{path}.*{cause}"):
        read_checkpoint(path)


def test_safetensors_larger_than_their_file(path):
    header = b'{"x":{"dtype":"U8","shape":[1099511627776],"data_offsets":[0,1099511627776]}}'
    path.write_bytes(struct.pack("<Q", len(header)) + header)
    with pytest.raises(RuntimeError, match="cut short or damaged"):
        read_safetensors(path)
