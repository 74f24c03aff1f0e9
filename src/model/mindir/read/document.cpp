#include "model/mindir/read/document.h"

#include "model/mindir/schema.h"

namespace trivet::model::mindir {
namespace {

Port parse_port(WireReader field) {
  Port port;
  while (field.next()) {
    if (field.number() == PortField::kName) port.name = field.bytes();
    if (field.number() == PortField::kNote) port.note = field.bytes();
    if (field.number() == PortField::kTensor) port.tensor = field.message();
  }
  TRIVET_CHECK(!port.name.empty(), "the file is damaged: an input or an output has no name");
  return port;
}

StoredNode parse_node(WireReader field) {
  StoredNode node;
  while (field.next()) {
    switch (field.number()) {
      case NodeField::kInput: node.inputs.push_back(field.bytes()); break;
      case NodeField::kOutput: node.name = field.bytes(); break;
      case NodeField::kOperator: node.operation = field.bytes(); break;
      case NodeField::kScope: node.scope = field.bytes(); break;
      case NodeField::kAttribute: node.attributes.push_back(field.message()); break;
      default: break;
    }
  }
  TRIVET_CHECK(!node.name.empty(), "the file is damaged: a node has no output");
  return node;
}

Function parse_function(WireReader field) {
  Function function;
  while (field.next()) {
    switch (field.number()) {
      case GraphField::kName: function.name = field.bytes(); break;
      case GraphField::kNode: function.nodes.push_back(parse_node(field.message())); break;
      case GraphField::kWeight: function.weights.push_back(field.message()); break;
      case GraphField::kInput: function.inputs.push_back(parse_port(field.message())); break;
      case GraphField::kOutput: function.outputs.push_back(parse_port(field.message())); break;
      default: break;
    }
  }
  TRIVET_CHECK(!function.outputs.empty(), "the file is damaged: a graph has no output");
  return function;
}

std::pair<std::string_view, Primitive> parse_primitive(WireReader field) {
  std::string_view key;
  Primitive primitive;
  while (field.next()) {
    if (field.number() == PrimitiveField::kName) key = field.bytes();
    if (field.number() == PrimitiveField::kOperator) primitive.operation = field.bytes();
    if (field.number() == PrimitiveField::kAttribute) {
      primitive.attributes.push_back(field.message());
    }
  }
  return {key, std::move(primitive)};
}

std::pair<std::string, std::string> parse_user_info(WireReader field) {
  std::pair<std::string, std::string> pair;
  while (field.next()) {
    if (field.number() == MapField::kKey) pair.first = checked_text(field.bytes());
    if (field.number() == MapField::kValue) pair.second = checked_text(field.bytes());
  }
  return pair;
}

// Whichever payload fields an attribute has, in the order of the file.
struct StoredAttribute {
  explicit StoredAttribute(WireReader field);
  bool is_old_result_type() const { return layout.starts_with("shape:"); }

