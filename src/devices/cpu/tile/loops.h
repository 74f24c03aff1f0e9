#pragma once

// One loop for each opcode and compute type.

#include <array>
#include <cstddef>
#include <cstdint>

#include "base/dtype.h"
#include "kernel/opcode.h"

namespace trivet::cpu {

// A tile's worth of values, or one group of equal values that stands for all of them.
struct Source {
  const std::byte* data;
  int64_t advance;  // 1 for a tile, and 0 for a group that repeats
};

// A loop may read and write up to the next whole group past `count`. `out` may be a source.
using Loop = void (*)(std::byte* out, const std::array<Source, 3>& sources, int64_t count);

struct LoopTable {
  Loop& at(Opcode opcode, DType type) {
    const int column = type == DType::kFloat32 ? 0 : type == DType::kFloat64 ? 1 : 2;
    return loops[static_cast<int>(opcode)][column];
  }

  std::array<std::array<Loop, 3>, kComputingOpcodeCount> loops{};
};

// The vector loops define the other opcodes, and replace some of these.
void add_scalar_loops(LoopTable& table);

Loop loop_for(Opcode opcode, DType type);
Loop cast_loop(DType from, DType to);
Loop narrow_loop(DType dtype);

}  // namespace trivet::cpu
