import gzip
import itertools
import json
import threading
from collections import Counter

import limited_device
import pytest
import torch
from launcher import command, output_of

import trivet
from trivet.autograd.profiler_util import EventList
from trivet.profiler import (
    ProfilerActivity,
    profile,
    record_function,
    schedule,
    tensorboard_trace_handler,
)
from trivet.profiler._recording import Options, Recording


def outermost(profiler):
    return [event.name for event in profiler.events() if event.cpu_parent is None]


def named(profiler, name):
    return [event for event in profiler.events() if event.name == name]


def trace_of(path):
    return json.loads(path.read_text())["traceEvents"]


def training_step(t):
    model = t.nn.Sequential(t.nn.Conv2d(3, 4, 3), t.nn.ReLU(), t.nn.Flatten(), t.nn.Linear(144, 5))
    optimizer = t.optim.SGD(model.parameters(), 0.1)
    loader = t.utils.data.DataLoader(list(t.ones(2, 3, 8, 8)), batch_size=2)

    def step():
        optimizer.zero_grad()
        (model(next(iter(loader))) * 2).sum().backward()
        optimizer.step()

    return model, step


def test_events_nest_and_self_times_add_up():
    x, weight = trivet.ones(3, 4), trivet.ones(5, 4)
    with profile(record_shapes=True) as profiler, record_function("layer"):
        trivet.nn.functional.linear(x, weight).relu()
    x.exp()
    layer = profiler.events()[0]
    assert outermost(profiler) == ["layer"]
    linear, relu = layer.cpu_children
    assert (linear.name, linear.input_shapes) == ("aten::linear", [[3, 4], [5, 4], []])
    assert relu.name == "aten::relu"
    assert layer.time_range.start <= linear.time_range.start < relu.time_range.start
    assert profiler.key_averages().self_cpu_time_total == pytest.approx(layer.cpu_time_total)


@pytest.mark.parametrize("compiles", [False, True])
def test_training_is_recorded_and_unchanged(compiles):
    def loss(x):
        with trivet.autocast("cpu"):
            return (x @ x).float().sin().sum()

    run = trivet.compile(loss) if compiles else loss
    x = trivet.rand(4, 4, requires_grad=True)
    expected = trivet.autograd.grad(run(x), x)[0]
    with profile() as profiler:
        run(x).backward()
    assert trivet.equal(x.grad, expected)
    assert {"aten::matmul", "aten::sin"} <= {row.key for row in profiler.key_averages()}


def test_averages_and_their_table():
    inputs = [trivet.ones(size) for size in (2, 2, 3)]
    with profile(record_shapes=True) as profiler:
        trivet.exp(inputs[0])
        for x in inputs:
            trivet.sin(x)
    by_shape = profiler.key_averages(group_by_input_shape=True)
    sines = [(row.input_shapes, row.count) for row in by_shape if row.key == "aten::sin"]
    assert sines == [([[2]], 2), ([[3]], 1)]
    lines = profiler.key_averages().table(sort_by="count", row_limit=1).splitlines()
    assert len(lines) == 6
    assert (lines[3].split()[0], lines[3].split()[-1]) == ("aten::sin", "3")
    with pytest.raises(ValueError, match="sort_by must be one of"):
        by_shape.table(sort_by="colour")


@pytest.mark.filterwarnings("ignore:.*warmup")
def test_schedules_agree_with_pytorch():
    names = ["wait", "warmup", "active", "repeat", "skip_first", "skip_first_wait"]
    for counts in itertools.product((0, 2), (0, 1), (1, 3), (0, 2), (0, 3), (0, 1)):
        options = dict(zip(names, counts, strict=True))
        ours, theirs = schedule(**options), torch.profiler.schedule(**options)
        assert [ours(n).name for n in range(20)] == [theirs(n).name for n in range(20)], options
    with pytest.raises(ValueError, match="active=0"):
        schedule(wait=1, warmup=1, active=0)


def test_each_cycle_is_handed_over_and_so_is_a_last_partial_one():
    cycles = []
    plan = schedule(wait=1, warmup=1, active=2)
    with profile(schedule=plan, on_trace_ready=lambda p: cycles.append(outermost(p))) as profiler:
        for _ in range(6):
            trivet.ones(1)
            profiler.step()
    assert cycles == [["ProfilerStep#2", "ProfilerStep#3"], ["ProfilerStep#6"]]


