// The operators that reduce, rearrange, index or make tensors, where no op is their namesake.

#include <algorithm>

#include "model/mindir/read/operation.h"
#include "model/rewrites/rewrites.h"

namespace trivet::model::mindir {
namespace {

using N = const Operation&;

Term cast(const Term& x, const Term& dtype) {
  if (dtype.is_none()) return converted(x, x.dtype());
  const auto* wanted = std::get_if<DType>(std::get_if<Boxed>(&dtype.argument()));
  TRIVET_CHECK(wanted != nullptr, "its dtype is not one");
  return converted(x, *wanted);
}

Term as_index(const Term& index) { return converted(index, DType::kInt64); }

Term sum_of_all(N node) {
  const Terms terms = is_list(node.x) ? node.x.items() : node.inputs();
  TRIVET_CHECK(!terms.empty(), "it has no operand");
  Term sum = terms.front();
  for (const Term& term : List<Term>(terms).drop_first(1)) sum = sum + term;
  return sum;
}

Term rounded_quotient(N node) {
  const std::string mode = node.text("rounding_mode", kRoundings);
  return call("div", {node.x, node["other"], mode.empty() ? Term() : Term(mode.c_str())});
}

// No axes mean all.
Term axes(N node) {
  const Terms given = node.has("axis") ? node.list("axis") : Terms();
  return given.empty() ? Term(all_dims(node.x.rank())) : Term(given);
}

Term reduce_sum(N node) {
  if (node.flag("skip_mode") && node.list("axis").empty()) return node.x;
  return call("sum", {node.x, axes(node), node.flag("keep_dims"), node.x.dtype()});
}

Term deviation_and_mean(N node) {
  return call("std_mean", {node.x, axes(node), node.flag("unbiased"), node.flag("keep_dims")});
}

Term spread(N node) {
  const std::string op = node.name() == "Var" ? "var" : "std";
  return call(op, {node.x, node["dim"], true, node["keepdim"], node["correction"]});
}

Term index_and_value(N node) {
  const char* op = node.name() == "ArgMaxWithValue" ? "max" : "min";
  const Terms found = call(op, {node.x, node["axis"], node.flag("keep_dims")}).items();
  return Terms{found[1], found[0]};
}

Term scan(N node) {
  const bool adds = node.name() == "CumSum";
  const int64_t dim = node.dim();
  const auto turned = [&](const Term& x) {
    return node.flag("reverse") ? call("flip", {x, Shape{dim}}) : x;
  };
  Term x = turned(node.x);
  if (node.flag("exclusive")) {
    const Term first = call(adds ? "zeros_like" : "ones_like", {call("slice", {x, dim, 0, 1})});
    x = call("cat", {Terms{first, call("slice", {x, dim, 0, -1})}, dim});
  }
  return turned(call(adds ? "cumsum" : "cumprod", {x, dim, x.dtype()}));
}

Term normalized(N node) {
  const Term squares = call("sum", {call("square", {node.x}), axes(node), true});
  return node.x / call("sqrt", {call("clamp_min", {squares, node["epsilon"]})});
}

Term squeeze(N node) {
  const bool has_axes = node.has("axis") && !node.list("axis").empty();
  if (has_axes) return call("squeeze", {node.x, node.integers("axis")});
  Shape ones;
  for (const int64_t dim : all_dims(node.x.rank())) {
    if (node.x.size(dim).equals(1)) ones.push_back(dim);
  }
  return ones.empty() ? node.x : call("squeeze", {node.x, ones});
}

Term flatten(N node) {
  return node.x.rank() < 2 ? reshaped(node.x, {-1, 1}) : call("flatten", {node.x, 1});
}

Term equal_pieces(N node) {
  check_repeats(node.integer("output_num"));
  return call("chunk", {node.x, node["output_num"], node["axis"]});
}

Term pieces_of_a_length(N node) {
  check_repeats(floor_divided(node.x.size(node.dim()), node.integer("length")));
  return call("split", {node.x, node["length"], node["axis"]});
}

Term unstack(N node) {
  check_repeats(node.x.size(node.dim()));
  return call("unbind", {node.x, node["axis"]});
}

Term vector_of(N node) {
  Terms items;
  for (const Term& item : node.list("x")) items.push_back(cast(item, node.dtype()));
  return call("stack", {items, 0});
}

// As Python's x[start:end:step]. Going back from i is going forward from -1 - i in the flipped dim.
Term stepped(const Term& x, int64_t dim, const Term& start, const Term& end, const Term& step) {
  if (start.is_none() && end.is_none() && step.equals(1)) return x;
  if (!step.is_fixed() || step.integer() >= 0) return call("slice", {x, dim, start, end, step});
  const auto from_end = [](const Term& index) {
    return index.is_none() ? index : index.is_fixed() ? Term(~index.integer()) : -1 - index;
  };
  const Term back = std::max<int64_t>(step.integer(), -INT64_MAX) * -1;
  return stepped(call("flip", {x, Shape{dim}}), dim, from_end(start), from_end(end), back);
}

// TensorFlow's rules: bit i of each mask says how to take item i of the three lists.
Term strided_slice(N node) {
  const Terms starts = node.list("begin");
  const Terms ends = node.list("end");
  const Terms steps = node.list("strides");
  const int64_t count = std::ssize(starts);
  TRIVET_CHECK(ends.size() == starts.size() && steps.size() == starts.size() && count < 32,
               "its begin, end and strides have {}, {} and {} items", count, ends.size(),
               steps.size());
  const auto is_set = [&](const char* mask, int64_t i) {
    return (node.integer(mask, 0) >> i & 1) != 0;
  };
  Term x = node.x;
  int64_t dim = 0;
  for (int64_t i = 0; i < count; ++i) {
    if (is_set("ellipsis_mask", i)) {
      dim = x.rank();
      for (int64_t later = i + 1; later < count; ++later) dim -= !is_set("new_axis_mask", later);
    } else if (is_set("new_axis_mask", i)) {
      x = call("unsqueeze", {x, dim++});
    } else if (is_set("shrink_axis_mask", i)) {
      x = call("select", {x, dim, starts[i]});
    } else {
      x = stepped(x, dim++, is_set("begin_mask", i) ? Term() : starts[i],
                  is_set("end_mask", i) ? Term() : ends[i], steps[i]);
    }
  }
  return x;
}

Term block(N node) {
  const Terms starts = node.list("begin");
  const Terms sizes = node.list("size");
  TRIVET_CHECK(starts.size() == sizes.size(), "its begin and size differ in length");
  Term x = node.x;
  for (size_t dim = 0; dim < starts.size(); ++dim) {
    x = sizes[dim].equals(-1) ? call("slice", {x, dim, starts[dim]})
                              : call("narrow", {x, dim, starts[dim], sizes[dim]});
  }
  return x;
}

Term gather(N node) {
  const int64_t dim = node.dim();
  const Term index = node["indices"];
  if (index.is_fixed()) return call("select", {node.x, dim, index});
  const int64_t batch_dims = node.integer("batch_dims", 0);
  require(batch_dims == 0 || batch_dims == dim, "batch_dims other than 0 or the axis");
  Terms indices(dim);
  for (int64_t i = 0; i < batch_dims; ++i) {
    TRIVET_CHECK(i < index.rank(), "its batch_dims exceed the rank of its indices");
    indices[i] = along(positions(node.x.size(i)), i, index.rank());
  }
  indices.push_back(index);
  return call("index", {node.x, indices});
}

// The last dim of `indices` holds a position in the first dims of `x`.
Term coordinates(N node, const Term& x) {
  const Term indices = as_index(node["indices"]);
  TRIVET_CHECK(indices.fixed_size(-1) <= x.rank(), "its indices have too many coordinates");
  return call("unbind", {indices, -1});
}

Term scatter_elements(N node) {
  const std::string how = node.text("reduction", {"none", "add"});
  require(how.empty() || how == "none" || how == "add", "the reduction " + quote(how));
  return call(how == "add" ? "scatter_add" : "scatter",
              {node.x, node.integer("axis", 0), as_index(node["indices"]), node["updates"]});
}

Term scatter_into_zeros(N node) {
  const Term zeros = call("zeros", {node["shape"], node["updates"].dtype()});
  return call("index_put", {zeros, coordinates(node, zeros), node["updates"], true});
}

Term segment_sums(N node) {
  const Term segments = node["segments"];
  require(segments.rank() <= node.x.rank(), "more dims of segments than of values");
  const Terms sizes = replaced(node.x.sizes(), 0, segments.rank(), {node["count"]});
  return call("index_put", {call("zeros", {sizes, node.x.dtype()}), Terms{segments}, node.x, true});
}

// Each sequence is turned round within its own length.
Term reversed_sequences(N node) {
  const int64_t dim = node.dim("seq_dim");
  const int64_t rank = node.x.rank();
  const Term steps = along(positions(node.x.size(dim)), dim, rank);
  const Term lengths = along(node["lengths"], node.dim("batch_dim"), rank);
  const Term index = call("where", {call("lt", {steps, lengths}), lengths - 1 - steps, steps});
  return call("gather", {node.x, dim, call("expand_as", {as_index(index), node.x})});
}

Term one_hot(N node) {
  const int64_t rank = node.x.rank() + 1;
  const int64_t dim = wrap_dim(node.integer("axis", -1), rank);
  const Term classes = along(positions(node["depth"]), dim, rank);
  const Term is_on = call("eq", {call("unsqueeze", {node.x, dim}), classes});
  return call("where", {is_on, node["on_value"], node["off_value"]});
}

// Its pairs are those of the first dims first.
Term padded_from_first(N node) {
  const Terms pairs = node.list("paddings");
  Terms amounts;
  for (size_t end = pairs.size(); end >= 2; end -= 2) {
    amounts.insert(amounts.end(), {pairs[end - 2], pairs[end - 1]});
  }
  return call("constant_pad_nd", {node.x, amounts});
}

Term mirrored(N node) {
  const Shape pairs = node.integers("paddings");
  const int64_t repeats_edge = node.text("mode") == "symmetric" ? 1 : 0;
  Term x = node.x;
  for (size_t dim = 0; dim < pairs.size() / 2; ++dim) {
    if (pairs[2 * dim] == 0 && pairs[2 * dim + 1] == 0) continue;
    const Term size = x.size(dim);
    Term index = call("arange", {-pairs[2 * dim], size + pairs[2 * dim + 1], 1, DType::kInt64});
    index = call("maximum", {index, -repeats_edge - index});
    index = call("minimum", {index, size * 2 - 2 + repeats_edge - index});
    x = call("index_select", {x, dim, index});
  }
  return x;
}

// Unlike `pixel_shuffle`, these keep the place within a block outermost among the channels.
Term move_blocks(N node) {
  require(node.x.rank() == 4, "this operator for other than four dims");
  const int64_t block = node.integer("block_size");
  const Terms sizes = node.x.sizes();
  if (node.name() == "DepthToSpace") {
    const Term channels = floor_divided(sizes[1], block * block);
    const Term x = reshaped(node.x, {sizes[0], block, block, channels, sizes[2], sizes[3]});
    return reshaped(call("permute", {x, Shape{0, 3, 4, 1, 5, 2}}),
                    {sizes[0], channels, sizes[2] * block, sizes[3] * block});
  }
  const Term height = floor_divided(sizes[2], block);
  const Term width = floor_divided(sizes[3], block);
  const Term x = reshaped(node.x, {sizes[0], sizes[1], height, block, width, block});
  return reshaped(call("permute", {x, Shape{0, 3, 5, 1, 2, 4}}), {sizes[0], -1, height, width});
}

Term median(N node) {
  const char* op = node.flag("ignore_nan") ? "nanmedian" : "median";
  if (node.flag("global_median")) return Terms{call(op, {node.x})};
  return call(op, {node.x, node["axis"], node.flag("keep_dims")});
}

Term padded(N node) {
  Terms amounts = node.list("paddings");
  if (node.has("paddings_contiguous") && !node.flag("paddings_contiguous")) {
    const Terms halves = amounts;
    for (size_t i = 0; i < halves.size() / 2 * 2; ++i) {
      amounts[i] = halves[i / 2 + i % 2 * (halves.size() / 2)];
    }
  }
  const std::string mode = node.text("mode");
  if (mode.empty() || mode == "constant") {
    return call("constant_pad_nd", {node.x, amounts, node["value"]});
  }
  return call("pad", {node.x, amounts, mode == "edge" ? "replicate" : mode.c_str()});
}

constexpr auto kRules = std::to_array<ReadRule>({
    {"Cast ScalarToTensor ScalarCast ToDtype", "x dtype",
     [](N n) { return cast(n.x, n.dtype(n.has("dtype") ? "dtype" : "dst_type")); }},
    {"TensorToScalar", "x", [](N n) { return n.x.rank() == 0 ? n.x : reshaped(n.x, {}); }},
    {"TensorToTuple TensorToList", "x", [](N n) -> Term { return n.list("x"); }},
    {"TupleToTensor ListToTensor", "x dtype", vector_of},
    {"Shape", "x", [](N n) -> Term { return n.x.sizes(); }},
    {"TensorShape DynamicShape", "x", [](N n) { return call("shape_as_tensor", {n.x}); }},
    {"Rank", "x", [](N n) -> Term { return n.x.rank(); }},
    {"Size", "x", [](N n) { return product_of(n.x.sizes()); }},
    {"ScalarBool", "x", [](N n) { return converted(n.x, DType::kBool); }},
    {"BoolNot bool_not", "x", [](N n) { return call("eq", {n.x, 0}); }},

    {"AddN", "x", sum_of_all},
    {"DivMod DivMods", "x other rounding_mode", rounded_quotient},
    {"TruncateDiv", "x y", [](N n) { return call("div", {n.x, n["y"], "trunc"}); }},
    {"DivNoNan", "x y",
     [](N n) { return call("where", {call("eq", {n["y"], 0}), 0, n.x / n["y"]}); }},
    {"SquaredDifference", "x y", [](N n) { return call("square", {n.x - n["y"]}); }},

    {"ReduceSum", "x axis keep_dims skip_mode", reduce_sum},
    {"ReduceProd", "x axis keep_dims",
     [](N n) { return call("prod", {n.x, axes(n), n.flag("keep_dims"), n.x.dtype()}); }},
    {"ReduceAny", "x axis keep_dims",
     [](N n) { return call("any", {n.x, axes(n), n.flag("keep_dims")}); }},
    {"ReduceAll", "x axis keep_dims",
     [](N n) { return call("all", {n.x, axes(n), n.flag("keep_dims")}); }},
    {"ReduceStd", "x axis unbiased keep_dims", deviation_and_mean},
    {"Var Std", "x dim correction keepdim", spread},
    {"Argmax", "x axis", [](N n) { return call("argmax", {n.x, n["axis"]}); }},
    {"Argmin", "x axis", [](N n) { return call("argmin", {n.x, n["axis"]}); }},
    {"ArgMaxWithValue ArgMinWithValue", "x axis keep_dims", index_and_value},
    {"TopK", "x k", [](N n) { return call("topk", {n.x, n["k"]}); }},
    {"CumSum CumProd", "x axis exclusive reverse", scan},
    {"Median", "x", median},
    {"L2Normalize", "x", normalized},
    {"LpNorm", "x",
     [](N n) { return call("vector_norm", {n.x, n["p"], axes(n), n.flag("keep_dims")}); }},

    {"Squeeze", "x axis", squeeze},
    {"Flatten", "x", flatten},
    {"Split", "x axis output_num", equal_pieces},
    {"Chunk ChunkView", "x output_num axis", equal_pieces},
    {"SplitTensor SplitTensorView", "x length axis", pieces_of_a_length},
    {"Unstack UnstackExt UnstackExtView Unpack", "x axis", unstack},
    {"Roll", "x shift axis", [](N n) { return call("roll", {n.x, n["shift"], n["axis"]}); }},
    {"Pad", "x", padded_from_first},
    {"MirrorPad", "x paddings", mirrored},
    {"DepthToSpace SpaceToDepth", "x", move_blocks},
    {"ReverseSequence", "x lengths", reversed_sequences},
    {"Meshgrid", "x indexing",
     [](N n) { return call("meshgrid", {n.x, n.text("indexing", {"ij", "xy"}).c_str()}); }},
    {"PadV3", "x paddings value", padded},
    {"FillV2", "size value", [](N n) { return call("expand", {n["value"], n.x}); }},
    {"Fill", "dtype size value",
     [](N n) { return call("full", {n["size"], n["value"], n.dtype()}); }},

    {"StridedSlice",
     "x begin end strides begin_mask end_mask ellipsis_mask new_axis_mask shrink_axis_mask",
     strided_slice},
    {"Slice", "x begin size", block},
    {"Gather GatherV2 SparseGatherV2", "x indices axis batch_dims", gather},
    {"GatherD", "x dim index",
     [](N n) { return call("gather", {n.x, n["dim"], as_index(n["index"])}); }},
    {"GatherNd GatherNdExt", "x indices",
     [](N n) { return call("index", {n.x, coordinates(n, n.x)}); }},
    {"TensorScatterUpdate TensorScatterAdd", "x indices updates",
     [](N n) {
       return call("index_put",
                   {n.x, coordinates(n, n.x), n["updates"], n.name().ends_with("Add")});
     }},
    {"TensorScatterElements", "x indices updates axis reduction", scatter_elements},
    {"Scatter ScatterValue", "x axis indices updates reduction", scatter_elements},
    {"ScatterNd", "indices updates shape", scatter_into_zeros},
    {"UnsortedSegmentSum", "x segments count", segment_sums},
    {"OneHot OneHotExt", "x depth on_value off_value axis", one_hot},
});

}  // namespace

List<ReadRule> tensor_read_rules() { return kRules; }

}  // namespace trivet::model::mindir
