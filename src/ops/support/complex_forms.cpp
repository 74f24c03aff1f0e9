#include "ops/support/complex_forms.h"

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
  return complex(trivet::sin(z.re) * cosh(z.im), trivet::cos(z.re) * sinh(z.im));
}

Tensor cos(TensorList arguments) {
  const Parts z(arguments[0]);
  return complex(trivet::cos(z.re) * cosh(z.im), -trivet::sin(z.re) * sinh(z.im));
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
