#include "devices/cpu/tile/accumulate.h"

#include <array>

#include "base/element.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "devices/cpu/tile/accumulate.cpp"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace trivet::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

template <class T>
using Total = std::conditional_t<std::is_integral_v<T>, int64_t, double>;

template <Reducer kReducer, class T>
HWY_INLINE T combine(T a, T b) {
  using Wrapping = std::conditional_t<std::is_integral_v<T>, uint64_t, T>;
  if constexpr (kReducer == Reducer::kSum) return static_cast<T>(Wrapping(a) + Wrapping(b));
  if constexpr (kReducer == Reducer::kProduct) return static_cast<T>(Wrapping(a) * Wrapping(b));
  const bool keeps_a = kReducer == Reducer::kMax ? a > b : a < b;
  return keeps_a || a != a ? a : b;  // NOLINT(misc-redundant-expression): a test for NaN
}

template <Reducer kReducer, class V>
HWY_INLINE V combine_vectors(V a, V b) {
  if constexpr (kReducer == Reducer::kSum) return a + b;
  const auto keeps_a = kReducer == Reducer::kMax ? a > b : a < b;
  return hn::IfThenElse(hn::Or(keeps_a, hn::Not(a == a)), a, b);
}

// A product stays scalar, in the wide type, where it cannot overflow half-way.
template <Reducer kReducer>
constexpr bool kIsVectorized = kReducer != Reducer::kProduct;

template <Reducer kReducer, class T>
HWY_INLINE Total<T> fold_run(const T* values, int64_t count, Total<T> total) {
  const hn::ScalableTag<T> d;
  constexpr auto kLanes = static_cast<int64_t>(hn::MaxLanes(d));
  int64_t i = 0;
  if (kIsVectorized<kReducer> && count >= 2 * kLanes) {
    auto even = hn::LoadU(d, values);
    auto odd = hn::LoadU(d, values + kLanes);
    for (i = 2 * kLanes; i + 2 * kLanes <= count; i += 2 * kLanes) {
      even = combine_vectors<kReducer>(even, hn::LoadU(d, values + i));
      odd = combine_vectors<kReducer>(odd, hn::LoadU(d, values + i + kLanes));
    }
    std::array<T, kLanes> lanes;
    hn::StoreU(combine_vectors<kReducer>(even, odd), d, lanes.data());
    for (int64_t half = kLanes / 2; half > 0; half /= 2) {
      for (int64_t j = 0; j < half; ++j) lanes[j] = combine<kReducer>(lanes[j], lanes[j + half]);
    }
    total = combine<kReducer, Total<T>>(total, lanes[0]);
  }
  for (; i < count; ++i) total = combine<kReducer, Total<T>>(total, values[i]);
  return total;
}

// Combines one vector of values into as many adjacent totals.
template <Reducer kReducer, class D, class V>
HWY_INLINE void add_to_totals([[maybe_unused]] D d, V values, Total<hn::TFromD<D>>* totals) {
  if constexpr (std::is_same_v<hn::TFromD<D>, float>) {
    const hn::Half<D> half;
    const hn::Repartition<double, D> wide;
    add_to_totals<kReducer>(wide, hn::PromoteTo(wide, hn::LowerHalf(half, values)), totals);
    add_to_totals<kReducer>(wide, hn::PromoteTo(wide, hn::UpperHalf(half, values)),
                            totals + hn::Lanes(wide));
  } else {
    hn::StoreU(combine_vectors<kReducer>(hn::LoadU(d, totals), values), d, totals);
  }
}

// Folds kVectors adjacent vectors down the rows. Several at once hide the latency of each.
// Starts at `column`, and returns the first column that is left.
template <Reducer kReducer, int64_t kVectors, class T>
HWY_INLINE int64_t fold_strips(const T* values, int64_t rows, int64_t columns, Total<T>* totals,
                               int64_t column) {
  const hn::ScalableTag<T> d;
  constexpr auto kLanes = static_cast<int64_t>(hn::MaxLanes(d));
  for (; column + kVectors * kLanes <= columns; column += kVectors * kLanes) {
    std::array<hn::Vec<decltype(d)>, kVectors> folded;
    const T* strip = values + column;
    for (int64_t i = 0; i < kVectors; ++i) folded[i] = hn::LoadU(d, strip + i * kLanes);
    for (int64_t row = 1; row < rows; ++row) {
      strip += columns;
      for (int64_t i = 0; i < kVectors; ++i) {
        folded[i] = combine_vectors<kReducer>(folded[i], hn::LoadU(d, strip + i * kLanes));
      }
    }
    for (int64_t i = 0; i < kVectors; ++i) {
      add_to_totals<kReducer>(d, folded[i], totals + column + i * kLanes);
    }
  }
  return column;
}

template <Reducer kReducer, class T>
HWY_INLINE void fold_columns(const T* values, int64_t rows, int64_t columns, Total<T>* totals,
                             int64_t stride) {
  int64_t column = 0;
  if (kIsVectorized<kReducer> && stride == 1) {
    column = fold_strips<kReducer, 8>(values, rows, columns, totals, column);
    column = fold_strips<kReducer, 1>(values, rows, columns, totals, column);
  }
  for (; column < columns; ++column) {
    Total<T> total = totals[column * stride];
    for (int64_t row = 0; row < rows; ++row) {
      total = combine<kReducer, Total<T>>(total, values[row * columns + column]);
    }
    totals[column * stride] = total;
  }
}

template <Reducer kReducer, class T>
void accumulate(const std::byte* tile, const Block& block) {
  const auto* values = reinterpret_cast<const T*>(tile);
  auto* totals = reinterpret_cast<Total<T>*>(block.data);
  // Rows that share their totals are folded together.
  const int64_t together = block.row_stride == 0 ? block.rows : 1;
  for (int64_t row = 0; row < block.rows; row += together) {
    if (block.column_stride == 0) {
      *totals = fold_run<kReducer>(values, together * block.columns, *totals);
    } else {
      fold_columns<kReducer>(values, together, block.columns, totals, block.column_stride);
    }
    values += block.columns;
    totals += block.row_stride;
  }
}

template <class T>
Accumulate choose_reducer(Reducer reducer) {
  switch (reducer) {
    case Reducer::kSum: return accumulate<Reducer::kSum, T>;
    case Reducer::kProduct: return accumulate<Reducer::kProduct, T>;
    case Reducer::kMax: return accumulate<Reducer::kMax, T>;
    default: return accumulate<Reducer::kMin, T>;
  }
}

Accumulate choose(Reducer reducer, DType type) {
  if (type == DType::kFloat32) return choose_reducer<float>(reducer);
  return type == DType::kFloat64 ? choose_reducer<double>(reducer)
                                 : choose_reducer<int64_t>(reducer);
}

}  // namespace
}  // namespace trivet::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace trivet::cpu {

HWY_EXPORT(choose);
Accumulate accumulate_for(Reducer reducer, DType type) {
  return HWY_DYNAMIC_DISPATCH(choose)(reducer, type);
}

}  // namespace trivet::cpu
#endif
