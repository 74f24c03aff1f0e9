#pragma once

#include <cstdint>

#include "base/function_ref.h"
#include "devices/cpu/convert.h"
#include "tensor/operand.h"

namespace trivet::cpu {

// A tile of this many values stays in L1.
inline constexpr int64_t kRowTileElements = 2048;

// For work along the last dim. The operands agree in their other dims, and `body` gets the same
// whole rows of each, on any thread. Short rows come in batches of up to a tile, and strided ones
// come with the neighbours that share their cache lines.
void for_each_row_batch(List<const Operand*> operands, FunctionRef<void(List<Block> rows)> body);

// Up to `count` of a block's rows or columns.
Block rows_of(const Block& block, int64_t first, int64_t count);
Block columns_of(const Block& block, int64_t first, int64_t count);
Block row_of(const Block& block, int64_t row);

// The block's values, row after row: where they lie if that is how they lie, or else in `buffer`.
template <class T>
const T* read_block(const Block& block, T* buffer);

}  // namespace trivet::cpu
