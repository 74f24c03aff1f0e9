"""The formulas behind `kl_divergence`."""

from __future__ import annotations

import math
from collections.abc import Callable
from itertools import product
from typing import Any

import trivet
from trivet import Tensor

from ._covariance import whitened
from .bernoulli import Bernoulli
from .beta import Beta
from .binomial import Binomial
from .categorical import Categorical
from .cauchy import Cauchy
from .continuous_bernoulli import ContinuousBernoulli
from .dirichlet import Dirichlet
from .exp_family import ExponentialFamily
from .exponential import Exponential
from .gamma import Gamma
from .geometric import Geometric
from .gumbel import Gumbel
from .independent import Independent
from .kl import Formula, kl_divergence, no_formula, register_kl
from .laplace import Laplace
from .multivariate_normal import Gaussian
from .normal import LOG_TWO_PI, Normal
from .one_hot_categorical import OneHotCategorical
from .pareto import Pareto
from .poisson import Poisson
from .transformed_distribution import TransformedDistribution
from .uniform import Uniform
from .utils import _sum_rightmost
from .wishart import Wishart

# Within one family


@register_kl(Normal, Normal)
def _normals(p: Normal, q: Normal) -> Tensor:
    ratio, shift = p.scale / q.scale, (p.loc - q.loc) / q.scale
    return (ratio.square() + shift.square() - 1) / 2 - ratio.log()


@register_kl(Gaussian, Gaussian)
def _gaussians(p: Gaussian, q: Gaussian) -> Tensor:
    if p.event_shape != q.event_shape:
        raise ValueError(f"the events must match, got {p.event_shape} and {q.event_shape}")
    trace = whitened(q._factor(), p._factor()).square().sum((-2, -1))
    distance = q._squared_distance(p.loc - q.loc)
    return (trace + distance - p.event_shape[0]) / 2 + q._half_log_det() - p._half_log_det()


@register_kl(Wishart, Wishart)
def _wisharts(p: Wishart, q: Wishart) -> Tensor:
    return p._cross_entropy(q) - p.entropy()


@register_kl(Laplace, Laplace)
def _laplaces(p: Laplace, q: Laplace) -> Tensor:
    gap = (p.loc - q.loc).abs()
    return (gap + p.scale * (-gap / p.scale).exp()) / q.scale + (q.scale / p.scale).log() - 1


@register_kl(Cauchy, Cauchy)
def _cauchys(p: Cauchy, q: Cauchy) -> Tensor:
    distance = (p.loc - q.loc).square() + (p.scale - q.scale).square()
    return (distance / (4 * p.scale * q.scale)).log1p()


@register_kl(Dirichlet, Dirichlet)
def _dirichlets(p: Dirichlet, q: Dirichlet) -> Tensor:
    tilt = ((p.concentration - q.concentration) * p._mean_log()).sum(-1)
    return tilt + q._log_area() - p._log_area()


@register_kl(Beta, Beta)
def _betas(p: Beta, q: Beta) -> Tensor:
    return _dirichlets(p._dirichlet, q._dirichlet)


def _outcome_term(p_prob: Tensor, q_prob: Tensor, log_ratio: Tensor) -> Tensor:
    """An outcome that cannot happen adds nothing, and one that q alone rules out is infinite."""
    term = p_prob * log_ratio.masked_fill((p_prob == 0) | (q_prob == 0), 0)
    return term.masked_fill((q_prob == 0) & (p_prob != 0), math.inf)


@register_kl(Categorical, Categorical)
def _categoricals(p: Categorical, q: Categorical) -> Tensor:
    return _outcome_term(p.probs, q.probs, p.logits - q.logits).sum(-1)


@register_kl(OneHotCategorical, OneHotCategorical)
def _one_hots(p: OneHotCategorical, q: OneHotCategorical) -> Tensor:
    return _categoricals(p._categorical, q._categorical)


