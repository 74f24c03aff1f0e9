"""What every accelerator has in common: loading, indices, strict mode and the exit."""

import textwrap

import pytest
from launcher import command
from limited_device import DEVICE, environment, limits

import trivet


def run(program, *options, variables=None, **settings):
    source = "import torch\n" + textwrap.dedent(program)
    return command("run", *options, "-c", source, env=environment(**settings) | (variables or {}))


def test_tensors_move_between_two_devices_and_do_not_mix():
    with limits():
        first = trivet.arange(6.0).view(2, 3).to(DEVICE)
        second = first.t().to(f"{DEVICE}:1", trivet.float16)
        assert (str(first.device), str(second.device)) == (f"{DEVICE}:0", f"{DEVICE}:1")
        assert second.tolist() == [[0, 3], [1, 4], [2, 5]]
        assert second.copy_(trivet.tensor([7, 8])).tolist() == [[7, 8]] * 3
        with pytest.raises(RuntimeError, match="same device"):
            first + second.t()
        with pytest.raises(RuntimeError, match=f"no device {DEVICE}:2: the number .* is 2"):
            first.to(f"{DEVICE}:2")


@pytest.mark.parametrize("mode", [lambda f: f, trivet.compile], ids=["eager", "graph"])
@pytest.mark.parametrize(("index", "nearest"), [(3, 30), (-4, 10)])
def test_a_bad_index_is_clamped_and_raises_once_at_the_next_wait(index, nearest, mode):
    with limits():
        table = trivet.tensor([10, 20, 30], device=DEVICE)
        picked = mode(lambda i: table[i])(trivet.tensor([-2, index], device=DEVICE))
        with pytest.raises(IndexError, match=f"index {index} is out of bounds .* with size 3"):
            picked.cpu()
        assert picked.tolist() == [20, nearest]


def test_a_bad_index_is_reported_although_the_program_never_waits():
    with limits():
        table, index = trivet.zeros(3, device=DEVICE), trivet.tensor([5], device=DEVICE)
        table.index_add_(0, index, table[:1] + 1)
        with pytest.raises(IndexError, match="index_add_: index 5"):
            for _ in range(1024):
                table.index_select(0, index * 0)
    assert "error at exit" in run("torch.ones(2, device='xpu')[torch.tensor([2])]").stderr


def test_the_host_catches_a_division_by_its_own_zero():
    with limits(map={"has_kernel": False}), pytest.raises(RuntimeError, match=r"by zero$"):
        trivet.tensor([4], device=DEVICE) // 0


@pytest.mark.parametrize(
    ("variables", "message"),
    [
        ({"LIMITED_DEVICE_HAS_NO_DRIVER": "1"}, "install the driver"),
        ({"TRIVET_XPU_LIBRARY": "/no/such/library.so"}, "/no/such/library.so"),
    ],
)
def test_a_missing_driver_costs_a_message(variables, message):
    result = run("print(torch.ones(1).item()); torch.ones(1).to('xpu')", variables=variables)
    assert (result.returncode, result.stdout) == (1, "1.0\n")
    assert message in result.stderr


def test_strict_mode_allows_rewrites_and_forbids_the_host():
    program = "x = torch.cat(torch.ones(128).cuda().split(1)); print(x.sum().item()); x.sort()"
    settings = {"concat": {"inputs": 63}, "sort": {"has_kernel": False}}
    result = run(program, "--strict", "--device", DEVICE, **settings)
    assert (result.returncode, result.stdout) == (1, "128.0\n")
    assert "sort: xpu:0 cannot run its sort call" in result.stderr
    assert "strict mode" in result.stderr


def test_without_chunking_the_device_refuses_128_pieces():
    program = "torch.cat(torch.ones(128, device='xpu').split(1))"
    settings = {"concat": {"inputs": 63}, "refusals": {"vague": True}}
    result = run(program, variables={"TRIVET_CHUNK": "0"}, **settings)
    assert result.returncode == 1
    assert "128 inputs are too many" in result.stderr


@pytest.mark.parametrize(("ending", "status"), [("", 0), ("raise KeyError", 1)])
def test_the_exit_hook_runs_once_and_last(ending, status):
    """The device aborts if it is entered after it has been shut down."""
    program = f"""
        import atexit, ctypes, threading
        atexit.register(lambda: print(kept.sum().item()))
        kept = torch.ones(3, device="xpu")
        cycle = [kept * 2]
        cycle.append(cycle)
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(kept + 1))
        started = threading.Event()

        def work():
            x = torch.ones(300, 300, device="xpu:1")
            while True:
                (x @ x).sum().item()
                started.set()

        threading.Thread(target=work, daemon=True).start()
        started.wait()
        {ending}
    """
    result = run(program, variables={"LIMITED_DEVICE_REPORTS_EXIT": "1"})
    assert (result.returncode, result.stdout) == (status, "3.0\nshut down\n")
    assert status == 1 or result.stderr == ""


def test_a_forked_child_leaves_the_device_to_its_parent():
    program = """
        import os, sys
        kept = torch.ones(3, device="xpu")
        if os.fork() == 0:
            try:
                kept + 1
            except RuntimeError as error:
                print(error, torch.ones(2).sum().item())
            del kept
            sys.exit()
        print(os.wait()[1], kept.sum().item())
    """
    result = run(program, variables={"LIMITED_DEVICE_REPORTS_EXIT": "1"})
    child, parent, ending = result.stdout.splitlines()
    assert "'spawn' start method 2.0" in child
    assert (parent, ending) == ("0 3.0", "shut down")
