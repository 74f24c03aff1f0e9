"""Times ResNet-50's mixed-precision training step in Trivet and in eager PyTorch, on one device.

    python bench/gpu.py --device cuda

PyTorch gets its best of both memory formats, with `cudnn.benchmark`. On `cuda`, Trivet is timed
with its generated batch norm and with cuDNN's. The targets are for the first, the default.
The exit status is 1 if the losses differ, and 3 if a target is missed.
"""

import argparse
import json
import math
import os
import subprocess
import sys
import time

# The least ratio of PyTorch's time to Trivet's.
TARGETS = {"eager": 1.0, "graph": 1.2}
# Enough for the allocator to settle and for graphs to be captured.
WARM_UP_STEPS = 20
# The value of TRIVET_CUDNN_BATCH_NORM for each. The default is the first.
BATCH_NORMS = {"generated": "0", "cuDNN": "1"}
FORWARDED = ("device", "workload", "seconds", "warm_up")


def measure(args, variant):
    """Runs under either framework. The loss is the first step's."""
    import numpy as np
    import run
    import torch

    torch.backends.cudnn.benchmark = True
    run.rng = np.random.default_rng(0)  # each variant of a process starts alike
    model, x, target, loss_of, make_optimizer = run.make_workload(args.workload, args.batch[0])
    layout = torch.channels_last if variant == "channels_last" else torch.contiguous_format
    model = model.to(args.device, memory_format=layout)
    x, target = x.to(args.device, memory_format=layout), target.to(args.device)
    optimizer = make_optimizer(model.parameters())
    scaler = torch.amp.GradScaler(x.device.type, init_scale=1024.0)

    def step():
        optimizer.zero_grad()
        with torch.autocast(x.device.type, torch.float16):
            loss = loss_of(model(x), target)
        scaler.scale(loss).backward()
        scaler.step(optimizer)
        scaler.update()
        return loss

    step = torch.compile(step) if variant == "graph" else step
    losses = [step().item() for _ in range(args.warm_up)]
    start, steps = time.perf_counter(), 0
    while steps == 0 or time.perf_counter() - start < args.seconds:
        loss, steps = step(), steps + 1
    loss.item()  # waits for the device
    milliseconds = 1e3 * (time.perf_counter() - start) / steps
    rewrites = torch.devices.rewrites() if variant in TARGETS and x.is_cuda else []
    declined = {
        each.call for each in rewrites if each.call.startswith(("convolution", "batch norm"))
    }
    return {"ms": milliseconds, "loss": losses[0], "declined": sorted(declined)}


def in_process(args, batch, variants, batch_norm=None):
    """Trivet's modes share a process, so that cuDNN compiles each kernel once."""
    launcher, variables = [], {}
    if batch_norm is not None:
        launcher = ["-m", "trivet", "run"]
        variables = {"TRIVET_CUDNN_BATCH_NORM": BATCH_NORMS[batch_norm]}
    words = [f"--{name.replace('_', '-')}={getattr(args, name)}" for name in FORWARDED]
    command = [sys.executable, *launcher, __file__, *words, f"--batch={batch}", "--as", *variants]
    return json.loads(subprocess.check_output(command, env=os.environ | variables).splitlines()[-1])


def print_row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def compare(args):
    header = "Batch", "Mode", "Batch norm", "PyTorch eager", "Trivet", "Speed", "Verdict"
    print_row(*header)
    print_row(*["---"] * len(header))
    default, *others = BATCH_NORMS
    differs = misses = False
    for batch in args.batch:
        peers = [in_process(args, batch, [x])[x] for x in ("contiguous", "channels_last")]
        peer = min(peers, key=lambda result: result["ms"])
        results = {}
        for batch_norm in [default, *others] if args.device.startswith("cuda") else [default]:
            results[batch_norm] = in_process(args, batch, TARGETS, batch_norm)
            for mode, target in TARGETS.items():
                own = results[batch_norm][mode]
                speed = peer["ms"] / own["ms"]
                if batch_norm == default:
                    verdict = f"{target}x {'met' if speed >= target else 'MISSED'}"
                    misses |= speed < target
                else:
                    verdict = f"{results[default][mode]['ms'] / own['ms']:.2f}x the default's speed"
                if own["declined"]:
                    verdict += f"; cuDNN DECLINED {', '.join(own['declined'])}"
                if not math.isclose(own["loss"], peer["loss"], rel_tol=2e-2):
                    differs, verdict = True, f"LOSS {own['loss']:.4g}, not {peer['loss']:.4g}"
                times = f"{peer['ms']:.1f} ms", f"{own['ms']:.1f} ms", f"{speed:.2f}x"
                print_row(batch, mode, batch_norm, *times, verdict)
    return 1 if differs else 3 * misses


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--device", default="cuda")
    parser.add_argument(
        "--workload", choices=["resnet50-224", "resnet50-32"], default="resnet50-224"
    )
    parser.add_argument("--batch", type=int, nargs="+", default=[32, 256])
    parser.add_argument("--seconds", type=float, default=4)
    parser.add_argument("--warm-up", type=int, default=WARM_UP_STEPS, metavar="STEPS")
    parser.add_argument("--as", dest="variants", nargs="+", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if min(args.warm_up, *args.batch) < 1:
        parser.error("--batch and --warm-up must be at least 1")
    if args.variants is None:
        sys.exit(compare(args))
    print(json.dumps({variant: measure(args, variant) for variant in args.variants}))


if __name__ == "__main__":
    main()
