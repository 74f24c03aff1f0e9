"""Dtypes, devices, sizes, generators and the settings of the process."""

import copy
import pickle
import subprocess
import sys

import pytest
from parity import like_torch, refusal

import trivet

INTEGERS = ["uint8", "uint16", "int8", "short", "int", "long"]
FLOATS = ["half", "bfloat16", "float", "double", "cfloat", "cdouble"]


@like_torch
def test_dtypes(t):
    dtypes = [getattr(t, name) for name in ["bool", *INTEGERS, *FLOATS]]
    return [(str(d), d.is_floating_point, d.is_complex, d.is_signed, d.itemsize) for d in dtypes]


@like_torch
def test_limits(t):
    floats = [t.finfo(getattr(t, name)) for name in FLOATS] + [t.finfo()]
    integers = [t.iinfo(getattr(t, name)) for name in INTEGERS]
    return (
        [(repr(x), x.bits, repr(x.min), repr(x.max)) for x in floats + integers],
        [(x.eps.hex(), x.tiny.hex()) for x in floats],
        refusal(lambda: t.finfo(t.int32)),
        refusal(lambda: t.iinfo(t.float32)),
    )


@like_torch
def test_devices(t):
    devices = [t.device("cpu"), t.device("cuda:1"), t.device("cuda", 1), t.device(t.device("meta"))]
    bad = [("gpu",), ("cuda:-1",), ("cuda:0", 1), ("cuda", -1), (1.5,)]
    return (
        [(repr(d), str(d), d.type, d.index, d == devices[1], d == "cpu") for d in devices],
        len(set(devices)),
        [refusal(lambda args=args: t.device(*args)) for args in bad],
    )


@like_torch
def test_a_device_is_a_context(t):
    with t.device("meta"):
        made = [t.ones(1), t.tensor([1]), t.ones(1, device="cpu")]
    return [(x.is_meta, x.is_cpu, x.is_cuda) for x in [*made, t.ones(1)]]


@like_torch
def test_size(t):
    size = t.ones(2, 3, 4).shape
    derived = [size, size[1:], size + (1,), (1,) + size, size * 2, t.Size(), t.Size([t.tensor(1)])]  # noqa: RUF005
    facts = size == (2, 3, 4), hash(size) == hash((2, 3, 4)), size.numel(), size[-1]
    return (
        list(map(repr, derived)),
        facts,
        refusal(lambda: t.Size([1.0])),
        repr(t.broadcast_shapes((2, 1), 3)),
    )


def test_values_survive_pickling_and_copying():
    singletons = [trivet.float16, trivet.strided, trivet.channels_last]
    for value in [*singletons, trivet.device("cuda:2"), trivet.Size([2, 3])]:
        for again in (pickle.loads(pickle.dumps(value, 2)), copy.deepcopy(value)):
            assert again == value and type(again) is type(value)


@like_torch
def test_generators(t):
    generator = t.Generator().manual_seed(-1)
    state = generator.get_state()
    first = t.rand(3, generator=generator)
    twin = copy.deepcopy(generator)
    following = t.rand(2, generator=twin), t.rand(2, generator=generator)
    again = t.rand(3, generator=generator.set_state(state))
    bad = [state[:5], state.float()]
    refusals = [refusal(lambda x=x: generator.set_state(x)) for x in bad]
    return first, following, again, generator.initial_seed(), refusals


@like_torch
def test_the_default_generator(t):
    assert t.seed() == t.initial_seed()
    is_default = t.manual_seed(7) is t.default_generator
    with t.random.fork_rng():
        inside = t.rand(2)
    return is_default, inside, t.rand(2), t.initial_seed()


@like_torch
def test_legacy_types(t):
    x = t.ones(1)
    names = [x.type(), x.long().type(), x.bool().type(), repr(t.FloatTensor)]
    converted = [x.type(t.LongTensor), x.type("torch.DoubleTensor"), x.type(t.half)]
    kinds = [t.FloatTensor, t.DoubleTensor, t.cuda.FloatTensor, t.autograd.Variable]
    return names, converted, [isinstance(x, kind) for kind in kinds], refusal(lambda: x.type("x"))


@like_torch
def test_default_dtype(t):
    t.set_default_tensor_type(t.DoubleTensor)
    try:
        made = t.tensor(1.0), t.Tensor([1]), t.tensor(1j), repr(t.ones(1, dtype=t.float32))
    finally:
        t.set_default_dtype(t.float32)
    return made, refusal(lambda: t.set_default_dtype(t.int32))


@like_torch
def test_the_version_compares_as_one(t):
    version = t.__version__
    return version > "2.8", version >= (2, 1), version < "10.0", version[:4], version != "1.0"


def test_an_absent_name_says_so():
    assert not hasattr(trivet, "LemonStorage")
    with pytest.raises(AttributeError, match="'lemon': Trivet lacks it"):
        _ = trivet.lemon


def test_importing_is_lazy():
    program = (
        "import sys, trivet; print(sorted({'numpy', 'trivet.nn', 'inspect'} & set(sys.modules)));"
        "trivet.nn.Linear, trivet.utils.data.Dataset, trivet.save, trivet.FloatStorage"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "[]\n"
