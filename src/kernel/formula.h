#pragma once

#include <array>
#include <utility>

#include "base/function_ref.h"
#include "base/list.h"
#include "base/small_vector.h"
#include "kernel/program.h"
#include "kernel/value.h"

namespace trivet {

using Values = SmallVector<Value, 4>;

// A scalar function that yields a program for any compute type, and its own derivatives.
//
// It is a handle to something built once and never freed, so keep it in a static:
//   static const Formula kAxpy([](Value a, Value x, Value y) { return a * x + y; });
class Formula {
 public:
  // From a lambda that takes Values and returns a Value, or Values for several outputs.
  template <class Lambda>
  explicit Formula(Lambda lambda) : Formula(trace(lambda, &Lambda::operator())) {}
  Formula(int input_count, FunctionRef<Values(List<Value> inputs)> build);

  int input_count() const;
  bool reads(int input) const;
  // Whether the only output is that input, unchanged.
  bool returns(int input) const;

  // The program that computes in compute_dtype(dtype).
  const Program& program(DType dtype) const;

  // For a formula with one output, the gradient with respect to an input. It takes this formula's
  // inputs, then its result, then the result's gradient; `reads` tells which of them it needs.
  Formula derivative(int input) const;

 private:
  struct Body;

  explicit Formula(Body* body) : body_(body) {}

  template <class Lambda, class Result, class... Inputs>
  static Formula trace(const Lambda& lambda, Result (Lambda::*)(Inputs...) const) {
    return {sizeof...(Inputs), [&](List<Value> inputs) {
              return [&]<size_t... kIndex>(std::index_sequence<kIndex...>) {
                return Values{lambda(inputs[kIndex]...)};
              }(std::index_sequence_for<Inputs...>());
            }};
  }

  Body* body_;
};

// The formula of a lambda without captures, built the first time that this line runs.
template <class Lambda>
Formula formula_of(Lambda lambda) {
  static_assert(std::is_empty_v<Lambda>, "pass values that change as inputs, not as captures");
  static const Formula kFormula(lambda);
  return kFormula;
}

}  // namespace trivet
