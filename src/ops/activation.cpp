#include "ops/activation.inc"

#include <numbers>

#include "ops/math.h"
#include "ops/split.h"
#include "ops/support/checks.h"
#include "ops/support/layer_formulas.h"
#include "ops/support/operators.h"
#include "ops/view.h"

namespace trivet {
namespace {

Value leaky(Value x, Value slope) { return fn::select(x > 0, x, x * slope); }

// scale * x for positive x, and saturation * (exp(rate * x) - 1) otherwise.
Pointwise exponential_linear(const char* op, const Tensor& input, double scale, double saturation,
                             double rate) {
  const auto formula = [](Value x, Value scale, Value saturation, Value rate) {
    const Value value = fn::select(x > 0, x * scale, saturation * fn::expm1(x * rate));
    const Value slope = saturation * rate * fn::exp(x * rate);
    return fn::with_slope(value, x, fn::select(x > 0, scale, slope));
  };
  return pointwise(op, kFloatingOnly, formula, input, Unpromoted{scale}, Unpromoted{saturation},
                   Unpromoted{rate});
}

Value bounded(Value x, Value low, Value high) { return fn::min(fn::max(x, low), high); }

// Unlike fn::clamp, it has no gradient at the bounds.
Value saturate(Value x, Value low, Value high) {
  return fn::with_slope(bounded(x, low, high), x, x > low && x < high);
}

Value hard_sigmoid(Value x) {
  const Value value = bounded(fn::mul_add(x, 1.0 / 6, 0.5), 0, 1);
  return fn::with_slope(value, x, (fn::abs(x) < 3) * (1.0 / 6));
}

Value hard_swish(Value x) {
  const Value slope = fn::select(fn::abs(x) < 3, fn::mul_add(x, 1.0 / 3, 0.5), x > 0);
  return fn::with_slope(x * hard_sigmoid(x), x, slope);
}

Value exact_gelu(Value x) {
  constexpr double kInverseSqrt2 = 1 / std::numbers::sqrt2;
  const Value cumulative = fn::mul_add(fn::erf(x * kInverseSqrt2), 0.5, 0.5);
  const Value density = fn::exp(fn::mul_add(x * -0.5, x, -kLogSqrtTwoPi));
  return fn::with_slope(x * cumulative, x, fn::mul_add(x, density, cumulative));
}

// (1 + tanh(u)) / 2 is sigmoid(2 u), which is cheaper and keeps the precision of the left tail.
Value approximate_gelu(Value x) {
  constexpr double kLinear = 2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  return x * fn::sigmoid(x * fn::mul_add(x * x, 0.044715 * kLinear, kLinear));
}

}  // namespace

TRIVET_POINTWISE_OP(relu, "relu(Tensor input) -> Tensor", function, method, functional, inplace) {
  return pointwise("Relu", kNumeric, [](Value x) { return fn::relu(x); }, input);
}

TRIVET_POINTWISE_OP(relu6, "relu6(Tensor input) -> Tensor", functional, inplace) {
  return pointwise("Hardtanh", kNumeric, [](Value x) { return saturate(x, 0, 6); }, input);
}

TRIVET_POINTWISE_OP(hardtanh,
                    "hardtanh(Tensor input, Scalar min_val=-1, Scalar max_val=1) -> Tensor",
                    functional, inplace) {
  TRIVET_CHECK_VALUE(!(min_val.to_double() > max_val.to_double()),
                     "min_val must not exceed max_val, got {} and {}", min_val, max_val);
  TRIVET_CHECK(info(input.dtype()).is_signed || min_val.to_double() >= 0,
               "the bounds for {} must not be negative, got {}", input.dtype(), min_val);
  const auto formula = [](Value x, Value low, Value high) { return saturate(x, low, high); };
  return pointwise("Hardtanh", kNumeric, formula, input, Unpromoted{min_val}, Unpromoted{max_val});
}

TRIVET_POINTWISE_OP(threshold, "threshold(Tensor input, Scalar threshold, Scalar value) -> Tensor",
                    function, functional, inplace) {
  const auto formula = [](Value x, Value limit, Value below) {
    return fn::select(x <= limit, below, x);
  };
  return pointwise("Threshold", kNumeric, formula, input, Unpromoted{threshold}, Unpromoted{value});
}

TRIVET_POINTWISE_OP(leaky_relu, "leaky_relu(Tensor input, float negative_slope=0.01) -> Tensor",
                    functional, inplace) {
  const auto formula = [](Value x, Value slope) { return leaky(x, slope); };
  return pointwise("LeakyRelu", kFloatingOnly, formula, input, Unpromoted{negative_slope});
}

TRIVET_POINTWISE_OP(prelu, "prelu(Tensor input, Tensor weight) -> Tensor", function, method,
                    functional, autocast(lower)) {
  check_same_dtype(input, "input", weight, "weight");
  const int64_t channels = input.dim() > 1 ? input.size(1) : 1;
  TRIVET_CHECK(weight.dim() <= 1 && (weight.numel() == 1 || weight.numel() == channels),
               "weight must be one value, or a vector with one for each of {} channels, got {}",
               channels, weight.sizes());
  Shape per_channel(input.dim(), 1);
  if (input.dim() > 1) per_channel[1] = weight.numel();
  const auto formula = [](Value x, Value slope) { return leaky(x, slope); };
  return pointwise("PreluKernel", kFloatingOnly, formula, input, reshape(weight, per_channel));
}

TRIVET_POINTWISE_OP(elu, "elu(Tensor input, float alpha=1.0) -> Tensor", functional, inplace) {
  return exponential_linear("Elu", input, 1, alpha, 1);
}

TRIVET_POINTWISE_OP(selu, "selu(Tensor input) -> Tensor", function, functional, inplace) {
  return exponential_linear("Elu", input, kSeluScale, kSeluSaturation, 1);
}

TRIVET_POINTWISE_OP(celu, "celu(Tensor input, float alpha=1.0) -> Tensor", function, functional,
                    inplace) {
  TRIVET_CHECK(alpha != 0, "alpha must not be 0");
  return exponential_linear("Celu", input, 1, alpha, 1 / alpha);
}

TRIVET_POINTWISE_OP(gelu, "gelu(Tensor input, str approximate='none') -> Tensor", functional) {
  if (approximate == "tanh") {
    return pointwise("Gelu", kFloatingOnly, [](Value x) { return approximate_gelu(x); }, input);
  }
  TRIVET_CHECK(approximate == "none", "approximate must be 'none' or 'tanh', got '{}'",
               approximate);
  return pointwise("Gelu", kFloatingOnly, [](Value x) { return exact_gelu(x); }, input);
}

TRIVET_POINTWISE_OP(silu, "silu(Tensor input) -> Tensor", functional, inplace) {
  const auto formula = [](Value x) {
    const Value gate = fn::sigmoid(x);
    return fn::with_slope(x * gate, x, gate * fn::mul_add(x, 1 - gate, 1));
  };
  return pointwise("Silu", kFloatingOnly, formula, input).or_complex([](TensorList z) {
    return z[0] * sigmoid(z[0]);
  });
}

TRIVET_POINTWISE_OP(mish, "mish(Tensor input) -> Tensor", functional, inplace) {
  // tanh(log(1 + e)) is n / (n + 2) for n = e (e + 2), and rounds to 1 before n can overflow.
  const auto formula = [](Value x) {
    const Value e = fn::exp(fn::min(x, 20));
    const Value n = e * (e + 2);
    return x * (n / (n + 2));
  };
  return pointwise("Mish", kFloatingOnly, formula, input);
}

TRIVET_POINTWISE_OP(softplus,
                    "softplus(Tensor input, float beta=1.0, float threshold=20.0) -> Tensor",
                    functional, autocast(none, float32)) {
  const auto formula = [](Value x, Value beta, Value limit) {
    return fn::select(x * beta > limit, x, fn::softplus(x * beta) / beta);
  };
  return pointwise("Softplus", kFloatingOnly, formula, input, Unpromoted{beta},
                   Unpromoted{threshold});
}

TRIVET_POINTWISE_OP(logsigmoid, "logsigmoid(Tensor input) -> Tensor", functional) {
  const auto formula = [](Value x) { return -fn::softplus(-x); };
  return pointwise("LogSigmoid", kFloatingOnly, formula, input).contiguous();
}

TRIVET_POINTWISE_OP(softsign, "softsign(Tensor input) -> Tensor", functional) {
  return pointwise(
             "Softsign", kToFloating, [](Value x) { return x / (1 + fn::abs(x)); }, input)
      .or_complex([](TensorList z) { return z[0] / (1 + abs(z[0])); });
}

TRIVET_POINTWISE_OP(hardsigmoid, "hardsigmoid(Tensor input) -> Tensor", functional, inplace) {
  return pointwise("Hardsigmoid", kFloatingOnly, [](Value x) { return hard_sigmoid(x); }, input);
}

TRIVET_POINTWISE_OP(hardswish, "hardswish(Tensor input) -> Tensor", functional, inplace) {
  return pointwise("Hardswish", kFloatingOnly, [](Value x) { return hard_swish(x); }, input);
}

TRIVET_POINTWISE_OP(hardshrink, "hardshrink(Tensor input, float lambd=0.5) -> Tensor", function,
                    method, functional) {
  const auto formula = [](Value x, Value radius) { return fn::select(fn::abs(x) <= radius, 0, x); };
  return pointwise("Hardshrink", kFloatingOnly, formula, input, Unpromoted{lambd});
}

TRIVET_POINTWISE_OP(softshrink, "softshrink(Tensor input, float lambd=0.5) -> Tensor", functional) {
  TRIVET_CHECK(lambd >= 0, "lambd must not be negative, got {}", lambd);
  const auto formula = [](Value x, Value radius) { return x - fn::clamp(x, -radius, radius); };
  return pointwise("Softshrink", kFloatingOnly, formula, input, Unpromoted{lambd});
}

TRIVET_POINTWISE_OP(tanhshrink, "tanhshrink(Tensor input) -> Tensor", functional) {
  return pointwise(
             "Tanhshrink", kToFloating, [](Value x) { return x - fn::tanh(x); }, input)
      .or_complex([](TensorList z) { return z[0] - tanh(z[0]); });
}

TRIVET_POINTWISE_OP(glu, "glu(Tensor input, int dim=-1) -> Tensor", functional) {
  TRIVET_CHECK(input.dim() > 0, "input must have at least one dim");
  TRIVET_CHECK(input.size(dim) % 2 == 0, "dim {} must have an even size, got sizes {}", dim,
               input.sizes());
  const std::vector<Tensor> halves = chunk(input, 2, dim);
  const auto formula = [](Value x, Value gate) { return x * fn::sigmoid(gate); };
  return pointwise("Glu", kFloatingOnly, formula, halves[0], halves[1]);
}

}  // namespace trivet
