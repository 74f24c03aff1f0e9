"""The examples, on tiny made-up files in each format that it reads."""

import gzip
import os
import pickle
import re
import shutil
import signal

import numpy as np
import pytest
import ranks
from launcher import ROOT, command, output_of

from trivet.compat import mindspore as ms

DEMO = ROOT / "examples/train_resnet50.py"
TORCH_EXAMPLE = ROOT / "examples/train_resnet50_torch.py"
IMAGES = np.random.default_rng(0).integers(0, 256, (4, 3, 32, 32), np.uint8)
LABELS = [3, 0, 9, 1]


@pytest.fixture
def image_data(monkeypatch):
    monkeypatch.syspath_prepend(DEMO.parent)
    return __import__("image_data")


def write_binary(folder, labels=LABELS):
    records = b"".join(bytes([y]) + x.tobytes() for x, y in zip(IMAGES, labels, strict=True))
    for name in ("data_batch_1.bin", "data_batch_2.bin", "test_batch.bin"):
        (folder / name).write_bytes(records)


def write_python(folder):
    batch = pickle.dumps({b"data": IMAGES.reshape(4, -1), b"labels": LABELS}, 2)
    for name in ("data_batch_1", "data_batch_2", "test_batch"):
        (folder / name).write_bytes(batch)


@pytest.mark.parametrize("write", [write_binary, write_python])
@pytest.mark.parametrize("inner", ["", "cifar-10-batches-py"])
def test_cifar(image_data, tmp_path, write, inner):
    (tmp_path / inner).mkdir(exist_ok=True)
    write(tmp_path / inner)
    name, training, test = image_data.load(tmp_path)
    assert (name, training.labels.tolist()) == ("CIFAR-10", LABELS * 2)
    np.testing.assert_array_equal(test.images, IMAGES)


def test_fashion_mnist(image_data, tmp_path):
    gray = IMAGES[:, 0, :28, :28]
    for split in ("train", "t10k"):
        images, labels = bytes(16) + gray.tobytes(), bytes(8) + bytes(LABELS)
        (tmp_path / f"{split}-images-idx3-ubyte.gz").write_bytes(gzip.compress(images))
        (tmp_path / f"{split}-labels-idx1-ubyte.gz").write_bytes(gzip.compress(labels))
    name, _, test = image_data.load(tmp_path)
    assert (name, test.labels.tolist()) == ("Fashion-MNIST", LABELS)
    np.testing.assert_array_equal(test.images[:, 2, 2:-2, 2:-2], gray)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda folder: (folder / "test_batch.bin").unlink(), "test_batch.bin"),
        (lambda folder: (folder / "data_batch_2.bin").write_bytes(bytes(9)), "whole records"),
        (lambda folder: write_binary(folder, [0, 1, 2, 10]), "labels must be from 0 to 9"),
    ],
)
def test_damaged_data(image_data, tmp_path, spoil, cause):
    write_binary(tmp_path)
    spoil(tmp_path)
    with pytest.raises(image_data.DataError, match=cause):
        image_data.load(tmp_path)


def test_the_pytorch_example_reports_its_accuracy(tmp_path):
    write_binary(tmp_path)
    printed = output_of(TORCH_EXAMPLE, "--data", tmp_path, "--seconds", "0.01")
    assert re.search(r"Accuracy: [\d.]+% on 4 test images", printed)


# The official recipe, shrunk: three epochs of two steps.
SMALL = "--recipe official --width 2 --image-size 40 --batch-size 4 --epochs 3 --branch-gain 0.1"
SMALL += " --scale-window 2"
# Runs the demo, and sends it SIGTERM in the middle of its second epoch.
TERMINATED = """
import os, runpy, signal, sys, tqdm

def update(bar):
    bar.n += 1
    if bar.n == 3:
        os.kill(os.getpid(), signal.SIGTERM)

tqdm.tqdm.update = update
sys.path.insert(0, os.path.dirname(script := sys.argv.pop(1)))
runpy.run_path(script, run_name="__main__")
"""


def demo(folder, *flags, launcher=(), env=None, **options):
    """Runs in `folder`, on the data there."""
    path = f"{ROOT / 'build/bin'}{os.pathsep}{os.environ['PATH']}"
    arguments = [*launcher, DEMO, "--data", ".", *SMALL.split(), *flags]
    return command("run", *arguments, cwd=folder, env={"PATH": path} | (env or {}), **options)


def saved(folder):
    values = ms.load_checkpoint(str(folder / "runs/resnet50.ckpt"))
    return {name: each.asnumpy() for name, each in values.items() if not isinstance(each, str)}


