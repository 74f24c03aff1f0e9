#include "devices/cpu/attention_rows.h"

#include <algorithm>
#include <cmath>
#include <limits>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "devices/cpu/attention_rows.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "devices/cpu/vector_math.h"

HWY_BEFORE_NAMESPACE();
namespace trivet::cpu::HWY_NAMESPACE {
namespace {

template <class T>
using Lanes = hn::CappedTag<T, kScorePadding>;

template <class T>
constexpr T kHidden = -std::numeric_limits<T>::infinity();

// Hides the rest of the row's last visible vector, and returns where that vector ends.
template <class T>
HWY_INLINE int64_t close_row(const ScoreTile<T>& tile, int64_t row) {
  const Lanes<T> d;
  const auto lanes = static_cast<int64_t>(hn::Lanes(d));
  const int64_t visible = std::clamp<int64_t>(tile.first_visible + row, 0, tile.scores.columns);
  const int64_t ragged = visible % lanes;
  if (ragged == 0) return visible;
  T* last = tile.scores.at(row, visible - ragged);
  const auto seen = hn::FirstN(d, static_cast<size_t>(ragged));
  hn::StoreU(hn::IfThenElse(seen, hn::LoadU(d, last), hn::Set(d, kHidden<T>)), d, last);
  return visible - ragged + lanes;
}

template <class T>
HWY_INLINE void clear_rest(T* row, int64_t first, int64_t columns) {
  const Lanes<T> d;
  for (int64_t j = first; j < columns; j += static_cast<int64_t>(hn::Lanes(d))) {
    hn::StoreU(hn::Zero(d), d, row + j);
  }
}

template <class T>
void exponentiate(const ScoreTile<T>& tile, const RunningSoftmax<T>& softmax) {
  const Lanes<T> d;
  const auto lanes = static_cast<int64_t>(hn::Lanes(d));
  for (int64_t i = 0; i < tile.scores.rows; ++i) {
    T* row = tile.scores.at(i, 0);
    const int64_t end = close_row(tile, i);
    const T before = softmax.maxima[i];
    auto top = hn::Set(d, before);
    for (int64_t j = 0; j < end; j += lanes) top = hn::Max(top, hn::LoadU(d, row + j));
    const T maximum = hn::GetLane(hn::MaxOfLanes(d, top));

    // While every score is hidden, the weights must be zeros and not exp(inf - inf).
    const auto shift = hn::Set(d, maximum == kHidden<T> ? 0 : maximum);
    auto sum = hn::Zero(d);
    for (int64_t j = 0; j < end; j += lanes) {
      const auto weight = vector_exp(d, hn::LoadU(d, row + j) - shift);
      hn::StoreU(weight, d, row + j);
      sum += weight;
    }
    clear_rest(row, end, tile.scores.columns);

    const T correction = before == kHidden<T> || before == maximum ? 1 : std::exp(before - maximum);
    softmax.maxima[i] = maximum;
    softmax.sums[i] = softmax.sums[i] * correction + hn::GetLane(hn::SumOfLanes(d, sum));
    softmax.corrections[i] = correction;
  }
}

template <class T>
void differentiate(const ScoreTile<T>& tile, T* gradients, const T* log_sum_exp, const T* means) {
  const Lanes<T> d;
  const auto lanes = static_cast<int64_t>(hn::Lanes(d));
  for (int64_t i = 0; i < tile.scores.rows; ++i) {
    T* row = tile.scores.at(i, 0);
    T* gradient = gradients + i * tile.scores.row_stride;
    const int64_t end = close_row(tile, i);
    const auto shift = hn::Set(d, log_sum_exp[i]);
    const auto mean = hn::Set(d, means[i]);
    for (int64_t j = 0; j < end; j += lanes) {
      const auto weight = vector_exp(d, hn::LoadU(d, row + j) - shift);
      hn::StoreU(weight, d, row + j);
      hn::StoreU(weight * (hn::LoadU(d, gradient + j) - mean), d, gradient + j);
    }
    clear_rest(row, end, tile.scores.columns);
    clear_rest(gradient, end, tile.scores.columns);
  }
}

template <class T>
void dot_rows(Matrix<const T> a, Matrix<const T> b, T* dots) {
  const Lanes<T> d;
  const auto lanes = static_cast<int64_t>(hn::Lanes(d));
  for (int64_t i = 0; i < a.rows; ++i) {
    const T* x = a.at(i, 0);
    const T* y = b.at(i, 0);
    auto sums = hn::Zero(d);
    int64_t j = 0;
    for (; j + lanes <= a.columns; j += lanes) {
      sums = hn::MulAdd(hn::LoadU(d, x + j), hn::LoadU(d, y + j), sums);
    }
    T sum = hn::GetLane(hn::SumOfLanes(d, sums));
    for (; j < a.columns; ++j) sum += x[j] * y[j];
    dots[i] = sum;
  }
}

template <class T>
constexpr AttentionRows<T> kRows{exponentiate<T>, differentiate<T>, dot_rows<T>};

const AttentionRows<float>& float_attention_rows() { return kRows<float>; }
const AttentionRows<double>& double_attention_rows() { return kRows<double>; }

}  // namespace
}  // namespace trivet::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace trivet::cpu {

HWY_EXPORT(float_attention_rows);
HWY_EXPORT(double_attention_rows);

template <>
const AttentionRows<float>& AttentionRows<float>::get() {
  return HWY_DYNAMIC_DISPATCH(float_attention_rows)();
}
template <>
const AttentionRows<double>& AttentionRows<double>::get() {
  return HWY_DYNAMIC_DISPATCH(double_attention_rows)();
}

}  // namespace trivet::cpu
#endif
