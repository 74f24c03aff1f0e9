"""Each distribution is built from the same numbers in both frameworks, and asked everything."""

import copy
import math
import pickle

import numpy as np
import pytest
import torch
from oracle import differentiate, to_numpy
from parity import like_torch, refusal
from replay import TOLERANCES, Carrier, description, distance

import trivet

pytestmark = pytest.mark.filterwarnings("ignore")

# A sample of these is a formula of a fixed number of draws.
DIRECT = """
    Normal(p(-1, 2), p(0.5, 3)); Normal(1, p(2, 0.5)); Uniform(p(0.1, -1), p(0.7, 3));
    Laplace(p(-1, 2), p(0.5, 3)); Cauchy(p(-1, 2), p(0.5, 3)); Gumbel(p(-1, 2), p(0.5, 3));
    Exponential(p(0.5, 3)); LogNormal(p(-1, 0.5), p(0.5, 0.3)); HalfNormal(p(0.5, 3));
    HalfCauchy(p(0.5, 3)); Pareto(p(0.5, 2), p(5, 0.8)); Weibull(p(0.5, 2), p(1.5, 3));
    Kumaraswamy(p(2, 0.5), p(3, 2)); GeneralizedPareto(p(0, 1), p(1, 2), p(0.2, -0.4));
    ContinuousBernoulli(p(0.2, 0.51)); ContinuousBernoulli(logits=p(-3, 2));
    Bernoulli(p(0.2, 0.7)); Bernoulli(logits=p(-3, 0));
    Categorical(p([1, 2, 3], [4, 1, 1])); Categorical(logits=p(1, -2, 0.5));
    OneHotCategorical(p([1, 2, 3], [4, 1, 1])); OneHotCategoricalStraightThrough(logits=p(1, 0, 2));
    Multinomial(7, p([1, 2, 3], [4, 1, 1])); RelaxedBernoulli(p(0.8)[0], p(0.2, 0.7));
    RelaxedOneHotCategorical(p(0.8)[0], logits=p([1, 2, 0], [0, 1, 1]));
    LogisticNormal(p(-1, 0.5), p(0.5, 0.3)); Independent(Normal(p([1, 2], [3, 4]), 2), 1);
    MultivariateNormal(p([1, 2], [3, 4]), covariance()); MultivariateNormal(p(1, 2), None, covariance());
    MultivariateNormal(p(1, 2), scale_tril=p([[2, 0], [1, 1]], [[1, 0], [-2, 3]]).tril());
    LowRankMultivariateNormal(p(1, 2, 3), p([1, 0], [2, 1], [0, -1]), p([1, 2, 3], [0.5, 1, 1]));
    MixtureSameFamily(Categorical(p(1, 3)), Normal(p(-1, 2), p(0.5, 1)));
    MixtureSameFamily(Categorical(p([1, 3], [2, 1])), MultivariateNormal(p([[1, 2], [0, 0]], [[3, 4], [1, 0]]), covariance()));
    TransformedDistribution(Normal(p(0, 0.5), p(0.5, 0.3)), [TanhTransform(), AffineTransform(1, -2)]);
    TransformedDistribution(Normal(p(0), 1), AffineTransform(p([1, 2], [3, 4]), 2, event_dim=1))
"""  # noqa: E501
BY_REJECTION = """
    Gamma(p(0.3, 7), p(2, 0.5)); Chi2(p(1, 5)); InverseGamma(p(1.5, 6), p(2, 0.5));
    Beta(p(0.5, 4), p(0.7, 2)); Dirichlet(p([0.5, 0.7, 0.6], [2, 30, 4]));
    StudentT(p(1.5, 7), p(1, -2), p(0.5, 2)); FisherSnedecor(p(3, 1), p(9, 3));
    Poisson(p(0.7, 45)); Binomial(12, p(0.2, 0.9)); Binomial(200, logits=p(-1, 0.5));
    NegativeBinomial(p(3, 10.5), p(0.3, 0.8)); Geometric(p(0.2, 0.7)); Geometric(logits=p(-1, 1));
    VonMises(p(0.5, 3), p(0.4, 20))
"""
# These do not draw PyTorch's very samples from the same seed.
WISHARTS = ["Wishart(p(4, 2.5), covariance())", "Wishart(5, precision_matrix=covariance())"]


