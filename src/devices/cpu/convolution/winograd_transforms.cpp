#include "devices/cpu/convolution/winograd_transforms.h"

#include <algorithm>

#include "devices/cpu/convolution/winograd_matrices.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "devices/cpu/convolution/winograd_transforms.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace trivet::cpu::winograd::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;
using Tag = hn::ScalableTag<float>;
using Vector = hn::Vec<Tag>;

// Once unrolled, the coefficients are constants, and zeros and ones cost no multiplication.
template <size_t kSize>
HWY_INLINE Vector combine(const std::array<double, kSize>& coefficients, const Vector* terms) {
  Vector sum = hn::Zero(Tag());
  bool is_first = true;
  HWY_UNROLL(6)
  for (size_t step = 1; step <= kSize; ++step) {
    const size_t i = kSize - step;
    if (coefficients[i] == 0) continue;
    const Vector factor = hn::Set(Tag(), static_cast<float>(coefficients[i]));
    if (coefficients[i] == 1) {
      sum = is_first ? terms[i] : hn::Add(terms[i], sum);
    } else {
      sum = is_first ? hn::Mul(factor, terms[i]) : hn::MulAdd(factor, terms[i], sum);
    }
    is_first = false;
  }
  return sum;
}

// to = kMatrix @ from @ kMatrix^T
template <const auto& kMatrix>
HWY_NOINLINE void apply(const Side& from, const Side& to, int64_t channels, const float* bias) {
  constexpr size_t kOuter = kMatrix.size();
  constexpr size_t kInner = kMatrix[0].size();
  constexpr int64_t kLanes = hn::MaxLanes(Tag());
  // The processor's own prefetcher cannot follow this many streams.
  const int64_t from_ahead = from.ahead;
  const int64_t to_ahead = to.ahead;
  for (int64_t first = 0; first < channels; first += kLanes) {
    const int64_t channel = std::min(first, channels - kLanes);  // the last vector may overlap
    Vector halfway[kOuter][kInner];
    for (size_t column = 0; column < kInner; ++column) {
      Vector terms[kInner];
      for (size_t i = 0; i < kInner; ++i) {
        const float* place = from.places[i * kInner + column] + channel;
        __builtin_prefetch(place + from_ahead, 0, 2);
        terms[i] = hn::LoadU(Tag(), place);
      }
      HWY_UNROLL(6)
      for (size_t row = 0; row < kOuter; ++row) halfway[row][column] = combine(kMatrix[row], terms);
    }
    for (size_t row = 0; row < kOuter; ++row) {
      HWY_UNROLL(6)
      for (size_t column = 0; column < kOuter; ++column) {
        Vector value = combine(kMatrix[column], halfway[row]);
        if (bias) value = hn::Add(value, hn::LoadU(Tag(), bias + channel));
        float* place = to.places[row * kOuter + column];
        if (place == nullptr) continue;
        __builtin_prefetch(place + channel + to_ahead, 0, 2);
        hn::StoreU(value, Tag(), place + channel);
      }
    }
  }
}

void transform_square(Transform kind, const Side& from, const Side& to, int64_t channels,
                      const float* bias) {
  switch (kind) {
    case Transform::kFromPatch: return apply<kFromPatch>(from, to, channels, bias);
    case Transform::kFromFilter: return apply<kFromFilter>(from, to, channels, bias);
    case Transform::kToTile: return apply<kToTile>(from, to, channels, bias);
    case Transform::kToFilter: return apply<kToFilter>(from, to, channels, bias);
    case Transform::kFromTile: return apply<kFromTile>(from, to, channels, bias);
  }
}

}  // namespace trivet::cpu::winograd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace trivet::cpu::winograd {

HWY_EXPORT(transform_square);

void transform(Transform kind, const Side& from, const Side& to, int64_t channels,
               const float* bias) {
  HWY_DYNAMIC_DISPATCH(transform_square)(kind, from, to, channels, bias);
}

}  // namespace trivet::cpu::winograd
#endif
