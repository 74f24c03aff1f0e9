// Variances and norms. Each works in the compute dtype and rounds once, so that a float16 result is
// right even when its square is out of range.

#include "ops/statistics.inc"

#include <algorithm>
#include <cmath>

#include "ops/arithmetic.h"
#include "ops/compare.h"
#include "ops/complex.h"
#include "ops/copy.h"
#include "ops/factory.h"
#include "ops/math.h"
#include "ops/matmul.h"
#include "ops/reduce.h"
#include "ops/support/checks.h"
#include "ops/support/host_values.h"
#include "ops/support/operators.h"
#include "ops/support/pointwise.h"
#include "ops/support/reduction.h"
#include "ops/view.h"

namespace trivet {
namespace {

// A square root whose slope at zero is zero, so that a constant input gives no NaN.
Tensor safe_root(const Tensor& input) {
  const auto root = [](Value x) {
    const Value y = fn::sqrt(x);
    return fn::with_slope(y, x, fn::select(y == 0, 0, 0.5 / y));
  };
  return pointwise("Sqrt", kPromote, root, input).evaluate();
}

Tensor wide_variance(const Tensor& input, const Reduction& plan, double divisor) {
  if (is_complex(input.dtype())) {
    return wide_variance(real(input), plan, divisor) + wide_variance(imag(input), plan, divisor);
  }
  const DType wide = compute_dtype(input.dtype());
  const auto deviation = [](Value x, Value centre) { return fn::square(x - centre); };
  return pointwise("Var", kPromote, deviation, input, mean(input, plan.dims, true, wide))
      .in_dtype(wide)
      .evaluate_sum(plan.kept_sizes, divisor);
}

// `unbiased` is the older spelling of a correction of 0 or 1.
Tensor spread(const Tensor& input, const std::optional<IntList>& dim, bool unbiased, bool keepdim,
              const std::optional<double>& correction, bool takes_root) {
  TRIVET_CHECK(is_inexact(input.dtype()), "the input must be floating point or complex, got {}",
               input.dtype());
  const Reduction plan(input.sizes(), dim, keepdim);
  const double freedom = static_cast<double>(plan.count) - correction.value_or(unbiased ? 1 : 0);
  if (freedom <= 0 && !input.device().is_meta()) {
    warn("degrees of freedom is <= 0: the correction leaves no values to average");
  }
  const Tensor variance = wide_variance(input, plan, std::max(freedom, 0.0));
  return plan.finish(
      to_dtype(takes_root ? safe_root(variance) : variance, real_dtype(input.dtype())));
}

Tensor wide_norm(const Tensor& input, double order, const Reduction& plan) {
  if (std::isinf(order)) {
    return order > 0 ? amax(abs(input), plan.dims, true) : amin(abs(input), plan.dims, true);
  }
  const auto sum_of = [&](auto term) {
    return pointwise("Norm", kPromote, term, input, order)
        .in_dtype(compute_dtype(input.dtype()))
        .evaluate_sum(plan.kept_sizes);
  };
  if (order == 0) return sum_of([](Value x, Value) { return x != 0; });
  if (order == 1) return sum_of([](Value x, Value) { return fn::abs(x); });
  if (order == 2) return safe_root(sum_of([](Value x, Value) { return x * x; }));
  // Zeros have no slope, whatever the power.
  const auto power = [](Value x, Value p) {
    const Value y = fn::pow(fn::abs(x), p);
    return fn::select(x == 0, fn::detach(y), y);
  };
  return pointwise("Pow", kPromote, power, sum_of(power), 1 / order).evaluate();
}

void check_observation_weights(const Tensor& weights, const char* name, DTypeKind kind,
                               int64_t count) {
  if (!weights.defined()) return;
  TRIVET_CHECK(kind_of(weights.dtype()) == kind && weights.dim() <= 1 && weights.numel() == count,
               "{} must be a vector of {} {}, got {} of sizes {}", name, count,
               kind == DTypeKind::kInteger ? "integers" : "floats", weights.dtype(),
               weights.sizes());
  TRIVET_CHECK(all_true(weights >= 0), "{} must not be negative", name);
}

}  // namespace

TRIVET_OP(var_of_all, "var(Tensor input, bool unbiased) -> Tensor", function, method) {
  return var(input, std::nullopt, unbiased);
}

TRIVET_OP(var,
          "var(Tensor input, int[1]? dim=None, bool unbiased=True, bool keepdim=False, *, "
          "float? correction=None) -> Tensor",
          function, method) {
  return spread(input, dim, unbiased, keepdim, correction, /*takes_root=*/false);
}

TRIVET_OP(var_mean_of_all, "var_mean(Tensor input, bool unbiased) -> (Tensor, Tensor)", function) {
  return var_mean(input, std::nullopt, unbiased);
}

TRIVET_OP(var_mean,
          "var_mean(Tensor input, int[1]? dim=None, bool unbiased=True, bool keepdim=False, *, "
          "float? correction=None) -> (Tensor, Tensor)",
          function) {
  return {var(input, dim, unbiased, keepdim, correction), mean(input, dim, keepdim)};
}

TRIVET_OP(std_dev_of_all, "std(Tensor input, bool unbiased) -> Tensor", function, method) {
  return std_dev(input, std::nullopt, unbiased);
}

TRIVET_OP(std_dev,
          "std(Tensor input, int[1]? dim=None, bool unbiased=True, bool keepdim=False, *, "
          "float? correction=None) -> Tensor",
          function, method) {
  return spread(input, dim, unbiased, keepdim, correction, /*takes_root=*/true);
}

TRIVET_OP(std_mean_of_all, "std_mean(Tensor input, bool unbiased) -> (Tensor, Tensor)", function) {
  return std_mean(input, std::nullopt, unbiased);
}

TRIVET_OP(std_mean,
          "std_mean(Tensor input, int[1]? dim=None, bool unbiased=True, bool keepdim=False, *, "
          "float? correction=None) -> (Tensor, Tensor)",
          function) {
  return {std_dev(input, dim, unbiased, keepdim, correction), mean(input, dim, keepdim)};
}

TRIVET_OP(vector_norm,
          "vector_norm(Tensor input, float ord=2, int[1]? dim=None, bool keepdim=False, *, "
          "ScalarType? dtype=None) -> Tensor",
          internal, autocast(none, float32)) {
  const Tensor values = to_dtype(input, dtype.value_or(input.dtype()));
  TRIVET_CHECK(is_inexact(values.dtype()), "the input must be floating point or complex, got {}",
               values.dtype());
  const Reduction plan(input.sizes(), dim, keepdim);
  const Tensor norm = wide_norm(is_complex(values.dtype()) ? abs(values) : values, ord, plan);
  return plan.finish(to_dtype(norm, real_dtype(values.dtype())));
}

TRIVET_OP(norm,
          "norm(Tensor input, float? p=None, int[1]? dim=None, bool keepdim=False, "
          "ScalarType? dtype=None) -> Tensor",
          function, method, autocast(none, float32)) {
  return vector_norm(input, p.value_or(2), dim, keepdim, dtype);
}

TRIVET_OP(norm_by_name,
          "norm(Tensor input, str p, int[1]? dim=None, bool keepdim=False, "
          "ScalarType? dtype=None) -> Tensor",
          function, method, autocast(none, float32)) {
  TRIVET_CHECK(p == "fro", "p must be a number or 'fro', got '{}'", p);
  return vector_norm(input, 2, dim, keepdim, dtype);
}

TRIVET_OP(dist, "dist(Tensor input, Tensor other, float p=2) -> Tensor", function, method,
          autocast(none, float32)) {
  return vector_norm(input - other, p);
}

TRIVET_OP(renorm, "renorm(Tensor input, Scalar p, int dim, Scalar maxnorm) -> Tensor", function,
          method, inplace, autocast(none, float32)) {
  TRIVET_CHECK(
      p.imag() == 0 && p.to_double() > 0 && maxnorm.imag() == 0 && maxnorm.to_double() >= 0,
      "p must be positive and maxnorm must not be negative, got {} and {}", p, maxnorm);
  TRIVET_CHECK(input.dim() >= 2, "input must have at least 2 dims, got sizes {}", input.sizes());
  Shape others = all_dims(input.dim());
  others.erase(others.begin() + wrap_dim(dim, input.dim()));
  const Tensor wide = is_half(input.dtype()) ? to_float(input) : input;
  const auto factor = [](Value norm, Value most) {
    return fn::select(norm > most, most / (norm + 1e-7), 1);
  };
  const Tensor norms = vector_norm(wide, p.to_double(), others, /*keepdim=*/true);
  const Tensor factors =
      pointwise("Renorm", kPromote, factor, norms, maxnorm.to_double()).evaluate();
  return contiguous(type_as(wide * factors, input));
}

// Each row is a variable, and each column an observation.
TRIVET_OP(
    cov,
    "cov(Tensor input, *, int correction=1, Tensor? fweights=None, Tensor? aweights=None) -> Tensor",
    function, method) {
  TRIVET_CHECK(input.dim() <= 2 && input.dtype() != DType::kBool,
               "input must hold numbers in at most 2 dims, got {} of sizes {}", input.dtype(),
               input.sizes());
  const DType dtype = floating_result(
      promote_types(input.dtype(), (aweights.defined() ? aweights : input).dtype()));
  const Tensor rows = to_dtype(input.dim() == 2 ? input : reshape(input, {1, input.numel()}),
                               is_half(dtype) ? DType::kFloat32 : dtype);
  const int64_t count = rows.size(1);
  check_observation_weights(fweights, "fweights", DTypeKind::kInteger, count);
  check_observation_weights(aweights, "aweights", DTypeKind::kFloating, count);
  Tensor weights = ones({count}, {real_dtype(rows.dtype()), rows.device()});
  for (const Tensor& given : {fweights, aweights}) {
    if (given.defined()) weights = weights * type_as(given, weights);
  }
  const Tensor total = sum(weights);
  if (fweights.defined() || aweights.defined())
    TRIVET_CHECK(all_true(total != 0), "the weights must not sum to zero");
  const Tensor lost = aweights.defined()
                          ? sum(weights * type_as(aweights, weights)) / total * correction
                          : new_full(total, {}, correction);
  const Tensor centred = rows - sum(rows * weights, IntList{1}, /*keepdim=*/true) / total;
  return to_dtype(squeeze(mm(centred, adjoint(centred * weights)) / clamp_min(total - lost, 0)),
                  dtype);
}

TRIVET_OP(corrcoef, "corrcoef(Tensor input) -> Tensor", function, method) {
  const Tensor covariance = cov(input);
  if (covariance.dim() == 0)
    return covariance / covariance;  // NOLINT(misc-redundant-expression): NaN if constant
  const Tensor deviations = sqrt(real(diagonal(covariance)));
  const Tensor ratios = covariance / unsqueeze(deviations, 1) / deviations;
  if (!is_complex(ratios.dtype())) return clamp(ratios, -1, 1);
  return complex(clamp(real(ratios), -1, 1), clamp(imag(ratios), -1, 1));
}

}  // namespace trivet
