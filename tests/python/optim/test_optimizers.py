import copy
import inspect
import io
import pickle

import numpy as np
import pytest
import torch
from oracle import assert_same, assert_same_error, floats, make_tensor

import trivet

DECAY = {"weight_decay": 0.1}
DECOUPLED = {"weight_decay": 0.1, "decoupled_weight_decay": True}
MAXIMIZE = {"weight_decay": 0.1, "maximize": True}
BETAS = {"betas": (0.5, 0.8), "eps": 1e-2, "lr": 0.05}
OPTIONS = {
    "SGD": [
        {},
        MAXIMIZE,
        {"momentum": 0.9, **DECAY},
        {"momentum": 0.8, "dampening": 0.3},
        {"momentum": 0.8, "nesterov": True, **MAXIMIZE},
    ],
    "Adam": [
        {},
        {"fused": True},
        DECAY,
        DECOUPLED,
        MAXIMIZE,
        {**BETAS, "amsgrad": True},
        {"betas": (0.0, 0.9)},
    ],
    "AdamW": [{}, {"foreach": True}, {**BETAS, "amsgrad": True, **MAXIMIZE}],
    "NAdam": [{}, DECOUPLED, MAXIMIZE, {**BETAS, "momentum_decay": 0.1}],
    "RAdam": [{}, DECOUPLED, MAXIMIZE, BETAS],
    "Adamax": [{}, MAXIMIZE, BETAS],
    "Adagrad": [{}, MAXIMIZE, {"lr_decay": 0.1, "initial_accumulator_value": 0.5, "eps": 0.1}],
    "Adadelta": [{}, MAXIMIZE, {"rho": 0.5, "eps": 1e-2, "lr": 0.5}],
    "RMSprop": [
        {},
        MAXIMIZE,
        {"centered": True},
        {"momentum": 0.5},
        {"centered": True, "momentum": 0.5, "alpha": 0.8, "eps": 0.1},
    ],
    "ASGD": [{}, MAXIMIZE, {"t0": 2, "lambd": 0.1, "alpha": 0.5}],
    "Rprop": [{}, {"maximize": True, "etas": (0.3, 1.5), "step_sizes": (5e-3, 2e-2)}],
}
EVERY_OPTION = [
    pytest.param(name, options, id=f"{name} {options}")
    for name, variants in OPTIONS.items()
    for options in variants
]
MOST_OPTIONS = [pytest.param(name, variants[-1], id=name) for name, variants in OPTIONS.items()]
SHAPES = [(3, 5), (7,), (), (2, 0)]


def parameters(t, dtype="float32", layout="contiguous", shapes=SHAPES):
    rng = np.random.default_rng(0)
    values = [floats(*shape, dtype=dtype).draw(rng, 0) for shape in shapes]
    return [t.nn.Parameter(make_tensor(t, value, dtype, layout)) for value in values]


def parameters_of(optimizer):
    return [param for group in optimizer.param_groups for param in group["params"]]


def train(t, optimizer, steps, dtype="float32"):
    """The second parameter has a gradient only in odd steps, so that its count falls behind."""
    for step in steps:
        rng = np.random.default_rng(step)
        optimizer.zero_grad()
        for index, param in enumerate(parameters_of(optimizer)):
            if index != 1 or step % 2:
                param.grad = make_tensor(t, floats(*param.shape, dtype=dtype).draw(rng, 0), dtype)
        optimizer.step()
    return optimizer


def trained(t, name, options, steps=9, dtype="float32", **layout):
    optimizer = getattr(t.optim, name)(parameters(t, dtype, **layout), **options)
    return train(t, optimizer, range(steps), dtype)


def assert_same_optimizer(got, want):
    for own, peer in zip(parameters_of(got), parameters_of(want), strict=True):
        assert_same(own, peer, "parameter", strides=True)
    got, want = got.state_dict(), want.state_dict()
    assert got["param_groups"] == want["param_groups"]
    assert {i: list(s) for i, s in got["state"].items()} == {
        i: list(s) for i, s in want["state"].items()
    }
    for index, state in want["state"].items():
        for key, value in state.items():
            assert_same(got["state"][index][key], value, key)


@pytest.fixture
def default_float64():
    """Otherwise PyTorch computes with a `mu_product` that is rounded to float32."""
    for t in (torch, trivet):
        t.set_default_dtype(t.float64)
    yield
    for t in (torch, trivet):
        t.set_default_dtype(t.float32)


@pytest.mark.parametrize(("name", "options"), EVERY_OPTION)
def test_trajectory(name, options):
    assert_same_optimizer(*(trained(t, name, options) for t in (trivet, torch)))


@pytest.mark.parametrize(("name", "options"), EVERY_OPTION)
def test_trajectory_in_float64(name, options, default_float64):
    assert_same_optimizer(*(trained(t, name, options, dtype="float64") for t in (trivet, torch)))