def listed(sources):
    return [source.strip() for source in sources.split(";")]


SOURCES = [*listed(DIRECT), *listed(BY_REJECTION), *WISHARTS, "LKJCholesky(3, p(0.7, 3))"]
ATTRIBUTES = """mean mode variance stddev probs logits loc scale concentration rate df param_shape
scale_tril covariance_matrix precision_matrix has_rsample has_enumerate_support""".split()  # noqa: SIM905
# PyTorch's answers to these are wrong or rough, so each has a test of its own.
FLAWED = {("Kumaraswamy", "mode"), ("VonMises", "variance"), ("VonMises", "stddev")}


def build(t, source, shift=0.0):
    """The distribution, and the float64 leaves that it depends on."""
    leaves = []

    def p(*values):
        leaves.append((t.tensor(values, dtype=t.float64) * (1 + shift)).requires_grad_())
        return leaves[-1]

    def covariance():
        root = p([2, 0.5], [-1, 1])
        return root @ root.mT

    return eval(source, {**vars(t.distributions), "p": p, "covariance": covariance}), leaves


def gradients(t, result, leaves):
    """Of a finite result. The tape is kept, since later questions share it."""
    if not result.isfinite().all():
        return []
    return [x.detach() for x in differentiate(t, [result], leaves, create_graph=True)]


def assert_near(got, want, where):
    """PyTorch's Bessel and trigamma functions, and its gamma samples, have about eight digits."""
    assert description(got) == description(want), where
    assert distance(got.double(), want.double()) <= TOLERANCES["float64"], (
        f"{where}: {got}, expected {want}"
    )


@pytest.fixture
def default_float64():
    """Otherwise PyTorch makes some of its constants in float32."""
    for t in (torch, trivet):
        t.set_default_dtype(t.float64)
    yield
    for t in (torch, trivet):
        t.set_default_dtype(t.float32)


def assert_same_answer(own, peer, question, where):
    """Trivet may answer where PyTorch has no formula. `own` and `peer` come from `build`."""
    try:
        want = question(peer[0], Carrier(torch))
    except (NotImplementedError, AttributeError):
        return
    got = question(own[0], Carrier(trivet))
    if not isinstance(want, torch.Tensor):
        assert got == want, where
        return
    assert_near(got, want, where)
    try:
        wanted = gradients(torch, want, peer[1])
    except NotImplementedError:  # the gamma distribution's cdf
        return
    for own_gradient, gradient in zip(gradients(trivet, got, own[1]), wanted, strict=True):
        if gradient.isfinite().all():
            assert_near(own_gradient, gradient, f"the gradient of {where}")


@pytest.mark.parametrize("is_expanded", [False, True], ids=["plain", "expanded"])
@pytest.mark.parametrize("source", SOURCES)
def test_formulas(source, is_expanded, default_float64):
    own, peer = build(trivet, source), build(torch, source)
    if is_expanded:
        own, peer = ((d.expand((3, *d.batch_shape)), leaves) for d, leaves in (own, peer))
    torch.manual_seed(0)
    value = peer[0].sample((2,))
    quantile = torch.rand(value.shape, dtype=torch.float64)
    questions = {
        "the shapes": lambda d, _: (tuple(d.batch_shape), tuple(d.event_shape)),
        "the support": lambda d, _: (d.support.is_discrete, d.support.event_dim),
        "the check": lambda d, carry: d.support.check(carry(value)),
        "the constraints": lambda d, _: sorted(d.arg_constraints),
        "the sample": lambda d, _: (str(d.sample().dtype), tuple(d.sample((4, 1)).shape)),
        "log_prob": lambda d, carry: d.log_prob(carry(value)),
        "cdf": lambda d, carry: d.cdf(carry(value)),
        "icdf": lambda d, carry: d.icdf(carry(quantile)),
        "entropy": lambda d, _: d.entropy(),
        "the listed support": lambda d, _: d.enumerate_support(),
        "the compact support": lambda d, _: d.enumerate_support(expand=False),
        **{name: lambda d, _, name=name: getattr(d, name) for name in ATTRIBUTES},
    }
    for where, question in questions.items():
        if (class_of(source).__name__, where) not in FLAWED:
            assert_same_answer(own, peer, question, where)


