// Elementwise operators, reductions and products.

#include <algorithm>
#include <limits>

#include "kernel/host.h"
#include "model/onnx/read/rules.h"

namespace trivet::model::onnx {
namespace {

Results read_div(GraphBuilder& graph, const Operation& node) {
  if (is_inexact(graph.dtype(node.input()))) return read_direct(graph, node);
  return {graph.call(
      "div", {{"input", node.input(0)}, {"other", node.input(1)}, {"rounding_mode", "trunc"}})};
}

Results read_mod(GraphBuilder& graph, const Operation& node) {
  return {graph.binary(node.flag("fmod") ? "fmod" : "remainder", node.input(0), node.input(1))};
}

// The one element of a constant, as a number: an op may have a shorter way for it.
Argument number_if_fixed(const GraphBuilder& graph, ValueId value) {
  const Tensor tensor = graph.constant(value);
  if (!tensor.defined() || tensor.dim() != 0) return value;
  return Boxed(read_scalar(tensor.operand()));
}

Results read_pow(GraphBuilder& graph, const Operation& node) {
  const ValueId power = graph.call(
      "pow", {{"input", node.input(0)}, {"exponent", number_if_fixed(graph, node.input(1))}});
  return {graph.cast(power, graph.dtype(node.input(0)))};
}

Results read_sum_or_mean(GraphBuilder& graph, const Operation& node) {
  const Results terms = node.inputs();
  ValueId sum = terms.front();
  for (size_t i = 1; i < terms.size(); ++i) sum = graph.binary("add", sum, terms[i]);
  return {node.type() == "Mean" ? graph.binary("div", sum, std::ssize(terms)) : sum};
}

Results read_bit_shift(GraphBuilder& graph, const Operation& node) {
  const char* op = node.text("direction") == "LEFT" ? "bitwise_left_shift" : "bitwise_right_shift";
  return {graph.binary(op, node.input(0), node.input(1))};
}

Results read_where(GraphBuilder& graph, const Operation& node) {
  return {graph.where(node.input(0), node.input(1), node.input(2))};
}

Results read_is_nan(GraphBuilder& graph, const Operation& node) {
  return {graph.unary("isnan", node.input())};
}

Results read_is_inf(GraphBuilder& graph, const Operation& node) {
  const bool positive = node.flag("detect_positive", true);
  const bool negative = node.flag("detect_negative", true);
  if (!positive && !negative) return {graph.full(graph.sizes(node.input()), false, DType::kBool)};
  return {graph.unary(!negative ? "isposinf" : !positive ? "isneginf" : "isinf", node.input())};
}

Results read_cast(GraphBuilder& graph, const Operation& node) {
  const DType dtype =
      node.type() == "CastLike" ? graph.dtype(node.input(1)) : dtype_of(node.integer("to"));
  const ValueId result = graph.cast(node.input(), dtype);
  const bool keeps_sizes = size_of(dtype) >= 4 && graph.knows_items(node.input());
  return {keeps_sizes ? graph.with_items(result, graph.items(node.input())) : result};
}

Results read_clip(GraphBuilder& graph, const Operation& node) {
  const auto bound = [&](const char* attribute, size_t input) -> Argument {
    if (node.has_input(input)) return number_if_fixed(graph, node.input(input));
    return node.has(attribute) ? Boxed(Scalar(node.real(attribute))) : Boxed();
  };
  if (!node.has_input(1) && !node.has_input(2) && !node.has("min") && !node.has("max")) {
    return {node.input()};
  }
  return {graph.call(
      "clamp", {{"input", node.input()}, {"min", bound("min", 1)}, {"max", bound("max", 2)}})};
}

Results read_hard_sigmoid(GraphBuilder& graph, const Operation& node) {
  const ValueId scaled = graph.binary("mul", node.input(), node.real("alpha", 0.2));
  const ValueId shifted = graph.binary("add", scaled, node.real("beta", 0.5));
  return {graph.call("clamp", {{"input", shifted}, {"min", 0}, {"max", 1}})};
}

Results read_selu(GraphBuilder& graph, const Operation& node) {
  if (!node.has("alpha") && !node.has("gamma")) return read_direct(graph, node);
  const double alpha = node.real("alpha", 1.6732632423543772);
  const ValueId elu = graph.call("elu", {{"input", node.input()}, {"alpha", alpha}});
  return {graph.binary("mul", elu, node.real("gamma", 1.0507009873554805))};
}

Results read_prelu(GraphBuilder& graph, const Operation& node) {
  const ValueId x = node.input();
  return {graph.where(graph.binary("lt", x, 0), graph.binary("mul", x, node.input(1)), x)};
}

Results read_thresholded_relu(GraphBuilder& graph, const Operation& node) {
  const ValueId x = node.input();
  return {graph.where(graph.binary("gt", x, node.real("alpha", 1)), x, 0)};
}

Results read_shrink(GraphBuilder& graph, const Operation& node) {
  const ValueId x = node.input();
  const ValueId step = graph.binary("mul", graph.unary("sign", x), node.real("bias", 0));
  const ValueId is_kept = graph.binary("gt", graph.unary("abs", x), node.real("lambd", 0.5));
  return {graph.cast(graph.where(is_kept, graph.binary("sub", x, step), 0), graph.dtype(x))};
}

Results read_gelu(GraphBuilder& graph, const Operation& node) {
  const char* form = node.text("approximate", "none") == "tanh" ? "tanh" : "none";
  return {graph.call("gelu", {{"input", node.input()}, {"approximate", form}})};
}

Results read_swish(GraphBuilder& graph, const Operation& node) {
  const ValueId scaled = graph.binary("mul", node.input(), node.real("alpha", 1));
  return {graph.binary("mul", node.input(), graph.unary("sigmoid", scaled))};
}

Results read_softmax(GraphBuilder& graph, const Operation& node) {
  const char* op = node.type() == "Softmax" ? "softmax" : "log_softmax";
  const ValueId x = node.input();
  const int64_t axis = graph.axis(x, node.integer("axis", node.opset() < 13 ? 1 : -1));
  if (node.opset() >= 13 || axis == graph.rank(x) - 1) {
    return {graph.call(op, {{"input", x}, {"dim", axis}})};
  }
  // It used to run over all the dims from `axis` on.
  const ValueId rows = graph.call("flatten", {{"input", x}, {"start_dim", axis}});
  return {graph.reshape(graph.call(op, {{"input", rows}, {"dim", -1}}), graph.sizes(x))};
}

struct Reduction {
  std::string_view type;
  std::string_view before;
  std::string_view op;
  std::string_view after;
};

constexpr auto kReductions = std::to_array<Reduction>({
    {"ReduceSum", "", "sum", ""},
    {"ReduceMean", "", "mean", ""},
    {"ReduceMax", "", "amax", ""},
    {"ReduceMin", "", "amin", ""},
    {"ReduceProd", "", "prod", ""},
    {"ReduceL1", "abs", "sum", ""},
    {"ReduceL2", "square", "sum", "sqrt"},
    {"ReduceSumSquare", "square", "sum", ""},
    {"ReduceLogSum", "", "sum", "log"},
    {"ReduceLogSumExp", "", "logsumexp", ""},
});

// Unlike the ops, ONNX has a largest and a smallest of no elements.
ValueId reduced(GraphBuilder& graph, std::string_view op, ValueId x, const Shape& axes,
                bool keepdim) {
  const ValueType type = graph.type(x);
  const auto is_empty = [&](int64_t axis) { return type.sizes[graph.axis(x, axis)] == 0; };
  const bool lacks_answer = (op == "amax" || op == "amin") && std::ranges::any_of(axes, is_empty);
  const ValueId result =
      graph.call(lacks_answer ? "sum" : op, {{"input", x}, {"dim", axes}, {"keepdim", keepdim}});
  if (!lacks_answer) return result;
  const double infinity = std::numeric_limits<double>::infinity();
  const Scalar answer = is_floating(type.dtype) ? (op == "amax" ? -infinity : infinity)
                        : op == "amax"          ? lowest_value(type.dtype)
                                                : highest_value(type.dtype);
  return graph.full(graph.sizes(result), answer, type.dtype);
}

Results read_reduction(GraphBuilder& graph, const Operation& node) {
  const Reduction* reduction = kReductions.data();
  while (reduction->type != node.type()) ++reduction;
  ValueId x = node.input();
  const DType dtype = graph.dtype(x);
  Shape axes = setting(graph, node, "axes", 1);
  if (axes.empty() && !node.flag("noop_with_empty_axes")) axes = all_dims(graph.rank(x));
  if (reduction->op == "mean" && !is_inexact(dtype)) x = graph.cast(x, DType::kFloat64);
  if (!reduction->before.empty()) x = graph.unary(reduction->before, x);
  if (!axes.empty()) x = reduced(graph, reduction->op, x, axes, node.flag("keepdims", true));
  if (!reduction->after.empty()) x = graph.unary(reduction->after, x);
  return {graph.cast(x, dtype)};
}

Results read_arg_extreme(GraphBuilder& graph, const Operation& node) {
  const ValueId x = node.input();
  const int64_t axis = graph.axis(x, node.integer("axis", 0));
  const bool takes_last = node.flag("select_last_index");
  const ValueId found = graph.call(node.type() == "ArgMax" ? "argmax" : "argmin",
                                   {{"input", takes_last ? graph.flip(x, axis) : x},
                                    {"dim", axis},
                                    {"keepdim", node.flag("keepdims", true)}});
  if (!takes_last) return {found};
  return {graph.binary("sub", graph.compute("sub", graph.size(x, axis), 1), found)};
}

Int sole_item(GraphBuilder& graph, ValueId value) {
  const Ints items = graph.items(value);
  TRIVET_CHECK(items.size() == 1, "expected one integer, got {}", items.size());
  return items.front();
}

Results read_running_total(GraphBuilder& graph, const Operation& node) {
  const bool adds = node.type() == "CumSum";
  const Int given = sole_item(graph, node.input(1));
  require(fixed(given) != nullptr, "an axis that depends on the inputs");
  const int64_t axis = graph.axis(node.input(), *fixed(given));
  const bool reverse = node.flag("reverse");
  ValueId x = reverse ? graph.flip(node.input(), axis) : node.input();
  if (node.flag("exclusive")) {
    const int64_t dims = graph.rank(x) - axis;
    Ints shift(2 * dims, 0);
    shift[0] = 1;
    shift[dims] = -1;
    x = graph.pad(x, shift, "constant", Boxed(Scalar(adds ? 0 : 1)));
  }
  x = graph.cast(graph.call(adds ? "cumsum" : "cumprod", {{"input", x}, {"dim", axis}}),
                 graph.dtype(x));
  return {reverse ? graph.flip(x, axis) : x};
}

Results read_top_k(GraphBuilder& graph, const Operation& node) {
  const Int k = node.has_input(1) ? sole_item(graph, node.input(1)) : node.integer("k");
  return graph.call_for_all("topk", {{"input", node.input()},
                                     {"k", to_argument(k)},
                                     {"dim", node.integer("axis", -1)},
                                     {"largest", node.flag("largest", true)}});
}

Results read_gemm(GraphBuilder& graph, const Operation& node) {
  const auto matrix = [&](size_t input, bool transposed) {
    return transposed ? graph.unary("mT", node.input(input)) : node.input(input);
  };
  const double alpha = node.real("alpha", 1);
  const double beta = node.real("beta", 1);
  const ValueId left = matrix(0, node.flag("transA"));
  const bool has_row_bias =
      node.has_input(2) && beta == 1 && graph.rank(node.input(1)) == 2 &&
      graph.type(node.input(2)).sizes == Shape{graph.type(node.input(1)).sizes[0]};
  if (node.flag("transB") && alpha == 1 && has_row_bias) {
    return {graph.call("linear",
                       {{"input", left}, {"weight", node.input(1)}, {"bias", node.input(2)}})};
  }
  ValueId result = graph.binary("matmul", left, matrix(1, node.flag("transB")));
  if (alpha != 1) result = graph.binary("mul", result, alpha);
  if (node.has_input(2) && beta != 0) {
    const ValueId term = beta == 1 ? node.input(2) : graph.binary("mul", node.input(2), beta);
    result = graph.binary("add", result, term);
  }
  return {graph.cast(result, graph.dtype(left))};
}

Results read_einsum(GraphBuilder& graph, const Operation& node) {
  return {graph.call(
      "einsum", {{"equation", std::string(node.text("equation"))}, {"operands", node.inputs()}})};
}

Results read_random(GraphBuilder& graph, const Operation& node) {
  const bool is_like = node.type().ends_with("Like");
  const bool is_normal = node.type().starts_with("RandomNormal");
  const DType usual = is_like ? graph.dtype(node.input()) : DType::kFloat32;
  const DType dtype = node.has("dtype") ? dtype_of(node.integer("dtype")) : usual;
  const Ints sizes = is_like ? graph.sizes(node.input()) : to_ints(node.integers("shape"));
  const ValueId draws = graph.call(is_normal ? "randn" : "rand",
                                   {{"size", sizes}, {"options", TensorOptions{dtype}}});
  const double offset = node.real(is_normal ? "mean" : "low", 0);
  const double scale = is_normal ? node.real("scale", 1) : node.real("high", 1) - offset;
  return {graph.binary("add", graph.binary("mul", draws, scale), offset)};
}

constexpr auto kRules = std::to_array<ReadRule>({
    {"Div", read_div},
    {"Mod", read_mod},
    {"Pow", read_pow},
    {"Sum", read_sum_or_mean},
    {"Mean", read_sum_or_mean},
    {"BitShift", read_bit_shift},
    {"Where", read_where},
    {"IsNaN", read_is_nan},
    {"IsInf", read_is_inf},
    {"Cast", read_cast},
    {"CastLike", read_cast},
    {"Clip", read_clip},
    {"HardSigmoid", read_hard_sigmoid},
    {"Selu", read_selu},
    {"PRelu", read_prelu},
    {"ThresholdedRelu", read_thresholded_relu},
    {"Shrink", read_shrink},
    {"Gelu", read_gelu},
    {"Swish", read_swish},
    {"Softmax", read_softmax},
    {"LogSoftmax", read_softmax},
    {"ArgMax", read_arg_extreme},
    {"ArgMin", read_arg_extreme},
    {"CumSum", read_running_total},
    {"CumProd", read_running_total},
    {"TopK", read_top_k},
    {"Gemm", read_gemm},
    {"Einsum", read_einsum},
    {"RandomNormal", read_random},
    {"RandomNormalLike", read_random},
    {"RandomUniform", read_random},
    {"RandomUniformLike", read_random},
});

constexpr auto kAllRules = [] {
  std::array<ReadRule, kRules.size() + kReductions.size()> all{};
  size_t count = 0;
  for (const ReadRule& rule : kRules) all[count++] = rule;
  for (const Reduction& reduction : kReductions) all[count++] = {reduction.type, read_reduction};
  return all;
}();

}  // namespace

List<ReadRule> math_read_rules() { return kAllRules; }

}  // namespace trivet::model::onnx
