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
#include "devices/cpu/gemm/staging.h"
#include "devices/cpu/gemm/weight_cache.h"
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

  // The points lie an odd number of cache lines apart.
  static int64_t size_for(int64_t rows, int64_t columns) {
    return kPointCount * gemm::odd_line_stride(rows * columns);
  }
  static Stack in(float* memory, int64_t rows, int64_t columns) {
    return {{memory, rows, columns, columns}, gemm::odd_line_stride(rows * columns)};
  }

  Stack transposed() const { return {first.transposed(), stride}; }
  Stack column_range(Range range) const {
    return {first.column_range(range.first, range.count), stride};
  }
  Side row(int64_t index) const {
    constexpr int64_t kAhead = 64;  // elements: the next row, or further along this one
    Side side;
    for (int point = 0; point < kPointCount; ++point) {
      side.places[point] = first.at(index, 0) + point * stride;
    }
    side.ahead = kAhead;
    return side;
  }
};

class StackMemory {
 public:
  StackMemory(int64_t rows, int64_t columns) : memory_(Stack::size_for(rows, columns)) {}

  Stack view(int64_t rows, int64_t columns) const {
    return Stack::in(memory_.data(), rows, columns);
  }

 private:
  Scratch<float> memory_;
};

// c = a @ b or c += a @ b, at each point.
void multiply(const Stack& a, const Stack& b, const Stack& c, bool adds) {
  gemm::Layout layout = layout_of<float>(a.first, b.first, c.first);
  layout.batches = Axis(gemm::Loop{kPointCount, {a.stride, b.stride, c.stride, c.stride}});
  layout.is_in_cache = available_threads() < thread_count();  // a thread's own chunk
  gemm::compute<float>(std::move(layout),
                       {a.first.data, b.first.data, adds ? c.first.data : nullptr, c.first.data});
}

// Each row of a stack is the transform of one square of an operand, or the other way round.
using SquareOf = FunctionRef<Side(int64_t row)>;

