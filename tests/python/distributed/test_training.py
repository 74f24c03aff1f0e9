"""Several ranks must end with the weights of one process that has the whole batch."""

from pathlib import Path

import pytest
from launcher import command, output_of

import trivet

PROGRAMS = Path(__file__).parent / "programs"
HEADER = """
import os, torch, torch.distributed as dist
from torch import nn
from torch.nn.parallel import DistributedDataParallel as DDP
dist.init_process_group("hccl")
rank = dist.get_rank()
torch.manual_seed(0)
"""


def on_two_ranks(source, *options):
    return output_of("--nproc", 2, *options, "-c", HEADER + source)


@pytest.fixture(scope="module", params=["training.py", "cells.py"])
def alone(request, tmp_path_factory):
    program, folder = PROGRAMS / request.param, tmp_path_factory.mktemp("states")
    output_of(program, folder)
    return program, trivet.load(folder / "1-0.pt")


@pytest.mark.parametrize("size", [2, 4])
def test_ranks_give_the_weights_of_one_process(alone, size, tmp_path):
    program, expected = alone
    output_of("--nproc", size, program, tmp_path)
    first, *others = (trivet.load(tmp_path / f"{size}-{rank}.pt") for rank in range(size))
    for way, state in expected.items():
        trivet.testing.assert_close(first[way], state, rtol=0, atol=1e-5, msg=f"{way}: {{}}".format)
        for other in others:
            trivet.testing.assert_close(other[way], first[way], rtol=0, atol=0)
        if way[-1]:  # a step has been skipped, or else the scale would have grown
            assert state["scale"] <= 1024


def test_buckets_are_summed_while_backward_runs():
    on_two_ranks("""
model = DDP(nn.Sequential(nn.Linear(2, 2), nn.Linear(2, 2)), bucket_cap_mb=0)
def look(gradient):
    sums = model._reducer._sums
    assert len(sums) == 2 and all(each._work.wait() for each in sums)
    looked.append(True)
looked, x = [], torch.ones(2)
model.module[0].register_forward_hook(lambda _, x, y: y.register_hook(look) and None)
model(x).sum().backward()
assert looked
""")


def test_two_models_whose_ranks_use_different_parameters():
    """The ranks start the buckets of the two in different orders."""
    on_two_ranks("""
class Branches(nn.Module):
    def __init__(self):
        super().__init__()
        self.weights = nn.ParameterList([torch.ones(()), torch.ones(())])
    def forward(self, x, count):
        return x * sum(self.weights[:count])

first, second = (DDP(Branches(), find_unused_parameters=True) for _ in range(2))
second(first(torch.tensor(1.0 + 2 * rank), 2), 2 - rank).backward()
assert [x.grad.item() for x in (*first.parameters(), *second.parameters())] == [2.5, 2.5, 4, 1]
""")


def test_dropped_models_and_groups_make_room_for_others():
    """MPICH has about 2,000 communicators, and each of these takes two."""
    on_two_ranks("""
for _ in range(1100):
    DDP(nn.Linear(1, 1), init_sync=False)
    dist.destroy_process_group(dist.new_group())
""")


def test_the_check_of_a_device_covers_the_ranks():
    source = (
        HEADER
        + """
model = DDP(nn.Linear(2, 2).npu())
model(torch.ones(2).npu() / (1 - rank)).sum().mul(0).backward()
"""
    )
    run = command("check", "--nproc", 2, "--simulate", "Ascend910B4", "-c", source)
    assert run.returncode == 1 and "NaN" in run.stdout, run.stdout + run.stderr


def test_buffers_follow_the_first_rank_and_no_sync_stays_local():
    on_two_ranks("""
model = DDP(nn.BatchNorm1d(1, momentum=1.0))
x = torch.tensor([[0.0], [2.0]]) + 10 * rank
(model(x) * (rank + 1)).sum().backward()
assert (model.module.running_mean.item(), model.module.bias.grad.item()) == (1 + 10 * rank, 3)
with model.no_sync():
    (model.eval()(x) * rank).sum().backward()
assert (model.module.running_mean.item(), model.module.bias.grad.item()) == (1, 3 + 2 * rank)
""")


def test_batch_norm_over_unequal_batches():
    on_two_ranks("""
whole, weights = (torch.randn(5, 3, 2) + 100).requires_grad_(), torch.randn(5, 3, 2)
for cut in (0, 1, 3):
    own = slice(cut, None) if rank else slice(cut)
    plain, synced = nn.BatchNorm1d(3), nn.SyncBatchNorm(3)
    want, got = plain(whole), synced(x := whole[own].detach().requires_grad_())
    torch.testing.assert_close(got, want[own], atol=1e-4, rtol=0)
    want, got = torch.autograd.grad(want, whole, weights), torch.autograd.grad(got, x, weights[own])
    torch.testing.assert_close(got[0], want[0][own], atol=1e-4, rtol=0)
    torch.testing.assert_close(synced.state_dict(), plain.state_dict(), atol=1e-4, rtol=0)
""")


@pytest.mark.parametrize("mode", ["eager", "graph"])
def test_ranks_agree_on_an_overflow_that_saturates(mode):
    source = """
model = DDP(nn.Linear(2, 2).npu(), device_ids=[0])
optimizer, scaler = torch.optim.SGD(model.parameters(), 0.1), torch.amp.GradScaler("npu", 4.0)
for factor, is_skipped in ((1, False), (1e6 if rank else 1, True), (1, False)):
    before = model.module.bias.tolist()
    scaler.scale(model(torch.ones(1, 2)).sum() * factor).backward()
    scaler.step(optimizer), scaler.update(), optimizer.zero_grad()
    assert (model.module.bias.tolist() == before) == is_skipped
assert scaler.get_scale() == 2
"""
    on_two_ranks(source, "--simulate", "Ascend910A", "--mode", mode)