def test_trace_file(tmp_path):
    @record_function("descend")
    def descend(depth):
        return descend(depth - 1) if depth else trivet.ones(2)

    handler = tensorboard_trace_handler(tmp_path / "new", "worker", use_gzip=True)
    with profile(on_trace_ready=handler) as profiler:
        profiler.add_metadata_json("batch", "[8]")
        descend(1)
        trivet.zeros(1)
    assert outermost(profiler) == ["descend", "aten::zeros"]
    (path,) = tmp_path.glob("new/worker.*.pt.trace.json.gz")
    trace = json.loads(gzip.decompress(path.read_bytes()))
    outer, inner, op = trace["traceEvents"][:3]
    assert (inner["cat"], op["cat"], op["name"]) == ("user_annotation", "cpu_op", "aten::ones")
    assert outer["dur"] >= inner["dur"] >= op["dur"] > 0
    assert (op["tid"], trace["batch"]) == (threading.get_native_id(), [8])


def test_a_trace_spells_out_the_letters_of_any_script(tmp_path):
    program = compile("trivet.ones(1)", "\udcff.py", "exec")
    with profile(with_stack=True) as profiler, record_function("前向"):
        exec(program)
    profiler.export_chrome_trace(tmp_path / "trace.json")
    text = (tmp_path / "trace.json").read_text("utf-8")
    assert '"name": "前向"' in text
    assert json.loads(text)["traceEvents"][1]["name"] == "aten::ones"


def test_failed_op_and_stale_range_leave_the_nesting_intact():
    x = trivet.ones(2, 3)
    with profile():
        stale = record_function("stale").__enter__()
    with profile() as profiler, record_function("outer"):
        stale.__exit__()
        with pytest.raises(RuntimeError):
            x @ x
        x.exp()
    inside = [event.name for event in profiler.events()[0].cpu_children]
    assert inside == ["aten::matmul", "aten::exp"]


def test_a_training_step_has_pytorchs_rows():
    def rows(t):
        _, step = training_step(t)
        with t.profiler.profile() as profiler:
            step()
        return {row.key: row.count for row in profiler.key_averages()}

    ours, theirs = rows(trivet), rows(torch)
    for key in (
        "aten::conv2d",
        "aten::linear",
        "ConvolutionBackward0",
        "autograd::engine::evaluate_function: ReluBackward0",
        "Optimizer.step#SGD.step",
        "Optimizer.zero_grad#SGD.zero_grad",
        "enumerate(DataLoader)#_SingleProcessDataLoaderIter.__next__",
    ):
        assert ours[key] == theirs[key], key


@pytest.mark.parametrize("device", ["cpu", "meta"])
def test_flops_are_pytorchs(device):
    def flops(t, device):
        model = training_step(t)[0].to(device)
        x, batch = t.ones(2, 3, 8, 8, device=device), t.ones(3, 4, 4, device=device)
        with t.profiler.profile(with_flops=True) as profiler:
            model(x) * 2 + 1, batch @ batch
        return sorted(row.flops for row in profiler.key_averages() if row.flops)

    assert flops(trivet, device) == flops(torch, "cpu")


def test_flops_of_gradients_are_counted():
    x, weight = (trivet.ones(sizes, requires_grad=True) for sizes in [(1, 2, 5, 5), (4, 2, 3, 3)])
    with profile(with_flops=True) as profiler:
        trivet.conv2d(x, weight).sum().backward()
    assert profiler.total_average().flops == 3 * (2 * 36 * 18)
    assert "Total KFLOPs" in profiler.key_averages().table()


def test_memory_is_charged_as_in_pytorch(tmp_path):
    def usage(t):
        x, earlier = t.ones(256), t.ones(64)
        with t.profiler.profile(profile_memory=True) as profiler:
            with t.profiler.record_function("keeps one"):
                kept = x.exp().sin()
            del kept, earlier
        rows = {row.key: row for row in profiler.key_averages()}
        keys = ["keeps one", "aten::exp", "[memory]"]
        return profiler, [(rows[k].cpu_memory_usage, rows[k].self_cpu_memory_usage) for k in keys]

    profiler, ours = usage(trivet)
    assert ours == usage(torch)[1] == [(1024, -1024), (1024, 1024), (-1024, -1024)]
    assert "1.00 KB" in profiler.key_averages().table(sort_by="self_cpu_memory_usage")
    profiler.export_memory_timeline(tmp_path / "memory.json")
    _, sizes = json.loads((tmp_path / "memory.json").read_text())
    assert [sum(row) for row in sizes] == [1024, 2048, 1024, 0]
    profiler.export_memory_timeline(tmp_path / "memory.html", device="cpu")
    assert "at most 2.00 KB" in (tmp_path / "memory.html").read_text()


