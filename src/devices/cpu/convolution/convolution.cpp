// A convolution and its gradients as products whose `a` is an image, read in place through its
// windows. The groups are the batches.

#include <optional>
#include <utility>

#include "devices/cpu/convolution/windows.h"
#include "devices/cpu/gemm/staging.h"
#include "devices/cpu/kernels.h"

namespace trivet::cpu {
namespace {

using gemm::Axis;
using gemm::Loop;
using gemm::Offsets;
using Target = ConvolutionCall::Target;

// An image as [n, group, channel, ...], or a weight as [group, output, input, ...].
constexpr size_t kLeadingDims = 3;
constexpr int64_t kImageGroupDim = 1;
constexpr int64_t kWeightGroupDim = 0;

IntList spatial(IntList items) { return items.drop_first(kLeadingDims); }

// target[pixel, o] = bias[o] + sum of source[pixel + tap, i] * weight[o, i, tap]
void gather_windows(Windows windows, const Operand& source, const Operand& weight,
                    const Operand& bias, const Operand& target) {
  windows.drop_unused_taps();
  const Placement in_source{&Offsets::a, spatial(source.strides)};
  const auto bias_stride = [&](size_t dim) { return bias.defined() ? bias.strides[dim] : 0; };
  const Loop groups{target.sizes[1],
                    {source.strides[1], weight.strides[0], target.strides[1], bias_stride(0)}};
  const Loop images{target.sizes[0], {.a = source.strides[0], .c = target.strides[0]}};
  const Loop outputs{target.sizes[2],
                     {.b = weight.strides[1], .c = target.strides[2], .bias = bias_stride(1)}};
  const Loop inputs{source.sizes[2], {.a = source.strides[2], .b = weight.strides[2]}};
  gemm::Layout layout{
      .batches = Axis({groups}),
      .rows = windows.pixels(images, {&Offsets::c, spatial(target.strides)}, in_source),
      .columns = Axis({outputs}),
      .depth = windows.taps(inputs, {&Offsets::b, spatial(weight.strides)}, in_source)};
  const auto meet = [&](int64_t region, int64_t tap) { return windows.meet(region, tap); };
  if (!windows.always_meet()) layout.is_present = meet;
  gemm::compute(std::move(layout), source, weight, bias, target);
}

// weight[o, i, tap] = sum of input[pixel + tap, i] * output[pixel, o]
void correlate(const Windows& windows, const Operand& input, const Operand& output,
               const Operand& weight) {
  const Placement in_input{&Offsets::a, spatial(input.strides)};
  const Loop groups{input.sizes[1], {input.strides[1], output.strides[1], weight.strides[0]}};
  const Loop inputs{input.sizes[2], {.a = input.strides[2], .c = weight.strides[2]}};
  const Loop outputs{output.sizes[2], {.b = output.strides[2], .c = weight.strides[1]}};
  const Loop images{input.sizes[0], {.a = input.strides[0], .b = output.strides[0]}};
  gemm::Layout layout{
      .batches = Axis({groups}),
      .rows = windows.taps(inputs, {&Offsets::c, spatial(weight.strides)}, in_input),
      .columns = Axis({outputs}),
      .depth = windows.pixels(images, {&Offsets::b, spatial(output.strides)}, in_input)};
  const auto meet = [&](int64_t tap, int64_t region) { return windows.meet(region, tap); };
  if (!windows.always_meet()) layout.is_present = meet;
  gemm::compute(std::move(layout), input, output, {}, weight);
}

// The operands are split into groups, and have a compute dtype.
void convolve(const ConvolutionCall& call) {
  const IntList input_sizes = spatial(call.input.sizes);
  const IntList output_sizes = spatial(call.output.sizes);
  switch (call.target) {
    case Target::kOutput:
      return gather_windows(Windows::forward(call.window, input_sizes, output_sizes), call.input,
                            call.weight, call.bias, call.output);
    case Target::kInput:
      return gather_windows(Windows::backward(call.window, input_sizes, output_sizes), call.output,
                            call.weight.transpose(1, 2), call.bias, call.input);
    case Target::kWeight:
      return correlate(Windows::forward(call.window, input_sizes, output_sizes), call.input,
                       call.output, call.weight);
  }
}

// A group that is too narrow to fill a vector, as in a depthwise layer, runs in one lane instead.
bool runs_across_groups(const ConvolutionCall& call) {
  return call.groups >= 4 && call.weight.sizes[0] / call.groups * call.weight.sizes[1] <= 4;
}

}  // namespace

void run(const ConvolutionCall& call) {
  const bool across_groups = runs_across_groups(call);
  ConvolutionCall grouped = call;
  Operand destination;  // defined if the target is staged
  const auto prepare = [&](Operand& operand, int64_t group_dim, bool is_target) {
    if (!operand.defined()) return;
    operand = operand.split_dim(group_dim, call.groups, operand.sizes[group_dim] / call.groups);
    const bool is_in_order = !across_groups || operand.strides[group_dim] == 1;
    if (is_in_order && operand.dtype == compute_dtype(operand.dtype)) return;
    const auto innermost = across_groups ? std::optional(group_dim) : std::nullopt;
    if (is_target) {
      destination = std::exchange(operand, gemm::staged_output(operand, innermost));
    } else {
      operand = gemm::staged_input(operand, innermost);
    }
  };
  Operand& target = call.target == Target::kOutput  ? grouped.output
                    : call.target == Target::kInput ? grouped.input
                                                    : grouped.weight;
  if (target.numel() == 0) return;
  for (Operand* image : {&grouped.input, &grouped.output}) {
    prepare(*image, kImageGroupDim, image == &target);
  }
  for (Operand* parameter : {&grouped.weight, &grouped.bias}) {
    prepare(*parameter, kWeightGroupDim, parameter == &target);
  }
  convolve(grouped);
  if (destination.defined()) copy(target, destination);
}

}  // namespace trivet::cpu
