#include "devices/cpu/tile/accumulate.h"

#include <algorithm>
#include <array>
#include <limits>

#include "base/element.h"
#include "devices/cpu/combine.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "devices/cpu/tile/accumulate.cpp"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

#include "devices/cpu/layers/slots.h"

HWY_BEFORE_NAMESPACE();
namespace trivet::cpu::HWY_NAMESPACE {
namespace {

// A lane folds this many values before it joins a wide total, which bounds a sum's error.
constexpr int64_t kValuesPerLane = 32;
// Independent chains, which hide the latency of each.
constexpr int64_t kChains = 4;

// How values of type T, or their squares, are folded in vectors.
template <Reducer kReducer, class T, bool kSquares = false>
struct Fold {
  using Value = T;
  using Total = std::conditional_t<std::is_integral_v<T>, int64_t, double>;
  // A product is wide throughout, or it could overflow half-way.
  using Lane = std::conditional_t<kReducer == Reducer::kProduct, Total, T>;
  using V = Vector<Lane>;
  static constexpr int64_t kWidth = kLanes<Lane>;
  static constexpr bool kIsMax = kReducer == Reducer::kMax;

  static constexpr Lane identity() {
    using Limits = std::numeric_limits<Lane>;
    if (kReducer == Reducer::kSum) return 0;
    if (kReducer == Reducer::kProduct) return 1;
    if (Limits::has_infinity) return kIsMax ? -Limits::infinity() : Limits::infinity();
    return kIsMax ? Limits::lowest() : Limits::max();
  }

  static HWY_INLINE Total join(Total total, Total other) { return combine(kReducer, total, other); }
  static HWY_INLINE Total add(Total total, T value) {
    return join(total, kSquares ? value * value : value);
  }

  template <class Loaded>
  static HWY_INLINE V terms(Loaded values) {
    if constexpr (!std::is_same_v<Lane, T>) {
      return hn::PromoteTo(Tag<Lane>(), values);
    } else if constexpr (kSquares) {
      return values * values;
    } else {
      return values;
    }
  }
  static HWY_INLINE V load(const T* values) {
    return terms(hn::LoadU(hn::Rebind<T, Tag<Lane>>(), values));
  }
  // Only for targets with masks. The other lanes hold the identity.
  static HWY_INLINE V load_first(const T* values, int64_t count) {
    const hn::Rebind<T, Tag<Lane>> d;
    return hn::IfThenElse(hn::FirstN(Tag<Lane>(), count),
                          terms(hn::MaskedLoad(hn::FirstN(d, count), d, values)),
                          hn::Set(Tag<Lane>(), identity()));
  }

  template <class Lanes>
  static HWY_INLINE Lanes merge(Lanes total, Lanes other) {
    if constexpr (kReducer == Reducer::kSum) {
      return total + other;
    } else if constexpr (kReducer == Reducer::kProduct) {
      return total * other;
    } else if constexpr (std::is_integral_v<T>) {
      return kIsMax ? hn::Max(other, total) : hn::Min(other, total);
    } else if constexpr (HWY_ARCH_X86 && HWY_TARGET < HWY_EMU128) {
      // Given a NaN these return their second operand, so a total that is NaN stays so.
      return hn::IfThenElse(hn::IsNaN(other), other,
                            kIsMax ? hn::Max(other, total) : hn::Min(other, total));
    } else {
      return hn::IfThenElse(hn::Or(hn::IsNaN(other), kIsMax ? other > total : other < total), other,
                            total);
    }
  }

  static HWY_INLINE Total across_lanes(V values) {
    const Tag<Lane> d;
    if constexpr (kReducer == Reducer::kSum) {
      return hn::GetLane(hn::SumOfLanes(d, values));
    } else if constexpr (kReducer == Reducer::kProduct) {
      std::array<Lane, kWidth> lanes;
      hn::StoreU(values, d, lanes.data());
      Total total = 1;
      for (const Lane lane : lanes) total = join(total, lane);
      return total;
    } else {
      if (!hn::AllTrue(d, values == values)) return std::numeric_limits<Total>::quiet_NaN();
      return hn::GetLane(kIsMax ? hn::MaxOfLanes(d, values) : hn::MinOfLanes(d, values));
    }
  }

