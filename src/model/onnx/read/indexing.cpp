// Operators that read or write elements by index. ONNX's indices may all be negative.

#include "model/calls.h"
#include "model/onnx/read/rules.h"

namespace trivet::model::onnx {
namespace {

Results read_gather(GraphBuilder& graph, const Operation& node) {
  const ValueId x = node.input(0);
  const ValueId indices = node.input(1);
  const int64_t axis = graph.axis(x, node.integer("axis", 0));
  const bool is_fixed = graph.knows_items(indices) && graph.constant(indices).defined();
  const ValueId result = is_fixed && graph.rank(indices) == 0
                             ? graph.select(x, axis, graph.fixed_items(indices)[0])
                             : graph.take(x, axis, indices);
  if (!is_fixed || graph.rank(x) != 1 || !graph.knows_items(x)) return {result};
  const Ints items = graph.items(x);
  Ints taken;
  for (const int64_t index : graph.fixed_items(indices)) {
    TRIVET_CHECK(!items.empty(), "cannot take item {} of an empty tensor", index);
    taken.push_back(items[wrap_dim(index, std::ssize(items))]);
  }
  return {graph.with_items(result, taken)};
}

ValueId from_front(GraphBuilder& graph, ValueId indices, const Int& size) {
  indices = graph.cast(indices, DType::kInt64);
  return graph.where(graph.binary("lt", indices, 0), graph.binary("add", indices, size), indices);
}

Results read_gather_elements(GraphBuilder& graph, const Operation& node) {
  const ValueId x = node.input();
  const int64_t axis = graph.axis(x, node.integer("axis", 0));
  const ValueId index = from_front(graph, node.input(1), graph.size(x, axis));
  return {graph.call("gather", {{"input", x}, {"dim", axis}, {"index", index}})};
}

Results read_scatter_elements(GraphBuilder& graph, const Operation& node) {
  const ValueId x = node.input();
  const int64_t axis = graph.axis(x, node.integer("axis", 0));
  std::vector<NamedArgument> arguments{
      {"input", x},
      {"dim", axis},
      {"index", from_front(graph, node.input(1), graph.size(x, axis))},
      {"src", node.input(2)}};
  const std::string_view reduction = node.text("reduction", "none");
  if (reduction == "none") return {graph.call("scatter", arguments)};
  require(is_among(reduction, {"add", "mul", "max", "min"}), "the reduction " + quote(reduction));
  arguments.emplace_back("reduce", reduction == "add"   ? "sum"
                                   : reduction == "mul" ? "prod"
                                   : reduction == "max" ? "amax"
                                                        : "amin");
  return {graph.call("scatter_reduce", arguments)};
}

// An index tensor for each leading dim of the data, from the coordinates in the last dim.
Results subscripts(GraphBuilder& graph, const Operation& node) {
  const ValueId indices = graph.cast(node.input(1), DType::kInt64);
  const int64_t batch_dims = node.integer("batch_dims", 0);
  const int64_t coordinates = graph.fixed_size(indices, -1);
  TRIVET_CHECK(batch_dims >= 0 && batch_dims < graph.rank(indices) &&
                   coordinates <= graph.rank(node.input()) - batch_dims,
               "{} coordinates after {} batch dims do not fit the data", coordinates, batch_dims);
  Results all;
  for (int64_t dim = 0; dim < batch_dims; ++dim) {
    const ValueId positions = graph.arange(graph.size(indices, dim));
    all.push_back(graph.with_trailing_dims(positions, graph.rank(indices) - 2 - dim));
  }
  for (int64_t i = 0; i < coordinates; ++i) all.push_back(graph.select(indices, -1, i));
  return all;
}

Results read_gather_nd(GraphBuilder& graph, const Operation& node) {
  return {graph.call("index", {{"input", node.input()}, {"indices", subscripts(graph, node)}})};
}

Results read_scatter_nd(GraphBuilder& graph, const Operation& node) {
  const std::string_view reduction = node.text("reduction", "none");
  require(reduction == "none" || reduction == "add", "the reduction " + quote(reduction));
  return {graph.call("index_put", {{"input", node.input()},
                                   {"indices", subscripts(graph, node)},
                                   {"values", node.input(2)},
                                   {"accumulate", reduction == "add"}})};
}

Results read_non_zero(GraphBuilder& graph, const Operation& node) {
  return {graph.permute(graph.unary("argwhere", node.input()), {1, 0})};
}

Results read_one_hot(GraphBuilder& graph, const Operation& node) {
  const Ints depth = graph.items(graph.cast(node.input(1), DType::kInt64));
  TRIVET_CHECK(depth.size() == 1, "the depth has {} elements", depth.size());
  const ValueId indices = from_front(graph, node.input(0), depth[0]);
  const int64_t rank = graph.rank(indices);
  const int64_t axis = wrap_dim(node.integer("axis", -1), rank + 1);
  const ValueId classes = graph.with_trailing_dims(graph.arange(depth[0]), rank - axis);
  return {graph.where(graph.binary("eq", graph.unsqueeze(indices, axis), classes),
                      graph.select(node.input(2), 0, 1), graph.select(node.input(2), 0, 0))};
}

constexpr auto kRules = std::to_array<ReadRule>({
    {"Gather", read_gather},
    {"GatherElements", read_gather_elements},
    {"GatherND", read_gather_nd},
    {"Scatter", read_scatter_elements},
    {"ScatterElements", read_scatter_elements},
    {"ScatterND", read_scatter_nd},
    {"NonZero", read_non_zero},
    {"OneHot", read_one_hot},
});

}  // namespace

List<ReadRule> indexing_read_rules() { return kRules; }

}  // namespace trivet::model::onnx
