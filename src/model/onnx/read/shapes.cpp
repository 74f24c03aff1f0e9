// Operators that make tensors, or change only where their elements stand.

#include <algorithm>

#include "kernel/host.h"
#include "model/onnx/read/rules.h"

namespace trivet::model::onnx {
namespace {

constexpr int64_t kLongestSequence = 1 << 12;

Results read_identity(GraphBuilder& /*graph*/, const Operation& node) { return {node.input()}; }

Results read_constant(GraphBuilder& graph, const Operation& node) {
  if (node.has("value")) return {graph.add_constant(node.tensor("value"))};
  if (node.has("value_ints")) return {graph.integers(node.integers("value_ints"))};
  if (node.has("value_int")) return {graph.full({}, node.integer("value_int"), DType::kInt64)};
  if (node.has("value_float")) return {graph.full({}, node.real("value_float"), DType::kFloat32)};
  require(node.has("value_floats"), "sparse constants and strings");
  const std::vector<float> items = node.reals("value_floats");
  return {graph.add_constant(make_tensor(items.data(), {std::ssize(items)}, DType::kFloat32))};
}

Ints shape_input(GraphBuilder& graph, const Operation& node, size_t input) {
  Ints sizes = graph.items(node.input(input));
  TRIVET_CHECK(std::ssize(sizes) <= kLargestRank, "a shape has {} dims", sizes.size());
  return sizes;
}

Results read_constant_of_shape(GraphBuilder& graph, const Operation& node) {
  if (!node.has("value")) return {graph.full(shape_input(graph, node, 0), 0, DType::kFloat32)};
  const Tensor value = node.tensor("value");
  TRIVET_CHECK(value.numel() == 1, "the value must have one element, got {}", value.sizes());
  return {graph.full(shape_input(graph, node, 0), read_scalar(value.operand()), value.dtype())};
}

Results read_range(GraphBuilder& graph, const Operation& node) {
  // A step that leads away from the end gives no elements, where `arange` refuses it.
  const ValueId span = graph.binary("sub", node.input(1), node.input(0));
  const ValueId leads_away = graph.binary("lt", graph.binary("mul", span, node.input(2)), 0);
  return {graph.call("arange", {{"start", node.input(0)},
                                {"end", graph.where(leads_away, node.input(0), node.input(1))},
                                {"step", node.input(2)},
                                {"options", TensorOptions{graph.dtype(node.input(0))}}})};
}

Results read_eye_like(GraphBuilder& graph, const Operation& node) {
  const ValueId x = node.input();
  const ValueId rows = graph.unsqueeze(graph.arange(graph.size(x, graph.axis(x, 0))), 1);
  const ValueId columns = graph.arange(graph.size(x, graph.axis(x, 1)));
  const ValueId ones = graph.binary("eq", graph.binary("sub", columns, rows), node.integer("k", 0));
  return {graph.cast(ones, node.has("dtype") ? dtype_of(node.integer("dtype")) : graph.dtype(x))};
}

// Python's `items[start:end]`.
Ints sliced(const Ints& items, int64_t start, int64_t end) {
  const auto position = [&](int64_t index) {
    const int64_t count = std::ssize(items);
    return items.begin() + std::clamp<int64_t>(index < 0 ? index + count : index, 0, count);
  };
  return {position(start), std::max(position(start), position(end))};
}

Int product_of(GraphBuilder& graph, const Ints& sizes) {
  Int total = 1;
  for (const Int& size : sizes) total = total == Int(1) ? size : graph.compute("mul", total, size);
  return total;
}

Results read_shape(GraphBuilder& graph, const Operation& node) {
  const int64_t start = node.integer("start", 0);
  const int64_t end = node.integer("end", INT64_MAX);
  const ValueId shape = graph.slice(graph.unary("shape_as_tensor", node.input()), 0, start, end);
  return {graph.with_items(shape, sliced(graph.sizes(node.input()), start, end))};
}

Results read_size(GraphBuilder& graph, const Operation& node) {
  const ValueId size = graph.unary("prod", graph.unary("shape_as_tensor", node.input()));
  return {graph.with_items(size, {product_of(graph, graph.sizes(node.input()))})};
}

// For a result with the input's elements in their order.
Results same_items(GraphBuilder& graph, const Operation& node, ValueId result) {
  if (!graph.knows_items(node.input())) return {result};
  return {graph.with_items(result, graph.items(node.input()))};
}

Results read_reshape(GraphBuilder& graph, const Operation& node) {
  const ValueId x = node.input();
  Ints sizes = shape_input(graph, node, 1);
  for (int64_t i = 0; i < std::ssize(sizes) && !node.flag("allowzero"); ++i) {
    if (sizes[i] == Int(0)) sizes[i] = graph.size(x, graph.axis(x, i));
  }
  return same_items(graph, node, graph.reshape(x, sizes));
}

Results read_flatten(GraphBuilder& graph, const Operation& node) {
  const Ints sizes = graph.sizes(node.input());
  const int64_t axis = node.integer("axis", 1);
  return {graph.reshape(node.input(), {product_of(graph, sliced(sizes, 0, axis)),
                                       product_of(graph, sliced(sizes, axis, INT64_MAX))})};
}

Results read_squeeze(GraphBuilder& graph, const Operation& node) {
  const ValueId x = node.input();
  Shape axes = setting(graph, node, "axes", 1);
  const bool takes_all = axes.empty();
  const Shape sizes = graph.type(x).sizes;
  for (int64_t dim = 0; takes_all && dim < std::ssize(sizes); ++dim) {
    if (sizes[dim] == 1) axes.push_back(dim);
  }
  for (int64_t& axis : axes) axis = graph.axis(x, axis);
  axes = wrap_dims(axes, std::ssize(sizes));
  std::ranges::sort(axes, std::greater());
  ValueId result = x;
  // Unlike `squeeze`, this drops a dim whatever size the builder assumes for it.
  for (const int64_t axis : axes) {
    TRIVET_CHECK(sizes[axis] == 1 || sizes[axis] == kDynamic, "cannot squeeze axis {} of {}", axis,
                 sizes);
    result = graph.select(result, axis, 0);
  }
  return same_items(graph, node, result);
}

Results read_unsqueeze(GraphBuilder& graph, const Operation& node) {
  ValueId result = node.input();
  Shape axes = setting(graph, node, "axes", 1);
  TRIVET_CHECK(std::ssize(axes) <= kLargestRank, "there are {} axes", axes.size());
  axes = wrap_dims(axes, graph.rank(result) + std::ssize(axes));
  std::ranges::sort(axes);
  for (const int64_t axis : axes) result = graph.unsqueeze(result, axis);
  return same_items(graph, node, result);
}

Results read_transpose(GraphBuilder& graph, const Operation& node) {
  Shape reversed = all_dims(graph.rank(node.input()));
  std::ranges::reverse(reversed);
  return {graph.permute(node.input(), node.has("perm") ? node.integers("perm") : reversed)};
}

// Broadcasts both ways: a wanted size of 1 keeps the input's.
Results read_expand(GraphBuilder& graph, const Operation& node) {
  const Ints own = graph.sizes(node.input());
  Ints sizes = shape_input(graph, node, 1);
  if (sizes.size() < own.size()) sizes.insert(sizes.begin(), own.size() - sizes.size(), 1);
  for (size_t i = 0; i < own.size(); ++i) {
    Int& wanted = sizes[sizes.size() - own.size() + i];
    if (own[i] == Int(1)) continue;
    if (wanted == Int(1) || (fixed(wanted) == nullptr && fixed(own[i]) != nullptr)) {
      wanted = own[i];
    } else if (fixed(wanted) == nullptr) {
      wanted = graph.where(graph.binary("eq", wanted, 1), own[i], wanted);
    }
  }
  return {graph.call("expand", {{"input", node.input()}, {"size", sizes}})};
}

Results read_tile(GraphBuilder& graph, const Operation& node) {
  return {
      graph.call("repeat", {{"input", node.input()}, {"repeats", shape_input(graph, node, 1)}})};
}

Results read_concat(GraphBuilder& graph, const Operation& node) {
  const Results parts = node.inputs();
  const ValueId result = graph.cat(parts, node.integer("axis"));
  const ValueType type = graph.type(result);
  if (type.rank() != 1 || !is_integer(type.dtype) || type.sizes[0] == kDynamic ||
      type.sizes[0] > 2 * kLargestRank) {
    return {result};
  }
  Ints items;
  for (const ValueId part : parts) {
    for (const Int& item : graph.items(part)) items.push_back(item);
  }
  return {graph.with_items(result, items)};
}

Results read_slice(GraphBuilder& graph, const Operation& node) {
  const auto bounds = [&](const char* attribute, size_t input) {
    return node.has(attribute) ? to_ints(node.integers(attribute)) : graph.items(node.input(input));
  };
  const Ints starts = bounds("starts", 1);
  const Ints ends = bounds("ends", 2);
  Shape axes = setting(graph, node, "axes", 3);
  Shape steps = setting(graph, node, "steps", 4);
  if (axes.empty()) axes = all_dims(std::ssize(starts));
  if (steps.empty()) steps = Shape(starts.size(), 1);
  ValueId x = node.input();
  TRIVET_CHECK(ends.size() == starts.size() && axes.size() == starts.size() &&
                   steps.size() == starts.size() && std::ssize(starts) <= graph.rank(x),
               "starts, ends, axes and steps must have one item for each sliced dim");
  for (size_t i = 0; i < axes.size(); ++i) {
    const int64_t axis = graph.axis(x, axes[i]);
    if (steps[i] >= 0) {
      x = graph.slice(x, axis, starts[i], ends[i], steps[i]);
    } else {
      // Position p of a dim is position -1 - p of its mirror image.
      x = graph.slice(graph.flip(x, axis), axis, graph.compute("sub", -1, starts[i]),
                      graph.compute("sub", -1, ends[i]), -std::max(steps[i], -INT64_MAX));
    }
  }
  const bool follows_items = graph.rank(x) == 1 && steps == Shape{1} &&
                             fixed(starts[0]) != nullptr && fixed(ends[0]) != nullptr &&
                             graph.knows_items(node.input());
  if (!follows_items) return {x};
  return {
      graph.with_items(x, sliced(graph.items(node.input()), *fixed(starts[0]), *fixed(ends[0])))};
}

Results split_by(GraphBuilder& graph, ValueId x, int64_t axis, const Ints& lengths) {
  return graph.call_for_all("split_with_sizes",
                            {{"input", x}, {"split_sizes", lengths}, {"dim", axis}});
}

// The last may be shorter.
Results equal_pieces(GraphBuilder& graph, ValueId x, int64_t axis, int64_t count,
                     const Int& length) {
  Results pieces;
  Int start = 0;
  for (int64_t i = 1; i <= count; ++i) {
    const Int end = graph.compute("mul", length, i);
    pieces.push_back(graph.slice(x, axis, start, end));
    start = end;
  }
  return pieces;
}

Results read_split(GraphBuilder& graph, const Operation& node) {
  const ValueId x = node.input();
  const int64_t axis = graph.axis(x, node.integer("axis", 0));
  const int64_t count = node.output_count();
  if (node.has_input(1) || node.has("split")) {
    const Ints lengths =
        node.has_input(1) ? graph.items(node.input(1)) : to_ints(node.integers("split"));
    TRIVET_CHECK(std::ssize(lengths) == count, "there are {} lengths for {} outputs",
                 lengths.size(), count);
    return split_by(graph, x, axis, lengths);
  }
  const Int rounded_up = graph.compute("add", graph.size(x, axis), count - 1);
  return equal_pieces(graph, x, axis, count, graph.compute("floor_divide", rounded_up, count));
}

Results read_split_to_sequence(GraphBuilder& graph, const Operation& node) {
  const ValueId x = node.input();
  const int64_t axis = graph.axis(x, node.integer("axis", 0));
  if (node.has_input(1) && graph.rank(node.input(1)) > 0) {
    return split_by(graph, x, axis, graph.items(node.input(1)));
  }
  const int64_t length = node.has_input(1) ? graph.fixed_items(node.input(1))[0] : 1;
  const int64_t size = graph.fixed_size(x, axis);
  TRIVET_CHECK(length > 0 && size / length <= kLongestSequence,
               "cannot split {} into a sequence of pieces of {}", size, length);
  Results pieces = equal_pieces(graph, x, axis, size / length + (size % length != 0), length);
  if (node.has_input(1) || node.flag("keepdims", true)) return pieces;
  for (ValueId& piece : pieces) piece = graph.select(piece, axis, 0);
  return pieces;
}

Results read_sequence_construct(GraphBuilder& /*graph*/, const Operation& node) {
  Results items = node.inputs();
  TRIVET_CHECK(std::ssize(items) <= kLongestSequence, "a sequence has over {} items",
               kLongestSequence);
  return items;
}

Results read_sequence_at(GraphBuilder& graph, const Operation& node) {
  const Results& sequence = node.sequence(0);
  const Shape index = graph.fixed_items(node.input(1));
  TRIVET_CHECK(index.size() == 1 && !sequence.empty(), "cannot take item {} of {}", index,
               sequence.size());
  return {sequence[wrap_dim(index[0], std::ssize(sequence))]};
}

Results read_concat_from_sequence(GraphBuilder& graph, const Operation& node) {
  return {graph.call(node.flag("new_axis") ? "stack" : "cat",
                     {{"tensors", node.sequence(0)}, {"dim", node.integer("axis")}})};
}

// Pads one dim with its own elements, which `pad` does only for the last dims of an image.
ValueId pad_by_index(GraphBuilder& graph, ValueId x, int64_t dim, const Int& before,
                     const Int& after, std::string_view mode) {
  const Int size = graph.size(x, dim);
  const Int last = graph.compute("sub", size, 1);
  const Int padded = graph.compute("add", graph.compute("add", before, after), size);
  ValueId index = graph.binary("sub", graph.arange(padded), before);
  if (mode == "wrap") {
    index = graph.binary("remainder", index, size);
  } else if (mode == "edge") {
    index = graph.call("clamp", {{"input", index}, {"min", 0}, {"max", to_argument(last)}});
  } else {
    index = graph.binary("remainder", index, graph.compute("mul", last, 2));
    index = graph.binary("sub", last, graph.unary("abs", graph.binary("sub", index, last)));
  }
  return graph.take(x, dim, index);
}

Results read_pad(GraphBuilder& graph, const Operation& node) {
  ValueId x = node.input();
  const int64_t rank = graph.rank(x);
  const Ints given = node.has("pads") ? to_ints(node.integers("pads")) : graph.items(node.input(1));
  const Shape axes = node.has_input(3) ? graph.fixed_items(node.input(3)) : all_dims(rank);
  TRIVET_CHECK(given.size() == 2 * axes.size(), "there are {} pads for {} axes", given.size(),
               axes.size());
  Ints amounts(2 * rank, 0);
  for (size_t i = 0; i < axes.size(); ++i) {
    amounts[graph.axis(x, axes[i])] = given[i];
    amounts[rank + graph.axis(x, axes[i])] = given[axes.size() + i];
  }
  // Elements that are cropped are neither repeated nor reflected, and padding may be cropped too.
  Ints crops(amounts.size(), 0);
  for (size_t i = 0; i < amounts.size(); ++i) {
    if (fixed(amounts[i]) != nullptr && *fixed(amounts[i]) < 0) std::swap(amounts[i], crops[i]);
  }
  const auto cropped = [&](ValueId whole) {
    return crops == Ints(crops.size(), 0) ? whole : graph.pad(whole, crops);
  };
  const std::string_view mode = node.text("mode", "constant");
  if (mode == "constant") {
    const Argument value =
        node.has_input(2) ? Argument(node.input(2)) : Boxed(Scalar(node.real("value", 0)));
    return {cropped(graph.pad(x, amounts, "constant", value))};
  }
  require(mode == "reflect" || mode == "edge" || mode == "wrap", "the mode " + quote(mode));
  x = cropped(x);
  for (int64_t dim = 0; dim < rank; ++dim) {
    if (amounts[dim] == Int(0) && amounts[rank + dim] == Int(0)) continue;
    x = pad_by_index(graph, x, dim, amounts[dim], amounts[rank + dim], mode);
  }
  return {x};
}

// In the mode DCR the channels count fastest within a group of them, and in CRD the blocks do.
Results read_depth_and_space(GraphBuilder& graph, const Operation& node) {
  const int64_t block = node.integer("blocksize");
  TRIVET_CHECK(block > 0 && block < (1 << 16), "the blocksize {} is out of range", block);
  const auto regrouped = [&](ValueId x, int64_t groups) {
    if (node.text("mode", "DCR") == "CRD") return x;
    return graph.call("channel_shuffle", {{"input", x}, {"groups", groups}});
  };
  if (node.type() == "DepthToSpace") {
    return {graph.call("pixel_shuffle", {{"input", regrouped(node.input(), block * block)},
                                         {"upscale_factor", block}})};
  }
  const ValueId stacked =
      graph.call("pixel_unshuffle", {{"input", node.input()}, {"downscale_factor", block}});
  return {regrouped(stacked, graph.fixed_size(node.input(), 1))};
}

Results read_trilu(GraphBuilder& graph, const Operation& node) {
  return {graph.call(node.flag("upper", true) ? "triu" : "tril",
                     {{"input", node.input()}, {"diagonal", node.input_or_none(1)}})};
}

constexpr auto kRules = std::to_array<ReadRule>({
    {"Identity", read_identity},
    {"Constant", read_constant},
    {"ConstantOfShape", read_constant_of_shape},
    {"Range", read_range},
    {"EyeLike", read_eye_like},
    {"Shape", read_shape},
    {"Size", read_size},
    {"Reshape", read_reshape},
    {"Flatten", read_flatten},
    {"Squeeze", read_squeeze},
    {"Unsqueeze", read_unsqueeze},
    {"Transpose", read_transpose},
    {"Expand", read_expand},
    {"Tile", read_tile},
    {"Concat", read_concat},
    {"Slice", read_slice},
    {"Split", read_split},
    {"SplitToSequence", read_split_to_sequence, true},
    {"SequenceConstruct", read_sequence_construct, true},
    {"SequenceAt", read_sequence_at},
    {"ConcatFromSequence", read_concat_from_sequence},
    {"Pad", read_pad},
    {"DepthToSpace", read_depth_and_space},
    {"SpaceToDepth", read_depth_and_space},
    {"Trilu", read_trilu},
});

}  // namespace

List<ReadRule> shape_read_rules() { return kRules; }

}  // namespace trivet::model::onnx
