"""Saves over an old file, failing at each step in turn, and prints what then loads.

Run it with failing_files.c preloaded. The models differ in size, so that a mix of them is noticed.
"""

import ctypes
import json
import os
import shutil
import sys
from itertools import count
from pathlib import Path

import mindspore as ms
import torch

faults = ctypes.CDLL(os.environ["LD_PRELOAD"])
faults.failure_came.restype = ctypes.c_bool
MODELS = {"old": torch.nn.Linear(40, 30), "new": torch.nn.Linear(40, 600)}
INPUT = torch.ones(1, 40)


def apply(weights):
    return torch.nn.functional.linear(
        INPUT, *(torch.as_tensor(weights[k]) for k in ("weight", "bias"))
    )


def pickled(**options):
    return (
        lambda net, path: torch.save(net.state_dict(), path, **options),
        lambda path: apply(torch.load(path)),
    )


def checkpoint(kind):
    return (
        lambda net, path: ms.save_checkpoint(net, path, format=kind),
        lambda path: apply(ms.load_checkpoint(path, format=kind)),
    )


def model(save):
    return save, lambda path: torch.jit.load(path)(INPUT)


def onnx(external_data):
    def save(net, path):
        torch.onnx.export(net, (INPUT,)).save(path, external_data=external_data)

    return model(save)


def large_mindir(net, path):
    torch._C.save_mindir(torch._model.trace(net, [INPUT]), path, most_weight_bytes=0)


FORMATS = {
    "net.pt": pickled(),
    "legacy.pt": pickled(_use_new_zipfile_serialization=False),
    "net.ckpt": checkpoint("ckpt"),
    "net.safetensors": checkpoint("safetensors"),
    "net.mindir": model(lambda net, path: torch.jit.save(torch.jit.trace(net, INPUT), path)),
    "large_graph.mindir": model(large_mindir),
    "net.onnx": onnx(external_data=False),
    "large.onnx": onnx(external_data=True),
}


def fails(save, path, steps, by_a_kill):
    if (child := os.fork()) == 0:
        faults.fail_after(steps, by_a_kill)
        try:
            save(MODELS["new"], path)
        except (OSError, RuntimeError) as error:
            os._exit(1 if "No space left" in str(error) else 2)
        os._exit(faults.failure_came())
    code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    assert code in (0, -9 if by_a_kill else 1), (path, steps, code)
    return code != 0


def which_loads(load, path):
    output = load(path).flatten()
    name = "old" if len(output) == MODELS["old"].out_features else "new"
    assert torch.allclose(output, MODELS[name](INPUT), atol=1e-5), path
    return name


def history(folder, name, by_a_kill):
    """Each save starts from what the failure before it left."""
    save, load = FORMATS[name]
    path, seen = str(folder / name), []
    folder.mkdir()
    for steps in count():
        save(MODELS["old"], path)
        has_failed = fails(save, path, steps, by_a_kill)
        seen.append(which_loads(load, path))
        if not has_failed:
            shutil.rmtree(folder)
            return seen


folder, by_a_kill = Path(sys.argv[1]), sys.argv[2] == "kill"
print(json.dumps({name: history(folder, name, by_a_kill) for name in FORMATS}))