@register_kl(Bernoulli, Bernoulli)
def _tosses(p: Any, q: Any) -> Tensor:
    success = _outcome_term(p.probs, q.probs, p._log_chance_of(1, 0) - q._log_chance_of(1, 0))
    log_ratio = p._log_chance_of(0, 1) - q._log_chance_of(0, 1)
    return success + _outcome_term(1 - p.probs, 1 - q.probs, log_ratio)


@register_kl(Binomial, Binomial)
def _binomials(p: Binomial, q: Binomial) -> Tensor:
    if (p.total_count < q.total_count).any():
        raise NotImplementedError("there is no closed form where q has the larger total_count")
    return trivet.where(p.total_count > q.total_count, math.inf, p.total_count * _tosses(p, q))


@register_kl(Geometric, Geometric)
def _geometrics(p: Geometric, q: Geometric) -> Tensor:
    return -p.entropy() - q._log_chance_of(1, p.mean)


@register_kl(Poisson, Poisson)
def _poissons(p: Poisson, q: Poisson) -> Tensor:
    return p.rate * (p.rate / q.rate).log() + q.rate - p.rate


@register_kl(Bernoulli, Poisson)
def _toss_from_poisson(p: Bernoulli, q: Poisson) -> Tensor:
    return q.rate - p.probs * q.rate.log() - p.entropy()


@register_kl(Independent, Independent)
def _independents(p: Independent, q: Independent) -> Tensor:
    if p.reinterpreted_batch_ndims != q.reinterpreted_batch_ndims:
        raise no_formula(p, q)
    return _sum_rightmost(kl_divergence(p.base_dist, q.base_dist), p.reinterpreted_batch_ndims)


@register_kl(TransformedDistribution, TransformedDistribution)
def _transformed_alike(p: TransformedDistribution, q: TransformedDistribution) -> Tensor:
    if p.transforms != q.transforms or p.event_shape != q.event_shape:
        raise no_formula(p, q)
    return kl_divergence(p.base_dist, q.base_dist)


@register_kl(ExponentialFamily, ExponentialFamily)
def _bregman(p: ExponentialFamily, q: ExponentialFamily) -> Tensor:
    if type(p) is not type(q):
        raise no_formula(p, q)
    return q._log_normalizer(*q._natural_params) - p._tangent_at(q._natural_params)


# Between families: log q(x) is linear in a few statistics of x, whose means p knows.


def _bounds(d: Any) -> tuple[Any, Any]:
    return getattr(d.support, "lower_bound", -math.inf), getattr(d.support, "upper_bound", math.inf)


def _infinite(p: Any, q: Any) -> Tensor:
    return p.mean.new_full(trivet.broadcast_shapes(p.batch_shape, q.batch_shape), math.inf)


def _mean_log_density(firsts: tuple[type, ...], second: type) -> Callable[[Formula], Formula]:
    """Decorates the mean of log q(x) for x from p, which holds where q's support covers p's."""

    def register(mean_log_q: Formula) -> Formula:
        def divergence(p: Any, q: Any) -> Tensor:
            (p_low, p_high), (q_low, q_high) = _bounds(p), _bounds(q)
            result, overhangs = -p.entropy() - mean_log_q(p, q), (p_low < q_low) | (p_high > q_high)
            return result.masked_fill(trivet.as_tensor(overhangs, device=result.device), math.inf)

        for first in firsts:
            register_kl(first, second)(divergence)
        return mean_log_q

    return register


def _mean_log_between(low: Tensor, high: Tensor) -> Tensor:
    return (trivet.xlogy(high, high) - trivet.xlogy(low, low)) / (high - low) - 1


def _mean_log(p: Any) -> Tensor:
    if isinstance(p, Uniform):
        return _mean_log_between(p.low, p.high)
    if isinstance(p, Beta):
        return p._dirichlet._mean_log()[..., 0]
    if isinstance(p, Pareto):
        return p.scale.log() + 1 / p.alpha
    return trivet.digamma(_concentration(p)) - p.rate.log()


def _concentration(d: Gamma | Exponential) -> Tensor:
    return d.concentration if isinstance(d, Gamma) else trivet.ones_like(d.rate)


