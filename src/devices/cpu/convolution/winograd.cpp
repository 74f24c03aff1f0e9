#include "devices/cpu/convolution/winograd.h"

#include <algorithm>
#include <optional>
#include <span>
#include <utility>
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

// What one step may write and still find in the last cache in the next.
constexpr int64_t kCachedElements = 1024 * 1024;

// One matrix for each point, and a view of the first.
struct Stack {
  Matrix<float> first;
  int64_t stride;

  Stack transposed() const { return {first.transposed(), stride}; }
  Stack column_range(Range range) const {
    return {first.column_range(range.first, range.count), stride};
  }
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
  explicit StackMemory(int64_t matrix_size)
      : stride_(gemm::odd_line_stride(matrix_size)), memory_(kPointCount * stride_) {}

  Stack view(int64_t rows, int64_t columns) const {
    return {{memory_.data(), rows, columns, columns}, stride_};
  }

 private:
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

void share_rows(const Stack& stack, FunctionRef<void(int64_t begin, int64_t end)> body) {
  parallel_for(stack.first.rows, 1024 / stack.first.columns + 1, body);
}

void fill_stack(const Stack& stack, Transform kind, SquareOf source) {
  share_rows(stack, [&](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row) {
      transform(kind, source(row), stack.row(row), stack.first.columns, nullptr);
    }
  });
}

