import copy
import inspect
import pickle
import warnings

import pytest
import torch
from oracle import assert_same_error

import trivet

pytestmark = pytest.mark.filterwarnings("ignore:The epoch parameter", "ignore:Detected call")


class Warmup:
    def __init__(self, steps):
        self.steps = steps

    def __call__(self, epoch):
        return min(1, (epoch + 1) / self.steps)


# Each takes the lr_scheduler module, an optimizer, and `last_epoch` if it resumes.
SIMPLE = [
    lambda s, o, **k: s.LambdaLR(o, lambda epoch: 1 / (1 + epoch), **k),
    lambda s, o, **k: s.LambdaLR(o, [Warmup(4), lambda epoch: 0.9**epoch], **k),
    lambda s, o, **k: s.MultiplicativeLR(o, lambda epoch: 0.9, **k),
    lambda s, o, **k: s.StepLR(o, 3, 0.5, **k),
    lambda s, o, **k: s.MultiStepLR(o, [0, 2, 6, 6, 9], 0.5, **k),
    lambda s, o, **k: s.ConstantLR(o, 0.25, 6, **k),
    lambda s, o, **k: s.LinearLR(o, 0.1, 0.8, 9, **k),
    lambda s, o, **k: s.LinearLR(o, 1.0, 0.0, 8, **k),
    lambda s, o, **k: s.ExponentialLR(o, 0.9, **k),
    lambda s, o, **k: s.PolynomialLR(o, 9, 2.0, **k),
    lambda s, o, **k: s.CosineAnnealingLR(o, 5, 0.01, **k),
    lambda s, o, **k: s.CosineAnnealingWarmRestarts(o, 4, **k),
    lambda s, o, **k: s.CosineAnnealingWarmRestarts(o, 2, 2, 0.01, **k),
    lambda s, o, **k: s.CyclicLR(o, 0.01, [0.1, 0.2], 3, **k),
    lambda s, o, **k: s.CyclicLR(o, 0.01, 0.1, 2, 5, "triangular2", base_momentum=[0.5, 0.6], **k),
    lambda s, o, **k: s.CyclicLR(
        o, 0.01, 0.1, 2, mode="exp_range", gamma=0.9, cycle_momentum=False, **k
    ),
    lambda s, o, **k: s.CyclicLR(o, 0.01, 0.1, 2, scale_fn=Warmup(9), scale_mode="iterations", **k),
    lambda s, o, **k: s.OneCycleLR(o, [0.1, 0.5], 20, **k),
    lambda s, o, **k: s.OneCycleLR(o, 0.1, epochs=4, steps_per_epoch=5, three_phase=True, **k),
    lambda s, o, **k: s.OneCycleLR(o, 0.1, 20, anneal_strategy="linear", cycle_momentum=False, **k),
]
COMPOUND = [
    lambda s, o: s.SequentialLR(
        o, [s.LinearLR(o, 0.1, total_iters=4), s.CosineAnnealingLR(o, 9)], [4]
    ),
    lambda s, o: s.SequentialLR(
        o, [s.ConstantLR(o), s.ExponentialLR(o, 0.9), s.StepLR(o, 2)], [3, 8]
    ),
    lambda s, o: s.SequentialLR(
        o, [s.LambdaLR(o, Warmup(3)), s.CosineAnnealingWarmRestarts(o, 4)], [3]
    ),
    lambda s, o: s.SequentialLR(o, [s.LinearLR(o), s.MultiStepLR(o, [2, 5])], [0]),
    lambda s, o: s.SequentialLR(o, [s.LinearLR(o), s.ExponentialLR(o, 0.9)], [2], last_epoch=3),
    lambda s, o: s.ChainedScheduler(
        [s.LinearLR(o), s.ExponentialLR(o, 0.9), s.CosineAnnealingLR(o, 7)]
    ),
    lambda s, o: s.ChainedScheduler(
        [s.SequentialLR(o, [s.ConstantLR(o), s.StepLR(o, 2)], [3]), s.StepLR(o, 5)]
    ),
]
METRICS = [5, 4, 4, 4.1, 3.99, 4.5, 4.5, float("nan"), 3, 3, 3, 3, 6, 6, 6, 6, 6, 6, 6]


def make_optimizer(t, name="SGD", lr=0.1):
    groups = [{"params": [t.zeros(1)]}, {"params": [t.zeros(1)], "lr": 0.5}]
    return getattr(t.optim, name)(groups, lr=lr)


def flatten(value, path=""):
    """Every number in a nested value by its path, which `pytest.approx` can compare."""
    if isinstance(value, (list, tuple)):
        value = dict(enumerate(value))
    if not isinstance(value, dict):
        return {path: value.item() if hasattr(value, "item") else value}
    return {k: v for key, item in value.items() for k, v in flatten(item, f"{path}/{key}").items()}


def observe(scheduler):
    groups = scheduler.optimizer.state_dict()["param_groups"]
    return flatten([scheduler.get_last_lr(), groups, scheduler.state_dict()])


def follow(scheduler, steps):
    log = [observe(scheduler)]
    for arguments in steps:
        scheduler.optimizer.step()
        scheduler.step(*arguments)
        log.append(observe(scheduler))
    return flatten(log)


def assert_agree(run, tolerance=1e-12):
    assert run(trivet) == pytest.approx(run(torch), abs=tolerance)


@pytest.mark.parametrize("optimizer", ["SGD", "Adam"])
@pytest.mark.parametrize("make", SIMPLE + COMPOUND)
def test_rates_and_state(make, optimizer):
    assert_agree(
        lambda t: follow(make(t.optim.lr_scheduler, make_optimizer(t, optimizer)), [()] * 20)
    )


