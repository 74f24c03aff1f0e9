#pragma once

// From a name and arguments to a node, and from a node to a call of its op.

#include <initializer_list>

#include "model/model.h"

namespace trivet::model {

struct GivenArgument {
  std::string_view name;  // empty for one given by position
  Argument value;
};

// For the first overload that takes the arguments. The node has no results yet.
Node make_node(const Model& model, std::string_view op, List<GivenArgument> arguments);

std::optional<size_t> find_parameter(const Op& op, std::string_view name);
std::optional<Scalar> to_number(const Boxed& box);
bool is_none(const Argument& argument);
bool is_among(std::string_view name, std::initializer_list<std::string_view> names);

inline bool is_in_place(const Op& op) { return std::string_view(op.name).ends_with('_'); }
// Whether the op reads its input's sizes, and none of its elements.
bool reads_sizes(const Node& node);
// Whether the node is arithmetic on sizes, which Python would have done on numbers.
bool gives_number(const Model& model, const Node& node);
// Whether the op is given the elements of this argument, not a tensor.
bool is_read_on_host(const Model& model, const Node& node, size_t argument);

// The tensor's elements as the number or the list that the parameter takes.
Boxed read_argument(const Node& node, const Parameter& parameter, const Tensor& tensor);

// Where a call finds its operands.
struct Operands {
  FunctionRef<Tensor(ValueId)> tensor;
  FunctionRef<Tensor(ValueId)> numbers;  // for an argument that is read on the host
  DeviceId device;                       // of what the op makes from nothing
};

// The boxes refer to the node's strings.
std::vector<Boxed> box_arguments(const Model& model, const Node& node, const Operands& operands);
std::vector<Tensor> tensors_in(Boxed result);
inline std::vector<Tensor> evaluate(const Model& model, const Node& node,
                                    const Operands& operands) {
  return tensors_in(node.op->call(box_arguments(model, node, operands).data()));
}

// Throws unless the op gave as many results as the node names.
void check_result_count(const Node& node, size_t count);
// The error with the node's location after its message.
Error located(const Error& error, const Node& node);

}  // namespace trivet::model
