#include "devices/cpu/tile/tiling.h"

#include <cstdlib>
#include <numeric>
#include <utility>

namespace trivet::cpu {
namespace {

// Tiles start on a whole cache line of float32 where they can.
constexpr int64_t kLine = 16;

// Many processors take several times as long to divide 64 bits, and an epilogue does so for every
// few hundred elements.
std::pair<int64_t, int64_t> divide(int64_t dividend, int64_t divisor) {
  if (dividend < divisor) return {0, dividend};
  const int64_t quotient = dividend <= UINT32_MAX
                               ? static_cast<uint32_t>(dividend) / static_cast<uint32_t>(divisor)
                               : dividend / divisor;
  return {quotient, dividend - quotient * divisor};
}

}  // namespace

Tiling::Tiling(IntList sizes, List<Shape> strides, int64_t most_elements)
    : nest_(sizes, strides, LoopNest::Order::kMemory, 2) {
  const bool is_transposed = pair_transposed_loop(strides.size());
  const IntList loops = nest_.sizes();
  planes_ = product(loops.drop_last(2));
  tile_rows_ = rows_ = loops[loops.size() - 2];
  tile_columns_ = columns_ = loops.back();
  if (rows_ * columns_ <= most_elements) return;

  // A transposed operand is read down the rows, so its tile is near square and uses whole lines.
  const int64_t widest =
      is_transposed ? std::max(2 * kLine, most_elements / rows_ / kLine * kLine) : most_elements;
  if (columns_ > widest) {
    tile_columns_ = round_up(ceil_div(columns_, ceil_div(columns_, widest)), kLine);
    column_blocks_ = ceil_div(columns_, tile_columns_);
  }
  tile_rows_ = std::min(rows_, most_elements / tile_columns_);
  const int64_t rows_per_line = kLine / std::gcd(kLine, tile_columns_);
  if (tile_rows_ < rows_ && tile_rows_ > rows_per_line) tile_rows_ -= tile_rows_ % rows_per_line;
  row_blocks_ = ceil_div(rows_, tile_rows_);
}

bool Tiling::walks_in_order(size_t operand) const {
  int64_t step = 1;
  for (int64_t loop = nest_.rank() - 1; loop >= 0; step *= nest_.sizes()[loop--]) {
    if (nest_.sizes()[loop] > 1 && nest_.strides(operand)[loop] != step) return false;
  }
  return true;
}

void Tiling::for_each_tile_of_runs(int64_t begin, int64_t length, int64_t count,
                                   FunctionRef<void(const Tile&)> visit) const {
  if (count == 1) return cover_run(locate(begin, rows_, columns_), length, visit);
  Tile tile = locate(begin, rows_, columns_);
  const int64_t bottom = tile.top + count;
  if (bottom > rows_ || length > std::min(columns_ - tile.left, largest_tile())) {
    for (int64_t run = 0; run < count; ++run) {
      cover_run(locate(begin + run * columns_, rows_, columns_), length, visit);
    }
    return;
  }
  tile.columns = length;
  for (const int64_t height = divide(largest_tile(), length).first; tile.top < bottom;
       tile.top += height) {
    tile.rows = std::min(height, bottom - tile.top);
    visit(tile);
  }
}

Tiling::Tile Tiling::locate(int64_t index, int64_t rows, int64_t columns) const {
  const auto [all_rows, left] = divide(index, columns);
  const auto [plane, top] = divide(all_rows, rows);
  return {LoopNest::Cursor(nest_, nest_.rank() - 2, plane), top, left};
}

void Tiling::cover_run(Tile tile, int64_t length, FunctionRef<void(const Tile&)> visit) const {
  for (; length > 0; length -= tile.size()) {
    tile.columns = std::min({tile_columns_, columns_ - tile.left, length});
    tile.rows = tile.columns == columns_ ? std::min(tile_rows_, rows_ - tile.top) : 1;
    if (tile.size() > length) tile.rows = divide(length, columns_).first;
    visit(tile);
    pass(tile);
  }
}

// If an operand is contiguous along an outer loop rather than along the columns, makes that loop
// the rows.
bool Tiling::pair_transposed_loop(size_t operands) {
  const int64_t row_loop = nest_.rank() - 2;
  for (size_t operand = 0; operand < operands; ++operand) {
    if (std::abs(nest_.strides(operand).back()) <= 1) continue;
    for (int64_t loop = row_loop; loop >= 0; --loop) {
      if (nest_.strides(operand)[loop] != 1) continue;
      nest_.swap_loops(loop, row_loop);
      return true;
    }
  }
  return false;
}

}  // namespace trivet::cpu
