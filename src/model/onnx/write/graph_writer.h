#pragma once

// Collects ONNX nodes for a model's ops. Equal nodes and equal constants are made once, and those
// that no output needs never reach the file, so a rule may give up half way.

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "model/model.h"

namespace trivet::model::onnx {

// A tensor in the graph. It gets its name when the file is written.
struct Edge {
  // For the result of an operator whose dtype is not that of its first input.
  Edge of(DType own) const { return {id, own}; }
  bool is_left_out() const { return id < 0; }

  int64_t id = -1;
  DType dtype = DType::kFloat32;
};
using Edges = std::vector<Edge>;

struct Attribute {
  template <std::integral Integer>
  Attribute(std::string_view name, Integer value) {
    set_integer(name, static_cast<int64_t>(value));
  }
  Attribute(std::string_view name, double value);
  Attribute(std::string_view name, std::string_view value);
  Attribute(std::string_view name, const Shape& values);
  Attribute(std::string_view name, const std::vector<std::string_view>& values);

  std::string encoded;

 private:
  void set_integer(std::string_view name, int64_t value);
};

struct GraphNode {
  std::string_view type;
  Edges inputs;
  Edges outputs;
  std::vector<std::string> attributes;
  std::string location;
};

class GraphWriter {
 public:
  GraphWriter(const Model& model, int64_t opset) : model_(model), opset_(opset) {}

  int64_t opset() const { return opset_; }
  const ValueType& type(ValueId value) const { return model_.type(value); }
  const ValueType& type(const Node& node, std::string_view parameter = "input") const {
    return type(node.value(parameter));
  }
  DType result_dtype(const Node& node) const { return type(node.result()).dtype; }

  Edge edge(ValueId value);
  Edge input(const Node& node, std::string_view parameter = "input") {
    return edge(node.value(parameter));
  }
  // A tensor or a number, in this dtype.
  Edge operand(const Argument& argument, DType dtype);
  Edge constant(const Scalar& number, DType dtype);
  Edge constant(const Tensor& tensor);

  // These give int64 vectors.
  Edge integers(IntList items);
  Edge computed_integers(const std::vector<Int>& items);
  Edge list(const Argument& argument);  // of an int or an int[]
  Edge sizes(ValueId value, int64_t first = 0, int64_t end = INT64_MAX);

  // The results have the dtype of the first input.
  Edge add(std::string_view type, List<Edge> inputs, List<Attribute> attributes = {});
  Edges add_with_outputs(std::string_view type, size_t count, List<Edge> inputs,
                         List<Attribute> attributes = {});
  // For an operator whose attribute `axes` became an input in the opset `since`.
  Edge add_with_axes(std::string_view type, Edge input, IntList axes, int64_t since,
                     std::vector<Attribute> attributes = {});

  Edge cast(Edge input, DType dtype);
  // Runtimes do little arithmetic on bools and narrow integers, so those are widened.
  Edge widened(Edge input) { return cast(input, working_dtype(input.dtype)); }
  static DType working_dtype(DType dtype);
  Edge cat(List<Edge> parts, int64_t axis);
  Edge full(Edge sizes, const Scalar& value, DType dtype);
  Edge slice(Edge input, int64_t axis, int64_t start, int64_t end);
  Edge squeeze(Edge input, IntList axes) { return add_with_axes("Squeeze", input, axes, 13); }
  Edge unsqueeze(Edge input, IntList axes) { return add_with_axes("Unsqueeze", input, axes, 13); }
  Edge transpose(Edge input, const Shape& order);

  // The rest serves the writer of the file.

  void set_location(std::string location) { location_ = std::move(location); }
  void bind(ValueId value, Edge edge) { edges_[value] = cast(edge, type(value).dtype); }
  Edge new_edge(DType dtype) { return {edge_count_++, dtype}; }
  const std::vector<GraphNode>& nodes() const { return nodes_; }
  const std::vector<std::pair<Edge, Tensor>>& constants() const { return constants_; }

 private:
  const Model& model_;
  int64_t opset_;
  std::string location_;
  int64_t edge_count_ = 0;
  std::map<ValueId, Edge> edges_;
  std::vector<GraphNode> nodes_;
  std::vector<std::pair<Edge, Tensor>> constants_;
  std::map<std::string, Edges> made_;  // by a description of the node or the constant
};

struct WriteRule {
  std::string_view ops;  // with spaces between
  // Gives the op's results in any dtypes, or nothing to be offered simpler ops instead.
  Edges (*write)(GraphWriter& graph, const Node& node);
};

Edges write_direct(GraphWriter& graph, const Node& node);
List<WriteRule> math_write_rules();
List<WriteRule> shape_write_rules();
List<WriteRule> layer_write_rules();

}  // namespace trivet::model::onnx
