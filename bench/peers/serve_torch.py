"""A workload of run.py, under whatever `torch` names: PyTorch or Trivet."""

import argparse

import torch
from run import make_step

from peers.serving import serve


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", help="WORKLOAD:JOB[:BATCH]")
    parser.add_argument("--channels-last", action="store_true")
    parser.add_argument("--compile", choices=["model", "step"])
    args = parser.parse_args()
    workload, job, *batch = args.name.split(":")
    step = make_step(
        workload,
        job,
        channels_last=args.channels_last,
        batch=int(batch[0]) if batch else None,
        compile_model=args.compile == "model",
    )
    if args.compile == "step":
        step = torch.compile(step)
    serve(lambda: step().item())


if __name__ == "__main__":
    main()
