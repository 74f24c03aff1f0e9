// Convolution, pooling, normalization, resampling and recurrent layers.

#include <algorithm>

#include "model/onnx/messages.h"
#include "model/onnx/operators.h"
#include "model/onnx/write/graph_writer.h"

namespace trivet::model::onnx {
namespace {

// One number stands for all dims.
Shape per_dim(const Node& node, std::string_view parameter, int64_t dims) {
  const Shape items = node.integers(parameter);
  return items.size() == 1 ? Shape(dims, items[0]) : items;
}

Attribute padding(const Node& node, int64_t dims) {
  const Shape amounts = per_dim(node, "padding", dims);
  return {"pads", join({amounts, amounts})};
}

Edges write_convolution(GraphWriter& graph, const Node& node) {
  const ValueType& weight = graph.type(node, "weight");
  const int64_t dims = weight.rank() - 2;
  if (!is_floating(weight.dtype)) throw NotFixed("ONNX convolves only floating tensors");
  if (graph.type(node).rank() != weight.rank()) return {};
  std::vector<Attribute> attributes{{"strides", per_dim(node, "stride", dims)},
                                    padding(node, dims),
                                    {"dilations", per_dim(node, "dilation", dims)},
                                    {"group", node.integer("groups")}};
  if (weight.is_static()) {
    attributes.emplace_back("kernel_shape", Shape(IntList(weight.sizes).last(dims)));
  }
  const bool transposes = node.flag("transposed");
  if (transposes) attributes.emplace_back("output_padding", per_dim(node, "output_padding", dims));
  const Edge x = graph.input(node);
  return {graph.add(transposes ? "ConvTranspose" : "Conv",
                    {x, graph.input(node, "weight"), graph.operand(node["bias"], x.dtype)},
                    attributes)};
}

// What max_pool2d and its kin share. ONNX always wants a batch.
struct Pooling {
  Pooling(GraphWriter& graph, const Node& node)
      : graph(graph),
        dims(node.name()[sizeof("max_pool") - 1] - '0'),
        rank(graph.type(node).rank()),
        input(graph.unsqueeze(graph.input(node), added_batch())),
        kernel(per_dim(node, "kernel_size", dims)) {
    if (!is_floating(input.dtype)) input = graph.cast(input, DType::kFloat64);
    const bool has_stride = node.has("stride") && !node.integers("stride").empty();
    attributes = {{"kernel_shape", kernel},
                  {"strides", has_stride ? per_dim(node, "stride", dims) : kernel},
                  padding(node, dims),
                  {"ceil_mode", node.flag("ceil_mode")}};
  }

  Shape added_batch() const { return Shape(dims + 2 - rank, 0); }
  Edge result(Edge pooled) const { return graph.squeeze(pooled, added_batch()); }

