"""A machine with no accelerator, as programs see it. test_cli.py covers `--device`."""

import pytest
import torch

import trivet


def test_no_accelerator_is_reported():
    assert not trivet.cuda.is_available()
    assert not trivet.backends.mps.is_available()
    assert trivet.accelerator.current_accelerator() is None
    assert trivet.accelerator.device_count() == 0
    assert trivet.cuda.get_rng_state_all() == []


@pytest.mark.parametrize(
    "call",
    [
        lambda cuda: cuda.set_device(0),
        lambda cuda: cuda.synchronize(),
        lambda c: c.get_device_name(),
    ],
)
def test_using_one_names_the_remedy(call):
    with pytest.raises(RuntimeError, match="--device cpu"):
        call(trivet.cuda)


def test_seeding_cuda_leaves_the_cpu_stream_alone():
    trivet.manual_seed(1)
    trivet.cuda.manual_seed(2)
    assert trivet.initial_seed() == 1


def test_backend_flags_are_restored():
    cudnn = trivet.backends.cudnn
    with cudnn.flags(benchmark=True):
        assert (cudnn.enabled, cudnn.benchmark) == (False, True)
    assert (cudnn.enabled, cudnn.benchmark) == (True, False)
    with cudnn.flags(fp32_precision="ieee"):
        assert (cudnn.fp32_precision, cudnn.allow_tf32) == ("ieee", False)
    assert (cudnn.fp32_precision, cudnn.allow_tf32) == ("none", True)


def test_attention_switches_are_separate():
    cuda = trivet.backends.cuda
    cuda.enable_flash_sdp(False)
    assert (cuda.flash_sdp_enabled(), cuda.math_sdp_enabled()) == (False, True)
    cuda.enable_flash_sdp(True)


def test_cpu_capability():
    assert trivet.backends.cpu.get_cpu_capability() == torch.backends.cpu.get_cpu_capability()
