#pragma once

// ONNX's messages, decoded one level at a time. They borrow from the file, and an inner message
// stays encoded until it is needed, so a file's contents cost little memory and no recursion.

#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "model/files/input_file.h"
#include "model/onnx/schema.h"

namespace trivet::model::onnx {

// No real model comes near it, and it keeps the work on each node small.
inline constexpr int64_t kLargestRank = 64;

struct ModelMessage {
  explicit ModelMessage(std::string_view encoded);

  std::string_view graph;
  int64_t opset = 0;  // of the standard domain
  bool has_functions = false;
  std::vector<std::pair<std::string_view, std::string_view>> metadata;
};

struct NodeMessage {
  explicit NodeMessage(std::string_view encoded);

  std::string_view type;
  std::string_view name;
  std::string_view domain;               // empty for the standard one
  std::vector<std::string_view> inputs;  // an empty name stands for one that is left out
  std::vector<std::string_view> outputs;
  std::vector<std::pair<std::string_view, std::string_view>> attributes;  // name and message
};

struct ValueMessage {
  explicit ValueMessage(std::string_view encoded);

  struct Dim {
    int64_t size = -1;
    std::string_view name;
  };

  std::string_view name;
  int64_t element_type = 0;  // 0 for anything but a tensor
  std::optional<std::vector<Dim>> dims;
};

// Calls `visit` with each occurrence of a field that holds a string or a message.
void for_each_field(std::string_view message, uint32_t number,
                    FunctionRef<void(std::string_view)> visit);
// The last occurrence, or nothing.
std::string_view field_bytes(std::string_view message, uint32_t number);

DType dtype_of(int64_t type_code);
Tensor decode_tensor(std::string_view encoded, const InputFile& file);
// A copy of the elements, on the CPU.
Tensor make_tensor(const void* elements, IntList sizes, DType dtype);

}  // namespace trivet::model::onnx
