#include "model/mindir/write/graph.h"

#include <algorithm>
#include <set>

#include "model/calls.h"
#include "model/mindir/schema.h"

namespace trivet::model::mindir {
namespace {

// MindSpore takes what follows the first colon for the name that users see.
constexpr const char* kGraphName = "net";

WireWriter of_type(int64_t type) { return WireWriter().integer(AttributeField::kType, type); }

WireWriter tensor_type(IntList sizes, DType dtype) {
  return WireWriter()
      .integers(TensorField::kSizes, sizes)
      .integer(TensorField::kType, to_data_type(dtype));
}

WireWriter tensor_value(WireWriter tensor) {
  return of_type(AttributeType::kTensors)
      .message(AttributeField::kTensors, tensor.bytes(TensorField::kName, "value0"));
}

// Newer operators take their settings as inputs, and a file marks them. These have no settings.
bool is_older_operator(std::string_view operation) {
  const auto older = split(
      "MakeTuple TupleGetItem Load UpdateState Depend TensorToScalar TensorScatterUpdate IsNan "
      "Mish SeLU Softsign BitwiseAnd BitwiseOr BitwiseXor Invert");
  return std::ranges::count(older, operation) > 0;
}

std::string note_on(const Input& input) {
  std::string note;
  for (size_t dim = 0; dim < input.dim_names.size(); ++dim) {
    note += fmt::format("{} {}\n", input.example.empty() ? kDynamic : input.example[dim],
                        input.dim_names[dim]);
  }
  return note;
}

}  // namespace

Setting::Setting() : fields_(of_type(AttributeType::kNone)) {}

Setting::Setting(const Scalar& number) {
  if (number.is_inexact()) {
    fields_ = of_type(AttributeType::kFloat)
                  .float32(AttributeField::kFloat, static_cast<float>(number.to_double()));
  } else {
    const bool is_bool = number.kind() == DTypeKind::kBool;
    fields_ = of_type(is_bool ? AttributeType::kBool : AttributeType::kInt64)
                  .integer(AttributeField::kInteger, number.to_int());
  }
}

Setting::Setting(const char* text)
    : fields_(of_type(AttributeType::kText).bytes(AttributeField::kText, text)) {}

Setting::Setting(const Shape& integers) : fields_(of_type(AttributeType::kTuple)) {
  for (const int64_t item : integers) {
    fields_.message(AttributeField::kItems,
                    of_type(AttributeType::kInt64).integer(AttributeField::kIntegers, item));
  }
}

Setting::Setting(const std::vector<double>& reals) : fields_(of_type(AttributeType::kTuple)) {
  for (const double item : reals) {
    fields_.message(
        AttributeField::kItems,
        of_type(AttributeType::kFloat).float32(AttributeField::kFloats, static_cast<float>(item)));
  }
}

Graph::Graph(Model& model) : model_(model) {
  for (const Input& input : model.inputs) {
    set(input.value, append({.name = fmt::format("input{}:{}", entries_.size(), input.name)}));
  }
}

Name Graph::append(Entry entry) {
  if (entry.name.empty()) entry.name = fmt::format("value{}", entries_.size());
  entries_.push_back(std::move(entry));
  return static_cast<Name>(entries_.size() - 1);
}

Name Graph::constant(const WireWriter& fields) {
  constexpr int64_t kLargestShared = 256;
  const Entry entry{.operation = "Constant", .value = fields};
  if (fields.size() > kLargestShared) return append(entry);
  const auto [place, is_new] = small_constants_.try_emplace(fields.to_string());
  return is_new ? place->second = append(entry) : place->second;
}

Name Graph::add(std::string_view operation, List<Setting> inputs, List<Attribute> attributes) {
  WireWriter primitive;
  primitive.bytes(PrimitiveField::kOperator, operation);
  for (const auto& [name, value] : attributes) {
    primitive.message(PrimitiveField::kAttribute,
                      WireWriter(value.fields_).bytes(AttributeField::kName, name));
  }
  primitive.integer(PrimitiveField::kKind,
                    attributes.empty() && !is_older_operator(operation) ? 2 : 1);
  const std::string fresh_key = fmt::format("{}:{}", operation, primitive_keys_.size());
  const std::string& key = primitive_keys_.emplace(primitive.to_string(), fresh_key).first->second;
  Entry entry{.operation = std::string(kReference) + key, .location = location_};
  primitives_.emplace(entry.operation, primitive.bytes(PrimitiveField::kName, key));
  for (const Setting& input : inputs) {
    entry.inputs.push_back(input.name_ ? *input.name_ : constant(input.fields_));
  }
  return append(std::move(entry));
}

Name Graph::cast(Name tensor, DType dtype) { return add("Cast", {tensor, to_type_id(dtype)}); }

// A file that is passed around should not tell which folders its author has.
void Graph::set_location(std::string_view location) {
  location_ = location.substr(location.rfind('/') + 1);
}

Name Graph::monad() { return constant(of_type(AttributeType::kMemoryMonad)); }

Name Graph::tensor(ValueId value) {
  if (const auto found = tensors_.find(value); found != tensors_.end()) return found->second;
  const Weight* weight = model_.find_weight(value);
  if (weight == nullptr) {
    const Name scalar = scalars_.at(value);
    return tensors_[value] = add("ScalarToTensor", {scalar, to_type_id(type(value).dtype)});
  }
  const Tensor& elements = weight->tensor;
  if (weight->kind == Weight::Kind::kConstant) {
    return tensors_[value] = constant(tensor_value(tensor_type(elements.sizes(), elements.dtype())
                                                       .elements(TensorField::kBytes, elements)));
  }
  const Name stored = append({.name = fmt::format("{}:{}", kGraphName, weight->name)});
  const Name loaded = add("Load", {stored, monad()});
  loads_.emplace_back(loaded);
  return tensors_[value] = loaded;
}

Name Graph::tensor(ValueId value, DType dtype) {
  if (type(value).dtype == dtype) return tensor(value);
  const auto found = casts_.find({value, dtype});
  return found != casts_.end() ? found->second
                               : casts_[{value, dtype}] = cast(tensor(value), dtype);
}

Name Graph::tensor(const Argument& argument, DType dtype) {
  const auto* value = std::get_if<ValueId>(&argument);
  return value != nullptr ? tensor(*value, dtype)
                          : filled({}, to_number(std::get<Boxed>(argument)).value(), dtype);
}

Name Graph::filled(IntList sizes, const Scalar& value, DType dtype) {
  std::string element(size_of(dtype), 0);
  value.store(element.data(), dtype);
  std::string bytes;
  for (int64_t i = 0; i < product(sizes); ++i) bytes += element;
  return constant(tensor_value(tensor_type(sizes, dtype).bytes(TensorField::kBytes, bytes)));
}

Setting Graph::scalar(const Int& integer) {
  const auto* value = std::get_if<ValueId>(&integer);
  if (value == nullptr) return std::get<int64_t>(integer);
  if (const auto found = scalars_.find(*value); found != scalars_.end()) return found->second;
  return scalars_[*value] = add("TensorToScalar", {tensor(*value, DType::kInt64)});
}

Setting Graph::size(ValueId value, int64_t dim) {
  const int64_t size = type(value).sizes[dim];
  if (size != kDynamic) return size;
  if (!shapes_.contains(value)) shapes_[value] = add("Shape", {tensor(value)});
  return item(shapes_[value], dim);
}

Setting Graph::tuple(List<Int> integers) {
  Shape fixed;
  std::vector<Setting> items;
  for (const Int& integer : integers) {
    if (const auto* number = std::get_if<int64_t>(&integer)) fixed.push_back(*number);
    items.push_back(scalar(integer));
  }
  return fixed.size() == items.size() ? Setting(fixed) : Setting(tuple(items));
}

// Consumes the JSON of one nesting. Empty for anything but tuples and lists of tensors.
std::optional<Name> Graph::nested_outputs(std::string_view& nesting, size_t& next, int depth) {
  constexpr int kDeepest = 16;
  const auto take = [&](std::string_view token) {
    const bool is_next = nesting.starts_with(token);
    if (is_next) nesting.remove_prefix(token.size());
    return is_next;
  };
  if (next < model_.outputs.size() && take(R"("tensor")"))
    return tensor(model_.outputs[next++].value);
  if (depth == kDeepest || !(take(R"({"tuple": [)") || take(R"({"list": [)"))) return {};
  std::vector<Setting> items;
  do {
    const std::optional<Name> item = nested_outputs(nesting, next, depth + 1);
    if (!item) return {};
    items.emplace_back(*item);
  } while (take(", "));
  return take("]}") ? std::optional(tuple(items)) : std::nullopt;
}

// A graph has one output, so several are a tuple.
Name Graph::result() {
  location_.clear();
  std::vector<Setting> outputs;
  outputs.reserve(model_.outputs.size());
  for (const Output& output : model_.outputs) outputs.emplace_back(tensor(output.value));
  Name result = outputs.size() == 1 ? tensor(model_.outputs.front().value) : tuple(outputs);
  if (const auto found = model_.metadata.find(kNestingKey); found != model_.metadata.end()) {
    constexpr std::string_view kField = R"("result": )";
    std::string_view nesting = found->second;
    const size_t start = nesting.rfind(kField);
    nesting = start == std::string_view::npos ? "" : nesting.substr(start + kField.size());
    size_t count = 0;
    const std::optional<Name> nested = nested_outputs(nesting, count, 0);
    if (nested && count == outputs.size()) result = *nested;
  }
  return result;
}

WireWriter Graph::encode_node(const Entry& entry) const {
  WireWriter node;
  for (const Name input : entry.inputs) node.bytes(NodeField::kInput, text_of(input));
  node.bytes(NodeField::kOutput, entry.name)
      .bytes(NodeField::kName, entry.name)
      .bytes(NodeField::kOperator, entry.operation);
  if (entry.value.size() > 0) {
    node.message(NodeField::kAttribute,
                 WireWriter(entry.value).bytes(AttributeField::kName, "value"));
  }
  if (!entry.location.empty()) node.bytes(NodeField::kScope, entry.location);
  return node;
}

WireWriter Graph::finish(Store store) {
  Name last = result();
  const bool gives_tuple = model_.outputs.empty() || last != tensor(model_.outputs.front().value);
  if (!loads_.empty()) {  // the result comes after every weight was read
    last = add("Depend", {last, add("UpdateState", {monad(), tuple(loads_)})},
               {{"side_effect_propagate", 1}});
  }
  std::vector<bool> is_needed(entries_.size());
  is_needed[static_cast<size_t>(last)] = true;
  for (size_t i = entries_.size(); i-- > 0;) {
    if (!is_needed[i]) continue;
    for (const Name input : entries_[i].inputs) is_needed[static_cast<size_t>(input)] = true;
  }

  WireWriter graph;
  std::set<std::string> operations;
  for (size_t i = 0; i < entries_.size(); ++i) {
    if (!is_needed[i] || entries_[i].operation.empty()) continue;
    graph.message(GraphField::kNode, encode_node(entries_[i]));
    operations.insert(entries_[i].operation);
  }
  graph.bytes(GraphField::kName, kGraphName);
  for (const auto& [name, value, tensor, kind] : model_.weights) {
    if (kind == Weight::Kind::kConstant) continue;
    WireWriter fields = store(tensor);
    fields.integers(TensorField::kSizes, tensor.sizes())
        .integer(TensorField::kType, to_data_type(tensor.dtype()))
        .bytes(TensorField::kName, fmt::format("{}:{}", kGraphName, name))
        .bytes(TensorField::kKey, name);
    if (kind == Weight::Kind::kBuffer) fields.bytes(TensorField::kNote, kBufferNote);
    graph.message(GraphField::kWeight, fields);
  }
  for (const Input& input : model_.inputs) {
    const ValueType& type = model_.type(input.value);
    graph.message(GraphField::kInput,
                  WireWriter()
                      .bytes(PortField::kName, text_of(tensor(input.value)))
                      .message(PortField::kTensor, tensor_type(type.sizes, type.dtype))
                      .bytes(PortField::kNote, note_on(input)));
  }
  WireWriter port;
  std::string names;
  for (const Output& output : model_.outputs) names += output.name + "\n";
  port.bytes(PortField::kName, text_of(last)).bytes(PortField::kNote, names);
  if (!gives_tuple) {
    const ValueType& type = model_.type(model_.outputs.front().value);
    port.message(PortField::kTensor, tensor_type(type.sizes, type.dtype));
  }
  graph.message(GraphField::kOutput, port);

  // The release is the oldest whose operators these are.
  WireWriter file;
  file.bytes(ModelField::kIrVersion, "0.1.1")
      .bytes(ModelField::kProducer, "MindSpore")
      .bytes(ModelField::kRelease, "2.4.0")
      .integer(ModelField::kLittleEndian, 1)
      .integer(ModelField::kVersion, 2);
  for (const auto& [operation, primitive] : primitives_) {
    if (operations.contains(operation)) file.message(ModelField::kPrimitive, primitive);
  }
  for (const auto& [key, text] : model_.metadata) {
    file.message(ModelField::kUserInfo,
                 WireWriter().bytes(MapField::kKey, key).bytes(MapField::kValue, text));
  }
  // Last, so that a file that is cut between two fields has no graph, and cannot pass for whole.
  return file.message(ModelField::kGraph, graph);
}

}  // namespace trivet::model::mindir
