// Products, convolutions, pooling, norms, resizing and recurrence. The operators are those that
// MindSpore runs on a CPU too.

#include <algorithm>
#include <cmath>
#include <limits>

#include "model/mindir/schema.h"
#include "model/mindir/write/graph.h"

namespace trivet::model::mindir {
namespace {

using N = const Node&;
using Result = std::optional<Name>;

ValueType input_type(Graph& graph, N node) { return graph.type(node.value("input")); }
Name given(Graph& graph, N node, const char* parameter = "input") {
  return graph.tensor(node.value(parameter));
}

int64_t place_in(const Choices& choices, std::string_view choice) {
  return std::ranges::find(choices, choice) - choices.begin();
}

Result matmul(Graph& graph, N node) {
  const Name a = given(graph, node);
  const Name b = given(graph, node, "other");
  const bool are_matrices =
      input_type(graph, node).rank() == 2 && graph.type(node.value("other")).rank() == 2;
  return are_matrices ? graph.add("MatMul", {a, b, false, false}) : graph.add("MatMulExt", {a, b});
}

Result linear(Graph& graph, N node) {
  const bool has_bias = node.has("bias");
  if (graph.type(node.value("weight")).rank() != 2 ||
      (has_bias && graph.type(node.value("bias")).rank() != 1)) {
    return {};
  }
  return graph.add("Dense", {given(graph, node), given(graph, node, "weight"),
                             has_bias ? Setting(given(graph, node, "bias")) : Setting()});
}

Result softmax(Graph& graph, N node) {
  const ValueType type = graph.type(node.result());
  if (type.rank() == 0) return {};
  const Name x = graph.tensor(node.value("input"), type.dtype);
  const int64_t dim = wrap_dim(node.integer("dim"), type.rank());
  return node.name() == "softmax" ? graph.add("Softmax", {x, Shape{dim}})
                                  : graph.add("LogSoftmax", {x, dim});
}

// Windows

// Gives an operator a batch, and further spatial dims of size 1 in front of those that it has.
struct Lifting {
  Lifting(Graph& graph, N node, int64_t rank, int64_t lifted_rank)
      : graph(graph), node(node), rank(rank), extra(lifted_rank - rank) {
    if (input_type(graph, node).rank() == rank + 1) added.push_back(0);
    for (int64_t i = 0; i < extra; ++i) added.push_back(2 + i);
  }

  Name input() const {
    Name x = given(graph, node);
    for (const int64_t dim : added) x = graph.add("ExpandDims", {x, dim});
    return x;
  }
  Name result(Name y) const { return added.empty() ? y : graph.add("Squeeze", {y, added}); }

  // A setting for every spatial dim of the operator.
  Shape setting(const char* parameter, int64_t neutral) const {
    Shape items = node.integers(parameter);
    items.resize(rank, items.front());
    return join({Shape(extra, neutral), items});
  }
  // A pool's stride is by default its window.
  Shape stride() const {
    return setting(
        node.has("stride") && !node.integers("stride").empty() ? "stride" : "kernel_size", 1);
  }

