#pragma once

// Each kind of call as aclnn operators. The calls are within their chip's table.

#include <optional>

#include "devices/ascend/launcher.h"

namespace trivet::ascend {

// How float32 goes through the matrix unit, as a `cubeMathType`. Without one it stays off it.
struct CubeMath {
  std::optional<int8_t> matmul;
  std::optional<int8_t> convolution;
};

// The rules that a table of limits cannot state.
std::optional<Refusal> decline_call(const Call& call, const CubeMath& math);
// Throws Refused only before it has changed an element that the call reads.
void run_call(const Launcher& launcher, const Call& call, const CubeMath& math);

// ---- Scalar programs, in programs.cpp ----

// For float32 or int64.
OpcodeSet opcodes_with_operator(DType type);
void run_map(const Launcher& launcher, const MapCall& call);
void run_reduce(const Launcher& launcher, const ReduceCall& call);

}  // namespace trivet::ascend