void share_rows(const Stack& stack, FunctionRef<void(int64_t begin, int64_t end)> body) {
  if (available_threads() == 1) return body(0, stack.first.rows);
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
      const Side square = destination(row);
      transform(kind, stack.row(row), square, channels, bias);
      if (!reporter) continue;
      for (const float* pixel : std::span(square.places).first(kTileSize * kTileSize)) {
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
  Side square(int64_t plane, int64_t top, int64_t left, int size, float* outside) const {
    Side side;
    float** place = side.places.data();
    for (int64_t y = top; y < top + size; ++y) {
      for (int64_t x = left; x < left + size; ++x) {
        const bool is_inside = y >= 0 && y < height() && x >= 0 && x < width();
        *place++ =
            is_inside ? data_ + plane * strides_[0] + y * strides_[2] + x * strides_[3] : outside;
      }
    }
    side.ahead = size == kFilterSize ? strides_[0] : kTileSize * strides_[3];
    return side;
  }
  Side filters(int64_t plane) const { return square(plane, 0, 0, kFilterSize, nullptr); }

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

  int64_t count() const { return tiled_.count() * down_ * across_; }
  int64_t source_channels() const { return source_.channels(); }
  int64_t tiled_channels() const { return tiled_.channels(); }
  // Cuts the tiles into chunks whose two stacks hold about so many elements.
  gemm::Cut chunks(int64_t elements, int64_t fewest_tiles) const {
    const int64_t fitting = elements / kPointCount / (source_channels() + tiled_channels());
    return {count(), ceil_div(count(), std::max(fitting, fewest_tiles)), gemm::kTileRows};
  }
  // For all threads together: they stay in the last cache, yet pay for a pass over the filters.
  gemm::Cut shared_chunks() const { return chunks(kCachedElements, 256); }

  Side patch(int64_t index) { return square(source_, index, padding_, kPatchSize, zeros_.data()); }
  Side tile_to_read(int64_t index) {
    return square(tiled_, index, {0, 0}, kTileSize, zeros_.data());
  }
  Side tile_to_write(int64_t index) const {
    return square(tiled_, index, {0, 0}, kTileSize, nullptr);
  }

 private:
  Side square(const Planes& images, int64_t index, IntList padding, int size,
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

// The transforms of some consecutive patches, and room for their tiles' transforms.
struct Chunk {
  Chunk(Tiling& tiling, Range range)
      : patch_memory(range.count, tiling.source_channels()),
        tile_memory(range.count, tiling.tiled_channels()),
        patches(patch_memory.view(range.count, tiling.source_channels())),
        tiles(tile_memory.view(range.count, tiling.tiled_channels())) {
    fill_stack(patches, Transform::kFromPatch,
               [&](int64_t i) { return tiling.patch(range.first + i); });
  }

  StackMemory patch_memory;
  StackMemory tile_memory;
  Stack patches;
  Stack tiles;
};

// The transformed filters, as [source channels, target channels]. They are four times the weight's
// size. So unless they are kept for many calls, those of a large weight are made a few target
// channels at a time, and again for each chunk, which is faster than fetching them from memory.
class Filters {
 public:
  // `weight` is [source channels, target channels, 3, 3].
  Filters(const Operand& weight, bool is_flipped, int64_t chunk_size)
      : weight_(weight),
        is_flipped_(is_flipped),
        sources_(weight.sizes[0]),
        targets_(weight.sizes[1]) {
    std::vector<int64_t> key{
        -1, static_cast<int64_t>(weight.dtype), weight.offset, is_flipped, sources_, targets_};
    key.insert(key.end(), weight.strides.begin(), weight.strides.end());
    kept_ =
        gemm::cached_form(*weight.storage, key, Stack::size_for(sources_, targets_) * sizeof(float),
                          [&](std::byte* memory) { fill(whole_in(memory), {0, targets_}); });
    // Each block is another pass over the chunk's patches, so it should not be smaller than they
    // are.
    const int64_t fitting = kCachedElements / kPointCount / sources_;
    const int64_t widest = kept_ ? targets_ : std::max({fitting, chunk_size, 4 * kFewestChannels});
    blocks_ = gemm::Cut(targets_, ceil_div(targets_, widest), kFewestChannels);
    if (kept_) return;
    memory_.emplace(sources_, blocks_.block);
    if (is_whole()) fill(memory_->view(sources_, targets_), {0, targets_});
  }

  // If so, several threads may use them at once.
  bool is_whole() const { return blocks_.count == 1; }

  void for_each_block(FunctionRef<void(Range channels, const Stack& filters)> visit) {
    if (kept_) return visit({0, targets_}, whole_in(kept_->data()));
    for (int64_t index = 0; index < blocks_.count; ++index) {
      // A short last block overlaps the one before.
      const int64_t count = std::max(blocks_[index].count, kFewestChannels);
      const Range block{blocks_[index].end() - count, count};
      const Stack filters = memory_->view(sources_, count);
      if (!is_whole()) fill(filters, block);
      visit(block, filters);
    }
  }

 private:
  Stack whole_in(std::byte* memory) const {
    return Stack::in(reinterpret_cast<float*>(memory), sources_, targets_);
  }

  void fill(const Stack& filters, Range targets) {
    if (weight_.strides[1] != 1 || weight_.dtype != DType::kFloat32) {
      weight_ = gemm::staged_input(weight_, 1);
    }
    const Operand block = weight_.narrow(1, targets.first, targets.count);
    const Planes planes(is_flipped_ ? block.flip(2).flip(3) : block);
    fill_stack(filters, Transform::kFromFilter, [&](int64_t i) { return planes.filters(i); });
  }

  Operand weight_;
  bool is_flipped_;
  int64_t sources_;
  int64_t targets_;
  gemm::CachedForm kept_;
  gemm::Cut blocks_;
  std::optional<StackMemory> memory_;
};

void compute_image(Tiling tiling, const Operand& weight, bool is_flipped, const Operand& bias,
                   EpilogueRun* epilogue) {
  Filters filters(weight, is_flipped, tiling.shared_chunks().block);
  const float* bias_data = bias.defined() ? bias.data<float>() : nullptr;
  const auto compute_chunk = [&](Range range) {
    const Chunk chunk(tiling, range);
    filters.for_each_block([&](Range channels, const Stack& block) {
      multiply(chunk.patches, block, chunk.tiles.column_range(channels), false);
    });
    const auto destination = [&](int64_t i) { return tiling.tile_to_write(range.first + i); };
    drain_stack(chunk.tiles, Transform::kToTile, destination, bias_data, epilogue);
  };
  // With few channels, a thread can take a chunk of its own through all three steps in its L2.
  constexpr int64_t kMostFiltersForOwnChunks = 128 * 128;
  const gemm::Cut own = tiling.chunks(128 * 1024, 48);
  const bool are_own = filters.is_whole() && own.count >= 8 &&
                       weight.sizes[0] * weight.sizes[1] <= kMostFiltersForOwnChunks;
  const gemm::Cut chunks = are_own ? own : tiling.shared_chunks();
  parallel_tasks(chunks.count, are_own ? thread_count() : 1,
                 [&](int64_t index, int) { compute_chunk(chunks[index]); });
}

void compute_weight(const ConvolutionCall& call) {
  const Planes weight(call.weight.transpose(0, 1));
  const StackMemory filter_memory(weight.count(), weight.channels());
  const Stack filters = filter_memory.view(weight.count(), weight.channels());
  Tiling tiling(call.input, call.output, call.window.padding);
  const gemm::Cut chunks = tiling.shared_chunks();
  for (int64_t index = 0; index < chunks.count; ++index) {
    const Chunk chunk(tiling, chunks[index]);
    fill_stack(chunk.tiles, Transform::kFromTile,
               [&](int64_t i) { return tiling.tile_to_read(chunks[index].first + i); });
    multiply(chunk.patches.transposed(), chunk.tiles, filters, index > 0);
  }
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
  if (call.target == Target::kOutput) {
    return compute_image({call.input, call.output, padding}, call.weight.transpose(0, 1), false,
                         call.bias, epilogue);
  }
  // The input's gradient is a convolution of the output's, with flipped filters.
  const Shape mirrored{kFilterSize - 1 - padding[0], kFilterSize - 1 - padding[1]};
  compute_image({call.output, call.input, mirrored}, call.weight, true, call.bias, epilogue);
}

}  // namespace trivet::cpu::winograd
