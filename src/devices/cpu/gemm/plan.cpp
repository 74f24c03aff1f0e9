#include "devices/cpu/gemm/plan.h"

#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <utility>

#include "base/shape.h"

namespace trivet::cpu::gemm {
namespace {

constexpr int64_t kLineElements = 16;
constexpr int64_t kStagedColumns = 128;
constexpr int64_t kSquareBlock = 256;  // the side of a square of floats that fills a small L2
constexpr int64_t kLevel1Elements = 8 * 1024;
constexpr int64_t kLevel2Elements = 64 * 1024;
constexpr int64_t kLevel3Elements = 4 * 1024 * 1024;
// Less work than this, in multiply-adds, is done before another thread has started on it.
constexpr double kWorkPerThread = 400e3;
constexpr double kWorkPerTask = 8e6;

double real(int64_t count) { return static_cast<double>(count); }

// In multiply-adds. A thin product is bound by its loads and stores, which count as several each.
double work_of(int64_t rows, int64_t columns, int64_t depth) {
  constexpr int64_t kMove = 6;
  constexpr double kSetup = 2000;
  return real(rows + kMove) * real(columns + kMove) * real(depth + kMove) + kSetup;
}

// Whether a tile's rows of `a` are spread over more cache lines than L1 can be trusted to keep.
bool is_scattered_in_depth(const Layout& layout, int64_t rows, Field field) {
  constexpr int64_t kLines = 32;
  const Loop& inner = layout.depth.inner_loop();
  const int64_t run = std::abs(inner.step.*field) < kLineElements ? inner.size : 1;
  const int64_t depth = std::min(layout.depth.size(), kMaxDepth);
  return depth > kLines * run && rows * depth > kLevel1Elements;
}

bool suits_dots(const Layout& layout, int64_t columns, const Machine& machine) {
  return columns < machine.lanes && layout.depth.size() >= 4 * machine.lanes &&
         !layout.is_present && !layout.holds_pairs && layout.depth.is_contiguous(&Offsets::a) &&
         layout.depth.is_contiguous(&Offsets::b);
}

bool suits_batches(const Layout& layout, const Machine& machine, bool has_bias) {
  const Axis& batches = layout.batches;
  return batches.size() > 1 && !layout.holds_pairs &&
         std::min(layout.rows.size(), layout.columns.size()) <= machine.lanes &&
         batches.is_contiguous(&Offsets::a) && batches.is_contiguous(&Offsets::b) &&
         batches.is_contiguous(&Offsets::c) && (!has_bias || batches.is_contiguous(&Offsets::bias));
}

// Packing `b` pays only if enough rows use it, or if it does not fit in L1 as it is.
bool reads_in_place(const Layout& layout, int64_t rows, const Axis& columns, Field field) {
  const std::optional<int64_t> step = layout.depth.uniform_step(field);
  if (!step || !columns.is_contiguous(field)) return false;
  return rows <= kFewRows || std::abs(*step) * layout.depth.size() <= kLevel1Elements;
}

// Cycles an element, to copy a matrix into vectors that run along `across`.
double packing_cost(const Axis& across, const Axis& along, Field field) {
  if (across.inner_loop().step.*field == 1) return 0.5;
  return along.inner_loop().step.*field == 1 ? 0.7 : 1.2;
}

// Rough cycles for one batch, with these axes as the rows and columns and these fields as a and b.
double cost_of(const Layout& layout, const Axis& rows, const Axis& columns, Field a, Field b,
               const Machine& machine) {
  const double m = real(rows.size());
  const double n = real(columns.size());
  const double k = real(layout.depth.size());
  if (suits_dots(layout, columns.size(), machine)) {
    return m * n * (k / real(machine.lanes) + 4) + n;
  }
  // A tile takes four cycles a step at least, the latency of a multiply-add.
  const double vectors = real(ceil_div(columns.size(), machine.lanes));
  double cost = k * std::max(m, 4.0) * std::max(vectors, 1.4) / 2 + m * vectors;
  if (!reads_in_place(layout, rows.size(), columns, b)) {
    cost += k * n * packing_cost(columns, layout.depth, b) * real(ceil_div(rows.size(), kMaxRows));
  }
  if (is_scattered_in_depth(layout, rows.size(), a)) {
    const int64_t passes = ceil_div(columns.size(), kSquareBlock);
    cost += m * k * packing_cost(rows, layout.depth, a) * real(passes);
  } else if (rows.inner_loop().step.*a > 1 && layout.depth.inner_loop().step.*a > 1) {
    cost += m * k;  // it fetches the gaps too, which a packed and cached `b` would not have
  }
  if (!columns.is_contiguous(&Offsets::c)) {
    cost += m * n * (rows.inner_loop().step.c == 1 ? 0.8 : 1.5);
  }
  return cost;
}

void choose_copies(Plan& plan, const Layout& layout, const Machine& machine) {
  const int64_t rows = layout.rows.size();
  plan.packs_a = layout.columns.size() > machine.panel_width &&
                 is_scattered_in_depth(layout, rows, &Offsets::a);
  plan.packs_b = !reads_in_place(layout, rows, layout.columns, &Offsets::b);
  plan.stages_c = !layout.columns.is_contiguous(&Offsets::c);
  const int64_t interleaving = plan.stages_c ? layout.rows.interleaving(&Offsets::c) : 1;
  if (interleaving * odd_line_stride(kStagedColumns) <= kStagedElements) {
    plan.interleaved_rows = interleaving;
  }
}

int64_t longest_depth_block(const Layout& layout, const Machine& machine, const Plan& plan) {
  const auto within_level1 = [](int64_t width) {
    return std::clamp<int64_t>(kLevel1Elements / width, 16, kMaxDepth);
  };
  switch (plan.method) {
    case Method::kDots: return plan.slices.block;
    case Method::kBatches:
      // A long depth walks over whole images, which each strip of rows should find in the cache.
      return layout.depth.size() > kMaxDepth ? within_level1(layout.batches.size() / 4 + 1)
                                             : kMaxDepth;
    case Method::kTiles: break;
  }
  // For a few rows, `b` comes from memory as one stream for each step of the depth.
  if (!plan.packs_b && layout.rows.size() <= kFewRows) return within_level1(layout.columns.size());
  // A packed `a` is packed again for each block of columns, so those should be wide.
  return (plan.packs_a ? kSquareBlock : kMaxDepth) * 4 / machine.element_size;
}

int64_t widest_column_block(const Machine& machine, const Plan& plan) {
  if (plan.method != Method::kTiles) return kMaxColumns;
  const int64_t fitting = machine.block_bytes / machine.element_size / (plan.depth_block + 1);
  const int64_t most = plan.stages_c ? kStagedColumns : kMaxColumns;
  return std::max<int64_t>(std::min(fitting, most) / machine.panel_width, 1) * machine.panel_width;
}

int64_t tallest_row_block(const Plan& plan, int64_t neighbors) {
  int64_t rows = neighbors > 1 ? kMaxRows / 4 : kMaxRows;
  if (plan.stages_c) rows = std::min(rows, kStagedElements / odd_line_stride(plan.columns.block));
  return std::max<int64_t>(rows / plan.row_unit(), 1) * plan.row_unit();
}

// Batches that interleave in memory, as narrow groups of channels do, belong in one task.
int64_t batches_sharing_lines(const Layout& layout, Method method) {
  if (method == Method::kBatches) return layout.batches.size();
  const int64_t step = std::abs(layout.batches.inner_loop().step.a);
  const bool interleave = layout.batches.size() > 1 && step > 0 && step <= kLineElements;
  return interleave ? 4 * kLineElements / step : 1;
}

// Elsewhere a list of what comes next costs more than it saves.
bool waits_for_memory(const Layout& layout) {
  constexpr double kWorkThatHidesALoad = 128;  // multiply-adds
  const double rows = real(layout.rows.size());
  const double columns = real(layout.columns.size());
  const double depth = real(layout.depth.size());
  const double elements = (rows + columns) * depth + rows * columns;
  return !layout.is_in_cache && real(layout.batches.size()) * elements >= kLevel2Elements &&
         rows * columns * depth < kWorkThatHidesALoad * elements;
}

// Cuts further until the workers have many tasks, or the same number of small ones. With few, one
// finishes late whenever its core is shared, and little of `b` is fetched ahead of its use.
void balance(Plan& plan, const Machine& machine) {
  constexpr int64_t kTasksPerWorker = 8;
  constexpr int64_t kRowsThatPayForPacking = 384;
  constexpr double kLeastTaskWork = 1e6;
  // A worker keeps one packed block, so with several it packs `b` again for each task.
  const bool packs_again = plan.packs_b && !plan.packs_whole_b &&
                           (plan.depth_block < plan.slices.block || plan.batches.block > 1);
  int64_t row_parts = plan.rows.count;
  int64_t column_parts = plan.columns.count;
  while (plan.workers > 1 && plan.task_count() < kTasksPerWorker * plan.workers) {
    const bool is_even = plan.task_count() % plan.workers == 0;
    const double work =
        real(plan.batches.block) * work_of(plan.rows.block, plan.columns.block, plan.slices.block);
    if (is_even && work < 2 * kLeastTaskWork) return;
    const bool can_cut_columns = plan.columns.block > machine.panel_width;
    const bool can_cut_rows = plan.rows.block > plan.row_unit();
    const bool rows_are_cheap =
        packs_again ? plan.rows.block >= 2 * kRowsThatPayForPacking : can_cut_rows;
    // Workers that divide the rows each read all of `b`, and otherwise each read all of `a`.
    const bool prefers_rows = plan.rows.size >= plan.columns.size;
    const bool rows_come_first = rows_are_cheap && (prefers_rows || !can_cut_columns);
    if (!rows_come_first && can_cut_columns && !(is_even && plan.packs_a)) {
      plan.columns = Cut(plan.columns.size, ++column_parts, machine.panel_width);
    } else if (rows_come_first || (can_cut_rows && !is_even)) {
      plan.rows = Cut(plan.rows.size, ++row_parts, plan.row_unit());
    } else {
      return;
    }
  }
}

}  // namespace

int64_t block_bytes() {
  static const int64_t kBytes =
      sysconf(_SC_LEVEL2_CACHE_SIZE) >= 1024 * 1024 ? kPackedBytes : kPackedBytes / 2;
  return kBytes;
}

Cut::Cut(int64_t size, int64_t parts, int64_t unit)
    : size(size), block(std::max<int64_t>(size, 1)) {
  if (parts <= 1 || size == 0) return;
  block = std::min(round_up(ceil_div(size, parts), unit), size);
  count = ceil_div(size, block);
}

Range Cut::operator[](int64_t index) const {
  return {index * block, std::min(block, size - index * block)};
}

Task Plan::task(int64_t index) const {
  const auto next = [&](const Cut& cut) {
    return cut.count == 1 ? 0 : std::exchange(index, index / cut.count) % cut.count;
  };
  Task task{};
  task.rows = rows[next(rows)];
  task.columns = columns[next(columns)];
  task.slice = next(slices);
  task.depth = slices[task.slice];
  task.batches = batches[index];
  return task;
}

Approach choose_approach(const Layout& layout, const Machine& machine, bool has_bias) {
  const Axis& rows = layout.rows;
  const Axis& columns = layout.columns;
  const bool may_transpose = !layout.is_present;
  if (suits_batches(layout, machine, has_bias)) {
    return {Method::kBatches, may_transpose && rows.size() < columns.size()};
  }
  const bool transposes =
      may_transpose && cost_of(layout, columns, rows, &Offsets::b, &Offsets::a, machine) <
                           cost_of(layout, rows, columns, &Offsets::a, &Offsets::b, machine);
  const bool is_thin = suits_dots(layout, (transposes ? rows : columns).size(), machine);
  return {is_thin ? Method::kDots : Method::kTiles, transposes};
}

void transpose(Layout& layout) {
  std::swap(layout.rows, layout.columns);
  for (Axis* axis : {&layout.batches, &layout.rows, &layout.columns, &layout.depth}) {
    axis->swap_fields(&Offsets::a, &Offsets::b);
  }
}

int64_t choose_slice_count(const Layout& layout, Method method) {
  constexpr int64_t kMaxSlices = 64;
  constexpr int64_t kMaxPartialSums = 512 * 1024;
  const int64_t shortest = method == Method::kDots ? 32 * 1024 : 512;
  if (layout.depth.size() < 2 * shortest) return 1;
  const int64_t outputs = layout.batches.size() * layout.rows.size() * layout.columns.size();
  const double work = real(layout.batches.size()) *
                      work_of(layout.rows.size(), layout.columns.size(), layout.depth.size());
  const int64_t count =
      std::min({layout.depth.size() / shortest, kMaxPartialSums / outputs,
                static_cast<int64_t>(std::min(work / kWorkPerThread, real(kMaxSlices)))});
  return static_cast<int64_t>(std::bit_floor<uint64_t>(std::max<int64_t>(count, 1)));
}

Plan make_plan(const Layout& layout, const Machine& machine, Method method, int64_t slice_count,
               int threads) {
  const int64_t batches = layout.batches.size();
  const int64_t rows = layout.rows.size();
  const int64_t columns = layout.columns.size();
  Plan plan;
  plan.method = method;
  if (method == Method::kTiles) choose_copies(plan, layout, machine);
  plan.slices = Cut(layout.depth.size(), slice_count, 16);
  const int64_t depth = plan.slices.block;
  plan.depth_block =
      Cut(depth, ceil_div(depth, longest_depth_block(layout, machine, plan)), 8).block;

  plan.columns =
      Cut(columns, ceil_div(columns, widest_column_block(machine, plan)), machine.panel_width);
  const int64_t neighbors = batches_sharing_lines(layout, method);
  plan.rows = Cut(rows, ceil_div(rows, tallest_row_block(plan, neighbors)), plan.row_unit());

  const double work = real(batches) * work_of(rows, columns, layout.depth.size());
  plan.workers = static_cast<int>(std::clamp(work / kWorkPerThread, 1.0, real(threads)));
  const double block_work = work_of(plan.rows.block, plan.columns.block, depth);
  const auto wanted = static_cast<int64_t>(real(batches) * block_work / kWorkPerTask) + 1;
  const int64_t batch_parts = std::min(round_up(wanted, plan.workers), batches);
  plan.batches = Cut(batches, batch_parts, neighbors);
  plan.packs_whole_b = method == Method::kTiles && plan.packs_b && plan.rows.count > 1 &&
                       plan.depth_block < depth &&
                       batches * columns * layout.depth.size() <= kLevel3Elements;
  balance(plan, machine);
  plan.looks_ahead = method == Method::kTiles && waits_for_memory(layout);
  return plan;
}

}  // namespace trivet::cpu::gemm
