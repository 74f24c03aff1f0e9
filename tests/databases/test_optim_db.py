"""Replays `optim_db`, the options and schedules with which PyTorch tests its own optimizers."""

import functools
import types
import warnings
from contextlib import suppress
from pathlib import Path

import pytest
import torch
from replay import (
    WIDER,
    Carrier,
    Gaps,
    assert_close,
    assert_refused_alike,
    description,
    importing_a_database,
)

import trivet

with importing_a_database():
    from torch.testing._internal.common_optimizers import OptimizerErrorEnum, optim_db

pytestmark = pytest.mark.filterwarnings("ignore")

GAPS = Gaps(Path(__file__).with_name("optim_db_gaps.txt"))
ENTRIES = {entry.name: entry for entry in optim_db}
DTYPES = ["float32", "float64", "bfloat16", "complex64"]
# The schedules of the database change after 4 steps or after 10.
STEPS, SCHEDULED_STEPS = 4, 12


def forms_of(entry):
    dtypes = [name for name in DTYPES if name != "complex64" or entry.supports_complex]
    return [*dtypes, *entry.supported_impls, "graph", "scheduled"]


def problem_for(name, dtype):
    """Where each parameter starts, and where it should end. Muon takes only matrices."""
    torch.manual_seed(0)
    sizes = [(3, 4), (5, 2)] if name == "Muon" else [(3, 4), (5,), (2, 3, 2)]
    return [[torch.randn(size, dtype=dtype) for size in sizes] for _ in range(2)]


def with_schedulers_of(module, make_scheduler):
    own = module.optim.lr_scheduler
    names = {name: getattr(own, name) for name in torch.optim.lr_scheduler.__all__}
    return types.FunctionType(make_scheduler.__code__, make_scheduler.__globals__ | names)


def leaves_of(tree):
    if isinstance(tree, dict):
        return [leaf for key in sorted(tree) for leaf in (key, *leaves_of(tree[key]))]
    if isinstance(tree, (list, tuple)):
        return [leaf for item in tree for leaf in leaves_of(item)]
    return [tree]


def trained(module, name, problem, options, schedule=(), is_compiled=False, dtypes=None):
    """The parameters, the options and the state after a few steps."""
    starts, goals, options = Carrier(module, dtypes)((*problem, options))
    params = [start.requires_grad_() for start in starts]
    optimizer = getattr(module.optim, name)(params, **options)
    schedulers = [with_schedulers_of(module, make)(optimizer) for make in schedule]

    def closure():
        optimizer.zero_grad()
        loss = sum((x - goal).abs().pow(3).sum() for x, goal in zip(params, goals, strict=True))
        loss.backward()
        if module is torch and ENTRIES[name].only_supports_sparse_grads:
            for param in params:
                param.grad = param.grad.to_sparse()
        return loss.detach()

    def step():
        if not options.get("differentiable"):
            return optimizer.step(closure)
        # A differentiable step writes to its parameters on the tape, so they cannot be leaves.
        params[:] = optimizer.param_groups[0]["params"] = [x.clone() for x in params]
        for param, goal in zip(params, goals, strict=True):
            param.grad = goal
        return optimizer.step()

    step = module.compile(step) if is_compiled else step
    for _ in range(SCHEDULED_STEPS if schedule else STEPS):
        loss = step()
        for scheduler in schedulers:
            scheduler.step(*[loss] * ("Plateau" in type(scheduler).__name__))
    groups = [group | {"params": None} for group in optimizer.param_groups]
    state = [optimizer.state[param] for param in params]
    if name == "SparseAdam":  # PyTorch's counts in a plain number
        state = [own | {"step": int(own["step"])} for own in state]
    return leaves_of([params, groups, state if name != "LBFGS" else state[0]["n_iter"]])


def check_run(name, problem, options, schedule=(), is_compiled=False):
    want = trained(torch, name, problem, options, schedule)
    got = trained(trivet, name, problem, options, schedule, is_compiled)
    assert list(map(description, got)) == list(map(description, want))
    exact = functools.cache(lambda: trained(torch, name, problem, options, schedule, dtypes=WIDER))
    for i, (own, peer) in enumerate(zip(got, want, strict=True)):
        assert_close(own, peer, lambda i=i: exact()[i])


def check_form(name, form):
    entry = ENTRIES[name]
    dtype = getattr(torch, form if form in DTYPES else "float32")
    if form == "scheduled":
        runs = [({}, schedule) for schedule in entry.scheduler_inputs]
    else:
        switch = {form: True} if form in entry.supported_impls else {}
        runs = [(x.kwargs | switch, ()) for x in entry.optim_inputs_func("cpu", dtype)]
    for options, schedule in runs:
        try:
            check_run(name, problem_for(name, dtype), options, schedule, form == "graph")
        except Exception as error:
            raise AssertionError(f"{error!r} for {options}") from error


def errors_of(entry):
    """Each is a case of its own in the list of gaps."""
    errors = entry.optim_error_inputs_func("cpu", torch.float32)
    return {f"error{i}": error for i, error in enumerate(errors)}


class GradientCarrier(Carrier):
    def _tensor(self, value):
        if value.is_sparse:
            return self(value.to_dense()).to_sparse()
        tensor = super()._tensor(value)
        tensor.grad = self(value.grad)
        return tensor


def provoke(name, error, module):
    given = error.optimizer_error_input
    params = [torch.ones(1, 1, requires_grad=True)] if given.params is None else given.params
    params, options = GradientCarrier(module)((params, given.kwargs))
    with warnings.catch_warnings():
        warnings.simplefilter("error" if issubclass(error.error_type, Warning) else "ignore")
        optimizer = getattr(module.optim, name)(params, **options)
        if error.error_on is OptimizerErrorEnum.STEP_ERROR:
            optimizer.step()


CASES = [(name, form) for name, entry in ENTRIES.items() for form in forms_of(entry)]


@pytest.mark.parametrize(("name", "form"), CASES)
def test_entry(name, form):
    with GAPS.expecting(name, form):
        check_form(name, form)


@pytest.mark.parametrize("name", ENTRIES)
def test_errors(name):
    failures = []
    for form, error in errors_of(ENTRIES[name]).items():
        try:
            with suppress(pytest.xfail.Exception), GAPS.expecting(name, form):
                assert_refused_alike(functools.partial(provoke, name, error))
        except AssertionError as failure:
            failures.append(f"{form} ({error.optimizer_error_input.desc}): {failure}")
    assert not failures, "\n".join(failures)


def test_every_gap_is_a_case():
    errors = [(name, form) for name, entry in ENTRIES.items() for form in errors_of(entry)]
    GAPS.assert_all_among(CASES + errors)
