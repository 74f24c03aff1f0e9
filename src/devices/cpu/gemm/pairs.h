#pragma once

// Some processors multiply and add two pairs of bfloat16 in each float32 lane, at twice the rate of
// float32. The engine moves such a pair as if it were a float, so only its kernel differs.

#include "kernel/call.h"

namespace trivet::cpu::gemm {

bool is_faster_in_pairs(const MatmulCall& call);

// A bfloat16 factor as float32 elements, each two neighbors along `dim`. It is a view if they lie
// side by side, and otherwise a copy, in which an odd last element is paired with zero.
Operand as_pairs(const Operand& factor, int64_t dim);

}  // namespace trivet::cpu::gemm
