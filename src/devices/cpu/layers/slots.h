// Loops over memory a vector at a time, whose body is written once for whole vectors and for the
// last, partial one. Include this after <hwy/highway.h>, in a file that is compiled for each
// target.

#if defined(TRIVET_SLOTS_H) == defined(HWY_TARGET_TOGGLE)
#ifdef TRIVET_SLOTS_H
#undef TRIVET_SLOTS_H
#else
#define TRIVET_SLOTS_H
#endif

#include <hwy/highway.h>

#include <algorithm>
#include <array>
#include <cstdint>

HWY_BEFORE_NAMESPACE();
namespace trivet::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

template <class T>
using Tag = hn::ScalableTag<T>;
template <class T>
using Vector = hn::Vec<Tag<T>>;
template <class T>
inline constexpr int64_t kLanes = hn::MaxLanes(Tag<T>());

// The place of one vector in any of several parallel arrays.
template <class T>
struct WholeSlot {
  HWY_INLINE Vector<T> load(const T* array) const { return hn::LoadU(Tag<T>(), array + offset); }
  HWY_INLINE void store(Vector<T> values, T* array) const {
    hn::StoreU(values, Tag<T>(), array + offset);
  }
  HWY_INLINE Vector<T> pad(Vector<T> values, Vector<T> /*padding*/) const { return values; }

  int64_t offset;
};

template <class T>
struct PartialSlot {
  // Other targets emulate masks by touching the whole vector's memory.
  static constexpr bool kHasMasks = HWY_TARGET == HWY_AVX2 || !HWY_MEM_OPS_MIGHT_FAULT;

  HWY_INLINE Vector<T> load(const T* array) const {
    if constexpr (kHasMasks)
      return hn::MaskedLoad(hn::FirstN(Tag<T>(), count), Tag<T>(), array + offset);
    std::array<T, kLanes<T>> lanes{};
    std::copy_n(array + offset, count, lanes.data());
    return hn::LoadU(Tag<T>(), lanes.data());
  }
  HWY_INLINE void store(Vector<T> values, T* array) const {
    if constexpr (kHasMasks) {
      hn::BlendedStore(values, hn::FirstN(Tag<T>(), count), Tag<T>(), array + offset);
    } else {
      std::array<T, kLanes<T>> lanes{};
      hn::StoreU(values, Tag<T>(), lanes.data());
      std::copy_n(lanes.data(), count, array + offset);
    }
  }
  // Replaces the lanes beyond the end.
  HWY_INLINE Vector<T> pad(Vector<T> values, Vector<T> padding) const {
    return hn::IfThenElse(hn::FirstN(Tag<T>(), count), values, padding);
  }

  int64_t offset;
  int64_t count;
};

template <class T, class Body>
HWY_INLINE void for_each_slot(int64_t size, const Body& body) {
  int64_t offset = 0;
  for (; offset + kLanes<T> <= size; offset += kLanes<T>) body(WholeSlot<T>{offset});
  if (offset < size) body(PartialSlot<T>{offset, size - offset});
}

// The sum of `term(i)` in each lane. Four chains hide the latency of an addition, and blocks keep
// the rounding error of a long sum small.
template <class T, class Term>
HWY_INLINE Vector<T> sum_vectors(int64_t count, const Term& term) {
  constexpr int64_t kBlock = 256;
  const Vector<T> zero = hn::Zero(Tag<T>());
  Vector<T> total = zero;
  int64_t i = 0;
  while (i + 4 <= count) {
    std::array<Vector<T>, 4> chains{zero, zero, zero, zero};
    for (const int64_t end = std::min(count, i + kBlock); i + 4 <= end; i += 4) {
#pragma GCC unroll 4
      for (int64_t chain = 0; chain < 4; ++chain) chains[chain] += term(i + chain);
    }
    total += (chains[0] + chains[1]) + (chains[2] + chains[3]);
  }
  for (; i < count; ++i) total += term(i);
  return total;
}

// The sum of `term(slot)` over a whole row, in every lane.
template <class T, class Term>
HWY_INLINE Vector<T> sum_row(int64_t size, const Term& term) {
  const int64_t whole = size / kLanes<T>;
  Vector<T> total =
      sum_vectors<T>(whole, [&](int64_t i) HWY_ATTR { return term(WholeSlot<T>{i * kLanes<T>}); });
  if (const PartialSlot<T> last{whole * kLanes<T>, size % kLanes<T>}; last.count > 0) {
    total += last.pad(term(last), hn::Zero(Tag<T>()));
  }
  return hn::SumOfLanes(Tag<T>(), total);
}

}  // namespace trivet::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
