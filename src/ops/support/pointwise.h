#pragma once

// An elementwise op is one formula. Broadcasting, promotion, strides, the in-place form and
// gradients of every order follow from it, each as one pass over memory:
//
//   return pointwise("Softsign", kFloatingOnly, [](Value x) { return x / (1 + fn::abs(x)); },
//   input);

#include <utility>

#include "kernel/formula.h"
#include "tensor/tensor.h"

namespace trivet {

// How a pointwise op's dtypes follow from its arguments'.
enum TypeRule : uint8_t {
  kPromote,       // computes in the promoted dtype, and returns it
  kNumeric,       // the same, but not for bool
  kToFloating,    // integers become the default dtype
  kFloatingOnly,  // integers are an error
  kIntegralOnly,  // floats are an error
  kToBool,        // computes in the promoted dtype, and returns bool
};

// An argument that takes no part in promotion: a condition, or a setting such as `alpha`.
struct Unpromoted {
  TensorOrScalar value;
};

// A formula bound to its arguments.
class Pointwise {
 public:
  // Composes the op over real views when it promotes to a complex dtype. Each argument arrives as a
  // tensor, and those that take part in promotion have that dtype.
  using ComplexForm = Tensor (*)(TensorList arguments);

  Pointwise(const char* op, TypeRule rule, Formula formula)
      : op_(op), rule_(rule), formula_(formula) {}

  void add(TensorOrScalar argument) {
    argument.add_to(promotion_);
    promoted_ |= 1U << arguments_.size();
    arguments_.push_back(std::move(argument));
  }
  void add(Unpromoted argument) { arguments_.push_back(std::move(argument.value)); }

  // Without a complex form, a complex argument is an error.
  Pointwise&& or_complex(ComplexForm form) && {
    complex_form_ = form;
    return std::move(*this);
  }
  // Overrides promotion: the op works in this dtype.
  Pointwise&& in_dtype(DType dtype) && {
    dtype_ = dtype;
    return std::move(*this);
  }
  // The result is contiguous, instead of following the arguments' layout.
  Pointwise&& contiguous() && {
    is_contiguous_ = true;
    return std::move(*this);
  }

  Tensor evaluate() const;
  // Overwrites the first argument, and returns it.
  Tensor evaluate_in_place() const;
  // The sum over the dims that `kept_sizes` broadcasts along, over `divisor`, without storing the
  // terms.
  Tensor evaluate_sum(IntList kept_sizes, double divisor = 1) const;

 private:
  class Evaluation;

  const char* op_;
  TypeRule rule_;
  Formula formula_;
  ComplexForm complex_form_ = nullptr;
  std::optional<DType> dtype_;
  bool is_contiguous_ = false;
  Promotion promotion_;
  uint32_t promoted_ = 0;  // a bit for each argument
  SmallVector<TensorOrScalar, 4> arguments_;
};

// `op` names the node on the tape. The lambda takes a Value for each argument.
template <class Lambda, class... Arguments>
Pointwise pointwise(const char* op, TypeRule rule, Lambda lambda, Arguments&&... arguments) {
  Pointwise bound(op, rule, formula_of(lambda));
  (bound.add(std::forward<Arguments>(arguments)), ...);
  return bound;
}

}  // namespace trivet
