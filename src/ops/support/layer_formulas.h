#pragma once

// What activations, dropout and losses have in common.

#include "kernel/value.h"

namespace trivet {

// SELU's slope for positive inputs, and the magnitude of its limit for negative ones. With these
// it maps zero mean and unit variance to themselves.
inline constexpr double kSeluScale = 1.0507009873554805;
inline constexpr double kSeluSaturation = 1.7580993408473766;

// The normal density is exp(-x^2 / 2 - kLogSqrtTwoPi).
inline constexpr double kLogSqrtTwoPi = 0.9189385332046727;

namespace fn {

// log(1 + exp(x)), without overflow.
inline Value softplus(Value x) { return with_slope(relu(x) + log1p(exp(-abs(x))), x, sigmoid(x)); }

// Unlike relu, it has a gradient at zero.
inline Value hinge(Value x) { return select(x < 0, 0, x); }

}  // namespace fn
}  // namespace trivet
