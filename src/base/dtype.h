#pragma once

#include <array>
#include <cstdint>
#include <string>

#include "base/error.h"

namespace trivet {

enum class DType : uint8_t {
  kBool,
  kUInt8,
  kUInt16,
  kUInt32,
  kUInt64,
  kInt8,
  kInt16,
  kInt32,
  kInt64,
  kFloat16,
  kBFloat16,
  kFloat32,
  kFloat64,
  kComplex64,
  kComplex128,
};
inline constexpr int kDTypeCount = 15;

// In the order of promotion.
enum class DTypeKind : uint8_t { kBool, kInteger, kFloating, kComplex };

struct DTypeInfo {
  const char* name;
  DTypeKind kind;
  uint8_t size;
  bool is_signed;
};

inline constexpr std::array<DTypeInfo, kDTypeCount> kDTypeInfo{{
    {"bool", DTypeKind::kBool, 1, false},
    {"uint8", DTypeKind::kInteger, 1, false},
    {"uint16", DTypeKind::kInteger, 2, false},
    {"uint32", DTypeKind::kInteger, 4, false},
    {"uint64", DTypeKind::kInteger, 8, false},
    {"int8", DTypeKind::kInteger, 1, true},
    {"int16", DTypeKind::kInteger, 2, true},
    {"int32", DTypeKind::kInteger, 4, true},
    {"int64", DTypeKind::kInteger, 8, true},
    {"float16", DTypeKind::kFloating, 2, true},
    {"bfloat16", DTypeKind::kFloating, 2, true},
    {"float32", DTypeKind::kFloating, 4, true},
    {"float64", DTypeKind::kFloating, 8, true},
    {"complex64", DTypeKind::kComplex, 8, true},
    {"complex128", DTypeKind::kComplex, 16, true},
}};

constexpr const DTypeInfo& info(DType dtype) { return kDTypeInfo[static_cast<int>(dtype)]; }
constexpr DTypeKind kind_of(DType dtype) { return info(dtype).kind; }
constexpr int64_t size_of(DType dtype) { return info(dtype).size; }
constexpr bool is_integer(DType dtype) { return kind_of(dtype) == DTypeKind::kInteger; }
constexpr bool is_floating(DType dtype) { return kind_of(dtype) == DTypeKind::kFloating; }
constexpr bool is_complex(DType dtype) { return kind_of(dtype) == DTypeKind::kComplex; }
constexpr bool is_half(DType dtype) { return is_floating(dtype) && size_of(dtype) == 2; }
// Floating or complex: the dtypes that can have a gradient.
constexpr bool is_inexact(DType dtype) { return kind_of(dtype) >= DTypeKind::kFloating; }

// The dtype of a complex number's parts; any other dtype is returned as it is.
constexpr DType real_dtype(DType dtype) {
  if (dtype == DType::kComplex64) return DType::kFloat32;
  return dtype == DType::kComplex128 ? DType::kFloat64 : dtype;
}
constexpr DType complex_dtype(DType dtype) {
  return real_dtype(dtype) == DType::kFloat64 ? DType::kComplex128 : DType::kComplex64;
}
// What kernels compute and accumulate a dtype in: float32, float64 or int64.
constexpr DType compute_dtype(DType dtype) {
  if (!is_inexact(dtype)) return DType::kInt64;
  return real_dtype(dtype) == DType::kFloat64 ? DType::kFloat64 : DType::kFloat32;
}
// Whether a result may be written to an existing tensor: never to a lower kind.
constexpr bool can_cast(DType from, DType to) { return kind_of(from) <= kind_of(to); }

DType promote_types(DType a, DType b);

// PyTorch's promotion. A zero-dimensional tensor widens the result only if it is of a higher kind
// than all tensors with dimensions, and a plain number only if it is higher than all tensors.
class Promotion {
 public:
  enum Rank : uint8_t { kDimensioned, kZeroDim, kNumber };

  void add(DType dtype, Rank rank) {
    dtypes_[rank] = seen_[rank] ? promote_types(dtypes_[rank], dtype) : dtype;
    seen_[rank] = true;
  }
  DType result() const;

 private:
  std::array<DType, 3> dtypes_{};
  std::array<bool, 3> seen_{};
};

DType default_dtype();
void set_default_dtype(DType dtype);
// The dtype of `sin(x)` or `x / y`: integers become the default dtype.
inline DType floating_result(DType dtype) { return is_inexact(dtype) ? dtype : default_dtype(); }

inline std::string to_string(DType dtype) { return info(dtype).name; }

}  // namespace trivet

template <>
struct fmt::formatter<trivet::DType> : trivet::ToStringFormatter<trivet::DType> {};
