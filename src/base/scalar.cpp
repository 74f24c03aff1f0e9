#include "base/scalar.h"

#include <cmath>
#include <cstring>
#include <limits>

#include "base/element.h"

namespace trivet {

Scalar Scalar::load(const void* element, DType dtype) {
  if (is_complex(dtype)) {
    const DType part = real_dtype(dtype);
    const void* imag = static_cast<const std::byte*>(element) + size_of(part);
    return complex(load(element, part).real_, load(imag, part).real_);
  }
  return visit_element(dtype, [&]<class T>(T value) -> Scalar {
    std::memcpy(&value, element, sizeof value);
    if constexpr (std::is_same_v<T, Bool>) {
      return value.byte != 0;
    } else if constexpr (kIsHalf<T>) {
      return static_cast<float>(value);
    } else {
      return value;
    }
  });
}

DType Scalar::natural_dtype() const {
  switch (kind_) {
    case DTypeKind::kBool: return DType::kBool;
    case DTypeKind::kInteger: return is_large_unsigned() ? DType::kUInt64 : DType::kInt64;
    case DTypeKind::kFloating: return default_dtype();
    default: return complex_dtype(default_dtype());
  }
}

int64_t Scalar::to_int() const { return is_inexact() ? convert<int64_t>(real_) : integer_; }

void Scalar::store(void* element, DType dtype) const {
  if (is_complex(dtype)) {
    const DType part = real_dtype(dtype);
    store(element, part);
    Scalar(imag_).store(static_cast<std::byte*>(element) + size_of(part), part);
    return;
  }
  visit_element(dtype, [&]<class T>(T value) {
    if constexpr (std::is_same_v<T, Bool>) {
      value.byte = to_bool() ? 1 : 0;
    } else {
      const bool exact = !is_inexact() && std::is_integral_v<T>;
      value = exact ? convert<T>(integer_) : convert<T>(real_);
    }
    std::memcpy(element, &value, sizeof value);
  });
}

Scalar Scalar::cast(DType dtype) const {
  std::array<std::byte, 16> element{};
  store(element.data(), dtype);
  return load(element.data(), dtype);
}

void Scalar::check_fits(DType dtype) const {
  if (dtype == DType::kBool) return;
  const DType part = real_dtype(dtype);
  const double highest = highest_value(part).real_;
  // PyTorch lets a negative integer wrap into an unsigned dtype.
  const bool wraps = !is_inexact() && !info(part).is_signed;
  const double lowest = wraps ? -highest : lowest_value(part).real_;
  const bool in_range = real_ >= lowest && real_ <= highest;
  const bool fits = in_range || (is_floating(part) && !std::isfinite(real_));
  TRIVET_CHECK(fits && (imag_ == 0 || is_complex(dtype)),
               "value cannot be converted to type {} without overflow: {}", dtype, *this);
}

Scalar lowest_value(DType dtype) {
  if (is_floating(dtype)) return -highest_value(dtype).to_double();
  return info(dtype).is_signed ? -highest_value(dtype).to_int() - 1 : 0;
}

Scalar highest_value(DType dtype) {
  return visit_element(dtype, []<class T>(T) -> Scalar {
    if constexpr (std::is_same_v<T, Bool>) {
      return true;
    } else if constexpr (kIsHalf<T>) {
      return std::is_same_v<T, Float16> ? 0x1.ffcp15 : 0x1.fep127;
    } else {
      return std::numeric_limits<T>::max();
    }
  });
}

std::string to_string(const Scalar& scalar) {
  switch (scalar.kind()) {
    case DTypeKind::kBool: return scalar.to_bool() ? "True" : "False";
    case DTypeKind::kInteger:
      return scalar.is_large_unsigned() ? std::to_string(static_cast<uint64_t>(scalar.to_int()))
                                        : std::to_string(scalar.to_int());
    case DTypeKind::kFloating: return fmt::format("{}", scalar.to_double());
    default: return fmt::format("({}{:+}j)", scalar.to_double(), scalar.imag());
  }
}

}  // namespace trivet
