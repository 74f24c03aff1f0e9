"""Expandable segments, running out of memory, and the variables that set up a card's memory."""

import pytest
from launcher import command

PRELUDE = """
import os, pytest, torch
from torch import npu

MIB = 2**20
def take(mib, value=1):
    # Only the ends are written, so that the host pays for little of a large tensor.
    x = torch.empty(mib * MIB - 256, dtype=torch.uint8, device="npu")
    x[0] = x[-1] = value
    return x
"""


def run(program, settings="", mode="eager", **env):
    env |= {"TRIVET_SIMULATE": "Ascend910B4", "PYTORCH_NPU_ALLOC_CONF": settings}
    result = command("run", "--mode", mode, "-c", PRELUDE + program, env=env)
    assert result.returncode == 0, result.stderr
    assert "misuse" not in result.stderr and "are off" not in result.stderr, result.stderr
    return result.stdout


def test_an_expandable_segment_grows_and_shrinks_by_pages():
    program = """
a, b, c = take(30, 1), take(100, 2), take(1, 3)
assert npu.memory_reserved() == 140 * MIB and npu.memory_stats()["segment.all.current"] == 1
del b
assert npu.memory_reserved() == 140 * MIB
npu.empty_cache()
free, total = npu.mem_get_info()
assert npu.memory_reserved() == total - free == 60 * MIB
b = take(100, 4)
assert [(x[0].item(), x[-1].item()) for x in (a, b, c)] == [(1, 1), (4, 4), (3, 3)]
del a, b, c
npu.empty_cache()
assert npu.memory_reserved() == npu.memory_stats()["segment.all.current"] == 0
alive_at_exit = take(30)
"""
    run(program, " Expandable_Segments : TRUE , ")


@pytest.mark.parametrize("expandable", [False, True])
def test_a_full_card_frees_the_cache_retries_and_then_raises(expandable):
    program = """
GIB = 1024
pieces = [take(GIB, 7) for _ in range(30)]
del pieces[::2]
assert npu.memory_reserved() >= 30 * GIB * MIB
large = take(16 * GIB)
assert npu.memory_stats()["num_ooms"] == 0
reserved = npu.memory_reserved()
figures = f"allocate {2 * GIB * MIB - 256} bytes, with {31 * GIB * MIB} in use and {reserved} res"
with pytest.raises(torch.OutOfMemoryError, match=figures):
    take(2 * GIB)
with pytest.raises(torch.OutOfMemoryError):
    take(1024 * GIB)
assert (npu.memory_stats()["num_ooms"], npu.memory_reserved()) == (2, reserved)
assert all(x[0].item() == x[-1].item() == 7 for x in [*pieces, take(1, 7)])
"""
    run(program, f"expandable_segments:{expandable}")


@pytest.mark.parametrize("mode", ["eager", "graph"])
def test_expandable_segments_do_not_change_training(mode):
    program = """
torch.manual_seed(0)
model = torch.nn.Sequential(torch.nn.Linear(4, 8), torch.nn.GELU(), torch.nn.Linear(8, 1)).npu()
optimizer = torch.optim.Adam(model.parameters())
for _ in range(3):
    loss = model(torch.randn(5, 4).npu()).square().mean()
    loss.backward()
    optimizer.step()
    npu.empty_cache()
    print(loss.item())
"""
    assert run(program, "expandable_segments:True", mode) == run(program, "", mode)


def test_bad_settings_are_named_and_good_ones_take_effect():
    program = """
for settings, message in {
    "expandable_segments:yes": "expandable_segments must be True or False, got 'yes'",
    "expandable_segments=True": "each entry must be key:value",
    "expandable:True": "a key must be one of torch_npu's, .* got 'expandable'",
    "segment_size_mb:8": "segment_size_mb must be an integer from 20 to 512, got '8'",
    "max_split_size_mb:32mb": "max_split_size_mb must be an integer",
    "per_process_memory_fraction:nan": "per_process_memory_fraction must be a number from 0 to 1",
    "roundup_power2_divisions:[256:1,page_size:1g": "roundup_power2_divisions must be",
}.items():
    os.environ["PYTORCH_NPU_ALLOC_CONF"] = settings
    with pytest.raises(ValueError, match="PYTORCH_NPU_ALLOC_CONF: " + message):
        take(1)

os.environ["PYTORCH_NPU_ALLOC_CONF"] = (
    "roundup_power2_divisions:[256:1, >:4], max_split_size_mb:32, pinned_mem_register:False,"
    "expandable_segments:true, segment_size_mb:31, per_process_memory_fraction:0.125"
)
assert npu.device_count() == 2
npu.set_device(1)
x = take(1)
assert npu.memory_reserved() == 32 * MIB and npu.memory_reserved(0) == 0
with pytest.raises(torch.OutOfMemoryError, match=f"of the {4096 * MIB} allowed"):
    take(4096)
"""
    run(program, ASCEND_RT_VISIBLE_DEVICES="2,5")