  // Joins each lane to one of as many adjacent totals.
  template <class Lanes>
  static HWY_INLINE void join_lanes(Lanes values, Total* totals) {
    const Tag<Total> wide;
    if constexpr (std::is_same_v<Lanes, Vector<Total>>) {
      hn::StoreU(merge(hn::LoadU(wide, totals), values), wide, totals);
    } else {
      const hn::Half<Tag<Lane>> half;
      join_lanes(hn::PromoteTo(wide, hn::LowerHalf(half, values)), totals);
      join_lanes(hn::PromoteTo(wide, hn::UpperHalf(half, values)), totals + kLanes<Total>);
    }
  }
};

constexpr bool kHasMasks = PartialSlot<float>::kHasMasks;

// Folds a run that is short enough for the lanes' own type.
template <class F>
HWY_INLINE typename F::Total fold_run(const typename F::Value* values, int64_t count,
                                      typename F::Total total) {
  constexpr int64_t kStep = kChains * F::kWidth;
  auto folded = hn::Set(Tag<typename F::Lane>(), F::identity());
  int64_t i = 0;
  if (count >= kStep) {
    typename F::V chains[kChains];
    for (int64_t c = 0; c < kChains; ++c) chains[c] = F::load(values + c * F::kWidth);
    for (i = kStep; i + kStep <= count; i += kStep) {
      for (int64_t c = 0; c < kChains; ++c) {
        chains[c] = F::merge(chains[c], F::load(values + i + c * F::kWidth));
      }
    }
    folded = F::merge(F::merge(chains[0], chains[1]), F::merge(chains[2], chains[3]));
  }
  for (; i + F::kWidth <= count; i += F::kWidth) folded = F::merge(folded, F::load(values + i));
  if constexpr (kHasMasks) {
    if (i < count) folded = F::merge(folded, F::load_first(values + i, count - i));
  } else {
    for (; i < count; ++i) total = F::add(total, values[i]);
  }
  return F::join(total, F::across_lanes(folded));
}

// Folds each row into a total.
template <class F>
void fold_rows(const typename F::Value* values, int64_t row_stride, const Block& block) {
  constexpr int64_t kRun = kValuesPerLane * kChains * F::kWidth;
  auto* totals = reinterpret_cast<typename F::Total*>(block.data);
  const int64_t total_stride = block.row_stride;
  const bool is_one_run = total_stride == 0 && row_stride == block.columns;
  const int64_t columns = is_one_run ? block.rows * block.columns : block.columns;
  for (int64_t rows = is_one_run ? 1 : block.rows; rows > 0; --rows) {
    typename F::Total total = *totals;
    for (int64_t first = 0; first < columns; first += kRun) {
      total = fold_run<F>(values + first, std::min(kRun, columns - first), total);
    }
    *totals = total;
    values += row_stride;
    totals += total_stride;
  }
}

// A few rows whose columns have a total each.
template <class F>
struct Band {
  // Folds kVectors adjacent vectors at a time from `column` on, and returns the first that is left.
  template <int64_t kVectors>
  HWY_INLINE int64_t fold_strips(int64_t column) const {
    for (; column + kVectors * F::kWidth <= columns; column += kVectors * F::kWidth) {
      typename F::V folded[kVectors];
      const auto* strip = values + column;
      for (int64_t i = 0; i < kVectors; ++i) folded[i] = F::load(strip + i * F::kWidth);
      for (int64_t row = 1; row < rows; ++row) {
        strip += row_stride;
        for (int64_t i = 0; i < kVectors; ++i) {
          folded[i] = F::merge(folded[i], F::load(strip + i * F::kWidth));
        }
      }
      for (int64_t i = 0; i < kVectors; ++i) {
        F::join_lanes(folded[i], totals + column + i * F::kWidth);
      }
    }
    return column;
  }

  HWY_INLINE void fold_partial_strip(int64_t column) const {
    const int64_t count = columns - column;
    auto folded = F::load_first(values + column, count);
    for (int64_t row = 1; row < rows; ++row) {
      folded = F::merge(folded, F::load_first(values + row * row_stride + column, count));
    }
    std::array<typename F::Lane, F::kWidth> lanes;
    hn::StoreU(folded, Tag<typename F::Lane>(), lanes.data());
    for (int64_t i = 0; i < count; ++i) totals[column + i] = F::join(totals[column + i], lanes[i]);
  }

  HWY_INLINE void fold(int64_t total_stride) const {
    int64_t column = 0;
    if (total_stride == 1) {
      column = fold_strips<1>(fold_strips<kChains>(0));
      if constexpr (kHasMasks) {
        if (column < columns) fold_partial_strip(column);
        return;
      }
    }
    for (; column < columns; ++column) {
      typename F::Total total = totals[column * total_stride];
      for (int64_t row = 0; row < rows; ++row) {
        total = F::add(total, values[row * row_stride + column]);
      }
      totals[column * total_stride] = total;
    }
  }

  const typename F::Value* values;
  int64_t rows;
  int64_t columns;
  int64_t row_stride;
  typename F::Total* totals;
};

template <class F>
void accumulate(const std::byte* data, int64_t row_stride, const Block& block) {
  const auto* values = reinterpret_cast<const typename F::Value*>(data);
  if (block.column_stride == 0) return fold_rows<F>(values, row_stride, block);
  // Each long row is a stream of its own, and a processor follows only a few.
  const int64_t height = block.row_stride != 0 ? 1 : block.columns > 128 ? 8 : kValuesPerLane;
  auto* totals = reinterpret_cast<typename F::Total*>(block.data);
  for (int64_t top = 0; top < block.rows; top += height) {
    const Band<F> band{values + top * row_stride, std::min(height, block.rows - top), block.columns,
                       row_stride, totals + top * block.row_stride};
    band.fold(block.column_stride);
  }
}

template <class T>
Accumulate choose_reducer(Reducer reducer) {
  switch (reducer) {
    case Reducer::kSum: return accumulate<Fold<Reducer::kSum, T>>;
    case Reducer::kProduct: return accumulate<Fold<Reducer::kProduct, T>>;
    case Reducer::kMax: return accumulate<Fold<Reducer::kMax, T>>;
    default: return accumulate<Fold<Reducer::kMin, T>>;
  }
}

Accumulate choose(Reducer reducer, DType type) {
  if (type == DType::kFloat32) return choose_reducer<float>(reducer);
  return type == DType::kFloat64 ? choose_reducer<double>(reducer)
                                 : choose_reducer<int64_t>(reducer);
}

Accumulate choose_squares(DType type) {
  return type == DType::kFloat32 ? accumulate<Fold<Reducer::kSum, float, true>>
                                 : accumulate<Fold<Reducer::kSum, double, true>>;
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

HWY_EXPORT(choose_squares);
Accumulate accumulate_squares_for(DType type) { return HWY_DYNAMIC_DISPATCH(choose_squares)(type); }

}  // namespace trivet::cpu
#endif
