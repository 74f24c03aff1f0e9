#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "base/scalar.h"
#include "kernel/opcode.h"

namespace trivet {

struct Instruction {
  Opcode opcode;
  DType type;                        // float32, float64 or int64
  std::array<uint16_t, 3> operands;  // earlier instructions, of the same type except in a cast
};

// A straight-line scalar program in single-assignment form, which a map runs at every index.
// It knows nothing of shapes or of its operands' dtypes: loads and stores convert.
struct Program {
  std::vector<Instruction> instructions;
  std::vector<Scalar> constants;
  std::vector<uint16_t> outputs;  // the instruction behind each output
};

// One line an instruction, such as `%2 = Add.float32 %0 %1`.
std::string to_string(const Program& program);

}  // namespace trivet
