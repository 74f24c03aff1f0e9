"""The calls between ranks, however those have been started."""

from pathlib import Path

import launcher
import pytest
import ranks

import trivet
from trivet import _launchers
from trivet import distributed as dist
from trivet.distributed._coordinator import process_mapping

COLLECTIVES = Path(__file__).parent / "programs/collectives.py"


def check_all_done(runs):
    assert [(run.returncode, run.stdout) for run in runs] == [(0, "done\n")] * len(runs), runs


def test_three_ranks():
    run = launcher.command("run", "--nproc", 3, COLLECTIVES, "env://")
    assert (run.returncode, run.stdout, run.stderr) == (0, "done\n" * 3, "")


def test_pytorch_gives_the_same_results(tmp_path):
    def start(rank, variables):
        environment = variables | {"GLOO_SOCKET_IFNAME": "lo"}
        return launcher.python(COLLECTIVES, f"file://{tmp_path}/meeting", env=environment)

    check_all_done(ranks.side_by_side(start, 2))


def test_a_world_of_one_needs_no_mpi(tmp_path):
    (tmp_path / "mpi4py.py").write_text("raise ImportError('absent')")
    variables = {"PYTHONPATH": str(tmp_path)}
    assert launcher.output_of(COLLECTIVES, "env://", env=variables) == "done\n"
    run = launcher.command("run", "--nproc", 2, COLLECTIVES, "env://", env=variables)
    assert run.returncode == 1 and "pip install 'trivet[distributed]'" in run.stderr


@pytest.mark.parametrize("method", ["tcp://localhost:{port}", "file://{folder}/meeting"])
def test_ranks_meet_without_a_launcher(tmp_path, method):
    address = method.format(port=ranks.free_port(), folder=tmp_path)

    def start(rank, variables):
        place = {name: variables[name] for name in ("RANK", "WORLD_SIZE")}
        return launcher.command("run", COLLECTIVES, address, env=place, cwd=tmp_path)

    check_all_done(ranks.side_by_side(start, 2))
    assert list(tmp_path.iterdir()) == ranks.survivors_in(tmp_path) == []


def test_under_mpirun():
    run = ranks.under_mpirun(2, COLLECTIVES, "env://")
    assert (run.returncode, run.stdout, run.stderr) == (0, "done\n" * 2, "")


def test_under_mpirun_on_two_hosts(tmp_path):
    with ranks.two_hosts() as hosts:
        options = {"prefix": ranks.mpirun_across(hosts, tmp_path), "env": ranks.OVER_THE_WIRE}
        run = launcher.command("run", COLLECTIVES, "env://", **options)
        received = hosts[1].bytes_received()
    assert (run.returncode, run.stdout, run.stderr) == (0, "done\n" * 2, "")
    assert received > 2_400_000  # the largest tensor


@pytest.mark.parametrize("plugin", ["none", "pmi2"])
def test_with_the_variables_of_srun(plugin):
    port = str(ranks.free_port())

    def start(rank, _):
        step = {"SLURM_PROCID": str(rank), "SLURM_LOCALID": str(rank), "SLURM_STEP_NUM_TASKS": "2"}
        step |= {"SLURM_STEP_NODELIST": "localhost", "MASTER_PORT": port}
        if plugin == "pmi2":  # nothing answers there, and the ranks must not ask
            step |= {"PMI_RANK": str(rank), "PMI_SIZE": "2", "PMI_FD": "999"}
        return launcher.command("run", COLLECTIVES, "env://", env=step)

    check_all_done(ranks.side_by_side(start, 2))


def test_slurms_lists(monkeypatch):
    step = {"PROCID": 6, "STEP_NUM_TASKS": 7, "LOCALID": 0, "NODEID": 3, "JOB_ID": 5}
    step |= {"STEP_TASKS_PER_NODE": "2(x3),1", "STEP_NODELIST": "r[1,2]n[03-05,7],gpu1"}
    for name, value in step.items():
        monkeypatch.setenv(f"SLURM_{name}", str(value))
    assert _launchers.place() == (6, 7, 0, 1)
    assert _launchers.slurm_meeting_point() == {"MASTER_ADDR": "r1n03", "MASTER_PORT": "20080"}
    monkeypatch.delenv("SLURM_STEP_NUM_TASKS")  # as in the script of a batch job
    assert _launchers.place() is None


def test_the_map_of_hosts():
    assert process_mapping(list("aabbc")) == "(vector,(0,2,2),(2,1,1))"
    assert process_mapping(list("abab")) == "(vector,(0,2,1),(0,2,1))"


@pytest.fixture
def alone():
    dist.init_process_group("cpu:gloo,cuda:nccl")
    yield
    dist.destroy_process_group()


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda x: dist.init_process_group("mpi"), "twice"),
        (lambda x: dist.broadcast(x, 1), "rank 1 is not in the group"),
        (lambda x: dist.all_gather([x, x], x), "a list with 1 tensors, got 2"),
        (lambda x: dist.all_gather([x.double()], x), "2 elements of float64"),
        (lambda x: dist.all_gather_into_tensor(x[:1], x), "are not 1 times 2"),
        (lambda x: dist.all_reduce(x, dist.ReduceOp.BAND), "BAND is not defined"),
        (lambda x: dist.all_to_all([x[:1]], [x]), "sends 2 elements to rank 0, which expects 1"),
        (lambda x: dist.send(x, 0), "itself"),
        (lambda x: dist.new_group([0, 0]), "distinct"),
    ],
)
def test_bad_calls(alone, call, cause):
    with pytest.raises(ValueError, match=cause):
        call(trivet.ones(2))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"backend": "smoke"}, "one of gloo, nccl, hccl, mpi"),
        ({"init_method": "zeus://"}, "env://, tcp://HOST:PORT or file://PATH"),
        ({"rank": 2, "world_size": 2}, "below the world size"),
        ({"world_size": 2}, "needs rank"),
    ],
)
def test_bad_starts(options, cause):
    with pytest.raises(ValueError, match=cause):
        dist.init_process_group(**options)
    assert not dist.is_initialized()