def test_the_mode_of_kumaraswamy_is_the_peak_of_its_density():
    distribution, grid = trivet.distributions.Kumaraswamy(2, 3), trivet.linspace(0.01, 0.99, 99)
    assert abs(distribution.mode - grid[distribution.log_prob(grid).argmax()]) < 0.01


def test_the_variance_of_von_mises_is_its_integral(default_float64):
    distribution = trivet.distributions.VonMises(0, trivet.tensor([0.4, 20]))
    angles = trivet.arange(200).unsqueeze(1) * (2 * math.pi / 200)
    mean_cosine = 2 * math.pi * (distribution.log_prob(angles).exp() * angles.cos()).mean(0)
    trivet.testing.assert_close(distribution.variance, 1 - mean_cosine, rtol=0, atol=1e-12)


def test_the_divergence_of_wisharts_is_the_mean_log_ratio():
    trivet.manual_seed(0)
    p, q = (build(trivet, source)[0] for source in WISHARTS)
    samples = p.sample((5000,))
    ratios = p.log_prob(samples) - q.log_prob(samples)
    error = trivet.distributions.kl_divergence(p, q) - ratios.mean(0)
    assert (error.abs() < 5 * ratios.std(0) / math.sqrt(len(ratios))).all()


@pytest.mark.parametrize("source", listed(DIRECT) + listed(BY_REJECTION))
def test_draws_pytorchs_samples(source):
    def draws(t):
        (distribution, leaves), _ = build(t, source), t.manual_seed(0)
        samples = [distribution.sample(), distribution.sample((99, 2))]
        # PyTorch only approximates the gradient of a sample by rejection.
        if distribution.has_rsample and source in listed(DIRECT):
            moving = distribution.rsample((3,))
            samples += [moving, *gradients(t, moving, leaves)]
        return [*samples, t.rand(1)]

    for i, (got, want) in enumerate(zip(draws(trivet), draws(torch), strict=True)):
        assert got.requires_grad == want.requires_grad
        assert_near(got, want, f"result {i}")


def gap_limit(count):
    """One honest sampler in a million exceeds this."""
    return math.sqrt(math.log(2e6) / count)


def greatest_gap(own, peer):
    """Between two empirical distribution functions: the Kolmogorov-Smirnov statistic."""
    points = np.concatenate([own, peer])
    below = [np.searchsorted(np.sort(x), points, side="right") / len(x) for x in (own, peer)]
    return np.abs(below[0] - below[1]).max()


@pytest.mark.parametrize("source", WISHARTS)
def test_samples_are_spread_as_pytorchs(source):
    count = 20_000

    def columns(t):
        t.manual_seed(0)
        return to_numpy(build(t, source)[0].sample((count,))).reshape(count, -1).T

    assert max(map(greatest_gap, columns(trivet), columns(torch))) < gap_limit(count)


