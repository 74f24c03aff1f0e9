"""Replays `op_db`, the samples with which PyTorch tests its own operators."""

import functools
import inspect
import itertools
import types
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
import torch
from oracle import flatten, to_numpy
from replay import (
    WIDER,
    Carrier,
    Gaps,
    assert_close,
    assert_refused_alike,
    description,
    importing_a_database,
    spread_subset,
    weights_like,
)

import trivet

with importing_a_database():
    from torch.testing._internal.common_methods_invocations import op_db

pytestmark = pytest.mark.filterwarnings("ignore")

SEED = 0
GAPS = Gaps(Path(__file__).with_name("op_db_gaps.txt"))
# How many samples of an entry each form takes, unless the run is a long one. The forms that are no
# dtype use the samples of one: `graph` and `variants` the first, and `second`, which compares
# second derivatives, float64.
SAMPLES = {"float32": 6, "graph": 2, "variants": 1, "float64": 2, "second": 1}
SAMPLES |= {"int64": 2, "bool": 2, "bfloat16": 2, "complex64": 2}
DTYPES = [form for form in SAMPLES if form not in ("graph", "variants", "second")]


def magnitudes(results):
    return [x.abs() for x in results]


def values_only(results):
    return results[0]


def in_order(values):
    keys = np.round(to_numpy(values), 3)
    order = np.lexsort((keys.imag, keys.real))
    return values.gather(-1, values.new_tensor(order).real.long())


def without_turns(logarithms):
    """A complex logarithm may differ by any multiple of 2 pi i."""
    if not logarithms.is_complex():
        return logarithms
    return logarithms.real, logarithms.imag.cos(), logarithms.imag.sin()


# What is compared of the results that have more than one right answer.
UNIQUE_PART = {
    "linalg.eig": lambda results: in_order(results[0]),
    "linalg.eigh": magnitudes,
    "linalg.eigvals": in_order,
    "linalg.svd": lambda results: magnitudes(
        [
            results[0][..., : results[1].shape[-1]],
            results[1],
            results[2][..., : results[1].shape[-1], :],
        ]
    ),
    "svd": lambda results: magnitudes([x[..., : results[1].shape[-1]] for x in results]),
    "logcumsumexp": without_turns,
    "kthvalue": values_only,
    "mode": values_only,
    "topk": values_only,
}


def is_public(op):
    """The others are kernels that only `torch.ops` reaches, and CUDA's."""
    is_private = op.name.startswith("_") and not op.name.startswith("__")
    head = op.name.split(".")[0]
    is_named = (
        hasattr(torch, head) or hasattr(torch.Tensor, head) or hasattr(torch.Tensor, f"{head}_")
    )
    return is_named and not is_private and head != "torch"


def forms_of(op):
    """Each form of the entry, with the dtype of its samples."""
    dtypes = {x: getattr(torch, x) for x in DTYPES if op.supports_dtype(getattr(torch, x), "cpu")}
    forms = dtypes | dict.fromkeys(
        ["graph", "variants"] * bool(dtypes), next(iter(dtypes.values()), None)
    )
    if op.supports_gradgrad and is_differentiable(op, torch.float64):
        forms["second"] = torch.float64
    return {form: forms[form] for form in SAMPLES if form in forms}


def is_differentiable(op, dtype):
    return op.supports_autograd and dtype in op.supported_backward_dtypes("cpu")


def named(module, name):
    """The function of that name, or else the method."""
    if "." not in name and not callable(getattr(torch, name, None)):
        return lambda x, *args, **kwargs: getattr(x, name)(*args, **kwargs)
    return functools.reduce(getattr, name.split("."), module)


def function_of(module, op):
    """An entry's own wrapper, if it has one, is made to call `module`, and to leave seeds alone."""
    wrapper = op.op
    if not (inspect.isfunction(wrapper) and wrapper.__module__.startswith("torch.testing")):
        return named(module, op.name)
    names = {"torch": module, "wrapper_set_seed": lambda f, *args, **kwargs: f(*args, **kwargs)}
    return types.FunctionType(
        wrapper.__code__,
        wrapper.__globals__ | names,
        None,
        wrapper.__defaults__,
        wrapper.__closure__,
    )


def gradients(module, results, leaves, create_graph):
    """Of a weighted sum of the results."""
    outputs = [x for x in results if getattr(x, "requires_grad", False)]
    found = [None] * len(leaves)
    if outputs:
        weights = [weights_like(module, x) for x in outputs]
        options = {"allow_unused": True, "create_graph": create_graph}
        found = module.autograd.grad(outputs, leaves, weights, **options)
    return [module.zeros_like(x) if g is None else g for x, g in zip(leaves, found, strict=True)]


