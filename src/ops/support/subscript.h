#pragma once

// NumPy-style indexing, for reading and for writing.

#include <optional>
#include <variant>

#include "tensor/tensor.h"

namespace trivet {

struct Slice {
  std::optional<int64_t> start;
  std::optional<int64_t> stop;
  int64_t step = 1;

  bool takes_all() const { return !start && !stop && step == 1; }
};
struct NewAxis {};
struct Ellipsis {};

using Subscript = std::variant<int64_t, Slice, NewAxis, Ellipsis, bool, Tensor>;

inline bool is_mask(const Tensor& index) {
  return index.dtype() == DType::kBool || index.dtype() == DType::kUInt8;
}

// Whether the index acts as a plain integer does.
inline bool is_position(const Tensor& index) {
  return index.dim() == 0 && is_integer(index.dtype()) && !is_mask(index) &&
         !index.device().is_meta();
}

// A view, unless a subscript is a tensor or a bool.
Tensor get_item(const Tensor& input, List<Subscript> subscripts);
void set_item(const Tensor& input, List<Subscript> subscripts, const TensorOrScalar& value);

}  // namespace trivet
