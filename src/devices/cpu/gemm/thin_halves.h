#pragma once

// A few rows times a large matrix of halves, as when a language model writes a token. A float32
// copy of the whole matrix would take several times as long as the product.

#include "kernel/call.h"

namespace trivet::cpu::gemm {

bool is_thin_product_of_halves(const MatmulCall& call);
// Widens `b` a block at a time, and multiplies each while it is in the cache. Runs no epilogue.
void multiply_thin_halves(const MatmulCall& call);

}  // namespace trivet::cpu::gemm
