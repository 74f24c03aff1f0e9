// The opcodes that run on vectors, compiled for each target.

#include <cfloat>
#include <cmath>
#include <utility>

#include "base/element.h"
#include "devices/cpu/tile/loops.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "devices/cpu/tile/vector_loops.cpp"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

#include "devices/cpu/layers/slots.h"
#include "devices/cpu/vector_math.h"

HWY_BEFORE_NAMESPACE();
namespace trivet::cpu::HWY_NAMESPACE {
namespace {

using enum Opcode;

template <class D, class Mask>
HWY_INLINE auto truth(D d, Mask mask) {
  return hn::IfThenElseZero(mask, hn::Set(d, 1));
}

// The larger or the smaller, the second of equals, and a NaN if there is one.
template <bool kIsMax, class V>
HWY_INLINE V extreme(V a, V b) {
  if constexpr (std::is_integral_v<hn::TFromV<V>>) {
    return kIsMax ? hn::Max(a, b) : hn::Min(a, b);
  } else if constexpr (kExtremesPassSecondNan) {
    return hn::IfThenElse(hn::IsNaN(a), a, kIsMax ? hn::Max(a, b) : hn::Min(a, b));
  } else {
    return hn::IfThenElse(hn::Or(hn::IsNaN(a), kIsMax ? a > b : a < b), a, b);
  }
}

template <class V>
HWY_INLINE auto is_at_most(V a, V b) {
  if constexpr (std::is_integral_v<hn::TFromV<V>>) {
    return hn::Not(b < a);
  } else {
    return a <= b;
  }
}

template <class V>
HWY_INLINE V multiply_add(V a, V b, V c) {
  if constexpr (std::is_integral_v<hn::TFromV<V>>) {
    return a * b + c;
  } else {
    return hn::MulAdd(a, b, c);
  }
}

// Keeps `result` where x is in [low, high], the domain of the vector function, and asks libm about
// the other lanes. A lane's answer never depends on its neighbours.
template <class D, class V>
HWY_INLINE V within(D d, V x, float low, float high, V result, float (*exact)(float)) {
  if (HWY_LIKELY(hn::AllTrue(d, hn::And(x >= hn::Set(d, low), x <= hn::Set(d, high))))) {
    return result;
  }
  std::array<float, kLanes<float>> inputs;
  std::array<float, kLanes<float>> outputs;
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
struct OpcodeTag {};
#define TRIVET_VECTOR_OPCODE(opcode, expression)                                         \
  template <class D, class V>                                                            \
  HWY_INLINE V apply(OpcodeTag<opcode>, [[maybe_unused]] D d, V a, [[maybe_unused]] V b, \
                     [[maybe_unused]] V c) {                                             \
    return expression;                                                                   \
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
TRIVET_VECTOR_OPCODE(kLog, within(d, a, FLT_MIN, FLT_MAX, normal_log(d, a), logf))
TRIVET_VECTOR_OPCODE(kLog1p, within(d, a, -0.999F, 1e30F, hn::Log1p(d, a), log1pf))
TRIVET_VECTOR_OPCODE(kSin, within(d, a, -3e4F, 3e4F, hn::Sin(d, a), sinf))
TRIVET_VECTOR_OPCODE(kCos, within(d, a, -3e4F, 3e4F, hn::Cos(d, a), cosf))
TRIVET_VECTOR_OPCODE(kTanh, vector_tanh(d, a))
TRIVET_VECTOR_OPCODE(kAdd, a + b)
TRIVET_VECTOR_OPCODE(kSub, a - b)
TRIVET_VECTOR_OPCODE(kMul, hn::Mul(a, b))
TRIVET_VECTOR_OPCODE(kDiv, a / b)
TRIVET_VECTOR_OPCODE(kMax, extreme<true>(a, b))
TRIVET_VECTOR_OPCODE(kMin, extreme<false>(a, b))
TRIVET_VECTOR_OPCODE(kCopySign, hn::CopySign(a, b))
TRIVET_VECTOR_OPCODE(kEqual, truth(d, a == b))
TRIVET_VECTOR_OPCODE(kNotEqual, truth(d, hn::Not(a == b)))
TRIVET_VECTOR_OPCODE(kLess, truth(d, a < b))
TRIVET_VECTOR_OPCODE(kLessEqual, truth(d, is_at_most(a, b)))
TRIVET_VECTOR_OPCODE(kBitAnd, hn::And(a, b))
TRIVET_VECTOR_OPCODE(kBitOr, hn::Or(a, b))
TRIVET_VECTOR_OPCODE(kBitXor, hn::Xor(a, b))
TRIVET_VECTOR_OPCODE(kShiftRight, shift_right(d, a, b))
TRIVET_VECTOR_OPCODE(kRandomBits, split_mix(d, a, b))
TRIVET_VECTOR_OPCODE(kMulAdd, multiply_add(a, b, c))
TRIVET_VECTOR_OPCODE(kSelect, hn::IfThenElse(a == hn::Zero(d), c, b))
// NOLINTEND(bugprone-macro-parentheses)
#undef TRIVET_VECTOR_OPCODE

#define TRIVET_OPERAND_COUNT(name, operands, domain) operands,
constexpr std::array kOperandCounts{TRIVET_OPCODES(TRIVET_OPERAND_COUNT)};
#undef TRIVET_OPERAND_COUNT

constexpr int operand_count(Opcode opcode) { return kOperandCounts[static_cast<int>(opcode)]; }

template <Opcode kFirst, Opcode kSecond, class D, class V>
HWY_INLINE V apply(OpcodeTag<kFirst> first, OpcodeTag<kSecond> second, D d, V a, V b, V c) {
  return apply(second, d, apply(first, d, a, b, c), c, c);
}

// A loop's own arithmetic would outweigh a cheap opcode that took fewer vectors at a time.
constexpr int64_t kUnrolled = 4;

template <class T>
using Repeated = std::array<T, kUnrolled * kLanes<T>>;

// Walks along a row of a source. A value that stands for a whole row is repeated in a few vectors,
// on which the reader stays, so one loop serves every kind of source.
template <class T, bool kIsUsed>
class Reader {
 public:
  HWY_INLINE Reader(const TileView& source, int64_t row, Repeated<T>& repeated) {
    if constexpr (!kIsUsed) return;
    at_ = source.row<T>(row);
    step_ = source.column_stride;
    if (step_ != 0) return;
    if (row == 0 || source.row_stride != 0) {
      const Vector<T> value = hn::Set(Tag<T>(), *at_);
      for (int64_t i = 0; i < kUnrolled; ++i)
        WholeSlot<T>{i * kLanes<T>}.store(value, repeated.data());
    }
    at_ = repeated.data();
  }

  // Spare lanes hold 1, which takes no function to its slow path.
  template <class Slot>
  HWY_INLINE Vector<T> read(Slot slot) const {
    const Vector<T> one = hn::Set(Tag<T>(), 1);
    return kIsUsed ? slot.pad(slot.load(at_), one) : one;
  }
  HWY_INLINE void skip(int64_t count) { at_ += step_ * count; }

 private:
  const T* at_ = nullptr;
  int64_t step_ = 0;
};

template <class T, int64_t kVectors, Opcode... kOpcodes>
HWY_FLATTEN void vector_loop(const TileView& out, const TileView& a, const TileView& b,
                             const TileView& c, int64_t rows, int64_t columns) {
  constexpr int kOperands = (1 + ... + (operand_count(kOpcodes) - 1));
  if (out.is_one_run(columns) && a.is_one_run(columns) &&
      (kOperands < 2 || b.is_one_run(columns)) && (kOperands < 3 || c.is_one_run(columns))) {
    columns *= std::exchange(rows, 1);
  }
  alignas(64) std::array<Repeated<T>, 3> repeated;
  [[maybe_unused]] std::array upcoming{b.row<T>(0), c.row<T>(0)};
  for (int64_t row = 0; row < rows; ++row) {
    Reader<T, true> first(a, row, repeated[0]);
    Reader<T, (kOperands > 1)> second(b, row, repeated[1]);
    Reader<T, (kOperands > 2)> third(c, row, repeated[2]);
    T* result = out.row<T>(row);
    const T* end = result + columns;
    const auto compute = [&](auto slot) HWY_ATTR {
      slot.store(apply(OpcodeTag<kOpcodes>()..., Tag<T>(), first.read(slot), second.read(slot),
                       third.read(slot)),
                 result);
    };
    for (const T* last = end - kVectors * kLanes<T>; result <= last;) {
      for (int64_t i = 0; i < kVectors; ++i) compute(WholeSlot<T>{i * kLanes<T>});
      if constexpr ((prefetches(kOpcodes, kComputeDTypeOf<T>) && ...)) {
        for (T*& next : upcoming) __builtin_prefetch(std::exchange(next, next + kLanes<T>));
      }
      first.skip(kVectors * kLanes<T>);
      second.skip(kVectors * kLanes<T>);
      third.skip(kVectors * kLanes<T>);
      result += kVectors * kLanes<T>;
    }
#pragma GCC unroll 1
    for (int64_t i = 0; i < end - result; i += kLanes<T>) {
      compute(PartialSlot<T>{i, std::min(kLanes<T>, end - result - i)});
    }
  }
}

template <class T, Opcode... kOpcodes>
void define_cheap(LoopTable& table) {
  ((table.at(kOpcodes, kComputeDTypeOf<T>) = vector_loop<T, kUnrolled, kOpcodes>), ...);
}

template <class T, Opcode... kOpcodes>
void define(LoopTable& table) {
  ((table.at(kOpcodes, kComputeDTypeOf<T>) = vector_loop<T, 1, kOpcodes>), ...);
}

template <class T>
void define_for(LoopTable& table) {
  define_cheap<T, kNeg, kAbs, kRelu, kAdd, kSub, kMul, kMulAdd, kMax, kMin, kEqual, kNotEqual,
               kLess, kLessEqual, kSelect>(table);
  define<T, kSign>(table);
  if constexpr (std::is_floating_point_v<T>) {
    define<T, kFloor, kCeil, kTrunc, kRound, kSqrt, kRsqrt, kReciprocal, kExp, kSigmoid, kDiv,
           kCopySign>(table);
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

template <Opcode kFirst, Opcode... kSeconds>
Loop find_after(Opcode second) {
  Loop found = nullptr;
  ((found = second == kSeconds ? vector_loop<float, kUnrolled, kFirst, kSeconds> : found), ...);
  return found;
}

Loop find_joint_loop(Opcode first, Opcode second) {
  switch (first) {
    case kAdd: return find_after<kAdd, kAdd, kMul, kRelu>(second);
    case kSub: return find_after<kSub, kMul>(second);
    case kMul: return find_after<kMul, kAdd, kSub, kMul>(second);
    case kMax: return find_after<kMax, kMin>(second);
    case kMulAdd: return find_after<kMulAdd, kRelu>(second);
    default: return nullptr;
  }
}

}  // namespace
}  // namespace trivet::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace trivet::cpu {

HWY_EXPORT(find_loop);
Loop loop_for(Opcode opcode, DType type) { return HWY_DYNAMIC_DISPATCH(find_loop)(opcode, type); }

HWY_EXPORT(find_joint_loop);
Loop joint_loop(Opcode first, Opcode second) {
  return HWY_DYNAMIC_DISPATCH(find_joint_loop)(first, second);
}

}  // namespace trivet::cpu
#endif
