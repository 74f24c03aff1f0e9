// Bessel's and Airy's functions, each as one formula.

#include "ops/bessel.inc"

#include <complex>

#include "ops/support/interpolant.h"

namespace trivet {
namespace {

using std::numbers::pi;
using PreciseComplex = std::complex<Precise>;

// Below these a function has a series in x^2, and above them a smooth factor in 1 / x.
constexpr double kFar = 8;
constexpr double kFarForK = 2;
// From here on Hankel's series is exact, and the standard library's functions overflow or drift.
constexpr Precise kHankelFrom = 30;

PreciseComplex hankel_series(Precise order, PreciseComplex inverse) {
  PreciseComplex total = 1;
  for (int k = 30; k > 0; --k) {
    total = 1.0L + total * inverse * ((4 * order * order - (2 * k - 1) * (2 * k - 1)) / (8 * k));
  }
  return total;
}

// I(x), for an order of 0 or 1 and a small x. All terms have one sign, so none cancel.
Value near_i(int order, Value x) {
  const Value quarter_square = x * x / 4;
  Value total = 1;
  for (int k = 24; k > 0; --k) {
    total = fn::mul_add(total, quarter_square * (1.0 / (k * (k + order))), 1);
  }
  return order == 0 ? total : total * x / 2;
}

// e^-|x| I(x), for a large x.
Value far_i(int order, Value x) {
  const Value size = fn::abs(x);
  const Value scaled =
      fn::rsqrt(size) * interpolant(1 / size, 0, 1 / kFar, [&](Precise inverse) {
        const Precise at = 1 / inverse;
        return at < kHankelFrom ? std::sqrt(at) * std::exp(-at) * std::cyl_bessel_il(order, at)
                                : hankel_series(order, -inverse).real() / std::sqrt(2 * kPrecisePi);
      });
  return order == 0 ? scaled : scaled * fn::sign(x);
}

Value bessel_i(int order, Value x) {
  return fn::select(fn::abs(x) <= kFar, near_i(order, x), far_i(order, x) * fn::exp(fn::abs(x)));
}

Value scaled_bessel_i(int order, Value x) {
  return fn::select(fn::abs(x) <= kFar, near_i(order, x) * fn::exp(-fn::abs(x)), far_i(order, x));
}

Value near_k(int order, Value x) {
  const Value smooth = interpolant(x * x, 0, kFarForK * kFarForK, [&](Precise square) {
    const Precise at = std::sqrt(square);
    const Precise whole = std::cyl_bessel_kl(order, at);
    const Precise singular = std::log(at) * std::cyl_bessel_il(order, at);
    return order == 0 ? whole + singular : (whole - singular - 1 / at) / at;
  });
  const Value singular = fn::log(x) * near_i(order, x);
  return order == 0 ? smooth - singular
                    : fn::select(x == 0, HUGE_VAL, smooth * x + singular + 1 / x);
}

// e^x K(x), for a large x.
Value far_k(Precise order, Value x) {
  return fn::rsqrt(x) * interpolant(1 / x, 0, 1 / kFarForK, [&](Precise inverse) {
           const Precise at = 1 / inverse;
           return at < kHankelFrom
                      ? std::sqrt(at) * std::exp(at) * std::cyl_bessel_kl(order, at)
                      : hankel_series(order, inverse).real() * std::sqrt(kPrecisePi / 2);
         });
}

Value bessel_k(int order, Value x) {
  return fn::select(x <= kFarForK, near_k(order, x), far_k(order, x) * fn::exp(-x));
}

Value scaled_bessel_k(int order, Value x) {
  return fn::select(x <= kFarForK, near_k(order, x) * fn::exp(x), far_k(order, x));
}

struct Waves {
  Value j;
  Value y;
};

// For a large x, J + iY is e^ix / sqrt(x) times an envelope that hardly changes.
Waves far_waves(Precise order, Value x) {
  const auto envelope = [&](Precise inverse) {
    const Precise at = 1 / inverse;
    if (at < kHankelFrom) {
      return PreciseComplex(std::cyl_bessel_jl(order, at), std::cyl_neumannl(order, at)) *
             std::polar(std::sqrt(at), -at);
    }
    return hankel_series(order, {0, inverse}) *
           std::polar(std::sqrt(2 / kPrecisePi), -(2 * order + 1) * kPrecisePi / 4);
  };
  const Value re = interpolant(1 / x, 0, 1 / kFar, [&](Precise r) { return envelope(r).real(); });
  const Value im = interpolant(1 / x, 0, 1 / kFar, [&](Precise r) { return envelope(r).imag(); });
  return {(re * fn::cos(x) - im * fn::sin(x)) * fn::rsqrt(x),
          (re * fn::sin(x) + im * fn::cos(x)) * fn::rsqrt(x)};
}

Value near_j(int order, Value x) {
  const Value even = interpolant(x * x, 0, kFar * kFar, [&](Precise square) {
    return std::cyl_bessel_jl(order, std::sqrt(square)) / (order == 0 ? 1 : std::sqrt(square));
  });
  return order == 0 ? even : even * x;
}

Value bessel_j(int order, Value x) {
  const Value far = far_waves(order, fn::abs(x)).j;
  return fn::select(fn::abs(x) <= kFar, near_j(order, x), order == 0 ? far : far * fn::sign(x));
}

Value bessel_y(int order, Value x) {
  const Value smooth = interpolant(x * x, 0, kFar * kFar, [&](Precise square) {
    const Precise at = std::sqrt(square);
    const Precise singular = std::log(at) * std::cyl_bessel_jl(order, at) - order / at;
    return (std::cyl_neumannl(order, at) - 2 / kPrecisePi * singular) / (order == 0 ? 1 : at);
  });
  const Value singular = fn::log(x) * near_j(order, x);
  const Value near =
      order == 0 ? smooth + (2 / pi) * singular : smooth * x + (2 / pi) * (singular - 1 / x);
  return fn::select(x == 0, -HUGE_VAL, fn::select(x <= kFar, near, far_waves(order, x).y));
}

// Ai(x) is a Bessel function of order 1/3 in (2/3) |x|^(3/2).
Value airy(Value x) {
  constexpr Precise kOrder = 1.0L / 3;
  const double low = -std::cbrt(2.25 * kFar * kFar);
  const double high = std::cbrt(2.25 * kFarForK * kFarForK);
  const Value middle = interpolant(x, low, high, [&](Precise at) {
    const Precise root = std::sqrt(std::abs(at));
    const Precise phase = 2 * root * root * root / 3;
    const Precise sqrt3 = std::numbers::sqrt3_v<Precise>;
    if (at > 0) return root * std::cyl_bessel_kl(kOrder, phase) / (kPrecisePi * sqrt3);
    return root * (std::cyl_bessel_jl(kOrder, phase) - std::cyl_neumannl(kOrder, phase) / sqrt3) /
           2;
  });
  const Value root = fn::sqrt(fn::abs(x));
  const Value phase = fn::abs(x) * root * (2.0 / 3);
  const Waves waves = far_waves(kOrder, phase);
  const Value left = root * (waves.j - waves.y * std::numbers::inv_sqrt3) / 2;
  const Value right = root * far_k(kOrder, phase) * fn::exp(-phase) / (pi * std::numbers::sqrt3);
  return fn::select(x < low, left, fn::select(x > high, right, middle));
}

}  // namespace

TRIVET_POINTWISE_OP(i0, "i0(Tensor input) -> Tensor", function, method, inplace) {
  return pointwise("I0", kToFloating, [](Value x) { return bessel_i(0, x); }, input);
}

TRIVET_POINTWISE_OP(i1, "i1(Tensor input) -> Tensor", internal) {
  return pointwise("SpecialI1", kToFloating, [](Value x) { return bessel_i(1, x); }, input);
}

TRIVET_POINTWISE_OP(i0e, "i0e(Tensor input) -> Tensor", internal) {
  return pointwise("SpecialI0E", kToFloating, [](Value x) { return scaled_bessel_i(0, x); }, input);
}

TRIVET_POINTWISE_OP(i1e, "i1e(Tensor input) -> Tensor", internal) {
  return pointwise("SpecialI1E", kToFloating, [](Value x) { return scaled_bessel_i(1, x); }, input);
}

TRIVET_POINTWISE_OP(bessel_j0, "bessel_j0(Tensor input) -> Tensor", internal) {
  return pointwise("SpecialBesselJ0", kToFloating, [](Value x) { return bessel_j(0, x); }, input);
}

TRIVET_POINTWISE_OP(bessel_j1, "bessel_j1(Tensor input) -> Tensor", internal) {
  return pointwise("SpecialBesselJ1", kToFloating, [](Value x) { return bessel_j(1, x); }, input);
}

TRIVET_POINTWISE_OP(bessel_y0, "bessel_y0(Tensor input) -> Tensor", internal) {
  return pointwise("SpecialBesselY0", kToFloating, [](Value x) { return bessel_y(0, x); }, input);
}

TRIVET_POINTWISE_OP(bessel_y1, "bessel_y1(Tensor input) -> Tensor", internal) {
  return pointwise("SpecialBesselY1", kToFloating, [](Value x) { return bessel_y(1, x); }, input);
}

TRIVET_POINTWISE_OP(modified_bessel_k0, "modified_bessel_k0(Tensor input) -> Tensor", internal) {
  return pointwise(
      "SpecialModifiedBesselK0", kToFloating, [](Value x) { return bessel_k(0, x); }, input);
}

TRIVET_POINTWISE_OP(modified_bessel_k1, "modified_bessel_k1(Tensor input) -> Tensor", internal) {
  return pointwise(
      "SpecialModifiedBesselK1", kToFloating, [](Value x) { return bessel_k(1, x); }, input);
}

TRIVET_POINTWISE_OP(scaled_modified_bessel_k0, "scaled_modified_bessel_k0(Tensor input) -> Tensor",
                    internal) {
  return pointwise(
      "SpecialScaledModifiedBesselK0", kToFloating, [](Value x) { return scaled_bessel_k(0, x); },
      input);
}

TRIVET_POINTWISE_OP(scaled_modified_bessel_k1, "scaled_modified_bessel_k1(Tensor input) -> Tensor",
                    internal) {
  return pointwise(
      "SpecialScaledModifiedBesselK1", kToFloating, [](Value x) { return scaled_bessel_k(1, x); },
      input);
}

TRIVET_POINTWISE_OP(spherical_bessel_j0, "spherical_bessel_j0(Tensor input) -> Tensor", internal) {
  return pointwise(
      "SpecialSphericalBesselJ0", kToFloating,
      [](Value x) {
        return fn::select(x == 0, 1, fn::select(fn::abs(x) == HUGE_VAL, 0, fn::sin(x) / x));
      },
      input);
}

TRIVET_POINTWISE_OP(airy_ai, "airy_ai(Tensor input) -> Tensor", internal) {
  return pointwise("SpecialAiryAi", kToFloating, [](Value x) { return airy(x); }, input);
}

}  // namespace trivet
