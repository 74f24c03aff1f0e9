"""A child forked after a backward pass can run its own, and the parent carries on."""

import json
import multiprocessing

import numpy as np
import torch
from common import DEVICE, digest, rng, seed

seed(129)


data = rng.standard_normal((48, 32)).astype(np.float32)
start = (0.2 * rng.standard_normal((32, 16))).astype(np.float32)


def gradient(device, factor):
    weight = torch.tensor(start, device=device, requires_grad=True)
    (torch.tanh(torch.tensor(data, device=device) @ weight * factor) ** 2).sum().backward()
    return digest(weight.grad)


def child(sender):
    torch.set_num_threads(1)
    sender.send(gradient("cpu", 0.5))


if __name__ == "__main__":
    before = gradient(DEVICE, 1.0)
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)
    process = context.Process(target=child, args=(sender,), daemon=True)
    process.start()
    answer = receiver.recv() if receiver.poll(10) else "no answer"
    process.join(10)
    print(
        json.dumps(
            {
                "parent_before": before,
                "child": answer,
                "child_exit_code": process.exitcode,
                "parent_after": gradient(DEVICE, 2.0),
            }
        )
    )
