#pragma once

// How a product is cut up for the caches and the threads.
//
// Whatever changes the order of a sum (approach, slices, depth block) follows from the
// layout alone. Only the cuts between batches, rows and columns look at the number of threads.

#include <cstdint>

#include "devices/cpu/gemm/kernels.h"
#include "devices/cpu/gemm/product.h"

namespace trivet::cpu::gemm {

// Bounds on a block, which size a thread's workspace.
inline constexpr int64_t kMaxRows = 1536;
inline constexpr int64_t kMaxColumns = 2048;
inline constexpr int64_t kMaxDepth = 576;
inline constexpr int64_t kPackedRows = 102;             // of `a`, packed at a time
inline constexpr int64_t kPackedBytes = 544 * 1024;     // of `b`
inline constexpr int64_t kStagedElements = 128 * 1024;  // of `c`

// So few rows use each element of `b` too seldom for a copy of it to pay.
inline constexpr int64_t kFewRows = 2 * kTileRows;

// Room for `count` floats in an odd number of cache lines: places this far apart spread over all
// of a cache's sets.
constexpr int64_t odd_line_stride(int64_t count) { return ((count + 15) / 16 | 1) * 16; }

// What planning needs to know about the kernels.
struct Machine {
  int64_t element_size;
  int64_t lanes;
  int64_t panel_width;
  int64_t block_bytes;  // of `b`: about half of the second-level cache
};

int64_t block_bytes();

// Which kernel multiplies; see Kernels.
enum class Method : uint8_t { kTiles, kDots, kBatches };

struct Approach {
  Method method;
  bool transposes;  // computes c^T = b^T @ a^T
};

struct Task {
  Range batches;
  Range rows;
  Range columns;
  Range depth;
  int64_t slice;
};

// Equal blocks of an axis, but for the last.
struct Cut {
  int64_t size = 0;
  int64_t block = 1;
  int64_t count = 1;

  Cut() = default;
  // About `parts` blocks, each a multiple of `unit`.
  Cut(int64_t size, int64_t parts, int64_t unit = 1);
  Range operator[](int64_t index) const;
};

struct Plan {
  Method method = Method::kTiles;
  bool packs_a = false;
  bool packs_b = true;
  bool packs_whole_b = false;  // once for all tasks, and not block by block
  bool stages_c = false;       // `c` is summed in the workspace and then scattered
  bool looks_ahead = false;    // see scout.h
  // Rows that interleave in `c` are staged together, in the order of their addresses.
  int64_t interleaved_rows = 1;
  int64_t depth_block = 1;
  Cut batches;
  Cut rows;
  Cut columns;
  Cut slices;  // of the depth; each is summed into a `c` of its own
  int workers = 1;

  int64_t row_unit() const { return interleaved_rows > 1 ? interleaved_rows : kTileRows; }
  int64_t task_count() const { return batches.count * rows.count * columns.count * slices.count; }
  // Neighboring tasks differ in their rows first, so that a worker can keep its packed `b`.
  Task task(int64_t index) const;
};

Approach choose_approach(const Layout& layout, const Machine& machine, bool has_bias);
void transpose(Layout& layout);

// Above 1 if `c` is too small to share among threads, and the depth is long.
int64_t choose_slice_count(const Layout& layout, Method method);
Plan make_plan(const Layout& layout, const Machine& machine, Method method, int64_t slice_count,
               int threads);

}  // namespace trivet::cpu::gemm
