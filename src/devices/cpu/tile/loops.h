#pragma once

// One loop for each opcode and compute type.

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>

#include "base/dtype.h"
#include "kernel/opcode.h"

namespace trivet::cpu {

// A loop takes at most this many elements.
inline constexpr int64_t kLargestTile = 1024;

// Where a tile of values lies, in a buffer or in an operand. Strides count elements.
struct TileView {
  std::byte* data;
  int64_t row_stride;
  int64_t column_stride;  // 1, or 0 for one value that stands for its whole row

  template <class T>
  T* row(int64_t index) const {
    return reinterpret_cast<T*>(data) + index * row_stride;
  }
  // Whether each row goes on where the last one ends, so that all of them can be taken as one.
  bool is_one_run(int64_t columns) const { return row_stride == columns * column_stride; }
};

// An opcode ignores the sources that it lacks. `out` has adjacent columns, and may be a source.
using Loop = void (*)(const TileView& out, const TileView& a, const TileView& b, const TileView& c,
                      int64_t rows, int64_t columns);

// These loops take a vector more slowly than memory can deliver one. So they use their spare
// sources as the addresses of two tiles to bring into L1 as they go.
constexpr bool prefetches(Opcode opcode, DType type) {
  using enum Opcode;
  constexpr std::array kSlow{kSqrt, kRsqrt, kExp, kExpm1, kLog,    kLog1p,
                             kSin,  kCos,   kErf, kTanh,  kSigmoid};
  return type == DType::kFloat32 && std::ranges::count(kSlow, opcode) > 0;
}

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
// For float32: `second(first(a, b), c)`, with the roundings of the two loops but in one pass. If
// `first` takes three operands, `second` takes one. Null for all but the most common pairs.
Loop joint_loop(Opcode first, Opcode second);
// Between equal types it copies.
Loop cast_loop(DType from, DType to);
Loop narrow_loop(DType dtype);

}  // namespace trivet::cpu
