"""A job ends when one of its ranks fails. A survivor would outsleep the tests' time limit."""

import json
import re
import signal
import socket
import textwrap

import launcher
import pytest
import ranks

HEADER = """
import ctypes, os, resource, signal, subprocess, sys, time, torch, torch.distributed as dist
from datetime import timedelta
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
dist.init_process_group("mpi")
rank = dist.get_rank()
"""
SEGMENTATION_FAULT = "ctypes.string_at(0)"


def failing(failure, preparation=""):
    return f"{HEADER}{preparation}\ndist.barrier()\n{failure} if rank == 1 else time.sleep(900)"


def on_ranks(count, source, **options):
    return launcher.command("run", "--nproc", count, "-c", source, **options)


def test_the_variables_are_those_of_torchrun(monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    source = "import json, os; os.write(1, json.dumps(dict(os.environ)).encode() + b'\\n')"
    found = sorted(
        map(json.loads, on_ranks(2, source).stdout.splitlines()), key=lambda x: x["RANK"]
    )
    cores = int(launcher.output_of("-c", "import torch; print(torch.get_num_threads())"))
    for rank, variables in enumerate(found):
        assert variables["RANK"] == variables["LOCAL_RANK"] == variables["RANK_ID"] == str(rank)
        assert variables["WORLD_SIZE"] == variables["LOCAL_WORLD_SIZE"] == "2"
        assert (variables["RANK_SIZE"], variables["DEVICE_ID"]) == ("2", str(rank))
        assert (variables["MASTER_ADDR"], variables["GROUP_RANK"]) == ("127.0.0.1", "0")
        assert variables["OMP_NUM_THREADS"] == str(max(1, cores // 2))
    assert found[0]["MASTER_PORT"] == found[1]["MASTER_PORT"]


def test_a_bad_count_is_refused():
    assert "--nproc needs a positive whole number" in on_ranks(0, "").stderr
    assert "leave out --nproc" in on_ranks(2, "", env={"PMI_RANK": "0", "PMI_SIZE": "2"}).stderr


@pytest.mark.parametrize(
    ("failure", "status", "message"),
    [
        ("1 / 0", 1, "ZeroDivisionError.*rank 1 of 2 ended with exit code 1"),
        ("sys.exit(3)", 3, "rank 1 of 2 ended with exit code 3"),
        ("os.kill(os.getpid(), 9)", 137, "rank 1 of 2 was killed by SIGKILL"),
        (SEGMENTATION_FAULT, 139, "Native stack.*rank 1 of 2 was killed by SIGSEGV"),
    ],
)
def test_a_failure_ends_the_job_and_all_its_processes(tmp_path, failure, status, message):
    stubborn = "signal.signal(signal.SIGTERM, signal.SIG_IGN); subprocess.Popen(['sleep', '900'])"
    source = failing(failure, f"{stubborn}; print(end='kept')")
    run = on_ranks(2, source, cwd=tmp_path)
    assert run.stdout == "kept" * 2
    assert run.returncode == status and re.search(message, run.stderr, re.DOTALL), run.stderr
    assert ranks.survivors_in(tmp_path) == []


def test_an_exception_does_not_wait_for_the_programs_threads():
    thread = "import threading; threading.Thread(target=time.sleep, args=(900,)).start()"
    run = on_ranks(2, failing("1 / 0", thread))
    assert run.returncode == 1 and "rank 1 of 2 ended with exit code 1" in run.stderr


@pytest.mark.parametrize(("number", "status"), [(signal.SIGTERM, 143), (signal.SIGKILL, -9)])
def test_ranks_end_with_their_launcher(tmp_path, number, status):
    run = on_ranks(2, failing(f"(os.kill(os.getppid(), {number}), time.sleep(900))"), cwd=tmp_path)
    assert run.returncode == status and ranks.survivors_in(tmp_path) == []


@pytest.mark.parametrize(
    ("failure", "cause"),
    [("1 / 0", "raised ZeroDivisionError: division by zero"), ("os._exit(1)", "died")],
)
def test_ranks_without_a_launcher_follow_a_failure(tmp_path, failure, cause):
    def start(rank, variables):
        return launcher.command("run", "-c", failing(failure), env=variables, cwd=tmp_path)

    first, _ = ranks.side_by_side(start, 2)
    assert (first.returncode, first.stderr) == (1, f"trivet: rank 0 ends, because rank 1 {cause}\n")
    assert ranks.survivors_in(tmp_path) == []


BEFORE_JOINING = """
import datetime, os, sys
if os.environ["RANK"] == "1":
    {}
import torch
torch.distributed.init_process_group("mpi", timeout=datetime.timedelta(seconds={}))
"""


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (failing("1 / 0"), "rank 1 of 2 raised ZeroDivisionError"),
        (failing("os.kill(os.getpid(), 9)"), "rank 1 of 2 was killed by SIGKILL"),
        (f"{HEADER}sys.exit(3) if rank else dist.barrier()", "rank 1 ended without taking part"),
        (failing("os._exit(0)"), "rank 1 of 2 exited without leaving the job"),
        (BEFORE_JOINING.format("1 / 0", 900), "rank 1 of 2 ended with exit code 1"),
        (BEFORE_JOINING.format("sys.exit()", 1), "not all 2 ranks joined in 1 s"),
    ],
    ids=["raises", "is killed", "exits", "vanishes", "raises before joining", "never joins"],
)
def test_a_failure_under_mpirun(tmp_path, source, message):
    run = ranks.under_mpirun(2, "-c", source, cwd=tmp_path)
    assert run.returncode != 0 and message in run.stderr, run.stderr
    assert ranks.survivors_in(tmp_path) == []


@pytest.mark.parametrize("method", ["spawn", "fork"])
def test_ranks_of_multiprocessing(tmp_path, method):
    source = f"""
        import time, torch, torch.distributed as dist

        def work(rank, fails):
            for _ in range(2):
                dist.init_process_group("gloo", "file://meeting", rank=rank, world_size=2)
                dist.all_reduce(x := torch.ones(1))
                assert x == 2
                dist.destroy_process_group()
            time.sleep(900 * fails if rank == 0 else 0)
            assert not fails, "as planned"

        if __name__ == "__main__":
            for fails in (False, True):
                torch.multiprocessing.spawn(work, (fails,), 2, start_method="{method}")
                print("done")
    """
    (tmp_path / "program.py").write_text(textwrap.dedent(source))
    run = launcher.command("run", "program.py", cwd=tmp_path)
    assert run.stdout == "done\n" and re.search("(?s)process 1 raised.*as planned", run.stderr)


def test_calls_that_do_not_match():
    source = """
def refused(call, *causes):
    try:
        call()
    except RuntimeError as error:
        assert all(cause in str(error) for cause in causes), error
    else:
        raise AssertionError(causes)

x = torch.ones(2)
refused(lambda: dist.all_reduce(torch.ones(rank + 1)), "of 1 elements", "of 2 elements")
refused(lambda: dist.all_reduce(x.double() if rank else x), "float32", "float64")
refused(lambda: dist.all_reduce(x, dist.ReduceOp(rank)), "SUM", "AVG")
refused(lambda: dist.broadcast(x, rank), "from rank 0", "from rank 1")
refused(lambda: dist.barrier() if rank else dist.all_reduce(x), "barrier", "all_reduce")
DDP = torch.nn.parallel.DistributedDataParallel
refused(lambda: DDP(torch.nn.Linear(2, 1 + rank)), "weight is", "[1, 2]", "[2, 2]")
model = DDP(torch.nn.Linear(2, 2))
refused(lambda: dist.barrier() if rank else model(x).sum().backward(), "barrier", "backward")
group = dist.new_group(timeout=timedelta(seconds=900))
if rank == 0:
    dist.send(x, 1, group)
else:
    refused(lambda: dist.recv(x[:1], 0, group), "recv of 1 elements", "rank 0 has sent 2 elements")
    refused(lambda: dist.recv(x, 0, group), "rank 0 ended without taking part")
    refused(lambda: dist.barrier(group), "unusable")
    print("done")
    os._exit(0)
"""
    run = on_ranks(2, HEADER + source)
    assert "Traceback" not in run.stderr and run.stdout == "done\n", run.stderr


@pytest.mark.parametrize(
    ("group", "call"),
    [
        ("new_group(timeout=limit)", "barrier(group)"),
        ("new_group()", "monitored_barrier(group, limit)"),
    ],
)
def test_a_time_out_names_the_late_rank(group, call):
    source = f"limit = timedelta(seconds=2)\ngroup = dist.{group}\n"
    source += f"time.sleep(900) if rank == 1 else dist.{call}"
    run = on_ranks(3, HEADER + source)
    assert (
        run.returncode == 1 and "barrier: timed out after 2 s, waiting for rank 1\n" in run.stderr
    )


def test_a_rank_may_end_long_before_the_others():
    source = "dist.broadcast(x := torch.full((10**6,), rank + 1), 0)\n"
    source += "time.sleep(3 * rank)\nos.write(1, b'%d' % x.sum())"
    assert on_ranks(2, HEADER + source).stdout == "1000000" * 2


@pytest.mark.parametrize(
    ("rank", "is_taken", "cause"),
    [
        (0, False, "rank 1 of 2 did not join in 0.3 s"),
        (1, False, "rank 1 has not found rank 0 at 127.0.0.1:"),
        (0, True, "Address already in use"),
    ],
)
def test_ranks_that_cannot_meet(rank, is_taken, cause):
    with socket.create_server(("127.0.0.1", 0)) as other:
        port = other.getsockname()[1] if is_taken else ranks.free_port()
        source = "import datetime, torch; torch.distributed.init_process_group('gloo', "
        source += f"'tcp://127.0.0.1:{port}', datetime.timedelta(seconds=0.3), 2, {rank})"
        assert cause in launcher.command("run", "-c", source).stderr
