// Comparisons, logic, bit operations, and choosing by a condition.

#include "ops/compare.inc"

#include "kernel/host.h"
#include "ops/copy.h"
#include "ops/math.h"
#include "ops/reduce.h"
#include "ops/support/checks.h"
#include "ops/support/complex_forms.h"
#include "ops/support/operators.h"
#include "tensor/modes.h"

namespace trivet {
namespace {

bool are_masks(const TensorOrScalar& a, const TensorOrScalar& b) {
  return a.dtype() == DType::kBool && b.dtype() == DType::kBool;
}

// Holds for integers too, which have no infinity to be compared with.
Value is_finite(Value x) { return x * 0 == 0; }

bool holds_everywhere(const Tensor& condition) {
  return read_scalar(all(condition).operand()).to_bool();
}

}  // namespace

TRIVET_POINTWISE_OP(eq, "eq(Tensor|Scalar input, Tensor|Scalar other) -> Tensor", function, method,
                    inplace) {
  return pointwise(
             "Eq", kToBool, [](Value a, Value b) { return a == b; }, input, other)
      .or_complex(complex_form::eq);
}

TRIVET_POINTWISE_OP(ne, "ne(Tensor|Scalar input, Tensor|Scalar other) -> Tensor", function, method,
                    inplace, alias(not_equal)) {
  return pointwise(
             "Ne", kToBool, [](Value a, Value b) { return a != b; }, input, other)
      .or_complex(complex_form::ne);
}

TRIVET_POINTWISE_OP(lt, "lt(Tensor|Scalar input, Tensor|Scalar other) -> Tensor", function, method,
                    inplace, alias(less)) {
  return pointwise("Lt", kToBool, [](Value a, Value b) { return a < b; }, input, other);
}

TRIVET_POINTWISE_OP(le, "le(Tensor|Scalar input, Tensor|Scalar other) -> Tensor", function, method,
                    inplace, alias(less_equal)) {
  return pointwise("Le", kToBool, [](Value a, Value b) { return a <= b; }, input, other);
}

TRIVET_POINTWISE_OP(gt, "gt(Tensor|Scalar input, Tensor|Scalar other) -> Tensor", function, method,
                    inplace, alias(greater)) {
  return pointwise("Gt", kToBool, [](Value a, Value b) { return a > b; }, input, other);
}

TRIVET_POINTWISE_OP(ge, "ge(Tensor|Scalar input, Tensor|Scalar other) -> Tensor", function, method,
                    inplace, alias(greater_equal)) {
  return pointwise("Ge", kToBool, [](Value a, Value b) { return a >= b; }, input, other);
}

TRIVET_POINTWISE_OP(isnan, "isnan(Tensor input) -> Tensor", function, method) {
  return pointwise(
             "Isnan", kToBool, [](Value x) { return fn::is_nan(x); }, input)
      .or_complex(complex_form::isnan);
}

TRIVET_POINTWISE_OP(isinf, "isinf(Tensor input) -> Tensor", function, method) {
  return pointwise(
             "Isinf", kToBool, [](Value x) { return !fn::is_nan(x) && !is_finite(x); }, input)
      .or_complex(complex_form::isinf);
}

TRIVET_POINTWISE_OP(isfinite, "isfinite(Tensor input) -> Tensor", function, method) {
  return pointwise(
             "Isfinite", kToBool, [](Value x) { return is_finite(x); }, input)
      .or_complex(complex_form::isfinite);
}

TRIVET_POINTWISE_OP(isposinf, "isposinf(Tensor input) -> Tensor", function, method) {
  return pointwise("Isposinf", kToBool, [](Value x) { return x > 0 && !is_finite(x); }, input);
}

TRIVET_POINTWISE_OP(isneginf, "isneginf(Tensor input) -> Tensor", function, method) {
  return pointwise("Isneginf", kToBool, [](Value x) { return x < 0 && !is_finite(x); }, input);
}

TRIVET_POINTWISE_OP(signbit, "signbit(Tensor input) -> Tensor", function, method) {
  return pointwise("Signbit", kToBool, [](Value x) { return fn::copysign(1, x) < 0; }, input);
}

TRIVET_OP(
    isclose,
    "isclose(Tensor input, Tensor other, float rtol=1e-05, float atol=1e-08, bool equal_nan=False) -> Tensor",
    function, method) {
  check_same_dtype(input, "input", other, "other");
  TRIVET_CHECK(rtol >= 0 && atol >= 0, "the tolerances must not be negative, got {} and {}", rtol,
               atol);
  const NoGrad no_grad;
  Tensor close = input == other;
  // Large integers that differ may be one float, so an exact test does not measure their distance.
  if (rtol > 0 || atol > 0) {
    const Tensor reference = to_dtype(other, floating_result(other.dtype()));
    const Tensor error = abs(to_dtype(input, reference.dtype()) - reference);
    close = close | (isfinite(error) & (error <= atol + rtol * abs(reference)));
  }
  return equal_nan ? close | (isnan(input) & isnan(other)) : close;
}

TRIVET_OP(
    allclose,
    "allclose(Tensor input, Tensor other, float rtol=1e-05, float atol=1e-08, bool equal_nan=False) -> bool",
    function, method) {
  return holds_everywhere(isclose(input, other, rtol, atol, equal_nan));
}

TRIVET_OP(equal, "equal(Tensor input, Tensor other) -> bool", function, method) {
  return input.sizes() == other.sizes() && holds_everywhere(input == other);
}

TRIVET_POINTWISE_OP(logical_not, "logical_not(Tensor input) -> Tensor", function, method, inplace) {
  return pointwise(
             "LogicalNot", kToBool, [](Value x) { return x == 0; }, input)
      .or_complex([](TensorList z) { return z[0] == 0; });
}

TRIVET_POINTWISE_OP(logical_and, "logical_and(Tensor input, Tensor other) -> Tensor", function,
                    method, inplace) {
  return pointwise(
             "LogicalAnd", kToBool, [](Value a, Value b) { return a != 0 && b != 0; }, input, other)
      .or_complex([](TensorList z) { return (z[0] != 0) & (z[1] != 0); });
}

TRIVET_POINTWISE_OP(logical_or, "logical_or(Tensor input, Tensor other) -> Tensor", function,
                    method, inplace) {
  return pointwise(
             "LogicalOr", kToBool, [](Value a, Value b) { return a != 0 || b != 0; }, input, other)
      .or_complex([](TensorList z) { return (z[0] != 0) | (z[1] != 0); });
}

TRIVET_POINTWISE_OP(logical_xor, "logical_xor(Tensor input, Tensor other) -> Tensor", function,
                    method, inplace) {
  return pointwise(
             "LogicalXor", kToBool, [](Value a, Value b) { return (a != 0) != (b != 0); }, input,
             other)
      .or_complex([](TensorList z) { return (z[0] != 0) != (z[1] != 0); });
}

TRIVET_POINTWISE_OP(bitwise_not, "bitwise_not(Tensor input) -> Tensor", function, method, inplace) {
  return bitwise_xor_body(input, input.dtype() == DType::kBool ? Scalar(true) : Scalar(-1));
}

TRIVET_POINTWISE_OP(bitwise_and, "bitwise_and(Tensor|Scalar input, Tensor|Scalar other) -> Tensor",
                    function, method, inplace) {
  if (are_masks(input, other)) {
    return pointwise("BitwiseAnd", kPromote, [](Value a, Value b) { return a && b; }, input, other);
  }
  return pointwise(
      "BitwiseAnd", kIntegralOnly, [](Value a, Value b) { return fn::bit_and(a, b); }, input,
      other);
}

TRIVET_POINTWISE_OP(bitwise_or, "bitwise_or(Tensor|Scalar input, Tensor|Scalar other) -> Tensor",
                    function, method, inplace) {
  if (are_masks(input, other)) {
    return pointwise("BitwiseOr", kPromote, [](Value a, Value b) { return a || b; }, input, other);
  }
  return pointwise(
      "BitwiseOr", kIntegralOnly, [](Value a, Value b) { return fn::bit_or(a, b); }, input, other);
}

TRIVET_POINTWISE_OP(bitwise_xor, "bitwise_xor(Tensor|Scalar input, Tensor|Scalar other) -> Tensor",
                    function, method, inplace) {
  if (are_masks(input, other)) {
    return pointwise("BitwiseXor", kPromote, [](Value a, Value b) { return a != b; }, input, other);
  }
  return pointwise(
      "BitwiseXor", kIntegralOnly, [](Value a, Value b) { return fn::bit_xor(a, b); }, input,
      other);
}

TRIVET_POINTWISE_OP(bitwise_left_shift,
                    "bitwise_left_shift(Tensor|Scalar input, Tensor|Scalar other) -> Tensor",
                    function, method, inplace) {
  return pointwise(
      "BitwiseLeftShift", kIntegralOnly, [](Value a, Value b) { return fn::shift_left(a, b); },
      input, other);
}

TRIVET_POINTWISE_OP(bitwise_right_shift,
                    "bitwise_right_shift(Tensor|Scalar input, Tensor|Scalar other) -> Tensor",
                    function, method, inplace) {
  return pointwise(
      "BitwiseRightShift", kIntegralOnly, [](Value a, Value b) { return fn::shift_right(a, b); },
      input, other);
}

TRIVET_POINTWISE_OP(where,
                    "where(Tensor condition, Tensor|Scalar input, Tensor|Scalar other) -> Tensor",
                    function, method) {
  TRIVET_CHECK(condition.dtype() == DType::kBool || condition.dtype() == DType::kUInt8,
               "the condition must be bool, got {}", condition.dtype());
  return pointwise(
             "Where", kPromote, [](Value c, Value a, Value b) { return fn::select(c, a, b); },
             Unpromoted{condition}, input, other)
      .or_complex(complex_form::where);
}

TRIVET_POINTWISE_OP(masked_fill,
                    "masked_fill(Tensor input, Tensor mask, Tensor|Scalar value) -> Tensor",
                    function, method, inplace) {
  TRIVET_CHECK(mask.dtype() == DType::kBool, "the mask must be bool, got {}", mask.dtype());
  check_rank(value.tensor(), "value", 0);
  if (!value.is_tensor()) value.scalar().check_fits(input.dtype());
  const auto fill = [](Value x, Value is_masked, Value filler) {
    return fn::select(is_masked, filler, x);
  };
  return pointwise("MaskedFill", kPromote, fill, input, Unpromoted{mask}, value)
      .in_dtype(input.dtype())
      .contiguous()
      .or_complex([](TensorList z) { return where(z[1], z[2], z[0]); });
}

}  // namespace trivet
