#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>

#include "base/error.h"
#include "base/list.h"
#include "base/small_vector.h"

namespace trivet {

using IntList = List<int64_t>;

// Sizes, strides or dims, of any rank.
class Shape : public SmallVector<int64_t, 6> {
 public:
  using SmallVector::SmallVector;
  Shape(IntList items) : SmallVector(items.begin(), items.end()) {}
};

enum class MemoryFormat : uint8_t { kContiguous, kPreserve, kChannelsLast, kChannelsLast3d };

inline bool operator==(IntList a, IntList b) {
  if (a.size() != b.size()) return false;
  for (size_t i = 0; i < a.size(); ++i) {
    if (a[i] != b[i]) return false;
  }
  return true;
}

inline int64_t product(IntList sizes) {
  int64_t count = 1;
  for (const int64_t size : sizes) count *= size;
  return count;
}
// The product of sizes that come from a user; throws if one is negative or the product overflows.
int64_t checked_product(IntList sizes);

constexpr int64_t ceil_div(int64_t value, int64_t divisor) {
  return (value + divisor - 1) / divisor;
}
constexpr int64_t round_up(int64_t value, int64_t multiple) {
  return ceil_div(value, multiple) * multiple;
}

Shape join(std::initializer_list<IntList> parts);
// 0, 1, ..., rank - 1.
Shape all_dims(int64_t rank);
Shape permuted(IntList items, IntList order);
Shape inverse_permutation(IntList order);
Shape broadcast_shapes(IntList a, IntList b);
bool broadcasts_to(IntList from, IntList to);

// Resolves a negative dim; throws IndexError if out of range. Rank 0 accepts 0 and -1.
int64_t wrap_dim(int64_t dim, int64_t rank);
// Also throws if a dim is repeated.
Shape wrap_dims(IntList dims, int64_t rank);

Shape contiguous_strides(IntList sizes);
// Dense strides that lay the dims out in `order`, outermost first.
Shape strides_in_order(IntList sizes, IntList order);
// Dims 0, 2, 3, ..., 1.
Shape channels_last_order(int64_t rank);
Shape strides_for_format(IntList sizes, MemoryFormat format);
// Dense strides in the order that the operands suggest, as PyTorch lays out an elementwise result.
// Each operand's strides are already broadcast to `sizes`; earlier operands have the first word.
Shape strides_like(IntList sizes, List<Shape> operand_strides);
// The strides that view the same elements with new sizes, if there are any.
std::optional<Shape> strides_for_view(IntList sizes, IntList strides, IntList new_sizes);

std::string to_string(IntList items);

}  // namespace trivet

template <>
struct fmt::formatter<trivet::IntList> : trivet::ToStringFormatter<trivet::IntList> {};
template <>
struct fmt::formatter<trivet::Shape> : trivet::ToStringFormatter<trivet::Shape> {};
