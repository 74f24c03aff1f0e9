"""Every call between ranks, with its result asserted. PyTorch itself passes too, on gloo."""

import os
import sys
import time

import torch
import torch.distributed as dist
import torch.distributed.nn
from torch.distributed import ReduceOp

rank, size = int(os.environ.get("RANK", 0)), int(os.environ.get("WORLD_SIZE", 1))
dist.init_process_group("gloo", sys.argv[1], rank=rank, world_size=size)
assert (dist.get_rank(), dist.get_world_size(), dist.get_backend()) == (rank, size, "gloo")
everyone, last = range(size), size - 1
is_trivet = torch.__name__ == "trivet"


def of(rank, dtype=torch.float32):
    """Not contiguous, where Trivet runs this."""
    values = (torch.arange(6).view(2, 3) % 3 + rank).to(dtype)
    return values.t().contiguous().t() if is_trivet else values


def check(got, want):
    assert got.dtype == want.dtype and torch.equal(got, want), (got, want)


def reductions():
    for dtype in (
        torch.float32,
        torch.float64,
        torch.float16,
        torch.bfloat16,
        torch.int64,
        torch.uint8,
    ):
        stack = torch.stack([of(each, dtype) for each in everyone])
        wanted = {"SUM": stack.sum(0), "PRODUCT": stack.prod(0), "MAX": stack[-1], "MIN": stack[0]}
        for name, want in wanted.items():
            dist.all_reduce(x := of(rank, dtype), getattr(ReduceOp, name))
            check(x, want.to(dtype))
    dist.all_reduce(x := torch.tensor(1 << rank), ReduceOp.BOR)
    check(x, torch.tensor(2**size - 1))
    dist.all_reduce(x := torch.tensor([rank == last, False]))
    check(x, torch.tensor([True, False]))
    dist.all_reduce(x := torch.tensor([1 + 2j]))
    check(x, torch.tensor([size + 2j * size]))
    dist.all_reduce(x := torch.full((300_000,), 2**40 + rank))
    check(x, torch.full((300_000,), 2**40 * size + sum(everyone)))
    dist.all_reduce(torch.empty(0))
    dist.all_reduce(x := torch.tensor([2.0 * rank]), ReduceOp.AVG)
    check(x, torch.tensor([float(last)]))

    dist.reduce(x := of(rank), last)
    if rank == last:
        check(x, sum(map(of, everyone)))
    dist.reduce_scatter_tensor(x := torch.empty(2), torch.arange(2.0 * size))
    check(x, torch.tensor([2.0 * rank, 2.0 * rank + 1]) * size)
    dist.reduce_scatter(x := torch.empty(2, 3), [of(each) for each in everyone])
    check(x, of(rank) * size)


def movements():
    dist.broadcast(x := of(rank, torch.bfloat16), last)
    check(x, of(last, torch.bfloat16))
    dist.broadcast(weight := torch.nn.Parameter(of(rank)), 0)
    check(weight.detach(), of(0))
    dist.all_gather(found := [torch.empty(2, 3) for _ in everyone], of(rank))
    check(torch.stack(found), stack := torch.stack([of(each) for each in everyone]))
    dist.all_gather_into_tensor(x := torch.empty(2 * size, 3), of(rank))
    check(x, stack.flatten(0, 1))
    found = [torch.empty(2, 3) for _ in everyone] if rank == last else None
    dist.gather(of(rank), found, last)
    if found:
        check(torch.stack(found), stack)
    dist.scatter(x := torch.empty(2, 3), list(stack) if rank == 0 else None)
    check(x, of(rank))
    dist.all_to_all_single(x := torch.empty(size), torch.arange(float(size)) + 10 * rank)
    check(x, torch.arange(float(size)) * 10 + rank)
    x = torch.empty(rank * size)
    dist.all_to_all_single(x, torch.full((sum(everyone),), float(rank)), [rank] * size, [*everyone])
    check(x, torch.arange(float(size)).repeat_interleave(rank))
    if is_trivet:  # as on nccl
        dist.all_gather(found := [torch.empty(each) for each in everyone], torch.ones(rank))
        check(torch.cat(found), torch.ones(sum(everyone)))


