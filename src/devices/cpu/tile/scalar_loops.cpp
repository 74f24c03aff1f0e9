// The opcodes that are computed one element at a time.

#include <cmath>
#include <limits>
#include <numbers>
#include <utility>

#include "base/element.h"
#include "devices/cpu/convert.h"
#include "devices/cpu/tile/loops.h"

namespace trivet::cpu {
namespace {

// Integer arithmetic wraps around.
int64_t wrap(uint64_t bits) { return static_cast<int64_t>(bits); }
uint64_t bits(int64_t value) { return static_cast<uint64_t>(value); }

int64_t truncating_quotient(int64_t a, int64_t b) {
  TRIVET_CHECK(b != 0, "ZeroDivisionError: an integer cannot be divided by zero, got {} / 0", a);
  // Many processors take several times as long to divide 64 bits.
  if ((bits(a) | bits(b)) <= UINT32_MAX) return static_cast<uint32_t>(a) / static_cast<uint32_t>(b);
  return b == -1 ? wrap(-bits(a)) : a / b;  // the lowest value over -1 would trap
}

int64_t truncating_remainder(int64_t a, int64_t b) {
  return wrap(bits(a) - bits(truncating_quotient(a, b)) * bits(b));
}

template <class T>
bool has_wrong_sign(T remainder, T divisor) {
  return remainder != 0 && (remainder < 0) != (divisor < 0);
}

int64_t integer_power(int64_t base, int64_t exponent) {
  if (exponent < 0 && base != 1 && base != -1) return 0;
  uint64_t result = 1;
  uint64_t square = bits(base);
  for (uint64_t rest = bits(exponent); rest != 0; rest >>= 1, square *= square) {
    if ((rest & 1) != 0) result *= square;
  }
  return wrap(result);
}

// Consistent with the remainder, as in Python, which floor(a / b) is not: 1 // 0.1 is 9.
template <class T>
T floor_quotient(T a, T b) {
  if (b == 0) return a / b;
  const T remainder = std::fmod(a, b);
  const T quotient = std::round((a - remainder) / b) - (has_wrong_sign(remainder, b) ? 1 : 0);
  return quotient == 0 ? std::copysign(T{0}, a / b) : quotient;
}

// Winitzki's approximation, refined by Halley's method.
double inverse_erf(double y) {
  const double magnitude = std::abs(y);
  if (!(magnitude < 1)) return magnitude == 1 ? y * HUGE_VAL : std::nan("");
  constexpr double kA = 0.147;
  const double log_rest = std::log1p(-magnitude) + std::log1p(magnitude);
  const double middle = 2 / (std::numbers::pi * kA) + log_rest / 2;
  double x = std::sqrt(std::max(0.0, std::sqrt(middle * middle - log_rest / kA) - middle));
  for (int step = 0; step < 3; ++step) {
    const double miss = magnitude < 0.5 ? std::erf(x) - magnitude : (1 - magnitude) - std::erfc(x);
    x -= miss / (2 * std::numbers::inv_sqrtpi * std::exp(-x * x) + x * miss);
  }
  return std::copysign(x, y);
}

template <class T, class Function>
void elementwise(const TileView& out, const TileView& a, const TileView& b, const TileView& /*c*/,
                 int64_t rows, int64_t columns) {
  const int64_t a_step = a.column_stride;
  const int64_t b_step = b.column_stride;
  for (int64_t row = 0; row < rows; ++row) {
    T* result = out.row<T>(row);
    const T* first = a.row<T>(row);
    const T* second = b.row<T>(row);
    for (int64_t i = 0; i < columns; ++i) {
      if constexpr (std::is_invocable_v<Function, T>) {
        result[i] = static_cast<T>(Function()(first[i * a_step]));
      } else {
        result[i] = static_cast<T>(Function()(first[i * a_step], second[i * b_step]));
      }
    }
  }
}

template <class From, class To>
void cast(const TileView& out, const TileView& a, const TileView& /*b*/, const TileView& /*c*/,
          int64_t rows, int64_t columns) {
  const int64_t height = out.is_one_run(columns) ? rows : 1;
  for (int64_t top = 0; top < rows; top += height) {
    auto* first = reinterpret_cast<std::byte*>(a.row<From>(top));
    load_block({first, kComputeDTypeOf<From>, height, columns, a.row_stride, a.column_stride},
               out.row<To>(top));
  }
}

// Stores and loads for real, so that the rounding is that of an unfused program.
template <DType kDType>
void round_trip(const TileView& out, const TileView& a, const TileView& /*b*/,
                const TileView& /*c*/, int64_t rows, int64_t columns) {
  using T = std::conditional_t<is_inexact(kDType), float, int64_t>;
  if (out.is_one_run(columns) && a.is_one_run(columns)) columns *= std::exchange(rows, 1);
  alignas(64) std::array<std::byte, kLargestTile * sizeof(int64_t)> stored;
  for (int64_t row = 0; row < rows; ++row) {
    store_block(a.row<const T>(row),
                Block::row(stored.data(), kDType, a.column_stride == 0 ? 1 : columns, 1));
    load_block(Block::row(stored.data(), kDType, columns, a.column_stride), out.row<T>(row));
  }
}

template <class T>
auto definer(LoopTable& table) {
  return [&table]<class Function>(Opcode opcode, Function) {
    table.at(opcode, kComputeDTypeOf<T>) = elementwise<T, Function>;
  };
}

// The floating opcodes that are missing here have only a vector loop.
template <class T>
void add_floating(LoopTable& table) {
  using enum Opcode;
  const auto define = definer<T>(table);
  define(kExpm1, [](T x) { return std::expm1(x); });
  define(kLog, [](T x) { return std::log(x); });
  define(kLog2, [](T x) { return std::log2(x); });
  define(kLog10, [](T x) { return std::log10(x); });
  define(kLog1p, [](T x) { return std::log1p(x); });
  define(kSin, [](T x) { return std::sin(x); });
  define(kCos, [](T x) { return std::cos(x); });
  define(kTan, [](T x) { return std::tan(x); });
  define(kAsin, [](T x) { return std::asin(x); });
  define(kAcos, [](T x) { return std::acos(x); });
  define(kAtan, [](T x) { return std::atan(x); });
  define(kSinh, [](T x) { return std::sinh(x); });
  define(kCosh, [](T x) { return std::cosh(x); });
  define(kTanh, [](T x) { return std::tanh(x); });
  define(kAsinh, [](T x) { return std::asinh(x); });
  define(kAcosh, [](T x) { return std::acosh(x); });
  define(kAtanh, [](T x) { return std::atanh(x); });
  define(kErf, [](T x) { return std::erf(x); });
  define(kErfc, [](T x) { return std::erfc(x); });
  define(kErfinv, [](T x) { return inverse_erf(x); });
  define(kFloorDiv, [](T a, T b) { return floor_quotient(a, b); });
  define(kTruncDiv, [](T a, T b) { return std::trunc(a / b); });
  define(kFmod, [](T a, T b) { return std::fmod(a, b); });
  define(kRemainder, [](T a, T b) {
    const T remainder = std::fmod(a, b);
    return has_wrong_sign(remainder, b) ? remainder + b : remainder;
  });
  define(kPow, [](T a, T b) { return std::pow(a, b); });
  define(kAtan2, [](T a, T b) { return std::atan2(a, b); });
  define(kHypot, [](T a, T b) { return std::hypot(a, b); });
}

void add_integer(LoopTable& table) {
  using enum Opcode;
  using T = int64_t;
  const auto define = definer<T>(table);
  define(kTruncDiv, [](T a, T b) { return truncating_quotient(a, b); });
  define(kFmod, [](T a, T b) { return truncating_remainder(a, b); });
  define(kFloorDiv, [](T a, T b) {
    return truncating_quotient(a, b) - (has_wrong_sign(truncating_remainder(a, b), b) ? 1 : 0);
  });
  define(kRemainder, [](T a, T b) {
    const T remainder = truncating_remainder(a, b);
    return has_wrong_sign(remainder, b) ? remainder + b : remainder;
  });
  define(kPow, [](T a, T b) { return integer_power(a, b); });
  define(kShiftLeft, [](T a, T b) { return bits(b) < 64 ? bits(a) << b : 0; });
}

}  // namespace

void add_scalar_loops(LoopTable& table) {
  add_floating<float>(table);
  add_floating<double>(table);
  add_integer(table);
}

Loop cast_loop(DType from, DType to) {
  return visit_compute_type(from, [&]<class From>(From) {
    return visit_compute_type(to, []<class To>(To) -> Loop { return cast<From, To>; });
  });
}

Loop narrow_loop(DType dtype) {
  static constexpr auto kLoops = []<size_t... kIndex>(std::index_sequence<kIndex...>) {
    return std::array<Loop, kDTypeCount>{round_trip<static_cast<DType>(kIndex)>...};
  }(std::make_index_sequence<kDTypeCount>());
  return kLoops[static_cast<int>(dtype)];
}

}  // namespace trivet::cpu
