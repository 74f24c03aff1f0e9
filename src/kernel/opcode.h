#pragma once

#include <cstdint>

namespace trivet {

// X(name, operands, domain). `Floating` opcodes have no int64 form and `Integer` ones have no
// other. Comparisons yield 0 or 1 in their operands' type. Max and Min propagate NaN.
// clang-format off
#define TRIVET_OPCODES(X)                                                                        \
  X(Neg, 1, Any) X(Abs, 1, Any) X(Sign, 1, Any) X(Relu, 1, Any)                                  \
  X(Floor, 1, Floating) X(Ceil, 1, Floating) X(Trunc, 1, Floating) X(Round, 1, Floating)         \
  X(Sqrt, 1, Floating) X(Rsqrt, 1, Floating) X(Reciprocal, 1, Floating)                          \
  X(Exp, 1, Floating) X(Expm1, 1, Floating)                                                      \
  X(Log, 1, Floating) X(Log2, 1, Floating) X(Log10, 1, Floating) X(Log1p, 1, Floating)           \
  X(Sin, 1, Floating) X(Cos, 1, Floating) X(Tan, 1, Floating)                                    \
  X(Asin, 1, Floating) X(Acos, 1, Floating) X(Atan, 1, Floating)                                 \
  X(Sinh, 1, Floating) X(Cosh, 1, Floating) X(Tanh, 1, Floating)                                 \
  X(Asinh, 1, Floating) X(Acosh, 1, Floating) X(Atanh, 1, Floating)                              \
  X(Sigmoid, 1, Floating) X(Erf, 1, Floating) X(Erfc, 1, Floating) X(Erfinv, 1, Floating)        \
  X(Add, 2, Any) X(Sub, 2, Any) X(Mul, 2, Any) X(Div, 2, Floating)                               \
  X(FloorDiv, 2, Any) X(TruncDiv, 2, Any) X(Remainder, 2, Any) X(Fmod, 2, Any) X(Pow, 2, Any)    \
  X(Max, 2, Any) X(Min, 2, Any) X(Atan2, 2, Floating) X(Hypot, 2, Floating)                      \
  X(CopySign, 2, Floating)                                                                       \
  X(Equal, 2, Any) X(NotEqual, 2, Any) X(Less, 2, Any) X(LessEqual, 2, Any)                      \
  X(BitAnd, 2, Integer) X(BitOr, 2, Integer) X(BitXor, 2, Integer)                               \
  X(ShiftLeft, 2, Integer) X(ShiftRight, 2, Integer)                                             \
  /* (key, counter): the SplitMix64 stream of `key` at that position, as 63 random bits. */      \
  X(RandomBits, 2, Integer)                                                                      \
  X(MulAdd, 3, Any)                                                                              \
  /* (condition, if nonzero, if zero) */                                                         \
  X(Select, 3, Any)
// clang-format on

enum class Opcode : uint8_t {
#define TRIVET_ENUMERATE(name, operands, domain) k##name,
  TRIVET_OPCODES(TRIVET_ENUMERATE)
#undef TRIVET_ENUMERATE
  // The rest move values instead of computing them.
  kLoad,      // the call's input number `operands[0]`, converted to the instruction's type
  kConstant,  // the program's constant number `operands[0]`
  kCast,      // `operands[0]`, converted to the instruction's type
  kNarrow,    // `operands[0]`, rounded or wrapped as if stored in the DType `operands[1]`
  // These two shape a formula's derivatives, and never reach a program.
  kDetach,  // (value): its derivative is zero
  kAttach,  // (value, x, slope): the value, whose derivative gains slope * dx
};
inline constexpr int kComputingOpcodeCount = static_cast<int>(Opcode::kLoad);

enum class OpcodeDomain : uint8_t { kAny, kFloating, kInteger };

struct OpcodeInfo {
  const char* name;
  int operands;  // how many are other instructions
  OpcodeDomain domain;
};

const OpcodeInfo& info(Opcode opcode);

}  // namespace trivet
