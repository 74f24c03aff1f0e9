// Convolution and both its gradients on cuDNN.

#include <algorithm>
#include <array>

#include "devices/cuda/layers.h"

namespace trivet::cuda {
namespace {

using Target = ConvolutionCall::Target;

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

}  // namespace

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
      .attributes = join({{Problem::kConvolution, static_cast<int64_t>(call.target)},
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

}  // namespace trivet::cuda