  GraphWriter& graph;
  int64_t dims;
  int64_t rank;
  Edge input;
  Shape kernel;
  std::vector<Attribute> attributes;
};

Edges write_max_pool(GraphWriter& graph, const Node& node) {
  Pooling pooling(graph, node);
  pooling.attributes.emplace_back("dilations", per_dim(node, "dilation", pooling.dims));
  const Edges found =
      graph.add_with_outputs("MaxPool", node.results.size(), {pooling.input}, pooling.attributes);
  if (found.size() == 1) return {pooling.result(found[0])};
  // Trivet counts positions within a channel, and ONNX within the whole tensor.
  const Edge plane = graph.sizes(node.value("input"), pooling.rank - pooling.dims);
  const Edge indices =
      graph.add("Mod", {found[1].of(DType::kInt64), graph.add("ReduceProd", {plane})});
  return {pooling.result(found[0]), pooling.result(indices)};
}

Edges write_average_pool(GraphWriter& graph, const Node& node) {
  Pooling pooling(graph, node);
  const bool has_divisor = node.has("divisor_override");
  if (has_divisor && node.flag("ceil_mode")) {
    throw NotFixed("ONNX has no divisor_override for the partial windows of ceil_mode");
  }
  pooling.attributes.emplace_back("count_include_pad",
                                  has_divisor || node.flag("count_include_pad"));
  const Edge mean = pooling.result(graph.add("AveragePool", {pooling.input}, pooling.attributes));
  if (!has_divisor) return {mean};
  const double scale = static_cast<double>(product(pooling.kernel)) / node.real("divisor_override");
  return {graph.add("Mul", {mean, graph.constant(scale, mean.dtype)})};
}

Edges write_global_pool(GraphWriter& graph, const Node& node) {
  const Shape sizes = node.integers("output_size");
  if (graph.type(node).rank() != std::ssize(sizes) + 2 || product(sizes) != 1) return {};
  return {graph.add("GlobalAveragePool", {graph.input(node)})};
}

// ONNX wants a norm's scale and bias even where they change nothing.
Edge given_or_filled(GraphWriter& graph, const Node& node, std::string_view parameter, Edge sizes,
                     DType dtype) {
  if (node.has(parameter)) return graph.operand(node[parameter], dtype);
  return graph.full(sizes, parameter == "weight" ? 1 : 0, dtype);
}

// Halves may come with float32 weights and statistics.
DType widest_dtype(const GraphWriter& graph, const Node& node) {
  DType dtype = graph.result_dtype(node);
  for (const ValueId operand : node.operands()) {
    if (!graph.type(operand).is_number) dtype = promote_types(dtype, graph.type(operand).dtype);
  }
  return dtype;
}

Edges write_channel_norm(GraphWriter& graph, const Node& node) {
  const bool spans_batch = node.name() == "batch_norm";
  const bool measures = node.flag(spans_batch ? "training" : "use_input_stats");
  if (measures && (spans_batch || graph.type(node).rank() < 3)) return {};
  const DType dtype = widest_dtype(graph, node);
  const Edge channels = graph.sizes(node.value("input"), 1, 2);
  Edges operands{graph.operand(node["input"], dtype),
                 given_or_filled(graph, node, "weight", channels, dtype),
                 given_or_filled(graph, node, "bias", channels, dtype)};
  if (!measures) {
    operands.push_back(graph.operand(node["running_mean"], dtype));
    operands.push_back(graph.operand(node["running_var"], dtype));
  }
  return {graph.add(measures ? "InstanceNormalization" : "BatchNormalization", operands,
                    {{"epsilon", node.real("eps")}})};
}

Edges write_layer_norm(GraphWriter& graph, const Node& node) {
  if (graph.opset() < 17) return {};
  const DType dtype = widest_dtype(graph, node);
  const int64_t dims = std::ssize(node.computed_integers("normalized_shape"));
  const Edge sizes = graph.list(node["normalized_shape"]);
  return {graph.add(
      "LayerNormalization",
      {graph.operand(node["input"], dtype), given_or_filled(graph, node, "weight", sizes, dtype),
       graph.operand(node["bias"], dtype)},
      {{"axis", -dims}, {"epsilon", node.real("eps")}})};
}

std::vector<Attribute> resize_attributes(const GraphWriter& graph, const Node& node,
                                         bool aligns_corners) {
  constexpr const char* kPlacement = "coordinate_transformation_mode";
  const std::string& mode = node.text("mode");
  if (mode == "nearest") return {{kPlacement, "asymmetric"}, {"nearest_mode", "floor"}};
  if (mode == "nearest-exact") return {{"nearest_mode", "round_prefer_ceil"}};
  if (mode == "lanczos") throw NotFixed("ONNX has no Lanczos resizing");
  std::vector<Attribute> attributes{{"mode", mode == "bicubic" ? "cubic" : "linear"},
                                    {kPlacement, aligns_corners ? "align_corners" : "half_pixel"}};
  if (!node.flag("antialias")) return attributes;
  if (graph.opset() < 18) throw NotFixed("antialiasing needs opset 18 or later");
  if (aligns_corners) throw NotFixed("ONNX antialiases differently with align_corners");
  attributes.insert(attributes.end(),
                    {{"antialias", 1}, {"exclude_outside", 1}, {"cubic_coeff_a", -0.5}});
  return attributes;
}

Edge resized_sizes(GraphWriter& graph, const Node& node) {
  if (node.has("size")) return graph.list(node["size"]);
  const ValueType& result = graph.type(node.result());
  const IntList known = IntList(result.sizes).drop_first(2);
  if (std::ranges::count(known, kDynamic) == 0) return graph.integers(known);
  const auto& factors = std::get<std::vector<double>>(node.boxed("scale_factor"));
  const Edge scaled = graph.add(
      "Mul", {graph.cast(graph.sizes(node.value("input"), 2), DType::kFloat64),
              graph.constant(make_tensor(factors.data(), {std::ssize(factors)}, DType::kFloat64))});
  return graph.cast(scaled, DType::kInt64);
}

Edges write_interpolate(GraphWriter& graph, const Node& node) {
  const std::string& mode = node.text("mode");
  if (mode == "area") return {};
  if (!is_floating(graph.result_dtype(node)) && !mode.starts_with("nearest")) return {};
  const auto is_set = [&](const char* name) { return node.has(name) && node.flag(name); };
  const std::vector<Attribute> attributes = resize_attributes(graph, node, is_set("align_corners"));
  const Edge x = graph.input(node);
  // Older opsets want an empty tensor in place of what is left out.
  const Edge none =
      graph.opset() < 13 ? graph.constant(make_tensor(nullptr, {0}, DType::kFloat32)) : Edge();
  // A factor places the samples itself, unless the corners or the rounded size do.
  if (node.has("size") || is_set("recompute_scale_factor") || is_set("align_corners")) {
    const Edge sizes =
        graph.cat({graph.sizes(node.value("input"), 0, 2), resized_sizes(graph, node)}, 0);
    return {graph.add("Resize", {x, none, none, sizes}, attributes)};
  }
  std::vector<float> scales{1, 1};
  for (const double factor : std::get<std::vector<double>>(node.boxed("scale_factor"))) {
    scales.push_back(static_cast<float>(factor));
  }
  const Tensor stored = make_tensor(scales.data(), {std::ssize(scales)}, DType::kFloat32);
  return {graph.add("Resize", {x, none, graph.constant(stored)}, attributes)};
}

Edges write_grid_sample(GraphWriter& graph, const Node& node) {
  const int64_t since = graph.type(node).rank() == 4 ? 16 : 20;
  if (graph.opset() < since) throw NotFixed(fmt::format("it needs opset {} or later", since));
  std::string_view mode = node.text("mode");
  if (graph.opset() >= 20 && mode.starts_with("bi")) mode.remove_prefix(2);
  return {graph.add("GridSample", {graph.input(node), graph.input(node, "grid")},
                    {{"mode", mode},
                     {"padding_mode", node.text("padding_mode")},
                     {"align_corners", node.has("align_corners") && node.flag("align_corners")}})};
}

Edges write_affine_grid(GraphWriter& graph, const Node& node) {
  if (graph.opset() < 20) return {};
  const bool aligns_corners = node.has("align_corners") && node.flag("align_corners");
  const IntList space = IntList(graph.type(node.result()).sizes).drop_first(1).drop_last(1);
  if (aligns_corners && std::ranges::count(space, 1) > 0) {
    throw NotFixed("with align_corners, ONNX places a size of 1 elsewhere");
  }
  return {graph.add("AffineGrid", {graph.input(node, "theta"), graph.list(node["size"])},
                    {{"align_corners", aligns_corners}})};
}

Edges write_fold(GraphWriter& graph, const Node& node) {
  if (graph.opset() < 18) throw NotFixed("it needs opset 18 or later");
  const Shape added_batch(3 - graph.type(node).rank(), 0);
  const Edge image =
      graph.add("Col2Im",
                {graph.unsqueeze(graph.input(node), added_batch), graph.list(node["output_size"]),
                 graph.integers(per_dim(node, "kernel_size", 2))},
                {{"dilations", per_dim(node, "dilation", 2)},
                 padding(node, 2),
                 {"strides", per_dim(node, "stride", 2)}});
  return {graph.squeeze(image, added_batch)};
}

class Recurrence {
 public:
  Recurrence(GraphWriter& graph, const Node& node)
      : graph_(graph),
        node_(node),
        kind_(*std::ranges::find(kRecurrentKinds, node.name(), &RecurrentKind::op)),
        parameters_(node.values("params")),
        directions_(node.flag("bidirectional") ? 2 : 1),
        each_(node.flag("has_biases") ? 4 : 2),
        hidden_(graph.type(parameters_[1]).sizes[1]) {}

