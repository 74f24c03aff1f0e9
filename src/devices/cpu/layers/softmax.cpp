// Softmax and its gradient. A vector holds neighbours within a long row, or else one element from
// each of several rows, so that short and strided rows fill every lane too.

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "devices/cpu/layers/softmax.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>

#include "base/thread_pool.h"
#include "devices/cpu/kernels.h"
#include "devices/cpu/layers/slots.h"
#include "devices/cpu/layers/staging.h"
#include "devices/cpu/loop_nest.h"
#include "devices/cpu/vector_math.h"

HWY_BEFORE_NAMESPACE();
namespace trivet::cpu::HWY_NAMESPACE {
namespace {

constexpr int64_t kElementsPerRange = 1 << 13;
constexpr int64_t kElementsPerBlock = 1 << 11;
// Strided rows are read a piece of each at a time, and longer pieces are read faster.
constexpr int64_t kElementsPerStridedBlock = 1 << 15;
constexpr int64_t kMostLaneRows = 1024;
// Below this size, a row's partial vector and its sums across lanes cost more than a transpose.
constexpr int64_t kShortRow = 32;

// Both kinds of Rows find a statistic of each row, which `of` gives for the lanes of a slot.

// One dense row.
template <class T>
struct Row {
  using Statistic = Vector<T>;

  template <class Body>
  HWY_INLINE void for_each(const Body& body) const {
    for_each_slot<T>(size, body);
  }
  template <class Term>
  HWY_INLINE Statistic sum(const Term& term) const {
    return sum_row<T>(size, term);
  }
  HWY_INLINE Statistic max(const T* x) const {
    Vector<T> top = hn::Set(Tag<T>(), x[0]);
    for_each([&](auto slot) HWY_ATTR { top = hn::Max(top, slot.pad(slot.load(x), top)); });
    return hn::MaxOfLanes(Tag<T>(), top);
  }
  template <class Function>
  HWY_INLINE void transform(Statistic& statistic, const Function& function) const {
    statistic = function(statistic);
  }
  template <class Slot>
  static HWY_INLINE Vector<T> of(const Statistic& statistic, Slot /*slot*/) {
    return statistic;
  }

  int64_t size;
};

// A row in each lane, of `width` that lie side by side. Memory is read nearly in its own order.
template <class T>
struct LaneRows {
  using Statistic = std::array<T, kMostLaneRows>;
  template <class Slot>
  struct Place : Slot {
    int64_t row;
  };

  template <class Slot>
  HWY_INLINE Place<Slot> at(Slot rows, int64_t i) const {
    Place<Slot> place{rows, rows.offset};
    place.offset += i * stride;
    return place;
  }
  template <class Body>
  HWY_INLINE void for_each(const Body& body) const {
    for (int64_t i = 0; i < size; ++i) {
      for_each_slot<T>(width, [&](auto rows) HWY_ATTR { body(at(rows, i)); });
    }
  }
  // `fold(so_far, rows, first, count)` takes in some elements of some rows.
  template <class Fold>
  HWY_INLINE Statistic reduce(T initial, const Fold& fold) const {
    constexpr int64_t kChunk = 16;
    Statistic result;
    std::fill_n(result.data(), round_up(width, kLanes<T>), initial);
    for (int64_t first = 0; first < size; first += kChunk) {
      for_each_slot<T>(width, [&](auto rows) HWY_ATTR {
        const WholeSlot<T> kept{rows.offset};
        kept.store(fold(kept.load(result.data()), rows, first, std::min(kChunk, size - first)),
                   result.data());
      });
    }
    return result;
  }
  template <class Term>
  HWY_INLINE Statistic sum(const Term& term) const {
    return reduce(0, [&](Vector<T> total, auto rows, int64_t first, int64_t count) HWY_ATTR {
      return total +
             sum_vectors<T>(count, [&](int64_t i) HWY_ATTR { return term(at(rows, first + i)); });
    });
  }
  HWY_INLINE Statistic max(const T* x) const {
    return reduce(-INFINITY, [&](Vector<T> top, auto rows, int64_t first, int64_t count) HWY_ATTR {
      for (int64_t i = first; i < first + count; ++i) top = hn::Max(top, at(rows, i).load(x));
      return top;
    });
  }
  template <class Function>
  HWY_INLINE void transform(Statistic& statistic, const Function& function) const {
    for (WholeSlot<T> slot{0}; slot.offset < width; slot.offset += kLanes<T>) {
      slot.store(function(slot.load(statistic.data())), statistic.data());
    }
  }
  template <class Slot>
  static HWY_INLINE Vector<T> of(const Statistic& statistic, Place<Slot> place) {
    return WholeSlot<T>{place.row}.load(statistic.data());
  }

