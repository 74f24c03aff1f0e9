#include "devices/cpu/vector_convert.h"

#include <cstring>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "devices/cpu/vector_convert.cpp"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace trivet::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

// The compiler vectorizes this with the target's instructions.
template <class From, class To>
HWY_INLINE void convert_each(const From* HWY_RESTRICT from, To* HWY_RESTRICT to, int64_t count) {
  for (int64_t i = 0; i < count; ++i) to[i] = convert<To>(from[i]);
}

// Highway's emulation of float16, on targets without it, neither rounds nor keeps infinities.
constexpr bool kHasFloat16 = HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3;

void from_float16(const Float16* from, float* to, int64_t count) {
  const hn::ScalableTag<float> d;
  const hn::Rebind<hwy::float16_t, decltype(d)> half;
  const auto lanes = static_cast<int64_t>(hn::Lanes(d));
  for (; kHasFloat16 && count >= lanes; count -= lanes, from += lanes, to += lanes) {
    const auto packed = hn::LoadU(half, reinterpret_cast<const hwy::float16_t*>(from));
    hn::StoreU(hn::PromoteTo(d, packed), d, to);
  }
  convert_each(from, to, count);
}

void to_float16(const float* from, Float16* to, int64_t count) {
  const hn::ScalableTag<float> d;
  const hn::Rebind<hwy::float16_t, decltype(d)> half;
  const auto lanes = static_cast<int64_t>(hn::Lanes(d));
  for (; kHasFloat16 && count >= lanes; count -= lanes, from += lanes, to += lanes) {
    hn::StoreU(hn::DemoteTo(half, hn::LoadU(d, from)), half, reinterpret_cast<hwy::float16_t*>(to));
  }
  convert_each(from, to, count);
}

void from_bfloat16(const BFloat16* from, float* to, int64_t n) { convert_each(from, to, n); }
void to_bfloat16(const float* from, BFloat16* to, int64_t n) { convert_each(from, to, n); }
void from_bool(const Bool* from, float* to, int64_t n) { convert_each(from, to, n); }
void to_bool(const float* from, Bool* to, int64_t n) { convert_each(from, to, n); }

HWY_INLINE void transpose_four(const float* from, int64_t from_stride, float* to,
                               int64_t to_stride) {
  const hn::Full128<float> d;
  const auto a = hn::LoadU(d, from);
  const auto b = hn::LoadU(d, from + from_stride);
  const auto c = hn::LoadU(d, from + 2 * from_stride);
  const auto e = hn::LoadU(d, from + 3 * from_stride);
  const auto ac_low = hn::InterleaveLower(d, a, c);
  const auto ac_high = hn::InterleaveUpper(d, a, c);
  const auto be_low = hn::InterleaveLower(d, b, e);
  const auto be_high = hn::InterleaveUpper(d, b, e);
  hn::StoreU(hn::InterleaveLower(d, ac_low, be_low), d, to);
  hn::StoreU(hn::InterleaveUpper(d, ac_low, be_low), d, to + to_stride);
  hn::StoreU(hn::InterleaveLower(d, ac_high, be_high), d, to + 2 * to_stride);
  hn::StoreU(hn::InterleaveUpper(d, ac_high, be_high), d, to + 3 * to_stride);
}

void transpose(const float* from, int64_t from_stride, float* to, int64_t to_stride, int64_t rows,
               int64_t columns) {
  const int64_t whole_rows = rows & ~3;
  const int64_t whole_columns = columns & ~3;
  for (int64_t row = 0; row < whole_rows; row += 4) {
    for (int64_t column = 0; column < whole_columns; column += 4) {
      transpose_four(from + row * from_stride + column, from_stride, to + column * to_stride + row,
                     to_stride);
    }
  }
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t column = row < whole_rows ? whole_columns : 0; column < columns; ++column) {
      std::memcpy(to + column * to_stride + row, from + row * from_stride + column, sizeof(float));
    }
  }
}

}  // namespace trivet::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace trivet::cpu {

#define TRIVET_DISPATCH_CONVERSION(name, From, To)               \
  HWY_EXPORT(name);                                              \
  void vector_convert(const From* from, To* to, int64_t count) { \
    HWY_DYNAMIC_DISPATCH(name)(from, to, count);                 \
  }
// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types
TRIVET_DISPATCH_CONVERSION(from_float16, Float16, float)
TRIVET_DISPATCH_CONVERSION(to_float16, float, Float16)
TRIVET_DISPATCH_CONVERSION(from_bfloat16, BFloat16, float)
TRIVET_DISPATCH_CONVERSION(to_bfloat16, float, BFloat16)
TRIVET_DISPATCH_CONVERSION(from_bool, Bool, float)
TRIVET_DISPATCH_CONVERSION(to_bool, float, Bool)
// NOLINTEND(bugprone-macro-parentheses)

HWY_EXPORT(transpose);
void transpose_words(const void* from, int64_t from_stride, void* to, int64_t to_stride,
                     int64_t rows, int64_t columns) {
  HWY_DYNAMIC_DISPATCH(transpose)
  (static_cast<const float*>(from), from_stride, static_cast<float*>(to), to_stride, rows, columns);
}

}  // namespace trivet::cpu
#endif
