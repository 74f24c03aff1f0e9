// Products, convolutions, pooling, norms, resizing and recurrence.

#include <algorithm>
#include <limits>

#include "model/mindir/read/operation.h"
#include "model/rewrites/rewrites.h"

namespace trivet::model::mindir {
namespace {

using N = const Operation&;

void check_channels_first(N node) {
  const char* setting = node.has("format") ? "format" : "data_format";
  // The number for NCDHW, the only other format that operators take, differs between releases.
  const bool is_last = std::holds_alternative<std::string>(node[setting].argument())
                           ? node.text(setting).ends_with('c')
                           : node[setting].equals(kNhwc);
  require(!is_last, "the channels-last formats");
}

Term matrix_product(N node) {
  const auto operand = [&](const char* name, const char* flag) {
    return node.flag(flag) ? call("transpose", {node[name], -1, -2}) : node[name];
  };
  return call("matmul", {operand("a", "transpose_a"), operand("b", "transpose_b")});
}

Term bias_add(N node) {
  check_channels_first(node);
  return node.x + along(node["bias"], wrap_dim(1, node.x.rank()), node.x.rank());
}

// Windows

struct Window {
  Window(N node, IntList kernel) : kernel(kernel), rank(std::ssize(kernel)) {
    check_channels_first(node);
    TRIVET_CHECK(node.x.rank() == rank + 2, "its input must have {} dims, got {}", rank + 2,
                 node.x.rank());
    stride = node.last(node.has("strides") ? "strides" : "stride", rank, 1);
    dilation = node.last(node.has("dilations") ? "dilations" : "dilation", rank, 1);
    const std::string mode = node.text("pad_mode", kPadModes);
    const Shape listed = node.last(node.has("pad_list") ? "pad_list" : "pad", 2 * rank, 0);
    for (int64_t i = 0; i < rank; ++i) {
      if (mode == "same") {
        const Term total = same_padding(node.x.size(i + 2), i);
        before.push_back(floor_divided(total, 2));
        after.push_back(total - before.back());
      } else {
        before.emplace_back(mode == "valid" ? 0 : listed[2 * i]);
        after.emplace_back(mode == "valid" ? 0 : listed[2 * i + 1]);
      }
    }
  }

  int64_t span(int64_t i) const { return dilation[i] * (kernel[i] - 1) + 1; }

  // What makes the result's size that of the input over the stride, rounded up.
  Term same_padding(const Term& size, int64_t i) const {
    if (stride[i] == 1 || span(i) == 1) return span(i) - 1;
    const Term total = floor_divided(size - 1, stride[i]) * stride[i] + span(i) - size;
    return total.is_fixed() ? Term(std::max<int64_t>(total.integer(), 0))
                            : call("clamp_min", {total, 0});
  }

  // Whether an op can do the padding itself, which spares a copy.
  bool is_even() const {
    return std::ranges::equal(before, after, [](const Term& a, const Term& b) {
      return a.is_fixed() && b.equals(a.real());
    });
  }

  Term padded(const Term& x, const Term& value) const {
    Terms amounts;
    for (int64_t i = rank - 1; i >= 0; --i) amounts.insert(amounts.end(), {before[i], after[i]});
    return call("constant_pad_nd", {x, amounts, value});
  }

