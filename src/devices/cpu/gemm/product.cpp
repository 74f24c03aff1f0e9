#include "devices/cpu/gemm/product.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "base/thread_pool.h"
#include "devices/cpu/epilogue.h"
#include "devices/cpu/gemm/block.h"
#include "devices/cpu/gemm/weight_cache.h"
#include "devices/cpu/gemm/worker.h"
#include "devices/cpu/scratch.h"

namespace trivet::cpu::gemm {
namespace {

// With more rows than this, packing `b` is too small a part of the work to spend memory on.
constexpr int64_t kMostRowsForCaching = 1024;
constexpr int64_t kFewestElementsForCaching = 4096;  // fewer are packed as soon as they are found

template <class T>
void pack_whole_b(const Layout& layout, const T* b, T* whole_b) {
  const int64_t width = kernels<T>().panel_width;
  const int64_t gap = layout.depth.neighbor_gap(&Offsets::b);
  const std::vector<int64_t> depth = layout.depth.table(&Offsets::b);
  const std::vector<int64_t> columns = layout.columns.table(&Offsets::b);
  const Cut panels(std::ssize(columns), ceil_div(std::ssize(columns), width), width);
  parallel_tasks(layout.batches.size() * panels.count, thread_count(), [&](int64_t index, int) {
    const Block block{.batch = index / panels.count, .columns = panels[index % panels.count]};
    const Panels<T> to = block_in_whole_b(layout, whole_b, width, block);
    for (int64_t first = 0; first < std::ssize(depth); first += kMaxDepth) {
      kernels<T>().pack_wide({b + layout.batches.at(block.batch).b, depth.data() + first,
                              columns.data() + block.columns.first},
                             std::min(kMaxDepth, std::ssize(depth) - first), block.columns.count,
                             {to.data + first * width, width, to.panel_stride}, gap);
    }
  });
}

template <class T>
CachedForm cached_b(const Layout& layout, const Operands<T>& operands, const Machine& machine) {
  std::vector<int64_t> key{machine.element_size, machine.panel_width,
                           operands.b - reinterpret_cast<const T*>(operands.b_storage->data())};
  for (const Axis* axis : {&layout.batches, &layout.columns, &layout.depth}) {
    axis->describe(&Offsets::b, key);
  }
  return cached_form(
      *operands.b_storage, key, whole_b_size(layout, machine.panel_width) * machine.element_size,
      [&](std::byte* to) { pack_whole_b(layout, operands.b, reinterpret_cast<T*>(to)); });
}

template <class T>
void pack_and_run(const Layout& layout, const Operands<T>& operands, const Machine& machine,
                  const Plan& plan, int64_t slice_stride) {
  if (operands.b_storage != nullptr && plan.method == Method::kTiles && plan.packs_b &&
      whole_b_size(layout, machine.panel_width) >= kFewestElementsForCaching &&
      (plan.packs_whole_b || layout.rows.size() <= kMostRowsForCaching)) {
    if (const CachedForm packed = cached_b(layout, operands, machine)) {
      return run_plan(layout, operands, plan, slice_stride,
                      reinterpret_cast<const T*>(packed->data()));
    }
  }
  if (!plan.packs_whole_b) return run_plan(layout, operands, plan, slice_stride);
  const Scratch<T> packed(whole_b_size(layout, machine.panel_width));
  pack_whole_b(layout, operands.b, packed.data());
  run_plan(layout, operands, plan, slice_stride, packed.data());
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

  const Plan plan = make_plan(layout, machine, method, slice_count, available_threads());
  const Scratch<T> partial(plan.slices.count * size);
  T* const c = std::exchange(operands.c, partial.data());
  pack_and_run(layout, operands, machine, plan, size);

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
  const Plan plan = make_plan(layout, machine, method, 1, available_threads());
  if (!finishes_long_spans(plan)) operands.epilogue = nullptr;
  pack_and_run(layout, operands, machine, plan, 0);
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
      const Offsets row = layout.batches.at(i / rows) + layout.rows.at(i % rows);
      for (int64_t j = 0; j < layout.columns.size(); ++j) {
        const Offsets at = row + layout.columns.at(j);
        uint64_t sum = operands.bias ? operands.bias[at.bias] : 0;
        for (size_t k = 0; k < labels.size(); ++k) {
          if (layout.is_present && !(*layout.is_present)(row.label, labels[k])) continue;
          sum += static_cast<uint64_t>(operands.a[at.a + a_depth[k]]) *
                 static_cast<uint64_t>(operands.b[at.b + b_depth[k]]);
        }
        operands.c[at.c] = static_cast<int64_t>(sum);
      }
    }
  });
}

}  // namespace trivet::cpu::gemm
