#pragma once

#include <unordered_map>

#include "model/builder.h"

namespace trivet::model::onnx {

struct ValueOrNumber {
  ValueOrNumber(ValueId value) : value(value) {}
  ValueOrNumber(const Int& integer);
  template <class Number>
    requires std::is_arithmetic_v<Number>
  ValueOrNumber(Number number) : number(number) {}

  Argument argument() const;

  ValueId value = kNoValue;
  Scalar number;
};

using Ints = std::vector<Int>;

// A Builder with shorthands, which also follows sizes through the small integer tensors that ONNX
// computes them in. So the Shape, Gather and Concat in front of a Reshape leave no nodes behind,
// and the sizes that are fixed stay so beside those that are dynamic.
class GraphBuilder : public Builder {
 public:
  int64_t rank(ValueId value) const { return type(value).rank(); }
  DType dtype(ValueId value) const { return type(value).dtype; }
  // Counted from the front; throws unless the value has it.
  int64_t axis(ValueId value, int64_t axis) const;
  Ints sizes(ValueId value);
  int64_t fixed_size(ValueId value, int64_t dim) const;

  // The elements of an integer tensor of a fixed, small size.
  Ints items(ValueId value);
  // Whether `items` would need no new nodes.
  bool knows_items(ValueId value) const;
  // Returns `value` or, if they are all fixed, a constant.
  ValueId with_items(ValueId value, Ints items);
  // These throw unless the value depends on no input.
  Shape fixed_items(ValueId value);
  std::vector<double> fixed_reals(ValueId value) const;

  ValueId integers(IntList items);
  ValueId unary(std::string_view op, ValueId input);
  ValueId binary(std::string_view op, const ValueOrNumber& input, const ValueOrNumber& other);
  Int compute(std::string_view op, const Int& input, const Int& other);
  ValueId where(ValueId condition, const ValueOrNumber& input, const ValueOrNumber& other);
  ValueId cast(ValueId input, DType dtype);
  ValueId full(const Ints& sizes, const Scalar& value, DType dtype);
  ValueId arange(const Int& end, DType dtype = DType::kInt64);
  ValueId reshape(ValueId input, const Ints& sizes);
  ValueId permute(ValueId input, IntList dims);
  ValueId unsqueeze(ValueId input, int64_t dim);
  // Appends dims of size 1, as a vector needs to broadcast along a dim that is not the last.
  ValueId with_trailing_dims(ValueId input, int64_t count);
  ValueId select(ValueId input, int64_t dim, const Int& index);
  ValueId slice(ValueId input, int64_t dim, const Int& start, const Int& end, const Int& step = 1);
  ValueId flip(ValueId input, int64_t dim);
  ValueId cat(const std::vector<ValueId>& tensors, int64_t dim);
  // ONNX's Gather: `indices` have any rank, and may be negative.
  ValueId take(ValueId input, int64_t dim, ValueId indices);
  // `amounts` has what goes before each of the last dims, and then what goes after each.
  ValueId pad(ValueId input, const Ints& amounts, const char* mode = "constant",
              const Argument& value = {});

 private:
  std::unordered_map<ValueId, Ints> items_;
};

inline const int64_t* fixed(const Int& integer) { return std::get_if<int64_t>(&integer); }
inline Ints to_ints(IntList items) { return {items.begin(), items.end()}; }

}  // namespace trivet::model::onnx
