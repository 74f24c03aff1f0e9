#include "devices/cpu/gemm/worker.h"

#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "base/thread_pool.h"
#include "devices/cpu/epilogue.h"
#include "devices/cpu/gemm/scout.h"

namespace trivet::cpu::gemm {
namespace {

struct Place {
  int64_t offset;
  int64_t row;
};

// A small product touches little of it.
template <class T>
struct alignas(kCacheLine) Workspace {
  template <int64_t kSize>
  using Table = std::array<int64_t, kSize>;

  std::array<T, kPackedBytes / sizeof(T)> packed_b;
  std::array<T, kPackedRows*(kMaxDepth + 8)> packed_a;
  std::array<T, kStagedElements> staged_c;

  Table<kMaxRows> a_rows, c_rows, bias_rows, staged_rows, row_labels;
  Table<kMaxColumns> b_columns, c_columns, bias_columns;
  Table<kMaxDepth> a_depth, b_depth, depth_labels, packed_depth;
  Table<kPackedRows> packed_rows;
  std::array<Range, kMaxDepth> equal_labels, runs, next_runs;
  std::array<Place, kMaxRows> places;
  Scout<T> scout;
};

// A thread keeps its own, which so stays in its core's cache and leaves no holes among the tensors.
// It lies in a huge page, as small ones would fill the sets of that cache unevenly.
template <class T>
Workspace<T>& thread_workspace() {
  constexpr size_t kHugePage = 2 << 20;
  struct alignas(kHugePage) Pages {
    Workspace<T> workspace;
  };
  thread_local const auto kPages = [] {
    auto pages = std::make_unique_for_overwrite<Pages>();
    madvise(pages.get(), sizeof(Pages), MADV_HUGEPAGE);  // only advice: it may fail
    return pages;
  }();
  return kPages->workspace;
}

template <class T>
class Worker {
 public:
  Worker(const Layout& layout, const Operands<T>& operands, const Plan& plan, int64_t slice_stride,
         const T* whole_b)
      : layout_(layout),
        operands_(operands),
        plan_(plan),
        slice_stride_(slice_stride),
        whole_b_(whole_b) {
    if (plan.packs_a) tabulate_packed_a();
    if (operands.epilogue != nullptr) reporter_.emplace(*operands.epilogue);
    if (plan.looks_ahead) memory_.scout.start(layout, operands, plan, whole_b, part_rows_);
  }

  void run(int64_t index) {
    const Task task = plan_.task(index);
    if (task.columns != task_.columns) tabulate_columns(task.columns);
    task_ = task;
    tabulate_rows();
    std::optional<Block> next = first_block(task, plan_);
    while (next) {
      const Block block = *next;
      next = next_block(block, task, plan_);
      if (block.depth.first == task.depth.first) enter_batch(block.batch);
      switch (plan_.method) {
        case Method::kDots: multiply_dots(); break;
        case Method::kBatches: multiply_batches(block); break;
        case Method::kTiles:
          // The pool most likely gives this worker the following task next.
          const bool has_sequel = !next && plan_.looks_ahead && index + 1 < plan_.task_count();
          multiply_tiles(block, has_sequel ? first_block(plan_.task(index + 1), plan_) : next);
      }
    }
  }

 private:
  int64_t rows() const { return task_.rows.count; }
  int64_t columns() const { return task_.columns.count; }

  static void fill_table(int64_t* table, int64_t count, int64_t step) {
    for (int64_t i = 0; i < count; ++i) table[i] = i * step;
  }
  template <class Element>
  static Indexed<Element> from_row(Indexed<Element> matrix, int64_t row) {
    return {matrix.data, matrix.rows + row, matrix.columns};
  }
  static Indexed<const T> for_reading(Indexed<T> matrix) {
    return {matrix.data, matrix.rows, matrix.columns};
  }

  void tabulate_columns(Range range) {
    layout_.columns.tabulate(&Offsets::b, range, memory_.b_columns.data());
    layout_.columns.tabulate(&Offsets::c, range, memory_.c_columns.data());
    if (operands_.bias)
      layout_.columns.tabulate(&Offsets::bias, range, memory_.bias_columns.data());
  }

