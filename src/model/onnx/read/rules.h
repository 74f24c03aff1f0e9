#pragma once

// How each operator that is not a DirectOperator becomes ops.

#include "model/onnx/read/graph_builder.h"
#include "model/onnx/read/operation.h"

namespace trivet::model::onnx {

// A node's outputs, in order. Those that the node leaves out need not be there.
using Results = std::vector<ValueId>;

struct ReadRule {
  std::string_view type;
  Results (*read)(GraphBuilder& graph, const Operation& node);
  bool gives_sequence = false;  // the results are the items of one output
};

List<ReadRule> math_read_rules();
List<ReadRule> shape_read_rules();
List<ReadRule> indexing_read_rules();
List<ReadRule> window_read_rules();
List<ReadRule> resize_read_rules();
List<ReadRule> layer_read_rules();

// The operator's plain form, even if a rule stands in front of it.
Results read_direct(GraphBuilder& graph, const Operation& node);

// A list that was an attribute in older opsets, and is an input in newer ones; empty if absent.
inline Shape setting(GraphBuilder& graph, const Operation& node, std::string_view attribute,
                     size_t input) {
  if (node.has_input(input)) return graph.fixed_items(node.input(input));
  return node.has(attribute) ? node.integers(attribute) : Shape();
}

inline void require(bool condition, std::string_view feature) {
  TRIVET_CHECK_IMPLEMENTED(condition, "Trivet lacks {}", feature);
}

}  // namespace trivet::model::onnx
