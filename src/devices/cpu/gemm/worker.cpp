#include "devices/cpu/gemm/worker.h"

#include <algorithm>
#include <array>
#include <memory>
#include <optional>
#include <span>

#include "devices/cpu/epilogue.h"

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
};

// A thread keeps its own, which so stays in its core's cache and leaves no holes among the tensors.
template <class T>
Workspace<T>& thread_workspace() {
  thread_local const auto kWorkspace = std::make_unique_for_overwrite<Workspace<T>>();
  return *kWorkspace;
}

template <class T>
class Worker {
 public:
  Worker(const Layout& layout, const Plan& plan, const Task& task, const Operands<T>& operands)
      : layout_(layout), plan_(plan), task_(task) {
    layout.rows.tabulate(&Offsets::a, task.rows, memory_.a_rows.data());
    layout.rows.tabulate(&Offsets::c, task.rows, memory_.c_rows.data());
    layout.columns.tabulate(&Offsets::b, task.columns, memory_.b_columns.data());
    layout.columns.tabulate(&Offsets::c, task.columns, memory_.c_columns.data());
    if (operands.bias != nullptr) {
      layout.rows.tabulate(&Offsets::bias, task.rows, memory_.bias_rows.data());
      layout.columns.tabulate(&Offsets::bias, task.columns, memory_.bias_columns.data());
    }
    if (layout.is_present) {
      layout.rows.tabulate(&Offsets::label, task.rows, memory_.row_labels.data());
    }
    if (plan.stages_c) tabulate_staged_c();
    if (plan.packs_a) tabulate_packed_a();
    if (operands.epilogue != nullptr) {
      reporter_.emplace(*operands.epilogue);
      companions_ = operands.epilogue->companions();
    }
  }