  void tabulate_rows() {
    const Axis& axis = layout_.rows;
    axis.tabulate(&Offsets::a, task_.rows, memory_.a_rows.data());
    axis.tabulate(&Offsets::c, task_.rows, memory_.c_rows.data());
    if (operands_.bias) axis.tabulate(&Offsets::bias, task_.rows, memory_.bias_rows.data());
    if (layout_.is_present) axis.tabulate(&Offsets::label, task_.rows, memory_.row_labels.data());
    if (plan_.stages_c) tabulate_staged_c();
  }

  void enter_batch(int64_t batch) {
    const Offsets at = layout_.batches.at(batch);
    const bool has_bias = operands_.bias != nullptr && task_.slice == 0;
    a_ = {operands_.a + at.a, memory_.a_rows.data(), memory_.a_depth.data()};
    b_ = {operands_.b + at.b, memory_.b_depth.data(), memory_.b_columns.data()};
    c_ = {operands_.c + at.c + task_.slice * slice_stride_, memory_.c_rows.data(),
          memory_.c_columns.data()};
    addend_ = {has_bias ? operands_.bias + at.bias : nullptr, memory_.bias_rows.data(),
               memory_.bias_columns.data()};
    if (plan_.method != Method::kTiles) return;
    sums_ = plan_.stages_c ? Indexed<T>{memory_.staged_c.data(), memory_.staged_rows.data()}
                           : Indexed<T>{c_.data + c_.columns[0], c_.rows};
    addend_ = contiguous_bias(addend_);
  }

  void multiply_dots() {
    a_.data += layout_.depth.at(0).a;
    b_.data += layout_.depth.at(0).b;
    kernels_.multiply_dots({rows(), columns(), {task_.depth}, a_, b_, addend_, c_});
  }

  void multiply_batches(const Block& block) {
    tabulate_depth(block.depth);
    for_each_stretch([&](Range stretch, List<Range> runs) {
      const int64_t row = stretch.first;
      kernels_.multiply_batches({stretch.count, columns(), runs, from_row(a_, row), b_,
                                 from_row(addend_, row), from_row(c_, row)},
                                task_.batches.count);
    });
    addend_ = for_reading(c_);
  }

  void multiply_tiles(const Block& block, const std::optional<Block>& next) {
    tabulate_depth(block.depth);
    const Panels<const T> b = panels_of_b(block);
    // The last block of the depth finishes the rows, so an epilogue follows it part by part.
    const bool is_last = block.depth.end() == task_.depth.end();
    const bool reports = is_last && reporter_;
    if (plan_.looks_ahead) {
      memory_.scout.enter(block, next, is_last || !plan_.stages_c ? c_.data : nullptr,
                          reports ? operands_.epilogue->companions() : List<int64_t>());
    }
    for_each_stretch([&](Range stretch, List<Range> runs) {
      for (int64_t row = stretch.first; row < stretch.end();) {
        // A few rows left over would make a strip that is too thin to run at full speed.
        const int64_t left = stretch.end() - row;
        const Range part{row, left <= part_rows_ + 2 ? left : part_rows_};
        if (!runs.empty() || addend_.data != sums_.data) multiply_part(part, runs, b);
        if (reports) report(part);
        row = part.end();
      }
    });
    addend_ = for_reading(sums_);
    if (is_last && plan_.stages_c) {
      kernels_.scatter(sums_.data, odd_line_stride(columns()), rows(), columns(), c_);
    }
  }

