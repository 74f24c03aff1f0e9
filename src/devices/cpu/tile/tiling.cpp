#include "devices/cpu/tile/tiling.h"

#include <cstdlib>
#include <numeric>

namespace trivet::cpu {

Tiling::Tiling(IntList sizes, List<Shape> strides)
    : nest_(sizes, strides, LoopNest::Order::kMemory, 2), operands_(strides.size()) {
  const bool is_transposed = pair_transposed_loop();
  const IntList loops = nest_.sizes();
  planes_ = product(loops.drop_last(2));
  rows_ = loops[loops.size() - 2];
  columns_ = loops.back();

  // A transposed operand is read down the rows, so its tile is near square and uses whole lines.
  const int64_t widest =
      is_transposed ? std::max(kGroupSize, kTileSize / rows_ / kGroupSize * kGroupSize) : kTileSize;
  tile_columns_ = std::min(columns_, widest);
  tile_rows_ = std::min(rows_, kTileSize / tile_columns_);
  if (tile_rows_ < rows_) {
    const int64_t rows_per_group = kGroupSize / std::gcd(kGroupSize, tile_columns_);
    if (tile_rows_ > rows_per_group) tile_rows_ -= tile_rows_ % rows_per_group;
  }
  row_blocks_ = ceil_div(rows_, tile_rows_);
  column_blocks_ = ceil_div(columns_, tile_columns_);
}

// If an operand is contiguous along an outer loop rather than along the columns, makes that loop
// the rows.
bool Tiling::pair_transposed_loop() {
  const int64_t row_loop = nest_.rank() - 2;
  for (size_t operand = 0; operand < operands_; ++operand) {
    if (std::abs(column_stride(operand)) <= 1) continue;
    for (int64_t loop = row_loop; loop >= 0; --loop) {
      if (nest_.strides(operand)[loop] != 1) continue;
      nest_.swap_loops(loop, row_loop);
      return true;
    }
  }
  return false;
}

}  // namespace trivet::cpu
