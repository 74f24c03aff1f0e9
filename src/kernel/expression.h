#pragma once

// The graph behind a formula. Only the files that implement Formula need it.

#include <array>
#include <vector>

#include "base/function_ref.h"
#include "kernel/formula.h"

namespace trivet {

// Unlike a program it has no compute type yet, and it still holds kDetach and kAttach.
struct Expression {
  struct Term {
    Opcode opcode;
    std::array<int, 3> operands{};  // earlier terms; for kLoad, the input's number
    bool is_integer = false;
    Scalar constant;

    int operand_count() const { return info(opcode).operands; }
  };

  // Records what `build` does with Values. Equal terms are shared.
  static Expression trace(int input_count, FunctionRef<Values(List<Value> inputs)> build);
  // Adds a term to the expression that this thread is tracing.
  static Value add(const Term& term);

  // The term that gives this one's value, behind any kDetach and kAttach.
  int computed_by(int term) const;
  // Marks the terms that an output depends on, for its value or for a derivative.
  std::vector<bool> live_terms() const;

  int input_count = 0;
  std::vector<Term> terms;
  std::vector<int> outputs;
};

Program compile(const Expression& expression, DType compute_type);
// See Formula::derivative.
Expression differentiate(const Expression& expression, int input);

}  // namespace trivet
