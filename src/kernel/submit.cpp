#include "kernel/submit.h"

#include <algorithm>

#include "kernel/channels_last.h"
#include "kernel/checker/checker.h"
#include "kernel/host.h"
#include "kernel/legalizer/legalizer.h"
#include "kernel/lowering/lowering.h"
#include "kernel/pending_work.h"

namespace trivet {
namespace {

DeviceId common_device(const CallOperands& operands) {
  const DeviceId device = operands.outputs[0]->device();
  const auto check = [&](const Operand* operand) {
    TRIVET_CHECK(operand->device() == device,
                 "Expected all tensors to be on the same device, but found {} and {}", device,
                 operand->device());
  };
  std::ranges::for_each(operands.inputs, check);
  std::ranges::for_each(operands.outputs, check);
  return device;
}

// It converts on the host, so that a device never meets a dtype that the program kept from it.
void copy_across_devices(const Operand& source, const Operand& destination) {
  if (destination.device().is_meta()) return;
  if (!source.device().is_cpu()) {
    const Operand on_host = Operand::empty(source.sizes, source.dtype, kCpu);
    const Operand sent = source.is_contiguous() ? source : contiguous_copy(source, source.dtype);
    read_elements(sent, Exposure(on_host.storage).data());
    if (checker::is_on) checker::note_transfer(sent, on_host);
    return run_copy(on_host, destination);
  }
  const Operand sent = contiguous_copy(source, destination.dtype);
  const bool arrives_in_place =
      source.numel() == destination.numel() && destination.is_contiguous();
  const Operand arrived =
      arrives_in_place ? destination
                       : Operand::empty(source.sizes, destination.dtype, destination.device());
  write_elements(Exposure(sent.storage).data(), arrived);
  if (checker::is_on) checker::note_transfer(sent, arrived);
  if (!arrives_in_place) run_copy(arrived, destination);
}

Operand complex_part(const Operand& operand, int64_t part) {
  return operand.as_real().select(operand.rank(), part);
}

void copy_complex(const Operand& source, const Operand& destination) {
  if (!is_complex(source.dtype)) {
    run_copy(source, complex_part(destination, 0));
    run_fill(0, complex_part(destination, 1));
  } else if (is_complex(destination.dtype)) {
    run_copy(source.as_real(), destination.as_real());
  } else if (destination.dtype == DType::kBool) {
    run_map(formula_of([](Value real, Value imag) { return real != 0 || imag != 0; }), source.dtype,
            {complex_part(source, 0), complex_part(source, 1)}, {destination});
  } else {
    run_copy(complex_part(source, 0), destination);
  }
}

Formula identity() {
  return formula_of([](Value x) { return x; });
}

}  // namespace

void submit(Call&& call) {
  const CallOperands operands(call);
  if (operands.outputs.empty()) return;
  Device& device = device_for(common_device(operands));
  const auto is_empty = [](const Operand* output) { return output->numel() == 0; };
  if (std::ranges::all_of(operands.outputs, is_empty)) return;

  const KernelSwitches& switches = kernel_switches();
  if (switches.lower_optional_calls && try_lowering(call)) return;
  if (operands.outputs[0]->device().is_accelerator() && legalize(device, call, operands)) return;

  // What replaces a refused call inherits its operands, which have been translated.
  if (is_replacing_refused_call()) return dispatch(std::move(call), operands);
  if (switches.channels_last_tag && device.prefers_channels_last()) choose_tags(call, operands);
  dispatch_translated(std::move(call), operands);
}

void run_map(Formula formula, DType dtype, MapInputs inputs, SmallVector<Operand, 1> outputs) {
  submit(MapCall{&formula.program(dtype), std::move(inputs), std::move(outputs)});
}

void run_reduce(Formula formula, DType dtype, IntList sizes, MapInputs inputs,
                SmallVector<ReduceCall::Output, 2> outputs) {
  submit(ReduceCall{&formula.program(dtype), sizes, std::move(inputs), std::move(outputs)});
}

void run_reduce(const Operand& input, ReduceCall::Output output) {
  const DType dtype = output.operand.dtype;
  run_reduce(identity(), dtype, input.sizes, {input}, {std::move(output)});
}

void run_copy(const Operand& source, const Operand& destination) {
  if (source.device() != destination.device()) {
    copy_across_devices(source, destination);
  } else if (is_complex(source.dtype) || is_complex(destination.dtype)) {
    copy_complex(source, destination);
  } else {
    run_map(identity(), copy_dtype(source.dtype, destination.dtype), {source}, {destination});
  }
}

void run_fill(const Scalar& value, const Operand& destination) {
  if (is_complex(destination.dtype)) {
    run_fill(value.to_double(), complex_part(destination, 0));
    run_fill(value.imag(), complex_part(destination, 1));
  } else {
    run_map(identity(), destination.dtype, {value.cast(destination.dtype)}, {destination});
  }
}

Operand contiguous_copy(const Operand& source, DType dtype) {
  Operand copy = Operand::empty(source.sizes, dtype, source.device());
  run_copy(source, copy);
  return copy;
}

Operand reshaped(const Operand& source, IntList sizes) {
  if (std::optional<Operand> view = source.view(sizes)) return std::move(*view);
  return contiguous_copy(source, source.dtype).restrided(sizes, contiguous_strides(sizes));
}

}  // namespace trivet
