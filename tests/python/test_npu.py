"""`torch.npu` and `torch_npu`: on the simulator, under `--device cpu`, and with no device."""

import pytest
from launcher import command

PRELUDE = """
import pytest, torch, torch_npu
from torch import npu
"""

TRAINING = """
import torch_npu.npu.amp
from torch_npu.npu.amp import GradScaler, autocast

assert torch_npu.npu is npu and npu.is_available() and torch.accelerator.is_available()
npu.set_compile_mode(jit_compile=False)
npu.set_option({"ACL_PRECISION_MODE": "allow_fp32_to_fp16", "ACL_OP_DEBUG_LEVEL": 0})
npu.set_device("npu:2")
npu.manual_seed_all(1)
state = npu.get_rng_state()
first = torch.rand(3, device="npu")
npu.set_rng_state(state)
assert torch.equal(first, torch.rand(3).npu()) and npu.initial_seed() == 1

model = torch.nn.Linear(2, 1, bias=False).npu()
torch.nn.init.ones_(model.weight)
optimizer = torch.optim.SGD(model.parameters(), 0.25)
scaler = GradScaler(init_scale=4.0, growth_interval=1, dynamic=False)
start, end, side = npu.Event(enable_timing=True), npu.Event(enable_timing=True), npu.Stream()
start.record()
side.wait_stream(npu.current_stream())
with npu.stream(side), autocast():
    assert npu.current_stream() is side
    y = model(npu.FloatTensor([[1, 2]]))
assert npu.current_stream() is npu.default_stream()
scaler.scale(y.float().sum()).backward()
scaler.step(optimizer)
scaler.update()
end.record()
npu.synchronize(y.device)
assert end.query() and start.elapsed_time(end) > 0
npu.empty_cache()
print(model.weight.tolist(), y.dtype, scaler.get_scale(), y.device, y.is_npu, npu.get_device_name())
"""


def run(program, *options, chip=None, **env):
    env["TRIVET_SIMULATE"] = chip or ""
    result = command("run", *options, "-c", program, env=env)
    assert result.returncode == 0 and "misuse" not in result.stderr, result.stderr
    return result.stdout.strip()


@pytest.mark.parametrize(
    ("options", "chip", "place"),
    [
        ([], "Ascend910B4", "npu:2 True Ascend910B4"),
        (["--mode", "graph"], "Ascend910A", "npu:2 True Ascend910A"),
        (["--device", "cpu"], None, "cpu False Trivet cpu"),
    ],
)
def test_a_training_step(options, chip, place):
    printed = run(PRELUDE + TRAINING, *options, chip=chip)
    assert printed == f"[[0.75, 0.5]] torch.float16 4.0 {place}"


def test_without_a_device_errors_name_the_remedies():
    program = """
assert not npu.is_available() and not npu.is_initialized() and npu.device_count() == 0
assert npu.memory_allocated() == 0 and not npu.is_bf16_supported()
torch.manual_seed(1)
npu.manual_seed(2)
npu.empty_cache()
assert torch.initial_seed() == 1
for call in (torch.ones(1).npu, npu.current_device, npu.synchronize, npu.Stream, npu.mem_get_info):
    with pytest.raises(RuntimeError, match="--simulate.*--device cpu"):
        call()
with pytest.raises(RuntimeError, match="--simulate"):
    from torch_npu.contrib import transfer_to_npu
with pytest.warns(UserWarning, match="no NPU"):
    assert not npu.amp.GradScaler().is_enabled()
"""
    run(PRELUDE + program, ASCEND_RT_VISIBLE_DEVICES="")


