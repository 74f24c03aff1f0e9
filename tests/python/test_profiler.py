import gzip
import itertools
import json
import threading

import pytest
import torch

import trivet
from trivet.profiler import profile, record_function, schedule, tensorboard_trace_handler


def outermost(profiler):
    return [event.name for event in profiler.events() if event.cpu_parent is None]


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


def test_one_profile_to_a_thread():
    with profile() as profiler:
        with pytest.raises(RuntimeError, match="being profiled already"):
            profile().start()
        other = threading.Thread(target=trivet.zeros, args=[1])
        other.start()
        other.join()
        trivet.ones(1)
    assert outermost(profiler) == ["aten::ones"]


def test_what_is_not_recorded_is_named():
    with pytest.warns(UserWarning, match="nothing for profile_memory, with_stack"):
        profile(profile_memory=True, with_stack=True)
