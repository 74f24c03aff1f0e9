// Rewrites for programs with an opcode, or a compute type, that a device lacks.

#include <algorithm>
#include <cmath>
#include <numbers>

#include "kernel/legalizer/rewrites.h"
#include "kernel/submit.h"

namespace trivet::legalizer {
namespace {

using fn::select;
constexpr double kPi = std::numbers::pi;
constexpr double kLn2 = std::numbers::ln2;
constexpr double kErfSlope = 2 * std::numbers::inv_sqrtpi;
// Beyond this, x * x + 1 is x * x in every float.
constexpr double kLarge = 1e9;

// The highest coefficient comes first.
Value polynomial(Value x, std::initializer_list<double> coefficients) {
  Value sum = *coefficients.begin();
  for (const double coefficient : List<double>(coefficients).drop_first(1))
    sum = sum * x + coefficient;
  return sum;
}

Value floor_by_cast(Value x) {
  const Value whole = integer(x) + 0.0;
  return select(fn::abs(x) < 0x1p52 && whole != x, whole - (x < whole), x);
}

Value round_to_even(Value x) {
  const Value below = fn::floor(x);
  const Value is_odd = below != 2 * fn::floor(below * 0.5);
  return fn::copysign(below + (x - below > 0.5 || (x - below == 0.5 && is_odd)), x);
}

// In these two the rounding errors of `u` and of its logarithm cancel, as Kahan showed.
Value expm1_by_exp(Value x) {
  const Value u = fn::exp(x);
  return select(fn::abs(x) < 0.5, select(u == 1, x, (u - 1) * x / fn::log(u)), u - 1);
}

Value log1p_by_log(Value x) {
  const Value u = x + 1;
  return select(u == 1, x, fn::log(u) * select(x > kLarge, 1, x / (u - 1)));
}

// Halves the angle twice, to below pi / 16, where five terms of the series reach float32's
// precision.
Value atan_by_series(Value x) {
  const Value size = fn::abs(x);
  const auto halved = [](Value tangent) { return tangent / (1 + fn::sqrt(1 + tangent * tangent)); };
  const Value t = halved(halved(select(size > 1, 1 / size, size)));
  const Value angle = 4 * t * polynomial(t * t, {1.0 / 9, -1.0 / 7, 1.0 / 5, -1.0 / 3, 1});
  return fn::copysign(select(size > 1, kPi / 2 - angle, angle), x);
}

Value atan2_by_atan(Value y, Value x) {
  const Value rise = fn::abs(y);
  const Value run = fn::abs(x);
  const Value angle = fn::atan(select(rise == run, rise != 0, rise / run));
  return fn::copysign(select(fn::copysign(1, x) < 0, kPi - angle, angle), y);
}

// Two factors of exp(x / 2), since exp(x) overflows before the result does.
Value half_exp(Value x) { return fn::exp(x * 0.5) * 0.5 * fn::exp(x * 0.5); }

Value sinh_by_exp(Value x) {
  const Value t = fn::expm1(fn::abs(x));
  return fn::copysign(select(fn::abs(x) > 20, half_exp(fn::abs(x)), (t + t / (t + 1)) * 0.5), x);
}

Value tanh_by_exp(Value x) {
  const Value t = fn::expm1(fn::abs(x) * -2);
  return fn::copysign(t / (t + 2), x);
}

Value asinh_by_log(Value x) {
  const Value size = fn::abs(x);
  const Value near = fn::log1p(size + x * x / (1 + fn::sqrt(1 + x * x)));
  return fn::copysign(select(size > kLarge, fn::log(size) + kLn2, near), x);
}

Value acosh_by_log(Value x) {
  const Value near = fn::log1p(x - 1 + fn::sqrt(x - 1) * fn::sqrt(x + 1));
  return select(x > kLarge, fn::log(x) + kLn2, near);
}

// The Chebyshev fit of Numerical Recipes, whose relative error is 1.2e-7.
Value erfc_by_fit(Value x) {
  const Value t = 1 / (1 + fn::abs(x) * 0.5);
  const Value fit = polynomial(t, {0.17087277, -0.82215223, 1.48851587, -1.13520398, 0.27886807,
                                   -0.18628806, 0.09678418, 0.37409196, 1.00002368, -1.26551223});
  const Value tail = t * fn::exp(fit - x * x);
  return select(x < 0, 2 - tail, tail);
}

Value erf_by_series(Value x) {
  const Value series = polynomial(x * x, {-1.0 / 1320, 1.0 / 216, -1.0 / 42, 0.1, -1.0 / 3, 1});
  return select(fn::abs(x) < 0.5, x * kErfSlope * series,
                fn::copysign(1 - fn::erfc(fn::abs(x)), x));
}

// Winitzki's approximation, refined by Halley's method.
Value erfinv_by_iteration(Value y) {
  const Value size = fn::abs(y);
  const Value rest = (fn::log1p(-size) + fn::log1p(size)) / 0.147;
  const Value middle = 2 / (kPi * 0.147) + rest * (0.147 / 2);
  Value x = fn::sqrt(-rest / (fn::sqrt(middle * middle - rest) + middle));
  for (int step = 0; step < 2; ++step) {
    const Value miss = select(size < 0.5, fn::erf(x) - size, (1 - size) - fn::erfc(x));
    x = x - miss / (kErfSlope * fn::exp(-x * x) + x * miss);
  }
  return select(size == 1, y * HUGE_VAL, fn::copysign(x, y));
}

Value hypot_by_sqrt(Value a, Value b) {
  const Value large = fn::max(fn::abs(a), fn::abs(b));
  const Value ratio = fn::min(fn::abs(a), fn::abs(b)) / large;
  return select(fn::abs(a) == HUGE_VAL || fn::abs(b) == HUGE_VAL, HUGE_VAL,
                select(large == 0, 0, large * fn::sqrt(1 + ratio * ratio)));
}

// Whether a truncating division by `b`, which left `remainder`, has rounded up.
Value rounded_up(Value remainder, Value b) { return remainder != 0 && (remainder < 0) != (b < 0); }

Value float_floor_div(Value a, Value b) {
  const Value remainder = fn::fmod(a, b);
  return select(b == 0, a / b, fn::round((a - remainder) / b) - rounded_up(remainder, b));
}

Value split_mix(Value key, Value counter) {
  const auto shifted = [](Value z, int count) {
    return fn::bit_and(fn::shift_right(z, count), static_cast<int64_t>(~uint64_t{0} >> count));
  };
  const auto mixed = [&](Value z, int count) { return fn::bit_xor(z, shifted(z, count)); };
  Value z = key + (counter + 1) * static_cast<int64_t>(0x9e3779b97f4a7c15U);
  z = mixed(z, 30) * static_cast<int64_t>(0xbf58476d1ce4e5b9U);
  z = mixed(z, 27) * static_cast<int64_t>(0x94d049bb133111ebU);
  return shifted(mixed(z, 31), 1);
}

enum class Serves : uint8_t { kAll, kFloats, kFloat32, kIntegers };

// An opcode in terms of others, as `build(a, b, c)`.
struct Expansion {
  Opcode opcode;
  Serves serves;
  Value (*build)(Value a, Value b, Value c);
};

// Some pairs define each other, so that a device needs only one of the two.
#define TRIVET_EXPANSION(opcode, serves, ...)                                 \
  {Opcode::k##opcode, Serves::k##serves,                                      \
   [](Value a, [[maybe_unused]] Value b, [[maybe_unused]] Value c) -> Value { \
     return __VA_ARGS__;                                                      \
   }}
constexpr auto kExpansions = std::to_array<Expansion>({
    TRIVET_EXPANSION(Neg, All, a * -1),
    TRIVET_EXPANSION(Abs, All, select(a < 0, -a, a + 0)),
    TRIVET_EXPANSION(Sign, All, (a > 0) - (a < 0)),
    TRIVET_EXPANSION(Relu, All, select(a < 0, 0, a)),
    TRIVET_EXPANSION(Sub, All, a + -b),
    TRIVET_EXPANSION(MulAdd, All, (a * b) + c),
    TRIVET_EXPANSION(Max, All, select(a < b, b, select(fn::is_nan(b), b, a))),
    TRIVET_EXPANSION(Min, All, select(b < a, b, select(fn::is_nan(b), b, a))),
    TRIVET_EXPANSION(NotEqual, All, (a == b) == 0),
    TRIVET_EXPANSION(LessEqual, All, (a < b) + (a == b)),

    TRIVET_EXPANSION(Floor, Floats, floor_by_cast(a)),
    TRIVET_EXPANSION(Ceil, Floats, -fn::floor(-a)),
    TRIVET_EXPANSION(Trunc, Floats, select(a < 0, fn::ceil(a), fn::floor(a))),
    TRIVET_EXPANSION(Round, Floats, round_to_even(a)),
    TRIVET_EXPANSION(Rsqrt, Floats, 1 / fn::sqrt(a)),
    TRIVET_EXPANSION(Reciprocal, Floats, 1 / a),
    TRIVET_EXPANSION(Expm1, Floats, expm1_by_exp(a)),
    TRIVET_EXPANSION(Log2, Floats, fn::log(a) / kLn2),
    TRIVET_EXPANSION(Log10, Floats, fn::log(a) / std::numbers::ln10),
    TRIVET_EXPANSION(Log1p, Floats, log1p_by_log(a)),
    TRIVET_EXPANSION(Cos, Floats, 1 - 2 * fn::square(fn::sin(a * 0.5))),
    TRIVET_EXPANSION(Tan, Floats, fn::sin(a) / fn::cos(a)),
    TRIVET_EXPANSION(Asin, Floats, fn::atan2(a, fn::sqrt((1 - a) * (1 + a)))),
    TRIVET_EXPANSION(Acos, Floats, fn::atan2(fn::sqrt((1 - a) * (1 + a)), a)),
    TRIVET_EXPANSION(Atan, Float32, atan_by_series(a)),
    TRIVET_EXPANSION(Atan2, Floats, atan2_by_atan(a, b)),
    TRIVET_EXPANSION(Sinh, Floats, sinh_by_exp(a)),
    TRIVET_EXPANSION(Cosh, Floats, half_exp(a) + half_exp(-a)),
    TRIVET_EXPANSION(Tanh, Floats, tanh_by_exp(a)),
    TRIVET_EXPANSION(Asinh, Floats, asinh_by_log(a)),
    TRIVET_EXPANSION(Acosh, Floats, acosh_by_log(a)),
    TRIVET_EXPANSION(Atanh, Floats, (fn::log1p(a) - fn::log1p(-a)) * 0.5),
    TRIVET_EXPANSION(Sigmoid, Floats, 1 / (1 + fn::exp(-a))),
    TRIVET_EXPANSION(Erf, Float32, erf_by_series(a)),
    TRIVET_EXPANSION(Erfc, Float32, erfc_by_fit(a)),
    TRIVET_EXPANSION(Erfinv, Floats, erfinv_by_iteration(a)),
    TRIVET_EXPANSION(Hypot, Floats, hypot_by_sqrt(a, b)),
    TRIVET_EXPANSION(CopySign, Floats, select(b < 0 || 1 / b < 0, -fn::abs(a), fn::abs(a))),
    TRIVET_EXPANSION(TruncDiv, Floats, fn::trunc(a / b)),
    TRIVET_EXPANSION(FloorDiv, Floats, float_floor_div(a, b)),
    TRIVET_EXPANSION(Fmod, Floats, fn::copysign(fn::remainder(fn::abs(a), fn::abs(b)), a)),
    TRIVET_EXPANSION(Remainder, Floats,
                     select(rounded_up(fn::fmod(a, b), b), fn::fmod(a, b) + b, fn::fmod(a, b))),

    TRIVET_EXPANSION(TruncDiv, Integers,
                     fn::floor_div(a, b) + (fn::remainder(a, b) != 0 && (a < 0) != (b < 0))),
    TRIVET_EXPANSION(FloorDiv, Integers, fn::trunc_div(a, b) - rounded_up(fn::fmod(a, b), b)),
    TRIVET_EXPANSION(Fmod, Integers, a - (fn::trunc_div(a, b) * b)),
    TRIVET_EXPANSION(Remainder, Integers, a - (fn::floor_div(a, b) * b)),
    TRIVET_EXPANSION(BitAnd, Integers, a + b - fn::bit_or(a, b)),
    TRIVET_EXPANSION(BitOr, Integers, a + b - fn::bit_and(a, b)),
    TRIVET_EXPANSION(BitXor, Integers, a + b - 2 * fn::bit_and(a, b)),
    TRIVET_EXPANSION(ShiftLeft, Integers, select(b < 0 || b > 63, 0, a* fn::pow(2, b))),
    TRIVET_EXPANSION(
        ShiftRight, Integers,
        select(b < 0 || b > 62, -(a < 0), fn::floor_div(a, fn::pow(2, fn::clamp(b, 0, 62))))),
    TRIVET_EXPANSION(RandomBits, Integers, split_mix(a, b)),
});
#undef TRIVET_EXPANSION

// The program of an opcode's expansion, whose inputs are the opcode's operands; or null.
const Program* expansion_of(Opcode opcode, DType type) {
  static const auto* const kFormulas = [] {
    auto* formulas = new std::vector<Formula>;
    for (const Expansion& expansion : kExpansions) {
      formulas->emplace_back(
          3, [&](List<Value> x) { return Values{expansion.build(x[0], x[1], x[2])}; });
    }
    return formulas;
  }();
  const auto applies = [&](const Expansion& expansion) {
    const Serves serves = expansion.serves;
    return expansion.opcode == opcode &&
           (serves == Serves::kAll || (serves == Serves::kFloat32 && type == DType::kFloat32) ||
            serves == (is_floating(type) ? Serves::kFloats : Serves::kIntegers));
  };
  const auto* found = std::ranges::find_if(kExpansions, applies);
  return found != kExpansions.end() ? &(*kFormulas)[found - kExpansions.begin()].program(type)
                                    : nullptr;
}

// Writes a program anew, with the opcodes that a device has.
class Expander {
 public:
  explicit Expander(const DeviceLimits& limits) : limits_(limits) {}