  Graph& graph;
  N node;
  int64_t rank;
  int64_t extra;
  Shape added;
};

Shape for_all_dims(IntList spatial) { return join({{1, 1}, spatial}); }
bool are_all(IntList items, int64_t value) {
  return std::ranges::count(items, value) == std::ssize(items);
}

Shape on_both_sides(IntList padding) {
  Shape sides;
  for (const int64_t amount : padding) sides = join({sides, {amount, amount}});
  return sides;
}

// The operator for two dims takes the result's sizes, and not what to add to them.
Name transposed_sizes(Graph& graph, N node, const Lifting& lifting, IntList kernel) {
  const ValueId x = node.value("input");
  const Shape known = graph.type(node.result()).sizes;
  std::vector<Setting> sizes{graph.size(x, 0), known[1]};
  for (int64_t i = 0; i < 2; ++i) {
    const int64_t dim = 2 + i - lifting.extra;
    if (dim < 2 || known[dim] != kDynamic) {
      sizes.emplace_back(dim < 2 ? 1 : known[dim]);
      continue;
    }
    const int64_t stride = lifting.stride()[i];
    const int64_t rest = lifting.setting("dilation", 1)[i] * (kernel[i] - 1) + 1 - stride +
                         lifting.setting("output_padding", 0)[i] -
                         2 * lifting.setting("padding", 0)[i];
    sizes.emplace_back(
        graph.add("ScalarAdd", {graph.add("ScalarMul", {graph.size(x, dim), stride}), rest}));
  }
  return graph.tuple(sizes);
}

Result convolution(Graph& graph, N node) {
  const ValueType filters = graph.type(node.value("weight"));
  if (!filters.is_static()) throw NotFixed("the sizes of its weight are dynamic");
  const int64_t rank = filters.rank() - 2;
  const bool is_volume = rank == 3;
  const Lifting lifting(graph, node, rank, is_volume ? 3 : 2);
  Name weight = given(graph, node, "weight");
  if (rank == 1) weight = graph.add("ExpandDims", {weight, 2});
  const Shape kernel = join({Shape(lifting.extra, 1), IntList(filters.sizes).drop_first(2)});
  const Shape padding = on_both_sides(lifting.setting("padding", 0));
  const int64_t groups = node.integer("groups");
  const bool transposes = node.flag("transposed");

  std::vector<Setting> inputs{lifting.input(), weight};
  std::vector<Attribute> attributes{
      {"kernel_size", kernel},
      {"mode", 1},
      {"out_channel", transposes && is_volume ? filters.sizes[1] * groups : filters.sizes[0]},
      {"pad_mode", transposes && !is_volume ? "PAD" : "pad"},
      {"pad", padding},
      {"pad_list", padding},
      {is_volume ? "strides" : "stride", for_all_dims(lifting.stride())},
      {is_volume ? "dilations" : "dilation", for_all_dims(lifting.setting("dilation", 1))},
      {"group", groups},
      {"groups", groups},
      {"format", is_volume ? "NCDHW" : "NCHW"}};
  if (transposes && is_volume) {
    attributes.push_back({"in_channel", filters.sizes[0]});
    attributes.push_back({"output_padding", for_all_dims(lifting.setting("output_padding", 0))});
  } else if (transposes) {
    inputs.emplace_back(transposed_sizes(graph, node, lifting, kernel));
  }
  const std::string name = fmt::format("Conv{}D{}", kernel.size(), transposes ? "Transpose" : "");
  const Name y = lifting.result(graph.add(name, inputs, attributes));
  return node.has("bias") ? graph.add("BiasAdd", {y, given(graph, node, "bias"), kNchw}) : y;
}

int64_t rank_in_name(N node) { return node.name()[node.name().find("pool") + 4] - '0'; }

Result max_pool(Graph& graph, N node) {
  const int64_t rank = rank_in_name(node);
  const Lifting flat(graph, node, rank, std::max<int64_t>(rank, 2));
  const DType dtype = input_type(graph, node).dtype;
  // The plain operator is the one that every back end has.
  if (rank < 3 && node.results.size() == 1 && !node.flag("ceil_mode") && is_floating(dtype) &&
      are_all(flat.setting("dilation", 1), 1)) {
    Name x = flat.input();
    if (const Shape padding = flat.setting("padding", 0); !are_all(padding, 0)) {
      const Name lowest = graph.filled({}, -std::numeric_limits<double>::infinity(), dtype);
      x = graph.add("PadV3", {x, on_both_sides({padding[1], padding[0]}), lowest},
                    {{"mode", "constant"}, {"paddings_contiguous", true}});
    }
    return flat.result(graph.add("MaxPool", {x},
                                 {{"kernel_size", for_all_dims(flat.setting("kernel_size", 1))},
                                  {"strides", for_all_dims(flat.stride())},
                                  {"pad_mode", "VALID"},
                                  {"format", "NCHW"}}));
  }
  const Lifting deep(graph, node, rank, 3);
  const Name both = graph.add("MaxPool3DWithArgmax", {deep.input()},
                              {{"ksize", deep.setting("kernel_size", 1)},
                               {"strides", deep.stride()},
                               {"pads", deep.setting("padding", 0)},
                               {"dilation", deep.setting("dilation", 1)},
                               {"ceil_mode", node.flag("ceil_mode")},
                               {"argmax_type", "int64"},
                               {"format", "NCDHW"}});
  const Name values = deep.result(graph.item(both, 0));
  return node.results.size() == 1 ? values
                                  : graph.tuple({values, deep.result(graph.item(both, 1))});
}

Result average_pool(Graph& graph, N node) {
  const int64_t rank = rank_in_name(node);
  const Lifting flat(graph, node, rank, std::max<int64_t>(rank, 2));
  const int64_t divisor = node.has("divisor_override") ? node.integer("divisor_override") : 0;
  if (rank < 3 && !node.flag("ceil_mode") && divisor == 0 &&
      are_all(flat.setting("padding", 0), 0)) {
    return flat.result(graph.add("AvgPool", {flat.input(), flat.setting("kernel_size", 1),
                                             flat.stride(), place_in(kPadModes, "valid"), kNchw}));
  }
  const Lifting deep(graph, node, rank, 3);
  const Shape padding = on_both_sides(deep.setting("padding", 0));
  return deep.result(graph.add("AvgPool3D", {deep.input()},
                               {{"kernel_size", for_all_dims(deep.setting("kernel_size", 1))},
                                {"strides", for_all_dims(deep.stride())},
                                {"pad_mode", "PAD"},
                                {"pad", padding},
                                {"pad_list", padding},
                                {"ceil_mode", node.flag("ceil_mode")},
                                {"count_include_pad", node.flag("count_include_pad")},
                                {"divisor_override", divisor},
                                {"format", "NCDHW"}}));
}

// Pooling everything is a plain reduction, and so is left to lowering.
Result adaptive_pool(Graph& graph, N node) {
  const Lifting lifting(graph, node, rank_in_name(node), 2);
  const Shape sizes = lifting.setting("output_size", 1);
  if (are_all(sizes, 1)) return {};
  return lifting.result(
      node.name().starts_with("adaptive_avg")
          ? graph.add("AdaptiveAvgPool2D", {lifting.input()}, {{"output_size", sizes}})
          : graph.item(graph.add("AdaptiveMaxPool2D", {lifting.input(), sizes}), 0));
}

// Norms

// The operators take their epsilon, and work, in float32; and they always scale and shift.
Result norm(Graph& graph, N node, const char* name, IntList sizes,
            FunctionRef<std::vector<Setting>(Name x, Name weight, Name bias)> inputs) {
  const DType dtype = input_type(graph, node).dtype;
  if (dtype == DType::kFloat64 || std::ranges::count(sizes, kDynamic) > 0) return {};
  const auto wide = [&](const char* parameter, int neutral) {
    return node.has(parameter) ? graph.tensor(node.value(parameter), DType::kFloat32)
                               : graph.filled(sizes, neutral, DType::kFloat32);
  };
  const Name y =
      graph.item(graph.add(name, inputs(wide("input", 0), wide("weight", 1), wide("bias", 0))), 0);
  return dtype == DType::kFloat32 ? y : graph.cast(y, dtype);
}

Result batch_norm(Graph& graph, N node) {
  const ValueType type = input_type(graph, node);
  if (node.flag("training") || type.rank() > 4) return {};
  return norm(graph, node, "BatchNorm", {type.sizes[1]}, [&](Name x, Name weight, Name bias) {
    const auto running = [&](const char* name) {
      return graph.tensor(node.value(name), DType::kFloat32);
    };
    return std::vector<Setting>{x,
                                weight,
                                bias,
                                running("running_mean"),
                                running("running_var"),
                                false,
                                node.real("eps"),
                                node.real("momentum"),
                                kNchw};
  });
}

Result layer_norm(Graph& graph, N node) {
  const ValueType type = input_type(graph, node);
  const int64_t first = type.rank() - std::ssize(node.computed_integers("normalized_shape"));
  return norm(graph, node, "LayerNorm", IntList(type.sizes).drop_first(first),
              [&](Name x, Name weight, Name bias) {
                return std::vector<Setting>{x, weight, bias, first, first, node.real("eps")};
              });
}

Result group_norm(Graph& graph, N node) {
  return norm(graph, node, "GroupNorm", {input_type(graph, node).sizes[1]},
              [&](Name x, Name weight, Name bias) {
                return std::vector<Setting>{x, node.integer("num_groups"), weight, bias,
                                            node.real("eps")};
              });
}

// Resizing

// Empty where a scale that is not whole decides which points are sampled, or what the size is.
std::vector<Setting> resized_sizes(Graph& graph, N node, int64_t rank) {
  std::vector<Setting> sizes;
  const Shape known = graph.type(node.result()).sizes;
  for (int64_t i = 0; i < rank; ++i) {
    if (node.has("size")) {
      const std::vector<Int> wanted = node.computed_integers("size");
      sizes.push_back(graph.scalar(wanted[i % wanted.size()]));
      continue;
    }
    const auto& scales = std::get<std::vector<double>>(node.boxed("scale_factor"));
    const double scale = scales[i % scales.size()];
    const int64_t size = input_type(graph, node).sizes[i + 2];
    const bool size_decides =
        (node.has("recompute_scale_factor") && node.flag("recompute_scale_factor")) ||
        (node.has("align_corners") && node.flag("align_corners"));
    if (size != kDynamic && (size_decides || size * scale == known[i + 2])) {
      sizes.emplace_back(known[i + 2]);
    } else if (scale == std::floor(scale)) {
      sizes.emplace_back(graph.add(
          "ScalarMul", {graph.size(node.value("input"), i + 2), static_cast<int64_t>(scale)}));
    } else {
      return {};
    }
  }
  return sizes;
}

Result interpolate(Graph& graph, N node) {
  const std::string& mode = node.text("mode");
  // MindSpore's cubic weights are others, and come from a coarse table.
  if (mode == "area" || mode == "bicubic" || node.flag("antialias")) return {};
  const int64_t rank = input_type(graph, node).rank() - 2;
  const bool aligns = node.has("align_corners") && node.flag("align_corners");
  const bool is_nearest = mode.starts_with("nearest");
  std::vector<Setting> sizes = resized_sizes(graph, node, rank);
  if (rank < 3 && !sizes.empty()) {
    const Lifting lifting(graph, node, rank, 2);
    sizes.insert(sizes.begin(), lifting.extra, 1);
    const char* name = is_nearest ? "ResizeNearestNeighborV2" : "ResizeBilinearV2";
    return lifting.result(graph.add(
        name, {lifting.input(), graph.tuple(sizes), aligns, mode != "nearest" && !aligns}));
  }
  if (mode == "nearest-exact") return {};
  const Lifting lifting(graph, node, rank, 3);
  std::vector<Setting> inputs{lifting.input(), {}, {}};
  if (sizes.empty()) {
    if (node.has("recompute_scale_factor") && node.flag("recompute_scale_factor")) {
      throw NotFixed("it recomputes its scale from a dynamic size");
    }
    std::vector<double> scales = std::get<std::vector<double>>(node.boxed("scale_factor"));
    scales.resize(rank, scales.front());
    scales.insert(scales.begin(), lifting.extra, 1);
    // In float32, 0.7 is a little less, and would make 6 of 10.
    for (double& scale : scales) {
      const auto narrow = static_cast<float>(scale);
      scale = narrow < scale ? std::nextafter(narrow, std::numeric_limits<float>::max()) : narrow;
    }
    inputs[2] = scales;
  } else {
    inputs[1] = graph.tuple(sizes);
  }
  if (!is_nearest) inputs.emplace_back(aligns);
  return lifting.result(
      graph.add(is_nearest ? "UpsampleNearest3D" : "UpsampleTrilinear3D", inputs));
}

Result grid_sample(Graph& graph, N node) {
  if (node.text("mode") == "bicubic") return {};  // MindSpore would sample in another way
  return graph.add(
      fmt::format("GridSampler{}D", input_type(graph, node).rank() - 2),
      {given(graph, node), given(graph, node, "grid"), place_in(kSamplings, node.text("mode")),
       place_in(kGridPaddings, node.text("padding_mode")),
       node.has("align_corners") && node.flag("align_corners")});
}

// Recurrence

// One direction of one layer, whose weights are one vector with the two biases added up.
Name lstm_pass(Graph& graph, Name rows, List<Setting> state, List<ValueId> weights) {
  const auto flat = [&](Name x) { return graph.add("Reshape", {x, Shape{-1, 1, 1}}); };
  const auto weight = [&](size_t i) { return graph.tensor(weights[i]); };
  std::vector<Setting> parts{flat(weight(0)), flat(weight(1))};
  const bool has_bias = weights.size() == 4;
  if (has_bias) parts.emplace_back(flat(graph.add("Add", {weight(2), weight(3)})));
  return graph.add("LSTM", {rows, state[0], state[1], graph.add("Concat", {graph.tuple(parts), 0})},
                   {{"input_size", graph.type(weights[0]).sizes[1]},
                    {"hidden_size", graph.type(weights[1]).sizes[1]},
                    {"has_bias", has_bias},
                    {"num_layers", 1},
                    {"bidirectional", false},
                    {"dropout", 0.0},
                    {"proj_size", 0}});
}

Result lstm(Graph& graph, N node) {
  if (node.takes("batch_sizes") || (node.flag("train") && node.real("dropout") != 0)) return {};
  const int64_t directions = node.flag("bidirectional") ? 2 : 1;
  const int64_t count = node.integer("num_layers") * directions;
  const std::vector<ValueId>& weights = node.values("params");
  const size_t each = weights.size() / count;
  const bool projects = each % 2 == 1;
  if (projects || input_type(graph, node).dtype != DType::kFloat32) return {};

  const auto swapped = [&](Name x) {
    return node.flag("batch_first") ? graph.add("Transpose", {x, Shape{1, 0, 2}}) : x;
  };
  const auto joined = [&](List<Setting> pieces, int64_t dim) {
    return graph.add("Concat", {graph.tuple(pieces), dim});
  };
  Name rows = swapped(given(graph, node));
  std::vector<Setting> sequences;
  std::array<std::vector<Setting>, 2> last;
  for (int64_t i = 0; i < count; ++i) {
    const auto turned = [&](Name x) {
      return i % directions == 1 ? graph.add("ReverseV2", {x, Shape{0}}) : x;
    };
    std::vector<Setting> state;
    for (const ValueId all : node.values("hx")) {
      state.emplace_back(graph.add("Slice", {graph.tensor(all), Shape{i, 0, 0}, Shape{1, -1, -1}}));
    }
    const Name pass = lstm_pass(graph, turned(rows), state,
                                List<ValueId>(weights).drop_first(i * each).first(each));
    sequences.emplace_back(turned(graph.item(pass, 0)));
    for (const int k : {0, 1}) last[k].emplace_back(graph.item(pass, k + 1));
    if (std::ssize(sequences) == directions) rows = joined(std::exchange(sequences, {}), 2);
  }
  return graph.tuple({swapped(rows), joined(last[0], 0), joined(last[1], 0)});
}

constexpr auto kRules = std::to_array<WriteRule>({
    {"matmul", matmul},
    {"linear", linear},
    {"softmax log_softmax", softmax},
    {"gelu",
     [](Graph& g, N n) {
       return n.text("approximate") == "tanh" ? g.add("GeLU", {given(g, n)}) : Result();
     }},
    {"convolution", convolution},
    {"max_pool1d max_pool2d max_pool3d max_pool1d_with_indices max_pool2d_with_indices "
     "max_pool3d_with_indices",
     max_pool},
    {"avg_pool1d avg_pool2d avg_pool3d", average_pool},
    {"adaptive_avg_pool1d adaptive_avg_pool2d adaptive_max_pool1d adaptive_max_pool2d",
     adaptive_pool},
    {"batch_norm", batch_norm},
    {"layer_norm", layer_norm},
    {"group_norm", group_norm},
    {"interpolate", interpolate},
    {"grid_sample", grid_sample},
    {"lstm", lstm},
});

}  // namespace

List<WriteRule> layer_write_rules() { return kRules; }

}  // namespace trivet::model::mindir
