// Operators that sample between elements.

#include <algorithm>

#include "model/onnx/read/rules.h"

namespace trivet::model::onnx {
namespace {

class Resize {
 public:
  Resize(GraphBuilder& graph, const Operation& node)
      : graph_(graph),
        node_(node),
        input_sizes_(graph.sizes(node.input())),
        sizes_(input_sizes_),
        mode_(node.text("mode", "nearest")),
        // Before opset 11 there was no choice.
        placement_(node.text("coordinate_transformation_mode",
                             node.opset() < 11 ? "asymmetric" : "half_pixel")),
        rounding_(node.text("nearest_mode", node.opset() < 11 ? "floor" : "round_prefer_floor")) {
    require(node.text("keep_aspect_ratio_policy", "stretch") == "stretch", "aspect ratio policies");
    read_target();
  }

  ValueId result() {
    if (const char* mode = interpolation_mode()) return interpolate(mode);
    require(mode_ == "nearest" || (mode_ == "linear" && !node_.flag("antialias")),
            "cubic or antialiased resizing other than PyTorch's");
    ValueId x = node_.input();
    for (size_t dim = 0; dim < sizes_.size(); ++dim) {
      if (is_resized(dim)) x = mode_ == "nearest" ? take_nearest(x, dim) : blend(x, dim);
    }
    return x;
  }

 private:
  void read_target() {
    const Shape axes =
        node_.has("axes") ? node_.integers("axes") : all_dims(std::ssize(input_sizes_));
    std::vector<double> scales;
    const size_t scales_input = node_.opset() < 11 ? 1 : 2;
    if (node_.has("scales")) {
      for (const float scale : node_.reals("scales")) scales.push_back(scale);
    } else if (node_.has_input(scales_input)) {
      scales = graph_.fixed_reals(node_.input(scales_input));
    }
    const Ints sizes = scales.empty() ? graph_.items(node_.input(3)) : Ints();
    TRIVET_CHECK(scales.size() + sizes.size() == axes.size(),
                 "there must be a scale or a size for each of {} axes", axes.size());
    if (!scales.empty()) scales_.assign(sizes_.size(), 1);
    for (size_t i = 0; i < axes.size(); ++i) {
      const int64_t dim = graph_.axis(node_.input(), axes[i]);
      if (scales.empty()) {
        sizes_[dim] = sizes[i];
      } else if (scales[i] != 1) {
        TRIVET_CHECK(scales[i] > 0 && scales[i] < 1e9, "the scale {} is out of range", scales[i]);
        scales_[dim] = scales[i];
        const ValueId scaled = graph_.binary("mul", input_sizes_[dim], scales[i]);
        sizes_[dim] = graph_.items(graph_.cast(scaled, DType::kInt64)).front();
      }
    }
  }

  bool is_resized(size_t dim) const {
    return scales_.empty() ? sizes_[dim] != input_sizes_[dim] : scales_[dim] != 1;
  }

  // Exporters repeat the batch size, which may then be another value that is equal to it.
  bool resizes_only_space() const {
    const bool same_batch = !is_resized(0) || (scales_.empty() && fixed(sizes_[0]) == nullptr);
    return same_batch && !is_resized(1);
  }

  // The mode in which `interpolate` does the same, if it has one.
  const char* interpolation_mode() const {
    const size_t rank = sizes_.size();
    if (rank < 3 || rank > 5 || !resizes_only_space()) return nullptr;
    if (!is_floating(graph_.dtype(node_.input()))) return nullptr;
    if (mode_ == "nearest") {
      return placement_ == "asymmetric" && rounding_ == "floor" ? "nearest" : nullptr;
    }
    const bool is_centred = placement_ == "half_pixel" ||
                            (placement_ == "pytorch_half_pixel" &&
                             std::ranges::count(sizes_.begin() + 2, sizes_.end(), Int(1)) == 0);
    if (!is_centred && placement_ != "align_corners") return nullptr;
    const bool antialias = node_.flag("antialias");
    if (antialias && (rank != 4 || !node_.flag("exclude_outside"))) return nullptr;
    if (mode_ == "linear") return rank == 3 ? "linear" : rank == 4 ? "bilinear" : "trilinear";
    const bool is_usual_cubic = node_.real("cubic_coeff_a", -0.75) == (antialias ? -0.5 : -0.75) &&
                                node_.flag("exclude_outside") == antialias;
    return mode_ == "cubic" && rank == 4 && is_usual_cubic ? "bicubic" : nullptr;
  }

