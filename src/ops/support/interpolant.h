#pragma once

// A smooth function as a polynomial in a formula. The coefficients come from a slow and accurate
// form of the function when the formula is first built, so there are no tables of them to trust.

#include <array>
#include <cmath>
#include <numbers>
#include <utility>

#include "base/function_ref.h"
#include "kernel/value.h"

namespace trivet {

using Precise = long double;
inline constexpr Precise kPrecisePi = std::numbers::pi_v<Precise>;

// The Chebyshev interpolant of `function` between `low` and `high`, at neither of which it is
// called.
inline Value interpolant(Value x, double low, double high, FunctionRef<Precise(Precise)> function) {
  constexpr int kNodes = 48;
  constexpr Precise kNegligible = 2e-17L;
  const double middle = (low + high) / 2;
  const double scale = 2 / (high - low);
  std::array<Precise, kNodes> weights{};
  for (int node = 0; node < kNodes; ++node) {
    const Precise angle = kPrecisePi * (node + 0.5L) / kNodes;
    const Precise value = function(middle + std::cos(angle) / scale);
    for (int k = 0; k < kNodes; ++k) weights[k] += value * std::cos(k * angle) * 2 / kNodes;
  }
  int degree = kNodes - 1;
  while (degree > 1 && std::abs(weights[degree]) < kNegligible * std::abs(weights[0])) --degree;

  // Clenshaw's recurrence.
  const Value position = (x - middle) * scale;
  const Value twice = position + position;
  Value current = static_cast<double>(weights[degree]);
  Value later = 0;
  for (int k = degree - 1; k > 0; --k) {
    later = std::exchange(current,
                          fn::mul_add(twice, current, static_cast<double>(weights[k])) - later);
  }
  return fn::mul_add(position, current, static_cast<double>(weights[0] / 2)) - later;
}

}  // namespace trivet
