"""Compiling a few random parts of a ResNet-50 changes nothing in mixed-precision training."""

import random

import numpy as np
import pytest

import trivet
import trivet.nn.functional as F
from trivet import nn

PLACEMENTS, STEPS, OVERFLOWING_STEP = 20, 4, 1
# All 16 blocks and 53 convolutions, at an eighth of the width.
WIDTH, CLASSES = 8, 10


def conv_bn(c_in, c_out, kernel, stride=1):
    conv = nn.Conv2d(c_in, c_out, kernel, stride, kernel // 2, bias=False)
    return nn.Sequential(conv, nn.BatchNorm2d(c_out))


class Bottleneck(nn.Module):
    def __init__(self, c_in, width, stride):
        super().__init__()
        self.reduce = conv_bn(c_in, width, 1)
        self.spatial = conv_bn(width, width, 3, stride)
        self.expand = conv_bn(width, 4 * width, 1)
        self.shortcut = nn.Identity() if c_in == 4 * width else conv_bn(c_in, 4 * width, 1, stride)

    def branch(self, x):
        y = F.relu(self.reduce(x), inplace=True)
        return self.expand(F.relu(self.spatial(y), inplace=True))

    def merge(self, x, y):
        y += self.shortcut(x)
        return F.relu(y, inplace=True)

    def forward(self, x):
        return self.merge(x, self.branch(x))


def resnet50():
    layers = [conv_bn(3, WIDTH, 7, 2), nn.ReLU(inplace=True), nn.MaxPool2d(3, 2, 1)]
    c_in = WIDTH
    for stage, depth in enumerate([3, 4, 6, 3]):
        width = WIDTH << stage
        inputs = [(c_in, 2 if stage else 1)] + [(4 * width, 1)] * (depth - 1)
        layers.append(nn.Sequential(*(Bottleneck(c, width, stride) for c, stride in inputs)))
        c_in = 4 * width
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(c_in, CLASSES))


class Training:
    def __init__(self, device):
        trivet.manual_seed(0)
        self.device = trivet.device(device)
        self.model = resnet50().to(device)
        self.start = {name: x.clone() for name, x in self.model.state_dict().items()}
        self.images = trivet.randn(STEPS, 4, 3, 40, 40).to(device)
        self.labels = trivet.randint(CLASSES, (STEPS, 4)).to(device)

    def loss(self, step):
        with trivet.autocast(self.device.type, trivet.float16):
            return F.cross_entropy(self.model(self.images[step]), self.labels[step])

    def backward(self, loss, step):
        self.scaler.scale(loss * (1e6 if step == OVERFLOWING_STEP else 1)).backward()

    def update(self):
        self.scaler.step(self.optimizer)
        self.scaler.update()
        self.optimizer.zero_grad()

    def step(self, step):
        loss = self.loss(step)
        self.backward(loss, step)
        self.update()
        return loss

    def run(self):
        self.model.load_state_dict(self.start)
        self.optimizer = trivet.optim.SGD(self.model.parameters(), 1e-3, momentum=0.9)
        self.scaler = trivet.amp.GradScaler(self.device.type, init_scale=8.0, growth_interval=2)
        log = [(self.step(step).item(), self.scaler.get_scale()) for step in range(STEPS)]
        state = {name: np.array(x.cpu().numpy()) for name, x in self.model.state_dict().items()}
        return *zip(*log, strict=True), state

    def kinds_of_place(self):
        """A place is drawn by kind first, or it would nearly always be a single layer."""
        modules = list(self.model.modules())
        blocks = [module for module in modules if isinstance(module, Bottleneck)]
        return [
            [(self, name) for name in ("loss", "backward", "update", "step")],
            [(module, "forward") for module in (self.model, *self.model)],
            [(block, name) for block in blocks for name in ("forward", "branch", "merge")],
            [(module, "forward") for module in modules],
            [(cls, "forward") for cls in (Bottleneck, nn.Conv2d, nn.BatchNorm2d, nn.Sequential)],
            [(F, name) for name in ("relu", "batch_norm", "cross_entropy")],
        ]


@pytest.fixture(scope="module")
def training(pytestconfig):
    with trivet.backends.cudnn.flags(enabled=True, deterministic=True):
        yield Training(pytestconfig.getoption("device"))


@pytest.fixture(scope="module")
def undecorated(training):
    return training.run()


def test_the_run_overflows_once_and_learns(training, undecorated):
    losses, scales, state = undecorated
    assert scales == (8, 4, 4, 8)
    assert np.isfinite(losses).all()
    assert not any(
        np.array_equal(state[name], x.cpu().numpy()) for name, x in training.start.items()
    )


@pytest.mark.parametrize("seed", range(PLACEMENTS))
def test_placement_changes_nothing(training, undecorated, seed, monkeypatch):
    rng = random.Random(seed)
    kinds, places, count = training.kinds_of_place(), [], rng.randint(3, 5)
    while len(places) < count:
        if (place := rng.choice(rng.choice(kinds))) not in places:
            places.append(place)
    for holder, name in places:
        compiled = trivet.compile(getattr(holder, name))
        if isinstance(holder, type):
            monkeypatch.setattr(holder, name, compiled)
        else:  # undoing a setattr would leave a bound method behind, which hides the class's
            monkeypatch.setitem(vars(holder), name, compiled)

    losses, scales, state = training.run()
    assert (losses, scales) == undecorated[:2]
    for name, expected in undecorated[2].items():
        np.testing.assert_array_equal(state[name], expected, err_msg=name)
