#include "devices/cpu/gemm/product.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "base/thread_pool.h"
#include "devices/cpu/epilogue.h"
#include "devices/cpu/gemm/worker.h"
#include "devices/cpu/scratch.h"

namespace trivet::cpu::gemm {
namespace {

// Each slice of the depth writes its own `c`, `slice_stride` after the one before.
template <class T>
void run_tasks(const Layout& layout, const Operands<T>& operands, const Plan& plan,
               int64_t slice_stride) {
  parallel_tasks(plan.task_count(), plan.workers, [&](int64_t index, int /*worker*/) {
    const Task task = plan.task(index);
    Operands<T> slice = operands.advanced({.c = task.slice * slice_stride});
    if (task.slice > 0) slice.bias = nullptr;
    run_task(layout, slice, plan, task);
  });
}

// The offset in `c` of each pair of positions, in row-major order.
std::vector<int64_t> pair_offsets(const Axis& outer, const Axis& inner) {
  const std::vector<int64_t> inner_offsets = inner.table(&Offsets::c);
  std::vector<int64_t> offsets;
  offsets.reserve(outer.size() * inner.size());
  for (const int64_t first : outer.table(&Offsets::c)) {
    for (const int64_t second : inner_offsets) offsets.push_back(first + second);
  }
  return offsets;
}

// Sums slices of the depth into dense partial results, and adds those up in a fixed order.
template <class T>
void compute_in_slices(Layout& layout, Operands<T> operands, const Machine& machine, Method method,
                       int64_t slice_count) {
  Axis& inner = method == Method::kBatches ? layout.batches : layout.columns;
  Axis& outer = method == Method::kBatches ? layout.columns : layout.batches;
  const std::vector<int64_t> c_rows = layout.rows.table(&Offsets::c);
  const std::vector<int64_t> c_columns = pair_offsets(outer, inner);
  const int64_t width = std::ssize(c_columns);
  const int64_t size = layout.rows.size() * width;
  inner.renumber(&Offsets::c, 1);
  outer.renumber(&Offsets::c, inner.size());
  layout.rows.renumber(&Offsets::c, width);

  const Plan plan = make_plan(layout, machine, method, slice_count, thread_count());
  const Scratch<T> partial(plan.slices.count * size);
  T* const c = std::exchange(operands.c, partial.data());
  run_tasks(layout, operands, plan, size);

  const int64_t grain = 32 * 1024 / (width * plan.slices.count) + 1;
  parallel_for(layout.rows.size(), grain, [&](int64_t begin, int64_t end) {
    T* const sums = partial.data() + begin * width;
    for (int64_t slice = 1; slice < plan.slices.count; ++slice) {
      const T* const terms = sums + slice * size;
      for (int64_t i = 0; i < (end - begin) * width; ++i) sums[i] += terms[i];
    }
    kernels<T>().scatter(sums, width, end - begin, width,
                         {c, c_rows.data() + begin, c_columns.data()});
  });
}

// An epilogue that followed a block of the columns would stride through its other operands, which
// is slower than a pass of its own.
bool finishes_long_spans(const Plan& plan) {
  return plan.method == Method::kTiles && !plan.stages_c && plan.columns.count == 1 &&
         plan.columns.size >= EpilogueRun::kShortestSpan;
}

bool is_empty(const Layout& layout) {
  return layout.batches.size() == 0 || layout.rows.size() == 0 || layout.columns.size() == 0;
}

}  // namespace

template <class T>
void compute(Layout&& layout, Operands<T> operands) {
  if (is_empty(layout)) return;
  const Machine machine = machine_for<T>();
  const Method method = orient(layout, operands, machine);
  const int64_t slice_count = choose_slice_count(layout, method);
  if (slice_count > 1) {
    operands.epilogue = nullptr;
    return compute_in_slices(layout, operands, machine, method, slice_count);
  }
  const Plan plan = make_plan(layout, machine, method, 1, thread_count());
  if (!finishes_long_spans(plan)) operands.epilogue = nullptr;
  run_tasks(layout, operands, plan, 0);
}

template void compute(Layout&&, Operands<float>);
template void compute(Layout&&, Operands<double>);

// Integer products are rare, and have no multiply-add instruction to gain from.
template <>
void compute(Layout&& layout, Operands<int64_t> operands) {
  if (is_empty(layout)) return;
  const std::vector<int64_t> a_depth = layout.depth.table(&Offsets::a);
  const std::vector<int64_t> b_depth = layout.depth.table(&Offsets::b);
  const std::vector<int64_t> labels = layout.depth.table(&Offsets::label);
  const int64_t rows = layout.rows.size();
  const int64_t work = layout.columns.size() * (layout.depth.size() + 16);
  const Cut tasks(layout.batches.size() * rows,
                  layout.batches.size() * rows / (256 * 1024 / work + 1));
  parallel_tasks(tasks.count, thread_count(), [&](int64_t task, int /*worker*/) {
    for (int64_t i = tasks[task].first; i < tasks[task].end(); ++i) {
      const Offsets row = layout.rows.at(i % rows);
      const Operands<int64_t> line = operands.advanced(layout.batches.at(i / rows)).advanced(row);
      for (int64_t j = 0; j < layout.columns.size(); ++j) {
        const auto [a, b, bias, c, epilogue] = line.advanced(layout.columns.at(j));
        uint64_t sum = bias ? *bias : 0;
        for (size_t k = 0; k < labels.size(); ++k) {
          if (layout.is_present && !(*layout.is_present)(row.label, labels[k])) continue;
          sum += static_cast<uint64_t>(a[a_depth[k]]) * static_cast<uint64_t>(b[b_depth[k]]);
        }
        *c = static_cast<int64_t>(sum);
      }
    }
  });
}

}  // namespace trivet::cpu::gemm
