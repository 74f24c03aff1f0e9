#include "devices/cuda/layers.h"

#include <algorithm>
#include <array>
#include <limits>

#include "kernel/formula.h"

namespace trivet::cuda {
namespace {

using Target = ConvolutionCall::Target;
using Tensor = Graph::Tensor;

// The first attribute of a problem.
enum GraphKind : uint8_t { kConvolution, kAttention, kAttentionGradient };

// Earlier releases have known faults in attention.
constexpr size_t kOldestForAttention = 91100;
constexpr int64_t kLargestHead = 128;

// The operand itself if it is aligned, has these sizes and is dense in this order. Or else new
// memory that is.
Operand place_for(const Operand& operand, IntList sizes, IntList order) {
  const Shape strides = strides_in_order(sizes, order);
  Operand place = operand.restrided(sizes, strides);
  const bool is_aligned = operand.offset * size_of(operand.dtype) % Problem::kAlignment == 0;
  if (is_aligned && place.same_layout(operand)) return place;
  return Operand::empty(sizes, strides, operand.dtype, operand.device());
}

Operand place_for(const Operand& operand) {
  return place_for(operand, operand.sizes, all_dims(operand.rank()));
}

Operand corner_of(const Operand& padded, const Operand& part) {
  return padded.restrided(part.sizes, padded.strides);
}

// cuDNN has no convolution in one dim.
ConvolutionCall as_planar(ConvolutionCall call) {
  if (call.window.size.size() > 1) return call;
  for (Operand* operand : {&call.input, &call.weight, &call.output}) {
    *operand = operand->unsqueeze(2);
  }
  auto& [size, stride, padding, dilation] = call.window;
  call.window = {{1, size[0]}, {1, stride[0]}, {0, padding[0]}, {1, dilation[0]}};
  return call;
}

// Few engines pad the two ends of a dim differently. So the input gets any further padding as
// zeros, and the output any further positions that equal padding yields.
std::pair<Shape, Shape> evenly_padded_sizes(const ConvolutionCall& call) {
  Shape input = call.input.sizes;
  Shape output = call.output.sizes;
  const auto& [size, stride, padding, dilation] = call.window;
  for (size_t dim = 0; dim < size.size(); ++dim) {
    const int64_t span = dilation[dim] * (size[dim] - 1) + 1;
    const int64_t needed = (output[dim + 2] - 1) * stride[dim] + span - 2 * padding[dim];
    input[dim + 2] = std::max(input[dim + 2], needed);
    output[dim + 2] = (input[dim + 2] + 2 * padding[dim] - span) / stride[dim] + 1;
  }
  return {input, output};
}

// The operands are the input, the weight and the output. cuDNN infers the groups from their sizes.
void describe_convolution(Graph& graph, const ConvolutionCall& call) {
  struct Names {
    cudnnBackendDescriptorType_t operation;
    cudnnBackendAttributeName_t alpha;
    cudnnBackendAttributeName_t beta;
    cudnnBackendAttributeName_t window;
    std::array<cudnnBackendAttributeName_t, 3> operands;
  };
  static constexpr std::array<Names, 3> kNamesByTarget{{
      {CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR,
       CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA,
       CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_BETA,
       CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC,
       {CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W,
        CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y}},
      {CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR,
       CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_ALPHA,
       CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_BETA,
       CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_CONV_DESC,
       {CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DX, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_W,
        CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DY}},
      {CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR,
       CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_ALPHA,
       CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_BETA,
       CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_CONV_DESC,
       {CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_X,
        CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DW,
        CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DY}},
  }};
  const Names& names = kNamesByTarget[static_cast<int>(call.target)];
  const DType math = compute_dtype(call.input.dtype);
  Descriptor operation(names.operation);
  operation.set(
      names.window,
      Descriptor(CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR)
          .set(CUDNN_ATTR_CONVOLUTION_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, cudnn_type_of(math))
          .set(CUDNN_ATTR_CONVOLUTION_CONV_MODE, CUDNN_TYPE_CONVOLUTION_MODE,
               CUDNN_CROSS_CORRELATION)
          .set(CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, {std::ssize(call.window.size)})
          .set(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, call.window.padding)
          .set(CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, call.window.padding)
          .set(CUDNN_ATTR_CONVOLUTION_DILATIONS, call.window.dilation)
          .set(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, call.window.stride)
          .finalize());
  for (int i = 0; i < 3; ++i) operation.set(names.operands[i], graph.operand(i).descriptor);
  if (math == DType::kFloat64) {
    operation.set(names.alpha, CUDNN_TYPE_DOUBLE, 1.0).set(names.beta, CUDNN_TYPE_DOUBLE, 0.0);
  } else {
    operation.set(names.alpha, CUDNN_TYPE_FLOAT, 1.0F).set(names.beta, CUDNN_TYPE_FLOAT, 0.0F);
  }
  graph.add(operation);
}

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
Problem attention_problem(GraphKind kind, const Attention& attention,
                          SmallVector<Operand, 4> operands, SmallVector<float, 3> numbers) {
  if (attention.causal) numbers.push_back(-std::numeric_limits<float>::infinity());
  return {{kind, attention.causal}, std::move(operands), std::move(numbers), true, false};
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

void Layers::add_rows(DeviceLimits& limits) {
  const CallLimits row{.takes_empty = false, .extent = std::numeric_limits<int32_t>::max()};
  limits.of<ConvolutionCall>() = row;
  limits.of<AttentionCall>() = row;
  limits.of<AttentionGradientCall>() = row;
}

std::optional<Refusal> Layers::declines(const Call& call) const {
  const char* objection = nullptr;
  if (const auto* convolution = std::get_if<ConvolutionCall>(&call)) {
    objection = objection_to(*convolution);
  } else if (const auto* forward = std::get_if<AttentionCall>(&call)) {
    objection = objection_to(forward->attention);
  } else if (const auto* backward = std::get_if<AttentionGradientCall>(&call)) {
    objection = options_.deterministic ? "cuDNN's gradient is not deterministic"
                                       : objection_to(backward->attention);
  } else {
    return std::nullopt;
  }
  if (!options_.cudnn) objection = "backends.cudnn.enabled is False";
  if (!is_loaded(Library::kCudnn)) objection = "cuDNN 9 is not installed";
  if (objection == nullptr) return std::nullopt;
  return Refusal{Limit::kAttribute, objection};
}

const char* Layers::objection_to(const ConvolutionCall& call) const {
  const DType dtype = call.input.dtype;
  if (!is_floating(dtype)) return "cuDNN convolves floating dtypes only";
  if (call.weight.dtype != dtype || call.output.dtype != dtype) return "the dtypes differ";
  if (dtype == DType::kBFloat16 && context_.capability() < kAmpere) {
    return "bfloat16 needs compute capability 8.0";
  }
  const auto is_negative = [](int64_t padding) { return padding < 0; };
  return std::ranges::any_of(call.window.padding, is_negative) ? "the padding is negative"
                                                               : nullptr;
}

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

Operand Layers::read(const Operand& input, IntList sizes, IntList order) {
  Operand place = place_for(input, sizes, order);
  if (place.storage == input.storage) return place;
  if (place.numel() != input.numel()) runner_.fill(0, place);
  runner_.copy(input, corner_of(place, input));
  return place;
}

void Layers::write_back(const Operand& result, const Operand& output, const Operand& bias) {
  if (bias.defined()) {
    Operand per_channel = bias;
    while (per_channel.rank() < output.rank() - 1) per_channel = per_channel.unsqueeze(1);
    const Formula add = formula_of([](Value x, Value shift) { return x + shift; });
    runner_.run(
        MapCall{&add.program(output.dtype), {corner_of(result, output), per_channel}, {output}});
  } else if (result.storage != output.storage) {
    runner_.copy(corner_of(result, output), output);
  }
}

// Tensor cores want channels innermost. Images mostly are so already, behind the storage's tag.
std::optional<Refusal> Layers::run(const ConvolutionCall& given) {
  const ConvolutionCall call = as_planar(given);
  const auto [input_sizes, output_sizes] = evenly_padded_sizes(call);
  const Shape order = channels_last_order(call.input.rank());
  const Operand* target = nullptr;
  Operand result;
  const auto prepare = [&](Target role, const Operand& operand, IntList sizes) {
    if (role != call.target) return read(operand, sizes, order);
    target = &operand;
    return result = place_for(operand, sizes, order);
  };
  const Problem problem{
      .attributes = join({{kConvolution, static_cast<int64_t>(call.target)},
                          call.window.stride,
                          call.window.padding,
                          call.window.dilation}),
      .operands = {prepare(Target::kInput, call.input, input_sizes),
                   prepare(Target::kWeight, call.weight, call.weight.sizes),
                   prepare(Target::kOutput, call.output, output_sizes)},
      .allows_tensor_cores = call.input.dtype != DType::kFloat32 || options_.convolution_tf32,
      .is_deterministic = options_.deterministic};
  std::optional<Refusal> refusal =
      cudnn_.run(problem, [&](Graph& graph) { describe_convolution(graph, call); });
  if (!refusal) write_back(result, *target, call.bias);
  return refusal;
}

std::optional<Refusal> Layers::run(const AttentionCall& call) {
  const Attention& attention = call.attention;
  const Operand log_sum_exp = call.log_sum_exp.unsqueeze(3);
  const std::array results{place_for(call.output), place_for(log_sum_exp)};
  const Problem problem =
      attention_problem(kAttention, attention,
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
      attention_problem(kAttentionGradient, attention,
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
