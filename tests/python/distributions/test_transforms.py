"""Transforms and constraints, against PyTorch's."""

import pytest
from oracle import differentiate
from parity import compare, like_torch, refusal

pytestmark = pytest.mark.filterwarnings("ignore")


def build(t, source):
    d = t.distributions
    return eval(source, {**vars(d), **vars(d.constraints), "t": t})


def point(t):
    t.manual_seed(0)
    return t.randn(2, 3, 3, dtype=t.float64, requires_grad=True)


@pytest.mark.parametrize(
    "source",
    [
        "ExpTransform()",
        "SigmoidTransform()",
        "SoftplusTransform()",
        "TanhTransform()",
        "AbsTransform()",
        "AffineTransform(1, -2)",
        "AffineTransform(t.ones(3), t.arange(1.0, 4).double(), event_dim=1).inv",
        "ComposeTransform([ExpTransform(), PowerTransform(t.tensor(-2.0))])",
        "ComposeTransform([TanhTransform(), StickBreakingTransform(), ExpTransform().inv])",
        "ComposeTransform([])",
        "CumulativeDistributionTransform(Normal(t.zeros(()).double(), 2))",
        "SoftmaxTransform()",
        "StickBreakingTransform()",
        "CorrCholeskyTransform()",
        "LowerCholeskyTransform()",
        "PositiveDefiniteTransform()",
        "ReshapeTransform(t.Size([3, 3]), t.Size([9]))",
        "IndependentTransform(ExpTransform(), 2)",
        "CatTransform([ExpTransform(), TanhTransform()], -1, [1, 2])",
        "StackTransform([ExpTransform(), AffineTransform(0, 3)])",
        *(
            f"{registry}({constraint})"
            for registry in ("biject_to", "transform_to")
            for constraint in (
                "real_vector",
                "positive",
                "less_than(2)",
                "unit_interval",
                "interval(-1, 3)",
                "simplex",
                "corr_cholesky",
                "cat([positive, real], -1, [2, 1])",
                "stack([positive, unit_interval])",
            )
        ),
        "transform_to(lower_cholesky)",
        "transform_to(positive_definite)",
    ],
)
def test_transform(source):
    def program(t):
        transform, x = build(t, source), point(t)
        y = transform(x)
        results = [y, transform.inv(y)]
        if transform.bijective:
            results += [
                transform.log_abs_det_jacobian(x, y),
                transform.inv.log_abs_det_jacobian(y, x),
            ]
        return (
            [result.detach() for result in results],
            differentiate(t, results, [x], create_graph=False),
            (transform.bijective, transform.domain.event_dim, transform.codomain.event_dim),
            (transform.forward_shape(x.shape), transform.inverse_shape(y.shape)),
            (transform.codomain.check(y), transform.inv.inv == transform),
        )

    compare(program)


@like_torch
def test_a_cache_inverts_what_has_rounded_off(t):
    x, d = t.tensor([30.0]), t.distributions
    cached, chain = d.TanhTransform(cache_size=1), d.ComposeTransform([d.TanhTransform()])
    squashed = d.TransformedDistribution(d.Normal(x, 1), cached, validate_args=False)
    chain, _ = chain.with_cache(), t.manual_seed(0)
    return cached.inv(cached(x)) is x, chain.inv(chain(x)), squashed.log_prob(squashed.rsample())


@like_torch
def test_a_users_own_transform(t):
    d = t.distributions

    class Cube(d.Transform):
        domain = codomain = d.constraints.positive
        bijective, sign = True, 1

        def _call(self, x):
            return x**3

        def _inverse(self, y):
            return y ** (1 / 3)

        def log_abs_det_jacobian(self, x, y):
            return (3 * x**2).log()

    cubed, y = d.TransformedDistribution(d.Exponential(2.0), Cube()), t.tensor([0.5, 8])
    return cubed.log_prob(y), cubed.cdf(y), refusal(lambda: d.biject_to(d.constraints.boolean))


@pytest.mark.parametrize(
    "source",
    """real real_vector boolean one_hot positive nonnegative positive_integer nonnegative_integer
    unit_interval half_open_interval(0,1) integer_interval(0,1) less_than(1) simplex multinomial(1)
    lower_triangular lower_cholesky corr_cholesky square symmetric
    independent(positive,2)""".split(),  # noqa: SIM905
)
def test_constraint(source):
    def program(t):
        allowed = build(t, source)
        values = [
            [[1, 0], [0, 1]],
            [[1, 0], [0.6, 0.8]],
            [[0.5, 0.5], [2, -1]],
            [[3, 1], [1, t.nan]],
        ]
        return (
            allowed.check(t.tensor(values)),
            repr(allowed),
            allowed.is_discrete,
            allowed.event_dim,
        )

    compare(program)