  ValueId interpolate(const char* mode) {
    std::vector<NamedArgument> arguments{{"input", node_.input()}, {"mode", mode}};
    if (scales_.empty()) {
      arguments.emplace_back("size", Ints(sizes_.begin() + 2, sizes_.end()));
    } else {
      arguments.emplace_back("scale_factor",
                             Boxed(std::vector<double>(scales_.begin() + 2, scales_.end())));
    }
    if (mode_ != "nearest") {
      arguments.emplace_back("align_corners", placement_ == "align_corners");
      arguments.emplace_back("antialias", node_.flag("antialias"));
    }
    return graph_.call("interpolate", arguments);
  }

  // Where each element of the output stands in the input.
  ValueId positions(size_t dim) {
    const ValueId output = graph_.arange(sizes_[dim], DType::kFloat32);
    const Int last = graph_.compute("sub", input_sizes_[dim], 1);
    const auto unscaled = [&](ValueId x) {
      if (!scales_.empty()) return graph_.binary("div", x, scales_[dim]);
      return graph_.binary("div", graph_.binary("mul", x, input_sizes_[dim]), sizes_[dim]);
    };
    ValueId found;
    if (placement_ == "asymmetric") {
      found = unscaled(output);
    } else if (placement_ == "pytorch_half_pixel" && sizes_[dim] == Int(1)) {
      found = output;
    } else if (placement_ == "align_corners") {
      const ValueId spread = graph_.binary("mul", output, last);
      const ValueId steps = graph_.binary("div", spread, graph_.compute("sub", sizes_[dim], 1));
      found = graph_.where(graph_.binary("eq", output, 0), 0, steps);
    } else {
      require(placement_ == "half_pixel" || placement_ == "pytorch_half_pixel",
              "the coordinate transformation " + quote(placement_));
      found = graph_.binary("sub", unscaled(graph_.binary("add", output, 0.5)), 0.5);
    }
    return graph_.call("clamp", {{"input", found}, {"min", 0}, {"max", to_argument(last)}});
  }

  ValueId take_nearest(ValueId x, size_t dim) {
    ValueId found = positions(dim);
    if (rounding_ == "round_prefer_floor") found = graph_.binary("sub", found, 0.5);
    if (rounding_ == "round_prefer_ceil") found = graph_.binary("add", found, 0.5);
    const bool goes_up = rounding_ == "ceil" || rounding_ == "round_prefer_floor";
    return graph_.take(x, dim, graph_.unary(goes_up ? "ceil" : "floor", found));
  }

  ValueId blend(ValueId x, size_t dim) {
    const ValueId found = positions(dim);
    const ValueId below = graph_.unary("floor", found);
    const ValueId share = graph_.cast(graph_.binary("sub", found, below), graph_.dtype(x));
    return graph_.call("lerp",
                       {{"input", graph_.take(x, dim, below)},
                        {"end", graph_.take(x, dim, graph_.unary("ceil", found))},
                        {"weight", graph_.with_trailing_dims(share, sizes_.size() - 1 - dim)}});
  }

  GraphBuilder& graph_;
  const Operation& node_;
  Ints input_sizes_;
  Ints sizes_;
  std::vector<double> scales_;  // empty if the node gives sizes
  std::string_view mode_;
  std::string_view placement_;
  std::string_view rounding_;
};

Results read_resize(GraphBuilder& graph, const Operation& node) {
  return {Resize(graph, node).result()};
}

Results read_grid_sample(GraphBuilder& graph, const Operation& node) {
  const std::string_view mode = node.text("mode", "linear");
  const char* own_mode = mode == "nearest"         ? "nearest"
                         : mode.ends_with("cubic") ? "bicubic"
                                                   : "bilinear";
  return {
      graph.call("grid_sample", {{"input", node.input(0)},
                                 {"grid", node.input(1)},
                                 {"mode", own_mode},
                                 {"padding_mode", std::string(node.text("padding_mode", "zeros"))},
                                 {"align_corners", node.flag("align_corners")}})};
}

Results read_affine_grid(GraphBuilder& graph, const Operation& node) {
  return {graph.call("affine_grid", {{"theta", node.input(0)},
                                     {"size", graph.items(node.input(1))},
                                     {"align_corners", node.flag("align_corners")}})};
}

constexpr auto kRules = std::to_array<ReadRule>({
    {"Resize", read_resize},
    {"Upsample", read_resize},
    {"GridSample", read_grid_sample},
    {"AffineGrid", read_affine_grid},
});

}  // namespace

List<ReadRule> resize_read_rules() { return kRules; }

}  // namespace trivet::model::onnx
