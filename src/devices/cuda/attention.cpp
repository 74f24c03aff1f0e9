// Attention and its gradient on cuDNN's flash attention.

#include <array>
#include <limits>

#include "devices/cuda/layers.h"

namespace trivet::cuda {
namespace {

using Tensor = Graph::Tensor;

// Earlier releases have known faults in attention.
constexpr size_t kOldestForAttention = 91100;
constexpr int64_t kLargestHead = 128;

// cuDNN knows flash attention by the exact shape of these graphs, down to the products with 1.

Tensor masked_scores(Graph& graph, const Tensor& query, const Tensor& key_transposed,
                     const Tensor& scale, const std::optional<Tensor>& hidden) {
  Tensor scores =
      graph.pointwise(CUDNN_POINTWISE_MUL, {graph.matmul(query, key_transposed), scale});
  if (!hidden) return scores;
  const auto index_along = [&](int64_t dim) {
    return graph.pointwise(CUDNN_POINTWISE_GEN_INDEX, {scores},
                           graph.intermediate(scores.sizes, CUDNN_DATA_INT32), CUDNN_DATA_INT32,
                           dim);
  };
  const Tensor is_visible =
      graph.pointwise(CUDNN_POINTWISE_CMP_GE, {index_along(2), index_along(3)},
                      graph.intermediate(scores.sizes, CUDNN_DATA_BOOLEAN), CUDNN_DATA_BOOLEAN);
  return graph.pointwise(CUDNN_POINTWISE_BINARY_SELECT, {scores, *hidden, is_visible});
}

// The last of a causal problem's numbers is the score of a key that may not be seen.
Problem attention_problem(Problem::Kind kind, const Attention& attention,
                          SmallVector<Operand, 4> operands, SmallVector<float, 3> numbers) {
  if (attention.causal) numbers.push_back(-std::numeric_limits<float>::infinity());
  return {{kind, attention.causal}, std::move(operands), std::move(numbers)};
}

std::optional<Tensor> hidden_score(const Graph& graph, const Attention& attention, int position) {
  return attention.causal ? std::optional(graph.number(position)) : std::nullopt;
}

void describe_attention(Graph& graph, const Attention& attention) {
  enum : uint8_t { kQuery, kKeyTransposed, kValue, kOutput, kLogSumExp };
  const Tensor scores = masked_scores(graph, graph.operand(kQuery), graph.operand(kKeyTransposed),
                                      graph.number(0), hidden_score(graph, attention, 1));
  const Tensor top = graph.reduce_rows(CUDNN_REDUCE_TENSOR_MAX, scores);
  const Tensor powers =
      graph.pointwise(CUDNN_POINTWISE_EXP, {graph.pointwise(CUDNN_POINTWISE_SUB, {scores, top})});
  const Tensor sum = graph.reduce_rows(CUDNN_REDUCE_TENSOR_ADD, powers);
  graph.pointwise(CUDNN_POINTWISE_ADD, {top, graph.pointwise(CUDNN_POINTWISE_LOG, {sum})},
                  graph.operand(kLogSumExp));
  const Tensor weights =
      graph.pointwise(CUDNN_POINTWISE_DIV, {powers, sum},
                      graph.intermediate(scores.sizes, cudnn_type_of(attention.query.dtype)));
  graph.matmul(weights, graph.operand(kValue), graph.operand(kOutput));
}

void describe_attention_gradient(Graph& graph, const Attention& attention) {
  enum : uint8_t {
    kQuery,
    kKeyTransposed,
    kValueTransposed,
    kOutput,
    kLogSumExp,
    kOutputGradient,
    kQueryGradient,
    kKeyGradient,
    kValueGradient,
    kQuerySums,
  };
  const auto times = [&](const Tensor& a, const Tensor& b) {
    return graph.pointwise(CUDNN_POINTWISE_MUL, {a, b});
  };
  const auto minus = [&](const Tensor& a, const Tensor& b) {
    return graph.pointwise(CUDNN_POINTWISE_SUB, {a, b});
  };
  const cudnnDataType_t half = cudnn_type_of(attention.query.dtype);
  const Tensor query = graph.operand(kQuery);
  const Tensor key_transposed = graph.operand(kKeyTransposed);
  const Tensor gradient = graph.operand(kOutputGradient);
  const Tensor scale = graph.number(0);
  const Tensor one = graph.number(1);

  const Tensor mean = times(
      graph.reduce_rows(CUDNN_REDUCE_TENSOR_ADD, times(gradient, graph.operand(kOutput))), one);
  const Tensor scores =
      masked_scores(graph, query, key_transposed, scale, hidden_score(graph, attention, 2));
  const Tensor weights =
      graph.pointwise(CUDNN_POINTWISE_EXP, {minus(scores, graph.operand(kLogSumExp))});
  graph.matmul(graph.transposed(weights, half), gradient, graph.operand(kValueGradient));

  const Tensor of_weights = times(graph.matmul(gradient, graph.operand(kValueTransposed)), one);
  const Tensor of_scores = times(times(minus(of_weights, mean), weights), scale);
  graph.matmul(graph.transposed(of_scores, half), query, graph.operand(kKeyGradient));
  const Tensor sums = graph.matmul(of_scores, graph.transposed(key_transposed, CUDNN_DATA_FLOAT),
                                   graph.operand(kQuerySums, /*is_tiled=*/true));
  graph.pointwise(CUDNN_POINTWISE_IDENTITY, {sums}, graph.operand(kQueryGradient));
}

}  // namespace

const char* Layers::objection_to(const Attention& attention) const {
  if (!options_.cudnn_attention) return "cuDNN's attention is switched off";
  if (!is_half(attention.query.dtype)) return "cuDNN's attention is for float16 and bfloat16";
  if (context_.capability() < kAmpere) return "cuDNN's attention needs compute capability 8.0";
  if (attention.mask.defined()) return "it has a mask";
  for (const Operand* operand : {&attention.query, &attention.value}) {
    if (operand->sizes[2] == 1) return "a sequence has one element";
    if (operand->sizes[3] % 8 != 0 || operand->sizes[3] > kLargestHead) {
      return "a head's size must be a multiple of 8, and at most 128";
    }
  }
  const bool is_old =
      is_loaded(Library::kCudnn) && TRIVET_CUDA(cudnnGetVersion)() < kOldestForAttention;
  return is_old ? "attention needs cuDNN 9.11" : nullptr;
}

std::optional<Refusal> Layers::run(const AttentionCall& call) {
  const Attention& attention = call.attention;
  const Operand log_sum_exp = call.log_sum_exp.unsqueeze(3);
  const std::array results{place_for(call.output), place_for(log_sum_exp)};
  const Problem problem =
      attention_problem(Problem::kAttention, attention,
                        {read(attention.query), read(attention.key).transpose(2, 3),
                         read(attention.value), results[0], results[1]},
                        {static_cast<float>(attention.scale)});
  if (auto refusal =
          cudnn_.run(problem, [&](Graph& graph) { describe_attention(graph, attention); })) {
    return refusal;
  }
  write_back(results[0], call.output);
  write_back(results[1], log_sum_exp);
  return std::nullopt;
}

std::optional<Refusal> Layers::run(const AttentionGradientCall& call) {
  const Attention& attention = call.attention;
  const std::array outputs{call.query_gradient, call.key_gradient, call.value_gradient};
  const std::array results{place_for(outputs[0]), place_for(outputs[1]), place_for(outputs[2])};
  const Operand sums = Operand::empty(attention.query.sizes, DType::kFloat32, context_.id());
  runner_.fill(0, sums);
  const Problem problem =
      attention_problem(Problem::kAttentionGradient, attention,
                        {read(attention.query), read(attention.key).transpose(2, 3),
                         read(attention.value).transpose(2, 3), read(call.output),
                         read(call.log_sum_exp.unsqueeze(3)), read(call.output_gradient),
                         results[0], results[1], results[2], sums},
                        {static_cast<float>(attention.scale), 1});
  if (auto refusal = cudnn_.run(
          problem, [&](Graph& graph) { describe_attention_gradient(graph, attention); })) {
    return refusal;
  }
  for (size_t i = 0; i < outputs.size(); ++i) write_back(results[i], outputs[i]);
  return std::nullopt;
}

}  // namespace trivet::cuda
