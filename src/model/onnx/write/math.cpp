// Elementwise ops, reductions, products and random draws.

#include <algorithm>
#include <cmath>

#include "model/calls.h"
#include "model/onnx/operators.h"
#include "model/onnx/write/graph_writer.h"

namespace trivet::model::onnx {
namespace {

DType promoted_dtype(const GraphWriter& graph, const Node& node) {
  Promotion promotion;
  for (const char* parameter : {"input", "other"}) {
    if (node.is_fixed(parameter)) {
      promotion.add(node.scalar(parameter).natural_dtype(), Promotion::kNumber);
      continue;
    }
    const ValueType& type = graph.type(node, parameter);
    promotion.add(type.dtype, type.is_number     ? Promotion::kNumber
                              : type.rank() == 0 ? Promotion::kZeroDim
                                                 : Promotion::kDimensioned);
  }
  return promotion.result();
}

DType working_dtype(const GraphWriter& graph, const Node& node) {
  return GraphWriter::working_dtype(graph.result_dtype(node));
}

// Empty if the operator is not defined for this call.
std::optional<DType> operand_dtype(const GraphWriter& graph, const Node& node,
                                   const DirectOperator& direct) {
  const DType result = graph.result_dtype(node);
  if (direct.operands == Operands::kBool) return DType::kBool;
  if (direct.operands == Operands::kCompared) {
    return GraphWriter::working_dtype(promoted_dtype(graph, node));
  }
  if (direct.type == "Celu" && result != DType::kFloat32) return std::nullopt;
  if (is_floating(result)) return result;
  if (direct.operands == Operands::kFloating) return std::nullopt;
  if (direct.type.starts_with("Bitwise") && result == DType::kBool) return std::nullopt;
  const bool wants_floats = graph.opset() < 12 && is_among(direct.type, {"Max", "Min", "Pow"});
  return wants_floats ? DType::kFloat64 : GraphWriter::working_dtype(result);
}

// Halves compute in float32, where a number may be one that they would make infinite or zero.
bool has_number_beyond(const Node& node, DType dtype) {
  return std::ranges::any_of(node.arguments, [&](const Argument& argument) {
    const auto* number = std::get_if<Scalar>(std::get_if<Boxed>(&argument));
    if (number == nullptr) return false;
    const double exact = number->to_double();
    return std::abs(number->cast(dtype).to_double() - exact) > std::abs(exact) / 128;
  });
}

Edges write_sum(GraphWriter& graph, const Node& node) {
  const bool is_plain = node.is_fixed("alpha") && node.scalar("alpha").equals(1);
  return is_plain ? write_direct(graph, node) : Edges();
}

Edges write_rounding(GraphWriter& graph, const Node& node) {
  if (!is_floating(graph.result_dtype(node))) return {graph.input(node)};
  if (!node.has("decimals") || node.integer("decimals") == 0) return write_direct(graph, node);
  const Edge x = graph.input(node);
  const Edge scale = graph.constant(std::pow(10.0, node.real("decimals")), x.dtype);
  return {graph.add("Div", {graph.add("Round", {graph.add("Mul", {x, scale})}), scale})};
}

Edges write_division(GraphWriter& graph, const Node& node) {
  const bool rounds = node.has("rounding_mode");
  if (node.name() == "div" && !rounds) return write_direct(graph, node);
  const DType dtype = working_dtype(graph, node);
  const Edge a = graph.operand(node["input"], dtype);
  const Edge b = graph.operand(node["other"], dtype);
  if (node.name() == "fmod") return {graph.add("Mod", {a, b}, {{"fmod", 1}})};
  if (is_floating(dtype)) return {};
  if (rounds && node.text("rounding_mode") == "trunc") return {graph.add("Div", {a, b})};
  const Edge rest = graph.add("Mod", {a, b});
  return {node.name() == "remainder" ? rest : graph.add("Div", {graph.add("Sub", {a, rest}), b})};
}

Edges write_true_positions(GraphWriter& graph, const Node& node) {
  const Edge condition = graph.operand(node["condition"], DType::kBool);
  const Edge found = graph.add("NonZero", {condition}).of(DType::kInt64);
  Edges by_dim;
  for (const int64_t dim : all_dims(graph.type(node, "condition").rank())) {
    by_dim.push_back(graph.add("Gather", {found, graph.constant(dim, DType::kInt64)}));
  }
  return by_dim;
}

Edges write_where(GraphWriter& graph, const Node& node) {
  if (!node.takes("other")) return write_true_positions(graph, node);
  const DType dtype = working_dtype(graph, node);
  const Edges operands{graph.operand(node["condition"], DType::kBool),
                       graph.operand(node["input"], dtype), graph.operand(node["other"], dtype)};
  return {graph.add("Where", operands).of(dtype)};
}

// Clip's missing bound is the largest finite number, which would change an infinity.
Edges write_clamp(GraphWriter& graph, const Node& node) {
  const DType dtype = working_dtype(graph, node);
  const auto is_number = [&](const char* bound) { return node.has(bound) && node.is_fixed(bound); };
  if (!is_floating(dtype) || !is_number("min") || !is_number("max")) return {};
  if (node.real("min") > node.real("max")) return {};
  return {graph.add("Clip", {graph.operand(node["input"], dtype), graph.operand(node["min"], dtype),
                             graph.operand(node["max"], dtype)})};
}

Edges write_is_nan(GraphWriter& graph, const Node& node) {
  const Edge x = graph.input(node);
  return is_floating(x.dtype) ? Edges{graph.add("IsNaN", {x}).of(DType::kBool)} : Edges();
}

Edges write_softplus(GraphWriter& graph, const Node& node) {
  const bool is_plain = node.real("beta") == 1 && node.real("threshold") >= 20;
  return is_plain ? write_direct(graph, node) : Edges();
}

Edges write_gelu(GraphWriter& graph, const Node& node) {
  if (graph.opset() < 20) return {};
  return {graph.add("Gelu", {graph.input(node)}, {{"approximate", node.text("approximate")}})};
}

Edges write_hard_sigmoid(GraphWriter& graph, const Node& node) {
  return {graph.add("HardSigmoid", {graph.input(node)}, {{"alpha", 1.0 / 6}})};
}

Edges write_prelu(GraphWriter& graph, const Node& node) {
  const int64_t rank = graph.type(node).rank();
  if (rank < 2) return {};
  Shape sizes(rank - 1, 1);
  sizes[0] = -1;
  const Edge slope = graph.add("Reshape", {graph.input(node, "weight"), graph.integers(sizes)});
  return {graph.add("PRelu", {graph.input(node), slope})};
}

Edge converted_input(GraphWriter& graph, const Node& node) {
  return graph.widened(graph.operand(node["input"], graph.result_dtype(node)));
}

Shape reduced_dims(const GraphWriter& graph, const Node& node) {
  const int64_t rank = graph.type(node).rank();
  if (rank == 0 || !node.has("dim")) return all_dims(rank);
  const auto* dims = std::get_if<Shape>(&node.boxed("dim"));
  if (dims == nullptr) return {wrap_dim(node.integer("dim"), rank)};
  return dims->empty() ? all_dims(rank) : wrap_dims(*dims, rank);
}

Edges write_reduction(GraphWriter& graph, const Node& node) {
  const std::string_view op = node.name();
  if (node.results.size() > 1 || node.takes("other")) return {};
  const std::string_view type = op == "sum"           ? "ReduceSum"
                                : op == "mean"        ? "ReduceMean"
                                : op == "prod"        ? "ReduceProd"
                                : op.ends_with("max") ? "ReduceMax"
                                                      : "ReduceMin";
  const bool keeps_dims = node.has("keepdim") && node.flag("keepdim");
  return {graph.add_with_axes(type, converted_input(graph, node), reduced_dims(graph, node),
                              op == "sum" ? 13 : 18, {{"keepdims", keeps_dims}})};
}

Edges write_arg_extreme(GraphWriter& graph, const Node& node) {
  if (graph.type(node).rank() == 0) return {graph.constant(0, DType::kInt64)};
  if (!node.has("dim")) return {};
  const Edge found =
      graph.add(node.name() == "argmax" ? "ArgMax" : "ArgMin", {graph.widened(graph.input(node))},
                {{"axis", reduced_dims(graph, node)[0]}, {"keepdims", node.flag("keepdim")}});
  return {found.of(DType::kInt64)};
}

Edges write_cumsum(GraphWriter& graph, const Node& node) {
  Edge x = converted_input(graph, node);
  if (graph.type(node).rank() == 0) return {x};
  if (is_half(x.dtype)) x = graph.cast(x, DType::kFloat32);
  return {graph.add("CumSum", {x, graph.operand(node["dim"], DType::kInt64)})};
}

Edges write_top_k(GraphWriter& graph, const Node& node) {
  if (graph.type(node).rank() == 0) return {graph.input(node), graph.constant(0, DType::kInt64)};
  if (node.is_fixed("k") && node.integer("k") == 0) {
    return Edges(2, graph.slice(graph.input(node), node.integer("dim"), 0, 0));
  }
  const Edges found =
      graph.add_with_outputs("TopK", 2, {converted_input(graph, node), graph.list(node["k"])},
                             {{"axis", node.integer("dim")}, {"largest", node.flag("largest")}});
  return {found[0], found[1].of(DType::kInt64)};
}

// Before opset 13 it ran over all the dims from `axis` on.
Edges write_softmax(GraphWriter& graph, const Node& node) {
  const int64_t rank = graph.type(node).rank();
  const int64_t dim = wrap_dim(node.integer("dim"), rank);
  if (rank == 0 || (graph.opset() < 13 && dim != rank - 1)) return {};
  return {graph.add(node.name() == "softmax" ? "Softmax" : "LogSoftmax",
                    {converted_input(graph, node)}, {{"axis", dim}})};
}

Edges write_linear(GraphWriter& graph, const Node& node) {
  const Edge x = graph.input(node);
  const bool has_row_bias = !node.has("bias") || graph.type(node, "bias").rank() == 1;
  if (!is_floating(x.dtype) || !has_row_bias) return {};
  if (graph.type(node).rank() != 2 || graph.type(node, "weight").rank() != 2) return {};
  return {graph.add("Gemm", {x, graph.input(node, "weight"), graph.operand(node["bias"], x.dtype)},
                    {{"transB", 1}})};
}

// Runtimes disagree about capitals, ellipses and sizes that broadcast.
Edges write_einsum(GraphWriter& graph, const Node& node) {
  std::string equation = node.text("equation");
  std::erase(equation, ' ');
  const auto is_unusual = [](char c) { return c == '.' || (c >= 'A' && c <= 'Z'); };
  if (graph.opset() < 12 || std::ranges::any_of(equation, is_unusual)) return {};
  Edges operands;
  for (const ValueId value : node.values("operands")) {
    if (std::ranges::count(graph.type(value).sizes, 1) > 0) return {};
    operands.push_back(graph.operand(value, working_dtype(graph, node)));
  }
  return {graph.add("Einsum", operands, {{"equation", equation}})};
}

Edges write_random(GraphWriter& graph, const Node& node) {
  const DType dtype = graph.result_dtype(node);
  const Edge like = node.takes("size") ? graph.full(graph.list(node["size"]), 0, dtype)
                                       : graph.operand(node["input"], dtype);
  if (node.name() == "uniform_") {
    return {graph.add("RandomUniformLike", {like},
                      {{"low", node.real("from")}, {"high", node.real("to")}})};
  }
  if (node.name() == "normal_") {
    return {graph.add("RandomNormalLike", {like},
                      {{"mean", node.real("mean")}, {"scale", node.real("std")}})};
  }
  return {graph.add(node.name().starts_with("randn") ? "RandomNormalLike" : "RandomUniformLike",
                    {like})};
}

// Runtimes remove the operator Dropout, even where it trains.
Edges write_dropout(GraphWriter& graph, const Node& node) {
  const double p = node.real("p");
  if (!node.flag(node.takes("train") ? "train" : "training") || p == 0) return {};
  const Edge x = graph.input(node);
  const Edge draws = graph.add("RandomUniformLike", {graph.cast(x, DType::kFloat32)});
  const Edge is_kept = graph.add("Greater", {draws, graph.constant(p, draws.dtype)});
  const Edge factors = graph.add(
      "Where",
      {is_kept, graph.constant(p < 1 ? 1 / (1 - p) : 0, x.dtype), graph.constant(0, x.dtype)});
  return {graph.add("Mul", {x, factors})};
}

constexpr auto kRules = std::to_array<WriteRule>({
    {"add sub", write_sum},
    {"floor ceil round trunc", write_rounding},
    {"div floor_divide remainder fmod", write_division},
    {"where", write_where},
    {"clamp", write_clamp},
    {"isnan", write_is_nan},
    {"softplus", write_softplus},
    {"gelu", write_gelu},
    {"hardsigmoid", write_hard_sigmoid},
    {"prelu", write_prelu},
    {"sum mean prod amax amin max min", write_reduction},
    {"argmax argmin", write_arg_extreme},
    {"cumsum", write_cumsum},
    {"topk", write_top_k},
    {"softmax log_softmax", write_softmax},
    {"linear", write_linear},
    {"einsum", write_einsum},
    {"rand rand_like randn randn_like uniform_ normal_", write_random},
    {"dropout", write_dropout},
});

}  // namespace

Edges write_direct(GraphWriter& graph, const Node& node) {
  const auto* direct = std::ranges::find(kDirectOperators, node.name(), &DirectOperator::op);
  if (direct == kDirectOperators.end() || graph.opset() < direct->since) return {};
  std::optional<DType> dtype = operand_dtype(graph, node, *direct);
  if (!dtype) return {};
  const bool compares = direct->operands == Operands::kCompared;
  if (!compares && is_half(*dtype) && has_number_beyond(node, *dtype)) dtype = DType::kFloat32;
  Edges operands{graph.operand(node["input"], *dtype)};
  if (!direct->second.empty()) operands.push_back(graph.operand(node[direct->second], *dtype));
  std::vector<Attribute> attributes;
  if (!direct->alpha.empty()) attributes.emplace_back("alpha", node.real(direct->alpha));
  return {graph.add(direct->type, operands, attributes).of(compares ? DType::kBool : *dtype)};
}

List<WriteRule> math_write_rules() { return kRules; }

}  // namespace trivet::model::onnx
