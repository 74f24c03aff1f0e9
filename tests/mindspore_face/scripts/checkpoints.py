"""What save_checkpoint writes, byte for byte, and what loading makes of it."""

import hashlib
import os
import tempfile
from pathlib import Path

import mindspore as ms
from mindspore import nn
from reporting import floats, ints, raised, report  # noqa: F401

os.chdir((folder := tempfile.TemporaryDirectory()).name)


class Net(nn.Cell):
    def __init__(self, dtype=ms.float32):
        super().__init__()
        self.weight = ms.Parameter(floats(2, 3).astype(dtype), name="renamed")
        self.inner = nn.Cell()
        self.inner.count = ms.Parameter(ints(2), requires_grad=False)
        self.inner.update_parameters_name("inner.")


def saved(what, name="a.ckpt", **options):
    ms.save_checkpoint(what, name, **options)
    return name


def digest(what, **options):
    return hashlib.md5(Path(saved(what, **options)).read_bytes()).hexdigest()


def described(loaded):
    return {
        name: x if isinstance(x, str) else (type(x).__name__, x.requires_grad, x)
        for name, x in sorted(loaded.items())
    }


def reloaded(what, format="ckpt", **options):
    name = saved(what, f"a.{format}", format=format, **options)
    return described(ms.load_checkpoint(name, format=format, crc_check="crc_check" in options))


def names(**options):
    return list(ms.load_checkpoint(saved(Net()), **options))


def loaded_into(net, values, **options):
    parameters = {name: ms.Parameter(value, name=name) for name, value in values.items()}
    left_over = ms.load_param_into_net(net, parameters, **options)
    return left_over, [each.value() for each in net.get_parameters()]


def written(name, contents):
    Path(name).write_bytes(contents)
    return name


def damaged():
    contents = bytearray(Path(saved(Net(), crc_check=True)).read_bytes())
    contents[-20] ^= 1
    return written("damaged.ckpt", contents)


def through_net():
    ms.load_checkpoint(saved(Net()), net := Net())
    return net.weight.value()


DTYPES = "bool_ int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 bfloat16 float32 float64"
EXTRAS = {"epoch": 3, "rate": 0.1, "done": True, "note": "café \U0001f600"}


def every_dtype():
    return [{"name": x, "data": ints(2, 2).astype(getattr(ms, x))} for x in DTYPES.split()]


report(
    """
digest(Net())
digest(Net(), crc_check=True)
digest(Net(), append_dict=EXTRAS)
digest(every_dtype())
digest([{"name": "transposed", "data": floats(2, 3).T}, {"name": "scalar", "data": floats()}])
reloaded({"key": ms.Parameter(floats(2), name="other"), "text": "as it is"})
[each.name for each in ms.load_checkpoint(saved(Net())).values()]
reloaded(Net(), append_dict=EXTRAS)
reloaded(every_dtype())
reloaded(Net(), choice_func=lambda name: name.startswith("inner"))
reloaded(Net().trainable_params())
reloaded([{"name": "x", "data": floats(2)}, {"name": "y", "data": ints(1)}])
reloaded(Net(), "safetensors")
reloaded(Net(), "safetensors", crc_check=True, append_dict={"epoch": 3})
reloaded(every_dtype(), "safetensors")
Path(saved(Net(), "bare") + ".ckpt").exists()
names(choice_func=lambda name: name != "renamed")
names(filter_prefix="inner")
names(specify_prefix=["inner"])
through_net()
list(ms.load_checkpoint(damaged()))
raised(ms.load_checkpoint, damaged(), crc_check=True)
raised(names, choice_func=lambda name: False)
raised(names, format="npz")
raised(ms.load_checkpoint, written("empty.ckpt", b""))
raised(ms.load_checkpoint, written("cut.ckpt", Path(saved(Net())).read_bytes()[:-3]))
raised(ms.save_checkpoint, 3, "a.ckpt")
raised(ms.save_checkpoint, [floats(2)], "a.ckpt")
raised(ms.save_checkpoint, Net(), ".")
raised(saved, Net(), append_dict={"list": [1]})
loaded_into(Net(), {"renamed": floats(2, 3), "other": floats(1)})
loaded_into(Net(), {"net.renamed": floats(2, 3), "net.inner.count": ints(2)})
loaded_into(Net(), {"net.renamed": floats(2, 3)}, strict_load=True)
loaded_into(Net(ms.float16), {"renamed": floats(2, 3), "inner.count": ints(2, dtype="int64")})
raised(loaded_into, Net(ms.float16), {"renamed": floats(2, 3)}, strict_load=True)
raised(loaded_into, Net(), {"renamed": floats(3, 2)})
raised(loaded_into, Net(), {"renamed": ints(2, 3)})
raised(ms.load_param_into_net, Net(), [])
raised(ms.load_param_into_net, None, {})
""",
    globals(),
)
