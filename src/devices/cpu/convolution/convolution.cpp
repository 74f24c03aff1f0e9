// Chooses a convolution's algorithm, and stages the operands that it cannot take as they are.

#include <optional>
#include <utility>

#include "devices/cpu/convolution/direct.h"
#include "devices/cpu/convolution/planes.h"
#include "devices/cpu/convolution/winograd.h"
#include "devices/cpu/epilogue.h"
#include "devices/cpu/gemm/staging.h"
#include "devices/cpu/kernels.h"

namespace trivet::cpu {
namespace {

using Target = ConvolutionCall::Target;

Operand& target_of(ConvolutionCall& call) {
  if (call.target == Target::kWeight) return call.weight;
  return call.target == Target::kOutput ? call.output : call.input;
}

// Visits each operand with its dim that is divided among the groups.
void for_each_operand(ConvolutionCall& call, FunctionRef<void(Operand&, int64_t dim)> visit) {
  visit(call.input, 1);
  visit(call.output, 1);
  visit(call.weight, 0);
  if (call.bias.defined()) visit(call.bias, 0);
}

// Runs `convolve` in the compute dtype and, if asked, with that dim innermost in memory.
void run_staged(ConvolutionCall& call, bool needs_innermost, EpilogueRun& epilogue,
                void (*convolve)(const ConvolutionCall&, EpilogueRun*)) {
  const bool stages_own_weight = convolve == winograd::convolve;
  Operand destination;
  for_each_operand(call, [&](Operand& operand, int64_t dim) {
    if (stages_own_weight && &operand == &call.weight && &operand != &target_of(call)) return;
    const bool is_in_order = !needs_innermost || operand.strides[dim] == 1;
    if (is_in_order && operand.dtype == compute_dtype(operand.dtype)) return;
    const auto innermost = needs_innermost ? std::optional(dim) : std::nullopt;
    if (&operand == &target_of(call)) {
      destination = std::exchange(operand, gemm::staged_output(operand, innermost));
    } else {
      operand = gemm::staged_input(operand, innermost);
    }
  });
  convolve(call, epilogue.if_following(target_of(call).data()));
  if (destination.defined()) copy(target_of(call), destination);
  epilogue.finish();
}

// A group that is too narrow to fill a vector, as in a depthwise layer, runs in one lane instead.
bool runs_across_groups(const ConvolutionCall& call) {
  return call.groups >= 4 && call.weight.sizes[0] / call.groups * call.weight.sizes[1] <= 4;
}

}  // namespace

void run(const ConvolutionCall& call) {
  ConvolutionCall staged = call;
  if (target_of(staged).numel() == 0) return;
  EpilogueRun epilogue(call.epilogue, target_of(staged));
  if (winograd::is_faster(call)) return run_staged(staged, true, epilogue, winograd::convolve);
  for_each_operand(staged, [&](Operand& operand, int64_t dim) {
    operand = operand.split_dim(dim, call.groups, operand.sizes[dim] / call.groups);
  });
  if (planes::is_faster(staged)) {
    planes::convolve(staged);
    return epilogue.finish();
  }
  run_staged(staged, runs_across_groups(call), epilogue, convolve_directly);
}

}  // namespace trivet::cpu
