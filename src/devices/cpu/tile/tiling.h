#pragma once

#include <algorithm>
#include <cstdint>

#include "base/function_ref.h"
#include "devices/cpu/convert.h"
#include "devices/cpu/loop_nest.h"
#include "tensor/operand.h"

namespace trivet::cpu {

// A float32 tile is 2 KB, so a dozen of them stay in L1.
inline constexpr int64_t kTileSize = 512;
// Opcode loops work in whole groups, which is a whole number of vectors on every target.
inline constexpr int64_t kGroupSize = 32;

// Cuts the index space of some operands into tiles of rows and columns. Short rows share a tile,
// so a per-channel operand of a channels-last image costs no more than a scalar does.
class Tiling {
 public:
  struct Tile {
    int64_t rows;
    int64_t columns;
    LoopNest::Offsets offsets;

    int64_t size() const { return rows * columns; }
  };

  // Each operand's strides have the rank of `sizes`. The first operands decide the order.
  Tiling(IntList sizes, List<Shape> strides);

  int64_t tile_count() const { return planes_ * row_blocks_ * column_blocks_; }
  int64_t largest_tile() const { return tile_rows_ * tile_columns_; }

  // The operand's part of a tile, given the address of its first element.
  Block block(const Tile& tile, size_t operand, std::byte* data, DType dtype) const {
    return {data + tile.offsets[operand] * size_of(dtype),
            dtype,
            tile.rows,
            tile.columns,
            row_stride(operand),
            column_stride(operand)};
  }
  int64_t row_stride(size_t operand) const { return nest_.strides(operand)[nest_.rank() - 2]; }
  int64_t column_stride(size_t operand) const { return nest_.strides(operand).back(); }
  // Whether each of the operand's tiles is one run of memory.
  bool is_dense(size_t operand) const {
    return (tile_columns_ == 1 || column_stride(operand) == 1) &&
           (tile_rows_ == 1 || (tile_columns_ == columns_ && row_stride(operand) == columns_));
  }

  template <class Visit>
  void for_each_tile(int64_t begin, int64_t end, const Visit& visit) const {
    Position at(*this, begin / column_blocks_ / row_blocks_,
                begin / column_blocks_ % row_blocks_ * tile_rows_,
                begin % column_blocks_ * tile_columns_);
    Tile tile{0, 0, LoopNest::Offsets(operands_)};
    for (int64_t index = begin; index < end; ++index) {
      tile.rows = std::min(tile_rows_, rows_ - at.row);
      tile.columns = std::min(tile_columns_, columns_ - at.column);
      at.place(tile);
      visit(tile);
      at.pass(tile);
    }
  }

  // Whether the operand's n-th element in memory is at the n-th position of the loops.
  bool walks_in_order(size_t operand) const;
  // Covers the positions from `begin` to `end` with tiles of its own, none larger than the usual.
  void for_each_tile_of_span(int64_t begin, int64_t end,
                             FunctionRef<void(const Tile&)> visit) const;

 private:
  // Where a tile starts.
  struct Position {
    Position(const Tiling& tiling, int64_t plane, int64_t row, int64_t column)
        : tiling(tiling),
          plane(tiling.nest_, tiling.nest_.rank() - 2, plane),
          row(row),
          column(column) {}

    void place(Tile& tile) const {
      for (size_t i = 0; i < tile.offsets.size(); ++i) {
        tile.offsets[i] =
            plane.offset(i) + row * tiling.row_stride(i) + column * tiling.column_stride(i);
      }
    }
    void pass(const Tile& tile) {
      column += tile.columns;
      if (column < tiling.columns_) return;
      column = 0;
      row += tile.rows;
      if (row < tiling.rows_) return;
      row = 0;
      plane.next();
    }

    const Tiling& tiling;
    LoopNest::Cursor plane;
    int64_t row;
    int64_t column;
  };

  bool pair_transposed_loop();

  LoopNest nest_;
  size_t operands_;
  int64_t planes_;
  int64_t rows_;
  int64_t columns_;
  int64_t tile_rows_;
  int64_t tile_columns_;
  int64_t row_blocks_;
  int64_t column_blocks_;
};

}  // namespace trivet::cpu
