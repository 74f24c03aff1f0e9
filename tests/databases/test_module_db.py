"""Replays `module_db`, the samples with which PyTorch tests its own layers."""

import functools
import io
from contextlib import suppress
from pathlib import Path

import pytest
import torch
from oracle import flatten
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
    from torch.testing._internal.common_modules import ModuleErrorEnum, module_db

pytestmark = pytest.mark.filterwarnings("ignore")

GAPS = Gaps(Path(__file__).with_name("module_db_gaps.txt"))
ENTRIES = {entry.module_cls.__name__: entry for entry in module_db}
# How many samples of each entry a form takes in each mode, unless the run is a long one.
SAMPLES = {"float32": 12, "float64": 3, "bfloat16": 3, "complex64": 3, "graph": 2}


class LayerCarrier(Carrier):
    """Also takes packed sequences, and through a pickle layers, functions and options."""

    def __call__(self, value):
        if isinstance(value, torch.nn.utils.rnn.PackedSequence):
            return self.module.nn.utils.rnn.PackedSequence(*map(self, value))
        if callable(value) or isinstance(value, torch.nn.LinearCrossEntropyOptions):
            file = io.BytesIO()
            torch.save(value, file)
            return self.module.load(io.BytesIO(file.getvalue()), weights_only=False)
        return super().__call__(value)


def built(carry, name, sample, dtype=None):
    args, kwargs = carry((sample.constructor_input.args, sample.constructor_input.kwargs))
    layer = getattr(carry.module.nn, name)(*args, **kwargs)
    return layer if dtype is None else layer.to(carry(dtype))


def called(carry, layer, sample):
    args, kwargs = carry((sample.forward_input.args, sample.forward_input.kwargs))
    return layer(*args, **kwargs)


def state_for(name, sample, dtype):
    """PyTorch's initial state, stirred so that no weight of one or bias of zero hides a fault."""
    carry = LayerCarrier(torch)
    layer = built(carry, name, sample, dtype)
    if ENTRIES[name].is_lazy:
        called(carry, layer, sample)
    for parameter in layer.parameters():
        parameter.detach().add_(torch.randn_like(parameter), alpha=0.1)
    return dict(layer.state_dict())


def answers(module, name, sample, dtype, training, state, dtypes=None):
    """The results, the gradients of a weighted sum of them, and the buffers afterwards."""
    carry = LayerCarrier(module, dtypes)
    layer = built(carry, name, sample, dtype).train(training)
    layer.load_state_dict(carry(state))
    results = flatten(called(carry, layer, sample))
    outputs = [x for x in results if getattr(x, "requires_grad", False)]
    leaves = [*carry.leaves, *(x for x in layer.parameters() if x.requires_grad)]
    gradients = []
    if outputs:
        weights = [weights_like(module, x) for x in outputs]
        gradients = module.autograd.grad(outputs, leaves, weights, materialize_grads=True)
    return [*results, *gradients, *layer.buffers()]


def drops_out(sample, name, dtype, training):
    """Trivet's masks are not PyTorch's, so then only the dtypes and the sizes can agree."""
    layers = built(LayerCarrier(torch), name, sample, dtype).modules() if training else ()
    chances = [getattr(x, "p" if type(x) is torch.nn.Dropout else "dropout", 0) for x in layers]
    return any(isinstance(chance, float) and chance > 0 for chance in chances)


def check_sample(name, sample, dtype, training, run):
    try:
        arguments = name, sample, dtype, training, state_for(name, sample, dtype)
        want = answers(torch, *arguments)
    except RuntimeError as error:
        if "not implemented for" in str(error):  # PyTorch's kernel lacks this dtype
            return False
        raise
    got = run(trivet, *arguments)
    assert list(map(description, got)) == list(map(description, want))
    if not drops_out(sample, name, dtype, training):
        exact = functools.cache(lambda: answers(torch, *arguments, WIDER))
        for i, (own, peer) in enumerate(zip(got, want, strict=True)):
            assert_close(own, peer, lambda i=i: exact()[i])
    return True


def check_form(name, form):
    entry, compared = ENTRIES[name], 0
    dtype = torch.float32 if form == "graph" else getattr(torch, form)
    run = trivet.compile(answers) if form == "graph" else answers
    for training in (True, False) if entry.train_and_eval_differ else (True,):
        torch.manual_seed(0)
        samples = entry.module_inputs_func(entry, "cpu", dtype, True, training)
        samples = [x for x in enumerate(samples) if x[1].forward_input is not None]
        for i, sample in samples if (name, form) in GAPS else spread_subset(samples, SAMPLES[form]):
            try:
                compared += check_sample(name, sample, dtype, training, run)
            except Exception as error:
                where = f"sample {i} ({sample.desc}) with training={training}"
                raise AssertionError(f"{error!r} for {where}") from error
    if not compared:
        pytest.skip(f"PyTorch has no {form} kernel to compare with")


def errors_of(entry):
    """Each is a case of its own in the list of gaps."""
    torch.manual_seed(0)
    errors = entry.module_error_inputs_func(entry, "cpu", torch.float32, False, True)
    return {f"error{i}": error for i, error in enumerate(errors)}


def provoke(name, error, module):
    carry, sample = LayerCarrier(module), error.module_error_input
    layer = built(carry, name, sample)
    if error.error_on is ModuleErrorEnum.FORWARD_ERROR:
        called(carry, layer, sample)


CASES = [
    (name, form)
    for name, entry in ENTRIES.items()
    for form in SAMPLES
    if form != "complex64" or torch.complex64 in entry.dtypes
]
WITH_ERRORS = [name for name, entry in ENTRIES.items() if entry.module_error_inputs_func]


@pytest.mark.parametrize(("name", "form"), CASES)
def test_entry(name, form):
    with GAPS.expecting(name, form):
        check_form(name, form)


@pytest.mark.parametrize("name", WITH_ERRORS)
def test_errors(name):
    failures = []
    for form, error in errors_of(ENTRIES[name]).items():
        try:
            with suppress(pytest.xfail.Exception), GAPS.expecting(name, form):
                assert_refused_alike(functools.partial(provoke, name, error))
        except AssertionError as failure:
            failures.append(f"{form}: {failure}")
    assert not failures, "\n".join(failures)


def test_every_gap_is_a_case():
    errors = [(name, form) for name in WITH_ERRORS for form in errors_of(ENTRIES[name])]
    GAPS.assert_all_among(CASES + errors)
