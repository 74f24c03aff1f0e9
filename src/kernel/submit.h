#pragma once

#include "kernel/call.h"
#include "kernel/formula.h"

namespace trivet {

// Runs a call on the device of its operands, or other calls if the device declines it.
// Throws if the operands are on different devices. Does nothing if every output is empty.
void submit(Call&& call);

// Shorthands for the commonest calls. A formula computes in compute_dtype(dtype).

void run_map(Formula formula, DType dtype, MapInputs inputs, SmallVector<Operand, 1> outputs);
void run_reduce(Formula formula, DType dtype, IntList sizes, MapInputs inputs,
                SmallVector<ReduceCall::Output, 2> outputs);
// Reduces the dims in which `output`, of the same rank, has size 1.
void run_reduce(const Operand& input, ReduceCall::Output output);

// These two also take complex operands. A copy broadcasts, converts, and crosses devices.
void run_copy(const Operand& source, const Operand& destination);
void run_fill(const Scalar& value, const Operand& destination);

// The dtype in which a copy converts: integers then pass through no float that is too narrow.
constexpr DType copy_dtype(DType source, DType destination) {
  return is_floating(destination) ? destination : source;
}

// A contiguous copy, for a kernel or a lowering that cannot take an operand as it is.
Operand contiguous_copy(const Operand& source, DType dtype);
// A view with the new sizes where the strides allow one, and otherwise a copy.
Operand reshaped(const Operand& source, IntList sizes);

}  // namespace trivet
