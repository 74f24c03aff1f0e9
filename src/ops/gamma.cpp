// The gamma function and its relatives. Each is one formula without a loop, so it runs on every
// device, fuses, and has derivatives of every order.

#include "ops/gamma.inc"

#include "ops/copy.h"
#include "ops/factory.h"
#include "ops/reduce.h"
#include "ops/support/interpolant.h"
#include "ops/view.h"

namespace trivet {
namespace {

using std::numbers::pi;

constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();
// B2, B4, ...: enough for float64 in an asymptotic series whose argument is this large.
constexpr std::array kBernoulli{1. / 6,  -1. / 30,     1. / 42, -1. / 30,
                                5. / 66, -691. / 2730, 7. / 6,  -3617. / 510};
constexpr int kAsymptotic = 8;

// The sum of B(n) / (divisor(n) * x^(n - 2)) over even n from 2.
Value bernoulli_series(Value x, FunctionRef<int(int)> divisor) {
  const Value step = fn::reciprocal(x * x);
  Value total = 0;
  for (int k = kBernoulli.size(); k > 0; --k) {
    total = fn::mul_add(total, step, kBernoulli[k - 1] / divisor(2 * k));
  }
  return total;
}

// What Stirling's formula leaves out of lgamma.
Value stirling_remainder(Value x) {
  return bernoulli_series(x, [](int n) { return n * (n - 1); }) / x;
}

Value psi(Value x) {
  const Value mirrored = fn::select(x < 0, 1 - x, x);
  const Value far = mirrored + kAsymptotic;
  Value total =
      fn::log(far) - 0.5 / far - bernoulli_series(far, [](int n) { return n; }) / (far * far);
  for (int k = kAsymptotic - 1; k > 0; --k) total = total - fn::reciprocal(mirrored + k);
  total = total - fn::reciprocal(mirrored);
  const Value fraction = x - fn::round(x);
  return fn::select(x < 0, fn::select(fraction == 0, kNaN, total - pi / fn::tan(pi * fraction)),
                    total);
}

Value log_gamma(Value x) {
  const Value z = fn::select(x < 0, 1 - x, fn::select(x < 1, x + 1, x));
  const Value log_z = fn::log(z);
  // The zeros at 1 and 2 are factored out, so that they are exact.
  const Value without_zeros = interpolant(log_z, 0, std::log(kAsymptotic), [](Precise log_at) {
    const Precise at = std::exp(log_at);
    return std::log(std::tgamma(at)) / ((at - 1) * (at - 2));
  });
  const Value stirling =
      (z - 0.5) * (log_z - 1) + (std::log(2 * pi) - 1) / 2 + stirling_remainder(z);
  const Value of_z =
      fn::select(z < kAsymptotic, fn::mul_add((z - 1) * (z - 2), without_zeros, 0), stirling);
  const Value sine = fn::sin(pi * fn::abs(x - fn::round(x)));
  const Value mirrored = fn::select(x == -HUGE_VAL, HUGE_VAL, std::log(pi) - fn::log(sine) - of_z);
  const Value value = fn::select(x < 0, mirrored, fn::select(x < 1, of_z - fn::log(x), of_z));
  return fn::with_slope(value, x, psi(x));
}

// The sum of (q + k)^-s over k from 0, for a positive q: ten terms, then Euler and Maclaurin's
// rule.
Value sum_of_powers(Value s, Value q) {
  constexpr int kSummed = 10;
  const Value far = q + kSummed;
  const Value first_left = fn::pow(far, -s);
  Value total = fn::pow(far, 1 - s) / (s - 1) + 0.5 * first_left;
  Value term = first_left * s / (2 * far);
  for (int n = 2; n <= 2 * std::ssize(kBernoulli); n += 2) {
    total = fn::mul_add(term, kBernoulli[n / 2 - 1], total);
    term = term * ((s + (n - 1)) / (far * (n + 1))) * ((s + n) / (far * (n + 2)));
  }
  for (int k = kSummed - 1; k >= 0; --k) total = total + fn::pow(q + k, -s);
  return total;
}

Value hurwitz_zeta(Value s, Value q) {
  const Value first_positive = fn::select(q > 0, q, q - fn::floor(q));
  const Value positives = sum_of_powers(s, first_positive);
  const Value negatives = (1 - 2 * fn::detach(fn::remainder(s, 2))) *
                          (sum_of_powers(s, 1 - first_positive) - sum_of_powers(s, 1 - q));
  const Value across_zero = fn::select(q == fn::floor(q), HUGE_VAL,
                                       fn::select(s == fn::floor(s), positives + negatives, kNaN));
  return fn::select(s == 1, HUGE_VAL,
                    fn::select(s < 1, kNaN, fn::select(q <= 0, across_zero, positives)));
}

// x^a e^-x / gamma(a), a factor of both tails. For a large a, its logarithm's terms nearly cancel.
Value gamma_weight(Value a, Value x) {
  const Value excess = (x - a) / a;
  const Value log_ratio = fn::select(excess > -0.5, fn::log1p(excess), fn::log(x / a));
  return fn::select(
      a < kAsymptotic, fn::exp(a * fn::log(x) - x - log_gamma(a)),
      fn::sqrt(a / (2 * pi)) * fn::exp(a * (log_ratio - excess) - stirling_remainder(a)));
}

// Gauss and Legendre's rule for the integral of `f` from 0 to 1.
Value integral(FunctionRef<Value(double)> f) {
  constexpr unsigned kNodes = 32;
  Value total = 0;
  for (unsigned node = 0; node < kNodes; ++node) {
    Precise root = std::cos(kPrecisePi * (node + 0.75L) / (kNodes + 0.5L));
    Precise slope = 1;
    for (int step = 0; step < 6; ++step) {
      const Precise value = std::legendre(kNodes, root);
      slope = kNodes * (root * value - std::legendre(kNodes - 1, root)) / (root * root - 1);
      root -= value / slope;
    }
    const auto weight = static_cast<double>(1 / ((1 - root * root) * slope * slope));
    total = fn::mul_add(f(static_cast<double>((1 + root) / 2)), weight, total);
  }
  return total;
}

enum class Tail : bool { kLower, kUpper };

// The tail on x's side of the peak is computed, and the other is what that leaves. Near the peak of
// a large a, neither the series nor the continued fraction converges in a fixed number of steps.
Value gamma_tail(Value a, Value limit, Tail tail) {
  constexpr int kSteps = 54;
  constexpr double kDecay = 38;  // the logarithm of what the integrand may fall by
  const Value x = fn::detach(limit);
  const Value is_lower = x < a + 2;
  Value series = 1;
  Value fraction = x - a + (2 * kSteps + 1);
  for (int k = kSteps; k > 0; --k) {
    series = fn::mul_add(series, x / (a + k), 1);
    fraction = x - a + (2 * k - 1) - k * (k - a) / fraction;
  }
  const Value gap = fn::abs(x - a);
  const Value reach = 2 * kDecay / (gap + fn::sqrt(gap * gap + 2 * kDecay * x));
  const Value span = fn::detach(fn::select(is_lower, -reach * (1 + reach / 4), reach));
  const Value near_peak = fn::abs(span) * integral([&](double position) {
                            const Value log_step = span * position;
                            return fn::exp(a * log_step - x * fn::expm1(log_step));
                          });
  const Value own = gamma_weight(a, x) * fn::select(a > 20 && 2 * gap < a, near_peak,
                                                    fn::select(is_lower, series / a, 1 / fraction));
  const Value is_all = a == 0 || x == HUGE_VAL;  // of the mass is below x
  const Value is_none = x == 0 || a == HUGE_VAL;
  const Value at_edge =
      fn::select(is_all && is_none, kNaN, tail == Tail::kLower ? is_all : is_none);
  const Value inside = fn::select(tail == Tail::kLower ? is_lower : !is_lower, own, 1 - own);
  const Value value =
      fn::select(a >= 0 && x >= 0, fn::select(is_all || is_none, at_edge, inside), kNaN);
  const Value density = gamma_weight(a, limit) / limit;
  return fn::attach(value, limit, tail == Tail::kLower ? density : -density);
}

}  // namespace

TRIVET_POINTWISE_OP(lgamma, "lgamma(Tensor input) -> Tensor", function, method, inplace) {
  return pointwise("Lgamma", kToFloating, [](Value x) { return log_gamma(x); }, input);
}

TRIVET_POINTWISE_OP(digamma, "digamma(Tensor input) -> Tensor", function, method, inplace) {
  return pointwise("Digamma", kToFloating, [](Value x) { return psi(x); }, input);
}

TRIVET_POINTWISE_OP(polygamma, "polygamma(int n, Tensor input) -> Tensor", function, method,
                    inplace) {
  TRIVET_CHECK(n >= 0, "n must not be negative, got {}", n);
  if (n == 0) return digamma_body(input);
  const double power = static_cast<double>(n) + 1;
  const auto formula = [](Value x, Value s, Value factor) {
    return factor * fn::with_slope(hurwitz_zeta(s, x), x, -s * hurwitz_zeta(s + 1, x));
  };
  return pointwise("Polygamma", kToFloating, formula, input, Unpromoted{power},
                   Unpromoted{(n % 2 == 1 ? 1 : -1) * std::tgamma(power)});
}

TRIVET_OP(mvlgamma, "mvlgamma(Tensor input, int p) -> Tensor", function, method, inplace) {
  TRIVET_CHECK(p >= 1, "p must be at least 1, got {}", p);
  TRIVET_CHECK(input.dtype() != DType::kBool, "expected numbers, got bool");
  const DType dtype = floating_result(input.dtype());
  const Tensor steps = arange(p, {compute_dtype(dtype), input.device()});
  const auto term = [](Value x, Value step) {
    return log_gamma(x - step / 2) + step * (std::log(pi) / 2);
  };
  const Tensor terms =
      pointwise("Lgamma", kToFloating, term, unsqueeze(input, -1), steps).evaluate();
  return to_dtype(sum(terms, IntList{-1}), dtype);
}

TRIVET_POINTWISE_OP(zeta, "zeta(Tensor|Scalar input, Tensor|Scalar other) -> Tensor", internal) {
  return pointwise(
      "SpecialZeta", kToFloating, [](Value s, Value q) { return hurwitz_zeta(s, q); }, input,
      other);
}

TRIVET_POINTWISE_OP(igamma, "igamma(Tensor input, Tensor other) -> Tensor", function, method,
                    inplace) {
  return pointwise(
      "Igamma", kFloatingOnly, [](Value a, Value x) { return gamma_tail(a, x, Tail::kLower); },
      input, other);
}

TRIVET_POINTWISE_OP(igammac, "igammac(Tensor input, Tensor other) -> Tensor", function, method,
                    inplace) {
  return pointwise(
      "Igammac", kFloatingOnly, [](Value a, Value x) { return gamma_tail(a, x, Tail::kUpper); },
      input, other);
}

}  // namespace trivet
