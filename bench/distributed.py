"""Times data-parallel training of ResNet-50 on one-thread ranks: `python bench/distributed.py`.

Every rank has a batch of the same size. The jobs take turns, a few steps each, since a shared
machine drifts, and each one's median step counts.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time


def train(args: argparse.Namespace) -> None:
    """One rank. The first prints the seconds of each step."""
    import torch
    from models import resnet50

    rank, size = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
    torch.distributed.init_process_group("gloo", args.meet_at, rank=rank, world_size=size)
    torch.manual_seed(rank)
    model = resnet50()
    if size > 1:
        model = torch.nn.parallel.DistributedDataParallel(model)
    optimizer = torch.optim.SGD(model.parameters(), 0.001, momentum=0.9)
    images = torch.randn(args.batch, 3, args.side, args.side)
    labels = torch.randint(10, (args.batch,))
    for step in range(-args.warm_up, args.steps):
        start = time.perf_counter()
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(model(images), labels).backward()
        optimizer.step()
        if rank == 0 and step >= 0:
            print(time.perf_counter() - start)
    torch.distributed.destroy_process_group()


def seconds_of_steps(launcher: list[str], size: int) -> list[float]:
    shared = os.environ | {
        "WORLD_SIZE": str(size),
        "OMP_NUM_THREADS": "1",
        "GLOO_SOCKET_IFNAME": "lo",
    }
    with tempfile.TemporaryDirectory() as folder:
        command = [*launcher, __file__, *sys.argv[1:], "--meet-at", f"file://{folder}/meeting"]
        ranks = [
            subprocess.Popen(command, env=shared | {"RANK": str(rank)}, stdout=subprocess.PIPE)
            for rank in range(size)
        ]
        printed = [rank.communicate()[0] for rank in ranks]
    if any(rank.returncode for rank in ranks):
        sys.exit(f"a rank of {' '.join(command)} has failed")
    return list(map(float, printed[0].split()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--trivet", default="trivet", help="the command")
    add("--ranks", type=int, default=2)
    add("--batch", type=int, default=16, help="on each rank")
    add("--side", type=int, default=224)
    add("--rounds", type=int, default=2)
    add("--steps", type=int, default=3, help="that are timed in a round")
    add("--warm-up", type=int, default=1)
    add("--meet-at", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.meet_at:
        return train(args)

    launchers = {"Trivet": [args.trivet, "run"], "PyTorch, gloo": [sys.executable]}
    seconds = {job: [] for job in [("Trivet", 1), *((name, args.ranks) for name in launchers)]}
    for _ in range(args.rounds):
        for name, size in seconds:
            seconds[name, size] += seconds_of_steps(launchers[name], size)
    alone = statistics.median(seconds["Trivet", 1])
    print("| | Ranks | Seconds a step | Images a second | Against one rank of Trivet |")
    print("|---|--:|--:|--:|--:|")
    for (name, size), each in seconds.items():
        step = statistics.median(each)
        rate, gain = size * args.batch / step, size * alone / step
        print(f"| {name} | {size} | {step:.2f} | {rate:.2f} | {gain:.2f}x |")


if __name__ == "__main__":
    main()
