#pragma once

// The arithmetic of one step of each recurrent network, as formulas.

#include "kernel/formula.h"

namespace trivet {

// A step reads gates, which are linear in the input and the previous hidden state, and a memory,
// which it receives element by element: an LSTM's cell state, and otherwise the hidden state again.
struct RecurrentCell {
  static const RecurrentCell& lstm();
  static const RecurrentCell& gru();
  static const RecurrentCell& tanh();
  static const RecurrentCell& relu();

  int64_t gate_count;
  // Whether the input's share of the gates comes apart from the hidden state's, and before it.
  // Otherwise their sum is all that a formula sees.
  bool separates_gates;
  int64_t kept_count;

  Formula hidden;  // (gates..., memory) -> hidden
  Formula memory;  // (gates..., memory) -> memory
  // (gates..., memory) -> hidden, memory, and hidden again: once as the state, once as the output
  Formula step;
  Formula keeping_step;  // the same, followed by what the gradient needs
  // (kept..., the gradients of `step`'s three results) -> the gradients of the gates and the memory
  Formula step_gradient;
};

}  // namespace trivet
