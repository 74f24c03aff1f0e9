#pragma once

#include <cstdint>

#include "base/shape.h"

namespace trivet::cpu {

// Loops over several operands at once, outermost first, with dims of size 1 dropped and dims that
// are adjacent in every operand merged.
class LoopNest {
 public:
  using Offsets = SmallVector<int64_t, 12>;  // one for each operand, in elements

  enum class Order : uint8_t {
    kLogical,  // row-major, for work whose order matters
    kMemory,   // by the operands' strides; earlier operands have the first word
  };

  // Each operand's strides have the rank of `sizes`. At least `least_rank` loops remain.
  LoopNest(IntList sizes, List<Shape> strides, Order order, int64_t least_rank = 1);

  int64_t rank() const { return std::ssize(sizes_); }
  const Shape& sizes() const { return sizes_; }
  const Shape& strides(size_t operand) const { return strides_[operand]; }
  void swap_loops(int64_t a, int64_t b);

  // A position in the outer `depth` loops.
  class Cursor {
   public:
    Cursor(const LoopNest& nest, int64_t depth, int64_t position);

    int64_t offset(size_t operand) const { return offsets_[operand]; }
    void next() {
      for (size_t dim = index_.size(); dim-- > 0;) {
        const bool carries = ++index_[dim] == nest_.sizes_[dim];
        const int64_t steps = carries ? 1 - index_[dim] : 1;
        for (size_t i = 0; i < offsets_.size(); ++i) offsets_[i] += steps * nest_.strides_[i][dim];
        if (!carries) return;
        index_[dim] = 0;
      }
    }

   private:
    const LoopNest& nest_;
    Shape index_;
    Offsets offsets_;
  };

 private:
  Shape sizes_;
  SmallVector<Shape, 4> strides_;
};

}  // namespace trivet::cpu