@pytest.mark.parametrize("concentration", [0.7, 3.0])
def test_every_lkj_correlation_has_the_same_beta_distribution(concentration):
    """PyTorch's own samples do not, so they are no oracle."""
    size, count, d = 4, 20_000, trivet.distributions
    trivet.manual_seed(0)
    factors = d.LKJCholesky(size, concentration).sample((count,))
    shape = concentration - 1 + size / 2
    expected = to_numpy(2 * d.Beta(shape, shape).sample((count,)) - 1)
    for correlations in to_numpy(d.utils.tril_matrix_to_vec(factors @ factors.mT, -1)).T:
        assert greatest_gap(correlations, expected) < gap_limit(count)


@pytest.mark.parametrize("shape", [0.05, 0.6, 3.0, 400.0])
def test_a_gamma_sample_keeps_its_quantile(shape):
    trivet.manual_seed(0)
    shapes = trivet.full((50,), shape, dtype=trivet.float64, requires_grad=True)
    samples = trivet.distributions.Gamma(shapes, 1).rsample()
    (slopes,) = trivet.autograd.grad(samples.sum(), shapes)
    x, step = torch.from_numpy(to_numpy(samples)), 1e-5 * shape
    below, at, above = (torch.distributions.Gamma(x * 0 + shape + d, 1) for d in (-step, 0, step))
    expected = (below.cdf(x) - above.cdf(x)) / (2 * step) / at.log_prob(x).exp()
    np.testing.assert_allclose(to_numpy(slopes), expected, rtol=1e-4)


@pytest.mark.parametrize(
    "source",
    [
        "Beta(p(0.5, 4), p(0.7, 2))",
        "Dirichlet(p(0.5, 2, 9))",
        "StudentT(p(9), p(1), p(2))",
        "Wishart(p(4), covariance())",
    ],
)
def test_the_gradient_of_samples_averages_to_that_of_the_mean(source):
    trivet.manual_seed(0)
    distribution, leaves = build(trivet, source)
    exact = gradients(trivet, distribution.mean, leaves)
    estimate = differentiate(trivet, [distribution.rsample((10_000,)).mean(0)], leaves, False)
    scale = max(x.abs().max() for x in exact)
    for got, want in zip(estimate, exact, strict=True):
        assert (got - want).abs().max() < 0.05 * scale


def class_of(source):
    return getattr(torch.distributions, source.partition("(")[0])


@pytest.mark.parametrize("first", [source for source in SOURCES if source not in WISHARTS])
def test_every_divergence_that_pytorch_has(first):
    """Its divergence of two Wisharts can be negative, so that is no oracle."""
    for second in SOURCES:
        if torch.distributions.kl._dispatch_kl(class_of(first), class_of(second)) is NotImplemented:
            continue
        own, peer = (
            ((t, p, q), p_leaves + q_leaves)
            for t in (trivet, torch)
            for (p, p_leaves), (q, q_leaves) in [(build(t, first), build(t, second, 0.05))]
        )
        _, p, q = peer[0]
        if p.event_shape == q.event_shape:
            assert_same_answer(
                own, peer, lambda x, _: x[0].distributions.kl_divergence(*x[1:]), second
            )


@like_torch
def test_divergences_with_impossible_outcomes(t):
    d = t.distributions
    sure, fair = d.Categorical(t.tensor([1.0, 0.0])), d.Categorical(t.tensor([0.5, 0.5]))
    masked = d.Categorical(logits=t.tensor([0.0, -math.inf]))
    pairs = [(sure, fair), (fair, sure), (masked, fair), (fair, masked), (masked, masked)]
    pairs += [(d.Bernoulli(a), d.Bernoulli(b)) for a, b in [(0.0, 0.5), (0.5, 0.0), (1.0, 1.0)]]
    return [d.kl_divergence(*pair) for pair in pairs], masked.entropy()


