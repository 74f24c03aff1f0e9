// The opcodes that run on vectors, compiled for each target.

#include <cfloat>
#include <cmath>

#include "base/element.h"
#include "devices/cpu/tile/loops.h"
#include "devices/cpu/tile/tiling.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "devices/cpu/tile/vector_loops.cpp"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

#include "devices/cpu/vector_math.h"

HWY_BEFORE_NAMESPACE();
namespace trivet::cpu::HWY_NAMESPACE {
namespace {

using enum Opcode;

template <class D, class Mask>
HWY_INLINE auto truth(D d, Mask mask) {
  return hn::IfThenElseZero(mask, hn::Set(d, 1));
}

template <class D, class V>
HWY_INLINE V unless_nan([[maybe_unused]] D d, V a, V b, V result) {
  if constexpr (std::is_floating_point_v<hn::TFromD<D>>) {
    return hn::IfThenElse(hn::Or(hn::IsNaN(a), hn::IsNaN(b)), a + b, result);
  } else {
    return result;
  }
}

// Keeps `result` where x is in [low, high], the domain of Highway's function, and asks libm about
// the other lanes. A lane's answer never depends on its neighbours.
template <class D, class V>
HWY_INLINE V within(D d, V x, float low, float high, V result, float (*exact)(float)) {
  if (HWY_LIKELY(hn::AllTrue(d, hn::And(x >= hn::Set(d, low), x <= hn::Set(d, high))))) {
    return result;
  }
  std::array<float, kGroupSize> inputs;
  std::array<float, kGroupSize> outputs;
  hn::StoreU(x, d, inputs.data());
  hn::StoreU(result, d, outputs.data());
  for (size_t i = 0; i < hn::Lanes(d); ++i) {
    if (!(inputs[i] >= low && inputs[i] <= high)) outputs[i] = exact(inputs[i]);
  }
  return hn::LoadU(d, outputs.data());
}

// SSSE3 cannot round, and Highway's emulation loses the sign of a zero result.
template <class V>
HWY_INLINE V keeping_sign(V x, V rounded) {
  return HWY_TARGET == HWY_SSSE3 ? hn::CopySign(rounded, x) : rounded;
}

// A count outside [0, 64) leaves only the sign.
template <class D, class V>
HWY_INLINE V shift_right(D d, V x, V count) {
  const V most = hn::Set(d, 63);
  return x >> hn::IfThenElse(hn::AndNot(most, count) == hn::Zero(d), count, most);
}

template <class D, class V>
HWY_INLINE V split_mix(D d, V key, V counter) {
  const hn::RebindToUnsigned<D> du;
  auto z = hn::BitCast(du, counter) + hn::Set(du, 1);
  z = hn::BitCast(du, key) + z * hn::Set(du, 0x9e3779b97f4a7c15U);
  z = hn::Xor(z, hn::ShiftRight<30>(z)) * hn::Set(du, 0xbf58476d1ce4e5b9U);
  z = hn::Xor(z, hn::ShiftRight<27>(z)) * hn::Set(du, 0x94d049bb133111ebU);
  return hn::BitCast(d, hn::ShiftRight<1>(hn::Xor(z, hn::ShiftRight<31>(z))));
}

// One overload an opcode. They are functions because a lambda would not inherit the target.
template <Opcode kOpcode>
struct Tag {};
#define TRIVET_VECTOR_OPCODE(opcode, expression)                                   \
  template <class D, class V>                                                      \
  HWY_INLINE V apply(Tag<opcode>, [[maybe_unused]] D d, V a, [[maybe_unused]] V b, \
                     [[maybe_unused]] V c) {                                       \
    return expression;                                                             \
  }
// NOLINTBEGIN(bugprone-macro-parentheses)
TRIVET_VECTOR_OPCODE(kNeg, hn::Neg(a))
TRIVET_VECTOR_OPCODE(kAbs, hn::Abs(a))
TRIVET_VECTOR_OPCODE(kSign, truth(d, a > hn::Zero(d)) - truth(d, a < hn::Zero(d)))
TRIVET_VECTOR_OPCODE(kRelu, hn::IfThenZeroElse(a < hn::Zero(d), a))
TRIVET_VECTOR_OPCODE(kFloor, keeping_sign(a, hn::Floor(a)))
TRIVET_VECTOR_OPCODE(kCeil, keeping_sign(a, hn::Ceil(a)))
TRIVET_VECTOR_OPCODE(kTrunc, hn::Trunc(a))
TRIVET_VECTOR_OPCODE(kRound, keeping_sign(a, hn::Round(a)))
TRIVET_VECTOR_OPCODE(kSqrt, hn::Sqrt(a))
TRIVET_VECTOR_OPCODE(kRsqrt, hn::Set(d, 1) / hn::Sqrt(a))
TRIVET_VECTOR_OPCODE(kReciprocal, hn::Set(d, 1) / a)
TRIVET_VECTOR_OPCODE(kExp, vector_exp(d, a))
TRIVET_VECTOR_OPCODE(kSigmoid, hn::Set(d, 1) / (hn::Set(d, 1) + vector_exp(d, hn::Neg(a))))
TRIVET_VECTOR_OPCODE(kErf, vector_erf(d, a))
TRIVET_VECTOR_OPCODE(kExpm1, within(d, a, -1e4F, 87, hn::Expm1(d, a), expm1f))
TRIVET_VECTOR_OPCODE(kLog, within(d, a, FLT_MIN, FLT_MAX, hn::Log(d, a), logf))
TRIVET_VECTOR_OPCODE(kLog1p, within(d, a, -0.999F, 1e30F, hn::Log1p(d, a), log1pf))
TRIVET_VECTOR_OPCODE(kSin, within(d, a, -3e4F, 3e4F, hn::Sin(d, a), sinf))
TRIVET_VECTOR_OPCODE(kCos, within(d, a, -3e4F, 3e4F, hn::Cos(d, a), cosf))
TRIVET_VECTOR_OPCODE(kTanh, hn::IfThenElse(hn::IsNaN(a), a, hn::Tanh(d, a)))
TRIVET_VECTOR_OPCODE(kAdd, a + b)
TRIVET_VECTOR_OPCODE(kSub, a - b)
TRIVET_VECTOR_OPCODE(kMul, hn::Mul(a, b))
TRIVET_VECTOR_OPCODE(kDiv, a / b)
TRIVET_VECTOR_OPCODE(kMax, unless_nan(d, a, b, hn::Max(a, b)))
TRIVET_VECTOR_OPCODE(kMin, unless_nan(d, a, b, hn::Min(a, b)))
TRIVET_VECTOR_OPCODE(kCopySign, hn::CopySign(a, b))
TRIVET_VECTOR_OPCODE(kEqual, truth(d, a == b))
TRIVET_VECTOR_OPCODE(kNotEqual, truth(d, hn::Not(a == b)))
TRIVET_VECTOR_OPCODE(kLess, truth(d, a < b))
TRIVET_VECTOR_OPCODE(kLessEqual, truth(d, hn::Or(a < b, a == b)))
TRIVET_VECTOR_OPCODE(kBitAnd, hn::And(a, b))
TRIVET_VECTOR_OPCODE(kBitOr, hn::Or(a, b))
TRIVET_VECTOR_OPCODE(kBitXor, hn::Xor(a, b))
TRIVET_VECTOR_OPCODE(kShiftRight, shift_right(d, a, b))
TRIVET_VECTOR_OPCODE(kRandomBits, split_mix(d, a, b))
TRIVET_VECTOR_OPCODE(kMulAdd, hn::MulAdd(a, b, c))
TRIVET_VECTOR_OPCODE(kSelect, hn::IfThenElse(a == hn::Zero(d), c, b))
// NOLINTEND(bugprone-macro-parentheses)
#undef TRIVET_VECTOR_OPCODE

// The interpreter points the sources that an opcode lacks at its first; their loads are dropped.
template <class T, Opcode kOpcode>
void vector_loop(std::byte* out, const std::array<Source, 3>& sources, int64_t count) {
  const hn::ScalableTag<T> d;
  const auto* a = reinterpret_cast<const T*>(sources[0].data);
  const auto* b = reinterpret_cast<const T*>(sources[1].data);
  const auto* c = reinterpret_cast<const T*>(sources[2].data);
  const int64_t a_step = sources[0].advance * kGroupSize;
  const int64_t b_step = sources[1].advance * kGroupSize;
  const int64_t c_step = sources[2].advance * kGroupSize;
  auto* result = reinterpret_cast<T*>(out);
  for (const T* end = result + count; result < end; result += kGroupSize) {
    for (size_t i = 0; i < kGroupSize; i += hn::Lanes(d)) {
      const auto value =
          apply(Tag<kOpcode>(), d, hn::LoadU(d, a + i), hn::LoadU(d, b + i), hn::LoadU(d, c + i));
      hn::StoreU(value, d, result + i);
    }
    a += a_step;
    b += b_step;
    c += c_step;
  }
}

template <class T, Opcode... kOpcodes>
void define(LoopTable& table) {
  ((table.at(kOpcodes, kComputeDTypeOf<T>) = vector_loop<T, kOpcodes>), ...);
}

template <class T>
void define_for(LoopTable& table) {
  define<T, kNeg, kSign, kRelu, kAdd, kSub, kMax, kMin, kEqual, kNotEqual, kLess, kLessEqual,
         kSelect>(table);
  if constexpr (std::is_floating_point_v<T>) {
    define<T, kAbs, kFloor, kCeil, kTrunc, kRound, kSqrt, kRsqrt, kReciprocal, kExp, kSigmoid, kMul,
           kDiv, kCopySign, kMulAdd>(table);
  }
}

LoopTable define_all() {
  LoopTable table;
  add_scalar_loops(table);
  define_for<float>(table);
  define_for<double>(table);
  define_for<int64_t>(table);
  define<float, kErf, kExpm1, kLog, kLog1p, kSin, kCos, kTanh>(table);
  define<int64_t, kBitAnd, kBitOr, kBitXor, kShiftRight, kRandomBits>(table);
  return table;
}

Loop find_loop(Opcode opcode, DType type) {
  static LoopTable table = define_all();
  return table.at(opcode, type);
}

}  // namespace
}  // namespace trivet::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace trivet::cpu {

HWY_EXPORT(find_loop);
Loop loop_for(Opcode opcode, DType type) { return HWY_DYNAMIC_DISPATCH(find_loop)(opcode, type); }

}  // namespace trivet::cpu
#endif
