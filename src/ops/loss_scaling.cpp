// Loss scaling. Every result stays on its device, so only the choice to skip a step has to wait.

#include "ops/loss_scaling.inc"

#include "autograd/variable.h"
#include "kernel/accelerators.h"
#include "kernel/checker/checker.h"
#include "kernel/host.h"
#include "kernel/submit.h"
#include "ops/compare.h"
#include "ops/factory.h"
#include "ops/math.h"
#include "ops/reduce.h"
#include "ops/support/checks.h"
#include "tensor/operand_views.h"

namespace trivet {
namespace {

// Zero for a finite number, and NaN for any other.
Value taint(Value x) { return x * 0; }

// A device that saturates leaves no infinity to find, but keeps a flag. Asking clears it.
bool has_saturated(DeviceId device) {
  if (!device.is_accelerator() || !DeviceLock(device)->properties().saturates) return false;
  synchronize(device);
  return DeviceLock(device)->take_overflow();
}

void check_one_number(const Tensor& tensor, const char* name, DType dtype) {
  TRIVET_CHECK(tensor.dim() == 0 && tensor.dtype() == dtype,
               "{} must be one {} without dims, got sizes {} of {}", name, dtype, tensor.sizes(),
               tensor.dtype());
}

Tensor test_for_overflow(TensorList tensors) {
  static const Formula kTaint([](Value x) { return taint(x); });
  if (tensors.empty()) return ones({}, {DType::kBool});
  const DeviceId device = tensors.front().device();
  if (has_saturated(device)) return zeros({}, {DType::kBool, device});
  const Tensor totals = tensors.front().new_empty({std::ssize(tensors)}, DType::kFloat32);
  for (size_t i = 0; i < tensors.size(); ++i) {
    const Operand elements = real_elements(tensors[i].operand());
    const Shape units(elements.sizes.size(), 1);
    Operand total = totals.operand().restrided(units, units);
    total.offset = static_cast<int64_t>(i);
    const DType dtype = is_floating(elements.dtype) ? elements.dtype : DType::kFloat32;
    run_reduce(kTaint, dtype, elements.sizes, {elements}, {{std::move(total)}});
  }
  return isfinite(sum(totals));
}

}  // namespace

// The overflow test of every loss scaler. The tensors are on one device, and so is the result.
TRIVET_OP(all_finite, "all_finite(Tensor[] tensors) -> Tensor", internal) {
  if (!checker::is_on) return test_for_overflow(tensors);
  checker::note_overflow_test();
  Tensor finite = test_for_overflow(tensors);
  if (!finite.device().is_meta() && !read_scalar(finite.operand()).to_bool()) {
    checker::note_overflow();
  }
  return finite;
}

// Divides the gradients by the scale in place, off the tape. Returns whether they were all finite.
TRIVET_OP(unscale, "unscale(Tensor[] gradients, Tensor scale) -> Tensor", internal) {
  static const Formula kMultiply([](Value x, Value factor) { return x * factor; });
  check_one_number(scale, "scale", DType::kFloat32);
  for (const Tensor& gradient : gradients) {
    check_inexact(gradient, "a gradient");
    check_writable(gradient, /*taped=*/false);
    check_no_repeats(gradient);
  }
  // A scale that has shrunk to zero would make NaN of finite gradients.
  const Tensor factor = reciprocal(scale);
  std::vector<Tensor> tested(gradients.begin(), gradients.end());
  tested.push_back(factor);
  Tensor finite = all_finite(tested);
  for (const Tensor& gradient : gradients) {
    const Operand elements = real_elements(gradient.operand());
    run_map(kMultiply, elements.dtype, {elements, factor.operand()}, {elements});
    bump_version(gradient);
  }
  return finite;
}

// `streak` counts the finite steps since the scale last changed. The scale never grows to infinity.
TRIVET_OP(update_loss_scale,
          "update_loss_scale(Tensor scale, Tensor streak, Tensor finite, float growth_factor, "
          "float backoff_factor, int growth_interval) -> ()",
          internal) {
  static const Formula kUpdate(
      [](Value scale, Value streak, Value finite, Value growth, Value backoff, Value interval) {
        const Value is_due = finite && streak + 1 >= interval;
        const Value grown = scale * growth;
        const Value kept = fn::select(is_due && taint(grown) == 0, grown, scale);
        return Values{fn::select(finite, kept, scale * backoff),
                      fn::select(finite && !is_due, streak + 1, 0)};
      });
  check_one_number(scale, "scale", DType::kFloat32);
  check_one_number(streak, "streak", DType::kInt32);
  check_one_number(finite, "finite", DType::kBool);
  check_writable(scale, /*taped=*/false);
  check_writable(streak, /*taped=*/false);
  run_map(kUpdate, DType::kFloat32,
          {scale.operand(), streak.operand(), finite.operand(), growth_factor, backoff_factor,
           growth_interval},
          {scale.operand(), streak.operand()});
  bump_version(scale);
  bump_version(streak);
}

}  // namespace trivet