@like_torch
def test_a_users_own_exponential_family(t):
    class Waiting(t.distributions.ExponentialFamily):
        arg_constraints = {"rate": t.distributions.constraints.positive}  # noqa: RUF012
        _natural_params = property(lambda self: (-self.rate,))
        _mean_carrier_measure = 0

        def __init__(self, rate):
            self.rate = rate
            super().__init__(rate.shape)

        def _log_normalizer(self, x):
            return -(-x).log()

    class Special(Waiting):
        pass

    p, q, kl = Waiting(t.tensor([1.0, 3.0])), Waiting(t.tensor([2.0, 0.5])), t.distributions.kl
    kl.register_kl(Special, Waiting)(lambda p, q: p.rate)
    results = p.entropy(), kl.kl_divergence(p, q), kl.kl_divergence(Special(p.rate), q)
    return [x.detach() for x in results], refusal(lambda: Waiting(-p.rate))


@pytest.mark.parametrize(
    "source",
    [
        "Normal(0, p(-1))",
        "Normal(p(float('nan')), 1)",
        "Normal('0', 1)",
        "Normal(p(0, 1), 1).log_prob(p(1, 2, 3))",
        "Normal(0, 1).log_prob(0.5)",
        "Uniform(2, 1)",
        "Uniform(0, 1).log_prob(p(2))",
        "Bernoulli()",
        "Bernoulli(0.5, 0.5)",
        "Bernoulli(0.5).log_prob(p(0.5))",
        "Bernoulli(0.5).rsample()",
        "Categorical(p(1)[0])",
        "Categorical(p(-1, 2))",
        "Categorical(p(1, 2)).log_prob(p(2))",
        "Binomial(p(2, 3), 0.5).enumerate_support()",
        "Geometric(0.0)",
        "Dirichlet(p(1, 1)).log_prob(p(0.5, 0.6))",
        "Independent(Normal(0, 1), 1)",
        "MultivariateNormal(p(0, 0), p([1, 2], [2, 1]))",
        "MultivariateNormal(p(0, 0), scale_tril=p([1, 2], [0, 1]))",
        "MultivariateNormal(p(0, 0), covariance(), covariance())",
        "MixtureSameFamily(Categorical(p(1, 1, 1)), Normal(p(0, 0), 1))",
        "Wishart(0.5, covariance())",
        "LKJCholesky(1)",
        "kl_divergence(Normal(0, 1), Poisson(1))",
    ],
)
def test_refuses_what_pytorch_refuses(source):
    assert refusal(lambda: build(trivet, source)) == refusal(lambda: build(torch, source))


@like_torch
def test_validation_can_be_turned_off(t):
    d = t.distributions
    unchecked = d.Uniform(0, 1, validate_args=False).expand([2]).log_prob(t.tensor([0.5, 2]))
    d.Distribution.set_default_validate_args(False)
    try:
        return unchecked, d.Normal(0, -1).scale
    finally:
        d.Distribution.set_default_validate_args(True)


@like_torch
def test_repr(t):
    d, x = t.distributions, t.ones(2)
    shown = d.Normal(0, 1), d.Categorical(logits=x), d.Independent(d.Gamma(x, 1), 1)
    return [repr(item) for item in (*shown, d.constraints.unit_interval, d.ExpTransform().inv)]


@pytest.mark.parametrize("source", SOURCES)
def test_survives_a_pickle_and_runs_in_graph_mode(source):
    def scored(distribution):
        trivet.manual_seed(0)
        return distribution.log_prob(distribution.sample((2,)))

    with trivet.no_grad():
        distribution, _ = build(trivet, source)
    expected = scored(distribution)
    twin = copy.copy(pickle.loads(pickle.dumps(distribution)))
    trivet.testing.assert_close(trivet.compile(scored)(twin), expected)


@like_torch
def test_the_ops_that_draw(t):
    generator, x = t.Generator().manual_seed(1), t.tensor([[0.0, 0.5], [9.0, 300.0]])
    return (
        t.poisson(x.t(), generator),
        t.binomial(x.floor(), t.tensor([[0.5, 0.5], [1.0, 0.2]]), generator),
        t._standard_gamma(x[1], generator),
        t.poisson(x[:0]),
        refusal(lambda: t.poisson(-x)),
    )
