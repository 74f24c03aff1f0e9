#include "model/onnx/write/graph_writer.h"

#include <algorithm>

#include "model/calls.h"
#include "model/files/wire_writer.h"
#include "model/onnx/messages.h"

namespace trivet::model::onnx {
namespace {

WireWriter attribute_held_in(uint32_t field, std::string_view name) {
  return WireWriter()
      .bytes(attribute_field::kName, name)
      .integer(attribute_field::kType, field - 1);
}

}  // namespace

void Attribute::set_integer(std::string_view name, int64_t value) {
  constexpr uint32_t kField = attribute_field::kInt;
  encoded = attribute_held_in(kField, name).integer(kField, value).to_string();
}

Attribute::Attribute(std::string_view name, double value) {
  constexpr uint32_t kField = attribute_field::kFloat;
  encoded = attribute_held_in(kField, name).float32(kField, static_cast<float>(value)).to_string();
}

Attribute::Attribute(std::string_view name, std::string_view value) {
  constexpr uint32_t kField = attribute_field::kString;
  encoded = attribute_held_in(kField, name).bytes(kField, value).to_string();
}

Attribute::Attribute(std::string_view name, const Shape& values) {
  constexpr uint32_t kField = attribute_field::kInts;
  encoded = attribute_held_in(kField, name).integers(kField, values).to_string();
}

Attribute::Attribute(std::string_view name, const std::vector<std::string_view>& values) {
  WireWriter message = attribute_held_in(attribute_field::kStrings, name);
  for (const std::string_view value : values) message.bytes(attribute_field::kStrings, value);
  encoded = message.to_string();
}

Edge GraphWriter::edge(ValueId value) {
  const auto [entry, is_new] = edges_.try_emplace(value);
  if (is_new) entry->second = new_edge(type(value).dtype);  // an input or a weight
  return entry->second;
}

Edge GraphWriter::operand(const Argument& argument, DType dtype) {
  if (const auto* value = std::get_if<ValueId>(&argument)) return cast(edge(*value), dtype);
  return is_none(argument) ? Edge() : constant(*to_number(std::get<Boxed>(argument)), dtype);
}

Edge GraphWriter::constant(const Scalar& number, DType dtype) {
  std::array<double, 2> element{};
  number.store(element.data(), dtype);
  return constant(make_tensor(element.data(), {}, dtype));
}

Edge GraphWriter::constant(const Tensor& tensor) {
  std::string description = fmt::format("{}{}", tensor.dtype(), tensor.sizes());
  write_tensor(tensor, [&](std::string_view bytes) { description += bytes; });
  Edges& made = made_[description];
  if (made.empty()) {
    made.push_back(new_edge(tensor.dtype()));
    constants_.emplace_back(made.front(), tensor);
  }
  return made.front();
}

Edge GraphWriter::integers(IntList items) {
  return constant(make_tensor(items.data(), {std::ssize(items)}, DType::kInt64));
}

Edge GraphWriter::computed_integers(const std::vector<Int>& items) {
  Edges parts;
  Shape fixed;
  for (const Int& item : items) {
    if (const auto* integer = std::get_if<int64_t>(&item)) {
      fixed.push_back(*integer);
      continue;
    }
    if (!fixed.empty()) parts.push_back(integers(std::exchange(fixed, {})));
    parts.push_back(list(std::get<ValueId>(item)));
  }
  if (!fixed.empty() || parts.empty()) parts.push_back(integers(fixed));
  return cat(parts, 0);
}

Edge GraphWriter::list(const Argument& argument) {
  if (const auto* items = std::get_if<std::vector<Int>>(&argument))
    return computed_integers(*items);
  if (const auto* box = std::get_if<Boxed>(&argument)) {
    const auto* items = std::get_if<Shape>(box);
    return integers(items != nullptr ? *items : Shape{to_number(*box)->to_int()});
  }
  const Edge whole = operand(argument, DType::kInt64);
  const int64_t rank = type(std::get<ValueId>(argument)).rank();
  if (rank == 1) return whole;
  return rank == 0 ? unsqueeze(whole, {0}) : add("Reshape", {whole, integers({-1})});
}

Edge GraphWriter::sizes(ValueId value, int64_t first, int64_t end) {
  const Shape& all = type(value).sizes;
  end = std::min(end, std::ssize(all));
  const IntList wanted = IntList(all).first(end).drop_first(first);
  if (std::ranges::count(wanted, kDynamic) == 0) return integers(wanted);
  const Edge shape = add("Shape", {edge(value)}).of(DType::kInt64);
  return wanted.size() == all.size() ? shape : slice(shape, 0, first, end);
}

Edge GraphWriter::add(std::string_view type, List<Edge> inputs, List<Attribute> attributes) {
  return add_with_outputs(type, 1, inputs, attributes).front();
}

Edges GraphWriter::add_with_outputs(std::string_view type, size_t count, List<Edge> inputs,
                                    List<Attribute> attributes) {
  while (inputs.back().is_left_out()) inputs = inputs.drop_last(1);
  GraphNode node{type, {inputs.begin(), inputs.end()}, {}, {}, location_};
  std::string description = fmt::format("{} {}", type, count);
  for (const Edge& input : inputs) description += fmt::format(" {}", input.id);
  for (const Attribute& attribute : attributes) {
    description += node.attributes.emplace_back(attribute.encoded);
  }
  Edges& made = made_[description];
  if (!made.empty() && !type.starts_with("Random")) return made;
  while (node.outputs.size() < count) node.outputs.push_back(new_edge(inputs.front().dtype));
  return made = nodes_.emplace_back(std::move(node)).outputs;
}

Edge GraphWriter::add_with_axes(std::string_view type, Edge input, IntList axes, int64_t since,
                                std::vector<Attribute> attributes) {
  if (axes.empty()) return input;
  if (opset_ >= since) return add(type, {input, integers(axes)}, attributes);
  attributes.emplace_back("axes", Shape(axes));
  return add(type, {input}, attributes);
}

Edge GraphWriter::cast(Edge input, DType dtype) {
  return input.dtype == dtype ? input : add("Cast", {input}, {{"to", type_code(dtype)}}).of(dtype);
}

DType GraphWriter::working_dtype(DType dtype) {
  if (is_inexact(dtype)) return dtype;
  return size_of(dtype) < 4 || dtype == DType::kInt32 ? DType::kInt32 : DType::kInt64;
}

Edge GraphWriter::cat(List<Edge> parts, int64_t axis) {
  return parts.size() == 1 ? parts.front() : add("Concat", parts, {{"axis", axis}});
}

Edge GraphWriter::full(Edge sizes, const Scalar& value, DType dtype) {
  return add("Expand", {constant(value, dtype), sizes});
}

Edge GraphWriter::slice(Edge input, int64_t axis, int64_t start, int64_t end) {
  return add("Slice", {input, integers({start}), integers({end}), integers({axis})});
}

Edge GraphWriter::transpose(Edge input, const Shape& order) {
  return std::ranges::is_sorted(order) ? input : add("Transpose", {input}, {{"perm", order}});
}

}  // namespace trivet::model::onnx
