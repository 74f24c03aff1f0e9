#pragma once

// The language of formulas: ordinary arithmetic on Values records a scalar program.

#include <concepts>
#include <initializer_list>

#include "base/scalar.h"
#include "kernel/opcode.h"

namespace trivet {

// A number in the formula that this thread is building. It has the formula's compute type, unless
// it is derived only from `integer(...)` values and whole constants: then it is an exact int64.
class Value {
 public:
  template <std::convertible_to<Scalar> Number>
  Value(Number constant) : Value(of_constant(constant)) {}

  static Value apply(Opcode opcode, std::initializer_list<Value> operands);
  static Value at(int index) { return {index, nullptr}; }
  int index() const { return index_; }

 private:
  Value(int index, std::nullptr_t) : index_(index) {}
  static Value of_constant(const Scalar& constant);

  int index_;
};

// An input is then loaded as int64 without passing through a float; other values are truncated.
Value integer(Value x);

inline Value operator-(Value x) { return Value::apply(Opcode::kNeg, {x}); }
inline Value operator+(Value a, Value b) { return Value::apply(Opcode::kAdd, {a, b}); }
inline Value operator-(Value a, Value b) { return Value::apply(Opcode::kSub, {a, b}); }
inline Value operator*(Value a, Value b) { return Value::apply(Opcode::kMul, {a, b}); }
inline Value operator/(Value a, Value b) { return Value::apply(Opcode::kDiv, {a, b}); }
inline Value operator==(Value a, Value b) { return Value::apply(Opcode::kEqual, {a, b}); }
inline Value operator!=(Value a, Value b) { return Value::apply(Opcode::kNotEqual, {a, b}); }
inline Value operator<(Value a, Value b) { return Value::apply(Opcode::kLess, {a, b}); }
inline Value operator<=(Value a, Value b) { return Value::apply(Opcode::kLessEqual, {a, b}); }
inline Value operator>(Value a, Value b) { return b < a; }
inline Value operator>=(Value a, Value b) { return b <= a; }
// These three take truth values: 0 or 1, as comparisons and bool tensors give.
inline Value operator&&(Value a, Value b) { return a * b; }
inline Value operator||(Value a, Value b) { return Value::apply(Opcode::kMax, {a, b}); }
inline Value operator!(Value x) { return x == 0; }

// The named functions have a namespace of their own because ops have the same names, and because
// an unqualified `sqrt(2.0)` must not become a Value. Formulas write `fn::sqrt(x)`.
namespace fn {

#define TRIVET_UNARY(function, name) \
  inline Value function(Value x) { return Value::apply(Opcode::k##name, {x}); }
#define TRIVET_BINARY(function, name) \
  inline Value function(Value a, Value b) { return Value::apply(Opcode::k##name, {a, b}); }
// clang-format off
TRIVET_UNARY(abs, Abs) TRIVET_UNARY(sign, Sign) TRIVET_UNARY(relu, Relu)
TRIVET_UNARY(floor, Floor) TRIVET_UNARY(ceil, Ceil) TRIVET_UNARY(trunc, Trunc)
TRIVET_UNARY(round, Round) TRIVET_UNARY(sqrt, Sqrt) TRIVET_UNARY(rsqrt, Rsqrt)
TRIVET_UNARY(reciprocal, Reciprocal) TRIVET_UNARY(exp, Exp) TRIVET_UNARY(expm1, Expm1)
TRIVET_UNARY(log, Log) TRIVET_UNARY(log2, Log2) TRIVET_UNARY(log10, Log10)
TRIVET_UNARY(log1p, Log1p) TRIVET_UNARY(sin, Sin) TRIVET_UNARY(cos, Cos) TRIVET_UNARY(tan, Tan)
TRIVET_UNARY(asin, Asin) TRIVET_UNARY(acos, Acos) TRIVET_UNARY(atan, Atan)
TRIVET_UNARY(sinh, Sinh) TRIVET_UNARY(cosh, Cosh) TRIVET_UNARY(tanh, Tanh)
TRIVET_UNARY(asinh, Asinh) TRIVET_UNARY(acosh, Acosh) TRIVET_UNARY(atanh, Atanh)
TRIVET_UNARY(sigmoid, Sigmoid) TRIVET_UNARY(erf, Erf) TRIVET_UNARY(erfc, Erfc)
TRIVET_UNARY(erfinv, Erfinv) TRIVET_UNARY(detach, Detach)
TRIVET_BINARY(floor_div, FloorDiv) TRIVET_BINARY(trunc_div, TruncDiv)
TRIVET_BINARY(remainder, Remainder) TRIVET_BINARY(fmod, Fmod) TRIVET_BINARY(pow, Pow)
TRIVET_BINARY(max, Max) TRIVET_BINARY(min, Min) TRIVET_BINARY(atan2, Atan2)
TRIVET_BINARY(hypot, Hypot) TRIVET_BINARY(copysign, CopySign) TRIVET_BINARY(bit_and, BitAnd)
TRIVET_BINARY(bit_or, BitOr) TRIVET_BINARY(bit_xor, BitXor) TRIVET_BINARY(shift_left, ShiftLeft)
TRIVET_BINARY(shift_right, ShiftRight)
#undef TRIVET_UNARY
#undef TRIVET_BINARY

// a * b + c, with one rounding where the processor has that. Nothing else is contracted.
inline Value mul_add(Value a, Value b, Value c) { return Value::apply(Opcode::kMulAdd, {a, b, c}); }
// clang-format on

// The branch not taken leaks no NaN into the value or into its derivative.
inline Value select(Value condition, Value yes, Value no) {
  return Value::apply(Opcode::kSelect, {condition, yes, no});
}
inline Value square(Value x) { return x * x; }
inline Value is_nan(Value x) { return x != x; }  // NOLINT(misc-redundant-expression)
// Its gradient passes at the bounds, where that of max and min is halved.
inline Value clamp(Value x, Value low, Value high) {
  const Value raised = select(x < low, low, x);
  return select(raised > high, high, raised);
}

// `value`, with slope * dx added to its derivative. To replace a derivative, detach the value.
inline Value attach(Value value, Value x, Value slope) {
  return Value::apply(Opcode::kAttach, {value, x, slope});
}
inline Value with_slope(Value value, Value x, Value slope) {
  return attach(detach(value), x, slope);
}

// A draw from [0, 1) with 24 random bits, which depends only on its arguments.
inline Value uniform(Value key, Value counter) {
  const Value bits = Value::apply(Opcode::kRandomBits, {integer(key), integer(counter)});
  return shift_right(bits, 39) * 0x1p-24;
}

}  // namespace fn
}  // namespace trivet