  void multiply_part(Range part, List<Range> runs, Panels<const T> b) {
    PanelProduct<T> product{part.count,
                            columns(),
                            runs,
                            from_row(a_, part.first),
                            b,
                            from_row(addend_, part.first),
                            from_row(sums_, part.first),
                            a_step_};
    if (plan_.packs_a) {
      T* packed = memory_.packed_a.data();
      for (const Range& run : runs) {
        kernels_.pack_narrow({a_.data, a_.columns + run.first, product.a.rows}, run.count,
                             part.count,
                             {packed + run.first * kTileRows, kTileRows, packed_tile_size()}, 1);
      }
      product.a = {packed, memory_.packed_rows.data(), memory_.packed_depth.data()};
      product.a_step = kTileRows;
    }
    if (plan_.looks_ahead) product.upcoming = memory_.scout.during(part);
    (layout_.holds_pairs ? kernels_.multiply_pair_tiles : kernels_.multiply_tiles)(product);
  }

  void report(Range part) {
    for (int64_t row = part.first; row < part.end(); ++row) {
      reporter_->report(c_.at(row, 0), columns());
    }
    reporter_->flush();
  }

  // Enough rows to pay for a kernel's start, and few enough for their `c` to stay in L1.
  int64_t choose_part_rows() const {
    constexpr int64_t kPartWork = 1024 * 1024;
    constexpr int64_t kMostRows = kPackedRows - kTileRows;
    if (!plan_.packs_a && !plan_.looks_ahead && operands_.epilogue == nullptr) return kMaxRows;
    if (plan_.packs_a || layout_.rows.inner_loop().step.a == 1) return kMostRows;
    const int64_t rows = ceil_div(kPartWork, plan_.columns.block * plan_.depth_block);
    return round_up(std::min(rows, kMostRows), kTileRows);
  }

  void tabulate_staged_c() {
    const int64_t stride = odd_line_stride(columns());
    if (plan_.interleaved_rows == 1) {
      return fill_table(memory_.staged_rows.data(), rows(), stride);
    }
    const std::span places(memory_.places.data(), rows());
    for (int64_t i = 0; i < rows(); ++i) places[i] = {memory_.c_rows[i], i};
    std::ranges::sort(places, {}, &Place::offset);
    for (int64_t i = 0; i < rows(); ++i) {
      memory_.c_rows[i] = places[i].offset;
      memory_.staged_rows[places[i].row] = i * stride;
    }
  }

  // The bias as it is if its columns are contiguous, and otherwise as a copy among the sums.
  Indexed<const T> contiguous_bias(Indexed<const T> bias) const {
    if (bias.data == nullptr) return bias;
    const std::optional<int64_t> step = layout_.columns.uniform_step(&Offsets::bias);
    if (step == 1) return {bias.data + bias.columns[0], bias.rows};
    for (int64_t i = 0; i < rows(); ++i) {
      T* row = sums_.data + sums_.rows[i];
      if (step == 0) {
        std::fill_n(row, columns(), *bias.at(i, 0));
      } else {
        for (int64_t j = 0; j < columns(); ++j) row[j] = *bias.at(i, j);
      }
    }
    return for_reading(sums_);
  }

  Panels<const T> panels_of_b(const Block& block) {
    const int64_t width = kernels_.panel_width;
    if (depth_.count == 0) return {};
    if (whole_b_ != nullptr) return block_in_whole_b(layout_, whole_b_, width, block);
    if (!plan_.packs_b && columns() % kernels_.lanes == 0) {
      return {b_.at(0, 0), layout_.depth.inner_loop().step.b, width};
    }
    const Panels<T> panels{memory_.packed_b.data(), width, (depth_.count + 1) * width};
    if (!packed_block_ || !packed_block_->shares_b(block)) {
      kernels_.pack_wide(b_, depth_.count, columns(), panels,
                         layout_.depth.neighbor_gap(&Offsets::b));
      packed_block_ = block;
    }
    return {panels.data, panels.row_stride, panels.panel_stride};
  }

  int64_t packed_tile_size() const { return (plan_.depth_block + 8) * kTileRows; }

  void tabulate_packed_a() {
    fill_table(memory_.packed_depth.data(), plan_.depth_block, kTileRows);
    for (int64_t i = 0; i < kPackedRows; ++i) {
      memory_.packed_rows[i] = i / kTileRows * packed_tile_size() + i % kTileRows;
    }
  }

