#include "model/onnx/read/graph_builder.h"

#include "kernel/host.h"
#include "model/onnx/messages.h"
#include "ops/copy.h"

namespace trivet::model::onnx {
namespace {

// Two for each dim, as Pad has.
constexpr int64_t kMostComputedItems = 2 * kLargestRank;
constexpr int64_t kMostFixedItems = 1 << 16;

template <class T>
std::vector<T> elements_of(const Tensor& tensor, DType dtype) {
  TRIVET_CHECK_IMPLEMENTED(tensor.defined(),
                           "Trivet needs the settings of this operator to be constants");
  TRIVET_CHECK(tensor.numel() <= kMostFixedItems, "a setting has {} items", tensor.numel());
  std::vector<T> elements(tensor.numel());
  if (!elements.empty()) read_elements(to_dtype(tensor, dtype).operand(), elements.data());
  return elements;
}

bool is_short_integer_list(const ValueType& type) {
  return is_integer(type.dtype) && type.is_static() && product(type.sizes) <= kMostComputedItems;
}

}  // namespace

ValueOrNumber::ValueOrNumber(const Int& integer) {
  if (fixed(integer) != nullptr) {
    number = *fixed(integer);
  } else {
    value = std::get<ValueId>(integer);
  }
}

Argument ValueOrNumber::argument() const {
  return value == kNoValue ? Argument(Boxed(number)) : value;
}

int64_t GraphBuilder::axis(ValueId value, int64_t axis) const {
  const int64_t dims = rank(value);
  TRIVET_CHECK(-dims <= axis && axis < dims, "a tensor of {} dims has no axis {}", dims, axis);
  return axis < 0 ? axis + dims : axis;
}

Ints GraphBuilder::sizes(ValueId value) {
  Ints all;
  for (const int64_t dim : all_dims(rank(value))) all.push_back(size(value, dim));
  return all;
}

int64_t GraphBuilder::fixed_size(ValueId value, int64_t dim) const {
  const int64_t size = type(value).sizes[axis(value, dim)];
  TRIVET_CHECK_IMPLEMENTED(size != kDynamic, "Trivet needs dim {} of {} to have a fixed size", dim,
                           to_string(type(value)));
  return size;
}

bool GraphBuilder::knows_items(ValueId value) const {
  if (items_.contains(value)) return true;
  const ValueType own = type(value);
  return is_short_integer_list(own) && (product(own.sizes) == 1 || constant(value).defined());
}

Ints GraphBuilder::items(ValueId value) {
  if (const auto known = items_.find(value); known != items_.end()) return known->second;
  if (constant(value).defined()) return to_ints(fixed_items(value));
  const ValueType own = type(value);
  TRIVET_CHECK(is_short_integer_list(own), "expected a short list of integers, got {}",
               to_string(own));
  if (own.rank() == 0) return {value};
  Ints selected;
  const ValueId flat = own.rank() == 1 ? value : reshape(value, {-1});
  for (const int64_t i : all_dims(product(own.sizes))) selected.emplace_back(select(flat, 0, i));
  return selected;
}

ValueId GraphBuilder::with_items(ValueId value, Ints items) {
  const ValueType own = type(value);
  if (!is_short_integer_list(own) || product(own.sizes) != std::ssize(items)) return value;
  Shape numbers;
  for (const Int& item : items) {
    if (fixed(item) == nullptr) {
      items_[value] = std::move(items);
      return value;
    }
    numbers.push_back(*fixed(item));
  }
  return add_constant(to_dtype(make_tensor(numbers.data(), own.sizes, DType::kInt64), own.dtype));
}

Shape GraphBuilder::fixed_items(ValueId value) {
  TRIVET_CHECK(!is_inexact(dtype(value)), "expected integers, got {}", to_string(type(value)));
  return IntList(elements_of<int64_t>(constant(value), DType::kInt64));
}

std::vector<double> GraphBuilder::fixed_reals(ValueId value) const {
  return elements_of<double>(constant(value), DType::kFloat64);
}

ValueId GraphBuilder::integers(IntList items) {
  return add_constant(make_tensor(items.data(), {std::ssize(items)}, DType::kInt64));
}

ValueId GraphBuilder::unary(std::string_view op, ValueId input) {
  return call(op, {{"input", input}});
}

ValueId GraphBuilder::binary(std::string_view op, const ValueOrNumber& input,
                             const ValueOrNumber& other) {
  return call(op, {{"input", input.argument()}, {"other", other.argument()}});
}

Int GraphBuilder::compute(std::string_view op, const Int& input, const Int& other) {
  return items(binary(op, input, other)).front();
}

ValueId GraphBuilder::where(ValueId condition, const ValueOrNumber& input,
                            const ValueOrNumber& other) {
  return call("where",
              {{"condition", condition}, {"input", input.argument()}, {"other", other.argument()}});
}

ValueId GraphBuilder::cast(ValueId input, DType dtype) {
  return this->dtype(input) == dtype ? input : call("to", {{"input", input}, {"dtype", dtype}});
}

ValueId GraphBuilder::full(const Ints& sizes, const Scalar& value, DType dtype) {
  return call("full",
              {{"size", sizes}, {"fill_value", Boxed(value)}, {"options", TensorOptions{dtype}}});
}

ValueId GraphBuilder::arange(const Int& end, DType dtype) {
  return call("arange", {{"end", to_argument(end)}, {"options", TensorOptions{dtype}}});
}

ValueId GraphBuilder::reshape(ValueId input, const Ints& sizes) {
  return call("reshape", {{"input", input}, {"shape", sizes}});
}

ValueId GraphBuilder::permute(ValueId input, IntList dims) {
  return call("permute", {{"input", input}, {"dims", Shape(dims)}});
}

ValueId GraphBuilder::unsqueeze(ValueId input, int64_t dim) {
  return call("unsqueeze", {{"input", input}, {"dim", dim}});
}

ValueId GraphBuilder::with_trailing_dims(ValueId input, int64_t count) {
  for (int64_t i = 0; i < count; ++i) input = unsqueeze(input, -1);
  return input;
}

ValueId GraphBuilder::select(ValueId input, int64_t dim, const Int& index) {
  return call("select", {{"input", input}, {"dim", dim}, {"index", to_argument(index)}});
}

ValueId GraphBuilder::slice(ValueId input, int64_t dim, const Int& start, const Int& end,
                            const Int& step) {
  return call("slice", {{"input", input},
                        {"dim", dim},
                        {"start", to_argument(start)},
                        {"end", to_argument(end)},
                        {"step", to_argument(step)}});
}

ValueId GraphBuilder::flip(ValueId input, int64_t dim) {
  return call("flip", {{"input", input}, {"dims", Shape{dim}}});
}

ValueId GraphBuilder::cat(const std::vector<ValueId>& tensors, int64_t dim) {
  return call("cat", {{"tensors", tensors}, {"dim", dim}});
}

ValueId GraphBuilder::take(ValueId input, int64_t dim, ValueId indices) {
  std::vector<ValueId> subscripts(axis(input, dim), kNoValue);
  subscripts.push_back(cast(indices, DType::kInt64));
  return call("index", {{"input", input}, {"indices", subscripts}});
}

ValueId GraphBuilder::pad(ValueId input, const Ints& amounts, const char* mode,
                          const Argument& value) {
  const size_t dims = amounts.size() / 2;
  Ints pairs;
  for (size_t i = dims; i-- > 0;) pairs.insert(pairs.end(), {amounts[i], amounts[dims + i]});
  return call("pad", {{"input", input}, {"pad", pairs}, {"mode", mode}, {"value", value}});
}

}  // namespace trivet::model::onnx
