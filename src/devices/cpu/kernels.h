#pragma once

// The CPU's kernel for each call. They run without the host language's lock, never call `submit`,
// and see operands as they physically are. Batch norm has none: it comes as reductions and maps.

#include "kernel/call.h"

namespace trivet::cpu {

void run(const MapCall& call);
void run(const ReduceCall& call);
void run(const ArgReduceCall& call);
void run(const ScanCall& call);
void run(const GatherCall& call);
void run(const ScatterCall& call);
void run(const SortCall& call);
void run(const MatmulCall& call);
void run(const ConcatCall& call);
void run(const ConvolutionCall& call);
void run(const PoolCall& call);
void run(const NormCall& call);
void run(const NormGradientCall& call);
void run(const SoftmaxCall& call);
void run(const SoftmaxGradientCall& call);
void run(const AttentionCall& call);
void run(const AttentionGradientCall& call);

// For kernels that stage an operand in another dtype or order. The source broadcasts.
void copy(const Operand& source, const Operand& destination);
void fill(const Scalar& value, const Operand& destination);

}  // namespace trivet::cpu
