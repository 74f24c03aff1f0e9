"""Times data-parallel training of ResNet-50 on one-thread ranks: `python bench/distributed.py`.

Every rank has a batch of the same size. A shared machine drifts, so Trivet's job takes turns at a
step on one rank, on all ranks apart, and on all together. PyTorch's job follows.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time

ALONE, APART, TOGETHER = "one rank", "ranks that exchange nothing", "DistributedDataParallel"


def train(args: argparse.Namespace) -> None:
    """One rank. The first prints the seconds of each step, until the slowest rank has ended it."""
    import torch
    import torch.distributed as dist
    from models import resnet50

    rank = int(os.environ["RANK"])
    dist.init_process_group("gloo", args.meet_at, rank=rank, world_size=args.ranks)
    torch.manual_seed(rank)
    wrapped = torch.nn.parallel.DistributedDataParallel(model := resnet50())
    optimizer = torch.optim.SGD(model.parameters(), 0.001, momentum=0.9)
    images = torch.randn(args.batch, 3, args.side, args.side)
    labels = torch.randint(10, (args.batch,))

    def timed_step(way: str) -> float:
        dist.barrier()
        start = time.perf_counter()
        if way != ALONE or rank == 0:
            optimizer.zero_grad()
            logits = (wrapped if way == TOGETHER else model)(images)
            torch.nn.functional.cross_entropy(logits, labels).backward()
            optimizer.step()
            float(next(model.parameters()).detach().sum())  # graph mode has work left until a read
        dist.barrier()
        return time.perf_counter() - start

    timed_step(TOGETHER)
    rounds = [{way: timed_step(way) for way in args.ways} for _ in range(args.rounds)]
    if rank == 0:
        print(json.dumps(rounds))
    dist.destroy_process_group()


def rounds_of(launcher: list[str], size: int, ways: list[str]) -> list[dict[str, float]]:
    shared = os.environ | {"OMP_NUM_THREADS": "1", "GLOO_SOCKET_IFNAME": "lo"}
    with tempfile.TemporaryDirectory() as folder:
        meeting = ["--meet-at", f"file://{folder}/meeting", "--ways", *ways]
        command = [*launcher, __file__, *sys.argv[1:], *meeting]
        ranks = [
            subprocess.Popen(command, env=shared | {"RANK": str(rank)}, stdout=subprocess.PIPE)
            for rank in range(size)
        ]
        printed = [rank.communicate()[0] for rank in ranks]
    if any(rank.returncode for rank in ranks):
        sys.exit(f"a rank of {' '.join(command)} has failed")
    return json.loads(printed[0])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--trivet", default="trivet", help="the command")
    add("--mode", choices=["eager", "graph"], default="eager", help="Trivet's")
    add("--ranks", type=int, default=2)
    add("--batch", type=int, default=32, help="on each rank")
    add("--side", type=int, default=224)
    add("--rounds", type=int, default=5)
    add("--without-pytorch", action="store_true")
    add("--meet-at", help=argparse.SUPPRESS)
    add("--ways", nargs="*", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.meet_at:
        return train(args)

    own = rounds_of([args.trivet, "run", "--mode", args.mode], args.ranks, [APART, ALONE, TOGETHER])
    rows = [("Trivet", way, own) for way in (ALONE, APART, TOGETHER)]
    if not args.without_pytorch:
        rows.append(("PyTorch", TOGETHER, rounds_of([sys.executable], args.ranks, [TOGETHER])))
    print("| | Seconds a step | Images a second | Against one rank of Trivet | Range |")
    print("|---|--:|--:|--:|--:|")
    for name, way, rounds in rows:
        size, step = 1 if way == ALONE else args.ranks, statistics.median(x[way] for x in rounds)
        gains = [size * base[ALONE] / each[way] for base, each in zip(own, rounds, strict=True)]
        print(
            f"| {name}, {way} | {step:.2f} | {size * args.batch / step:.1f} "
            f"| {statistics.median(gains):.2f}x | {min(gains):.2f} to {max(gains):.2f} |"
        )


if __name__ == "__main__":
    main()
