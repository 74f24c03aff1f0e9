#include "ops/support/registry.h"

#include "autograd/variable.h"
#include "ops/copy.h"
#include "ops/support/checks.h"
#include "tensor/modes.h"

namespace trivet {
namespace {

std::vector<const Op*>& registered() {
  static auto* const kOps = new std::vector<const Op*>;
  return *kOps;
}

}  // namespace

const std::vector<const Op*>& all_ops() { return registered(); }

OpRegistration::OpRegistration(List<Op> ops) {
  for (const Op& op : ops) registered().push_back(&op);
}

void write_out(const Tensor& out, const Tensor& result) {
  TRIVET_CHECK(!GradMode::is_taping() || !(out.requires_grad() || result.requires_grad()),
               "out= does not support automatic differentiation, but an argument requires grad");
  check_can_hold(out, out.sizes(), result.dtype());
  if (out.sizes() != result.sizes()) {
    if (out.numel() > 0) {
      warn(fmt::format("out= was resized from {} to {}", out.sizes(), result.sizes()));
    }
    resize_(out, result.sizes());
  }
  copy_(out, result);
}

TensorOrScalar unbox_either(Boxed& box) {
  if (Tensor* tensor = std::get_if<Tensor>(&box)) return std::move(*tensor);
  return unbox<Scalar>(box);
}

Tensor input_before_overwrite(const Tensor& input) {
  return GradMode::is_taping() && is_inexact(input.dtype()) ? clone(input) : input;
}

Tensor overwrite(const Tensor& input, const Tensor& result) {
  check_can_hold(input, result.sizes(), result.dtype());
  return copy_(input, result);
}

Tensor apply_requires_grad(Tensor result, const TensorOptions& options) {
  if (options.requires_grad) set_requires_grad(result, true);
  return result;
}

}  // namespace trivet
