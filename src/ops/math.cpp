// Elementary functions.

#include "ops/math.inc"

#include <cmath>
#include <numbers>

#include "ops/compare.h"
#include "ops/support/complex_forms.h"
#include "ops/support/operators.h"

namespace trivet {

using std::numbers::pi;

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
  return pointwise("Rsqrt", kToFloating, [](Value x) { return fn::rsqrt(x); }, input);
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
  return pointwise("Expm1", kToFloating, [](Value x) { return fn::expm1(x); }, input);
}

TRIVET_POINTWISE_OP(log, "log(Tensor input) -> Tensor", function, method, inplace,
                    autocast(none, float32)) {
  return pointwise(
             "Log", kToFloating, [](Value x) { return fn::log(x); }, input)
      .or_complex(complex_form::log);
}

TRIVET_POINTWISE_OP(log2, "log2(Tensor input) -> Tensor", function, method, inplace,
                    autocast(none, float32)) {
  return pointwise("Log2", kToFloating, [](Value x) { return fn::log2(x); }, input);
}

TRIVET_POINTWISE_OP(log10, "log10(Tensor input) -> Tensor", function, method, inplace,
                    autocast(none, float32)) {
  return pointwise("Log10", kToFloating, [](Value x) { return fn::log10(x); }, input);
}

TRIVET_POINTWISE_OP(log1p, "log1p(Tensor input) -> Tensor", function, method, inplace,
                    autocast(none, float32)) {
  return pointwise("Log1P", kToFloating, [](Value x) { return fn::log1p(x); }, input);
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
  return pointwise("Tan", kToFloating, [](Value x) { return fn::tan(x); }, input);
}

TRIVET_POINTWISE_OP(asin, "asin(Tensor input) -> Tensor", function, method, inplace, alias(arcsin),
                    autocast(none, float32)) {
  return pointwise("Asin", kToFloating, [](Value x) { return fn::asin(x); }, input);
}

TRIVET_POINTWISE_OP(acos, "acos(Tensor input) -> Tensor", function, method, inplace, alias(arccos),
                    autocast(none, float32)) {
  return pointwise("Acos", kToFloating, [](Value x) { return fn::acos(x); }, input);
}

TRIVET_POINTWISE_OP(atan, "atan(Tensor input) -> Tensor", function, method, inplace,
                    alias(arctan)) {
  return pointwise("Atan", kToFloating, [](Value x) { return fn::atan(x); }, input);
}

TRIVET_POINTWISE_OP(sinh, "sinh(Tensor input) -> Tensor", function, method, inplace,
                    autocast(none, float32)) {
  return pointwise("Sinh", kToFloating, [](Value x) { return fn::sinh(x); }, input);
}

TRIVET_POINTWISE_OP(cosh, "cosh(Tensor input) -> Tensor", function, method, inplace,
                    autocast(none, float32)) {
  return pointwise("Cosh", kToFloating, [](Value x) { return fn::cosh(x); }, input);
}

TRIVET_POINTWISE_OP(tanh, "tanh(Tensor input) -> Tensor", function, method, inplace) {
  return pointwise("Tanh", kToFloating, [](Value x) { return fn::tanh(x); }, input);
}

TRIVET_POINTWISE_OP(asinh, "asinh(Tensor input) -> Tensor", function, method, inplace,
                    alias(arcsinh)) {
  return pointwise("Asinh", kToFloating, [](Value x) { return fn::asinh(x); }, input);
}

TRIVET_POINTWISE_OP(acosh, "acosh(Tensor input) -> Tensor", function, method, inplace,
                    alias(arccosh)) {
  return pointwise("Acosh", kToFloating, [](Value x) { return fn::acosh(x); }, input);
}

TRIVET_POINTWISE_OP(atanh, "atanh(Tensor input) -> Tensor", function, method, inplace,
                    alias(arctanh)) {
  return pointwise("Atanh", kToFloating, [](Value x) { return fn::atanh(x); }, input);
}

TRIVET_POINTWISE_OP(sigmoid, "sigmoid(Tensor input) -> Tensor", function, method, inplace) {
  return pointwise("Sigmoid", kToFloating, [](Value x) { return fn::sigmoid(x); }, input);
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
  return pointwise("Exp2", kToFloating, [](Value x) { return fn::pow(2, x); }, input);
}

TRIVET_POINTWISE_OP(sinc, "sinc(Tensor input) -> Tensor", function, method, inplace) {
  return pointwise(
      "Sinc", kToFloating,
      [](Value x) { return fn::select(x == 0, 1, fn::sin(pi * x) / (pi * x)); }, input);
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
  return pointwise(
      "Atan2", kToFloating, [](Value a, Value b) { return fn::atan2(a, b); }, input, other);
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
      [](Value a, Value b) { return fn::select(a == 0 && b <= 0, 0, a * fn::log(b)); }, input,
      other);
}

TRIVET_POINTWISE_OP(logaddexp, "logaddexp(Tensor input, Tensor other) -> Tensor", function,
                    method) {
  const auto log_sum = [](Value a, Value b) {
    const Value gap = fn::select(a == b, 0, fn::abs(a - b));  // equal infinities have no difference
    const Value value = fn::max(a, b) + fn::log1p(fn::exp(-gap));
    return fn::attach(fn::with_slope(value, a, fn::sigmoid(a - b)), b, fn::sigmoid(b - a));
  };
  return pointwise("Logaddexp", kFloatingOnly, log_sum, input, other);
}

}  // namespace trivet
