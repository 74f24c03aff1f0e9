// The classical orthogonal polynomials.

#include "ops/polynomials.inc"

#include <utility>

#include "ops/arithmetic.h"
#include "ops/compare.h"
#include "ops/copy.h"
#include "ops/factory.h"
#include "ops/math.h"
#include "ops/reduce.h"
#include "ops/support/host_values.h"
#include "ops/support/operators.h"
#include "ops/support/pointwise.h"

namespace trivet {
namespace {

// P(k + 1) = (slope * x + shift) * P(k) - carry * P(k - 1), from P(0) = 1 and P(-1) = 0.
struct Recurrence {
  double slope;
  double shift;
  double carry;
};

Recurrence recurrence_of(std::string_view family, double k) {
  if (family == "chebyshev_t") return {k == 0 ? 1.0 : 2.0, 0, 1};
  if (family == "chebyshev_u") return {2, 0, 1};
  if (family == "chebyshev_v") return {2, k == 0 ? -1.0 : 0.0, 1};
  if (family == "chebyshev_w") return {2, k == 0 ? 1.0 : 0.0, 1};
  if (family == "hermite_h") return {2, 0, 2 * k};
  if (family == "hermite_he") return {1, 0, k};
  if (family == "laguerre_l") return {-1 / (k + 1), (2 * k + 1) / (k + 1), k / (k + 1)};
  TRIVET_CHECK_VALUE(family == "legendre_p", "no polynomials are called '{}'", family);
  return {(2 * k + 1) / (k + 1), 0, k / (k + 1)};
}

}  // namespace

// One pass over memory for each degree up to the highest. A negative degree gives zero.
TRIVET_OP(orthogonal_polynomial,
          "orthogonal_polynomial(Tensor|Scalar input, Tensor|Scalar n, str family, bool shifted) "
          "-> Tensor",
          internal) {
  constexpr int64_t kHighestDegree = 1 << 16;
  TRIVET_CHECK_TYPE(input.is_tensor() || n.is_tensor(), "expected a tensor, got two numbers");
  const DType dtype = floating_result(promoted_dtype({input, n}));
  TRIVET_CHECK_IMPLEMENTED(!is_complex(dtype), "expected a real dtype, got {}", dtype);
  const TensorOptions wide{compute_dtype(dtype), (input.is_tensor() ? input : n).tensor().device()};
  const auto widened = [&](const TensorOrScalar& value) {
    return value.is_tensor() ? to_dtype(value.tensor(), *wide.dtype)
                             : full({}, value.scalar(), wide);
  };
  const Tensor x = shifted ? widened(input) * 2 - 1 : widened(input);
  const Tensor degrees = nan_to_num(trunc(widened(n)), -1);
  int64_t highest = n.is_tensor() ? 0 : n.scalar().to_int();
  if (n.is_tensor() && degrees.numel() > 0) {
    highest = read_count(to_long(clamp(amax(degrees), 0, kHighestDegree + 1)));
  }
  TRIVET_CHECK(highest <= kHighestDegree, "n must be at most {}", kHighestDegree);

  const auto advance = [](Value at, Value last, Value before, Value slope, Value shift,
                          Value carry) {
    return fn::mul_add(slope, at, shift) * last - carry * before;
  };
  Tensor before = zeros_like(x);
  Tensor last = ones_like(x);
  Tensor result = where(degrees == 0, last, 0);
  for (int64_t k = 0; k < highest; ++k) {
    const auto [slope, shift, carry] = recurrence_of(family, static_cast<double>(k));
    before = std::exchange(
        last, pointwise("Polynomial", kPromote, advance, x, last, before, slope, shift, carry)
                  .evaluate());
    if (n.is_tensor() || k + 1 == highest) result = where(degrees == k + 1, last, result);
  }
  return to_dtype(result, dtype);
}

}  // namespace trivet
