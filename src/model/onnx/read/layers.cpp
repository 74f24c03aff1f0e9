// Normalization, attention and recurrent layers.

#include <algorithm>

#include "model/onnx/operators.h"
#include "model/onnx/read/rules.h"

namespace trivet::model::onnx {
namespace {

double epsilon(const Operation& node) { return node.real("epsilon", 1e-5); }

Results read_batch_norm(GraphBuilder& graph, const Operation& node) {
  const bool training = node.flag("training_mode");
  const auto statistic = [&](size_t input) {
    return training ? Argument() : Argument(node.input(input));
  };
  Results results{graph.call("batch_norm", {{"input", node.input(0)},
                                            {"weight", node.input(1)},
                                            {"bias", node.input(2)},
                                            {"running_mean", statistic(3)},
                                            {"running_var", statistic(4)},
                                            {"training", training},
                                            {"eps", epsilon(node)}})};
  if (!training) return results;
  Shape others{0};
  for (int64_t dim = 2; dim < graph.rank(node.input()); ++dim) others.push_back(dim);
  const Results moments = graph.call_for_all(
      "var_mean", {{"input", node.input()}, {"dim", others}, {"unbiased", false}});
  for (const size_t i : {0, 1}) {
    results.push_back(graph.call("lerp", {{"input", moments[1 - i]},
                                          {"end", node.input(3 + i)},
                                          {"weight", node.real("momentum", 0.9)}}));
  }
  return results;
}

Results read_group_norm(GraphBuilder& graph, const Operation& node) {
  const int64_t channels = graph.fixed_size(node.input(), 1);
  const int64_t groups =
      node.type() == "GroupNormalization" ? node.integer("num_groups") : channels;
  // Opset 18 has a scale and a bias for each group, and opset 21 for each channel.
  const auto per_channel = [&](ValueId vector) {
    if (graph.fixed_size(vector, 0) == channels || groups <= 0) return vector;
    return graph.call("repeat_interleave", {{"input", vector}, {"repeats", channels / groups}});
  };
  return {graph.call("group_norm", {{"input", node.input()},
                                    {"num_groups", groups},
                                    {"weight", per_channel(node.input(1))},
                                    {"bias", per_channel(node.input(2))},
                                    {"eps", epsilon(node)}})};
}

Results read_layer_norm(GraphBuilder& graph, const Operation& node) {
  const ValueId x = node.input();
  Shape dims;
  Ints sizes;
  for (int64_t dim = graph.axis(x, node.integer("axis", -1)); dim < graph.rank(x); ++dim) {
    dims.push_back(dim);
    sizes.push_back(graph.size(x, dim));
  }
  std::vector<NamedArgument> arguments{
      {"input", x}, {"normalized_shape", sizes}, {"eps", epsilon(node)}};
  // A scale or a bias that broadcasts is applied afterwards.
  const auto fits = [&](size_t input) {
    return !node.has_input(input) ||
           graph.type(node.input(input)).sizes == IntList(graph.type(x).sizes).last(dims.size());
  };
  const bool is_fused = fits(1) && fits(2);
  if (is_fused) arguments.emplace_back("weight", node.input(1));
  if (is_fused && node.has_input(2)) arguments.emplace_back("bias", node.input(2));
  ValueId y = graph.call(node.type() == "RMSNormalization" ? "rms_norm" : "layer_norm", arguments);
  if (!is_fused) y = graph.binary("mul", y, node.input(1));
  if (!is_fused && node.has_input(2)) y = graph.binary("add", y, node.input(2));
  if (!node.has_output(1) && !node.has_output(2)) return {y};
  const Results moments = graph.call_for_all("var_mean", {{"input", graph.cast(x, DType::kFloat32)},
                                                          {"dim", dims},
                                                          {"unbiased", false},
                                                          {"keepdim", true}});
  return {y, moments[1], graph.unary("rsqrt", graph.binary("add", moments[0], epsilon(node)))};
}

Results read_lp_norm(GraphBuilder& graph, const Operation& node) {
  return {graph.call("normalize", {{"input", node.input()},
                                   {"p", node.integer("p", 2)},
                                   {"dim", Shape{node.integer("axis", -1)}}})};
}

// A window of even size reaches further ahead in ONNX, and further back in Trivet.
Results read_lrn(GraphBuilder& graph, const Operation& node) {
  const auto mirrored = [&](ValueId x) {
    return node.integer("size") % 2 == 0 ? graph.flip(x, 1) : x;
  };
  const DType dtype = graph.dtype(node.input());
  const ValueId x = graph.cast(mirrored(node.input()), compute_dtype(dtype));
  const ValueId y = graph.call("local_response_norm", {{"input", x},
                                                       {"size", node.integer("size")},
                                                       {"alpha", node.real("alpha", 1e-4)},
                                                       {"beta", node.real("beta", 0.75)},
                                                       {"k", node.real("bias", 1)}});
  return {graph.cast(mirrored(y), dtype)};
}

Results read_class_loss(GraphBuilder& graph, const Operation& node) {
  ValueId logs = node.input();
  if (node.type() == "SoftmaxCrossEntropyLoss") {
    logs = graph.call("log_softmax", {{"input", logs}, {"dim", 1}});
  }
  return {graph.call("nll_loss", {{"input", logs},
                                  {"target", graph.cast(node.input(1), DType::kInt64)},
                                  {"weight", node.input_or_none(2)},
                                  {"ignore_index", node.integer("ignore_index", -100)},
                                  {"reduction", std::string(node.text("reduction", "mean"))}}),
          logs};
}

Results read_dropout(GraphBuilder& graph, const Operation& node) {
  const ValueId x = node.input();
  const bool training = node.has_input(2) && graph.fixed_items(node.input(2)) == Shape{1};
  const std::vector<double> ratio =
      training && node.has_input(1) ? graph.fixed_reals(node.input(1)) : std::vector{0.5};
  TRIVET_CHECK(ratio.size() == 1, "the ratio has {} elements", ratio.size());
  if (!training) return {x, graph.full(graph.sizes(x), true, DType::kBool)};
  const ValueId factors =
      graph.call("dropout", {{"input", graph.unary("ones_like", x)}, {"p", ratio[0]}});
  return {graph.binary("mul", x, factors), graph.cast(factors, DType::kBool)};
}

// [batch, length, heads * size] becomes [batch, heads, length, size].
ValueId split_heads(GraphBuilder& graph, ValueId x, int64_t heads) {
  const ValueId split =
      graph.call("unflatten", {{"input", x}, {"dim", 2}, {"sizes", Shape{heads, -1}}});
  return graph.permute(split, {0, 2, 1, 3});
}

ValueId merge_heads(GraphBuilder& graph, ValueId x) {
  return graph.call("flatten", {{"input", graph.permute(x, {0, 2, 1, 3})}, {"start_dim", 2}});
}

Results read_attention(GraphBuilder& graph, const Operation& node) {
  require(node.real("softcap", 0) == 0 && !node.has_input(6), "softcap and nonpad_kv_seqlen");
  require(node.integer("left_window_size", -1) < 0 && node.integer("right_window_size", -1) < 0,
          "sliding windows");
  require(!node.has_input(4) || !node.flag("is_causal"), "causal attention to past keys");
  const bool is_merged = graph.rank(node.input()) == 3;
  const auto heads = [&](size_t input, const char* count) {
    const ValueId x = node.input(input);
    return is_merged ? split_heads(graph, x, node.integer(count)) : x;
  };
  const auto with_past = [&](ValueId present, size_t past) {
    return node.has_input(past) ? graph.cat({node.input(past), present}, 2) : present;
  };
  const ValueId key = with_past(heads(1, "kv_num_heads"), 4);
  const ValueId value = with_past(heads(2, "kv_num_heads"), 5);
  const Boxed scale = node.has("scale") ? Boxed(node.real("scale")) : Boxed();
  const ValueId y =
      graph.call("scaled_dot_product_attention", {{"query", heads(0, "q_num_heads")},
                                                  {"key", key},
                                                  {"value", value},
                                                  {"attn_mask", node.input_or_none(3)},
                                                  {"is_causal", node.flag("is_causal")},
                                                  {"scale", scale},
                                                  {"enable_gqa", true}});
  return {is_merged ? merge_heads(graph, y) : y, key, value};
}

Results read_rotary_embedding(GraphBuilder& graph, const Operation& node) {
  const bool is_merged = graph.rank(node.input()) == 3;
  const ValueId x =
      is_merged ? split_heads(graph, node.input(), node.integer("num_heads")) : node.input();
  const int64_t given = node.integer("rotary_embedding_dim", 0);
  const int64_t width = given > 0 ? given : graph.fixed_size(x, 3);
  const auto for_all_heads = [&](ValueId table) {
    if (node.has_input(3)) table = graph.take(table, 0, node.input(3));
    return graph.unsqueeze(graph.slice(table, 2, 0, width / 2), 1);
  };
  const ValueId cos = for_all_heads(node.input(1));
  const ValueId sin = for_all_heads(node.input(2));
  const bool is_interleaved = node.flag("interleaved");
  const ValueId a =
      is_interleaved ? graph.slice(x, 3, 0, width, 2) : graph.slice(x, 3, 0, width / 2);
  const ValueId b =
      is_interleaved ? graph.slice(x, 3, 1, width, 2) : graph.slice(x, 3, width / 2, width);
  const Results halves{
      graph.binary("sub", graph.binary("mul", cos, a), graph.binary("mul", sin, b)),
      graph.binary("add", graph.binary("mul", sin, a), graph.binary("mul", cos, b))};
  const ValueId pairs = graph.call("stack", {{"tensors", halves}, {"dim", is_interleaved ? 4 : 3}});
  const ValueId turned = graph.call("flatten", {{"input", pairs}, {"start_dim", 3}});
  const ValueId y = graph.cat({turned, graph.slice(x, 3, width, INT64_MAX)}, 3);
  return {is_merged ? merge_heads(graph, y) : y};
}

const RecurrentKind& recurrent_kind(const Operation& node, int64_t directions) {
  require(!node.has("clip") && !node.flag("input_forget") && !node.has_input(7),
          "clipping, coupled gates and peepholes");
  require(node.type() != "GRU" || node.flag("linear_before_reset"),
          "a GRU without linear_before_reset");
  const auto activations =
      node.has("activations") ? node.texts("activations") : std::vector<std::string_view>();
  for (const RecurrentKind& kind : kRecurrentKinds) {
    std::vector<std::string_view> own;
    for (int64_t i = 0; i < directions; ++i) {
      if (kind.gates > 1) own.emplace_back("Sigmoid");
      own.insert(own.end(), kind.gates == 4 ? 2 : 1, kind.gates > 1 ? "Tanh" : kind.activation);
    }
    if (kind.type == node.type() && (activations.empty() || activations == own)) return kind;
  }
  fail(ErrorKind::kNotImplemented, "Trivet lacks these activations");
}

// Each direction's two weights and two biases, with their gates in Trivet's order.
Results recurrent_parameters(GraphBuilder& graph, const Operation& node, const RecurrentKind& kind,
                             int64_t directions) {
  const auto pieces = [&](ValueId stacked, int64_t count) {
    return graph.call_for_all("tensor_split", {{"input", stacked}, {"sections", count}});
  };
  Results parameters;
  for (int64_t i = 0; i < directions; ++i) {
    Results stacks{graph.select(node.input(1), 0, i), graph.select(node.input(2), 0, i)};
    if (node.has_input(3)) {
      for (const ValueId bias : pieces(graph.select(node.input(3), 0, i), 2))
        stacks.push_back(bias);
    }
    for (const ValueId stacked : stacks) {
      const Results gates = pieces(stacked, kind.gates);
      Results reordered(kind.gates);
      for (int64_t gate = 0; gate < kind.gates; ++gate)
        reordered[kind.own_gate[gate]] = gates[gate];
      parameters.push_back(graph.cat(reordered, 0));
    }
  }
  return parameters;
}

Results read_recurrent(GraphBuilder& graph, const Operation& node) {
  const std::string_view direction = node.text("direction", "forward");
  const int64_t directions = direction == "bidirectional" ? 2 : 1;
  const RecurrentKind& kind = recurrent_kind(node, directions);
  const auto swapped = [&](ValueId x) {
    return node.flag("layout") ? graph.permute(x, {1, 0, 2}) : x;
  };
  const auto ordered = [&](ValueId x) { return direction == "reverse" ? graph.flip(x, 0) : x; };
  const ValueId steps = ordered(swapped(node.input()));
  if (node.has_input(4)) {
    const auto is_whole = [&](const Int& length) { return length == graph.size(steps, 0); };
    require(graph.knows_items(node.input(4)) &&
                std::ranges::all_of(graph.items(node.input(4)), is_whole),
            "sequences of different lengths");
  }
  const int64_t hidden = graph.fixed_size(node.input(2), 2);
  const auto initial = [&](size_t input) {
    if (node.has_input(input)) return swapped(node.input(input));
    const Int batch = graph.size(steps, graph.axis(steps, 1));
    return graph.full({directions, batch, hidden}, 0, graph.dtype(steps));
  };
  const Argument state =
      kind.type == "LSTM" ? Argument(Results{initial(5), initial(6)}) : Argument(initial(5));
  Results results =
      graph.call_for_all(kind.op, {{"input", steps},
                                   {"hx", state},
                                   {"params", recurrent_parameters(graph, node, kind, directions)},
                                   {"has_biases", node.has_input(3)},
                                   {"num_layers", 1},
                                   {"dropout", 0.0},
                                   {"train", false},
                                   {"bidirectional", directions == 2},
                                   {"batch_first", false}});
  const ValueId sequence = graph.call(
      "unflatten",
      {{"input", ordered(results[0])}, {"dim", 2}, {"sizes", Shape{directions, hidden}}});
  results[0] = graph.permute(sequence, node.flag("layout") ? Shape{1, 0, 2, 3} : Shape{0, 2, 1, 3});
  for (size_t i = 1; i < results.size(); ++i) results[i] = swapped(results[i]);
  return results;
}

constexpr auto kRules = std::to_array<ReadRule>({
    {"BatchNormalization", read_batch_norm},
    {"InstanceNormalization", read_group_norm},
    {"GroupNormalization", read_group_norm},
    {"LayerNormalization", read_layer_norm},
    {"RMSNormalization", read_layer_norm},
    {"LpNormalization", read_lp_norm},
    {"LRN", read_lrn},
    {"NegativeLogLikelihoodLoss", read_class_loss},
    {"SoftmaxCrossEntropyLoss", read_class_loss},
    {"Dropout", read_dropout},
    {"Attention", read_attention},
    {"RotaryEmbedding", read_rotary_embedding},
    {"LSTM", read_recurrent},
    {"GRU", read_recurrent},
    {"RNN", read_recurrent},
});

}  // namespace

List<ReadRule> layer_read_rules() { return kRules; }

}  // namespace trivet::model::onnx
