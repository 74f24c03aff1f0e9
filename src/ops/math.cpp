// Elementary functions.

#include "ops/math.inc"

#include <cmath>
#include <numbers>

#include "ops/compare.h"
#include "ops/copy.h"
#include "ops/support/checks.h"
#include "ops/support/complex_forms.h"
#include "ops/support/operators.h"
#include "ops/view.h"

namespace trivet {

using std::numbers::pi;

namespace {

// In two steps, since the power itself may be out of range where the product is not.
Value times_power_of_two(Value x, Value power) {
  const Value half = fn::trunc(fn::clamp(power, -4096, 4096) / 2);
  return x * fn::pow(2, half) * fn::pow(2, power - half);
}

}  // namespace

TRIVET_POINTWISE_OP(abs, "abs(Tensor input) -> Tensor", function, method, inplace,
                    alias(absolute)) {
  return pointwise(
             "Abs", kNumeric, [](Value x) { return fn::abs(x); }, input)
      .or_complex(complex_form::abs);
}

TRIVET_POINTWISE_OP(sign, "sign(Tensor input) -> Tensor", function, method, inplace) {
  return pointwise("Sign", kPromote, [](Value x) { return fn::sign(x); }, input);
}

TRIVET_OP(sgn, "sgn(Tensor input) -> Tensor", function, method, inplace) {
  return is_complex(input.dtype()) ? input / where(input == 0, 1, abs(input)) : sign(input);
}

TRIVET_POINTWISE_OP(floor, "floor(Tensor input) -> Tensor", function, method, inplace) {
  return pointwise("Floor", kNumeric, [](Value x) { return fn::floor(x); }, input);
}

TRIVET_POINTWISE_OP(ceil, "ceil(Tensor input) -> Tensor", function, method, inplace) {
  return pointwise("Ceil", kNumeric, [](Value x) { return fn::ceil(x); }, input);
}

TRIVET_POINTWISE_OP(trunc, "trunc(Tensor input) -> Tensor", function, method, inplace, alias(fix)) {
  return pointwise("Trunc", kNumeric, [](Value x) { return fn::trunc(x); }, input);
}

TRIVET_POINTWISE_OP(round, "round(Tensor input, *, int decimals=0) -> Tensor", function, method,
                    inplace) {
  if (decimals == 0)
    return pointwise("Round", kNumeric, [](Value x) { return fn::round(x); }, input);
  // Only whole powers of ten are exact, so the scale always is one.
  const double scale = std::pow(10.0, std::abs(static_cast<double>(decimals)));
  const auto to_decimals = [](Value x, Value up, Value down) {
    return fn::round(x * up / down) * down / up;
  };
  return pointwise("Round", kFloatingOnly, to_decimals, input, Unpromoted{decimals > 0 ? scale : 1},
                   Unpromoted{decimals > 0 ? 1 : scale});
}

TRIVET_POINTWISE_OP(frac, "frac(Tensor input) -> Tensor", function, method, inplace) {
  return pointwise("Frac", kFloatingOnly, [](Value x) { return x - fn::trunc(x); }, input);
}

TRIVET_POINTWISE_OP(sqrt, "sqrt(Tensor input) -> Tensor", function, method, inplace) {
  return pointwise(
             "Sqrt", kToFloating, [](Value x) { return fn::sqrt(x); }, input)
      .or_complex(complex_form::sqrt);
}

TRIVET_POINTWISE_OP(rsqrt, "rsqrt(Tensor input) -> Tensor", function, method, inplace,
                    autocast(none, float32)) {
  return pointwise(
             "Rsqrt", kToFloating, [](Value x) { return fn::rsqrt(x); }, input)
      .or_complex(complex_form::rsqrt);
}

TRIVET_POINTWISE_OP(reciprocal, "reciprocal(Tensor input) -> Tensor", function, method, inplace,
                    autocast(none, float32)) {
  return pointwise(
             "Reciprocal", kToFloating, [](Value x) { return fn::reciprocal(x); }, input)
      .or_complex(complex_form::reciprocal);
}

TRIVET_POINTWISE_OP(exp, "exp(Tensor input) -> Tensor", function, method, inplace,
                    autocast(none, float32)) {
  return pointwise(
             "Exp", kToFloating, [](Value x) { return fn::exp(x); }, input)
      .or_complex(complex_form::exp);
}

TRIVET_POINTWISE_OP(expm1, "expm1(Tensor input) -> Tensor", function, method, inplace,
                    autocast(none, float32)) {
  return pointwise(
             "Expm1", kToFloating, [](Value x) { return fn::expm1(x); }, input)
      .or_complex(complex_form::expm1);
}

TRIVET_POINTWISE_OP(log, "log(Tensor input) -> Tensor", function, method, inplace,
                    autocast(none, float32)) {
  return pointwise(
             "Log", kToFloating, [](Value x) { return fn::log(x); }, input)
      .or_complex(complex_form::log);
}

TRIVET_POINTWISE_OP(log2, "log2(Tensor input) -> Tensor", function, method, inplace,
                    autocast(none, float32)) {
  return pointwise(
             "Log2", kToFloating, [](Value x) { return fn::log2(x); }, input)
      .or_complex(complex_form::log2);
}

TRIVET_POINTWISE_OP(log10, "log10(Tensor input) -> Tensor", function, method, inplace,
                    autocast(none, float32)) {
  return pointwise(
             "Log10", kToFloating, [](Value x) { return fn::log10(x); }, input)
      .or_complex(complex_form::log10);
}

TRIVET_POINTWISE_OP(log1p, "log1p(Tensor input) -> Tensor", function, method, inplace,
                    autocast(none, float32)) {
  return pointwise(
             "Log1P", kToFloating, [](Value x) { return fn::log1p(x); }, input)
      .or_complex(complex_form::log1p);
}

TRIVET_POINTWISE_OP(sin, "sin(Tensor input) -> Tensor", function, method, inplace) {
  return pointwise(
             "Sin", kToFloating, [](Value x) { return fn::sin(x); }, input)
      .or_complex(complex_form::sin);
}

TRIVET_POINTWISE_OP(cos, "cos(Tensor input) -> Tensor", function, method, inplace) {
  return pointwise(
             "Cos", kToFloating, [](Value x) { return fn::cos(x); }, input)
      .or_complex(complex_form::cos);
}

TRIVET_POINTWISE_OP(tan, "tan(Tensor input) -> Tensor", function, method, inplace,
                    autocast(none, float32)) {
  return pointwise(
             "Tan", kToFloating, [](Value x) { return fn::tan(x); }, input)
      .or_complex(complex_form::tan);
}

TRIVET_POINTWISE_OP(asin, "asin(Tensor input) -> Tensor", function, method, inplace, alias(arcsin),
                    autocast(none, float32)) {
  return pointwise(
             "Asin", kToFloating, [](Value x) { return fn::asin(x); }, input)
      .or_complex(complex_form::asin);
}

TRIVET_POINTWISE_OP(acos, "acos(Tensor input) -> Tensor", function, method, inplace, alias(arccos),
                    autocast(none, float32)) {
  return pointwise(
             "Acos", kToFloating, [](Value x) { return fn::acos(x); }, input)
      .or_complex(complex_form::acos);
}

TRIVET_POINTWISE_OP(atan, "atan(Tensor input) -> Tensor", function, method, inplace,
                    alias(arctan)) {
  return pointwise(
             "Atan", kToFloating, [](Value x) { return fn::atan(x); }, input)
      .or_complex(complex_form::atan);
}

TRIVET_POINTWISE_OP(sinh, "sinh(Tensor input) -> Tensor", function, method, inplace,
                    autocast(none, float32)) {
  return pointwise(
             "Sinh", kToFloating, [](Value x) { return fn::sinh(x); }, input)
      .or_complex(complex_form::sinh);
}

TRIVET_POINTWISE_OP(cosh, "cosh(Tensor input) -> Tensor", function, method, inplace,
                    autocast(none, float32)) {
  return pointwise(
             "Cosh", kToFloating, [](Value x) { return fn::cosh(x); }, input)
      .or_complex(complex_form::cosh);
}

TRIVET_POINTWISE_OP(tanh, "tanh(Tensor input) -> Tensor", function, method, inplace) {
  return pointwise(
             "Tanh", kToFloating, [](Value x) { return fn::tanh(x); }, input)
      .or_complex(complex_form::tanh);
}

TRIVET_POINTWISE_OP(asinh, "asinh(Tensor input) -> Tensor", function, method, inplace,
                    alias(arcsinh)) {
  return pointwise(
             "Asinh", kToFloating, [](Value x) { return fn::asinh(x); }, input)
      .or_complex(complex_form::asinh);
}

TRIVET_POINTWISE_OP(acosh, "acosh(Tensor input) -> Tensor", function, method, inplace,
                    alias(arccosh)) {
  return pointwise(
             "Acosh", kToFloating, [](Value x) { return fn::acosh(x); }, input)
      .or_complex(complex_form::acosh);
}

TRIVET_POINTWISE_OP(atanh, "atanh(Tensor input) -> Tensor", function, method, inplace,
                    alias(arctanh)) {
  return pointwise(
             "Atanh", kToFloating, [](Value x) { return fn::atanh(x); }, input)
      .or_complex(complex_form::atanh);
}

TRIVET_POINTWISE_OP(sigmoid, "sigmoid(Tensor input) -> Tensor", function, method, inplace) {
  return pointwise(
             "Sigmoid", kToFloating, [](Value x) { return fn::sigmoid(x); }, input)
      .or_complex(complex_form::sigmoid);
}

TRIVET_POINTWISE_OP(erf, "erf(Tensor input) -> Tensor", function, method, inplace) {
  return pointwise("Erf", kToFloating, [](Value x) { return fn::erf(x); }, input);
}

TRIVET_POINTWISE_OP(erfc, "erfc(Tensor input) -> Tensor", function, method, inplace) {
  return pointwise("Erfc", kToFloating, [](Value x) { return fn::erfc(x); }, input);
}

TRIVET_POINTWISE_OP(erfinv, "erfinv(Tensor input) -> Tensor", function, method, inplace,
                    autocast(none, float32)) {
  return pointwise("Erfinv", kToFloating, [](Value x) { return fn::erfinv(x); }, input);
}

TRIVET_POINTWISE_OP(exp2, "exp2(Tensor input) -> Tensor", function, method, inplace) {
  return pointwise(
             "Exp2", kToFloating, [](Value x) { return fn::pow(2, x); }, input)
      .or_complex(complex_form::exp2);
}

TRIVET_POINTWISE_OP(sinc, "sinc(Tensor input) -> Tensor", function, method, inplace) {
  return pointwise(
             "Sinc", kToFloating,
             [](Value x) { return fn::select(x == 0, 1, fn::sin(pi * x) / (pi * x)); }, input)
      .or_complex(complex_form::sinc);
}

TRIVET_POINTWISE_OP(deg2rad, "deg2rad(Tensor input) -> Tensor", function, method, inplace) {
  return pointwise("Deg2Rad", kToFloating, [](Value x) { return x * (pi / 180); }, input);
}

TRIVET_POINTWISE_OP(rad2deg, "rad2deg(Tensor input) -> Tensor", function, method, inplace) {
  return pointwise("Rad2Deg", kToFloating, [](Value x) { return x * (180 / pi); }, input);
}

TRIVET_POINTWISE_OP(logit, "logit(Tensor input, float? eps=None) -> Tensor", function, method,
                    inplace) {
  const auto log_odds = [](Value x, Value margin) {
    const Value p = fn::clamp(x, margin, 1 - margin);
    return fn::log(p / (1 - p));
  };
  return pointwise("Logit", kToFloating, log_odds, input, Unpromoted{eps.value_or(-HUGE_VAL)});
}

TRIVET_POINTWISE_OP(
    nan_to_num,
    "nan_to_num(Tensor input, float? nan=None, float? posinf=None, float? neginf=None) -> Tensor",
    function, method, inplace) {
  if (!is_inexact(input.dtype()))
    return pointwise("NanToNum", kPromote, [](Value x) { return x; }, input);
  const double largest = highest_value(real_dtype(input.dtype())).to_double();
  const auto replace = [](Value x, Value for_nan, Value for_high, Value for_low) {
    const Value finite =
        fn::select(x == HUGE_VAL, for_high, fn::select(x == -HUGE_VAL, for_low, x));
    return fn::select(fn::is_nan(x), for_nan, finite);
  };
  return pointwise("NanToNum", kPromote, replace, input, nan.value_or(0), posinf.value_or(largest),
                   neginf.value_or(-largest));
}

TRIVET_POINTWISE_OP(atan2, "atan2(Tensor input, Tensor other) -> Tensor", function, method, inplace,
                    alias(arctan2), autocast(none, widest)) {
  const auto phase = [](Value y, Value x) {  // with no gradient at the origin
    const Value turn = fn::atan2(y, x);
    return fn::select(x == 0 && y == 0, fn::detach(turn), turn);
  };
  return pointwise("Atan2", kToFloating, phase, input, other);
}

TRIVET_POINTWISE_OP(hypot, "hypot(Tensor input, Tensor other) -> Tensor", function, method,
                    inplace) {
  return pointwise(
      "Hypot", kFloatingOnly, [](Value a, Value b) { return fn::hypot(a, b); }, input, other);
}

TRIVET_POINTWISE_OP(copysign, "copysign(Tensor input, Tensor|Scalar other) -> Tensor", function,
                    method, inplace) {
  return pointwise(
      "Copysign", kToFloating, [](Value a, Value b) { return fn::copysign(a, b); }, input, other);
}

TRIVET_POINTWISE_OP(xlogy, "xlogy(Tensor|Scalar input, Tensor|Scalar other) -> Tensor", function,
                    method, inplace) {
  return pointwise(
      "Xlogy", kToFloating,
      [](Value a, Value b) {
        return fn::select(a == 0 && (b <= 0 || b == HUGE_VAL), 0, a * fn::log(b));
      },
      input, other);
}

TRIVET_POINTWISE_OP(logaddexp, "logaddexp(Tensor input, Tensor other) -> Tensor", function,
                    method) {
  const auto log_sum = [](Value a, Value b) {
    const Value gap = fn::select(a == b, 0, fn::abs(a - b));  // equal infinities have no difference
    const Value value = fn::max(a, b) + fn::log1p(fn::exp(-gap));
    return fn::attach(fn::with_slope(value, a, fn::sigmoid(a - b)), b, fn::sigmoid(b - a));
  };
  return pointwise("Logaddexp", kFloatingOnly, log_sum, input, other)
      .or_complex(complex_form::logaddexp);
}

TRIVET_POINTWISE_OP(logaddexp2, "logaddexp2(Tensor input, Tensor other) -> Tensor", function,
                    method) {
  const auto log_sum = [](Value a, Value b) {
    using std::numbers::ln2;
    const Value gap = fn::select(a == b, 0, fn::abs(a - b));
    const Value value = fn::max(a, b) + fn::log1p(fn::exp(-ln2 * gap)) / ln2;
    const Value lead = (a - b) * ln2;
    return fn::attach(fn::with_slope(value, a, fn::sigmoid(lead)), b, fn::sigmoid(-lead));
  };
  return pointwise("Logaddexp2", kFloatingOnly, log_sum, input, other);
}

TRIVET_POINTWISE_OP(heaviside, "heaviside(Tensor input, Tensor values) -> Tensor", function, method,
                    inplace) {
  check_same_dtype(input, "input", values, "values");
  return pointwise(
      "Heaviside", kPromote,
      [](Value x, Value at_zero) { return fn::select(x == 0, at_zero, x > 0); }, input, values);
}

TRIVET_POINTWISE_OP(ldexp, "ldexp(Tensor input, Tensor other) -> Tensor", function, method,
                    inplace) {
  return pointwise(
             "Ldexp", kToFloating,
             [](Value x, Value power) { return times_power_of_two(x, power); }, input, other)
      .or_complex([](TensorList z) { return z[0] * exp2(z[1]); });
}

TRIVET_OP(frexp, "frexp(Tensor input) -> (Tensor mantissa, Tensor exponent)", function, method) {
  TRIVET_CHECK(is_floating(input.dtype()), "input must be floating point, got {}", input.dtype());
  // A logarithm may round across a whole number, which the mantissa then shows.
  const auto exponent_of = [](Value x) {
    const Value size = fn::abs(x);
    const Value guess = fn::floor(fn::log2(size)) + 1;
    const Value mantissa = times_power_of_two(size, -guess);
    return fn::select(size > 0 && size < HUGE_VAL, guess + (mantissa >= 1) - (mantissa < 0.5), 0);
  };
  const Tensor exponent = pointwise("Frexp", kPromote, exponent_of, detach(input))
                              .in_dtype(compute_dtype(input.dtype()))
                              .evaluate();
  const Tensor mantissa = ldexp(to_dtype(input, exponent.dtype()), -exponent);
  return {to_dtype(mantissa, input.dtype()), to_int(exponent)};
}

// Floats of one sign are in the order of their bits.
TRIVET_OP(nextafter, "nextafter(Tensor input, Tensor other) -> Tensor", function, method, inplace) {
  const DType dtype = promoted_dtype({input, other});
  TRIVET_CHECK_IMPLEMENTED(is_floating(dtype), "expected a floating-point dtype, got {}", dtype);
  const DType bits = is_half(dtype)             ? DType::kInt16
                     : dtype == DType::kFloat32 ? DType::kInt32
                                                : DType::kInt64;
  const Tensor to = to_dtype(detach(other), dtype);
  const Tensor given = to_dtype(detach(input), dtype);
  const Tensor from = where(given == 0, copysign(given, to), given);
  const Tensor from_bits = view_dtype(from, bits);
  const Tensor next = where((from < to) != signbit(from), from_bits + 1, from_bits - 1);
  const auto choose = [](Value x, Value goal, Value stepped) {
    const Value moved = fn::select(fn::is_nan(x), x, stepped);
    return fn::select(x == goal || fn::is_nan(goal), goal, fn::with_slope(moved, x, 1));
  };
  return pointwise("Nextafter", kPromote, choose, to_dtype(input, dtype), to,
                   view_dtype(next, dtype))
      .evaluate();
}

}  // namespace trivet
