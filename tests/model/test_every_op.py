"""Each op case is traced, rewritten in a few ops, and run for another size."""

import warnings

import numpy as np
import pytest
from oracle import Framework, N, flatten, make_tensor, to_numpy

import trivet
from trivet._model import Program, TracerWarning, trace
from trivet.selftest.cases import all_cases

# About what the most frugal writer knows.
FEW_OPS = """abs acos acosh add amax arange argmax argwhere asin asinh atan atan2 atanh avg_pool2d
cat convolution cos cumsum div eq erf exp expand floor floor_divide full gather gt index_put
index_select log logical_and logical_not logical_or lt matmul max_pool2d maximum minimum mul permute
pow prod reshape round shape_as_tensor sin size_as_tensor slice sqrt sub sum tanh to topk where"""
# The ops that those cannot express, at least for some arguments. Any other refusal is a failure.
BEYOND_THEM = """adaptive_avg_pool2d adaptive_max_pool1d_with_indices
adaptive_max_pool2d_with_indices affine_grid airy_ai alpha_dropout angle as_strided
as_strided_scatter avg_pool3d bernoulli bernoulli_ bessel_j0 bessel_j1 bessel_y0 bessel_y1 bincount
bitwise_and bitwise_left_shift cauchy_ combinations complex conj cosine_embedding_loss cross_entropy
ctc_loss cummax cumprod digamma dropout dropout1d embedding embedding_bag entr erfinv exponential_
fold fractional_max_pool frexp gaussian_nll_loss gcd grid_sample gru gumbel_softmax hash_tensor
heaviside hinge_embedding_loss histc histogram histogram_edges i0 i0e i1 i1e igamma index_reduce
interpolate ldexp lgamma log_ndtr logsumexp lp_pool3d lstm margin_ranking_loss
max_pool1d_with_indices max_pool2d_with_indices max_pool3d max_pool3d_with_indices median mode
modified_bessel_k0 modified_bessel_k1 mse_loss multi_head_attention_forward multilabel_margin_loss
multilabel_soft_margin_loss multinomial mvlgamma nanmedian ndtri nextafter nonzero_static normal
normal_ one_hot orthogonal_polynomial poisson_nll_loss polygamma put rand rand_like randint randn
randn_like random_ randperm renorm repeat_interleave rnn_relu rnn_tanh rrelu
scaled_dot_product_attention scaled_modified_bessel_k0 scaled_modified_bessel_k1 scatter
scatter_reduce segment_reduce soft_margin_loss spherical_bessel_j0 sum_to_size tensor_split
triplet_margin_loss uniform_ unique unique_consecutive vander var vdot view view_as_complex
view_as_real zeta"""
# Cases that a model does not repeat, by a word of theirs.
UNLIKE_A_MODEL = [
    "autograd.grad",  # a backward pass is not traced
    "scaled_real_part",  # nor is a write through a view of another dtype
    "seeded",  # a generator is seeded once, while tracing
    "x[::2].normal_",  # the order of PyTorch's draws depends on strides, which a model lacks
    "special(x).topk",  # the rewritten remainder may have the other sign of zero
]
TOLERANCE = {trivet.float16: 2e-2, trivet.bfloat16: 1e-1}


def is_like_a_model(case):
    return not case.raises and not any(word in case.text for word in UNLIKE_A_MODEL)


def inputs_of(case, n):
    rng = np.random.default_rng(n)
    return [make_tensor(trivet, spec.draw(rng, n), spec.dtype) for spec in case.inputs]


def assert_agree(traced, program, inputs):
    results = []
    for function in (traced, program):
        trivet.manual_seed(0)
        results.append(function(*[x.clone() for x in inputs]))
    for actual, expected in zip(*results, strict=True):
        assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
        limit = TOLERANCE.get(expected.dtype, 1e-4)
        np.testing.assert_allclose(to_numpy(actual), to_numpy(expected), limit, limit)


@pytest.mark.parametrize("case", list(filter(is_like_a_model, all_cases())))
def test_op(case):
    def program(*inputs):
        results = flatten(case.function(Framework(trivet), *inputs))
        return [x for x in results if isinstance(x, trivet.Tensor)] or [trivet.ones(1)]

    dynamic = {
        i: {dim: N for dim, size in enumerate(spec.shape) if size == N}
        for i, spec in enumerate(case.inputs)
    }
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model = trace(program, inputs_of(case, 3), dynamic_dims=dynamic)
    programs = [Program(model)]
    try:
        programs.append(Program(model.in_terms_of(FEW_OPS.split())))
    except NotImplementedError as refusal:
        assert str(refusal).split("'")[1] in BEYOND_THEM.split()
    has_doubts = any(warning.category is TracerWarning for warning in caught)
    for n in (3,) if has_doubts else (3, 5):
        for traced in programs:
            assert_agree(traced, program, inputs_of(case, n))


F = trivet.nn.functional
EXTREMES = {
    trivet.uint8: [0, 1, 20, 200, 255],
    trivet.int8: [-128, -3, 0, 20, 127],
    trivet.float16: [0, 0.1, 11.5, -15, 300, -300, 6e4],
}
# Their results fit, but the steps of a plain rewrite would not.
IN_SEVERAL_STEPS = {
    "extremes": lambda x: [x.amin(), x.argmin(), *x.min(0)],
    "functions": lambda x: [F.softsign(x), x.sinh(), x.cosh(), x.sinc()],
    "products": lambda x: [x.float().sub(x, alpha=-3), x.float().addcmul(x, x, value=0.5)],
    "rests": lambda x: [x.fmod(trivet.inf), x % 7],
}
OF_FLOATS = {
    "softplus": lambda x: [F.softplus(x), F.logsigmoid(x)],
    "distances": lambda x: [x.hypot(x[:, None] / 4), x.lerp(-x, 0.5), F.mse_loss(x[:6], x[:6] * 0)],
}


@pytest.mark.parametrize(
    ("name", "dtype"),
    [(name, dtype) for name in IN_SEVERAL_STEPS for dtype in EXTREMES]
    + [(name, trivet.float16) for name in OF_FLOATS],
    ids=str,
)
def test_no_step_of_a_rewrite_overflows(name, dtype):
    program = (IN_SEVERAL_STEPS | OF_FLOATS)[name]
    inputs = [trivet.tensor(EXTREMES[dtype], dtype=dtype)]
    rewritten = trace(program, inputs).in_terms_of(FEW_OPS.split())
    assert_agree(Program(rewritten), program, inputs)
