#include "model/onnx/read/operation.h"

#include "model/files/wire_reader.h"

namespace trivet::model::onnx {

const Binding& Operation::binding(size_t index) const {
  TRIVET_CHECK(has_input(index), "input {} is missing", index);
  return *inputs_[index];
}

ValueId Operation::input(size_t index) const {
  TRIVET_CHECK(!binding(index).is_sequence, "input {} must be a tensor, got a sequence", index);
  return binding(index).values.front();
}

Argument Operation::input_or_none(size_t index) const {
  return has_input(index) ? Argument(input(index)) : Argument();
}

std::vector<ValueId> Operation::inputs() const {
  std::vector<ValueId> values{input(0)};
  for (size_t i = 1; i < inputs_.size(); ++i) values.push_back(input(i));
  return values;
}

const std::vector<ValueId>& Operation::sequence(size_t index) const {
  TRIVET_CHECK(binding(index).is_sequence, "input {} must be a sequence, got a tensor", index);
  return binding(index).values;
}

bool Operation::has(std::string_view name) const {
  for (const auto& attribute : node_.attributes) {
    if (attribute.first == name) return true;
  }
  return false;
}

std::string_view Operation::attribute(std::string_view name) const {
  for (const auto& [own_name, encoded] : node_.attributes) {
    if (own_name == name) return encoded;
  }
  fail(ErrorKind::kRuntime, "the attribute '{}' is missing", name);
}

// Some writers leave out a value that is zero.
int64_t Operation::integer(std::string_view name, std::optional<int64_t> fallback) const {
  if (fallback && !has(name)) return *fallback;
  for (WireReader field(attribute(name)); field.next();) {
    if (field.number() == attribute_field::kInt) return field.integer();
  }
  return 0;
}

double Operation::real(std::string_view name, std::optional<double> fallback) const {
  if (fallback && !has(name)) return *fallback;
  for (WireReader field(attribute(name)); field.next();) {
    if (field.number() == attribute_field::kFloat) return field.float32();
  }
  return 0;
}

std::string_view Operation::text(std::string_view name,
                                 std::optional<std::string_view> fallback) const {
  if (fallback && !has(name)) return *fallback;
  return field_bytes(attribute(name), attribute_field::kString);
}

Shape Operation::integers(std::string_view name) const {
  std::vector<int64_t> items;
  for (WireReader field(attribute(name)); field.next();) {
    if (field.number() == attribute_field::kInts) field.append_to(items);
  }
  return IntList(items);
}

Shape Operation::integers(std::string_view name, int64_t count, int64_t fallback) const {
  Shape items = has(name) ? integers(name) : Shape(count, fallback);
  TRIVET_CHECK(std::ssize(items) == count, "the attribute '{}' must have {} items, got {}", name,
               count, items.size());
  return items;
}

std::vector<float> Operation::reals(std::string_view name) const {
  std::vector<float> items;
  for (WireReader field(attribute(name)); field.next();) {
    if (field.number() == attribute_field::kFloats) field.append_to(items);
  }
  return items;
}

std::vector<std::string_view> Operation::texts(std::string_view name) const {
  std::vector<std::string_view> items;
  for_each_field(attribute(name), attribute_field::kStrings,
                 [&](std::string_view item) { items.push_back(item); });
  return items;
}

Tensor Operation::tensor(std::string_view name) const {
  return decode_tensor(field_bytes(attribute(name), attribute_field::kTensor), file_);
}

std::string_view Operation::graph(std::string_view name) const {
  return field_bytes(attribute(name), attribute_field::kGraph);
}

}  // namespace trivet::model::onnx
