#pragma once

#include <concepts>
#include <cstdint>
#include <string>

#include "base/dtype.h"

namespace trivet {

// A plain number of any kind, as Python has them.
class Scalar {
 public:
  Scalar() : Scalar(0) {}
  template <std::integral T>
  Scalar(T value)
      : kind_(std::same_as<T, bool> ? DTypeKind::kBool : DTypeKind::kInteger),
        integer_(static_cast<int64_t>(value)),
        real_(static_cast<double>(value)) {}
  template <std::floating_point T>
  Scalar(T value) : kind_(DTypeKind::kFloating), real_(value) {}
  static Scalar complex(double real, double imag) {
    Scalar scalar(real);
    scalar.kind_ = DTypeKind::kComplex;
    scalar.imag_ = imag;
    return scalar;
  }
  static Scalar load(const void* element, DType dtype);

  DTypeKind kind() const { return kind_; }
  bool is_inexact() const { return kind_ >= DTypeKind::kFloating; }
  // Whether this is a uint64 above the int64 range, whose bits `to_int` returns.
  bool is_large_unsigned() const { return !is_inexact() && integer_ < 0 && real_ > 0; }
  // The dtype of a tensor made from this number alone.
  DType natural_dtype() const;

  double to_double() const { return real_; }
  double imag() const { return imag_; }
  int64_t to_int() const;
  bool to_bool() const { return real_ != 0 || imag_ != 0; }
  bool equals(double value) const { return real_ == value && imag_ == 0; }

  // Converts as a cast does: integers wrap and floats round.
  void store(void* element, DType dtype) const;
  Scalar cast(DType dtype) const;
  // Throws where `dtype` cannot hold the value, as PyTorch does when it fills a tensor.
  void check_fits(DType dtype) const;

 private:
  DTypeKind kind_;
  int64_t integer_ = 0;
  double real_;
  double imag_ = 0;
};

// The finite ends of a real dtype's range.
Scalar lowest_value(DType dtype);
Scalar highest_value(DType dtype);

std::string to_string(const Scalar& scalar);

}  // namespace trivet

template <>
struct fmt::formatter<trivet::Scalar> : trivet::ToStringFormatter<trivet::Scalar> {};
