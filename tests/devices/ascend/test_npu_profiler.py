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
    rows = list(csv.DictReader((folder / "operator_details.csv").read_text().splitlines()))
    products = [row for row in rows if row["Name"] == "aten::matmul"]
    assert [row["Input Shapes"] for row in products] == ["8,4;4,8"] * 2
    assert all(float(row["Device Total Duration(us)"]) > 0 for row in products)
    on_host = [row["Device Total Duration(us)"] for row in rows if row["Name"] == "aten::exp"]
    assert on_host == ["0.000"] * 2
    assert len(json.loads((folder / "trace_view.json").read_text())["traceEvents"]) == len(rows)
