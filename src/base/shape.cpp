#include "base/shape.h"

#include <algorithm>

namespace trivet {

int64_t checked_product(IntList sizes) {
  // Zeros are left out of the check, because strides multiply the other sizes all the same.
  int64_t nonzero = 1;
  for (const int64_t size : sizes) {
    TRIVET_CHECK(size >= 0, "sizes must not be negative, got {}", sizes);
    TRIVET_CHECK(!__builtin_mul_overflow(nonzero, std::max<int64_t>(size, 1), &nonzero),
                 "the number of elements overflows 64 bits for sizes {}", sizes);
  }
  return product(sizes);
}

Shape join(std::initializer_list<IntList> parts) {
  Shape joined;
  for (const IntList part : parts) joined.append(part.begin(), part.end());
  return joined;
}

Shape all_dims(int64_t rank) {
  Shape dims;
  for (int64_t dim = 0; dim < rank; ++dim) dims.push_back(dim);
  return dims;
}

Shape permuted(IntList items, IntList order) {
  Shape result;
  for (const int64_t from : order) result.push_back(items[from]);
  return result;
}

Shape inverse_permutation(IntList order) {
  Shape inverse(order.size());
  for (int64_t i = 0; i < std::ssize(order); ++i) inverse[order[i]] = i;
  return inverse;
}

Shape broadcast_shapes(IntList a, IntList b) {
  const bool a_is_longer = a.size() >= b.size();
  Shape result = a_is_longer ? a : b;
  const IntList shorter = a_is_longer ? b : a;
  size_t dim = result.size() - shorter.size();
  for (const int64_t size : shorter) {
    TRIVET_CHECK(size == result[dim] || size == 1 || result[dim] == 1,
                 "sizes must match or be 1 to broadcast, got {} and {}, which differ at "
                 "non-singleton dimension {}",
                 a, b, dim);
    if (size != 1) result[dim] = size;
    ++dim;
  }
  return result;
}

bool broadcasts_to(IntList from, IntList to) {
  return from.size() <= to.size() &&
         std::ranges::equal(from, to.last(from.size()),
                            [](int64_t have, int64_t want) { return have == want || have == 1; });
}

int64_t wrap_dim(int64_t dim, int64_t rank) {
  const int64_t bound = std::max<int64_t>(rank, 1);
  TRIVET_CHECK_INDEX(dim >= -bound && dim < bound,
                     "Dimension out of range (expected to be in range of [{}, {}], but got {})",
                     -bound, bound - 1, dim);
  return dim < 0 ? dim + bound : dim;
}

Shape wrap_dims(IntList dims, int64_t rank) {
  Shape wrapped;
  for (const int64_t given : dims) {
    const int64_t dim = wrap_dim(given, rank);
    TRIVET_CHECK(std::ranges::count(wrapped, dim) == 0, "dim {} appears more than once in {}", dim,
                 dims);
    wrapped.push_back(dim);
  }
  return wrapped;
}

Shape contiguous_strides(IntList sizes) {
  Shape strides(sizes.size());
  int64_t stride = 1;
  for (size_t dim = sizes.size(); dim-- > 0;) {
    strides[dim] = stride;
    stride *= std::max<int64_t>(sizes[dim], 1);
  }
  return strides;
}

Shape strides_in_order(IntList sizes, IntList order) {
  return permuted(contiguous_strides(permuted(sizes, order)), inverse_permutation(order));
}

Shape channels_last_order(int64_t rank) {
  Shape order = all_dims(rank);
  if (rank > 2) std::rotate(order.begin() + 1, order.begin() + 2, order.end());
  return order;
}

Shape strides_for_format(IntList sizes, MemoryFormat format) {
  if (format == MemoryFormat::kContiguous) return contiguous_strides(sizes);
  TRIVET_CHECK(format != MemoryFormat::kPreserve, "preserve_format needs a tensor to follow");
  const int64_t rank = format == MemoryFormat::kChannelsLast ? 4 : 5;
  TRIVET_CHECK(std::ssize(sizes) == rank, "this channels-last format needs rank {}, got sizes {}",
               rank, sizes);
  return strides_in_order(sizes, channels_last_order(rank));
}

Shape strides_like(IntList sizes, List<Shape> operand_strides) {
  // Positive if `a` belongs outside `b`, negative if inside, and zero if no operand can tell.
  const auto compare = [&](int64_t a, int64_t b) {
    for (const Shape& strides : operand_strides) {
      if (strides[a] == 0 || strides[b] == 0) continue;
      if (strides[a] != strides[b]) return strides[a] > strides[b] ? 1 : -1;
      if (sizes[a] > sizes[b]) return 1;
    }
    return 0;
  };
  // The relation is partial, so the exact sort matters: insertion from the innermost dim, stepping
  // over dims that cannot be compared, gives PyTorch's strides.
  const int64_t rank = std::ssize(sizes);
  Shape order = all_dims(rank);
  for (int64_t start = rank - 2; start >= 0; --start) {
    int64_t moving = start;
    for (int64_t inner = start + 1; inner < rank; ++inner) {
      const int verdict = compare(order[inner], order[moving]);
      if (verdict < 0) break;
      if (verdict > 0) std::swap(order[inner], order[std::exchange(moving, inner)]);
    }
  }
  return strides_in_order(sizes, order);
}

std::optional<Shape> strides_for_view(IntList sizes, IntList strides, IntList new_sizes) {
  if (product(sizes) == 0 && sizes == new_sizes) return Shape(strides);
  if (product(sizes) == 0 || sizes.empty()) return contiguous_strides(new_sizes);

  // The old dims form runs that are contiguous within themselves; no new dim may span two runs.
  Shape new_strides(new_sizes.size());
  size_t new_dim = new_sizes.size();
  for (size_t dim = sizes.size(); dim > 0;) {
    const int64_t step = strides[dim - 1];
    int64_t run = sizes[--dim];
    while (dim > 0 && (sizes[dim - 1] == 1 || strides[dim - 1] == run * step)) run *= sizes[--dim];
    int64_t covered = 1;
    while (new_dim > 0 && (covered < run || new_sizes[new_dim - 1] == 1)) {
      new_strides[--new_dim] = covered * step;
      covered *= new_sizes[new_dim];
    }
    if (covered != run) return std::nullopt;
  }
  return new_strides;
}

std::string to_string(IntList items) {
  std::string text;
  for (const int64_t item : items) text += (text.empty() ? "" : ", ") + std::to_string(item);
  return "[" + text + "]";
}

}  // namespace trivet
