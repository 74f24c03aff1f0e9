#include "autograd/engine_ops.h"

#include "autograd/accumulate.h"
#include "ops/arithmetic.h"
#include "ops/compare.h"
#include "ops/copy.h"
#include "ops/factory.h"
#include "ops/metadata.h"
#include "ops/reduce.h"
#include "ops/support/strided.h"
#include "tensor/modes.h"

namespace trivet {
namespace {

Tensor overwritable_like(const Tensor& gradient, const Operand& base) {
  if (can_overwrite(gradient) && gradient.dtype() == base.dtype &&
      gradient.operand().same_layout(base)) {
    return gradient;
  }
  return copy_(Tensor(Operand::empty(base.sizes, base.strides, base.dtype, gradient.device())),
               gradient);
}

std::pair<Tensor, Tensor> whole_and_view(const Tensor& base_gradient,
                                         const ViewGeometry& geometry) {
  const auto& [base, view] = geometry;
  const Tensor whole = overwritable_like(base_gradient, base);
  Operand part = view;
  part.storage = whole.storage();
  part.offset =
      (view.offset * size_of(view.dtype) - base.offset * size_of(base.dtype)) / size_of(view.dtype);
  part.check_within_storage();
  return {whole, strided_view(whole, std::move(part))};
}

bool has_nan(const Tensor& gradient) {
  if (gradient.device().is_meta()) return false;
  const NoGrad no_grad;
  return tensor_is_nonzero(any(isnan(gradient)));
}

}  // namespace

constinit const EngineOps kEngineOps{
    .full = [](const TensorSpec& spec,
               const Scalar& value) { return full(spec.sizes, value, {spec.dtype, spec.device}); },
    .conform =
        [](const Tensor& gradient, const TensorSpec& spec) {
          return to(sum_to_size(gradient, spec.sizes), spec.device, spec.dtype);
        },
    .add = [](const Tensor& a, const Tensor& b) { return add(a, b); },
    .add_in_place = [](const Tensor& total, const Tensor& term) { add_(total, term); },
    .copy = [](const Tensor& destination, const Tensor& source) { copy_(destination, source); },
    .has_nan = has_nan,
    .gradient_of_base = gradient_of_base,
    .whole_and_view = whole_and_view,
    .writable_view = writable_view,
};

}  // namespace trivet
