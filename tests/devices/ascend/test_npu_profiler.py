"""`torch_npu.profiler`, on the simulator."""

import csv
import json

import pytest
from launcher import ROOT, output_of

TRAINING = """
import os, sys, torch
from torch_npu import profiler

x = torch.ones(8, 4, device="npu")
with profiler.profile(
    schedule=profiler.schedule(1, 2, repeat=1),
    on_trace_ready=profiler.tensorboard_trace_handler(sys.argv[1], "worker"),
    record_shapes=True,
    profile_memory=True,
    experimental_config=profiler._ExperimentalConfig(profiler.ProfilerLevel.Level1),
) as recording:
    for step in range(4):
        x @ x.T
        torch.ones(3).exp()
        recording.step()
        if step == 1:
            if os.fork() == 0:
                os._exit(int(torch.ones(3).sum()))
            assert os.waitstatus_to_exitcode(os.wait()[1]) == 3
print(recording.key_averages().table(sort_by="self_npu_time_total"))
"""


def rows_of(path):
    return list(csv.DictReader(path.read_text().splitlines()))


@pytest.mark.parametrize("chip", ["Ascend910A", "Ascend910B4"])
def test_profiled_inference_exits_cleanly(chip):
    program = ROOT / "tests/cases/npu_inference_exits_cleanly.py"
    found = json.loads(output_of("--strict", "--simulate", chip, program))
    for name, value in json.loads(program.with_suffix(".expected.json").read_text()).items():
        assert found[name] == pytest.approx(value, rel=1e-2)


def test_results_have_device_time_for_the_cards_ops_alone(tmp_path):
    table = output_of("--strict", "--simulate", "Ascend910B4", "-c", TRAINING, tmp_path)
    assert "Self NPU time total" in table
    (folder,) = tmp_path.glob("worker_*_ascend_pt/ASCEND_PROFILER_OUTPUT")
    rows = rows_of(folder / "operator_details.csv")
    products = [row for row in rows if row["Name"] == "aten::matmul"]
    assert [row["Input Shapes"] for row in products] == ["8,4;4,8"] * 2
    assert all(float(row["Device Total Duration(us)"]) > 0 for row in products)
    on_host = [row["Device Total Duration(us)"] for row in rows if row["Name"] == "aten::exp"]
    assert on_host == ["0.000"] * 2
    kernels = rows_of(folder / "kernel_details.csv")
    assert [row["Type"] for row in kernels] == ["matmul"] * 2
    assert [row["Count"] for row in rows_of(folder / "op_statistic.csv")] == ["2"]
    on_card = [
        row for row in rows_of(folder / "operator_memory.csv") if "NPU" in row["Device Type"]
    ]
    assert "0.250" in [row["Size(KB)"] for row in on_card if row["Release Time(us)"]]
    kinds = [
        each.get("cat")
        for each in json.loads((folder / "trace_view.json").read_text())["traceEvents"]
    ]
    assert kinds.count("cpu_op") + kinds.count("user_annotation") == len(rows)
    assert kinds.count("kernel") == 2
