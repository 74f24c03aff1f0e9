// Elementary functions on Highway vectors, right for every input. Highway's own are right only on
// stated domains. Include this after <hwy/highway.h>, in a file that is compiled for each target.

#if defined(TRIVET_VECTOR_MATH_H) == defined(HWY_TARGET_TOGGLE)
#ifdef TRIVET_VECTOR_MATH_H
#undef TRIVET_VECTOR_MATH_H
#else
#define TRIVET_VECTOR_MATH_H
#endif

#include <hwy/highway.h>

#include <hwy/contrib/math/math-inl.h>

#include <array>
#include <numbers>

HWY_BEFORE_NAMESPACE();
namespace trivet::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

// Whether hn::Max and hn::Min return their second operand when either is a NaN.
inline constexpr bool kExtremesPassSecondNan = HWY_ARCH_X86 && HWY_TARGET < HWY_EMU128;

// Coefficients from the constant term upward.
template <class D, class V, size_t N>
HWY_INLINE V polynomial(D d, V x, const std::array<float, N>& coefficients) {
  V sum = hn::Set(d, coefficients[N - 1]);
  for (size_t i = N - 1; i-- > 0;) sum = hn::MulAdd(sum, x, hn::Set(d, coefficients[i]));
  return sum;
}

// 2^n exp(r), for x = n log 2 + r. It takes 13 to 20 instructions, and Highway's over 30.
template <class D, class V>
HWY_INLINE V float_exp(D d, V x) {
  constexpr std::array<float, 7> kFit{
      1, 1, 0.49999988F, 0.16666518F, 0.041669536F, 0.008368948F, 0.0013751314F};
  // Adding this rounds to a whole number, and leaves n + 2 * 127 in the low bits.
  const V shifter = hn::Set(d, 0x1.8p23F + 254);
  const V shifted = hn::MulAdd(x, hn::Set(d, std::numbers::log2e_v<float>), shifter);
  const V n = shifted - shifter;
  const V r =
      hn::MulAdd(n, hn::Set(d, 0.00021219444F), hn::MulAdd(n, hn::Set(d, -0.693359375F), x));
#if HWY_TARGET == HWY_AVX3
  if constexpr (sizeof(V) == 64) return V{_mm512_scalef_ps(polynomial(d, r, kFit).raw, n.raw)};
#endif
  // 2^n is applied in two halves, so that the result overflows and underflows where it should.
  const auto exponents = hn::BitCast(hn::RebindToUnsigned<D>(), shifted);
  const auto half = hn::ShiftRight<1>(exponents);
  return polynomial(d, r, kFit) * hn::BitCast(d, hn::ShiftLeft<23>(half)) *
         hn::BitCast(d, hn::ShiftLeft<23>(exponents - half));
}

// For float and double.
template <class D, class V>
HWY_INLINE V vector_exp(D d, V x) {
  if constexpr (sizeof(hn::TFromD<D>) == 8) {
    return hn::IfThenElse(hn::IsNaN(x), x, hn::Exp(d, hn::Min(x, hn::Set(d, 710))));
  } else {
    const V result = float_exp(d, hn::Min(hn::Set(d, 89), hn::Max(hn::Set(d, -150), x)));
    return kExtremesPassSecondNan ? result : hn::IfThenElse(hn::IsNaN(x), x, result);
  }
}

// For floats that are positive, normal and finite: n log 2 + log(1 + f), for x = 2^n (1 + f).
template <class D, class V>
HWY_INLINE V normal_log(D d, V x) {
  constexpr std::array<float, 8> kFit{-0.4999999F,  0.3333395F,  -0.25001755F, 0.19962071F,
                                      -0.16570514F, 0.14917989F, -0.14307483F, 0.08734751F};
  const hn::RebindToSigned<D> di;
  const auto bits = hn::BitCast(di, x);
  const auto least_fraction = hn::BitCast(di, hn::Set(d, std::numbers::sqrt2_v<float> / 2));
  const auto n = hn::ShiftRight<23>(bits - least_fraction);
  const V f = hn::BitCast(d, bits - hn::ShiftLeft<23>(n)) - hn::Set(d, 1);
  return hn::MulAdd(hn::ConvertTo(d, n), hn::Set(d, std::numbers::ln2_v<float>),
                    hn::MulAdd(f * f, polynomial(d, f, kFit), f));
}

// For float: e / (e + 2) for e = exp(2 |x|) - 1, which is found without cancellation.
template <class D, class V>
HWY_INLINE V vector_tanh(D d, V x) {
  constexpr std::array<float, 6> kFit{
      1, 0.49999988F, 0.16666518F, 0.041669536F, 0.008368948F, 0.0013751314F};
  const V saturation = hn::Set(d, 20);
  const V twice = hn::Abs(x + x);
  const V t = hn::IfThenElse(twice > saturation, saturation, twice);
  // Adding this rounds to a whole number, and leaves n + 127 in the low bits.
  const V shifter = hn::Set(d, 0x1.8p23F + 127);
  const V shifted = hn::MulAdd(t, hn::Set(d, std::numbers::log2e_v<float>), shifter);
  const V r = hn::MulAdd(shifted - shifter, hn::Set(d, -std::numbers::ln2_v<float>), t);
  const V power =
      hn::BitCast(d, hn::ShiftLeft<23>(hn::BitCast(hn::RebindToUnsigned<D>(), shifted)));
  const V e = hn::MulAdd(power, r * polynomial(d, r, kFit), power - hn::Set(d, 1));
  return hn::CopySign(e / (e + hn::Set(d, 2)), x);
}

// For float: x P(x^2) / Q(x^2), fitted for least relative error. Beyond the fit, erf rounds to 1.
template <class D, class V>
HWY_INLINE V vector_erf(D d, V x) {
  constexpr std::array<float, 6> kP{1.1283791F,    0.18966782F,   0.052668218F,
                                    0.0037383896F, 0.0002850633F, 2.0664672e-06F};
  constexpr std::array<float, 6> kQ{1.0F,         0.5014215F,    0.11381937F,
                                    0.014914364F, 0.0011573869F, 3.8270016e-05F};
  const V square = x * x;
  const V ratio = x * polynomial(d, square, kP) / polynomial(d, square, kQ);
  const V one = hn::Set(d, 1);
  const auto saturated = hn::Or(square > hn::Set(d, 3.9F * 3.9F), hn::Abs(ratio) > one);
  return hn::IfThenElse(saturated, hn::CopySign(one, x), ratio);
}

}  // namespace trivet::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
