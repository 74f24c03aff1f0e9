// A dense output is a matrix in memory, and each input fills a band of its columns. One pass over
// tiles of that matrix copies all the inputs that are laid out like it.

#include <algorithm>
#include <cstring>
#include <optional>
#include <vector>

#include "base/thread_pool.h"
#include "devices/cpu/kernels.h"

namespace trivet::cpu {
namespace {

constexpr int64_t kTileBytes = 64 << 10;
// Where bands are narrow, tiles are tall enough for a visit to one to copy about this much.
constexpr int64_t kVisitBytes = 128;

// An input's place in the matrix. All sizes are in bytes.
struct Band {
  const std::byte* data;
  int64_t row_stride;
  int64_t first_column;
  int64_t width;

  int64_t end_column() const { return first_column + width; }
};

class Matrix {
 public:
  Matrix(const Operand& output, int64_t dim) : output_(output), dim_(dim) {
    for (int64_t d = 0; d < output.rank(); ++d) {
      if (d != dim && !is_outer(d)) columns_per_index_ *= output.sizes[d];
    }
    columns_ = columns_per_index_ * output.sizes[dim];
  }

  int64_t rows() const { return output_.numel() / columns_; }
  int64_t row_bytes() const { return columns_ * size_of(output_.dtype); }

  // Nothing if the input needs converting or reordering.
  std::optional<Band> band_of(const Operand& input, int64_t start) const {
    if (input.dtype != output_.dtype) return std::nullopt;
    int64_t row_stride = 0;
    for (int64_t d = 0; d < input.rank(); ++d) {
      if (is_outer(d) && output_.strides[d] == columns_) row_stride = input.strides[d];
    }
    for (int64_t d = 0; d < input.rank(); ++d) {
      const int64_t stride = output_.strides[d];
      const int64_t wanted = is_outer(d) ? stride / columns_ * row_stride : stride;
      if (input.sizes[d] > 1 && input.strides[d] != wanted) return std::nullopt;
    }
    const int64_t bytes = size_of(input.dtype);
    return Band{input.data(), row_stride * bytes, start * columns_per_index_ * bytes,
                input.sizes[dim_] * columns_per_index_ * bytes};
  }

 private:
  bool is_outer(int64_t d) const {
    return d != dim_ && output_.sizes[d] > 1 && output_.strides[d] >= output_.strides[dim_];
  }

  const Operand& output_;
  int64_t dim_;
  int64_t columns_per_index_ = 1;
  int64_t columns_ = 0;
};

void copy_rows(const std::byte* from, int64_t from_stride, std::byte* to, int64_t to_stride,
               int64_t rows, int64_t bytes) {
  const auto copy_each = [=](auto size) {
#pragma GCC unroll 4
    for (int64_t i = 0; i < rows; ++i) {
      std::memcpy(to + i * to_stride, from + i * from_stride, size);
    }
  };
  // A copy of constant size is one move, which matters when stacking along the last dim.
  switch (bytes) {
    case 1: return copy_each(std::integral_constant<size_t, 1>());
    case 2: return copy_each(std::integral_constant<size_t, 2>());
    case 4: return copy_each(std::integral_constant<size_t, 4>());
    case 8: return copy_each(std::integral_constant<size_t, 8>());
    default: return copy_each(bytes);
  }
}

void copy_bands(const std::vector<Band>& bands, std::byte* output, int64_t rows,
                int64_t row_bytes) {
  const int64_t least_rows = ceil_div(kVisitBytes * std::ssize(bands), row_bytes);
  const int64_t tile_width = std::min(row_bytes, kTileBytes / std::min(rows, least_rows));
  const int64_t tile_rows = kTileBytes / tile_width;
  const int64_t across = ceil_div(row_bytes, tile_width);
  parallel_for(ceil_div(rows, tile_rows) * across, 2, [&](int64_t begin, int64_t end) {
    for (int64_t tile = begin; tile < end; ++tile) {
      const int64_t top = tile / across * tile_rows;
      const int64_t left = tile % across * tile_width;
      const int64_t right = left + tile_width;
      auto band = std::ranges::upper_bound(bands, left, {}, &Band::end_column);
      for (; band != bands.end() && band->first_column < right; ++band) {
        const int64_t first = std::max(left, band->first_column);
        copy_rows(band->data + top * band->row_stride + (first - band->first_column),
                  band->row_stride, output + top * row_bytes + first, row_bytes,
                  std::min(tile_rows, rows - top), std::min(right, band->end_column()) - first);
      }
    }
  });
}

}  // namespace

void run(const ConcatCall& call) {
  const Matrix matrix(call.output, call.dim);
  const bool is_dense = call.output.is_dense();
  std::vector<Band> bands;
  bands.reserve(call.inputs.size());
  int64_t start = 0;
  for (const Operand& input : call.inputs) {
    const int64_t length = input.sizes[call.dim];
    if (length == 0) continue;
    if (const auto band = is_dense ? matrix.band_of(input, start) : std::nullopt) {
      bands.push_back(*band);
    } else {
      copy(input, call.output.narrow(call.dim, start, length));
    }
    start += length;
  }
  if (!bands.empty()) copy_bands(bands, call.output.data(), matrix.rows(), matrix.row_bytes());
}

}  // namespace trivet::cpu