  void tabulate_depth(Range block) {
    if (std::exchange(depth_, block) == block) return;
    layout_.depth.tabulate(&Offsets::a, block, memory_.a_depth.data());
    layout_.depth.tabulate(&Offsets::b, block, memory_.b_depth.data());
    if (!layout_.is_present) return;
    const int64_t* labels = memory_.depth_labels.data();
    layout_.depth.tabulate(&Offsets::label, block, memory_.depth_labels.data());
    label_count_ = 0;
    for (int64_t k = 0; k < block.count; ++k) {
      if (k == 0 || labels[k] != labels[k - 1]) memory_.equal_labels[label_count_++] = {k, 0};
      ++memory_.equal_labels[label_count_ - 1].count;
    }
  }

  // The parts of the depth block in which a row has elements.
  List<Range> find_runs(int64_t row_label, Range* runs) const {
    size_t count = 0;
    for (const Range& part : List<Range>(memory_.equal_labels.data(), label_count_)) {
      if (!(*layout_.is_present)(row_label, memory_.depth_labels[part.first])) continue;
      if (count == 0 || runs[count - 1].end() != part.first) runs[count++] = {part.first, 0};
      runs[count - 1].count += part.count;
    }
    return {runs, count};
  }

  // A stretch is as many consecutive rows as have the same runs.
  template <class Visitor>
  void for_each_stretch(const Visitor& visit) {
    if (!layout_.is_present) {
      const Range all{0, depth_.count};
      return visit({0, rows()}, {&all, all.count > 0});
    }
    const int64_t* labels = memory_.row_labels.data();
    Range* current = memory_.runs.data();
    Range* spare = memory_.next_runs.data();
    List<Range> runs = find_runs(labels[0], current);
    int64_t first = 0;
    for (int64_t row = 1; row < rows(); ++row) {
      if (labels[row] == labels[row - 1]) continue;
      const List<Range> next = find_runs(labels[row], spare);
      if (std::ranges::equal(runs, next)) continue;
      visit({first, row - first}, runs);
      first = row;
      runs = next;
      std::swap(current, spare);
    }
    visit({first, rows() - first}, runs);
  }

  const Kernels<T>& kernels_ = kernels<T>();
  const Layout& layout_;
  const Operands<T>& operands_;
  const Plan& plan_;
  const int64_t slice_stride_;
  const T* const whole_b_;  // packed already, or null
  Workspace<T>& memory_ = thread_workspace<T>();
  const int64_t a_step_ = layout_.depth.uniform_step(&Offsets::a).value_or(0);
  const int64_t part_rows_ = choose_part_rows();
  std::optional<EpilogueRun::Reporter> reporter_;

  // What the workspace holds.
  Task task_{};
  Range depth_{0, 0};
  size_t label_count_ = 0;
  std::optional<Block> packed_block_;

  // The current batch.
  Indexed<const T> a_{};
  Indexed<const T> b_{};
  Indexed<const T> addend_{};  // the bias at first, and then the sums so far
  Indexed<T> c_{};
  Indexed<T> sums_{};  // `c`, or its staged copy
};

}  // namespace

template <class T>
void run_plan(const Layout& layout, const Operands<T>& operands, const Plan& plan,
              int64_t slice_stride, const T* whole_b) {
  if (plan.workers == 1) {
    Worker<T> worker(layout, operands, plan, slice_stride, whole_b);
    return parallel_tasks(plan.task_count(), 1, [&](int64_t index, int) { worker.run(index); });
  }
  std::vector<std::unique_ptr<Worker<T>>> workers(plan.workers);
  parallel_tasks(plan.task_count(), plan.workers, [&](int64_t index, int worker) {
    if (!workers[worker]) {
      workers[worker] = std::make_unique<Worker<T>>(layout, operands, plan, slice_stride, whole_b);
    }
    workers[worker]->run(index);
  });
}

template void run_plan(const Layout&, const Operands<float>&, const Plan&, int64_t, const float*);
template void run_plan(const Layout&, const Operands<double>&, const Plan&, int64_t, const double*);

}  // namespace trivet::cpu::gemm
