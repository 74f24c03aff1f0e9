#include "devices/gpu/source.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cctype>
#include <cmath>

#include "kernel/call.h"

namespace trivet::gpu {
namespace {

using enum Opcode;

// These are the statements of a function of a, b and c, whose type is $T. Null means that it is the
// function of the opcode's name in the driver's library.
const char* floating_code(Opcode opcode) {
  switch (opcode) {
    case kNeg: return "return -a;";
    case kAbs: return "return fabs(a);";
    case kRound: return "return rint(a);";
    case kRsqrt: return "return 1 / sqrt(a);";
    case kReciprocal: return "return 1 / a;";
    case kSigmoid: return "return 1 / (1 + exp(-a));";
    case kAdd: return "return a + b;";
    case kSub: return "return a - b;";
    case kMul: return "return a * b;";
    case kDiv: return "return a / b;";
    case kMulAdd: return "return fma(a, b, c);";
    case kTruncDiv: return "return trunc(a / b);";
    case kRemainder:
      return R"(const $T rest = fmod(a, b);
  return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;)";
    case kFloorDiv:
      return R"(if (b == 0) return a / b;
  const $T rest = fmod(a, b);
  const $T whole = round((a - rest) / b) - ($T)(rest != 0 && (rest < 0) != (b < 0));
  return whole == 0 ? copysign(($T)0, a / b) : whole;)";
    case kErfinv:  // Winitzki's approximation, refined by Halley's method
      return R"(const $T y = fabs(a);
  if (!(y < 1)) return (y == 1 ? a : 0) / ($T)0;
  const $T log_rest = log1p(-y) + log1p(y);
  const $T middle = 4.3307467f + log_rest / 2;
  $T x = sqrt(fmax(($T)0, sqrt(middle * middle - log_rest / 0.147f) - middle));
  for (int i = 0; i < 3; ++i) {
    const $T miss = y < 0.5f ? erf(x) - y : (1 - y) - erfc(x);
    x -= miss / (1.1283792f * exp(-x * x) + x * miss);
  }
  return copysign(x, a);)";
    default: return nullptr;
  }
}

// Arithmetic wraps, and no division traps: a quotient by zero is 0.
const char* integer_code(Opcode opcode) {
  switch (opcode) {
    case kNeg: return "return (i64)(0 - (u64)a);";
    case kAbs: return "return a < 0 ? (i64)(0 - (u64)a) : a;";
    case kAdd: return "return (i64)((u64)a + (u64)b);";
    case kSub: return "return (i64)((u64)a - (u64)b);";
    case kMul: return "return (i64)((u64)a * (u64)b);";
    case kMulAdd: return "return (i64)((u64)a * (u64)b + (u64)c);";
    case kTruncDiv: return "return b == 0 || b == -1 ? (i64)((u64)a * (u64)b) : a / b;";
    case kFmod: return "return b == 0 || b == -1 ? 0 : a % b;";
    case kRemainder:
      return R"(const i64 rest = b == 0 || b == -1 ? 0 : a % b;
  return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;)";
    case kFloorDiv:
      return R"(if (b == 0 || b == -1) return (i64)((u64)a * (u64)b);
  return a / b - (a % b != 0 && (a < 0) != (b < 0));)";
    case kPow:
      return R"(if (b < 0 && a != 1 && a != -1) return 0;
  u64 result = 1;
  for (u64 rest = (u64)b, square = (u64)a; rest != 0; rest >>= 1, square *= square) {
    if ((rest & 1) != 0) result *= square;
  }
  return (i64)result;)";
    case kBitAnd: return "return a & b;";
    case kBitOr: return "return a | b;";
    case kBitXor: return "return a ^ b;";
    case kShiftLeft: return "return (u64)b < 64 ? (i64)((u64)a << b) : 0;";
    case kShiftRight: return "return a >> ((u64)b < 64 ? b : 63);";
    case kRandomBits:
      return R"(u64 z = (u64)a + ((u64)b + 1) * 0x9e3779b97f4a7c15UL;
  z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9UL;
  z = (z ^ (z >> 27)) * 0x94d049bb133111ebUL;
  return (i64)((z ^ (z >> 31)) >> 1);)";
    default: return nullptr;
  }
}

const char* code_of(Opcode opcode, DType type) {
  switch (opcode) {
    case kSign: return "return ($T)((a > 0) - (a < 0));";
    case kRelu: return "return a < 0 ? 0 : a;";
    case kMax: return "return a > b || a != a ? a : b;";
    case kMin: return "return a < b || a != a ? a : b;";
    case kEqual: return "return ($T)(a == b);";
    case kNotEqual: return "return ($T)(a != b);";
    case kLess: return "return ($T)(a < b);";
    case kLessEqual: return "return ($T)(a <= b);";
    case kSelect: return "return a == 0 ? c : b;";
    default: return is_floating(type) ? floating_code(opcode) : integer_code(opcode);
  }
}

std::string library_call(Opcode opcode) {
  std::string name = info(opcode).name;
  for (char& letter : name) letter = static_cast<char>(std::tolower(letter));
  return fmt::format("return {}({});", name, info(opcode).operands == 1 ? "a" : "a, b");
}

