#pragma once

// Each kind of call, as launches. No operand is empty.

#include "devices/gpu/launch.h"
#include "kernel/call.h"

namespace trivet::gpu {

void run(Context& context, const MapCall& call);
void run(Context& context, const ReduceCall& call);
void run(Context& context, const ArgReduceCall& call);
void run(Context& context, const ScanCall& call);
void run(Context& context, const GatherCall& call);
void run(Context& context, const ScatterCall& call);
void run(Context& context, const SortCall& call);
void run(Context& context, const MatmulCall& call);
void run(Context& context, const PoolCall& call);

// Runs a map in the one kernel that takes its program as an argument. False if that is too long.
bool try_interpreting(Context& context, const MapCall& call);

// It broadcasts and converts.
void copy(Context& context, const Operand& source, const Operand& destination);
void fill(Context& context, const Scalar& value, const Operand& destination);

// The contiguous int32 positions that sort each row, of which the first `count` are written.
Operand sorted_positions(Context& context, const Operand& input, bool descending, int64_t count);
inline constexpr int64_t kLongestSort = INT32_MAX;

const Program& identity_program(DType dtype);
Scalar identity_of(Reducer reducer, DType type);
// The same elements as unsigned integers, for a call that only moves them.
Operand as_words(Operand operand);

// The kernels that are not made for one program pad their nests to this.
inline constexpr int64_t kUsualRank = 3;

}  // namespace trivet::gpu
