#include "base/dtype.h"

#include <atomic>

namespace trivet {
namespace {

std::atomic<DType> default_floating = DType::kFloat32;

DType wider(DType a, DType b) { return size_of(a) >= size_of(b) ? a : b; }

bool is_wide_unsigned(DType dtype) { return !info(dtype).is_signed && size_of(dtype) > 1; }

// `weaker` comes from operands of a lower rank.
DType combine_ranks(DType stronger, DType weaker) {
  if (kind_of(weaker) <= kind_of(stronger)) return stronger;
  return is_floating(stronger) ? complex_dtype(stronger) : weaker;
}

}  // namespace

DType promote_types(DType a, DType b) {
  if (a == b) return a;
  if (kind_of(a) < kind_of(b)) std::swap(a, b);
  if (is_complex(a)) return is_inexact(b) ? wider(a, complex_dtype(b)) : a;
  if (is_floating(a)) {
    if (!is_floating(b)) return a;
    return is_half(a) && is_half(b) ? DType::kFloat32 : wider(a, b);
  }
  TRIVET_CHECK(!is_wide_unsigned(a) && !is_wide_unsigned(b),
               "uint16, uint32 and uint64 promote only to floating dtypes, got {} and {}", a, b);
  if (b == DType::kBool) return a;
  return size_of(a) == 1 && size_of(b) == 1 ? DType::kInt16 : wider(a, b);
}

DType Promotion::result() const {
  DType result = DType::kBool;
  for (int rank = kNumber; rank >= kDimensioned; --rank) {
    if (seen_[rank]) result = combine_ranks(dtypes_[rank], result);
  }
  return result;
}

DType default_dtype() { return default_floating.load(std::memory_order_relaxed); }

void set_default_dtype(DType dtype) {
  TRIVET_CHECK_TYPE(is_floating(dtype), "the default dtype must be floating, got {}", dtype);
  default_floating = dtype;
}

}  // namespace trivet
