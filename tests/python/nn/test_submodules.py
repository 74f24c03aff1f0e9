"""`nn.attention`, `nn.grad`, and the methods of rarer layers, against PyTorch's."""

import importlib

import pytest
from parity import compare, like_torch, refusal


@pytest.mark.parametrize("corner", ["upper_left", "lower_right"])
@pytest.mark.parametrize("keys", [3, 5])
def test_causal_bias(corner, keys):
    def program(t):
        t.manual_seed(0)
        bias = importlib.import_module(f"{t.__name__}.nn.attention.bias")
        mask, attend = (
            getattr(bias, f"causal_{corner}")(3, keys),
            t.nn.functional.scaled_dot_product_attention,
        )
        q, k, v = t.randn(1, 2, 3, 4), t.randn(1, 2, keys, 4), t.randn(1, 2, keys, 4)
        both = refusal(lambda: attend(q, k, v, mask, is_causal=True))
        return attend(q, k, v, mask), attend(q, k, v, attn_mask=mask, scale=2), repr(mask), both

    compare(program)


@like_torch
def test_the_choice_of_a_kernel_is_undone(t):
    attention, cuda = importlib.import_module(f"{t.__name__}.nn.attention"), t.backends.cuda
    with attention.sdpa_kernel(attention.SDPBackend.MATH):
        inside = cuda.flash_sdp_enabled(), cuda.math_sdp_enabled()
    return inside, cuda.flash_sdp_enabled()


@pytest.mark.parametrize("rank", [1, 2, 3])
def test_gradients_of_convolutions(rank):
    def program(t):
        t.manual_seed(0)
        options = {"stride": 2, "padding": 1, "groups": 2}
        x, w = t.randn(2, 4, *[5] * rank), t.randn(6, 2, *[2] * rank)
        seed = t.randn_like(getattr(t, f"conv{rank}d")(x, w, **options))
        return (
            getattr(t.nn.grad, f"conv{rank}d_input")(x.shape, w, seed, **options),
            getattr(t.nn.grad, f"conv{rank}d_weight")(x, w.shape, seed, **options),
        )

    compare(program)


@like_torch
def test_adaptive_softmax(t):
    t.manual_seed(0)
    make = t.nn.AdaptiveLogSoftmaxWithLoss
    layer, x = make(8, 7, [2, 5], div_value=2), 4 * t.randn(20, 8)
    misuses = [
        lambda: make(8, 7, []),
        lambda: make(8, 7, [5, 2]),
        lambda: make(8, 7, [2, 7]),
        lambda: layer(x, t.full((20,), 7)),
        lambda: layer(x, t.zeros(3).long()),
    ]
    return layer.log_prob(x), layer.predict(x), layer(x[0], t.tensor(6)), [*map(refusal, misuses)]


@like_torch
def test_a_packed_sequence_converts_its_data(t):
    packed = t.nn.utils.rnn.pack_sequence([t.ones(1), t.ones(2)], enforce_sorted=False)
    names = ["byte", "char", "short", "int", "long", "half", "float", "double", "cpu"]
    return [tuple(getattr(packed, name)()) for name in names], packed.is_cuda
