#include "devices/cpu/convolution/direct.h"

#include <utility>

#include "devices/cpu/convolution/windows.h"
#include "devices/cpu/gemm/staging.h"

namespace trivet::cpu {
namespace {

using gemm::Axis;
using gemm::Loop;
using gemm::Offsets;
using Target = ConvolutionCall::Target;

IntList spatial(IntList items) { return items.drop_first(3); }

// Windows over separate planes of channels would be packed again for each tap that reads them.
bool gains_from_channels_last(const Operand& source, const Operand& weight, const Operand& target) {
  return source.strides[2] != 1 && source.sizes[2] >= Windows::kManyChannels &&
         product(spatial(weight.sizes)) * product(spatial(target.sizes)) >=
             2 * product(spatial(source.sizes));
}

// target[pixel, o] = bias[o] + sum of source[pixel + tap, i] * weight[o, i, tap]
void gather_windows(Windows windows, Operand source, const Operand& weight, const Operand& bias,
                    const Operand& target, EpilogueRun* epilogue) {
  if (gains_from_channels_last(source, weight, target)) source = gemm::staged_input(source, 2);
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
      .batches = Axis(groups),
      .rows = windows.pixels(images, {&Offsets::c, spatial(target.strides)}, in_source),
      .columns = Axis(outputs),
      .depth = windows.taps(inputs, {&Offsets::b, spatial(weight.strides)}, in_source)};
  const auto meet = [&](int64_t region, int64_t tap) { return windows.meet(region, tap); };
  if (!windows.always_meet()) layout.is_present = meet;
  gemm::compute(std::move(layout), source, weight, bias, target, epilogue);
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
      .batches = Axis(groups),
      .rows = windows.taps(inputs, {&Offsets::c, spatial(weight.strides)}, in_input),
      .columns = Axis(outputs),
      .depth = windows.pixels(images, {&Offsets::b, spatial(output.strides)}, in_input)};
  const auto meet = [&](int64_t tap, int64_t region) { return windows.meet(region, tap); };
  if (!windows.always_meet()) layout.is_present = meet;
  gemm::compute(std::move(layout), input, output, {}, weight);
}

}  // namespace

void convolve_directly(const ConvolutionCall& call, EpilogueRun* epilogue) {
  const IntList input_sizes = spatial(call.input.sizes);
  const IntList output_sizes = spatial(call.output.sizes);
  switch (call.target) {
    case Target::kOutput:
      return gather_windows(Windows::forward(call.window, input_sizes, output_sizes), call.input,
                            call.weight, call.bias, call.output, epilogue);
    case Target::kInput:
      return gather_windows(Windows::backward(call.window, input_sizes, output_sizes), call.output,
                            call.weight.transpose(1, 2), call.bias, call.input, epilogue);
    case Target::kWeight:
      return correlate(Windows::forward(call.window, input_sizes, output_sizes), call.input,
                       call.output, call.weight);
  }
}

}  // namespace trivet::cpu