  int64_t size;
  int64_t width;
  int64_t stride;  // between the elements of a row
};

// The softmax. The maximum may miss a NaN, which then reaches every result through the sum.
template <class T, class Rows>
void compute(const Rows rows, bool log, const T* x, T* y) {
  const Tag<T> d;
  const auto top = rows.max(x);
  auto total = rows.sum([=, &top](auto slot) HWY_ATTR {
    const Vector<T> weight = vector_exp(d, slot.load(x) - Rows::of(top, slot));
    if (!log) slot.store(weight, y);
    return weight;
  });
  rows.transform(total, [=](Vector<T> sum) HWY_ATTR {
    return log ? hn::IfThenElse(hn::IsNaN(sum), sum, hn::Log(d, sum)) : hn::Set(d, 1) / sum;
  });
  if (log) {
    rows.for_each([=, &top, &total](auto slot) HWY_ATTR {
      slot.store(slot.load(x) - Rows::of(top, slot) - Rows::of(total, slot), y);
    });
  } else {
    rows.for_each([=, &total](auto slot)
                      HWY_ATTR { slot.store(slot.load(y) * Rows::of(total, slot), y); });
  }
}

// The gradient.
template <class T, class Rows>
void compute(const Rows rows, bool log, const T* g, const T* y, T* dx) {
  if (log) {
    const auto total = rows.sum([=](auto slot) HWY_ATTR { return slot.load(g); });
    rows.for_each([=, &total](auto slot) HWY_ATTR {
      const Vector<T> probability = vector_exp(Tag<T>(), slot.load(y));
      slot.store(hn::NegMulAdd(probability, Rows::of(total, slot), slot.load(g)), dx);
    });
  } else {
    const auto total = rows.sum([=](auto slot) HWY_ATTR { return slot.load(g) * slot.load(y); });
    rows.for_each([=, &total](auto slot) HWY_ATTR {
      slot.store(slot.load(y) * (slot.load(g) - Rows::of(total, slot)), dx);
    });
  }
}

// Cuts operands into blocks of rows from the innermost loop. The first operand is the result.
struct RowBlocks {
  explicit RowBlocks(List<const Operand*> operands)
      : size(operands[0]->sizes.back()), nest(loops_over_rows(operands)), run(nest.sizes().back()) {
    const bool is_strided = std::abs(operands[0]->strides.back()) > 1;
    if ((size < kShortRow || is_strided) && run >= 4) {
      const int64_t elements = is_strided ? kElementsPerStridedBlock : kElementsPerBlock;
      width = std::min({run, round_up(ceil_div(elements, size), 32), kMostLaneRows});
    }
    stride = operands[0]->strides.back();
    is_in_place = width > 1;
    for (size_t i = 0; i < operands.size(); ++i) {
      is_in_place &= operands[i]->dtype == compute_dtype(operands[0]->dtype) &&
                     operands[i]->strides.back() == stride && nest.strides(i).back() == 1;
    }
  }

  static LoopNest loops_over_rows(List<const Operand*> operands) {
    SmallVector<Shape, 3> strides;
    for (const Operand* operand : operands)
      strides.push_back(IntList(operand->strides).drop_last(1));
    return {IntList(operands[0]->sizes).drop_last(1), strides, LoopNest::Order::kMemory};
  }

  int64_t count() const { return product(nest.sizes()) / run * ceil_div(run, width); }

  int64_t size;
  LoopNest nest;
  int64_t run;
  int64_t width = 1;
  int64_t stride;
  bool is_in_place;  // the rows of every operand lie side by side, as LaneRows takes them
};

// kInput numbers the operands that are read.
template <class T, size_t... kInput>
void run_blocks(List<const Operand*> operands, bool log) {
  const RowBlocks blocks(operands);
  const LoopNest& nest = blocks.nest;
  const int64_t per_run = ceil_div(blocks.run, blocks.width);
  const int64_t grain = ceil_div(kElementsPerRange, blocks.size * blocks.width);
  parallel_for(blocks.count(), grain, [&](int64_t begin, int64_t end) HWY_ATTR {
    std::array<std::optional<Staging<T>>, 1 + sizeof...(kInput)> staged;
    for (size_t i = 0; i < staged.size() && !blocks.is_in_place; ++i) {
      staged[i].emplace(*operands[i], blocks.width, nest.strides(i).back());
    }
    LoopNest::Cursor cursor(nest, nest.rank() - 1, begin / per_run);
    int64_t row = begin % per_run * blocks.width;
    for (int64_t block = begin; block < end; ++block) {
      const int64_t width = std::min(blocks.width, blocks.run - row);
      const auto offset = [&](size_t i) { return cursor.offset(i) + row * nest.strides(i).back(); };
      const auto input = [&](size_t i) {
        return staged[i] ? staged[i]->read(offset(i), width) : operands[i]->data<T>() + offset(i);
      };
      T* const output =
          staged[0] ? staged[0]->target(offset(0)) : operands[0]->data<T>() + offset(0);
      if (staged[0] && width == 1) {
        compute<T>(Row<T>{blocks.size}, log, input(kInput)..., output);
      } else {
        const LaneRows<T> rows{blocks.size, width, staged[0] ? width : blocks.stride};
        compute<T>(rows, log, input(kInput)..., output);
      }
      if (staged[0]) staged[0]->write(offset(0), width);
      row = row + width < blocks.run ? row + width : 0;
      if (row == 0) cursor.next();
    }
  });
}

}  // namespace

void run_softmax(const SoftmaxCall& call) {
  const bool is_double = call.output.dtype == DType::kFloat64;
  (is_double ? run_blocks<double, 1> : run_blocks<float, 1>)({&call.output, &call.input}, call.log);
}

void run_softmax_gradient(const SoftmaxGradientCall& call) {
  const bool is_double = call.output.dtype == DType::kFloat64;
  (is_double ? run_blocks<double, 1, 2>
             : run_blocks<float, 1, 2>)({&call.input_gradient, &call.output_gradient, &call.output},
                                        call.log);
}

}  // namespace trivet::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace trivet::cpu {

HWY_EXPORT(run_softmax);
HWY_EXPORT(run_softmax_gradient);

void run(const SoftmaxCall& call) { HWY_DYNAMIC_DISPATCH(run_softmax)(call); }
void run(const SoftmaxGradientCall& call) { HWY_DYNAMIC_DISPATCH(run_softmax_gradient)(call); }

}  // namespace trivet::cpu
#endif