def test_stacks_group_rows_and_reach_the_backward_pass(tmp_path):
    def twice(x):
        once = x.sin()
        return once.sin()

    x = trivet.ones(1 << 12, requires_grad=True)
    with profile(with_stack=True) as profiler:
        twice(x).sum().backward()
    lines = [f"{__file__}({twice.__code__.co_firstlineno + i}): twice" for i in (1, 2)]
    rows = profiler.key_averages(group_by_stack_n=1)
    assert [row.stack for row in rows if row.key == "aten::sin"] == [lines[:1], lines[1:]]
    assert [event.stack[0] for event in named(profiler, "SinBackward0")] == lines[::-1]
    assert "test_stacks_group_rows" in named(profiler, "aten::sin")[0].stack[1]
    assert lines[0][-30:] in rows.table()
    profiler.export_stacks(tmp_path / "stacks")
    folded = dict(line.split() for line in (tmp_path / "stacks").read_text().splitlines())
    assert any(key.endswith("_twice;aten::sin") and int(time) for key, time in folded.items())


def test_modules_get_ranges_for_the_time_of_the_profile():
    model = trivet.nn.Sequential(trivet.nn.Linear(2, 3), trivet.nn.Linear(3, 1))
    with profile(with_modules=True) as profiler:
        with pytest.raises(RuntimeError):
            model(trivet.ones(5))
        model(trivet.ones(2))
    layers = named(profiler, "nn.Module: Sequential_0")[1].cpu_children
    assert [layer.name for layer in layers] == ["nn.Module: Linear_0", "nn.Module: Linear_1"]
    assert outermost(profiler).count("nn.Module: Sequential_0") == 2
    assert not trivet.nn.modules._hooks.global_forward_pre_hooks


def test_a_fused_call_names_its_ops():
    x = trivet.ones(4, 4, requires_grad=True)
    with profile() as profiler:
        trivet.compile(lambda: (x @ x).relu().sin())().sum().backward()
    fused = {event.name: event.details for event in profiler.events() if "graph::" in event.name}
    assert fused["graph::matmul+relu+sin"] == "matmul + map"
    assert "graph::sin_backward+relu_backward" in fused


def test_threads_are_recorded_whenever_they_began():
    may_work = threading.Event()

    def work():
        may_work.wait()
        with record_function("work"):
            trivet.zeros(1)

    early, late = threading.Thread(target=work), threading.Thread(target=work)
    early.start()
    with profile() as profiler, record_function("main"):
        late.start()
        may_work.set()
        early.join(), late.join()
    ranges = named(profiler, "work")
    assert {event.thread for event in ranges} == {early.native_id, late.native_id}
    assert all(event.cpu_parent is None and len(event.cpu_children) == 1 for event in ranges)


def test_profiles_overlap_and_each_gets_what_it_asked_for():
    x = trivet.ones(2)
    first, second = profile(record_shapes=True), profile()
    first.start()
    x.exp()
    second.start()
    x.sin()
    first.stop()
    x.cos()
    second.stop()
    assert outermost(first) == ["aten::exp", "aten::sin"]
    assert outermost(second) == ["aten::sin", "aten::cos"]
    assert (first.events()[-1].input_shapes, second.events()[0].input_shapes) == ([[2]], [])
    assert not trivet._C.is_profiling()


def test_collection_pauses():
    x = trivet.ones(2)
    with profile() as profiler:
        profiler.toggle_collection_dynamic(False, [ProfilerActivity.CPU])
        x.exp()
        profiler.toggle_collection_dynamic(True, [ProfilerActivity.CPU])
        x.sin()
    assert outermost(profiler) == ["aten::sin"]


def test_a_full_recording_stops_by_itself():
    x, events = trivet.ones(2), EventList()
    recording = Recording(Options(), with_modules=False, most_events=3)
    x.exp().exp().exp().exp()
    assert not trivet._C.is_profiling()
    recording.stop()
    recording.add_to(events)
    assert (len(events), recording.is_cut_short) == (3, True)


@pytest.mark.parametrize("compiles", [False, True])
def test_device_time_is_that_of_each_call(compiles):
    def run(x):
        return x.exp().sin()

    with limited_device.limits():
        x, events = trivet.ones(64, device=limited_device.DEVICE), EventList()
        recording = Recording(Options(device_time=True), with_modules=False)
        (trivet.compile(run) if compiles else run)(x)
        recording.stop()
    recording.add_to(events)
    names = ["graph::exp+sin"] if compiles else ["aten::exp", "aten::sin"]
    assert [kernel.event.name for kernel in events.kernels] == names
    for kernel in events.kernels:
        assert kernel.event.self_cuda_time_total == kernel.duration > 0
        assert kernel.start >= kernel.event.time_range.start