def test_choosing_among_cards():
    program = """
import io, threading

assert npu.device_count() == 8 and not npu.is_initialized() and not torch.cuda.is_available()
assert torch.accelerator.current_accelerator() == torch.device("npu")
with npu.device(3):
    x = torch.ones(2).npu()
    seen = []
    thread = threading.Thread(target=lambda: seen.append(npu.current_device()))
    thread.start()
    thread.join()
assert (str(x.device), npu.current_device(), seen) == ("npu:3", 0, [0]) and npu.is_initialized()
with npu.device_of(x):
    assert torch.accelerator.current_device_index() == 3
with npu.stream(npu.Stream(5)):
    assert npu.current_device() == 5
assert npu.current_device() == 0 and str(x.npu(1).device) == "npu:1"

file = io.BytesIO()
torch.save(x, file)
file.seek(0)
assert torch.load(file).device == x.device

with pytest.raises(RuntimeError, match="no device npu:8"):
    npu.set_device(8)
with pytest.raises(ValueError, match="npu device"):
    npu.set_device("cpu")
with pytest.raises(ValueError, match="recorded"):
    npu.Event().elapsed_time(npu.Event())
with pytest.raises(ValueError, match="must_keep_origin_dtype"):
    npu.set_option({"ACL_PRECISION_MODE": "fast"})
npu.matmul.allow_hf32 = True
assert npu.matmul.allow_hf32 and not npu.conv.allow_hf32
assert npu.current_device() == 0 and npu.is_bf16_supported()
"""
    run(PRELUDE + program, chip="Ascend910B4")


def test_a_chip_that_saturates_keeps_a_flag():
    program = """
x = torch.full((2,), 6e4, dtype=torch.float16).npu()
assert not npu.is_bf16_supported() and not npu.get_npu_overflow_flag()
y = x + x
assert npu.get_npu_overflow_flag()
y = x + x
npu.clear_npu_overflow_flag()
assert not npu.get_npu_overflow_flag()
"""
    run(PRELUDE + program, chip="Ascend910A")


@pytest.mark.parametrize("mode", ["eager", "graph"])
def test_memory_is_counted_limited_and_given_back(mode):
    program = """
MIB = 2**20
def take(size):
    x = torch.ones(size, dtype=torch.uint8, device="npu")
    npu.synchronize()
    return x

free, total = npu.mem_get_info()
assert total == npu.get_device_properties(0).total_memory == 32 * 2**30
x, y = take(MIB), take(2 * MIB)
del y
assert (npu.memory_allocated(), npu.max_memory_allocated()) == (MIB + 256, 3 * MIB + 512)
assert npu.memory_reserved() == free - npu.mem_get_info()[0] == 256 * MIB
assert npu.memory_allocated(1) == 0 and "1,048,832" in npu.memory_summary()
npu.reset_peak_memory_stats()
assert npu.max_memory_allocated() == MIB + 256
del x
npu.empty_cache()
assert (npu.memory_reserved(), npu.max_memory_reserved()) == (0, 256 * MIB)

npu.set_per_process_memory_fraction(8 * MIB / total)
with pytest.raises(torch.OutOfMemoryError, match="of the 8388608 allowed"):
    take(9 * MIB)
assert take(5 * MIB)[-1].item() == 1 and npu.memory_stats()["num_ooms"] == 1
with pytest.raises(ValueError, match="between 0 and 1"):
    npu.set_per_process_memory_fraction(2.0)
"""
    run(PRELUDE + program, "--mode", mode, chip="Ascend910B4")


@pytest.mark.parametrize(
    ("line", "env"),
    [("from torch_npu.contrib import transfer_to_npu", {}), ("", {"TORCH_TRANSFER_TO_NPU": "1"})],
)
def test_a_cuda_program_is_transferred(line, env):
    program = f"""
import torch
{line}
torch.cuda.set_device(1)
x = torch.ones(2).cuda()
print(x.device, x.is_cuda, x.to("cuda:2").device, torch.cuda.device_count())
print(torch.cuda.get_device_name(), torch.cuda.memory_allocated() > 0)
"""
    assert run(program, chip="Ascend910B4", **env) == "npu:1 True npu:2 8\nAscend910B4 True"


@pytest.mark.parametrize(("option", "indices"), [("npu", "0 7 3"), ("npu:2", "2 2 2")])
def test_a_program_for_a_larger_machine(option, indices):
    program = """
import torch
print(*(torch.ones(1, device=name).device.index for name in ("cuda", "npu:7", "cuda:11")))
"""
    assert run(program, "--device", option, chip="Ascend910B4") == indices


def test_mindspore_starts_on_the_card_and_chooses_another():
    program = """
import mindspore as ms, torch
print(ms.get_context("device_target"))
ms.set_context(device_target="Ascend", device_id=4)
x = ms.Tensor([1.0, 2.0]) * 2
print(x.asnumpy().tolist(), torch.npu.max_memory_allocated(4) > 0)
"""
    assert run(program, chip="Ascend910B4") == "Ascend\n[2.0, 4.0] True"
