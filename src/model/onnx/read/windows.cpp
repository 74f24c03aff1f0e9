// Convolution and pooling. ONNX may pad the two ends of a dim differently, and Trivet's ops do not.

#include <limits>

#include "model/onnx/read/rules.h"

namespace trivet::model::onnx {
namespace {

int64_t spatial_dims(const GraphBuilder& graph, ValueId image) {
  const int64_t dims = graph.rank(image) - 2;
  TRIVET_CHECK_IMPLEMENTED(dims >= 1 && dims <= 3, "the input must have 3 to 5 dims, got {}",
                           dims + 2);
  return dims;
}

// The attributes that these operators share.
struct Window {
  // Without `weight`, the kernel's size is an attribute.
  Window(const GraphBuilder& graph, const Operation& node, ValueId weight = kNoValue)
      : dims(spatial_dims(graph, node.input())),
        kernel(node.integers("kernel_shape", dims, 0)),
        strides(node.integers("strides", dims, 1)),
        dilations(node.integers("dilations", dims, 1)),
        auto_pad(node.text("auto_pad", "NOTSET")) {
    const Shape given = node.integers("pads", 2 * dims, 0);
    for (int64_t i = 0; i < dims && weight != kNoValue; ++i) {
      kernel[i] = graph.fixed_size(weight, 2 + i);
    }
    check_range(kernel, "kernel_shape", 1);
    check_range(strides, "strides", 1);
    check_range(dilations, "dilations", 1);
    check_range(given, "pads", 0);
    pads = auto_pad == "VALID" ? Ints(2 * dims, 0) : to_ints(given);
  }

  static void check_range(IntList items, const char* name, int64_t least) {
    for (const int64_t item : items) {
      TRIVET_CHECK(item >= least && item <= INT32_MAX, "{} is out of range: {}", name, items);
    }
  }

  bool keeps_size() const { return auto_pad.starts_with("SAME"); }
  int64_t reach(int64_t dim) const { return (kernel[dim] - 1) * dilations[dim] + 1; }

  void share_out(GraphBuilder& graph, int64_t dim, const Int& total, bool more_at_end) {
    const Int less = graph.compute("floor_divide", total, 2);
    const Int more = graph.compute("sub", total, less);
    pads[dim] = more_at_end ? less : more;
    pads[dims + dim] = more_at_end ? more : less;
  }

  // For `auto_pad`: as much as makes the output's size that of the input over the stride.
  void pad_to_keep_size(GraphBuilder& graph, ValueId image) {
    for (int64_t i = 0; i < dims && keeps_size(); ++i) {
      Int total = reach(i) - 1;
      if (strides[i] > 1) {
        const Int last = graph.compute("sub", graph.size(image, 2 + i), 1);
        total = graph.compute("sub", total, graph.compute("remainder", last, strides[i]));
        total = graph.items(graph.where(graph.binary("lt", total, 0), 0, total)).front();
      }
      share_out(graph, i, total, auto_pad == "SAME_UPPER");
    }
  }

  // The padding as an op takes it, if it is fixed and the same at both ends.
  std::optional<Shape> even_padding() const {
    Shape padding;
    for (int64_t i = 0; i < dims; ++i) {
      if (fixed(pads[i]) == nullptr || pads[i] != pads[dims + i] || *fixed(pads[i]) < 0) return {};
      padding.push_back(*fixed(pads[i]));
    }
    return padding;
  }

  std::optional<Shape> pooling_padding() const {
    std::optional<Shape> padding = even_padding();
    for (int64_t i = 0; padding && i < dims; ++i) {
      if ((*padding)[i] > kernel[i] / 2) return {};
    }
    return padding;
  }