  Shape kernel;
  int64_t rank;
  Shape stride;
  Shape dilation;
  Terms before;
  Terms after;
};

int64_t spatial_rank(N node) { return node.name().find("3D") != std::string_view::npos ? 3 : 2; }
std::string for_rank(const char* op, int64_t rank) { return fmt::format(fmt::runtime(op), rank); }
Window window_of(N node) { return {node, node.last("kernel_size", spatial_rank(node))}; }
int64_t groups(N node) { return node.integer(node.has("group") ? "group" : "groups", 1); }

Term convolution(N node) {
  const Window window = window_of(node);
  const bool is_even = window.is_even();
  return call(for_rank("conv{}d", window.rank), {is_even ? node.x : window.padded(node.x, 0),
                                                 node["weight"],
                                                 {},
                                                 window.stride,
                                                 is_even ? Term(window.before) : Term(0),
                                                 window.dilation,
                                                 groups(node)});
}

// The whole result is computed, and then cut or extended to the sizes that the node asks for.
Term transposed_convolution(N node) {
  Window window = window_of(node);
  const int64_t rank = window.rank;
  const bool is_same = node.text("pad_mode", kPadModes) == "same";
  const Terms sizes = node.has("sizes") ? node.list("sizes") : Terms();
  TRIVET_CHECK(sizes.empty() || std::ssize(sizes) == rank + 2, "it must give {} sizes", rank + 2);
  const Shape extra = node.last("output_padding", rank, 0);
  const Term whole =
      call(for_rank("conv_transpose{}d", rank),
           {node.x, node["weight"], {}, window.stride, 0, 0, groups(node), window.dilation});
  for (int64_t i = 0; i < rank; ++i) {
    const Term full = whole.size(i + 2);
    Term wanted = is_same ? node.x.size(i + 2) * window.stride[i]
                          : full - window.before[i] - window.after[i] + extra[i];
    if (!sizes.empty()) wanted = sizes[i + 2];
    if (is_same) window.before[i] = floor_divided(window.same_padding(wanted, i), 2);
    window.after[i] = wanted + window.before[i] - full;
    window.before[i] = -window.before[i];
  }
  return window.is_even() && std::ranges::all_of(window.before, [](auto& x) { return x.equals(0); })
             ? whole
             : window.padded(whole, 0);
}

// The pooling ops pad by at most half a window.
bool pads_itself(const Window& window) {
  for (int64_t i = 0; i < window.rank; ++i) {
    if (!window.is_even() || 2 * window.before[i].real() > window.kernel[i]) return false;
  }
  return true;
}

Term max_pool(N node) {
  const Window window = window_of(node);
  const bool pads = pads_itself(window);
  const DType dtype = node.x.dtype();
  const Term lowest =
      is_floating(dtype) ? Scalar(-std::numeric_limits<double>::infinity()) : lowest_value(dtype);
  return call(for_rank("max_pool{}d", window.rank),
              {pads ? node.x : window.padded(node.x, lowest), window.kernel, window.stride,
               pads ? Term(window.before) : Term(0), 1, node.flag("ceil_mode")});
}

// Whichever of the two results nobody uses is dropped, and the values alone are quicker to find.
Term values_and_indices(const char* op, int64_t rank, List<Term> arguments) {
  const std::string name = for_rank(op, rank);
  return Terms{call(name, arguments), call(name + "_with_indices", arguments).items()[1]};
}

Term max_pool_with_indices(N node) {
  check_channels_first(node);
  const int64_t rank = spatial_rank(node);
  const Shape kernel = node.last(node.has("ksize") ? "ksize" : "kernel_size", rank);
  return values_and_indices(
      "max_pool{}d", rank,
      {node.x, kernel, node.has("strides") ? node.last("strides", rank) : kernel,
       node.last("pads", rank, 0), node.last("dilation", rank, 1), node.flag("ceil_mode")});
}

Term average_pool(N node) {
  const Window window = window_of(node);
  const std::string op = for_rank("avg_pool{}d", window.rank);
  const bool counts_padding = node.flag("count_include_pad");
  const int64_t divisor = node.integer("divisor_override", 0);
  const auto pooled = [&](const Term& x, const Term& padding) {
    return call(op, {x, window.kernel, window.stride, padding, node.flag("ceil_mode"),
                     counts_padding, divisor == 0 ? Term() : divisor});
  };
  if (pads_itself(window)) return pooled(node.x, window.before);
  const Term sums = pooled(window.padded(node.x, 0), 0);
  if (counts_padding || divisor != 0) return sums;
  const Term ones = call("ones", {replaced(node.x.sizes(), 0, 2, {1, 1}), node.x.dtype()});
  return sums / pooled(window.padded(ones, 0), 0);
}

Term adaptive_pool(N node) {
  const int64_t rank = spatial_rank(node);
  const Terms given = node.list("output_size");
  TRIVET_CHECK(given.size() == 1 || std::ssize(given) == rank, "it must give {} sizes", rank);
  Terms sizes;
  for (int64_t i = 0; i < rank; ++i) {
    const Term& size = given[i % given.size()];
    sizes.push_back(size.equals(-1) ? node.x.size(i - rank) : size);
  }
  if (node.name().starts_with("AdaptiveAvg")) {
    return call(for_rank("adaptive_avg_pool{}d", rank), {node.x, sizes});
  }
  return values_and_indices("adaptive_max_pool{}d", rank, {node.x, sizes});
}

Term patches(N node) {
  const Term columns = call("unfold", {node.x, node.last("ksizes", 2), node.last("dilations", 2, 1),
                                       node.last("pads", 2, 0), node.last("strides", 2, 1)});
  return call("unflatten", {columns, 1, Terms{node.x.size(1), -1}});
}

// Norms

Term batch_norm(N node) {
  check_channels_first(node);
  const bool trains = node.flag("is_training");
  return Terms{call("batch_norm", {node.x,
                                   trains ? Term() : node["mean"],
                                   trains ? Term() : node["variance"],
                                   node["gamma"],
                                   node["beta"],
                                   trains,
                                   {},
                                   node["epsilon"]})};
}

Term layer_norm(N node) {
  const int64_t first = node.dim("begin_norm_axis");
  const Terms sizes = replaced(node.x.sizes(), 0, first, {});
  const Term epsilon = node.has("epsilon") ? node["epsilon"] : 1e-7;
  if (first == node.dim("begin_params_axis")) {
    return Terms{call("layer_norm", {node.x, sizes, node["gamma"], node["beta"], epsilon})};
  }
  return Terms{call("layer_norm", {node.x, sizes, {}, {}, epsilon}) * node["gamma"] + node["beta"]};
}

Term local_response(N node) {
  const int64_t size = 2 * node.integer("depth_radius") + 1;
  return call("local_response_norm",
              {node.x, size, node["alpha"] * size, node["beta"], node["bias"]});
}

// Resizing

Term resized(N node, const char* mode, const Term& aligns_corners) {
  return call("interpolate", {node.x, node["size"], node["scales"], mode, aligns_corners});
}

// Without half-pixel centers or aligned corners, these sample at TensorFlow's old positions.
Term resized_image(N node) {
  const bool aligns = node.flag("align_corners");
  const bool is_centered = node.flag("half_pixel_centers");
  const bool is_nearest = node.name().starts_with("ResizeNearest");
  if (is_nearest && !aligns) return resized(node, is_centered ? "nearest-exact" : "nearest", {});
  const bool is_cubic = node.name() == "ResizeBicubic";
  require(aligns || !is_cubic, "MindSpore's bicubic weights for corners that are not aligned");
  if (!is_nearest && (aligns || is_centered)) {
    return resized(node, is_cubic ? "bicubic" : "bilinear", aligns);
  }
  const Terms sizes = node.list("size");
  require(sizes.size() == 2 && node.x.rank() == 4, "this form of resizing");
  Term x = node.x;
  for (const int64_t dim : {2, 3}) {
    const Term size = x.size(dim);
    if (is_nearest) {
      const Term gaps = call("clamp_min", {converted(sizes[dim - 2] - 1, DType::kInt64), 1});
      const Term doubled = positions(sizes[dim - 2]) * (size - 1) * 2;
      x = call("index_select", {x, dim, floor_divided(doubled + gaps, gaps * 2)});
      continue;
    }
    const Term places =
        converted(positions(sizes[dim - 2]), DType::kFloat64) * size / sizes[dim - 2];
    const Term below = converted(places, DType::kInt64);
    const Term above = call("clamp_max", {below + 1, size - 1});
    x = call("lerp", {call("index_select", {x, dim, below}), call("index_select", {x, dim, above}),
                      along(converted(places - below, x.dtype()), dim, 4)});
  }
  return x;
}

Term upsampled(N node) {
  if (node.name().starts_with("UpsampleNearest")) return resized(node, "nearest", {});
  const char* linear = node.x.rank() == 3   ? "linear"
                       : node.x.rank() == 4 ? "bilinear"
                                            : "trilinear";
  return resized(node, node.name() == "UpsampleBicubic2D" ? "bicubic" : linear,
                 node.flag("align_corners"));
}

Term grid_sample(N node) {
  return call("grid_sample",
              {node.x, node["grid"], node.text("interpolation_mode", kSamplings).c_str(),
               node.text("padding_mode", kGridPaddings).c_str(), node.flag("align_corners")});
}

// One flat weight holds the two matrices, and then one bias or, in files from a GPU, two.
Term lstm(N node) {
  require(node.integer("num_layers", 1) == 1 && !node.flag("bidirectional") &&
              node.integer("proj_size", 0) == 0,
          "this operator for several layers, two directions or a projection");
  check_repeats(node.x.size(0));
  const Term flat = reshaped(node["weight"], {-1});
  const int64_t gates = 4 * node.integer("hidden_size");
  Terms parameters;
  int64_t start = 0;
  const auto take = [&](const Shape& sizes) {
    const int64_t count = checked_product(sizes);
    parameters.push_back(call("reshape", {call("narrow", {flat, 0, start, count}), sizes}));
    start += count;
  };
  take({gates, node.integer("input_size")});
  take({gates, gates / 4});
  const bool has_bias = node.flag("has_bias");
  if (has_bias) take({gates});
  if (has_bias && start < flat.fixed_size(0)) take({gates});
  if (parameters.size() == 3) parameters.push_back(call("zeros_like", {parameters.back()}));
  return call("lstm", {node.x, Terms{node["h"], node["c"]}, parameters, has_bias, 1, 0.0, false,
                       false, false});
}

Term with_one_result(const char* op, N node) { return Terms{call(op, node.inputs())}; }

constexpr auto kRules = std::to_array<ReadRule>({
    {"MatMul BatchMatMul", "a b transpose_a transpose_b", matrix_product},
    {"BiasAdd", "x bias format", bias_add},
    {"GeLU Gelu", "x", [](N n) { return call("gelu", {n.x, "tanh"}); }},
    {"GeluExt", "x approximate",
     [](N n) { return call("gelu", {n.x, n.text("approximate", {"none", "tanh"}).c_str()}); }},
    {"FastGeLU FastGelu", "x", [](N n) { return n.x * call("sigmoid", {n.x * 1.702}); }},
    {"LogSigmoid", "x", [](N n) { return with_one_result("logsigmoid", n); }},
    {"Softmax", "x axis",
     [](N n) {
       require(n.list("axis").size() == 1, "a softmax over several axes");
       return call("softmax", {n.x, n.integer("axis")});
     }},

    {"Conv2D Conv3D", "x weight", convolution},
    {"Conv2DTranspose Conv2DBackpropInput Conv3DTranspose", "x weight sizes",
     transposed_convolution},
    {"Im2Col", "x", patches},
    {"MaxPool MaxPool3D", "x", max_pool},
    {"MaxPoolWithArgmaxV2 MaxPool3DWithArgmax MaxPoolWithIndices MaxPoolWithMask",
     "x kernel_size strides pads dilation ceil_mode", max_pool_with_indices},
    {"AvgPool AvgPool3D", "x kernel_size strides pad_mode format", average_pool},
    {"AdaptiveAvgPool2D AdaptiveAvgPool2DExt AdaptiveAvgPool3D AdaptiveAvgPool3DExt "
     "AdaptiveMaxPool2D",
     "x output_size", adaptive_pool},

    {"BatchNorm FusedBatchNorm FusedBatchNormEx",
     "x gamma beta mean variance is_training epsilon momentum format", batch_norm},
    {"BatchNormExt", "x gamma beta mean variance is_training momentum epsilon", batch_norm},
    {"LayerNorm LayerNormV3", "x gamma beta begin_norm_axis begin_params_axis epsilon", layer_norm},
    {"LayerNormExt", "", [](N n) { return with_one_result("layer_norm", n); }},
    {"GroupNorm", "", [](N n) { return with_one_result("group_norm", n); }},
    {"LRN", "x", local_response},
    {"RmsNorm", "x gamma epsilon",
     [](N n) -> Term {
       return Terms{call("rms_norm", {n.x, n["gamma"].sizes(), n["gamma"], n["epsilon"]})};
     }},

    {"ResizeNearestNeighbor ResizeNearestNeighborV2 ResizeBilinear ResizeBilinearV2 ResizeBicubic",
     "x size align_corners half_pixel_centers", resized_image},
    {"UpsampleNearest1D UpsampleNearest2D UpsampleNearest3D UpsampleLinear1D UpsampleBilinear2D "
     "UpsampleBicubic2D UpsampleTrilinear3D",
     "x size scales align_corners", upsampled},
    {"GridSampler2D GridSampler3D", "x grid interpolation_mode padding_mode align_corners",
     grid_sample},
    {"LSTM", "x h c weight", lstm},
});

}  // namespace

List<ReadRule> layer_read_rules() { return kRules; }

}  // namespace trivet::model::mindir
