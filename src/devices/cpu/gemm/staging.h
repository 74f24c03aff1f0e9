#pragma once

// Brings operands into the form that the engine computes on.

#include <cstdint>
#include <optional>

#include "devices/cpu/gemm/product.h"
#include "tensor/operand.h"

namespace trivet::cpu::gemm {

// A dense copy in the compute dtype, unless the input is undefined. Dims keep their order in
// memory, and still repeat an element if they did, but an `innermost` one gets a stride of 1.
Operand staged_input(const Operand& input, std::optional<int64_t> innermost = {});
// Memory of the same kind for a result, to be copied to `output` afterwards.
Operand staged_output(const Operand& output, std::optional<int64_t> innermost = {});

// The operands have a compute dtype. The bias may be undefined.
void compute(Layout&& layout, const Operand& a, const Operand& b, const Operand& bias,
             const Operand& c, EpilogueRun* epilogue = nullptr);

}  // namespace trivet::cpu::gemm
