#include "model/onnx/messages.h"

#include <algorithm>
#include <charconv>

#include "kernel/host.h"
#include "model/files/wire_reader.h"

namespace trivet::model::onnx {
namespace {

constexpr size_t kMostAttributes = 64;
constexpr size_t kMostOperands = 1 << 16;

bool is_standard(std::string_view domain) { return domain.empty() || domain == "ai.onnx"; }

std::pair<std::string_view, std::string_view> decode_entry(std::string_view encoded) {
  return {field_bytes(encoded, entry_field::kKey), field_bytes(encoded, entry_field::kValue)};
}

std::vector<ValueMessage::Dim> decode_dims(std::string_view shape) {
  std::vector<ValueMessage::Dim> dims;
  for_each_field(shape, value_field::kDim, [&](std::string_view encoded) {
    TRIVET_CHECK(std::ssize(dims) < kLargestRank, "a shape has over {} dims", kLargestRank);
    ValueMessage::Dim& dim = dims.emplace_back();
    for (WireReader field(encoded); field.next();) {
      if (field.number() == value_field::kDimValue) dim.size = field.integer();
      if (field.number() == value_field::kDimParam) dim.name = field.bytes();
    }
  });
  return dims;
}

template <class T>
std::string_view bytes_of(const std::vector<T>& items) {
  return {reinterpret_cast<const char*>(items.data()), items.size() * sizeof(T)};
}

// Integers, bools and the bits of halves are all stored as varints.
std::string narrowed(const std::vector<int64_t>& items, DType dtype) {
  std::string bytes;
  for (const int64_t item : items) {
    bytes.append(reinterpret_cast<const char*>(&item), std::min<size_t>(size_of(dtype), 8));
  }
  return bytes;
}

int64_t parse_count(std::string_view key, std::string_view text) {
  int64_t count = -1;
  const auto parsed = std::from_chars(text.begin(), text.end(), count);
  TRIVET_CHECK(parsed.ptr == text.end() && count >= 0,
               "the {} of external data must be a count of bytes, got {}", key, quote(text));
  return count;
}

Tensor external_tensor(std::string_view encoded, const InputFile& file, IntList sizes,
                       DType dtype) {
  std::string location;
  int64_t offset = 0;
  int64_t length = checked_byte_count(sizes, dtype);
  for_each_field(encoded, tensor_field::kExternalData, [&](std::string_view entry) {
    const auto [key, text] = decode_entry(entry);
    if (key == "location") location = text;
    if (key == "offset") offset = parse_count(key, text);
    if (key == "length") length = parse_count(key, text);
  });
  return file.external_tensor(location, offset, length, sizes, dtype);
}

}  // namespace

void for_each_field(std::string_view message, uint32_t number,
                    FunctionRef<void(std::string_view)> visit) {
  for (WireReader field(message); field.next();) {
    if (field.number() == number) visit(field.bytes());
  }
}

std::string_view field_bytes(std::string_view message, uint32_t number) {
  std::string_view last;
  for_each_field(message, number, [&](std::string_view bytes) { last = bytes; });
  return last;
}

ModelMessage::ModelMessage(std::string_view encoded) {
  for (WireReader field(encoded); field.next();) {
    if (field.number() == model_field::kGraph) graph = field.bytes();
    if (field.number() == model_field::kFunctions) has_functions = true;
    if (field.number() == model_field::kMetadata) metadata.push_back(decode_entry(field.bytes()));
    if (field.number() == model_field::kOpsetImport &&
        is_standard(field_bytes(field.bytes(), opset_field::kDomain))) {
      for (WireReader inner = field.message(); inner.next();) {
        if (inner.number() == opset_field::kVersion) opset = inner.integer();
      }
    }
  }
}

NodeMessage::NodeMessage(std::string_view encoded) {
  for (WireReader field(encoded); field.next();) {
    if (field.number() == node_field::kOpType) type = field.bytes();
    if (field.number() == node_field::kName) name = field.bytes();
    if (field.number() == node_field::kDomain) domain = field.bytes();
    if (field.number() == node_field::kInput) inputs.push_back(field.bytes());
    if (field.number() == node_field::kOutput) outputs.push_back(field.bytes());
    if (field.number() == node_field::kAttribute) {
      attributes.emplace_back(field_bytes(field.bytes(), attribute_field::kName), field.bytes());
    }
    TRIVET_CHECK(attributes.size() <= kMostAttributes, "a node has over {} attributes",
                 kMostAttributes);
    TRIVET_CHECK(inputs.size() + outputs.size() <= kMostOperands,
                 "a node has over {} inputs and outputs", kMostOperands);
  }
  if (is_standard(domain)) domain = {};
}

ValueMessage::ValueMessage(std::string_view encoded)
    : name(field_bytes(encoded, value_field::kName)) {
  const std::string_view type = field_bytes(encoded, value_field::kType);
  for (WireReader field(field_bytes(type, value_field::kTensorType)); field.next();) {
    if (field.number() == value_field::kElementType) element_type = field.integer();
    if (field.number() == value_field::kShape) dims = decode_dims(field.bytes());
  }
}

DType dtype_of(int64_t type_code) {
  const auto* found = std::ranges::find(kTypeCodes, type_code);
  TRIVET_CHECK_IMPLEMENTED(found != kTypeCodes.end(),
                           "Trivet has no strings and no types below 8 bits or of 8-bit floats, "
                           "got the element type {}",
                           type_code);
  return static_cast<DType>(found - kTypeCodes.begin());
}

Tensor decode_tensor(std::string_view encoded, const InputFile& file) {
  std::vector<int64_t> sizes;
  int64_t type = 0;
  bool is_external = false;
  std::string_view raw;
  std::vector<float> floats;
  std::vector<double> doubles;
  std::vector<int64_t> integers;
  for (WireReader field(encoded); field.next();) {
    switch (field.number()) {
      case tensor_field::kDims:
        field.append_to(sizes);
        TRIVET_CHECK(std::ssize(sizes) <= kLargestRank, "a tensor has over {} dims", kLargestRank);
        break;
      case tensor_field::kDataType: type = field.integer(); break;
      case tensor_field::kDataLocation: is_external = field.integer() == kExternalLocation; break;
      case tensor_field::kRawData: raw = field.bytes(); break;
      case tensor_field::kFloatData: field.append_to(floats); break;
      case tensor_field::kDoubleData: field.append_to(doubles); break;
      case tensor_field::kInt32Data:
      case tensor_field::kInt64Data:
      case tensor_field::kUInt64Data: field.append_to(integers); break;
      default: break;
    }
  }
  const DType dtype = dtype_of(type);
  if (is_external) return external_tensor(encoded, file, sizes, dtype);
  if (!raw.empty()) return file.tensor({raw}, sizes, dtype);
  if (real_dtype(dtype) == DType::kFloat32) return file.tensor({bytes_of(floats)}, sizes, dtype);
  if (real_dtype(dtype) == DType::kFloat64) return file.tensor({bytes_of(doubles)}, sizes, dtype);
  return file.tensor({narrowed(integers, dtype)}, sizes, dtype);
}

Tensor make_tensor(const void* elements, IntList sizes, DType dtype) {
  Tensor tensor = Tensor::empty(sizes, dtype, kCpu);
  if (tensor.numel() > 0) write_elements(elements, tensor.operand());
  return tensor;
}

}  // namespace trivet::model::onnx