  bool has_projections() const {
    return std::ssize(parameters_) != each_ * directions_ * node_.integer("num_layers");
  }

  Edges results() {
    const auto swapped = [&](Edge x) {
      return node_.flag("batch_first") ? graph_.transpose(x, {1, 0, 2}) : x;
    };
    const std::vector<ValueId> states =
        kind_.op == "lstm" ? node_.values("hx") : std::vector{node_.value("hx")};
    std::vector<Edges> last_states(states.size());
    Edge steps = swapped(graph_.input(node_));
    for (int64_t layer = 0; layer < node_.integer("num_layers"); ++layer) {
      const Edges outputs = write_layer(steps, layer, states);
      for (size_t i = 0; i < states.size(); ++i) last_states[i].push_back(outputs[i + 1]);
      steps = graph_.add("Reshape", {graph_.transpose(outputs[0], {0, 2, 1, 3}),
                                     graph_.integers({0, 0, directions_ * hidden_})});
    }
    Edges all{swapped(steps)};
    for (const Edges& layers : last_states) all.push_back(graph_.cat(layers, 0));
    return all;
  }

 private:
  // One of a layer's weights or biases, for all directions and with the gates in ONNX's order.
  Edge stacked(int64_t layer, int64_t which) {
    Edges parts;
    for (int64_t i = layer * directions_; i < (layer + 1) * directions_; ++i) {
      const Edge own = graph_.edge(parameters_[i * each_ + which]);
      Edges gates;
      for (const int64_t gate : IntList(kind_.own_gate.data(), kind_.gates)) {
        gates.push_back(graph_.slice(own, 0, gate * hidden_, (gate + 1) * hidden_));
      }
      parts.push_back(graph_.unsqueeze(graph_.cat(gates, 0), {0}));
    }
    return graph_.cat(parts, 0);
  }