@pytest.mark.parametrize("make", SIMPLE)
def test_explicit_epochs(make):
    assert_agree(
        lambda t: follow(make(t.optim.lr_scheduler, make_optimizer(t)), [(7,), (2,), (), (13,)])
    )


@pytest.mark.parametrize("make", SIMPLE)
def test_resuming_at_last_epoch(make):
    def run(t):
        optimizer = make_optimizer(t)
        follow(make(t.optim.lr_scheduler, optimizer), [()] * 5)
        return follow(make(t.optim.lr_scheduler, optimizer, last_epoch=5), [()] * 9)

    assert_agree(run)


@pytest.mark.parametrize("make", SIMPLE + COMPOUND)
@pytest.mark.parametrize(("saver", "loader"), [(torch, trivet), (trivet, torch)])
def test_state_crosses_frameworks(make, saver, loader):
    first, second = (make(t.optim.lr_scheduler, make_optimizer(t)) for t in (saver, loader))
    follow(first, [()] * 5)
    second.optimizer.load_state_dict(first.optimizer.state_dict())
    second.load_state_dict(copy.deepcopy(first.state_dict()))
    assert follow(second, [()] * 9) == pytest.approx(follow(first, [()] * 9), abs=1e-12)


@pytest.mark.parametrize("t_mult", [1, 3])
def test_restarts_at_fractional_epochs(t_mult):
    def run(t):
        scheduler = t.optim.lr_scheduler.CosineAnnealingWarmRestarts(make_optimizer(t), 2, t_mult)
        return follow(scheduler, [(step / 4,) for step in range(40)])

    assert_agree(run)


@pytest.mark.parametrize(
    "options",
    [
        {"patience": 1},
        {"patience": 0, "cooldown": 2, "factor": 0.5, "min_lr": [0.03, 0]},
        {"patience": 1, "mode": "max", "threshold": 0.1},
        {"patience": 1, "threshold_mode": "abs", "threshold": 0.5, "eps": 1e-3},
    ],
    ids=str,
)
def test_plateau(options):
    def run(t):
        scheduler = t.optim.lr_scheduler.ReduceLROnPlateau(make_optimizer(t), **options)
        return follow(scheduler, [(t.tensor(metric),) for metric in METRICS])

    assert_agree(run)


@pytest.mark.parametrize("options", [{}, {"anneal_strategy": "linear"}, {"anneal_epochs": 0}])
def test_swa_schedule(options):
    assert_agree(
        lambda t: follow(
            t.optim.swa_utils.SWALR(make_optimizer(t), [0.05, 0.7], **options), [()] * 12
        )
    )


def test_a_tensor_rate_is_updated_in_place():
    def run(t):
        rate = t.tensor(0.1)
        scheduler = t.optim.lr_scheduler.CosineAnnealingLR(make_optimizer(t, lr=rate), 9)
        return follow(scheduler, [()] * 4) | {"rate": rate.item()}

    assert_agree(run, tolerance=1e-7)


def test_a_users_scheduler():
    def run(t):
        class Noam(t.optim.lr_scheduler._LRScheduler):
            def get_lr(self):
                return [base * self._step_count**-0.5 for base in self.base_lrs]

        return follow(Noam(make_optimizer(t)), [()] * 4)

    assert_agree(run)


def test_a_pickled_scheduler_names_the_public_module():
    scheduler = trivet.optim.lr_scheduler.StepLR(make_optimizer(trivet), 2)
    data = pickle.dumps(scheduler, protocol=2)
    assert b"trivet.optim.lr_scheduler\nStepLR" in data
    assert follow(pickle.loads(data), [()] * 3) == follow(scheduler, [()] * 3)


def test_warns_only_if_stepped_before_the_optimizer():
    early, timely = (trivet.optim.lr_scheduler.StepLR(make_optimizer(trivet), 2) for _ in range(2))
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        follow(timely, [()])
        with pytest.raises(UserWarning, match="before"):
            early.step()


@pytest.mark.parametrize("name", torch.optim.lr_scheduler.__all__)
def test_signature(name):
    def describe(t):
        listed = inspect.signature(getattr(t.optim.lr_scheduler, name)).parameters.values()
        return [(p.name, p.kind, p.default) for p in listed]

    assert describe(trivet) == describe(torch)


MISUSES = [
    lambda s, o: s.StepLR(None, 2),
    lambda s, o: s.StepLR(o, 2, last_epoch=3),
    lambda s, o: s.LambdaLR(o, [Warmup(1)]),
    lambda s, o: s.ConstantLR(o, 2),
    lambda s, o: s.LinearLR(o, 0),
    lambda s, o: s.CosineAnnealingWarmRestarts(o, 0),
    lambda s, o: s.CosineAnnealingWarmRestarts(o, 2).step(-1),
    lambda s, o: s.CyclicLR(o, 0.1, 0.2, mode="square"),
    lambda s, o: s.OneCycleLR(o, 0.1),
    lambda s, o: s.OneCycleLR(o, 0.1, 10, pct_start=1.5),
    lambda s, o: follow(s.OneCycleLR(o, 0.1, 10), [()] * 11),
    lambda s, o: s.ReduceLROnPlateau(o, factor=1),
    lambda s, o: s.ReduceLROnPlateau(o, mode="least"),
    lambda s, o: s.SequentialLR(o, [s.StepLR(o, 2)], [3]),
    lambda s, o: s.SequentialLR(o, [s.ReduceLROnPlateau(o)], []),
    lambda s, o: s.ChainedScheduler([]),
    lambda s, o: s.ChainedScheduler([s.StepLR(o, 2), s.StepLR(copy.deepcopy(o), 2)]),
]


@pytest.mark.parametrize("misuse", MISUSES)
def test_misuse(misuse):
    assert_same_error(lambda t: misuse(t.optim.lr_scheduler, make_optimizer(t)))
