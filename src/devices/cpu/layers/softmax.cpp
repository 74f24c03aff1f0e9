// Softmax and its gradient. A vector holds neighbours within a long row, or else one element from
// each of several rows, so that short and strided rows fill every lane too.

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "devices/cpu/layers/softmax.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include <algorithm>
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
constexpr int64_t kElementsPerStridedBlock = 1 << 14;
// Below this size, a row's partial vector and its sums across lanes cost more than a transpose.
constexpr int64_t kShortRow = 32;

// One dense row.
template <class T>
struct Row {
  template <class Body>
  HWY_INLINE void for_each(const Body& body) const {
    for_each_slot<T>(size, body);
  }
  template <class Term>
  HWY_INLINE Vector<T> sum(const Term& term) const {
    return sum_row<T>(size, term);
  }
  HWY_INLINE Vector<T> max(const T* x) const {
    Vector<T> top = hn::Set(Tag<T>(), x[0]);
    for_each([&](auto slot) HWY_ATTR { top = hn::Max(top, slot.pad(slot.load(x), top)); });
    return hn::MaxOfLanes(Tag<T>(), top);
  }

  int64_t size;
};

// A row in each lane, among `width` interleaved ones.
template <class T, class Slot>
struct LaneRows {
  HWY_INLINE Slot at(int64_t i) const {
    Slot slot = first;
    slot.offset += i * width;
    return slot;
  }
  template <class Body>
  HWY_INLINE void for_each(const Body& body) const {
    for (int64_t i = 0; i < size; ++i) body(at(i));
  }
  template <class Term>
  HWY_INLINE Vector<T> sum(const Term& term) const {
    return sum_vectors<T>(size, [&](int64_t i) HWY_ATTR { return term(at(i)); });
  }
  HWY_INLINE Vector<T> max(const T* x) const {
    Vector<T> top = first.load(x);
    for_each([&](Slot slot) HWY_ATTR { top = hn::Max(top, slot.load(x)); });
    return top;
  }

  Slot first;
  int64_t size;
  int64_t width;
};

// The softmax. The maximum may miss a NaN, which then reaches every result through the sum.
template <class T, class Rows>
void compute(const Rows rows, bool log, const T* x, T* y) {
  const Tag<T> d;
  const Vector<T> top = rows.max(x);
  const Vector<T> total = rows.sum([=](auto slot) HWY_ATTR {
    const Vector<T> weight = vector_exp(d, slot.load(x) - top);
    if (!log) slot.store(weight, y);
    return weight;
  });
  if (log) {
    const Vector<T> log_total = hn::IfThenElse(hn::IsNaN(total), total, hn::Log(d, total));
    rows.for_each([=](auto slot) HWY_ATTR { slot.store(slot.load(x) - top - log_total, y); });
  } else {
    const Vector<T> scale = hn::Set(d, 1) / total;
    rows.for_each([=](auto slot) HWY_ATTR { slot.store(slot.load(y) * scale, y); });
  }
}

// The gradient.
template <class T, class Rows>
void compute(const Rows rows, bool log, const T* g, const T* y, T* dx) {
  if (log) {
    const Vector<T> total = rows.sum([=](auto slot) HWY_ATTR { return slot.load(g); });
    rows.for_each([=](auto slot) HWY_ATTR {
      slot.store(hn::NegMulAdd(vector_exp(Tag<T>(), slot.load(y)), total, slot.load(g)), dx);
    });
  } else {
    const Vector<T> total =
        rows.sum([=](auto slot) HWY_ATTR { return slot.load(g) * slot.load(y); });
    rows.for_each([=](auto slot)
                      HWY_ATTR { slot.store(slot.load(y) * (slot.load(g) - total), dx); });
  }
}

// Cuts operands into blocks of rows from the innermost loop. The first operand is the result.
struct RowBlocks {
  explicit RowBlocks(List<const Operand*> operands)
      : size(operands[0]->sizes.back()), nest(loops_over_rows(operands)), run(nest.sizes().back()) {
    const bool is_strided = std::abs(operands[0]->strides.back()) > 1;
    if ((size < kShortRow || is_strided) && run >= 4) {
      const int64_t elements = is_strided ? kElementsPerStridedBlock : kElementsPerBlock;
      width = std::min(run, round_up(ceil_div(elements, size), 32));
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
};

template <class T, class... Arrays>
void run_block(int64_t size, int64_t width, bool log, Arrays... arrays) {
  if (width == 1) {
    compute<T>(Row<T>{size}, log, arrays...);
    return;
  }
  for_each_slot<T>(width, [&]<class Slot>(Slot first) HWY_ATTR {
    compute<T>(LaneRows<T, Slot>{first, size, width}, log, arrays...);
  });
}

// kInput numbers the operands that are read.
template <class T, size_t... kInput>
void run_blocks(List<const Operand*> operands, bool log) {
  const RowBlocks blocks(operands);
  const LoopNest& nest = blocks.nest;
  const int64_t per_run = ceil_div(blocks.run, blocks.width);
  const int64_t grain = ceil_div(kElementsPerRange, blocks.size * blocks.width);
  parallel_for(blocks.count(), grain, [&](int64_t begin, int64_t end) HWY_ATTR {
    const auto stage = [&](size_t i) {
      return Staging<T>(*operands[i], blocks.width, nest.strides(i).back());
    };
    const std::array<Staging<T>, 1 + sizeof...(kInput)> staged{stage(0), stage(kInput)...};
    LoopNest::Cursor cursor(nest, nest.rank() - 1, begin / per_run);
    int64_t row = begin % per_run * blocks.width;
    for (int64_t block = begin; block < end; ++block) {
      const int64_t width = std::min(blocks.width, blocks.run - row);
      const auto offset = [&](size_t i) { return cursor.offset(i) + row * nest.strides(i).back(); };
      run_block<T>(blocks.size, width, log, staged[kInput].read(offset(kInput), width)...,
                   staged[0].target(offset(0)));
      staged[0].write(offset(0), width);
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