  std::optional<Program> expand(const Program& program) && {
    const std::vector<uint16_t> values = append(program, nullptr);
    if (has_failed_ || !has_changed_) return std::nullopt;
    for (const uint16_t output : program.outputs) result_.outputs.push_back(values[output]);
    return std::move(result_);
  }

 private:
  using Operands = std::array<uint16_t, 3>;

  // With `arguments`, the program's loads stand for those values.
  std::vector<uint16_t> append(const Program& program, const Operands* arguments) {
    std::vector<uint16_t> values;
    for (Instruction instruction : program.instructions) {
      const auto [opcode, type, operands] = instruction;
      for (int i = 0; i < info(opcode).operands; ++i) instruction.operands[i] = values[operands[i]];
      if (opcode == Opcode::kConstant) {
        values.push_back(constant(program.constants[operands[0]], type));
      } else if (opcode == Opcode::kLoad && arguments != nullptr) {
        const uint16_t value = (*arguments)[operands[0]];
        const bool fits = result_.instructions[value].type == type;
        values.push_back(fits ? value : emit({Opcode::kCast, type, {value}}));
      } else {
        values.push_back(emit(instruction));
      }
    }
    return values;
  }

  uint16_t constant(const Scalar& value, DType type) {
    result_.constants.push_back(value);
    return emit({Opcode::kConstant, type, {static_cast<uint16_t>(result_.constants.size() - 1)}});
  }

