#pragma once

// The windows of a pooling call, for kernels and the lowering alike.

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "kernel/call.h"

namespace trivet {

// The input positions that one output position covers along a dim, without those in the padding.
// They are scaled by the sizes of the later dims, so a flat position is a sum of one from each dim.
struct PoolSpan {
  int64_t begin;
  int64_t end;
  int64_t step;
  // An average divides by the product of its spans' divisors.
  double divisor;
};

// A span in each of three dims. A call with fewer spatial dims starts with trivial ones.
struct PoolWindow {
  // Calls `visit(flat position)` in row-major order.
  template <class Visitor>
  [[gnu::always_inline]] void for_each_position(const Visitor& visit) const {
    for (int64_t z = depth.begin; z < depth.end; z += depth.step) {
      for (int64_t y = z + height.begin; y < z + height.end; y += height.step) {
        for (int64_t x = y + width.begin; x < y + width.end; x += width.step) visit(x);
      }
    }
  }
  std::optional<int64_t> first_position() const {
    if (depth.begin >= depth.end || height.begin >= height.end || width.begin >= width.end)
      return {};
    return depth.begin + height.begin + width.begin;
  }
  double divisor() const { return depth.divisor * height.divisor * width.divisor; }

  PoolSpan depth;
  PoolSpan height;
  PoolSpan width;
};

// In an adaptive call, output i of n covers what the part [i / n, (i + 1) / n) of the dim touches.
// A dilated window can miss the input altogether; its maximum is then at `input_positions()`.
class PoolWindows {
 public:
  explicit PoolWindows(const PoolCall& call);

  int64_t input_positions() const { return input_positions_; }
  int64_t output_positions() const { return output_positions_; }

  // Calls `visit(flat output position, window)` in order.
  template <class Visitor>
  [[gnu::always_inline]] void for_each(const Visitor& visit) const {
    int64_t position = 0;
    for (const PoolSpan& depth : spans_[0]) {
      for (const PoolSpan& height : spans_[1]) {
        for (const PoolSpan& width : spans_[2]) visit(position++, PoolWindow{depth, height, width});
      }
    }
  }

 private:
  std::array<std::vector<PoolSpan>, 3> spans_;
  int64_t input_positions_ = 1;
  int64_t output_positions_ = 1;
};

}  // namespace trivet
