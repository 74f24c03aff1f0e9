#include "devices/cpu/convolution/winograd.h"

#include <algorithm>
#include <vector>

#include "base/thread_pool.h"
#include "devices/cpu/convolution/winograd_transforms.h"
#include "devices/cpu/gemm/gemm.h"
#include "devices/cpu/gemm/plan.h"
#include "devices/cpu/scratch.h"

namespace trivet::cpu::winograd {
namespace {

using gemm::Axis;
using gemm::Range;
using Target = ConvolutionCall::Target;

// One matrix for each point, and a view of the first.
struct Stack {
  Matrix<float> first;
  int64_t stride;

  Stack transposed() const { return {first.transposed(), stride}; }
  Square row(int64_t index) const {
    Square square;
    for (int point = 0; point < kPointCount; ++point) {
      square[point] = first.at(index, 0) + point * stride;
    }
    return square;
  }
};

class StackMemory {
 public:
  StackMemory(int64_t most_rows, int64_t columns)
      : columns_(columns),
        stride_(gemm::odd_line_stride(most_rows * columns)),
        memory_(kPointCount * stride_) {}

  Stack view(int64_t rows) const { return {{memory_.data(), rows, columns_, columns_}, stride_}; }

 private:
  int64_t columns_;
  int64_t stride_;
  Scratch<float> memory_;
};

// c = a @ b or c += a @ b, at each point.
void multiply(const Stack& a, const Stack& b, const Stack& c, bool adds) {
  gemm::Layout layout = layout_of<float>(a.first, b.first, c.first);
  layout.batches = Axis(gemm::Loop{kPointCount, {a.stride, b.stride, c.stride, c.stride}});
  gemm::compute<float>(std::move(layout),
                       {a.first.data, b.first.data, adds ? c.first.data : nullptr, c.first.data});
}

// Each row of a stack is the transform of one square of an operand, or the other way round.
using SquareOf = FunctionRef<Square(int64_t row)>;

void for_each_row(const Stack& stack, FunctionRef<void(int64_t row)> body) {
  parallel_for(stack.first.rows, 1024 / stack.first.columns + 1, [&](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row) body(row);
  });
}

void fill_stack(const Stack& stack, Transform kind, SquareOf source) {
  for_each_row(stack, [&](int64_t row) {
    transform(kind, source(row), stack.row(row), stack.first.columns, nullptr);
  });
}

void drain_stack(const Stack& stack, Transform kind, SquareOf destination, const float* bias) {
  for_each_row(stack, [&](int64_t row) {
    transform(kind, stack.row(row), destination(row), stack.first.columns, bias);
  });
}

// An operand as planes of places, each with contiguous channels: images, or a weight
// [c_in, c_out, 3, 3].
class Planes {
 public:
  explicit Planes(const Operand& operand)
      : data_(operand.data<float>()), sizes_(operand.sizes), strides_(operand.strides) {}

  int64_t count() const { return sizes_[0]; }
  int64_t channels() const { return sizes_[1]; }
  int64_t height() const { return sizes_[2]; }
  int64_t width() const { return sizes_[3]; }

  // Places beyond the plane's edges are `outside`.
  Square square(int64_t plane, int64_t top, int64_t left, int size, float* outside) const {
    Square square;
    float** place = square.data();
    for (int64_t y = top; y < top + size; ++y) {
      for (int64_t x = left; x < left + size; ++x) {
        const bool is_inside = y >= 0 && y < height() && x >= 0 && x < width();
        *place++ =
            is_inside ? data_ + plane * strides_[0] + y * strides_[2] + x * strides_[3] : outside;
      }
    }
    return square;
  }
  Square filters(int64_t plane) const { return square(plane, 0, 0, kFilterSize, nullptr); }

 private:
  float* data_;
  Shape sizes_;
  Shape strides_;
};

// Covers the images of `tiled` with tiles, each of which depends on a patch of `source`.
class Tiling {
 public:
  Tiling(const Operand& source, const Operand& tiled, IntList padding)
      : source_(source),
        tiled_(tiled),
        padding_(padding),
        down_(ceil_div(tiled_.height(), kTileSize)),
        across_(ceil_div(tiled_.width(), kTileSize)),
        zeros_(std::max(source_.channels(), tiled_.channels())) {}

  // Visits the tiles in chunks, with their patches transformed and with room for their own
  // transforms. A chunk's stacks stay in the last cache, yet pay for a pass over the filters.
  void for_each_chunk(
      FunctionRef<void(int64_t first, const Stack& patches, const Stack& tiles)> visit) {
    constexpr int64_t kChunkElements = 1024 * 1024;
    constexpr int64_t kFewestTiles = 256;
    const int64_t count = tiled_.count() * down_ * across_;
    const int64_t fitting = kChunkElements / kPointCount / (source_.channels() + tiled_.channels());
    const gemm::Cut chunks(count, ceil_div(count, std::max(fitting, kFewestTiles)));
    const StackMemory patch_memory(chunks.block, source_.channels());
    const StackMemory tile_memory(chunks.block, tiled_.channels());
    for (int64_t index = 0; index < chunks.count; ++index) {
      const Range chunk = chunks[index];
      const Stack patches = patch_memory.view(chunk.count);
      fill_stack(patches, Transform::kFromPatch, [&](int64_t i) {
        return square(source_, chunk.first + i, padding_, kPatchSize, zeros_.data());
      });
      visit(chunk.first, patches, tile_memory.view(chunk.count));
    }
  }