def check_the_whole_job(run):
    assert run.returncode == 0, run.stderr
    assert re.search(r"Accuracy: [\d.]+% on 4 test images, after training on 24", run.stdout)
    found = re.findall(r"  (\S+)  runs/resnet50\.(\w+) in (.*)", run.stdout)
    assert [each[1:] for each in found] == [
        ("ckpt", "a new network"),
        ("mindir", "a GraphCell"),
        ("mindir", "trivet-infer"),
        ("onnx", "trivet-infer"),
    ]
    assert max(float(each[0]) for each in found) <= 1e-4


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    write_binary(folder)
    check_the_whole_job(demo(folder))
    return folder


def test_an_overflow_skips_the_update(tmp_path):
    write_binary(tmp_path)
    check_the_whole_job(demo(tmp_path, "--amp-level", "O3", "--loss-scale", "131072"))
    values = saved(tmp_path)
    assert 0 < values["global_step"] < values["step_num"] == 6
    assert all(np.isfinite(each).all() for each in values.values())


def test_graph_mode_trains_the_same_network(finished, tmp_path):
    write_python(tmp_path)
    check_the_whole_job(demo(tmp_path, "--mode", "graph"))
    found = saved(tmp_path)
    for name, expected in saved(finished).items():
        np.testing.assert_allclose(found[name], expected, rtol=1e-4, atol=1e-4, err_msg=name)


def test_a_terminated_run_resumes_exactly(finished, tmp_path):
    write_binary(tmp_path)
    stopped = demo(tmp_path, launcher=["-c", TERMINATED])
    assert stopped.returncode == 128 + signal.SIGTERM, stopped.stderr
    resumed = demo(tmp_path)
    check_the_whole_job(resumed)
    assert "after step 3 of 6" in resumed.stdout
    np.testing.assert_equal(saved(tmp_path), saved(finished))


TWO_RANKS = ["--nproc", "2"]


@pytest.fixture(scope="module")
def finished_on_two_ranks(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ranks")
    write_binary(folder)
    check_the_whole_job(demo(folder, "--batch-size", "2", launcher=TWO_RANKS))
    return folder


@pytest.mark.parametrize(("number", "step"), [("SIGTERM", 3), ("SIGKILL", 2)])
def test_two_ranks_resume_exactly(finished_on_two_ranks, tmp_path, number, step):
    write_binary(tmp_path)
    one_stops = TERMINATED.replace("SIGTERM", number).replace("== 3", "== 3 and bar.disable")
    flags = ["--batch-size", "2", "--save-minutes", "0"]
    stopped = demo(tmp_path, *flags, launcher=[*TWO_RANKS, "-c", one_stops])
    assert stopped.returncode == 128 + getattr(signal, number), stopped.stderr
    assert "a run with 2 ranks, not 1" in demo(tmp_path, *flags).stderr
    resumed = demo(tmp_path, *flags, launcher=TWO_RANKS)
    check_the_whole_job(resumed)
    assert f"after step {step} of 6" in resumed.stdout
    np.testing.assert_equal(saved(tmp_path), saved(finished_on_two_ranks))


def test_two_ranks_on_two_hosts(finished_on_two_ranks, tmp_path):
    def start(rank, variables):
        variables |= ranks.OVER_THE_WIRE
        return demo(tmp_path, "--batch-size", "2", env=variables, prefix=hosts[rank].prefix)

    write_binary(tmp_path)
    with ranks.two_hosts() as hosts:
        first, second = ranks.side_by_side(start, 2, "10.0.0.1")
        received = hosts[0].bytes_received()
    check_the_whole_job(first)
    assert (second.returncode, second.stdout, second.stderr) == (0, "", "")
    np.testing.assert_equal(values := saved(tmp_path), saved(finished_on_two_ranks))
    assert received > 6 * sum(each.nbytes for name, each in values.items() if "moments" in name)


def test_a_damaged_checkpoint_is_refused(finished, tmp_path):
    shutil.copytree(finished, tmp_path, dirs_exist_ok=True)
    data = bytearray((path := tmp_path / "runs/resnet50.ckpt").read_bytes())
    data[data.index(saved(finished)["conv1.weight"].tobytes())] ^= 1
    path.write_bytes(data)
    run = demo(tmp_path)
    assert (run.returncode, "checksum" in run.stderr) == (2, True)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--seed 2", "is of a run with --seed 1, not 2"),
        ("--data runs", "no CIFAR-10 in runs"),
        ("--peak-rate nan", "--peak-rate must be at least 0, got nan"),
    ],
)
def test_a_refused_run_leaves_the_checkpoint(finished, tmp_path, flags, cause):
    shutil.copytree(finished, tmp_path, dirs_exist_ok=True)
    run = demo(tmp_path, *flags.split())
    assert run.returncode == 2
    assert cause in run.stderr
    np.testing.assert_equal(saved(tmp_path), saved(finished))
