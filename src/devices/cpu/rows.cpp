#include "devices/cpu/rows.h"

#include <algorithm>

#include "base/element.h"
#include "base/thread_pool.h"
#include "devices/cpu/loop_nest.h"

namespace trivet::cpu {
namespace {

constexpr int64_t kElementsPerThread = 16384;
// Strided rows that lie side by side then use a few whole cache lines at each step.
constexpr int64_t kStridedBatchRows = 64;

}  // namespace

void for_each_row_batch(List<const Operand*> operands, FunctionRef<void(List<Block> rows)> body) {
  const Operand& first = *operands.front();
  SmallVector<Shape, 3> strides;
  for (const Operand* operand : operands) strides.push_back(IntList(operand->strides).drop_last(1));
  const LoopNest nest(IntList(first.sizes).drop_last(1), strides, LoopNest::Order::kMemory);

  const int64_t length = std::max<int64_t>(first.sizes.back(), 1);
  const int64_t rows = nest.sizes().back();
  const int64_t least_rows = first.strides.back() == 1 ? 1 : kStridedBatchRows;
  const int64_t batch_rows = std::min(rows, std::max(least_rows, kRowTileElements / length));
  const int64_t batches = ceil_div(rows, batch_rows);
  const int64_t count = product(nest.sizes()) / rows * batches;
  parallel_for(count, ceil_div(kElementsPerThread, batch_rows * length), [&](auto begin, auto end) {
    LoopNest::Cursor outer(nest, nest.rank() - 1, begin / batches);
    for (int64_t batch = begin; batch < end; ++batch) {
      const int64_t top = batch % batches * batch_rows;
      SmallVector<Block, 3> blocks;
      for (size_t i = 0; i < operands.size(); ++i) {
        const Operand& operand = *operands[i];
        const int64_t row_stride = nest.strides(i).back();
        const int64_t offset = outer.offset(i) + top * row_stride;
        blocks.push_back({operand.data() + offset * size_of(operand.dtype), operand.dtype,
                          std::min(batch_rows, rows - top), operand.sizes.back(), row_stride,
                          operand.strides.back()});
      }
      body(blocks);
      if (top + batch_rows >= rows) outer.next();
    }
  });
}

Block rows_of(const Block& block, int64_t first, int64_t count) {
  Block part = block;
  part.data += first * block.row_stride * size_of(block.dtype);
  part.rows = std::min(count, block.rows - first);
  return part;
}

Block columns_of(const Block& block, int64_t first, int64_t count) {
  Block part = block;
  part.data += first * block.column_stride * size_of(block.dtype);
  part.columns = std::min(count, block.columns - first);
  return part;
}

Block row_of(const Block& block, int64_t row) {
  return Block::row(block.data + row * block.row_stride * size_of(block.dtype), block.dtype,
                    block.columns, block.column_stride);
}

template <class T>
const T* read_block(const Block& block, T* buffer) {
  const bool is_dense =
      block.column_stride == 1 && (block.rows == 1 || block.row_stride == block.columns);
  if (is_dense && block.dtype == kComputeDTypeOf<T>) return reinterpret_cast<const T*>(block.data);
  load_block(block, buffer);
  return buffer;
}

template const float* read_block(const Block&, float*);
template const double* read_block(const Block&, double*);
template const int64_t* read_block(const Block&, int64_t*);

}  // namespace trivet::cpu
