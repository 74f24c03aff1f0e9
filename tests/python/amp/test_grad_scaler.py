import io
import math
import pickle

import pytest
import torch
from parity import like_torch, refusal

import trivet


def setting(t, **options):
    w = t.arange(1.0, 7).reshape(2, 3).t().requires_grad_()
    return w, t.optim.SGD([w], 0.1, momentum=0.5), t.amp.GradScaler("cpu", **options)


def train(w, optimizer, scaler, factors):
    log = []
    for factor in factors:
        optimizer.zero_grad()
        scaler.scale((w * w).sum() * factor).backward()
        scaler.step(optimizer)
        scaler.update()
        log.append((w.detach().clone(), list(scaler.state_dict().items())))
    return log


@like_torch
def test_scale_follows_the_overflows(t):
    parts = setting(t, init_scale=64, growth_factor=4.0, backoff_factor=0.25, growth_interval=2)
    return train(*parts, [1, math.inf, 1, 1, 1, math.nan, -math.inf, 1, 1])


@like_torch
def test_scale_never_grows_to_infinity(t):
    return train(*setting(t, init_scale=2.0**126, growth_interval=1), [0, 0, 0])


@like_torch
def test_each_optimizer_skips_for_itself(t):
    (a, first, scaler), (b, second, _) = setting(t), setting(t)
    for loss in scaler.scale([a.sum(), b.sum() * math.inf]):
        loss.backward()
    scaler.unscale_(first)
    norm = t.nn.utils.clip_grad_norm_([a], 1.0)
    scaler.step(first)
    scaler.step(second)
    scaler.update()
    return a, b, norm, scaler.get_scale()


@like_torch
def test_scale_can_be_set(t):
    w, _, scaler = setting(t)
    seen = []
    for scale in (3.0, t.tensor([5.0])):
        scaler.scale(w)
        scaler.update(scale if isinstance(scale, float) else scale[0])
        seen.append(scaler.scale((w, [w.half()])))
    return seen


@like_torch
def test_disabled_scaler_only_steps(t):
    w, optimizer, scaler = setting(t, enabled=False)
    return train(w, optimizer, scaler, [1, 1]), scaler.get_scale(), scaler.scale(w) is w


@like_torch
def test_misuse_is_refused(t):
    w, optimizer, scaler = setting(t)
    seen = [refusal(lambda: scaler.step(optimizer)), refusal(scaler.update)]
    seen += [refusal(lambda: scaler.scale(1.0)), refusal(lambda: scaler.load_state_dict({}))]
    seen.append(refusal(lambda: setting(t, growth_factor=1.0)))
    scaler.scale(w.sum()).backward()
    seen += [refusal(scaler.update), refusal(lambda: scaler.step(optimizer, closure=print))]
    scaler.unscale_(optimizer)
    seen += [refusal(lambda: scaler.unscale_(optimizer)), refusal(lambda: pickle.dumps(scaler))]
    scaler.step(optimizer)
    seen += [refusal(lambda: scaler.step(optimizer)), refusal(lambda: scaler.unscale_(optimizer))]
    half = t.ones(2, dtype=t.float16, requires_grad=True)
    scaler.scale(half.sum()).backward()
    return [*seen, refusal(lambda: scaler.unscale_(t.optim.SGD([half], 0.1)))]


def test_without_cuda_its_scaler_warns_and_is_off():
    with pytest.warns(UserWarning, match="CUDA is not available"):
        assert not trivet.cuda.amp.GradScaler().is_enabled()


@pytest.mark.parametrize(("writer", "reader"), [(torch, trivet), (trivet, torch)])
def test_state_crosses_frameworks(writer, reader):
    *parts, scaler = setting(writer, growth_interval=3)
    train(*parts, scaler, [math.inf, 1])
    file = io.BytesIO()
    writer.save(scaler.state_dict(), file)
    *own_parts, restored = setting(reader)
    restored.load_state_dict(reader.load(io.BytesIO(file.getvalue())))
    train(*parts, scaler, [1, 1, 1])
    train(*own_parts, restored, [1, 1, 1])
    assert restored.state_dict() == scaler.state_dict()


def test_pickling_keeps_the_state():
    *parts, scaler = setting(trivet)
    train(*parts, scaler, [math.inf, 1])
    assert pickle.loads(pickle.dumps(scaler)).state_dict() == scaler.state_dict()


def test_a_scale_of_zero_does_not_ruin_the_weights():
    w, *parts = setting(trivet, init_scale=0.0)
    train(w, *parts, [1])
    assert w.isfinite().all()


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32", "float64", "complex64"])
@pytest.mark.parametrize("bad", [math.inf, -math.inf, math.nan])
def test_one_bad_element_is_found(dtype, bad):
    dtype, all_finite = getattr(trivet, dtype), trivet._C.internal.all_finite
    large = trivet.full((300, 301), trivet.finfo(dtype).max, dtype=dtype)
    tensors = [trivet.tensor(1), trivet.empty(0, 2), large, trivet.tensor(1.0)]
    assert all_finite(tensors) and all_finite([])
    large[-1, -1] = bad
    assert not all_finite(tensors)
    assert all_finite([large[:, :-1]])
