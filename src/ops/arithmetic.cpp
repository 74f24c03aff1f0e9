#include "ops/arithmetic.inc"

#include "ops/copy.h"
#include "ops/support/complex_forms.h"
#include "ops/support/operators.h"

namespace trivet {
namespace {

Unpromoted checked_factor(const Scalar& factor, List<TensorOrScalar> operands) {
  const DType dtype = promoted_dtype(operands);
  TRIVET_CHECK(factor.kind() <= std::max(kind_of(dtype), DTypeKind::kInteger),
               "the factor must not be of a higher kind than the operands, got {} for {}", factor,
               dtype);
  return {factor};
}

Pointwise power_by_multiplying(const Tensor& input, const Scalar& exponent) {
  if (exponent.equals(2)) {
    return pointwise(
               "Pow", kPromote, [](Value x, Value) { return x * x; }, input, exponent)
        .or_complex([](TensorList z) { return z[0] * z[0]; });
  }
  return pointwise(
             "Pow", kPromote, [](Value x, Value) { return x * x * x; }, input, exponent)
      .or_complex([](TensorList z) { return z[0] * z[0] * z[0]; });
}

// These state the slope through x, as the general power does, so that they save no result.
Pointwise power_by_root(const Tensor& input, const Scalar& exponent) {
  if (exponent.equals(0.5)) {
    const auto root = [](Value x, Value) {
      return fn::with_slope(fn::sqrt(x), x, 0.5 * fn::rsqrt(x));
    };
    return pointwise("Pow", kPromote, root, input, exponent);
  }
  const auto inverse_root = [](Value x, Value) {
    return fn::with_slope(fn::rsqrt(x), x, -0.5 / (x * fn::sqrt(x)));
  };
  return pointwise("Pow", kPromote, inverse_root, input, exponent);
}

// The selects only shape the gradient, which goes whole to x at a bound.
Value at_least(Value x, Value bound) {
  return fn::with_slope(fn::max(bound, x), fn::select(x >= bound, x, fn::max(x, bound)), 1);
}
Value at_most(Value x, Value bound) {
  return fn::with_slope(fn::min(bound, x), fn::select(x <= bound, x, fn::min(x, bound)), 1);
}

Pointwise bounded_below(const Tensor& input, const TensorOrScalar& low) {
  const auto raise = [](Value x, Value bound) { return at_least(x, bound); };
  return pointwise("Clamp", kPromote, raise, input, low);
}

Pointwise bounded_above(const Tensor& input, const TensorOrScalar& high) {
  const auto lower = [](Value x, Value bound) { return at_most(x, bound); };
  return pointwise("Clamp", kPromote, lower, input, high);
}

// Euclid's algorithm, for as many steps as the slowest pair of 64-bit numbers takes.
Value greatest_common_divisor(Value first, Value second) {
  constexpr int kMostSteps = 92;
  Value a = fn::abs(first);
  Value b = fn::abs(second);
  for (int step = 0; step < kMostSteps; ++step) {
    const Value rest = fn::fmod(a, fn::select(b == 0, 1, b));
    a = fn::select(b == 0, a, b);
    b = rest;
  }
  return fn::abs(a);
}

}  // namespace

TRIVET_POINTWISE_OP(add,
                    "add(Tensor|Scalar input, Tensor|Scalar other, *, Scalar alpha=1) -> Tensor",
                    function, method, inplace) {
  if (alpha.equals(1)) {
    return pointwise(
               "Add", kPromote, [](Value a, Value b) { return a + b; }, input, other)
        .or_complex(complex_form::add);
  }
  return pointwise(
             "Add", kPromote, [](Value a, Value b, Value k) { return fn::mul_add(b, k, a); }, input,
             other, checked_factor(alpha, {input, other}))
      .or_complex(complex_form::add);
}

// The spelling from before PyTorch 1.5, which hand-written optimizers still use.
TRIVET_POINTWISE_OP(add_scaled, "add(Tensor input, Scalar alpha, Tensor other) -> Tensor", function,
                    method, inplace) {
  return add_body(input, other, alpha);
}

TRIVET_POINTWISE_OP(sub,
                    "sub(Tensor|Scalar input, Tensor|Scalar other, *, Scalar alpha=1) -> Tensor",
                    function, method, inplace, alias(subtract)) {
  TRIVET_CHECK_IMPLEMENTED(
      input.dtype() != DType::kBool && other.dtype() != DType::kBool,
      "Subtraction, the `-` operator, with a bool tensor is not supported. Use ~ to invert "
      "a mask, and ^ to compare two");
  if (alpha.equals(1)) {
    return pointwise(
               "Sub", kPromote, [](Value a, Value b) { return a - b; }, input, other)
        .or_complex(complex_form::sub);
  }
  return pointwise(
             "Sub", kPromote, [](Value a, Value b, Value k) { return fn::mul_add(b, -k, a); },
             input, other, checked_factor(alpha, {input, other}))
      .or_complex(complex_form::sub);
}

TRIVET_OP(rsub, "rsub(Tensor input, Tensor|Scalar other, *, Scalar alpha=1) -> Tensor", function) {
  return sub(other, input, alpha);
}

TRIVET_POINTWISE_OP(mul, "mul(Tensor|Scalar input, Tensor|Scalar other) -> Tensor", function,
                    method, inplace, alias(multiply)) {
  return pointwise(
             "Mul", kPromote, [](Value a, Value b) { return a * b; }, input, other)
      .or_complex(complex_form::mul);
}

TRIVET_POINTWISE_OP(
    div, "div(Tensor|Scalar input, Tensor|Scalar other, *, str? rounding_mode=None) -> Tensor",
    function, method, inplace, alias(divide), alias(true_divide)) {
  if (!rounding_mode) {
    return pointwise(
               "Div", kToFloating, [](Value a, Value b) { return a / b; }, input, other)
        .or_complex(complex_form::div);
  }
  if (*rounding_mode == "floor") return floor_divide_body(input, other);
  TRIVET_CHECK(*rounding_mode == "trunc",
               "rounding_mode must be None, 'trunc' or 'floor', got '{}'", *rounding_mode);
  return pointwise(
      "Div", kNumeric, [](Value a, Value b) { return fn::trunc_div(a, b); }, input, other);
}

TRIVET_POINTWISE_OP(floor_divide,
                    "floor_divide(Tensor|Scalar input, Tensor|Scalar other) -> Tensor", function,
                    method, inplace) {
  return pointwise(
      "Div", kNumeric, [](Value a, Value b) { return fn::floor_div(a, b); }, input, other);
}

TRIVET_POINTWISE_OP(remainder, "remainder(Tensor|Scalar input, Tensor|Scalar other) -> Tensor",
                    function, method, inplace) {
  return pointwise(
      "Remainder", kNumeric, [](Value a, Value b) { return fn::remainder(a, b); }, input, other);
}

TRIVET_POINTWISE_OP(fmod, "fmod(Tensor input, Tensor|Scalar other) -> Tensor", function, method,
                    inplace) {
  return pointwise("Fmod", kNumeric, [](Value a, Value b) { return fn::fmod(a, b); }, input, other);
}

TRIVET_POINTWISE_OP(pow, "pow(Tensor|Scalar input, Tensor|Scalar exponent) -> Tensor", function,
                    method, inplace, autocast(none, float32)) {
  if (input.is_tensor() && !exponent.is_tensor()) {
    const Scalar& number = exponent.scalar();
    TRIVET_CHECK(is_inexact(input.dtype()) || number.is_inexact() || number.to_int() >= 0,
                 "Integers to negative integer powers are not allowed, got the exponent {}",
                 number);
    if (number.equals(2) || number.equals(3)) return power_by_multiplying(input.tensor(), number);
    if (number.equals(0.5) || number.equals(-0.5)) {
      return power_by_root(input.tensor(), number).or_complex(complex_form::pow);
    }
  }
  return pointwise(
             "Pow", kPromote, [](Value a, Value b) { return fn::pow(a, b); }, input, exponent)
      .or_complex(complex_form::pow);
}

TRIVET_POINTWISE_OP(square, "square(Tensor input) -> Tensor", function, method, inplace,
                    autocast(none, float32)) {
  return power_by_multiplying(input, 2);
}

TRIVET_POINTWISE_OP(neg, "neg(Tensor input) -> Tensor", function, method, inplace,
                    alias(negative)) {
  return pointwise(
             "Neg", kNumeric, [](Value x) { return -x; }, input)
      .or_complex(complex_form::neg);
}

TRIVET_OP(positive, "positive(Tensor input) -> Tensor", function, method) {
  TRIVET_CHECK(input.dtype() != DType::kBool, "expected numbers, got bool");
  return input;
}

TRIVET_POINTWISE_OP(
    addcmul, "addcmul(Tensor input, Tensor tensor1, Tensor tensor2, *, Scalar value=1) -> Tensor",
    function, method, inplace, autocast(none, widest)) {
  return pointwise(
             "Addcmul", kNumeric, [](Value x, Value a, Value b, Value k) { return x + k * a * b; },
             input, tensor1, tensor2, Unpromoted{value})
      .or_complex([](TensorList z) { return z[0] + z[3] * z[1] * z[2]; });
}

TRIVET_POINTWISE_OP(addcmul_scaled,
                    "addcmul(Tensor input, Scalar value, Tensor tensor1, Tensor tensor2) -> Tensor",
                    function, method, inplace, autocast(none, widest)) {
  return addcmul_body(input, tensor1, tensor2, value);
}

TRIVET_POINTWISE_OP(
    addcdiv, "addcdiv(Tensor input, Tensor tensor1, Tensor tensor2, *, Scalar value=1) -> Tensor",
    function, method, inplace, autocast(none, widest)) {
  return pointwise(
             "Addcdiv", kFloatingOnly,
             [](Value x, Value a, Value b, Value k) { return x + k * a / b; }, input, tensor1,
             tensor2, Unpromoted{value})
      .or_complex([](TensorList z) { return z[0] + z[3] * z[1] / z[2]; });
}

TRIVET_POINTWISE_OP(addcdiv_scaled,
                    "addcdiv(Tensor input, Scalar value, Tensor tensor1, Tensor tensor2) -> Tensor",
                    function, method, inplace, autocast(none, widest)) {
  return addcdiv_body(input, tensor1, tensor2, value);
}

TRIVET_POINTWISE_OP(lerp, "lerp(Tensor input, Tensor end, Tensor|Scalar weight) -> Tensor",
                    function, method, inplace) {
  // Measured from the nearer end, so that weights 0 and 1 give the ends exactly.
  const auto between = [](Value a, Value b, Value w) {
    const Value is_near_a = fn::abs(w) < 0.5;
    return fn::mul_add(fn::select(is_near_a, w, w - 1), b - a, fn::select(is_near_a, a, b));
  };
  return pointwise("Lerp", kFloatingOnly, between, input, end, Unpromoted{weight})
      .or_complex([](TensorList z) { return z[0] + z[2] * (z[1] - z[0]); });
}

TRIVET_POINTWISE_OP(maximum, "maximum(Tensor input, Tensor other) -> Tensor", function, method) {
  return pointwise(
      "Maximum", kPromote, [](Value a, Value b) { return fn::max(a, b); }, input, other);
}

TRIVET_POINTWISE_OP(minimum, "minimum(Tensor input, Tensor other) -> Tensor", function, method) {
  return pointwise(
      "Minimum", kPromote, [](Value a, Value b) { return fn::min(a, b); }, input, other);
}

TRIVET_POINTWISE_OP(fmax, "fmax(Tensor input, Tensor other) -> Tensor", function, method) {
  const auto larger = [](Value a, Value b) { return fn::select(a >= b || fn::is_nan(b), a, b); };
  return pointwise("Fmax", kPromote, larger, input, other);
}

TRIVET_POINTWISE_OP(fmin, "fmin(Tensor input, Tensor other) -> Tensor", function, method) {
  const auto smaller = [](Value a, Value b) { return fn::select(a <= b || fn::is_nan(b), a, b); };
  return pointwise("Fmin", kPromote, smaller, input, other);
}

TRIVET_POINTWISE_OP(
    clamp, "clamp(Tensor input, Tensor|Scalar? min=None, Tensor|Scalar? max=None) -> Tensor",
    function, method, inplace, alias(clip)) {
  if (min && max) {
    const auto bound = [](Value x, Value low, Value high) {
      return at_most(at_least(x, low), high);
    };
    return pointwise("Clamp", kPromote, bound, input, *min, *max);
  }
  if (min) return bounded_below(input, *min);
  TRIVET_CHECK(max.has_value(), "at least one of min and max must be given");
  return bounded_above(input, *max);
}

TRIVET_POINTWISE_OP(clamp_min, "clamp_min(Tensor input, Tensor|Scalar min) -> Tensor", function,
                    method, inplace) {
  return bounded_below(input, min);
}

TRIVET_POINTWISE_OP(clamp_max, "clamp_max(Tensor input, Tensor|Scalar max) -> Tensor", function,
                    method, inplace) {
  return bounded_above(input, max);
}

TRIVET_OP(float_power, "float_power(Tensor|Scalar input, Tensor|Scalar exponent) -> Tensor",
          function, method) {
  TRIVET_CHECK_TYPE(input.is_tensor() || exponent.is_tensor(),
                    "expected a tensor, got two numbers");
  const DType dtype =
      is_complex(promoted_dtype({input, exponent})) ? DType::kComplex128 : DType::kFloat64;
  const auto widened = [&](const TensorOrScalar& x) {
    return x.is_tensor() ? TensorOrScalar(to_dtype(x.tensor(), dtype)) : x;
  };
  return pow(widened(input), widened(exponent));
}

TRIVET_OP(float_power_, "float_power_(Tensor input, Tensor|Scalar exponent) -> Tensor", method) {
  TRIVET_CHECK(real_dtype(input.dtype()) == DType::kFloat64,
               "input must be float64 or complex128 to hold the result, got {}", input.dtype());
  return pow_(input, exponent);
}

TRIVET_POINTWISE_OP(gcd, "gcd(Tensor input, Tensor other) -> Tensor", function, method, inplace) {
  return pointwise(
      "Gcd", kIntegralOnly, [](Value a, Value b) { return greatest_common_divisor(a, b); }, input,
      other);
}

TRIVET_POINTWISE_OP(lcm, "lcm(Tensor input, Tensor other) -> Tensor", function, method, inplace) {
  const auto multiple = [](Value a, Value b) {
    return fn::abs(fn::trunc_div(a, fn::max(greatest_common_divisor(a, b), 1)) * b);
  };
  return pointwise("Lcm", kIntegralOnly, multiple, input, other);
}

}  // namespace trivet
