#pragma once

// A task is multiplied block by block, and `b` is packed for one block or for all of them at once.

#include <algorithm>
#include <optional>

#include "base/shape.h"
#include "devices/cpu/gemm/plan.h"

namespace trivet::cpu::gemm {

struct Block {
  int64_t batch;
  Range rows;
  Range columns;
  Range depth;

  bool shares_b(const Block& other) const {
    return batch == other.batch && columns == other.columns && depth == other.depth;
  }
};

inline Block first_block(const Task& task, const Plan& plan) {
  const Range depth{task.depth.first, std::min(plan.depth_block, task.depth.count)};
  return {task.batches.first, task.rows, task.columns, depth};
}

// An empty depth has one block, so that `c` is still written.
inline std::optional<Block> next_block(Block block, const Task& task, const Plan& plan) {
  const int64_t done = block.depth.end();
  if (done < task.depth.end()) {
    block.depth = {done, std::min(plan.depth_block, task.depth.end() - done)};
    return block;
  }
  // Batches whose elements lie side by side are multiplied all at once.
  if (plan.method == Method::kBatches || ++block.batch == task.batches.end()) return std::nullopt;
  block.depth = first_block(task, plan).depth;
  return block;
}

// All of `b`, packed, is panels as long as the depth, batch after batch. Each has a spare row,
// which keeps them from being a power of two apart.
inline int64_t whole_b_size(const Layout& layout, int64_t panel_width) {
  return layout.batches.size() * round_up(layout.columns.size(), panel_width) *
         (layout.depth.size() + 1);
}

template <class T>
Panels<T> block_in_whole_b(const Layout& layout, T* whole_b, int64_t width, const Block& block) {
  const int64_t stride = (layout.depth.size() + 1) * width;
  const int64_t panel =
      block.batch * ceil_div(layout.columns.size(), width) + block.columns.first / width;
  return {whole_b + panel * stride + block.depth.first * width, width, stride};
}

}  // namespace trivet::cpu::gemm