  Edges write_layer(Edge steps, int64_t layer, const std::vector<ValueId>& states) {
    const Edge biases = each_ == 4 ? graph_.cat({stacked(layer, 2), stacked(layer, 3)}, 1) : Edge();
    Edges operands{steps, stacked(layer, 0), stacked(layer, 1), biases, /*lengths*/ Edge()};
    for (const ValueId state : states) {
      operands.push_back(
          graph_.slice(graph_.edge(state), 0, layer * directions_, (layer + 1) * directions_));
    }
    std::vector<Attribute> attributes{{"hidden_size", hidden_}};
    if (directions_ == 2) attributes.emplace_back("direction", "bidirectional");
    if (kind_.op == "gru") attributes.emplace_back("linear_before_reset", 1);
    if (!kind_.activation.empty()) {
      attributes.emplace_back("activations", std::vector(directions_, kind_.activation));
    }
    return graph_.add_with_outputs(kind_.type, 1 + states.size(), operands, attributes);
  }

  GraphWriter& graph_;
  const Node& node_;
  const RecurrentKind& kind_;
  const std::vector<ValueId>& parameters_;
  int64_t directions_;
  int64_t each_;  // parameters of one direction of one layer
  int64_t hidden_;
};

Edges write_recurrent(GraphWriter& graph, const Node& node) {
  if (node.takes("batch_sizes") || (node.flag("train") && node.real("dropout") != 0)) return {};
  Recurrence recurrence(graph, node);
  return recurrence.has_projections() ? Edges() : recurrence.results();
}

constexpr auto kRules = std::to_array<WriteRule>({
    {"convolution", write_convolution},
    {"max_pool1d max_pool2d max_pool3d max_pool1d_with_indices max_pool2d_with_indices "
     "max_pool3d_with_indices",
     write_max_pool},
    {"avg_pool1d avg_pool2d avg_pool3d", write_average_pool},
    {"adaptive_avg_pool1d adaptive_avg_pool2d adaptive_avg_pool3d", write_global_pool},
    {"batch_norm instance_norm", write_channel_norm},
    {"layer_norm", write_layer_norm},
    {"interpolate", write_interpolate},
    {"grid_sample", write_grid_sample},
    {"affine_grid", write_affine_grid},
    {"fold", write_fold},
    {"lstm gru rnn_tanh rnn_relu", write_recurrent},
});

}  // namespace

List<WriteRule> layer_write_rules() { return kRules; }

}  // namespace trivet::model::onnx
