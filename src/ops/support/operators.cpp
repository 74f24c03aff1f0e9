#include "ops/support/operators.h"

#include "ops/arithmetic.h"
#include "ops/compare.h"

namespace trivet {

Tensor apply_operator(Operator which, const TensorOrScalar& a, const TensorOrScalar& b) {
  switch (which) {
    case Operator::kAdd: return add(a, b);
    case Operator::kSub: return sub(a, b);
    case Operator::kMul: return mul(a, b);
    case Operator::kDiv: return div(a, b);
    case Operator::kEq: return eq(a, b);
    case Operator::kNe: return ne(a, b);
    case Operator::kLt: return lt(a, b);
    case Operator::kLe: return le(a, b);
    case Operator::kGt: return gt(a, b);
    case Operator::kGe: return ge(a, b);
    case Operator::kAnd: return bitwise_and(a, b);
    default: return bitwise_or(a, b);
  }
}

Tensor operator-(const Tensor& input) { return neg(input); }

Tensor operator~(const Tensor& input) { return bitwise_not(input); }

}  // namespace trivet