void drain_stack(const Stack& stack, Transform kind, SquareOf destination,
                 const float* bias = nullptr, EpilogueRun* epilogue = nullptr) {
  const int64_t channels = stack.first.columns;
  share_rows(stack, [&](int64_t begin, int64_t end) {
    std::optional<EpilogueRun::Reporter> reporter;
    if (epilogue != nullptr) reporter.emplace(*epilogue);
    for (int64_t row = begin; row < end; ++row) {
      const Square square = destination(row);
      transform(kind, stack.row(row), square, channels, bias);
      if (!reporter) continue;
      for (const float* pixel : std::span(square).first(kTileSize * kTileSize)) {
        if (pixel != nullptr) reporter->report(pixel, channels);
      }
      reporter->flush();
    }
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

  // A chunk's stacks stay in the last cache, yet pay for a pass over the filters.
  gemm::Cut chunks() const {
    constexpr int64_t kFewestTiles = 256;
    const int64_t count = tiled_.count() * down_ * across_;
    const int64_t fitting =
        kCachedElements / kPointCount / (source_.channels() + tiled_.channels());
    return {count, ceil_div(count, std::max(fitting, kFewestTiles))};
  }

  // Visits each chunk with its patches transformed, and with room for its tiles' transforms.
  void for_each_chunk(
      FunctionRef<void(int64_t first, const Stack& patches, const Stack& tiles)> visit) {
    const gemm::Cut chunks = this->chunks();
    const StackMemory patch_memory(chunks.block * source_.channels());
    const StackMemory tile_memory(chunks.block * tiled_.channels());
    for (int64_t index = 0; index < chunks.count; ++index) {
      const Range chunk = chunks[index];
      const Stack patches = patch_memory.view(chunk.count, source_.channels());
      fill_stack(patches, Transform::kFromPatch, [&](int64_t i) {
        return square(source_, chunk.first + i, padding_, kPatchSize, zeros_.data());
      });
      visit(chunk.first, patches, tile_memory.view(chunk.count, tiled_.channels()));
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

// The filters of a few of the target's channels at a time. Transformed, they are four times the
// size, and making them again for each chunk is faster than fetching them from main memory.
class FilterBlocks {
 public:
  // `weight` is [c_in, c_out, 3, 3], and the target's channels are along `dim`.
  FilterBlocks(Operand weight, int64_t dim, int64_t chunk_size)
      : weight_(std::move(weight)),
        dim_(dim),
        blocks_(weight_.sizes[dim], block_count(chunk_size), kFewestChannels),
        memory_(weight_.sizes[1 - dim] * blocks_.block) {}

  // Visits each block as [source channels, target channels].
  void for_each(FunctionRef<void(Range channels, const Stack& filters)> visit) {
    for (int64_t index = 0; index < blocks_.count; ++index) {
      // A short last block overlaps the one before.
      const int64_t count = std::max(blocks_[index].count, kFewestChannels);
      const Range block{blocks_[index].end() - count, count};
      const Planes planes(weight_.narrow(dim_, block.first, block.count));
      const Stack filters = memory_.view(planes.count(), planes.channels());
      if (std::exchange(held_, index) != index) {
        fill_stack(filters, Transform::kFromFilter, [&](int64_t i) { return planes.filters(i); });
      }
      visit(block, dim_ == 1 ? filters : filters.transposed());
    }
  }

 private:
  // Each block is another pass over the chunk's patches, so it should not be smaller than they are.
  int64_t block_count(int64_t chunk_size) const {
    const int64_t fitting = kCachedElements / kPointCount / weight_.sizes[1 - dim_];
    return ceil_div(weight_.sizes[dim_], std::max({fitting, chunk_size, 4 * kFewestChannels}));
  }

  Operand weight_;
  int64_t dim_;
  gemm::Cut blocks_;
  StackMemory memory_;
  int64_t held_ = -1;
};

void compute_image(Tiling tiling, const Operand& weight, int64_t target_dim, const Operand& bias,
                   EpilogueRun* epilogue) {
  FilterBlocks blocks(weight, target_dim, tiling.chunks().block);
  const float* bias_data = bias.defined() ? bias.data<float>() : nullptr;
  tiling.for_each_chunk([&](int64_t first, const Stack& patches, const Stack& tiles) {
    blocks.for_each([&](Range channels, const Stack& filters) {
      multiply(patches, filters, tiles.column_range(channels), false);
    });
    const auto destination = [&](int64_t i) { return tiling.tile_to_write(first + i); };
    drain_stack(tiles, Transform::kToTile, destination, bias_data, epilogue);
  });
}

void compute_weight(const ConvolutionCall& call) {
  const Planes weight(call.weight.transpose(0, 1));
  const StackMemory filter_memory(weight.count() * weight.channels());
  const Stack filters = filter_memory.view(weight.count(), weight.channels());
  Tiling tiling(call.input, call.output, call.window.padding);
  tiling.for_each_chunk([&](int64_t first, const Stack& patches, const Stack& tiles) {
    fill_stack(tiles, Transform::kFromTile,
               [&](int64_t i) { return tiling.tile_to_read(first + i); });
    multiply(patches.transposed(), tiles, filters, first > 0);
  });
  drain_stack(filters, Transform::kToFilter, [&](int64_t i) { return weight.filters(i); });
}

bool has_winograd_form(const ConvolutionCall& call) {
  const Window& window = call.window;
  return window.size == Shape{kFilterSize, kFilterSize} && window.stride == Shape{1, 1} &&
         window.dilation == Shape{1, 1} && call.groups == 1 &&
         compute_dtype(call.weight.dtype) == DType::kFloat32 &&
         std::min(call.weight.sizes[0], call.weight.sizes[1]) >= kFewestChannels;
}

}  // namespace

bool is_faster(const ConvolutionCall& call) {
  if (!has_winograd_form(call)) return false;
  const auto channels = static_cast<double>(call.weight.sizes[0] + call.weight.sizes[1]);
  const auto filters = static_cast<double>(call.weight.sizes[0] * call.weight.sizes[1]);
  // The weight's gradient holds all its transformed filters at once: 72 MB at most.
  if (call.target == Target::kWeight && filters > 512 * 1024) return false;

  auto tiles = static_cast<double>(call.output.sizes[0]);
  double direct_taps = tiles;  // that meet the input
  for (const int64_t dim : {2, 3}) {
    const int64_t size = call.output.sizes[dim];
    tiles *= static_cast<double>(ceil_div(size, kTileSize));
    direct_taps *= static_cast<double>(kFilterSize * std::min(size, call.input.sizes[dim]) - 2);
  }
  // Costs in the time of a multiply-add.
  constexpr double kPerTileChannel = 600;
  constexpr double kPerFilter = 1200;
  constexpr double kFixed = 4e6;
  return (kPointCount * tiles + kPerFilter) * filters + kPerTileChannel * tiles * channels +
             kFixed <
         direct_taps * filters;
}

void convolve(const ConvolutionCall& call, EpilogueRun* epilogue) {
  if (call.target == Target::kWeight) return compute_weight(call);
  const Shape& padding = call.window.padding;
  const Operand weight = call.weight.transpose(0, 1);
  if (call.target == Target::kOutput) {
    return compute_image({call.input, call.output, padding}, weight, 1, call.bias, epilogue);
  }
  // The input's gradient is a convolution of the output's, with flipped filters.
  const Shape mirrored{kFilterSize - 1 - padding[0], kFilterSize - 1 - padding[1]};
  compute_image({call.output, call.input, mirrored}, weight.flip(2).flip(3), 0, call.bias,
                epilogue);
}

}  // namespace trivet::cpu::winograd
