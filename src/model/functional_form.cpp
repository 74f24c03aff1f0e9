#include "model/functional_form.h"

#include <algorithm>

#include "model/calls.h"
#include "model/terms.h"

namespace trivet::model {
namespace {

Node renamed(const Model& model, const Node& node, std::string_view op, size_t argument_count) {
  std::vector<GivenArgument> arguments;
  arguments.reserve(argument_count);
  for (size_t i = 0; i < argument_count; ++i) arguments.push_back({{}, node.arguments[i]});
  return make_node(model, op, arguments);
}

// As many of the elements as `zeros` has room for, and then those.
ValueId resized(const Term& elements, const Term& zeros) {
  const Term room = call("ravel", {zeros});
  const Term both = call("cat", {Terms{call("ravel", {elements}), room}});
  const Term kept = call("slice", {both, 0, {}, call("size_as_tensor", {room, 0})});
  return call("reshape_as", {kept, zeros}).value();
}

}  // namespace

Node portable(const Model& model, Node node) {
  const std::string_view op = node.name();
  const size_t count = node.arguments.size();
  // A value that replaces a written tensor need not have its strides.
  if (op == "view" && node.takes("size")) return renamed(model, node, "reshape", count);
  if (op == "view_as") return renamed(model, node, "reshape_as", count);
  if (op == "empty") return renamed(model, node, "zeros", count);
  if (op == "empty_like") return renamed(model, node, "zeros_like", count);
  if (op == "new_empty") return renamed(model, node, "new_zeros", count);
  if (op == "to" && node.takes("other")) return renamed(model, node, "type_as", 2);
  if (op == "to" && node.has("dtype")) {
    return make_node(model, op, {{"input", node["input"]}, {"dtype", node["dtype"]}});
  }
  if (is_among(op, {"to", "cpu", "cuda", "npu"})) return renamed(model, node, "alias", 1);
  if (op == "data") return renamed(model, node, "detach", 1);
  return node;
}

bool changes_layout(const Op& op) {
  return is_among(op.name,
                  {"squeeze_", "unsqueeze_", "transpose_", "t_", "as_strided_", "detach_"});
}

const Op* out_of_place(const Op& op) {
  std::string_view name = op.name;
  name.remove_suffix(1);
  const auto same = [](const Parameter& a, const Parameter& b) {
    return std::string_view(a.name) == b.name &&
           (a.type == b.type || (a.type == BoxType::kTensor && b.type == BoxType::kTensorOrScalar));
  };
  const auto twin = std::ranges::find_if(all_ops(), [&](const Op* other) {
    return other->name == name && std::ranges::equal(op.parameters, other->parameters, same);
  });
  return twin != all_ops().end() ? *twin : nullptr;
}

ValueId written_value(Node node) {
  const Term before(node.arguments.front());
  const std::string_view op = node.name();
  if (op == "zero_") return call("zeros_like", {before}).value();
  if (op == "copy_" || op == "fill_") {
    const Term source(node.arguments[1]);
    if (source.is_fixed()) return call("full_like", {before, source}).value();
    return call("clone", {call("expand_as", {call("type_as", {source, before}), before})}).value();
  }
  if (op == "resize_") return resized(before, call("new_zeros", {before, Term(node["size"])}));
  if (op == "resize_as_") {
    const Term like = call("zeros_like", {Term(node.arguments[1])});
    return resized(before, call("type_as", {like, before}));
  }
  // `bernoulli` without the `_` draws from its input, and takes no rate beside it.
  const Op* twin = op == "bernoulli_" ? nullptr : out_of_place(*node.op);
  if (twin == nullptr) return Emitter::current().add(std::move(node)).front();
  node.op = twin;
  return call("type_as", {Emitter::current().add(std::move(node)).front(), before}).value();
}

}  // namespace trivet::model