  Square tile_to_read(int64_t index) {
    return square(tiled_, index, {0, 0}, kTileSize, zeros_.data());
  }
  Square tile_to_write(int64_t index) const {
    return square(tiled_, index, {0, 0}, kTileSize, nullptr);
  }

 private:
  Square square(const Planes& images, int64_t index, IntList padding, int size,
                float* outside) const {
    return images.square(index / across_ / down_, index / across_ % down_ * kTileSize - padding[0],
                         index % across_ * kTileSize - padding[1], size, outside);
  }

  Planes source_;
  Planes tiled_;
  Shape padding_;
  int64_t down_;
  int64_t across_;
  std::vector<float> zeros_;
};

// The input's gradient is a convolution of the output's, with flipped and transposed filters.
void compute_image(const ConvolutionCall& call) {
  const bool is_forward = call.target == Target::kOutput;
  const Operand by_input = call.weight.transpose(0, 1);
  const Planes weight(is_forward ? by_input : by_input.flip(2).flip(3));
  const StackMemory filter_memory(weight.count(), weight.channels());
  const Stack filters = filter_memory.view(weight.count());
  fill_stack(filters, Transform::kFromFilter, [&](int64_t i) { return weight.filters(i); });

  const Shape& padding = call.window.padding;
  Tiling tiling = is_forward ? Tiling(call.input, call.output, padding)
                             : Tiling(call.output, call.input,
                                      {kFilterSize - 1 - padding[0], kFilterSize - 1 - padding[1]});
  const float* bias = call.bias.defined() ? call.bias.data<float>() : nullptr;
  tiling.for_each_chunk([&](int64_t first, const Stack& patches, const Stack& tiles) {
    multiply(patches, is_forward ? filters : filters.transposed(), tiles, false);
    const auto destination = [&](int64_t i) { return tiling.tile_to_write(first + i); };
    drain_stack(tiles, Transform::kToTile, destination, bias);
  });
}

void compute_weight(const ConvolutionCall& call) {
  const Planes weight(call.weight.transpose(0, 1));
  const StackMemory filter_memory(weight.count(), weight.channels());
  const Stack filters = filter_memory.view(weight.count());
  Tiling tiling(call.input, call.output, call.window.padding);
  tiling.for_each_chunk([&](int64_t first, const Stack& patches, const Stack& tiles) {
    fill_stack(tiles, Transform::kFromTile,
               [&](int64_t i) { return tiling.tile_to_read(first + i); });
    multiply(patches.transposed(), tiles, filters, first > 0);
  });
  drain_stack(filters, Transform::kToFilter, [&](int64_t i) { return weight.filters(i); }, nullptr);
}

}  // namespace

bool is_faster(const ConvolutionCall& call) {
  const Window& window = call.window;
  const int64_t inputs = call.weight.sizes[1];
  const int64_t outputs = call.weight.sizes[0];
  constexpr int64_t kMostFilters = 512 * 1024;  // 72 MB once transformed
  if (!(window.size == Shape{kFilterSize, kFilterSize} && window.stride == Shape{1, 1} &&
        window.dilation == Shape{1, 1} && call.groups == 1 &&
        compute_dtype(call.weight.dtype) == DType::kFloat32 &&
        std::min(inputs, outputs) >= kFewestChannels && inputs * outputs <= kMostFilters)) {
    return false;
  }
  // Measured, in the time of a multiply-add.
  constexpr double kCostPerTileChannel = 600;
  constexpr double kCostPerFilter = 1200;
  constexpr double kFixedCost = 4e6;
  double tiles = static_cast<double>(call.output.sizes[0]);
  double direct_taps = tiles;
  for (const int64_t dim : {2, 3}) {
    const int64_t size = call.output.sizes[dim];
    tiles *= static_cast<double>(ceil_div(size, kTileSize));
    direct_taps *=
        static_cast<double>(std::min(kFilterSize * size, kFilterSize * call.input.sizes[dim]) - 2);
  }
  const auto filters = static_cast<double>(inputs * outputs);
  return (kPointCount * tiles + kCostPerFilter) * filters +
             kCostPerTileChannel * tiles * static_cast<double>(inputs + outputs) + kFixedCost <
         direct_taps * filters;
}

void convolve(const ConvolutionCall& call) {
  call.target == Target::kWeight ? compute_weight(call) : compute_image(call);
}

}  // namespace trivet::cpu::winograd
