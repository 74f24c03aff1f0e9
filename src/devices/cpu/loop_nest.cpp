#include "devices/cpu/loop_nest.h"

#include <algorithm>
#include <cstdlib>

namespace trivet::cpu {
namespace {

// Positive if dim `a` belongs outside `b`, negative if inside, and zero if no operand can tell.
int compare_dims(List<Shape> operands, int64_t a, int64_t b) {
  for (const Shape& strides : operands) {
    const int64_t first = std::abs(strides[a]);
    const int64_t second = std::abs(strides[b]);
    if (first != 0 && second != 0 && first != second) return first > second ? 1 : -1;
  }
  return 0;
}

void sort_outermost_first(Shape& dims, List<Shape> operands) {
  for (size_t next = 1; next < dims.size(); ++next) {
    size_t place = next;
    for (size_t outer = next; outer-- > 0;) {
      const int verdict = compare_dims(operands, dims[outer], dims[next]);
      if (verdict > 0) break;
      if (verdict < 0) place = outer;
    }
    std::rotate(&dims[place], &dims[next], &dims[next] + 1);
  }
}

}  // namespace

LoopNest::LoopNest(IntList sizes, List<Shape> strides, Order order, int64_t least_rank) {
  Shape dims;
  for (int64_t dim = 0; dim < std::ssize(sizes); ++dim) {
    if (sizes[dim] != 1) dims.push_back(dim);
  }
  if (order == Order::kMemory) sort_outermost_first(dims, strides);

  // Each loop is known by the innermost of the dims that were merged into it.
  Shape loops;
  for (const int64_t dim : dims) {
    const bool merges = !loops.empty() && std::ranges::all_of(strides, [&](const Shape& operand) {
      return operand[loops.back()] == operand[dim] * sizes[dim];
    });
    if (merges) {
      loops.back() = dim;
      sizes_.back() *= sizes[dim];
    } else {
      loops.push_back(dim);
      sizes_.push_back(sizes[dim]);
    }
  }
  const size_t padding = std::max<int64_t>(least_rank - rank(), 0);
  for (size_t i = 0; i < padding; ++i) sizes_.insert(sizes_.begin(), 1);
  strides_.reserve(strides.size());
  for (const Shape& operand : strides) {
    Shape& kept = strides_.emplace_back(padding, 0);
    for (const int64_t dim : loops) kept.push_back(operand[dim]);
  }
}

void LoopNest::swap_loops(int64_t a, int64_t b) {
  std::swap(sizes_[a], sizes_[b]);
  for (Shape& strides : strides_) std::swap(strides[a], strides[b]);
}

LoopNest::Cursor::Cursor(const LoopNest& nest, int64_t depth, int64_t position)
    : nest_(nest), index_(depth, 0), offsets_(nest.strides_.size(), 0) {
  for (int64_t dim = depth - 1; dim >= 0 && position > 0; --dim) {
    index_[dim] = position % nest.sizes_[dim];
    position /= nest.sizes_[dim];
    for (size_t i = 0; i < offsets_.size(); ++i) offsets_[i] += index_[dim] * nest.strides_[i][dim];
  }
}

}  // namespace trivet::cpu
