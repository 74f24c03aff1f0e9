#pragma once

// The `reduction` argument of the losses.

#include <string_view>

#include "kernel/formula.h"
#include "tensor/tensor.h"

namespace trivet {

enum class LossReduction : uint8_t { kNone, kMean, kSum };

LossReduction parse_reduction(std::string_view name);
Tensor reduce_losses(const Tensor& losses, LossReduction reduction);

// A loss that is one formula of tensors and then of numbers. Its sum or mean is one pass that
// stores no elementwise loss, and so is each gradient. `op` names the node on the tape.
Tensor formula_loss(const char* op, Formula formula, List<TensorOrScalar> arguments,
                    LossReduction reduction);

}  // namespace trivet
