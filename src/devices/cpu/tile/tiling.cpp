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

bool Tiling::walks_in_order(size_t operand) const {
  int64_t step = 1;
  for (int64_t loop = nest_.rank() - 1; loop >= 0; step *= nest_.sizes()[loop--]) {
    if (nest_.sizes()[loop] > 1 && nest_.strides(operand)[loop] != step) return false;
  }
  return true;
}

void Tiling::for_each_tile_of_span(int64_t begin, int64_t end,
                                   FunctionRef<void(const Tile&)> visit) const {
  Tile tile{0, 0, LoopNest::Offsets(operands_)};
  Position at(*this, begin / columns_ / rows_, begin / columns_ % rows_, begin % columns_);
  for (int64_t left = end - begin; left > 0; left -= tile.size()) {
    tile.columns = std::min({tile_columns_, columns_ - at.column, left});
    tile.rows = tile.columns == columns_ ? std::min(tile_rows_, rows_ - at.row) : 1;
    if (tile.size() > left) tile.rows = left / columns_;
    at.place(tile);
    visit(tile);
    at.pass(tile);
  }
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