def answers(module, op, sample, make_function, order, dtypes=None):
    """The results, and then their derivatives up to `order`."""
    carry = Carrier(module, dtypes)
    args, kwargs = carry(((sample.input, *sample.args), sample.kwargs))
    for leaf in carry.leaves:
        leaf.requires_grad_(order > 0)
    results = make_function(module)(*args, **kwargs)
    results = latest = flatten(UNIQUE_PART.get(op.name, lambda same: same)(results))
    for degree in range(1, order + 1 if carry.leaves else 0):
        latest = gradients(module, latest, carry.leaves, create_graph=degree < order)
        results = results + latest
    return results


def check_sample(op, form, sample, make_function):
    """`make_function` takes a framework. Tells whether PyTorch had an answer to compare with."""
    state = torch.get_rng_state()
    # PyTorch lacks some derivatives, and refuses an in-place form whose result does not fit.
    for order in range({"variants": 0, "second": 2}.get(form, 1), -1, -1):
        call = op, sample, make_function, order
        with suppress(Exception):
            want = answers(torch, *call)
            break
    else:
        return False
    has_values = torch.equal(state, torch.get_rng_state()) and "empty" not in op.name
    got = (trivet.compile(answers) if form == "graph" else answers)(trivet, *call)
    kinds = [list(map(description, side)) for side in (got, want)]
    assert kinds[0] == kinds[1], f"{kinds[0]}, expected {kinds[1]}"
    exact = functools.cache(lambda: answers(torch, *call, dtypes=WIDER))
    for i, (own, peer) in enumerate(zip(got, want, strict=True) if has_values else ()):
        try:
            assert_close(own, peer, lambda i=i: exact()[i])
        except AssertionError as error:
            raise AssertionError(f"answer {i}: {error}") from None
    return True


def variants_of(op):
    """The entry's other spellings: aliases, the method, the in-place form and `out=`."""

    def method(name):
        return lambda module: lambda x, *args, **kwargs: getattr(x, name)(*args, **kwargs)

    def with_out(module):
        def call(*args, **kwargs):
            result = function_of(module, op)(*args, **kwargs)
            is_one = isinstance(result, module.Tensor)
            out = result.new_empty(0) if is_one else tuple(x.new_empty(0) for x in result)
            function_of(module, op)(*args, **kwargs, out=out)
            return out

        return call

    names = [op.name, *(alias.name.removeprefix("torch.") for alias in op.aliases)]
    yield from (functools.partial(named, name=name) for name in names[1:])
    methods = [name + suffix for name in names for suffix in ("", "_")]
    yield from (method(name) for name in methods if hasattr(torch.Tensor, name))
    if op.supports_out:
        yield with_out


@functools.lru_cache(maxsize=1)
def samples_of(name, dtype):
    op = ENTRIES[name]
    torch.manual_seed(SEED)
    np.random.seed(SEED)
    return list(op.sample_inputs_func(op, "cpu", dtype, is_differentiable(op, dtype)))


def check_form(op, form):
    samples = samples_of(op.full_name, forms_of(op)[form])
    if (op.full_name, form) not in GAPS:
        samples = spread_subset(samples, SAMPLES[form])
    functions = variants_of(op) if form == "variants" else [lambda module: function_of(module, op)]
    compared = 0
    for make_function, sample in itertools.product(functions, samples):
        try:
            compared += check_sample(op, form, sample, make_function)
        except Exception as error:
            raise AssertionError(f"{error!r} for {sample.summary()}") from error
    assert compared or form == "variants", "PyTorch refused every sample"


def call_with(op, sample, module):
    args, kwargs = Carrier(module)(((sample.input, *sample.args), sample.kwargs))
    function_of(module, op)(*args, **kwargs)


def errors_of(op):
    """Each is a case of its own in the list of gaps. PyTorch itself accepts a few."""
    torch.manual_seed(SEED)
    refused = {}
    for i, error in enumerate(op.error_inputs_func(op, "cpu")):
        try:
            call_with(op, error.sample_input, torch)
        except Exception:
            refused[f"error{i}"] = error.sample_input
    return refused


ENTRIES = {op.full_name: op for op in op_db if is_public(op)}
CASES = [(name, form) for name, op in ENTRIES.items() for form in forms_of(op)]
# An operator refuses by returning NotImplemented, which a call by name does not turn into an error.
WITH_ERRORS = [name for name, op in ENTRIES.items() if op.error_inputs_func and name[0] != "_"]


@pytest.mark.parametrize(("name", "form"), CASES)
def test_entry(name, form):
    with GAPS.expecting(name, form):
        check_form(ENTRIES[name], form)


@pytest.mark.parametrize("name", WITH_ERRORS)
def test_errors(name):
    op, failures = ENTRIES[name], []
    for form, sample in errors_of(op).items():
        try:
            with suppress(pytest.xfail.Exception), GAPS.expecting(name, form):
                assert_refused_alike(functools.partial(call_with, op, sample))
        except AssertionError as error:
            failures.append(f"{form}: {error}")
    assert not failures, "\n".join(failures)


def test_every_gap_is_a_case():
    errors = [(name, form) for name in WITH_ERRORS for form in errors_of(ENTRIES[name])]
    GAPS.assert_all_among(CASES + errors)