  // For one batch; or for all of them, if their elements lie side by side.
  void multiply(const Operands<T>& operands) {
    a_ = {operands.a, memory_.a_rows.data(), memory_.a_depth.data()};
    b_ = {operands.b, memory_.b_depth.data(), memory_.b_columns.data()};
    bias_ = {operands.bias, memory_.bias_rows.data(), memory_.bias_columns.data()};
    c_ = {operands.c, memory_.c_rows.data(), memory_.c_columns.data()};
    switch (plan_.method) {
      case Method::kTiles: return multiply_tiles();
      case Method::kDots: return multiply_dots();
      case Method::kBatches: return multiply_batches();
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

  void multiply_dots() {
    a_.data += layout_.depth.at(0).a;
    b_.data += layout_.depth.at(0).b;
    kernels_.multiply_dots({rows(), columns(), {task_.depth}, a_, b_, bias_, c_});
  }

  void multiply_batches() {
    Indexed<const T> addend = bias_;
    for_each_depth_block([&] {
      for_each_stretch([&](Range stretch, List<Range> runs) {
        const int64_t row = stretch.first;
        kernels_.multiply_batches({stretch.count, columns(), runs, from_row(a_, row), b_,
                                   from_row(addend, row), from_row(c_, row)},
                                  task_.batches.count);
      });
      addend = for_reading(c_);
    });
  }

  void multiply_tiles() {
    const Indexed<T> sums = plan_.stages_c
                                ? Indexed<T>{memory_.staged_c.data(), memory_.staged_rows.data()}
                                : Indexed<T>{c_.data + c_.columns[0], c_.rows};
    Indexed<const T> addend = contiguous_bias(sums);
    for_each_depth_block([&] {
      const Panels<const T> b = panels_of_b();
      for_each_stretch([&](Range stretch, List<Range> runs) {
        for_each_reported_part(stretch, [&](Range part) {
          if (runs.empty() && addend.data == sums.data) return;
          const int64_t row = part.first;
          const PanelProduct<T> product{part.count,
                                        columns(),
                                        runs,
                                        from_row(a_, row),
                                        b,
                                        from_row(addend, row),
                                        from_row(sums, row),
                                        a_step_,
                                        plan_.packs_a ? 0 : rows() - part.end(),
                                        is_reporting() ? companions_ : List<int64_t>()};
          plan_.packs_a ? multiply_packing_a(product) : kernels_.multiply_tiles(product);
        });
      });
      addend = for_reading(sums);
    });
    if (plan_.stages_c) {
      kernels_.scatter(sums.data, odd_line_stride(columns()), rows(), columns(), c_);
    }
  }

  // The last block of the depth finishes the rows, so an epilogue follows it a few rows at a time.
  bool is_reporting() const { return reporter_ && depth_.end() == task_.depth.end(); }

  template <class Visitor>
  void for_each_reported_part(Range rows, const Visitor& visit) {
    if (!is_reporting()) return visit(rows);
    constexpr int64_t kPartElements = 2 * 1024;
    const int64_t step = round_up(ceil_div(kPartElements, columns()), kTileRows);
    for (int64_t first = rows.first; first < rows.end(); first += step) {
      const Range part{first, std::min(step, rows.end() - first)};
      visit(part);
      for (int64_t row = first; row < part.end(); ++row)
        reporter_->report(c_.at(row, 0), columns());
      reporter_->flush();
    }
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

  // The bias as it is if its columns are contiguous, and otherwise as a copy in `sums`.
  Indexed<const T> contiguous_bias(Indexed<T> sums) const {
    if (bias_.data == nullptr) return bias_;
    const std::optional<int64_t> step = layout_.columns.uniform_step(&Offsets::bias);
    if (step == 1) return {bias_.data + bias_.columns[0], bias_.rows};
    for (int64_t i = 0; i < rows(); ++i) {
      T* row = sums.data + sums.rows[i];
      if (step == 0) {
        std::fill_n(row, columns(), *bias_.at(i, 0));
      } else {
        for (int64_t j = 0; j < columns(); ++j) row[j] = *bias_.at(i, j);
      }
    }
    return for_reading(sums);
  }

  Panels<const T> panels_of_b() {
    const int64_t width = kernels_.panel_width;
    if (depth_.count == 0) return {};
    if (!plan_.packs_b && columns() % kernels_.lanes == 0) {
      return {b_.at(0, 0), layout_.depth.inner_loop().step.b, width};
    }
    // The spare row keeps the panels from being a power of two apart.
    const Panels<T> panels{memory_.packed_b.data(), width, (depth_.count + 1) * width};
    kernels_.pack_wide(b_, depth_.count, columns(), panels);
    return {panels.data, panels.row_stride, panels.panel_stride};
  }

  int64_t packed_tile_size() const { return (plan_.depth_block + 8) * kTileRows; }

  void tabulate_packed_a() {
    fill_table(memory_.packed_depth.data(), plan_.depth_block, kTileRows);
    for (int64_t i = 0; i < kPackedRows; ++i) {
      memory_.packed_rows[i] = i / kTileRows * packed_tile_size() + i % kTileRows;
    }
  }

  void multiply_packing_a(const PanelProduct<T>& whole) {
    T* packed = memory_.packed_a.data();
    PanelProduct<T> part = whole;
    part.a_step = kTileRows;
    part.a = {packed, memory_.packed_rows.data(), memory_.packed_depth.data()};
    for (int64_t row = 0; row < whole.rows; row += kPackedRows) {
      part.rows = std::min(kPackedRows, whole.rows - row);
      part.addend = from_row(whole.addend, row);
      part.c = from_row(whole.c, row);
      for (const Range& run : whole.runs) {
        kernels_.pack_narrow({whole.a.data, whole.a.columns + run.first, whole.a.rows + row},
                             run.count, part.rows,
                             {packed + run.first * kTileRows, kTileRows, packed_tile_size()});
      }
      kernels_.multiply_tiles(part);
    }
  }

  // Visits an empty depth once, so that `c` is still written.
  template <class Visitor>
  void for_each_depth_block(const Visitor& visit) {
    int64_t first = task_.depth.first;
    do {
      const Range block{first, std::min(plan_.depth_block, task_.depth.end() - first)};
      if (block != depth_) tabulate_depth(block);
      visit();
      first = block.end();
    } while (first < task_.depth.end());
  }

  void tabulate_depth(Range block) {
    depth_ = block;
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
  const Plan& plan_;
  const Task& task_;
  Workspace<T>& memory_ = thread_workspace<T>();
  const int64_t a_step_ = layout_.depth.uniform_step(&Offsets::a).value_or(0);

  Indexed<const T> a_{};
  Indexed<const T> b_{};
  Indexed<const T> bias_{};
  Indexed<T> c_{};
  Range depth_{0, 0};  // the block that the depth tables describe
  size_t label_count_ = 0;
  std::optional<EpilogueRun::Reporter> reporter_;
  List<int64_t> companions_;
};

}  // namespace

template <class T>
void run_task(const Layout& layout, const Operands<T>& operands, const Plan& plan,
              const Task& task) {
  Worker<T> worker(layout, plan, task, operands);
  const int64_t count = plan.method == Method::kBatches ? 1 : task.batches.count;
  for (int64_t i = 0; i < count; ++i) {
    worker.multiply(operands.advanced(layout.batches.at(task.batches.first + i)));
  }
}

template void run_task(const Layout&, const Operands<float>&, const Plan&, const Task&);
template void run_task(const Layout&, const Operands<double>&, const Plan&, const Task&);

}  // namespace trivet::cpu::gemm