std::string conversion_code(Source& source, DType from, DType to) {
  using enum DType;
  const auto through = [&](DType middle, const char* value) {
    return fmt::format("return {}({});", source.conversion(middle, to), value);
  };
  if (from == to) return "return a;";
  if (from == kBool) return through(kUInt8, "(u8)(a != 0)");
  if (from == kFloat16) return through(kFloat32, "f32_of_f16(a)");
  if (from == kBFloat16) return through(kFloat32, "f32_of_bits((u32)a << 16)");
  if (to == kBool) return "return (u8)(a != 0);";
  if (to == kFloat16) return "return f16_of_f32((f32)a);";
  if (to == kBFloat16) {
    return R"(const u32 bits = bits_of_f32((f32)a);
  return (u16)(a != a ? 0x7fc0 : (bits + 0x7fff + ((bits >> 16) & 1)) >> 16);)";
  }
  if (!is_floating(from) || is_floating(to)) return "return ($T)a;";
  return fmt::format(R"(const f32 bound = 9223372036854775808.0f;{}
  return ($T)(a >= -bound && a < bound ? (i64)a : (i64)((u64)1 << 63));)",
                     to == kUInt64 ? "\n  if (a >= 0 && a < 2 * bound) return (u64)a;" : "");
}

std::string function_text(DType result, std::string_view parameters, std::string_view code) {
  return substitute(fmt::format("FUNCTION $T $name({}) {{\n  {}\n}}\n", parameters, code),
                    {{"T", type_name(result)}});
}

}  // namespace

std::string substitute(std::string_view text,
                       List<std::pair<std::string_view, std::string>> values) {
  std::string result;
  for (size_t at = text.find('$'); at != text.npos; at = text.find('$')) {
    size_t end = at + 1;
    while (end < text.size() && (std::isalpha(text[end]) != 0 || text[end] == '_')) ++end;
    const std::string_view name = text.substr(at + 1, end - at - 1);
    const auto* found = std::ranges::find_if(values, [&](auto& x) { return x.first == name; });
    result += text.substr(0, found != values.end() ? at : end);
    if (found != values.end()) result += found->second;
    text.remove_prefix(end);
  }
  return result += text;
}

const char* type_name(DType dtype) {
  static constexpr std::array kNames{"u8",  "u8",  "u16", "u32", "u64", "i8", "i16",
                                     "i32", "i64", "u16", "u16", "f32", "f64"};
  return kNames.at(static_cast<size_t>(dtype));
}

std::string literal(const Scalar& value, DType type) {
  if (type == DType::kInt64)
    return fmt::format("(i64){:#x}UL", static_cast<uint64_t>(value.to_int()));
  const double wide = value.to_double();
  if (type == DType::kFloat64) {
    if (std::isfinite(wide)) return fmt::format("{:.16e}", wide);
    return fmt::format("f64_of_bits((u64){:#x}UL)", std::bit_cast<uint64_t>(wide));
  }
  const auto narrow = static_cast<float>(wide);
  if (std::isfinite(narrow)) return fmt::format("{:.8e}f", narrow);
  return fmt::format("f32_of_bits({:#x}U)", std::bit_cast<uint32_t>(narrow));
}

std::string Source::define(std::string name, std::string_view text) {
  if (names_.insert(name).second) definitions_ += substitute(text, {{"name", name}});
  return name;
}

std::string Source::conversion(DType from, DType to) {
  return define(
      fmt::format("{}_from_{}", to, from),
      function_text(to, fmt::format("{} a", type_name(from)), conversion_code(*this, from, to)));
}

std::string Source::operation(Opcode opcode, DType type) {
  static constexpr std::array kParameters{"$T a", "$T a, $T b", "$T a, $T b, $T c"};
  const char* code = code_of(opcode, type);
  return define(fmt::format("{}_{}", info(opcode).name, type_name(type)),
                function_text(type, kParameters.at(info(opcode).operands - 1),
                              code != nullptr ? code : library_call(opcode)));
}

std::string Source::combination(DType type) {
  std::string code;
  for (const auto& [reducer, opcode] :
       {std::pair(Reducer::kSum, kAdd), {Reducer::kProduct, kMul}, {Reducer::kMax, kMax}}) {
    code += fmt::format("if (reducer == {}) return {}(a, b);\n  ", static_cast<int>(reducer),
                        operation(opcode, type));
  }
  code += fmt::format("return {}(a, b);", operation(kMin, type));
  return define(fmt::format("combine_{}", type_name(type)),
                function_text(type, "i32 reducer, $T a, $T b", code));
}

std::string Source::load(DType type) {
  return define(fmt::format("load_{}", type_name(type)),
                function_text(type, "GLOBAL u8* memory, i32 dtype, Index at",
                              cases_of_dtypes(type, /*stores=*/false) + "\n  return 0;"));
}

std::string Source::store(DType type) {
  return define(
      fmt::format("store_{}", type_name(type)),
      fmt::format(
          "FUNCTION void $name(GLOBAL u8* memory, i32 dtype, Index at, {} a) {{\n  {}\n}}\n",
          type_name(type), cases_of_dtypes(type, /*stores=*/true)));
}

std::string Source::pack(DType dtype, int lanes) {
  return define(fmt::format("{}x{}", type_name(dtype), lanes),
                fmt::format("typedef struct ALIGNED({}) {{ {} lane[{}]; }} $name;\n",
                            pack_alignment(dtype, lanes), type_name(dtype), lanes));
}

std::string Source::cases_of_dtypes(DType type, bool stores) {
  std::string code = "switch (dtype) {\n";
  for (int i = 0; i <= static_cast<int>(has_float64_ ? DType::kFloat64 : DType::kFloat32); ++i) {
    const auto dtype = static_cast<DType>(i);
    const std::string element = fmt::format("((GLOBAL {}*)memory)[at]", type_name(dtype));
    code +=
        stores
            ? fmt::format("    case {}: {} = {}(a); break;\n", i, element, conversion(type, dtype))
            : fmt::format("    case {}: return {}({});\n", i, conversion(dtype, type), element);
  }
  return code + "  }";
}

}  // namespace trivet::gpu
