#include "ops/support/loss_reduction.h"

#include "ops/reduce.h"
#include "ops/support/pointwise.h"

namespace trivet {

LossReduction parse_reduction(std::string_view name) {
  if (name == "mean") return LossReduction::kMean;
  if (name == "sum") return LossReduction::kSum;
  TRIVET_CHECK_VALUE(name == "none", "reduction must be 'none', 'mean' or 'sum', got '{}'", name);
  return LossReduction::kNone;
}

Tensor reduce_losses(const Tensor& losses, LossReduction reduction) {
  if (reduction == LossReduction::kNone) return losses;
  return reduction == LossReduction::kMean ? mean(losses) : sum(losses);
}

Tensor formula_loss(const char* op, Formula formula, List<TensorOrScalar> arguments,
                    LossReduction reduction) {
  Pointwise losses(op, kFloatingOnly, formula);
  Shape sizes;
  for (const TensorOrScalar& argument : arguments) {
    if (argument.is_tensor()) {
      losses.add(argument);
      sizes = broadcast_shapes(sizes, argument.tensor().sizes());
    } else {
      losses.add(Unpromoted{argument});
    }
  }
  if (reduction == LossReduction::kNone) return losses.evaluate();
  const int64_t divisor = reduction == LossReduction::kMean ? checked_product(sizes) : 1;
  return losses.evaluate_sum({}, static_cast<double>(divisor));
}

}  // namespace trivet
