#include "devices/cpu/gemm/thin_halves.h"

#include <algorithm>

#include "base/thread_pool.h"
#include "devices/cpu/convert.h"
#include "devices/cpu/gemm/gemm.h"
#include "devices/cpu/kernels.h"
#include "devices/cpu/scratch.h"

namespace trivet::cpu::gemm {
namespace {

constexpr int64_t kMaxThinRows = 32;
// 128 KB of floats, which stay in L2.
constexpr int64_t kBlockElements = 32 * 1024;
// Long enough for the processor to see a stream in each line of a block.
constexpr int64_t kLongLine = 512;
constexpr int64_t kFewestColumns = 12;

Operand dense_floats(const Operand& like) {
  return Operand::empty(like.sizes, DType::kFloat32, kCpu);
}

// Widens some of `b` into `buffer`, where it keeps its order in memory.
Matrix<const float> widened(const Operand& b, Range depth, Range columns, float* buffer) {
  const int64_t down = b.strides[b.rank() - 2], across = b.strides.back();
  std::byte* const first =
      b.data<std::byte>() + (depth.first * down + columns.first * across) * size_of(b.dtype);
  if (down < across) {
    load_block({first, b.dtype, columns.count, depth.count, across, down}, buffer);
    return {buffer, depth.count, columns.count, 1, depth.count};
  }
  load_block({first, b.dtype, depth.count, columns.count, down, across}, buffer);
  return {buffer, depth.count, columns.count, columns.count, 1};
}

}  // namespace

bool is_thin_product_of_halves(const MatmulCall& call) {
  const Operand& b = call.b;
  const int64_t depth = b.sizes[b.rank() - 2], columns = b.sizes.back();
  for (int64_t dim = 0; dim < b.rank() - 2; ++dim) {
    if (b.sizes[dim] > 1 && b.strides[dim] != 0) return false;
  }
  return (b.dtype == DType::kFloat16 || b.dtype == DType::kBFloat16) &&
         depth * columns >= kBlockElements && call.output.numel() <= kMaxThinRows * columns;
}

void multiply_thin_halves(const MatmulCall& call) {
  const Operand a = dense_floats(call.a), c = dense_floats(call.output);
  copy(call.a, a);
  if (call.bias.defined()) copy(call.bias, c);
  const int64_t depth = a.sizes.back(), columns = c.sizes.back(), rows = c.numel() / columns;
  const Matrix<const float> left{a.data<float>(), rows, depth, depth};
  const Matrix<float> sums{c.data<float>(), rows, columns, columns};

  const bool runs_down = call.b.strides[call.b.rank() - 2] < call.b.strides.back();
  const int64_t widest =
      runs_down ? std::max<int64_t>(kBlockElements / depth / kFewestColumns, 1) * kFewestColumns
                : kLongLine;
  const int64_t width = std::min(widest, columns), height = kBlockElements / width;
  parallel_for(ceil_div(columns, width), 1, [&](int64_t begin, int64_t end) {
    const Scratch<float> buffer(kBlockElements);
    for (int64_t column = begin * width; column < end * width; column += width) {
      const Range strip{column, std::min(width, columns - column)};
      for (int64_t k = 0; k < depth; k += height) {
        const Range part{k, std::min(height, depth - k)};
        const bool adds = k > 0 || call.bias.defined();
        (adds ? Gemm<float>::multiply_add : Gemm<float>::multiply)(
            left.column_range(k, part.count), widened(call.b, part, strip, buffer.data()),
            sums.column_range(column, strip.count));
      }
    }
  });
  copy(c, call.output);
}

}  // namespace trivet::cpu::gemm
