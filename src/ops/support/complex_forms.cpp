#include "ops/support/complex_forms.h"

#include <numbers>

#include "ops/arithmetic.h"
#include "ops/compare.h"
#include "ops/complex.h"
#include "ops/math.h"
#include "ops/split.h"
#include "ops/support/operators.h"

namespace trivet::complex_form {
namespace {

struct Parts {
  explicit Parts(const Tensor& z) {
    const std::vector<Tensor> both = unbind(view_as_real(z), -1);
    re = both[0];
    im = both[1];
  }

  Tensor re;
  Tensor im;
};

// The second operand of add or sub, times alpha if there is one.
Parts addend(TensorList arguments) {
  return Parts(arguments.size() > 2 ? arguments[1] * arguments[2] : arguments[1]);
}

// A function of iz, over i: the trigonometric function from its hyperbolic twin.
Tensor turned(Tensor (*twin)(const Tensor&), const Tensor& input) {
  const Parts z(input);
  const Parts w(twin(complex(-z.im, z.re)));
  return complex(w.im, -w.re);
}

}  // namespace

Tensor add(TensorList arguments) {
  const Parts a(arguments[0]);
  const Parts b = addend(arguments);
  return complex(a.re + b.re, a.im + b.im);
}

Tensor sub(TensorList arguments) {
  const Parts a(arguments[0]);
  const Parts b = addend(arguments);
  return complex(a.re - b.re, a.im - b.im);
}

Tensor mul(TensorList arguments) {
  const Parts a(arguments[0]);
  const Parts b(arguments[1]);
  return complex(a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re);
}

Tensor div(TensorList arguments) { return arguments[0] * trivet::reciprocal(arguments[1]); }

Tensor pow(TensorList arguments) {
  const Tensor& base = arguments[0];
  const Tensor& exponent = arguments[1];
  const Tensor is_zero = base == 0;
  const Tensor general = trivet::exp(exponent * trivet::log(trivet::where(is_zero, 1, base)));
  return trivet::where(is_zero, exponent == 0, general);
}

Tensor neg(TensorList arguments) {
  const Parts z(arguments[0]);
  return complex(-z.re, -z.im);
}

Tensor reciprocal(TensorList arguments) {
  // Dividing by the magnitude twice cannot overflow where its square would.
  const Parts z(arguments[0]);
  const Tensor magnitude = hypot(z.re, z.im);
  return complex(z.re / magnitude / magnitude, -z.im / magnitude / magnitude);
}

Tensor abs(TensorList arguments) {
  const Parts z(arguments[0]);
  const Tensor is_zero = arguments[0] == 0;  // where the gradient is zero, not NaN
  return trivet::where(is_zero, 0, hypot(trivet::where(is_zero, 1, z.re), z.im));
}

Tensor exp(TensorList arguments) {
  const Parts z(arguments[0]);
  return polar(trivet::exp(z.re), z.im);
}

Tensor log(TensorList arguments) {
  return complex(trivet::log(trivet::abs(arguments[0])), angle(arguments[0]));
}

Tensor sqrt(TensorList arguments) {
  return polar(trivet::sqrt(trivet::abs(arguments[0])), angle(arguments[0]) * 0.5);
}

Tensor sin(TensorList arguments) {
  const Parts z(arguments[0]);
  return complex(trivet::sin(z.re) * trivet::cosh(z.im), trivet::cos(z.re) * trivet::sinh(z.im));
}

Tensor cos(TensorList arguments) {
  const Parts z(arguments[0]);
  return complex(trivet::cos(z.re) * trivet::cosh(z.im), -trivet::sin(z.re) * trivet::sinh(z.im));
}

Tensor sinh(TensorList arguments) { return turned(trivet::sin, arguments[0]); }

Tensor cosh(TensorList arguments) {
  const Parts z(arguments[0]);
  return trivet::cos(complex(-z.im, z.re));
}

// The addition theorem, in which nothing overflows.
Tensor tanh(TensorList arguments) {
  const Parts z(arguments[0]);
  const Tensor along = trivet::tanh(z.re);
  const Tensor across = trivet::tan(z.im);
  return complex(along, across) / (complex(along * 0, along * across) + 1);
}

Tensor tan(TensorList arguments) { return turned(trivet::tanh, arguments[0]); }

// It is odd, and in the right half-plane its terms do not cancel.
Tensor asinh(TensorList arguments) {
  const Tensor is_left = signbit(real(arguments[0]));
  const Tensor z = trivet::where(is_left, -arguments[0], arguments[0]);
  const Tensor right = trivet::log1p(z + z * z / (trivet::sqrt(z * z + 1) + 1));
  return trivet::where(is_left, -right, right);
}

Tensor asin(TensorList arguments) { return turned(trivet::asinh, arguments[0]); }

Tensor acos(TensorList arguments) { return std::numbers::pi / 2 - asin(arguments); }

Tensor acosh(TensorList arguments) {
  const Tensor& z = arguments[0];
  return trivet::log(z + trivet::sqrt(z + 1) * trivet::sqrt(z - 1));
}

Tensor atanh(TensorList arguments) {
  return (trivet::log1p(arguments[0]) - trivet::log1p(-arguments[0])) * 0.5;
}

Tensor atan(TensorList arguments) { return turned(trivet::atanh, arguments[0]); }

// Near zero, the sum with 1 has lost the digits of the magnitude's logarithm.
Tensor log1p(TensorList arguments) {
  const Parts z(arguments[0]);
  const Tensor is_small = hypot(z.re, z.im) < 0.5;
  const Tensor excess = trivet::where(is_small, z.re * (z.re + 2) + z.im * z.im, 0);
  const Tensor far = trivet::log(hypot(z.re + 1, z.im));
  return complex(trivet::where(is_small, trivet::log1p(excess) * 0.5, far), atan2(z.im, z.re + 1));
}

Tensor log2(TensorList arguments) { return log(arguments) * std::numbers::log2e; }

Tensor log10(TensorList arguments) { return log(arguments) * std::numbers::log10e; }

Tensor expm1(TensorList arguments) {
  const Parts z(arguments[0]);
  return complex(trivet::expm1(z.re) * trivet::cos(z.im) - square(trivet::sin(z.im * 0.5)) * 2,
                 trivet::exp(z.re) * trivet::sin(z.im));
}

Tensor exp2(TensorList arguments) { return trivet::exp(arguments[0] * std::numbers::ln2); }

Tensor rsqrt(TensorList arguments) { return trivet::reciprocal(sqrt(arguments)); }

Tensor sigmoid(TensorList arguments) {
  const Tensor is_left = real(arguments[0]) < 0;
  const Tensor small = trivet::exp(trivet::where(is_left, arguments[0], -arguments[0]));
  return trivet::where(is_left, small, 1) / (small + 1);
}

Tensor sinc(TensorList arguments) {
  const Tensor is_zero = arguments[0] == 0;
  const Tensor phase = trivet::where(is_zero, 1, arguments[0]) * std::numbers::pi;
  return trivet::where(is_zero, 1, trivet::sin(phase) / phase);
}

Tensor logaddexp(TensorList arguments) {
  const Tensor is_second = real(arguments[0]) < real(arguments[1]);
  const Tensor larger = trivet::where(is_second, arguments[1], arguments[0]);
  const Tensor smaller = trivet::where(is_second, arguments[0], arguments[1]);
  return larger + trivet::log1p(trivet::exp(smaller - larger));
}

Tensor eq(TensorList arguments) {
  const Parts a(arguments[0]);
  const Parts b(arguments[1]);
  return (a.re == b.re) & (a.im == b.im);
}

Tensor ne(TensorList arguments) { return ~eq(arguments); }

// NOLINTNEXTLINE(misc-redundant-expression): only a NaN differs from itself
Tensor isnan(TensorList arguments) { return arguments[0] != arguments[0]; }

Tensor isinf(TensorList arguments) {
  const Parts z(arguments[0]);
  return trivet::isinf(z.re) | trivet::isinf(z.im);
}

Tensor isfinite(TensorList arguments) { return ~(isnan(arguments) | isinf(arguments)); }

Tensor where(TensorList arguments) {
  const Parts a(arguments[1]);
  const Parts b(arguments[2]);
  return complex(trivet::where(arguments[0], a.re, b.re), trivet::where(arguments[0], a.im, b.im));
}

}  // namespace trivet::complex_form
