"""Turns what a script computes into JSON, under Trivet and under real MindSpore alike."""

import json
import zlib

import mindspore as ms
import numpy as np

# A longer tensor is summarized, which keeps the recorded files small.
LISTED_ELEMENTS = 8
_draws = np.random.RandomState(0)


def floats(*shape, low=-2.0, high=2.0, dtype=np.float32):
    """Random, and the same whenever the same case runs."""
    return ms.Tensor(np.asarray(_draws.uniform(low, high, shape), dtype))


def ints(*shape, low=0, high=5, dtype=np.int32):
    return ms.Tensor(_draws.randint(low, high, shape).astype(dtype))


def positive(*shape):
    return floats(*shape, low=0.1, high=0.9)


def kind(x):
    return str(x.dtype), x.shape


def after(function, *args):
    """A parameter, once `function` has changed it."""
    variable = ms.Parameter(floats(3, 2))
    function(variable, *args)
    return variable


def raised(function, *args, **kwargs):
    """The name of the exception that a call must raise."""
    try:
        function(*args, **kwargs)
    except Exception as error:
        return type(error).__name__
    raise AssertionError("nothing was raised")


def with_grad(function, *args, **kwargs):
    """A call's result, and the gradients of its float arguments for a random one of the result."""
    positions = [i for i, x in enumerate(args) if getattr(x, "dtype", None) == ms.float32]

    def first_result(*inputs):
        result = function(*inputs, **kwargs)
        return result[0] if isinstance(result, (tuple, list)) else result

    weights = floats(*first_result(*args).shape)
    gradients = ms.grad(lambda *inputs: first_result(*inputs) * weights, tuple(positions))
    return function(*args, **kwargs), gradients(*args)


def _summary(values):
    """The mean magnitude, and three weighted means that every element and its place affect."""
    weights = np.random.RandomState(1).uniform(-1, 1, (3, values.size))
    return [np.abs(values).mean(), *(weights @ values / np.sqrt(values.size))]


def _rounded(number):
    return float(f"{number:.6g}") if isinstance(number, float) else number


def describe(value):
    if isinstance(value, ms.Tensor):
        is_native = value.dtype != ms.bfloat16
        values = (value if is_native else value.astype(ms.float32)).asnumpy()
        return [f"{value.dtype}{list(value.shape)}", *describe(values)[1:]]
    if isinstance(value, np.ndarray):
        values = value.ravel()
        if np.iscomplexobj(values):
            values = np.stack([values.real, values.imag], 1).ravel()
        is_listed = values.size <= LISTED_ELEMENTS or not np.isfinite(values).all()
        numbers = values.tolist() if is_listed else _summary(values.astype(np.float64))
        return [f"{value.dtype}{list(value.shape)}", *map(_rounded, numbers)]
    if isinstance(value, np.generic):
        return _rounded(value.item())
    if isinstance(value, dict):
        return {str(key): describe(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [describe(item) for item in value]
    return _rounded(value) if isinstance(value, (int, float, str, type(None))) else repr(value)


def report(cases, names):
    """Prints the answers to `cases`, which are functions or expressions over `names`.

    One text with an expression on each line serves too.
    """
    if isinstance(cases, str):
        cases = [line for line in cases.splitlines() if line and not line.startswith("#")]
    answers = {}
    for case in cases:
        name = getattr(case, "__name__", case)
        _draws.seed(zlib.crc32(name.encode()))
        try:
            answers[name] = describe(case() if callable(case) else eval(case, names))
        except Exception as error:
            answers[name] = {"failed": f"{type(error).__name__}: {error}"[:400]}
    print("\nanswers:", json.dumps(answers))