def objects():
    values = [{"rank": each, "text": "x" * 1000 * each} for each in everyone]
    dist.all_gather_object(found := [None] * size, values[rank])
    assert found == values
    dist.broadcast_object_list(found := [values[rank], of(rank)], last)
    assert found[0] == values[last] and torch.equal(found[1], of(last))
    dist.gather_object(values[rank], found := [None] * size if rank == 0 else None)
    assert found == (values if rank == 0 else None)
    dist.scatter_object_list(found := [None], values if rank == last else None, last)
    assert found == [values[rank]]


def gradients():
    weights = sum(everyone) + size  # of all ranks' losses together
    for call, value, gradient in [
        (lambda x: torch.stack(dist.nn.all_gather(x))[last], of(last), weights * (rank == last)),
        (lambda x: dist.nn.all_reduce(x), sum(map(of, everyone)), weights),
        (lambda x: dist.nn.broadcast(x, last), of(last), weights * (rank == last)),
    ]:
        result = call(x := of(rank).requires_grad_())
        result.backward(torch.full((2, 3), rank + 1.0))
        check(result.detach(), value)
        check(x.grad, torch.full((2, 3), float(gradient)))


def work_in_the_background():
    tensors = [of(rank) * i for i in range(4)]
    works = [dist.all_reduce(each, async_op=True) for each in tensors]
    assert works[2].wait() and works[2].is_completed()
    dist.barrier()  # which ends the others too
    for i, each in enumerate(tensors):
        check(each, sum(map(of, everyone)) * i)


def messages():
    before, after = (rank - 1) % size, (rank + 1) % size
    sends = [dist.isend(of(rank) * tag, after, tag=tag) for tag in (1, 2)]
    for tag in (2, 1):
        x = torch.empty(2, 3)
        assert dist.recv(x, before, tag=tag) == before
        check(x, of(before) * tag)
    x = torch.empty(200_000)
    ring = [
        dist.P2POp(dist.isend, torch.full_like(x, rank), after),
        dist.P2POp(dist.irecv, x, before),
    ]
    for work in sends + dist.batch_isend_irecv(ring):
        work.wait()
    check(x, torch.full_like(x, before))
    dist.barrier()
    if rank == 0:
        time.sleep(0.3)  # so that the messages are there first
        for _ in range(last):
            sender = dist.recv(x := torch.empty(2, 3))
            check(x, of(sender))
        dist.send_object_list(["a", 1], last)
    else:
        dist.send(of(rank), 0)
    if rank == last:
        assert dist.recv_object_list(found := [None, None], 0) == 0 and found == ["a", 1]


def groups():
    halves = [list(everyone[start::2]) for start in (0, 1)]
    made, own = [dist.new_group(half) for half in halves], halves[rank % 2]
    group, other = made[rank % 2], made[1 - rank % 2]
    assert (dist.get_rank(group), dist.get_world_size(group)) == (rank // 2, len(own))
    assert (dist.get_rank(other), other) == (-1, dist.GroupMember.NON_GROUP_MEMBER)
    assert dist.get_process_group_ranks(group) == own
    work = dist.all_reduce(x := of(rank), group=group, async_op=True)
    dist.broadcast(y := of(rank), own[-1], group)
    work.wait()
    check(x, sum(map(of, own)))
    check(y, of(own[-1]))
    dist.destroy_process_group(group)
    group, made = dist.new_subgroups(1)
    assert (dist.get_process_group_ranks(group), len(made)) == ([rank], size)


for part in (reductions, movements, objects, gradients, work_in_the_background, messages, groups):
    if size > 1 or part not in (messages, groups):
        part()
dist.barrier()
dist.destroy_process_group()
assert not dist.is_initialized() and dist.group.WORLD is None
os.write(1, b"done\n")