  uint16_t emit(const Instruction& instruction) {
    const auto& [opcode, type, operands] = instruction;
    const OpcodeSet& allowed = limits_.opcodes(type);
    has_failed_ |= allowed.empty() || result_.instructions.size() >= UINT16_MAX;
    if (opcode >= Opcode::kLoad || allowed.contains(opcode) || has_failed_) {
      result_.instructions.push_back(instruction);
      return static_cast<uint16_t>(result_.instructions.size() - 1);
    }
    has_changed_ = true;
    if (const std::optional<uint16_t> scaled = shift_by_constant(instruction)) return *scaled;
    const Program* expansion = expansion_of(opcode, type);
    if (expansion == nullptr || open_.contains(opcode)) {
      has_failed_ = true;
      return operands[0];
    }
    open_ = open_ | OpcodeSet{opcode};
    const uint16_t value = append(*expansion, &operands)[expansion->outputs[0]];
    open_ = open_ - OpcodeSet{opcode};
    return value;
  }

  // Most shifts are by a constant, and need no power at run time.
  std::optional<uint16_t> shift_by_constant(const Instruction& shift) {
    if (shift.opcode != Opcode::kShiftLeft && shift.opcode != Opcode::kShiftRight)
      return std::nullopt;
    const Instruction& count = result_.instructions[shift.operands[1]];
    if (count.opcode != Opcode::kConstant) return std::nullopt;
    const int64_t bits = result_.constants[count.operands[0]].to_int();
    if (bits < 0 || bits > 62) return std::nullopt;
    return emit({shift.opcode == Opcode::kShiftLeft ? Opcode::kMul : Opcode::kFloorDiv,
                 shift.type,
                 {shift.operands[0], constant(int64_t{1} << bits, shift.type)}});
  }

