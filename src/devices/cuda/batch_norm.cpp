// Batch norm in training, and its gradient, on cuDNN.

#include <array>

#include "devices/cuda/layers.h"

namespace trivet::cuda {
namespace {

using Roles = List<cudnnBackendAttributeName_t>;

// The inputs and then the outputs, in the order of each problem's operands.
constexpr std::array kForwardRoles{
    CUDNN_ATTR_OPERATION_NORM_FWD_XDESC,     CUDNN_ATTR_OPERATION_NORM_FWD_SCALE_DESC,
    CUDNN_ATTR_OPERATION_NORM_FWD_BIAS_DESC, CUDNN_ATTR_OPERATION_NORM_FWD_YDESC,
    CUDNN_ATTR_OPERATION_NORM_FWD_MEAN_DESC, CUDNN_ATTR_OPERATION_NORM_FWD_INV_VARIANCE_DESC};
constexpr std::array kGradientRoles{CUDNN_ATTR_OPERATION_NORM_BWD_DYDESC,
                                    CUDNN_ATTR_OPERATION_NORM_BWD_XDESC,
                                    CUDNN_ATTR_OPERATION_NORM_BWD_SCALE_DESC,
                                    CUDNN_ATTR_OPERATION_NORM_BWD_MEAN_DESC,
                                    CUDNN_ATTR_OPERATION_NORM_BWD_INV_VARIANCE_DESC,
                                    CUDNN_ATTR_OPERATION_NORM_BWD_DXDESC,
                                    CUDNN_ATTR_OPERATION_NORM_BWD_DSCALE_DESC,
                                    CUDNN_ATTR_OPERATION_NORM_BWD_DBIAS_DESC};

Descriptor norm_operation(cudnnBackendDescriptorType_t type, const Graph& graph, Roles roles) {
  Descriptor operation(type);
  for (int64_t i = 0; i < std::ssize(roles); ++i) {
    operation.set(roles[i], graph.operand(i).descriptor);
  }
  return operation;
}

void describe_batch_norm(Graph& graph) {
  graph.add(norm_operation(CUDNN_BACKEND_OPERATION_NORM_FORWARD_DESCRIPTOR, graph, kForwardRoles)
                .set(CUDNN_ATTR_OPERATION_NORM_FWD_MODE, CUDNN_TYPE_NORM_MODE, CUDNN_BATCH_NORM)
                .set(CUDNN_ATTR_OPERATION_NORM_FWD_PHASE, CUDNN_TYPE_NORM_FWD_PHASE,
                     CUDNN_NORM_FWD_TRAINING)
                .set(CUDNN_ATTR_OPERATION_NORM_FWD_EPSILON_DESC, graph.number(0).descriptor));
}

void describe_batch_norm_gradient(Graph& graph) {
  graph.add(norm_operation(CUDNN_BACKEND_OPERATION_NORM_BACKWARD_DESCRIPTOR, graph, kGradientRoles)
                .set(CUDNN_ATTR_OPERATION_NORM_BWD_MODE, CUDNN_TYPE_NORM_MODE, CUDNN_BATCH_NORM));
}

// An operand of any rank that is dense with its channels innermost, as [n, c, pixels, 1].
Operand as_image(const Operand& dense) {
  const Shape sizes{dense.sizes[0], dense.sizes[1], product(IntList(dense.sizes).drop_first(2)), 1};
  return dense.restrided(sizes, strides_in_order(sizes, channels_last_order(4)));
}

}  // namespace

const char* Layers::objection_to_batch_norm(const Operand& input) {
  if (input.dtype == DType::kFloat64) return "cuDNN has no batch norm in float64";
  const bool fills_vectors = input.sizes[1] * size_of(input.dtype) % Problem::kAlignment == 0;
  return fills_vectors ? nullptr : "the channels must be a multiple of 4, or of 8 for halves";
}

// cuDNN needs a weight and a bias, in the dtype of the statistics.
Operand Layers::read_parameter(const Operand& parameter, double absent, const Operand& mean) {
  if (parameter.defined() && parameter.dtype == mean.dtype) return parameter;
  Operand values = Operand::empty(mean.sizes, mean.dtype, mean.device());
  parameter.defined() ? runner_.copy(parameter, values) : runner_.fill(absent, values);
  return values;
}

std::optional<Refusal> Layers::run_channels_last(Problem problem, List<Operand> inputs,
                                                 List<Operand> outputs,
                                                 FunctionRef<void(Graph&)> describe) {
  const Shape order = channels_last_order(inputs[0].rank());
  SmallVector<Operand, 3> results;
  for (const Operand& input : inputs) {
    problem.operands.push_back(as_image(read(input, input.sizes, order)));
  }
  for (const Operand& output : outputs) {
    results.push_back(place_for(output, output.sizes, order));
    problem.operands.push_back(as_image(results.back()));
  }
  if (auto refusal = cudnn_.run(problem, describe)) return refusal;
  for (size_t i = 0; i < outputs.size(); ++i) write_back(results[i], outputs[i]);
  return std::nullopt;
}

std::optional<Refusal> Layers::run(const BatchNormCall& call) {
  return run_channels_last({.attributes = {Problem::kBatchNorm},
                            .numbers = {static_cast<float>(call.epsilon)},
                            .is_deterministic = options_.deterministic},
                           {call.input, read_parameter(call.weight, 1, call.mean),
                            read_parameter(call.bias, 0, call.mean)},
                           {call.output, call.mean, call.inverse_std},
                           [](Graph& graph) { describe_batch_norm(graph); });
}

std::optional<Refusal> Layers::run(const BatchNormGradientCall& call) {
  const Operand& x = call.input;
  Operand input_gradient = call.input_gradient;
  if (!input_gradient.defined()) {  // cuDNN writes it all the same
    const Shape strides = strides_in_order(x.sizes, channels_last_order(x.rank()));
    input_gradient = Operand::empty(x.sizes, strides, x.dtype, x.device());
  }
  return run_channels_last(
      {.attributes = {Problem::kBatchNormGradient}, .is_deterministic = options_.deterministic},
      {call.output_gradient, x, read_parameter(call.weight, 1, call.mean), call.mean,
       call.inverse_std},
      {input_gradient, call.weight_gradient, call.bias_gradient},
      [](Graph& graph) { describe_batch_norm_gradient(graph); });
}

}  // namespace trivet::cuda
