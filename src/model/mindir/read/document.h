#pragma once

// A MindIR file taken apart, but not yet understood. It borrows the file's bytes.

#include <map>
#include <optional>

#include "model/builder.h"
#include "model/files/input_file.h"
#include "model/files/wire_reader.h"
#include "model/mindir/read/item.h"

namespace trivet::model::mindir {

struct StoredTensor {
  explicit StoredTensor(WireReader field);
  DType dtype() const;
  Tensor load(const InputFile& file) const;

  std::string_view name;
  std::string_view note;
  std::vector<int64_t> sizes;
  int64_t data_type = 0;
  int64_t compression = 0;
  std::optional<std::string_view> bytes;
  std::optional<WireReader> external;
};

// An input or an output of a function.
struct Port {
  std::string_view name;
  std::string_view note;
  std::optional<WireReader> tensor;
};

struct StoredNode {
  std::string_view name;
  std::string_view operation;
  std::string_view scope;
  std::vector<std::string_view> inputs;
  std::vector<WireReader> attributes;
};

struct Function {
  std::string_view name;
  std::vector<Port> inputs;
  std::vector<WireReader> weights;
  std::vector<StoredNode> nodes;
  std::vector<Port> outputs;
};

struct Primitive {
  std::string_view operation;
  std::vector<WireReader> attributes;
};

struct Document {
  explicit Document(std::string_view contents);

  Function graph;
  std::vector<Function> functions;
  std::map<std::string_view, Primitive> primitives;
  std::map<std::string, std::string> user_info;
};

using Attributes = std::map<std::string_view, Item>;

// Decodes values in the encoding of any release. Tensors among them become constants.
Attributes decode(List<WireReader> attributes, const InputFile& file, Builder& builder);
// The dtypes that a node records for its tensor, or for each item of its tuple.
std::vector<std::optional<DType>> recorded_dtypes(const StoredNode& node);

}  // namespace trivet::model::mindir