  int64_t dims;
  Shape kernel;
  Shape strides;
  Shape dilations;
  std::string_view auto_pad;
  Ints pads;
};

Results read_conv(GraphBuilder& graph, const Operation& node) {
  Window window(graph, node, node.input(1));
  window.pad_to_keep_size(graph, node.input());
  const std::optional<Shape> padding = window.even_padding();
  return {graph.call(fmt::format("conv{}d", window.dims),
                     {{"input", padding ? node.input() : graph.pad(node.input(), window.pads)},
                      {"weight", node.input(1)},
                      {"bias", node.input_or_none(2)},
                      {"stride", window.strides},
                      {"padding", padding.value_or(Shape(window.dims, 0))},
                      {"dilation", window.dilations},
                      {"groups", node.integer("group", 1)}})};
}

Results read_conv_transpose(GraphBuilder& graph, const Operation& node) {
  Window window(graph, node, node.input(1));
  const Shape extra = node.integers("output_padding", window.dims, 0);
  Window::check_range(extra, "output_padding", 0);
  for (int64_t i = 0; i < window.dims && (window.keeps_size() || node.has("output_shape")); ++i) {
    Int total = extra[i] + window.reach(i) - window.strides[i];
    if (node.has("output_shape")) {
      const Int spread = graph.compute("mul", graph.size(node.input(), 2 + i), window.strides[i]);
      total = graph.compute("sub", graph.compute("add", total, spread),
                            node.integers("output_shape", window.dims, 0)[i]);
    }
    // A larger output than the kernel reaches grows at its end.
    const bool grows = fixed(total) != nullptr && *fixed(total) < 0;
    window.share_out(graph, i, grows ? 0 : total, window.auto_pad == "SAME_UPPER");
    if (grows) window.pads[window.dims + i] = total;
  }
  const std::optional<Shape> padding = window.even_padding();
  const ValueId result = graph.call(fmt::format("conv_transpose{}d", window.dims),
                                    {{"input", node.input()},
                                     {"weight", node.input(1)},
                                     {"bias", padding ? node.input_or_none(2) : Argument()},
                                     {"stride", window.strides},
                                     {"padding", padding.value_or(Shape(window.dims, 0))},
                                     {"output_padding", extra},
                                     {"dilation", window.dilations},
                                     {"groups", node.integer("group", 1)}});
  if (padding) return {result};
  for (Int& amount : window.pads) amount = graph.compute("sub", 0, amount);
  const ValueId cropped = graph.pad(result, window.pads);
  if (!node.has_input(2)) return {cropped};
  return {graph.binary("add", cropped, graph.with_trailing_dims(node.input(2), window.dims))};
}

// `ceil_mode` adds no window that starts after the input, which padding by hand has hidden.
ValueId without_late_windows(GraphBuilder& graph, const Operation& node, const Window& window,
                             ValueId pooled) {
  for (int64_t i = 0; i < window.dims && node.flag("ceil_mode"); ++i) {
    const Int end = graph.compute("add", graph.size(node.input(), 2 + i), window.pads[i]);
    const Int rounded_up = graph.compute("add", end, window.strides[i] - 1);
    pooled =
        graph.slice(pooled, 2 + i, 0, graph.compute("floor_divide", rounded_up, window.strides[i]));
  }
  return pooled;
}

// Trivet counts positions within a channel, and ONNX within the whole tensor.
ValueId across_channels(GraphBuilder& graph, ValueId image, ValueId indices) {
  const Ints sizes = graph.sizes(image);
  ValueId starts = graph.arange(graph.compute("mul", sizes[0], sizes[1]));
  starts = graph.reshape(starts, {sizes[0], sizes[1]});
  for (size_t dim = 2; dim < sizes.size(); ++dim) {
    starts = graph.unsqueeze(graph.binary("mul", starts, sizes[dim]), -1);
  }
  return graph.binary("add", indices, starts);
}

Results read_max_pool(GraphBuilder& graph, const Operation& node) {
  Window window(graph, node);
  ValueId x = node.input();
  window.pad_to_keep_size(graph, x);
  const std::optional<Shape> padding = window.pooling_padding();
  const bool gives_indices = node.has_output(1);
  require(!gives_indices || (padding && !node.flag("storage_order")),
          "indices with uneven padding or in column-major order");
  if (!padding) {
    const Scalar lowest = is_floating(graph.dtype(x)) ? -std::numeric_limits<double>::infinity()
                                                      : lowest_value(graph.dtype(x));
    x = graph.pad(x, window.pads, "constant", Boxed(lowest));
  }
  Results results = graph.call_for_all(
      fmt::format("max_pool{}d{}", window.dims, gives_indices ? "_with_indices" : ""),
      {{"input", x},
       {"kernel_size", window.kernel},
       {"stride", window.strides},
       {"padding", padding.value_or(Shape(window.dims, 0))},
       {"dilation", window.dilations},
       {"ceil_mode", node.flag("ceil_mode")}});
  if (!padding) results[0] = without_late_windows(graph, node, window, results[0]);
  if (gives_indices) results[1] = across_channels(graph, x, results[1]);
  return results;
}

Results read_average_pool(GraphBuilder& graph, const Operation& node) {
  Window window(graph, node);
  const ValueId x = node.input();
  require(window.dilations == Shape(window.dims, 1), "average pooling with dilations");
  window.pad_to_keep_size(graph, x);
  const std::optional<Shape> padding = window.pooling_padding();
  const bool counts_padding = node.flag("count_include_pad");
  const auto average = [&](ValueId image) {
    return graph.call(fmt::format("avg_pool{}d", window.dims),
                      {{"input", padding ? image : graph.pad(image, window.pads)},
                       {"kernel_size", window.kernel},
                       {"stride", window.strides},
                       {"padding", padding.value_or(Shape(window.dims, 0))},
                       {"ceil_mode", node.flag("ceil_mode")},
                       {"count_include_pad", counts_padding}});
  };
  ValueId result = average(x);
  if (padding) return {result};
  if (!counts_padding) {
    Ints plane = graph.sizes(x);
    plane[0] = plane[1] = 1;
    result = graph.binary("div", result, average(graph.full(plane, 1, graph.dtype(x))));
  }
  return {without_late_windows(graph, node, window, result)};
}

Results read_global_pool(GraphBuilder& graph, const Operation& node) {
  const Shape dims = all_dims(spatial_dims(graph, node.input()) + 2);
  return {graph.call(
      node.type() == "GlobalMaxPool" ? "amax" : "mean",
      {{"input", node.input()}, {"dim", Shape(IntList(dims).drop_first(2))}, {"keepdim", true}})};
}

Results read_col2im(GraphBuilder& graph, const Operation& node) {
  const Ints sizes = graph.items(node.input(1));
  const Shape pads = node.integers("pads", 2 * std::ssize(sizes), 0);
  require(sizes.size() == 2 && pads[0] == pads[2] && pads[1] == pads[3],
          "Col2Im other than in two dims with even padding");
  return {graph.call("fold", {{"input", node.input()},
                              {"output_size", sizes},
                              {"kernel_size", graph.items(node.input(2))},
                              {"dilation", node.integers("dilations", 2, 1)},
                              {"padding", Shape{pads[0], pads[1]}},
                              {"stride", node.integers("strides", 2, 1)}})};
}

constexpr auto kRules = std::to_array<ReadRule>({
    {"Conv", read_conv},
    {"ConvTranspose", read_conv_transpose},
    {"Col2Im", read_col2im},
    {"MaxPool", read_max_pool},
    {"AveragePool", read_average_pool},
    {"GlobalMaxPool", read_global_pool},
    {"GlobalAveragePool", read_global_pool},
});

}  // namespace

List<ReadRule> window_read_rules() { return kRules; }

}  // namespace trivet::model::onnx
