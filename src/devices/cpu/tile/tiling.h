#pragma once

#include <algorithm>
#include <cstdint>

#include "base/function_ref.h"
#include "devices/cpu/convert.h"
#include "devices/cpu/loop_nest.h"
#include "tensor/operand.h"

namespace trivet::cpu {

// Cuts the index space of some operands into tiles of rows and columns. Short rows share a tile,
// so a per-channel operand of a channels-last image costs no more than a scalar does.
class Tiling {
 public:
  struct Tile {
    LoopNest::Cursor plane;
    int64_t top;
    int64_t left;
    int64_t rows = 0;
    int64_t columns = 0;

    int64_t size() const { return rows * columns; }
  };
  // How the tiles lie in one operand, in elements.
  struct Strides {
    size_t operand;
    int64_t row;
    int64_t column;

    int64_t offset(const Tile& tile) const {
      return tile.plane.offset(operand) + tile.top * row + tile.left * column;
    }
    // The operand's part of a tile, given the address of its first element.
    Block block(const Tile& tile, std::byte* data, DType dtype) const {
      return {data + offset(tile) * size_of(dtype), dtype, tile.rows, tile.columns, row, column};
    }
  };

  // Each operand's strides have the rank of `sizes`. The first operands decide the order.
  Tiling(IntList sizes, List<Shape> strides, int64_t most_elements);

  // Of a plane, which is the two innermost loops.
  int64_t rows() const { return rows_; }
  int64_t columns() const { return columns_; }
  int64_t tile_rows() const { return tile_rows_; }
  int64_t tile_count() const { return planes_ * row_blocks_ * column_blocks_; }
  int64_t largest_tile() const { return tile_rows_ * tile_columns_; }

  Strides strides(size_t operand) const {
    return {operand, nest_.strides(operand)[nest_.rank() - 2], nest_.strides(operand).back()};
  }
  // Whether each of the operand's tiles is one run of memory.
  bool is_dense(const Strides& strides) const {
    return strides.column == 1 &&
           (tile_rows_ == 1 || (tile_columns_ == columns_ && strides.row == columns_));
  }

  template <class Visit>
  void for_each_tile(int64_t begin, int64_t end, const Visit& visit) const {
    Tile tile = locate(begin, row_blocks_, column_blocks_);
    tile.top *= tile_rows_;
    tile.left *= tile_columns_;
    for (int64_t index = begin; index < end; ++index) {
      tile.rows = std::min(tile_rows_, rows_ - tile.top);
      tile.columns = std::min(tile_columns_, columns_ - tile.left);
      visit(tile);
      pass(tile);
    }
  }

  // Whether the operand's n-th element in memory is at the n-th position of the loops.
  bool walks_in_order(size_t operand) const;
  // Covers `count` runs of `length` positions with tiles of its own, none larger than the usual.
  // The first run starts at `begin`, and each of the others a whole row later.
  void for_each_tile_of_runs(int64_t begin, int64_t length, int64_t count,
                             FunctionRef<void(const Tile&)> visit) const;

 private:
  // The place of an index in planes of these sizes.
  Tile locate(int64_t index, int64_t rows, int64_t columns) const;
  void pass(Tile& tile) const {
    tile.left += tile.columns;
    if (tile.left < columns_) return;
    tile.left = 0;
    tile.top += tile.rows;
    if (tile.top < rows_) return;
    tile.top = 0;
    tile.plane.next();
  }
  void cover_run(Tile tile, int64_t length, FunctionRef<void(const Tile&)> visit) const;
  bool pair_transposed_loop(size_t operands);

  LoopNest nest_;
  int64_t planes_;
  int64_t rows_;
  int64_t columns_;
  int64_t tile_rows_;
  int64_t tile_columns_;
  int64_t row_blocks_ = 1;
  int64_t column_blocks_ = 1;
};

}  // namespace trivet::cpu
