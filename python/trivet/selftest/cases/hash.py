from ..notation import error, floats, ints, op

CASES = [
    op(lambda t, x: (x.hash_tensor(), t.hash_tensor(x, 1, keepdim=True)), ints(3, 5, low=0)),
    error(lambda t, x: x.hash_tensor(mode=1), floats(3)),
]