@pytest.mark.parametrize(("name", "options"), MOST_OPTIONS)
@pytest.mark.parametrize(
    "form",
    [
        {"layout": "transposed"},
        {"layout": "gaps"},
        {"dtype": "complex64"},
        {"dtype": "bfloat16", "steps": 2},
        {"shapes": [(300, 500)], "steps": 2},
    ],
    ids=str,
)
def test_parameter_forms(name, options, form):
    assert_same_optimizer(*(trained(t, name, options, **form) for t in (trivet, torch)))


def test_sparse_adam_moves_only_the_rows_that_were_used():
    def run(t):
        t.manual_seed(0)
        table = t.nn.Embedding(5, 3, sparse=True)
        optimizer = t.optim.SparseAdam(table.parameters(), lr=0.1)
        for rows in ([0, 1, 1], [1, 3], [0]):
            optimizer.zero_grad()
            table(t.tensor(rows)).sin().sum().backward()
            optimizer.step()
        return table.weight

    assert_same(run(trivet), run(torch))


def test_float16_step_does_not_lose_eps():
    param = trivet.nn.Parameter(trivet.ones(2, dtype=trivet.float16))
    param.grad = trivet.tensor([0.0, 4.0], dtype=trivet.float16)
    trivet.optim.Adam([param], lr=0.5).step()
    assert param.tolist() == [1.0, 0.5]


@pytest.mark.parametrize(("name", "options"), [*MOST_OPTIONS, ("Adafactor", MAXIMIZE)])
@pytest.mark.parametrize(("saver", "loader"), [(torch, trivet), (trivet, torch)])
def test_checkpoint_crosses_frameworks(name, options, saver, loader):
    shapes = SHAPES[:-1] if name == "Adafactor" else SHAPES  # PyTorch's fails on an empty one
    first, file = trained(saver, name, options, steps=3, shapes=shapes), io.BytesIO()
    saver.save((parameters_of(first), first.state_dict()), file)
    params, state = loader.load(io.BytesIO(file.getvalue()))
    second = getattr(loader.optim, name)(params)
    second.load_state_dict(state)
    finished = {t: train(t, o, range(3, 7)) for t, o in ((saver, first), (loader, second))}
    assert_same_optimizer(finished[trivet], finished[torch])


def test_old_checkpoint_with_integer_steps_and_fewer_options():
    old = trained(trivet, "Adam", {}, steps=3)
    state = old.state_dict()
    for entry in state["state"].values():
        entry["step"] = int(entry["step"])
    del state["param_groups"][0]["maximize"], state["param_groups"][0]["decoupled_weight_decay"]
    new = trivet.optim.Adam(parameters_of(old))
    new.load_state_dict(state)
    assert_same_optimizer(train(trivet, new, range(3, 9)), trained(torch, "Adam", {}))


def test_loaded_state_takes_the_parameters_precision():
    def run(t):
        wide = t.optim.Adam(parameters(t, "bfloat16"))
        wide.load_state_dict(trained(t, "Adam", {}).state_dict())
        return wide

    assert_same_optimizer(run(trivet), run(torch))


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_a_copy_carries_on(clone):
    copied = clone(trained(trivet, "AdamW", {}, steps=4))
    assert_same_optimizer(train(trivet, copied, range(4, 9)), trained(torch, "AdamW", {}))


def test_named_groups_tensor_rates_and_repr():
    def run(t):
        a, b, c, _ = parameters(t)
        groups = [{"params": [("a", a), ("b", b)], "momentum": 0.5}]
        optimizer = train(t, t.optim.SGD(groups, lr=t.tensor(0.25)), range(2))
        optimizer.add_param_group({"params": [("c", c)], "lr": np.float32(0.5), "tag": "late"})
        return train(t, optimizer, range(2, 4))

    got, want = run(trivet), run(torch)
    assert repr(got) == repr(want)
    for own, peer in zip(parameters_of(got), parameters_of(want), strict=True):
        assert_same(own, peer)


@pytest.mark.parametrize("name", [*OPTIONS, "LBFGS", "Adafactor", "Muon", "SparseAdam"])
def test_signature_and_module(name):
    def describe(t):
        cls = getattr(t.optim, name)
        listed = inspect.signature(cls).parameters.values()
        return cls.__module__.split(".")[1:], [(p.name, p.kind, p.default) for p in listed]

    assert describe(trivet) == describe(torch)


