import itertools

from ..notation import N, bools, error, floats, ints, op

DTYPES = [
    "bool",
    "uint8",
    "uint16",
    "int8",
    "int32",
    "int64",
    "float16",
    "bfloat16",
    "float32",
    "float64",
    "complex64",
]


def conversion(source, target):
    values = floats(N, 5, low=0, high=100, grad=False)
    return op(lambda t, x: x.to(getattr(t, source)).to(getattr(t, target)), values)


def written_through_views(x, y):
    base = x * 1
    earlier = base[0]
    base[:, 1:3].mul_(y).t()[0].fill_(2)
    return base, earlier


CASES = [
    op(lambda t, x: x.clone(), floats(N, 4, 2)),
    op(lambda t, x: x.expand(2, -1, 3).clone(), floats(N, 1)),
    op(lambda t, x: x.permute(2, 0, 1).contiguous(), floats(N, 37, 45)),
    op(lambda t, x: x.contiguous(memory_format=t.channels_last), floats(N, 3, 4, 5)),
    op(lambda t, x: x.to(memory_format=t.channels_last_3d), floats(N, 3, 4, 5, 2)),
    op(lambda t, x: (x.to(x.dtype) is x, x.to(x.device) is x, x.to(x, copy=True) is x), floats(2)),
    op(lambda t, x: x.to("meta").shape, floats(N, 2)),
    op(lambda t, x: x.half().float(), floats(N, 2)),
    op(lambda t, x: x.long(), floats(N, 2, low=-99, high=99)),
    op(lambda t, x: (x + 2**60).to(t.uint64).long(), ints(N, 2)),
    op(lambda t: t.tensor([65519.0, 65520.0, 6e-8, 2.9e-8, -0.0, t.inf, t.nan] * 9).half()),
    op(lambda t, x, y: x.type_as(y), bools(N), floats(1)),
    op(lambda t, x, y: (x * 1).copy_(y), floats(N, 4), floats(4)),
    op(lambda t, x, y: x.copy_(y), floats(N, 4, grad=False), floats(N, 1)),
    op(lambda t, x, y: x.copy_(y), ints(N, 4), floats(N, 4, grad=False)),
    op(lambda t, x, y: (x * 1).fill_(y), floats(N, 4), floats()),
    op(lambda t, x: x.expand(3, 4).zero_(), floats(4, grad=False)),
    op(lambda t, x, y: written_through_views(x, y), floats(3, 4), floats(2)),
    op(lambda t, x: x.clone().resize_(2, 4)[0], floats(6, grad=False)),
    op(lambda t, x, y: t.add(x, x, out=y), floats(N, 2, grad=False), floats(N, 2, grad=False)),
    op(lambda t, x: t.add(x, x, out=t.empty(0, dtype=x.dtype)), floats(N, grad=False)),
    *(conversion(*pair) for pair in itertools.permutations(DTYPES, 2)),
    error(lambda t, x, y: x.copy_(y), ints(3), ints(2)),
    error(lambda t, x, y: x.expand(3).copy_(y), ints(1), ints(3)),
    error(lambda t, x: x.fill_(300), ints(3, dtype="int8")),
    error(lambda t, x: x.fill_(1), floats(3)),
    error(lambda t, x: x[0].fill_(1), floats(3)),
    error(lambda t, x: x.resize_(4), floats(3)),
    error(lambda t, x: x.to("meta").to("cpu"), floats(3)),
    error(lambda t, x: x.contiguous(memory_format=t.channels_last), floats(3)),
    error(lambda t, x, y: t.add(x, x, out=y), floats(3, grad=False), ints(3)),
]
