#pragma once

// The rewrites, and what they share.
//
// A rewrite submits calls that do the work of `call` and are nearer to the limits, and those pass
// through the legalizer in their turn. If it does not apply it returns false, and has written to
// no operand. It gets a copy of the call, which it may change.

#include <optional>
#include <vector>

#include "kernel/call_operands.h"
#include "kernel/limits.h"
#include "tensor/operand_views.h"

namespace trivet::legalizer {

// The limits to get within: a device's own, or tighter ones after its driver has refused a call.
struct Target {
  CallLimits row;
  DeviceLimits device;
};

// The first limit of a table, which may be null, that a call breaks.
std::optional<Refusal> check_limits(const DeviceLimits* limits, const Call& call,
                                    const CallOperands& operands);

// operands.cpp
bool chunk_operands(Call call, const Target& target);
bool split_program(Call call, const Target& target);
bool unfuse_reduction(Call call, const Target& target);
// dims.cpp
bool merge_dims(Call call, const Target& target);
bool loop_over_dim(Call call, const Target& target);
bool slice_extent(Call call, const Target& target);
// staging.cpp
bool make_contiguous(Call call, const Target& target);
bool reinterpret_bits(Call call, const Target& target);
bool widen_dtypes(Call call, const Target& target);
// indices.cpp
bool flatten_indexing(Call call, const Target& target);
// opcodes.cpp
bool expand_opcodes(Call call, const Target& target);
bool compute_in_float32(Call call, const Target& target);
// simpler_calls.cpp
bool drop_empty_operands(Call call, const Target& target);
bool lower_to_simpler_calls(Call call, const Target& target);

// Replaces the indices of a gather or a scatter by ones in range, and notes any that were not.
void clamp_indices(Call& call);
// Whether this is a gather or a scatter with one index into a 1-D operand, as flatten_indexing
// makes.
bool has_flat_form(const Call& call);
// The source of a gather or the destination of a scatter, and otherwise null.
const Operand* indexed_operand(const Call& call);
// Whether an operand holds positions or a mask, to which the limit on dtypes does not apply.
bool is_index(const Call& call, const Operand* operand);

// The parts that a map and a reduction have in common.
struct ProgramParts {
  explicit ProgramParts(Call& call);
  explicit operator bool() const { return program != nullptr; }

  const Program** program = nullptr;
  MapInputs* inputs = nullptr;
  Shape sizes;
  SmallVector<Operand*, 2> outputs;
};
const Program* program_of(const Call& call);
// A program that lives for ever, as graph mode expects. Equal programs get one address.
const Program* interned(const Program& program);
// The values of one instruction at every index of `sizes`, in new memory of its type.
Operand evaluated(const Program& program, uint16_t instruction, const MapInputs& inputs,
                  IntList sizes, DeviceId device);

// The elements that the limit on extents counts.
int64_t extent_of(const Call& call, const Operand* operand);
bool has_strides(const Operand& operand, Strides allowed);
// Inputs first.
std::vector<Operand*> all_operands(Call& call);

}  // namespace trivet::legalizer
