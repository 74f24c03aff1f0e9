#pragma once

// The C++ types of elements, for kernels and for host code that reads memory. Ops do not need it.

#include <bit>
#include <cstdint>
#include <type_traits>

#include "base/dtype.h"

namespace trivet {

// 1 sign bit, 5 exponent bits, 10 fraction bits. Conversions round to nearest even.
struct Float16 {
  uint16_t bits;

  Float16() = default;
  explicit Float16(float value) {
    const auto all = std::bit_cast<uint32_t>(value);
    const uint32_t magnitude = all & 0x7fffffffU;
    uint32_t half = 0;
    if (magnitude >= 0x47800000U) {
      half = magnitude > 0x7f800000U ? 0x7e00U : 0x7c00U;
    } else if (magnitude < 0x38800000U) {
      // The last place of 0.5f is the subnormal step, so the addition does the rounding.
      half = std::bit_cast<uint32_t>(std::bit_cast<float>(magnitude) + 0.5F) - 0x3f000000U;
    } else {
      half = (magnitude - 0x38000000U + 0xfffU + ((magnitude >> 13) & 1U)) >> 13;
    }
    bits = static_cast<uint16_t>(half | ((all >> 16) & 0x8000U));
  }
  explicit operator float() const {
    const uint32_t shifted = (bits & 0x7fffU) << 13;
    const uint32_t magnitude =
        shifted >= 0x0f800000U ? shifted | 0x7f800000U
                               : std::bit_cast<uint32_t>(std::bit_cast<float>(shifted) * 0x1p112F);
    return std::bit_cast<float>(magnitude | (bits & 0x8000U) << 16);
  }
};

// The upper half of a float32.
struct BFloat16 {
  uint16_t bits;

  BFloat16() = default;
  explicit BFloat16(float value) {
    const auto all = std::bit_cast<uint32_t>(value);
    const bool is_nan = (all & 0x7fffffffU) > 0x7f800000U;
    bits = static_cast<uint16_t>(is_nan ? 0x7fc0U : (all + 0x7fffU + ((all >> 16) & 1U)) >> 16);
  }
  explicit operator float() const { return std::bit_cast<float>(uint32_t{bits} << 16); }
};

// Any byte can be viewed as a bool element, and only 0 and 1 are valid C++ bools.
struct Bool {
  uint8_t byte;
};

template <class T>
inline constexpr bool kIsHalf = std::is_same_v<T, Float16> || std::is_same_v<T, BFloat16>;

// Converts between element types. Integers wrap, and a float that no int64 can hold becomes the
// lowest int64, on every processor.
template <class To, class From>
To convert(From value) {
  if constexpr (std::is_same_v<To, From>) {
    return value;
  } else if constexpr (std::is_same_v<From, Bool>) {
    return convert<To>(static_cast<uint8_t>(value.byte != 0));
  } else if constexpr (kIsHalf<From>) {
    return convert<To>(static_cast<float>(value));
  } else if constexpr (std::is_same_v<To, Bool>) {
    return Bool{static_cast<uint8_t>(value != 0)};
  } else if constexpr (kIsHalf<To>) {
    return To(static_cast<float>(value));
  } else if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To>) {
    if (std::is_same_v<To, uint64_t> && value >= 0 && value < From{0x1p64}) {
      return static_cast<To>(value);
    }
    const bool fits = value >= From{-0x1p63} && value < From{0x1p63};
    return static_cast<To>(fits ? static_cast<int64_t>(value) : INT64_MIN);
  } else {
    return static_cast<To>(value);
  }
}

// Calls `visit(T{})` with the element type of a real dtype.
template <class Visitor>
decltype(auto) visit_element(DType dtype, const Visitor& visit) {
  switch (dtype) {
    case DType::kBool: return visit(Bool{});
    case DType::kUInt8: return visit(uint8_t{});
    case DType::kUInt16: return visit(uint16_t{});
    case DType::kUInt32: return visit(uint32_t{});
    case DType::kUInt64: return visit(uint64_t{});
    case DType::kInt8: return visit(int8_t{});
    case DType::kInt16: return visit(int16_t{});
    case DType::kInt32: return visit(int32_t{});
    case DType::kInt64: return visit(int64_t{});
    case DType::kFloat16: return visit(Float16{});
    case DType::kBFloat16: return visit(BFloat16{});
    case DType::kFloat32: return visit(float{});
    case DType::kFloat64: return visit(double{});
    default: fail(ErrorKind::kNotImplemented, "expected a real dtype, got {}", dtype);
  }
}

// Calls `visit(T{})` with the type that `dtype` is computed in: float, double or int64_t.
template <class Visitor>
decltype(auto) visit_compute_type(DType dtype, const Visitor& visit) {
  switch (compute_dtype(dtype)) {
    case DType::kFloat32: return visit(float{});
    case DType::kFloat64: return visit(double{});
    default: return visit(int64_t{});
  }
}

template <class T>
inline constexpr DType kComputeDTypeOf = std::is_same_v<T, float>    ? DType::kFloat32
                                         : std::is_same_v<T, double> ? DType::kFloat64
                                                                     : DType::kInt64;

}  // namespace trivet
