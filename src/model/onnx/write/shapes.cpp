// Ops that make tensors, or change only where their elements stand.

#include <algorithm>

#include "model/onnx/write/graph_writer.h"

namespace trivet::model::onnx {
namespace {

int64_t dim_of(const GraphWriter& graph, const Node& node) {
  return wrap_dim(node.integer("dim"), graph.type(node).rank());
}

// `bind` converts it.
Edges write_conversion(GraphWriter& graph, const Node& node) { return {graph.input(node)}; }

Edges write_shape(GraphWriter& graph, const Node& node) {
  const Edge shape = graph.sizes(node.value("input"));
  if (!node.takes("dim")) return {shape};
  return {graph.add("Gather", {shape, graph.operand(node["dim"], DType::kInt64)})};
}

Edges write_full(GraphWriter& graph, const Node& node) {
  const Edge value = graph.operand(node["fill_value"], graph.result_dtype(node));
  return {graph.add("Expand", {value, graph.list(node["size"])})};
}

Edges write_empty(GraphWriter& graph, const Node& node) {
  const Edge sizes =
      node.takes("size") ? graph.list(node["size"]) : graph.sizes(node.value("input"));
  return {graph.full(sizes, 0, graph.result_dtype(node))};
}

Edges write_arange(GraphWriter& graph, const Node& node) {
  if (!node.takes("start") || graph.result_dtype(node) != DType::kInt64) return {};
  const auto bound = [&](const char* name) {
    const Edge number = graph.operand(node[name], DType::kInt64);
    if (node.is_fixed(name) || graph.type(node, name).rank() == 0) return number;
    return graph.add("Reshape", {number, graph.integers({})});
  };
  return {graph.add("Range", {bound("start"), bound("end"), bound("step")})};
}

// Unless told otherwise, Reshape takes a 0 to mean the input's own size.
Edges write_reshape(GraphWriter& graph, const Node& node) {
  const bool has_zero = std::ranges::count(graph.type(node.result()).sizes, 0) > 0;
  if (has_zero) {
    return {graph.full(graph.add("Abs", {graph.list(node["shape"])}), 0, graph.result_dtype(node))};
  }
  std::vector<Attribute> attributes;
  if (!node.is_fixed("shape") && graph.opset() >= 14) attributes.emplace_back("allowzero", 1);
  return {graph.add("Reshape", {graph.input(node), graph.list(node["shape"])}, attributes)};
}

Edges write_flatten(GraphWriter& graph, const Node& node) {
  const int64_t rank = graph.type(node).rank();
  const bool keeps_only_batch = rank > 1 && wrap_dim(node.integer("start_dim"), rank) == 1 &&
                                wrap_dim(node.integer("end_dim"), rank) == rank - 1;
  return keeps_only_batch ? Edges{graph.add("Flatten", {graph.input(node)})} : Edges();
}

Edges write_squeeze(GraphWriter& graph, const Node& node) {
  const Shape& sizes = graph.type(node).sizes;
  const int64_t rank = std::ssize(sizes);
  Shape named = all_dims(rank);
  if (node.takes("dim") && rank > 0) {
    const auto* dims = std::get_if<Shape>(&node.boxed("dim"));
    named = dims != nullptr ? wrap_dims(*dims, rank) : Shape{dim_of(graph, node)};
  }
  Shape axes;
  for (const int64_t dim : named) {
    if (sizes[dim] == 1) axes.push_back(dim);
  }
  std::ranges::sort(axes);
  return {graph.squeeze(graph.input(node), axes)};
}

Edges write_unsqueeze(GraphWriter& graph, const Node& node) {
  const int64_t axis = wrap_dim(node.integer("dim"), graph.type(node).rank() + 1);
  return {graph.unsqueeze(graph.input(node), {axis})};
}

Edges write_permute(GraphWriter& graph, const Node& node) {
  const Shape order = wrap_dims(node.integers("dims"), graph.type(node).rank());
  return {graph.transpose(graph.input(node), order)};
}

// Expand keeps a size for a 1, where the op does so for a -1.
Edges write_expand(GraphWriter& graph, const Node& node) {
  if (std::holds_alternative<ValueId>(node["size"])) {
    return {graph.add("Expand", {graph.input(node), graph.add("Abs", {graph.list(node["size"])})})};
  }
  std::vector<Int> sizes = node.computed_integers("size");
  std::ranges::replace(sizes, Int(-1), Int(1));
  return {graph.add("Expand", {graph.input(node), graph.computed_integers(sizes)})};
}

Edges write_cat(GraphWriter& graph, const Node& node) {
  const ValueType& whole = graph.type(node.result());
  Edges parts;
  for (const ValueId part : node.values("tensors")) {
    // An empty vector may join tensors of any rank.
    if (graph.type(part).rank() == whole.rank()) parts.push_back(graph.operand(part, whole.dtype));
  }
  return {whole.sizes == Shape{0} ? parts.front()
                                  : graph.cat(parts, wrap_dim(node.integer("dim"), whole.rank()))};
}

Edges write_slice(GraphWriter& graph, const Node& node) {
  const auto bound = [&](const char* name, int64_t usual) {
    return node.has(name) ? graph.list(node[name]) : graph.integers({usual});
  };
  const bool takes_every = node.is_fixed("step") && node.integer("step") == 1;
  return {graph.add("Slice", {graph.input(node), bound("start", 0), bound("end", INT64_MAX),
                              graph.integers({dim_of(graph, node)}),
                              takes_every ? Edge() : graph.list(node["step"])})};
}

Edges write_flip(GraphWriter& graph, const Node& node) {
  const int64_t rank = graph.type(node).rank();
  const Shape axes = wrap_dims(node.integers("dims"), rank);
  if (rank == 0 || axes.empty()) return {graph.input(node)};
  const auto each = [&](int64_t item) { return graph.integers(Shape(axes.size(), item)); };
  return {graph.add(
      "Slice", {graph.input(node), each(-1), each(-INT64_MAX), graph.integers(axes), each(-1)})};
}

Edges write_pad(GraphWriter& graph, const Node& node) {
  const std::string mode = node.takes("mode") ? node.text("mode") : "constant";
  if (mode == "circular" && graph.opset() < 19) return {};
  const std::vector<Int> pairs = node.computed_integers("pad");
  const size_t rank = graph.type(node).sizes.size();
  if (pairs.empty()) return {graph.input(node)};
  const auto crops = [](const Int& amount) {
    const auto* fixed = std::get_if<int64_t>(&amount);
    return fixed != nullptr && *fixed < 0;
  };
  if (mode == "reflect" && std::ranges::any_of(pairs, crops)) return {};
  std::vector<Int> amounts(2 * rank, 0);
  for (size_t i = 0; i < pairs.size(); ++i) amounts[i % 2 * rank + rank - 1 - i / 2] = pairs[i];
  const Edge x = graph.widened(graph.input(node));
  const Edge pads = graph.computed_integers(amounts);
  if (mode == "constant") {
    if (!node.has("value")) return {graph.add("Pad", {x, pads})};
    const Edge value = graph.operand(node["value"], graph.result_dtype(node));
    return {graph.add("Pad", {x, pads, graph.widened(value)})};
  }
  const char* own_mode = mode == "reflect" ? "reflect" : mode == "replicate" ? "edge" : "wrap";
  return {graph.add("Pad", {x, pads}, {{"mode", own_mode}})};
}

Edges write_triangle(GraphWriter& graph, const Node& node) {
  if (graph.opset() < 14 || !is_floating(graph.result_dtype(node))) return {};
  return {graph.add("Trilu", {graph.input(node), graph.operand(node["diagonal"], DType::kInt64)},
                    {{"upper", node.name() == "triu"}})};
}

Edges write_pixel_shuffle(GraphWriter& graph, const Node& node) {
  if (graph.type(node).rank() != 4 || !is_floating(graph.result_dtype(node))) return {};
  return {graph.add("DepthToSpace", {graph.input(node)},
                    {{"blocksize", node.integer("upscale_factor")}, {"mode", "CRD"}})};
}

Edges gathered(GraphWriter& graph, Edge source, int64_t axis, const Argument& indices) {
  return {graph.add("Gather", {source, graph.operand(indices, DType::kInt64)}, {{"axis", axis}})};
}

Edges write_select(GraphWriter& graph, const Node& node) {
  if (!node.is_fixed("index") && graph.type(node, "index").rank() > 0) return {};
  return gathered(graph, graph.input(node), dim_of(graph, node), node["index"]);
}

Edges write_index_select(GraphWriter& graph, const Node& node) {
  if (graph.type(node).rank() == 0) return {graph.input(node)};
  return {graph.add("Gather", {graph.input(node), graph.list(node["index"])},
                    {{"axis", dim_of(graph, node)}})};
}

Edges write_embedding(GraphWriter& graph, const Node& node) {
  if (node.has("max_norm")) return {};
  return gathered(graph, graph.input(node, "weight"), 0, node["input"]);
}

bool is_position(DType dtype) { return dtype == DType::kInt64 || dtype == DType::kInt32; }

Edges write_index(GraphWriter& graph, const Node& node) {
  const std::vector<ValueId>& indices = node.values("indices");
  const int64_t axis = std::ranges::count(indices, kNoValue);
  if (axis + 1 != std::ssize(indices) || indices.back() == kNoValue) return {};
  if (!is_position(graph.type(indices.back()).dtype)) return {};
  return gathered(graph, graph.input(node), axis, indices.back());
}

Edges write_gather(GraphWriter& graph, const Node& node) {
  const Edge index = graph.operand(node["index"], DType::kInt64);
  const int64_t rank = graph.type(node).rank();
  if (rank > 1 && graph.type(node, "index").rank() == rank) {
    return {
        graph.add("GatherElements", {graph.input(node), index}, {{"axis", dim_of(graph, node)}})};
  }
  // Otherwise the input has at most one dim, or the index is empty.
  return {graph.add("Gather",
                    {graph.add("Reshape", {graph.input(node), graph.integers({-1})}), index})};
}

// `reduction` has ONNX's name, or is empty.
Edges scattered(GraphWriter& graph, const Node& node, int64_t axis, ValueId index, Edge values,
                std::string_view reduction) {
  std::vector<Attribute> attributes{{"axis", axis}};
  if (!reduction.empty()) {
    const int64_t since = reduction == "add" || reduction == "mul" ? 16 : 18;
    if (graph.opset() < since) throw NotFixed(fmt::format("it needs opset {} or later", since));
    attributes.emplace_back("reduction", reduction);
  }
  const Edge x = graph.widened(graph.input(node));
  return {graph.add("ScatterElements",
                    {x, graph.operand(index, DType::kInt64), graph.cast(values, x.dtype)},
                    attributes)};
}

Edges write_scatter(GraphWriter& graph, const Node& node) {
  const int64_t rank = graph.type(node).rank();
  const ValueId index = node.value("index");
  const std::string given = node.has("reduce") ? node.text("reduce") : "";
  if (std::ranges::count(graph.type(index).sizes, 0) > 0) return {graph.input(node)};
  if (rank == 0 || graph.type(index).rank() != rank || given == "mean") return {};
  if (node.has("include_self") && !node.flag("include_self")) return {};
  const bool adds = node.name() == "scatter_add" || given == "add" || given == "sum";
  const char* reduction = adds              ? "add"
                          : given.empty()   ? ""
                          : given == "amax" ? "max"
                          : given == "amin" ? "min"
                                            : "mul";
  const Edge sizes = graph.sizes(index);
  const Edge values =
      node.takes("src")
          ? graph.add("Slice", {graph.input(node, "src"), graph.integers(Shape(rank, 0)), sizes})
          : graph.add("Expand", {graph.operand(node["value"], graph.result_dtype(node)), sizes});
  return scattered(graph, node, dim_of(graph, node), index, values, reduction);
}

// The other forms are rewritten to this one, where everything is a vector.
Edges write_index_put(GraphWriter& graph, const Node& node) {
  const ValueId index = node.values("indices").back();
  const ValueType& type = graph.type(index);
  if (graph.type(node).rank() != 1 || type.rank() != 1 || !is_position(type.dtype)) return {};
  if (!node.is_fixed("values") && graph.type(node, "values").rank() > 1) return {};
  const Edge given = graph.operand(node["values"], graph.result_dtype(node));
  const Edge values = graph.add("Expand", {given, graph.sizes(index)});
  return scattered(graph, node, 0, index, values, node.flag("accumulate") ? "add" : "");
}

Edges write_nonzero(GraphWriter& graph, const Node& node) {
  Edge x = graph.operand(node["input"], DType::kBool);
  const bool is_flat = node.name() == "flat_nonzero";
  if (is_flat) x = graph.add("Reshape", {x, graph.integers({-1})});
  if (!is_flat && graph.type(node).rank() == 0) return {};
  const Edge found = graph.add("NonZero", {x}).of(DType::kInt64);
  return {is_flat ? graph.squeeze(found, {0}) : graph.transpose(found, {1, 0})};
}

constexpr auto kRules = std::to_array<WriteRule>({
    {"to cpu cuda", write_conversion},
    {"shape_as_tensor size_as_tensor", write_shape},
    {"full", write_full},
    {"empty empty_like new_empty", write_empty},
    {"arange", write_arange},
    {"reshape", write_reshape},
    {"flatten", write_flatten},
    {"squeeze", write_squeeze},
    {"unsqueeze", write_unsqueeze},
    {"permute", write_permute},
    {"expand", write_expand},
    {"cat", write_cat},
    {"slice", write_slice},
    {"flip", write_flip},
    {"pad constant_pad_nd pad_from_edges", write_pad},
    {"tril triu", write_triangle},
    {"pixel_shuffle", write_pixel_shuffle},
    {"select", write_select},
    {"index_select", write_index_select},
    {"embedding", write_embedding},
    {"index", write_index},
    {"gather", write_gather},
    {"scatter scatter_add scatter_reduce", write_scatter},
    {"index_put", write_index_put},
    {"argwhere flat_nonzero", write_nonzero},
});

}  // namespace

List<WriteRule> shape_write_rules() { return kRules; }

}  // namespace trivet::model::onnx