def test_trace_links_each_gradient_to_its_op(tmp_path):
    x = trivet.ones(2, requires_grad=True)
    with profile(profile_memory=True) as profiler:
        x.exp().sum().backward()
    profiler.export_chrome_trace(tmp_path / "trace.json")
    trace = trace_of(tmp_path / "trace.json")
    at = {each["ts"]: each["name"] for each in trace if each["ph"] == "X"}
    ends = [at[each["ts"]].split()[-1] for each in trace if each["ph"] in "sf"]
    assert ends[:4] == ["aten::sum", "SumBackward0", "aten::exp", "ExpBackward0"]
    assert Counter(each["ph"] for each in trace)["C"] == len(profiler.events().memory) > 0


@pytest.mark.parametrize("t", [trivet, torch], ids=["trivet", "torch"])
def test_the_older_profiler_and_what_scripts_read(t):
    x = t.ones(2)
    with t.autograd.profiler.profile(enabled=False) as nothing:
        assert nothing is None
    older = t.autograd.profiler
    with older.profile(record_shapes=True) as profiler, older.record_function("outer"):
        x.sin()
    event = next(each for each in profiler.function_events if each.name == "aten::sin")
    assert (event.cpu_parent.name, event.input_shapes) == ("outer", [[2]])
    assert event.device_type == t.autograd.DeviceType.CPU
    assert event.cpu_time_total == pytest.approx(event.time_range.elapsed_us(), abs=0.01)
    assert (event.kernels, event.device_time, event.is_async) == ([], 0, False)
    assert event.self_cpu_time_total_str.endswith("s")
    assert profiler.total_average().count == len(profiler.function_events)
    assert "aten::sin" not in profiler.table(top_level_events_only=True)
    assert profiler.key_averages().table("cuda_time_total", time_unit="ms").endswith("ms\n")


def test_what_is_not_recorded_is_named():
    with pytest.warns(UserWarning, match="nothing for performance_events"):
        trivet.profiler._ExperimentalConfig(performance_events=["cycles"])


UNCHANGED = """
import os, subprocess, sys, torch
os.chdir("..")
torch.ones(2).exp()
with torch.profiler.profile() as own:
    torch.ones(2).sin()
print([event.name for event in own.events() if not event.cpu_parent], flush=True)
subprocess.run([sys.executable, "-c", "import torch; torch.zeros(1)"])
if os.fork() == 0:
    sys.exit()
os.wait()
raise SystemExit(3)
"""


def test_run_profiles_an_unchanged_program(tmp_path):
    run = command("run", "--profile", "trace.json", "-c", UNCHANGED, cwd=tmp_path)
    assert (run.returncode, run.stdout) == (3, "['aten::ones', 'aten::sin']\n"), run.stderr
    assert run.stderr.count("Self CPU time total") == 1
    assert {"aten::exp", "aten::sin"} <= {
        each["name"] for each in trace_of(tmp_path / "trace.json")
    }
    (childs,) = tmp_path.glob("trace.*.json")
    assert trace_of(childs)[0]["name"] == "aten::zeros"


def test_run_refuses_a_profile_that_it_could_not_write(tmp_path):
    run = command("run", "--profile", tmp_path / "absent/trace.json", "-c", "print(1)")
    assert (run.returncode, run.stdout) == (2, "")
    assert "--profile needs a file that can be written" in run.stderr


MINDSPORE = """
import sys, mindspore as ms
from mindspore.profiler import ProfilerActivity, ProfilerLevel, mstx

x = ms.Tensor([1.0, 2.0])
old = ms.Profiler(start_profile=False, output_path=sys.argv[1] + "/old")
ms.ops.exp(x)
old.start()
number = mstx.range_start("range")
ms.ops.sin(x)
mstx.range_end(number)
old.stop()
old.analyse()
with ms.profiler.profile(
    activities=[ProfilerActivity.CPU, ProfilerActivity.NPU],
    schedule=ms.profiler.schedule(wait=0, warmup=0, active=1, repeat=2, skip_first=1),
    on_trace_ready=ms.profiler.tensorboard_trace_handler(sys.argv[1] + "/new"),
    experimental_config=ms.profiler._ExperimentalConfig(profiler_level=ProfilerLevel.Level0),
) as new:
    for _ in range(4):
        ms.ops.cos(x)
        new.step()
"""


def test_mindspores_profilers(tmp_path):
    output_of("-c", MINDSPORE, tmp_path)
    results = "*_ascend_ms/ASCEND_PROFILER_OUTPUT/trace_view.json"
    (old,) = tmp_path.glob(f"old/{results}")
    assert [each["name"] for each in trace_of(old) if each["ph"] == "X"] == ["range", "aten::sin"]
    steps = sorted(trace_of(path)[0]["name"] for path in tmp_path.glob(f"new/{results}"))
    assert steps == ["ProfilerStep#1", "ProfilerStep#2"]
