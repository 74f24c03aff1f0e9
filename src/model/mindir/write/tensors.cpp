// The ops that reduce, rearrange, index or make tensors.

#include <algorithm>

#include "model/mindir/schema.h"
#include "model/mindir/write/graph.h"

namespace trivet::model::mindir {
namespace {

using N = const Node&;
using Result = std::optional<Name>;

DType result_dtype(Graph& graph, N node) { return graph.type(node.result()).dtype; }
Name input(Graph& graph, N node) { return graph.tensor(node.value("input")); }
// In the dtype of the result.
Name operand(Graph& graph, N node, const char* parameter = "input") {
  return graph.tensor(node[parameter], result_dtype(graph, node));
}
Name index(Graph& graph, N node) { return graph.tensor(node.value("index"), DType::kInt64); }
int64_t rank(Graph& graph, N node) { return graph.type(node.value("input")).rank(); }
int64_t dim(Graph& graph, N node) { return wrap_dim(node.integer("dim"), rank(graph, node)); }
Setting list(Graph& graph, N node, const char* parameter) {
  return graph.tuple(node.computed_integers(parameter));
}

Result choose(Graph& graph, N node) {
  if (!node.takes("other")) return {};
  return graph.add("Select", {graph.tensor(node["condition"], DType::kBool), operand(graph, node),
                              operand(graph, node, "other")});
}

Result round(Graph& graph, N node) {
  if (!is_floating(result_dtype(graph, node))) return input(graph, node);
  return graph.add("Round", {input(graph, node), node.integer("decimals")});
}

// Reductions

// No dims mean all, here and there.
Shape reduced_dims(Graph& graph, N node) {
  if (!node.has("dim") || rank(graph, node) == 0) return {};
  const auto* dims = std::get_if<Shape>(&node.boxed("dim"));
  return dims != nullptr ? wrap_dims(*dims, rank(graph, node)) : Shape{dim(graph, node)};
}

Result reduce(Graph& graph, N node) {
  static const std::map<std::string_view, std::string_view> kOperators{
      {"sum", "ReduceSum"},  {"mean", "ReduceMean"}, {"prod", "ReduceProd"},
      {"amax", "ReduceMax"}, {"max", "ReduceMax"},   {"amin", "ReduceMin"},
      {"min", "ReduceMin"},  {"any", "ReduceAny"},   {"all", "ReduceAll"}};
  if (node.takes("other")) {
    return graph.add(node.name() == "max" ? "Maximum" : "Minimum",
                     {operand(graph, node), operand(graph, node, "other")});
  }
  const bool is_logical = node.name() == "any" || node.name() == "all";
  if (node.results.size() > 1 || (is_logical && result_dtype(graph, node) != DType::kBool))
    return {};
  const Shape dims = reduced_dims(graph, node);
  if (is_logical && node.has("dim") && dims.empty()) return operand(graph, node);
  std::vector<Setting> inputs{operand(graph, node), dims,
                              node.has("keepdim") && node.flag("keepdim")};
  if (node.name() == "sum") inputs.emplace_back(false);  // whether no dims mean none
  return graph.add(kOperators.at(node.name()), inputs);
}

// The ops take a 0-dim tensor for one of a single element, and the operators do not.
Name only_position(Graph& graph) { return graph.filled({}, 0, DType::kInt64); }

Result arg_reduce(Graph& graph, N node) {
  if (rank(graph, node) == 0) return only_position(graph);
  if (!node.has("dim")) return {};
  const Name found = graph.add(node.name() == "argmax" ? "Argmax" : "Argmin",
                               {input(graph, node), dim(graph, node), to_type_id(DType::kInt64)});
  return node.flag("keepdim") ? graph.add("ExpandDims", {found, dim(graph, node)}) : found;
}

Result sort(Graph& graph, N node) {
  if (rank(graph, node) == 0) return graph.tuple({input(graph, node), only_position(graph)});
  return graph.add("Sort", {input(graph, node)},
                   {{"axis", dim(graph, node)}, {"descending", node.flag("descending")}});
}

// As x[start:end:step] along one dim.
Name sliced(Graph& graph, Name x, int64_t dim, const std::optional<Int>& start,
            const std::optional<Int>& end, const Int& step) {
  const auto last_of = [&](int64_t others, const Int& last) {
    std::vector<Int> items(dim, others);
    items.push_back(last);
    return graph.tuple(items);
  };
  // A set bit leaves that end of that dim open.
  const auto mask = [&](bool is_given) { return (int64_t{is_given ? 1 : 2} << dim) - 1; };
  return graph.add("StridedSlice",
                   {x, last_of(0, start.value_or(0)), last_of(0, end.value_or(0)), last_of(1, step),
                    mask(start.has_value()), mask(end.has_value()), 0, 0, 0});
}

// The operator takes only the largest of the last dim.
Result top_k(Graph& graph, N node) {
  if (rank(graph, node) == 0) return sort(graph, node);
  const Int count = node.computed_integer("k");
  const int64_t along = dim(graph, node);
  if (node.flag("largest") && along + 1 == rank(graph, node)) {
    return graph.add("TopK", {input(graph, node), graph.scalar(count)}, {{"sorted", true}});
  }
  const Name sorted = graph.add("Sort", {input(graph, node)},
                                {{"axis", along}, {"descending", node.flag("largest")}});
  const auto first = [&](int64_t i) {
    return sliced(graph, graph.item(sorted, i), along, {}, count, 1);
  };
  return graph.tuple({first(0), first(1)});
}

Result scan(Graph& graph, N node) {
  if (rank(graph, node) == 0) return operand(graph, node);
  return graph.add(node.name() == "cumsum" ? "CumSum" : "CumProd",
                   {operand(graph, node), dim(graph, node), false, false});
}

// Shapes

Result slice(Graph& graph, N node) {
  const auto bound = [&](const char* name) {
    return node.has(name) ? std::optional(node.computed_integer(name)) : std::nullopt;
  };
  return sliced(graph, input(graph, node), dim(graph, node), bound("start"), bound("end"),
                node.computed_integer("step"));
}

// MindSpore crashes on a -1 that stands for a dynamic size.
Result expand(Graph& graph, N node) {
  const std::vector<Int> wanted = node.computed_integers("size");
  std::vector<Setting> sizes;
  for (int64_t dim = rank(graph, node) - std::ssize(wanted); const Int& size : wanted) {
    sizes.push_back(size == Int(-1) ? graph.size(node.value("input"), dim) : graph.scalar(size));
    ++dim;
  }
  const ValueType type = graph.type(node.result());
  return graph.add("BroadcastTo", {input(graph, node),
                                   type.is_static() ? Setting(type.sizes) : graph.tuple(sizes)});
}

Result flip(Graph& graph, N node) {
  const Shape dims = node.integers("dims");
  if (rank(graph, node) == 0 || dims.empty()) return input(graph, node);
  return graph.add("ReverseV2", {input(graph, node), dims});
}

Result squeeze(Graph& graph, N node) {
  const Shape sizes = graph.type(node.value("input")).sizes;
  Shape dims;
  for (const int64_t each :
       node.has("dim") ? reduced_dims(graph, node) : all_dims(std::ssize(sizes))) {
    if (sizes[each] == 1) dims.push_back(each);
  }
  return dims.empty() ? input(graph, node) : graph.add("Squeeze", {input(graph, node), dims});
}

Result concatenate(Graph& graph, N node) {
  std::vector<Setting> pieces;
  for (const ValueId piece : node.values("tensors")) {
    pieces.emplace_back(graph.tensor(piece, result_dtype(graph, node)));
  }
  return graph.add("Concat", {graph.tuple(pieces), node.integer("dim")});
}

Result pad(Graph& graph, N node) {
  const std::string mode = node.takes("mode") ? node.text("mode") : "constant";
  const bool is_constant = mode == "constant";
  if (rank(graph, node) > (is_constant ? 5 : 4)) return {};
  if (!is_constant) {  // the operator then adds to at most two dims, and never crops
    const Shape amounts = node.integers("pad");
    if (amounts.size() > 4 || std::ranges::any_of(amounts, [](int64_t x) { return x < 0; }))
      return {};
  }
  if (node.computed_integers("pad").empty()) return input(graph, node);
  Setting value;
  if (is_constant) {
    value = node.has("value") ? operand(graph, node, "value")
                              : graph.filled({}, 0, result_dtype(graph, node));
  }
  return graph.add(
      "PadV3", {input(graph, node), list(graph, node, "pad"), value},
      {{"mode", mode == "replicate" ? "edge" : mode.c_str()}, {"paddings_contiguous", true}});
}

Result arange(Graph& graph, N node) {
  // MindSpore's default. Trivet reads a range of any length.
  constexpr int64_t kLongest = 1'000'000;
  if (!node.takes("start") || result_dtype(graph, node) != DType::kInt64) return {};
  const auto bound = [&](const char* name) { return graph.scalar(node.computed_integer(name)); };
  const int64_t length = graph.type(node.result()).sizes.front();
  return graph.add("Range",
                   {bound("start"), bound("end"), bound("step"), std::max(length, kLongest)});
}

// Indexing

Name taken(Graph& graph, Name x, Name positions, int64_t dim) {
  return graph.add("Gather", {x, positions, dim, 0});
}

Result select(Graph& graph, N node) {
  return taken(graph, input(graph, node), graph.tensor(node["index"], DType::kInt64),
               dim(graph, node));
}

Result index_select(Graph& graph, N node) {
  if (rank(graph, node) == 0) return input(graph, node);
  Name positions = index(graph, node);
  if (graph.type(node.value("index")).rank() == 0)
    positions = graph.add("ExpandDims", {positions, 0});
  return taken(graph, input(graph, node), positions, dim(graph, node));
}

Result embedding(Graph& graph, N node) {
  if (node.has("max_norm")) return {};
  return taken(graph, graph.tensor(node.value("weight")), input(graph, node), 0);
}

// Lowering brings every indexed write to this form, in which all three operands are vectors.
Result index_put(Graph& graph, N node) {
  const ValueId places = node.values("indices").back();
  if (rank(graph, node) != 1 || places == kNoValue || node.is_fixed("values") ||
      graph.type(places).rank() != 1 || graph.type(places).dtype != DType::kInt64 ||
      graph.type(node.value("values")).rank() != 1) {
    return {};
  }
  const Name given = graph.tensor(places);
  const Name length =
      graph.add("ScalarToTensor", {graph.size(node.value("input"), 0), to_type_id(DType::kInt64)});
  const Name is_from_end = graph.add("Less", {given, graph.filled({}, 0, DType::kInt64)});
  const Name positions =
      graph.add("Select", {is_from_end, graph.add("Add", {given, length}), given});
  const Name values = graph.add(
      "BroadcastTo", {operand(graph, node, "values"), graph.tuple({graph.size(places, 0)})});
  return graph.add(node.flag("accumulate") ? "TensorScatterAdd" : "TensorScatterUpdate",
                   {input(graph, node), graph.add("ExpandDims", {positions, 1}), values});
}

constexpr auto kRules = std::to_array<WriteRule>({
    {"to", [](Graph& g, N n) -> Result { return operand(g, n); }},
    {"where", choose},
    {"round", round},
    {"shape_as_tensor",
     [](Graph& g, N n) -> Result { return g.add("TensorShape", {input(g, n)}); }},

    {"sum mean prod amax amin max min any all", reduce},
    {"argmax argmin", arg_reduce},
    {"sort", sort},
    {"topk", top_k},
    {"cumsum cumprod", scan},

    {"reshape",
     [](Graph& g, N n) -> Result { return g.add("Reshape", {input(g, n), list(g, n, "shape")}); }},
    {"permute",
     [](Graph& g, N n) -> Result {
       return g.add("Transpose", {input(g, n), wrap_dims(n.integers("dims"), rank(g, n))});
     }},
    {"expand", expand},
    {"unsqueeze",
     [](Graph& g, N n) -> Result { return g.add("ExpandDims", {input(g, n), n.integer("dim")}); }},
    {"flip", flip},
    {"squeeze", squeeze},
    {"slice", slice},
    {"cat", concatenate},
    {"pad constant_pad_nd pad_from_edges", pad},
    {"full",
     [](Graph& g, N n) -> Result {
       return g.add("BroadcastTo", {operand(g, n, "fill_value"), list(g, n, "size")});
     }},
    {"arange", arange},

    {"select", select},
    {"index_select", index_select},
    {"embedding", embedding},
    {"gather",
     [](Graph& g, N n) -> Result {
       return g.add("GatherD", {input(g, n), dim(g, n), index(g, n)});
     }},
    {"argwhere", [](Graph& g, N n) -> Result { return g.add("NonZero", {input(g, n)}); }},
    {"index_put", index_put},
});

}  // namespace

List<WriteRule> tensor_write_rules() { return kRules; }

}  // namespace trivet::model::mindir