  const DeviceLimits& limits_;
  Program result_;
  OpcodeSet open_{};  // the opcodes that are being expanded
  bool has_changed_ = false;
  bool has_failed_ = false;
};

}  // namespace

bool expand_opcodes(Call call, const Target& target) {
  const ProgramParts parts(call);
  if (!parts) return false;
  const std::optional<Program> expanded = Expander(target.device).expand(**parts.program);
  if (!expanded) return false;
  *parts.program = interned(*expanded);
  submit(std::move(call));
  return true;
}

// For an op such as linspace, which computes in float64 only to round its float32 result better.
bool compute_in_float32(Call call, const Target& target) {
  const ProgramParts parts(call);
  const auto is_float64 = [](const auto* x) { return x->dtype == DType::kFloat64; };
  const auto is_float = [](const Operand* output) { return is_floating(output->dtype); };
  if (!parts || !target.device.float64_opcodes.empty() ||
      std::ranges::any_of(all_operands(call), is_float64) ||
      !std::ranges::all_of(parts.outputs, is_float)) {
    return false;
  }
  const Program& wide = **parts.program;
  Program narrow{.constants = wide.constants};
  std::vector<uint16_t> values;
  bool has_changed = false;
  for (Instruction instruction : wide.instructions) {
    for (int i = 0; i < info(instruction.opcode).operands; ++i) {
      instruction.operands[i] = values[instruction.operands[i]];
    }
    if (instruction.type == DType::kFloat64) {
      instruction.type = DType::kFloat32;
      has_changed = true;
    }
    const uint16_t first = instruction.operands[0];
    if (instruction.opcode == Opcode::kCast &&
        narrow.instructions[first].type == instruction.type) {
      values.push_back(first);
    } else {
      values.push_back(static_cast<uint16_t>(narrow.instructions.size()));
      narrow.instructions.push_back(instruction);
    }
  }
  if (!has_changed) return false;
  for (const uint16_t output : wide.outputs) narrow.outputs.push_back(values[output]);
  *parts.program = interned(narrow);
  submit(std::move(call));
  return true;
}

}  // namespace trivet::legalizer
