#pragma once

// Reducers and orders on single values, for kernels that cannot take a vector at a time.

#include <bit>
#include <cstdint>
#include <limits>
#include <type_traits>

#include "kernel/call.h"

namespace trivet::cpu {

// T is a compute type. Integers wrap.
template <class T>
T combine(Reducer reducer, T a, T b) {
  using Wrapping = std::conditional_t<std::is_integral_v<T>, uint64_t, T>;
  const bool keeps_nan = a != a;  // NOLINT(misc-redundant-expression)
  switch (reducer) {
    case Reducer::kSum: return static_cast<T>(static_cast<Wrapping>(a) + static_cast<Wrapping>(b));
    case Reducer::kProduct:
      return static_cast<T>(static_cast<Wrapping>(a) * static_cast<Wrapping>(b));
    case Reducer::kMax: return a >= b || keeps_nan ? a : b;
    default: return a <= b || keeps_nan ? a : b;
  }
}

template <class T>
using OrderKey = std::conditional_t<sizeof(T) == 4, int32_t, int64_t>;

// The bits that `order_key` flips. A uint64 is loaded as an int64, so its top bit is not a sign.
inline int64_t order_flip(DType dtype, bool reversed) {
  return (dtype == DType::kUInt64 ? INT64_MIN : 0) ^ (reversed ? -1 : 0);
}

// An integer that is ordered as the value is. The two zeros have one key, and every NaN has the
// highest, reversed or not.
template <class T>
OrderKey<T> order_key(T value, OrderKey<T> flip) {
  if constexpr (std::is_integral_v<T>) {
    return value ^ flip;
  } else {
    using Limits = std::numeric_limits<OrderKey<T>>;
    constexpr auto kInfinity = std::bit_cast<OrderKey<T>>(std::numeric_limits<T>::infinity());
    const auto bits = std::bit_cast<OrderKey<T>>(value);
    const OrderKey<T> magnitude = bits & Limits::max();
    // Masks in the place of branches let a loop over this be vectorized.
    const OrderKey<T> negative = bits >> Limits::digits;
    const OrderKey<T> is_nan = (kInfinity - magnitude) >> Limits::digits;
    const OrderKey<T> key = ((magnitude ^ negative) - negative) ^ flip;
    return (key & ~is_nan) | (Limits::max() & is_nan);
  }
}

}  // namespace trivet::cpu
