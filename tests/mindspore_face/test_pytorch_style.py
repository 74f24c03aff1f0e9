"""MindTorch and mint, which follow PyTorch and so are compared with it."""

import json

import pytest
import torch
from launcher import output_of

from trivet.compat import mindspore as ms
from trivet.compat.mindspore import mint

# MindTorch adds to Trivet's classes, so it runs in a process of its own.
MINDTORCH = """
import json
from mindtorch.tools import mstorch_enable
import mindspore as ms
from mindtorch import torch as of_mindtorch
import mindtorch.torch
import torch
from mindtorch.torch import nn
assert torch is mindtorch.torch is of_mindtorch

def start():
    torch.manual_seed(0)
    net = nn.Sequential(nn.Linear(3, 4), nn.BatchNorm1d(4), nn.Tanh(), nn.Linear(4, 1)).to("Ascend")
    net[0].bias.requires_grad = False
    return net, torch.optim.SGD(net.parameters(), 0.1, 0.9, weight_decay=0.1), torch.randn(5, 3)

def functional(mode, wrap):
    ms.context.set_context(mode=mode, device_target="Ascend")
    net, optimizer, x = start()
    def forward(x):
        y = net(x)
        return y.square().mean(), y
    both = ms.ops.value_and_grad(forward, None, optimizer.parameters, has_aux=True)
    def step(x):
        (loss, y), gradients = both(x)
        assert ms.amp.all_finite(gradients)
        optimizer(gradients)
        assert y.size(0) == 5
        return loss
    losses = [wrap(step)(x).asnumpy().item() for _ in range(3)]
    assert all(param.grad is None for param in net.parameters())
    assert len(net.trainable_params()) == 5 and net.set_train(False)(x).numpy().shape == (5, 1)
    assert torch.cast_to_adapter_tensor(torch.cast_to_ms_tensor([x]))[0].size(1) == 3
    return losses

def backward():
    net, optimizer, x = start()
    for _ in range(3):
        optimizer.zero_grad()
        loss = net(x).square().mean()
        loss.backward()
        optimizer.step()
        yield loss.asnumpy().item()

runs = [(ms.PYNATIVE_MODE, ms.jit), (ms.GRAPH_MODE, lambda f: f), (ms.PYNATIVE_MODE, lambda f: f)]
print(json.dumps([*(functional(*run) for run in runs), list(backward())]))
"""


def layers(nn):
    return nn.Linear(3, 4), nn.BatchNorm1d(4), nn.Tanh(), nn.Linear(4, 1)


def pytorch_losses():
    torch.manual_seed(0)
    net = torch.nn.Sequential(*layers(torch.nn))
    net[0].bias.requires_grad = False
    optimizer, x = torch.optim.SGD(net.parameters(), 0.1, 0.9, weight_decay=0.1), torch.randn(5, 3)
    losses = []
    for _ in range(3):
        optimizer.zero_grad()
        (loss := net(x).square().mean()).backward()
        optimizer.step()
        losses.append(loss.item())
    return losses, net[1].running_var.tolist()


def test_mindtorch_trains_as_pytorch_does():
    runs = json.loads(output_of("--device", "cpu", "-c", MINDTORCH))
    assert runs == [pytest.approx(pytorch_losses()[0], rel=1e-4)] * 4


def test_mindtorch_keeps_every_tensor_on_the_accelerator():
    program = """
import mindspore as ms, numpy as np
from mindtorch import torch
from mindtorch.torch.utils.data import DataLoader
ms.set_context(device_target="Ascend")
pixels = torch.from_numpy(np.ones(2, np.uint8))
(batch,) = DataLoader([np.ones(2)] * 3, 3, num_workers=2, persistent_workers=True)
made = pixels, torch.LongTensor([1]), pixels.type(torch.FloatTensor), batch
print(*(each.device.type for each in made), isinstance(pixels, torch.ByteTensor))
"""
    assert output_of("--simulate", "Ascend910B4", "-c", program).strip() == "npu npu npu npu True"


def test_mindtorchs_torchvision_is_the_installed_one(tmp_path):
    (tmp_path / "torchvision").mkdir()
    (tmp_path / "torchvision/__init__.py").touch()
    (tmp_path / "torchvision/transforms.py").write_text("print('loaded')\nclass ToTensor: pass")
    (tmp_path / "train.py").write_text("""
from mindtorch import torchvision as first
from mindtorch.torchvision.transforms import ToTensor
import mindtorch.torchvision.transforms as transforms
import torchvision.transforms
print(first is torchvision, transforms is torchvision.transforms, ToTensor.__module__)
""")
    lines = output_of(tmp_path / "train.py").splitlines()
    assert lines == ["loaded", "True True torchvision.transforms"]


def test_mint_trains_as_pytorch_does():
    ms.manual_seed(0)
    net = ms.nn.SequentialCell(*layers(mint.nn)).set_train()
    net[0].bias.requires_grad = False
    optimizer = mint.optim.SGD(net.trainable_params(), 0.1, 0.9, weight_decay=0.1)
    x = mint.randn(5, 3)
    both = ms.value_and_grad(lambda: mint.mean(mint.square(net(x))), None, optimizer.parameters)
    losses = []
    for _ in range(3):
        loss, gradients = both()
        optimizer(gradients)
        losses.append(loss.item())
    expected_losses, variances = pytorch_losses()
    assert losses == pytest.approx(expected_losses, rel=1e-4)
    assert net[1].running_var.tolist() == pytest.approx(variances, rel=1e-4)
    assert net[1].num_batches_tracked.item() == 3


def test_mint_gives_mindspores_tensors():
    x = mint.arange(4).reshape(2, 2).float()
    labels = ms.Tensor([0, 1], ms.int32)
    results = x, mint.linalg.inv(x), *mint.unique(x, return_counts=True), mint.full((1,), 1.5)
    losses = mint.nn.CrossEntropyLoss()(x, labels), mint.nn.functional.cross_entropy(x, labels)
    assert {type(result) for result in (*results, *losses)} == {ms.Tensor}


def test_an_optimizer_wants_a_gradient_for_each_parameter():
    optimizer = mint.optim.AdamW([ms.Parameter(mint.ones(1))])
    with pytest.raises(ValueError, match="1 parameters, got 0 gradients"):
        optimizer(())


@pytest.mark.parametrize(
    "path",
    ["", "ops", "ops.operations", "ops.functional", "mint", "mint.nn", "numpy", "dataset.vision"],
)
def test_a_missing_name_says_that_trivet_lacks_it(path):
    owner = ms
    for name in filter(None, path.split(".")):
        owner = getattr(owner, name)
    with pytest.raises(AttributeError, match="'Absent': Trivet lacks it"):
        _ = owner.Absent


def test_a_missing_method_says_so_too():
    with pytest.raises(AttributeError, match="Tensor has no attribute 'to_coo': Trivet lacks it"):
        ms.Tensor(1).to_coo()
