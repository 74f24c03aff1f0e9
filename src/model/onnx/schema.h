#pragma once

// The numbers that ONNX's protobuf schema gives to the fields and the types that Trivet uses.

#include <array>
#include <cstdint>

#include "base/dtype.h"

namespace trivet::model::onnx {

namespace model_field {
enum : uint32_t {
  kIrVersion = 1,
  kProducerName = 2,
  kGraph = 7,
  kOpsetImport = 8,
  kMetadata = 14,
  kFunctions = 25,
};
}
namespace opset_field {
enum : uint32_t { kDomain = 1, kVersion = 2 };
}
namespace entry_field {
enum : uint32_t { kKey = 1, kValue = 2 };
}
namespace graph_field {
enum : uint32_t {
  kNode = 1,
  kName = 2,
  kInitializer = 5,
  kInput = 11,
  kOutput = 12,
  kSparseInitializer = 15,
};
}
namespace node_field {
enum : uint32_t {
  kInput = 1,
  kOutput = 2,
  kName = 3,
  kOpType = 4,
  kAttribute = 5,
  kDocString = 6,
  kDomain = 7,
};
}
// An attribute's type code is one less than the number of the field that holds its value.
namespace attribute_field {
enum : uint32_t {
  kName = 1,
  kFloat = 2,
  kInt = 3,
  kString = 4,
  kTensor = 5,
  kGraph = 6,
  kFloats = 7,
  kInts = 8,
  kStrings = 9,
  kType = 20,
};
}
namespace tensor_field {
enum : uint32_t {
  kDims = 1,
  kDataType = 2,
  kFloatData = 4,
  kInt32Data = 5,
  kInt64Data = 7,
  kName = 8,
  kRawData = 9,
  kDoubleData = 10,
  kUInt64Data = 11,
  kExternalData = 13,
  kDataLocation = 14,
};
}
// ValueInfoProto, and the four messages that nest in it down to a dim.
namespace value_field {
enum : uint32_t {
  kName = 1,
  kType = 2,
  kTensorType = 1,
  kElementType = 1,
  kShape = 2,
  kDim = 1,
  kDimValue = 1,
  kDimParam = 2,
};
}

inline constexpr int64_t kExternalLocation = 1;

// In the order of DType.
inline constexpr std::array<int64_t, kDTypeCount> kTypeCodes{9, 2,  4,  12, 13, 3,  5, 6,
                                                             7, 10, 16, 1,  11, 14, 15};
constexpr int64_t type_code(DType dtype) { return kTypeCodes[static_cast<size_t>(dtype)]; }

}  // namespace trivet::model::onnx