  std::string_view name;
  std::string_view layout;
  int64_t type = 0;
  std::vector<int64_t> integers;
  std::vector<float> floats;
  std::vector<double> doubles;
  std::vector<std::string_view> texts;
  std::vector<WireReader> tensors;
  std::vector<WireReader> items;
};

StoredAttribute::StoredAttribute(WireReader field) {
  while (field.next()) {
    switch (field.number()) {
      case AttributeField::kName: name = field.bytes(); break;
      case AttributeField::kLayout: layout = field.bytes(); break;
      case AttributeField::kType: type = field.integer(); break;
      case AttributeField::kInteger:
      case AttributeField::kIntegers: field.append_to(integers); break;
      case AttributeField::kFloat:
      case AttributeField::kFloats: field.append_to(floats); break;
      case AttributeField::kDouble:
      case AttributeField::kDoubles: field.append_to(doubles); break;
      case AttributeField::kText:
      case AttributeField::kTexts: texts.push_back(field.bytes()); break;
      case AttributeField::kTensors: tensors.push_back(field.message()); break;
      case AttributeField::kItems: items.push_back(field.message()); break;
      default: break;
    }
  }
  const size_t count = integers.size() + floats.size() + doubles.size() + texts.size() +
                       tensors.size() + items.size();
  TRIVET_CHECK(count < Tuple::kLongest, "an attribute holds {} items", count);
}

std::vector<Item> plain_values(const StoredAttribute& attribute) {
  std::vector<Item> values;
  values.reserve(attribute.integers.size());
  for (const int64_t value : attribute.integers) {
    values.emplace_back(attribute.type == AttributeType::kBool ? Scalar(value != 0)
                                                               : Scalar(value));
  }
  for (const float value : attribute.floats) values.emplace_back(Scalar(value));
  for (const double value : attribute.doubles) values.emplace_back(Scalar(value));
  values.insert(values.end(), attribute.texts.begin(), attribute.texts.end());
  return values;
}

Item decode_value(const StoredAttribute& attribute, const InputFile& file, Builder& builder) {
  const int64_t type = attribute.type;
  const std::string_view layout = attribute.layout;
  if (type == AttributeType::kNone || layout.starts_with("none")) return {};
  if (type == AttributeType::kMemoryMonad || type == AttributeType::kIoMonad ||
      layout.starts_with("Monad:")) {
    return Monad{};
  }
  // The old encoding flattens nested sequences; no operator needs their nesting.
  if (layout.starts_with("scalar:Tuple") || layout.starts_with("scalar:List")) {
    return Tuple(plain_values(attribute));
  }
  if (type == AttributeType::kTuple || type == AttributeType::kList) {
    std::vector<Item> items;
    items.reserve(attribute.items.size());
    for (const WireReader& item : attribute.items) {
      items.push_back(decode_value(StoredAttribute(item), file, builder));
    }
    return Tuple(std::move(items));
  }
  if (attribute.tensors.size() == 1) {
    const StoredTensor tensor(attribute.tensors.front());
    if (tensor.bytes || tensor.external) return builder.add_constant(tensor.load(file));
    const std::optional<DType> dtype = from_data_type(tensor.data_type);
    return dtype ? Item(*dtype) : Item(Opaque{});
  }
  const std::vector<Item> values = plain_values(attribute);
  return values.size() == 1 && type < AttributeType::kTensors ? values.front() : Item(Opaque{});
}

}  // namespace

StoredTensor::StoredTensor(WireReader field) {
  while (field.next()) {
    switch (field.number()) {
      case TensorField::kName: name = field.bytes(); break;
      case TensorField::kNote: note = field.bytes(); break;
      case TensorField::kSizes: field.append_to(sizes); break;
      case TensorField::kType: data_type = field.integer(); break;
      case TensorField::kCompression: compression = field.integer(); break;
      case TensorField::kBytes: bytes = field.bytes(); break;
      case TensorField::kExternal: external = field.message(); break;
      default: break;
    }
  }
}

DType StoredTensor::dtype() const {
  const std::optional<DType> dtype = from_data_type(data_type);
  TRIVET_CHECK_IMPLEMENTED(dtype, "{} has MindIR's data type {}, for which Trivet has no dtype",
                           quote(name), data_type);
  return *dtype;
}

Tensor StoredTensor::load(const InputFile& file) const {
  TRIVET_CHECK_IMPLEMENTED(compression == 0, "{} is compressed, which Trivet does not undo",
                           quote(name));
  if (!external) return file.tensor({bytes.value_or("")}, sizes, dtype());
  std::string location;
  int64_t offset = 0;
  int64_t length = 0;
  for (WireReader field = *external; field.next();) {
    if (field.number() == ExternalField::kLocation) location = field.bytes();
    if (field.number() == ExternalField::kOffset) offset = field.integer();
    if (field.number() == ExternalField::kLength) length = field.integer();
  }
  return file.external_tensor(location, offset, length, sizes, dtype());
}

Document::Document(std::string_view contents) {
  constexpr int64_t kNewestVersion = 3;
  for (WireReader field(contents); field.next();) {
    switch (field.number()) {
      case ModelField::kGraph: graph = parse_function(field.message()); break;
      case ModelField::kFunction: functions.push_back(parse_function(field.message())); break;
      case ModelField::kPrimitive: primitives.insert(parse_primitive(field.message())); break;
      case ModelField::kUserInfo: user_info.insert(parse_user_info(field.message())); break;
      case ModelField::kLittleEndian:
        TRIVET_CHECK_IMPLEMENTED(field.integer() != 0, "it was written on a big-endian machine");
        break;
      case ModelField::kVersion:
        TRIVET_CHECK_IMPLEMENTED(field.integer() <= kNewestVersion,
                                 "it has MindIR version {}, and Trivet reads up to {}",
                                 field.integer(), kNewestVersion);
        break;
      default: break;
    }
  }
  TRIVET_CHECK(!graph.outputs.empty(), "the file is cut short or damaged: it has no graph");
}

Attributes decode(List<WireReader> attributes, const InputFile& file, Builder& builder) {
  Attributes values;
  for (const WireReader& field : attributes) {
    const StoredAttribute attribute(field);
    if (attribute.is_old_result_type()) continue;
    values[attribute.name] = decode_value(attribute, file, builder);
  }
  return values;
}

std::vector<std::optional<DType>> recorded_dtypes(const StoredNode& node) {
  std::vector<std::optional<DType>> dtypes;
  for (const WireReader& field : node.attributes) {
    const StoredAttribute attribute(field);
    if (!attribute.is_old_result_type() &&
        (attribute.name != "shape" || !attribute.layout.empty())) {
      continue;
    }
    for (const WireReader& tensor : attribute.tensors) {
      dtypes.push_back(from_data_type(StoredTensor(tensor).data_type));
    }
    for (const WireReader& item : attribute.items) {
      const std::vector<WireReader> tensors = StoredAttribute(item).tensors;
      dtypes.push_back(tensors.empty() ? std::nullopt
                                       : from_data_type(StoredTensor(tensors[0]).data_type));
    }
  }
  return dtypes;
}

}  // namespace trivet::model::mindir
