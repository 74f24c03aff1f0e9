"""The `npu` back end, on the simulator. A process has one chip, so each test runs a program."""

import json
import platform
import textwrap
from pathlib import Path

import pytest
from launcher import ROOT, command, output_of

PROGRAMS = Path(__file__).with_name("programs")
# How close a float32 product comes: the older chips round its inputs to float16.
TOLERANCE = {"Ascend910B4": 1e-5, "Ascend910A": 4e-3, "Ascend310P3": 4e-3}
TRAINING_CHIPS = ["Ascend910B4", "Ascend910A"]


def simulate(chip, code, *options, **settings):
    program = "import torch\n" + textwrap.dedent(code)
    return command("run", "--strict", "--simulate", chip, *options, "-c", program, **settings)


def printed(*arguments, **settings):
    run = simulate(*arguments, **settings)
    assert run.returncode == 0, run.stderr
    return run.stdout.split()


@pytest.mark.parametrize(
    ("chip", "mode"), [*((chip, "eager") for chip in TOLERANCE), ("Ascend910B4", "graph")]
)
def test_kernels_agree_with_the_cpu(chip, mode):
    options = ["--strict", "--simulate", chip, "--mode", mode]
    run = command("run", *options, PROGRAMS / "kernels.py", TOLERANCE[chip])
    assert run.returncode == 0, run.stderr


@pytest.mark.parametrize("chip", TRAINING_CHIPS)
def test_networks_train_without_the_host(chip):
    program = PROGRAMS / "training.py"
    text = output_of("--strict", "--simulate", chip, program, env={"PYTHONPATH": f"{ROOT}/bench"})
    losses = json.loads(text)
    assert losses["npu"] == pytest.approx(losses["cpu"], rel=10 * TOLERANCE[chip])


@pytest.mark.parametrize("chip", TRAINING_CHIPS)
def test_program_of_128_pieces(chip):
    program = ROOT / "tests/cases/many_pieces_gradient.py"
    found = json.loads(output_of("--strict", "--simulate", chip, program))
    expected = json.loads(program.with_suffix(".expected.json").read_text())
    for mode in ("eager", "graph"):
        for name, values in expected[mode].items():
            assert found[mode][name] == pytest.approx(values, rel=1e-2)


def test_chip_refuses_128_pieces_that_are_not_chunked():
    code = "torch.stack(torch.ones(128, 2, device='npu').unbind())"
    run = simulate("Ascend910A", code, env={"TRIVET_CHUNK": "0"})
    assert run.returncode == 1
    assert "aclnnCat failed with error 161002" in run.stderr


@pytest.mark.parametrize(
    ("chip", "mode", "is_exact"),
    [
        ("Ascend910A", "allow_fp32_to_fp16", False),
        ("Ascend910A", "must_keep_origin_dtype", True),
        ("Ascend910B4", "allow_fp32_to_fp16", True),
        ("Ascend910B4", "force_fp16", False),
    ],
)
def test_precision_mode(chip, mode, is_exact):
    code = f"""
        import mindspore as ms
        ms.set_context(device_target="Ascend", ascend_config={{"precision_mode": "{mode}"}})
        x = torch.full((1, 1, 2), 4097.0)
        print((x @ torch.ones(2, 2)).max().item(), torch.conv1d(x, torch.ones(1, 1, 2)).item())
    """
    assert printed(chip, code) == ["8194.0" if is_exact else "8192.0"] * 2


def test_an_option_does_not_reach_back_to_recorded_calls():
    code = """
        @torch.compile
        def products(x, ones):
            before = x @ ones
            torch.npu.set_option({"ALLOW_MATMUL_HF32": "enable"})
            return before, x @ ones

        x = torch.full((2, 2), 4097.0, device="npu")
        print(*(y.max().item() for y in products(x, torch.ones_like(x))))
    """
    assert printed("Ascend910B4", code) == ["8194.0", "8192.0"]


def test_mindspore_makes_tensors_from_numpy_on_its_device():
    code = """
        import mindspore as ms, numpy as np
        ms.set_device("Ascend", 2)
        print(ms.Tensor.from_numpy(np.ones(2, "f")) + ms.Tensor(np.ones(2, "f")))
    """
    assert printed("Ascend910B4", code) == ["[2.", "2.]"]


@pytest.mark.parametrize("chip", TRAINING_CHIPS)
def test_loss_scaler_sees_an_overflow_in_any_optimizer(chip):
    code = """
        weights = [torch.ones(1, device="npu", requires_grad=True) for _ in range(2)]
        optimizers = [torch.optim.SGD([weight], lr=0.25) for weight in weights]
        scaler = torch.amp.GradScaler("npu", init_scale=2.0**16)
        for _ in range(2):
            scaler.scale(torch.cat(weights).half().float().sum()).backward()
            for optimizer in optimizers:
                scaler.step(optimizer)
                optimizer.zero_grad()
            scaler.update()
            print(scaler.get_scale(), *(weight.item() for weight in weights))
    """
    assert printed(chip, code) == ["32768.0", "1.0", "1.0", "32768.0", "0.75", "0.75"]


def test_cards_serve_any_thread_and_outlast_running_out_of_memory():
    code = """
        from concurrent.futures import ThreadPoolExecutor
        try:
            torch.zeros(2**40, device="npu:3")
        except torch.OutOfMemoryError:
            print("full")
        x = torch.arange(4.0, device="npu:3")
        y = ThreadPoolExecutor().submit(lambda: (x * 2).to("npu:7") + 1).result()
        print(y.device, y.sum().item())
    """
    assert printed("Ascend910B4", code) == ["full", "npu:7", "16.0"]


def test_saved_tensor_returns_to_its_card(tmp_path):
    code = """
        torch.save(torch.arange(3, device="npu:5"), "saved.pt")
        loaded = torch.load("saved.pt")
        print(loaded.device, *loaded.tolist())
    """
    assert printed("Ascend910B4", code, cwd=tmp_path) == ["npu:5", "0", "1", "2"]


def test_device_option_moves_a_cuda_program_to_the_simulator():
    assert printed("Ascend310P3", "print(torch.ones(1).cuda().device)", "--device=npu") == ["npu:0"]


def test_unknown_chip():
    run = simulate("Ascend910", "pass")
    assert (run.returncode, "Ascend910B4" in run.stderr) == (2, True)


def test_no_visible_card():
    code = "torch.ones(1, device='npu')"
    run = simulate("Ascend910A", code, env={"ASCEND_RT_VISIBLE_DEVICES": "9"})
    assert "CANN finds no card" in run.stderr


@pytest.mark.parametrize(
    ("release", "remedy"), [("7.0.0", "CANN 7.0.0 is too old"), ("8.0.RC3", "cannot load CANN")]
)
def test_unusable_cann_names_the_remedies(tmp_path, release, remedy):
    for name, text in {
        f"{platform.machine()}-linux/ascend_toolkit_install.info": f"arch=any\nversion={release}\n",
        "lib64/libascendcl.so": "not a library",
    }.items():
        (tmp_path / name).parent.mkdir()
        (tmp_path / name).write_text(text)
    environment = {"ASCEND_HOME_PATH": str(tmp_path), "TRIVET_SIMULATE": ""}
    run = command("run", "-c", "import torch; torch.ones(1, device='npu')", env=environment)
    assert run.returncode == 1
    for advice in (remedy, "set_env.sh", "--simulate", "--device cpu"):
        assert advice in run.stderr