def _log_mean_decay(p: Any, scale: Tensor) -> Tensor:
    """The logarithm of the mean of exp(-x / scale)."""
    if isinstance(p, Normal):
        return (p.variance / (2 * scale) - p.loc) / scale
    if isinstance(p, Gumbel):
        return trivet.lgamma(1 + p.scale / scale) - p.loc / scale
    if isinstance(p, Uniform):
        width = (p.high - p.low) / scale
        return (-(-width).expm1() / width).log() - p.low / scale
    return -_concentration(p) * (1 / (p.rate * scale)).log1p()


_ON_UNIT_INTERVAL = (Beta, ContinuousBernoulli)
_ON_HALF_LINE = (Exponential, Gamma, Pareto)
_ON_LINE = (Gumbel, Laplace, Normal)


@_mean_log_density((*_ON_UNIT_INTERVAL, *_ON_HALF_LINE, Gumbel, Laplace, Uniform), Normal)
def _under_normal(p: Any, q: Normal) -> Tensor:
    mean_square = (p.variance + (p.mean - q.loc).square()) / q.variance
    return -(mean_square + LOG_TWO_PI) / 2 - q.scale.log()


@_mean_log_density((Normal,), Laplace)
def _under_laplace(p: Normal, q: Laplace) -> Tensor:
    z = (p.loc - q.loc) / (math.sqrt(2) * p.scale)
    distance = math.sqrt(2) * p.scale * (z * z.erf() + (-z.square()).exp() / math.sqrt(math.pi))
    return -distance / q.scale - (2 * q.scale).log()


@_mean_log_density((Exponential, Gamma, Gumbel, Normal, Uniform), Gumbel)
def _under_gumbel(p: Any, q: Gumbel) -> Tensor:
    decay = (_log_mean_decay(p, q.scale) + q.loc / q.scale).exp()
    return (q.loc - p.mean) / q.scale - decay - q.scale.log()


@_mean_log_density((*_ON_UNIT_INTERVAL, *_ON_HALF_LINE, Uniform), Exponential)
def _under_exponential(p: Any, q: Exponential) -> Tensor:
    return q.rate.log() - q.rate * p.mean


@_mean_log_density((Beta, *_ON_HALF_LINE, Uniform), Gamma)
def _under_gamma(p: Any, q: Gamma) -> Tensor:
    a = q.concentration
    return a * q.rate.log() - trivet.lgamma(a) + (a - 1) * _mean_log(p) - q.rate * p.mean


@_mean_log_density((Pareto, Uniform), Pareto)
def _under_pareto(p: Any, q: Pareto) -> Tensor:
    return q.alpha.log() + q.alpha * q.scale.log() - (q.alpha + 1) * _mean_log(p)


@_mean_log_density((*_ON_UNIT_INTERVAL, Uniform), Uniform)
def _under_uniform(p: Any, q: Uniform) -> Tensor:
    return -q.entropy()


@_mean_log_density((*_ON_UNIT_INTERVAL, Uniform), ContinuousBernoulli)
def _under_continuous_bernoulli(p: Any, q: ContinuousBernoulli) -> Tensor:
    return q.logits * p.mean - q._log_area()


@_mean_log_density((Uniform,), Beta)
def _under_beta(p: Uniform, q: Beta) -> Tensor:
    mean_logs = trivet.stack([_mean_log(p), _mean_log_between(1 - p.high, 1 - p.low)], -1)
    return ((q._dirichlet.concentration - 1) * mean_logs).sum(-1) - q._dirichlet._log_area()


# The pairs in which p always has weight where q has none.
for _pair in (
    *product((*_ON_LINE, *_ON_HALF_LINE), (*_ON_UNIT_INTERVAL, Uniform)),
    *product(_ON_LINE, _ON_HALF_LINE),
    *product((*_ON_UNIT_INTERVAL, Exponential, Gamma), [Pareto]),
    *product([Poisson], (Bernoulli, Binomial)),
):
    register_kl(*_pair)(_infinite)
