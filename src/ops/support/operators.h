#pragma once

// Arithmetic and comparisons on tensors, with a number on either side.

#include <concepts>

#include "tensor/tensor.h"

namespace trivet {

template <class A, class B>
concept TensorPair =
    std::convertible_to<A, TensorOrScalar> && std::convertible_to<B, TensorOrScalar> &&
    (std::same_as<A, Tensor> || std::same_as<B, Tensor>);

enum class Operator : uint8_t { kAdd, kSub, kMul, kDiv, kEq, kNe, kLt, kLe, kGt, kGe, kAnd, kOr };
Tensor apply_operator(Operator which, const TensorOrScalar& a, const TensorOrScalar& b);

#define TRIVET_OPERATOR(symbol, which)             \
  template <class A, class B>                      \
    requires TensorPair<A, B>                      \
  Tensor operator symbol(const A& a, const B& b) { \
    return apply_operator(Operator::which, a, b);  \
  }
TRIVET_OPERATOR(+, kAdd)
TRIVET_OPERATOR(-, kSub)
TRIVET_OPERATOR(*, kMul)
TRIVET_OPERATOR(/, kDiv)
TRIVET_OPERATOR(==, kEq)
TRIVET_OPERATOR(!=, kNe)
TRIVET_OPERATOR(<, kLt)
TRIVET_OPERATOR(<=, kLe)
TRIVET_OPERATOR(>, kGt)
TRIVET_OPERATOR(>=, kGe)
TRIVET_OPERATOR(&, kAnd)
TRIVET_OPERATOR(|, kOr)
#undef TRIVET_OPERATOR

Tensor operator-(const Tensor& input);
Tensor operator~(const Tensor& input);

}  // namespace trivet
