#include "devices/cuda/layers.h"

#include <limits>

#include "kernel/formula.h"

namespace trivet::cuda {
namespace {

Operand corner_of(const Operand& padded, const Operand& part) {
  return padded.restrided(part.sizes, padded.strides);
}

}  // namespace

void Layers::add_rows(DeviceLimits& limits) {
  const CallLimits row{.takes_empty = false, .extent = std::numeric_limits<int32_t>::max()};
  limits.of<ConvolutionCall>() = row;
  limits.of<AttentionCall>() = row;
  limits.of<AttentionGradientCall>() = row;
  limits.of<BatchNormCall>() = row;
  limits.of<BatchNormGradientCall>() = row;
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
  } else if (const auto* norm = std::get_if<BatchNormCall>(&call)) {
    objection = objection_to_batch_norm(norm->input);
  } else if (const auto* norm_gradient = std::get_if<BatchNormGradientCall>(&call)) {
    objection = objection_to_batch_norm(norm_gradient->input);
  } else {
    return std::nullopt;
  }
  if (!options_.cudnn) objection = "backends.cudnn.enabled is False";
  if (!is_loaded(Library::kCudnn)) objection = "cuDNN 9 is not installed";
  if (objection == nullptr) return std::nullopt;
  return Refusal{Limit::kAttribute, objection};
}

Operand Layers::place_for(const Operand& operand, IntList sizes, IntList order) {
  const Shape strides = strides_in_order(sizes, order);
  Operand place = operand.restrided(sizes, strides);
  const bool is_aligned = operand.offset * size_of(operand.dtype) % Problem::kAlignment == 0;
  if (is_aligned && place.same_layout(operand)) return place;
  return Operand::empty(sizes, strides, operand.dtype, operand.device());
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

}  // namespace trivet::cuda
