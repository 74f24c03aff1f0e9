#pragma once

// The numbers of MindIR's protobuf schema, as far as Trivet uses them.

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "base/dtype.h"
#include "base/list.h"

namespace trivet::model::mindir {

struct ModelField {
  enum : uint32_t {
    kIrVersion = 1,
    kProducer = 2,
    kRelease = 5,
    kGraph = 7,
    kFunction = 8,
    kLittleEndian = 10,
    kPrimitive = 12,
    kVersion = 13,
    kUserInfo = 14,
  };
};
struct MapField {
  enum : uint32_t { kKey = 1, kValue = 2 };
};
struct GraphField {
  enum : uint32_t { kNode = 1, kName = 2, kWeight = 3, kInput = 5, kOutput = 6 };
};
struct NodeField {
  enum : uint32_t { kInput = 1, kOutput = 2, kName = 3, kOperator = 4, kAttribute = 5, kScope = 7 };
};
struct PrimitiveField {
  enum : uint32_t { kName = 1, kOperator = 2, kAttribute = 3, kKind = 5 };
};
// Trivet's note on an input has a line for each dim: a size that it is known to take, a space and
// its name. The note on the output has a line with the name of each tensor.
struct PortField {
  enum : uint32_t { kName = 1, kTensor = 2, kNote = 3 };
};
// Trivet's note on a weight is kBufferNote, if it is not trained.
struct TensorField {
  enum : uint32_t {
    kSizes = 1,
    kType = 2,
    kName = 7,
    kNote = 8,
    kBytes = 9,
    kExternal = 12,
    kKey = 13,
    kCompression = 16,
  };
};
struct ExternalField {
  enum : uint32_t { kLocation = 1, kOffset = 2, kLength = 3 };
};
struct AttributeField {
  enum : uint32_t {
    kName = 1,
    kFloat = 2,
    kInteger = 3,
    kDouble = 4,
    kText = 5,
    kFloats = 8,
    kDoubles = 9,
    kIntegers = 10,
    kTexts = 11,
    kTensors = 12,
    kLayout = 15,  // up to release 1.6, such as "scalar:Tuple[value1,value2,],"
    kType = 16,
    kItems = 17,
  };
};
struct AttributeType {
  enum : int64_t {
    kFloat = 1,
    kInt64 = 7,
    kText = 8,
    kBool = 9,
    kTensors = 19,
    kTuple = 20,
    kList = 21,
    kMemoryMonad = 23,
    kIoMonad = 24,
    kNone = 25,
  };
};

inline constexpr const char* kBufferNote = "buffer";
// In a model's metadata, how Python nests its inputs and outputs: see python/trivet/_nesting.py.
inline constexpr const char* kNestingKey = "trivet.nesting";
// How an operator refers to a primitive, a function or a computed function.
inline constexpr std::string_view kReference = "REF::";

// Settings that were strings up to release 2.2 are now their places in these lists.
using Choices = std::array<std::string_view, 3>;
inline constexpr Choices kPadModes{"pad", "same", "valid"};
inline constexpr Choices kRoundings{"", "trunc", "floor"};
inline constexpr Choices kSamplings{"bilinear", "nearest", "bicubic"};
inline constexpr Choices kGridPaddings{"zeros", "border", "reflection"};
inline constexpr int64_t kNchw = 0;
inline constexpr int64_t kNhwc = 1;

// An operator that is an op under another name, and takes nothing but tensors.
struct Elementwise {
  // The dtype that its operands must have.
  enum Operands : uint8_t { kOfResult, kPromoted, kTruths };

  std::string_view name;
  std::string_view op;
  Operands operands = kOfResult;
};
List<Elementwise> elementwise_operators();

// The pieces of a text, without the separators. None follows a separator at the end.
std::vector<std::string_view> split(std::string_view text, char separator = ' ');

// A dtype has one number in a tensor's header, and another as an operator's input.
std::optional<DType> from_data_type(int64_t number);
int64_t to_data_type(DType dtype);
std::optional<DType> from_type_id(int64_t number);
int64_t to_type_id(DType dtype);

}  // namespace trivet::model::mindir