def test_hooks_run_in_order():
    def run(t):
        log, optimizer = [], t.optim.SGD(parameters(t))
        handle = optimizer.register_step_pre_hook(
            lambda o, args, kw: (args, {"closure": lambda: 7})
        )
        optimizer.register_step_post_hook(lambda o, args, kw: log.append((len(args), list(kw))))
        optimizer.register_state_dict_pre_hook(lambda o: log.append("second"))
        optimizer.register_state_dict_pre_hook(lambda o: log.append("first"), prepend=True)
        optimizer.register_state_dict_post_hook(lambda o, state: {**state, "extra": 1})
        optimizer.register_load_state_dict_pre_hook(lambda o, state: log.append(state["extra"]))
        optimizer.register_load_state_dict_post_hook(lambda o: log.append("loaded"))
        log.append(optimizer.step())
        handle.remove()
        log.append(optimizer.step())
        optimizer.load_state_dict(optimizer.state_dict())
        return log

    assert run(trivet) == run(torch)


def test_a_users_optimizer():
    def run(t):
        class Lion(t.optim.Optimizer):
            def __init__(self, params):
                super().__init__(params, {"lr": 0.1})

            @t.no_grad()
            def step(self, closure=None):
                for param in parameters_of(self):
                    if param.grad is not None:
                        mean = self.state[param].setdefault("mean", t.zeros_like(param))
                        param.add_(mean.lerp_(param.grad, 0.3).sign(), alpha=-self.defaults["lr"])

        return train(t, Lion(parameters(t)), range(4))

    assert_same_optimizer(run(trivet), run(torch))


def test_zero_grad_can_keep_the_tensors():
    param = trivet.nn.Parameter(trivet.ones(2))
    (param.grad,) = trivet.autograd.grad((param**3).sum(), param, create_graph=True)
    grad = param.grad
    trivet.optim.SGD([param]).zero_grad(set_to_none=False)
    assert param.grad is grad
    assert (grad.tolist(), grad.requires_grad) == ([0, 0], False)


def test_a_step_invalidates_saved_parameters():
    param = trivet.nn.Parameter(trivet.ones(2))
    loss = (param * param).sum()
    loss.backward(retain_graph=True)
    trivet.optim.Adam([param]).step()
    with pytest.raises(RuntimeError, match=r"in-?place|in place"):
        loss.backward()


def test_a_gradient_that_overlaps_its_parameter_is_read_first():
    param = trivet.nn.Parameter(trivet.arange(40000.0).reshape(200, 200))
    param.grad = param.detach().t()
    expected = param.detach() - param.grad
    trivet.optim.SGD([param], lr=1).step()
    assert trivet.equal(param, expected)


@pytest.mark.parametrize(
    "damage",
    [lambda x: x[:1], lambda x: x.long(), lambda x: x[:1].expand(7), lambda x: x.to("meta")],
)
def test_a_refused_step_changes_nothing(damage):
    optimizer = trained(trivet, "Adam", {}, steps=2)
    first, second = parameters_of(optimizer)[:2]
    before = first.tolist()
    optimizer.state[second]["exp_avg"] = damage(optimizer.state[second]["exp_avg"])
    with pytest.raises(RuntimeError):
        optimizer.step()
    assert (first.tolist(), optimizer.state[first]["step"]) == (before, 2)


MISUSES = [
    lambda t, p: t.optim.SGD(p[0]),
    lambda t, p: t.optim.SGD([]),
    lambda t, p: t.optim.SGD([1.0]),
    lambda t, p: t.optim.SGD([p[0] * 2]),
    lambda t, p: t.optim.SGD([{"params": set(p)}]),
    lambda t, p: t.optim.SGD([{"params": p}, {"params": p[0]}]),
    lambda t, p: t.optim.SGD([("a", p[0]), p[1]]),
    lambda t, p: t.optim.SGD([{"params": [("a", p[0])]}, {"params": p[1]}]),
    lambda t, p: t.optim.SGD(p).add_param_group([]),
    lambda t, p: t.optim.SGD(p).load_state_dict(t.optim.SGD(p[:1]).state_dict()),
    lambda t, p: t.optim.SGD(p, lr=-1),
    lambda t, p: t.optim.SGD(p, lr=t.ones(2)),
    lambda t, p: t.optim.SGD(p, nesterov=True),
    lambda t, p: t.optim.Adam(p, lr=float("nan")),
    lambda t, p: t.optim.Adam(p, betas=(0.9, 1.0)),
    lambda t, p: t.optim.Adam(p, fused=True, foreach=True),
    lambda t, p: t.optim.AdamW(p, weight_decay=-1),
    lambda t, p: t.optim.Adadelta(p, rho=2),
    lambda t, p: t.optim.RMSprop(p, alpha=-1),
    lambda t, p: t.optim.Rprop(p, etas=(1.5, 1.2)),
    lambda t, p: t.optim.LBFGS([{"params": p[0]}, {"params": p[1]}]),
    lambda t, p: t.optim.LBFGS(p, line_search_fn="other").step(lambda: p[0].sum().backward() or 1),
    lambda t, p: t.optim.Optimizer(p, {}).step(),
]


@pytest.mark.parametrize("misuse", MISUSES)
def test_misuse(misuse):
    assert_same_error(lambda t: misuse(t, parameters(t)))
