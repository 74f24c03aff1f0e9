// The tails and quantiles of the normal distribution, and the terms of an entropy.

#include "ops/probability.inc"

#include "ops/support/interpolant.h"

namespace trivet {
namespace {

using std::numbers::pi;
using std::numbers::sqrt2;

// e^(x^2) erfc(x), where x is not negative.
Value scaled_tail(Value x) {
  const Value nearness = 4 / (4 + x);
  return nearness * interpolant(nearness, 0, 1, [](Precise t) {
           const Precise at = 4 / t - 4;
           if (at < 20) return std::exp(at * at) * std::erfc(at) / t;
           Precise series = 1;
           for (int k = 20; k > 0; --k) series = 1 - series * (2 * k - 1) / (2 * at * at);
           return series / (at * std::sqrt(kPrecisePi) * t);
         });
}

// `erfinv` has no digits left in the tails, so there Newton's method solves for the logarithm.
Value normal_quantile(Value p) {
  const Value tail = fn::select(p < 0.5, p, 1 - p);
  const Value log_tail = fn::log(tail);
  Value depth = fn::sqrt(-log_tail - 0.5 * fn::log(-4 * pi * log_tail));
  for (int step = 0; step < 3; ++step) {
    const Value scaled = scaled_tail(depth);
    depth =
        depth + (fn::log(0.5 * scaled) - depth * depth - log_tail) * scaled * (std::sqrt(pi) / 2);
  }
  const Value outer = fn::select(tail == 0, HUGE_VAL, depth) * fn::sign(p - 0.5);
  const Value value = fn::select(tail < 0.02, outer, fn::erfinv(2 * p - 1));
  return fn::with_slope(sqrt2 * value, p, std::sqrt(2 * pi) * fn::exp(value * value));
}

}  // namespace

TRIVET_POINTWISE_OP(erfcx, "erfcx(Tensor input) -> Tensor", internal) {
  const auto formula = [](Value x) {
    const Value tail = scaled_tail(fn::select(x < 0, -x, x));
    return fn::select(x < 0, 2 * fn::exp(x * x) - tail, tail);
  };
  return pointwise("SpecialErfcx", kToFloating, formula, input);
}

TRIVET_POINTWISE_OP(ndtr, "ndtr(Tensor input) -> Tensor", internal) {
  return pointwise(
      "SpecialNdtr", kToFloating, [](Value x) { return 0.5 * fn::erfc(x / -sqrt2); }, input);
}

TRIVET_POINTWISE_OP(log_ndtr, "log_ndtr(Tensor input) -> Tensor", internal) {
  const auto formula = [](Value x) {
    const Value t = x / sqrt2;
    return fn::select(x < -1, fn::log(0.5 * scaled_tail(-t)) - t * t,
                      fn::log1p(-0.5 * fn::erfc(t)));
  };
  return pointwise("SpecialLogNdtr", kToFloating, formula, input);
}

TRIVET_POINTWISE_OP(ndtri, "ndtri(Tensor input) -> Tensor", internal) {
  return pointwise("SpecialNdtri", kToFloating, [](Value p) { return normal_quantile(p); }, input);
}

TRIVET_POINTWISE_OP(entr, "entr(Tensor input) -> Tensor", internal) {
  const auto formula = [](Value x) {
    const Value value = fn::select(x < 0, -HUGE_VAL, fn::select(x == 0, 0, -x * fn::log(x)));
    return fn::with_slope(value, x, -1 - fn::log(x));
  };
  return pointwise("SpecialEntr", kToFloating, formula, input);
}

TRIVET_POINTWISE_OP(xlog1py, "xlog1py(Tensor|Scalar input, Tensor|Scalar other) -> Tensor",
                    internal) {
  return pointwise(
      "SpecialXlog1Py", kToFloating,
      [](Value a, Value b) {
        return fn::select(a == 0 && (b <= -1 || b == HUGE_VAL), 0, a * fn::log1p(b));
      },
      input, other);
}

}  // namespace trivet
